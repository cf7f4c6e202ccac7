/*
 * statement.h
 *	  One statement of a cql block.
 *
 * Our statements are lowered by overwriting what is ours in the text, with SQL
 * or with blanks, and letting PostgreSQL parse the result.  Nothing moves, so
 * every location in the parse tree is a place in what the user typed.
 */
#ifndef STREAM_SYNTAX_STATEMENT_H
#define STREAM_SYNTAX_STATEMENT_H

#include "parser/parse_node.h"
#include "storage/lockdefs.h"

#include "catalog/viewdef.h"
#include "compat.h"
#include "plan/plan.h"
#include "storage/registry.h"
#include "syntax/token.h"

typedef struct Statement
{
	const char *text;
	char *lowered;		 /* as long as the text */
	const Token *tokens; /* their offsets are into the text */
	ParseState *pstate;	 /* for error positions */
	const char *hint;	 /* for a syntax error, if the statement is one of ours */
	int depth;			 /* of its parentheses and brackets */
	int clauses;		 /* that have been lowered so far */
	bool parsing;		 /* error positions refer to the lowered text */
} Statement;

/* block.c */
extern void statement_overwrite(Statement *statement, const Token *first, const Token *last,
								const char *sql);
extern void statement_count_clause(Statement *statement, const Token *token);
extern Node *statement_parse(Statement *statement, const char *hint);
extern void statement_run_utility(const Statement *statement, Node *utility);
extern void statement_run_own(const Statement *statement, Node *utility);
extern void statement_syntax_error(const Statement *statement, const Token *token, const char *hint)
	pg_attribute_noreturn();

/* query.c */
typedef struct LoweredQuery
{
	OutputKind output;
	List *windows;
	List *asof_joins; /* the locations of their JOIN keywords */
	List *patterns;
} LoweredQuery;

extern LoweredQuery query_lower(Statement *statement, const Token *query);
extern void query_attach(const Statement *statement, const LoweredQuery *lowered, Node *query);

/* The statements */
extern void cql_create_stream(Statement *statement);
extern void cql_create_view(Statement *statement, bool as_stream);
extern void cql_alter(Statement *statement, bool view);
extern void cql_drop(Statement *statement, bool views);
extern void cql_create_trigger(Statement *statement);
extern void cql_alter_trigger(Statement *statement);
extern void cql_drop_trigger(Statement *statement);

/* alter.c */
extern const char *cql_noun(bool view);
extern RangeVar *cql_name_of(Oid relid);
extern bool cql_find_owned(const RangeVar *name, bool view, bool derived_too, LOCKMODE mode,
						   bool missing_ok, Registration *entry);
extern void cql_alter_relation(const Statement *statement, Oid relid, AlterTableType type,
							   char *name, Node *detail);

/* add_column.c */
extern void cql_add_stream_column(const Statement *statement, const Registration *entry,
								  AlterTableCmd *change);

/* replace_view.c */
extern void cql_begin_replacing(const Registration *entry, ViewDef *view);
extern void cql_replace_view(const Statement *statement, const Registration *entry,
							 const CreateTableAsStmt *parsed, const ViewPlan *plan);
extern void cql_set_view_options(const Statement *statement, const Registration *entry,
								 List *options);

/* notice.c */
extern void cql_notice_plan(const ViewPlan *plan);

/* create_view.c */
extern void cql_rehearse(const ViewPlan *plan);
extern char *cql_definition_name(Oid table);
extern Oid cql_create_definition(const Statement *statement, Node *query, const ViewPlan *plan);

/* create_output.c */
extern TupleDesc cql_name_columns(const ViewPlan *plan, List *given);
extern List *cql_define_columns(TupleDesc columns);
extern void cql_check_retention(const Statement *statement, const ViewPlan *plan);
extern void cql_index_for_retention(const Statement *statement, const ViewPlan *plan);
extern Oid cql_create_output(const Statement *statement, const IntoClause *into,
							 const ViewPlan *plan, List *stream_options);

/* create_stream.c, for derived streams and views too */
extern void cql_prepare_column(const Statement *statement, ColumnDef *column, int id);
extern bool cql_stream_has_event_time(Oid relid);
extern void cql_check_stream_options(const Statement *statement, List *options, bool has_event_time,
									 bool derived);
extern Oid cql_create_foreign_table(const Statement *statement, const CreateStmt *table);
extern bool cql_skips_existing(RangeVar *name, bool if_not_exists, const Statement *statement);

#endif

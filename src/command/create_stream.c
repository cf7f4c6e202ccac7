/*
 * create_stream.c
 *	  CREATE STREAM, which is parsed as CREATE TABLE and makes a foreign table.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "catalog/ready.h"
#include "catalog/streamdef.h"
#include "log/append.h"
#include "storage/registry.h"
#include "syntax/statement.h"

#define STREAM_HINT "Write CREATE STREAM name (columns) WITH (options), or AS a query."

/* Settle the new object's schema, and say whether IF NOT EXISTS applies. */
bool
cql_skips_existing(RangeVar *name, bool if_not_exists, const Statement *statement)
{
	ParseCallbackState position;
	Oid existing;

	setup_parser_errposition_callback(&position, statement->pstate, name->location);
	name->schemaname =
		get_namespace_name(RangeVarGetAndCheckCreationNamespace(name, NoLock, &existing));
	if (name->relpersistence != RELPERSISTENCE_PERMANENT)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("streams and continuous views cannot be temporary"),
				errhint("Create it in an ordinary schema."));
	if (OidIsValid(existing) && !if_not_exists)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("relation \"%s\" already exists", name->relname),
				errhint("Drop it first, or use IF NOT EXISTS."));
	cancel_parser_errposition_callback(&position);

	if (OidIsValid(existing))
		ereport(NOTICE, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("relation \"%s\" already exists, skipping", name->relname));
	return OidIsValid(existing);
}

/* Does AS follow?  Otherwise nothing but WITH may follow the columns. */
static bool
is_derived(const Statement *statement, const Token *token)
{
	while (token->kind != TOKEN_END && !token_is(token, "(") && !token_is(token, "as"))
		token++;
	for (int i = 0; i < 2 && token_is(token, "(") && token_closing(token)->kind != TOKEN_END; i++)
	{
		token = token_closing(token) + 1;
		token += i == 0 && token_is(token, "with");
	}
	if (token_is(token, "as"))
		return true;
	if (token->kind != TOKEN_END && !token_is(token, "("))
		statement_syntax_error(statement, token, STREAM_HINT);
	return false;
}

static void
check_constraint(const Statement *statement, const Constraint *constraint)
{
	if (constraint->contype == CONSTR_PRIMARY || constraint->contype == CONSTR_UNIQUE ||
		constraint->contype == CONSTR_EXCLUSION || constraint->contype == CONSTR_FOREIGN)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a stream cannot have keys or exclusion constraints"),
				errhint("A stream can have NOT NULL and CHECK constraints."),
				parser_errposition(statement->pstate, constraint->location));
}

static void
check_elements(const Statement *statement, const CreateStmt *create)
{
	ListCell *cell;

	if (create->ofTypename != NULL || create->partbound != NULL)
		statement_syntax_error(statement, statement->tokens + 2, STREAM_HINT);
	foreach(cell, create->tableElts)
	{
		const Node *element = lfirst(cell);

		if (IsA(element, TableLikeClause))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("LIKE is not supported in CREATE STREAM"), errhint("List the columns."),
					parser_errposition(statement->pstate,
									   ((const TableLikeClause *) element)->relation->location));
		if (IsA(element, Constraint))
			check_constraint(statement, (const Constraint *) element);
	}
}

/* An unquoted name is parsed as a type, and "timestamp" gains a schema. */
static const char *
event_time_name(DefElem *option)
{
	if (option == NULL)
		return NULL;
	return IsA(option->arg, TypeName) ? strVal(llast(((TypeName *) option->arg)->names))
									  : defGetString(option);
}

/* The id names the column in stored events. */
void
cql_prepare_column(const Statement *statement, ColumnDef *column, int id)
{
	ListCell *cell;

	foreach(cell, column->constraints)
	{
		check_constraint(statement, lfirst(cell));
		compat_store_generated(lfirst_node(Constraint, cell));
	}
	column->fdwoptions =
		list_make1(makeDefElem(COLUMN_OPTION_ID, (Node *) makeString(psprintf("%d", id)), -1));
}

static void
prepare_columns(const Statement *statement, List *elements, const char *event_time)
{
	int id = 0;
	ListCell *cell;

	foreach(cell, elements)
	{
		ColumnDef *column = lfirst(cell);

		if (!IsA(column, ColumnDef))
			continue;
		cql_prepare_column(statement, column, ++id);
		if (event_time != NULL && strcmp(column->colname, event_time) == 0)
			column->fdwoptions =
				lappend(column->fdwoptions,
						makeDefElem(COLUMN_OPTION_EVENT_TIME, (Node *) makeString("true"), -1));
	}
}

static void
check_event_time(const Statement *statement, Oid relid, DefElem *option)
{
	const char *name = event_time_name(option);
	AttrNumber attnum = get_attnum(relid, name);

	if (attnum <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("event_time column \"%s\" does not exist", name),
				errhint("Name one of the stream's columns."),
				parser_errposition(statement->pstate, option->location));
	if (!streamdef_is_time_type(get_atttype(relid, attnum)))
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("event_time column \"%s\" must be of type timestamptz, timestamp or date", name),
			errhint("A generated column can compute the time from other columns."),
			parser_errposition(statement->pstate, option->location));
}

/* The statement has the stream's columns and options, and its name is settled. */
Oid
cql_create_foreign_table(const Statement *statement, const CreateStmt *table)
{
	CreateForeignTableStmt *create = makeNode(CreateForeignTableStmt);
	DefElem *event_time = options_for_stream(statement->pstate, table->options).event_time;
	Oid relid;

	create->base = *table;
	create->base.type = T_CreateForeignTableStmt;
	prepare_columns(statement, create->base.tableElts, event_time_name(event_time));
	create->servername = "stream";
	create->options = options_to_store(table->options);
	create->base.options = NIL;
	statement_run_utility(statement, (Node *) create);

	relid = RangeVarGetRelid(table->relation, NoLock, false);
	if (event_time != NULL)
		check_event_time(statement, relid, event_time);
	return relid;
}

bool
cql_stream_has_event_time(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	bool result = streamdef_has_event_time(streamdef_get(rel));

	table_close(rel, NoLock);
	return result;
}

/* The stream may have an event time already, or get one from these options. */
void
cql_check_stream_options(const Statement *statement, List *options, bool has_event_time,
						 bool derived)
{
	DefElem *needs_time = options_find(options, "lateness");

	if (derived && options_find(options, "idle") != NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("a derived stream cannot have the option \"idle\""),
			errhint("Give it to the stream that the query reads, whose clock this one follows."),
			parser_errposition(statement->pstate, options_find(options, "idle")->location));
	if (needs_time == NULL)
		needs_time = options_find(options, "max_future");
	if (needs_time == NULL)
		needs_time = options_find(options, "idle");
	if (options_for_stream(statement->pstate, options).event_time == NULL && !has_event_time &&
		needs_time != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" needs event_time", needs_time->defname),
				errhint("Name the column that carries each event's time, as in event_time = ts."),
				parser_errposition(statement->pstate, needs_time->location));
}

void
cql_create_stream(Statement *statement)
{
	const CreateStmt *create;

	if (is_derived(statement, statement->tokens + 2))
	{
		cql_create_view(statement, true);
		return;
	}
	statement_overwrite(statement, statement->tokens + 1, statement->tokens + 1, "TABLE");
	create = castNode(CreateStmt, statement_parse(statement, STREAM_HINT));
	check_elements(statement, create);
	cql_check_stream_options(statement, create->options, false, false);
	if (cql_skips_existing(create->relation, create->if_not_exists, statement))
		return;

	registry_add((Registration){.kind = KIND_STREAM,
								.relation = cql_create_foreign_table(statement, create)});
	ready_create();
	log_append_definitions_changed();
}

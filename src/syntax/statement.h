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

#include "compat.h"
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

extern const Token *statement_find_end(const Token *token);
extern Statement *statement_make(const char *block, const Token *first, const Token *end);
extern void statement_check_size(const Statement *statement);
extern void statement_syntax_error(const Statement *statement, const Token *token, const char *hint)
	pg_attribute_noreturn();
extern void statement_count_clause(Statement *statement, const Token *token);
extern void statement_overwrite(Statement *statement, const Token *first, const Token *last,
								const char *sql);
extern List *statement_parse_raw(Statement *statement);
extern Node *statement_parse(Statement *statement, const char *hint);

#endif

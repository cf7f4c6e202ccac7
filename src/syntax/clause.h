/*
 * clause.h
 *	  Parsing the clauses that SQL's grammar lacks.
 */
#ifndef STREAM_SYNTAX_CLAUSE_H
#define STREAM_SYNTAX_CLAUSE_H

#include "syntax/statement.h"

typedef struct Parser
{
	Statement *statement;
	const Token *next;
	const char *hint; /* for a syntax error */
} Parser;

extern bool clause_accept(Parser *parser, const char *words);
extern void clause_expect(Parser *parser, const char *words);
extern bool clause_starts_asof(const Token *token);
extern List *clause_qualified_name(Parser *parser);
extern Node *clause_parenthesis(Parser *parser, const char *head);
extern Node *clause_duration(Parser *parser);
extern Node *clause_expression(Parser *parser, const Token *end);

#endif

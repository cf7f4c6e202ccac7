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

/* clause.c */
extern bool clause_accept(Parser *parser, const char *words);
extern void clause_expect(Parser *parser, const char *words);
extern bool clause_starts_asof(const Token *token);
extern Node *clause_duration(Parser *parser);
extern Node *clause_expression(Parser *parser, const Token *end);

/* bracket.c */
typedef struct Bracket
{
	List *markers; /* the window's, and then those that modify it */
	bool has_bounds;
	int location;
} Bracket;

extern const Token *bracket_parse(Statement *statement, const Token *first, Bracket *bracket);
extern const Token *bracket_parse_sample(Statement *statement, const Token *first,
										 Bracket *bracket);

/*
 * pattern.c.  The first is given the keyword MATCH_RECOGNIZE, overwrites what
 * PostgreSQL could not parse, adds to the list what the second will need, and
 * returns the last token that it has used.  The second changes the raw query.
 */
extern const Token *pattern_lower(Statement *statement, const Token *keyword, List **patterns);
extern void pattern_attach(const Statement *statement, List *patterns, Node *query);

#endif

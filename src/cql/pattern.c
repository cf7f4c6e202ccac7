/*
 * pattern.c
 *	  Lowering MATCH_RECOGNIZE.
 */
#include "postgres.h"

#include "cql/clause.h"

const Token *
pattern_lower(Statement *statement, const Token *keyword, List **patterns)
{
	statement_unsupported(statement, keyword, "MATCH_RECOGNIZE");
}

void
pattern_attach(const Statement *statement, List *patterns, Node *query)
{
}

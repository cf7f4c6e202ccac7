/*
 * pattern.c
 *	  Planning MATCH_RECOGNIZE.
 */
#include "postgres.h"

#include "plan/level.h"

bool
pattern_is_level(const Query *query)
{
	return false;
}

List *
pattern_expressions(const Query *query)
{
	return NIL;
}

const PlanNode *
pattern_plan(Level *level)
{
	return NULL;
}

void
pattern_describe(StringInfo out, const PlanNode *node)
{
}

/*
 * pattern.c
 *	  MATCH_RECOGNIZE.
 */
#include "postgres.h"

#include "operator/operator.h"

Operator *
pattern_create(Runtime *runtime, const PlanNode *node)
{
	return NULL;
}

/*
 * describe.c
 *	  Plans in words, for stream.explain.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/ruleutils.h"
#include "utils/timestamp.h"

#include "plan/describe.h"
#include "plan/level.h"

const char *
describe_column(TupleDesc columns, int column)
{
	return quote_identifier(NameStr(TupleDescAttr(columns, column)->attname));
}

char *
describe_relation(Oid relid)
{
	return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relid)));
}

/* Deparse an expression over a relation of the given columns. */
char *
describe_expression(TupleDesc columns, Node *expression)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	PlannedStmt *statement = makeNode(PlannedStmt);

	rte->rtekind = RTE_NAMEDTUPLESTORE;
	rte->eref = makeAlias("input", NIL);
	for (int i = 0; i < columns->natts; i++)
		rte->eref->colnames =
			lappend(rte->eref->colnames, makeString(NameStr(TupleDescAttr(columns, i)->attname)));
	statement->rtable = list_make1(rte);
	return deparse_expression(
		expression, deparse_context_for_plan_tree(statement, list_make1("input")), false, false);
}

char *
describe_duration(int64 duration, int months)
{
	return months != 0 ? psprintf("'%d months'", months)
					   : psprintf("'%s'", duration_to_string(duration));
}

void
describe_columns(StringInfo out, const char *prefix, TupleDesc columns, const Bitmapset *selected)
{
	for (int i = -1; (i = bms_next_member(selected, i)) >= 0; prefix = ", ")
		appendStringInfo(out, "%s%s", prefix, describe_column(columns, i));
}

char *
plan_describe_node(const ViewPlan *plan, const PlanNode *node)
{
	StringInfoData out;

	initStringInfo(&out);
	if (node_type(node)->name != NULL)
		appendStringInfoString(&out, node_type(node)->name);
	if (node_type(node)->describe != NULL)
		node_type(node)->describe(&out, plan, node);
	return out.data;
}

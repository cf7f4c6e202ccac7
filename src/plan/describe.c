/*
 * describe.c
 *	  Plans in words, for stream.explain and stream.views.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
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

static char *
operator_name(OutputKind output)
{
	return asc_toupper(output_kind_names[output], strlen(output_kind_names[output]));
}

/* Has the query one level, and in FROM nothing but a stream? */
static bool
is_simple(const ViewPlan *plan, Query *query)
{
	List *from = query->jointree->fromlist;
	ListCell *cell;

	foreach(cell, vars_in((Node *) query))
		if (lfirst_node(Var, cell)->varattno == 0)
			return false;
	return plan->views == NIL && list_length(from) == 1 && plan->windows != NIL &&
		   plan_reevaluated(plan) == NULL &&
		   (sources_is_window(query, linitial(from)) ||
			(IsA(linitial(from), RangeTblRef) && list_length(plan->queries) == 1)) &&
		   !query->hasSubLinks && query->cteList == NIL && query->distinctClause == NIL &&
		   query->limitCount == NULL && query->groupingSets == NIL && !query->hasTargetSRFs &&
		   !query->hasWindowFuncs && !pattern_is_level(query);
}

static char *
deparse_in(const Level *level, const Rel *rel, Node *expression)
{
	return describe_expression(rel->node->columns,
							   rel_resolve(level, rel->vars, rel->node->columns, expression));
}

static char *
describe_simple_query(const Level *level)
{
	const Query *query = level->query;
	const ViewDef *view = level->plan->view;
	const Rel *rel = window_plan(level, linitial(query->jointree->fromlist));
	const char *const keywords[] = {"WHERE", "GROUP BY", "HAVING"};
	Node *clauses[] = {query->jointree->quals,
					   (Node *) get_sortgrouplist_exprs(query->groupClause, query->targetList),
					   query->havingQual};
	const char *separator = "";
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	appendStringInfoString(&out, "SELECT ");
	if (view->output != OUTPUT_TABLE)
		appendStringInfo(&out, "%s(", operator_name(view->output));
	foreach(cell, query->targetList)
	{
		const TargetEntry *target = lfirst(cell);
		char *text;
		const char *name;

		if (target->resjunk)
			continue;
		text = deparse_in(level, rel, (Node *) target->expr);
		name = quote_identifier(get_attname(
			view->table, (AttrNumber) (viewdef_place(view, target->resno - 1) + 1), false));
		appendStringInfo(&out, "%s%s", separator, text);
		if (strcmp(text, name) != 0)
			appendStringInfo(&out, " AS %s", name);
		separator = ", ";
	}
	appendStringInfo(&out, "%s FROM %s", view->output != OUTPUT_TABLE ? ")" : "",
					 describe_relation(rel->node->window->stream->relid));
	window_describe(&out, rel->node->window);
	for (size_t i = 0; i < lengthof(clauses); i++)
		if (clauses[i] != NULL)
			appendStringInfo(&out, " %s %s", keywords[i], deparse_in(level, rel, clauses[i]));
	return out.data;
}

/*
 * The query under its objects' present names: as CQL if it is simple, and
 * otherwise as it is stored, with windows spelled as in catalog/marker.h.
 */
char *
plan_describe_query(const ViewPlan *plan)
{
	Level level = {unconstify(ViewPlan *, plan), NULL, copyObject(plan->view->query)};
	OutputKind output = plan->view->output;
	char *stored;

	level_normalize(level.query);
	if (is_simple(plan, level.query))
		return describe_simple_query(&level);
	stored = pg_get_querydef(copyObject(plan->view->query), false);
	return output == OUTPUT_TABLE ? stored : psprintf("%s(%s)", operator_name(output), stored);
}

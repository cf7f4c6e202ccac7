/*
 * origin.c
 *	  Tracing a column down a plan, to the stream whose event time it is.
 *
 * A timestamp or a date that is event time stays local to that stream's zone, wherever it is used.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"

#include "plan/level.h"
#include "plan/pattern.h"
#include "scan/input_scan.h"

/*
 * What an expression passes on: itself, or the argument of an aggregate or a window function.  A
 * FILTER or a scalar subquery puts that in a CASE that has no other result.
 */
static const Node *
value_behind(const Node *value)
{
	const CaseExpr *choice = (const CaseExpr *) value;

	if (IsA(value, CaseExpr) && list_length(choice->args) == 1 && IsA(choice->defresult, Const) &&
		((const Const *) choice->defresult)->constisnull)
		return value_behind((Node *) linitial_node(CaseWhen, choice->args)->result);
	if (IsA(value, WindowFunc) && ((const WindowFunc *) value)->args != NIL)
		return value_behind(linitial(((const WindowFunc *) value)->args));
	if (IsA(value, Aggref) && ((const Aggref *) value)->args != NIL)
		return value_behind(
			(Node *) linitial_node(TargetEntry, ((const Aggref *) value)->args)->expr);
	return value;
}

/* The input column behind an expression, or -1 */
static int
column_behind(const Node *value)
{
	value = value_behind(value);
	return IsA(value, Var) ? ((const Var *) value)->varattno - 1 : -1;
}

static int
column_before_expansion(const ExpandNode *expand, int column)
{
	int found = -1;
	ListCell *cell;

	foreach(cell, expand->variants)
		found = Max(found, column_behind(list_nth(lfirst(cell), column)));
	return found;
}

static int
column_before_match(const PatternNode *pattern, int column)
{
	const Node *value = value_behind(list_nth(pattern->targets, column));
	const Reference *reference;

	if (!IsA(value, Param))
		return -1;
	reference = list_nth(pattern->references, ((const Param *) value)->paramid - 1);
	return reference->value != NULL ? column_behind((Node *) reference->value) : -1;
}

static const Query *
find_cte(List *queries, const RangeTblEntry *rte)
{
	ListCell *cell;

	foreach(cell, list_nth_node(Query, queries, (int) rte->ctelevelsup)->cteList)
		if (strcmp(lfirst_node(CommonTableExpr, cell)->ctename, rte->ctename) == 0)
			return (Query *) lfirst_node(CommonTableExpr, cell)->ctequery;
	pg_unreachable();
}

/*
 * Trace a column of a query that a node re-evaluates.  "outer" are the queries around it, innermost
 * first.  The select list of a set operation refers to its first branch.
 */
static const StreamDef *
trace_query(const PlanNode *node, const Query *query, List *outer, AttrNumber column)
{
	const TargetEntry *target = get_tle_by_resno(query->targetList, column);
	const Node *value = target != NULL ? value_behind((Node *) target->expr) : NULL;
	List *queries = lcons(unconstify(Query *, query), list_copy(outer));
	const RangeTblEntry *rte;
	const Var *var = (const Var *) value;

	check_stack_depth();
	if (value != NULL && IsA(value, SubLink))
		return trace_query(node, (Query *) ((const SubLink *) value)->subselect, queries, 1);
	if (value == NULL || !IsA(value, Var))
		return NULL;

	queries = list_copy_tail(queries, (int) var->varlevelsup);
	rte = rt_fetch(var->varno, linitial_node(Query, queries)->rtable);
	if (rte->rtekind == RTE_SUBQUERY)
		return trace_query(node, rte->subquery, queries, var->varattno);
	if (rte->rtekind == RTE_CTE && !rte->self_reference)
		return trace_query(node, find_cte(queries, rte),
						   list_copy_tail(queries, (int) rte->ctelevelsup), var->varattno);
	return input_scan_number(rte) >= 0
			   ? origin_stream(plan_input(node, input_scan_number(rte)), var->varattno - 1)
			   : NULL;
}

/* The stream whose event time a column of a node is, or NULL */
const StreamDef *
origin_stream(const PlanNode *node, int column)
{
	check_stack_depth();
	if (column >= node->columns->natts)
		return NULL;
	if (column < 0 || node->input == NULL || node->kind == NODE_WINDOW)
		return node->kind == NODE_WINDOW && streamdef_has_event_time(node->window->stream) &&
					   column == node->window->stream->time_column
				   ? node->window->stream
				   : NULL;
	switch (node->kind)
	{
		case NODE_PROJECT:
			column = column_behind(list_nth(((const ProjectNode *) node)->targets, column));
			break;
		case NODE_EXPAND:
			column = column_before_expansion((const ExpandNode *) node, column);
			break;
		case NODE_PARTITIONS:
			column = column_behind(
				(Node *) list_nth_node(TargetEntry,
									   ((const SubqueryNode *) node)->query->targetList, column)
					->expr);
			break;
		case NODE_OVER:
		case NODE_OVER_REVISING:
			if (column >= node->input->columns->natts)
			{
				const OverFunction *function = list_nth(((const OverNode *) node)->functions,
														column - node->input->columns->natts);

				column =
					function->item != NULL ? function->item->first_argument : function->argument;
			}
			break;
		case NODE_LOOKUP:
			column = list_nth_int(((const SubqueryNode *) node)->passed, column);
			break;
		case NODE_AGGREGATE:
		case NODE_SESSIONS:
			if (column >= ((const AggregateNode *) node)->nkeys)
			{
				List *items = ((const AggregateNode *) node)->items;

				column -= ((const AggregateNode *) node)->nkeys;
				column = column < list_length(items)
							 ? ((const AggregateItem *) list_nth(items, column))->first_argument
							 : -1;
			}
			break;
		case NODE_JOIN:
		case NODE_SEMIJOIN:
		case NODE_INTERVAL:
		case NODE_ASOF:
		case NODE_ASOF_REVISING:
			if (column >= node->input->columns->natts)
				return origin_stream(plan_input(node, RIGHT), column - node->input->columns->natts);
			break;
		case NODE_PATTERN:
			column = column_before_match((const PatternNode *) node, column);
			break;
		case NODE_REEVALUATE:
			return trace_query(node, ((const SubqueryNode *) node)->query, NIL,
							   (AttrNumber) (column + 1));
		default:
			break;
	}
	return origin_stream(node->input, column);
}

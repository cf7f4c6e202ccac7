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

#include "plan/level.h"

static const char *
column_name(TupleDesc columns, int column)
{
	return quote_identifier(NameStr(TupleDescAttr(columns, column)->attname));
}

static char *
relation_name(Oid relid)
{
	return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relid)));
}

static void
append_window(StringInfo out, const WindowNode *window)
{
	const char *separator = " [PARTITION BY";

	switch (window->kind)
	{
		case WINDOW_NONE:
			return;
		case WINDOW_UNBOUNDED:
			appendStringInfoString(out, " [UNBOUNDED");
			break;
		case WINDOW_NOW:
			appendStringInfoString(out, " [NOW");
			break;
		case WINDOW_RANGE:
			appendStringInfo(out, " [RANGE '%s'", duration_to_string(window->size));
			if (window->slide != 0)
				appendStringInfo(out, " SLIDE '%s'", duration_to_string(window->slide));
			break;
		case WINDOW_ROWS:
			appendStringInfo(out, " [ROWS " INT64_FORMAT, window->size);
			if (window->slide != 0)
				appendStringInfo(out, " SLIDE " INT64_FORMAT, window->slide);
			break;
		case WINDOW_PARTITION:
			for (int i = -1; (i = bms_next_member(window->partition, i)) >= 0; separator = ",")
				appendStringInfo(out, "%s %s", separator, column_name(window->node.columns, i));
			appendStringInfo(out, " ROWS " INT64_FORMAT, window->size);
			break;
		case WINDOW_HOP:
			appendStringInfo(out, " [%s '%s'", window->size == window->slide ? "TUMBLE" : "HOP",
							 duration_to_string(window->size));
			if (window->size != window->slide)
				appendStringInfo(out, " EVERY '%s'", duration_to_string(window->slide));
			break;
	}
	appendStringInfoChar(out, ']');
}

/* Deparse an expression over a relation of the given columns. */
static char *
deparse_over(TupleDesc columns, Node *expression)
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

static void
append_project(StringInfo out, const ProjectNode *project)
{
	TupleDesc input = project->node.input->columns;

	appendStringInfo(out, "Project (%s)", deparse_over(input, (Node *) project->targets));
	if (project->condition != NULL)
		appendStringInfo(out, " where %s", deparse_over(input, (Node *) project->condition));
	if (project->remembers)
		appendStringInfoString(out, ", remembering results");
}

static char *
describe_item(const AggregateItem *item, TupleDesc input)
{
	const Aggref *aggref = item->plan.aggref;
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfo(&out, "%s(%s", get_func_name(aggref->aggfnoid),
					 aggref->aggdistinct != NIL ? "DISTINCT "
					 : aggref->aggstar			? "*"
												: "");
	for (int i = 0; i < list_length(aggref->args); i++)
		appendStringInfo(&out, "%s%s", i > 0 ? ", " : "",
						 column_name(input, item->first_argument + i));
	appendStringInfoChar(&out, ')');
	return out.data;
}

static void
append_top(StringInfo out, const TopNode *top)
{
	const char *separator = " of each";

	appendStringInfo(out, "Top " INT64_FORMAT, top->last);
	for (int i = -1; (i = bms_next_member(top->partition, i)) >= 0; separator = ",")
		appendStringInfo(out, "%s %s", separator, column_name(top->node.columns, i));
	for (int i = 0; i < top->nkeys; i++)
		appendStringInfo(out, "%s %s%s", i == 0 ? " by" : ",",
						 column_name(top->node.columns, top->keys[i].column),
						 strcmp(get_opname(top->keys[i].operator), ">") == 0 ? " DESC" : "");
}

static void
append_aggregate(StringInfo out, const AggregateNode *aggregate)
{
	ListCell *cell;

	appendStringInfoString(out, "Aggregate (");
	foreach(cell, aggregate->items)
	{
		const AggregateItem *item = lfirst(cell);

		appendStringInfo(out, "%s%s%s", foreach_current_index(cell) > 0 ? ", " : "",
						 describe_item(item, aggregate->node.input->columns),
						 item->plan.recomputed ? " recomputed for each changed group" : "");
	}
	appendStringInfoChar(out, ')');
	for (int i = 0; i < aggregate->nkeys; i++)
		appendStringInfo(out, "%s %s", i == 0 ? " by" : ",",
						 column_name(aggregate->node.columns, i));
	if (aggregate->node.sectioned)
		appendStringInfoString(out, aggregate->panes ? ", per window from panes" : ", per window");
}

char *
plan_describe_node(const ViewPlan *plan, const PlanNode *node)
{
	StringInfoData out;

	initStringInfo(&out);
	switch (node->kind)
	{
		case NODE_WINDOW:
			appendStringInfo(&out, "%s %s", plan_is_timed(plan) ? "Window on" : "Events of",
							 relation_name(plan->stream->relid));
			append_window(&out, plan->window);
			break;
		case NODE_PROJECT:
			append_project(&out, (const ProjectNode *) node);
			break;
		case NODE_AGGREGATE:
			append_aggregate(&out, (const AggregateNode *) node);
			break;
		case NODE_LOOKUP:
			appendStringInfoString(&out, "Lookup");
			break;
		case NODE_TOP:
			append_top(&out, (const TopNode *) node);
			break;
		case NODE_REEVALUATE:
			appendStringInfo(&out, "Re-evaluate, because of %s",
							 ((const SubqueryNode *) node)->reason);
			break;
		case NODE_RETAIN:
			appendStringInfoString(&out, "Retain closed windows");
			break;
		case NODE_DIFFERENCE:
			appendStringInfoString(&out, "Difference");
			break;
		case NODE_CONTENTS:
			appendStringInfoString(&out, "Contents");
			break;
		case NODE_OUTPUT:
			appendStringInfo(&out, "Output %s %s", output_kind_names[plan->view->output],
							 relation_name(plan->view->table));
			break;
	}
	return out.data;
}

static char *
operator_name(OutputKind output)
{
	return asc_toupper(output_kind_names[output], strlen(output_kind_names[output]));
}

static void
append_list(StringInfo out, const char *keyword, TupleDesc columns, Node *expression)
{
	if (expression != NULL)
		appendStringInfo(out, " %s %s", keyword, deparse_over(columns, expression));
}

static char *
describe_simple_query(const ViewPlan *plan)
{
	const Query *query = plan->simple->query;
	TupleDesc columns = plan->window->node.columns;
	OutputKind output = plan->view->output;
	const char *separator = "";
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	appendStringInfoString(&out, "SELECT ");
	if (output != OUTPUT_TABLE)
		appendStringInfo(&out, "%s(", operator_name(output));
	foreach(cell, query->targetList)
	{
		const TargetEntry *target = lfirst(cell);
		char *text;
		const char *name;

		if (target->resjunk)
			continue;
		text = deparse_over(columns, from_resolve(plan->simple, (Node *) target->expr));
		name = quote_identifier(get_attname(plan->view->table, target->resno, false));
		appendStringInfo(&out, "%s%s", separator, text);
		if (strcmp(text, name) != 0)
			appendStringInfo(&out, " AS %s", name);
		separator = ", ";
	}
	appendStringInfo(&out, "%s FROM %s", output != OUTPUT_TABLE ? ")" : "",
					 relation_name(plan->stream->relid));
	append_window(&out, plan->window);
	append_list(&out, "WHERE", columns, from_resolve(plan->simple, query->jointree->quals));
	append_list(&out, "GROUP BY", columns,
				from_resolve(plan->simple, (Node *) get_sortgrouplist_exprs(query->groupClause,
																			query->targetList)));
	append_list(&out, "HAVING", columns, from_resolve(plan->simple, query->havingQual));
	return out.data;
}

/*
 * The query under its objects' present names: as CQL if it is simple, and
 * otherwise as it is stored, with windows spelled as in catalog/marker.h.
 */
char *
plan_describe_query(const ViewPlan *plan)
{
	OutputKind output = plan->view->output;
	char *stored;

	if (plan->simple != NULL)
		return describe_simple_query(plan);
	stored = pg_get_querydef(copyObject(plan->view->query), false);
	return output == OUTPUT_TABLE ? stored : psprintf("%s(%s)", operator_name(output), stored);
}

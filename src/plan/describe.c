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

static char *
duration_name(int64 duration, int months)
{
	return months != 0 ? psprintf("'%d months'", months)
					   : psprintf("'%s'", duration_to_string(duration));
}

static void
append_columns(StringInfo out, const char *prefix, TupleDesc columns, const Bitmapset *selected)
{
	for (int i = -1; (i = bms_next_member(selected, i)) >= 0; prefix = ", ")
		appendStringInfo(out, "%s%s", prefix, column_name(columns, i));
}

static void
append_extents(StringInfo out, const WindowNode *window)
{
	switch (window->kind)
	{
		case WINDOW_NONE:
		case WINDOW_UNBOUNDED:
			if (window->latest != TIME_MAX)
			{
				appendStringInfo(out, "BETWEEN '%s'", timestamptz_to_str(window->earliest));
				appendStringInfo(out, " AND '%s'", timestamptz_to_str(window->latest));
			}
			else if (window->earliest != TIME_MIN)
				appendStringInfo(out, "SINCE '%s'", timestamptz_to_str(window->earliest));
			else
				appendStringInfoString(out, "UNBOUNDED");
			break;
		case WINDOW_NOW:
			appendStringInfoString(out, "NOW");
			break;
		case WINDOW_RANGE:
			appendStringInfo(out, "RANGE %s", duration_name(window->size, window->size_months));
			if (window->slide != 0)
				appendStringInfo(out, " SLIDE %s",
								 duration_name(window->slide, window->slide_months));
			break;
		case WINDOW_PARTITION:
		case WINDOW_ROWS:
			append_columns(out, "PARTITION BY ", window->node.columns, window->partition);
			appendStringInfo(out, "%sROWS " INT64_FORMAT, window->partition != NULL ? " " : "",
							 window->size);
			if (window->slide != 0)
				appendStringInfo(out, " SLIDE " INT64_FORMAT, window->slide);
			break;
		case WINDOW_HOP:
			appendStringInfo(out, "%s %s", window->size == window->slide ? "TUMBLE" : "HOP",
							 duration_name(window->size, window->size_months));
			if (window->size != window->slide)
				appendStringInfo(out, " EVERY %s",
								 duration_name(window->slide, window->slide_months));
			break;
		case WINDOW_SESSION:
			appendStringInfo(out, "SESSION GAP %s", duration_name(window->size, 0));
			append_columns(out, " PARTITION BY ", window->node.columns, window->partition);
			break;
	}
}

static void
append_window(StringInfo out, const WindowNode *window)
{
	if (window->kind != WINDOW_NONE && !window->implied)
	{
		appendStringInfoString(out, " [");
		append_extents(out, window);
		if (window->zone != NULL)
			appendStringInfo(out, " AT TIME ZONE %s",
							 quote_literal_cstr(pg_get_timezone_name(window->zone)));
		if (window->stream->by_arrival)
			appendStringInfoString(out, " ON ARRIVAL");
		if (window->filter != NULL)
			appendStringInfo(out, " WHERE %s",
							 deparse_over(window->node.columns, (Node *) window->filter));
		appendStringInfoChar(out, ']');
	}
	if (window->sample < 1)
		appendStringInfo(out, " SAMPLE %g PERCENT", window->sample * 100);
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
	appendStringInfo(out, "Top " INT64_FORMAT, top->last);
	append_columns(out, " of each ", top->node.columns, top->partition);
	for (int i = 0; i < top->nkeys; i++)
		appendStringInfo(out, "%s %s%s", i == 0 ? " by" : ",",
						 column_name(top->node.columns, top->keys[i].column),
						 strcmp(get_opname(top->keys[i].opno), ">") == 0 ? " DESC" : "");
}

static void
append_join(StringInfo out, const JoinNode *join)
{
	static const char *const names[] = {"Join",		 "Left join", "Full join",	"Semi join",
										"Anti join", "Mark join", "Scalar join"};
	int nleft = join->node.input->columns->natts;

	appendStringInfoString(out, names[join->kind]);
	for (int i = 0; i < join->nkeys; i++)
		appendStringInfo(
			out, " %s %s = %s", i == 0 ? "on" : "and",
			column_name(join->pair, join->keys != NULL ? join->keys[i].columns[LEFT] : i),
			column_name(join->pair,
						nleft + (join->keys != NULL ? join->keys[i].columns[RIGHT] : i)));
	if (join->condition != NULL)
		appendStringInfo(out, " where %s", deparse_over(join->pair, (Node *) join->condition));
	if (join->node.kind == NODE_INTERVAL || join->node.kind == NODE_ASOF)
		appendStringInfoString(out, join->node.kind == NODE_ASOF ? ", as of each time"
																 : ", bounded in time");
	else if (join->node.sectioned)
		appendStringInfoString(out, ", per window");
}

static void
append_table(StringInfo out, const TableNode *table)
{
	appendStringInfo(out, "Changes of %s%s (", table->inherited ? "" : "ONLY ",
					 relation_name(table->relid));
	for (int i = 0; i < table->node.columns->natts; i++)
		appendStringInfo(out, "%s%s", i > 0 ? ", " : "", column_name(table->node.columns, i));
	appendStringInfoChar(out, ')');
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
	append_columns(
		out, " by ", aggregate->node.columns,
		bms_add_range(NULL, aggregate->node.kind == NODE_SESSIONS, aggregate->nkeys - 1));
	if (aggregate->node.kind == NODE_SESSIONS)
		appendStringInfoString(out,
							   aggregate->repeats ? ", the rows of each session" : ", per session");
	else if (aggregate->node.sectioned)
		appendStringInfoString(out, aggregate->panes ? ", per window from panes" : ", per window");
	else if (aggregate->panes)
		appendStringInfoString(out, ", from panes");
}

char *
plan_describe_node(const ViewPlan *plan, const PlanNode *node)
{
	StringInfoData out;

	initStringInfo(&out);
	switch (node->kind)
	{
		case NODE_WINDOW:
			appendStringInfo(&out, "%s %s",
							 node->window->implied				 ? "Events in time order of"
							 : node->window->kind != WINDOW_NONE ? "Window on"
																 : "Events of",
							 relation_name(node->window->stream->relid));
			append_window(&out, node->window);
			break;
		case NODE_TABLE:
			append_table(&out, (const TableNode *) node);
			break;
		case NODE_JOIN:
		case NODE_SEMIJOIN:
		case NODE_INTERVAL:
		case NODE_ASOF:
			append_join(&out, (const JoinNode *) node);
			break;
		case NODE_OVER:
			appendStringInfoString(&out, "Window functions in time order");
			append_columns(&out, ", for each ", node->columns,
						   ((const OverNode *) node)->partition);
			break;
		case NODE_PARTITIONS:
			appendStringInfoString(&out, "Window functions, recomputed");
			append_columns(&out, " for each changed ", node->input->columns,
						   ((const SubqueryNode *) node)->partition);
			break;
		case NODE_TEMPORAL:
			appendStringInfoString(&out, "Compare with stream.now()");
			break;
		case NODE_PERIODIC:
			appendStringInfo(&out, "Hold back for every %s",
							 duration_name(plan->view->options.every, 0));
			break;
		case NODE_ORDER:
			appendStringInfoString(&out, "Order by time");
			break;
		case NODE_PATTERN:
			pattern_describe(&out, node);
			break;
		case NODE_UNION:
			appendStringInfoString(&out, "Union all");
			break;
		case NODE_SETOP:
			appendStringInfo(&out, "%s%s",
							 ((const SetOpNode *) node)->intersect ? "Intersect" : "Except",
							 ((const SetOpNode *) node)->all ? " all" : "");
			break;
		case NODE_EXPAND:
			appendStringInfo(&out, "Expand into %d grouping sets",
							 list_length(((const ExpandNode *) node)->variants));
			break;
		case NODE_JOURNAL:
			appendStringInfoString(&out, "Store rows");
			break;
		case NODE_PROJECT:
			append_project(&out, (const ProjectNode *) node);
			break;
		case NODE_AGGREGATE:
		case NODE_SESSIONS:
			append_aggregate(&out, (const AggregateNode *) node);
			break;
		case NODE_LOOKUP:
			appendStringInfoString(&out, "Lookup");
			break;
		case NODE_TOP:
			append_top(&out, (const TopNode *) node);
			break;
		case NODE_REEVALUATE:
			if (((const SubqueryNode *) node)->reason == NULL)
				appendStringInfoString(&out, "Constant");
			else
				appendStringInfo(&out, "Re-evaluate, because of %s",
								 ((const SubqueryNode *) node)->reason);
			break;
		case NODE_RETAIN:
			appendStringInfoString(&out, "Retain closed windows");
			break;
		case NODE_BARRIER:
			appendStringInfoString(&out, "Security barrier");
			break;
		case NODE_CONSOLIDATE:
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
	return deparse_over(rel->node->columns,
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
					 relation_name(rel->node->window->stream->relid));
	append_window(&out, rel->node->window);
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

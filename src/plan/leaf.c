/*
 * leaf.c
 *	  Planning one FROM item that is not a join.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "plan/table_window.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "plan/describe.h"
#include "plan/level.h"
#include "plan/policy.h"
#include "plan/present.h"
#include "plan/weight.h"

/*
 * Within an instant a table or a join may emit a row and take it back.  No function above a
 * security barrier may see that row, which no SELECT could have returned.
 */
static PlanNode *
add_barrier(const PlanNode *input)
{
	PlanNode *barrier = node_above(input, NODE_BARRIER, sizeof(PlanNode));

	barrier->retraction = RETRACT_ANY;
	barrier->has_events = barrier->positioned = false;
	return barrier;
}

/* Keep the rows that pass a table's policies, and only the columns that the query reads. */
static const PlanNode *
apply_policy(const Level *level, const TableNode *table, List *table_vars, List *vars)
{
	TupleDesc columns = table->node.columns;
	const PlanNode *filter = node_project(
		&table->node, rel_resolve(level, table_vars, columns, (Node *) table->policy->condition),
		(List *) rel_resolve(level, table_vars, columns, (Node *) vars));

	((ProjectNode *) unconstify(PlanNode *, filter))->conceals = true;
	return add_barrier(filter);
}

static Rel *
plan_table(const Level *level, const RangeTblEntry *rte, int rtindex, List *vars)
{
	const Policy *policy = policy_read(rte->relid, rtindex, compat_checked_as(level->query, rte),
									   level->plan->view->owner);
	List *read = policy != NULL ? vars_in((Node *) list_make2(vars, policy->condition)) : vars;
	TableNode *table =
		(TableNode *) node_create(NODE_TABLE, sizeof(TableNode), ExecTypeFromExprList(read));
	ListCell *cell;

	table->relid = rte->relid;
	table->inherited = rte->inh;
	table->policy = policy;
	foreach(cell, read)
		namestrcpy(&TupleDescAttr(table->node.columns, foreach_current_index(cell))->attname,
				   get_attname(rte->relid, lfirst_node(Var, cell)->varattno, false));
	return rel_create(policy != NULL ? apply_policy(level, table, read, vars) : &table->node, vars,
					  bms_make_singleton(rtindex));
}

/* A plain view's query.  The relcache has marked its tables to be checked as the view's owner. */
Query *
leaf_expand_view(const Level *level, Oid relid)
{
	ViewPlan *plan = level->plan;
	Query *query = sources_view_query(relid, NIL);

	AcquireRewriteLocks(query, false, false);
	if (!list_member_oid(plan->views, relid))
	{
		plan->views = lappend_oid(plan->views, relid);
		plan->queries = list_concat(plan->queries, sources_check(copyObject(query), NULL));
	}
	table_window_resolve(query, plan->view, NULL);
	weight_resolve(query, NULL, NULL);
	present_normalize(query, plan, level->pstate != NULL ? make_parsestate(NULL) : NULL);
	sources_inline_ctes(query);
	return query;
}

/* Make a subquery's unread columns NULL, so that nothing is computed or captured for them. */
static void
blank_unused(Query *query, int rtindex, List *vars)
{
	ListCell *cell;

	if (query->setOperations != NULL || pattern_is_level(query))
		return;
	compat_flatten_group_exprs(query);
	foreach(cell, query->targetList)
	{
		TargetEntry *target = lfirst(cell);
		Node *value = (Node *) target->expr;

		if (target->ressortgroupref == 0 && !expression_returns_set(value) &&
			vars_position(vars, makeVarFromTargetEntry(rtindex, target)) < 0)
			target->expr = expr_null_like(value);
	}
	query->hasWindowFuncs = contain_window_function((Node *) query->targetList);
	if (!query->hasWindowFuncs)
		query->windowClause = NIL;
}

static Rel *
plan_subquery(const Level *level, Query *query, int rtindex, List *quals, List *vars)
{
	blank_unused(query, rtindex, vars);
	return rel_of_entry(
		level_plan(level->plan, level->pstate, query, top_find_limits(quals, rtindex)), rtindex);
}

bool
leaf_is_barrier(Oid relid)
{
	Relation view = table_open(relid, AccessShareLock);
	bool barrier = RelationIsSecurityView(view);

	table_close(view, NoLock);
	return barrier;
}

static Rel *
plan_view(const Level *level, Oid relid, int rtindex, List *quals, List *vars)
{
	Rel *rel = plan_subquery(level, leaf_expand_view(level, relid), rtindex, quals, vars);
	PlanNode *barrier;

	if (leaf_is_barrier(relid) && rel->node->retraction != RETRACT_NEVER)
	{
		rel->node = barrier = add_barrier(rel->node);
		barrier->settled = true;
	}
	return rel;
}

static Rel *
plan_columns(Level *level, Node *item, int rtindex, List *quals, List *vars)
{
	const RangeTblEntry *rte = rt_fetch(rtindex, level->query->rtable);

	if (rte->rtekind == RTE_SUBQUERY)
		return plan_subquery(level, copyObject(rte->subquery), rtindex, quals, vars);
	if (rte->rtekind == RTE_RELATION && rte->relkind == RELKIND_VIEW)
		return plan_view(level, rte->relid, rtindex, quals, vars);
	if (rte->rtekind == RTE_RELATION && !streamdef_is_stream(rte->relid))
		return plan_table(level, rte, rtindex, vars);
	if (rte->rtekind == RTE_RELATION)
	{
		Rel *rel = window_plan(level, item);

		return node_in_sessions(rel->node) ? session_plan(level, rel, item, vars) : rel;
	}

	if (sources_of_item(level->query, item) == READS_CLOCK)
		level_give_up(level, "the current time among the arguments of a function or in VALUES");
	if (sources_of_item(level->query, item) != 0)
		level_give_up(level, "a subquery among the arguments of a function or in VALUES");
	return rel_create(subquery_plan_constant(level, item, vars), vars, from_relids(item));
}

static RowExpr *
spell_whole_row(const Level *level, const Var *var)
{
	RowExpr *row = makeNode(RowExpr);

	row->row_typeid = var->vartype;
	row->row_format = COERCE_IMPLICIT_CAST;
	row->location = var->location;
	expandRTE(rt_fetch(var->varno, level->query->rtable), var->varno,
			  0 SINCE_18(VAR_RETURNING_DEFAULT), -1, var->vartype != RECORDOID,
			  var->vartype == RECORDOID ? &row->colnames : NULL, &row->args);
	return row;
}

Rel *
leaf_plan(Level *level, Node *item, List *quals, List *needed)
{
	int rtindex =
		castNode(RangeTblRef, IsA(item, JoinExpr) ? ((JoinExpr *) item)->larg : item)->rtindex;
	RTEKind kind = rt_fetch(rtindex, level->query->rtable)->rtekind;
	List *vars = vars_among(list_make2(needed, quals), from_relids(item));
	List *columns = list_copy(vars);
	bool whole_row = false;
	Rel *rel;
	ListCell *cell;

	Assert(bms_is_subset(vars_relids((Node *) quals), from_relids(item)));

	/* A whole row is a column of its own, since an outer join may make it NULL. */
	foreach(cell, kind == RTE_RELATION || kind == RTE_SUBQUERY ? columns : NIL)
	{
		const Var *var = lfirst(cell);

		if (var->varattno < 0)
			plan_refuse(level->pstate, "a system column of a stream or of a followed table",
						var->location);
		if (var->varattno == 0 && var->varno == rtindex)
		{
			lfirst(cell) = spell_whole_row(level, var);
			whole_row = true;
		}
	}

	rel = plan_columns(level, item, rtindex, quals, vars_in((Node *) columns));
	if (whole_row)
		rel = rel_create(rel_compute(level, rel, columns), vars, rel->relids);
	return rel_filter(rel, quals);
}

static void
describe_table(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	const TableNode *table = (const TableNode *) node;

	appendStringInfo(out, "Changes of %s%s (", table->inherited ? "" : "ONLY ",
					 describe_relation(table->relid));
	for (int i = 0; i < node->columns->natts; i++)
		appendStringInfo(out, "%s%s", i > 0 ? ", " : "", describe_column(node->columns, i));
	appendStringInfoChar(out, ')');
}

const NodeType table_node_type = {
	.describe = describe_table,
};

const NodeType barrier_node_type = {
	.name = "Security barrier",
	.passes_at_once = true,
};

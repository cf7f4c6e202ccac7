/*
 * subquery.c
 *	  Handing part of a query to PostgreSQL's executor.
 *
 * Each input takes the place of the FROM items that it was planned from, as a
 * range table entry that scan/input_scan.h reads.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"

#include "plan/level.h"
#include "plan/table_window.h"
#include "plan/temporal.h"
#include "scan/input_scan.h"

typedef struct Substitution
{
	List *vars;
	int place;
	Bitmapset *present; /* what is in the join tree */
	int depth;
} Substitution;

/* A query that is being made to read inputs */
typedef struct Replacing
{
	const Level *level;
	List *inputs;
	bool keeps_order; /* a query around this one may rely on the order of its rows */
} Replacing;

static Node *
substitute_vars(Node *node, Substitution *substitution)
{
	Var *var = (Var *) node;
	int column;

	if (node != NULL && IsA(node, Query))
	{
		substitution->depth++;
		node = (Node *) query_tree_mutator((Query *) node, substitute_vars, substitution, 0);
		substitution->depth--;
		return node;
	}
	if (node == NULL || !IsA(node, Var) || (int) var->varlevelsup != substitution->depth)
		return expression_tree_mutator(node, substitute_vars, substitution);

	var = copyObject(var);
	compat_limit_nulling(var, substitution->present);
	if ((column = vars_position(substitution->vars, var)) >= 0)
	{
		var->varnosyn = var->varno = substitution->place;
		var->varattnosyn = var->varattno = (AttrNumber) (column + 1);
	}
	return (Node *) var;
}

/* Have Vars refer to an input, and blank the entries that have left the join tree. */
static void
substitute(Query *query, List *vars, int place)
{
	Substitution substitution = {vars, place, from_relids((Node *) query->jointree)};
	ListCell *cell;

	foreach(cell, query->rtable)
		if (!bms_is_member(foreach_current_index(cell) + 1, substitution.present))
		{
			RangeTblEntry *blank = lfirst(cell) = makeNode(RangeTblEntry);

			blank->rtekind = RTE_RESULT;
			blank->eref = makeAlias("unused", NIL);
		}
	*query = *query_tree_mutator(query, substitute_vars, &substitution, 0);
}

static void
put_input(Query *query, int place, int number, const Rel *rel, bool numbered)
{
	lfirst(list_nth_cell(query->rtable, place - 1)) =
		input_scan_entry(number, rel->node->columns, numbered);
	substitute(query, rel->vars, place);
}

/* A query over some of a level's FROM items */
static Query *
make_query(const Level *level, Node *from, List *quals, List *targets)
{
	Query *query = makeNode(Query);
	ListCell *cell;

	query->commandType = CMD_SELECT;
	query->rtable = level->query->rtable;
	compat_share_permissions(query, level->query);
	query->jointree = makeFromExpr(from != NULL ? list_make1(from) : NIL,
								   quals != NIL ? (Node *) make_ands_explicit(quals) : NULL);
	query->hasSubLinks = true;
	query->hasTargetSRFs = expression_returns_set((Node *) targets);
	foreach(cell, targets)
		query->targetList =
			lappend(query->targetList,
					makeTargetEntry(lfirst(cell), (AttrNumber) (foreach_current_index(cell) + 1),
									"column", false));
	return copyObject(query);
}

/*
 * A query that computes some of the level's window functions, over an input that has no
 * conditions
 */
Query *
subquery_of_windows(Level *level, const Rel *input, List *targets)
{
	int place = level_add_entry(level, NULL);
	Query *query = make_query(level, expr_reference(place), NIL, targets);
	ListCell *cell;

	foreach(cell, level->query->targetList)
	{
		TargetEntry *key = copyObject(lfirst_node(TargetEntry, cell));

		if (key->ressortgroupref == 0 || contain_window_function((Node *) key))
			continue;
		key->resjunk = true;
		key->resno = (AttrNumber) (list_length(query->targetList) + 1);
		query->targetList = lappend(query->targetList, key);
	}
	query->windowClause = copyObject(level->query->windowClause);
	query->hasWindowFuncs = true;
	put_input(query, place, 0, input, false);
	return query;
}

/* Have the results come in the order of the input, with its row number. */
static void
number_results(Query *query, int place, int column)
{
	SortGroupClause *order = makeNode(SortGroupClause);
	TargetEntry *number = makeTargetEntry(
		(Expr *) makeVar(place, (AttrNumber) (column + 1), INT4OID, -1, InvalidOid, 0),
		(AttrNumber) (list_length(query->targetList) + 1), "number", false);

	order->tleSortGroupRef = number->ressortgroupref = 1;
	get_sort_group_operators(INT4OID, true, true, false, &order->sortop, &order->eqop, NULL,
							 &order->hashable);
	query->targetList = lappend(query->targetList, number);
	query->sortClause = list_make1(order);
}

/* The columns are named as the query names them, where it does. */
static TupleDesc
describe_results(const Level *level, const Rel *rel, List *expressions)
{
	TupleDesc columns = ExecTypeFromExprList(expressions);
	ListCell *cell;

	foreach(cell, expressions)
	{
		const Var *var = lfirst(cell);
		int i = foreach_current_index(cell);
		int column = IsA(var, Var) && rel != NULL ? vars_position(rel->vars, var) : -1;
		List *names =
			IsA(var, Var) ? rt_fetch(var->varno, level->query->rtable)->eref->colnames : NIL;

		namestrcpy(&TupleDescAttr(columns, i)->attname,
				   rel != NULL && column >= 0
					   ? NameStr(TupleDescAttr(rel->node->columns, column)->attname)
				   : names != NIL && var->varattno > 0 && var->varattno <= list_length(names)
					   ? strVal(list_nth(names, var->varattno - 1))
					   : psprintf("expr_%d", i + 1));
	}
	return columns;
}

static void
find_passed(SubqueryNode *lookup, const Query *query, List *input_vars)
{
	Query rest = *query;
	ListCell *cell;

	rest.targetList = NIL;
	foreach(cell, query->targetList)
	{
		const Var *var = (const Var *) lfirst_node(TargetEntry, cell)->expr;

		lookup->passed =
			lappend_int(lookup->passed, IsA(var, Var) ? vars_position(input_vars, var) : -1);
		if (llast_int(lookup->passed) < 0)
			rest.targetList = lappend(rest.targetList, lfirst(cell));
	}
	foreach(cell, vars_in((Node *) &rest))
		if (vars_position(input_vars, lfirst(cell)) >= 0)
			lookup->deciding =
				bms_add_member(lookup->deciding, vars_position(input_vars, lfirst(cell)));
}

/* Each input row joins with the lookups by itself. */
const PlanNode *
subquery_plan_lookup(Level *level, const Rel *rel, List *targets)
{
	int place = rel->lookups != NULL ? rel->place : level_add_entry(level, NULL);
	Query *query = make_query(level, rel->lookups != NULL ? rel->lookups : expr_reference(place),
							  rel->quals, targets);
	Rel *input = rel_create(NULL, NIL, NULL);
	Bitmapset *used = NULL;
	SubqueryNode *lookup;
	ListCell *cell;

	substitute(query, NIL, place);
	foreach(cell, vars_in((Node *) query))
		if (vars_position(rel->vars, lfirst(cell)) >= 0)
			used = bms_add_member(used, vars_position(rel->vars, lfirst(cell)));
	for (int i = -1; (i = bms_next_member(used, i)) >= 0;)
		input->vars = lappend(input->vars, list_nth(rel->vars, i));
	input->node = node_select(rel->node, used);
	node_note_evaluation(rel->node, used);
	if (!rel->node->looks_up && !check_is_repeatable((Node *) query))
		level_give_up(level, "a join or subquery with a function whose result may change");

	lookup = (SubqueryNode *) node_above(input->node, NODE_LOOKUP, sizeof(SubqueryNode));
	lookup->node.positioned = false;
	lookup->remembers =
		ordered_is_revised(input->node) && rel->node->looks_up &&
		(sources_read_by((Node *) query) & READS_TABLE || !check_is_repeatable((Node *) query));
	if (lookup->node.retraction != RETRACT_NEVER)
		lookup->node.retraction = RETRACT_ANY;
	lookup->node.columns = describe_results(level, rel, targets);
	lookup->node.bounds = palloc(list_length(targets) * sizeof(Bound));
	foreach(cell, targets)
		lookup->node.bounds[foreach_current_index(cell)] =
			ordered_is_time(rel, lfirst(cell)) ? BOUND_TIME : rel_bound(rel, lfirst(cell));

	find_passed(lookup, query, input->vars);
	put_input(query, place, 0, input, true);
	number_results(query, place, list_length(input->vars));
	lookup->query = query;
	return &lookup->node;
}

static const PlanNode *
create_reevaluation(Query *query, TupleDesc columns, List *inputs, const char *reason)
{
	SubqueryNode *node =
		(SubqueryNode *) node_create(NODE_REEVALUATE, sizeof(SubqueryNode), columns);

	node->node.inputs = inputs;
	node->node.input = inputs != NIL ? linitial(inputs) : NULL;
	node->node.settled = true;
	node->node.grows = inputs == NIL;
	node->query = query;
	node->reason = reason;
	return &node->node;
}

/* A FROM item that reads nothing, or no item at all, is evaluated once. */
const PlanNode *
subquery_plan_constant(const Level *level, Node *item, List *targets)
{
	Query *query = make_query(level, item, NIL, targets);

	substitute(query, NIL, 0);
	return create_reevaluation(query, describe_results(level, NULL, targets), NIL, NULL);
}

static void
add_input(Replacing *replacing, Level *level, Node **item, const Rel *rel)
{
	int place = level_add_entry(level, NULL);

	*item = expr_reference(place);
	put_input(level->query, place, list_length(replacing->inputs), rel, false);
	replacing->inputs = lappend(replacing->inputs, unconstify(PlanNode *, rel->node));
}

/* Can a FROM item be planned apart from the query around it? */
static bool
is_input(const Replacing *replacing, const Query *query, Node *item)
{
	const RangeTblEntry *rte;
	int reads;

	if (!IsA(item, RangeTblRef))
		return sources_is_window(query, item);
	rte = rt_fetch(((RangeTblRef *) item)->rtindex, query->rtable);
	reads = sources_of_item(query, item);
	if (rte->rtekind != RTE_SUBQUERY)
		return rte->rtekind == RTE_RELATION && (reads & READS_ANY);
	return (reads & READS_ANY) && !(reads & READS_OUTER_CTE) &&
		   !check_is_correlated(rte->subquery) &&
		   !(replacing->keeps_order && level_is_ordered(rte));
}

static Node **
find_input(const Replacing *replacing, const Query *query, Node **item)
{
	Node **found = NULL;
	ListCell *cell;

	check_stack_depth();
	if (is_input(replacing, query, *item))
		return item;
	if (IsA(*item, JoinExpr) &&
		(found = find_input(replacing, query, &((JoinExpr *) *item)->larg)) == NULL)
		found = find_input(replacing, query, &((JoinExpr *) *item)->rarg);
	foreach(cell, IsA(*item, FromExpr) ? ((FromExpr *) *item)->fromlist : NIL)
		if (found == NULL)
			found = find_input(replacing, query, (Node **) &lfirst(cell));
	return found;
}

/* An input has no order, so the executor itself must run a plain view whose order matters. */
static void
expand_ordered_views(const Level *level)
{
	ListCell *cell;

	foreach(cell, level->query->rtable)
	{
		RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_RELATION && level_is_ordered(rte))
			*rte = (RangeTblEntry){.type = T_RangeTblEntry,
								   .rtekind = RTE_SUBQUERY,
								   .subquery = leaf_expand_view(level, rte->relid),
								   .security_barrier = leaf_is_barrier(rte->relid),
								   .alias = rte->alias,
								   .eref = rte->eref,
								   .inFromCl = true};
	}
}

/* Make an input of everything that changes, at any depth.  Queries are changed in place. */
static bool
replace_sources(Node *node, Replacing *replacing)
{
	Level level = {replacing->level->plan, replacing->level->pstate, (Query *) node};
	bool kept_order = replacing->keeps_order;
	Node **item;

	if (node != NULL && IsA(node, SubLink) && ((SubLink *) node)->subLinkType == ARRAY_SUBLINK)
		replacing->keeps_order = true;
	if (node == NULL || !IsA(node, Query))
		expression_tree_walker(node, replace_sources, replacing);
	else
	{
		level_normalize(level.query);
		if ((replacing->keeps_order |= level_takes_order(level.query)))
			expand_ordered_views(&level);
		while ((item = find_input(replacing, level.query, (Node **) &level.query->jointree)) !=
			   NULL)
		{
			const Rel *rel = leaf_plan(&level, *item, NIL, vars_in(node));

			rel = temporal_lift_where(&level, rel);
			add_input(replacing, &level, item, rel_keep(&level, rel, vars_in(node)));
		}
		query_tree_walker(level.query, replace_sources, replacing, 0);
	}
	replacing->keeps_order = kept_order;
	return false;
}

/* The level is run over all of its input.  If "rel" is given, that is its FROM and WHERE. */
const PlanNode *
subquery_plan_reevaluation(Level *level, const Rel *rel, const char *reason)
{
	Query *query = level->query;
	Replacing replacing = {level};

	if (rel != NULL)
	{
		if (!level_is_aggregating(query) && temporal_reads_clock((Node *) query->targetList))
			query->targetList = temporal_lift_some(level, &rel, query->targetList, NIL);
		rel = rel_keep(level, rel, list_make2(query->targetList, query->havingQual));
		query->setOperations = NULL;
		query->jointree = makeFromExpr(list_make1(NULL), NULL);
		add_input(&replacing, level, (Node **) &linitial(query->jointree->fromlist), rel);
	}
	replace_sources((Node *) query, &replacing);
	replacing.inputs = period_add_inputs(level, replacing.inputs);
	if (reason == NULL && replacing.inputs != NIL)
		reason = "the current time";
	return create_reevaluation(query, ExecCleanTypeFromTL(query->targetList), replacing.inputs,
							   reason);
}

Node *
subquery_expressions(const PlanNode *node)
{
	return (Node *) ((const SubqueryNode *) node)->query;
}

static bool
pins_lookups(const PlanNode *node)
{
	return ((const SubqueryNode *) node)->remembers;
}

static void
describe_lookup(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	table_window_describe(out, ((const SubqueryNode *) node)->query);
}

const NodeType lookup_node_type = {
	.name = "Lookup",
	.describe = describe_lookup,
	.state_name = "lookups 2",
	.has_state = pins_lookups,
	.state_types = node_all_types,
	.expressions = subquery_expressions,
	.passes_at_once = true,
};

static void
describe_reevaluation(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	const char *reason = ((const SubqueryNode *) node)->reason;

	if (reason == NULL)
		appendStringInfoString(out, "Constant");
	else
		appendStringInfo(out, "Re-evaluate, because of %s", reason);
}

static bool
has_inputs(const PlanNode *node)
{
	return node->inputs != NIL;
}

const NodeType reevaluate_node_type = {
	.describe = describe_reevaluation,
	.expressions = subquery_expressions,
	.state_name = "re-evaluation 2",
	.has_state = has_inputs,
	.state_types = node_all_types,
	.holds_result = node_always,
	.replays_otherwise = node_always,
};

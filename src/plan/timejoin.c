/*
 * timejoin.c
 *	  Planning the joins of two streams by time: bounded ones, and ASOF.
 *
 * Each input has the keys first, which have the same types in both, and then its
 * event time.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "plan/level.h"

/* A join's conditions, sorted out */
typedef struct Conditions
{
	const Rel *rels[2];
	List *keys[2];
	Node *times[2];
	int64 least; /* of the right time minus the left */
	int64 most;
	List *others;
} Conditions;

static bool
take_key(Conditions *conditions, Node *qual)
{
	const OpExpr *test =
		join_as_key(qual, conditions->rels[LEFT]->relids, conditions->rels[RIGHT]->relids);
	Oid left = test != NULL ? exprType(linitial(test->args)) : InvalidOid;
	Oid right = test != NULL ? exprType(lsecond(test->args)) : InvalidOid;
	bool integers = left != right && type_is_integer(left) && type_is_integer(right);

	if (test == NULL ||
		(!integers &&
		 (left != right || lookup_type_cache(left, TYPECACHE_EQ_OPR)->eq_opr != test->opno)))
		return false;
	for (int side = LEFT; side <= RIGHT; side++)
	{
		Node *key = list_nth(test->args, side);

		conditions->keys[side] =
			lappend(conditions->keys[side],
					integers ? coerce_to_specific_type(NULL, key, INT8OID, "JOIN")
							 : applyRelabelType(key, left, exprTypmod(key), test->inputcollid,
												COERCE_IMPLICIT_CAST, -1, false));
	}
	return true;
}

/* Narrow the bounds by a condition.  Returns whether they then say all that it does. */
static bool
take_bound(Conditions *conditions, Node *qual)
{
	TimeComparison test;
	long offset;

	if (!temporal_read_comparison(qual, &test))
		return false;
	if (!ordered_is_time(conditions->rels[RIGHT], test.sides[LEFT]))
		temporal_reverse(&test);
	if (!ordered_is_time(conditions->rels[RIGHT], test.sides[LEFT]) ||
		!ordered_is_time(conditions->rels[LEFT], test.sides[RIGHT]))
		return false;

	/* A comparison of a timestamptz with another type goes by the view's time zone. */
	if ((exprType(test.sides[LEFT]) == TIMESTAMPTZOID) !=
		(exprType(test.sides[RIGHT]) == TIMESTAMPTZOID))
		test.slack += pg_get_timezone_offset(session_timezone, &offset)
						  ? labs(offset) * USECS_PER_SEC + 1
						  : USECS_PER_DAY;
	conditions->times[LEFT] = test.sides[RIGHT];
	conditions->times[RIGHT] = test.sides[LEFT];
	if (!test.less)
		conditions->least = Max(conditions->least, test.offset + !test.equal - test.slack);
	if (!test.greater)
		conditions->most = Min(conditions->most, test.offset - !test.equal + test.slack);
	return test.slack == 0;
}

static Conditions
sort_conditions(const Rel *left, const Rel *right, List *quals)
{
	Conditions conditions = {{left, right}, .least = PG_INT64_MIN, .most = PG_INT64_MAX};
	ListCell *cell;

	foreach(cell, quals)
		if (!take_bound(&conditions, lfirst(cell)) && !take_key(&conditions, lfirst(cell)))
			conditions.others = lappend(conditions.others, lfirst(cell));
	return conditions;
}

static Rel *
prepare_input(Level *level, const Conditions *conditions, int side, List *needed)
{
	const Rel *rel = conditions->rels[side];
	List *columns = lappend(list_copy(conditions->keys[side]), conditions->times[side]);
	List *vars = NIL;
	const PlanNode *node;
	ListCell *cell;

	foreach(cell, columns)
		vars = lappend(vars, IsA(lfirst(cell), Var) ? lfirst(cell) : NULL);
	foreach(cell, vars_among(list_make2(needed, conditions->others), rel->relids))
		if (vars_position(vars, lfirst(cell)) < 0)
		{
			vars = lappend(vars, lfirst(cell));
			columns = lappend(columns, lfirst(cell));
		}
	ordered_wait_for_clock(node = rel_compute(level, rel, columns));
	return rel_create(node, vars, rel->relids);
}

static Rel *
plan_join(Level *level, const Conditions *conditions, NodeKind node_kind, JoinKind kind,
		  List *needed)
{
	const Rel *left = prepare_input(level, conditions, LEFT, needed);
	const Rel *right = prepare_input(level, conditions, RIGHT, needed);
	JoinNode *join = join_create_node(kind, left->node, right->node);

	join->node.kind = node_kind;
	node_set_inputs(&join->node, left->node, right->node);
	join->nkeys = list_length(conditions->keys[LEFT]);
	join->times[LEFT] = ordered_time_column(left->node, join->nkeys);
	join->times[RIGHT] = ordered_time_column(right->node, join->nkeys);
	join->least = conditions->least;
	join->most = conditions->most;
	join->node.sectioned = node_kind == NODE_INTERVAL && join->node.retraction != RETRACT_NEVER;
	if (node_kind != NODE_INTERVAL)
	{
		join->node.retraction = node_kind == NODE_ASOF_REVISING ? RETRACT_ANY : RETRACT_NEVER;
		join->node.grows = false;
		join->node.looks_up = left->node->looks_up;
		memcpy(join->node.bounds, left->node->bounds, left->node->columns->natts * sizeof(Bound));
	}
	return join_finish(level, join, left, right, conditions->others);
}

/* Take the comparisons with stream.now() from an input's conditions, and add them to a list. */
static Rel *
defer_clock(const Rel *rel, List **deferred)
{
	Rel *rest = rel_filter(rel, NIL);
	ListCell *cell;

	foreach(cell, rest->quals)
		if (temporal_reads_clock(lfirst(cell)))
		{
			*deferred = lappend(*deferred, lfirst(cell));
			rest->quals = foreach_delete_current(rest->quals, cell);
		}
	return rest;
}

/*
 * Plan a join whose conditions bound one event time by another both ways; else
 * return NULL.  Its inputs must come in time order, so where it makes no
 * difference a comparison with stream.now() is left for afterwards.
 */
Rel *
timejoin_plan_bounded(Level *level, const Rel *left, const Rel *right, JoinKind kind, List *quals,
					  List *needed)
{
	List *deferred = NIL;
	Conditions conditions =
		sort_conditions(kind != JOINS_FULL ? defer_clock(left, &deferred) : left,
						kind == JOINS_INNER ? defer_clock(right, &deferred) : right, quals);

	if (kind == JOINS_SINGLE || conditions.least == PG_INT64_MIN ||
		conditions.most == PG_INT64_MAX || ordered_is_revised(left->node) ||
		ordered_is_revised(right->node))
		return NULL;
	return rel_filter(
		plan_join(level, &conditions, NODE_INTERVAL, kind, list_make2(needed, deferred)), deferred);
}

Rel *
timejoin_plan_asof(Level *level, const Rel *left, const Rel *right, JoinKind kind, List *quals,
				   List *needed, int location)
{
	Conditions conditions = sort_conditions(left, right, quals);

	if (conditions.others != NIL || (conditions.most != 0 && conditions.most != -1))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"ASOF JOIN needs equalities, and one comparison of the event times of two streams"),
			errhint(
				"Write a ASOF JOIN b ON a.k = b.k AND b.ts <= a.ts, where neither stream has a window."),
			parser_errposition(level->pstate, location));

	/*
	 * Unless it is revised, a match is made at the left row's instant, and could miss a right row.
	 */
	if (!level->plan->revises_sequences && ordered_zone(left->node) != ordered_zone(right->node))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("this ASOF JOIN needs streams that have the same time zone"),
			errhint(
				"Give both the same option \"timezone\", or use a view that corrects and has no grace."),
			parser_errposition(level->pstate, location));
	return plan_join(level, &conditions,
					 level->plan->revises_sequences ? NODE_ASOF_REVISING : NODE_ASOF, kind, needed);
}

static Bitmapset *
join_keys(const PlanNode *node)
{
	return bms_add_range(NULL, 0, ((const JoinNode *) node)->nkeys - 1);
}

static void
describe_interval(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	join_describe_test(out, (const JoinNode *) node);
	appendStringInfoString(out, ", bounded in time");
}

const NodeType interval_node_type = {
	.describe = describe_interval,
	.expressions = join_expressions,
	.partition_key = join_keys,
	.state_name = "bounded join 2",
	.growth = growth_of_time_bound,
	.holds_result = node_always,
	.is_sequence = true,
};

static void
describe_asof(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	join_describe_test(out, (const JoinNode *) node);
	appendStringInfoString(out, ", as of each time");
}

const NodeType asof_node_type = {
	.describe = describe_asof,
	.partition_key = join_keys,
	.state_name = "asof join 2",
	.growth = growth_of_last_rows,
	.is_sequence = true,
	.needs_order = true,
	.restores_order = true,
};

static void
describe_asof_revising(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	describe_asof(out, plan, node);
	appendStringInfoString(out, ", revised by stragglers");
}

const NodeType asof_revising_node_type = {
	.describe = describe_asof_revising,
	.partition_key = join_keys,
	.state_name = "revising asof join 2",
	.growth = growth_of_history,
	.is_sequence = true,
	.restores_order = true,
};

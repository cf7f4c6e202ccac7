/*
 * join.c
 *	  Planning an incremental join of two inputs.
 *
 * Conditions that are hashable equalities become its keys.  If both inputs are
 * in the same TUMBLE or HOP windows and are joined on a bound of those, its
 * state is kept by window, and goes with the window.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "plan/describe.h"
#include "plan/level.h"
#include "plan/temporal.h"

static bool
reads_only(Node *expression, const Bitmapset *relids)
{
	Bitmapset *read = vars_relids(expression);

	return !bms_is_empty(read) && bms_is_subset(read, relids);
}

/* The condition as "left = right", or NULL if it cannot be a key */
OpExpr *
join_as_key(Node *qual, const Bitmapset *left, const Bitmapset *right)
{
	OpExpr *test = (OpExpr *) qual;

	if (!IsA(qual, OpExpr) || list_length(test->args) != 2 || checkExprHasSubLink(qual) ||
		temporal_reads_clock(qual))
		return NULL;
	if (!reads_only(linitial(test->args), left))
	{
		test = copyObject(test);
		test->opno = get_commutator(test->opno);
		test->args = list_make2(lsecond(test->args), linitial(test->args));
	}
	return OidIsValid(test->opno) && reads_only(linitial(test->args), left) &&
				   reads_only(lsecond(test->args), right) && op_strict(test->opno) &&
				   op_hashjoinable(test->opno, exprType(linitial(test->args))) &&
				   get_compatible_hash_operators(test->opno, &(Oid){0}, &(Oid){0})
			   ? test
			   : NULL;
}

/* Reduce an input to the columns that are needed, and its side of each key. */
static Rel *
prepare_input(Level *level, const Rel *rel, int side, List *tests, JoinKey *keys, List *needed)
{
	List *vars = vars_among(needed, rel->relids);
	List *columns = list_copy(vars);
	ListCell *cell;

	foreach(cell, tests)
	{
		Node *key = list_nth(lfirst_node(OpExpr, cell)->args, side);
		int *column = &keys[foreach_current_index(cell)].columns[side];

		while (IsA(key, RelabelType))
			key = (Node *) ((RelabelType *) key)->arg;
		if (!IsA(key, Var) || (*column = vars_position(vars, (Var *) key)) < 0)
		{
			*column = list_length(vars);
			vars = lappend(vars, IsA(key, Var) ? key : NULL);
			columns = lappend(columns, key);
		}
	}
	return rel_create(rel_compute(level, rel, columns), vars, rel->relids);
}

static bool
is_aligned(const PlanNode *left, const PlanNode *right, const JoinKey *keys, int nkeys)
{
	for (const JoinKey *key = keys; node_same_sections(left, right) && key < keys + nkeys; key++)
		if (left->bounds[key->columns[LEFT]] != BOUND_NONE &&
			left->bounds[key->columns[LEFT]] == right->bounds[key->columns[RIGHT]])
			return true;
	return false;
}

/* The columns of one or two nodes, and perhaps a further boolean */
static TupleDesc
join_columns(const PlanNode *left, const PlanNode *right, const char *flag)
{
	int nleft = left->columns->natts;
	int natts = nleft + (right != NULL ? right->columns->natts : 0);
	TupleDesc columns = CreateTemplateTupleDesc(natts + (flag != NULL));
	List *names = NIL;

	if (columns->natts > MaxTupleAttributeNumber)
		plan_too_complex();
	for (int i = 0; i < natts; i++)
	{
		Name name = &TupleDescAttr(columns, i)->attname;

		TupleDescCopyEntry(columns, (AttrNumber) (i + 1), (i < nleft ? left : right)->columns,
						   (AttrNumber) (i < nleft ? i + 1 : i + 1 - nleft));
		names = lappend(names, makeString(plan_unique_name(NameStr(*name), names)));
		strlcpy(NameStr(*name), strVal(llast(names)), NAMEDATALEN);
	}
	if (flag != NULL)
		TupleDescInitEntry(columns, (AttrNumber) (natts + 1), flag, BOOLOID, -1, 0);
	return columns;
}

/* "left" and "right" give the columns.  The node has no inputs until node_set_inputs. */
JoinNode *
join_create_node(JoinKind kind, const PlanNode *left, const PlanNode *right)
{
	bool has_right = kind <= JOINS_FULL || kind == JOINS_SINGLE;
	const char *flag = kind == JOINS_MARK ? "found" : kind == JOINS_SINGLE ? "several" : NULL;
	PlanNode *node = node_create(kind <= JOINS_FULL ? NODE_JOIN : NODE_SEMIJOIN, sizeof(JoinNode),
								 join_columns(left, has_right ? right : NULL, flag));
	bool only_adds = kind == JOINS_INNER || kind == JOINS_SEMI;

	if (only_adds && left->retraction == RETRACT_NEVER && right->retraction == RETRACT_NEVER)
	{
		node->retraction = RETRACT_NEVER;
		node->looks_up = left->looks_up && right->looks_up;
	}
	node->grows = only_adds && (left->grows || left->retraction == RETRACT_NEVER) &&
				  (right->grows || right->retraction == RETRACT_NEVER);
	((JoinNode *) node)->kind = kind;
	((JoinNode *) node)->pair = join_columns(left, right, NULL);
	return (JoinNode *) node;
}

static void
connect_inputs(JoinNode *join, const PlanNode *left, const PlanNode *right)
{
	bool aligned = is_aligned(left, right, join->keys, join->nkeys);
	int nleft = left->columns->natts;
	PlanNode *node = &join->node;

	node_set_inputs(node, left, right);
	node->sectioned = aligned;
	node->window = aligned ? left->window : NULL;
	if (aligned && join->kind != JOINS_FULL)
		memcpy(node->bounds, left->bounds, nleft * sizeof(Bound));
	if (aligned && join->kind == JOINS_INNER)
		memcpy(node->bounds + nleft, right->bounds, right->columns->natts * sizeof(Bound));
}

/* A join evaluates its condition again when a row leaves, so the result must be repeatable. */
static void
set_condition(Level *level, JoinNode *join, List *vars, List *quals)
{
	Node *condition = (Node *) make_ands_explicit(quals);

	if (checkExprHasSubLink(condition))
		level_give_up(level, "a subquery in the condition of an outer join or of a subquery");
	else if (temporal_reads_clock(condition))
		level_give_up(level, "the current time in a condition on both sides of a join");
	else if (!check_is_repeatable(condition))
		level_give_up(level, "a join or subquery with a function whose result may change");
	else if (join->kind == JOINS_SINGLE)
		level_give_up(level, "a scalar subquery that is not tied by equalities");
	else
	{
		join->condition = (Expr *) rel_resolve(level, vars, join->pair, condition);
		join->can_fail = check_can_fail(condition);
	}
}

/*
 * Apply the conditions that are left.  A join that adds a boolean has a new Var
 * for it, as the last of the result's.
 */
Rel *
join_finish(Level *level, JoinNode *join, const Rel *left, const Rel *right, List *quals)
{
	Rel *result = rel_create(&join->node, list_concat_copy(left->vars, right->vars),
							 bms_union(left->relids, right->relids));
	JoinKind kind = join->kind;

	if (kind == JOINS_INNER)
		return rel_filter(result, quals);
	if (quals != NIL)
		set_condition(level, join, result->vars, quals);
	if (kind > JOINS_FULL && kind != JOINS_SINGLE)
		result = rel_create(&join->node, list_copy(left->vars), left->relids);
	if (kind == JOINS_MARK || kind == JOINS_SINGLE)
	{
		int rtindex = level_add_entry(level, NULL);

		result->vars = lappend(result->vars, makeVar(rtindex, 1, BOOLOID, -1, InvalidOid, 0));
		result->relids = bms_add_member(result->relids, rtindex);
	}
	return result;
}

Rel *
join_plan(Level *level, const Rel *left, const Rel *right, JoinKind kind, List *quals, List *needed)
{
	Rel *bounded;
	JoinKey *keys = palloc(list_length(quals) * sizeof(JoinKey));
	List *tests = NIL;
	List *others = NIL;
	JoinNode *join;
	ListCell *cell;

	/* No filter above the join can apply the conditions of this kind, so its inputs have to. */
	if (kind != JOINS_INNER && temporal_reads_clock((Node *) quals))
		quals = temporal_lift_some(level, &right, temporal_lift_some(level, &left, quals, needed),
								   needed);
	if ((bounded = timejoin_plan_bounded(level, left, right, kind, quals, needed)) != NULL)
		return bounded;
	foreach(cell, quals)
	{
		OpExpr *test = join_as_key(lfirst(cell), left->relids, right->relids);

		if (test == NULL)
			others = lappend(others, lfirst(cell));
		else
		{
			keys[list_length(tests)] =
				(JoinKey){.opno = test->opno, .collation = test->inputcollid};
			tests = lappend(tests, test);
		}
	}
	needed = list_make2(needed, others);
	left = prepare_input(level, left, LEFT, tests, keys, needed);
	right = prepare_input(level, right, RIGHT, tests, keys, needed);
	join = join_create_node(kind, left->node, right->node);
	join->keys = keys;
	join->nkeys = list_length(tests);
	connect_inputs(join, left->node, right->node);
	return join_finish(level, join, left, right, others);
}

/* Its kind, keys and condition.  A join by time has its keys in the first columns. */
void
join_describe_test(StringInfo out, const JoinNode *join)
{
	static const char *const names[] = {"Join",		 "Left join", "Full join",	"Semi join",
										"Anti join", "Mark join", "Scalar join"};
	int nleft = join->node.input->columns->natts;

	appendStringInfoString(out, names[join->kind]);
	for (int i = 0; i < join->nkeys; i++)
		appendStringInfo(
			out, " %s %s = %s", i == 0 ? "on" : "and",
			describe_column(join->pair, join->keys != NULL ? join->keys[i].columns[LEFT] : i),
			describe_column(join->pair,
							nleft + (join->keys != NULL ? join->keys[i].columns[RIGHT] : i)));
	if (join->condition != NULL)
		appendStringInfo(out, " where %s",
						 describe_expression(join->pair, (Node *) join->condition));
}

static void
describe_join(StringInfo out, const ViewPlan *plan, const PlanNode *node)
{
	join_describe_test(out, (const JoinNode *) node);
	if (node->sectioned)
		appendStringInfoString(out, ", per window");
}

Node *
join_expressions(const PlanNode *node)
{
	return (Node *) ((const JoinNode *) node)->condition;
}

const NodeType join_node_type = {
	.describe = describe_join,
	.expressions = join_expressions,
	.state_name = "join 2",
	.holds_result = node_always,
};

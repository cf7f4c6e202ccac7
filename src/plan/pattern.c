/*
 * pattern.c
 *	  Planning MATCH_RECOGNIZE.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_oper.h"
#include "utils/builtins.h"

#include "catalog/marker.h"
#include "plan/describe.h"
#include "plan/level.h"
#include "plan/pattern.h"
#include "state/key.h"

bool
pattern_is_level(const Query *query)
{
	const Node *first = query->jointree != NULL ? query->jointree->quals : NULL;

	if (is_andclause(first))
		first = linitial(((const BoolExpr *) first)->args);
	return marker_is_call(first, MARKER_MATCH);
}

static void
refuse_input(ParseState *pstate, int location)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("MATCH_RECOGNIZE must be ordered first by the event time of a stream"),
			errhint("Its input is a stream that has an event_time and no window, or a subquery "
					"that filters such streams, looks tables up or uses UNION ALL."),
			parser_errposition(pstate, location));
}

static List *
all_expressions(const PatternNode *plan)
{
	List *expressions = list_concat_copy(plan->conditions, plan->targets);
	ListCell *cell;

	foreach(cell, plan->references)
		expressions = lappend(expressions, ((Reference *) lfirst(cell))->value);
	return expressions;
}

/* A level that reads no stream would be left to the executor, and never be planned. */
void
pattern_check_input(Query *query)
{
	if (pattern_is_level(query) && !(sources_read_by((Node *) query) & READS_STREAM))
		refuse_input(NULL, -1);
}

List *
pattern_expressions(const Query *query)
{
	if (check_is_correlated(unconstify(Query *, query)))
		plan_refuse(NULL, "a MATCH_RECOGNIZE that refers to an outer query", -1);
	return all_expressions(pattern_read(query, NULL).plan);
}

static bool
get_flag(const FuncExpr *call, int index)
{
	const Const *flag = marker_argument(call, index);

	return !flag->constisnull && DatumGetBool(flag->constvalue);
}

/* "vars" are the input's columns. */
static void
plan_sort_keys(const Level *level, PatternNode *plan, List *order, List *vars)
{
	ListCell *cell;

	plan->keys = palloc(list_length(order) * sizeof(SortKey));
	for_each_from(cell, order, 1)
	{
		const Var *var = linitial(lfirst_node(FuncExpr, cell)->args);
		bool descending = get_flag(lfirst(cell), 1);
		ParseCallbackState position;
		Oid less;
		Oid greater;

		setup_parser_errposition_callback(&position, level->pstate, var->location);
		get_sort_group_operators(var->vartype, true, false, true, &less, NULL, &greater, NULL);
		cancel_parser_errposition_callback(&position);
		plan->keys[plan->nkeys++] = (SortKey){vars_position(vars, var), descending ? greater : less,
											  get_flag(lfirst(cell), 2)};
	}
}

static void
plan_partition(const Level *level, PatternNode *plan, List *keys, List *vars)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		ParseCallbackState position;

		plan->partition = bms_add_member(plan->partition, vars_position(vars, lfirst(cell)));

		/* This raises an error if the type has no equality. */
		setup_parser_errposition_callback(&position, level->pstate, exprLocation(lfirst(cell)));
		key_columns(ExecTypeFromExprList(list_make1(lfirst(cell))), MATCH_EQUAL);
		cancel_parser_errposition_callback(&position);
	}
}

/* A Param cannot fail of itself; what it stands for is checked apart. */
static Node *
without_params(Node *node, void *context)
{
	if (node != NULL && IsA(node, Param))
		return (Node *) expr_null_like(node);
	return expression_tree_mutator(node, without_params, NULL);
}

/* A match's rows come out later than their time, so no column is known to be in order. */
static void
plan_output(const Level *level, PatternNode *plan, const PlanNode *input)
{
	plan->node =
		*node_create(NODE_PATTERN, sizeof(PlanNode), ExecTypeFromTL(level->query->targetList));
	plan->node.input = input;
	plan->node.inputs = list_make1(unconstify(PlanNode *, input));
	plan->node.retraction = RETRACT_NEVER;
	plan->node.looks_up = true;
}

const PlanNode *
pattern_plan(Level *level)
{
	PatternClause clause = pattern_read(level->query, level->pstate);
	PatternNode *plan = clause.plan;
	const FuncExpr *first = linitial(clause.order);
	const Var *time = linitial(first->args);
	List *vars =
		vars_in((Node *) list_make3(clause.partition, clause.order, all_expressions(plan)));
	const Rel *rel =
		from_plan(level, (Node *) makeFromExpr(level->query->jointree->fromlist, NULL), NIL, vars);
	const PlanNode *input;
	ListCell *cell;

	if (level->obstacle != NULL)
		plan_refuse(level->pstate, psprintf("MATCH_RECOGNIZE over %s", level->obstacle), -1);
	rel = rel_create(input = rel_compute(level, rel, vars), vars, rel->relids);
	if (!ordered_is_time(rel, (const Node *) time))
		refuse_input(level->pstate, time->location);
	if (get_flag(first, 1))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("MATCH_RECOGNIZE cannot take events in descending order of time"),
				errhint("Leave out DESC, and reverse the pattern."),
				parser_errposition(level->pstate, time->location));

	plan->time = ordered_time_column(input, vars_position(vars, time));
	plan_sort_keys(level, plan, clause.order, vars);
	plan_partition(level, plan, clause.partition, vars);
	foreach(cell, plan->references)
	{
		Reference *reference = lfirst(cell);

		reference->value =
			(Expr *) rel_resolve(level, vars, input->columns, (Node *) reference->value);
	}
	plan->can_fail = check_can_fail(without_params((Node *) all_expressions(plan), NULL));
	plan_output(level, plan,
				ordered_input_strictly(input, plan->time.column, plan->keys, plan->nkeys));
	return &plan->node;
}

static void
describe_pattern(StringInfo out, const ViewPlan *view_plan, const PlanNode *node)
{
	const PatternNode *plan = (const PatternNode *) node;

	appendStringInfo(out, "Match (%s)", plan->pattern);
	if (plan->within > 0)
		appendStringInfo(out, " within '%s'", duration_to_string(plan->within));
	describe_columns(out, " by ", node->input->columns, plan->partition);
	appendStringInfo(out, ", %s, skip %s", per_match_names[plan->per_match],
					 skip_names[plan->skip]);
	if (plan->skip_variable != ANY_VARIABLE)
		appendStringInfo(
			out, " %s",
			quote_identifier(strVal(list_nth(plan->rules.automaton->names, plan->skip_variable))));
}

static Bitmapset *
pattern_partition(const PlanNode *node)
{
	return ((const PatternNode *) node)->partition;
}

const NodeType pattern_node_type = {
	.describe = describe_pattern,
	.partition_key = pattern_partition,
	.state_name = "pattern 2",
	.growth = growth_of_matches,
	.is_sequence = true,
	.needs_order = true,
};

/*
 * bounds.c
 *	  The range of event time that a query's conditions allow.
 *
 * A bound is a value that the event-time column is compared with, and the btree strategy of the
 * comparison.  The scan still tests every condition, so a range may be too wide, but never too
 * narrow.  Ranges are of the column's own values, as streamdef_local_time() returns them, until
 * bounds_to_instants() turns them into what the log has.
 */
#include "postgres.h"

#include "commands/explain.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "ingest/bounds.h"

bool
bounds_is_event_time(const StreamDef *stream, Index relid, Node *node)
{
	while (IsA(node, RelabelType))
		node = (Node *) castNode(RelabelType, node)->arg;
	return streamdef_has_event_time(stream) && IsA(node, Var) &&
		   (Index) castNode(Var, node)->varno == relid &&
		   castNode(Var, node)->varattno == stream->attnums[stream->time_column];
}

/* Return the values of the bounds among a scan's conditions, and their strategies. */
List *
bounds_find(const StreamDef *stream, Index relid, List *quals, List **strategies)
{
	Oid family = lookup_type_cache(TIMESTAMPTZOID, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	List *values = NIL;
	ListCell *cell;

	*strategies = NIL;
	foreach(cell, quals)
	{
		OpExpr *test = lfirst(cell);
		int strategy;
		Node *value;

		if (!IsA(test, OpExpr) || (strategy = get_op_opfamily_strategy(test->opno, family)) == 0)
			continue;
		if (bounds_is_event_time(stream, relid, linitial(test->args)))
			value = lsecond(test->args);
		else if (bounds_is_event_time(stream, relid, lsecond(test->args)))
		{
			value = linitial(test->args);
			strategy = BTMaxStrategyNumber + 1 - strategy;
		}
		else
			continue;
		if (contain_var_clause(value) || contain_volatile_functions(value) ||
			contain_subplans(value))
			continue;
		values = lappend(values, copyObject(value));
		*strategies = lappend_int(*strategies, strategy);
	}
	return values;
}

static bool
is_local(const StreamDef *stream)
{
	return streamdef_is_local_type(TupleDescAttr(stream->columns, stream->time_column)->atttypid);
}

/*
 * The least and the greatest value of the column that may compare as equal to a value.  SQL
 * compares a local time with an instant in the session's zone, whatever the stream's is.  Near a
 * change of offset that does not keep the order of local times, so both offsets are allowed for.
 */
static TimeRange
equivalents(const StreamDef *stream, Datum value, Oid type)
{
	int64 time = type == DATEOID ? date2timestamp_opt_overflow(DatumGetDateADT(value), &(int){0})
								 : DatumGetInt64(value);
	int64 sign = is_local(stream) ? 1 : -1;
	ZoneOffsets offsets;

	if (time < -MAX_CLOCK)
		return (TimeRange){TIME_MIN, -MAX_CLOCK + USECS_PER_DAY};
	if (time > MAX_CLOCK)
		return (TimeRange){MAX_CLOCK - USECS_PER_DAY, TIME_MAX};
	if (is_local(stream) == (type != TIMESTAMPTZOID))
		return (TimeRange){time, time};
	offsets = zone_offsets(session_timezone, time - USECS_PER_DAY);
	if (offsets.change > time + USECS_PER_DAY)
		offsets.after = offsets.before;
	return (TimeRange){time + Min(sign * offsets.before, sign * offsets.after),
					   time + Max(sign * offsets.before, sign * offsets.after)};
}

static void
apply_bound(const StreamDef *stream, TimeRange *range, ExprState *value, int strategy,
			ExprContext *context)
{
	bool isnull;
	Datum datum = ExecEvalExprSwitchContext(value, context, &isnull);
	TimeRange equal = isnull
						  ? (TimeRange){TIME_MAX, TIME_MIN}
						  : equivalents(stream, datum, getBaseType(exprType((Node *) value->expr)));

	if (strategy >= BTEqualStrategyNumber)
		range->from = Max(range->from, time_add(equal.from, strategy == BTGreaterStrategyNumber));
	if (strategy <= BTEqualStrategyNumber)
		range->through =
			Min(range->through, time_add(equal.through, -(strategy == BTLessStrategyNumber)));
}

/* "values" are the ExprStates of what bounds_find() returned. */
TimeRange
bounds_evaluate(const StreamDef *stream, List *values, List *strategies, ExprContext *context)
{
	TimeRange range = ALL_TIME;
	ListCell *value;
	ListCell *strategy;

	forboth(value, values, strategy, strategies)
	{
		apply_bound(stream, &range, lfirst(value), lfirst_int(strategy), context);
	}
	return range;
}

TimeRange
bounds_to_instants(const StreamDef *stream, TimeRange local)
{
	return (TimeRange){zone_instant(stream->zone, local.from),
					   zone_instant(stream->zone, local.through)};
}

/* Has an expression a parameter whose value EXPLAIN does not have? */
static bool
has_unknown_param(Node *node, void *context)
{
	if (node != NULL && IsA(node, Param))
		return castNode(Param, node)->paramkind != PARAM_EXTERN ||
			   ((ExprContext *) context)->ecxt_param_list_info == NULL;
	return expression_tree_walker(node, has_unknown_param, context);
}

static void
explain_end(const StreamDef *stream, const char *label, int64 time, bool varies, ExplainState *es)
{
	const char *text;

	if (time < MIN_TIMESTAMP)
		time = TIME_MIN;
	text = DatumGetCString(DirectFunctionCall1(is_local(stream) ? timestamp_out : timestamptz_out,
											   Int64GetDatum(time)));
	ExplainPropertyText(label, varies ? "set at run time" : text, es);
}

void
bounds_explain(const StreamDef *stream, List *values, List *strategies, ExprContext *context,
			   ExplainState *es)
{
	TimeRange range = ALL_TIME;
	bool from_varies = false;
	bool through_varies = false;
	ListCell *value;
	ListCell *strategy;

	forboth(value, values, strategy, strategies)
	{
		if (has_unknown_param((Node *) lfirst_node(ExprState, value)->expr, context))
		{
			from_varies |= lfirst_int(strategy) >= BTEqualStrategyNumber;
			through_varies |= lfirst_int(strategy) <= BTEqualStrategyNumber;
		}
		else
			apply_bound(stream, &range, lfirst(value), lfirst_int(strategy), context);
	}
	if (from_varies || range.from != TIME_MIN)
		explain_end(stream, "Event Time From", range.from, from_varies, es);
	if (through_varies || range.through != TIME_MAX)
		explain_end(stream, "Event Time Through", range.through, through_varies, es);
}

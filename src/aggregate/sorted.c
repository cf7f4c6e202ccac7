/*
 * sorted.c
 *	  The aggregates that pick from their inputs in sorted order.
 *
 * These are percentile_cont and percentile_disc; min and max where rows leave in any order; and
 * count(DISTINCT) where groups have to be merged.  A group's inputs are a RowList in the
 * aggregate's order, so a row that comes or goes costs log n, and so does the result.
 *
 * A percentile has a row for each input.  The others have one for each value, whose note is its
 * number of copies.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/sortsupport.h"
#include "utils/syscache.h"

#include "aggregate/accumulator.h"
#include "aggregate/call.h"
#include "state/count.h"
#include "state/rank.h"
#include "state/rows.h"

/* An input rewrites a node at each level of the tree, so these are kept small. */
#define NODE_ITEMS 8

typedef struct Sorted
{
	HeldShape *shape;
	RowListMethods methods;
	Ranker ranker;
	SortSupportData order;
	bool is_percentile;
	bool interpolates;
	bool counts_values;
	bool takes_array;
	NullableDatum fractions; /* a percentile's direct argument */
} Sorted;

static int64
rank_input(void *owner, const Held *row)
{
	return rank_of(((const Sorted *) owner)->ranker, row->values[0]);
}

/* Equal values that differ are kept apart, so that the one that leaves is the one that came. */
static int
compare_inputs(void *owner, const Held *a, const Held *b)
{
	Sorted *sorted = owner;
	int order = ApplySortComparator(a->values[0], false, b->values[0], false, &sorted->order);

	return order != 0 || sorted->counts_values ? order
											   : held_compare_stored(sorted->shape, 1, a, b);
}

/* The operator by which min's or max's result comes first */
static Oid
sort_operator_of(Oid aggregate)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
	Oid result;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate);
	result = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;
	ReleaseSysCache(tuple);
	return result;
}

static void
sorted_prepare(Accumulator *acc)
{
	Aggref *aggref = acc->plan.aggref;
	Sorted *sorted = acc->private = palloc0(sizeof(Sorted));
	List *clauses = aggref->aggdistinct != NIL ? aggref->aggdistinct : aggref->aggorder;
	Oid opno = clauses != NIL ? linitial_node(SortGroupClause, clauses)->sortop
							  : sort_operator_of(aggref->aggfnoid);

	sorted->shape = held_shape(ExecTypeFromTL(aggref->args));
	sorted->shape->leaf_rows = sorted->shape->fanout = NODE_ITEMS;
	sorted->shape->methods = &sorted->methods;
	sorted->shape->owner = sorted;
	sorted->is_percentile = aggref->aggdirectargs != NIL;
	sorted->counts_values = aggref->aggdistinct != NIL;
	sorted->order.ssup_cxt = CurrentMemoryContext;
	sorted->order.ssup_collation = sorted->shape->types[0].collation;
	PrepareSortSupportFromOrderingOp(opno, &sorted->order);

	/* Ranks tell -0 from 0, which count(DISTINCT) must not. */
	if (!sorted->counts_values || (acc->plan.type != FLOAT4OID && acc->plan.type != FLOAT8OID))
		sorted->ranker = rank_prepare(acc->plan.type, opno);
	sorted->methods.rank = rank_input;
	sorted->methods.compare = OidIsValid(sorted->ranker.type) ? NULL : compare_inputs;
	if (!sorted->is_percentile)
		return;
	sorted->interpolates = aggref->aggfnoid != F_PERCENTILE_DISC_FLOAT8_ANYELEMENT &&
						   aggref->aggfnoid != F_PERCENTILE_DISC__FLOAT8_ANYELEMENT;
	sorted->takes_array = getBaseType(exprType(linitial(aggref->aggdirectargs))) != FLOAT8OID;
	sorted->fractions = call_prepare(aggref, false)->final->args[1];
}

static bool
is_at(Sorted *sorted, const RowList *list, int64 index, const Held *row)
{
	return index < rows_count(list) && rows_at(list, index)->time == row->time &&
		   (sorted->methods.compare == NULL ||
			compare_inputs(sorted, rows_at(list, index), row) == 0);
}

/* Add or remove as many copies of a row as its note says.  The list keeps the row, or frees it. */
static void
apply(Sorted *sorted, RowList *list, Held *row, StateTable *table)
{
	int64 index = rows_find(list, sorted->shape, row);

	if (row->note > 0 && (sorted->is_percentile || !is_at(sorted, list, index, row)))
	{
		rows_insert(list, index, row, sorted->shape, table);
		return;
	}
	if (row->note < 0 && !is_at(sorted, list, index, row))
		count_underflow("an aggregate");
	if (rows_at(list, index)->note + row->note == 0)
		pfree(rows_take(list, index));
	else if (!sorted->counts_values)
		rows_touch(list, index)->note += row->note;
	pfree(row);
}

static void
sorted_add(Accumulator *acc, const AccumulatorInput *input)
{
	Sorted *sorted = acc->private;

	foreach_argument(row, input)
	{
		Held *held =
			held_create(sorted->shape, &input->values[0][row], &input->nulls[0][row],
						rank_of(sorted->ranker, input->values[0][row]), input->table->context);

		held->note = input->weights[row];
		apply(sorted, accumulator_state(acc, input, row), held, input->table);
	}
}

static Datum
value_at(const RowList *list, int64 index)
{
	return rows_at(list, index)->values[0];
}

static void
check_fraction(double fraction)
{
	if (!(fraction >= 0 && fraction <= 1))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("percentile value %g is not between 0 and 1", fraction));
}

static Datum
percentile(const Accumulator *acc, const RowList *list, double fraction)
{
	double place = fraction * (double) (rows_count(list) - 1);
	Datum low;
	Datum high;

	check_fraction(fraction);
	if (!((const Sorted *) acc->private)->interpolates)
		return value_at(list, Max((int64) ceil(fraction * (double) rows_count(list)), 1) - 1);
	low = value_at(list, (int64) floor(place));
	if (floor(place) == place)
		return low;
	high = value_at(list, (int64) ceil(place));
	place -= floor(place);
	if (acc->plan.type == FLOAT8OID)
		return Float8GetDatum(DatumGetFloat8(low) +
							  place * (DatumGetFloat8(high) - DatumGetFloat8(low)));
	return DirectFunctionCall2(interval_pl,
							   DirectFunctionCall2(interval_mul,
												   DirectFunctionCall2(interval_mi, high, low),
												   Float8GetDatum(place)),
							   low);
}

/* An array of the shape of the fractions' */
static Datum
percentiles(const Accumulator *acc, const RowList *list, ArrayType *fractions)
{
	Oid type = get_element_type(acc->plan.aggref->aggtype);
	Datum *values;
	bool *nulls;
	int count;
	int16 typlen;
	bool typbyval;
	char typalign;

	deconstruct_array(fractions, FLOAT8OID, sizeof(float8), true, TYPALIGN_DOUBLE, &values, &nulls,
					  &count);
	for (int i = 0; i < count; i++)
		if (!nulls[i])
			values[i] = percentile(acc, list, DatumGetFloat8(values[i]));
	get_typlenbyvalalign(type, &typlen, &typbyval, &typalign);
	return PointerGetDatum(construct_md_array(values, nulls, ARR_NDIM(fractions),
											  ARR_DIMS(fractions), ARR_LBOUND(fractions), type,
											  typlen, typbyval, typalign));
}

static Datum
sorted_result(Accumulator *acc, void *state, bool *isnull)
{
	const Sorted *sorted = acc->private;
	const RowList *list = state;

	*isnull = !sorted->counts_values && (rows_count(list) == 0 || sorted->fractions.isnull);
	if (sorted->counts_values)
		return Int64GetDatum(rows_count(list));

	/* PostgreSQL checks a lone fraction even if there are no rows. */
	if (sorted->is_percentile && !sorted->takes_array && !sorted->fractions.isnull)
		check_fraction(DatumGetFloat8(sorted->fractions.value));
	if (*isnull)
		return (Datum) 0;
	if (!sorted->is_percentile)
		return value_at(list, 0);
	return sorted->takes_array ? percentiles(acc, list, DatumGetArrayTypeP(sorted->fractions.value))
							   : percentile(acc, list, DatumGetFloat8(sorted->fractions.value));
}

static void
sorted_release(Accumulator *acc, void *state)
{
	rows_clear(state);
}

static void
sorted_absorb(Accumulator *acc, void *state, void *other, StateTable *table)
{
	rows_put_longer_first(state, other);
	while (rows_count(other) > 0)
		apply(acc->private, state, rows_take(other, 0), table);
}

static void
sorted_encode(Accumulator *acc, void *state, StringInfo out)
{
	rows_encode(state, ((const Sorted *) acc->private)->shape, out);
}

static void
sorted_decode(Accumulator *acc, void *state, ByteReader *in, StateTable *table)
{
	rows_decode(state, ((const Sorted *) acc->private)->shape, in, table);
}

const AccumulatorKind sorted_accumulator = {.tag = 11,
											.ignores_order = true,
											.size = sizeof(RowList),
											.result_can_fail = true,
											.result_is_costly = true,
											.prepare = sorted_prepare,
											.add = sorted_add,
											.result = sorted_result,
											.release = sorted_release,
											.encode = sorted_encode,
											.decode = sorted_decode,
											.absorb = sorted_absorb};

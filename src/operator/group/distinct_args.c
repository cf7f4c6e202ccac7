/*
 * distinct_args.c
 *	  Letting an aggregate see each value of its argument once in each group.
 *
 * The state has an entry for each pair of a group and a value.  Where rows leave, it
 * counts them.  Where they do not, it is one bit, so that a pair is stored only once;
 * and aggregates that differ only in FILTER or in their function share the entry, with
 * a bit each.  A view that gains aggregates keeps its bits, since they come last.
 */
#include "postgres.h"

#include "operator/group/distinct_args.h"
#include "operator/group/group.h"
#include "state/count.h"

#define MAX_SHARERS 63

static const AggregateItem *
nth_item(const Distinct *distinct, int index)
{
	return list_nth(distinct->aggregate->items, list_nth_int(distinct->items, index));
}

static bool
only_grows(const AggregateNode *aggregate)
{
	return aggregate->node.input->retraction == RETRACT_NEVER;
}

/* Have an aggregate join one of a list of Distincts, or else add one for it. */
List *
distinct_add_item(List *distincts, Operator *owner, int item)
{
	const AggregateNode *aggregate = (const AggregateNode *) owner->node;
	const AggregateItem *added = list_nth(aggregate->items, item);
	Bitmapset *keys =
		bms_add_member(bms_add_range(NULL, 0, aggregate->nkeys - 1), added->first_argument);
	Distinct *distinct;
	ListCell *cell;

	foreach(cell, only_grows(aggregate) ? distincts : NIL)
	{
		distinct = lfirst(cell);
		if (list_length(distinct->items) < MAX_SHARERS &&
			equal(nth_item(distinct, 0)->plan.aggref->args, added->plan.aggref->args))
		{
			distinct->items = lappend_int(distinct->items, item);
			return distincts;
		}
	}

	distinct = palloc(sizeof(Distinct));
	distinct->aggregate = aggregate;
	distinct->items = list_make1_int(item);
	distinct->state = state_create(key_select_columns(aggregate->node.input->columns, keys),
								   MATCH_EQUAL, sizeof(int64), &state_count_methods, NULL, false);
	distinct->state->nshard_keys = aggregate->nkeys;
	operator_keep(owner, distinct->state, PART_DISTINCT(item), 0);
	return lappend(distincts, distinct);
}

/* The rows of a batch that have a value for some aggregate, as keys of the state */
typedef struct Pairs
{
	int count;
	int rows[BATCH_ROWS];
	int64 takers[BATCH_ROWS]; /* a bit for each aggregate that has the value */
	Datum **values;
	bool **nulls;
} Pairs;

/*
 * A row that fails an aggregate's FILTER has a NULL argument, and these aggregates ignore
 * NULLs.
 */
static void
gather_pairs(const Distinct *distinct, const Batch *batch, const int32 *weights, Pairs *pairs)
{
	int last = distinct->state->nkeys - 1;
	Datum *arguments = palloc(batch->nrows * sizeof(Datum));

	memset(pairs->takers, 0, batch->nrows * sizeof(int64));
	for (int i = 0; i < list_length(distinct->items); i++)
	{
		int column = nth_item(distinct, i)->first_argument;

		for (int row = 0; row < batch->nrows; row++)
			if (!batch->nulls[column][row])
			{
				arguments[row] = batch->values[column][row];
				pairs->takers[row] |= INT64CONST(1) << i;
			}
	}
	pairs->count = 0;
	for (int row = 0; row < batch->nrows; row++)
	{
		pairs->rows[pairs->count] = row;
		pairs->count += weights[row] != 0 && pairs->takers[row] != 0;
	}

	pairs->values = palloc((last + 1) * sizeof(Datum *));
	pairs->nulls = palloc((last + 1) * sizeof(bool *));
	for (int key = 0; key <= last; key++)
	{
		const Datum *values = key < last ? batch->values[key] : arguments;

		pairs->values[key] = palloc(pairs->count * sizeof(Datum));
		pairs->nulls[key] = palloc(pairs->count * sizeof(bool));
		for (int i = 0; i < pairs->count; i++)
		{
			pairs->values[key][i] = values[pairs->rows[i]];
			pairs->nulls[key][i] = key < last && batch->nulls[key][pairs->rows[i]];
		}
	}
}

static void
mark_pairs(const Distinct *distinct, StateTable *table, const Pairs *pairs, int32 **item_weights)
{
	StateEntry *entries[BATCH_ROWS];

	state_enter(table, pairs->values, pairs->nulls, pairs->count, entries);
	for (int i = 0; i < pairs->count; i++)
	{
		int64 *seen = state_payload(distinct->state, entries[i]);
		int64 first = pairs->takers[pairs->rows[i]] & ~*seen;

		if (first == 0)
			continue;
		state_touch_entry(table, entries[i]);
		*seen |= first;
		for (int bit = 0; first != 0; bit++, first >>= 1)
			item_weights[list_nth_int(distinct->items, bit)][pairs->rows[i]] = first & 1;
	}
}

static void
count_pairs(StateTable *table, const Pairs *pairs, const int32 *weights, int32 *result)
{
	StateEntry *entries[BATCH_ROWS];

	state_touch(table, pairs->values, pairs->nulls, pairs->count, entries);
	for (int i = 0; i < pairs->count; i++)
	{
		int64 *copies = state_payload(table->state, entries[i]);
		bool was_present = *copies > 0;

		count_add_weight(copies, weights[pairs->rows[i]], "an aggregate");
		result[pairs->rows[i]] = (*copies > 0) - was_present;
	}
	for (int i = 0; i < pairs->count; i++)
		if ((entries[i]->flags & ENTRY_LIVE) &&
			*(int64 *) state_payload(table->state, entries[i]) == 0)
			state_remove(table, entries[i]);
}

/*
 * Set item_weights for each of the Distinct's aggregates.  A row weighs 1 if it is the first
 * with its value in its group, -1 if it is the last to leave, and otherwise 0.
 */
void
distinct_weigh(const Distinct *distinct, TimestampTz section, const Batch *batch,
			   const int32 *weights, int32 **item_weights)
{
	StateTable *table = state_table(distinct->state, section, true);
	Pairs pairs;
	ListCell *cell;

	foreach(cell, distinct->items)
		item_weights[lfirst_int(cell)] = palloc0(batch->nrows * sizeof(int32));
	gather_pairs(distinct, batch, weights, &pairs);
	if (only_grows(distinct->aggregate))
		mark_pairs(distinct, table, &pairs, item_weights);
	else
		count_pairs(table, &pairs, weights, item_weights[linitial_int(distinct->items)]);
}

/*
 * distinct.c
 *	  Letting an aggregate see each value of its argument once in each group.
 *
 * The state counts the rows for each pair of a group and a value.  Where rows
 * never leave it counts no further than one, so that a pair is stored only once.
 */
#include "postgres.h"

#include "operator/distinct.h"
#include "operator/group.h"

State *
distinct_create(Operator *owner, int item)
{
	const AggregateNode *aggregate = (const AggregateNode *) owner->node;
	const PlanNode *input = aggregate->node.input;
	Bitmapset *keys =
		bms_add_member(bms_add_range(NULL, 0, aggregate->nkeys - 1),
					   ((AggregateItem *) list_nth(aggregate->items, item))->first_argument);
	State *state = state_create(key_select_columns(input->columns, keys), MATCH_EQUAL,
								sizeof(int64), &state_count_methods, NULL, false);

	if (input->retraction == RETRACT_NEVER)
		operator_make_durable(owner, state, PART_DISTINCT(item));
	return state;
}

/* Gather the keys of the rows that count.  No aggregate that comes here heeds a NULL. */
static int
gather_keys(const Batch *batch, int nkeys, int argument, const int32 *weights, int *rows,
			Datum **values, bool **nulls)
{
	int count = 0;

	for (int row = 0; row < batch->nrows; row++)
	{
		rows[count] = row;
		count += weights[row] != 0 && !batch->nulls[argument][row];
	}
	for (int key = 0; key < nkeys; key++)
	{
		int column = key < nkeys - 1 ? key : argument;

		values[key] = palloc(count * sizeof(Datum));
		nulls[key] = palloc(count * sizeof(bool));
		for (int i = 0; i < count; i++)
		{
			values[key][i] = batch->values[column][rows[i]];
			nulls[key][i] = batch->nulls[column][rows[i]];
		}
	}
	return count;
}

/* Leave a row that has a value its weight only if it is the first or the last with that value. */
void
distinct_weigh(StateTable *table, const Batch *batch, const AggregateItem *item, int32 *weights)
{
	const State *distinct = table->state;
	Datum **values = palloc(distinct->nkeys * sizeof(Datum *));
	bool **nulls = palloc(distinct->nkeys * sizeof(bool *));
	bool only_grows = item->plan.retraction == RETRACT_NEVER;
	StateEntry *entries[BATCH_ROWS];
	int rows[BATCH_ROWS];
	int count =
		gather_keys(batch, distinct->nkeys, item->first_argument, weights, rows, values, nulls);

	(only_grows ? state_enter : state_touch)(table, values, nulls, count, entries);
	for (int i = 0; i < count; i++)
	{
		int64 *copies = state_payload(distinct, entries[i]);
		bool was_present = *copies > 0;

		*copies = only_grows ? 1 : *copies + weights[rows[i]];
		weights[rows[i]] = (*copies > 0) - was_present;
	}
	for (int i = 0; i < count && !only_grows; i++)
		if ((entries[i]->flags & ENTRY_LIVE) && *(int64 *) state_payload(distinct, entries[i]) == 0)
			state_remove(table, entries[i]);
}

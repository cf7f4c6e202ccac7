/*
 * distinct.c
 *	  Letting an aggregate see each value of its argument once in each group.
 *
 * The state counts the rows for each pair of a group and a value.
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

/* Leave a row its weight only if it is the first or the last with its value. */
void
distinct_weigh(StateTable *table, const Batch *batch, const AggregateItem *item, int32 *weights)
{
	const State *distinct = table->state;
	int nkeys = distinct->nkeys;
	Datum **values =
		memcpy(palloc(nkeys * sizeof(Datum *)), batch->values, (nkeys - 1) * sizeof(Datum *));
	bool **nulls =
		memcpy(palloc(nkeys * sizeof(bool *)), batch->nulls, (nkeys - 1) * sizeof(bool *));
	StateEntry *entries[BATCH_ROWS];

	values[nkeys - 1] = batch->values[item->first_argument];
	nulls[nkeys - 1] = batch->nulls[item->first_argument];
	state_touch(table, values, nulls, batch->nrows, entries);
	for (int row = 0; row < batch->nrows; row++)
	{
		int64 *count = state_payload(distinct, entries[row]);
		bool was_present = *count > 0;

		*count += weights[row];
		weights[row] = (*count > 0) - was_present;
	}
	for (int row = 0; row < batch->nrows; row++)
		if ((entries[row]->flags & ENTRY_LIVE) &&
			*(int64 *) state_payload(distinct, entries[row]) == 0)
			state_remove(table, entries[row]);
}

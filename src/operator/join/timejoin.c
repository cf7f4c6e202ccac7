/*
 * timejoin.c
 *	  What the joins by time share: for each key, a queue of each input's rows.
 */
#include "postgres.h"

#include "operator/join/timejoin.h"

/* Fill one input's part of the pair.  A NULL row makes it all NULL. */
void
timejoin_load(TimeJoin *self, int input, const Held *row)
{
	int first = input == LEFT ? 0 : self->shapes[LEFT]->ncolumns;

	held_load(self->shapes[input], row, self->values + first, self->nulls + first);
}

static void
release_rows(void *owner, void *payload)
{
	rows_clear(&((KeyRows *) payload)->queues[LEFT].rows);
	rows_clear(&((KeyRows *) payload)->queues[RIGHT].rows);
}

/*
 * So many of a queue's first rows are needed only by a straggler.  An ASOF join's next left rows
 * may be a little behind its right ones, and would then have to fetch the leaf before the last.
 */
static int64
count_cold(const TimeJoin *self, const Queue *queue, int input)
{
	int64 cold;

	if (self->warm < 0 || rows_count(&queue->rows) <= self->shapes[input]->leaf_rows)
		return 0;
	cold = rows_roughly_before(&queue->rows, rows_last(&queue->rows)->time - self->warm);
	return input == RIGHT && cold > 0 ? cold - 1 : cold;
}

/* Put those of a touched entry in the store.  Nothing may point to its rows. */
void
timejoin_write_behind(TimeJoin *self, StateEntry *entry, int input)
{
	Queue *queue = &timejoin_rows(self, entry)->queues[input];

	rows_write_behind(&queue->rows, count_cold(self, queue, input), entry);
}

static void
encode_rows(void *owner, void *payload, StringInfo out)
{
	const TimeJoin *self = owner;
	KeyRows *rows = payload;

	for (int input = LEFT; input <= RIGHT; input++)
	{
		Queue *queue = &rows->queues[input];

		queue_encode(queue, self->shapes[input], out);
		rows_unload_before(&queue->rows, count_cold(self, queue, input));
	}
	bytes_put_uint(out, rows->waiting);
	if (rows->has_marks)
		bytes_put(out, rows->marks, sizeof(rows->marks));
}

static void
decode_rows(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	KeyRows *rows = payload;

	for (int input = LEFT; input <= RIGHT; input++)
		queue_decode(&rows->queues[input], ((TimeJoin *) owner)->shapes[input], in, table);
	rows->waiting = (int64) bytes_get_uint(in);
	if ((rows->has_marks = !bytes_done(in)))
		bytes_get(in, rows->marks, sizeof(rows->marks));
}

TimeJoin *
timejoin_create(Dataflow *dataflow, const PlanNode *node, const OperatorMethods *methods, Size size,
				bool tracks_changes)
{
	static const PayloadMethods rows_methods = {release_rows, encode_rows, decode_rows};
	TimeJoin *self = (TimeJoin *) operator_create(dataflow, node, methods, size);
	State *state = state_create(node_partition_columns(node), MATCH_EQUAL, sizeof(KeyRows),
								&rows_methods, self, tracks_changes);

	self->plan = (const JoinNode *) node;
	self->warm = -1;
	for (int input = LEFT; input <= RIGHT; input++)
		self->shapes[input] = held_shape(plan_input(node, input)->columns);
	self->values = palloc0((self->plan->pair->natts + 1) * sizeof(Datum));
	self->nulls = palloc0((self->plan->pair->natts + 1) * sizeof(bool));
	self->output = batch_create_full(node->columns->natts);
	timers_create(state);
	operator_keep(&self->base, state, 0, NO_INPUT);
	operator_shard_by_partition(&self->base, state);
	self->table = state_table(state, NO_SECTION, true);
	return self;
}

/* The queues will be long.  Once saved, only the rows within a time of the last stay in memory. */
void
timejoin_keep_long(TimeJoin *self, int64 warm)
{
	self->warm = warm;
	self->shapes[LEFT]->keeps_end = self->shapes[RIGHT]->keeps_end = true;
}

/*
 * rows.c
 *	  The old states that are plain rows, with counts or with results.
 */
#include "postgres.h"

#include "convert/format1.h"
#include "dataflow/bag.h"
#include "dataflow/pinned.h"
#include "operator/window/partition.h"

/* Old ranks counted from 1.  Less this, they stay before those that store_next_serial() gives. */
#define RANK_OFFSET (INT64CONST(1) << 48)

/* The changes that "every" holds back, and the rows that wait for stream.now() */
void
import_counts(Reader *self)
{
	reader_import(self, 0, state_count_methods.decode, NULL);
}

/* All copies of a row shared one result.  Their count was not stored, and the replay gives it. */
static void
read_pinned(void *arg, void *payload, ByteReader *in, StateTable *table)
{
	pinned_decode_results(payload, in, table->context);
}

void
import_pinned(Reader *self)
{
	reader_import(self, 0, read_pinned, NULL);
}

/* A count was stored for each input whose rows never leave. */
static void
read_setop(void *arg, void *payload, ByteReader *in, StateTable *table)
{
	const Operator *setop = arg;

	for (int input = LEFT; input <= RIGHT; input++)
		if (plan_input(setop->node, input)->retraction == RETRACT_NEVER)
			((int64 *) payload)[input] = bytes_get_int(in);
}

void
import_setop(Reader *self)
{
	reader_import(self, 0, read_setop, self->target);
}

/* If the input is replayed, that counts the rows again, and only their order is taken. */
static void
read_bag_row(void *is_replayed, void *payload, ByteReader *in, StateTable *table)
{
	BagRow *row = payload;
	int64 count = bytes_get_int(in);

	row->count = *(const bool *) is_replayed ? 0 : count;
	row->rank = bytes_get_int(in) - RANK_OFFSET;
}

/* For RSTREAM and for a re-evaluated query.  tidy_bags() must follow the replay. */
void
import_bags(Reader *self)
{
	for (int input = 0; input < list_length(self->target->node->inputs); input++)
	{
		bool is_replayed = operator_refills(self->target, input);

		reader_import(self, input, read_bag_row, &is_replayed);
	}
}

static void
remove_uncounted(Reader *self, State *bag)
{
	StateCursor cursor;

	for (reader_open_scan(self, &cursor, bag); operator_next(&self->base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
			if (((const BagRow *) state_payload(bag, cursor.entries[i]))->count == 0)
				state_remove(cursor.table, cursor.entries[i]);
}

/* Remove the rows that the replay did not give: an equal value may stand for a group now. */
void
tidy_bags(Reader *self)
{
	for (int input = 0; input < list_length(self->target->node->inputs); input++)
		if (operator_refills(self->target, input))
			remove_uncounted(self, operator_part(self->target, input));
}

static void
skip_window_row(void *arg, ByteReader *in)
{
	bytes_get_int(in);
	bytes_take(in, bytes_get_uint(in));
}

/* A record's key is an event's ordinal, and it has the event's time, a size, and the row. */
void
import_partition_window(Reader *self)
{
	Window *window = (Window *) self->target;
	HeldShape *shape =
		held_shape(key_select_columns(window->plan->node.columns, window->plan->used));
	State *staged =
		reader_stage(self, 0, state_bigint_key(), MATCH_IDENTICAL, skip_window_row, NULL);
	StateCursor cursor;

	for (reader_open_scan(self, &cursor, staged); operator_next(&self->base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			ByteReader in = reader_staged(staged, cursor.entries[i]);
			Position at = {bytes_get_int(&in),
						   DatumGetInt64(state_keys(staged, cursor.entries[i])[0])};

			bytes_get_uint(&in);
			row_decode(shape->codec, &in, shape->values, shape->nulls);
			partition_window_hold(window, at, shape->values, shape->nulls);
		}
}

static int64
read_copies(ByteReader *in)
{
	int64 copies = bytes_get_int(in);

	if (copies < 0)
		bytes_corrupt();
	return copies;
}

static void
skip_ranking(void *arg, ByteReader *in)
{
	const HeldShape *shape = arg;

	for (uint64 left = bytes_get_uint(in); left > 0; left--)
	{
		bytes_get_int(in);
		row_decode(shape->codec, in, shape->values, shape->nulls);
	}
}

/* A partition's record has the number of its distinct rows, and each of them after its copies. */
void
push_top(Reader *self)
{
	HeldShape *shape = held_shape(self->base.node->columns);
	Batch *batch = batch_create_full(shape->ncolumns);
	State *staged = reader_stage(self, 0, operator_part(self->target, 0)->key_columns, MATCH_EQUAL,
								 skip_ranking, shape);
	StateCursor cursor;

	for (reader_open_scan(self, &cursor, staged); operator_next(&self->base, &cursor);)
	{
		batch->section = cursor.table->section;
		for (int i = 0; i < cursor.count; i++)
		{
			ByteReader in = reader_staged(staged, cursor.entries[i]);

			for (uint64 left = bytes_get_uint(&in); left > 0; left--)
			{
				int64 copies = read_copies(&in);

				row_decode(shape->codec, &in, shape->values, shape->nulls);
				operator_emit_copies(&self->base, batch, shape->values, shape->nulls, copies);
			}
		}
		operator_emit_rest(&self->base, batch);
	}
}

static void
skip_bag_row(void *arg, ByteReader *in)
{
	bytes_get_int(in);
	bytes_get_int(in);
}

/* The rows of closed and open windows alike, which were kept as a bag */
void
push_retained(Reader *self)
{
	TupleDesc columns = self->base.node->columns;
	Batch *batch = batch_create_full(columns->natts);
	State *staged = reader_stage(self, 0, columns, MATCH_IDENTICAL, skip_bag_row, NULL);
	StateCursor cursor;

	for (reader_open_scan(self, &cursor, staged); operator_next(&self->base, &cursor);)
	{
		for (int i = 0; i < cursor.count; i++)
		{
			const StateEntry *entry = cursor.entries[i];
			ByteReader in = reader_staged(staged, entry);

			operator_emit_copies(&self->base, batch, state_keys(staged, entry), entry->nulls,
								 read_copies(&in));
		}
		operator_emit_rest(&self->base, batch);
	}
}

/*
 * pinned.c
 *	  Remembering what a projection made of each row, until the row leaves.
 *
 * A row must leave the operators above as it entered them.  Usually evaluating
 * it again sees to that, but not if a function reads a table or is replaced.
 *
 * Events are known by their ordinals.  Other rows are known by their contents,
 * and those that are alike share one result until the last of them has left.
 */
#include "postgres.h"

#include "operator/relational/pinned.h"
#include "state/count.h"

typedef struct Result
{
	bool known;
	int64 count; /* not stored: loading replays the rows */
	int size;
	char *row; /* encoded; NULL if the row was dropped */
} Result;

struct PinnedResults
{
	State *state;
	bool by_event;
	RowCodec *codec;
	StateTable *table; /* of the batch in hand */
	StateEntry *entries[BATCH_ROWS];
};

static void
set_result(Result *result, const char *row, int size, MemoryContext context)
{
	result->row = memcpy(MemoryContextAlloc(context, size), row, size);
	result->size = size;
}

static void
release_result(void *owner, void *payload)
{
	if (((Result *) payload)->row != NULL)
		pfree(((Result *) payload)->row);
}

static void
encode_result(void *owner, const void *payload, StringInfo out)
{
	const Result *result = payload;

	bytes_put_int(out, result->row != NULL ? result->size : -1);
	if (result->row != NULL)
		bytes_put(out, result->row, result->size);
}

static void
decode_result(void *owner, void *payload, ByteReader *in, MemoryContext context)
{
	int64 size = bytes_get_int(in);

	((Result *) payload)->known = true;
	if (size >= 0)
		set_result(payload, bytes_take(in, size), (int) size, context);
}

static const PayloadMethods result_methods = {release_result, encode_result, decode_result};

PinnedResults *
pinned_create(Operator *project)
{
	const PlanNode *input = project->node->input;
	PinnedResults *pinned = palloc(sizeof(PinnedResults));

	pinned->by_event = input->positioned;
	pinned->codec = row_codec_for(project->node->columns);
	pinned->state = state_create(pinned->by_event ? state_bigint_key() : input->columns,
								 MATCH_IDENTICAL, sizeof(Result), &result_methods, pinned, false);
	operator_make_durable(project, pinned->state, 0);
	return pinned;
}

void
pinned_begin(PinnedResults *pinned, const Batch *input)
{
	pinned->table = state_table(pinned->state, input->section, true);
	if (!pinned->by_event)
		state_touch(pinned->table, input->values, input->nulls, input->nrows, pinned->entries);
	for (int row = 0; row < input->nrows; row++)
	{
		Result *result;

		if (pinned->by_event)
			pinned->entries[row] =
				state_touch_bigint(pinned->table, input->events[row]->at.ordinal);
		result = state_payload(pinned->state, pinned->entries[row]);
		count_add_weight(&result->count, input->weights[row], "a projection");
	}
}

/* The values are in the current memory context. */
Recall
pinned_recall(PinnedResults *pinned, int row, Datum *values, bool *nulls)
{
	Result *result = state_payload(pinned->state, pinned->entries[row]);
	ByteReader in;

	/* Unless pinned_note follows, the row will count as dropped. */
	if (!result->known)
	{
		result->known = true;
		return RECALL_NOTHING;
	}
	if (result->row == NULL)
		return RECALL_DROPPED;

	in.next = memcpy(palloc(result->size), result->row, result->size);
	in.end = in.next + result->size;
	row_decode(pinned->codec, &in, values, nulls);
	return RECALL_ROW;
}

void
pinned_note(PinnedResults *pinned, int row, const Datum *values, const bool *nulls)
{
	StringInfoData encoded;

	initStringInfo(&encoded);
	row_encode(pinned->codec, values, nulls, &encoded);
	set_result(state_payload(pinned->state, pinned->entries[row]), encoded.data, encoded.len,
			   pinned->table->context);
	pfree(encoded.data);
}

void
pinned_end(PinnedResults *pinned, const Batch *input)
{
	for (int row = 0; row < input->nrows; row++)
		if ((pinned->entries[row]->flags & ENTRY_LIVE) &&
			((Result *) state_payload(pinned->state, pinned->entries[row]))->count == 0)
			state_remove(pinned->table, pinned->entries[row]);
}

void
pinned_expire(PinnedResults *pinned, TimestampTz through)
{
	state_drop_tables(pinned->state, through);
}

/*
 * pinned.c
 *	  Remembering what a projection or a lookup made of each row, until the row leaves.
 *
 * A row must leave the operators above as it entered them.  Usually evaluating
 * it again sees to that, but not if a function reads a table or is replaced.
 *
 * Events are known by their ordinals, and other rows by their contents.  Every copy
 * of a row is evaluated when it enters, so copies can have different results.  There
 * is no telling which copy leaves, and we take it to be the oldest: the results that
 * remain are then the nearest to what a query would give now.
 */
#include "postgres.h"

#include "dataflow/pinned.h"
#include "state/count.h"

/* Stored in place of a size */
#define DROPPED (-1) /* the row was filtered out, or failed */
#define SEVERAL (-2) /* the number of runs follows, and then each with its first copy */

/* Consecutive copies of a row that got the same result */
typedef struct Run
{
	struct Run *next;
	int64 first; /* copies are numbered in the order in which they entered */
	int size;	 /* or DROPPED */
	char result[FLEXIBLE_ARRAY_MEMBER];
} Run;

typedef struct Copies
{
	int64 count;
	int64 gone; /* the number of the oldest copy that has not left */
	Run *oldest;
	Run *newest;
	Run *recalled; /* where the last search ended, or NULL */
} Copies;

/* A row of the batch in hand */
typedef struct Copy
{
	int64 number;
	bool is_new; /* it awaits pinned_note */
} Copy;

struct PinnedResults
{
	Operator *project;
	State *state;
	bool by_event;
	RowCodec *codec;

	/* For the batch in hand */
	StateTable *table;
	StateEntry *entries[BATCH_ROWS];
	Copy rows[BATCH_ROWS];
};

static void
add_run(Copies *copies, int64 first, const char *result, int size, MemoryContext context)
{
	Run *run = MemoryContextAlloc(context, offsetof(Run, result) + Max(size, 0));

	run->next = NULL;
	run->first = first;
	run->size = size;
	memcpy(run->result, result, Max(size, 0));
	*(copies->newest != NULL ? &copies->newest->next : &copies->oldest) = run;
	copies->newest = run;
}

static void
free_oldest_run(Copies *copies)
{
	Run *run = copies->oldest;

	if ((copies->oldest = run->next) == NULL)
		copies->newest = NULL;
	copies->recalled = NULL;
	pfree(run);
}

static void
release_copies(void *owner, void *payload)
{
	while (((Copies *) payload)->oldest != NULL)
		free_oldest_run(payload);
}

static void
encode_run(const Run *run, StringInfo out)
{
	bytes_put_int(out, run->size);
	bytes_put(out, run->result, Max(run->size, 0));
}

static void
encode_copies(void *owner, void *payload, StringInfo out)
{
	const Copies *copies = payload;
	int64 nruns = 0;

	bytes_put_uint(out, copies->count);
	for (const Run *run = copies->oldest; run != NULL; run = run->next)
		nruns++;
	if (nruns == 1)
	{
		encode_run(copies->oldest, out);
		return;
	}
	bytes_put_int(out, SEVERAL);
	bytes_put_int(out, nruns);
	for (const Run *run = copies->oldest; run != NULL; run = run->next)
	{
		bytes_put_int(out, Max(run->first - copies->gone, 0));
		encode_run(run, out);
	}
}

static void
decode_run(Copies *copies, int64 first, int64 size, ByteReader *in, MemoryContext context)
{
	if (size < DROPPED)
		bytes_corrupt();
	add_run(copies, first, bytes_take(in, Max(size, 0)), (int) size, context);
}

/* Read an entry's results, which in its record follow its count. */
void
pinned_decode_results(void *payload, ByteReader *in, MemoryContext context)
{
	int64 size = bytes_get_int(in);

	if (size != SEVERAL)
	{
		decode_run(payload, 0, size, in, context);
		return;
	}
	for (int64 nruns = bytes_get_int(in); nruns > 0; nruns--)
	{
		int64 first = bytes_get_int(in);

		decode_run(payload, first, bytes_get_int(in), in, context);
	}
}

static void
decode_copies(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	((Copies *) payload)->count = (int64) bytes_get_uint(in);
	pinned_decode_results(payload, in, table->context);
}

static const PayloadMethods copies_methods = {release_copies, encode_copies, decode_copies};

PinnedResults *
pinned_create(Operator *project)
{
	const PlanNode *input = project->node->input;
	PinnedResults *pinned = palloc(sizeof(PinnedResults));

	pinned->project = project;
	pinned->by_event = input->positioned;
	pinned->codec = row_codec_for(project->node->columns);
	pinned->state = state_create(pinned->by_event ? state_bigint_key() : input->columns,
								 MATCH_IDENTICAL, sizeof(Copies), &copies_methods, pinned, false);
	operator_keep(project, pinned->state, 0, NO_INPUT);
	return pinned;
}

static Copies *
copies_of(const PinnedResults *pinned, int row)
{
	return state_payload(pinned->state, pinned->entries[row]);
}

/* Replaying only counts the copies again: a removal there takes back the last one counted. */
static Copy
count_copy(Copies *copies, int32 weight, bool replaying)
{
	int64 count = count_add_weight(&copies->count, weight, "a projection");

	Assert(abs(weight) == 1);
	if (weight > 0)
		return (Copy){copies->gone + count - 1, !replaying};
	return (Copy){replaying ? copies->gone + count : copies->gone++, false};
}

void
pinned_begin(PinnedResults *pinned, const Batch *input)
{
	pinned->table = state_table(pinned->state, input->section, true);
	if (!pinned->by_event)
		state_touch(pinned->table, input->values, input->nulls, input->nrows, pinned->entries);
	for (int row = 0; row < input->nrows; row++)
	{
		if (pinned->by_event)
			pinned->entries[row] =
				state_touch_bigint(pinned->table, input->events[row]->at.ordinal);
		pinned->rows[row] = count_copy(copies_of(pinned, row), input->weights[row],
									   pinned->project->dataflow->replaying);
	}
}

/* Copies are mostly asked for in order, so the search goes on from the last. */
static const Run *
find_run(Copies *copies, int64 number)
{
	Run *run = copies->recalled;

	if (run == NULL || run->first > number)
		run = copies->oldest;
	while (run->next != NULL && run->next->first <= number)
		run = run->next;
	return copies->recalled = run;
}

/* A row's encoded results, in the current memory context */
Recall
pinned_recall_encoded(PinnedResults *pinned, int row, ByteReader *in)
{
	Copies *copies = copies_of(pinned, row);
	const Run *run;

	/* A replayed row has no result if the state has started empty. */
	if ((pinned->rows[row].is_new |= copies->oldest == NULL))
		return RECALL_NOTHING;
	run = find_run(copies, pinned->rows[row].number);
	if (run->size == DROPPED)
		return RECALL_DROPPED;

	in->next = memcpy(palloc(run->size), run->result, run->size);
	in->end = in->next + run->size;
	return RECALL_ROW;
}

/*
 * The values are in the current memory context.  After RECALL_NOTHING the caller
 * evaluates the row, and calls pinned_note or pinned_note_dropped.
 */
Recall
pinned_recall(PinnedResults *pinned, int row, Datum *values, bool *nulls)
{
	ByteReader in;
	Recall recall = pinned_recall_encoded(pinned, row, &in);

	if (recall == RECALL_ROW)
		row_decode(pinned->codec, &in, values, nulls);
	return recall;
}

void
pinned_note_encoded(PinnedResults *pinned, int row, const char *result, int size)
{
	Copies *copies = copies_of(pinned, row);
	const Run *newest = copies->newest;

	if (pinned->rows[row].is_new && (newest == NULL || newest->size != size ||
									 memcmp(newest->result, result, Max(size, 0)) != 0))
		add_run(copies, pinned->rows[row].number, result, size, pinned->table->context);
}

void
pinned_note(PinnedResults *pinned, int row, const Datum *values, const bool *nulls)
{
	StringInfoData encoded;

	initStringInfo(&encoded);
	row_encode(pinned->codec, values, nulls, &encoded);
	pinned_note_encoded(pinned, row, encoded.data, encoded.len);
	pfree(encoded.data);
}

void
pinned_note_dropped(PinnedResults *pinned, int row)
{
	pinned_note_encoded(pinned, row, "", DROPPED);
}

/* Forget the results of the copies that have left. */
void
pinned_end(PinnedResults *pinned, const Batch *input)
{
	for (int row = 0; row < input->nrows; row++)
	{
		Copies *copies = copies_of(pinned, row);

		if (!(pinned->entries[row]->flags & ENTRY_LIVE))
			continue;
		while (copies->oldest != copies->newest && copies->oldest->next->first <= copies->gone)
			free_oldest_run(copies);
		if (copies->count == 0)
			state_remove(pinned->table, pinned->entries[row]);
	}
}

void
pinned_expire(PinnedResults *pinned, TimestampTz through)
{
	state_drop_tables(pinned->state, through);
}

/* The input is about to be replayed, so count its rows from 0.  Their results stay. */
void
pinned_recount(PinnedResults *pinned)
{
	StateCursor cursor;

	for (state_open_scan(&cursor, pinned->state, TIME_MIN, NO_SECTION);
		 operator_next(pinned->project, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			state_touch_entry(cursor.table, cursor.entries[i]);
			((Copies *) state_payload(pinned->state, cursor.entries[i]))->count = 0;
		}
}

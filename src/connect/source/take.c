/*
 * take.c
 *	  Taking messages from the inbox into the target, in the order of their times.
 *
 * Messages are taken in batches, each in two phases.  merge_rows() decodes the first message of
 * each partition, and again and again takes the earliest of those.  write_rows() then writes the
 * rows.  ../README.md says why the merge makes no event late.
 *
 * Both phases run in subtransactions, so that an error costs one message.  Decoding writes
 * nothing, and just goes on after an error.  A write that fails takes the rows before it along, so
 * those are written again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "connect/source/rejects.h"
#include "connect/source/take.h"
#include "log/append.h"
#include "log/clock.h"
#include "support/error.h"

/* The limits of a batch, which should stay in the processor's cache */
#define BATCH_MESSAGES 1024
#define BATCH_BYTES (4 * 1024 * 1024)

/* So much of a batch's memory is kept for the next, which would otherwise fault it in again. */
#define KEPT_BYTES (1024 * 1024)

/* The processor cannot foresee reads that take turns among many partitions. */
#define PREFETCH_BYTES 320

/*
 * The limits of a transaction.  With more than 64 subtransactions that have written, every
 * snapshot in the server would need pg_subtrans.
 */
#define MOST_WRITES 60
#define MOST_MILLISECONDS 100

/* A partition's part in a merge */
typedef struct Head
{
	Partition *partition;
	const Message *next; /* the first that has not been decoded */
	Row row;			 /* while the head is in Batch.heap */
} Head;

typedef struct Batch
{
	const Inbox *inbox;
	Target *target;
	TimestampTz now;
	TimestampTz latest; /* that the stream takes, by its max_future */
	int most;

	/* Each head is in one of these, until its partition has no more messages. */
	Head **undecoded;
	int nundecoded;
	Head **heap; /* the earliest row is on top */
	int nheap;

	Row *rows;
	int nrows;
	Size bytes;
} Batch;

/* Some rows that are written in one subtransaction */
typedef struct Run
{
	Target *target;
	Row *rows;
	int count;
	volatile int done;
} Run;

bool
take_is_ready(const Inbox *inbox, bool in_order)
{
	bool has_any = false;
	ListCell *cell;

	foreach(cell, inbox->partitions)
	{
		const Partition *partition = lfirst(cell);

		if (partition->first == NULL && in_order && inbox_expects_more(inbox, partition))
			return false;
		has_any |= partition->first != NULL;
	}
	return has_any;
}

static inline void
push_head(Batch *self, Head *head)
{
	int hole = self->nheap++;

	for (; hole > 0 && head->row.time < self->heap[(hole - 1) / 2]->row.time; hole = (hole - 1) / 2)
		self->heap[hole] = self->heap[(hole - 1) / 2];
	self->heap[hole] = head;
}

static inline Head *
pop_head(Batch *self)
{
	Head *top = self->heap[0];
	Head *last = self->heap[--self->nheap];
	int hole = 0;

	for (int child = 1; child < self->nheap; hole = child, child = 2 * hole + 1)
	{
		child += child + 1 < self->nheap &&
				 self->heap[child + 1]->row.time < self->heap[child]->row.time;
		if (self->heap[child]->row.time >= last->row.time)
			break;
		self->heap[hole] = self->heap[child];
	}
	self->heap[hole] = last;
	return top;
}

static inline bool
is_full(const Batch *self)
{
	return self->nrows == self->most || self->bytes >= BATCH_BYTES;
}

static inline void
add_row(Batch *self, const Row *row)
{
	self->rows[self->nrows++] = *row;
	self->bytes += row->message->full_size;
}

/*
 * A row's turn in the merge.  An event from a fast device must not keep the rest of its partition
 * waiting, so it goes by when it was sent.  One that the stream is going to refuse goes at once.
 */
static inline TimestampTz
turn_of(const Batch *self, const Row *row)
{
	if (row->time > self->latest)
		return TIME_MIN;
	return Min(row->time, row->message->time != TIME_MIN ? row->message->time : self->now);
}

static inline void
decode_row(const Batch *self, Row *row)
{
	CHECK_FOR_INTERRUPTS();
	target_decode(self->target, row);
	row->time = turn_of(self, row);
}

/* An error leaves the head that raised it last in Batch.undecoded. */
static void
merge_rows(void *arg)
{
	Batch *self = arg;

	while (!is_full(self))
	{
		Head *head;

		if (self->nundecoded == 0)
		{
			if (self->nheap == 0)
				return;
			head = self->undecoded[self->nundecoded++] = pop_head(self);
			if (head->row.values == NULL)
				decode_row(self, &head->row);
			add_row(self, &head->row);
			continue;
		}
		head = self->undecoded[self->nundecoded - 1];
		if (head->next != NULL)
		{
			head->row = (Row){.message = head->next};
			if ((head->next = head->next->next) != NULL)
				prefetch_bytes(head->next, PREFETCH_BYTES);

			/* With many partitions, most first messages would be decoded by batch after batch. */
			if (head->row.message->offset == head->partition->turn_offset)
				head->row.time = head->partition->turn;
			else
				decode_row(self, &head->row);
			push_head(self, head);
		}
		else if (self->target->has_event_time && inbox_expects_more(self->inbox, head->partition))
			return;
		self->nundecoded--;
	}
}

static bool
was_raised_by(const ErrorData *error, const char *function)
{
	return error->funcname != NULL && strcmp(error->funcname, function) == 0;
}

/*
 * Is an error from the target's expressions, constraints or triggers about the row?  Any other, as
 * for a missing privilege, would strike every message, and so must stop the source.
 */
static bool
is_about_row(const ErrorData *error)
{
	switch (ERRCODE_TO_CATEGORY(error->sqlerrcode))
	{
		case ERRCODE_DATA_EXCEPTION:
			return error->sqlerrcode != ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED;
		case ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION:
		case ERRCODE_CARDINALITY_VIOLATION:
		case ERRCODE_PROGRAM_LIMIT_EXCEEDED:
		case ERRCODE_PLPGSQL_ERROR:
			return true;
		default:
			/* RAISE can give any code, and row security gives that for a missing privilege. */
			return was_raised_by(error, "exec_stmt_raise") ||
				   was_raised_by(error, "ExecWithCheckOptions");
	}
}

/* Input functions raise errors of every class, so only a transient one is not the message's. */
static void
decode_batch(Batch *self)
{
	ErrorData *error;

	while ((error = error_catch(merge_rows, self)) != NULL)
	{
		Row *row = &self->undecoded[self->nundecoded - 1]->row;

		if (self->target->is_evaluating && !is_about_row(error))
			ReThrowError(error);
		if (self->target->column != NULL)
			error->message =
				psprintf("column \"%s\": %s", self->target->column->name, error->message);
		row->error = error;
		add_row(self, row);
	}
}

static void
write_run(void *arg)
{
	Run *run = arg;

	target_write(run->target, run->rows, run->count, &run->done);
}

/* Write rows until *writes reaches MOST_WRITES.  Returns how many have been written or refused. */
static int
write_rows(Target *target, Row *rows, int count, int *writes)
{
	int first = 0;
	int end = count; /* of the next run */

	while (first < count && *writes < MOST_WRITES)
	{
		Run run = {target, rows + first, end - first};
		ErrorData *error;

		if (rows[first].error != NULL)
			end = ++first < end ? end : count;
		else if ((error = error_catch(write_run, &run)) == NULL)
		{
			first = end;
			end = count;
			++*writes;
		}
		else if (run.done == run.count || !is_about_row(error))
			ReThrowError(error);
		else
		{
			end = first + run.done + 1;
			rows[end - 1].error = error;
		}
	}
	return first;
}

static Batch *
begin_batch(const Inbox *inbox, Target *target, int most)
{
	int npartitions = list_length(inbox->partitions);
	Head *heads = palloc(npartitions * sizeof(Head));
	Batch *self = palloc(sizeof(Batch));

	*self = (Batch){.inbox = inbox,
					.target = target,
					.now = GetCurrentTimestamp(),
					.most = most,
					.undecoded = palloc(npartitions * sizeof(Head *)),
					.heap = palloc(npartitions * sizeof(Head *)),
					.rows = palloc(most * sizeof(Row))};
	self->latest =
		target->has_event_time ? self->now + target->stream->options.max_future : TIME_MAX;
	for (int i = 0; i < npartitions; i++)
	{
		Partition *partition = list_nth(inbox->partitions, i);

		heads[i] = (Head){partition, partition->first};
		self->undecoded[self->nundecoded++] = &heads[i];
	}
	return self;
}

/* Do messages follow the batch?  One offset at a partition's end may be a transaction's marker. */
static bool
has_backlog(const Batch *self)
{
	for (int i = 0; i < self->nundecoded; i++)
	{
		const Partition *partition = self->undecoded[i]->partition;

		if (self->undecoded[i]->next != NULL ||
			inbox_end_offset(partition) > partition->fetched + 1)
			return true;
	}
	return self->nheap > 0;
}

/* The latest turn among some rows, apart from those that are rejected */
static TimestampTz
last_turn(const Row *rows, int count)
{
	TimestampTz last = TIME_MIN;

	for (int i = 0; i < count; i++)
		if (rows[i].error == NULL)
			last = Max(last, rows[i].time);
	return last;
}

/*
 * While there is a backlog, hold the stream's clock behind the merge by the disorder that the
 * stream allows its live producers.  The batch that ends the backlog lets it catch up.
 */
static void
bound_clock(const Batch *self)
{
	const StreamDef *stream = self->target->stream;
	int64 lateness = stream->options.lateness;
	TimestampTz turn = Max(self->inbox->merged, last_turn(self->rows, self->nrows));

	if (has_backlog(self) && turn != TIME_MIN)
		log_append_bound_clock(stream, TIME_MIN,
							   turn - (stream->options.has_lateness ? lateness : CLOCK_ORDER_WAIT));
	else
		log_append_bound_clock(stream, time_add(self->inbox->merged, -lateness), TIME_MAX);
}

/* Messages that were decoded and not written stay in the inbox, for the next batch. */
static int
take_batch(Oid id, Inbox *inbox, Target *target, int most, int *writes)
{
	Batch *batch = begin_batch(inbox, target, most);
	int count;

	decode_batch(batch);
	for (int i = 0; i < batch->nheap; i++)
	{
		batch->heap[i]->partition->turn_offset = batch->heap[i]->row.message->offset;
		batch->heap[i]->partition->turn = batch->heap[i]->row.time;
	}
	if (target->has_event_time)
		bound_clock(batch);
	count = write_rows(target, batch->rows, batch->nrows, writes);
	inbox->merged = Max(inbox->merged, last_turn(batch->rows, count));
	for (const Row *row = batch->rows; row < batch->rows + count; row++)
	{
		Partition *partition = inbox_find(inbox, row->message->partition);

		Assert(row->message == partition->first);
		if (row->error != NULL)
			rejects_add(id, inbox->options->topic, row->message, row->error);
		inbox_pop(partition);
	}
	return count;
}

int64
take_messages(Oid id, Inbox *inbox, Target *target, int64 most)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream source batch", KEPT_BYTES,
							  ALLOCSET_DEFAULT_INITSIZE, ALLOCSET_DEFAULT_MAXSIZE);
	TimestampTz until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), MOST_MILLISECONDS);
	int64 taken = 0;
	int writes = 0;

	target_begin(target);
	while (taken < most && writes < MOST_WRITES && take_is_ready(inbox, target->has_event_time))
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		taken += take_batch(id, inbox, target, (int) Min(most - taken, BATCH_MESSAGES), &writes);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
		if (GetCurrentTimestamp() >= until)
			break;
		inbox_fill(inbox);
	}
	MemoryContextDelete(context);
	return taken;
}

/*
 * dedup.c
 *	  What a producer does about a stream's key.
 *
 * An event is appended only once its key has been taken.  INSERT does that row by row, since
 * RETURNING and triggers must know at once.  COPY holds its events back and takes their keys in
 * batches, as it does the rows of a table.
 */
#include "postgres.h"

#include "commands/copyfrom_internal.h"
#include "executor/executor.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "ingest/dedup.h"
#include "key/digest.h"
#include "key/duplicates.h"
#include "key/keys.h"
#include "log/append.h"
#include "log/conflict.h"

/* The limits of a batch.  The larger it is, the closer its sorted keys lie in the index. */
#define BATCH_EVENTS 32768
#define BATCH_BYTES (4 * 1024 * 1024)

/* An event of a COPY that has yet to take its key */
typedef struct HeldEvent
{
	StringInfoData row;
	TimestampTz time;
	uint64 line;
	const bytea *digest; /* NULL if a null makes it distinct */
} HeldEvent;

typedef struct Batch
{
	CopyFromState copy;
	MemoryContext context; /* of the rows and the digests */
	int bytes;
	int nevents;
	int ndigests;
	HeldEvent events[BATCH_EVENTS];
	bytea *digests[BATCH_EVENTS];
	bool was_free[BATCH_EVENTS];
} Batch;

struct Dedup
{
	const StreamDef *stream;
	Relation rel;
	Keys *keys;
	AppendFunction append;
	void *arg;
	bool skips;
	bool may_batch; /* until the first event has come */
	Batch *batch;	/* or NULL */
	int64 kept;
	int64 skipped;
};

/*
 * May a COPY hold its events back?  A trigger would see events that are yet to be refused, and an
 * event that is shed must free its key for the next.  PostgreSQL's own reader counts each row when
 * we return it, whereas copy/copy.c, which passes no node, asks afterwards.
 */
static bool
may_batch(const Dedup *self, const ModifyTableState *node)
{
	const StreamOptions *options = &self->stream->options;

	return self->rel->trigdesc == NULL &&
		   (options->max_lag == 0 || options->overload != OVERLOAD_SHED) &&
		   (node == NULL || (node->ps.plan == NULL && !self->skips));
}

/* Returns NULL if the stream has no key. */
Dedup *
dedup_begin(const StreamDef *stream, Relation rel, const ModifyTableState *node,
			AppendFunction append, void *arg)
{
	const ModifyTable *plan = node != NULL ? (const ModifyTable *) node->ps.plan : NULL;
	Dedup *self;

	if (stream->key == NULL)
		return NULL;
	self = palloc(sizeof(Dedup));
	*self = (Dedup){.stream = stream, .rel = rel, .append = append, .arg = arg};
	self->skips = stream->options.skips_duplicates ||
				  (plan != NULL && plan->onConflictAction == ONCONFLICT_NOTHING);
	self->keys = keys_open(stream, self->skips);
	self->may_batch = may_batch(self, node);
	return self;
}

/*
 * Begin a batch if the event comes from a COPY into this very stream.  A foreign data wrapper is
 * not given the COPY's state, which has the line numbers, except as the context of its errors.  A
 * volatile default might read the stream, and must find the events before its own.
 */
static void
begin_batch(Dedup *self)
{
	CopyFromState copy;

	if (error_context_stack == NULL || error_context_stack->callback != CopyFromErrorCallback)
		return;
	copy = error_context_stack->arg;
	if (copy->rel != self->rel || copy->volatile_defexprs || copy->whereClause != NULL)
		return;
	self->batch = MemoryContextAlloc(GetMemoryChunkContext(self), sizeof(Batch));
	self->batch->nevents = self->batch->ndigests = self->batch->bytes = 0;
	self->batch->copy = copy;
	self->batch->context =
		AllocSetContextCreate(GetMemoryChunkContext(self), "stream batch", ALLOCSET_DEFAULT_SIZES);
}

static void
refuse_duplicate(const Dedup *self, const StringInfoData *row)
{
	const char *key = keys_describe(self->stream, (ByteReader){row->data, row->data + row->len});

	/* As on a table, a transaction that looked for the key first gets a retryable error. */
	conflict_note_write(self->stream->relid);
	ereport(
		ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
		errmsg("duplicate key value violates unique constraint \"%s\"", self->stream->key->name),
		key != NULL ? errdetail("Key %s already exists.", key) : 0,
		errtableconstraint(self->rel, self->stream->key->name));
}

/* Append, skip or refuse an event, which has just tried to take its key if it has one. */
static void
settle(Dedup *self, const bytea *digest, bool is_new, StringInfo row, TimestampTz time)
{
	if (!is_new && !self->skips)
		refuse_duplicate(self, row);
	if (!is_new)
	{
		self->skipped++;
		return;
	}
	self->kept++;
	if (!self->append(self->arg, row, time) && digest != NULL)
		keys_give_back(self->keys);
}

/* Settle the events of the batch.  An error's context names the line that its event came from. */
static void
flush_batch(Dedup *self)
{
	Batch *batch = self->batch;
	uint64 line = batch->copy->cur_lineno;
	bool line_is_valid = batch->copy->line_buf_valid;
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	const bool *was_free = batch->was_free;
	bool taken;

	batch->copy->line_buf_valid = false;
	taken = keys_take_batch(self->keys, batch->digests, batch->ndigests, batch->was_free);
	for (HeldEvent *event = batch->events; event < batch->events + batch->nevents; event++)
	{
		batch->copy->cur_lineno = event->line;
		settle(self, event->digest,
			   event->digest == NULL ||
				   (taken ? *was_free++ : keys_take(self->keys, event->digest)),
			   &event->row, event->time);
	}
	batch->copy->cur_lineno = line;
	batch->copy->line_buf_valid = line_is_valid;

	MemoryContextSwitchTo(caller);
	MemoryContextReset(batch->context);
	batch->nevents = batch->ndigests = batch->bytes = 0;
}

static void
hold_event(Dedup *self, const TupleTableSlot *slot, const StringInfoData *row, TimestampTz time)
{
	Batch *batch = self->batch;
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	bytea *digest = digest_make(self->stream->key, slot->tts_values, slot->tts_isnull);

	batch->events[batch->nevents++] = (HeldEvent){
		.row = {memcpy(palloc(row->len + 1), row->data, row->len), row->len, row->len + 1},
		.time = time,
		.line = batch->copy->cur_lineno,
		.digest = digest};
	if (digest != NULL)
		batch->digests[batch->ndigests++] = digest;
	MemoryContextSwitchTo(caller);
	batch->bytes += row->len;
	if (batch->nevents == BATCH_EVENTS || batch->bytes >= BATCH_BYTES)
		flush_batch(self);
}

/* Offer an event, as a slot and encoded.  Returns false if it has been skipped. */
bool
dedup_insert(Dedup *self, EState *estate, const TupleTableSlot *slot, StringInfo row,
			 TimestampTz time)
{
	MemoryContext caller;
	const bytea *digest;
	bool is_new;

	if (self->may_batch)
		begin_batch(self);
	self->may_batch = false;
	if (self->batch != NULL)
	{
		hold_event(self, slot, row, time);
		return true;
	}

	caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
	digest = digest_make(self->stream->key, slot->tts_values, slot->tts_isnull);
	is_new = digest == NULL || keys_take(self->keys, digest);
	MemoryContextSwitchTo(caller);
	settle(self, digest, is_new, row, time);
	return is_new;
}

/* Finish the statement.  Returns how many events were skipped after dedup_insert() took them. */
int64
dedup_end(Dedup *self)
{
	if (self->batch != NULL)
	{
		ErrorContextCallback where = {error_context_stack, CopyFromErrorCallback,
									  self->batch->copy};

		error_context_stack = &where;
		flush_batch(self);
		error_context_stack = where.previous;
	}
	keys_close(self->keys);
	if (self->skipped > 0)
		duplicates_add(self->stream->id, self->skipped);

	/* Only a transaction that is in the log brings the worker, which has to fold that count. */
	if (self->skipped > 0 && self->kept == 0)
		log_append_mark(self->stream->id, TIME_MIN);
	return self->batch != NULL ? self->skipped : 0;
}

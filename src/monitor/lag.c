/*
 * lag.c
 *	  Measuring the readers of the streams that have a max_lag, for their producers.
 *
 * Any process that has made a cut or moved a reader measures.  It goes by the
 * committed tables alone, so it need not be the one that runs the other readers.
 *
 * A stream's readers are the views and triggers on it, and those on such a view's
 * output in turn, unless they are paused or have failed, or wait for one that is.
 */
#include "postgres.h"

#include "access/xact.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "ingest/backlog.h"
#include "monitor/lag.h"
#include "monitor/survey.h"
#include "monitor/synchronous.h"
#include "storage/registry.h"
#include "storage/transaction.h"
#include "storage/triggers.h"

typedef struct LimitedStream
{
	int64 id;
	int64 max_lag;
} LimitedStream;

/* The measuring of one stream */
typedef struct Measuring
{
	Survey *survey;
	List *triggers;
	int64 stream;
	LagMeasure measure;
} Measuring;

static List *limited; /* in TopMemoryContext */
static bool limited_known;

static void
invalidate(Datum arg, int cache, uint32 hash)
{
	limited_known = false;
}

static int64
max_lag_of(const Registration *entry)
{
	if (entry->kind != KIND_STREAM || registration_is_view(entry) ||
		!SearchSysCacheExists1(FOREIGNTABLEREL, ObjectIdGetDatum(entry->relation)))
		return 0;
	return options_for_stream(NULL, GetForeignTable(entry->relation)->options).max_lag;
}

static bool
is_limited(int64 id)
{
	ListCell *cell;

	foreach(cell, limited)
		if (((const LimitedStream *) lfirst(cell))->id == id)
			return true;
	return false;
}

static void
find_limited_streams(void)
{
	List *before = limited;
	ListCell *cell;

	limited_known = true;
	limited = NIL;
	foreach(cell, registry_list(SnapshotSelf))
	{
		LimitedStream stream = {((Registration *) lfirst(cell))->id, max_lag_of(lfirst(cell))};
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		if (stream.max_lag > 0)
			limited = lappend(limited, memcpy(palloc(sizeof(stream)), &stream, sizeof(stream)));
		MemoryContextSwitchTo(caller);
	}
	foreach(cell, before)
		if (!is_limited(((LimitedStream *) lfirst(cell))->id))
			backlog_forget(((LimitedStream *) lfirst(cell))->id);
	list_free_deep(before);
}

/* Some reader has taken all of a source that arrived by a time, and all events below an ordinal. */
static void
note_reader(Measuring *self, int64 source, TimestampTz after, int64 event)
{
	LagMeasure *measure = &self->measure;
	LogTransaction next;

	measure->has_readers = true;
	if (after >= measure->oldest ||
		!cut_first_after(source, self->survey->snapshot, after, &next) ||
		next.arrival > measure->oldest)
		return;
	measure->oldest = next.arrival;
	if (source != self->stream)
		event = cut_totals_at(self->stream, self->survey->snapshot, next.arrival - 1).events;
	else
		event = Max(event, next.first_event);
	measure->taken = Min(measure->taken, event);
}

static void
visit_readers(Measuring *self, Reader *source)
{
	TimestampTz least = TIME_MAX;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, survey_readers(self->survey, source))
	{
		Reader *reader = survey_look_up(self->survey, lfirst(cell));

		if (!reader->runs || reader->position == TIME_MIN)
			continue;
		least = Min(least, reader->position);
		if (reader->reached == self->stream)
			continue;
		reader->reached = self->stream;
		visit_readers(self, reader);
	}
	if (least != TIME_MAX)
		note_reader(self, source->id, least, 0);

	foreach(cell, self->triggers)
	{
		const TriggerEntry *entry = lfirst(cell);

		if (entry->source == source->id && entry->progress.started && triggers_is_active(entry) &&
			triggers_awaited(entry, self->survey->snapshot) == NULL)
			note_reader(self, source->id, entry->progress.place.after, entry->progress.place.event);
	}
}

static void
measure_stream(Measuring *self, int64 stream, TimestampTz time)
{
	int64 events = cut_totals(stream, self->survey->snapshot).events;

	self->stream = stream;
	self->measure = (LagMeasure){.time = time, .oldest = TIME_MAX, .taken = events};
	if (tables_up_to_date())
		visit_readers(self, survey_find(self->survey, stream));
	self->measure.waiting = events - self->measure.taken;
}

/*
 * Tell the backends that wait for views, and measure the streams that have a max_lag.  Call this
 * after each transaction that made a cut or tried to, and after each that may have moved or
 * stopped a reader.
 */
void
lag_publish(bool after_cut)
{
	static bool listening;
	TimestampTz time;
	Measuring measuring = {0};
	ListCell *cell;

	Assert(!IsTransactionState());
	synchronous_release_waiters();
	if (!listening)
		CacheRegisterSyscacheCallback(FOREIGNTABLEREL, invalidate, (Datum) 0);
	listening = true;
	if (limited_known && limited == NIL)
		return;

	time = GetCurrentTimestamp();
	if (!transaction_begin())
		return;
	if (!limited_known)
		find_limited_streams();
	measuring.survey = survey_begin(GetActiveSnapshot());
	if (limited != NIL)
		measuring.triggers = triggers_list(GetActiveSnapshot());
	foreach(cell, limited)
	{
		const LimitedStream *stream = lfirst(cell);

		measure_stream(&measuring, stream->id, time);
		backlog_publish(stream->id, stream->max_lag, &measuring.measure, after_cut);
	}
	transaction_commit();
}

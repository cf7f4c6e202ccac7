/*
 * lag.c
 *	  Measuring the readers of the streams that have a max_lag, for their producers.
 *
 * Any process that has made a cut or moved a reader measures.  It goes by the
 * committed tables alone, so it need not be the one that runs the other readers.
 *
 * A stream's readers are the views and triggers on it, and those on such a view's
 * output in turn, unless they are paused or have failed, or wait for one that is.
 * A view's output has the arrival time of what caused it, so arrival times tell
 * how far even a distant reader is through the stream.
 */
#include "postgres.h"

#include "access/xact.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "ingest/backlog.h"
#include "monitor/lag.h"
#include "storage/inputs.h"
#include "storage/transaction.h"
#include "storage/triggers.h"
#include "view/progress.h"

typedef struct LimitedStream
{
	int64 id;
	int64 max_lag;
} LimitedStream;

/* What is known of a view, or of another source, during one measurement */
typedef struct Reader
{
	int64 id;
	List *sources;		 /* NIL if it is a source and no view */
	List *readers;		 /* of its output */
	TimestampTz skipped; /* how far those have skipped; 0 until that is read */
	int64 reached;		 /* the last stream from which visit_readers came to it */
	bool looked_up;		 /* the remaining fields are set */
	bool runs;
	TimestampTz position;
} Reader;

typedef struct Survey
{
	Snapshot snapshot;
	HTAB *readers; /* by id */
	List *triggers;
	int64 stream;
	LagMeasure measure;
} Survey;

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

static Reader *
reader_of(const Survey *survey, int64 id)
{
	bool found;
	Reader *reader = hash_search(survey->readers, &id, HASH_ENTER, &found);

	if (!found)
		*reader = (Reader){id};
	return reader;
}

static void
begin_survey(Survey *survey)
{
	HASHCTL sizes = {
		.keysize = sizeof(int64), .entrysize = sizeof(Reader), .hcxt = CurrentMemoryContext};
	ListCell *cell;

	survey->readers =
		hash_create("stream readers", 16, &sizes, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	survey->triggers = triggers_list(survey->snapshot);
	foreach(cell, inputs_of_view(0, survey->snapshot))
	{
		const Input *input = lfirst(cell);
		Reader *view = reader_of(survey, input->view);
		Reader *source = reader_of(survey, input->source);

		if (input->column_id != 0)
			continue;
		view->sources = lappend(view->sources, source);
		source->readers = lappend(source->readers, view);
	}
}

/* Views that have skipped slices have come further than they have recorded: see skip_record. */
static TimestampTz
skipped_through(const Survey *survey, Reader *source)
{
	Progress shared = {CurrentMemoryContext};

	if (source->skipped == 0)
	{
		progress_read(progress_shared_id(source->id), survey->snapshot, &shared);
		source->skipped = shared.position;
	}
	return source->skipped;
}

/*
 * Read a view's position, and return whether it is running or will be without a RESUME.  A
 * source that is no view counts as running.
 */
static bool
look_up(const Survey *survey, Reader *reader)
{
	Progress progress = {CurrentMemoryContext};
	Registration entry;
	ListCell *cell;

	if (reader->looked_up || reader->sources == NIL)
		return reader->runs || reader->sources == NIL;
	reader->looked_up = true;
	if (!registry_find_id(reader->id, survey->snapshot, &entry))
		return false;
	progress_read(reader->id, survey->snapshot, &progress);
	reader->position =
		progress.filled ? progress.position
						: cut_totals(registration_start_mark(reader->id), survey->snapshot).arrival;
	if (!progress.behind && list_length(reader->sources) == 1)
	{
		TimestampTz skipped = skipped_through(survey, linitial(reader->sources));

		reader->position = Max(reader->position, skipped);
	}
	reader->runs =
		!entry.paused && !progress_has_failed(&progress, &entry) && reader->position != TIME_MIN;
	foreach(cell, reader->sources)
		reader->runs &= look_up(survey, lfirst(cell));
	return reader->runs;
}

/* Some reader has taken all of a source that arrived by a time, and all events below an ordinal. */
static void
note_reader(Survey *survey, int64 source, TimestampTz after, int64 event)
{
	LagMeasure *measure = &survey->measure;
	LogTransaction next;

	measure->has_readers = true;
	if (after >= measure->oldest || !cut_first_after(source, survey->snapshot, after, &next) ||
		next.arrival > measure->oldest)
		return;
	measure->oldest = next.arrival;
	if (source != survey->stream)
		event = cut_totals_at(survey->stream, survey->snapshot, next.arrival - 1).events;
	else
		event = Max(event, next.first_event);
	measure->taken = Min(measure->taken, event);
}

static void
visit_readers(Survey *survey, const Reader *source)
{
	TimestampTz least = TIME_MAX;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, source->readers)
	{
		Reader *reader = lfirst(cell);

		if (!look_up(survey, reader))
			continue;
		least = Min(least, reader->position);
		if (reader->reached == survey->stream)
			continue;
		reader->reached = survey->stream;
		visit_readers(survey, reader);
	}
	if (least != TIME_MAX)
		note_reader(survey, source->id, least, 0);

	foreach(cell, survey->triggers)
	{
		const TriggerEntry *entry = lfirst(cell);

		if (entry->source == source->id && entry->progress.started && triggers_is_active(entry) &&
			triggers_awaited(entry, survey->snapshot) == NULL)
			note_reader(survey, source->id, entry->progress.place.after,
						entry->progress.place.event);
	}
}

static void
measure_stream(Survey *survey, int64 stream, TimestampTz time)
{
	int64 events = cut_totals(stream, survey->snapshot).events;

	survey->stream = stream;
	survey->measure = (LagMeasure){.time = time, .oldest = TIME_MAX, .taken = events};
	if (tables_up_to_date())
		visit_readers(survey, reader_of(survey, stream));
	survey->measure.waiting = events - survey->measure.taken;
}

/*
 * Measure the streams that have a max_lag.  Call this after each transaction that made a cut
 * or tried to, and after each that may have moved or stopped a reader.
 */
void
lag_publish(bool after_cut)
{
	static bool listening;
	TimestampTz time;
	Survey survey;
	ListCell *cell;

	Assert(!IsTransactionState());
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
	survey.snapshot = GetActiveSnapshot();
	if (limited != NIL)
		begin_survey(&survey);
	foreach(cell, limited)
	{
		const LimitedStream *stream = lfirst(cell);

		measure_stream(&survey, stream->id, time);
		backlog_publish(stream->id, stream->max_lag, &survey.measure, after_cut);
	}
	transaction_commit();
}

/*
 * idle.c
 *	  Moving the clock of a stream that has fallen silent.
 *
 * The worker commits a punctuation, as stream.advance would, so the move has
 * its place in the order and every replay sees it there.  It does so only when
 * the clock has reached a time at which some view has work, and so a system
 * with nothing to do writes nothing.
 */
#include "postgres.h"

#include "foreign/foreign.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/connectors.h"
#include "log/append.h"
#include "scheduler/scheduler.h"

/* Where the clock stood after the last transaction.  A fast device's event has not moved it far. */
static TimestampTz
standing_clock(const LogTotals *totals)
{
	return Max(totals->time.firm,
			   Min(totals->time.clock, time_add(totals->arrival, CLOCK_MOST_AHEAD)));
}

/*
 * source->totals has just changed from "before".  Note whether anything but our punctuation
 * did that.
 */
void
idle_note_move(Source *source, const LogTotals *before)
{
	Silence *silence = &source->schedule->silence;

	if (source->totals.events != before->events)
		silence->last_event = source->totals.arrival;
	if (source->totals.events != before->events || source->totals.time.firm != silence->punctuated)
	{
		silence->still_since = source->totals.arrival;
		silence->still_clock = standing_clock(&source->totals);
	}
}

/* The first time beyond "clock" at which a view has work that a source's clock holds back */
static TimestampTz
first_wanted(const Source *source, TimestampTz clock)
{
	TimestampTz first = TIME_MAX;
	ListCell *cell;

	foreach(cell, source->readers)
	{
		const View *view = lfirst(cell);
		TimestampTz further = TIME_MAX;

		if (!view_is_active(view))
			continue;
		if (view->entry.kind == KIND_STREAM)
			further = first_wanted(view->output, clock);
		if (view->progress.wanted > clock)
			first = Min(first, view->progress.wanted);
		first = Min(first, further);
	}
	return first;
}

/* When the stream's clock began to move by itself, or will begin to */
static TimestampTz
moving_since(const Silence *silence)
{
	return Max(silence->still_since, time_add(silence->last_event, silence->idle));
}

/* When the source next needs idle_apply, or TIME_MAX */
TimestampTz
idle_due(const Source *source)
{
	const Silence *silence = &source->schedule->silence;
	TimestampTz wanted;

	if (source->entry.kind != KIND_STREAM || source->producer != NULL || source->readers == NIL)
		return TIME_MAX;
	if (!silence->known)
		return silence->not_before;
	if (silence->idle < 0)
		return TIME_MAX;
	if (source->totals.time.clock == TIME_MIN)
		return source->totals.arrival == TIME_MIN ? Max(moving_since(silence), silence->not_before)
												  : TIME_MAX;
	if ((wanted = first_wanted(source, source->totals.time.firm)) == TIME_MAX)
		return TIME_MAX;
	return Max(time_add(moving_since(silence), Max(wanted - silence->still_clock, 0)),
			   silence->not_before);
}

/* Find out how long the stream may be silent, and on the first occasion how long it has been. */
static void
look_at(Source *source, TimestampTz now)
{
	Silence *silence = &source->schedule->silence;
	const LogTotals *totals = &source->totals;

	silence->known = true;
	silence->idle = options_for_stream(NULL, GetForeignTable(source->entry.relation)->options).idle;
	if (silence->idle < 0 || silence->last_event != 0)
		return;
	silence->still_since = totals->arrival;
	silence->still_clock = standing_clock(totals);
	if (totals->arrival == TIME_MIN)
		silence->last_event = now;
	else if (cut_totals_at(source->entry.id, GetActiveSnapshot(), totals->arrival - silence->idle)
				 .events == totals->events)
		silence->last_event = TIME_MIN;
	else
		silence->last_event = totals->arrival;
}

/* A stream is not silent while its events wait in a topic.  They would be late when they came. */
static bool
may_have_unread(const Source *source)
{
	const ConnectorsLibrary *library = connectors_library();

	return library != NULL && library->may_have_unread(source->entry.relation);
}

/*
 * Punctuate a source if that is due, in the transaction that made the last cut.  A stream
 * that has no clock yet gets a mark without a time: see clock_is_dormant.
 */
void
idle_apply(Source *source, TimestampTz now)
{
	Silence *silence = &source->schedule->silence;

	if (idle_due(source) > now)
		return;
	if (!source_lock(source))
	{
		silence->not_before = now + USECS_PER_SEC;
		return;
	}
	look_at(source, now);
	if (idle_due(source) > now)
		return;
	silence->not_before = now + TIMER_INTERVAL;
	if (may_have_unread(source))
	{
		silence->last_event = silence->still_since = now;
		silence->still_clock = standing_clock(&source->totals);
		return;
	}
	silence->punctuated = time_add(silence->still_clock, now - moving_since(silence));
	log_append_mark(source->entry.id, silence->punctuated);
}

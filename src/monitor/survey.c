/*
 * survey.c
 *	  How far views have come, by the committed tables alone.
 *
 * A view's output arrives with what caused it, or at the end of that slice, so arrival times tell
 * how far even a distant reader is through a stream.  A view that nothing has reached records
 * nothing, so its position may be old although it has nothing to do.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "monitor/survey.h"
#include "storage/inputs.h"
#include "storage/replacement.h"
#include "view/progress.h"

/* The snapshot must be an MVCC one, so that all the tables are seen at one moment. */
Survey *
survey_begin(Snapshot snapshot)
{
	HASHCTL sizes = {
		.keysize = sizeof(int64), .entrysize = sizeof(Reader), .hcxt = CurrentMemoryContext};
	Survey *survey = palloc0(sizeof(Survey));

	Assert(snapshot != SnapshotSelf);
	survey->snapshot = snapshot;
	survey->readers =
		hash_create("stream readers", 16, &sizes, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return survey;
}

Reader *
survey_find(Survey *survey, int64 id)
{
	bool found;
	Reader *reader = hash_search(survey->readers, &id, HASH_ENTER, &found);

	if (!found)
		*reader = (Reader){id};
	return reader;
}

/* The views that read a source directly */
List *
survey_readers(Survey *survey, Reader *source)
{
	ListCell *cell;

	foreach(cell, survey->knows_readers ? NIL : inputs_of_view(0, survey->snapshot))
	{
		const Input *input = lfirst(cell);
		Reader *read = survey_find(survey, input->source);

		if (input->column_id == 0)
			read->readers = lappend(read->readers, survey_find(survey, input->view));
	}
	survey->knows_readers = true;
	return source->readers;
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

/* Read where a view stands, and those that it reads.  Other sources count as running. */
Reader *
survey_look_up(Survey *survey, Reader *reader)
{
	Progress progress = {CurrentMemoryContext};
	Registration entry;
	ListCell *cell;

	if (reader->looked_up)
		return reader;
	check_stack_depth();
	reader->looked_up = reader->runs = reader->filled = true;
	reader->position = reader->due = reader->held = TIME_MAX;
	if (!registry_find_id(reader->id, survey->snapshot, &entry) || !registration_is_view(&entry))
		return reader;

	progress_read(reader->id, survey->snapshot, &progress);
	reader->depth = 1;
	reader->runs = !entry.paused && !progress_has_failed(&progress, &entry);
	foreach(cell, inputs_of_view(reader->id, survey->snapshot))
		if (((const Input *) lfirst(cell))->column_id == 0)
		{
			Reader *source =
				survey_look_up(survey, survey_find(survey, ((const Input *) lfirst(cell))->source));

			reader->sources = lappend(reader->sources, source);
			reader->runs &= source->runs;
			reader->depth = Max(reader->depth, source->depth + 1);
		}
	reader->filled = progress.filled;
	reader->due = progress.due;
	reader->held = progress.held;
	reader->position =
		progress.filled ? progress.position
						: cut_totals(registration_start_mark(reader->id), survey->snapshot).arrival;
	if (!progress.behind && !entry.paused && list_length(reader->sources) == 1)
	{
		TimestampTz skipped = skipped_through(survey, linitial(reader->sources));

		reader->position = Max(reader->position, skipped);
	}
	return reader;
}

/* The same for some Registrations.  Returns their Readers. */
List *
survey_look_up_all(Survey *survey, List *entries)
{
	List *readers = NIL;
	ListCell *cell;

	foreach(cell, entries)
	{
		const Registration *entry = lfirst(cell);

		readers = lappend(readers, survey_look_up(survey, survey_find(survey, entry->id)));
	}
	return readers;
}

/* The arrival of the first thing that the view itself has to do */
static TimestampTz
first_work(const Survey *survey, const Reader *view)
{
	TimestampTz first = view->due;
	LogTransaction next;
	ListCell *cell;

	if (!view->filled)
		return view->position != TIME_MIN ? view->position : TIME_MAX;
	foreach(cell, view->sources)
		if (cut_first_after(((const Reader *) lfirst(cell))->id, survey->snapshot, view->position,
							&next))
			first = Min(first, next.arrival);
	return Max(first, time_add(view->position, 1));
}

/* Only what a cut has placed counts: see survey_unplaced. */
Arrears
survey_arrears(Survey *survey, Reader *view)
{
	Arrears *arrears = &view->arrears;
	ListCell *cell;

	if (view->has_arrears)
		return *arrears;
	check_stack_depth();
	survey_look_up(survey, view);
	view->has_arrears = true;
	*arrears = (Arrears){first_work(survey, view), view->held, !view->filled};

	/* A view with a new definition keeps its old progress until a worker has met it. */
	if (view->position != TIME_MAX)
		arrears->fills |= replacement_read(view->id, survey->snapshot).method != REPLACE_DONE;
	foreach(cell, view->sources)
	{
		Arrears upstream = survey_arrears(survey, lfirst(cell));

		arrears->oldest = Min(arrears->oldest, upstream.oldest);
		arrears->held = Min(arrears->held, upstream.held);
		arrears->fills |= upstream.fills;
	}
	return *arrears;
}

/* Has a view, or one that it reads, anything left to do that arrived by a time? */
static bool
has_work_by(Survey *survey, Reader *view, TimestampTz arrival)
{
	Arrears arrears = survey_arrears(survey, view);

	return arrears.fills || arrears.oldest <= arrival || arrears.held <= arrival;
}

/* The arrival of the last output of the views that one reads, directly or not */
static TimestampTz
last_input(const Survey *survey, Reader *view)
{
	ListCell *cell;

	if (view->last_input != 0)
		return view->last_input;
	view->last_input = TIME_MIN;
	foreach(cell, view->sources)
	{
		Reader *source = lfirst(cell);
		TimestampTz last;

		if (source->depth == 0)
			continue;
		last = last_input(survey, source);
		view->last_input = Max(view->last_input, last);
		last = cut_totals(source->id, survey->snapshot).arrival;
		view->last_input = Max(view->last_input, last);
	}
	return view->last_input;
}

/*
 * Is there no more to wait for, if some views are to show all that cuts have placed up to a time?
 *
 * A view may put the effect of a transaction out together with that of later ones, and so at a
 * later arrival.  Once a layer of views is through, "through" is therefore raised to cover their
 * output.  The caller keeps it for its next survey, with the count of "layers", which begins at 0.
 * If it were raised at every survey, a reader that stays a little behind would never reach it.
 */
bool
survey_are_through(Survey *survey, List *views, TimestampTz *through, int *layers)
{
	for (;; ++*layers)
	{
		TimestampTz next = *through;
		bool has_more = false;
		ListCell *cell;

		foreach(cell, views)
		{
			Reader *view = survey_look_up(survey, lfirst(cell));

			if (!view->runs)
				continue;
			if (has_work_by(survey, view, *through))
				return false;
			if (view->depth <= *layers + 1)
				continue;
			has_more = true;
			next = Max(next, last_input(survey, view));
		}
		if (!has_more)
			return true;
		*through = next;
	}
}

/*
 * Since when a view has had events, or its own start, that no cut has placed; or TIME_MAX.  This
 * is by the system's clock.
 */
TimestampTz
survey_unplaced(Survey *survey, Reader *reader)
{
	Unplaced own;
	ListCell *cell;

	if (reader->unplaced != 0)
		return reader->unplaced;
	check_stack_depth();
	if (!survey->knows_unplaced)
		survey->unplaced = order_find_unplaced(survey->snapshot);
	survey->knows_unplaced = true;

	own = order_unplaced_of(survey->unplaced, reader->id);
	reader->unplaced =
		own.events > 0
			? own.since
			: order_unplaced_of(survey->unplaced, registration_start_mark(reader->id)).since;
	foreach(cell, survey_look_up(survey, reader)->sources)
	{
		TimestampTz upstream = survey_unplaced(survey, lfirst(cell));

		reader->unplaced = Min(reader->unplaced, upstream);
	}
	return reader->unplaced;
}

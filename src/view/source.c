/*
 * source.c
 *	  What the views of one source share: its transactions, and a stream's synopsis.
 */
#include "postgres.h"

#include "access/table.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "view/view.h"

void
source_unload(Source *source)
{
	ListCell *cell;

	if (source->context == NULL)
		return;
	foreach(cell, source->readers)
		view_unload(lfirst(cell));
	for (int i = 0; i < 2; i++)
	{
		if (source->synopses[i] != NULL)
			synopsis_destroy(source->synopses[i]);
		source->synopses[i] = NULL;
	}
	MemoryContextDelete(source->context);
	source->context = source->index_context = NULL;
	source->stream = NULL;
}

/* Give up the memory that no loaded view needs. */
void
source_release_unused(Source *source)
{
	Position least[2] = {POSITION_MAX, POSITION_MAX};
	bool in_use = false;
	ListCell *reader;
	ListCell *cell;

	foreach(reader, source->readers)
	{
		const Driver *driver = ((View *) lfirst(reader))->driver;

		in_use |= driver != NULL;
		foreach(cell, driver != NULL ? driver->windows : NIL)
		{
			const StreamDef *stream = ((Window *) lfirst(cell))->plan->stream;

			if (stream->id == source->entry.id &&
				position_before(window_horizon(lfirst(cell)), least[stream->by_arrival]))
				least[stream->by_arrival] = window_horizon(lfirst(cell));
		}
	}
	if (!in_use)
		source_unload(source);
	for (int i = 0; i < 2 && source->synopses[i] != NULL; i++)
		synopsis_trim(source->synopses[i], least[i]);
}

static bool
same_columns(const StreamDef *a, const StreamDef *b)
{
	if (a->layout.len != b->layout.len ||
		memcmp(a->layout.data, b->layout.data, a->layout.len) != 0)
		return false;
	for (int i = 0; i < a->columns->natts; i++)
		if (strcmp(NameStr(TupleDescAttr(a->columns, i)->attname),
				   NameStr(TupleDescAttr(b->columns, i)->attname)) != 0)
			return false;
	return true;
}

/* Returns false if that would mean waiting, or if it has been dropped. */
bool
source_lock(const Source *source)
{
	return ConditionalLockRelationOid(source->entry.relation, AccessShareLock) &&
		   SearchSysCacheExists1(RELOID, ObjectIdGetDatum(source->entry.relation));
}

/* Make a locked source ready for a view's first turn in a step. */
void
source_prepare(Source *source)
{
	Relation rel;

	if (source->entry.kind != KIND_STREAM)
		return;
	rel = table_open(source->entry.relation, NoLock);
	if (source->stream != NULL && !same_columns(source->stream, streamdef_get(rel)))
		source_unload(source);
	if (source->context == NULL)
	{
		MemoryContext caller;

		source->context =
			AllocSetContextCreate(TopMemoryContext, "stream source", ALLOCSET_DEFAULT_SIZES);
		caller = MemoryContextSwitchTo(source->context);
		source->stream = streamdef_read(rel);
		source->synopses[0] = synopsis_create(source->stream);
		source->synopses[1] = synopsis_create(streamdef_by_arrival(source->stream));
		MemoryContextSwitchTo(caller);
	}
	table_close(rel, NoLock);
}

static Slice
read_slice(Source *source, TimestampTz until)
{
	const LogTransaction *transaction;
	LogTransaction *transactions;
	int64 capacity = 4;
	int64 count = 0;
	CutReader *cuts;

	transactions = palloc(capacity * sizeof(LogTransaction));
	cuts = cut_reader_begin(source->entry.id, GetActiveSnapshot(), source->taken);
	while ((transaction = cut_reader_next(cuts)) != NULL && transaction->arrival <= until)
	{
		if (count == capacity)
			transactions = repalloc_huge(transactions, (capacity *= 2) * sizeof(LogTransaction));
		transactions[count++] = *transaction;
	}
	cut_reader_end(cuts);
	return (Slice){transactions, count};
}

/*
 * The transactions that a step has yet to take, up to an arrival; in the current
 * memory context.  The synopses that are in use get their events.
 */
Slice
source_slice(Source *source, TimestampTz until)
{
	if (source->totals.arrival <= source->taken)
		return (Slice){0};
	if (source->sliced != until)
		source->slice = read_slice(source, until);
	source->sliced = until;
	for (int i = 0; i < 2 && source->synopses[i] != NULL && source->slice.count > 0; i++)
		synopsis_require(source->synopses[i], source->synopses[i]->floor,
						 source->slice.transactions[source->slice.count - 1].arrival);
	return source->slice;
}

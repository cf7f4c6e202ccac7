/*
 * sort.c
 *	  Putting any number of events in time order, on disk if need be.
 *
 * A sort takes no more than MAX_MEMORY_KB, whatever it is offered, since a worker's memory must
 * not depend on work_mem or maintenance_work_mem.  A tuplesort holds a tuple of each run that it
 * merges, beyond its limit.  So wide rows wait in a file, and only their places are sorted.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "storage/buffile.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "compat.h"
#include "synopsis/pool.h"
#include "synopsis/sort.h"

#define MAX_MEMORY_KB (16 * 1024)
#define WIDE_ROW (32 * 1024)

/* What is sorted instead of a wide row */
typedef struct RowPlace
{
	off_t offset;
	int file;
	uint32 size;
} RowPlace;

struct EventSort
{
	Tuplesortstate *tuples;
	TupleTableSlot *input;
	TupleTableSlot *output;
	BufFile *wide_rows; /* NULL until there is one */
	MemoryContext batch_context;
	Event events[BATCH_ROWS];
};

EventSort *
event_sort_begin(int memory_kb)
{
	EventSort *sort = palloc(sizeof(EventSort));
	TupleDesc columns = CreateTemplateTupleDesc(4);

	TupleDescInitEntry(columns, 1, "time", INT8OID, -1, 0);
	TupleDescInitEntry(columns, 2, "ordinal", INT8OID, -1, 0);
	TupleDescInitEntry(columns, 3, "row", BYTEAOID, -1, 0);
	TupleDescInitEntry(columns, 4, "is_wide", BOOLOID, -1, 0);
	sort->wide_rows = NULL;
	sort->tuples = tuplesort_begin_heap(columns, 2, (AttrNumber[]){1, 2},
										(Oid[]){Int8LessOperator, Int8LessOperator},
										(Oid[]){InvalidOid, InvalidOid}, (bool[]){false, false},
										Min(memory_kb, MAX_MEMORY_KB), NULL, TUPLESORT_NONE);
	sort->input = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
	sort->output = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
	sort->batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "stream sort", ALLOCSET_DEFAULT_SIZES);
	return sort;
}

static RowPlace
store_wide_row(EventSort *sort, const Event *event)
{
	RowPlace place = {.size = event->size};

	if (sort->wide_rows == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(sort));

		sort->wide_rows = BufFileCreateTemp(false);
		MemoryContextSwitchTo(caller);
	}
	BufFileTell(sort->wide_rows, &place.file, &place.offset);
	BufFileWrite(sort->wide_rows, unconstify(char *, event->data), event->size);
	return place;
}

static void
fetch_wide_row(EventSort *sort, const char *stored, Event *event)
{
	RowPlace place;
	char *data;

	memcpy(&place, stored, sizeof(RowPlace));
	event->size = place.size;
	event->data = data = MemoryContextAlloc(sort->batch_context, place.size);
	if (BufFileSeek(sort->wide_rows, place.file, place.offset, SEEK_SET) != 0 ||
		BufFileRead(sort->wide_rows, data, place.size) != place.size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read an event from a temporary file"));
}

void
event_sort_put(EventSort *sort, const Event *event)
{
	TupleTableSlot *slot = ExecClearTuple(sort->input);
	bool is_wide = event->size > WIDE_ROW;
	Size size = is_wide ? sizeof(RowPlace) : event->size;
	bytea *row = palloc(VARHDRSZ + size);
	RowPlace place;

	if (is_wide)
		place = store_wide_row(sort, event);
	SET_VARSIZE(row, VARHDRSZ + size);
	memcpy(VARDATA(row), is_wide ? (const char *) &place : event->data, size);
	slot->tts_values[0] = Int64GetDatum(event->at.time);
	slot->tts_values[1] = Int64GetDatum(event->at.ordinal);
	slot->tts_values[2] = PointerGetDatum(row);
	slot->tts_values[3] = BoolGetDatum(is_wide);
	memset(slot->tts_isnull, false, 4);
	tuplesort_puttupleslot(sort->tuples, ExecStoreVirtualTuple(slot));
	pfree(row);
}

void
event_sort_perform(EventSort *sort)
{
	tuplesort_performsort(sort->tuples);
}

/* The next batch, which lasts until the next call.  Returns 0 at the end. */
int
event_sort_next(EventSort *sort, Event **events)
{
	TupleTableSlot *slot = sort->output;
	int64 bytes = 0;
	int count = 0;

	MemoryContextReset(sort->batch_context);
	while (count < BATCH_ROWS && bytes < EVENT_BATCH_BYTES &&
		   tuplesort_gettupleslot(sort->tuples, true, false, slot, NULL))
	{
		Event *event = &sort->events[count++];
		bytea *row;

		slot_getallattrs(slot);
		row = (bytea *) DatumGetPointer(slot->tts_values[2]);
		event->at =
			(Position){DatumGetInt64(slot->tts_values[0]), DatumGetInt64(slot->tts_values[1])};
		if (DatumGetBool(slot->tts_values[3]))
			fetch_wide_row(sort, VARDATA_ANY(row), event);
		else
		{
			event->size = VARSIZE_ANY_EXHDR(row);
			event->data = memcpy(MemoryContextAlloc(sort->batch_context, event->size),
								 VARDATA_ANY(row), event->size);
		}
		event->rejected = false;
		bytes += event->size;
	}
	*events = sort->events;
	return count;
}

void
event_sort_end(EventSort *sort)
{
	ExecDropSingleTupleTableSlot(sort->input);
	ExecDropSingleTupleTableSlot(sort->output);
	tuplesort_end(sort->tuples);
	if (sort->wide_rows != NULL)
		BufFileClose(sort->wide_rows);
	MemoryContextDelete(sort->batch_context);
	pfree(sort);
}

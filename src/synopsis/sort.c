/*
 * sort.c
 *	  Putting any number of events in time order, on disk if need be.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "compat.h"
#include "synopsis/sort.h"

/* A batch ends early once its rows take this much. */
#define BATCH_BYTES (1024 * 1024)

struct EventSort
{
	Tuplesortstate *tuples;
	TupleTableSlot *input;
	TupleTableSlot *output;
	MemoryContext batch_context;
	Event events[BATCH_ROWS];
};

EventSort *
event_sort_begin(int memory_kb)
{
	EventSort *sort = palloc(sizeof(EventSort));
	TupleDesc columns = CreateTemplateTupleDesc(3);

	TupleDescInitEntry(columns, 1, "time", INT8OID, -1, 0);
	TupleDescInitEntry(columns, 2, "ordinal", INT8OID, -1, 0);
	TupleDescInitEntry(columns, 3, "row", BYTEAOID, -1, 0);
	sort->tuples = tuplesort_begin_heap(
		columns, 2, (AttrNumber[]){1, 2}, (Oid[]){Int8LessOperator, Int8LessOperator},
		(Oid[]){InvalidOid, InvalidOid}, (bool[]){false, false}, memory_kb, NULL, TUPLESORT_NONE);
	sort->input = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
	sort->output = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
	sort->batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "stream sort", ALLOCSET_DEFAULT_SIZES);
	return sort;
}

void
event_sort_put(EventSort *sort, const Event *event)
{
	TupleTableSlot *slot = ExecClearTuple(sort->input);
	bytea *row = palloc(VARHDRSZ + event->size);

	SET_VARSIZE(row, VARHDRSZ + event->size);
	memcpy(VARDATA(row), event->data, event->size);
	slot->tts_values[0] = Int64GetDatum(event->at.time);
	slot->tts_values[1] = Int64GetDatum(event->at.ordinal);
	slot->tts_values[2] = PointerGetDatum(row);
	memset(slot->tts_isnull, false, 3);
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
	while (count < BATCH_ROWS && bytes < BATCH_BYTES &&
		   tuplesort_gettupleslot(sort->tuples, true, false, slot, NULL))
	{
		Event *event = &sort->events[count++];
		bytea *row;

		slot_getallattrs(slot);
		row = (bytea *) DatumGetPointer(slot->tts_values[2]);
		event->at =
			(Position){DatumGetInt64(slot->tts_values[0]), DatumGetInt64(slot->tts_values[1])};
		event->size = VARSIZE_ANY_EXHDR(row);
		event->data = memcpy(MemoryContextAlloc(sort->batch_context, event->size), VARDATA_ANY(row),
							 event->size);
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
	MemoryContextDelete(sort->batch_context);
	pfree(sort);
}

/*
 * spool.c
 *	  Rows that wait within one instant, however many they are.
 *
 * They come out in the order in which they were added, or by time and some keys and then in
 * that order.  The first few megabytes are kept as they are.  Beyond that, all go to a tuplesort.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "dataflow/row_order.h"
#include "dataflow/spool.h"
#include "settings.h"
#include "state/cache.h"

#define MOST_MEMORY_KB (8 * 1024)

/* A sorted tuple has these columns after the row's own. */
enum
{
	EXTRA_TIME,
	EXTRA_NOTE,
	EXTRA_NUMBER,
	NUM_EXTRA
};

typedef struct Waiting
{
	Held *row;
	int64 number;
} Waiting;

struct Spool
{
	MemoryContext context; /* holds the rows in memory, or else those that were last returned */
	TupleDesc columns;	   /* with the extra ones */
	HeldShape *shape;
	bool by_time;
	const SortKey *keys;
	RowOrder *order;

	int64 count;
	int64 next; /* to be returned; -1 until reading begins */
	bool is_sorted;
	Held **rows;
	int64 capacity;

	MemoryContext sort_context;
	Tuplesortstate *sort; /* NULL while the rows are in memory */
	TupleTableSlot *input;
	TupleTableSlot *output;
};

/* The Spool is freed with the current memory context.  The keys must outlast it. */
Spool *
spool_create(TupleDesc columns, bool by_time, const SortKey *keys, int nkeys)
{
	Spool *spool = palloc0(sizeof(Spool));

	Assert(by_time || nkeys == 0);
	spool->context =
		AllocSetContextCreate(CurrentMemoryContext, "stream spool", ALLOCSET_START_SMALL_SIZES);
	spool->shape = held_shape(columns);
	spool->by_time = by_time;
	spool->keys = keys;
	spool->order = row_order_create(columns, keys, nkeys);
	for (int i = 0; i < NUM_EXTRA; i++)
		columns = key_add_column(columns, "extra", INT8OID);
	spool->columns = columns;
	spool_clear(spool);
	return spool;
}

const HeldShape *
spool_shape(const Spool *spool)
{
	return spool->shape;
}

int64
spool_count(const Spool *spool)
{
	return spool->count;
}

static int
memory_kb(void)
{
	return Min(setting_state_memory, MOST_MEMORY_KB);
}

static void
put_in_sort(Spool *spool, const Datum *values, const bool *nulls, int64 time, int64 note,
			int64 number)
{
	TupleTableSlot *slot = ExecClearTuple(spool->input);
	int ncolumns = spool->shape->ncolumns;

	memcpy(slot->tts_values, values, ncolumns * sizeof(Datum));
	memcpy(slot->tts_isnull, nulls, ncolumns * sizeof(bool));
	slot->tts_values[ncolumns + EXTRA_TIME] = Int64GetDatum(time);
	slot->tts_values[ncolumns + EXTRA_NOTE] = Int64GetDatum(note);
	slot->tts_values[ncolumns + EXTRA_NUMBER] = Int64GetDatum(number);
	memset(slot->tts_isnull + ncolumns, false, NUM_EXTRA);
	tuplesort_puttupleslot(spool->sort, ExecStoreVirtualTuple(slot));
}

static Tuplesortstate *
begin_sort(const Spool *spool)
{
	int ncolumns = spool->shape->ncolumns;
	int count = spool->by_time + spool->order->nkeys + 1;
	AttrNumber *attnums = palloc(count * sizeof(AttrNumber));
	Oid *operators = palloc(count * sizeof(Oid));
	Oid *collations = palloc(count * sizeof(Oid));
	bool *nulls_first = palloc(count * sizeof(bool));

	for (int i = 0; i < count; i++)
	{
		SortKey key = {ncolumns + (i == count - 1 ? EXTRA_NUMBER : EXTRA_TIME), Int8LessOperator};

		if (i > 0 && i < count - 1)
			key = spool->keys[i - 1];
		attnums[i] = (AttrNumber) (key.column + 1);
		operators[i] = key.opno;
		collations[i] = TupleDescAttr(spool->columns, key.column)->attcollation;
		nulls_first[i] = key.nulls_first;
	}
	return tuplesort_begin_heap(spool->columns, count, attnums, operators, collations, nulls_first,
								memory_kb(), NULL, TUPLESORT_RANDOMACCESS);
}

static void
overflow(Spool *spool)
{
	MemoryContext caller;

	spool->sort_context = AllocSetContextCreate(MemoryContextGetParent(spool->context),
												"stream spool sort", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(spool->sort_context);
	spool->sort = begin_sort(spool);
	spool->input = MakeSingleTupleTableSlot(spool->columns, &TTSOpsVirtual);
	spool->output = MakeSingleTupleTableSlot(spool->columns, &TTSOpsMinimalTuple);
	MemoryContextSwitchTo(caller);
	for (int64 i = 0; i < spool->count; i++)
	{
		const Held *row = spool->rows[i];

		put_in_sort(spool, row->values, held_nulls(spool->shape, row), row->time, row->note, i);
	}
	MemoryContextReset(spool->context);
}

/* Add a copy of a row.  Never call this within attempt_rows(), which would own a temporary file. */
void
spool_add(Spool *spool, const Datum *values, const bool *nulls, int64 time, int64 note)
{
	Held *row;

	Assert(spool->next < 0);
	if (spool->sort != NULL)
	{
		put_in_sort(spool, values, nulls, time, note, spool->count++);
		return;
	}
	if (spool->count == spool->capacity)
	{
		spool->capacity = Max(2 * spool->capacity, 16);
		spool->rows = spool->count == 0
						  ? MemoryContextAlloc(spool->context, spool->capacity * sizeof(Held *))
						  : repalloc(spool->rows, spool->capacity * sizeof(Held *));
	}
	row = spool->rows[spool->count++] =
		held_create(spool->shape, values, nulls, time, spool->context);
	row->note = note;
	if (spool->by_time && spool->is_sorted && spool->count > 1)
		spool->is_sorted = row_order_compare_held(spool->order, spool->shape,
												  spool->rows[spool->count - 2], row) <= 0;
	if (spool->context->mem_allocated / 1024 > (Size) memory_kb())
		overflow(spool);
}

void
spool_add_row(Spool *spool, const Batch *batch, int row, int64 time, int64 note)
{
	const HeldShape *shape = spool->shape;

	batch_get_row(batch, row, shape->ncolumns, shape->values, shape->nulls);
	spool_add(spool, shape->values, shape->nulls, time, note);
}

static int
compare_waiting(const void *left, const void *right, void *arg)
{
	const Spool *spool = arg;
	const Waiting *a = left;
	const Waiting *b = right;
	int order = row_order_compare_held(spool->order, spool->shape, a->row, b->row);

	return order != 0 ? order : (a->number > b->number) - (a->number < b->number);
}

static void
sort_in_memory(Spool *spool)
{
	Waiting *waiting = MemoryContextAlloc(spool->context, spool->count * sizeof(Waiting));

	for (int64 i = 0; i < spool->count; i++)
		waiting[i] = (Waiting){spool->rows[i], i};
	qsort_interruptible(waiting, spool->count, sizeof(Waiting), compare_waiting, spool);
	for (int64 i = 0; i < spool->count; i++)
		spool->rows[i] = waiting[i].row;
	spool->is_sorted = true;
}

/* End the adding if need be, and have spool_next() begin with the first row. */
void
spool_rewind(Spool *spool)
{
	if (spool->sort != NULL)
		(spool->next < 0 ? tuplesort_performsort : tuplesort_rescan)(spool->sort);
	else if (!spool->is_sorted)
		sort_in_memory(spool);
	spool->next = 0;
}

static int
read_sorted(Spool *spool, int limit)
{
	TupleTableSlot *slot = spool->output;
	const Datum *extra = slot->tts_values + spool->shape->ncolumns;
	int count = 0;

	MemoryContextReset(spool->context);
	spool->rows = MemoryContextAlloc(spool->context, limit * sizeof(Held *));
	while (count < limit && spool->context->mem_allocated < CACHE_STRIDE &&
		   tuplesort_gettupleslot(spool->sort, true, false, slot, NULL))
	{
		slot_getallattrs(slot);
		spool->rows[count] = held_create(spool->shape, slot->tts_values, slot->tts_isnull,
										 DatumGetInt64(extra[EXTRA_TIME]), spool->context);
		spool->rows[count++]->note = DatumGetInt64(extra[EXTRA_NOTE]);
	}
	return count;
}

/* Point *rows at up to so many further rows, which last until the next call.  0 at the end. */
int
spool_next(Spool *spool, int limit, Held ***rows)
{
	int count;

	if (spool->next < 0)
		spool_rewind(spool);
	count = (int) Min(limit, spool->count - spool->next);
	if (spool->sort != NULL && count > 0)
		count = read_sorted(spool, count);
	*rows = spool->rows + (spool->sort != NULL ? 0 : spool->next);
	spool->next += count;
	return count;
}

/* Drop all the rows.  This must be done before the transaction ends. */
void
spool_clear(Spool *spool)
{
	if (spool->sort != NULL)
	{
		tuplesort_end(spool->sort);
		MemoryContextDelete(spool->sort_context);
	}
	MemoryContextReset(spool->context);
	spool->sort = NULL;
	spool->rows = NULL;
	spool->count = spool->capacity = 0;
	spool->next = -1;
	spool->is_sorted = true;
}

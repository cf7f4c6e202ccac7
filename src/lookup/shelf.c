/*
 * shelf.c
 *	  Bytes and sorts that go to temporary files when they outgrow work_mem.
 *
 * The executor reads an overlay within attempt_rows(), where a State must not fetch.  So an overlay
 * is kept on Shelves: arrays of bytes, whose pages have a direct-mapped cache over a file.  The
 * file belongs to the shelf's memory context, and so outlasts the subtransaction that opened it.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"
#include "utils/wait_event.h"

#include "lookup/shelf.h"

#define PAGE_BYTES 8192
#define MOST_PAGES 8192

typedef struct CachedPage
{
	int64 number;
	bool is_dirty;
	char data[PAGE_BYTES];
} CachedPage;

struct Shelf
{
	MemoryContext context;
	int64 size;
	File file; /* 0 until a page is evicted */
	MemoryContextCallback release;
	uint32 mask;
	CachedPage *pages[FLEXIBLE_ARRAY_MEMBER];
};

struct Sorter
{
	MemoryContext context;
	Tuplesortstate *sort;
	TupleTableSlot *input;
	TupleTableSlot *output; /* NULL until the sort has been performed */
	StringInfoData middle;
	StringInfoData payload;
};

static void
close_file(void *arg)
{
	const Shelf *shelf = arg;

	if (shelf->file != 0)
		FileClose(shelf->file);
}

/* The shelf lasts as long as the current memory context. */
Shelf *
shelf_create(void)
{
	uint32 npages = 8;
	Shelf *shelf;

	while (npages < MOST_PAGES && 2 * npages * (PAGE_BYTES / 1024) <= (uint32) work_mem)
		npages *= 2;
	shelf = palloc0(offsetof(Shelf, pages) + npages * sizeof(CachedPage *));
	shelf->context = CurrentMemoryContext;
	shelf->mask = npages - 1;
	shelf->release = (MemoryContextCallback){.func = close_file, .arg = shelf};
	MemoryContextRegisterResetCallback(shelf->context, &shelf->release);
	return shelf;
}

static void
write_page(Shelf *shelf, CachedPage *page)
{
	if (shelf->file == 0)
		shelf->file = OpenTemporaryFile(true);
	if (FileWrite(shelf->file, page->data, PAGE_BYTES, (off_t) page->number * PAGE_BYTES,
				  WAIT_EVENT_BUFFILE_WRITE) != PAGE_BYTES)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", FilePathName(shelf->file)));
	page->is_dirty = false;
}

static CachedPage *
load_page(Shelf *shelf, int64 number)
{
	CachedPage **slot = &shelf->pages[number & shelf->mask];
	int size = 0;

	if (*slot == NULL)
		*slot = MemoryContextAllocZero(shelf->context, sizeof(CachedPage));
	if ((*slot)->is_dirty)
		write_page(shelf, *slot);
	(*slot)->number = -1;
	if (shelf->file != 0 &&
		(size = (int) FileRead(shelf->file, (*slot)->data, PAGE_BYTES, (off_t) number * PAGE_BYTES,
							   WAIT_EVENT_BUFFILE_READ)) < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read file \"%s\": %m", FilePathName(shelf->file)));
	memset((*slot)->data + size, 0, PAGE_BYTES - size);
	(*slot)->number = number;
	return *slot;
}

/* Copy bytes into "to" or, if that is NULL, out of "from". */
static inline void
transfer(Shelf *shelf, int64 offset, char *to, const char *from, Size size)
{
	Assert(offset >= 0 && offset + (int64) size <= shelf->size);
	for (Size done = 0, part; done < size; done += part)
	{
		int64 number = (int64) ((offset + done) / PAGE_BYTES);
		Size within = (offset + done) % PAGE_BYTES;
		CachedPage *page = shelf->pages[number & shelf->mask];

		if (unlikely(page == NULL || page->number != number))
			page = load_page(shelf, number);
		part = Min(size - done, PAGE_BYTES - within);
		if (to != NULL)
			memcpy(to + done, page->data + within, part);
		else
		{
			memcpy(page->data + within, from + done, part);
			page->is_dirty = true;
		}
	}
}

void
shelf_read(Shelf *shelf, int64 offset, void *data, Size size)
{
	transfer(shelf, offset, data, NULL, size);
}

void
shelf_write(Shelf *shelf, int64 offset, const void *data, Size size)
{
	transfer(shelf, offset, NULL, data, size);
}

int64
shelf_size(const Shelf *shelf)
{
	return shelf->size;
}

/* Add zeros, and return their offset. */
int64
shelf_extend(Shelf *shelf, int64 size)
{
	shelf->size += size;
	return shelf->size - size;
}

int64
shelf_append(Shelf *shelf, const void *data, Size size)
{
	int64 offset = shelf_extend(shelf, (int64) size);

	shelf_write(shelf, offset, data, size);
	return offset;
}

/*
 * The shelf has records of one size, in the order of the bigint that each begins with.  Read the
 * last in which that is at most "key", or return false.
 */
bool
shelf_find_last(Shelf *shelf, int64 key, void *record, Size size)
{
	int64 low = 0;
	int64 high = shelf->size / (int64) size;

	while (low < high)
	{
		int64 middle = low + (high - low) / 2;
		int64 found = 0;

		shelf_read(shelf, middle * (int64) size, &found, sizeof(found));
		if (found <= key)
			low = middle + 1;
		else
			high = middle;
	}
	if (low > 0)
		shelf_read(shelf, (low - 1) * (int64) size, record, size);
	return low > 0;
}

Sorter *
sorter_begin(void)
{
	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "stream sorter", ALLOCSET_DEFAULT_SIZES));
	Sorter *sorter = palloc0(sizeof(Sorter));
	TupleDesc columns = CreateTemplateTupleDesc(4);

	sorter->context = CurrentMemoryContext;
	for (AttrNumber i = 1; i <= 4; i++)
		TupleDescInitEntry(columns, i, NULL, i % 2 == 1 ? INT8OID : BYTEAOID, -1, 0);
	sorter->sort = tuplesort_begin_heap(
		columns, 3, (AttrNumber[]){1, 2, 3},
		(Oid[]){Int8LessOperator, ByteaLessOperator, Int8LessOperator}, (Oid[3]){InvalidOid},
		(bool[3]){false}, work_mem, NULL, TUPLESORT_NONE);
	sorter->input = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
	initStringInfo(&sorter->middle);
	initStringInfo(&sorter->payload);
	MemoryContextSwitchTo(caller);
	return sorter;
}

static Datum
wrap_bytes(StringInfo buffer, ByteReader bytes)
{
	buffer->len = VARHDRSZ;
	if (!bytes_done(&bytes))
		bytes_put(buffer, bytes.next, (int) (bytes.end - bytes.next));
	return bytes_finish(buffer);
}

static ByteReader
unwrap_bytes(Datum value)
{
	const char *data = VARDATA_ANY(DatumGetPointer(value));

	return (ByteReader){data, data + VARSIZE_ANY_EXHDR(DatumGetPointer(value))};
}

void
sorter_put(Sorter *sorter, SortItem item)
{
	TupleTableSlot *slot = ExecClearTuple(sorter->input);

	Assert(sorter->output == NULL);
	CHECK_FOR_INTERRUPTS();
	slot->tts_values[0] = Int64GetDatum(item.major);
	slot->tts_values[1] = wrap_bytes(&sorter->middle, item.middle);
	slot->tts_values[2] = Int64GetDatum(item.minor);
	slot->tts_values[3] = wrap_bytes(&sorter->payload, item.payload);
	memset(slot->tts_isnull, false, 4 * sizeof(bool));
	tuplesort_puttupleslot(sorter->sort, ExecStoreVirtualTuple(slot));
}

/* The item's bytes last until the next call. */
bool
sorter_next(Sorter *sorter, SortItem *item)
{
	const Datum *values;

	CHECK_FOR_INTERRUPTS();
	if (sorter->output == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(sorter->context);

		tuplesort_performsort(sorter->sort);
		sorter->output =
			MakeSingleTupleTableSlot(sorter->input->tts_tupleDescriptor, &TTSOpsMinimalTuple);
		MemoryContextSwitchTo(caller);
	}
	if (!tuplesort_gettupleslot(sorter->sort, true, false, sorter->output, NULL))
		return false;
	slot_getallattrs(sorter->output);
	values = sorter->output->tts_values;
	*item = (SortItem){DatumGetInt64(values[0]), unwrap_bytes(values[1]), DatumGetInt64(values[2]),
					   unwrap_bytes(values[3])};
	return true;
}

void
sorter_end(Sorter *sorter)
{
	tuplesort_end(sorter->sort);
	MemoryContextDelete(sorter->context);
}

/*
 * memtable.h
 *	  The records of one part that are not yet in a run.
 */
#ifndef STREAM_MEMTABLE_H
#define STREAM_MEMTABLE_H

#include "store/record.h"

typedef struct MemtableItem
{
	Address at;
	uint32 offset; /* of the body in the log, so the newer record has the greater */
	uint32 size;
} MemtableItem;

/* All zeros, but for the context, is an empty one. */
typedef struct Memtable
{
	MemoryContext context;
	StringInfoData log; /* all that has been done to it, in the form that the tail stores */
	MemtableItem *items;
	int count;
	int capacity;
	int sorted; /* so many items are in order */
} Memtable;

extern StringInfo memtable_begin(Memtable *self, Address at);
extern void memtable_end_key(Memtable *self, bool is_removal);
extern void memtable_end(Memtable *self);
extern void memtable_drop(Memtable *self, TimestampTz through);
extern bool memtable_redo(Memtable *self, ByteReader *log, TimestampTz *dropped);
extern void memtable_clear(Memtable *self);

extern void memtable_sort_items(MemtableItem *items, int count);
extern int memtable_seek(Memtable *self, Address at);
extern void memtable_search(Memtable *self, const HashSearch *search);

/* Forget all the records, but keep their memory. */
static inline void
memtable_rewind(Memtable *self)
{
	self->log.len = self->count = self->sorted = 0;
}

static inline Size
memtable_bytes(const Memtable *self)
{
	return self->log.len + self->count * sizeof(MemtableItem);
}

static inline Record
memtable_record(const Memtable *self, int index)
{
	const MemtableItem *item = &self->items[index];
	const char *body = self->log.data + item->offset;

	return (Record){item->at, {body, body + item->size}};
}

#endif

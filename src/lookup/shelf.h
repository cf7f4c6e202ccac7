/*
 * shelf.h
 *	  Bytes and sorts that go to temporary files when they outgrow work_mem.
 */
#ifndef STREAM_LOOKUP_SHELF_H
#define STREAM_LOOKUP_SHELF_H

#include "codec/bytes.h"

typedef struct Shelf Shelf;
typedef struct Sorter Sorter;

/* Items are sorted by all their fields but the last. */
typedef struct SortItem
{
	int64 major;
	ByteReader middle;
	int64 minor;
	ByteReader payload;
} SortItem;

extern Shelf *shelf_create(void);
extern int64 shelf_size(const Shelf *shelf);
extern int64 shelf_extend(Shelf *shelf, int64 size);
extern int64 shelf_append(Shelf *shelf, const void *data, Size size);
extern void shelf_read(Shelf *shelf, int64 offset, void *data, Size size);
extern void shelf_write(Shelf *shelf, int64 offset, const void *data, Size size);
extern bool shelf_find_last(Shelf *shelf, int64 key, void *record, Size size);

extern Sorter *sorter_begin(void);
extern void sorter_put(Sorter *sorter, SortItem item);
extern bool sorter_next(Sorter *sorter, SortItem *item);
extern void sorter_end(Sorter *sorter);

#endif

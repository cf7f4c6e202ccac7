/*
 * item.h
 *	  Values that a sketch keeps whole, as bytes.
 */
#ifndef STREAM_SKETCH_ITEM_H
#define STREAM_SKETCH_ITEM_H

#include "codec/value.h"

typedef struct SketchItem
{
	char *data;
	int size;
	bool owned; /* "data" is a chunk of its own, not part of something larger */
} SketchItem;

/* A type, and what has been looked up so far to convert its values */
typedef struct ItemType
{
	Oid oid; /* with domains resolved */
	MemoryContext context;
	ValueCodec *codec;
	FmgrInfo *to_jsonb;
} ItemType;

extern ItemType *item_type(Oid type, MemoryContext context);

extern SketchItem item_encode(ItemType *type, Datum value);
extern Datum item_decode(ItemType *type, SketchItem item);

extern SketchItem item_json(ItemType *type, Datum value);
extern Datum item_parse_json(SketchItem item);

static inline SketchItem
item_borrow(void *data, int size)
{
	return (SketchItem){data, size, false};
}

static inline SketchItem
item_copy(SketchItem item, MemoryContext context)
{
	return (SketchItem){memcpy(MemoryContextAlloc(context, item.size), item.data, item.size),
						item.size, true};
}

static inline void
item_free(SketchItem item)
{
	if (item.owned)
		pfree(item.data);
}

static inline bool
item_equal(SketchItem a, SketchItem b)
{
	return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

#endif

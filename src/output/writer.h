/*
 * writer.h
 *	  Writing a view's table.
 */
#ifndef STREAM_OUTPUT_WRITER_H
#define STREAM_OUTPUT_WRITER_H

#include "executor/tuptable.h"

/* The trigger that keeps everyone else from writing the table */
#define GUARD_TRIGGER "stream_guard"

typedef struct Writer Writer;

/* A unique index of the table */
typedef struct WriterKey
{
	Oid index;
	TupleDesc columns;
	struct IndexInfo *info;
} WriterKey;

extern Writer *writer_begin(Oid table, int ncolumns);
extern void writer_insert(Writer *writer, TupleTableSlot **slots, int count);
extern ItemPointerData writer_locate(Writer *writer, TupleTableSlot *slot);
extern TupleTableSlot *writer_fetch(Writer *writer, ItemPointerData location);
extern void writer_update(Writer *writer, TupleTableSlot *slot, ItemPointer location);
extern void writer_delete(Writer *writer);
extern void writer_end(Writer *writer);

extern bool writer_has_keys(Oid table);
extern List *writer_keys(const Writer *writer);
extern bool writer_form_key(Writer *writer, const WriterKey *key, TupleTableSlot *slot,
							Datum *values, bool *nulls);

extern bool writer_is_writing(Oid table);

#endif

/*
 * dedup.h
 *	  What a producer does about a stream's key.
 */
#ifndef STREAM_INGEST_DEDUP_H
#define STREAM_INGEST_DEDUP_H

#include "nodes/execnodes.h"

#include "catalog/streamdef.h"

/* One statement's dealings with a stream that has a key */
typedef struct Dedup Dedup;

/* Appends an event that is no duplicate.  Returns false if it sheds the event instead. */
typedef bool (*AppendFunction)(void *arg, StringInfo row, TimestampTz time);

extern Dedup *dedup_begin(const StreamDef *stream, Relation rel, const ModifyTableState *node,
						  AppendFunction append, void *arg);
extern bool dedup_insert(Dedup *self, EState *estate, const TupleTableSlot *slot, StringInfo row,
						 TimestampTz time);
extern int64 dedup_end(Dedup *self);

#endif

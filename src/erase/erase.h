/*
 * erase.h
 *	  DELETE and TRUNCATE on a stream.  log/README.md has the algorithm.
 */
#ifndef STREAM_ERASE_ERASE_H
#define STREAM_ERASE_ERASE_H

#include "foreign/fdwapi.h"

#include "catalog/streamdef.h"

/* delete.c */
extern void erase_delete_routines(FdwRoutine *routines);
extern void erase_begin_delete(ModifyTableState *node, ResultRelInfo *result);

/* truncate.c */
extern void erase_truncate_routines(FdwRoutine *routines);

/* views.c */
extern List *erase_lock_views(int64 stream);
extern void erase_from_views(const StreamDef *stream, List *views, TimestampTz from);

/* rejects.c */
typedef struct RejectIndex RejectIndex;

extern RejectIndex *erase_index_rejects(Relation stream);
extern void erase_rejects_of(const RejectIndex *index, const TupleTableSlot *event);
extern void erase_messages_of_calls(const RejectIndex *index);

#endif

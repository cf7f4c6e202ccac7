/*
 * keys.h
 *	  The keys that a stream remembers, in stream_catalog.key.  README.md has the algorithm.
 */
#ifndef STREAM_KEY_KEYS_H
#define STREAM_KEY_KEYS_H

#include "catalog/streamdef.h"
#include "log/cut.h"
#include "log/event.h"

/* One statement's access to the keys of one stream */
typedef struct Keys Keys;

extern Keys *keys_open(const StreamDef *stream, bool skips);
extern void keys_close(Keys *keys);

/* For producers */
extern bool keys_take(Keys *keys, const bytea *digest);
extern void keys_give_back(Keys *keys);
extern bool keys_take_batch(Keys *keys, bytea *const *digests, int count, bool *was_free);

/* For events that are in the log.  The transaction is the one that wrote the event. */
extern bool keys_take_event(Keys *keys, const LogTransaction *transaction, const Event *event);
extern void keys_free_event(Keys *keys, int64 era, int64 xid, const TupleTableSlot *event);
extern void keys_free_all(int64 source);

extern char *keys_describe(const StreamDef *stream, ByteReader row);
extern int64 keys_own_writer(void);
extern void keys_seek(TableScan *scan, int64 source, const bytea *digest, StrategyNumber strategy);
extern bool keys_delete_row(Relation table, ItemPointer place, bool wait);

#endif

/*
 * store.h
 *	  Keeping operator state in stream_catalog.state.
 */
#ifndef STREAM_STATE_STORE_H
#define STREAM_STATE_STORE_H

#include "state/sink.h"
#include "state/state.h"

/* The chunk, and what is allocated in the current context, last only for the call. */
typedef void (*ChunkVisitor)(void *arg, TimestampTz section, int64 number, ByteReader chunk);

extern void store_read(int64 view, int id, ChunkVisitor visit, void *arg);
extern void store_load(State *state, int64 view, int id);
extern void store_save(State *state, Sink *sink);

#endif

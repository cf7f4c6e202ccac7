/*
 * store.h
 *	  Keeping operator state in stream_catalog.state.
 */
#ifndef STREAM_STATE_STORE_H
#define STREAM_STATE_STORE_H

#include "state/state.h"

extern void store_load(State *state, int64 view, int id);
extern void store_save(State *state, int64 view);

#endif

/*
 * sweep.h
 *	  Deleting the rows of expired keys.
 */
#ifndef STREAM_KEY_SWEEP_H
#define STREAM_KEY_SWEEP_H

#include "catalog/streamdef.h"

extern TimestampTz key_sweep_stream(int64 source, Oid relid, int64 dedup_for);
extern bool key_sweep_dropped(int64 source);

#endif

/*
 * duplicates.h
 *	  Counting the events that a stream has skipped.
 */
#ifndef STREAM_KEY_DUPLICATES_H
#define STREAM_KEY_DUPLICATES_H

#include "utils/snapshot.h"

extern void duplicates_add(int64 source, int64 events);
extern int64 duplicates_total(int64 source, Snapshot snapshot);
extern bool duplicates_fold(int64 source);

#endif

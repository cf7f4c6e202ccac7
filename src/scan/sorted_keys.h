/*
 * sorted_keys.h
 *	  A sorted array of integers, in memory or in a temporary file.
 */
#ifndef STREAM_SCAN_SORTED_KEYS_H
#define STREAM_SCAN_SORTED_KEYS_H

#include "utils/tuplesort.h"

typedef struct SortedKeys SortedKeys;

extern SortedKeys *sorted_keys_create(Tuplesortstate *sort, int64 count, MemoryContext context);
extern int64 sorted_keys_search(SortedKeys *self, int64 key);
extern bool sorted_keys_get(SortedKeys *self, int64 position, int64 *key);

#endif

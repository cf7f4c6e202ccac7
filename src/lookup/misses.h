/*
 * misses.h
 *	  Telling the events whose key has no row from those that a condition has filtered out.
 */
#ifndef STREAM_LOOKUP_MISSES_H
#define STREAM_LOOKUP_MISSES_H

#include "nodes/parsenodes.h"

#define MAX_WAKE_KEYS 3

/* Of a table's changes, only a new row with an event's value in this column can match the event. */
typedef struct WakeKey
{
	Oid table;
	AttrNumber column;
	Oid hash_function; /* for the column */
	Oid collation;
} WakeKey;

typedef struct MissPlan
{
	/* For each input row that misses: its number, and the hash of its value for each WakeKey */
	Query *query;
	int nkeys;
	WakeKey keys[MAX_WAKE_KEYS];
	uint64 signature; /* differs if the hashes would */
} MissPlan;

extern MissPlan *misses_plan(const Query *lookup);

#endif

/*
 * matcher.h
 *	  Following all the ways in which a pattern may yet match, row by row.
 */
#ifndef STREAM_PATTERN_MATCHER_H
#define STREAM_PATTERN_MATCHER_H

#include "codec/bytes.h"
#include "pattern/mapping.h"

#define MAX_PARTIAL_MATCHES 10000

#define ALL_ROWS PG_INT64_MAX

/* What the conditions can tell about the rows that a variable has taken earlier */
typedef struct Recollection
{
	bool first; /* which was the first */
	int64 last; /* which were the last so many, or ALL_ROWS */
} Recollection;

typedef struct MatchRules
{
	const Automaton *automaton;
	Recollection *recalled; /* by variable */
	bool *looks_back;		/* by variable: does its condition depend on the mapping? */
	bool start_matters;		/* to a condition, or to a deadline */
	bool disjoint;			/* matches do not overlap */
} MatchRules;

/* A partial match that waits at a position, or a match that waits at ACCEPT */
typedef struct Thread
{
	Mapping mapping;
	int position;
} Thread;

/* Those of a partition, by their first row and then by preference.  It starts as zeros. */
typedef struct Threads
{
	Thread *items;
	int count;
	int capacity;
} Threads;

/* Does the last row of a mapping satisfy the condition of its variable? */
typedef bool (*RowTest)(void *arg, const Mapping *mapping);

typedef struct Matcher Matcher;

extern Matcher *matcher_create(const MatchRules *rules, RowTest test, void *arg);
extern void matcher_step(Matcher *matcher, Threads *threads, int64 row, MemoryContext context);

extern void threads_drop(Threads *threads, int count);
extern void threads_release(Threads *threads);
extern void threads_encode(const Threads *threads, StringInfo out);
extern void threads_decode(Threads *threads, const Automaton *automaton, ByteReader *in,
						   MemoryContext context);

#endif

/*
 * predicate_index.h
 *	  Finding the views that an event can affect, through an index of their conditions.
 */
#ifndef STREAM_MULTIQUERY_PREDICATE_INDEX_H
#define STREAM_MULTIQUERY_PREDICATE_INDEX_H

#include "utils/sortsupport.h"

#include "plan/plan.h"
#include "synopsis/matched.h"

typedef struct Edge
{
	bool present; /* if not, there is no bound on this side */
	bool inclusive;
	Datum value;
} Edge;

typedef struct Stretch
{
	Edge low;
	Edge high;
} Stretch;

/* A column's value is not NULL, and lies in one of some stretches, which are in order and apart. */
typedef struct ColumnTest
{
	int column;
	Oid less; /* the operator that orders them */
	Oid collation;
	SortSupportData order;
	bool points; /* each stretch is one value */
	int count;
	Stretch *stretches;
} ColumnTest;

/* One view's condition in the index, and the events that have met it */
typedef struct PredicateEntry
{
	List *tests; /* an event that fails one cannot matter; the first is the one indexed */
	MatchedEvents matched;
	bool by_arrival;  /* its events are kept under their arrival time */
	bool collecting;  /* predicate_index_dispatch is to add to "matched" */
	int64 next_event; /* it has had those before this ordinal */
	int64 matches;	  /* added since the caller last zeroed this */
} PredicateEntry;

typedef struct PredicateIndex PredicateIndex;

/* predicate.c */
extern List *predicate_find_tests(const ViewPlan *plan);
extern bool predicate_passes(ColumnTest *test, Datum value);

/* predicate_index.c */
extern PredicateIndex *predicate_index_build(const StreamDef *stream, List *entries);
extern int64 predicate_index_dispatch(PredicateIndex *index, const Event *events, int count,
									  TimestampTz arrival);

static inline int
predicate_compare(ColumnTest *test, Datum a, Datum b)
{
	return test->order.comparator(a, b, &test->order);
}

#endif

/*
 * exchange.h
 *	  A segment of a view that helpers run, as their leader sees it.
 */
#ifndef STREAM_PARALLEL_EXCHANGE_H
#define STREAM_PARALLEL_EXCHANGE_H

#include "parallel/protocol.h"
#include "settings.h"

/* The operator that takes one source's rows to the helpers */
typedef struct Inlet
{
	Operator base;
	struct Exchange *exchange;
	int input;
	List *key; /* the source's columns by which rows are divided; NIL if there is no core */

	/* The ordinals of events that have been rejected, or NULL: see results.c */
	HTAB *rejected;
	int64 last_first; /* the ordinal of the last batch's first event */
} Inlet;

/* What the leader knows of one helper's part */
typedef struct HelperShare
{
	Moment moment;	/* the last that it was told */
	Watermark mark; /* the last that has passed through it */
} HelperShare;

typedef struct Exchange
{
	Dataflow *dataflow;
	Lease lease;
	uint64 generation; /* of the crew */
	MemoryContextCallback on_delete;
	MemoryContext scratch; /* for one result */
	Bitmapset *nodes;
	Operator *top;
	Inlet *inlets[2];
	int nhelpers;
	HelperShare shares[MAX_PARALLEL_WORKERS];
	uint8 helper_of[NUM_SHARDS];
	int next_helper; /* for the next call that any may take */

	int64 unanswered;	  /* calls */
	StringInfoData order; /* without a core: the helpers of those calls, from the cursor on */
	uint64 step;		  /* the last in which the helpers have had a call */
	bool needs_flush;	  /* they have had a call since the last flush */
	bool knows_due;
	TimestampTz due;
	Watermark mark; /* the last that was passed on */
	int64 written;	/* bytes of chunks, in this step */
} Exchange;

/* exchange.c */
extern bool exchange_can_begin(const Dataflow *dataflow, const Segment *segment, bool at_rest);
extern Exchange *exchange_begin(Dataflow *dataflow, Oid definition, const Segment *segment,
								int nhelpers);
extern bool exchange_has_helpers(const Exchange *self);
extern void exchange_finish_step(Exchange *self);

/* results.c */
extern bool results_take(Exchange *self);
extern void results_await(Exchange *self);

#endif

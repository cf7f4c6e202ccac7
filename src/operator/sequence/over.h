/*
 * over.h
 *	  Window functions over a stream in time order: a partition, and its frames.
 */
#ifndef STREAM_OPERATOR_SEQUENCE_OVER_H
#define STREAM_OPERATOR_SEQUENCE_OVER_H

#include "dataflow/row_order.h"
#include "state/queue.h"
#include "state/timer.h"

/* The rows that one function now covers, by their numbers */
typedef struct Frame
{
	int64 tail;
	int64 head;
} Frame;

/* The accumulators' states follow the frames. */
typedef struct Sequence
{
	Queue rows;
	Queue first; /* the first row ever, if a function needs it */
	int64 done;	 /* the rows before this have been computed */
	int64 shown; /* and before this emitted */
	Frame frames[FLEXIBLE_ARRAY_MEMBER];
} Sequence;

typedef struct Frames
{
	const OverNode *plan;
	int count;
	int size; /* of a Sequence */
	HeldShape *shape;
	RowOrder *order;
	Accumulator *accumulators; /* by function; unused for those that are no aggregates */
	Datum **arguments;		   /* for them to read one row through */
	bool **argument_nulls;
	bool can_fail;
	bool has_peers; /* a row's result depends on the others that have its time */
	int64 reach;	/* how long a row can matter, or OVER_UNBOUNDED */
} Frames;

extern const PayloadMethods sequence_methods; /* their owner is the Frames */

extern Frames *frames_create(const OverNode *plan);
extern void frames_accumulate(Frames *frames, Sequence *sequence, int index, int64 number,
							  int32 weight, StateTable *table);
extern void frames_compute(Frames *frames, Sequence *sequence, int64 number, Datum *results,
						   bool *nulls, StateTable *table);
extern void frames_look_ahead(const Frames *frames, const Sequence *sequence, int64 number,
							  int64 known, Datum *results, bool *nulls);
extern void frames_trim(const Frames *frames, Sequence *sequence);

#endif

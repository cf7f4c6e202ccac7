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

/*
 * Where rows are revised, a row's note is a serial number that is unique in its partition, and
 * these.
 */
#define SEQUENCE_SHOWN 0x01	 /* it has been emitted, with the results that it is stored with */
#define SEQUENCE_FAILED 0x02 /* its functions could not be computed */
#define SEQUENCE_FLAG_BITS 2

/* For Sequence.done: rows have moved under the frames, and rewind_frames() is needed */
#define NOT_POSITIONED (-1)

/* The accumulators' states follow the frames. */
typedef struct Sequence
{
	Queue rows;
	Queue first; /* the first row ever, if it has been dropped and a function needs it */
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

	/* Only where rows are revised.  Their last column is then a checkpoint, if "carries" is set. */
	bool revises;
	int64 reach_rows; /* a row is in the frames of no more rows after it than this, */
	int64 reach_time; /* or none that are more than this later, */
	bool carries;	  /* but for the frames that have all the rows so far */
	bool may_trim;	  /* a checkpoint has all that those need of the earlier rows */
	bool *reversible; /* by function: can its aggregate take and give up any row? */
} Frames;

extern const PayloadMethods sequence_methods; /* their owner is the Frames */

extern Frames *frames_create(const OverNode *plan);
extern void frames_accumulate(Frames *frames, Sequence *sequence, int index, int64 number,
							  int32 weight, StateTable *table);
extern void frames_compute(Frames *frames, Sequence *sequence, Held *row, int64 number,
						   Datum *results, bool *nulls, StateTable *table);
extern void frames_look_ahead(const Frames *frames, const Sequence *sequence, int64 number,
							  int64 known, Datum *results, bool *nulls);
extern int64 frames_first_needed(const Frames *frames, const Sequence *sequence);
extern void frames_drop(const Frames *frames, Sequence *sequence, int64 first, StateTable *table);
extern int64 frames_edge_in_days(const Queue *rows, int64 number, int64 back, int days);

/* rewind.c */
extern bool rewind_wants_checkpoint(const Frames *frames, const Held *row);
extern Datum rewind_make_checkpoint(Frames *frames, Sequence *sequence, int64 number);
extern int64 rewind_find_checkpoint(const Frames *frames, const Sequence *sequence, int64 number);
extern void rewind_frames(Frames *frames, Sequence *sequence, int64 number, StateTable *table);
extern void rewind_note_change(Frames *frames, Sequence *sequence, int64 number, int32 weight,
							   StateTable *table);

static inline const OverFunction *
frames_function(const Frames *frames, int index)
{
	return list_nth(frames->plan->functions, index);
}

/* The time or the number that lies some way back from a row's */
static inline int64
frames_edge(const Queue *rows, bool by_range, int64 number, int64 back, int days)
{
	if (days != 0)
		return frames_edge_in_days(rows, number, back, days);
	return (by_range ? queue_at(rows, number)->time : number) - back;
}

static inline const Held *
frames_first_row(const Sequence *sequence)
{
	return queue_at(queue_is_empty(&sequence->first) ? &sequence->rows : &sequence->first, 0);
}

static inline int64
sequence_serial(const Held *row)
{
	return row->note >> SEQUENCE_FLAG_BITS;
}

#endif

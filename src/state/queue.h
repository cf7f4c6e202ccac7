/*
 * queue.h
 *	  Rows that an operator holds for one key, in time order.
 *
 * A queue lies in the payload of a state entry, and starts as zeros.  Its rows
 * have numbers that go on rising as the oldest are dropped.  A step stores only
 * the rows that are new or have changed.
 */
#ifndef STREAM_STATE_QUEUE_H
#define STREAM_STATE_QUEUE_H

#include "state/batch.h"

/* The NULL flags follow the values, and then what those point to. */
typedef struct Held
{
	TimestampTz time;
	int64 note; /* the operator's own; it is stored */
	Datum values[FLEXIBLE_ARRAY_MEMBER];
} Held;

typedef struct HeldShape
{
	int ncolumns;
	KeyColumn *types;
	RowCodec *codec;
	bool by_value;
	Datum *values; /* one row, for anyone to use */
	bool *nulls;
} HeldShape;

typedef struct Queue
{
	Held **rows; /* a ring */
	int64 capacity;
	int64 first;
	int64 next;
	int64 saved; /* the rows before this are stored as they are */
} Queue;

extern HeldShape *held_shape(TupleDesc columns);
extern Held *held_create(const HeldShape *shape, const Datum *values, const bool *nulls,
						 TimestampTz time, MemoryContext context);
extern Held *held_from_batch(const HeldShape *shape, const Batch *batch, int row, TimestampTz time,
							 MemoryContext context);

extern void queue_insert(Queue *queue, Held *row, MemoryContext context);
extern int64 queue_search(const Queue *queue, TimestampTz time);
extern void queue_drop(Queue *queue, int64 first);
extern void queue_release(Queue *queue);
extern void queue_encode(Queue *queue, const HeldShape *shape, bool whole, StringInfo out);
extern void queue_decode(Queue *queue, const HeldShape *shape, ByteReader *in,
						 MemoryContext context);

static inline bool *
held_nulls(const HeldShape *shape, const Held *row)
{
	return (bool *) (row->values + shape->ncolumns);
}

static inline Held **
queue_slot(const Queue *queue, int64 number)
{
	return &queue->rows[number & (queue->capacity - 1)];
}

static inline Held *
queue_at(const Queue *queue, int64 number)
{
	return *queue_slot(queue, number);
}

static inline bool
queue_is_empty(const Queue *queue)
{
	return queue->first == queue->next;
}

static inline void
queue_prefetch_slot(const Queue *queue, bool newest)
{
	if (!queue_is_empty(queue))
		state_prefetch(queue_slot(queue, newest ? queue->next - 1 : queue->first));
}

/* Prefetch what dropping the oldest row reads: the row, its chunk header, and the next row. */
static inline void
queue_prefetch_oldest(const Queue *queue)
{
	if (!queue_is_empty(queue))
		state_prefetch((const char *) queue_at(queue, queue->first) - 1);
	for (int64 number = queue->first; number < Min(queue->first + 2, queue->next); number++)
		state_prefetch(queue_at(queue, number));
}

/* Have the next save store a row again, because it was changed in place or replaced. */
static inline void
queue_touch(Queue *queue, int64 number)
{
	queue->saved = Min(queue->saved, number);
}

#endif

/*
 * queue.h
 *	  Rows that an operator holds for one key, in time order.
 *
 * A queue is a RowList whose rows have numbers, which go on rising as the oldest are dropped.
 */
#ifndef STREAM_QUEUE_H
#define STREAM_QUEUE_H

#include "state/rows.h"

typedef struct Queue
{
	RowList rows;
	int64 first;
	int64 next;
} Queue;

static inline Held *
queue_at(const Queue *queue, int64 number)
{
	return rows_at(&queue->rows, number - queue->first);
}

/* A row whose note the caller is about to change */
static inline Held *
queue_touch(Queue *queue, int64 number)
{
	return rows_touch(&queue->rows, number - queue->first);
}

static inline bool
queue_is_empty(const Queue *queue)
{
	return queue->first == queue->next;
}

/* The number of the first row at or after a time, or else queue->next */
static inline int64
queue_search(const Queue *queue, TimestampTz time)
{
	return queue->first + rows_search(&queue->rows, time);
}

/* Insert a row after all those with the same time or an earlier one.  Returns its number. */
static inline int64
queue_insert(Queue *queue, Held *row, const HeldShape *shape, StateTable *table)
{
	bool is_last = queue_is_empty(queue) || rows_last(&queue->rows)->time <= row->time;
	int64 index = is_last ? rows_count(&queue->rows) : rows_search(&queue->rows, row->time + 1);

	rows_insert(&queue->rows, index, row, shape, table);
	queue->next++;
	return queue->first + index;
}

/* Remove a row for the caller to free.  The numbers of those after it fall by one. */
static inline Held *
queue_take(Queue *queue, int64 number)
{
	queue->next--;
	return rows_take(&queue->rows, number - queue->first);
}

static inline void
queue_unload_before(Queue *queue, int64 number)
{
	rows_unload_before(&queue->rows, number - queue->first);
}

/* Free the rows before a number. */
static inline void
queue_drop(Queue *queue, int64 first)
{
	first = Min(first, queue->next);
	if (first <= queue->first)
		return;
	rows_drop(&queue->rows, first - queue->first);
	queue->first = first;
}

/* Free the rows before a time.  Those are mostly one or none, which needs no search. */
static inline void
queue_drop_before(Queue *queue, TimestampTz time)
{
	int64 number = queue->first;

	while (number < Min(queue->first + 2, queue->next) && queue_at(queue, number)->time < time)
		number++;
	queue_drop(queue, number < queue->first + 2 ? number : queue_search(queue, time));
}

static inline void
queue_encode(Queue *queue, const HeldShape *shape, StringInfo out)
{
	bytes_put_uint(out, queue->first);
	rows_encode(&queue->rows, shape, out);
}

static inline void
queue_decode(Queue *queue, const HeldShape *shape, ByteReader *in, StateTable *table)
{
	queue->first = (int64) bytes_get_uint(in);
	rows_decode(&queue->rows, shape, in, table);
	queue->next = queue->first + rows_count(&queue->rows);
}

#endif

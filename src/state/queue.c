/*
 * queue.c
 *	  Rows that an operator holds for one key, in time order.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/datum.h"

#include "state/queue.h"

HeldShape *
held_shape(TupleDesc columns)
{
	HeldShape *shape = palloc(sizeof(HeldShape));

	shape->ncolumns = columns->natts;
	shape->types = key_columns(columns, MATCH_IDENTICAL);
	shape->codec = row_codec_for(columns);
	shape->values = palloc0(columns->natts * sizeof(Datum));
	shape->nulls = palloc0(columns->natts * sizeof(bool));
	shape->by_value = true;
	for (int i = 0; i < columns->natts; i++)
		shape->by_value &= shape->types[i].typbyval;
	return shape;
}

/* A copy of a row in one piece, which pfree frees */
Held *
held_create(const HeldShape *shape, const Datum *values, const bool *nulls, TimestampTz time,
			MemoryContext context)
{
	Size fixed =
		MAXALIGN(offsetof(Held, values) + shape->ncolumns * (sizeof(Datum) + sizeof(bool)));
	Datum *plain = shape->by_value ? NULL : palloc(shape->ncolumns * sizeof(Datum));
	Size size = fixed;
	Held *row;
	char *place;

	for (int i = 0; plain != NULL && i < shape->ncolumns; i++)
	{
		const KeyColumn *type = &shape->types[i];

		if (nulls[i] || type->typbyval)
			continue;
		plain[i] =
			type->typlen == -1 ? PointerGetDatum(PG_DETOAST_DATUM_PACKED(values[i])) : values[i];
		size += MAXALIGN(datumGetSize(plain[i], false, type->typlen));
	}

	row = MemoryContextAlloc(context, size);
	row->time = time;
	row->note = 0;
	place = (char *) row + fixed;
	for (int i = 0; i < shape->ncolumns; i++)
	{
		held_nulls(shape, row)[i] = nulls[i];
		row->values[i] = values[i];
		if (plain == NULL || nulls[i] || shape->types[i].typbyval)
			continue;
		size = datumGetSize(plain[i], false, shape->types[i].typlen);
		row->values[i] = PointerGetDatum(memcpy(place, DatumGetPointer(plain[i]), size));
		place += MAXALIGN(size);
	}
	if (plain != NULL)
		pfree(plain);
	return row;
}

Held *
held_from_batch(const HeldShape *shape, const Batch *batch, int row, TimestampTz time,
				MemoryContext context)
{
	batch_get_row(batch, row, shape->ncolumns, shape->values, shape->nulls);
	return held_create(shape, shape->values, shape->nulls, time, context);
}

static void
grow(Queue *queue, MemoryContext context)
{
	Queue old = *queue;

	queue->capacity = Max(2 * old.capacity, 2);
	queue->rows = MemoryContextAllocHuge(context, queue->capacity * sizeof(Held *));
	for (int64 number = old.first; number < old.next; number++)
		*queue_slot(queue, number) = queue_at(&old, number);
	if (old.rows != NULL)
		pfree(old.rows);
}

/* Insert a row after all those with the same time or an earlier one.  The queue then owns it. */
void
queue_insert(Queue *queue, Held *row, MemoryContext context)
{
	int64 number = queue->next;

	if (queue->next - queue->first == queue->capacity)
		grow(queue, context);
	for (queue->next++; number > queue->first && queue_at(queue, number - 1)->time > row->time;
		 number--)
		*queue_slot(queue, number) = queue_at(queue, number - 1);
	*queue_slot(queue, number) = row;
	queue_touch(queue, number);
}

/* The number of the first row at or after a time, or else queue->next */
int64
queue_search(const Queue *queue, TimestampTz time)
{
	int64 low = queue->first;
	int64 high = queue->next;

	while (low < high)
	{
		int64 middle = low + (high - low) / 2;

		if (queue_at(queue, middle)->time < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Free the rows before a number. */
void
queue_drop(Queue *queue, int64 first)
{
	for (; queue->first < first && queue->first < queue->next; queue->first++)
		pfree(queue_at(queue, queue->first));
}

void
queue_release(Queue *queue)
{
	queue_drop(queue, queue->next);
	if (queue->rows != NULL)
		pfree(queue->rows);
}

/* Write the whole queue, or what has changed since it was last written. */
void
queue_encode(Queue *queue, const HeldShape *shape, bool whole, StringInfo out)
{
	int64 from = whole ? queue->first : Max(queue->first, queue->saved);

	bytes_put_uint(out, queue->first);
	bytes_put_uint(out, from - queue->first);
	bytes_put_uint(out, queue->next - from);
	for (int64 number = from; number < queue->next; number++)
	{
		const Held *row = queue_at(queue, number);

		bytes_put_int(out, row->time);
		bytes_put_int(out, row->note);
		row_encode(shape->codec, row->values, held_nulls(shape, row), out);
	}
	queue->saved = queue->next;
}

/* Apply what queue_encode() wrote, whole or not, to the queue as it then was. */
void
queue_decode(Queue *queue, const HeldShape *shape, ByteReader *in, MemoryContext context)
{
	int64 first = (int64) bytes_get_uint(in);
	int64 from = first + (int64) bytes_get_uint(in);

	queue_drop(queue, first);
	if (queue_is_empty(queue))
		queue->first = queue->next = first;
	if (from > queue->next)
		bytes_corrupt();
	while (queue->next > from)
		pfree(queue_at(queue, --queue->next));

	for (uint64 count = bytes_get_uint(in); count > 0; count--)
	{
		TimestampTz time = bytes_get_int(in);
		int64 note = bytes_get_int(in);
		Held *row;

		row_decode(shape->codec, in, shape->values, shape->nulls);
		row = held_create(shape, shape->values, shape->nulls, time, context);
		row->note = note;
		queue_insert(queue, row, context);
	}
	queue->saved = queue->next;
}

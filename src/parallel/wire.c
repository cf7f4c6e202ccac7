/*
 * wire.c
 *	  Rows in a packet.
 *
 * Each array is aligned, so the receiver uses it where it lies.  A value that is passed by
 * reference is given as its offset in the message, which the receiver turns into a pointer.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/datum.h"

#include "parallel/protocol.h"

/* A message takes no further row once it has so many bytes, since rows may be very wide. */
#define MESSAGE_BYTES (256 * 1024)

typedef struct RowsHeader
{
	TimestampTz section;
	int32 nrows;
	bool is_pane;
	bool has_events;
	bool has_replaces;
	bool has_places;
} RowsHeader;

/* Packets begin at aligned addresses in both processes. */
static inline void *
put_aligned(StringInfo out, Size size)
{
	int padding = (int) MAXALIGN(out->len) - out->len;

	return bytes_extend(out, padding + (int) size) + padding;
}

static inline void *
get_aligned(ByteReader *in, Size size)
{
	bytes_take(in, MAXALIGN(in->next) - (uintptr_t) in->next);
	return unconstify(char *, bytes_take(in, size));
}

void
wire_put_bytes(StringInfo out, const void *data, Size size)
{
	char *copy;

	bytes_put_uint(out, size);
	copy = put_aligned(out, size);
	if (size > 0)
		memcpy(copy, data, size);
}

ByteReader
wire_get_bytes(ByteReader *in)
{
	Size size = bytes_get_uint(in);
	const char *data = get_aligned(in, size);

	return (ByteReader){data, data + size};
}

static inline Size
size_of(Datum value, int16 typlen)
{
	return typlen == -1 ? VARSIZE_ANY(DatumGetPointer(value)) : datumGetSize(value, false, typlen);
}

/* How many of the rows go in one message.  A row stays with the one that it replaces. */
static int
count_fitting(TupleDesc columns, const Batch *batch, const int *rows, int count)
{
	Size sizes[BATCH_ROWS];
	Size total = 0;
	int fitting = 0;

	for (int i = 0; i < count; i++)
		sizes[i] = batch->events != NULL ? batch->events[rows[i]]->size : 0;
	for (int column = 0; column < columns->natts; column++)
	{
		Form_pg_attribute type = TupleDescAttr(columns, column);

		for (int i = 0; !type->attbyval && batch->values[column] != NULL && i < count; i++)
			if (!batch->nulls[column][rows[i]])
				sizes[i] += size_of(batch->values[column][rows[i]], type->attlen);
	}
	while (fitting < count && (total < MESSAGE_BYTES || batch_replaces(batch, rows[fitting])))
		total += sizes[fitting++];
	return fitting;
}

/* Copy a value that is passed by reference, and return its offset from "base". */
static Datum
put_value(StringInfo out, int base, Datum value, int16 typlen)
{
	Size size;
	char *copy;

	/* This is a pointer into the sender's memory, or to a row that only its snapshot keeps. */
	if (typlen == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(value)))
		value = PointerGetDatum(detoast_external_attr((struct varlena *) DatumGetPointer(value)));
	size = size_of(value, typlen);
	copy = memcpy(put_aligned(out, size), DatumGetPointer(value), size);
	return (Datum) (copy - out->data - base);
}

static void
put_column(StringInfo out, Form_pg_attribute type, const Datum *values, const bool *nulls,
		   const int *rows, int count)
{
	bool *own_nulls = (bool *) bytes_extend(out, count);
	int base;

	for (int i = 0; i < count; i++)
		own_nulls[i] = nulls[rows[i]];
	base = (int) ((char *) put_aligned(out, (count + 1) * sizeof(Datum)) - out->data);
	for (int i = 0; i < count; i++)
	{
		Datum value = values[rows[i]];

		/* This may move out->data. */
		if (!type->attbyval && !nulls[rows[i]])
			value = put_value(out, base, value, type->attlen);
		((Datum *) (out->data + base))[i] = value;
	}

	/* The last element is the offset of the column's end. */
	((Datum *) (out->data + base))[count] = (Datum) (out->len - base);
}

static void
get_column(ByteReader *in, Form_pg_attribute type, int count, Datum **values, bool **nulls)
{
	*nulls = (bool *) unconstify(char *, bytes_take(in, count));
	*values = get_aligned(in, (count + 1) * sizeof(Datum));
	bytes_take(in, (*values)[count] - (count + 1) * sizeof(Datum));
	for (int i = 0; !type->attbyval && i < count; i++)
		(*values)[i] = (*nulls)[i] ? 0 : PointerGetDatum((char *) *values + (*values)[i]);
}

static void
put_events(StringInfo out, Event *const *events, const int *rows, int count)
{
	Event *own = put_aligned(out, count * sizeof(Event));

	for (int i = 0; i < count; i++)
		own[i] = *events[rows[i]];
	for (int i = 0; i < count; i++)
		bytes_put(out, events[rows[i]]->data, (int) events[rows[i]]->size);
}

static Event **
get_events(ByteReader *in, int count)
{
	Event *own = get_aligned(in, count * sizeof(Event));
	Event **events = palloc(count * sizeof(Event *));

	for (int i = 0; i < count; i++)
	{
		own[i].data = bytes_take(in, own[i].size);
		events[i] = &own[i];
	}
	return events;
}

/* A row and the one that replaces it share a place. */
static void
put_places(StringInfo out, ItemPointerData *const *places, const int *rows, int count)
{
	ItemPointerData *own = put_aligned(out, count * sizeof(ItemPointerData));

	for (int i = 0; i < count; i++)
		own[i] = *places[rows[i]];
	for (int i = 0; i < count; i++)
		*bytes_extend(out, 1) = i > 0 && places[rows[i]] == places[rows[i - 1]];
}

static ItemPointerData **
get_places(ByteReader *in, int count, ItemPointerData **own)
{
	ItemPointerData **places = palloc(count * sizeof(ItemPointer));

	*own = get_aligned(in, count * sizeof(ItemPointerData));
	for (int i = 0; i < count; i++)
		places[i] = *bytes_take(in, 1) ? places[i - 1] : &(*own)[i];
	return places;
}

/* Append some of a batch's rows, and return how many: at least one, and as many as fit. */
int
wire_put_rows(StringInfo out, TupleDesc columns, const Batch *batch, const int *rows, int count)
{
	RowsHeader header = {
		batch->section,			 count = count_fitting(columns, batch, rows, count),
		batch->is_pane,			 batch->events != NULL,
		batch->replaces != NULL, batch->places != NULL};
	int32 *weights;

	bytes_put(out, &header, sizeof(header));
	weights = put_aligned(out, count * sizeof(int32));
	for (int i = 0; i < count; i++)
		weights[i] = batch->weights[rows[i]];
	for (int column = 0; column < columns->natts; column++)
		if ((*bytes_extend(out, 1) = batch->values[column] != NULL))
			put_column(out, TupleDescAttr(columns, column), batch->values[column],
					   batch->nulls[column], rows, count);
	if (header.has_events)
		put_events(out, batch->events, rows, count);
	for (int i = 0; header.has_replaces && i < count; i++)
		*bytes_extend(out, 1) = batch->replaces[rows[i]] && i > 0 && rows[i - 1] == rows[i] - 1;
	if (header.has_places)
		put_places(out, batch->places, rows, count);
	return count;
}

/* The same for rows that follow each other */
int
wire_put_range(StringInfo out, TupleDesc columns, const Batch *batch, int first, int count)
{
	int rows[BATCH_ROWS];

	for (int i = 0; i < count; i++)
		rows[i] = first + i;
	return wire_put_rows(out, columns, batch, rows, count);
}

/* This writes in the packet, and allocates in the current memory context. */
WireRows
wire_get_rows(ByteReader *in, TupleDesc columns)
{
	WireRows rows = {.batch = {.values = palloc0(columns->natts * sizeof(Datum *)),
							   .nulls = palloc0(columns->natts * sizeof(bool *))}};
	Batch *batch = &rows.batch;
	RowsHeader header;

	bytes_get(in, &header, sizeof(header));
	batch->nrows = header.nrows;
	batch->section = header.section;
	batch->is_pane = header.is_pane;
	batch->weights = get_aligned(in, header.nrows * sizeof(int32));
	for (int column = 0; column < columns->natts; column++)
		if (*bytes_take(in, 1))
			get_column(in, TupleDescAttr(columns, column), header.nrows, &batch->values[column],
					   &batch->nulls[column]);
	if (header.has_events)
		batch->events = get_events(in, header.nrows);
	if (header.has_replaces)
		batch->replaces = (bool *) unconstify(char *, bytes_take(in, header.nrows));
	if (header.has_places)
		batch->places = get_places(in, header.nrows, &rows.places);
	return rows;
}

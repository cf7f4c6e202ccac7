/*
 * held.c
 *	  A row that an operator holds, decoded and in one piece.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "state/held.h"

#define DEFAULT_NODE_ITEMS 32

HeldShape *
held_shape(TupleDesc columns)
{
	HeldShape *shape = palloc0(sizeof(HeldShape));

	shape->ncolumns = columns->natts;
	shape->types = key_columns(columns, MATCH_IDENTICAL);
	shape->codec = row_codec_for(columns);
	shape->list_codec = row_codec_for_state(columns);
	shape->values = palloc0(columns->natts * sizeof(Datum));
	shape->plain = palloc(columns->natts * sizeof(Datum));
	shape->nulls = palloc0(columns->natts * sizeof(bool));
	shape->by_value = true;
	shape->time_column = -1;
	shape->leaf_rows = shape->fanout = DEFAULT_NODE_ITEMS;
	for (int i = 0; i < columns->natts; i++)
		shape->by_value &= shape->types[i].typbyval;
	return shape;
}

/* A copy of a row in one piece, which pfree frees */
Held *
held_create(const HeldShape *shape, const Datum *values, const bool *nulls, int64 time,
			MemoryContext context)
{
	Size fixed =
		MAXALIGN(offsetof(Held, values) + shape->ncolumns * (sizeof(Datum) + sizeof(bool)));
	Datum *plain = shape->by_value ? NULL : shape->plain;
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
	return row;
}

Held *
held_from_batch(const HeldShape *shape, const Batch *batch, int row, int64 time,
				MemoryContext context)
{
	batch_get_row(batch, row, shape->ncolumns, shape->values, shape->nulls);
	return held_create(shape, shape->values, shape->nulls, time, context);
}

Held *
held_copy(const HeldShape *shape, const Held *row, MemoryContext context)
{
	Held *copy = held_create(shape, row->values, held_nulls(shape, row), row->time, context);

	copy->note = row->note;
	return copy;
}

/* A hash for ordering a list.  It is stored, so the way of hashing may not change. */
int64
held_hash(const HeldShape *shape, const Datum *values, const bool *nulls)
{
	uint64 hash = 1;

	for (int i = 0; i < shape->ncolumns; i++)
		hash = key_mix(hash, nulls[i] ? 0 : key_hash(&shape->types[i], values[i]));
	return (uint32) key_mix(hash, 0);
}

bool
held_is_same(const HeldShape *shape, const Held *row, const Datum *values, const bool *nulls)
{
	for (int i = 0; i < shape->ncolumns; i++)
		if (held_nulls(shape, row)[i] != nulls[i] ||
			(!nulls[i] && !key_equal(&shape->types[i], row->values[i], values[i])))
			return false;
	return true;
}

static int
compare_encoded(ValueCodec *codec, Datum a, Datum b)
{
	StringInfoData both;
	int split;
	int order;

	if (codec->form == VALUE_SCALAR)
		return memcmp(&a, &b, codec->width);
	initStringInfo(&both);
	value_encode(codec, a, &both);
	split = both.len;
	value_encode(codec, b, &both);

	/* No stored value is a prefix of another, so the lengths need no comparing. */
	order = memcmp(both.data, both.data + split, Min(split, both.len - split));
	pfree(both.data);
	return order;
}

/* Compare the first columns of two rows as memcmp() would compare them under shape->codec. */
int
held_compare_stored(const HeldShape *shape, int ncolumns, const Held *a, const Held *b)
{
	const bool *a_nulls = held_nulls(shape, a);
	const bool *b_nulls = held_nulls(shape, b);
	int order = 0;

	for (int byte = 0; byte < ncolumns; byte += 8)
		for (int i = Min(byte + 8, ncolumns) - 1; i >= byte; i--)
			if (a_nulls[i] != b_nulls[i])
				return a_nulls[i] - b_nulls[i];
	for (int i = 0; i < ncolumns && order == 0; i++)
		if (!a_nulls[i] && !key_equal(&shape->types[i], a->values[i], b->values[i]))
			order = compare_encoded(shape->codec->columns[i], a->values[i], b->values[i]);
	return order;
}

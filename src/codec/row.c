/*
 * row.c
 *	  Rows as bytes: a bitmap of the NULL columns, then the other values.
 */
#include "postgres.h"

#include "codec/row.h"

static RowCodec *
make_codec(TupleDesc columns, ValueCodec *(*codec_of)(Oid type))
{
	RowCodec *codec = palloc(sizeof(RowCodec));

	codec->ncolumns = columns->natts;
	codec->bitmap_size = (columns->natts + 7) / 8;
	codec->columns = palloc(columns->natts * sizeof(ValueCodec *));
	for (int i = 0; i < columns->natts; i++)
		codec->columns[i] = codec_of(TupleDescAttr(columns, i)->atttypid);

	codec->offsets = palloc((columns->natts + 1) * sizeof(int));
	codec->offsets[0] = codec->bitmap_size;
	codec->nscalars = 0;
	for (int i = 0; i < columns->natts && codec->columns[i]->form == VALUE_SCALAR; i++)
		codec->offsets[++codec->nscalars] = codec->offsets[i] + codec->columns[i]->width;
	return codec;
}

/* The descriptor must have no dropped columns. */
RowCodec *
row_codec_for(TupleDesc columns)
{
	return make_codec(columns, value_codec);
}

/* Likewise for rows that only row_decode() reads: see value_codec_for_state(). */
RowCodec *
row_codec_for_state(TupleDesc columns)
{
	return make_codec(columns, value_codec_for_state);
}

/*
 * Append a row.  Common values are written through a local pointer, which the compiler can keep in
 * a register.
 */
void
row_encode(const RowCodec *codec, const Datum *values, const bool *nulls, StringInfo out)
{
	int bitmap = row_begin(codec, out);
	int ncolumns = codec->ncolumns;
	char *next = out->data + out->len;
	const char *limit = out->data + out->maxlen;

	for (int i = 0; i < ncolumns; i++)
	{
		ValueCodec *column = codec->columns[i];
		bool has_room = limit - next > VARATT_SHORT_MAX;

		if (nulls[i])
			row_set_null(out->data + bitmap, i);
		else if (column->form == VALUE_SCALAR && has_room)
		{
			memcpy(next, &values[i], sizeof(Datum));
			next += column->width;
		}
		else if (column->form == VALUE_INTEGER && has_room)
			next += value_store_integer(column, values[i], next);
		else if (column->form == VALUE_VARLENA && has_room &&
				 value_is_short(DatumGetPointer(values[i])))
			next += bytes_copy_short(next, DatumGetPointer(values[i]),
									 VARSIZE_SHORT(DatumGetPointer(values[i])));
		else
		{
			out->len = (int) (next - out->data);
			value_encode(column, values[i], out);
			next = out->data + out->len;
			limit = out->data + out->maxlen;
		}
	}
	out->len = (int) (next - out->data);
}

void
row_decode(const RowCodec *codec, ByteReader *in, Datum *values, bool *nulls)
{
	const char *bitmap = bytes_take(in, codec->bitmap_size);

	for (int i = 0; i < codec->ncolumns; i++)
	{
		nulls[i] = row_is_null(bitmap, i);
		values[i] = nulls[i] ? (Datum) 0 : value_decode(codec->columns[i], in);
	}
}

Datum
row_decode_column(const RowCodec *codec, ByteReader row, int column, bool *isnull)
{
	const char *bitmap = bytes_take(&row, codec->bitmap_size);

	if ((*isnull = row_is_null(bitmap, column)))
		return (Datum) 0;
	for (int i = 0; i < column; i++)
		if (!row_is_null(bitmap, i))
			value_skip(codec->columns[i]->width, &row);
	return value_decode(codec->columns[column], &row);
}

/*
 * row.c
 *	  Rows as bytes: a bitmap of the NULL columns, then the other values.
 */
#include "postgres.h"

#include "codec/row.h"

RowCodec *
row_codec(int ncolumns, const Oid *types)
{
	RowCodec *codec = palloc(sizeof(RowCodec));

	codec->ncolumns = ncolumns;
	codec->bitmap_size = (ncolumns + 7) / 8;
	codec->columns = palloc(ncolumns * sizeof(ValueCodec *));
	for (int i = 0; i < ncolumns; i++)
		codec->columns[i] = value_codec(types[i]);
	return codec;
}

/* The descriptor must have no dropped columns. */
RowCodec *
row_codec_for(TupleDesc columns)
{
	Oid *types = palloc(columns->natts * sizeof(Oid));

	for (int i = 0; i < columns->natts; i++)
		types[i] = TupleDescAttr(columns, i)->atttypid;
	return row_codec(columns->natts, types);
}

void
row_encode(const RowCodec *codec, const Datum *values, const bool *nulls, StringInfo out)
{
	int bitmap = row_begin(codec, out);

	for (int i = 0; i < codec->ncolumns; i++)
	{
		if (nulls[i])
			row_set_null(out->data + bitmap, i);
		else
			value_encode(codec->columns[i], values[i], out);
	}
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

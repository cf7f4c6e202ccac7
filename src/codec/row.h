/*
 * row.h
 *	  Rows as bytes: a bitmap of the NULL columns, then the other values.
 */
#ifndef STREAM_CODEC_ROW_H
#define STREAM_CODEC_ROW_H

#include "access/tupdesc.h"

#include "codec/value.h"

typedef struct RowCodec
{
	int ncolumns;
	int bitmap_size;
	ValueCodec **columns;

	/* The leading columns that are scalars, and where they are if no column is NULL */
	int nscalars;
	int *offsets; /* and after the last, where they end */
} RowCodec;

extern RowCodec *row_codec_for(TupleDesc columns);
extern RowCodec *row_codec_for_state(TupleDesc columns);
extern void row_encode(const RowCodec *codec, const Datum *values, const bool *nulls,
					   StringInfo out);
extern void row_decode(const RowCodec *codec, ByteReader *in, Datum *values, bool *nulls);
extern Datum row_decode_column(const RowCodec *codec, ByteReader row, int column, bool *isnull);

static inline bool
row_is_null(const char *bitmap, int column)
{
	return (bitmap[column >> 3] >> (column & 7)) & 1;
}

static inline bool
row_has_nulls(const RowCodec *codec, const char *bitmap)
{
	char nulls = 0;

	for (int i = 0; i < codec->bitmap_size; i++)
		nulls |= bitmap[i];
	return nulls != 0;
}

/* Are the leading scalars at their offsets? */
static inline bool
row_is_regular(const RowCodec *codec, ByteReader row)
{
	return row.end - row.next >= codec->offsets[codec->nscalars] && !row_has_nulls(codec, row.next);
}

static inline void
row_set_null(char *bitmap, int column)
{
	bitmap[column >> 3] |= (char) (1 << (column & 7));
}

/* Append a bitmap with no NULLs in it, and return its offset. */
static inline int
row_begin(const RowCodec *codec, StringInfo out)
{
	int start = out->len;

	for (int i = 0; i < codec->bitmap_size; i++)
		*bytes_extend(out, 1) = 0;
	return start;
}

#endif

/*
 * decode.c
 *	  Decoding a batch of events, column by column.
 */
#include "postgres.h"

#include "log/decode.h"

static pg_attribute_always_inline void
fetch_scalars(const Event *events, int count, int offset, int width, Datum *values)
{
	for (int row = 0; row < count; row++)
		values[row] = value_fetch_scalar(events[row].data + offset, width);
}

/* Decode one of the leading scalar columns, which has the same offset in every regular row. */
static void
decode_regular(const RowCodec *codec, const Event *events, int count, int column, Datum *values,
			   bool *nulls)
{
	int width = codec->columns[column]->width;

	if (width == 8)
		fetch_scalars(events, count, codec->offsets[column], 8, values);
	else if (width == 4)
		fetch_scalars(events, count, codec->offsets[column], 4, values);
	else
		fetch_scalars(events, count, codec->offsets[column], width, values);
	memset(nulls, false, count);
}

static void
decode_column(ValueCodec *codec, const Event *events, ByteReader *rows, int count, int column,
			  Datum *values, bool *nulls)
{
	if (values == NULL)
	{
		for (int row = 0; row < count; row++)
			if (!row_is_null(events[row].data, column))
				value_skip(codec->width, &rows[row]);
	}
	else
	{
		for (int row = 0; row < count; row++)
		{
			nulls[row] = row_is_null(events[row].data, column);
			values[row] = nulls[row] ? (Datum) 0 : value_decode(codec, &rows[row]);
		}
	}
}

/*
 * Fill values[column][row] and nulls[column][row] for the columns through last_column.  A column
 * is skipped if values[column] is NULL.
 */
void
events_decode(const RowCodec *codec, const Event *events, int count, int last_column,
			  Datum **values, bool **nulls)
{
	ByteReader rows[BATCH_ROWS];
	bool regular = true;
	int column = 0;

	Assert(count <= BATCH_ROWS);
	for (int row = 0; row < count; row++)
		regular &= row_is_regular(codec, event_row(&events[row]));
	for (; regular && column < codec->nscalars; column++)
		if (values[column] != NULL)
			decode_regular(codec, events, count, column, values[column], nulls[column]);

	for (int row = 0; row < count && column <= last_column; row++)
	{
		rows[row] = event_row(&events[row]);
		bytes_take(&rows[row], codec->offsets[column]);
	}
	for (; column <= last_column && column < codec->ncolumns; column++)
		decode_column(codec->columns[column], events, rows, count, column, values[column],
					  nulls[column]);
}

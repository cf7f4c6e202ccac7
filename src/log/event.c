/*
 * event.c
 *	  An event's weight: how many sent events it stands for.
 *
 * A weight other than 1 follows the row's last value, within the event's bytes.  So
 * it goes wherever the event is copied, and costs nothing where none is shed.
 */
#include "postgres.h"

#include "log/event.h"

void
event_put_weight(StringInfo row, int64 weight)
{
	if (weight != 1)
		bytes_put_uint(row, (uint64) weight);
}

int64
event_weight(const Event *event, const RowCodec *codec)
{
	ByteReader row = event_row(event);
	const char *bitmap = bytes_take(&row, codec->bitmap_size);

	for (int i = 0; i < codec->ncolumns; i++)
		if (!row_is_null(bitmap, i))
			value_skip(codec->columns[i]->width, &row);
	return bytes_done(&row) ? 1 : (int64) bytes_get_uint(&row);
}

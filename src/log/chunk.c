/*
 * chunk.c
 *	  Packing events into a row of stream_catalog.log.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "log/chunk.h"

void
chunk_begin(Chunk *chunk, int64 source, int64 number)
{
	chunk->source = source;
	chunk->number = number;
	chunk->events = chunk->shed = 0;
	chunk->sorted = true;
	chunk->min_time = chunk->max_time = chunk->clock = TIME_MIN;
	bytes_begin(&chunk->data);
}

void
chunk_write(Chunk *chunk, int64 era, int64 xid, int64 commit_order, CommandId command)
{
	Datum values[LOG_COLUMNS] = {[LOG_ERA] = Int64GetDatum(era),
								 [LOG_XID] = Int64GetDatum(xid),
								 [LOG_SOURCE] = Int64GetDatum(chunk->source),
								 [LOG_CHUNK] = Int64GetDatum(chunk->number),
								 [LOG_COMMIT_ORDER] = Int64GetDatum(commit_order),
								 [LOG_MIN_TIME] = TimestampTzGetDatum(chunk->min_time),
								 [LOG_MAX_TIME] = TimestampTzGetDatum(chunk->max_time),
								 [LOG_CLOCK] = TimestampTzGetDatum(chunk->clock),
								 [LOG_EVENTS] = Int32GetDatum(chunk->events),
								 [LOG_SORTED] = BoolGetDatum(chunk->sorted),
								 [LOG_SHED] = Int16GetDatum(chunk->shed),
								 [LOG_DATA] = bytes_finish(&chunk->data)};
	bool nulls[LOG_COLUMNS] = {[LOG_MIN_TIME] = chunk->min_time == TIME_MIN,
							   [LOG_MAX_TIME] = chunk->max_time == TIME_MIN,
							   [LOG_CLOCK] = chunk->clock == TIME_MIN};

	tables_insert_as(TABLE_LOG, values, nulls, command);
}

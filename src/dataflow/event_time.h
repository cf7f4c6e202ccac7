/*
 * event_time.h
 *	  Reading the event time in a row.
 *
 * Operators compare and subtract a column's own values, as SQL does.  If those are local times,
 * they meet the view's clock only through zone_instant() and zone_local(), with TimeColumn.zone.
 */
#ifndef STREAM_DATAFLOW_EVENT_TIME_H
#define STREAM_DATAFLOW_EVENT_TIME_H

#include "plan/plan.h"
#include "state/batch.h"

/* The event time in a row, as a timestamp that is local to time.zone */
static inline Timestamp
batch_time(const Batch *batch, TimeColumn time, int row)
{
	Datum value = batch->values[time.column][row];

	return time.is_date ? date2timestamp_opt_overflow(DatumGetDateADT(value), &(int){0})
						: DatumGetInt64(value);
}

#endif

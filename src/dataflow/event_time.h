/*
 * event_time.h
 *	  Reading the event time in a row.
 */
#ifndef STREAM_DATAFLOW_EVENT_TIME_H
#define STREAM_DATAFLOW_EVENT_TIME_H

#include "plan/plan.h"
#include "state/batch.h"

/* The event time in a row, as a timestamp */
static inline TimestampTz
batch_time(const Batch *batch, TimeColumn time, int row)
{
	Datum value = batch->values[time.column][row];

	return time.is_date ? date2timestamp_opt_overflow(DatumGetDateADT(value), &(int){0})
						: DatumGetInt64(value);
}

#endif

/*
 * wall_periods.h
 *	  When the wall clock ends a period of "every", in a view that goes by event time.
 */
#ifndef STREAM_DATAFLOW_WALL_PERIODS_H
#define STREAM_DATAFLOW_WALL_PERIODS_H

#include "dataflow/driver.h"

extern TimestampTz wall_period_next(const Driver *self, TimestampTz from);
extern TimestampTz wall_period_due(const Driver *self);

#endif

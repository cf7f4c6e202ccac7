/*
 * driver_clock.h
 *	  A view's clock, from those of its streams.
 */
#ifndef STREAM_DATAFLOW_DRIVER_CLOCK_H
#define STREAM_DATAFLOW_DRIVER_CLOCK_H

#include "dataflow/driver.h"

extern TimestampTz driver_clock(const Driver *self);
extern TimestampTz driver_clock_reaches(const Driver *self, TimestampTz time);
extern TimestampTz driver_clock_stops(const Driver *self);
extern void driver_pass_clock_on(const Driver *self);

static inline bool
driver_by_events(const Driver *self)
{
	return self->dataflow->plan->timed && !self->on_arrival;
}

#endif

/*
 * instants.h
 *	  Moving a view's windows and timers through time.
 */
#ifndef STREAM_DATAFLOW_INSTANTS_H
#define STREAM_DATAFLOW_INSTANTS_H

#include "dataflow/driver.h"

extern void instant_set_arrival(const Driver *self, TimestampTz arrival);
extern void instant_begin(const Driver *self, TimestampTz time);
extern void instant_flush(Driver *self);
extern void instant_release(Driver *self);
extern void instant_end(Driver *self);
extern void instant_move_windows(Driver *self, TimestampTz time);
extern TimestampTz instants_first_showing(const Driver *self, TimestampTz time);
extern TimestampTz instants_next_change(const Driver *self);
extern TimestampTz instants_next_result(const Driver *self);
extern void instants_start(Driver *self);
extern bool instants_run(Driver *self, TimestampTz time);
extern void instants_take_early(Driver *self);

#endif

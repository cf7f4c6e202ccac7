/*
 * driver_input.h
 *	  Reading a view's sources.  Only the driver uses this.
 */
#ifndef STREAM_DATAFLOW_DRIVER_INPUT_H
#define STREAM_DATAFLOW_DRIVER_INPUT_H

#include "dataflow/driver.h"

extern TimestampTz driver_next_transaction(const Driver *self);
extern LogReader *driver_reader(LogInput *log_input);
extern void driver_end_reading(const Driver *self);
extern void driver_prime(Driver *self);
extern void driver_push_changes(const Driver *self);

#endif

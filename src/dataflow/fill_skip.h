/*
 * fill_skip.h
 *	  Sparing a fill the events that have left its windows already.
 */
#ifndef STREAM_DATAFLOW_FILL_SKIP_H
#define STREAM_DATAFLOW_FILL_SKIP_H

#include "dataflow/driver.h"

extern void fill_skip_expired(Driver *driver);

#endif

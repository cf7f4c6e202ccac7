/*
 * partition.h
 *	  [PARTITION BY columns ROWS n].
 */
#ifndef STREAM_WINDOW_PARTITION_H
#define STREAM_WINDOW_PARTITION_H

#include "dataflow/window.h"

extern void partition_window_hold(Window *window, Position at, const Datum *values,
								  const bool *nulls);

#endif

/*
 * duration.h
 *	  Converting between intervals and durations, which are counts of microseconds.
 */
#ifndef STREAM_SUPPORT_DURATION_H
#define STREAM_SUPPORT_DURATION_H

#include "datatype/timestamp.h"

extern int64 duration_from_interval(const Interval *interval, const char *what);
extern int64 duration_of_window(const Interval *interval, const char *what, int *months);
extern Interval *duration_to_interval(int64 duration);
extern char *duration_to_string(int64 duration);

#endif

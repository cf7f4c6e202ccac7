/*
 * count.h
 *	  Counts of rows, which must never fall below zero.
 *
 * No row leaves an operator before it has come, not even within an instant.  So a
 * count of the rows that an operator holds is never negative, and arrays are sized by
 * such counts.  But that rests on things that a user can break: that capture sees every
 * change to a table, and that a row which leaves is evaluated as it was when it came.
 * So every such count is checked as it changes, in every build.
 *
 * A net change is no such count, and may have either sign: see state_add_weights.
 */
#ifndef STREAM_STATE_COUNT_H
#define STREAM_STATE_COUNT_H

#include "compat.h"

extern void count_underflow(const char *holder) pg_attribute_cold pg_attribute_noreturn();

/* Add a row's weight, and return the new count.  "holder" is as for count_underflow. */
static inline int64
count_add_weight(int64 *count, int64 weight, const char *holder)
{
	if (unlikely((*count += weight) < 0))
		count_underflow(holder);
	return *count;
}

#endif

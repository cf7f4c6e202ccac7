/*
 * stretches.h
 *	  The stretches of event time in which an operator has events, and those that it has freed.
 */
#ifndef STREAM_DATAFLOW_STRETCHES_H
#define STREAM_DATAFLOW_STRETCHES_H

#include "dataflow/operator.h"

typedef struct Stretches Stretches;

extern Stretches *stretches_create(Operator *owner, int64 keep);
extern void stretches_share(Stretches *self, Operator *other);
extern bool stretches_touch(Stretches *self, TimestampTz after, TimestampTz section);
extern bool stretches_has_freed(Stretches *self, TimestampTz from, TimestampTz through);
extern bool stretches_has_kept(Stretches *self, TimestampTz from, TimestampTz through);
extern TimestampTz stretches_last_freed(Stretches *self);
extern TimestampTz stretches_due(Stretches *self, State *keys);
extern void stretches_sweep(Stretches *self, TimestampTz now);
extern TimestampTz stretches_first_visit(const Stretches *self);
extern TimestampTz stretches_next_visit(const Stretches *self, TimestampTz now);

/* The end of the least time, of about "keep" or more, for which what arrives at a time is kept */
static inline TimestampTz
keep_until(TimestampTz arrival, int64 keep)
{
	int64 step = keep / 16;

	/* Rounding lets many touches share one time, and so one write and one visit. */
	return time_floor(arrival + keep, step) + step;
}

#endif

/*
 * boundary.h
 *	  Where windows begin and end.
 *
 * A window's boundaries are the multiples of its slide, plus its offset.  Those of a
 * calendar window, which has months or a time zone, are not evenly spaced.
 */
#ifndef STREAM_PLAN_BOUNDARY_H
#define STREAM_PLAN_BOUNDARY_H

#include "plan/plan.h"

extern TimestampTz calendar_floor(const WindowNode *window, TimestampTz time);
extern TimestampTz calendar_step(const WindowNode *window, TimestampTz boundary, int64 steps);
extern TimestampTz calendar_add_months(TimestampTz time, int months);

static inline TimestampTz
even_floor(const WindowNode *window, TimestampTz time)
{
	return time_add(time_floor(time_add(time, -window->offset), window->slide), window->offset);
}

/* The last boundary at or before a time, and the first after it */
static inline TimestampTz
boundary_floor(const WindowNode *window, TimestampTz time)
{
	return window->calendar && !TIMESTAMP_NOT_FINITE(time) ? calendar_floor(window, time)
														   : even_floor(window, time);
}

static inline TimestampTz
boundary_after(const WindowNode *window, TimestampTz time)
{
	return window->calendar && !TIMESTAMP_NOT_FINITE(time)
			   ? calendar_step(window, calendar_floor(window, time), 1)
			   : time_add(even_floor(window, time), window->slide);
}

/* From one bound of a window of a HOP to the other */
static inline TimestampTz
hop_end(const WindowNode *hop, TimestampTz start)
{
	return hop->calendar ? calendar_step(hop, start, hop->size / hop->slide) : start + hop->size;
}

static inline TimestampTz
hop_start(const WindowNode *hop, TimestampTz end)
{
	return hop->calendar ? calendar_step(hop, end, -hop->size / hop->slide) : end - hop->size;
}

/* The ends of the first and last windows that a time falls in, and the last end not after it */
static inline TimestampTz
hop_first_end(const WindowNode *hop, TimestampTz time)
{
	return hop->calendar ? boundary_after(hop, time)
						 : even_floor(hop, time - hop->size) + hop->slide + hop->size;
}

static inline TimestampTz
hop_last_end(const WindowNode *hop, TimestampTz time)
{
	return hop_end(hop, boundary_floor(hop, time));
}

static inline TimestampTz
hop_previous_end(const WindowNode *hop, TimestampTz time)
{
	return hop->calendar ? calendar_floor(hop, time) : hop_first_end(hop, time) - hop->slide;
}

/*
 * A RANGE at a time has dropped the events up to here; and the reverse.  One that has a zone
 * slides, and spans a whole number of its boundaries, as a HOP does.
 */
static inline TimestampTz
range_start(const WindowNode *range, TimestampTz time)
{
	if (range->zone != NULL && !TIMESTAMP_NOT_FINITE(time))
		return hop_start(range, calendar_floor(range, time));
	return range->size_months != 0 ? calendar_add_months(time, -range->size_months)
								   : time_add(time, -range->size);
}

static inline TimestampTz
range_expiry(const WindowNode *range, TimestampTz time)
{
	return range->size_months != 0 ? calendar_add_months(time, range->size_months)
								   : time_add(time, range->size);
}

/* With a slide, an event stays until the first boundary at which the window starts after it. */
static inline TimestampTz
range_exit(const WindowNode *range, TimestampTz time)
{
	if (range->zone != NULL && !TIMESTAMP_NOT_FINITE(time))
		return hop_end(range, boundary_after(range, time));
	return boundary_after(range, time_add(range_expiry(range, time_add(time, 1)), -1));
}

/* The next time whose events enter or leave at another boundary */
static inline TimestampTz
range_pane_end(const WindowNode *range, TimestampTz time)
{
	TimestampTz entry = boundary_after(range, time);
	TimestampTz start = range_start(range, range_exit(range, time));

	return Min(entry, start);
}

#endif

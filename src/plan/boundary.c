/*
 * boundary.c
 *	  The boundaries of windows that follow a calendar.
 *
 * A window of days or months begins at the first moment of its first local day.
 * A shorter one begins whenever the local time is a multiple of the slide, twice
 * if the clocks go back over one, and at the change if they skip one.
 */
#include "postgres.h"

#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "plan/boundary.h"

/* A zone's offset from UTC at some time, and its next change */
typedef struct Offsets
{
	int64 before;
	TimestampTz change; /* TIME_MAX if there is none */
	int64 after;
} Offsets;

static Offsets
offsets_at(const WindowNode *window, TimestampTz time)
{
	pg_time_t seconds = timestamptz_to_time_t(time_floor(time, USECS_PER_SEC));
	long before = 0;
	long after = 0;
	pg_time_t change;
	int is_dst;

	if (window->zone == NULL || pg_next_dst_boundary(&seconds, &before, &is_dst, &change, &after,
													 &is_dst, window->zone) <= 0)
		return (Offsets){before * USECS_PER_SEC, TIME_MAX};
	return (Offsets){before * USECS_PER_SEC, time_t_to_timestamptz(change), after * USECS_PER_SEC};
}

/* The first moment at which the local time is at least this */
static TimestampTz
from_local(const WindowNode *window, Timestamp local)
{
	Offsets offsets = offsets_at(window, local - USECS_PER_DAY);

	return local - offsets.before < offsets.change ? local - offsets.before
												   : Max(local - offsets.after, offsets.change);
}

static int64
floor_divide(int64 number, int64 divisor)
{
	return number / divisor - (number % divisor < 0);
}

/* Months count from January 1970. */
static int64
month_of(Timestamp time)
{
	int year;
	int month;
	int day;

	j2date((int) Max(floor_divide(time, USECS_PER_DAY) + POSTGRES_EPOCH_JDATE, 0), &year, &month,
		   &day);
	return (int64) (year - 1970) * MONTHS_PER_YEAR + month - 1;
}

static Timestamp
month_start(int64 month)
{
	int64 years = floor_divide(month, MONTHS_PER_YEAR);

	return (int64) (date2j((int) (1970 + years), (int) (month - years * MONTHS_PER_YEAR) + 1, 1) -
					POSTGRES_EPOCH_JDATE) *
		   USECS_PER_DAY;
}

/* A day that the month lacks is its last moment when going back, and else the first one after. */
TimestampTz
calendar_add_months(TimestampTz time, int months)
{
	int64 month;

	if (TIMESTAMP_NOT_FINITE(time))
		return time;
	month = month_of(time);
	return Min(month_start(month + months) + (time - month_start(month)),
			   month_start(month + months + 1) - (months < 0));
}

static bool
has_whole_days(const WindowNode *window)
{
	return window->slide % USECS_PER_DAY == 0;
}

/* The start of the window of whole days that is so many after the one that a time is in */
static TimestampTz
days_boundary(const WindowNode *window, TimestampTz time, int64 steps)
{
	Timestamp local = time + offsets_at(window, time).before;
	int months = window->slide_months;

	return from_local(
		window, months != 0 ? month_start((floor_divide(month_of(local), months) + steps) * months)
							: time_floor(local, window->slide) + steps * window->slide);
}

static TimestampTz
next_short_boundary(const WindowNode *window, TimestampTz time)
{
	Offsets offsets = offsets_at(window, time);
	TimestampTz next =
		time_floor(time + offsets.before, window->slide) + window->slide - offsets.before;

	if (next < offsets.change)
		return next;
	if (next <= offsets.change + (offsets.after - offsets.before))
		return offsets.change;
	return time_floor(offsets.change + offsets.after - 1, window->slide) + window->slide -
		   offsets.after;
}

TimestampTz
calendar_floor(const WindowNode *window, TimestampTz time)
{
	int64 offset = offsets_at(window, time).before;
	TimestampTz floor;
	TimestampTz change;

	/* The clocks may have gone back over midnight. */
	if (has_whole_days(window))
		return (floor = days_boundary(window, time, 1)) <= time ? floor
																: days_boundary(window, time, 0);

	floor = time_floor(time + offset, window->slide) - offset;
	if ((change = offsets_at(window, floor).change) > time)
		return floor;
	return next_short_boundary(window, change - 1) == change ? change
															 : calendar_floor(window, change - 1);
}

/* The boundary that is so many after another, or before it */
TimestampTz
calendar_step(const WindowNode *window, TimestampTz boundary, int64 steps)
{
	for (; steps > 0; steps--)
		boundary = has_whole_days(window) ? days_boundary(window, boundary, 1)
										  : next_short_boundary(window, boundary);
	for (; steps < 0; steps++)
		boundary = calendar_floor(window, boundary - 1);
	return boundary;
}

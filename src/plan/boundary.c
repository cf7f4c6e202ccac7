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

/* A window's OFFSET acts as if its zone's clocks were that much behind. */
static ZoneOffsets
offsets_at(const WindowNode *window, TimestampTz time)
{
	ZoneOffsets offsets = zone_offsets(window->zone, time);

	offsets.before -= window->offset;
	offsets.after -= window->offset;
	return offsets;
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
	Timestamp start;

	if (months != 0)
		start = month_start(
			(floor_divide(month_of(local) - window->offset_months, months) + steps) * months +
			window->offset_months);
	else
		start = time_floor(local, window->slide) + steps * window->slide;
	return zone_first_instant(window->zone, start + window->offset);
}

static TimestampTz
next_short_boundary(const WindowNode *window, TimestampTz time)
{
	ZoneOffsets offsets = offsets_at(window, time);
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

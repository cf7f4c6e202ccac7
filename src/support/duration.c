/*
 * duration.c
 *	  Converting between intervals and durations, which are counts of microseconds.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "support/duration.h"
#include "timeline.h"

/* A month counts as 30 days, as in PostgreSQL's comparison of intervals. */
int64
duration_from_interval(const Interval *interval, const char *what)
{
	int64 days = interval->day + (int64) interval->month * DAYS_PER_MONTH;
	int64 duration;

	if (pg_mul_s64_overflow(days, USECS_PER_DAY, &duration) ||
		pg_add_s64_overflow(duration, interval->time, &duration) || duration < 0 ||
		duration > MAX_DURATION)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s is out of range", what),
				errhint("A duration must lie between zero and 10000 years."));
	return duration;
}

/*
 * Convert a window's extent, which must be positive.  If "months" is given, the interval may
 * instead be whole months, and *months gets their number.
 */
int64
duration_of_window(const Interval *interval, const char *what, int *months)
{
	int64 duration = duration_from_interval(interval, what);

	if (interval->month != 0 && (months == NULL || interval->day != 0 || interval->time != 0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				months == NULL ? errmsg("%s cannot have months or years", what)
							   : errmsg("%s cannot mix months or years with smaller units", what),
				errhint("Give it in weeks, days or smaller units."));
	if (months != NULL)
		*months = interval->month;
	if (duration == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be greater than zero", what),
				errhint("The shortest is 1 MICROSECOND."));
	return duration;
}

Interval *
duration_to_interval(int64 duration)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->day = (int32) (duration / USECS_PER_DAY);
	interval->time = duration % USECS_PER_DAY;
	return interval;
}

/* The text is the same under every IntervalStyle. */
char *
duration_to_string(int64 duration)
{
	char buffer[MAXDATELEN + 1];
	struct pg_itm parts;

	interval2itm(*duration_to_interval(duration), &parts);
	EncodeInterval(&parts, INTSTYLE_POSTGRES, buffer);
	return pstrdup(buffer);
}

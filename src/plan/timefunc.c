/*
 * timefunc.c
 *	  Evaluating a function of a clock, and finding when it next leaves a range.
 *
 * Each step of a TimeFunction consists of pieces, in which its result either stays the same or
 * moves with its argument.  Between pieces it may jump either way, but it never strays from the
 * argument by more than a known drift.  So from a range that the result is in, we can work
 * backwards through the steps to a range of the clock in which the result surely stays there.
 */
#include "postgres.h"

#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "plan/timefunc.h"
#include "support/zone.h"

/* No zone is further from UTC.  A POSIX specification may have nearly a week. */
#define MOST_ZONE_OFFSET (7 * USECS_PER_DAY)

/* Months are this long on average, and a sum of them is never off by more than MONTHS_DRIFT. */
#define MEAN_MONTH_DAYS 30.436875
#define MONTHS_DRIFT (8 * USECS_PER_DAY)

/* A clock that has yet to start reads as the year 1. */
#define EARLIEST_CLOCK (INT64CONST(-730119) * USECS_PER_DAY)

/* A time of day that never leaves a range would otherwise be followed for ever. */
#define MOST_PIECES 200

typedef struct Piece
{
	int64 value;
	int64 end;	/* of the arguments that the piece is for */
	bool moves; /* with the argument */
} Piece;

/* From "low" and before "high" */
typedef struct Range
{
	int64 low;
	int64 high;
} Range;

static int64
round_down(int64 value, int64 step)
{
	int64 excess = value % step;

	return value - (excess < 0 ? excess + step : excess);
}

/*
 * PostgreSQL reads a skipped time by the offset before the change, and a repeated one by that
 * after.
 */
static Piece
from_local(const pg_tz *zone, Timestamp local)
{
	ZoneOffsets at = zone_offsets(zone, local - MOST_ZONE_OFFSET);

	while (time_add(at.change, at.after) <= local)
		at = zone_offsets(zone, at.change);
	return (Piece){local - at.before, time_add(at.change, at.after), true};
}

/* The month of a time, counted from January of the year 0, and its day of the month */
static int64
month_of(Timestamp time, int *day)
{
	int year;
	int month;

	j2date((int) Max(round_down(time, USECS_PER_DAY) / USECS_PER_DAY + POSTGRES_EPOCH_JDATE, 0),
		   &year, &month, day);
	return (int64) year * MONTHS_PER_YEAR + month - 1;
}

static Timestamp
month_start(int64 month)
{
	int64 january = round_down(month, MONTHS_PER_YEAR);

	return (int64) (date2j((int) (january / MONTHS_PER_YEAR), (int) (month - january) + 1, 1) -
					POSTGRES_EPOCH_JDATE) *
		   USECS_PER_DAY;
}

/* A day that the other month lacks becomes its last, so the result steps back at midnight. */
static Piece
add_months(Timestamp time, int64 months)
{
	int day;
	int64 month = month_of(time, &day);
	Timestamp midnight = round_down(time, USECS_PER_DAY);
	Timestamp same_day = month_start(month + months) + (day - 1) * USECS_PER_DAY;
	Timestamp last_day = month_start(month + months + 1) - USECS_PER_DAY;

	return (Piece){Min(same_day, last_day) + (time - midnight),
				   midnight + Max(29 - day, 1) * USECS_PER_DAY, true};
}

static Piece
piece_at(const TimeStep *step, int64 time)
{
	ZoneOffsets at;
	int64 start;

	switch (step->kind)
	{
		case STEP_SHIFT:
			return (Piece){time + step->amount, TIME_MAX, true};
		case STEP_ADD_MONTHS:
			return add_months(time, step->amount);
		case STEP_TO_LOCAL:
			at = zone_offsets(step->zone, time);
			return (Piece){time + at.before, at.change, true};
		case STEP_FROM_LOCAL:
			return from_local(step->zone, time);
		case STEP_BIN:
			at = zone_offsets(step->zone, time);
			start = step->origin - at.before;
			start += round_down(time - start, step->amount);
			return (Piece){start, Min(start + step->amount, at.change), false};
		case STEP_BIN_MONTHS:
			start =
				step->origin + round_down(month_of(time, &(int){0}) - step->origin, step->amount);
			return (Piece){month_start(start), month_start(start + step->amount), false};
		case STEP_TIME_OF_DAY:
			start = round_down(time, USECS_PER_DAY);
			return (Piece){time - start, start + USECS_PER_DAY, true};
	}
	pg_unreachable();
}

/* The least and the greatest that a step's result can be, less its argument */
static Range
drift_of(const TimeStep *step)
{
	int64 mean;

	switch (step->kind)
	{
		case STEP_SHIFT:
			return (Range){step->amount, step->amount};
		case STEP_ADD_MONTHS:
			mean = (int64) ((double) step->amount * MEAN_MONTH_DAYS) * USECS_PER_DAY;
			return (Range){mean - MONTHS_DRIFT, mean + MONTHS_DRIFT};
		case STEP_TO_LOCAL:
		case STEP_FROM_LOCAL:
			return (Range){-MOST_ZONE_OFFSET, MOST_ZONE_OFFSET};
		case STEP_BIN:
			return (Range){1 - step->amount, 0};
		case STEP_BIN_MONTHS:
			return (Range){-step->amount * 31 * USECS_PER_DAY, 0};
		case STEP_TIME_OF_DAY:
			return (Range){-2 * MAX_CLOCK, 2 * MAX_CLOCK};
	}
	pg_unreachable();
}

/* A range around an argument, within which a step's result stays in the range that it is in */
static Range
range_of_arguments(const TimeStep *step, int64 argument, Piece piece, Range results)
{
	Range drift = drift_of(step);
	Range sure = {time_add(results.low, -drift.low), time_add(results.high, -drift.high)};
	int64 in_piece = piece.moves ? time_add(results.high, argument - piece.value) : TIME_MAX;

	in_piece = Min(in_piece, piece.end);
	if (argument >= sure.low)
		return (Range){sure.low, Max(sure.high, in_piece)};

	/* The next piece may fall below the range, unless it starts at sure.low or later. */
	return (Range){argument, piece.end >= sure.low ? Max(sure.high, in_piece) : in_piece};
}

static TimestampTz
clamp_clock(TimestampTz clock)
{
	return Min(Max(clock, EARLIEST_CLOCK), MAX_CLOCK);
}

int64
timefunc_value(const TimeFunction *function, TimestampTz clock)
{
	int64 value = clamp_clock(clock);

	for (int i = 0; i < function->nsteps; i++)
		value = piece_at(&function->steps[i], value).value;
	return value;
}

/*
 * The first time from "clock" on at which a function is below "low", or at or above "high".
 * Returns TIME_MAX if there is none.  For a time of day it may return an earlier time.
 */
TimestampTz
timefunc_leaves(const TimeFunction *function, TimestampTz clock, int64 low, int64 high)
{
	int64 arguments[MAX_TIME_STEPS + 1];
	Piece pieces[MAX_TIME_STEPS];

	/* No clock gets this far, and arithmetic on such a bound could overflow. */
	if (high > MAX_CLOCK)
		high = TIME_MAX;
	clock = clamp_clock(clock);
	for (int count = 0; count < MOST_PIECES && clock <= MAX_CLOCK; count++)
	{
		Range range = {low, high};

		arguments[0] = clock;
		for (int i = 0; i < function->nsteps; i++)
		{
			pieces[i] = piece_at(&function->steps[i], arguments[i]);
			arguments[i + 1] = pieces[i].value;
		}
		if (arguments[function->nsteps] < low || arguments[function->nsteps] >= high)
			break;
		for (int i = function->nsteps - 1; i >= 0; i--)
			range = range_of_arguments(&function->steps[i], arguments[i], pieces[i], range);
		Assert(range.high > clock);
		clock = range.high;
	}
	return clock <= MAX_CLOCK ? clock : TIME_MAX;
}

bool
timefunc_has_step(const TimeFunction *function, TimeStepKind kind)
{
	for (int i = 0; i < function->nsteps; i++)
		if (function->steps[i].kind == kind)
			return true;
	return false;
}

/* Might the function fall as the clock goes on? */
bool
timefunc_steps_back(const TimeFunction *function)
{
	return timefunc_has_step(function, STEP_ADD_MONTHS) ||
		   timefunc_has_step(function, STEP_TO_LOCAL) ||
		   timefunc_has_step(function, STEP_FROM_LOCAL) ||
		   timefunc_has_step(function, STEP_TIME_OF_DAY);
}

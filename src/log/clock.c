/*
 * clock.c
 *	  A stream's clock, from what its cuts record and the time of arrival.
 *
 * The clock moves with the wall clock too: towards an event that was stamped in the future, through
 * the wait for slow producers, and on through a silence.  None of that is written anywhere.  The
 * clock is a function of the stream's totals and an arrival time, so a view that reads the log
 * later finds the same clock at each place in the order.  The result may fall when the totals
 * change.  A view's own time never does.
 */
#include "postgres.h"

#include "log/clock.h"

/* A stream is live if its newest event was at most so old when it arrived. */
#define LIVE_AGE (5 * USECS_PER_MINUTE)
#define LIVE_SILENCE USECS_PER_SEC

static bool
waits_for_order(ClockRules rules, const StreamDef *stream)
{
	return rules.ordered && !stream->options.has_lateness;
}

/* How far the transactions have moved the clock */
static TimestampTz
recorded_clock(ClockRules rules, const StreamTime *time)
{
	return rules.runs_ahead ? time->lead : time->clock;
}

/*
 * When the clock begins to run on from the newest event, or TIME_MAX.  A derived stream's "idle"
 * works this way.  That of any other is left to scheduler/idle.c, which commits punctuations.
 */
static TimestampTz
runs_from(ClockRules rules, const StreamDef *stream, const StreamTime *time)
{
	if (time->high == TIME_MIN)
		return TIME_MAX;
	if (stream->options.idle >= 0 && stream->derived)
		return time->high_arrival + stream->options.idle;
	if (stream->options.idle == IDLE_IF_LIVE && rules.runs_on &&
		time->high_arrival - time->high <= LIVE_AGE)
		return time->high_arrival + LIVE_SILENCE;
	return TIME_MAX;
}

/* The clock after the transactions that "totals" count, or TIME_MIN if there is none */
TimestampTz
clock_read(ClockRules rules, const StreamDef *stream, const LogTotals *totals, WallClock wall)
{
	const StreamTime *time = &totals->time;
	int64 lateness = stream->options.lateness;
	TimestampTz most = time_add(wall.now, CLOCK_MOST_AHEAD - lateness);
	TimestampTz from = runs_from(rules, stream, time);
	TimestampTz clock = Min(recorded_clock(rules, time), most);

	/* Within a cut the clock stands still, so that its transactions make each other no later. */
	if (waits_for_order(rules, stream))
		clock = totals->arrival > wall.last_cut
					? TIME_MIN
					: Min(time->clock, time_add(wall.last_cut, -CLOCK_ORDER_WAIT));
	if (from <= wall.now)
		clock = Max(clock, Min(time->high - lateness + (wall.now - from), most));
	return Max(clock, time->firm);
}

/* The arrival time by which clock_read() reaches a time if nothing more arrives, or TIME_MAX */
TimestampTz
clock_reaches(ClockRules rules, const StreamDef *stream, const LogTotals *totals, TimestampTz time)
{
	int64 lateness = stream->options.lateness;
	TimestampTz allowed = time_add(time, lateness - CLOCK_MOST_AHEAD);
	TimestampTz from = runs_from(rules, stream, &totals->time);
	TimestampTz reached = TIME_MAX;

	if (time <= totals->time.firm || time == TIME_MAX)
		return time == TIME_MAX ? TIME_MAX : TIME_MIN;
	if (time <= recorded_clock(rules, &totals->time))
		reached = waits_for_order(rules, stream) ? time + CLOCK_ORDER_WAIT : allowed;
	if (from != TIME_MAX)
		reached = Min(reached, Max(from + Max(time + lateness - totals->time.high, 0), allowed));
	return reached;
}

/*
 * The arrival time from which a clock stands still if nothing more arrives.  TIME_MAX if it runs
 * on, and TIME_MIN if there is none.
 */
TimestampTz
clock_stops(ClockRules rules, const StreamDef *stream, const LogTotals *totals)
{
	const StreamTime *time = &totals->time;
	TimestampTz last = recorded_clock(rules, time);

	if (last == TIME_MIN)
		return TIME_MIN;
	if (runs_from(rules, stream, time) != TIME_MAX)
		return TIME_MAX;

	/* When a punctuation came is not recorded, but it was no later than the last transaction. */
	if (last == time->firm)
		return totals->arrival;
	return Max(time->high_arrival, clock_reaches(rules, stream, totals, last));
}

/* The part of the clock that has nothing to wait for, even where order is needed */
TimestampTz
clock_read_firm(const StreamDef *stream, const LogTotals *totals, TimestampTz now)
{
	return clock_read((ClockRules){.ordered = true}, stream, totals, (WallClock){now, TIME_MIN});
}

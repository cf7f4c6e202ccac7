/*
 * exphist.c
 *	  Counts and sums over any recent span: an exponential histogram.
 *
 * Let S(t) be the weight of the events after time t.  The sketch holds two
 * staircases with L(t) <= S(t) <= U(t) and U(t) - L(t) <= 2 epsilon L(t), and
 * answers with their midpoint.  A bucket is a step of both.  Neighbours are
 * joined, taking the lower L and the higher U, wherever that keeps the
 * inequality, so buckets grow exponentially with age.
 *
 * Unlike the usual rule on the number of buckets of each size, the inequality
 * survives addition.  The bound therefore holds for events in any order, and
 * for merged sketches whose times overlap.  What those can cost is space, since
 * buckets that have used all their slack cannot be joined.  So only half the
 * slack is used at first, and more only while the sketch is too large.
 */
#include "postgres.h"

#include "common/int.h"
#include "port/pg_bitutils.h"
#include "utils/timestamp.h"

#include "sketch/sketch.h"

#define MAX_BUCKETS (1 << 24)
#define MAX_SQUEEZES 10
#define MAX_HORIZON (INT64CONST(3652500) * USECS_PER_DAY)

/* No difference of two times in this range overflows. */
#define MIN_TIME MIN_TIMESTAMP
#define MAX_TIME (MIN_TIMESTAMP + PG_INT64_MAX)

typedef struct Bucket
{
	TimestampTz time;
	int64 low; /* what it adds to L and U at earlier times */
	int64 high;
} Bucket;

typedef struct ExpHist
{
	Sketch base;
	int64 horizon; /* in microseconds before the newest event */
	float8 epsilon;
	int64 total; /* of the buckets' "high" */
	int tidied;	 /* the number of buckets when they were last joined */
	int nbuckets;
	int allocated;
	Bucket *buckets; /* oldest first; the last has the time of the newest event */
} ExpHist;

static const SketchParameter horizon_parameter = {"horizon", 1, MAX_HORIZON, 0};
static const SketchParameter epsilon_parameter = {"epsilon", 0.001, 0.5, 0.01};

static void
reserve(ExpHist *hist, int count)
{
	if (count <= hist->allocated)
		return;
	if (count > MAX_BUCKETS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("exphist sketch has too many buckets"),
				errhint("Raise epsilon, or aggregate the events in order of time."));
	hist->allocated = Min(count + count / 4 + 1, MAX_BUCKETS);
	hist->buckets = sketch_realloc(&hist->base, hist->buckets, hist->allocated * sizeof(Bucket));
}

/* The time that is a span before the newest event */
static TimestampTz
look_back(const ExpHist *hist, int64 span)
{
	return hist->buckets[hist->nbuckets - 1].time - span;
}

/* Drop the buckets beyond the horizon, and join those that stay within an error. */
static void
squeeze(ExpHist *hist, float8 error)
{
	TimestampTz expired = look_back(hist, hist->horizon);
	int to = hist->nbuckets - 1;
	int64 low = hist->buckets[to].low;
	int64 high = hist->buckets[to].high;
	int64 deferred = 0; /* the "low" of joined buckets, which passes to the next */

	for (int i = to - 1; i >= 0 && hist->buckets[i].time > expired; i--)
	{
		Bucket bucket = hist->buckets[i];

		high += bucket.high;
		deferred += bucket.low;
		if (i > 0 && high - low <= 2 * (int64) (error * (float8) low))
			hist->buckets[to].high += bucket.high;
		else
		{
			hist->buckets[--to] = (Bucket){bucket.time, deferred, bucket.high};
			low += deferred;
			deferred = 0;
		}
	}
	hist->total = high;
	hist->nbuckets -= to;
	memmove(hist->buckets, hist->buckets + to, hist->nbuckets * sizeof(Bucket));
}

/* More buckets than events in order of time would need */
static int
fair_size(const ExpHist *hist)
{
	int doublings = pg_leftmost_one_pos64((uint64) (hist->epsilon * (float8) hist->total) + 1);

	return (int) (2 * (doublings + 2) / hist->epsilon);
}

static void
tidy_if_due(ExpHist *hist)
{
	if (hist->nbuckets < hist->tidied + hist->tidied / 4 + 16)
		return;
	for (int i = 1; i <= MAX_SQUEEZES && (i == 1 || hist->nbuckets > fair_size(hist)); i++)
		squeeze(hist, hist->epsilon * (1 - 1.0 / (1 << i)));
	hist->tidied = hist->nbuckets;
}

static void
add(ExpHist *hist, TimestampTz time, int64 weight)
{
	int at = 0;

	hist->total = sketch_add_weight(&hist->base, hist->total, weight);
	for (int high = hist->nbuckets; at < high;)
	{
		int middle = (at + high) / 2;

		if (hist->buckets[middle].time < time)
			at = middle + 1;
		else
			high = middle;
	}
	if (at == hist->nbuckets || hist->buckets[at].time != time)
	{
		reserve(hist, hist->nbuckets + 1);
		memmove(hist->buckets + at + 1, hist->buckets + at,
				(hist->nbuckets++ - at) * sizeof(Bucket));
		hist->buckets[at] = (Bucket){time, 0, 0};
	}
	hist->buckets[at].low += weight;
	hist->buckets[at].high += weight;
	tidy_if_due(hist);
}

static int64
weight_after(const ExpHist *hist, TimestampTz time)
{
	int64 low = 0;
	int64 high = 0;

	if (time < look_back(hist, hist->horizon))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("exphist sketch does not reach back that far"),
				errhint("Build it with a longer horizon."));
	for (int i = hist->nbuckets - 1; i >= 0 && hist->buckets[i].time > time; i--)
	{
		low += hist->buckets[i].low;
		high += hist->buckets[i].high;
	}
	return low + (high - low) / 2;
}

static void
match(const ExpHist *hist, int64 horizon, float8 epsilon)
{
	/* An error shows the horizons in seconds. */
	sketch_match(&hist->base, &horizon_parameter, (float8) hist->horizon / USECS_PER_SEC,
				 (float8) horizon / USECS_PER_SEC);
	sketch_match(&hist->base, &epsilon_parameter, hist->epsilon, epsilon);
}

static void
exphist_merge(Sketch *sketch, const Sketch *from)
{
	ExpHist *hist = (ExpHist *) sketch;
	const ExpHist *other = (const ExpHist *) from;
	int own = hist->nbuckets;
	int theirs = other->nbuckets;
	int end = own + theirs;
	int to = end;

	match(hist, other->horizon, other->epsilon);
	hist->total = sketch_add_weight(sketch, hist->total, other->total);
	reserve(hist, end);
	while (own > 0 || theirs > 0)
	{
		bool take_own = theirs == 0 ||
						(own > 0 && hist->buckets[own - 1].time > other->buckets[theirs - 1].time);
		Bucket bucket = take_own ? hist->buckets[--own] : other->buckets[--theirs];

		if (to == end || hist->buckets[to].time != bucket.time)
			hist->buckets[--to] = bucket;
		else
		{
			hist->buckets[to].low += bucket.low;
			hist->buckets[to].high += bucket.high;
		}
	}
	hist->nbuckets = end - to;
	memmove(hist->buckets, hist->buckets + to, hist->nbuckets * sizeof(Bucket));
	tidy_if_due(hist);
}

/* Times are stored as distances, the first from the earliest timestamp. */
static void
exphist_write(const Sketch *sketch, StringInfo out)
{
	const ExpHist *hist = (const ExpHist *) sketch;

	bytes_put_uint(out, hist->horizon);
	sketch_put_float(out, hist->epsilon);
	bytes_put_uint(out, hist->tidied);
	bytes_put_uint(out, hist->nbuckets);
	for (int i = 0; i < hist->nbuckets; i++)
	{
		bytes_put_uint(out, hist->buckets[i].time - (i > 0 ? hist->buckets[i - 1].time : MIN_TIME));
		bytes_put_uint(out, hist->buckets[i].low);
		bytes_put_uint(out, hist->buckets[i].high);
	}
}

static void
exphist_read(Sketch *sketch, SketchReader *in)
{
	ExpHist *hist = (ExpHist *) sketch;
	TimestampTz time = MIN_TIME;
	int64 low = 0;

	hist->horizon = sketch_get_int_parameter(in, &horizon_parameter);
	hist->epsilon = sketch_get_float_parameter(in, &epsilon_parameter);
	hist->tidied = (int) sketch_get_count(in, MAX_BUCKETS);
	hist->nbuckets = (int) sketch_get_count(in, Min(in->end - in->next, MAX_BUCKETS));
	if (hist->nbuckets == 0)
		sketch_invalid(sketch->kind, "It is empty.");
	reserve(hist, hist->nbuckets);
	for (int i = 0; i < hist->nbuckets; i++)
	{
		Bucket *bucket = &hist->buckets[i];

		bucket->time = time += sketch_get_count(in, MAX_TIME - time);
		low += bucket->low = sketch_get_count(in, PG_INT64_MAX - low);
		hist->total += bucket->high = sketch_get_count(in, PG_INT64_MAX - hist->total);
	}
}

static void
exphist_check(const Sketch *sketch)
{
	const ExpHist *hist = (const ExpHist *) sketch;
	int64 low = 0;
	int64 high = 0;

	if (hist->tidied > hist->nbuckets)
		sketch_invalid(sketch->kind, "A count is out of range.");
	for (int i = hist->nbuckets - 1; i >= 0; i--)
	{
		low += hist->buckets[i].low;
		high += hist->buckets[i].high;
		if (i > 0 && hist->buckets[i - 1].time == hist->buckets[i].time)
			sketch_invalid(sketch->kind, "Two buckets have the same time.");
		if (high < low || (float8) (high - low) > 2 * hist->epsilon * (float8) low)
			sketch_invalid(sketch->kind, "Its buckets do not meet its error bound.");
	}
}

const SketchKind sketch_exphist = {.name = "exphist",
								   .tag = 8,
								   .size = sizeof(ExpHist),
								   .read = exphist_read,
								   .check = exphist_check,
								   .write = exphist_write,
								   .merge = exphist_merge};

/* An interval in microseconds, with 24 hours to the day */
static int64
arg_span(FunctionCallInfo fcinfo, int argno, const char *name)
{
	const Interval *interval;
	int64 span;

	sketch_require(fcinfo, argno, name);
	interval = PG_GETARG_INTERVAL_P(argno);
	if (interval->month != 0 || pg_mul_s64_overflow(interval->day, USECS_PER_DAY, &span) ||
		pg_add_s64_overflow(span, interval->time, &span) || span <= 0 || span > MAX_HORIZON)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("argument \"%s\" is out of range", name),
			errhint("Use a positive interval of up to 10,000 years, in days or smaller units."));
	return span;
}

/* (state, time, horizon [, epsilon [, weight]]) */
PG_FUNCTION_INFO_V1(sketch_exphist_step);
Datum
sketch_exphist_step(PG_FUNCTION_ARGS)
{
	ExpHist *hist = (ExpHist *) sketch_state(fcinfo);
	int64 horizon = arg_span(fcinfo, 2, horizon_parameter.name);
	float8 epsilon = sketch_arg_float(fcinfo, 3, &epsilon_parameter);
	TimestampTz time;
	int64 weight;

	if (PG_ARGISNULL(1) || (PG_NARGS() > 4 && PG_ARGISNULL(4)))
		return sketch_return(fcinfo, hist);
	if ((time = PG_GETARG_TIMESTAMPTZ(1)) < MIN_TIME || time > MAX_TIME)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("time in exphist sketch is out of range"),
				errhint("Leave out infinite times with a FILTER clause."));
	if ((weight = PG_NARGS() > 4 ? PG_GETARG_INT64(4) : 1) < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("weight in exphist sketch must not be negative"),
				errhint("Keep one sketch for gains and one for losses."));

	if (hist == NULL)
	{
		hist = (ExpHist *) sketch_create(fcinfo, &sketch_exphist);
		hist->horizon = horizon;
		hist->epsilon = epsilon;
	}
	match(hist, horizon, epsilon);
	add(hist, time, weight);
	PG_RETURN_POINTER(hist);
}

PG_FUNCTION_INFO_V1(sketch_exphist_recent);
Datum
sketch_exphist_recent(PG_FUNCTION_ARGS)
{
	const ExpHist *hist = (ExpHist *) sketch_arg(fcinfo, 0);

	PG_RETURN_INT64(weight_after(hist, look_back(hist, arg_span(fcinfo, 1, "span"))));
}

PG_FUNCTION_INFO_V1(sketch_exphist_after);
Datum
sketch_exphist_after(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(weight_after((ExpHist *) sketch_arg(fcinfo, 0), PG_GETARG_TIMESTAMPTZ(1)));
}

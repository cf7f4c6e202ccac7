/*
 * timefunc_read.c
 *	  Reading an expression of now() or stream.now() as a TimeFunction.
 *
 * Each of PostgreSQL's functions becomes the steps that it takes itself, so the results agree at
 * changes of clocks and at the ends of months.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "parser/scansup.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"

#include "plan/check.h"
#include "plan/expr.h"
#include "plan/present.h"
#include "plan/timefunc.h"

/* The most that one step adds, so that no sum overflows */
#define MOST_YEARS 1000
#define MOST_DAYS (MOST_YEARS * 365)

/* An operation on a time, which is being read */
typedef struct Reading
{
	TimeFunction *function;
	const pg_tz *zone; /* stands for the TimeZone setting; NULL is UTC */
	List *args;
} Reading;

static bool read_time(TimeFunction *function, Node *node, const pg_tz *zone);

static bool
is_users_function(Oid function, void *context)
{
	return function >= FirstGenbkiObjectId;
}

static bool
varies(Node *node, void *context)
{
	return node != NULL && (IsA(node, Var) || IsA(node, Param) || IsA(node, SubLink) ||
							IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, GroupingFunc) ||
							check_functions_in_node(node, is_users_function, NULL) ||
							expression_tree_walker(node, varies, NULL));
}

/* The value of an expression that is the same at every load of the view, unless it is NULL */
static bool
read_constant(Node *node, Datum *value)
{
	/* interval_in() is stable on account of IntervalStyle, which a view keeps fixed. */
	Node *inner = IsA(node, CoerceViaIO) && exprType(node) == INTERVALOID
					  ? (Node *) ((CoerceViaIO *) node)->arg
					  : node;
	const Const *constant;

	if (varies(inner, NULL) || expression_returns_set(inner) || !check_is_repeatable(inner))
		return false;
	constant = (const Const *) estimate_expression_value(
		&(PlannerInfo){.type = T_PlannerInfo, .glob = makeNode(PlannerGlobal)}, node);
	if (!IsA(constant, Const) || constant->constisnull)
		return false;
	*value = constant->constvalue;
	return true;
}

/* A constant text in lower case, or "" */
char *
timefunc_constant_word(Node *expression)
{
	Datum value;
	char *word = exprType(expression) == TEXTOID && read_constant(expression, &value)
					 ? TextDatumGetCString(value)
					 : "";

	return downcase_truncate_identifier(word, (int) strlen(word), false);
}

static const Interval *
read_interval(Node *node)
{
	Datum value;
	const Interval *interval = read_constant(node, &value) ? DatumGetIntervalP(value) : NULL;

	return interval != NULL && llabs(interval->month) < MOST_YEARS * MONTHS_PER_YEAR &&
				   llabs(interval->day) < MOST_DAYS && interval->time > -MAX_DURATION / 10 &&
				   interval->time < MAX_DURATION / 10
			   ? interval
			   : NULL;
}

static bool
add_step(TimeFunction *function, TimeStep step)
{
	long offset = 0;

	/* A zone that never changes is a shift, which is quicker and cannot step back. */
	if ((step.kind == STEP_TO_LOCAL || step.kind == STEP_FROM_LOCAL) &&
		(step.zone == NULL || pg_get_timezone_offset(step.zone, &offset)))
		step =
			(TimeStep){STEP_SHIFT, (step.kind == STEP_TO_LOCAL ? 1 : -1) * offset * USECS_PER_SEC};
	if (step.kind == STEP_SHIFT && step.amount == 0)
		return true;
	if (function->nsteps == MAX_TIME_STEPS)
		return false;
	function->steps[function->nsteps++] = step;
	return true;
}

/* Take a step on the local time, if the function so far is a timestamptz. */
static bool
add_local_step(TimeFunction *function, TimeStep step, const pg_tz *zone)
{
	if (function->type != TIMESTAMPTZOID)
		zone = NULL;
	return add_step(function, (TimeStep){STEP_TO_LOCAL, .zone = zone}) &&
		   add_step(function, step) &&
		   add_step(function, (TimeStep){STEP_FROM_LOCAL, .zone = zone});
}

static bool
read_argument(const Reading *reading, int index)
{
	return read_time(reading->function, list_nth(reading->args, index), reading->zone);
}

/* The time is the argument at "place", and the interval is the other. */
static bool
read_sum(const Reading *reading, int place, int64 sign)
{
	TimeFunction *function = reading->function;
	const Interval *interval = read_interval(list_nth(reading->args, !place));

	return interval != NULL && read_argument(reading, place) &&
		   (interval->month == 0 ||
			add_local_step(function, (TimeStep){STEP_ADD_MONTHS, sign * interval->month},
						   reading->zone)) &&
		   (interval->day == 0 ||
			add_local_step(function, (TimeStep){STEP_SHIFT, sign * interval->day * USECS_PER_DAY},
						   reading->zone)) &&
		   add_step(function, (TimeStep){STEP_SHIFT, sign * interval->time});
}

static bool
read_days(const Reading *reading, int place, int64 sign)
{
	Datum days;

	return read_constant(list_nth(reading->args, !place), &days) &&
		   llabs(DatumGetInt32(days)) < MOST_DAYS && read_argument(reading, place) &&
		   add_step(reading->function,
					(TimeStep){STEP_SHIFT, sign * DatumGetInt32(days) * USECS_PER_DAY});
}

/* The zone that a name stands for, as AT TIME ZONE finds it */
static bool
read_zone(Node *node, const pg_tz **zone)
{
	char *name = timefunc_constant_word(node);
	const Interval *interval = exprType(node) == INTERVALOID ? read_interval(node) : NULL;
	pg_tz *dynamic;
	int offset;
	int type = UNKNOWN_FIELD;

	compat_zone_abbreviation(name, &type, &offset, &dynamic);
	*zone = NULL;
	if (interval != NULL && interval->month == 0 && interval->day == 0)
		*zone = pg_tzset_offset(-(long) (interval->time / USECS_PER_SEC));
	else if (type == TZ || type == DTZ)
		*zone = pg_tzset_offset(-offset);
	else if (type != DYNTZ && name[0] != '\0')
		*zone = pg_tzset(name);
	return *zone != NULL;
}

static bool
add_truncation(TimeFunction *function, int unit, const pg_tz *zone)
{
	static const struct
	{
		int unit;
		TimeStep step;
	} units[] = {{DTK_MICROSEC, {STEP_BIN, 1}},
				 {DTK_MILLISEC, {STEP_BIN, 1000}},
				 {DTK_SECOND, {STEP_BIN, USECS_PER_SEC}},
				 {DTK_MINUTE, {STEP_BIN, USECS_PER_MINUTE}},
				 {DTK_HOUR, {STEP_BIN, USECS_PER_HOUR}},
				 {DTK_DAY, {STEP_BIN, USECS_PER_DAY}},
				 {DTK_WEEK, {STEP_BIN, 7 * USECS_PER_DAY, 2 * USECS_PER_DAY}},
				 {DTK_MONTH, {STEP_BIN_MONTHS, 1}},
				 {DTK_QUARTER, {STEP_BIN_MONTHS, 3}},
				 {DTK_YEAR, {STEP_BIN_MONTHS, 12}},
				 {DTK_DECADE, {STEP_BIN_MONTHS, 120}},
				 {DTK_CENTURY, {STEP_BIN_MONTHS, 1200, 12}},
				 {DTK_MILLENNIUM, {STEP_BIN_MONTHS, 12000, 12}}};

	for (size_t i = 0; i < lengthof(units); i++)
	{
		TimeStep step = units[i].step;

		if (units[i].unit != unit)
			continue;
		if (step.kind == STEP_BIN_MONTHS || step.amount >= USECS_PER_DAY)
			return add_local_step(function, step, zone);

		/* Below a day, date_trunc() keeps the offset that the time has. */
		step.zone = function->type == TIMESTAMPTZOID ? zone : NULL;
		return add_step(function, step);
	}
	return false;
}

static int
read_unit(Node *node)
{
	int unit;

	return DecodeUnits(0, timefunc_constant_word(node), &unit) == UNITS ? unit : -1;
}

static bool
read_bin(const Reading *reading)
{
	const Interval *stride = read_interval(linitial(reading->args));
	int64 length = stride != NULL ? stride->day * USECS_PER_DAY + stride->time : 0;
	Datum origin;

	return length > 0 && stride->month == 0 && read_constant(lthird(reading->args), &origin) &&
		   !TIMESTAMP_NOT_FINITE(DatumGetTimestamp(origin)) && read_argument(reading, 1) &&
		   add_step(reading->function,
					(TimeStep){STEP_BIN, length, DatumGetTimestamp(origin) % length});
}

/* A precision, as in current_timestamp(0), rounds to the nearest. */
static bool
read_rounding(const Reading *reading)
{
	int64 unit = 1;
	Datum digits;

	if (!read_constant(lsecond(reading->args), &digits) || DatumGetInt32(digits) < 0)
		return false;
	for (int i = DatumGetInt32(digits); i < MAX_TIMESTAMP_PRECISION; i++)
		unit *= 10;
	return read_argument(reading, 0) &&
		   add_step(reading->function, (TimeStep){STEP_SHIFT, unit / 2}) &&
		   add_step(reading->function, (TimeStep){STEP_BIN, unit});
}

static bool
read_cast(const Reading *reading, Oid type)
{
	TimeFunction *function = reading->function;

	return read_argument(reading, 0) &&
		   (function->type != TIMESTAMPTZOID ||
			add_step(function, (TimeStep){STEP_TO_LOCAL, .zone = reading->zone})) &&
		   (type != TIMESTAMPTZOID ||
			add_step(function, (TimeStep){STEP_FROM_LOCAL, .zone = reading->zone})) &&
		   (type != DATEOID || add_step(function, (TimeStep){STEP_BIN, USECS_PER_DAY})) &&
		   (type != TIMEOID || add_step(function, (TimeStep){STEP_TIME_OF_DAY}));
}

static bool
read_call(const Reading *reading, Oid called, Oid type)
{
	const pg_tz *zone = reading->zone;

	switch (called)
	{
		case F_TIMESTAMPTZ_PL_INTERVAL:
		case F_TIMESTAMP_PL_INTERVAL:
		case F_DATE_PL_INTERVAL:
			return read_sum(reading, 0, 1);
		case F_INTERVAL_PL_TIMESTAMPTZ:
		case F_INTERVAL_PL_TIMESTAMP:
		case F_INTERVAL_PL_DATE:
			return read_sum(reading, 1, 1);
		case F_TIMESTAMPTZ_MI_INTERVAL:
		case F_TIMESTAMP_MI_INTERVAL:
		case F_DATE_MI_INTERVAL:
			return read_sum(reading, 0, -1);
		case F_DATE_PLI:
			return read_days(reading, 0, 1);
		case F_INTEGER_PL_DATE:
			return read_days(reading, 1, 1);
		case F_DATE_MII:
			return read_days(reading, 0, -1);
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
			return (list_length(reading->args) == 2 || read_zone(lthird(reading->args), &zone)) &&
				   read_argument(reading, 1) &&
				   add_truncation(reading->function, read_unit(linitial(reading->args)), zone);
		case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
		case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
			return read_bin(reading);
		case F_TIMEZONE_TEXT_TIMESTAMP:
		case F_TIMEZONE_TEXT_TIMESTAMPTZ:
		case F_TIMEZONE_INTERVAL_TIMESTAMP:
		case F_TIMEZONE_INTERVAL_TIMESTAMPTZ:
			return read_zone(linitial(reading->args), &zone) && read_argument(reading, 1) &&
				   add_step(reading->function,
							(TimeStep){type == TIMESTAMPOID ? STEP_TO_LOCAL : STEP_FROM_LOCAL,
									   .zone = zone});
		case F_TIMESTAMP_TIMESTAMP_INT4:
		case F_TIMESTAMPTZ_TIMESTAMPTZ_INT4:
			return read_rounding(reading);
		case F_DATE_TIMESTAMP:
		case F_DATE_TIMESTAMPTZ:
		case F_TIME_TIMESTAMP:
		case F_TIME_TIMESTAMPTZ:
		case F_TIMESTAMP_DATE:
		case F_TIMESTAMP_TIMESTAMPTZ:
		case F_TIMESTAMPTZ_DATE:
		case F_TIMESTAMPTZ_TIMESTAMP:
			return read_cast(reading, type);
		default:
			return false;
	}
}

static bool
read_time(TimeFunction *function, Node *node, const pg_tz *zone)
{
	Reading reading = {function, zone};
	Oid called = expr_called_function(node, &reading.args);

	check_stack_depth();
	if (IsA(node, RelabelType) && exprType(node) == exprType((Node *) ((RelabelType *) node)->arg))
		return read_time(function, (Node *) ((RelabelType *) node)->arg, zone);
	if (present_clock_of(node) == 0 && !read_call(&reading, called, exprType(node)))
		return false;
	function->type = exprType(node);
	return true;
}

/* Returns NULL if the expression is no such function.  "zone" stands for the TimeZone setting. */
TimeFunction *
timefunc_read(Node *expression, const pg_tz *zone)
{
	TimeFunction *function = palloc0(sizeof(TimeFunction));

	if (read_time(function, expression, zone))
		return function;
	pfree(function);
	return NULL;
}

/*
 * For extract(field FROM expression): a local time that has the same field, and changes as seldom
 * as it can.  Returns NULL for the fields that change all the time.
 */
TimeFunction *
timefunc_read_field(Node *field, Node *expression, const pg_tz *zone)
{
	TimeFunction *function = timefunc_read(expression, zone);
	const char *name = timefunc_constant_word(field);
	int unit = read_unit(field);

	if (strcmp(name, "dow") == 0 || strcmp(name, "isodow") == 0 || strcmp(name, "doy") == 0 ||
		strcmp(name, "isoyear") == 0)
		unit = DTK_DAY;
	if (function == NULL || function->type == TIMEOID || unit == DTK_SECOND ||
		unit == DTK_MILLISEC || unit == DTK_MICROSEC)
		return NULL;
	if (function->type == TIMESTAMPTZOID)
	{
		function->type = TIMESTAMPOID;
		if (!add_step(function, (TimeStep){STEP_TO_LOCAL, .zone = zone}))
			return NULL;
	}
	return add_truncation(function, unit, NULL) ? function : NULL;
}

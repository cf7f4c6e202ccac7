/*
 * timefunc.h
 *	  A time as a function of a clock, such as date_trunc('day', now()) - interval '1 month'.
 *
 * Values are microseconds whatever their type, so a date is its midnight.
 */
#ifndef STREAM_PLAN_TIMEFUNC_H
#define STREAM_PLAN_TIMEFUNC_H

#include "nodes/pg_list.h"
#include "pgtime.h"

#include "timeline.h"

typedef enum TimeStepKind
{
	STEP_SHIFT,		 /* add "amount" */
	STEP_ADD_MONTHS, /* add "amount" months, to a local time */
	STEP_TO_LOCAL,	 /* in "zone" */
	STEP_FROM_LOCAL,
	STEP_BIN,		 /* round down to a multiple of "amount" from "origin", in "zone" if set */
	STEP_BIN_MONTHS, /* likewise in months, which count from January of the year 0 */
	STEP_TIME_OF_DAY
} TimeStepKind;

typedef struct TimeStep
{
	TimeStepKind kind;
	int64 amount;
	int64 origin;
	const pg_tz *zone;
} TimeStep;

#define MAX_TIME_STEPS 48

typedef struct TimeFunction
{
	Oid type; /* timestamptz, timestamp, date or time */
	int nsteps;
	TimeStep steps[MAX_TIME_STEPS];
} TimeFunction;

/* timefunc.c */
extern int64 timefunc_value(const TimeFunction *function, TimestampTz clock);
extern TimestampTz timefunc_leaves(const TimeFunction *function, TimestampTz clock, int64 low,
								   int64 high);
extern bool timefunc_has_step(const TimeFunction *function, TimeStepKind kind);
extern bool timefunc_steps_back(const TimeFunction *function);

/* timefunc_read.c */
extern TimeFunction *timefunc_read(Node *expression, const pg_tz *zone);
extern TimeFunction *timefunc_read_field(Node *field, Node *expression, const pg_tz *zone);
extern char *timefunc_constant_word(Node *expression);

#endif

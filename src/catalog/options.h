/*
 * options.h
 *	  The WITH options of streams, continuous views and continuous triggers.
 */
#ifndef STREAM_CATALOG_OPTIONS_H
#define STREAM_CATALOG_OPTIONS_H

#include "datatype/timestamp.h"
#include "parser/parse_node.h"
#include "pgtime.h"

#include "support/duration.h"

typedef enum Overload
{
	OVERLOAD_WAIT,
	OVERLOAD_ERROR,
	OVERLOAD_SHED,
	NUM_OVERLOADS
} Overload;

extern const char *const overload_names[NUM_OVERLOADS + 1];

/* What a view does with the effects of rows that leave a source without being deleted */
typedef enum Departure
{
	DEPARTURE_UNSET = -1,
	DEPARTURE_REMOVE,
	DEPARTURE_KEEP
} Departure;

/* Whether a view may leave the other views of its pipeline, and commit without them */
typedef enum CommitChoice
{
	COMMIT_AUTO,
	COMMIT_TOGETHER,
	COMMIT_ALONE
} CommitChoice;

/* A duration that was given as 'off' */
#define OPTION_OFF (-2)

/* The default of "idle": see log/clock.c */
#define IDLE_IF_LIVE (-1)

/* The default of "parallel" */
#define PARALLEL_AUTO 0

/* Each field has an entry in options.c.  Durations are in microseconds. */
typedef struct StreamOptions
{
	DefElem *event_time; /* only as typed; it is stored on the column */
	pg_tz *timezone;	 /* of local event times, and of windows; NULL for UTC */
	int64 lateness;
	bool has_lateness; /* it was given, if only as zero */
	int64 idle;		   /* or IDLE_IF_LIVE or OPTION_OFF */
	int64 max_future;
	int64 retention;
	int64 max_lag; /* 0 if it is off */
	Overload overload;
	int64 dedup_for; /* the retention, unless it was given */
	bool skips_duplicates;
} StreamOptions;

typedef struct ContinuousOptions
{
	bool emit_final;
	bool start_now;
	bool stop_on_error;
	bool own_clock;			/* of a derived stream: it follows the times of its events */
	bool force;				/* only as typed */
	int first_columns;		/* how many of the query's columns come before stream_seq, at most */
	bool revises_sequences; /* see OPTION_REVISES_SEQUENCES */
	bool has_grace;			/* it was given, or follows from emit = 'final' */
	int64 grace;			/* if not, only what needs its events in order goes by this */
	int64 every;			/* 0 if it is off */
	const char *notify;		/* a channel, or NULL */
	int64 retention;		/* -1 for ever */
	bool lookup_current;	/* tables are looked up as they are, with no capture */
	int64 lookup_wait;		/* -1 if it was not given: see viewdef_lookup_wait() */
	int parallel;			/* how many processes share its work, or PARALLEL_AUTO */
	CommitChoice commit;
	Departure on_expire; /* for the rows that a view's retention deletes */
	Departure on_detach; /* for those of a partition that is dropped or detached */
} ContinuousOptions;

/* What a new value of a view's option disturbs.  Each includes those before it. */
typedef enum OptionChange
{
	OPTION_CHANGES_NOTHING, /* the worker has only to load the view again */
	OPTION_CHANGES_STATE,	/* the stored state is valid only with the old value */
	OPTION_CHANGES_INPUTS	/* the plan may follow other tables */
} OptionChange;

/* These are stored with a view, and never typed. */
#define OPTION_OWN_CLOCK "own_clock"
#define OPTION_FIRST_COLUMNS "first_columns"

/*
 * Version 0.1 stored no rows behind an ASOF or an OVER, and planned the operators above for rows
 * that never leave.  A query that it stored lacks this option, and keeps that plan until it is
 * replaced by force.
 */
#define OPTION_REVISES_SEQUENCES "revises_sequences"

/* pstate is NULL for stored options, which have no place in any text. */
extern StreamOptions options_for_stream(ParseState *pstate, List *options);
extern ContinuousOptions options_for_view(ParseState *pstate, List *options);
extern ContinuousOptions options_for_trigger(ParseState *pstate, List *options);
extern void options_check_stream(ParseState *pstate, List *options, bool has_event_time,
								 bool derived);
extern void options_check_alter(ParseState *pstate, const DefElem *option, bool is_stream,
								bool is_view, bool resets);
extern OptionChange options_compare(const ContinuousOptions *before,
									const ContinuousOptions *after);
extern void options_divide(List *options, List **for_stream, List **for_view);
extern List *options_to_store(List *options);
extern List *options_as_typed(List *stored);
extern CommitChoice options_commit(List *stored);
extern DefElem *options_find(List *options, const char *name);

#endif

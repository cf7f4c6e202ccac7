/*
 * replacement.h
 *	  What a change to a view's definition has left for the worker to do.
 *
 * The statement replaces the definition at once, so all that the worker needs to know of the old
 * one is kept here.  The statement and the worker write a view's row only under the lock on the
 * view's table.
 */
#ifndef STREAM_STORAGE_REPLACEMENT_H
#define STREAM_STORAGE_REPLACEMENT_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "timeline.h"

/* These are stored. */
typedef enum ReplaceMethod
{
	REPLACE_DONE = 'd',
	REPLACE_CARRY = 'c',  /* the new plan takes over the stored state */
	REPLACE_REBUILD = 'r' /* it is filled from the tables and the retained events */
} ReplaceMethod;

#define NO_STALE_STATE PG_INT32_MAX

/* A source that the view read before */
typedef struct OldSource
{
	int64 id;
	int64 first_event; /* it had skipped those before this ordinal */
} OldSource;

typedef struct Replacement
{
	int64 view;
	ReplaceMethod method;

	/* These still apply after REPLACE_DONE. */
	TimestampTz sealed; /* windows that end by then stay closed, though the grace has grown */
	bool mixed;			/* some closed windows are the results of another query */

	/* REPLACE_CARRY */
	int old_columns; /* of the query */
	int stale_from;	 /* from 0.1 only: the states of the nodes from this number on are void */

	/* REPLACE_REBUILD */
	TimestampTz position;	  /* the old plan had done with all that arrived by then */
	TimestampTz clock;		  /* and had moved its windows so far; TIME_MAX if not known */
	bool refresh;			  /* it was asked for, and so takes the events that had been rejected */
	bool at_mark;			  /* fill at the statement's place in the order, not the view's */
	TimestampTz kept_through; /* the rows of windows that end by then stay; or TIME_MIN */
	int bound_column;		  /* the table's column, from 0, that tells which rows those are, */
	TimestampTz bound_limit;  /* and its greatest value in them */
	int nsources;
	OldSource *sources;
} Replacement;

extern Replacement replacement_read(int64 view, Snapshot snapshot);
extern void replacement_write(const Replacement *replacement);
extern void replacement_remove(int64 view);
extern const OldSource *replacement_old_source(const Replacement *replacement, int64 source);
extern bool replacement_needs_events(int64 source);

#endif

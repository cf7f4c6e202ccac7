/*
 * graph.h
 *	  The sources and views of a database, and the pipelines that they form.
 */
#ifndef STREAM_SCHEDULER_GRAPH_H
#define STREAM_SCHEDULER_GRAPH_H

#include "view/view.h"

/* The views that are connected by their sources.  One worker runs them all. */
typedef struct Pipeline
{
	List *views;	   /* each after those that it reads */
	List *sources;	   /* in order of id */
	bool has_triggers; /* a continuous trigger reads the output of one of its views */
	bool ours;		   /* this worker runs it */
} Pipeline;

/* What idle.c knows of a stream */
typedef struct Silence
{
	bool known;				 /* has "idle" been read since the definitions changed? */
	int64 idle;				 /* the stream's option; negative if its clock never moves by itself */
	TimestampTz last_event;	 /* the arrival of its last event; 0 until that is known */
	TimestampTz still_since; /* when anything but idle.c last moved the clock, */
	TimestampTz still_clock; /* and to where */
	TimestampTz punctuated;	 /* where idle.c last moved it to */
	TimestampTz not_before;	 /* the earliest time for the next try */
} Silence;

/* The scheduler's part of a Source */
typedef struct SourceSchedule
{
	Pipeline *pipeline;	 /* NULL if no view reads or produces the source */
	bool claimed;		 /* we hold its lock: see claim.c */
	bool ours;			 /* we keep its totals, and its producer's progress, current */
	TimestampTz trim_at; /* when to apply retention next */
	bool has_places;	 /* triggers or consumers read it, as retention last found */
	Silence silence;
} SourceSchedule;

typedef struct Graph
{
	List *all_sources; /* in order of id */
	List *all_pipelines;
	int nviews;
	List *triggered; /* the sources that have continuous triggers */

	/* Those that this worker runs */
	List *sources;
	List *views;
	List *pipelines;
	bool claims_moved; /* we have taken or released a claim, and not yet told the other workers */
} Graph;

extern void graph_follow_registry(Graph *graph);
extern void graph_adopt(Source *source);
extern void graph_disown(Graph *graph, Source *source);
extern void graph_list_ours(Graph *graph);

#endif

/*
 * graph.h
 *	  The sources and views of a database, and the pipelines that they form.
 */
#ifndef STREAM_SCHEDULER_GRAPH_H
#define STREAM_SCHEDULER_GRAPH_H

#include "view/view.h"
#include "wakeup/apart.h"

/* The views that are connected by their sources.  One worker runs all that are not apart. */
typedef struct Pipeline
{
	List *views;	   /* each after those that it reads */
	List *sources;	   /* in order of id */
	bool has_triggers; /* a continuous trigger reads the output of one of its views */
	bool ours;		   /* this worker is its home */
	bool has_apart;	   /* some of its views are apart, and we are its home or run one of them */
	bool has_paced;	   /* and some are SourceSchedule.paced */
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

/* How a view is using the step under way, in microseconds: see watchdog.c */
typedef struct Account
{
	int64 patience;	 /* the debt at which it is to leave, or 0 for none */
	bool fills;		 /* it was not filled when the step began */
	bool loaded;	 /* its turns have begun.  Neither loading nor a fill counts as "spent". */
	int64 debt;		 /* its time, less the credit for its rows */
	int64 spent;	 /* only the signal handler writes this and "debt" */
	int64 allowance; /* for the events that it has been given */
} Account;

/* What a worker has learned of a view since it began to run it */
typedef struct Tenure
{
	CommitChoice commit;
	bool returned;		 /* it has been apart, and has yet to reach the running views */
	bool caught_up;		 /* its last step reached the limit */
	int rounds_ready;	 /* for how many rounds it has been ready to rejoin */
	int departures;		 /* see Placement */
	ApartReason verdict; /* why it is to leave in the next round, or APART_NOT */

	/* See watchdog.c. */
	volatile Account account;
	int setbacks;	  /* its steps in a row that were cancelled for a slow view */
	int costly_steps; /* its steps in a row that were costly */
	TimestampTz costly_at;
} Tenure;

/* The scheduler's part of a Source, and of the view that produces it */
typedef struct SourceSchedule
{
	Pipeline *pipeline;	 /* NULL if no view reads or produces the source */
	bool claimed;		 /* we hold its lock: see claim.c */
	bool ours;			 /* we run its producer; if it has none, we are its pipeline's home */
	TimestampTz trim_at; /* when to apply retention next */
	bool has_places;	 /* triggers or consumers read it, as retention last found */
	Silence silence;
	Placement placement; /* of the producer, as of this round */
	bool paced;			 /* the producer must record every cut: see placement.c */
	Tenure tenure;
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
	bool has_apart;	   /* any Pipeline.has_apart */
	bool has_verdicts; /* any Tenure.verdict */
	bool awaits_side;  /* a side worker has been summoned for one of our pipelines, and not come */
} Graph;

extern void graph_follow_registry(Graph *graph);
extern void graph_adopt(Source *source);
extern void graph_disown(Graph *graph, Source *source);
extern void graph_list_ours(Graph *graph);

static inline const Placement *
view_placement(const View *view)
{
	return &view->output->schedule->placement;
}

static inline bool
view_is_apart(const View *view)
{
	return view_placement(view)->reason != APART_NOT;
}

static inline Tenure *
tenure_of(const View *view)
{
	return &view->output->schedule->tenure;
}

#endif

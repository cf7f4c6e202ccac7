/*
 * view.h
 *	  Sources and their views, as the worker holds them in memory.
 *
 * A pipeline is the views that are connected by their sources.  One worker runs it.
 */
#ifndef STREAM_VIEW_VIEW_H
#define STREAM_VIEW_VIEW_H

#include "view/progress.h"
#include "multiquery/predicate_index.h"
#include "dataflow/driver.h"

/* What idle.c knows of a stream */
typedef struct Silence
{
	bool known; /* has "idle" been read since the definitions changed? */
	int64 idle;
	TimestampTz last_event;	 /* its arrival; 0 until that is known */
	TimestampTz still_since; /* when anyone else last moved the clock, */
	TimestampTz still_clock; /* and to where */
	TimestampTz punctuated;	 /* where we last did */
	TimestampTz not_before;
} Silence;

/* A stream, a captured table, or the output of a view */
typedef struct Source
{
	Registration entry;
	struct Pipeline *pipeline; /* NULL if no view reads or produces it */
	bool claimed;			   /* we hold its lock: see claim.c */
	bool ours;				   /* what follows, and its producer's progress, is kept current */
	LogTotals totals;		   /* as of the last cut, or its producer's last turn */
	struct View *producer;
	List *readers;
	TimestampTz trim_at; /* when to apply retention next */
	bool has_places;	 /* triggers or consumers read it, as retention last found */
	Silence silence;

	/* For a stream, while any reader is loaded */
	MemoryContext context;
	const StreamDef *stream;
	Synopsis *synopses[2]; /* by the stream's own time, and by arrival */
	MemoryContext index_context;
	PredicateIndex *index; /* of its readers' routes; NULL if those have changed */

	/* During a step */
	TimestampTz taken; /* the step's views have all that arrived by then */
	TimestampTz sliced;
	TimestampTz routed;
	Slice slice;	 /* the transactions after "taken" and up to "sliced" */
	bool stragglers; /* are any among them?  Only known while it has an index. */
	bool has_passed; /* a view has been passed over */
} Source;

/* For a loaded view that has tests on its stream: see routing.c and pass.c */
typedef struct Routing
{
	Route *route;
	int resting; /* slices until the route opens again */
	int last_rest;

	/* As of its last turn */
	TimestampTz wanted;
	int64 next_event;

	TimestampTz passed;		/* nothing that arrived by then is left for it to do */
	LogTransaction skipped; /* stands for all since its last turn */
} Routing;

typedef struct View
{
	Registration entry;
	Source *output;
	List *sources;	   /* in order of id */
	List *relations;   /* its table, its query, what that names, and its sources */
	int depth;		   /* more than that of any view that it reads */
	bool watched;	   /* an appending view reads it, directly or not */
	bool rerooted;	   /* its new definition leaves a source: see claim.c */
	Progress progress; /* outside a step, as committed */
	int64 awaited;	   /* the view that it was last recorded as waiting for, or 0 */
	TimestampTz start; /* until it has filled: when its CREATE arrived */

	/* After a lock or a passing error has held it up */
	TimestampTz retry_at;
	int retries;
	bool misfit; /* its stored state did not fit its plan: see view_rebuild */

	/* While it is loaded */
	Dataflow *dataflow;
	Driver *driver;
	List *dependencies; /* what its plan has copied from the catalogs */
	List *row_types;	/* Dependencies on the composite types that its operators may hash */
	Oid storage;		/* of its table, when the rows were located */
	TimestampTz expiry; /* when the wall clock will make a row too old */
	Routing routing;
	struct Share *share;
	int searches;  /* for others to share with */
	bool locked;   /* for the step under way */
	bool stepping; /* it has had a turn in the step under way */
} View;

typedef struct Pipeline
{
	List *views;   /* each after those that it reads */
	List *sources; /* in order of id */
	bool feeds_triggers;
	bool ours;
} Pipeline;

typedef struct Graph
{
	List *all_sources;
	List *all_pipelines;
	int nviews;
	List *triggered; /* the sources that have continuous triggers */

	/* This worker's */
	List *sources;
	List *views;
	List *pipelines;
} Graph;

/* graph.c */
extern void graph_follow_registry(Graph *graph);
extern void *graph_find(List *list, int64 id);
extern void graph_adopt(Source *source);
extern void graph_disown(Source *source);
extern void graph_list_ours(Graph *graph);

/* claim.c */
extern bool claim_is_free(const Source *source);
extern void claim_release(Source *source);
extern bool claims_settle(Graph *graph);
extern void claims_shed(Graph *graph);

/* source.c */
extern bool source_lock(const Source *source);
extern void source_prepare(Source *source);
extern Slice source_slice(Source *source, TimestampTz until);
extern void source_release_unused(Source *source);
extern void source_unload(Source *source);

/* view.c */
extern View *view_running; /* whose code is running, to blame for an error */
extern const char *view_lock(const View *view);
extern void view_load(View *view);
extern void view_unload(View *view);
extern void view_rebuild(View *view);
extern Window *view_window(const View *view, int index);
extern void view_enter(View *view);
extern void view_leave(View *view);
extern void view_require_events(const View *view, TimestampTz arrival);
extern void view_record_step(View *view);

/* routing.c */
extern void routing_add(View *view);
extern void routing_remove(View *view);
extern void routing_close(View *view);
extern void routing_take_slice(Source *source, Slice slice);
extern void routing_trim(View *view);

/* pass.c */
extern bool skip_is_possible(const View *view);
extern bool skip_finds_stragglers(const Source *source, Slice slice);
extern bool skip_slice(View *view, Slice slice, TimestampTz until);
extern void skip_catch_up(View *view);
extern void skip_note_turn(View *view);
extern void skip_record(Source *source, TimestampTz until);

/* share.c */
extern List *shares_complete(List *views);
extern void shares_arrange(List *views);
extern void share_load(View *view);
extern void share_take_turn(View *view, Slice slice, TimestampTz until);
extern void share_settle(View *view);
extern int64 share_bytes(const View *view, int number);
extern void share_withdraw(View *view);
extern void share_leave(View *view);

/* step.c */
extern bool step_run(List *views, TimestampTz *limit);

/* schedule.c */
extern void pipeline_run(List *pipeline, TimestampTz head);
extern bool view_has_work(const View *view, TimestampTz head);
extern const View *view_waits_for(const View *view, List *companions);
extern bool view_can_run(const View *view);

/* failure.c */
extern void view_hold_up(View *view, const char *reason);
extern void view_wait_for(View *view, const View *other);
extern void view_stop(View *view, const char *message);
extern void step_recover(List *views, const ErrorData *error);

/* handover.c */
extern void handover_to_triggers(const Graph *graph, TimestampTz head, bool definitions_changed);

/* idle.c */
extern void idle_note_move(Source *source, const LogTotals *before);
extern TimestampTz idle_due(const Source *source);
extern void idle_apply(Source *source, TimestampTz now);

/* retention.c */
extern void retention_apply(Source *source);
extern void retention_remove_orphans(void);

/* transaction.c */
extern bool transaction_begin(void);
extern void transaction_commit(void);
extern ErrorData *transaction_try(void (*action)(void *arg), void *arg);

static inline bool
view_is_active(const View *view)
{
	return !view->entry.paused && !progress_has_failed(&view->progress, &view->entry);
}

/* It has taken, or is to start from, all that arrived by this time. */
static inline TimestampTz
view_position(const View *view)
{
	if (!view->progress.filled)
		return view->start;
	return view->routing.route != NULL ? Max(view->progress.position, view->routing.passed)
									   : view->progress.position;
}

#endif

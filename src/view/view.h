/*
 * view.h
 *	  A continuous view, as a worker holds it in memory.
 *
 * Nothing in this folder knows how views are scheduled, or what they do together.
 * Whatever changes the way that a view takes its turns does so through TurnMethods.
 */
#ifndef STREAM_VIEW_VIEW_H
#define STREAM_VIEW_VIEW_H

#include "miscadmin.h"

#include "view/progress.h"
#include "view/source.h"

/* What pg_stat_activity says of a busy worker that is in no view */
#define VIEWS_ACTIVITY "running continuous views"

/* What a view has in memory.  view_load can rebuild all of it from committed tables. */
typedef struct LoadedView
{
	Dataflow *dataflow; /* NULL if the view is not loaded */
	Driver *driver;
	List *dependencies;	   /* what its plan has copied from the catalogs */
	List *row_types;	   /* Dependencies on the composite types that its operators may hash */
	Oid storage;		   /* of its table, when the rows were located */
	TimestampTz expiry;	   /* when the wall clock will make a row too old */
	struct Spread *spread; /* see spread.c */
	struct Replacing *replacing; /* between view_replace_begin and view_replace_end */

	const struct TurnMethods *turn; /* never NULL: see turn.h */
	void *turn_state;				/* private to those methods */
	TimestampTz skipped_to;			/* the end of the last slice that it skipped, or TIME_MIN */
	int searches;					/* how often it has looked for views to share with */
} LoadedView;

/* A view's part in the step under way.  All are false between steps. */
typedef struct ViewStep
{
	bool listed; /* it is among the step's views */
	bool locked; /* view_lock has succeeded */
	bool active; /* view_load has run, so the step must finish the view or unload it */
	bool ran;	 /* it has had a turn, though it may since have been finished and unloaded */
} ViewStep;

typedef struct View
{
	/* Its definition, and its place among the other views */
	Registration entry; /* must be first, for find_by_id */
	Source *output;
	List *sources;	 /* in order of id */
	List *relations; /* its table, its query, what the query names, and its sources */
	int depth;		 /* more than that of any view that it reads */
	bool watched;	 /* an appending view reads it, directly or not */
	bool rerooted;	 /* it awaits a rebuild under a definition that drops a source */

	/* How far it has come, and what holds it up */
	Progress progress;	  /* outside a step, as committed */
	TimestampTz start;	  /* the arrival time as of which it is to be filled */
	int64 awaited;		  /* the view that it was last recorded as waiting for, or 0 */
	TimestampTz retry_at; /* after a lock or a passing error has held it up */
	int retries;
	bool misfit;			 /* its stored state did not fit its plan: see view_rebuild */
	uint64 policies_checked; /* see policies.c */
	bool policies_due;		 /* it needs a step, if only to check its policies */

	int next_segment; /* for spread.c, across a load: an index plus 1, or 0 */

	/* For pg_stat_activity: its quoted name, and SharedInvalidMessageCounter + 1 as of that */
	char name[2 * (2 * NAMEDATALEN + 1)];
	uint64 named_at;

	LoadedView loaded;
	dlist_node in_loaded; /* while it has a dataflow */
	ViewStep step;
} View;

/* view.c */
extern View *view_running; /* the view to blame for an error, or NULL */
extern View *view_create(Source *output, List *all_sources);
extern void view_adopt(View *view);
extern void view_free(View *view);
extern TimestampTz view_horizon(const View *view, const Source *source);
extern const char *view_lock(const View *view);
extern void view_enter(View *view);
extern void view_enter_unloaded(View *view, const ViewDef *definition);
extern void view_leave(View *view);

/* load.c */
extern bool view_load(View *view);
extern void view_unload(View *view);
extern void view_unload_idle(void);
extern void view_rebuild(View *view);
extern Window *view_window(const View *view, int index);

/* source.c */
extern Synopsis *view_synopsis(const View *view, const WindowNode *window);
extern void view_require_events(const View *view, TimestampTz arrival);

/* failure.c */
extern void view_hold_up(View *view, const char *reason);
extern void view_wait_for(View *view, const View *other);
extern void view_retry_after(View *view, const char *message);
extern void view_stop(View *view, const char *message);

/* Is the view neither paused nor failed? */
static inline bool
view_is_active(const View *view)
{
	return !view->entry.paused && !progress_has_failed(&view->progress, &view->entry);
}

/* Are we between view_enter and view_leave? */
static inline bool
view_is_entered(const View *view)
{
	return view_running == view && InSecurityRestrictedOperation();
}

/* The view has taken or skipped, or is to be filled with, all that arrived by this time. */
static inline TimestampTz
view_position(const View *view)
{
	return view->progress.filled ? Max(view->progress.position, view->loaded.skipped_to)
								 : view->start;
}

#endif

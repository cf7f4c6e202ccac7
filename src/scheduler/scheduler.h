/*
 * scheduler.h
 *	  What the files of the scheduler share.  README.md has the algorithm.
 */
#ifndef STREAM_SCHEDULER_SCHEDULER_H
#define STREAM_SCHEDULER_SCHEDULER_H

#include "log/arrival.h"
#include "log/trim.h"
#include "scheduler/graph.h"
#include "scheduler/round.h"
#include "storage/tables.h"

/* The parts of the extension that a worker locks to make a cut, and to collect garbage */
#define LOCK_CUT 1
#define LOCK_GARBAGE 2

/* The rows that one transaction deletes, of garbage or for one source.  Most fill a page each. */
#define DELETE_BUDGET 2048

typedef struct BookmarkKey
{
	int64 table; /* a TableId, widened so that the key has no padding */
	int64 id;
} BookmarkKey;

/* How far this worker has deleted the rows of one id in one table */
typedef struct Bookmark
{
	BookmarkKey key;
	TrimPlace place;			/* in TABLE_CUT */
	int64 last[TABLE_MAX_KEYS]; /* in another table: no row with this key or a lesser is left */
	int nkeys;					/* of "last"; 0 until garbage.c has deleted a row */
} Bookmark;

/* See garbage.c. */
typedef struct Garbage
{
	HTAB *bookmarks;
	int64 *triggers; /* the ids of those that there were when we last read the registry */
	int ntriggers;
	bool wanted;	/* something may have been dropped since the last pass began */
	bool under_way; /* a pass has begun, */
	int table;		/* has finished so many tables, */
	int64 after;	/* and in the next has finished the ids up to this one */
	bool in_head;	/* retention waits for our next round to file the recent transactions */
} Garbage;

/*
 * The least time between two rounds that only timers ask for.  Each has a cut and a step, so that
 * with retention they commit under ten times a second.
 */
#define TIMER_INTERVAL (USECS_PER_SEC / 4)

/* All that a worker keeps from one round to the next */
struct Scheduler
{
	ArrivalAnchor last_cut;
	TimestampTz timers_rest; /* no round is run for a timer before this */
	Graph graph;
	Oid extension;			/* whose registry the graph follows */
	bool settled;			/* every pipeline has a worker */
	bool was_slow;			/* the last round took longer than SLOW_ROUND */
	TimestampTz shed_after; /* no pipeline is to be shed before this time */
	TimestampTz horizon;	/* the last that was handed to the trigger worker */
	List *convicts;			/* the crashing views that the round under way has stopped */
	TimestampTz sweep_at;	/* when to look for capture triggers that nothing needs */
	Garbage garbage;
};

/* claim.c */
extern bool claim_is_free(const Source *source);
extern void claim_release(Graph *graph, Source *source);
extern bool claims_settle(Graph *graph);
extern void claims_shed(Scheduler *self);

/* placement.c */
extern void placement_settle(Graph *graph, bool news);
extern void placement_watch(View *view, Snapshot snapshot);
extern void placement_give_verdict(Graph *graph, const View *view, ApartReason reason);
extern TimestampTz placement_rejoins_at(const View *view);

/* watchdog.c */
extern void watchdog_init(void);
extern void watchdog_start(const Graph *graph, List *views);
extern void watchdog_allow(const View *view, int64 events);
extern bool watchdog_is_pressing(void);
extern bool watchdog_has_caused(int sqlerrcode);
extern void watchdog_judge(Graph *graph, List *views, bool committed);

/* schedule.c */
extern bool pipeline_run(Graph *graph, const Pipeline *pipeline, TimestampTz head);
extern bool view_has_work(const View *view, TimestampTz head);
extern const View *view_waits_for(const View *view, List *companions);
extern const View *view_limited_by(const View *view, List *companions, TimestampTz limit);
extern bool view_is_blocked(const View *view, TimestampTz head);
extern bool view_can_run(const View *view);

/* step.c */
extern bool step_run(Graph *graph, List *views, TimestampTz *limit);

/* recover.c */
extern void step_recover(List *views, const ErrorData *error);

/* handover.c */
extern void handover_to_triggers(Scheduler *self, TimestampTz head, bool definitions_changed);

/* idle.c */
extern void idle_note_move(Source *source, const LogTotals *before);
extern TimestampTz idle_due(const Source *source);
extern void idle_apply(Source *source, TimestampTz now);

/* retention.c */
extern void retention_apply_soon(Source *source);
extern void retention_apply(Garbage *garbage, Source *source);

/* expire_keys.c */
extern void expire_keys(Source *source);

/* garbage.c */
extern Bookmark *garbage_bookmark(Garbage *self, TableId table, int64 id);
extern void garbage_reset(Garbage *self);
extern void garbage_follow_registry(Garbage *self);
extern bool garbage_is_due(const Garbage *self);
extern void garbage_collect(Garbage *self, const Graph *graph);

#endif

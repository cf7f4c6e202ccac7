/*
 * scheduler.h
 *	  What the files of the scheduler share.  README.md has the algorithm.
 */
#ifndef STREAM_SCHEDULER_SCHEDULER_H
#define STREAM_SCHEDULER_SCHEDULER_H

#include "scheduler/graph.h"
#include "scheduler/round.h"

/* All that a worker keeps from one round to the next */
struct Scheduler
{
	Graph graph;
	Oid extension;			/* whose registry the graph follows */
	bool settled;			/* every pipeline has a worker */
	bool was_slow;			/* the last round took longer than SLOW_ROUND */
	TimestampTz shed_after; /* no pipeline is to be shed before this time */
	TimestampTz horizon;	/* the last that was handed to the trigger worker */
	List *convicts;			/* the crashing views that the round under way has stopped */
};

/* claim.c */
extern bool claim_is_free(const Source *source);
extern void claim_release(Graph *graph, Source *source);
extern bool claims_settle(Graph *graph);
extern void claims_shed(Scheduler *self);

/* schedule.c */
extern void pipeline_run(const Pipeline *pipeline, TimestampTz head);
extern bool view_has_work(const View *view, TimestampTz head);
extern const View *view_waits_for(const View *view, List *companions);
extern bool view_can_run(const View *view);

/* step.c */
extern bool step_run(List *views, TimestampTz *limit);

/* recover.c */
extern void step_recover(List *views, const ErrorData *error);

/* handover.c */
extern void handover_to_triggers(Scheduler *self, TimestampTz head, bool definitions_changed);

/* idle.c */
extern void idle_note_move(Source *source, const LogTotals *before);
extern TimestampTz idle_due(const Source *source);
extern void idle_apply(Source *source, TimestampTz now);

/* retention.c */
extern void retention_apply(Source *source);
extern void retention_remove_orphans(void);

#endif

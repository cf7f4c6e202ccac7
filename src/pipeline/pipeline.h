/*
 * pipeline.h
 *	  A stream and its views, as the worker holds them in memory.
 */
#ifndef STREAM_PIPELINE_H
#define STREAM_PIPELINE_H

#include "pipeline/progress.h"

typedef struct Pipeline
{
	Registration entry; /* the stream's */
	LogTotals totals;	/* as of the last cut */
	List *views;
	TimestampTz trim_at; /* when to apply retention next */

	/* While any view is loaded */
	MemoryContext context;
	const StreamDef *stream;
	Synopsis *synopsis;
} Pipeline;

typedef struct View
{
	Registration entry;
	Pipeline *pipeline;
	List *relations;   /* its table, its query and what that names */
	Progress progress; /* outside a step, as committed */
	TimestampTz start; /* until it has filled: when its CREATE arrived */

	/* After a lock or a passing error has held it up */
	TimestampTz retry_at;
	int retries;

	/* While it is loaded */
	Runtime *runtime;
	Window *window;
	Oid storage; /* of its table, when the rows were located */
} View;

/* view.c */
extern View *view_running; /* whose code is running, to blame for an error */
extern const char *view_lock(const View *view);
extern void view_load(View *view);
extern void view_unload(View *view);
extern void view_enter(View *view);
extern void view_leave(View *view);
extern void view_record_step(View *view);
extern void pipeline_prepare(Pipeline *pipeline);
extern void pipeline_release_unused(Pipeline *pipeline);
extern void pipeline_unload(Pipeline *pipeline);

/* step.c */
extern void pipeline_run(Pipeline *pipeline, TimestampTz head);
extern bool view_has_work(const View *view, TimestampTz head);

/* failure.c */
extern void view_hold_up(View *view, const char *reason);
extern void view_stop(View *view, const char *message);
extern void pipeline_recover(Pipeline *pipeline, List *cohort, const ErrorData *error);

/* retention.c */
extern void retention_apply(Pipeline *pipeline);
extern void retention_remove_orphans(void);

/* transaction.c */
extern bool transaction_begin(void);
extern void transaction_commit(void);

static inline bool
view_is_active(const View *view)
{
	return !view->entry.paused && !progress_has_failed(&view->progress, &view->entry);
}

#endif

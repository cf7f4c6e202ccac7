/*
 * failure.c
 *	  What becomes of a view whose step cannot be done.
 *
 * It keeps its place either way.  If the cause may pass by itself, the view is
 * tried again, less and less often.  Otherwise it stops until it is resumed.
 */
#include "postgres.h"

#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pipeline/pipeline.h"
#include "pipeline/quarantine.h"

/* Delays double from a millisecond, up to these powers of two. */
#define MAX_LOCK_BACKOFF 6
#define MAX_ERROR_BACKOFF 12

static void
hold_up(View *view, const char *reason, int max_backoff)
{
	Progress *progress = &view->progress;

	view->retry_at = GetCurrentTimestamp() + (INT64CONST(1000) << Min(view->retries, max_backoff));
	view->retries = Min(view->retries + 1, MAX_ERROR_BACKOFF);
	if (progress->behind && strcmp(progress->waiting_for, reason) == 0)
		return;
	progress->behind = true;
	progress_set_text(progress->waiting_for, reason);
	progress_write(view->entry.id, progress);
}

/* These two record the news in the caller's transaction. */
void
view_hold_up(View *view, const char *reason)
{
	hold_up(view, reason, MAX_LOCK_BACKOFF);
}

void
view_stop(View *view, const char *message)
{
	Progress *progress = &view->progress;

	progress->behind = progress->stopped = true;
	progress->stopped_at_resume = view->entry.resumes;
	progress->waiting_for[0] = '\0';
	progress_set_text(progress->last_error, message);
	progress_write(view->entry.id, progress);
}

static bool
may_pass(const ErrorData *error)
{
	switch (ERRCODE_TO_CATEGORY(error->sqlerrcode))
	{
		case ERRCODE_TRANSACTION_ROLLBACK:
		case ERRCODE_SYSTEM_ERROR:
		case ERRCODE_OPERATOR_INTERVENTION:
			return true;
		case ERRCODE_INSUFFICIENT_RESOURCES:
			return error->sqlerrcode != ERRCODE_CONFIGURATION_LIMIT_EXCEEDED;
		default:
			return error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
	}
}

/*
 * A step has been rolled back.  If the error is one view's, the others run
 * again at once; if it is nobody's, they all wait.
 */
void
pipeline_recover(Pipeline *pipeline, List *cohort, const ErrorData *error)
{
	const View *culprit = view_running;
	ListCell *cell;

	view_running = NULL;
	quarantine_watch(0);

	/* A view's code only reads the synopsis; anything else may have broken it. */
	foreach(cell, cohort)
		view_unload(lfirst(cell));
	if (culprit != NULL)
		pipeline_release_unused(pipeline);
	else
		pipeline_unload(pipeline);
	if (!transaction_begin())
		return;

	foreach(cell, pipeline->views)
	{
		View *view = lfirst(cell);

		progress_read(view->entry.id, GetActiveSnapshot(), &view->progress);
		if (culprit != NULL ? view != culprit : !list_member_ptr(cohort, view))
			continue;
		if (culprit != NULL && !may_pass(error))
			view_stop(view, error->message);
		else
		{
			progress_set_text(view->progress.last_error, error->message);
			hold_up(view, psprintf("another try, after: %s", error->message), MAX_ERROR_BACKOFF);
		}
	}
	transaction_commit();
}

/*
 * failure.c
 *	  What becomes of a view whose step cannot be done.
 *
 * It keeps its place either way.  If the cause may pass by itself, the view is
 * tried again, less and less often.  Otherwise it stops until it is resumed.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "support/error.h"
#include "view/view.h"
#include "view/quarantine.h"

/* Delays double from a millisecond, up to these powers of two. */
#define MAX_LOCK_BACKOFF 6
#define MAX_ERROR_BACKOFF 12

static void
record_waiting(View *view, const char *reason)
{
	Progress *progress = &view->progress;

	view->awaited = 0;
	share_withdraw(view);
	if (progress->behind && strcmp(progress->waiting_for, reason) == 0)
		return;
	progress->behind = true;
	progress_set_text(progress->waiting_for, reason);
	progress_write(view->entry.id, progress);
}

static void
hold_up(View *view, const char *reason, int max_backoff)
{
	view->retry_at = GetCurrentTimestamp() + (INT64CONST(1000) << Min(view->retries, max_backoff));
	view->retries = Min(view->retries + 1, MAX_ERROR_BACKOFF);
	record_waiting(view, reason);
}

/* These three record the news in the caller's transaction. */
void
view_hold_up(View *view, const char *reason)
{
	hold_up(view, reason, MAX_LOCK_BACKOFF);
}

void
view_wait_for(View *view, const View *other)
{
	const char *name = get_rel_name(other->entry.relation);

	record_waiting(view, name != NULL ? psprintf("\"%s\", which it reads", name) : "its removal");
	view->awaited = other->entry.id;
}

void
view_stop(View *view, const char *message)
{
	Progress *progress = &view->progress;

	share_withdraw(view);
	progress->behind = progress->stopped = true;
	progress->stopped_at_resume = view->entry.resumes;
	progress->waiting_for[0] = '\0';
	progress_set_text(progress->last_error, message);
	progress_write(view->entry.id, progress);
}

/* A view's code only reads synopses; anything else may have broken them. */
static void
forget_step(List *views, bool blamed)
{
	ListCell *view;
	ListCell *cell;

	foreach(view, views)
		if (((View *) lfirst(view))->stepping)
		{
			view_unload(lfirst(view));
			source_unload(((View *) lfirst(view))->output);
			((View *) lfirst(view))->stepping = false;
		}
	foreach(view, views)
		foreach(cell, ((View *) lfirst(view))->sources)
			(blamed ? source_release_unused : source_unload)(lfirst(cell));
}

/*
 * A step has been rolled back.  If the error is one view's, the others run
 * again at once; if it is nobody's, they all wait.
 */
void
step_recover(List *views, const ErrorData *error)
{
	const View *culprit = view_running;
	ListCell *cell;

	view_running = NULL;
	quarantine_watch(0);
	forget_step(views, culprit != NULL);
	if (!transaction_begin())
		return;

	foreach(cell, views)
	{
		View *view = lfirst(cell);

		progress_read(view->entry.id, GetActiveSnapshot(), &view->progress);
		view->output->totals = cut_totals(view->entry.id, GetActiveSnapshot());
		view->awaited = 0;
		view->locked = false;
		view->routing.passed = TIME_MIN;
		routing_close(view);
		if (culprit != NULL && view != culprit)
			continue;
		if (culprit != NULL && !error_may_pass(error))
			view_stop(view, error->message);
		else
		{
			progress_set_text(view->progress.last_error, error->message);
			hold_up(view, psprintf("another try, after: %s", error->message), MAX_ERROR_BACKOFF);
		}
	}
	transaction_commit();
}

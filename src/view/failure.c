/*
 * failure.c
 *	  What becomes of a view whose step cannot be done.
 *
 * The view keeps its place.  If the cause may pass by itself, the view is tried
 * again, less and less often.  Otherwise it stops until it is resumed.  Each function
 * here records the outcome in the caller's transaction.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "view/turn.h"

/* Delays double from a millisecond, up to these powers of two. */
#define MAX_LOCK_BACKOFF 6
#define MAX_ERROR_BACKOFF 12

static void
record_waiting(View *view, const char *reason)
{
	Progress *progress = &view->progress;

	view->awaited = 0;
	view_withdraw(view);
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

/* Try the view again soon.  "reason" completes the words "waiting for". */
void
view_hold_up(View *view, const char *reason)
{
	hold_up(view, reason, MAX_LOCK_BACKOFF);
}

/* The view reads another, which is not running. */
void
view_wait_for(View *view, const View *other)
{
	const char *name = get_rel_name(other->entry.relation);

	record_waiting(view, name != NULL ? psprintf("\"%s\", which it reads", name) : "its removal");
	view->awaited = other->entry.id;
}

/* The view has met an error that may pass by itself. */
void
view_retry_after(View *view, const char *message)
{
	progress_set_text(view->progress.last_error, message);
	hold_up(view, psprintf("another try, after: %s", message), MAX_ERROR_BACKOFF);
}

/* Mark the view as failed. */
void
view_stop(View *view, const char *message)
{
	Progress *progress = &view->progress;

	view_withdraw(view);
	progress->behind = progress->stopped = true;
	progress->stopped_at_resume = view->entry.resumes;
	progress->waiting_for[0] = '\0';
	progress_set_text(progress->last_error, message);
	progress_write(view->entry.id, progress);
}

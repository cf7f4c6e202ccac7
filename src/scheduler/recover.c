/*
 * recover.c
 *	  Bringing memory back to what is committed, after a step has failed.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "multiquery/indexed.h"
#include "scheduler/scheduler.h"
#include "storage/transaction.h"
#include "support/error.h"
#include "view/quarantine.h"

/*
 * Unload all that a failed step may have changed.  A view's code only reads the synopses, so
 * they stay if the error is blamed on a view.
 */
static void
forget_step(List *views, bool blamed)
{
	ListCell *view;
	ListCell *cell;

	foreach(view, views)
		if (((View *) lfirst(view))->step.active || ((View *) lfirst(view))->step.ran)
		{
			view_unload(lfirst(view));
			source_unload(((View *) lfirst(view))->output);
		}
	foreach(view, views)
		foreach(cell, ((View *) lfirst(view))->sources)
			(blamed ? source_release_unused : source_unload)(lfirst(cell));
}

/*
 * A step has been rolled back.  If the error is blamed on one view, the others run again at
 * once.  If it is blamed on none, they all wait.  "error" is NULL if the watchdog has cancelled the
 * step, and then none waits.
 */
void
step_recover(List *views, const ErrorData *error)
{
	const View *culprit = view_running;
	bool needs_repair = (error != NULL && error->sqlerrcode == ERRCODE_DATA_CORRUPTED) ||
						(culprit != NULL && culprit->loaded.dataflow != NULL &&
						 culprit->loaded.dataflow->needs_repair);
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
		indexed_rewind(view);
		if (error == NULL || (culprit != NULL && view != culprit))
			continue;
		view->progress.repair |= view == culprit && needs_repair;
		if (culprit != NULL && !error_may_pass(error))
			view_stop(view, error->message);
		else
			view_retry_after(view, error->message);
	}
	transaction_commit();
}

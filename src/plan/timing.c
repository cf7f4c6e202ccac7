/*
 * timing.c
 *	  Which clock a plan goes by, and what it waits for.
 */
#include "postgres.h"

#include "plan/level.h"

/* Is some result of the plan computed in time order, and never taken back? */
static bool
needs_order(const ViewPlan *plan)
{
	ListCell *cell;

	if (plan->view->options.emit_final)
		return true;

	/* With a grace, the user has said how long a view that corrects is to wait. */
	foreach(cell, plan->nodes)
		if (node_type(lfirst(cell))->needs_order &&
			(((const PlanNode *) lfirst(cell))->kind == NODE_PATTERN ||
			 !viewdef_corrects(plan->view) || !plan->view->options.has_grace))
			return true;
	return false;
}

/* Do rows leave as time passes, though no event comes? */
static bool
ages_rows(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
	{
		const PlanNode *node = lfirst(cell);

		if (node_type(node)->reads_clock ||
			(node->kind == NODE_WINDOW && node->window->kind == WINDOW_RANGE))
			return true;
	}
	return false;
}

/* With stream.now() and no window, the clock is that of all the streams, or else the wall clock. */
void
timing_settle(ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
	{
		plan->timed |= node_type(lfirst(cell))->reads_clock;
		plan->reads_wall_clock |= node_type(lfirst(cell))->reads_wall_clock;
	}
	if (plan->timed && plan_timed_window(plan) == NULL)
		ordered_wait_for_clock(llast(plan->nodes));
	plan->timed |= plan_timed_window(plan) != NULL || plan->view->options.every > 0;

	if (needs_order(plan))
		plan->clock = CLOCK_ORDERED;
	else if (viewdef_corrects(plan->view) && ages_rows(plan))
		plan->clock = CLOCK_LIVE;
	plan->runs_ahead = plan->clock != CLOCK_ORDERED && viewdef_corrects(plan->view) &&
					   !plan->view->options.has_grace;
}

/* Does a window take events as they arrive, even those that are ahead of the view's clock? */
bool
plan_takes_early_events(const ViewPlan *plan, const WindowNode *window)
{
	return plan->runs_ahead && window_type(window->kind)->retraction == RETRACT_NEVER &&
		   streamdef_has_event_time(window->stream) && window->stream->options.lateness == 0;
}

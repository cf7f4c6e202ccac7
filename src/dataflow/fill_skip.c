/*
 * fill_skip.c
 *	  Sparing a fill the events that have left its windows already.
 *
 * If a view shows only its latest result, an event that would enter a window and leave it again
 * within the fill makes no difference.  So the window's cursors begin after such events, and the
 * synopsis never loads them.
 */
#include "postgres.h"

#include "dataflow/driver_clock.h"
#include "dataflow/fill_skip.h"

/* before_last_rows() looks back over a millisecond at first, and at last over 9,000 years. */
#define FIRST_SPAN 1000
#define LAST_SPAN (INT64CONST(1) << 58)

/* Does a node's result follow from the rows that its inputs have now, whatever they had before? */
static bool
is_memoryless(const PlanNode *node)
{
	switch (node->kind)
	{
		case NODE_WINDOW:
		case NODE_TABLE:
		case NODE_PROJECT:
		case NODE_LOOKUP:
		case NODE_JOIN:
		case NODE_SEMIJOIN:
		case NODE_UNION:
		case NODE_SETOP:
		case NODE_EXPAND:
		case NODE_AGGREGATE:
		case NODE_TOP:
		case NODE_REEVALUATE:
		case NODE_BARRIER:
		case NODE_CONSOLIDATE:
		case NODE_CONTENTS:
		case NODE_OUTPUT:
			return true;
		default:
			return false;
	}
}

static bool
shows_only_latest(const Dataflow *dataflow)
{
	const ViewDef *view = dataflow->plan->view;
	ListCell *cell;

	foreach(cell, dataflow->plan->nodes)
		if (!is_memoryless(lfirst(cell)))
			return false;
	return !dataflow->exact && !viewdef_appends(view) && view->options.every == 0;
}

/*
 * A time after which enough events follow, up to "clock", to fill a [ROWS] window; or TIME_MIN.
 * Cursors only go forward, so this counts in ever longer stretches, each before the last.
 */
static TimestampTz
before_last_rows(Window *window, TimestampTz clock)
{
	int64 missing = window->plan->size;
	Position through = position_after(clock);
	int count;

	for (int64 span = FIRST_SPAN; span <= LAST_SPAN && missing > 0; span *= 4)
	{
		window->lead.after = position_after(clock - span);
		while (missing > 0 &&
			   (count = cursor_read(&window->lead, through, BATCH_ROWS, window->entering)) > 0)
			missing -= count;
		through = position_after(clock - span);
	}
	window->lead.after = POSITION_MIN;
	return missing > 0 ? TIME_MIN : through.time;
}

/* No event up to the result is in a window when the clock has a time.  TIME_MIN is always right. */
static TimestampTz
last_needless(Window *window, TimestampTz clock)
{
	const WindowNode *plan = window->plan;

	if (plan->kind == WINDOW_RANGE)
		return time_add(range_start(plan, plan->slide != 0 ? boundary_floor(plan, clock) : clock),
						-1);
	if (plan->kind == WINDOW_UNBOUNDED)
		return Min(time_add(plan->earliest, -1), clock);

	/* With a slide, which rows are in the window depends on how many have gone before. */
	if (plan->kind == WINDOW_ROWS && plan->slide <= 1 && plan->size > 0 &&
		window->visible.next - window->visible.first > plan->size)
		return before_last_rows(window, clock);
	return TIME_MIN;
}

/* Call this when a fill has made the retained events visible, and before it moves the windows. */
void
fill_skip_expired(Driver *driver)
{
	TimestampTz clock = driver_clock(driver);
	ListCell *cell;

	clock = Min(clock, driver->fills_through);
	if (TIMESTAMP_NOT_FINITE(clock) || !shows_only_latest(driver->dataflow))
		return;
	foreach(cell, driver->windows)
	{
		Window *window = lfirst(cell);
		TimestampTz needless = last_needless(window, clock);

		Assert(window->clock == TIME_MIN);
		if (needless != TIME_MIN)
			window->head.after = window->tail.after = position_after(needless);
	}
}

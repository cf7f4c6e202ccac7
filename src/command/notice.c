/*
 * notice.c
 *	  Telling the author of a valid query what they may not expect of it.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "command/notice.h"
#include "plan/pattern.h"

/*
 * Say so if the query needs a stream's events in order, and the user has not said how long to
 * wait.
 */
static void
notice_disorder(const ViewPlan *plan)
{
	List *streams = NIL;
	ListCell *cell;

	foreach(cell, plan->clock.ordered ? plan->windows : NIL)
	{
		const WindowNode *window = lfirst(cell);

		if (window->awaited && window->kind != WINDOW_NONE &&
			streamdef_has_event_time(window->stream) && !window->stream->options.has_lateness &&
			!window->stream->derived)
			streams = list_append_unique_oid(streams, window->stream->relid);
	}
	foreach(cell, streams)
		ereport(
			NOTICE,
			errmsg("the query needs the events of \"%s\" in order, but that has no lateness",
				   get_rel_name(lfirst_oid(cell))),
			errdetail(
				"Its results cannot be taken back, so they wait until they are %d seconds "
				"old. An event that comes later still, and out of order, goes to stream.rejects.",
				(int) (CLOCK_ORDER_WAIT / USECS_PER_SEC)),
			errhint("If events can be delayed for longer, give the stream a lateness. "
					"To get the last results when events stop, give it an idle time."));
}

/* What keeps a query from emitting rows until the clock has passed their time, or NULL */
static const char *
find_delay(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
		if (((const PlanNode *) lfirst(cell))->kind == NODE_PATTERN &&
			((const PatternNode *) lfirst(cell))->per_match != PER_MATCH_ONE)
			return "ALL ROWS PER MATCH emits an event only once its match is complete.";
	foreach(cell, plan->view->output == OUTPUT_DSTREAM ? plan->windows : NIL)
		if (((const WindowNode *) lfirst(cell))->kind != WINDOW_NOW)
			return "DSTREAM emits an event only when it leaves the result.";
	return NULL;
}

static void
notice_lateness(const ViewPlan *plan)
{
	const char *delay = find_delay(plan);

	if (plan->view->makes_stream && !plan->view->options.own_clock && delay != NULL &&
		plan_event_time_column(plan) >= 0)
		ereport(NOTICE, errmsg("the events of the new stream will be behind its clock"),
				errdetail("It inherits the event time and the clock of its source, but %s A window "
						  "on the stream may reject them as late.",
						  delay),
				errhint("For events that carry the time of their output, leave the event time out "
						"of the query, or select it within an expression."));
}

void
notice_plan(const ViewPlan *plan)
{
	notice_disorder(plan);
	notice_lateness(plan);
	if (plan_reevaluated(plan) != NULL)
		ereport(
			NOTICE,
			errmsg("the query will be re-evaluated at each change, because of %s",
				   plan_reevaluated(plan)->reason),
			errdetail("That costs time and space in proportion to all the rows that it reads."));
}

/*
 * wall_periods.c
 *	  When the wall clock ends a period of "every", in a view that goes by event time.
 *
 * Such a view shows its changes at multiples of its own clock.  If it corrects, a quiet stream must
 * not keep them back for ever.  So once that clock has stood still for a while, the multiples of
 * the wall clock count too.  For a query that reads the wall clock they always do.
 *
 * This follows from the streams' totals alone, and so does not depend on where steps end.
 */
#include "postgres.h"

#include "dataflow/driver_clock.h"
#include "dataflow/instants.h"
#include "dataflow/wall_periods.h"

/* The clock has to stand for a period, or for this long, so that a replay keeps to its own. */
#define LONGEST_STAND USECS_PER_MINUTE

/* The first such arrival time from "from" on, if nothing more arrives; or TIME_MAX */
TimestampTz
wall_period_next(const Driver *self, TimestampTz from)
{
	const ViewPlan *plan = self->dataflow->plan;
	TimestampTz stops;

	if (!plan->has_wall_periods)
		return TIME_MAX;
	stops = plan->reads_wall_clock ? TIME_MIN : driver_clock_stops(self);

	/* As in instants_start(), an aggregate over nothing is not appended. */
	if (stops == TIME_MIN && viewdef_appends(plan->view) && !plan->reads_wall_clock &&
		!plan_has_untimed_sources(plan) && !plan_has_own_rows(plan))
		return TIME_MAX;
	stops = time_add(stops, Min(plan->view->options.every, LONGEST_STAND));
	return instants_first_showing(self, Max(from, stops));
}

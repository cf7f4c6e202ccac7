/*
 * wall_periods.c
 *	  When the wall clock ends a period of "every", in a view that goes by event time.
 *
 * Such a view shows its changes at multiples of its own clock.  If it corrects, a quiet stream must
 * not keep them back for ever.  So once that clock has stood still for a while, the multiples of
 * the wall clock count too.  For a query that reads the wall clock they always do.
 *
 * All this follows from the log, and so does not depend on where steps end.
 */
#include "postgres.h"

#include "dataflow/driver_clock.h"
#include "dataflow/instants.h"
#include "dataflow/wall_periods.h"

/* The clock has to stand for a period, or for this long, so that a replay keeps to its own. */
#define LONGEST_STAND USECS_PER_MINUTE

/* Can any input of a view that has no clock have had a row? */
static bool
may_have_rows(const Driver *self)
{
	const ViewPlan *plan = self->dataflow->plan;
	ListCell *cell;

	foreach(cell, self->windows)
		if (((const Window *) lfirst(cell))->totals.events > 0)
			return true;
	return plan_has_untimed_sources(plan) || plan_has_own_rows(plan);
}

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
	if (stops == TIME_MIN && viewdef_appends(plan->view) && !may_have_rows(self))
		return TIME_MAX;

	/* A view that has run on through a silence stands until its streams have caught up. */
	if (driver_clock_reaches(self, self->time) > instants_first_showing(self, from))
		stops = TIME_MIN;
	stops = time_add(stops, Min(plan->view->options.every, LONGEST_STAND));
	return instants_first_showing(self, Max(from, stops));
}

/* After a flush: the first of those times at which there may be something to show */
TimestampTz
wall_period_due(const Driver *self)
{
	TimestampTz change = TIME_MIN;

	if (!self->dataflow->plan->has_wall_periods)
		return TIME_MAX;
	if (!self->dataflow->withholding)
	{
		TimestampTz aged = dataflow_wall_due(self->dataflow);

		change = driver_clock_reaches(self, instants_next_change(self));
		change = Min(change, aged);
	}
	return wall_period_next(self, Max(change, self->wall.now + 1));
}

/*
 * growth.c
 *	  What a plan's nodes store, and for how long, for stream.explain_query.
 *
 * This only describes.  The times are those that timing.c settles, and the operators keep to.
 */
#include "postgres.h"

#include "plan/describe.h"
#include "plan/nodetype.h"
#include "plan/pattern.h"
#include "plan/windowtype.h"

static bool
keeps_aggregates_inputs(const PlanNode *node)
{
	ListCell *cell;

	foreach(cell, node_aggregates(node))
		if (accumulator_keeps_inputs(&((const AggregateItem *) lfirst(cell))->plan))
			return true;
	return false;
}

static char *
for_stragglers(const PlanNode *node)
{
	return psprintf("until no event has touched it for %s",
					describe_duration(plan_keep_time(node), 0));
}

static Growth
growth_in_closed_windows(const ViewPlan *plan, const PlanNode *node, const char *what)
{
	if (node->window != NULL && node->window->freed_with != NULL &&
		node->window->freed_with->number >= node->number)
		return (Growth){GROWTH_BOUNDED, psprintf("%s in each window, %s after it has ended", what,
												 for_stragglers(node))};
	if (plan->grace == ENDLESS_GRACE)
		return (Growth){GROWTH_WITH_WINDOWS, psprintf("%s in each window, for ever", what)};
	if (plan->grace == 0)
		return (Growth){GROWTH_BOUNDED, psprintf("%s in each window, until it ends", what)};
	return (Growth){GROWTH_BOUNDED, psprintf("%s in each window, until %s after it has ended", what,
											 describe_duration(plan->grace, 0))};
}

/* Of state that stays for as long as the rows that it was made of.  "rate" holds if they all do. */
static Growth
growth_by_inputs(const ViewPlan *plan, const PlanNode *node, const char *what, GrowthRate rate)
{
	ListCell *cell;

	if (node->sectioned)
		return growth_in_closed_windows(plan, node, what);
	foreach(cell, node->inputs)
	{
		const PlanNode *input = lfirst(cell);

		/* For the sake of panes, a sliding window's rows are planned as if they never left. */
		if (input->retraction == RETRACT_NEVER && (input->window == NULL || !input->window->panes))
			return (Growth){rate, psprintf("%s, for ever", what)};
	}
	return (Growth){GROWTH_BOUNDED, psprintf("%s, while the input has it", what)};
}

Growth
node_growth(const ViewPlan *plan, const PlanNode *node)
{
	if (node_type(node)->growth != NULL)
		return node_type(node)->growth(plan, node);
	if (!node_has_state(node))
		return (Growth){GROWTH_NONE};
	return growth_by_inputs(plan, node, "each row", GROWTH_WITH_EVENTS);
}

Growth
growth_of_groups(const ViewPlan *plan, const PlanNode *node)
{
	const AggregateNode *aggregate = (const AggregateNode *) node;

	if (keeps_aggregates_inputs(node))
		return growth_by_inputs(plan, node, "each value that it aggregates", GROWTH_WITH_EVENTS);
	if (aggregate->nkeys == 0 && !node->sectioned && !aggregate->panes)
		return (Growth){GROWTH_FIXED, "one group"};
	return growth_by_inputs(plan, node, "each group", GROWTH_WITH_KEYS);
}

Growth
growth_of_sessions(const ViewPlan *plan, const PlanNode *node)
{
	return (Growth){GROWTH_BOUNDED,
					plan->keeps_closed
						? psprintf("each session, %s after it has ended", for_stragglers(node))
						: psprintf("each session, until %s after it has ended",
								   describe_duration(plan->grace, 0))};
}

Growth
growth_of_distinct_rows(const ViewPlan *plan, const PlanNode *node)
{
	return growth_by_inputs(plan, node, "each distinct row", GROWTH_WITH_KEYS);
}

/* Where rows can leave, any of those behind the cut may come to the front. */
Growth
growth_of_top_rows(const ViewPlan *plan, const PlanNode *node)
{
	if (node->input->retraction != RETRACT_NEVER)
		return growth_by_inputs(plan, node, "each row", GROWTH_WITH_EVENTS);
	if (((const TopNode *) node)->partition == NULL && !node->sectioned)
		return (Growth){GROWTH_FIXED, "the top rows"};
	return growth_by_inputs(plan, node, "the top rows of each key", GROWTH_WITH_KEYS);
}

Growth
growth_of_last_rows(const ViewPlan *plan, const PlanNode *node)
{
	return (Growth){GROWTH_WITH_KEYS, "the last rows of each key, for ever"};
}

/*
 * A sliding window's events are no part of the view's state, but take memory and disk as that
 * does.
 */
Growth
growth_of_window(const ViewPlan *plan, const PlanNode *node)
{
	if (node_has_state(node))
		return growth_of_last_rows(plan, node);
	if (window_type(node->window->kind)->held_by_retention)
		return (Growth){GROWTH_BOUNDED, "its events, in one copy for all the stream's views"};
	return (Growth){GROWTH_NONE};
}

/* A key is forgotten only if no frame could reach its last row again. */
Growth
growth_of_frames(const ViewPlan *plan, const PlanNode *node)
{
	ListCell *cell;

	foreach(cell, ((const OverNode *) node)->functions)
		if (!((const OverFunction *) lfirst(cell))->by_range ||
			((const OverFunction *) lfirst(cell))->start == OVER_UNBOUNDED)
			return growth_of_last_rows(plan, node);
	return (Growth){GROWTH_BOUNDED, "each row, while a frame can reach it"};
}

Growth
growth_of_history(const ViewPlan *plan, const PlanNode *node)
{
	return (Growth){GROWTH_WITH_KEYS,
					psprintf("each row for %s, and the last rows of each key for ever",
							 describe_duration(plan_keep_time(node), 0))};
}

Growth
growth_of_time_bound(const ViewPlan *plan, const PlanNode *node)
{
	return (Growth){GROWTH_BOUNDED,
					plan->keeps_closed
						? psprintf("each row, %s after its bound has passed", for_stragglers(node))
						: psprintf("each row, until %s after its bound has passed",
								   describe_duration(plan->grace, 0))};
}

Growth
growth_of_matches(const ViewPlan *plan, const PlanNode *node)
{
	int64 within = ((const PatternNode *) node)->within;

	if (within == 0)
		return (Growth){GROWTH_WITH_KEYS, "the rows of each partial match, until it ends or fails"};
	return (Growth){GROWTH_BOUNDED, psprintf("the rows of each partial match, for at most %s",
											 describe_duration(within, 0))};
}

Growth
growth_of_comparisons(const ViewPlan *plan, const PlanNode *node)
{
	return (Growth){GROWTH_BOUNDED, "each row, while time can change the comparison"};
}

Growth
growth_of_held_changes(const ViewPlan *plan, const PlanNode *node)
{
	return (Growth){GROWTH_BOUNDED, "the changes of one period"};
}

Growth
growth_of_one_time(const ViewPlan *plan, const PlanNode *node)
{
	return (Growth){GROWTH_FIXED, "the time"};
}

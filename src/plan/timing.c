/*
 * timing.c
 *	  Which clock a plan goes by, and what it waits for.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "plan/level.h"
#include "plan/temporal.h"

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

static bool
reads_clock(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
		if (node_type(lfirst(cell))->reads_clock)
			return true;
	return false;
}

static bool
has_window(const ViewPlan *plan, WindowKind kind)
{
	ListCell *cell;

	foreach(cell, plan->windows)
		if (((const WindowNode *) lfirst(cell))->kind == kind)
			return true;
	return false;
}

/* Do rows leave as time passes, though no event comes? */
static bool
ages_rows(const ViewPlan *plan)
{
	return has_window(plan, WINDOW_RANGE) || reads_clock(plan);
}

/* On arrival time there are no stragglers to keep anything for. */
static void
settle_grace(ViewPlan *plan)
{
	const ContinuousOptions *options = &plan->view->options;
	const WindowNode *timed = plan_timed_window(plan);

	plan->keeps_closed =
		!options->has_grace && timed != NULL && streamdef_has_event_time(timed->stream);
	if (!plan->keeps_closed)
		plan->grace = options->grace;
	else if (options->retention < 0)
		plan->grace = ENDLESS_GRACE;

	/* An appended row's retention runs from its stream_time, however long ago its window ended. */
	else
		plan->grace = Max(options->retention, viewdef_appends(plan->view) ? options->grace : 0);
}

/* Does a node keep the rows of events, and not only something of a fixed size for each result? */
static bool
keeps_events(const PlanNode *node)
{
	bool takes_events = false;
	ListCell *cell;

	foreach(cell, node->inputs)
		takes_events |= ((const PlanNode *) lfirst(cell))->retraction == RETRACT_NEVER;
	foreach(cell, takes_events ? node_aggregates(node) : NIL)
		if (accumulator_keeps_inputs(&((const AggregateItem *) lfirst(cell))->plan))
			return true;
	return takes_events && (node->kind == NODE_JOIN || node->kind == NODE_SEMIJOIN ||
							node->kind == NODE_PARTITIONS);
}

/* Collect the windows that a node has its sections from.  Returns whether their events are kept. */
static bool
collect_windows(const PlanNode *node, List **windows)
{
	bool keeps = keeps_events(node);
	ListCell *cell;

	if (node->kind == NODE_WINDOW)
		*windows = lappend(*windows, node->window);
	foreach(cell, node->inputs)
		if (node_has_windows(lfirst(cell)))
			keeps |= collect_windows(lfirst(cell), windows);
	return keeps;
}

/* Set WindowNode.freed_with.  Nodes come inputs first, so the topmost has the last word. */
static void
find_windows_to_free(const ViewPlan *plan)
{
	ListCell *node;
	ListCell *cell;

	foreach(node, plan->nodes)
	{
		List *windows = NIL;

		if (node_has_windows(lfirst(node)) && collect_windows(lfirst(node), &windows))
			foreach(cell, windows)
				((WindowNode *) lfirst(cell))->freed_with = lfirst(node);
	}
}

/* Set WindowNode.awaited below a node: for "all" the windows, or those whose order is needed. */
static void
find_awaited(const PlanNode *node, bool all)
{
	ListCell *cell;

	check_stack_depth();
	all |= node_type(node)->needs_order;
	if (node->kind == NODE_WINDOW)
		node->window->awaited = all;
	foreach(cell, node->inputs)
		find_awaited(lfirst(cell), all);
}

/* With stream.now() and no window, the clock is that of all the streams, or else the wall clock. */
void
timing_settle(ViewPlan *plan)
{
	const ContinuousOptions *options = &plan->view->options;
	bool corrects = viewdef_corrects(plan->view);
	ListCell *cell;

	foreach(cell, plan->nodes)
		plan->reads_wall_clock |= node_type(lfirst(cell))->reads_wall_clock;
	plan->timed |= reads_clock(plan);
	if (plan->timed && plan_timed_window(plan) == NULL)
		ordered_wait_for_clock(llast(plan->nodes));
	plan->timed |= plan_timed_window(plan) != NULL || options->every > 0;

	settle_grace(plan);
	if (plan->keeps_closed)
		find_windows_to_free(plan);
	if (needs_order(plan))
		plan->clock.ordered = true;
	else if (corrects)
		plan->clock = (ClockRules){.runs_on = ages_rows(plan), .runs_ahead = !options->has_grace};
	if (!plan->clock.runs_ahead)
		find_awaited(llast(plan->nodes), !corrects || options->has_grace);
	plan->has_wall_periods = options->every > 0 && !period_goes_by_ticks(plan) && corrects &&
							 (!options->has_grace || plan->reads_wall_clock);
}

/* Has the plan rows that no source gives it, such as those of VALUES? */
bool
plan_has_own_rows(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
	{
		const PlanNode *node = lfirst(cell);

		if (node->inputs == NIL && node->kind != NODE_WINDOW && node->kind != NODE_TABLE)
			return true;
	}
	return false;
}

/* Has the plan tables or streams without a window, whose rows wait for no clock? */
bool
plan_has_untimed_sources(const ViewPlan *plan)
{
	return plan->tables != NIL || has_window(plan, WINDOW_NONE);
}

/*
 * Does a window take events as they arrive, even those that are ahead of the view's clock?  A
 * pattern's clock may be any distance behind them, so they are not to be compared with that.
 */
bool
plan_takes_early_events(const ViewPlan *plan, const WindowNode *window)
{
	return (plan->clock.runs_ahead || (!window->awaited && !reads_clock(plan))) &&
		   window_type(window->kind)->retraction == RETRACT_NEVER &&
		   streamdef_has_event_time(window->stream) && window->stream->options.lateness == 0;
}

/* Are any of the plan's windows freed when they have been untouched for long? */
bool
plan_frees_windows(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->windows)
		if (((const WindowNode *) lfirst(cell))->freed_with != NULL)
			return true;
	return false;
}

/* For how long, by arrival time, a node keeps the rows of events for the sake of stragglers */
int64
plan_keep_time(const PlanNode *node)
{
	int64 keep = node->kind == NODE_WINDOW ? node->window->stream->options.retention : 0;
	ListCell *cell;

	foreach(cell, node->inputs)
	{
		int64 other = plan_keep_time(lfirst(cell));

		keep = Max(keep, other);
	}
	return Max(keep, USECS_PER_MINUTE);
}

static bool
has_pattern(Node *node, void *unused)
{
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, has_pattern, unused);
	return pattern_is_level((Query *) node) ||
		   query_tree_walker((Query *) node, has_pattern, unused, 0);
}

/*
 * Before planning.  A pattern needs all that is below it in order, and makes the view wait for
 * that.
 */
bool
timing_revises_sequences(const ViewDef *view)
{
	return viewdef_corrects(view) && !view->options.has_grace && view->options.revises_sequences &&
		   !has_pattern((Node *) view->query, NULL);
}

/*
 * lookup_input.c
 *	  Finding the place of each event that a lookup gets, and keeping the log for those to come.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "dataflow/lookup_input.h"
#include "expr/subquery.h"
#include "plan/expr.h"
#include "plan/looked_up.h"
#include "storage/inputs.h"

/* A record of LookupStep.transactions */
typedef struct Arrived
{
	int64 first_event;
	TimestampTz arrival;
} Arrived;

/* Does a node look tables up as of its rows' places? */
bool
lookup_input_is_exact(const Dataflow *dataflow, const PlanNode *node)
{
	return !dataflow->plan->view->options.lookup_current && looked_up_by(node);
}

/* The window whose events reach the lookup at once and by no other way, or NULL */
static Window *
find_window(const Operator *base)
{
	const PlanNode *node = base->node->input;

	if (!node->has_events || ((const SubqueryNode *) base->node)->remembers)
		return NULL;
	while (node->input != NULL && node_type(node)->passes_at_once)
		node = node->input;
	return node->kind == NODE_WINDOW ? list_nth(base->dataflow->operators, node->number) : NULL;
}

/*
 * Do a window's bounds decide which rows a node makes of an event, or what is in some of their
 * columns?  Only projections and lookups lie between the node and the window.
 */
static bool
depends_on_bounds(const PlanNode *node, const Bitmapset *columns)
{
	Bitmapset *below;

	if (node->kind == NODE_PROJECT)
	{
		const ProjectNode *project = (const ProjectNode *) node;

		below = expr_columns((Node *) project->condition);
		for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
			below = bms_join(below, expr_columns(list_nth(project->targets, i)));
		return depends_on_bounds(node->input, below);
	}
	if (node->kind == NODE_LOOKUP)
	{
		const SubqueryNode *lookup = (const SubqueryNode *) node;

		below = bms_copy(lookup->deciding);
		for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
			if (list_nth_int(lookup->passed, i) >= 0)
				below = bms_add_member(below, list_nth_int(lookup->passed, i));
		return depends_on_bounds(node->input, below);
	}
	Assert(node->kind == NODE_WINDOW);
	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
		if (node->bounds[i] != BOUND_NONE)
			return true;
	return false;
}

/*
 * Could an event miss in one of its windows and not in another?  A retry would repeat the latter.
 */
static bool
differs_by_window(const LookupInput *self)
{
	const WindowNode *window = self->window->plan;

	return window->kind == WINDOW_HOP && window->slide < window->size &&
		   depends_on_bounds(self->base.node, NULL);
}

/* Call this from the constructor of a lookup that is exact. */
void
lookup_input_init(LookupInput *self)
{
	Dataflow *dataflow = self->base.dataflow;

	self->window = find_window(&self->base);
	self->last_matched = self->last_missed = -1;
	if (self->window != NULL && !differs_by_window(self))
		unmatched_create(self);
	dataflow->lookups = lappend(dataflow->lookups, self);
}

/* The caller has entered the view.  A Past that was made for an older snapshot is replaced. */
LookupStep *
lookup_input_step(LookupInput *self)
{
	static uint64 count;
	const Dataflow *dataflow = self->base.dataflow;
	LookupStep *now = &self->now;
	MemoryContext caller;

	if (now->step == dataflow->step && (now->past == NULL || past_is_current(now->past)))
		return now;
	if (now->step == dataflow->step)
		MemoryContextDelete(GetMemoryChunkContext(now->query));
	caller = MemoryContextSwitchTo(
		AllocSetContextCreate(TopTransactionContext, "stream lookup step", ALLOCSET_DEFAULT_SIZES));
	*now = (LookupStep){dataflow->step, ++count,
						subquery_rewrite((const SubqueryNode *) self->base.node, NULL),
						.first_fresh = -1};
	if (list_member_ptr(dataflow->lookups, self))
		now->past = past_create(dataflow->view, now->query);
	if (now->past != NULL && now->past->overlays == NIL)
		now->past = NULL;
	MemoryContextSwitchTo(caller);
	return now;
}

/* How to find the events that miss, or NULL if none can */
const MissPlan *
lookup_input_misses(LookupInput *self)
{
	LookupStep *now = lookup_input_step(self);

	/* A row that is revised comes again and again, so its misses would say nothing. */
	if (!now->planned && now->past != NULL && !((const SubqueryNode *) self->base.node)->remembers)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(now->query));

		now->miss = misses_plan(now->query);
		MemoryContextSwitchTo(caller);
	}
	now->planned = true;
	return now->miss;
}

/* Read the stream's transactions into LookupStep.transactions, until one has an event. */
static void
read_transactions(LookupStep *now, int64 stream, const Event *event)
{
	CutReader *cuts = cut_reader_begin(stream, GetActiveSnapshot(), now->read_to);
	const LogTransaction *transaction;

	while ((now->next_event <= event->at.ordinal || cuts->next < cuts->cut.ntransactions) &&
		   (transaction = cut_reader_next(cuts)) != NULL)
	{
		shelf_append(now->transactions, &(Arrived){transaction->first_event, transaction->arrival},
					 sizeof(Arrived));
		now->read_to = transaction->arrival;
		now->next_event = transaction->first_event + transaction->events;
	}
	cut_reader_end(cuts);
}

/*
 * The arrival of the transaction that an event came in.  A window pushes its events in time order,
 * so the transactions that could have the first of them mostly serve for the whole step.
 */
TimestampTz
lookup_input_arrival(LookupInput *self, const Event *event)
{
	int64 stream = self->window->plan->stream->id;
	Arrived found = {.arrival = lookup_input_known_arrival(self, event)};
	LookupStep *now = &self->now;

	if (found.arrival != TIME_MIN)
		return found.arrival;
	for (bool is_new = false;; is_new = true)
	{
		MemoryContext caller;

		if (now->transactions != NULL && now->next_event <= event->at.ordinal)
			read_transactions(now, stream, event);
		if (now->transactions != NULL &&
			shelf_find_last(now->transactions, event->at.ordinal, &found, sizeof(found)))
			return found.arrival;

		/* Retention has taken the transaction, so it is older than any change that is kept. */
		if (is_new)
			return TIME_MIN;
		if (now->transactions != NULL)
			MemoryContextDelete(GetMemoryChunkContext(now->transactions));
		caller = MemoryContextSwitchTo(AllocSetContextCreate(
			GetMemoryChunkContext(now->query), "stream arrivals", ALLOCSET_DEFAULT_SIZES));
		now->transactions = shelf_create();
		MemoryContextSwitchTo(caller);
		now->read_to = cut_before_time(stream, GetActiveSnapshot(), event->at.time);
		now->next_event = 0;
	}
}

/* Are the tables still as they were at an event's place?  This is quicker than finding that. */
bool
lookup_input_is_fresh(LookupInput *self, const Event *event)
{
	TimestampTz arrival = lookup_input_known_arrival(self, event);
	LookupStep *now = &self->now;

	if (now->past->last_change <= Max(arrival, self->base.dataflow->filled_at))
		return true;
	if (arrival != TIME_MIN)
		return false;
	if (now->first_fresh < 0)
		now->first_fresh = cut_totals_at(self->window->plan->stream->id, GetActiveSnapshot(),
										 now->past->last_change - 1)
							   .events;
	return event->at.ordinal >= now->first_fresh;
}

/* A LogInput for each captured table of a view that has lookups.  Their layouts have no columns. */
List *
lookup_inputs_open(const Dataflow *dataflow)
{
	List *log_inputs = NIL;
	ListCell *cell;

	foreach(cell, dataflow->lookups != NIL ? inputs_of_view(dataflow->view, SnapshotSelf) : NIL)
	{
		const Input *input = lfirst(cell);
		Registration source;
		LogInput *log_input;

		if (input->column_id != 0 || !registry_find_id(input->source, SnapshotSelf, &source) ||
			source.kind != KIND_TABLE)
			continue;
		log_inputs = lappend(log_inputs, log_input = palloc0(sizeof(LogInput)));
		log_input->layout = capture_layout(&source, NULL, NIL);
	}
	return log_inputs;
}

/*
 * Must the view be flushed before its place passes a change to a table?  A row that an operator
 * holds until then would otherwise see the change or not, depending on where the step ends.
 */
bool
lookup_inputs_need_flush(const Dataflow *dataflow)
{
	ListCell *cell;

	foreach(cell, dataflow->exact ? NIL : dataflow->lookups)
		if (((const LookupInput *) lfirst(cell))->window == NULL)
			return true;
	return false;
}

/* The earliest arrival among the events that a window has yet to push, or TIME_MAX */
static TimestampTz
oldest_held(const Window *window)
{
	const StreamDef *stream = window->plan->stream;
	LogTransaction first;
	TimestampTz time;

	if (window->methods == NULL)
		return TIME_MAX;
	time = time_add(window->plan->deferred ? window_horizon(window).time : window->clock, 1);
	if (!streamdef_has_event_time(stream))
		return window->plan->deferred && window->totals.arrival >= time ? time : TIME_MAX;
	if (window->totals.time.high < time)
		return TIME_MAX;
	return cut_first_after(stream->id, GetActiveSnapshot(),
						   cut_before_time(stream->id, GetActiveSnapshot(), time), &first)
			   ? first.arrival
			   : TIME_MAX;
}

/*
 * For driver_horizon().  A table's changes are needed for the events that wait for the clock, and a
 * stream's events are needed while they wait for a row.
 */
TimestampTz
lookup_inputs_horizon(const Dataflow *dataflow, int64 source, bool is_table)
{
	TimestampTz least = TIME_MAX;
	ListCell *cell;

	foreach(cell, dataflow->lookups)
	{
		const LookupInput *lookup = lfirst(cell);
		TimestampTz time;

		if (lookup->window == NULL || (!is_table && lookup->window->plan->stream->id != source))
			continue;
		time = is_table ? oldest_held(lookup->window) : unmatched_oldest(lookup);
		if (is_table)
			time = Max(time, dataflow->filled_at);
		else if (!TIMESTAMP_NOT_FINITE(time))
			time = cut_totals_at(source, GetActiveSnapshot(), time).time.high;
		least = Min(least, time);
	}
	return least;
}

/* The microseconds that the step has spent on overlays, which the next would have to spend again */
int64
lookup_inputs_build_time(const Dataflow *dataflow)
{
	int64 time = 0;
	ListCell *cell;

	foreach(cell, dataflow->lookups)
	{
		const LookupStep *now = &((const LookupInput *) lfirst(cell))->now;

		if (now->step == dataflow->step && now->past != NULL)
			time += now->past->build_time;
	}
	return time;
}

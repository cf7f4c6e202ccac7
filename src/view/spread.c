/*
 * spread.c
 *	  Deciding when a view uses helpers, how many, and for which of its operators.
 *
 * Steps grow with the backlog, so long steps that follow each other mean that there is one.  Once a
 * view has had enough time in them, the meter's samples say which segment took it.  If moving that
 * would save far more than it costs to move its rows, helpers take it over: within the step if
 * they can, and otherwise at the next.
 *
 * The only way back is to unload the view, which happens once helpers have not paid for a while.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/pg_prng.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "parallel/cores.h"
#include "parallel/crew.h"
#include "parallel/exchange.h"
#include "view/spread.h"
#include "view/turn.h"
#include "wakeup/wakeup.h"

/* A step that has taken so long is busy. */
#define BUSY_STEP (50 * 1000)

/* These are in nanoseconds.  So much of a view's time has enough samples to go by. */
#define TRIAL_TIME 50e6

/* To send a row one way; to wait for the helpers once; to save and fetch an entry, or a byte */
#define ROW_COST 40
#define WAIT_COST 30e3
#define ENTRY_COST 300
#define BYTE_COST 3

/* A segment is moved if it takes this share of the view's time, and so many times its costs. */
#define LEAST_SHARE 0.5
#define LEAST_RETURN 5

/* Keys may be skewed, so a stateless segment that has nearly as much of the time is preferred. */
#define KEYED_DISCOUNT 0.85

/* Helpers leave their segment for one that has so many times its time. */
#define SWITCH_FACTOR 2

/* A busy step says something of the next if that begins so soon. */
#define STREAK_GAP USECS_PER_SEC

#define UNPAID_PATIENCE (5 * USECS_PER_SEC)

/* Helpers have no tail, so each small step costs them a run and a manifest. */
#define MOST_QUIET_STEPS 20

#define NO_CHOICE (-1)

typedef struct Spread
{
	bool has_segments; /* they are looked for when they are first needed */
	List *segments;
	int wanted; /* the index of the one that helpers should take, or NO_CHOICE */
	int nhelpers;

	Exchange *exchange; /* or NULL */
	int asked;			/* how many helpers were wanted for it */
	TimestampTz paid_at;

	bool has_had_turn; /* in the step under way */

	/* The trial: the last step, and the busy ones before it as far as TRIAL_TIME needs them */
	double cpu;
	double samples;
	double *node_samples;
	int64 *rows_before; /* by node: Operator.rows_out when it began */
	int64 waits_before;

	TimestampTz ended; /* the last step */
	int quiet_steps;   /* since the last busy one */
	double streak;	   /* the time of the trials that led up to this one */
} Spread;

static int debug_parallel;

void
spread_init(void)
{
	DefineCustomIntVariable(
		"stream.debug_parallel", "Has views take and leave up to so many helpers at random.",
		"This is for testing. It applies to views with parallel = 'auto', which get none at 1.",
		&debug_parallel, 0, 0, MAX_PARALLEL_WORKERS, PGC_SIGHUP, GUC_NOT_IN_SAMPLE, NULL, NULL,
		NULL);
}

static int
option_of(const View *view)
{
	return view->loaded.dataflow->plan->view->options.parallel;
}

static bool
is_random(const View *view)
{
	return debug_parallel > 0 && option_of(view) == PARALLEL_AUTO;
}

static int
random_below(int count)
{
	return (int) pg_prng_uint64_range(&pg_global_prng_state, 0, count - 1);
}

/* The most helpers that the view may have.  One would be of no use, since the leader waits. */
static int
most_helpers(const View *view)
{
	int most = option_of(view);

	if (most == PARALLEL_AUTO)
		most = is_random(view) ? debug_parallel : cores_total();
	return Min(most, setting_max_parallel_workers);
}

static List *
segments_of(const View *view)
{
	Spread *self = view->loaded.spread;

	if (!self->has_segments)
	{
		MemoryContext caller = MemoryContextSwitchTo(view->loaded.dataflow->context);

		self->segments = segments_find(view->loaded.dataflow);
		self->has_segments = true;
		MemoryContextSwitchTo(caller);
	}
	return self->segments;
}

/* How much of the trial's time a segment has taken */
static double
time_of(const View *view, const Segment *segment)
{
	const Spread *self = view->loaded.spread;
	Bitmapset *nodes = segment_nodes(view->loaded.dataflow->plan, segment);
	double samples = 0;

	for (int i = -1; (i = bms_next_member(nodes, i)) >= 0;)
	{
		/* An operator that several views share is not this one's to move. */
		if (view->loaded.turn->shared_bytes != NULL && view->loaded.turn->shared_bytes(view, i) > 0)
			return 0;
		samples += self->node_samples[i];
	}
	bms_free(nodes);
	return self->samples > 0 ? self->cpu * samples / self->samples : 0;
}

static double
rows_of(const View *view, int node)
{
	const Operator *op = list_nth(view->loaded.dataflow->operators, node);

	return (double) (op->rows_out - view->loaded.spread->rows_before[node]);
}

/* What it would have cost the leader in the trial to move a segment's rows, and to wait */
static double
cost_of(const View *view, const Segment *segment)
{
	double rows = rows_of(view, segment->top);

	for (int input = 0; input < segment->nsources; input++)
		rows += rows_of(view, segment->sources[input]);
	return rows * ROW_COST +
		   (double) (view->loaded.dataflow->waits - view->loaded.spread->waits_before) * WAIT_COST;
}

static bool
pays(const View *view, const Segment *segment)
{
	double time = time_of(view, segment);

	return time >= LEAST_SHARE * view->loaded.spread->cpu &&
		   time >= LEAST_RETURN * cost_of(view, segment);
}

/* Helpers begin with empty caches.  Wait until the backlog has cost as much as filling those. */
static bool
has_waited_enough(const View *view, const Segment *segment)
{
	const Spread *self = view->loaded.spread;
	const Operator *core;
	double entries = 0;
	ListCell *state;
	ListCell *cell;

	if (!segment_is_keyed(segment))
		return true;
	core = list_nth(view->loaded.dataflow->operators, segment->core);
	foreach(state, core->states)
		foreach(cell, ((const State *) lfirst(state))->tables)
			entries += (double) ((const StateTable *) lfirst(cell))->count;
	return self->streak + self->cpu >=
		   Max(entries * ENTRY_COST,
			   (double) MemoryContextMemAllocated(core->context, true) * BYTE_COST);
}

/* Before anything has been measured: what the planner makes of a segment, with a unit for a core */
static double
guess_time(const View *view, const Segment *segment)
{
	const ViewPlan *plan = view->loaded.dataflow->plan;
	Bitmapset *nodes = segment_nodes(plan, segment);
	double total = segment_is_keyed(segment) ? 2 * cpu_operator_cost : 0;

	for (int i = -1; (i = bms_next_member(nodes, i)) >= 0;)
	{
		const PlanNode *node = list_nth(plan->nodes, i);
		QualCost cost = {0};

		if (node->kind == NODE_PROJECT)
			cost_qual_eval_node(&cost, node_expressions(node), NULL);
		total += cost.per_tuple;
	}
	return total;
}

/* The index of the segment that has the most time by some measure, or NO_CHOICE */
static int
choose(const View *view, double (*measure)(const View *view, const Segment *segment))
{
	int best = NO_CHOICE;
	double most = 0;
	ListCell *cell;

	foreach(cell, segments_of(view))
	{
		double time = measure(view, lfirst(cell));

		if (segment_is_keyed(lfirst(cell)))
			time *= KEYED_DISCOUNT;
		if (time <= most)
			continue;
		most = time;
		best = foreach_current_index(cell);
	}
	return best;
}

static double
time_if_it_pays(const View *view, const Segment *segment)
{
	return option_of(view) != PARALLEL_AUTO || pays(view, segment) ? time_of(view, segment) : 0;
}

/* Go by the trial's figures, and ask for no more helpers than the leader can keep busy. */
static void
consider(const View *view)
{
	Spread *self = view->loaded.spread;
	int choice;
	const Segment *segment;
	double time;

	if (self->cpu < TRIAL_TIME)
		return;
	self->nhelpers = most_helpers(view);
	if (option_of(view) == PARALLEL_AUTO)
		self->nhelpers = Min(self->nhelpers, cores_free());

	/* Time in which helpers could not have run does not count as waiting for them. */
	if (self->nhelpers < 2)
		self->streak = -self->cpu;
	if (self->nhelpers < 2 || (choice = choose(view, time_if_it_pays)) == NO_CHOICE)
		return;
	segment = list_nth(self->segments, choice);
	time = time_of(view, segment);
	if (option_of(view) == PARALLEL_AUTO)
		self->nhelpers =
			(int) Min(self->nhelpers, 2 + time / (self->cpu - time + cost_of(view, segment) + 1));
	if (has_waited_enough(view, segment))
		self->wanted = choice;
}

/* A step that is tried again runs without helpers, in case they were why it failed. */
static void
hand_over(View *view, bool at_rest)
{
	Spread *self = view->loaded.spread;
	Dataflow *dataflow = view->loaded.dataflow;
	const Segment *segment = list_nth(self->segments, self->wanted);
	int hired;

	Assert(view_is_entered(view) && self->exchange == NULL);
	if (view->retries > 0 || !exchange_can_begin(dataflow, segment, at_rest) ||
		wakeup_is_short_of_processes())
		return;
	if ((hired = crew_hire(self->nhelpers)) >= 2)
	{
		self->exchange = exchange_begin(dataflow, view->entry.definition, segment, hired);
		elog(DEBUG1, "%d helpers run a %s segment of continuous view \"%s\"", hired,
			 segment_is_keyed(segment) ? "keyed" : "stateless",
			 get_rel_name(dataflow->plan->view->table));
	}
	self->asked = most_helpers(view);
	self->paid_at = GetCurrentTimestamp();
	self->wanted = NO_CHOICE;
}

/* A leaf is about to emit, so no other operator is running. */
static void
consider_at_leaf(Dataflow *dataflow)
{
	View *view = dataflow->owner;

	if (is_random(view) && random_below(2) == 0)
		return;
	dataflow->at_leaf = NULL;
	if (!is_random(view))
		consider(view);
	if (view->loaded.spread->wanted != NO_CHOICE)
		hand_over(view, false);
}

static void
take_report(Dataflow *dataflow, const Usage *usage)
{
	View *view = dataflow->owner;
	Spread *self = view->loaded.spread;

	cores_sample();
	self->cpu += (double) usage->cpu;
	self->samples += (double) usage->samples;
	for (int i = 0; i < usage->nnodes; i++)
	{
		self->node_samples[i] += (double) usage->nodes[i].samples;
		self->samples += (double) usage->nodes[i].samples;
	}
	if (self->exchange == NULL && self->has_had_turn && self->cpu >= TRIAL_TIME)
		dataflow->at_leaf = consider_at_leaf;
}

/* For a view that has just been given its operators, in the memory context of its dataflow */
void
spread_create(View *view)
{
	int nnodes = list_length(view->loaded.dataflow->operators);
	Spread *self = view->loaded.spread = palloc0(sizeof(Spread));

	self->wanted = NO_CHOICE;
	self->node_samples = palloc0(nnodes * sizeof(double));
	self->rows_before = palloc0(nnodes * sizeof(int64));
	view->loaded.dataflow->meter.listener = take_report;
}

/* Has another segment come to take far more time than the helpers'?  If so, remember which. */
static bool
has_better_segment(View *view)
{
	const Spread *self = view->loaded.spread;
	int choice = choose(view, time_if_it_pays);

	if (choice == NO_CHOICE || time_of(view, list_nth(self->segments, choice)) <
								   SWITCH_FACTOR * time_of(view, &self->exchange->lease.segment))
		return false;
	view->next_segment = choice + 1;
	return true;
}

/* A loaded view is about to have a step.  Must it be unloaded, to be rid of its helpers? */
bool
spread_has_lapsed(View *view)
{
	Spread *self = view->loaded.spread;
	const Exchange *exchange = self->exchange;
	TimestampTz now;

	/* A reader that appends minds the order of the view's rows, so its segments are others. */
	if (self->has_segments && view->watched != view->loaded.dataflow->watched)
		return true;
	if (exchange == NULL)
		return false;
	if (!exchange_has_helpers(exchange) || most_helpers(view) != self->asked ||
		wakeup_is_short_of_processes())
		return true;
	if (is_random(view))
		return random_below(4) == 0;
	if (self->cpu >= TRIAL_TIME && has_better_segment(view))
		return true;
	now = GetCurrentTimestamp();
	if (option_of(view) != PARALLEL_AUTO ||
		(self->quiet_steps == 0 && pays(view, &exchange->lease.segment)))
		self->paid_at = Max(self->paid_at, self->ended);
	return option_of(view) == PARALLEL_AUTO &&
		   (now > self->paid_at + UNPAID_PATIENCE || self->quiet_steps >= MOST_QUIET_STEPS);
}

/* Decide what is to be handed over at the step's first turn, if anything. */
static void
plan_step(View *view, bool follows_on)
{
	Spread *self = view->loaded.spread;
	int remembered = view->next_segment - 1;

	view->next_segment = 0;

	/* A view that was in a share has had no turn of its own in which to act on its last choice. */
	if (!follows_on)
		self->wanted = NO_CHOICE;
	if (is_random(view) && most_helpers(view) >= 2 && segments_of(view) != NIL)
	{
		self->wanted = random_below(list_length(self->segments));
		self->nhelpers = 2 + random_below(most_helpers(view) - 1);
		return;
	}
	if (follows_on)
		consider(view);
	if (self->wanted != NO_CHOICE ||
		(option_of(view) == PARALLEL_AUTO && remembered == NO_CHOICE) ||
		(self->nhelpers = most_helpers(view)) < 2)
		return;
	self->wanted = remembered != NO_CHOICE && remembered < list_length(segments_of(view))
					   ? remembered
					   : choose(view, guess_time);
}

/* The view has been loaded for a step, and is entered. */
void
spread_begin_step(View *view)
{
	Spread *self = view->loaded.spread;
	Dataflow *dataflow = view->loaded.dataflow;
	bool follows_on = self->quiet_steps == 0 && GetCurrentTimestamp() < self->ended + STREAK_GAP;
	ListCell *cell;

	if (self->exchange == NULL)
		plan_step(view, follows_on);
	self->has_had_turn = false;
	dataflow->at_leaf = NULL;

	/* One of many views may have little of each step, though together they take all of it. */
	if (follows_on && self->cpu < TRIAL_TIME)
		return;
	self->streak = follows_on ? self->streak + self->cpu : 0;
	self->cpu = self->samples = 0;
	self->waits_before = dataflow->waits;
	foreach(cell, dataflow->operators)
	{
		self->node_samples[foreach_current_index(cell)] = 0;
		self->rows_before[foreach_current_index(cell)] = ((Operator *) lfirst(cell))->rows_out;
	}
}

/* The view is entered, and is about to take a turn or its fill with its own driver. */
void
spread_begin_turn(View *view)
{
	Spread *self = view->loaded.spread;

	if (self->has_had_turn)
		return;
	self->has_had_turn = true;
	if (self->wanted == NO_CHOICE)
		return;
	if (is_random(view) && random_below(2) == 0)
		view->loaded.dataflow->at_leaf = consider_at_leaf;
	else
		hand_over(view, true);
}

/* The view has been flushed.  Its state is to be saved next. */
void
spread_finish_step(const View *view)
{
	Spread *self = view->loaded.spread;

	if (self->exchange != NULL)
		exchange_finish_step(self->exchange);
	self->has_had_turn = false;
	self->ended = GetCurrentTimestamp();
	self->quiet_steps = self->ended - GetCurrentTransactionStartTimestamp() >= BUSY_STEP
							? 0
							: Min(self->quiet_steps + 1, MOST_QUIET_STEPS);
}

/* Has the view helpers, or is it to get some?  Then it must take its turns alone. */
bool
spread_is_wanted(const View *view)
{
	const Spread *self = view->loaded.spread;

	return self->exchange != NULL || (self->wanted != NO_CHOICE && !is_random(view));
}

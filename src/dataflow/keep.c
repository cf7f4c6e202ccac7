/*
 * keep.c
 *	  Joining operators' States to their view's store.
 *
 * A view over small sliding windows stores nothing, since replaying them at a load costs less
 * than saving at every step.  Nor does one whose windows are having most of their events replaced
 * in each step.  Once neither holds, it stores its state for good.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "dataflow/operator.h"
#include "dataflow/table_sink.h"
#include "plan/nodetype.h"
#include "plan/replay.h"
#include "state/cache.h"

/* A view is not stored while its replay costs as much as so many events: a tenth of a second. */
#define MOST_TO_REPLAY (1024 * 1024)

/* What making an entry and finding its row in the view's table costs, in events */
#define EVENTS_PER_ENTRY 8

/* A larger view is stored once no step has replaced half of its events for so long. */
#define TURNOVER_PATIENCE (3 * USECS_PER_SEC)

/* The id of the first of the store's parts for one State.  The output's state has the id 0. */
static int64
first_part(int state, int part)
{
	return 1 + ((int64) state * PARTS_PER_STATE + part) * NUM_STATE_PARTS;
}

static int
state_of(const Dataflow *dataflow, const PlanNode *node)
{
	return node_has_state(node) ? dataflow->states[node->number] : 0;
}

static void
attach(Operator *self, State *state, int64 id)
{
	MemoryContext caller = MemoryContextSwitchTo(self->context);

	state_attach(state, &self->dataflow->host, &self->user, id);
	self->states = lappend(self->states, state);
	MemoryContextSwitchTo(self->dataflow->context);
	self->dataflow->attached = lappend(self->dataflow->attached, state);
	MemoryContextSwitchTo(caller);
}

/*
 * Have a new State stored with every step, and go on from what is stored.  The node's NodeType
 * needs a state_name.  If the State is made of the rows of an input, it starts empty whenever that
 * is replayed.  A shared dataflow has no signature, and stores nothing.
 */
void
operator_keep(Operator *self, State *state, int part, int input)
{
	const Dataflow *dataflow = self->dataflow;

	Assert(part >= 0 && part < PARTS_PER_STATE);
	Assert(node_has_state(self->node) || self->node->kind == NODE_OUTPUT);
	attach(self, state,
		   dataflow->states != NULL ? first_part(state_of(dataflow, self->node), part)
									: TEMPORARY_PART);
	if (operator_refills(self, input))
		state_drop_tables(state, NO_SECTION);
}

/*
 * Have a State stored whose format is the same in every plan: Stretches, or a lookup's unmatched
 * events.  Such an operator may have no state in the signature, and then uses a part beside the
 * output's, which goes by its place among the windows or the lookups.
 */
void
operator_keep_aside(Operator *self, State *state)
{
	int part = PARTS_PER_STATE - 1;
	ListCell *cell;

	foreach(cell, self->dataflow->plan->windows)
		if (lfirst(cell) == self->node)
			part -= foreach_current_index(cell);
	if (self->node->kind == NODE_LOOKUP)
		part -= MAX_PLAN_NODES + list_length(self->dataflow->lookups);
	attach(self, state, first_part(state_of(self->dataflow, self->node), part));
}

/* Let a new State go to disk if it must.  The operator drops all of it before the step ends. */
void
operator_spill(Operator *self, State *state)
{
	attach(self, state, TEMPORARY_PART);
}

/* Let helpers share an operator, all of whose States have their shards from some input columns. */
void
operator_shard_by_columns(Operator *self, const State *state, const Bitmapset *columns)
{
	List *key = NIL;

	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
		key = lappend_int(key, i);
	for (int input = 0; input < list_length(self->node->inputs); input++)
		self->sharding[input] = (Sharding){state, key};
}

void
operator_shard_by_partition(Operator *self, const State *state)
{
	operator_shard_by_columns(self, state, node_type(self->node)->partition_key(self->node));
}

/* The operator is about to be freed, and its States are to leave the store. */
void
operator_detach_states(Operator *self)
{
	ListCell *cell;

	foreach(cell, self->states)
	{
		state_detach(lfirst(cell));
		self->dataflow->attached = list_delete_ptr(self->dataflow->attached, lfirst(cell));
	}
}

/* The State that an operator keeps as one of its parts, or NULL */
State *
operator_part(const Operator *self, int part)
{
	ListCell *cell;

	foreach(cell, self->states)
	{
		State *state = lfirst(cell);

		if (state->lasting && state->parts[PART_OF_ENTRIES]->id ==
								  first_part(state_of(self->dataflow, self->node), part))
			return state;
	}
	return NULL;
}

/* Make an empty dataflow, in the current memory context, which becomes its own. */
Dataflow *
dataflow_create(void)
{
	Dataflow *dataflow = palloc0(sizeof(Dataflow));

	dataflow->context = CurrentMemoryContext;
	dataflow->store_by = dataflow->sealed = dataflow->wall = TIME_MIN;
	dataflow->sink = table_sink_create(dataflow);
	cache_add_host(&dataflow->host);
	return dataflow;
}

/* Give a view's dataflow its store, before any operator is created. */
void
dataflow_open_store(Dataflow *dataflow, StoreMark mark)
{
	Assert(CurrentMemoryContext == dataflow->context);
	dataflow->host.store = store_open(dataflow->view, dataflow->sink, mark);
	dataflow->host.stores = mark.manifest != 0 || !replay_can_stand_for_store(dataflow->plan);
}

/* Does the store lack the state of some node, or have that of a node that has gone? */
bool
dataflow_has_other_states(const Dataflow *dataflow)
{
	Bitmapset *stored = NULL;
	Bitmapset *planned = NULL;
	ListCell *cell;

	foreach(cell, dataflow->host.store->parts)
		stored = bms_add_member(stored, (int) ((((const StorePart *) lfirst(cell))->id - 1) /
											   NUM_STATE_PARTS / PARTS_PER_STATE));
	foreach(cell, dataflow->plan->nodes)
		planned = bms_add_member(planned, state_of(dataflow, lfirst(cell)));
	return !bms_equal(bms_add_member(stored, 0), planned);
}

/* The stamp under which the output's state was stored, or 0 */
uint64
dataflow_output_stamp(const Dataflow *dataflow)
{
	const StorePart *part = store_find_part(dataflow->host.store, first_part(0, 0));

	return part != NULL ? part->stamp : 0;
}

/* Once the operators exist, bring their States up to Dataflow.stamp.  The output has its own. */
void
dataflow_refresh(Dataflow *dataflow)
{
	ListCell *cell;

	foreach(cell, dataflow->attached)
	{
		State *state = lfirst(cell);

		if (state->lasting && state->parts[PART_OF_ENTRIES]->id != first_part(0, 0))
			state_refresh(state, dataflow->stamp);
	}
}

/*
 * Can a load still do with replaying so many events, of which the step has brought "recent"?  If
 * that holds only for a while, Dataflow.store_by says how long.
 */
bool
dataflow_stays_unstored(Dataflow *dataflow, int64 events, int64 recent)
{
	TimestampTz now = GetCurrentTimestamp();
	int64 cost = events;
	Size bytes = 0;
	ListCell *state;
	ListCell *cell;

	if (dataflow->host.stores)
		return false;
	foreach(state, dataflow->attached)
		foreach(cell, ((const State *) lfirst(state))->tables)
		{
			cost += EVENTS_PER_ENTRY * ((const StateTable *) lfirst(cell))->count;
			bytes += ((const StateTable *) lfirst(cell))->counted;
		}
	if (cost > MOST_TO_REPLAY && 2 * recent >= events)
		dataflow->store_by = now + TURNOVER_PATIENCE;
	else if (cost <= MOST_TO_REPLAY)
		dataflow->store_by = TIME_MIN;
	dataflow->host.stores = (cost > MOST_TO_REPLAY && dataflow->store_by <= now) ||
							!cache_keep_unsaved(&dataflow->host, bytes);
	return !dataflow->host.stores;
}

/* Tell the cache what the dataflow takes besides its tables, which that counts itself. */
void
dataflow_count_memory(Dataflow *dataflow)
{
	Size bytes = MemoryContextMemAllocated(dataflow->context, true);
	ListCell *state;
	ListCell *cell;

	bytes -= MemoryContextMemAllocated(dataflow->host.store->context, true);
	foreach(state, dataflow->attached)
		foreach(cell, ((const State *) lfirst(state))->tables)
			if (((const StateTable *) lfirst(cell))->context != NULL)
				bytes -= ((const StateTable *) lfirst(cell))->context->mem_allocated;
	cache_set_fixed(&dataflow->host, bytes);
}

/* A step is ending: put all that has changed in the store. */
void
dataflow_save_states(Dataflow *dataflow)
{
	ListCell *cell;

	cache_keep_unsaved(&dataflow->host, 0);
	dataflow->store_by = TIME_MIN;
	foreach(cell, dataflow->attached)
	{
		State *state = lfirst(cell);

		Assert(!state_has_changes(state));
		if (!state->lasting)
			continue;
		state_save(state);

		/* A window that has ended is needed only for a straggler. */
		if (!state->keeps_past_sections)
			state_retire_tables(state, dataflow->clock);
		if (state->cools_in != 0 && dataflow->clock != TIME_MIN)
			state_retire_cold(state, dataflow->clock);
	}
}

/* End a step by saving all that has changed, and return what the view's progress must record. */
StoreMark
dataflow_save(Dataflow *dataflow)
{
	dataflow_save_states(dataflow);
	return store_commit(dataflow->host.store);
}

/*
 * aggregate.c
 *	  GROUP BY.
 *
 * Input changes the groups, and a flush replaces the output row of each group
 * that changed.  Over a window that retracts, the groups are rebuilt from the
 * window when the view is loaded; otherwise they are durable.
 *
 * Over a HOP there is a table of groups for each window.  With panes, events
 * since the last window boundary are aggregated once, in the open pane, and a
 * window's value is its own group merged with the pane's.  The pane is merged
 * into its windows for good when the clock leaves it.  That moment does not
 * depend on how steps fall, and so neither does any rounding.
 *
 * Over the panes of a sliding window, panes.c has the values, and a group here
 * holds only its last results.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "dataflow/reject.h"
#include "expr/attempt.h"
#include "operator/group/panes.h"
#include "plan/boundary.h"

/* Each group may emit two rows. */
#define GROUPS_PER_BATCH (BATCH_ROWS / 2)

/* What is to become of a group's output */
typedef enum Outcome
{
	OUTCOME_EMPTY,
	OUTCOME_FAILED,
	OUTCOME_SAME,
	OUTCOME_NEW
} Outcome;

typedef struct Aggregate
{
	Operator base;
	const AggregateNode *plan;
	const WindowNode *window;
	GroupShape *shape;
	State *groups;
	State *panes;	/* has one table at most; NULL without panes */
	Panes *sliding; /* instead of that, for a RANGE */
	bool final;		/* a window is emitted once, as it closes */
	bool flushed;

	/* The groups being emitted, and their new rows */
	StateTable *table;
	TimestampTz start; /* of its window */
	StateTable *pane;  /* if it is part of that window */
	StateEntry *entries[GROUPS_PER_BATCH];
	Outcome outcomes[GROUPS_PER_BATCH];
	int ncolumns;
	Datum *values;
	bool *nulls;
	Batch *output;
} Aggregate;

static StateTable *
open_pane(const Aggregate *self)
{
	return self->panes != NULL ? state_oldest_table(self->panes, TIME_MAX) : NULL;
}

static Group *
group_of(const Aggregate *self, const StateEntry *entry)
{
	return state_payload(self->groups, entry);
}

/* A group's whole value: merged from its panes, or with its part of the open pane if it has one */
static Group *
whole_group(const Aggregate *self, const StateEntry *entry)
{
	const StateEntry *part =
		self->pane != NULL ? state_find(self->pane, state_keys(self->groups, entry), entry->nulls)
						   : NULL;
	Group *whole;

	if (self->sliding != NULL && (whole = panes_merge(self->sliding, entry)) != NULL)
		return whole;
	if (part == NULL)
		return group_of(self, entry);
	return group_combine(self->shape, group_of(self, entry), group_of(self, part));
}

static bool
is_permanent(const Aggregate *self, const StateEntry *entry)
{
	return self->plan->permanent != NIL &&
		   (self->plan->nkeys == 0 ||
			DatumGetInt32(state_keys(self->groups, entry)[0]) < list_length(self->plan->permanent));
}

static void
compute_row(void *arg, int index)
{
	Aggregate *self = arg;
	const StateEntry *entry = self->entries[index];
	Datum *values = self->values + index * self->ncolumns;
	bool *nulls = self->nulls + index * self->ncolumns;
	int nkeys = self->plan->nkeys;
	Group *group;

	for (int i = 0; i < nkeys; i++)
	{
		values[i] = state_keys(self->groups, entry)[i];
		nulls[i] = entry->nulls[i];
	}
	if (self->table->section != NO_SECTION)
	{
		values[self->ncolumns - 2] = TimestampTzGetDatum(self->start);
		values[self->ncolumns - 1] = TimestampTzGetDatum(self->table->section);
		nulls[self->ncolumns - 2] = nulls[self->ncolumns - 1] = false;
	}

	group = whole_group(self, entry);
	self->outcomes[index] = OUTCOME_EMPTY;
	if (group->rows == 0 && !is_permanent(self, entry))
		return;
	group_compute(self->shape, group, self->table->context, values + nkeys, nulls + nkeys);

	group = group_of(self, entry);
	self->outcomes[index] =
		group->emitted == EMITTED_ROW &&
				group_has_results(self->shape, group, values + nkeys, nulls + nkeys)
			? OUTCOME_SAME
			: OUTCOME_NEW;
}

static void
group_failed(void *arg, int index, const ErrorData *error)
{
	Aggregate *self = arg;
	bool *nulls = self->nulls + index * self->ncolumns;

	self->outcomes[index] = OUTCOME_FAILED;
	memset(nulls + self->plan->nkeys, true, self->shape->count);
	if (group_of(self, self->entries[index])->emitted != EMITTED_REJECT)
		reject_group(self->base.dataflow, self->base.node->columns,
					 self->values + index * self->ncolumns, nulls, error);
}

static void
add_rows(Aggregate *self, int index)
{
	const Group *group = group_of(self, self->entries[index]);
	const Datum *values = self->values + index * self->ncolumns;
	const bool *nulls = self->nulls + index * self->ncolumns;
	Batch *output = self->output;
	bool retracts = group->emitted == EMITTED_ROW;

	if (retracts)
	{
		int row = output->nrows;

		output->replaces[row] = false;
		batch_append(output, self->ncolumns, values, nulls, -1);
		for (int i = 0; i < self->shape->count; i++)
		{
			output->values[self->plan->nkeys + i][row] = group_results(self->shape, group)[i];
			output->nulls[self->plan->nkeys + i][row] = group->result_nulls[i];
		}
	}
	if (self->outcomes[index] == OUTCOME_NEW)
	{
		output->replaces[output->nrows] = retracts;
		batch_append(output, self->ncolumns, values, nulls, 1);
	}
}

static void
note_outcome(Aggregate *self, int index)
{
	Group *group = group_of(self, self->entries[index]);
	int first = index * self->ncolumns + self->plan->nkeys;

	group_forget_results(self->shape, group);
	if (self->outcomes[index] == OUTCOME_EMPTY)
		state_remove(self->table, self->entries[index]);
	else if (self->outcomes[index] == OUTCOME_FAILED)
		group->emitted = EMITTED_REJECT;
	else
		group_keep_results(self->shape, group, self->values + first, self->nulls + first,
						   self->table->context);
}

static void
emit_entries(Aggregate *self, int count)
{
	attempt_rows_if(self->shape->result_can_fail, count, compute_row, group_failed, self);

	for (int i = 0; i < count; i++)
		if (self->outcomes[i] != OUTCOME_SAME)
			add_rows(self, i);
	operator_emit_rest(&self->base, self->output);

	for (int i = 0; i < count && !self->final; i++)
		if (self->outcomes[i] != OUTCOME_SAME)
			note_outcome(self, i);
	MemoryContextReset(self->base.scratch);
}

/* Emit the groups that have changed, or for a final result all of them. */
static void
emit_table(Aggregate *self, StateTable *table)
{
	StateTable *pane = open_pane(self);
	StateScan scan = {table};
	int64 next = 0;
	int count = 0;

	self->table = table;
	if (table->section != NO_SECTION)
		self->start = hop_start(self->window, table->section);
	self->pane = pane != NULL && pane->section > self->start && pane->section <= table->section
					 ? pane
					 : NULL;
	self->output->section = table->section;
	if (!self->final && !viewdef_appends(self->base.dataflow->plan->view))
		state_order_changes(table);

	for (;;)
	{
		StateEntry *entry = self->final					  ? state_scan_next(&scan)
							: next < table->changed.count ? table->changed.items[next++]
														  : NULL;

		if (entry == NULL)
			break;
		if (entry->flags & ENTRY_LIVE)
			self->entries[count++] = entry;
		if (count == GROUPS_PER_BATCH)
		{
			emit_entries(self, count);
			count = 0;
		}
	}
	emit_entries(self, count);
	state_clear_changes(table);
}

static Group *
touch_in_window(const Aggregate *self, const StateEntry *part)
{
	return group_of(self, state_touch_row(self->table, state_keys(self->panes, part), part->nulls));
}

static void
merge_part(void *arg, int index)
{
	Aggregate *self = arg;

	group_merge(self->shape, touch_in_window(self, self->entries[index]),
				group_of(self, self->entries[index]), self->table->context);
}

static void
merge_failed(void *arg, int index, const ErrorData *error)
{
	touch_in_window(arg, ((Aggregate *) arg)->entries[index])->lost = true;
}

static void
merge_pane(Aggregate *self, const StateTable *pane)
{
	StateScan scan = {pane};
	int count;

	do
	{
		for (count = 0;
			 count < GROUPS_PER_BATCH && (self->entries[count] = state_scan_next(&scan)) != NULL;)
			count++;
		attempt_rows_if(self->shape->add_can_fail, count, merge_part, merge_failed, self);
		MemoryContextReset(self->base.scratch);
	} while (count > 0);
}

/* In each of a pane's windows: merge it in, or only touch its changed groups. */
static void
spread_pane(Aggregate *self, StateTable *pane, bool closing)
{
	const WindowNode *hop = self->window;
	TimestampTz last = hop_last_end(hop, pane->section - 1);

	for (TimestampTz end = hop_first_end(hop, pane->section - 1); end <= last;
		 end = hop_first_end(hop, end))
	{
		self->table = state_table(self->groups, end, true);
		if (closing)
			merge_pane(self, pane);
		for (int64 i = 0; !closing && i < pane->changed.count; i++)
			touch_in_window(self, pane->changed.items[i]);
		MemoryContextReset(self->base.scratch);
	}
	state_clear_changes(pane);
}

static void
aggregate_push(Operator *base, const Batch *batch)
{
	Aggregate *self = (Aggregate *) base;
	StateEntry *entries[BATCH_ROWS];

	group_add(self->shape,
			  state_table(batch->is_pane ? self->panes : self->groups,
						  base->node->sectioned ? batch->section : NO_SECTION, true),
			  batch, entries);
}

static void
create_permanent(Aggregate *self)
{
	ListCell *group;
	ListCell *key;

	foreach(group, self->plan->permanent)
	{
		foreach(key, (List *) lfirst(group))
		{
			self->values[foreach_current_index(key)] = lfirst_node(Const, key)->constvalue;
			self->nulls[foreach_current_index(key)] = lfirst_node(Const, key)->constisnull;
		}
		state_touch_row(state_table(self->groups, NO_SECTION, true), self->values, self->nulls);
	}
}

static void
aggregate_flush(Operator *base)
{
	Aggregate *self = (Aggregate *) base;
	StateTable *pane = open_pane(self);

	if (self->final)
		return;
	if (!self->flushed)
		create_permanent(self);
	self->flushed = true;
	if (pane != NULL && pane->changed.count > 0)
		spread_pane(self, pane, false);
	while (self->groups->changed_tables != NIL)
		emit_table(self, linitial(self->groups->changed_tables));
}

static void
aggregate_advance(Operator *base, TimestampTz clock)
{
	Aggregate *self = (Aggregate *) base;
	StateTable *table = open_pane(self);

	if (table != NULL && table->section <= clock)
	{
		spread_pane(self, table, true);
		state_drop_tables(self->panes, clock);
	}
	while ((table = state_oldest_table(self->groups, dataflow_expired(base->dataflow, clock))) !=
		   NULL)
	{
		emit_table(self, table);
		state_drop_tables(self->groups, table->section);
	}
	group_expire(self->shape, dataflow_expired(base->dataflow, clock));
}

static const OperatorMethods aggregate_methods = {
	.push = aggregate_push, .flush = aggregate_flush, .advance = aggregate_advance};

static void
sliding_push(Operator *base, const Batch *batch)
{
	panes_add(((Aggregate *) base)->sliding, batch);
}

static void
sliding_tick(Operator *base, TimestampTz now)
{
	panes_slide(((Aggregate *) base)->sliding, now);
}

static TimestampTz
sliding_due(Operator *base)
{
	return panes_due(((Aggregate *) base)->sliding);
}

static const OperatorMethods sliding_methods = {
	.push = sliding_push, .flush = aggregate_flush, .tick = sliding_tick, .due = sliding_due};

static bool
is_sliding(const PlanNode *node)
{
	return ((const AggregateNode *) node)->panes && !node->sectioned;
}

static State *
create_groups(Aggregate *self, int part)
{
	TupleDesc keys = node_partition_columns(self->base.node);
	State *state = state_create(keys, MATCH_EQUAL, self->shape->size, &group_methods, self->shape,
								!self->final);

	if (self->base.node->input->retraction == RETRACT_NEVER && !is_sliding(self->base.node))
		operator_make_durable(&self->base, state, part);
	return state;
}

Operator *
aggregate_create(Dataflow *dataflow, const PlanNode *node)
{
	Aggregate *self = (Aggregate *) operator_create(
		dataflow, node, is_sliding(node) ? &sliding_methods : &aggregate_methods,
		sizeof(Aggregate));

	self->plan = (const AggregateNode *) node;
	self->window = node->window;
	self->shape = group_shape(&self->base);
	self->final = node->retraction == RETRACT_NEVER;
	self->groups = create_groups(self, PART_GROUPS);
	if (is_sliding(node))
		self->sliding = panes_create(self->shape, self->groups);
	else if (self->plan->panes)
		self->panes = create_groups(self, PART_PANES);

	self->ncolumns = node->columns->natts;
	self->values = palloc0(GROUPS_PER_BATCH * self->ncolumns * sizeof(Datum));
	self->nulls = palloc0(GROUPS_PER_BATCH * self->ncolumns * sizeof(bool));
	self->output = batch_create_full(self->ncolumns);
	self->output->replaces = palloc(BATCH_ROWS * sizeof(bool));
	return &self->base;
}

/*
 * aggregate.c
 *	  GROUP BY.
 *
 * Input changes the groups, and a flush replaces the output row of each group
 * that changed.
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
#include "utils/typcache.h"

#include "dataflow/presort.h"
#include "dataflow/reject.h"
#include "expr/attempt.h"
#include "operator/group/panes.h"
#include "plan/boundary.h"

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
	StateEntry **entries;
	Outcome outcomes[CURSOR_ENTRIES];
	int ncolumns;
	Datum *values;
	bool *nulls;
	Batch *output;
} Aggregate;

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

	self->outcomes[index] = OUTCOME_SAME;
	if (group_of(self, entry)->emitted == EMITTED_UNKNOWN)
		return;
	group = whole_group(self, entry);
	self->outcomes[index] = OUTCOME_EMPTY;
	if (group->rows == 0 && !is_permanent(self, entry))
		return;
	group_compute(self->shape, group, values + nkeys, nulls + nkeys);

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
	Group *group = group_of(self, self->entries[index]);
	const Datum *values = self->values + index * self->ncolumns;
	const bool *nulls = self->nulls + index * self->ncolumns;
	Batch *output = self->output;
	bool retracts = group->emitted == EMITTED_ROW;

	if (output->places != NULL)
		output->places[output->nrows] = output->places[output->nrows + retracts] = &group->place;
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

/* The table of the open pane, if that is part of the window of the groups in hand */
static StateTable *
pane_in_window(const Aggregate *self)
{
	TimestampTz end;

	if (self->panes == NULL || !state_first_section(self->panes, self->start + 1, &end) ||
		end > self->table->section)
		return NULL;
	return state_table(self->panes, end, true);
}

static void
emit_entries(Aggregate *self, StateCursor *cursor)
{
	self->table = cursor->table;
	self->entries = cursor->entries;
	if ((self->output->section = self->table->section) != NO_SECTION)
		self->start = hop_start(self->window, self->table->section);
	self->pane = pane_in_window(self);
	attempt_rows_if(self->shape->result_can_fail, cursor->count, compute_row, group_failed, self);
	for (int i = 0; i < cursor->count; i++)
		if (self->outcomes[i] != OUTCOME_SAME)
			add_rows(self, i);
	operator_emit_rest(&self->base, self->output);
	for (int i = 0; i < cursor->count && !self->final; i++)
	{
		group_of(self, self->entries[i])->stale = false;
		if (self->outcomes[i] != OUTCOME_SAME)
			note_outcome(self, i);
	}
}

/* Rows are quickest to update in the order of their pages, each of which is then pruned once. */
static uint32
page_of_row(const void *payload)
{
	const Group *group = payload;

	return ItemPointerIsValid(&group->place) ? ItemPointerGetBlockNumber(&group->place) : NO_RANK;
}

/* Emit the changed groups of the sections up to a time, or for a final result all of them. */
static void
emit_groups(Aggregate *self, TimestampTz through)
{
	StateCursor cursor;

	if (self->final)
		state_open_scan(&cursor, self->groups, TIME_MIN, through);
	else
		state_open_changes(&cursor, self->groups, through);
	cursor.rank = self->output->places != NULL ? page_of_row : NULL;
	while (operator_next(&self->base, &cursor))
		emit_entries(self, &cursor);
}

static Group *
touch_in_window(const Aggregate *self, const StateEntry *part)
{
	return group_of(self, state_touch_row(self->table, state_keys(self->panes, part), part->nulls));
}

/*
 * The group that a part of a closing pane is merged into.  If the last flush had all of the pane,
 * the results stay as they are.  That must not count as a change, since no flush need follow.
 */
static Group *
open_for_merge(const Aggregate *self, const StateEntry *part)
{
	StateEntry *entry = NULL;

	if (!self->final && !state_has_changes(self->panes))
		entry = state_find(self->table, state_keys(self->panes, part), part->nulls);
	if (entry == NULL)
		return touch_in_window(self, part);
	state_amend_entry(self->table, entry);
	return group_of(self, entry);
}

static void
merge_part(void *arg, int index)
{
	Aggregate *self = arg;
	const Group *part = group_of(self, self->entries[index]);
	Group *group;

	if (part->rows == 0)
		return;
	group = open_for_merge(self, self->entries[index]);
	group_merge(self->shape, group, part, self->table->context);
}

static void
merge_failed(void *arg, int index, const ErrorData *error)
{
	open_for_merge(arg, ((Aggregate *) arg)->entries[index])->lost = true;
}

/* In each of a pane's windows: merge a cursor's groups in, or only touch them. */
static void
spread_pane(Aggregate *self, StateCursor *cursor, bool closing)
{
	const WindowNode *hop = self->window;

	while (operator_next(&self->base, cursor))
	{
		TimestampTz time = cursor->table->section - 1;
		TimestampTz last = hop_last_end(hop, time);

		self->entries = cursor->entries;
		for (TimestampTz end = hop_first_end(hop, time); end <= last; end = hop_first_end(hop, end))
		{
			self->table = state_table(self->groups, end, true);
			if (closing)
				attempt_rows_if(self->shape->add_can_fail, cursor->count, merge_part, merge_failed,
								self);
			for (int i = 0; !closing && i < cursor->count; i++)
				touch_in_window(self, self->entries[i]);
			MemoryContextReset(self->base.scratch);
		}
	}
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
		StateTable *table = state_table(self->groups, NO_SECTION, true);

		foreach(key, (List *) lfirst(group))
		{
			self->values[foreach_current_index(key)] = lfirst_node(Const, key)->constvalue;
			self->nulls[foreach_current_index(key)] = lfirst_node(Const, key)->constisnull;
		}
		if (state_find(table, self->values, self->nulls) == NULL)
			state_touch_row(table, self->values, self->nulls);
	}
}

static void
aggregate_flush(Operator *base)
{
	Aggregate *self = (Aggregate *) base;
	StateCursor cursor;

	if (self->final)
		return;
	if (!self->flushed)
		create_permanent(self);
	self->flushed = true;
	if (self->panes != NULL && state_has_changes(self->panes))
	{
		state_open_changes(&cursor, self->panes, NO_SECTION);
		spread_pane(self, &cursor, false);
	}
	if (state_has_changes(self->groups))
		emit_groups(self, NO_SECTION);
}

static void
aggregate_advance(Operator *base, Watermark mark)
{
	Aggregate *self = (Aggregate *) base;
	StateCursor cursor;

	if (!base->node->sectioned)
		return;
	if (self->panes != NULL)
	{
		state_open_scan(&cursor, self->panes, TIME_MIN, mark.clock);
		spread_pane(self, &cursor, true);
		state_drop_tables(self->panes, mark.clock);
	}
	if (mark.expired == TIME_MIN)
		return;
	emit_groups(self, mark.expired);
	state_drop_tables(self->groups, mark.expired);
	group_expire(self->shape, mark.expired);
}

/* Have the next flush emit every group as if it were new. */
static void
aggregate_replay(Operator *base)
{
	Aggregate *self = (Aggregate *) base;
	StateCursor cursor;

	if (self->final)
		return;
	for (state_open_scan(&cursor, self->groups, TIME_MIN, NO_SECTION);
		 operator_next(base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			state_touch_entry(cursor.table, cursor.entries[i]);
			group_forget_results(self->shape, group_of(self, cursor.entries[i]));
			group_of(self, cursor.entries[i])->place = (ItemPointerData){0};
		}
}

static const OperatorMethods aggregate_methods = {.push = aggregate_push,
												  .flush = aggregate_flush,
												  .advance = aggregate_advance,
												  .replay = aggregate_replay};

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

static const OperatorMethods sliding_methods = {.push = sliding_push,
												.flush = aggregate_flush,
												.tick = sliding_tick,
												.due = sliding_due,
												.replay = aggregate_replay};

GroupShape *
aggregate_shape(const Operator *base)
{
	return ((const Aggregate *) base)->shape;
}

/* The Panes of an aggregate over a sliding window, or NULL */
Panes *
aggregate_panes(const Operator *base)
{
	return ((const Aggregate *) base)->sliding;
}

static bool
is_sliding(const PlanNode *node)
{
	return ((const AggregateNode *) node)->panes && !node->sectioned;
}

static State *
create_groups(Aggregate *self, int part)
{
	State *state = state_create(node_partition_columns(self->base.node), MATCH_EQUAL,
								self->shape->size, &group_methods, self->shape, !self->final);

	/* A final window is read whole when its grace ends. */
	state->keeps_past_sections = self->final;
	operator_keep(&self->base, state, part, 0);
	return state;
}

/* If the groups keep their inputs sorted, and nothing else minds, those may be taken in order. */
static void
allow_presort(Aggregate *self)
{
	SortKey *key = NULL;

	for (int i = 0; i < self->shape->count; i++)
	{
		const AggregateItem *item = self->shape->items[i];

		if (!item->plan.kind->ignores_order)
			return;
		if (item->plan.kind != &sorted_accumulator || key != NULL)
			continue;
		key = palloc(sizeof(SortKey));
		*key = (SortKey){item->first_argument,
						 lookup_type_cache(item->plan.type, TYPECACHE_LT_OPR)->lt_opr};
	}
	if (key != NULL && !self->shape->add_can_fail && !self->plan->panes)
		presort_create(&self->base, key, 1);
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
	if (is_sliding(node))
		self->sliding = panes_create(self->shape);
	self->groups =
		is_sliding(node) ? panes_groups(self->sliding) : create_groups(self, PART_GROUPS);
	if (self->plan->panes && !is_sliding(node))
		self->panes = create_groups(self, PART_PANES);

	if (self->plan->permanent == NIL)
		operator_shard_by_partition(&self->base, self->groups);
	allow_presort(self);
	self->ncolumns = node->columns->natts;
	self->values = palloc0(CURSOR_ENTRIES * self->ncolumns * sizeof(Datum));
	self->nulls = palloc0(CURSOR_ENTRIES * self->ncolumns * sizeof(bool));
	self->output = batch_create_full(self->ncolumns);
	self->output->replaces = palloc(BATCH_ROWS * sizeof(bool));
	if (dataflow->states != NULL && plan_writes_directly(dataflow->plan, node))
		self->output->places = palloc(BATCH_ROWS * sizeof(ItemPointer));
	return &self->base;
}

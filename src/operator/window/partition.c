/*
 * partition.c
 *	  [PARTITION BY columns ROWS n].
 *
 * A quiet key's rows stay for ever, so the window cannot lean on the log as the others do.  It
 * keeps each key's rows as state, with only the columns in use.
 */
#include "postgres.h"

#include "operator/window/partition.h"
#include "plan/nodetype.h"
#include "state/rows.h"

typedef struct Partition
{
	RowList rows; /* oldest first; the note of each is its event's ordinal */
	bool full;	  /* as of the last eviction */
	int newer;	  /* only for drop_superseded */
} Partition;

typedef struct PartitionWindow
{
	Window base;
	StateTable *table;
	HeldShape *shape;
	bool nets; /* see merely_shows_rows() */
} PartitionWindow;

static Position
position_of(const Held *row)
{
	return (Position){row->time, row->note};
}

static int
compare_ordinals(void *owner, const Held *a, const Held *b)
{
	return (a->note > b->note) - (a->note < b->note);
}

static void
encode_partition(void *shape, void *payload, StringInfo out)
{
	rows_encode(&((Partition *) payload)->rows, shape, out);
	bytes_put_uint(out, ((Partition *) payload)->full);
}

static void
decode_partition(void *shape, void *payload, ByteReader *in, StateTable *table)
{
	rows_decode(&((Partition *) payload)->rows, shape, in, table);
	((Partition *) payload)->full = bytes_get_uint(in) != 0;
}

/*
 * May a row that enters and leaves within one batch be left out?  Only if no operator could
 * reject it, or the rejects would depend on how events are batched.  A kind of node that is
 * not listed here is taken to be able to.
 */
static bool
merely_shows_rows(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
	{
		const PlanNode *node = lfirst(cell);

		if (node->kind == NODE_PROJECT
				? ((const ProjectNode *) node)->can_fail
				: node->kind != NODE_WINDOW && node->kind != NODE_CONSOLIDATE &&
					  node->kind != NODE_OUTPUT)
			return false;
	}
	return true;
}

static void
partition_prepare(Window *base)
{
	static const PayloadMethods methods = {.encode = encode_partition, .decode = decode_partition};
	static const RowListMethods by_position = {.compare = compare_ordinals};
	PartitionWindow *self = (PartitionWindow *) base;
	State *state;

	self->shape = held_shape(key_select_columns(base->plan->node.columns, base->plan->used));
	self->shape->methods = &by_position;
	self->nets = merely_shows_rows(base->base.dataflow->plan);
	state = state_create(node_partition_columns(&base->plan->node), MATCH_EQUAL, sizeof(Partition),
						 &methods, self->shape, true);
	operator_keep(&base->base, state, 0, NO_INPUT);
	self->table = state_table(state, NO_SECTION, true);
}

/* The partition of each row of the output batch */
static void
find_partitions(PartitionWindow *self, Partition **partitions)
{
	MemoryContext caller = MemoryContextSwitchTo(self->base.base.scratch);
	StateEntry *entries[BATCH_ROWS];

	state_touch_columns(self->table, self->base.output->values, self->base.output->nulls,
						self->base.plan->partition, self->base.output->nrows, entries);
	for (int row = 0; row < self->base.output->nrows; row++)
		partitions[row] = state_payload(self->table->state, entries[row]);
	MemoryContextSwitchTo(caller);
}

static void
hold_row(PartitionWindow *self, Partition *partition, Position at, const Datum *values,
		 const bool *nulls)
{
	Held *row = held_create(self->shape, values, nulls, at.time, self->table->context);

	row->note = at.ordinal;
	rows_place(&partition->rows, row, self->shape, self->table);
}

/* Give the window a row that it had, as the columns in use.  Nothing is emitted. */
void
partition_window_hold(Window *window, Position at, const Datum *values, const bool *nulls)
{
	PartitionWindow *self = (PartitionWindow *) window;
	const WindowNode *plan = window->plan;
	Datum *keys = palloc(self->table->state->nkeys * sizeof(Datum));
	bool *key_nulls = palloc(self->table->state->nkeys * sizeof(bool));

	for (int i = -1, key = 0; (i = bms_next_member(plan->partition, i)) >= 0; key++)
	{
		keys[key] = values[bms_member_index(plan->used, i)];
		key_nulls[key] = nulls[bms_member_index(plan->used, i)];
	}
	hold_row(self, state_payload(self->table->state, state_touch_row(self->table, keys, key_nulls)),
			 at, values, nulls);
}

/* Remove from a batch in time order the rows that its later rows would evict at once. */
static void
drop_superseded(const PartitionWindow *self, Batch *batch, Partition **partitions)
{
	int kept[BATCH_ROWS] = {0};
	int count = 0;

	for (int row = 0; row < batch->nrows; row++)
		partitions[row]->newer++;
	for (int row = 0; row < batch->nrows; row++)
	{
		kept[count] = row;
		count += --partitions[row]->newer < self->base.plan->size;
	}
	for (int i = -1; (i = bms_next_member(self->base.plan->used, i)) >= 0;)
		for (int row = 0; row < count; row++)
		{
			batch->values[i][row] = batch->values[i][kept[row]];
			batch->nulls[i][row] = batch->nulls[i][kept[row]];
		}
	for (int row = 0; row < count; row++)
	{
		batch->events[row] = batch->events[kept[row]];
		partitions[row] = partitions[kept[row]];
	}
	batch->nrows = count;
}

static void
enter(PartitionWindow *self, Event *events, int count, bool nets)
{
	const HeldShape *shape = self->shape;
	Batch *batch = window_decode(&self->base, events, count, 1);
	MemoryContext caller = MemoryContextSwitchTo(self->base.base.scratch);
	Partition *partitions[BATCH_ROWS];

	find_partitions(self, partitions);
	if (nets)
		drop_superseded(self, batch, partitions);
	for (int row = 0; row < batch->nrows; row++)
	{
		for (int i = -1, column = 0; (i = bms_next_member(self->base.plan->used, i)) >= 0; column++)
		{
			shape->values[column] = batch->values[i][row];
			shape->nulls[column] = batch->nulls[i][row];
		}
		hold_row(self, partitions[row], batch->events[row]->at, shape->values, shape->nulls);
	}
	MemoryContextSwitchTo(caller);
	window_emit(&self->base, batch);
}

/* Emit some held rows, and if they are leaving, free them. */
static void
emit_held(PartitionWindow *self, Held **rows, int count, int weight)
{
	Window *base = &self->base;
	Batch *batch = base->output;

	for (int i = -1, column = 0; (i = bms_next_member(base->plan->used, i)) >= 0; column++)
		for (int row = 0; row < count; row++)
		{
			batch->values[i][row] = rows[row]->values[column];
			batch->nulls[i][row] = held_nulls(self->shape, rows[row])[column];
		}
	for (int row = 0; row < count; row++)
	{
		base->leaving[row] = (Event){.at = position_of(rows[row])};
		batch->events[row] = &base->leaving[row];
		batch->weights[row] = weight;
	}
	batch->nrows = count;
	window_emit(base, batch);
	for (int row = 0; weight < 0 && row < count; row++)
		pfree(rows[row]);
}

/*
 * For each of a cursor's partitions, emit all its rows if the weight is 1.  If it is -1, evict the
 * oldest of those that are more than the window's size.
 */
static void
emit_partitions(PartitionWindow *self, StateCursor *cursor, int weight)
{
	MemoryContext caller = MemoryContextSwitchTo(self->base.base.scratch);
	int64 size = self->base.plan->size;
	Held *rows[BATCH_ROWS];

	while (operator_next(&self->base.base, cursor))
	{
		int count = 0;

		for (int i = 0; i < cursor->count; i++)
		{
			Partition *partition = state_payload(self->table->state, cursor->entries[i]);
			RowList *list = &partition->rows;

			for (int64 index = 0; rows_count(list) > (weight > 0 ? index : size); index++)
			{
				rows[count++] = weight > 0 ? rows_at(list, index) : rows_take(list, 0);
				if (count == BATCH_ROWS)
					emit_held(self, rows, count, weight);
				count %= BATCH_ROWS;
			}
			partition->full = rows_count(list) == size;
		}
		emit_held(self, rows, count, weight);
	}
	MemoryContextSwitchTo(caller);
}

static void
evict(PartitionWindow *self)
{
	StateCursor cursor;

	state_open_changes(&cursor, self->table->state, NO_SECTION);
	emit_partitions(self, &cursor, -1);
}

/* The driver calls a window directly, so these three say themselves that the operator is busy. */
static void
partition_straggle(Window *base, Event *events, int count)
{
	PartitionWindow *self = (PartitionWindow *) base;
	Partition *partitions[BATCH_ROWS];
	int entering = 0;

	base->base.user.busy++;
	window_decode(base, events, count, 1);
	find_partitions(self, partitions);
	for (int i = 0; i < count; i++)
	{
		if (partitions[i]->full &&
			position_before(events[i].at, position_of(rows_at(&partitions[i]->rows, 0))))
			window_miss(base, &events[i]);
		else
			events[entering++] = events[i];
	}
	enter(self, events, entering, false);
	operator_make_room(&base->base);
	base->base.user.busy--;
}

static void
partition_move(Window *base, TimestampTz time)
{
	PartitionWindow *self = (PartitionWindow *) base;
	int count;

	base->base.user.busy++;
	evict(self);
	while ((count = cursor_read(&base->head, position_after(time), BATCH_ROWS, base->entering)) > 0)
	{
		enter(self, base->entering, count, self->nets);
		evict(self);
	}
	base->base.user.busy--;
}

static void
partition_replay(Window *base)
{
	PartitionWindow *self = (PartitionWindow *) base;
	StateCursor cursor;

	base->base.user.busy++;
	state_open_scan(&cursor, self->table->state, TIME_MIN, NO_SECTION);
	emit_partitions(self, &cursor, 1);
	evict(self);
	base->base.user.busy--;
}

static const WindowMethods partition_window_methods = {.size = sizeof(PartitionWindow),
													   .prepare = partition_prepare,
													   .straggle = partition_straggle,
													   .next = window_next_event,
													   .move = partition_move,
													   .replay = partition_replay,
													   .horizon = window_head};

Operator *
partition_window_create(Dataflow *dataflow, const PlanNode *node)
{
	return window_create(dataflow, node, &partition_window_methods);
}

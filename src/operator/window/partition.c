/*
 * partition.c
 *	  [PARTITION BY columns ROWS n].
 *
 * A quiet key's rows stay for ever, so the window cannot lean on the log as
 * the others do.  It keeps the columns in use as durable state, a record for
 * each row, and from those it builds each key's list in time order.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "dataflow/window.h"

/* The payload of "rows", whose key is the event's ordinal */
typedef struct HeldRow
{
	TimestampTz time;
	int size;
	char *data;
} HeldRow;

/* The payload of "partitions" */
typedef struct Partition
{
	StateEntry **rows; /* oldest first, from "start" */
	int64 start;
	int64 count;
	int64 capacity;
	bool full; /* as of the last eviction */
	int newer; /* only for drop_superseded */
} Partition;

typedef struct PartitionWindow
{
	Window base;
	State *rows;
	State *partitions;
	RowCodec *codec; /* for the columns in use */
	Datum *values;	 /* one row of them */
	bool *nulls;
	StringInfoData encoded;
	bool nets; /* see merely_shows_rows() */
} PartitionWindow;

static StateTable *
table_of(State *state)
{
	return state_table(state, NO_SECTION, true);
}

static Position
position_of(const PartitionWindow *self, const StateEntry *row)
{
	return (Position){((const HeldRow *) state_payload(self->rows, row))->time,
					  DatumGetInt64(state_keys(self->rows, row)[0])};
}

static void
release_row(void *owner, void *payload)
{
	if (((HeldRow *) payload)->data != NULL)
		pfree(((HeldRow *) payload)->data);
}

static void
encode_row(void *owner, const void *payload, StringInfo out)
{
	const HeldRow *row = payload;

	bytes_put_int(out, row->time);
	bytes_put_uint(out, row->size);
	bytes_put(out, row->data, row->size);
}

static void
decode_row(void *owner, void *payload, ByteReader *in, MemoryContext context)
{
	HeldRow *row = payload;
	const char *data;
	uint64 size;

	row->time = bytes_get_int(in);
	data = bytes_take(in, size = bytes_get_uint(in));
	row->data = memcpy(MemoryContextAlloc(context, size), data, size);
	row->size = (int) size;
}

static const PayloadMethods row_methods = {release_row, encode_row, decode_row};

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
	PartitionWindow *self = (PartitionWindow *) base;
	TupleDesc columns = base->plan->node.columns;

	self->codec = row_codec_for(key_select_columns(columns, base->plan->used));
	self->values = palloc(self->codec->ncolumns * sizeof(Datum));
	self->nulls = palloc(self->codec->ncolumns * sizeof(bool));
	initStringInfo(&self->encoded);
	self->nets = merely_shows_rows(base->base.dataflow->plan);

	self->partitions = state_create(node_partition_columns(&base->plan->node), MATCH_EQUAL,
									sizeof(Partition), NULL, NULL, true);
	self->rows = state_create(state_bigint_key(), MATCH_IDENTICAL, sizeof(HeldRow), &row_methods,
							  self, false);
	operator_make_durable(&base->base, self->rows, 0);
}

/* The partition of each row of the output batch */
static void
find_partitions(PartitionWindow *self, Partition **partitions)
{
	MemoryContext caller = MemoryContextSwitchTo(self->base.base.scratch);
	StateEntry *entries[BATCH_ROWS];

	state_touch_columns(table_of(self->partitions), self->base.output->values,
						self->base.output->nulls, self->base.plan->partition,
						self->base.output->nrows, entries);
	for (int row = 0; row < self->base.output->nrows; row++)
		partitions[row] = state_payload(self->partitions, entries[row]);
	MemoryContextSwitchTo(caller);
}

static void
place_row(PartitionWindow *self, Partition *partition, StateEntry *row)
{
	Position at = position_of(self, row);
	StateEntry **rows;
	int64 place;

	if (partition->start + partition->count == partition->capacity)
	{
		partition->capacity = 2 * partition->count + 2;
		rows = MemoryContextAllocHuge(self->partitions->context,
									  partition->capacity * sizeof(StateEntry *));
		if (partition->rows != NULL)
		{
			memcpy(rows, partition->rows + partition->start,
				   partition->count * sizeof(StateEntry *));
			pfree(partition->rows);
		}
		partition->rows = rows;
		partition->start = 0;
	}
	rows = partition->rows + partition->start;
	for (place = partition->count++;
		 place > 0 && position_before(at, position_of(self, rows[place - 1])); place--)
		rows[place] = rows[place - 1];
	rows[place] = row;
}

static void
hold_row(PartitionWindow *self, int row, StateEntry *entry)
{
	const Batch *batch = self->base.output;
	MemoryContext context = table_of(self->rows)->context;
	HeldRow *held = state_payload(self->rows, entry);
	int ncolumns = 0;

	for (int i = -1; (i = bms_next_member(self->base.plan->used, i)) >= 0; ncolumns++)
	{
		self->values[ncolumns] = batch->values[i][row];
		self->nulls[ncolumns] = batch->nulls[i][row];
	}
	resetStringInfo(&self->encoded);
	row_encode(self->codec, self->values, self->nulls, &self->encoded);
	held->time = batch->events[row]->at.time;
	held->size = self->encoded.len;
	held->data = memcpy(MemoryContextAlloc(context, held->size), self->encoded.data, held->size);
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
	Batch *batch = self->base.output;
	MemoryContext caller;
	Partition *partitions[BATCH_ROWS];
	StateEntry *entries[BATCH_ROWS];
	Datum ordinals[BATCH_ROWS];
	bool nulls[BATCH_ROWS];

	window_decode(&self->base, events, count, 1);
	caller = MemoryContextSwitchTo(self->base.base.scratch);
	find_partitions(self, partitions);
	if (nets)
		drop_superseded(self, batch, partitions);
	for (int row = 0; row < batch->nrows; row++)
	{
		ordinals[row] = Int64GetDatum(batch->events[row]->at.ordinal);
		nulls[row] = false;
	}
	state_touch(table_of(self->rows), (Datum *[]){ordinals}, (bool *[]){nulls}, batch->nrows,
				entries);
	for (int row = 0; row < batch->nrows; row++)
	{
		hold_row(self, row, entries[row]);
		place_row(self, partitions[row], entries[row]);
	}
	MemoryContextSwitchTo(caller);
	window_emit(&self->base, batch);
}

/* Fill the output batch from held rows. */
static const Batch *
decode_held(PartitionWindow *self, StateEntry **rows, int count, int weight)
{
	Window *base = &self->base;
	Batch *batch = base->output;
	MemoryContext caller;

	MemoryContextReset(base->base.scratch);
	caller = MemoryContextSwitchTo(base->base.scratch);
	for (int row = 0; row < count; row++)
	{
		const HeldRow *held = state_payload(self->rows, rows[row]);
		ByteReader in = {held->data, held->data + held->size};
		int column = 0;

		row_decode(self->codec, &in, self->values, self->nulls);
		for (int i = -1; (i = bms_next_member(base->plan->used, i)) >= 0; column++)
		{
			batch->values[i][row] = self->values[column];
			batch->nulls[i][row] = self->nulls[column];
		}
		base->leaving[row] = (Event){.at = position_of(self, rows[row])};
		batch->events[row] = &base->leaving[row];
		batch->weights[row] = weight;
	}
	batch->nrows = count;
	MemoryContextSwitchTo(caller);
	return batch;
}

static void
leave(PartitionWindow *self, StateEntry **rows, int count)
{
	window_emit(&self->base, decode_held(self, rows, count, -1));
	for (int i = 0; i < count; i++)
		state_remove(table_of(self->rows), rows[i]);
}

/* Evict the oldest rows of each partition that has more than the window's size. */
static void
evict(PartitionWindow *self)
{
	StateTable *table = table_of(self->partitions);
	StateEntry *rows[BATCH_ROWS];
	int count = 0;

	for (int64 i = 0; i < table->changed.count; i++)
	{
		Partition *partition = state_payload(self->partitions, table->changed.items[i]);

		for (; partition->count > self->base.plan->size; partition->count--)
		{
			rows[count++] = partition->rows[partition->start++];
			if (count == BATCH_ROWS)
			{
				leave(self, rows, count);
				count = 0;
			}
		}
		partition->full = partition->count == self->base.plan->size;
	}
	leave(self, rows, count);
	state_clear_changes(table);
}

static void
partition_straggle(Window *base, Event *events, int count)
{
	PartitionWindow *self = (PartitionWindow *) base;
	Partition *partitions[BATCH_ROWS];
	int entering = 0;

	window_decode(base, events, count, 1);
	find_partitions(self, partitions);
	for (int i = 0; i < count; i++)
	{
		const Partition *partition = partitions[i];

		if (partition->full &&
			position_before(events[i].at, position_of(self, partition->rows[partition->start])))
			window_reject_late(base, &events[i]);
		else
			events[entering++] = events[i];
	}
	enter(self, events, entering, false);
}

static void
partition_move(Window *base, TimestampTz time)
{
	PartitionWindow *self = (PartitionWindow *) base;
	int count;

	evict(self);
	while ((count = cursor_read(&base->head, position_after(time), BATCH_ROWS, base->entering)) > 0)
	{
		enter(self, base->entering, count, self->nets);
		evict(self);
	}
}

static int
by_position(const void *left, const void *right, void *self)
{
	Position a = position_of(self, *(StateEntry *const *) left);
	Position b = position_of(self, *(StateEntry *const *) right);

	return position_before(b, a) - position_before(a, b);
}

static void
partition_replay(Window *base)
{
	PartitionWindow *self = (PartitionWindow *) base;
	StateScan scan = {table_of(self->rows)};
	int64 total = scan.table->count;
	StateEntry **rows = MemoryContextAllocHuge(CurrentMemoryContext, total * sizeof(StateEntry *));

	for (int64 i = 0; i < total; i++)
		rows[i] = state_scan_next(&scan);
	qsort_interruptible(rows, total, sizeof(StateEntry *), by_position, self);

	for (int64 done = 0; done < total; done += BATCH_ROWS)
	{
		const Batch *batch = decode_held(self, rows + done, (int) Min(total - done, BATCH_ROWS), 1);
		Partition *partitions[BATCH_ROWS];

		find_partitions(self, partitions);
		for (int row = 0; row < batch->nrows; row++)
			place_row(self, partitions[row], rows[done + row]);
		window_emit(base, batch);
	}
	pfree(rows);
	evict(self);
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

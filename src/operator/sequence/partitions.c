/*
 * partitions.c
 *	  Window functions in any order: running a query again over each partition that changes.
 *
 * The executor gets a partition's rows in the order of their stored form, so how it breaks ties
 * depends only on which rows are there.  While the query fails on a partition, that has no result.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "dataflow/operator.h"
#include "dataflow/reject.h"
#include "expr/attempt.h"
#include "expr/subquery.h"
#include "plan/nodetype.h"
#include "state/count.h"
#include "state/rows.h"

/* A result's note is its copies.  During a run, it has those in the new result above them. */
#define NEW_COPY (INT64CONST(1) << 32)

typedef struct Partition
{
	RowList inputs;	 /* in the order of their stored form; the note of each is its copies */
	RowList results; /* in the order of their hashes */
	bool failing;
} Partition;

typedef struct Partitions
{
	Operator base;
	Subquery subquery;
	State *partitions;
	HeldShape *inputs;
	HeldShape *results;
	Batch *output;
} Partitions;

typedef struct QueryRun
{
	SubqueryRun run; /* first, so that a QueryRun can be attempted */
	Partitions *self;
	StateEntry *partition;
	const Held **rows;
	bool failed;
} QueryRun;

static int
compare_inputs(void *shape, const Held *a, const Held *b)
{
	return held_compare_stored(shape, ((const HeldShape *) shape)->ncolumns, a, b);
}

static int64
no_rank(void *shape, const Held *row)
{
	return 0;
}

static void
partitions_push(Operator *base, const Batch *batch)
{
	Partitions *self = (Partitions *) base;
	StateTable *table =
		state_table(self->partitions, base->node->sectioned ? batch->section : NO_SECTION, true);
	StateEntry *entries[BATCH_ROWS];

	state_touch_columns(table, batch->values, batch->nulls, self->subquery.node->partition,
						batch->nrows, entries);
	for (int i = 0; i < batch->nrows; i++)
	{
		RowList *inputs = &((Partition *) state_payload(self->partitions, entries[i]))->inputs;
		Held *row = held_from_batch(self->inputs, batch, i, 0, table->context);
		int64 index = rows_find(inputs, self->inputs, row);

		if (index < rows_count(inputs) &&
			compare_inputs(self->inputs, rows_at(inputs, index), row) == 0)
			pfree(row);
		else
			rows_insert(inputs, index, row, self->inputs, table);
		if (count_add_weight(&rows_touch(inputs, index)->note, batch->weights[i], "a partition") ==
			0)
			pfree(rows_take(inputs, index));
	}
}

static void
fetch_row(void *arg, int64 index, Datum *values, bool *nulls)
{
	const QueryRun *run = arg;

	held_load(run->self->inputs, run->rows[index], values, nulls);
}

static void
run_failed(void *arg, int unused, const ErrorData *error)
{
	QueryRun *run = arg;
	State *partitions = run->self->partitions;

	run->failed = true;
	if (!((Partition *) state_payload(partitions, run->partition))->failing)
		reject_group(run->self->base.dataflow, partitions->key_columns,
					 state_keys(partitions, run->partition), run->partition->nulls, error);
}

/* Count a row of the new result, and return the one that stands for it in the list. */
static Held *
count_result(const HeldShape *shape, StateTable *table, RowList *results,
			 const TupleTableSlot *slot)
{
	int64 hash = held_hash(shape, slot->tts_values, slot->tts_isnull);
	int64 index;

	memcpy(shape->values, slot->tts_values, shape->ncolumns * sizeof(Datum));
	memcpy(shape->nulls, slot->tts_isnull, shape->ncolumns * sizeof(bool));
	if (!rows_find_same(results, shape, hash, &index))
		rows_insert(results, index,
					held_create(shape, shape->values, shape->nulls, hash, table->context), shape,
					table);
	rows_at(results, index)->note += NEW_COPY;
	return rows_at(results, index);
}

/* Returns the distinct rows of the new result, in its order. */
static List *
run_query(Partitions *self, StateTable *table, StateEntry *entry)
{
	Partition *partition = state_payload(self->partitions, entry);
	const RowList *inputs = &partition->inputs;
	QueryRun run = {.self = self, .partition = entry};
	InputRows input = {0, fetch_row, &run};
	List *results = NIL;

	for (int64 i = 0; i < rows_count(inputs); i++)
		input.count += rows_at(inputs, i)->note;
	run.rows = MemoryContextAllocHuge(CurrentMemoryContext, input.count * sizeof(Held *));
	input.count = 0;
	for (int64 i = 0; i < rows_count(inputs); i++)
		for (int64 left = rows_at(inputs, i)->note; left > 0; left--)
			run.rows[input.count++] = rows_at(inputs, i);

	run.run = subquery_begin(&self->subquery, self->base.dataflow->step, &input);
	attempt_rows(1, subquery_execute, run_failed, &run);
	while (!run.failed && subquery_next(&run.run))
	{
		Held *row = count_result(self->results, table, &partition->results, run.run.result);

		if (row->note / NEW_COPY == 1)
			results = lappend(results, row);
	}
	subquery_end(&run.run);
	partition->failing = run.failed;
	return results;
}

static void
emit_difference(Partitions *self, const Held *row, int sign)
{
	int64 change = row->note / NEW_COPY - row->note % NEW_COPY;

	if (change * sign > 0)
		operator_emit_copies(&self->base, self->output, row->values, held_nulls(self->results, row),
							 change);
}

static void
recompute(Partitions *self, StateTable *table, StateEntry *entry)
{
	Partition *partition = state_payload(self->partitions, entry);
	RowList *results = &partition->results;
	List *new_results = rows_count(&partition->inputs) > 0 ? run_query(self, table, entry) : NIL;
	ListCell *cell;

	for (int64 i = 0; i < rows_count(results); i++)
		emit_difference(self, rows_at(results, i), -1);
	foreach(cell, new_results)
		emit_difference(self, lfirst(cell), 1);
	operator_emit_rest(&self->base, self->output);
	for (int64 i = rows_count(results) - 1; i >= 0; i--)
	{
		int64 note = rows_at(results, i)->note;

		if (note < NEW_COPY)
			pfree(rows_take(results, i));
		else
			(note / NEW_COPY == note % NEW_COPY ? rows_at(results, i) : rows_touch(results, i))
				->note = note / NEW_COPY;
	}
	if (rows_count(&partition->inputs) == 0)
		state_remove(table, entry);
	MemoryContextReset(self->base.scratch);
}

static void
emit_changes(Partitions *self, TimestampTz through)
{
	StateCursor cursor;

	for (state_open_changes(&cursor, self->partitions, through);
		 operator_next(&self->base, &cursor);)
	{
		self->output->section = cursor.table->section;
		for (int i = 0; i < cursor.count; i++)
			recompute(self, cursor.table, cursor.entries[i]);
	}
}

static void
partitions_flush(Operator *base)
{
	emit_changes((Partitions *) base, NO_SECTION);
}

static void
partitions_advance(Operator *base, Watermark mark)
{
	Partitions *self = (Partitions *) base;

	emit_changes(self, mark.expired);
	state_drop_tables(self->partitions, mark.expired);
}

static void
partitions_replay(Operator *base)
{
	State *state = ((Partitions *) base)->partitions;
	StateCursor cursor;

	for (state_open_scan(&cursor, state, TIME_MIN, NO_SECTION); operator_next(base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			state_touch_entry(cursor.table, cursor.entries[i]);
			rows_clear(&((Partition *) state_payload(state, cursor.entries[i]))->results);
		}
}

static void
encode_partition(void *owner, void *payload, StringInfo out)
{
	Partition *partition = payload;

	rows_encode(&partition->inputs, ((Partitions *) owner)->inputs, out);
	rows_encode(&partition->results, ((Partitions *) owner)->results, out);
	bytes_put_uint(out, partition->failing);
}

static void
decode_partition(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	Partition *partition = payload;

	rows_decode(&partition->inputs, ((Partitions *) owner)->inputs, in, table);
	rows_decode(&partition->results, ((Partitions *) owner)->results, in, table);
	partition->failing = bytes_get_uint(in) != 0;
}

static HeldShape *
make_shape(TupleDesc columns, const RowListMethods *order)
{
	HeldShape *shape = held_shape(columns);

	shape->methods = order;
	shape->owner = shape;
	return shape;
}

Operator *
partitions_create(Dataflow *dataflow, const PlanNode *node)
{
	static const OperatorMethods methods = {.push = partitions_push,
											.flush = partitions_flush,
											.advance = partitions_advance,
											.replay = partitions_replay};
	static const PayloadMethods partition_methods = {.encode = encode_partition,
													 .decode = decode_partition};
	static const RowListMethods by_stored_form = {.compare = compare_inputs, .rank = no_rank};
	static const RowListMethods by_hash = {.rank = rows_rank_by_hash};
	Partitions *self = (Partitions *) operator_create(dataflow, node, &methods, sizeof(Partitions));

	self->subquery = (Subquery){(const SubqueryNode *) node, dataflow->plan->view->table};
	self->inputs = make_shape(node->input->columns, &by_stored_form);
	self->results = make_shape(node->columns, &by_hash);
	self->output = batch_create_full(node->columns->natts);
	self->partitions = state_create(node_partition_columns(node), MATCH_EQUAL, sizeof(Partition),
									&partition_methods, self, true);
	operator_keep(&self->base, self->partitions, 0, 0);
	return &self->base;
}

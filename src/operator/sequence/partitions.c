/*
 * partitions.c
 *	  Window functions in any order: running a query again over each partition that changes.
 *
 * The executor gets a partition's rows in the order of their stored form, so how
 * it breaks ties depends only on which rows are there.  While the query fails on
 * a partition, that has no result.  Nothing is stored: loading replays the input.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/ilist.h"
#include "utils/memutils.h"

#include "dataflow/reject.h"
#include "expr/attempt.h"
#include "expr/subquery.h"
#include "state/count.h"

/* The payload of a row of the input or of the result, whose key is its stored form */
typedef struct Row
{
	StateEntry *entry; /* NULL until it is in its partition's list */
	dlist_node link;
	int64 count;
	int64 before; /* of a result: its copies in the last run */
} Row;

typedef struct Partition
{
	dlist_head inputs;
	dlist_head results;
	bool failing;
} Partition;

typedef struct Partitions
{
	Operator base;
	Subquery subquery;
	State *partitions;
	State *rows[2]; /* of the input and of the result; the first key is the partition's address */
	RowCodec *codecs[2];
	StringInfoData encoded;
	Datum *values; /* a row of either */
	bool *nulls;
	Batch *output;
} Partitions;

#define INPUTS 0
#define RESULTS 1

typedef struct Run
{
	SubqueryRun run; /* first, so that a Run can be attempted */
	Partitions *self;
	StateEntry *partition;
	const Row **rows;
	bool failed;
} Run;

static ByteReader
stored_form(const Partitions *self, int kind, const Row *row)
{
	const bytea *data = (bytea *) DatumGetPointer(state_keys(self->rows[kind], row->entry)[1]);

	return (ByteReader){VARDATA(data), VARDATA(data) + VARSIZE(data) - VARHDRSZ};
}

static Row *
touch_row(Partitions *self, int kind, TimestampTz section, Partition *partition,
		  const Datum *values, const bool *nulls)
{
	StateEntry *entry;
	Row *row;

	self->encoded.len = VARHDRSZ;
	row_encode(self->codecs[kind], values, nulls, &self->encoded);
	entry = state_touch_row(state_table(self->rows[kind], section, true),
							(Datum[]){PointerGetDatum(partition), bytes_finish(&self->encoded)},
							(bool[]){false, false});
	row = state_payload(self->rows[kind], entry);
	if (row->entry == NULL)
		dlist_push_tail(kind == INPUTS ? &partition->inputs : &partition->results, &row->link);
	row->entry = entry;
	return row;
}

static void
remove_row(Partitions *self, int kind, TimestampTz section, Row *row)
{
	dlist_delete(&row->link);
	state_remove(state_table(self->rows[kind], section, true), row->entry);
}

static void
partitions_push(Operator *base, const Batch *batch)
{
	Partitions *self = (Partitions *) base;
	TimestampTz section = base->node->sectioned ? batch->section : NO_SECTION;
	StateEntry *entries[BATCH_ROWS];

	state_touch_columns(state_table(self->partitions, section, true), batch->values, batch->nulls,
						self->subquery.node->partition, batch->nrows, entries);
	for (int i = 0; i < batch->nrows; i++)
	{
		Row *row;

		batch_get_row(batch, i, self->codecs[INPUTS]->ncolumns, self->values, self->nulls);
		row = touch_row(self, INPUTS, section, state_payload(self->partitions, entries[i]),
						self->values, self->nulls);
		if (count_add_weight(&row->count, batch->weights[i], "a partition") == 0)
			remove_row(self, INPUTS, section, row);
	}
}

static int
by_stored_form(const void *left, const void *right, void *self)
{
	ByteReader a = stored_form(self, INPUTS, *(const Row *const *) left);
	ByteReader b = stored_form(self, INPUTS, *(const Row *const *) right);

	/* No stored row is a prefix of another, so the lengths need no comparing. */
	return memcmp(a.next, b.next, Min(a.end - a.next, b.end - b.next));
}

static void
fetch_row(void *arg, int64 index, Datum *values, bool *nulls)
{
	const Run *run = arg;
	ByteReader row = stored_form(run->self, INPUTS, run->rows[index]);

	row_decode(run->self->codecs[INPUTS], &row, values, nulls);
}

static void
run_failed(void *arg, int unused, const ErrorData *error)
{
	Run *run = arg;
	State *partitions = run->self->partitions;

	run->failed = true;
	if (!((Partition *) state_payload(partitions, run->partition))->failing)
		reject_group(run->self->base.dataflow, partitions->key_columns,
					 state_keys(partitions, run->partition), run->partition->nulls, error);
}

static void
run_query(Partitions *self, TimestampTz section, StateEntry *entry)
{
	Partition *partition = state_payload(self->partitions, entry);
	Run run = {.self = self, .partition = entry};
	InputRows input = {0, fetch_row, &run};
	dlist_iter each;

	dlist_foreach(each, &partition->inputs)
		input.count += dlist_container(Row, link, each.cur)->count;
	run.rows = MemoryContextAllocHuge(CurrentMemoryContext, input.count * sizeof(Row *));
	input.count = 0;
	dlist_foreach(each, &partition->inputs)
		for (int64 left = dlist_container(Row, link, each.cur)->count; left > 0; left--)
			run.rows[input.count++] = dlist_container(Row, link, each.cur);
	qsort_interruptible(run.rows, input.count, sizeof(Row *), by_stored_form, self);

	run.run = subquery_begin(&self->subquery, self->base.dataflow->step, &input);
	attempt_rows(1, subquery_execute, run_failed, &run);
	while (!run.failed && subquery_next(&run.run))
		touch_row(self, RESULTS, section, partition, run.run.result->tts_values,
				  run.run.result->tts_isnull)
			->count++;
	subquery_end(&run.run);
	partition->failing = run.failed;
}

static void
emit_sign(Partitions *self, Partition *partition, int sign)
{
	dlist_iter each;

	dlist_foreach(each, &partition->results)
	{
		const Row *row = dlist_container(Row, link, each.cur);
		ByteReader stored = stored_form(self, RESULTS, row);

		if ((row->count - row->before) * sign <= 0)
			continue;
		row_decode(self->codecs[RESULTS], &stored, self->values, self->nulls);
		operator_emit_copies(&self->base, self->output, self->values, self->nulls,
							 row->count - row->before);
	}
}

static void
recompute(Partitions *self, StateTable *table, StateEntry *entry)
{
	Partition *partition = state_payload(self->partitions, entry);
	dlist_mutable_iter each;

	if (!dlist_is_empty(&partition->inputs))
		run_query(self, table->section, entry);
	emit_sign(self, partition, -1);
	emit_sign(self, partition, 1);
	operator_emit_rest(&self->base, self->output);

	dlist_foreach_modify(each, &partition->results)
	{
		Row *row = dlist_container(Row, link, each.cur);

		row->before = row->count;
		row->count = 0;
		if (row->before == 0)
			remove_row(self, RESULTS, table->section, row);
	}
	if (dlist_is_empty(&partition->inputs))
		state_remove(table, entry);
	MemoryContextReset(self->base.scratch);
}

static void
emit_table(Partitions *self, StateTable *table)
{
	self->output->section = table->section;
	for (int64 i = 0; i < table->changed.count; i++)
		recompute(self, table, table->changed.items[i]);
	state_clear_changes(table);
}

static void
partitions_flush(Operator *base)
{
	Partitions *self = (Partitions *) base;

	while (self->partitions->changed_tables != NIL)
		emit_table(self, linitial(self->partitions->changed_tables));
}

static void
partitions_advance(Operator *base, TimestampTz clock)
{
	Partitions *self = (Partitions *) base;
	TimestampTz expired = dataflow_expired(base->dataflow, clock);
	StateTable *table;

	while ((table = state_oldest_table(self->partitions, expired)) != NULL)
	{
		emit_table(self, table);
		state_drop_tables(self->partitions, table->section);
	}
	state_drop_tables(self->rows[INPUTS], expired);
	state_drop_tables(self->rows[RESULTS], expired);
}

static const OperatorMethods partitions_methods = {
	.push = partitions_push, .flush = partitions_flush, .advance = partitions_advance};

Operator *
partitions_create(Dataflow *dataflow, const PlanNode *node)
{
	Partitions *self =
		(Partitions *) operator_create(dataflow, node, &partitions_methods, sizeof(Partitions));
	int ncolumns = Max(node->columns->natts, node->input->columns->natts);
	TupleDesc keys = CreateTemplateTupleDesc(2);

	self->subquery = (Subquery){(const SubqueryNode *) node, dataflow->plan->view->table};
	self->partitions = state_create(node_partition_columns(node), MATCH_EQUAL, sizeof(Partition),
									NULL, NULL, true);
	TupleDescInitEntry(keys, 1, "partition", INT8OID, -1, 0);
	TupleDescInitEntry(keys, 2, "row", BYTEAOID, -1, 0);
	for (int kind = INPUTS; kind <= RESULTS; kind++)
	{
		self->rows[kind] = state_create(keys, MATCH_IDENTICAL, sizeof(Row), NULL, NULL, false);
		self->codecs[kind] = row_codec_for((kind == INPUTS ? node->input : node)->columns);
	}
	initStringInfo(&self->encoded);
	self->values = palloc(ncolumns * sizeof(Datum));
	self->nulls = palloc(ncolumns * sizeof(bool));
	self->output = batch_create_full(node->columns->natts);
	return &self->base;
}

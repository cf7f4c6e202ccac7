/*
 * top.c
 *	  The first rows of each partition: LIMIT, DISTINCT ON and bounded rankings.
 *
 * A partition is a RowList of its distinct rows.  Rows that tie are ordered by their stored form,
 * so which of them make the cut depends only on which are there.  A flush walks the front of each
 * list that has changed.  If rows never leave, those behind the cut can never return, and are
 * dropped.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "dataflow/operator.h"
#include "dataflow/presort.h"
#include "dataflow/row_order.h"
#include "plan/nodetype.h"
#include "state/count.h"
#include "state/rank.h"
#include "state/rows.h"

/* A row's note is its number of copies, and it has these columns after its own. */
enum
{
	EXTRA_SHOWN, /* copies that have been emitted */
	EXTRA_RANK	 /* of the first of them */
};

typedef struct Partition
{
	RowList rows; /* with those that have left but are still shown */
	int64 nshown; /* distinct rows that have been emitted */
	int64 nkept;  /* rows after the last cut_back() */
	int64 last;	  /* if not 0, no row that sorts after so many will ever be shown */
} Partition;

typedef struct Top
{
	Operator base;
	const TopNode *plan;
	int ncolumns;
	HeldShape *shape;
	RowOrder *order;
	Ranker ranker; /* for the first sort key */
	State *partitions;
	Batch *output;
} Top;

/* A row at the front of a partition, and what is to be shown of it */
typedef struct RankPlace
{
	Held *row;
	int64 show;
	int64 rank;
} RankPlace;

static inline int64
extra(const Top *self, const Held *row, int column)
{
	return DatumGetInt64(row->values[self->ncolumns + column]);
}

static int
compare_keys(const Top *self, const Held *a, const Held *b)
{
	return row_order_compare_held(self->order, self->shape, a, b);
}

static int
compare_rows(void *owner, const Held *a, const Held *b)
{
	const Top *self = owner;
	int order = compare_keys(self, a, b);

	return order != 0 ? order : held_compare_stored(self->shape, self->ncolumns, a, b);
}

/* A row's time.  Rows whose first keys are equal must have the same, so -0 counts as 0. */
static int64
rank_values(const Top *self, const Datum *values, const bool *nulls)
{
	const SortKey *key = self->plan->keys;
	int64 rank;

	if (!OidIsValid(self->ranker.type))
		return 0;
	if (nulls[key->column])
		return key->nulls_first ? PG_INT64_MIN : PG_INT64_MAX;
	rank = rank_of(self->ranker, values[key->column]);
	return rank == -1 ? 0 : rank;
}

static int64
rank_row(void *owner, const Held *row)
{
	return rank_values(owner, row->values, held_nulls(((const Top *) owner)->shape, row));
}

/* Does the row that is in the shape sort after all that can be shown? */
static bool
is_behind_cut(const Top *self, const Partition *partition, int64 rank)
{
	const Held *last = partition->last > 0 ? rows_at(&partition->rows, partition->last - 1) : NULL;

	if (last == NULL || rank != last->time)
		return last != NULL && rank > last->time;
	return row_order_compare(self->order, self->shape->values, self->shape->nulls, last->values,
							 held_nulls(self->shape, last)) > 0;
}

/* Add or remove the row that is in the shape. */
static void
add_row(Top *self, StateTable *table, Partition *partition, int64 rank, int64 weight)
{
	RowList *rows = &partition->rows;
	Held *row =
		held_create(self->shape, self->shape->values, self->shape->nulls, rank, table->context);
	int64 index = rows_find(rows, self->shape, row);

	if (index == rows_count(rows) || compare_rows(self, rows_at(rows, index), row) != 0)
	{
		count_add_weight(&row->note, weight, "a ranking");
		rows_insert(rows, index, row, self->shape, table);
		partition->last += index < partition->last;
		return;
	}
	pfree(row);
	row = rows_touch(rows, index);
	if (count_add_weight(&row->note, weight, "a ranking") == 0 &&
		extra(self, row, EXTRA_SHOWN) == 0)
		pfree(rows_take(rows, index));
}

/* List in order the rows that are shown or should be, or with "all" every row. */
static RankPlace *
walk(const Top *self, const Partition *partition, bool all, int64 *count)
{
	const TopNode *plan = self->plan;
	int64 capacity = 16;
	RankPlace *places = palloc(capacity * sizeof(RankPlace));
	const Held *previous = NULL;
	int64 shown = 0;
	int64 before = 0;
	int64 rank = 0;

	for (*count = 0; *count < rows_count(&partition->rows);)
	{
		RankPlace place = {rows_at(&partition->rows, *count)};
		int64 copies = place.row->note;

		if (copies > 0)
		{
			if (plan->ranking == RANK_ROW_NUMBER || previous == NULL ||
				compare_keys(self, previous, place.row) != 0)
				rank = plan->ranking == RANK_DENSE ? rank + 1 : before + 1;
			place.rank = rank;
			place.show = plan->ranking != RANK_ROW_NUMBER
							 ? (rank <= plan->last ? copies : 0)
							 : Max(Min(before + copies, plan->last) - Max(before, plan->skip), 0);
			before += copies;
			previous = place.row;
		}
		if (!all && rank > plan->last && shown == partition->nshown)
			break;
		shown += extra(self, place.row, EXTRA_SHOWN) > 0;
		if (*count == capacity)
			places = repalloc_huge(places, (capacity *= 2) * sizeof(RankPlace));
		places[(*count)++] = place;
	}
	return places;
}

static bool
only_grows(const Top *self)
{
	return self->base.node->input->retraction == RETRACT_NEVER;
}

/*
 * Drop the rows that rank too low ever to be shown.  Any that are still shown stay until the
 * flush has retracted them.
 */
static void
cut_back(const Top *self, Partition *partition)
{
	int64 count;
	RankPlace *places = walk(self, partition, true, &count);
	int64 kept = count;

	for (; kept > 0 && places[kept - 1].rank > self->plan->last; kept--)
		if (extra(self, places[kept - 1].row, EXTRA_SHOWN) == 0)
			pfree(rows_take(&partition->rows, kept - 1));
	partition->last = kept;
	if (kept == count && kept > 0 &&
		places[kept - 1].rank +
				(self->plan->ranking == RANK_DENSE ? 1 : places[kept - 1].row->note) <=
			self->plan->last)
		partition->last = 0;
	partition->nkept = rows_count(&partition->rows);
	pfree(places);
}

static void
top_push(Operator *base, const Batch *batch)
{
	Top *self = (Top *) base;
	StateTable *table =
		state_table(self->partitions, base->node->sectioned ? batch->section : NO_SECTION, true);
	StateEntry *entries[BATCH_ROWS];

	state_touch_columns(table, batch->values, batch->nulls, self->plan->partition, batch->nrows,
						entries);
	for (int row = 0; row < batch->nrows; row++)
		rows_prefetch(&((Partition *) state_payload(self->partitions, entries[row]))->rows);
	for (int row = 0; row < batch->nrows; row++)
	{
		Partition *partition = state_payload(self->partitions, entries[row]);
		int64 rank;

		batch_get_row(batch, row, self->ncolumns, self->shape->values, self->shape->nulls);
		rank = rank_values(self, self->shape->values, self->shape->nulls);
		if (is_behind_cut(self, partition, rank))
			continue;
		add_row(self, table, partition, rank, batch->weights[row]);
		if (only_grows(self) &&
			rows_count(&partition->rows) >= Max(2 * partition->nkept, self->plan->last))
			cut_back(self, partition);
	}

	/*
	 * Remove empty partitions now, or one long step would hold one for every key that it has
	 * seen.
	 */
	for (int row = 0; row < batch->nrows && !viewdef_appends(base->dataflow->plan->view); row++)
		if ((entries[row]->flags & ENTRY_LIVE) &&
			rows_count(&((Partition *) state_payload(self->partitions, entries[row]))->rows) == 0)
			state_remove(table, entries[row]);
}

/* Emit the copies of a row from one number up to another, counting from 0. */
static void
emit_copies(Top *self, const Held *row, int64 from, int64 to, int64 rank, int weight)
{
	int column = self->plan->rank_column;
	Batch *output = self->output;

	for (int64 copy = from; copy < to; copy++)
	{
		batch_append(output, self->ncolumns, row->values, held_nulls(self->shape, row), weight);
		if (column >= 0)
		{
			output->values[column][output->nrows - 1] =
				Int64GetDatum(rank + (self->plan->ranking == RANK_ROW_NUMBER ? copy : 0));
			output->nulls[column][output->nrows - 1] = false;
		}
		operator_emit_if_full(&self->base, output);
	}
}

/* How many copies of a row stay as they were emitted */
static int64
unchanged(const Top *self, const RankPlace *place)
{
	if (self->plan->rank_column >= 0 && place->rank != extra(self, place->row, EXTRA_RANK))
		return 0;
	return Min(place->show, extra(self, place->row, EXTRA_SHOWN));
}

static void
set_shown(const Top *self, Partition *partition, int64 index, int64 shown, int64 rank)
{
	Held *row = rows_at(&partition->rows, index);

	if (self->plan->rank_column < 0 || shown == 0)
		rank = 0;
	if (extra(self, row, EXTRA_SHOWN) == shown && extra(self, row, EXTRA_RANK) == rank)
		return;
	partition->nshown += (shown > 0) - (extra(self, row, EXTRA_SHOWN) > 0);
	rows_touch(&partition->rows, index);
	row->values[self->ncolumns + EXTRA_SHOWN] = Int64GetDatum(shown);
	row->values[self->ncolumns + EXTRA_RANK] = Int64GetDatum(rank);
}

/* Add the rows that have left to "gone", to be freed once the output no longer points to them. */
static void
emit_partition(Top *self, Partition *partition, List **gone)
{
	int64 count;
	RankPlace *places = walk(self, partition, false, &count);

	for (RankPlace *place = places; place < places + count; place++)
		emit_copies(self, place->row, unchanged(self, place), extra(self, place->row, EXTRA_SHOWN),
					extra(self, place->row, EXTRA_RANK), -1);
	for (RankPlace *place = places; place < places + count; place++)
	{
		emit_copies(self, place->row, unchanged(self, place), place->show, place->rank, 1);
		set_shown(self, partition, place - places, place->show, place->rank);
	}
	while (--count >= 0)
		if (places[count].row->note == 0)
			*gone = lappend(*gone, rows_take(&partition->rows, count));
	pfree(places);
}

static void
emit_changes(Top *self, TimestampTz through)
{
	StateCursor cursor;

	for (state_open_changes(&cursor, self->partitions, through);
		 operator_next(&self->base, &cursor);)
	{
		List *gone = NIL;

		self->output->section = cursor.table->section;
		for (int i = 0; i < cursor.count; i++)
			emit_partition(self, state_payload(self->partitions, cursor.entries[i]), &gone);
		operator_emit_rest(&self->base, self->output);
		list_free_deep(gone);
		for (int i = 0; i < cursor.count; i++)
		{
			Partition *partition = state_payload(self->partitions, cursor.entries[i]);

			if (only_grows(self))
				cut_back(self, partition);
			if (rows_count(&partition->rows) == 0)
				state_remove(cursor.table, cursor.entries[i]);
		}
	}
}

static void
top_flush(Operator *base)
{
	emit_changes((Top *) base, NO_SECTION);
}

static void
top_advance(Operator *base, Watermark mark)
{
	emit_changes((Top *) base, mark.expired);
	state_drop_tables(((Top *) base)->partitions, mark.expired);
}

/* Count no row as shown, so that the next flush emits them all. */
static void
top_replay(Operator *base)
{
	Top *self = (Top *) base;
	StateCursor cursor;

	for (state_open_scan(&cursor, self->partitions, TIME_MIN, NO_SECTION);
		 operator_next(base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			Partition *partition = state_payload(self->partitions, cursor.entries[i]);

			state_touch_entry(cursor.table, cursor.entries[i]);
			for (int64 index = 0; partition->nshown > 0; index++)
				set_shown(self, partition, index, 0, 0);
		}
}

static void
encode_partition(void *owner, void *payload, StringInfo out)
{
	Partition *partition = payload;

	rows_encode(&partition->rows, ((Top *) owner)->shape, out);
	bytes_put_uint(out, partition->nshown);
	bytes_put_uint(out, partition->nkept);
	bytes_put_uint(out, partition->last);
}

static void
decode_partition(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	Partition *partition = payload;

	rows_decode(&partition->rows, ((Top *) owner)->shape, in, table);
	partition->nshown = (int64) bytes_get_uint(in);
	partition->nkept = (int64) bytes_get_uint(in);
	partition->last = (int64) bytes_get_uint(in);
	if (table->state->refreshing)
		partition->last = 0;
}

Operator *
top_create(Dataflow *dataflow, const PlanNode *node)
{
	static const OperatorMethods methods = {
		.push = top_push, .flush = top_flush, .advance = top_advance, .replay = top_replay};
	static const PayloadMethods partition_methods = {.encode = encode_partition,
													 .decode = decode_partition};
	static const RowListMethods order = {.compare = compare_rows, .rank = rank_row};
	Top *self = (Top *) operator_create(dataflow, node, &methods, sizeof(Top));
	const TopNode *plan = self->plan = (const TopNode *) node;

	self->ncolumns = node->columns->natts;
	self->shape = held_shape(
		key_add_column(key_add_column(node->columns, "shown", INT8OID), "rank", INT8OID));
	self->shape->methods = &order;
	self->shape->owner = self;
	self->order = row_order_create(node->columns, plan->keys, plan->nkeys);
	if (plan->nkeys > 0)
		self->ranker = rank_prepare(TupleDescAttr(node->columns, plan->keys->column)->atttypid,
									plan->keys->opno);
	self->output = batch_create_full(self->ncolumns);
	self->partitions = state_create(node_partition_columns(node), MATCH_EQUAL, sizeof(Partition),
									&partition_methods, self, true);
	operator_keep(&self->base, self->partitions, 0, 0);
	operator_shard_by_partition(&self->base, self->partitions);
	presort_create(&self->base, plan->keys, plan->nkeys);
	return &self->base;
}

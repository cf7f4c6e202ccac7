/*
 * top.c
 *	  The first rows of each partition: LIMIT, DISTINCT ON and bounded rankings.
 *
 * A partition is a red-black tree of its distinct rows.  Rows that tie are
 * ordered by their stored form, so which of them make the cut depends only on
 * which are there.  A flush walks the front of each tree that has changed.
 *
 * If rows never leave, those behind the cut can never return and are dropped,
 * and the rest is durable.  Otherwise all are kept, and replayed on loading.
 */
#include "postgres.h"

#include "lib/rbtree.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "operator/sequence/order.h"
#include "state/count.h"

/* A row is one allocation. */
typedef struct Row
{
	int64 count;
	int64 shown;	  /* copies that have been emitted */
	int64 shown_rank; /* of the first of them */
	int size;
	char *data;	   /* the stored form */
	Datum *values; /* only the sort keys are set */
	bool *nulls;
} Row;

/* The tree moves its nodes' contents about, so they only point to the rows. */
typedef struct RowNode
{
	RBTNode node;
	Row *row;
} RowNode;

typedef struct Partition
{
	RBTree *tree;
	int64 nrows;  /* distinct ones, with those that have left but are still shown */
	int64 nshown; /* distinct rows that have been emitted */
	int64 nkept;  /* nrows after the last cut_back() */
	Row *last;	  /* if set, no row that sorts after it will ever be shown */
} Partition;

typedef struct Top
{
	Operator base;
	const TopNode *plan;
	int ncolumns;
	RowCodec *codec;
	KeyColumn *types;
	RowOrder *order;
	Bitmapset *indirect; /* the sort keys that are passed by reference */
	State *partitions;
	MemoryContext context; /* of the table that is being changed */
	MemoryContext decoded; /* for the rows in the output */
	Datum *values;		   /* one row */
	bool *nulls;
	List *gone; /* in a flush: pairs of a partition and a row to remove */
	Batch *output;
} Top;

/* A row at the front of a partition, and what is to be shown of it */
typedef struct RankPlace
{
	Row *row;
	int64 show;
	int64 rank;
} RankPlace;

static int
compare_keys(const Top *self, const Row *a, const Row *b)
{
	return row_order_compare(self->order, a->values, a->nulls, b->values, b->nulls);
}

static int
compare_nodes(const RBTNode *left, const RBTNode *right, void *self)
{
	const Row *a = ((const RowNode *) left)->row;
	const Row *b = ((const RowNode *) right)->row;
	int order = compare_keys(self, a, b);

	if (order == 0)
		order = memcmp(a->data, b->data, Min(a->size, b->size));
	return order != 0 ? order : a->size - b->size;
}

static void
keep_node(RBTNode *existing, const RBTNode *new, void *self)
{
}

static RBTNode *
allocate_node(void *self)
{
	return MemoryContextAlloc(((Top *) self)->context, sizeof(RowNode));
}

static void
free_node(RBTNode *node, void *self)
{
	pfree(node);
}

/* Make a sort key that is passed by reference fit to be copied, and return its size. */
static Size
prepare_key(const Top *self, Row *probe, int column)
{
	if (probe->nulls[column])
		return 0;
	if (self->types[column].typlen == -1)
		probe->values[column] = PointerGetDatum(PG_DETOAST_DATUM_PACKED(probe->values[column]));
	return datumGetSize(probe->values[column], false, self->types[column].typlen);
}

static Row *
copy_row(const Top *self, Row *source)
{
	Size arrays = self->ncolumns * (sizeof(Datum) + sizeof(bool));
	Size keys_offset = MAXALIGN(sizeof(Row) + arrays + source->size);
	Size size = keys_offset;
	char *place;
	Row *row;

	for (int i = -1; (i = bms_next_member(self->indirect, i)) >= 0;)
		size += MAXALIGN(prepare_key(self, source, i));
	row = MemoryContextAlloc(self->context, size);
	*row = (Row){.size = source->size};
	row->values = memcpy(row + 1, source->values, self->ncolumns * sizeof(Datum));
	row->nulls = memcpy(row->values + self->ncolumns, source->nulls, self->ncolumns);
	row->data = memcpy(row->nulls + self->ncolumns, source->data, source->size);

	place = (char *) row + keys_offset;
	for (int i = -1; (i = bms_next_member(self->indirect, i)) >= 0;)
		if ((size = prepare_key(self, source, i)) > 0)
		{
			row->values[i] =
				PointerGetDatum(memcpy(place, DatumGetPointer(source->values[i]), size));
			place += MAXALIGN(size);
		}
	return row;
}

static void
remove_row(const Top *self, Partition *partition, Row *row)
{
	rbt_delete(partition->tree, rbt_find(partition->tree, &(RowNode){.row = row}.node));
	pfree(row);
	partition->nrows--;
}

static void
add_row(Top *self, Partition *partition, Row *probe, int64 weight)
{
	RowNode *node;
	bool is_new;

	if (partition->tree == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(self->context);

		partition->tree =
			rbt_create(sizeof(RowNode), compare_nodes, keep_node, allocate_node, free_node, self);
		MemoryContextSwitchTo(caller);
	}
	node = (RowNode *) rbt_insert(partition->tree, &(RowNode){.row = probe}.node, &is_new);
	if (is_new)
	{
		node->row = copy_row(self, probe);
		partition->nrows++;
	}
	if (count_add_weight(&node->row->count, weight, "a ranking") == 0 && node->row->shown == 0)
		remove_row(self, partition, node->row);
}

/* List in order the rows that are shown or should be, or with "all" every row. */
static RankPlace *
walk(const Top *self, const Partition *partition, bool all, int64 *count)
{
	const TopNode *plan = self->plan;
	int64 capacity = 16;
	RankPlace *places = palloc(capacity * sizeof(RankPlace));
	const Row *previous = NULL;
	int64 shown = 0;
	int64 before = 0;
	int64 rank = 0;
	RBTreeIterator iterator;
	const RowNode *node;

	*count = 0;
	rbt_begin_iterate(partition->tree, LeftRightWalk, &iterator);
	while ((node = (RowNode *) rbt_iterate(&iterator)) != NULL)
	{
		RankPlace place = {node->row};

		if (place.row->count > 0)
		{
			if (plan->ranking == RANK_ROW_NUMBER || previous == NULL ||
				compare_keys(self, previous, place.row) != 0)
				rank = plan->ranking == RANK_DENSE ? rank + 1 : before + 1;
			place.rank = rank;
			place.show =
				plan->ranking != RANK_ROW_NUMBER
					? (rank <= plan->last ? place.row->count : 0)
					: Max(Min(before + place.row->count, plan->last) - Max(before, plan->skip), 0);
			before += place.row->count;
			previous = place.row;
		}
		if (!all && rank > plan->last && shown == partition->nshown)
			break;
		shown += place.row->shown > 0;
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

	for (int64 i = 0; i < count; i++)
	{
		const RankPlace *place = &places[i];
		int64 next_rank = place->rank + (self->plan->ranking == RANK_DENSE ? 1 : place->row->count);

		if (place->rank <= self->plan->last)
			partition->last = next_rank > self->plan->last || i + 1 < count ? place->row : NULL;
		else if (place->row->shown == 0)
			remove_row(self, partition, place->row);
	}
	partition->nkept = partition->nrows;
	pfree(places);
}

static void
top_push(Operator *base, const Batch *batch)
{
	Top *self = (Top *) base;
	StateTable *table =
		state_table(self->partitions, base->node->sectioned ? batch->section : NO_SECTION, true);
	Row probe = {.values = palloc(self->ncolumns * sizeof(Datum)), .nulls = palloc(self->ncolumns)};
	StateEntry *entries[BATCH_ROWS];
	StringInfoData stored;

	state_touch_columns(table, batch->values, batch->nulls, self->plan->partition, batch->nrows,
						entries);

	self->context = table->context;
	initStringInfo(&stored);
	for (int row = 0; row < batch->nrows; row++)
	{
		Partition *partition = state_payload(self->partitions, entries[row]);

		batch_get_row(batch, row, self->ncolumns, probe.values, probe.nulls);
		if (partition->last != NULL && compare_keys(self, &probe, partition->last) > 0)
			continue;
		stored.len = 0;
		row_encode(self->codec, probe.values, probe.nulls, &stored);
		probe.data = stored.data;
		probe.size = stored.len;
		add_row(self, partition, &probe, batch->weights[row]);
		if (only_grows(self) && partition->nrows >= 2 * partition->nkept &&
			partition->nrows >= self->plan->last)
			cut_back(self, partition);
	}

	/*
	 * Remove empty partitions now, or one long step would hold one for every key that it has
	 * seen.
	 */
	for (int row = 0; row < batch->nrows && !viewdef_appends(base->dataflow->plan->view); row++)
		if ((entries[row]->flags & ENTRY_LIVE) &&
			((Partition *) state_payload(self->partitions, entries[row]))->nrows == 0)
			state_remove(table, entries[row]);
}

/* Emit the copies of a row from one number up to another, counting from 0. */
static void
emit_copies(Top *self, const Row *row, int64 from, int64 to, int64 rank, int weight)
{
	int column = self->plan->rank_column;
	Batch *output = self->output;

	for (int64 copy = from; copy < to; copy++)
	{
		MemoryContext caller = MemoryContextSwitchTo(self->decoded);

		if (output->nrows == 0)
			MemoryContextReset(self->decoded);
		row_decode(self->codec, &(ByteReader){row->data, row->data + row->size}, self->values,
				   self->nulls);
		MemoryContextSwitchTo(caller);
		batch_append(output, self->ncolumns, self->values, self->nulls, weight);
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
	return self->plan->rank_column >= 0 && place->rank != place->row->shown_rank
			   ? 0
			   : Min(place->show, place->row->shown);
}

static void
emit_partition(Top *self, Partition *partition)
{
	int64 count;
	RankPlace *places = walk(self, partition, false, &count);

	for (RankPlace *place = places; place < places + count; place++)
		emit_copies(self, place->row, unchanged(self, place), place->row->shown,
					place->row->shown_rank, -1);
	for (RankPlace *place = places; place < places + count; place++)
	{
		emit_copies(self, place->row, unchanged(self, place), place->show, place->rank, 1);
		partition->nshown += (place->show > 0) - (place->row->shown > 0);
		place->row->shown = place->show;
		place->row->shown_rank = place->rank;
		if (place->row->count == 0)
			self->gone = lappend(lappend(self->gone, partition), place->row);
	}
	pfree(places);
}

static void
emit_table(Top *self, StateTable *table)
{
	const EntryList *changed = &table->changed;

	self->output->section = table->section;
	self->gone = NIL;
	for (int64 i = 0; i < changed->count; i++)
		if (changed->items[i]->flags & ENTRY_LIVE)
			emit_partition(self, state_payload(self->partitions, changed->items[i]));
	operator_emit_rest(&self->base, self->output);

	/* Free the rows that have left, now that they have been emitted. */
	for (int i = 0; i < list_length(self->gone); i += 2)
		remove_row(self, list_nth(self->gone, i), list_nth(self->gone, i + 1));
	for (int64 i = 0; i < changed->count; i++)
	{
		Partition *partition = state_payload(self->partitions, changed->items[i]);

		if ((changed->items[i]->flags & ENTRY_LIVE) && only_grows(self))
			cut_back(self, partition);
		if ((changed->items[i]->flags & ENTRY_LIVE) && partition->nrows == 0)
			state_remove(table, changed->items[i]);
	}
	state_clear_changes(table);
}

static void
top_flush(Operator *base)
{
	Top *self = (Top *) base;

	while (self->partitions->changed_tables != NIL)
		emit_table(self, linitial(self->partitions->changed_tables));
}

static void
top_advance(Operator *base, TimestampTz clock)
{
	Top *self = (Top *) base;
	StateTable *table;

	while ((table = state_oldest_table(self->partitions,
									   dataflow_expired(base->dataflow, clock))) != NULL)
	{
		emit_table(self, table);
		state_drop_tables(self->partitions, table->section);
	}
}

static void
release_partition(void *owner, void *payload)
{
	Partition *partition = payload;

	while (partition->nrows > 0)
		remove_row(owner, partition, ((RowNode *) rbt_leftmost(partition->tree))->row);
	if (partition->tree != NULL)
		pfree(partition->tree);
}

static void
encode_partition(void *owner, const void *payload, StringInfo out)
{
	int64 count;
	const RankPlace *places = walk(owner, payload, true, &count);

	bytes_put_uint(out, count);
	for (int64 i = 0; i < count; i++)
	{
		bytes_put_int(out, places[i].row->count);
		bytes_put(out, places[i].row->data, places[i].row->size);
	}
}

static void
decode_partition(void *owner, void *payload, ByteReader *in, MemoryContext context)
{
	Top *self = owner;
	Row probe = {.values = palloc(self->ncolumns * sizeof(Datum)), .nulls = palloc(self->ncolumns)};

	self->context = context;
	for (uint64 nrows = bytes_get_uint(in); nrows > 0; nrows--)
	{
		int64 count = bytes_get_int(in);

		probe.data = unconstify(char *, in->next);
		row_decode(self->codec, in, probe.values, probe.nulls);
		probe.size = (int) (in->next - probe.data);
		add_row(self, payload, &probe, count);
	}
}

static const PayloadMethods partition_methods = {release_partition, encode_partition,
												 decode_partition};
static const OperatorMethods top_methods = {
	.push = top_push, .flush = top_flush, .advance = top_advance};

Operator *
top_create(Dataflow *dataflow, const PlanNode *node)
{
	Top *self = (Top *) operator_create(dataflow, node, &top_methods, sizeof(Top));
	const TopNode *plan = self->plan = (const TopNode *) node;

	self->ncolumns = node->columns->natts;
	self->codec = row_codec_for(node->columns);
	self->types = key_columns(node->columns, MATCH_IDENTICAL);
	self->order = row_order_create(node->columns, plan->keys, plan->nkeys);
	for (int i = 0; i < plan->nkeys; i++)
		if (!self->types[plan->keys[i].column].typbyval)
			self->indirect = bms_add_member(self->indirect, plan->keys[i].column);
	self->decoded = AllocSetContextCreate(dataflow->context, "stream top", ALLOCSET_DEFAULT_SIZES);
	self->values = palloc(self->ncolumns * sizeof(Datum));
	self->nulls = palloc(self->ncolumns * sizeof(bool));
	self->output = batch_create_full(self->ncolumns);
	self->partitions = state_create(node_partition_columns(node), MATCH_EQUAL, sizeof(Partition),
									&partition_methods, self, true);
	if (only_grows(self))
		operator_make_durable(&self->base, self->partitions, 0);
	return &self->base;
}

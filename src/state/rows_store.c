/*
 * rows_store.c
 *	  The nodes of a RowList, on their way between memory and the store.
 *
 * A stored list is its number of rows, and unless that is 0, its height and its root.  A leaf is
 * its rows, each with its time and its note as differences from the last row's.  A NULL in
 * HeldShape.time_column stands for the row's time.  Any other node is its branches, each an id, a
 * count and such a difference of time.  If the list has summaries, a node ends with 1 and its
 * summary, or with 0.
 *
 * A branch with the id 0 is followed by its node.  HeldShape.keeps_end has the last nodes of each
 * level stored so, and a row can then be appended without fetching any block.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "state/cache.h"
#include "state/rows.h"
#include "state/table.h"

/* A row counts for no more than this, so that a leaf's sum cannot overflow. */
#define MAX_COUNTED_BYTES (2 * LEAF_BYTES)

#define MAX_HEIGHT 64

Size
rows_size(const HeldShape *shape, const Held *row)
{
	if (shape->by_value)
		return Min(offsetof(Held, values) + shape->ncolumns * sizeof(Datum), MAX_COUNTED_BYTES);
	return Min(GetMemoryChunkSpace(unconstify(Held *, row)), MAX_COUNTED_BYTES);
}

RowNode *
rows_create_node(StateTable *table, const HeldShape *shape, int height, int capacity)
{
	RowNode *node = MemoryContextAlloc(
		table->context,
		sizeof(RowNode) + capacity * (height == 0 ? sizeof(Held *) : sizeof(Branch)));

	Assert(capacity > 0 && capacity <= PG_UINT8_MAX);
	*node = (RowNode){table, shape, .height = (uint8) height, .capacity = (uint8) capacity,
					  .unsaved = true};
	return node;
}

/* Free a node, but not its items. */
void
rows_free_node(RowNode *node)
{
	if (node->summary != NULL)
		node->shape->methods->free_summary(node->shape->owner, node->summary);
	pfree(node);
}

static inline bool
has_summaries(const HeldShape *shape)
{
	return shape->methods != NULL && shape->methods->encode_summary != NULL;
}

/* Differences wrap around, since a time may be a hash or a rank. */
static inline void
put_difference(StringInfo out, int64 value, int64 *previous)
{
	bytes_put_int(out, (int64) ((uint64) value - (uint64) *previous));
	*previous = value;
}

static inline int64
get_difference(ByteReader *in, int64 *previous)
{
	return *previous = (int64) ((uint64) *previous + (uint64) bytes_get_int(in));
}

static void
encode_rows(const HeldShape *shape, Held *const *rows, int count, StringInfo out)
{
	int64 time = 0;
	int64 note = 0;
	bool nulls[MaxTupleAttributeNumber];
	bool omits_time = shape->time_column >= 0 && shape->ncolumns <= (int) lengthof(nulls);

	/* The allocator's header makes even a narrow row straddle two lines of the cache. */
	for (int i = 0; i < count; i++)
	{
		state_prefetch(rows[i]);
		state_prefetch(held_nulls(shape, rows[i]));
	}
	for (int i = 0; i < count; i++)
	{
		const Held *row = rows[i];

		put_difference(out, row->time, &time);
		put_difference(out, row->note, &note);
		if (omits_time)
		{
			Assert(!held_nulls(shape, row)[shape->time_column]);
			bytes_copy_short((char *) nulls, (char *) held_nulls(shape, row), shape->ncolumns);
			nulls[shape->time_column] = DatumGetInt64(row->values[shape->time_column]) == row->time;
		}
		row_encode(shape->list_codec, row->values, omits_time ? nulls : held_nulls(shape, row),
				   out);
	}
}

static void
decode_rows(const HeldShape *shape, Held **rows, int count, ByteReader *in, StateTable *table)
{
	/* The caller may be holding a row in shape->values. */
	Datum *values = palloc(shape->ncolumns * (sizeof(Datum) + sizeof(bool)));
	bool *nulls = (bool *) (values + shape->ncolumns);
	int64 time = 0;
	int64 note = 0;

	for (int i = 0; i < count; i++)
	{
		get_difference(in, &time);
		get_difference(in, &note);
		row_decode(shape->list_codec, in, values, nulls);
		if (shape->time_column >= 0 && nulls[shape->time_column])
		{
			values[shape->time_column] = Int64GetDatum(time);
			nulls[shape->time_column] = false;
		}
		rows[i] = held_create(shape, values, nulls, time, table->context);
		rows[i]->note = note;
	}
	pfree(values);
}

static void encode_node(RowNode *node, bool is_last, StringInfo out);

/* Write a branch's node as a block, unless that is stored.  The buffer is made on first use. */
static inline void
write_child(const RowNode *parent, Branch *branch, StringInfo block)
{
	if (branch->node == NULL || (!branch->node->unsaved && branch->id != 0))
		return;
	if (block->data == NULL)
		initStringInfo(block);
	block->len = 0;
	encode_node(branch->node, false, block);
	state_write_block(parent->table, &branch->id, block);
}

static void
encode_branches(RowNode *node, bool is_last, StringInfo out)
{
	StringInfoData block = {0};
	int64 time = 0;

	bytes_put_uint(out, node->nitems);
	for (Branch *branch = node_branches(node); branch < node_branches(node) + node->nitems;
		 branch++)
	{
		bool follows = is_last && node->shape->keeps_end && branch->id == 0 &&
					   branch == node_branches(node) + node->nitems - 1;

		if (!follows)
			write_child(node, branch, &block);
		bytes_put_uint(out, branch->id);
		bytes_put_uint(out, branch->count);
		put_difference(out, branch->time, &time);
		if (follows)
			encode_node(branch->node, true, out);
	}
	if (block.data != NULL)
		pfree(block.data);
}

/* Encode a node, and write the blocks of the nodes below it that have changed. */
static void
encode_node(RowNode *node, bool is_last, StringInfo out)
{
	const HeldShape *shape = node->shape;

	if (node->height == 0)
		encode_rows(shape, node_rows(node), node->nitems, out);
	else
		encode_branches(node, is_last, out);
	node->unsaved = false;
	if (has_summaries(shape))
		*bytes_extend(out, 1) = node->summary != NULL;
	if (node->summary != NULL)
		shape->methods->encode_summary(shape->owner, node->summary, out);
}

static RowNode *decode_node(const HeldShape *shape, int height, int64 count, ByteReader *in,
							StateTable *table);

static void
decode_branches(RowNode *node, int64 count, ByteReader *in)
{
	int64 time = 0;

	for (int i = 0; i < node->nitems; i++)
	{
		Branch *branch = &node_branches(node)[i];

		branch->node = NULL;
		branch->id = (int64) bytes_get_uint(in);
		branch->count = (int64) bytes_get_uint(in);
		branch->time = get_difference(in, &time);
		if (branch->count <= 0 || (count -= branch->count) < 0)
			bytes_corrupt();
		if (branch->id == 0)
			branch->node =
				decode_node(node->shape, node->height - 1, branch->count, in, node->table);
	}
	if (count != 0)
		bytes_corrupt();
}

static RowNode *
decode_node(const HeldShape *shape, int height, int64 count, ByteReader *in, StateTable *table)
{
	uint64 nitems = height == 0 ? (uint64) count : bytes_get_uint(in);
	RowNode *node;

	if (nitems == 0 || nitems > (uint64) (height == 0 ? shape->leaf_rows : shape->fanout))
		bytes_corrupt();
	node = rows_create_node(table, shape, height, (int) nitems);
	node->nitems = (uint8) nitems;
	node->unsaved = false;
	if (height == 0)
		decode_rows(shape, node_rows(node), node->nitems, in, table);
	else
		decode_branches(node, count, in);
	for (int i = 0; height == 0 && i < node->nitems; i++)
		node->bytes += (int32) rows_size(shape, node_rows(node)[i]);
	if (has_summaries(shape) && *bytes_take(in, 1))
		node->summary = shape->methods->decode_summary(shape->owner, in, table->context);
	return node;
}

RowNode *
rows_load_child(RowNode *parent, int index)
{
	Branch *branch = &node_branches(parent)[index];
	Reading reading;
	ByteReader in;

	CHECK_FOR_INTERRUPTS();
	fetch_begin(&reading);
	in = state_read_block(parent->table, branch->id);
	branch->node =
		decode_node(parent->shape, parent->height - 1, branch->count, &in, parent->table);
	fetch_end(&reading);
	return branch->node;
}

/* Free a child that is saved, with all below it.  Nothing may point to their rows. */
void
rows_unload_child(RowNode *parent, int index)
{
	RowNode *node = node_branches(parent)[index].node;

	if (node == NULL || node->unsaved || node_branches(parent)[index].id == 0)
		return;
	for (int i = 0; i < node->nitems; i++)
		if (node->height == 0)
			pfree(node_rows(node)[i]);
		else
			rows_unload_child(node, i);
	rows_free_node(node);
	node_branches(parent)[index].node = NULL;
}

/* Free the saved nodes whose rows are all before an index.  Nothing may point to those rows. */
void
rows_unload_before(RowList *list, int64 index)
{
	RowNode *node = list->is_single || rows_count(list) == 0 ? NULL : list->root;

	while (node != NULL && node->height > 0)
	{
		const Branch *branches = node_branches(node);
		int i = 0;

		for (; i < node->nitems - 1 && branches[i].count <= index; index -= branches[i++].count)
			if (branches[i].node != NULL)
				rows_unload_child(node, i);
		node = branches[i].node;
	}
}

/*
 * Likewise, but first write those nodes that have changed, so that a list which grows throughout a
 * long step uses the same memory over and over.  The list's entry must have been touched.
 */
void
rows_write_behind(RowList *list, int64 index, const StateEntry *entry)
{
	RowNode *node = list->is_single || rows_count(list) == 0 ? NULL : list->root;
	StringInfoData block = {0};
	int64 left = index;

	/* A node that has not changed has none below it that has. */
	while (node != NULL && node->height > 0 && node->unsaved)
	{
		Branch *branch = node_branches(node);

		state_begin_blocks(node->table, entry);
		for (; branch < node_branches(node) + node->nitems - 1 && branch->count <= left;
			 left -= branch++->count)
			write_child(node, branch, &block);
		node = branch->node;
	}
	if (block.data != NULL)
		pfree(block.data);
	rows_unload_before(list, index);
}

/* In a list in order of time: so many rows are before a time, as far as memory alone tells. */
int64
rows_roughly_before(const RowList *list, int64 time)
{
	const RowNode *node = list->is_single || rows_count(list) == 0 ? NULL : list->root;
	int64 index = 0;

	while (node != NULL && node->height > 0)
	{
		const Branch *branch = node_branches(node);

		for (; branch < node_branches(node) + node->nitems - 1 && branch[1].time < time; branch++)
			index += branch->count;
		node = branch->node;
	}
	return index;
}

static void
visit_node(RowNode *node, RowVisitor visit, void *arg)
{
	for (int i = 0; i < node->nitems; i++)
	{
		bool was_loaded;

		if (node->height == 0)
		{
			visit(arg, node_rows(node)[i]);
			continue;
		}
		was_loaded = node_branches(node)[i].node != NULL;
		visit_node(node_child(node, i), visit, arg);
		if (!was_loaded && !cache_has_room(0))
			rows_unload_child(node, i);
	}
}

/* Read all the rows in order, in bounded memory.  Each lasts only for its call. */
void
rows_visit(const RowList *list, RowVisitor visit, void *arg)
{
	if (list->is_single)
		visit(arg, list->only);
	else if (rows_count(list) > 0)
		visit_node(list->root, visit, arg);
}

/* For a payload's "encode" */
void
rows_encode(RowList *list, const HeldShape *shape, StringInfo out)
{
	bytes_put_uint(out, rows_count(list));
	if (rows_count(list) == 0)
		return;
	bytes_put_uint(out, list->is_single ? 0 : list->root->height + 1);
	if (list->is_single)
		encode_rows(shape, &list->only, 1, out);
	else
		encode_node(list->root, true, out);
}

static void
sort_again(RowList *list, const HeldShape *shape, StateTable *table)
{
	RowList old = *list;

	*list = (RowList){0};
	while (rows_count(&old) > 0)
	{
		Held *row = rows_take(&old, 0);

		row->time = shape->methods->rank(shape->owner, row);
		rows_place(list, row, shape, table);
	}
}

/* For a payload's "decode" */
void
rows_decode(RowList *list, const HeldShape *shape, ByteReader *in, StateTable *table)
{
	int64 count = (int64) bytes_get_uint(in);
	uint64 levels = count > 0 ? bytes_get_uint(in) : 0;

	if (count < 0 || levels > MAX_HEIGHT || (levels == 0 && count > 1))
		bytes_corrupt();
	*list = (RowList){.is_single = count > 0 && levels == 0, .count = count};
	if (list->is_single)
		decode_rows(shape, &list->only, 1, in, table);
	else if (count > 0)
		list->root = decode_node(shape, (int) levels - 1, count, in, table);
	if (table->state->refreshing && shape->methods != NULL && shape->methods->rank != NULL)
		sort_again(list, shape, table);
}

/*
 * rows.c
 *	  The counted B+tree behind a RowList.
 *
 * The root is saved within its entry's record, and every other node as a block.  A Branch
 * has only the time of its first row, so wide rows make no wide branches.  Where a search
 * meets an equal time, it fetches that row to compare the rest.
 *
 * As in PostgreSQL's own B-trees, a node goes only when it is empty.
 */
#include "postgres.h"

#include "state/rows.h"

static inline Size
item_size(const RowNode *node)
{
	return node->height == 0 ? sizeof(Held *) : sizeof(Branch);
}

static inline char *
item_at(const RowNode *node, int index)
{
	return (char *) (node + 1) + index * item_size(node);
}

static inline int64
first_time(const RowNode *node)
{
	return node->height == 0 ? node_rows(node)[0]->time : node_branches(node)[0].time;
}

static int64
count_rows(const RowNode *node)
{
	int64 count = 0;

	if (node->height == 0)
		return node->nitems;
	for (int i = 0; i < node->nitems; i++)
		count += node_branches(node)[i].count;
	return count;
}

static inline Branch
branch_to(RowNode *node)
{
	return (Branch){node, 0, count_rows(node), first_time(node)};
}

static inline void
note_change(RowNode *node)
{
	node->unsaved = true;
	if (node->summary != NULL)
		node->shape->methods->free_summary(node->shape->owner, node->summary);
	node->summary = NULL;
}

/*
 * The branch that has one of a node's "count" rows, or the last branch for the index after
 * them.  Makes *index relative to it.
 */
static inline int
choose_branch(const RowNode *node, int64 count, int64 *index)
{
	const Branch *branches = node_branches(node);
	int i = 0;

	if (2 * *index < count)
	{
		for (; *index >= branches[i].count; i++)
			*index -= branches[i].count;
		return i;
	}
	for (i = node->nitems - 1; *index < (count -= branches[i].count);)
		i--;
	*index -= count;
	return i;
}

Held *
rows_descend(RowNode *node, int64 count, int64 index)
{
	while (node->height > 0)
	{
		int branch = choose_branch(node, count, &index);

		count = node_branches(node)[branch].count;
		node = node_child(node, branch);
	}
	return node_rows(node)[index];
}

/* The leaf that has a row, which with the nodes above it is to be saved again */
static RowNode *
touch_leaf(const RowList *list, int64 *index)
{
	RowNode *node = list->root;
	int64 count = rows_count(list);

	for (note_change(node); node->height > 0; note_change(node))
	{
		int branch = choose_branch(node, count, index);

		count = node_branches(node)[branch].count;
		node = node_child(node, branch);
	}
	return node;
}

/* A row whose note or by-value columns the caller is about to change */
Held *
rows_touch(RowList *list, int64 index)
{
	const RowNode *leaf;

	Assert(index >= 0 && index < rows_count(list));
	if (list->is_single)
		return list->only;
	leaf = touch_leaf(list, &index);
	return node_rows(leaf)[index];
}

/* Free a row, and put one with the same time in its place. */
void
rows_replace(RowList *list, int64 index, Held *row)
{
	RowNode *leaf = list->is_single ? NULL : touch_leaf(list, &index);
	Held **slot = leaf != NULL ? &node_rows(leaf)[index] : &list->only;

	Assert(row->time == (*slot)->time);
	if (leaf != NULL)
		leaf->bytes += (int32) (rows_size(leaf->shape, row) - rows_size(leaf->shape, *slot));
	pfree(*slot);
	*slot = row;
}

/* Make a gap among a node's items.  The node may move. */
static inline void *
open_gap(RowNode **slot, int index)
{
	RowNode *node = *slot;

	if (node->nitems == node->capacity)
	{
		int most = 1 + (node->height == 0 ? node->shape->leaf_rows : node->shape->fanout);

		/* With the header, each capacity just fills one of the allocator's sizes. */
		node->capacity = Min(2 * node->capacity + sizeof(RowNode) / item_size(node), (Size) most);
		*slot = node = repalloc(node, sizeof(RowNode) + node->capacity * item_size(node));
	}
	if (index < node->nitems)
		memmove(item_at(node, index + 1), item_at(node, index),
				(node->nitems - index) * item_size(node));
	node->nitems++;
	return item_at(node, index);
}

static inline void
close_gap(RowNode *node, int index, int count)
{
	node->nitems -= count;
	memmove(item_at(node, index), item_at(node, index + count),
			(node->nitems - index) * item_size(node));
}

/* Move a node's items from an index on to a new node. */
static RowNode *
split(RowNode *node, int index)
{
	int count = node->nitems - index;
	RowNode *right = rows_create_node(node->table, node->shape, node->height, count);

	memcpy(item_at(right, 0), item_at(node, index), count * item_size(node));
	right->nitems = (uint8) count;
	node->nitems = (uint8) index;
	for (int i = 0; node->height == 0 && i < count; i++)
		right->bytes += (int32) rows_size(node->shape, node_rows(right)[i]);
	node->bytes -= right->bytes;
	return right;
}

static RowNode *
leaf_for(Held *row, const HeldShape *shape, StateTable *table)
{
	RowNode *leaf = rows_create_node(table, shape, 0, 4);

	node_rows(leaf)[leaf->nitems++] = row;
	leaf->bytes = (int32) rows_size(shape, row);
	return leaf;
}

/*
 * These two return the new right neighbour, if the node splits.  At the end of the list a full
 * node stays whole, so a list that is only appended to has full nodes, each written once.
 */
static RowNode *
insert_in_leaf(RowNode **slot, int index, Held *row, bool at_end)
{
	RowNode *leaf = *slot;
	Size size = rows_size(leaf->shape, row);
	bool overflows = leaf->nitems == leaf->shape->leaf_rows || leaf->bytes + size > LEAF_BYTES;

	if (overflows && at_end)
		return leaf_for(row, leaf->shape, leaf->table);
	note_change(leaf);
	*(Held **) open_gap(slot, index) = row;
	(*slot)->bytes += (int32) size;
	return overflows ? split(*slot, (*slot)->nitems / 2) : NULL;
}

static RowNode *
insert_below(RowNode **slot, int64 count, int64 index, Held *row, bool at_end)
{
	RowNode *node = *slot;
	RowNode *right;
	Branch *branch;
	int place;

	if (node->height == 0)
		return insert_in_leaf(slot, (int) index, row, at_end);
	place = choose_branch(node, count, &index);
	branch = &node_branches(node)[place];
	node_child(node, place);
	note_change(node);
	right = insert_below(&branch->node, branch->count++, index, row, at_end);
	if (index == 0)
		branch->time = row->time;
	if (right == NULL)
		return NULL;
	branch->count = count_rows(branch->node);
	*(Branch *) open_gap(slot, place + 1) = branch_to(right);
	node = *slot;
	if (node->nitems <= node->shape->fanout)
		return NULL;
	return split(node, at_end ? node->nitems - 1 : node->nitems / 2);
}

static void
add_level(RowList *list)
{
	RowNode *old = list->root;

	old->unsaved = true;
	list->root = rows_create_node(old->table, old->shape, old->height + 1, 3);
	node_branches(list->root)[list->root->nitems++] = branch_to(old);
}

/* Put a row, which is allocated in the table's context, before the one at an index. */
void
rows_insert(RowList *list, int64 index, Held *row, const HeldShape *shape, StateTable *table)
{
	int64 count = rows_count(list);
	RowNode *right;

	Assert(index >= 0 && index <= count);
	if (count == 0 && rows_size(shape, row) <= LEAF_BYTES)
	{
		*list = (RowList){.is_single = true, .count = 1, .only = row};
		return;
	}
	if (count == 0 || list->is_single)
		list->root = leaf_for(count == 0 ? row : list->only, shape, table);
	list->is_single = false;
	right = count > 0 ? insert_below(&list->root, count, index, row, index == count) : NULL;
	list->count++;
	if (right != NULL || count == 0)
		add_level(list);
	if (right != NULL)
		node_branches(list->root)[list->root->nitems++] = branch_to(right);
}

/* Free a branch with all its rows, and drop its blocks.  No leaf is fetched for that. */
static void
drop_branch(RowNode *parent, int index)
{
	const Branch *branch = &node_branches(parent)[index];
	RowNode *node = parent->height > 1 ? node_child(parent, index) : branch->node;

	if (branch->id != 0)
		state_drop_block(parent->table, branch->id);
	if (node == NULL)
		return;
	for (int i = 0; i < node->nitems; i++)
		if (node->height == 0)
			pfree(node_rows(node)[i]);
		else
			drop_branch(node, i);
	rows_free_node(node);
}

/* Rows have gone: free the root if they were the last, or the levels that no longer branch. */
static void
shrink(RowList *list)
{
	RowNode *root;

	while ((root = list->root)->height > 0 && root->nitems == 1 &&
		   node_child(root, 0)->bytes <= LEAF_BYTES)
	{
		if (node_branches(root)->id != 0)
			state_drop_block(root->table, node_branches(root)->id);
		list->root = node_branches(root)->node;
		rows_free_node(root);
	}
	if (root->nitems == 0)
	{
		rows_free_node(root);
		list->root = NULL;
	}
}

static Held *
take_below(RowNode *node, int64 count, int64 index)
{
	Branch *branch;
	Held *row;
	int place;

	note_change(node);
	if (node->height == 0)
	{
		row = node_rows(node)[index];
		node->bytes -= (int32) rows_size(node->shape, row);
		close_gap(node, (int) index, 1);
		return row;
	}
	place = choose_branch(node, count, &index);
	branch = &node_branches(node)[place];
	row = take_below(node_child(node, place), branch->count, index);
	if (--branch->count > 0)
		branch->time = first_time(branch->node);
	else
	{
		drop_branch(node, place);
		close_gap(node, place, 1);
	}
	return row;
}

/* Remove a row from the list, and return it for the caller to free. */
Held *
rows_take(RowList *list, int64 index)
{
	Held *row;

	Assert(index >= 0 && index < rows_count(list));
	if (list->is_single)
	{
		row = list->only;
		*list = (RowList){0};
		return row;
	}
	row = take_below(list->root, rows_count(list), index);
	list->count--;
	shrink(list);
	return row;
}

static void
drop_below(RowNode *node, int64 count)
{
	Branch *branch = node_branches(node);
	int gone = 0;

	note_change(node);
	for (; node->height == 0 && gone < count; gone++)
	{
		node->bytes -= (int32) rows_size(node->shape, node_rows(node)[gone]);
		pfree(node_rows(node)[gone]);
	}
	for (; node->height > 0 && count > 0 && count >= branch->count; branch++)
	{
		count -= branch->count;
		drop_branch(node, gone++);
	}
	if (node->height > 0 && count > 0)
	{
		drop_below(node_child(node, gone), count);
		branch->count -= count;
		branch->time = first_time(branch->node);
	}
	close_gap(node, 0, gone);
}

/* Free so many of the first rows. */
void
rows_drop(RowList *list, int64 count)
{
	Assert(count >= 0 && count <= rows_count(list));
	if (count == 0)
		return;
	if (list->is_single)
	{
		pfree(rows_take(list, 0));
		return;
	}
	drop_below(list->root, count);
	list->count -= count;
	shrink(list);
}

/* What a search looks for: a time, and among the rows that have it a probe, or else the first */
typedef struct Target
{
	int64 time;
	const HeldShape *shape;
	const Held *probe;
} Target;

static inline bool
is_before(const Held *row, const Target *target)
{
	if (row->time != target->time || target->probe == NULL)
		return row->time < target->time;
	return target->shape->methods->compare(target->shape->owner, row, target->probe) < 0;
}

static inline bool
begins_before(RowNode *node, int index, const Target *target)
{
	const Branch *branch = &node_branches(node)[index];

	if (branch->time != target->time || target->probe == NULL)
		return branch->time < target->time;
	return is_before(rows_descend(node_child(node, index), branch->count, 0), target);
}

static pg_attribute_always_inline int64
search(const RowList *list, const Target *target)
{
	RowNode *node = list->root;
	int64 before = 0;

	if (rows_count(list) == 0 || list->is_single)
		return list->is_single && is_before(list->only, target);
	for (;;)
	{
		int low = node->height > 0;
		int high = node->nitems;

		while (low < high)
		{
			int middle = (low + high) / 2;

			if (node->height > 0 ? begins_before(node, middle, target)
								 : is_before(node_rows(node)[middle], target))
				low = middle + 1;
			else
				high = middle;
		}
		if (node->height == 0)
			return before + low;
		for (int i = 0; i < low - 1; i++)
			before += node_branches(node)[i].count;
		node = node_child(node, low - 1);
	}
}

/* In a list that is in order of time, the index of the first row at or after a time */
int64
rows_search(const RowList *list, int64 time)
{
	return search(list, &(Target){time});
}

/* In a list that is in the order of its methods, the index of the first row not before a probe */
int64
rows_find(const RowList *list, const HeldShape *shape, const Held *probe)
{
	return search(list,
				  &(Target){probe->time, shape, shape->methods->compare != NULL ? probe : NULL});
}

/*
 * In a list whose times are held_hash()es, look for the row that is in shape->values.  Sets *index
 * to where it is, or else belongs.
 */
bool
rows_find_same(const RowList *list, const HeldShape *shape, int64 hash, int64 *index)
{
	for (*index = rows_search(list, hash);
		 *index < rows_count(list) && rows_at(list, *index)->time == hash; (*index)++)
		if (held_is_same(shape, rows_at(list, *index), shape->values, shape->nulls))
			return true;
	return false;
}

/* For RowListMethods.rank, in such a list.  The owner is the shape. */
int64
rows_rank_by_hash(void *shape, const Held *row)
{
	return held_hash(shape, row->values, held_nulls(shape, row));
}

/* Insert a row where rows_find() says.  Unless they have ranks, most rows belong at the end. */
void
rows_place(RowList *list, Held *row, const HeldShape *shape, StateTable *table)
{
	Target target = {row->time, shape, shape->methods->compare != NULL ? row : NULL};

	rows_insert(list,
				rows_count(list) == 0 ||
						(shape->methods->rank == NULL && is_before(rows_last(list), &target))
					? rows_count(list)
					: search(list, &target),
				row, shape, table);
}

/*
 * rows.h
 *	  A RowList: any number of Held rows in one entry's payload, in an order.
 *
 * Rows are reached by their index, and each operation costs the logarithm of their number, in
 * time, in memory and in what is saved.  A list starts as zeros, and owns its rows.  Whoever
 * changes one must have touched its entry.  Reading a row may fetch, and the row then lasts as
 * its entry does.
 */
#ifndef STREAM_ROWS_H
#define STREAM_ROWS_H

#include "state/held.h"
#include "state/state.h"

/* All are optional.  They are given HeldShape.owner. */
typedef struct RowListMethods
{
	/* The order of the rows that have the same time */
	int (*compare)(void *owner, const Held *a, const Held *b);

	/* A row's time, if the order follows from its values: see state_refresh() */
	int64 (*rank)(void *owner, const Held *row);

	/* For RowNode.summary */
	void (*free_summary)(void *owner, void *summary);
	void (*encode_summary)(void *owner, const void *summary, StringInfo out);
	void *(*decode_summary)(void *owner, ByteReader *in, MemoryContext context);
} RowListMethods;

typedef struct Branch
{
	struct RowNode *node; /* NULL unless it is in memory */
	int64 id;			  /* of its block; 0 until it is first saved */
	int64 count;
	int64 time; /* of its first row */
} Branch;

/* A node of a counted B+tree.  Its items follow: Held pointers in a leaf, or else Branches. */
typedef struct RowNode
{
	StateTable *table;
	const HeldShape *shape;
	void *summary; /* whatever the owner has made of its rows; NULL after they change */
	int32 bytes;   /* of a leaf's rows, roughly */
	uint8 height;  /* 0 for a leaf */
	uint8 nitems;
	uint8 capacity;
	bool unsaved;
} RowNode;

typedef struct RowList
{
	uint64 is_single : 1; /* it has one row, and no node */
	uint64 count : 63;
	union
	{
		Held *only;
		RowNode *root;
	};
} RowList;

typedef void (*RowVisitor)(void *arg, const Held *row);

/* rows.c */
extern Held *rows_descend(RowNode *root, int64 count, int64 index);
extern Held *rows_touch(RowList *list, int64 index);
extern void rows_replace(RowList *list, int64 index, Held *row);
extern void rows_insert(RowList *list, int64 index, Held *row, const HeldShape *shape,
						StateTable *table);
extern Held *rows_take(RowList *list, int64 index);
extern void rows_drop(RowList *list, int64 count);
extern void rows_place(RowList *list, Held *row, const HeldShape *shape, StateTable *table);
extern bool rows_find_same(const RowList *list, const HeldShape *shape, int64 hash, int64 *index);
extern int64 rows_rank_by_hash(void *shape, const Held *row);
extern int64 rows_search(const RowList *list, int64 time);
extern int64 rows_find(const RowList *list, const HeldShape *shape, const Held *probe);

/* rows_store.c */
extern RowNode *rows_create_node(StateTable *table, const HeldShape *shape, int height,
								 int capacity);
extern RowNode *rows_load_child(RowNode *parent, int index);
extern void rows_unload_child(RowNode *parent, int index);
extern void rows_unload_before(RowList *list, int64 index);
extern void rows_write_behind(RowList *list, int64 index, const StateEntry *entry);
extern int64 rows_roughly_before(const RowList *list, int64 time);
extern void rows_free_node(RowNode *node);
extern void rows_visit(const RowList *list, RowVisitor visit, void *arg);
extern void rows_encode(RowList *list, const HeldShape *shape, StringInfo out);
extern void rows_decode(RowList *list, const HeldShape *shape, ByteReader *in, StateTable *table);
extern Size rows_size(const HeldShape *shape, const Held *row);

/* A leaf is split at this size, and a row of more is kept out of its entry's own record. */
#define LEAF_BYTES 4096

static inline Held **
node_rows(const RowNode *leaf)
{
	return (Held **) (leaf + 1);
}

static inline Branch *
node_branches(const RowNode *node)
{
	return (Branch *) (node + 1);
}

static inline RowNode *
node_child(RowNode *node, int index)
{
	RowNode *child = node_branches(node)[index].node;

	return likely(child != NULL) ? child : rows_load_child(node, index);
}

static inline int64
rows_count(const RowList *list)
{
	return (int64) list->count;
}

static inline Held *
rows_at(const RowList *list, int64 index)
{
	Assert(index >= 0 && index < rows_count(list));
	if (list->is_single)
		return list->only;
	if (list->root->height == 0)
		return node_rows(list->root)[index];
	return rows_descend(list->root, rows_count(list), index);
}

static inline Held *
rows_last(const RowList *list)
{
	return rows_at(list, rows_count(list) - 1);
}

static inline void
rows_append(RowList *list, Held *row, const HeldShape *shape, StateTable *table)
{
	rows_insert(list, rows_count(list), row, shape, table);
}

static inline void
rows_clear(RowList *list)
{
	rows_drop(list, rows_count(list));
}

static inline void
rows_put_longer_first(RowList *first, RowList *second)
{
	RowList shorter = *first;

	if (rows_count(first) >= rows_count(second))
		return;
	*first = *second;
	*second = shorter;
}

static inline void
rows_prefetch(const RowList *list)
{
	state_prefetch(list->root);
	state_prefetch((const char *) list->root + 64);
}

/*
 * Some time after rows_prefetch(): prefetch what dropping the first row reads, if that is at
 * hand.
 */
static inline void
rows_prefetch_first(const RowList *list)
{
	if (list->is_single || rows_count(list) == 0 || list->root->height > 0)
		return;
	state_prefetch((const char *) node_rows(list->root)[0] - 1);
	for (int i = 0; i < Min(list->root->nitems, 2); i++)
		state_prefetch(node_rows(list->root)[i]);
}

#endif

/*
 * tree.c
 *	  Any aggregate at all, by keeping its inputs.
 *
 * A group's inputs are in a treap, ordered by the position of their events.
 * If the aggregate has a combine function, the larger subtrees remember their
 * partial state, so a row that comes or goes costs a logarithmic number of
 * calls.  Otherwise the result is computed from all the inputs.
 *
 * Rows that are not events take a position made from a hash of their inputs.
 *
 * Priorities are hashes of positions.  The shape of the tree, and with it the
 * rounding of a floating-point result, therefore depends only on which rows
 * are there and not on how they came to be.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/sortsupport.h"

#include "aggregate/accumulator.h"
#include "aggregate/call.h"
#include "codec/row.h"
#include "state/count.h"
#include "state/state.h"

/* Smaller subtrees are quicker to aggregate again than to remember. */
#define REMEMBERED_SIZE 8

#define PATHS_AT_ONCE 16

typedef struct TreeNode
{
	struct TreeNode *children[2];
	Position at;
	int64 size;
	Transition *partial; /* frozen; NULL if not known */
	NullableDatum inputs[FLEXIBLE_ARRAY_MEMBER];
} TreeNode;

typedef struct Tree
{
	AggregateCall *call;
	int ninputs; /* including those that only ORDER BY uses */
	KeyColumn *inputs;
	RowCodec *codec;
	int nsorts; /* for ORDER BY or DISTINCT */
	SortSupportData *sorts;
} Tree;

static void
prepare_sorts(Tree *tree, const Aggref *aggref)
{
	List *clauses = aggref->aggdistinct != NIL ? aggref->aggdistinct : aggref->aggorder;
	ListCell *cell;

	tree->sorts = palloc0(list_length(clauses) * sizeof(SortSupportData));
	foreach(cell, clauses)
	{
		SortGroupClause *clause = lfirst(cell);
		TargetEntry *argument = get_sortgroupclause_tle(clause, aggref->args);
		SortSupport sort = &tree->sorts[tree->nsorts++];

		sort->ssup_cxt = CurrentMemoryContext;
		sort->ssup_collation = tree->inputs[argument->resno - 1].collation;
		sort->ssup_nulls_first = clause->nulls_first;
		sort->ssup_attno = argument->resno;
		PrepareSortSupportFromOrderingOp(clause->sortop, sort);
	}
}

static void
tree_prepare(Accumulator *acc)
{
	Aggref *aggref = acc->plan.aggref;
	Tree *tree = acc->private = palloc0(sizeof(Tree));
	TupleDesc inputs = ExecTypeFromTL(aggref->args);

	tree->call = call_prepare(aggref, acc->plan.mergeable);
	tree->ninputs = inputs->natts;
	tree->inputs = key_columns(inputs, MATCH_IDENTICAL);
	if (acc->plan.retraction == RETRACT_NEVER)
		tree->codec = row_codec_for(inputs);

	/* An ordered-set aggregate does its own sorting. */
	if (!AGGKIND_IS_ORDERED_SET(aggref->aggkind))
		prepare_sorts(tree, aggref);
}

static inline uint64
priority(const TreeNode *node)
{
	return key_mix(key_mix(UINT64CONST(0xD6E8FEB86659FD93), node->at.ordinal), node->at.time);
}

static inline int64
size_of(const TreeNode *node)
{
	return node != NULL ? node->size : 0;
}

/* Recount a node whose subtree has changed, and forget its partial state. */
static TreeNode *
refresh(const Tree *tree, TreeNode *node)
{
	node->size = size_of(node->children[0]) + 1 + size_of(node->children[1]);
	if (node->partial != NULL)
	{
		frozen_free(tree->call, *node->partial);
		pfree(node->partial);
		node->partial = NULL;
	}
	return node;
}

static TreeNode *
insert(const Tree *tree, TreeNode *root, TreeNode *node)
{
	TreeNode *child;
	int side;

	if (root == NULL)
		return node;
	side = !position_before(node->at, root->at);
	child = root->children[side] = insert(tree, root->children[side], node);
	if (priority(child) <= priority(root))
		return refresh(tree, root);

	root->children[side] = child->children[!side];
	child->children[!side] = refresh(tree, root);
	return refresh(tree, child);
}

static TreeNode *
join(const Tree *tree, TreeNode *left, TreeNode *right)
{
	if (left == NULL || right == NULL)
		return left != NULL ? left : right;
	if (priority(left) >= priority(right))
	{
		left->children[1] = join(tree, left->children[1], right);
		return refresh(tree, left);
	}
	right->children[0] = join(tree, left, right->children[0]);
	return refresh(tree, right);
}

static void
free_subtree(const Tree *tree, TreeNode *node)
{
	if (node == NULL)
		return;
	refresh(tree, node);
	free_subtree(tree, node->children[0]);
	free_subtree(tree, node->children[1]);
	for (int i = 0; i < tree->ninputs; i++)
		if (!node->inputs[i].isnull && !tree->inputs[i].typbyval)
			pfree(DatumGetPointer(node->inputs[i].value));
	pfree(node);
}

static TreeNode *
delete_at(const Tree *tree, TreeNode *root, Position at)
{
	TreeNode *rest;

	if (root == NULL)
		count_underflow("an aggregate");
	if (root->at.ordinal != at.ordinal || root->at.time != at.time)
	{
		int side = position_before(root->at, at);

		root->children[side] = delete_at(tree, root->children[side], at);
		return refresh(tree, root);
	}
	rest = join(tree, root->children[0], root->children[1]);
	root->children[0] = root->children[1] = NULL;
	free_subtree(tree, root);
	return rest;
}

static TreeNode *
make_node(const Tree *tree, Position at, MemoryContext context)
{
	TreeNode *node = MemoryContextAllocZero(context, offsetof(TreeNode, inputs) +
														 tree->ninputs * sizeof(NullableDatum));

	node->at = at;
	node->size = 1;
	return node;
}

static void
set_input(const Tree *tree, TreeNode *node, int i, Datum value, bool isnull, MemoryContext context)
{
	node->inputs[i] =
		(NullableDatum){isnull ? 0 : key_copy(&tree->inputs[i], value, context), isnull};
}

/* The last node before a position, or NULL */
static const TreeNode *
find_before(const TreeNode *node, Position at)
{
	const TreeNode *found = NULL;

	for (; node != NULL; node = node->children[found == node])
		if (position_before(node->at, at))
			found = node;
	return found;
}

static bool
has_inputs(const Tree *tree, const TreeNode *node, const AccumulatorInput *input, int row)
{
	for (int i = 0; i < tree->ninputs; i++)
		if (node->inputs[i].isnull != input->nulls[i][row] ||
			(!node->inputs[i].isnull &&
			 !key_equal(&tree->inputs[i], node->inputs[i].value, input->values[i][row])))
			return false;
	return true;
}

/* For a row that is not an event: the position just after all the rows that have its hash */
static Position
hash_position(const Tree *tree, const AccumulatorInput *input, int row)
{
	uint64 hash = 1;

	for (int i = 0; i < tree->ninputs; i++)
		hash = key_mix(
			hash, input->nulls[i][row] ? 0 : key_hash(&tree->inputs[i], input->values[i][row]));
	return position_after((TimestampTz) hash);
}

/*
 * Given its hash_position(), the position for a new row, or for a leaving row that of an
 * identical one
 */
static Position
position_by_hash(const Tree *tree, const TreeNode *root, const AccumulatorInput *input, int row,
				 Position at)
{
	const TreeNode *last = find_before(root, at);

	if (input->weights[row] > 0)
		return (Position){at.time,
						  last != NULL && last->at.time == at.time ? last->at.ordinal + 1 : 0};
	while (last != NULL && last->at.time == at.time && !has_inputs(tree, last, input, row))
		last = find_before(root, last->at);
	return last != NULL && last->at.time == at.time ? last->at : at;
}

static inline bool
row_counts(const AccumulatorInput *input, int row)
{
	return input->weights[row] != 0 && (input->filter == NULL || DatumGetBool(input->filter[row]));
}

static void
apply_row(const Tree *tree, TreeNode **root, const AccumulatorInput *input, int row, Position at)
{
	TreeNode *node;

	if (input->weights[row] < 0)
	{
		*root = delete_at(tree, *root, at);
		return;
	}
	node = make_node(tree, at, input->context);
	for (int i = 0; i < tree->ninputs; i++)
		set_input(tree, node, i, input->values[i][row], input->nulls[i][row], input->context);
	*root = insert(tree, *root, node);
}

/* Go down several paths side by side, so that their cache misses overlap. */
static void
prefetch_paths(const TreeNode **nodes, const Position *targets, int count)
{
	for (bool more = true; more;)
	{
		more = false;
		for (int i = 0; i < count; i++)
		{
			const TreeNode *node = nodes[i];

			if (node == NULL)
				continue;
			nodes[i] = node->children[position_before(node->at, targets[i])];
			state_prefetch(nodes[i]);
			state_prefetch(node->children[nodes[i] == node->children[0]]);
			state_prefetch(node->partial);
			more = true;
		}
	}
}

/* Add rows that are not events.  Their paths are scattered over the trees, so prefetch them. */
static void
add_by_hash(Accumulator *acc, const AccumulatorInput *input)
{
	const Tree *tree = acc->private;

	for (int next = 0; next < input->nrows;)
	{
		int rows[PATHS_AT_ONCE];
		Position targets[PATHS_AT_ONCE];
		const TreeNode *nodes[PATHS_AT_ONCE];
		int count = 0;

		for (; next < input->nrows && count < PATHS_AT_ONCE; next++)
			if (row_counts(input, next))
			{
				targets[count] = hash_position(tree, input, next);
				nodes[count] = *(TreeNode **) accumulator_state(acc, input, next);
				rows[count++] = next;
			}
		prefetch_paths(nodes, targets, count);
		for (int i = 0; i < count; i++)
		{
			TreeNode **root = accumulator_state(acc, input, rows[i]);

			apply_row(tree, root, input, rows[i],
					  position_by_hash(tree, *root, input, rows[i], targets[i]));
		}
	}
}

static void
tree_add(Accumulator *acc, const AccumulatorInput *input)
{
	if (input->events == NULL && acc->plan.retraction != RETRACT_NEVER)
	{
		add_by_hash(acc, input);
		return;
	}
	for (int row = 0; row < input->nrows; row++)
	{
		TreeNode **root = accumulator_state(acc, input, row);

		if (row_counts(input, row))
			apply_row(acc->private, root, input, row,
					  input->events != NULL ? input->events[row]->at
											: (Position){0, size_of(*root)});
	}
}

/* Take a subtree's rows into a live state.  Partials are kept in "context". */
static void
fold(const Tree *tree, TreeNode *node, Transition *live, MemoryContext context)
{
	bool remember = node != NULL && tree->call->combine != NULL && node->size >= REMEMBERED_SIZE;

	if (node != NULL && node->partial == NULL)
	{
		Transition own;
		Transition *into = live;

		state_prefetch(node->children[0]);
		state_prefetch(node->children[1]);
		if (remember)
		{
			own = call_start(tree->call);
			into = &own;
		}
		fold(tree, node->children[0], into, context);
		call_advance(tree->call, into, node->inputs);
		fold(tree, node->children[1], into, context);
		if (remember)
		{
			own = frozen_copy(tree->call, call_freeze(tree->call, own), context);
			node->partial = MemoryContextAlloc(context, sizeof(Transition));
			*node->partial = own;
		}
	}
	if (remember)
		call_combine(tree->call, live, *node->partial);
}

static TreeNode **
list_nodes(TreeNode *node, TreeNode **next)
{
	if (node == NULL)
		return next;
	next = list_nodes(node->children[0], next);
	*next++ = node;
	return list_nodes(node->children[1], next);
}

static TreeNode **
all_nodes(TreeNode *root)
{
	TreeNode **nodes =
		MemoryContextAllocHuge(CurrentMemoryContext, size_of(root) * sizeof(TreeNode *));

	list_nodes(root, nodes);
	return nodes;
}

static int
compare_inputs(const Tree *tree, const TreeNode *a, const TreeNode *b)
{
	int order = 0;

	for (int i = 0; i < tree->nsorts && order == 0; i++)
	{
		const NullableDatum *x = &a->inputs[tree->sorts[i].ssup_attno - 1];
		const NullableDatum *y = &b->inputs[tree->sorts[i].ssup_attno - 1];

		order = ApplySortComparator(x->value, x->isnull, y->value, y->isnull, &tree->sorts[i]);
	}
	return order;
}

static int
compare_nodes(const void *left, const void *right, void *tree)
{
	const TreeNode *a = *(TreeNode *const *) left;
	const TreeNode *b = *(TreeNode *const *) right;
	int order = compare_inputs(tree, a, b);

	return order != 0 ? order : position_before(b->at, a->at) - position_before(a->at, b->at);
}

static Datum
tree_result(Accumulator *acc, void *state, MemoryContext context, bool *isnull)
{
	Tree *tree = acc->private;
	TreeNode *root = *(TreeNode **) state;
	Transition live = call_start(tree->call);

	if (tree->nsorts == 0)
		fold(tree, root, &live, context);
	else
	{
		TreeNode **nodes = all_nodes(root);
		bool distinct = acc->plan.aggref->aggdistinct != NIL;

		qsort_interruptible(nodes, size_of(root), sizeof(TreeNode *), compare_nodes, tree);
		for (int64 i = 0; i < size_of(root); i++)
			if (i == 0 || !distinct || compare_inputs(tree, nodes[i - 1], nodes[i]) != 0)
				call_advance(tree->call, &live, nodes[i]->inputs);
	}
	return call_finish(tree->call, live, isnull);
}

static void
tree_release(Accumulator *acc, void *state)
{
	free_subtree(acc->private, *(TreeNode **) state);
}

static void
tree_merge(Accumulator *acc, void *state, const void *later, MemoryContext context)
{
	const Tree *tree = acc->private;
	TreeNode *other = *(TreeNode *const *) later;
	TreeNode **nodes = all_nodes(other);

	for (int64 row = 0; row < size_of(other); row++)
	{
		TreeNode *node = make_node(tree, nodes[row]->at, context);

		for (int i = 0; i < tree->ninputs; i++)
			set_input(tree, node, i, nodes[row]->inputs[i].value, nodes[row]->inputs[i].isnull,
					  context);
		*(TreeNode **) state = insert(tree, *(TreeNode **) state, node);
	}
}

static void
tree_encode(Accumulator *acc, const void *state, StringInfo out)
{
	const Tree *tree = acc->private;
	TreeNode *root = *(TreeNode *const *) state;
	TreeNode **nodes = all_nodes(root);
	Datum *values = palloc(tree->ninputs * sizeof(Datum));
	bool *nulls = palloc(tree->ninputs * sizeof(bool));
	Position previous = {0};

	bytes_put_uint(out, size_of(root));
	for (int64 row = 0; row < size_of(root); row++)
	{
		const TreeNode *node = nodes[row];

		bytes_put_int(out, node->at.time - previous.time);
		bytes_put_int(out, node->at.ordinal - previous.ordinal);
		for (int i = 0; i < tree->ninputs; i++)
		{
			values[i] = node->inputs[i].value;
			nulls[i] = node->inputs[i].isnull;
		}
		row_encode(tree->codec, values, nulls, out);
		previous = node->at;
	}
}

static void
tree_decode(Accumulator *acc, void *state, ByteReader *in, MemoryContext context)
{
	const Tree *tree = acc->private;
	Datum *values = palloc(tree->ninputs * sizeof(Datum));
	bool *nulls = palloc(tree->ninputs * sizeof(bool));
	Position at = {0};

	for (uint64 nrows = bytes_get_uint(in); nrows > 0; nrows--)
	{
		TreeNode *node;

		at.time += bytes_get_int(in);
		at.ordinal += bytes_get_int(in);
		row_decode(tree->codec, in, values, nulls);
		node = make_node(tree, at, context);
		for (int i = 0; i < tree->ninputs; i++)
			set_input(tree, node, i, values[i], nulls[i], context);
		*(TreeNode **) state = insert(tree, *(TreeNode **) state, node);
	}
}

const AccumulatorKind tree_accumulator = {.tag = 8,
										  .size = sizeof(TreeNode *),
										  .needs_filter = true,
										  .result_can_fail = true,
										  .prepare = tree_prepare,
										  .add = tree_add,
										  .result = tree_result,
										  .release = tree_release,
										  .merge = tree_merge,
										  .encode = tree_encode,
										  .decode = tree_decode};

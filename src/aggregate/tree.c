/*
 * tree.c
 *	  Any aggregate at all, by keeping its inputs.
 *
 * A group's inputs are a RowList, in the order of their events: a row's time is its event's,
 * and its note the ordinal.  Rows that are not events are in the order in which they came, or if
 * they can leave, in that of their hashes.
 *
 * If the aggregate has a combine function, the list's nodes keep their partial states as
 * summaries, so a row that comes or goes costs a logarithmic number of calls.  Otherwise the
 * result is computed from all the inputs.  Which nodes have summaries depends on the tree alone,
 * so a floating-point result is rounded alike however much of the tree was in memory.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"

#include "aggregate/accumulator.h"
#include "aggregate/call.h"
#include "state/cache.h"
#include "state/count.h"
#include "state/rows.h"

/* A change costs about this many calls at each level of a tree that has summaries. */
#define SUMMARIZED_ITEMS 8

/*
 * An extension's state may be a sketch of many kilobytes, which is not worth keeping for a few
 * rows.
 */
#define LEAST_HEIGHT_FOR_LARGE 2

typedef struct Tree
{
	AggregateCall *call;
	HeldShape *shape;  /* of the inputs, including those that only ORDER BY uses */
	HeldShape *hashed; /* the same, for a list in the order of hashes */
	NullableDatum *inputs;
	ValueCodec *codec; /* of a summary */
	int least_height;  /* of a node that has one */
	int nsorts;		   /* for ORDER BY or DISTINCT */
	SortSupportData *sorts;
} Tree;

typedef struct Inputs
{
	RowList rows;
	bool by_hash;
} Inputs;

typedef struct Folding
{
	const Tree *tree;
	Transition *live;
} Folding;

static int
compare_ordinals(void *owner, const Held *a, const Held *b)
{
	return (a->note > b->note) - (a->note < b->note);
}

static int64
hash_inputs(void *owner, const Held *row)
{
	const HeldShape *shape = ((const Tree *) owner)->shape;

	return held_hash(shape, row->values, held_nulls(shape, row));
}

static Transition *
copy_summary(const Tree *tree, Transition frozen, MemoryContext context)
{
	Transition *summary = MemoryContextAlloc(context, sizeof(Transition));

	*summary = frozen_copy(tree->call, frozen, context);
	return summary;
}

static void
free_summary(void *owner, void *summary)
{
	frozen_free(((const Tree *) owner)->call, *(Transition *) summary);
	pfree(summary);
}

static void
encode_summary(void *owner, const void *summary, StringInfo out)
{
	const Transition *frozen = summary;

	bytes_put_uint(out, frozen->started << 1 | frozen->isnull);
	if (!frozen->isnull)
		value_encode(((const Tree *) owner)->codec, frozen->value, out);
}

static void *
decode_summary(void *owner, ByteReader *in, MemoryContext context)
{
	uint64 flags = bytes_get_uint(in);
	Transition frozen = {.isnull = flags & 1, .started = flags >> 1};

	if (!frozen.isnull)
		frozen.value = value_decode(((const Tree *) owner)->codec, in);
	return copy_summary(owner, frozen, context);
}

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
		sort->ssup_collation = tree->shape->types[argument->resno - 1].collation;
		sort->ssup_nulls_first = clause->nulls_first;
		sort->ssup_attno = argument->resno;
		PrepareSortSupportFromOrderingOp(clause->sortop, sort);
	}
}

static HeldShape *
make_shape(Tree *tree, const AccumulatorPlan *plan, RowListMethods order)
{
	HeldShape *shape = held_shape(ExecTypeFromTL(plan->aggref->args));
	RowListMethods *methods = palloc(sizeof(RowListMethods));

	*methods = order;
	if (plan->mergeable)
	{
		methods->free_summary = free_summary;
		methods->encode_summary = encode_summary;
		methods->decode_summary = decode_summary;
		shape->leaf_rows = shape->fanout = SUMMARIZED_ITEMS;
	}
	shape->methods = methods;
	shape->owner = tree;
	return shape;
}

static void
tree_prepare(Accumulator *acc)
{
	Aggref *aggref = acc->plan.aggref;
	Tree *tree = acc->private = palloc0(sizeof(Tree));

	tree->call = call_prepare(aggref, acc->plan.mergeable);
	tree->shape = make_shape(tree, &acc->plan, (RowListMethods){.compare = compare_ordinals});
	tree->hashed = make_shape(tree, &acc->plan, (RowListMethods){.rank = hash_inputs});
	tree->inputs = palloc(tree->shape->ncolumns * sizeof(NullableDatum));
	tree->least_height = INT_MAX;
	if (acc->plan.mergeable)
	{
		tree->codec = value_codec(tree->call->frozen_type);
		tree->least_height = aggref->aggfnoid < FirstGenbkiObjectId || tree->call->frozen_byval
								 ? 0
								 : LEAST_HEIGHT_FOR_LARGE;
	}

	/* An ordered-set aggregate does its own sorting. */
	if (!AGGKIND_IS_ORDERED_SET(aggref->aggkind))
		prepare_sorts(tree, aggref);
}

/* The index of the row that leaves, given its time and its note.  Its values are in the shape. */
static int64
find_leaving(const Tree *tree, const Inputs *inputs, const Held *place)
{
	const RowList *rows = &inputs->rows;
	int64 index = 0;

	if (!inputs->by_hash && rows_count(rows) > 0 && rows_at(rows, 0)->note != place->note)
		index = rows_find(rows, tree->shape, place);
	if (inputs->by_hash ? !rows_find_same(rows, tree->shape, place->time, &index)
						: index == rows_count(rows) || rows_at(rows, index)->note != place->note)
		count_underflow("an aggregate");
	return index;
}

static void
apply_row(const Accumulator *acc, const AccumulatorInput *input, int row)
{
	const Tree *tree = acc->private;
	const HeldShape *shape = tree->shape;
	Inputs *inputs = accumulator_state(acc, input, row);
	Held place = {0, rows_count(&inputs->rows)};
	Held *held;

	for (int i = 0; i < shape->ncolumns; i++)
	{
		shape->values[i] = input->values[i][row];
		shape->nulls[i] = input->nulls[i][row];
	}
	inputs->by_hash = input->events == NULL && acc->plan.retraction != RETRACT_NEVER;
	if (inputs->by_hash)
		place = (Held){held_hash(shape, shape->values, shape->nulls)};
	else if (input->events != NULL)
		place = (Held){input->events[row]->at.time, input->events[row]->at.ordinal};
	if (input->weights[row] < 0)
	{
		pfree(rows_take(&inputs->rows, find_leaving(tree, inputs, &place)));
		return;
	}
	held = held_create(shape, shape->values, shape->nulls, place.time, input->table->context);
	held->note = place.note;
	rows_place(&inputs->rows, held, inputs->by_hash ? tree->hashed : shape, input->table);
}

static void
tree_add(Accumulator *acc, const AccumulatorInput *input)
{
	for (int row = 0; row < input->nrows; row++)
		if (input->weights[row] != 0 && (input->filter == NULL || DatumGetBool(input->filter[row])))
			apply_row(acc, input, row);
}

static void
fold_row(void *arg, const Held *row)
{
	const Folding *folding = arg;
	const Tree *tree = folding->tree;

	for (int i = 0; i < tree->call->ninputs; i++)
		tree->inputs[i] = (NullableDatum){row->values[i], held_nulls(tree->shape, row)[i]};
	call_advance(tree->call, folding->live, tree->inputs);
}

static void fold_items(const Tree *tree, RowNode *node, Transition *live);

static void
summarize(const Tree *tree, RowNode *node)
{
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream partial", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(garbage);
	Transition live = call_start(tree->call);

	fold_items(tree, node, &live);
	node->summary = copy_summary(tree, call_freeze(tree->call, live), node->table->context);

	/* The nodes above have no summary either, so they are all saved again with it. */
	node->unsaved = true;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(garbage);
}

/* Take the rows below a node into a live state. */
static void
fold_items(const Tree *tree, RowNode *node, Transition *live)
{
	for (int i = 0; i < node->nitems; i++)
	{
		RowNode *child;
		bool was_loaded;

		if (node->height == 0)
		{
			fold_row(&(Folding){tree, live}, node_rows(node)[i]);
			continue;
		}
		was_loaded = node_branches(node)[i].node != NULL;
		if ((child = node_child(node, i))->height < tree->least_height)
			fold_items(tree, child, live);
		else
		{
			if (child->summary == NULL)
				summarize(tree, child);
			call_combine(tree->call, live, *(Transition *) child->summary);
		}
		if (!was_loaded && !cache_has_room(0))
			rows_unload_child(node, i);
	}
}

static int
compare_inputs(const Tree *tree, const Held *a, const Held *b)
{
	int order = 0;

	for (int i = 0; i < tree->nsorts && order == 0; i++)
	{
		int column = tree->sorts[i].ssup_attno - 1;

		order = ApplySortComparator(a->values[column], held_nulls(tree->shape, a)[column],
									b->values[column], held_nulls(tree->shape, b)[column],
									&tree->sorts[i]);
	}
	return order;
}

static int
compare_rows(const void *left, const void *right, void *tree)
{
	const Held *a = *(Held *const *) left;
	const Held *b = *(Held *const *) right;
	int order = compare_inputs(tree, a, b);

	if (order == 0)
		order = (a->time > b->time) - (a->time < b->time);
	return order != 0 ? order : compare_ordinals(tree, a, b);
}

static void
fold_sorted(Accumulator *acc, const RowList *list, Transition *live)
{
	Tree *tree = acc->private;
	Held **rows = MemoryContextAllocHuge(CurrentMemoryContext, rows_count(list) * sizeof(Held *));

	for (int64 i = 0; i < rows_count(list); i++)
		rows[i] = rows_at(list, i);
	qsort_interruptible(rows, rows_count(list), sizeof(Held *), compare_rows, tree);
	for (int64 i = 0; i < rows_count(list); i++)
		if (i == 0 || acc->plan.aggref->aggdistinct == NIL ||
			compare_inputs(tree, rows[i - 1], rows[i]) != 0)
			fold_row(&(Folding){tree, live}, rows[i]);
}

static Datum
tree_result(Accumulator *acc, void *state, bool *isnull)
{
	Tree *tree = acc->private;
	const RowList *list = &((const Inputs *) state)->rows;
	Transition live = call_start(tree->call);

	if (tree->nsorts > 0)
		fold_sorted(acc, list, &live);
	else if (list->is_single)
		fold_row(&(Folding){tree, &live}, list->only);
	else if (rows_count(list) > 0)
		fold_items(tree, list->root, &live);
	return call_finish(tree->call, live, isnull);
}

static void
tree_release(Accumulator *acc, void *state)
{
	rows_clear(&((Inputs *) state)->rows);
}

/* The shorter list moves into the longer. */
static void
tree_absorb(Accumulator *acc, void *state, void *other, StateTable *table)
{
	RowList *into = &((Inputs *) state)->rows;
	RowList *from = &((Inputs *) other)->rows;

	rows_put_longer_first(into, from);
	while (rows_count(from) > 0)
		rows_place(into, rows_take(from, 0), ((const Tree *) acc->private)->shape, table);
}

static void
tree_encode(Accumulator *acc, void *state, StringInfo out)
{
	const Tree *tree = acc->private;
	Inputs *inputs = state;

	bytes_put_uint(out, inputs->by_hash);
	rows_encode(&inputs->rows, inputs->by_hash ? tree->hashed : tree->shape, out);
}

static void
tree_decode(Accumulator *acc, void *state, ByteReader *in, StateTable *table)
{
	const Tree *tree = acc->private;
	Inputs *inputs = state;

	inputs->by_hash = bytes_get_uint(in) != 0;
	rows_decode(&inputs->rows, inputs->by_hash ? tree->hashed : tree->shape, in, table);
}

const AccumulatorKind tree_accumulator = {.tag = 10,
										  .size = sizeof(Inputs),
										  .needs_filter = true,
										  .result_can_fail = true,
										  .result_is_costly = true,
										  .prepare = tree_prepare,
										  .add = tree_add,
										  .result = tree_result,
										  .release = tree_release,
										  .encode = tree_encode,
										  .decode = tree_decode,
										  .absorb = tree_absorb};

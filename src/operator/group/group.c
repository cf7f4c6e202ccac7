/*
 * group.c
 *	  The state of one group of an aggregate.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "dataflow/reject.h"
#include "expr/attempt.h"
#include "operator/group/distinct_args.h"
#include "operator/group/group.h"
#include "plan/check.h"
#include "state/count.h"

/* Larger results are computed again rather than stored. */
#define MOST_STORED_BYTES 512

/* A batch on its way into its groups */
typedef struct Addition
{
	GroupShape *shape;
	const Batch *batch;
	StateTable *table;
	char *groups[BATCH_ROWS];
	int32 weights[BATCH_ROWS];
} Addition;

GroupShape *
group_shape(Operator *aggregate)
{
	const AggregateNode *plan = (const AggregateNode *) aggregate->node;
	GroupShape *shape = palloc0(sizeof(GroupShape));
	int count = shape->count = list_length(plan->items);

	shape->aggregate = aggregate;
	shape->drops_empty =
		plan->permanent == NIL && !viewdef_appends(aggregate->dataflow->plan->view);
	shape->size = MAXALIGN(offsetof(Group, result_nulls) + count);
	if (plan->node.retraction != RETRACT_NEVER)
	{
		shape->results_offset = shape->size;
		shape->size += count * (int) sizeof(Datum);
	}
	shape->results = key_columns(plan->node.columns, MATCH_IDENTICAL) + plan->nkeys;
	shape->accumulators = palloc0(count * sizeof(Accumulator));
	shape->items = palloc(count * sizeof(AggregateItem *));
	shape->codecs = palloc(count * sizeof(ValueCodec *));
	shape->depends_on_others = plan->panes;
	for (int i = 0; i < count; i++)
	{
		Accumulator *acc = &shape->accumulators[i];

		shape->items[i] = list_nth(plan->items, i);
		acc->plan = shape->items[i]->plan;
		acc->offset = shape->size;
		if (acc->plan.kind->prepare != NULL)
			acc->plan.kind->prepare(acc);
		if (acc->plan.distinct)
			shape->distincts = distinct_add_item(shape->distincts, aggregate, i);
		shape->size += MAXALIGN(acc->plan.kind->size);
		shape->add_can_fail |= acc->plan.kind->stage != NULL;
		shape->result_can_fail |= acc->plan.kind->result_can_fail;
		shape->result_is_costly |= acc->plan.kind->result_is_costly;
		shape->depends_on_others |= check_result_may_change(acc->plan.aggref);
		shape->codecs[i] = value_codec_for_state(acc->plan.aggref->aggtype);
	}
	return shape;
}

static AccumulatorInput
input_for(const Addition *addition, int index)
{
	const AggregateItem *item = addition->shape->items[index];
	const PlanNode *input = addition->shape->aggregate->node->input;
	const Batch *batch = addition->batch;

	return (AccumulatorInput){
		.nrows = batch->nrows,
		.groups = addition->groups,
		.weights = addition->weights,
		.events = input->positioned ? batch->events : NULL,
		.values = item->first_argument >= 0 ? batch->values + item->first_argument : NULL,
		.nulls = item->first_argument >= 0 ? batch->nulls + item->first_argument : NULL,
		.filter = item->filter >= 0 ? batch->values[item->filter] : NULL,
		.table = addition->table};
}

/*
 * Stage the row in every accumulator that can fail, and only then commit it.  Otherwise a
 * rejected row would count in some of its group's aggregates.
 */
static void
add_fallibly(void *arg, int row)
{
	const Addition *addition = arg;
	const GroupShape *shape = addition->shape;

	for (int commit = 0; commit <= 1; commit++)
		for (int i = 0; i < shape->count; i++)
		{
			Accumulator *acc = &shape->accumulators[i];
			AccumulatorInput input;

			if (acc->plan.kind->stage == NULL)
				continue;
			input = input_for(addition, i);
			(commit ? acc->plan.kind->commit : acc->plan.kind->stage)(acc, &input, row);
		}
}

static void
row_failed(void *arg, int row, const ErrorData *error)
{
	Addition *addition = arg;

	reject_row(addition->shape->aggregate, addition->batch, row, error);
	addition->weights[row] = 0;
}

/* Apply a batch, whose first columns are the keys, to a table of groups.  Sets each row's entry. */
void
group_add(GroupShape *shape, StateTable *table, const Batch *batch, StateEntry **entries)
{
	int32 **item_weights = shape->distincts != NIL ? palloc(shape->count * sizeof(int32 *)) : NULL;
	Addition addition;
	ListCell *cell;

	addition.shape = shape;
	addition.batch = batch;
	addition.table = table;
	state_touch(table, batch->values, batch->nulls, batch->nrows, entries);
	for (int row = 0; row < batch->nrows; row++)
	{
		Group *group = state_payload(table->state, entries[row]);

		if (unlikely(group->emitted == EMITTED_UNKNOWN))
			group_restore(shape, group, table->context);
		group->stale = true;
		addition.groups[row] = (char *) group;
		addition.weights[row] = batch->weights[row];
	}

	if (shape->add_can_fail)
		attempt_rows(batch->nrows, add_fallibly, row_failed, &addition);
	for (int row = 0; row < batch->nrows; row++)
		count_add_weight(&((Group *) addition.groups[row])->rows, addition.weights[row], "a group");
	foreach(cell, shape->distincts)
		distinct_weigh(lfirst(cell), table->section, batch, addition.weights, item_weights);
	for (int i = 0; i < shape->count; i++)
	{
		Accumulator *acc = &shape->accumulators[i];
		AccumulatorInput input = input_for(&addition, i);

		if (acc->plan.distinct)
			input.weights = item_weights[i];
		if (acc->plan.kind->add != NULL)
			acc->plan.kind->add(acc, &input);
	}

	/* Remove empty groups now, or one long step would hold one for every key that it has seen. */
	for (int row = 0; row < batch->nrows && shape->drops_empty; row++)
	{
		const Group *group = (Group *) addition.groups[row];

		if (batch->weights[row] < 0 && group->rows == 0 && group->emitted == EMITTED_NOTHING &&
			(entries[row]->flags & ENTRY_LIVE))
			state_remove(table, entries[row]);
	}
}

/* Drop the distinct values of the windows that end by a time. */
void
group_expire(GroupShape *shape, TimestampTz through)
{
	ListCell *cell;

	foreach(cell, shape->distincts)
		state_drop_tables(((const Distinct *) lfirst(cell))->state, through);
}

void
group_merge(GroupShape *shape, Group *group, const Group *later, MemoryContext context)
{
	group->rows += later->rows;
	group->lost |= later->lost;
	group->stale = true;
	for (Accumulator *acc = shape->accumulators; acc < shape->accumulators + shape->count; acc++)
		acc->plan.kind->merge(acc, (char *) group + acc->offset, (const char *) later + acc->offset,
							  context);
}

/* As group_merge(), for two groups of one table, of which the later is then only released */
void
group_absorb(GroupShape *shape, Group *group, Group *later, StateTable *table)
{
	group->rows += later->rows;
	group->lost |= later->lost;
	group->stale = true;
	for (Accumulator *acc = shape->accumulators; acc < shape->accumulators + shape->count; acc++)
		if (acc->plan.kind->absorb != NULL)
			acc->plan.kind->absorb(acc, (char *) group + acc->offset, (char *) later + acc->offset,
								   table);
		else
			acc->plan.kind->merge(acc, (char *) group + acc->offset, (char *) later + acc->offset,
								  table->context);
}

/* Two groups as a new one, in the current context */
Group *
group_combine(GroupShape *shape, const Group *earlier, const Group *later)
{
	Group *whole = palloc0(shape->size);

	group_merge(shape, whole, earlier, CurrentMemoryContext);
	group_merge(shape, whole, later, CurrentMemoryContext);
	return whole;
}

/* May raise an error.  The results last until the group changes. */
void
group_compute(GroupShape *shape, Group *group, Datum *values, bool *nulls)
{
	if (group->lost)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("the partial aggregates of a window could not be combined"));
	for (int i = 0; i < shape->count; i++)
	{
		Accumulator *acc = &shape->accumulators[i];

		values[i] = acc->plan.kind->result(acc, (char *) group + acc->offset, &nulls[i]);
	}
}

/* Are these the results that the group last emitted? */
bool
group_has_results(const GroupShape *shape, const Group *group, const Datum *values,
				  const bool *nulls)
{
	for (int i = 0; i < shape->count; i++)
		if (nulls[i] != group->result_nulls[i] ||
			(!nulls[i] &&
			 !key_equal(&shape->results[i], values[i], group_results(shape, group)[i])))
			return false;
	return true;
}

void
group_forget_results(const GroupShape *shape, Group *group)
{
	for (int i = 0; i < shape->count && group->emitted == EMITTED_ROW; i++)
		if (!shape->results[i].typbyval && !group->result_nulls[i])
			pfree(DatumGetPointer(group_results(shape, group)[i]));
	group->emitted = EMITTED_NOTHING;
}

void
group_keep_results(const GroupShape *shape, Group *group, const Datum *values, const bool *nulls,
				   MemoryContext context)
{
	for (int i = 0; i < shape->count; i++)
	{
		const KeyColumn *type = &shape->results[i];

		group->result_nulls[i] = nulls[i];
		group_results(shape, group)[i] =
			nulls[i] || type->typbyval ? values[i] : key_copy(type, values[i], context);
	}
	group->emitted = EMITTED_ROW;
}

/*
 * If a group's results were not stored, compute them from its accumulators, which are as they
 * were when the results were emitted.  Call this before changing those or retracting the row.
 */
void
group_restore(GroupShape *shape, Group *group, MemoryContext context)
{
	Datum *values;

	if (group->emitted != EMITTED_UNKNOWN)
		return;
	values = palloc(shape->count * sizeof(Datum));
	group_compute(shape, group, values, group->result_nulls);
	group_keep_results(shape, group, values, group->result_nulls, context);
}

static void
release_group(void *owner, void *payload)
{
	const GroupShape *shape = owner;

	group_forget_results(shape, payload);
	for (Accumulator *acc = shape->accumulators; acc < shape->accumulators + shape->count; acc++)
		if (acc->plan.kind->release != NULL)
			acc->plan.kind->release(acc, (char *) payload + acc->offset);
}

/* Can the results be left out of a group's record, and is that the cheaper way? */
static bool
is_worth_restoring(const GroupShape *shape, const Group *group)
{
	Size bytes = 0;

	if (group->stale || shape->depends_on_others)
		return false;
	for (int i = 0; i < shape->count && shape->result_is_costly; i++)
		if (!shape->results[i].typbyval && !group->result_nulls[i])
			bytes += datumGetSize(group_results(shape, group)[i], false, shape->results[i].typlen);
	return !shape->result_is_costly || bytes > MOST_STORED_BYTES;
}

static void
encode_group(void *owner, void *payload, StringInfo out)
{
	const GroupShape *shape = owner;
	const Group *group = payload;
	Emitted emitted = group->emitted == EMITTED_ROW && is_worth_restoring(shape, group)
						  ? EMITTED_UNKNOWN
						  : group->emitted;

	bytes_put_uint(out,
				   ((uint64) group->rows << 2 | emitted) << 2 | group->stale << 1 | group->lost);
	bytes_put_uint(out, shape->count << 1 | ItemPointerIsValid(&group->place));
	if (ItemPointerIsValid(&group->place))
	{
		bytes_put_uint(out, ItemPointerGetBlockNumber(&group->place));
		bytes_put_uint(out, ItemPointerGetOffsetNumber(&group->place));
	}
	for (int i = 0; i < shape->count; i++)
	{
		Accumulator *acc = &shape->accumulators[i];

		acc->plan.kind->encode(acc, (char *) payload + acc->offset, out);
		if (emitted == EMITTED_ROW)
			*bytes_extend(out, 1) = (char) group->result_nulls[i];
		if (emitted == EMITTED_ROW && !group->result_nulls[i])
			value_encode(shape->codecs[i], group_results(shape, group)[i], out);
	}
}

/* Aggregates that the view has gained since start empty.  A replay then computes their results. */
static void
decode_group(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	const GroupShape *shape = owner;
	Group *group = payload;
	uint64 header = bytes_get_uint(in);
	uint64 count = bytes_get_uint(in);

	if (count & 1)
	{
		BlockNumber block = (BlockNumber) bytes_get_uint(in);
		OffsetNumber offset = (OffsetNumber) bytes_get_uint(in);

		ItemPointerSet(&group->place, block, offset);
	}
	count >>= 1;
	group->lost = header & 1;
	group->stale = (header >> 1) & 1;
	group->emitted = (header >> 2) & 3;
	group->rows = (int64) (header >> 4);
	if (count > (uint64) shape->count ||
		(group->emitted != EMITTED_NOTHING && shape->results_offset == 0))
		bytes_corrupt();
	memset(group->result_nulls, true, shape->count);
	for (uint64 i = 0; i < count; i++)
	{
		Accumulator *acc = &shape->accumulators[i];

		acc->plan.kind->decode(acc, (char *) payload + acc->offset, in, table);
		if (group->emitted == EMITTED_ROW && !(group->result_nulls[i] = *bytes_take(in, 1) != 0))
			group_results(shape, group)[i] =
				key_copy(&shape->results[i], value_decode(shape->codecs[i], in), table->context);
	}
}

const PayloadMethods group_methods = {release_group, encode_group, decode_group};

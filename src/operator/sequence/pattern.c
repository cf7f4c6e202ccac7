/*
 * pattern.c
 *	  MATCH_RECOGNIZE.
 *
 * Rows come in order, stragglers aside, and never leave.  A partition holds its
 * partial matches and the rows that they span.  A batch is first matched, and
 * then the matches that it has decided are measured and emitted: nothing may be
 * emitted within the subtransaction that guards users' expressions.
 *
 * A deadline is applied by the first row or tick that passes it, whichever comes
 * first, and to the same effect.  Once it has been, a straggler that it would have
 * covered is late.  So the output is always that for the rows that have counted.
 *
 * A partition with nothing left but the time that it has reached is forgotten
 * after the view's grace, which is why a straggler any older than that is late.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "dataflow/reject.h"
#include "expr/attempt.h"
#include "operator/sequence/pattern.h"

static void
prepare(Pattern *self)
{
	if (self->evaluator != NULL && self->step == self->base.dataflow->step)
		return;
	self->evaluator = evaluator_create(&self->base, self->shape);
	self->step = self->base.dataflow->step;
}

/* The last time that a row of the partition's earliest partial match may have */
static inline TimestampTz
first_deadline(const Pattern *self, const Partition *partition)
{
	if (self->plan->within == 0 || partition->threads.count == 0)
		return TIME_MAX;
	return queue_at(&partition->rows, partition->threads.items->mapping.start)->time +
		   self->plan->within;
}

/* When the partition can be forgotten.  PREV and MATCH_NUMBER need it for good. */
static inline TimestampTz
expiry(const Pattern *self, const Partition *partition)
{
	if (queue_is_empty(&partition->rows))
		return TIME_MIN;
	if (partition->threads.count > 0 || self->plan->back > 0 || self->plan->numbered)
		return TIME_MAX;
	return zone_instant(self->plan->time.zone, partition->reached) +
		   self->base.dataflow->plan->view->options.grace + 1;
}

static inline void
set_timer(Pattern *self, StateEntry *entry)
{
	Partition *partition = state_payload(self->state, entry);
	TimestampTz deadline = zone_instant(self->plan->time.zone, first_deadline(self, partition));

	timer_set(self->state, entry, Min(deadline, expiry(self, partition)));
}

/* The last row stays, to tell which stragglers are behind it. */
static inline void
drop_rows(const Pattern *self, Partition *partition)
{
	Queue *rows = &partition->rows;
	int64 first =
		partition->threads.count > 0 ? partition->threads.items->mapping.start : rows->next;

	if (!partition->pinned)
		queue_drop(rows, Min(first - self->plan->back, rows->next - 1));
}

static void
drop_attempts_before(Threads *threads, int64 row)
{
	int count = 0;

	while (count < threads->count && threads->items[count].mapping.start < row)
		count++;
	threads_drop(threads, count);
}

/*
 * The row at which matching resumes.  Unless that is after the match's first row, the match
 * is stuck and measure_row() raises an error.
 */
static int64
skip_target(const PatternNode *plan, const Mapping *mapping)
{
	if (plan->skip == SKIP_TO_NEXT || mapping->last == NULL)
		return mapping->start + 1;
	if (plan->skip == SKIP_PAST_LAST)
		return mapping->end;
	return plan->skip == SKIP_TO_FIRST ? mapping_first(mapping, plan->skip_variable, 0)
									   : mapping_last(mapping, plan->skip_variable, 0);
}

/* The partition's first thread has won. */
static void
decide_match(Pattern *self, Partition *partition)
{
	Mapping mapping = partition->threads.items->mapping;
	int64 target = skip_target(self->plan, &mapping);
	Match *match = palloc(sizeof(Match));

	*match = (Match){partition, mapping, ++partition->matches, target <= mapping.start};
	self->decided = lappend(self->decided, match);
	run_share(mapping.last);
	partition->pinned = true;
	drop_attempts_before(&partition->threads, Max(target, mapping.start + 1));
}

/* Accept or drop the leading threads, given that no row is still to come before a time. */
static inline void
decide(Pattern *self, Partition *partition, TimestampTz time)
{
	while (partition->threads.count > 0)
	{
		const Thread *thread = partition->threads.items;
		TimestampTz deadline = first_deadline(self, partition);

		if (thread->position == ACCEPT)
			decide_match(self, partition);
		else if (deadline < time)
		{
			partition->reached = Max(partition->reached, deadline + 1);
			threads_drop(&partition->threads, 1);
		}
		else
			break;
	}
}

static bool
test_row(void *arg, const Mapping *mapping)
{
	Pattern *self = arg;
	MemoryContext caller = MemoryContextSwitchTo(self->garbage);
	bool holds;

	self->scene.running = mapping;
	holds = evaluator_test(self->evaluator, &self->scene);
	MemoryContextSwitchTo(caller);
	if (!self->garbage->isReset)
		MemoryContextReset(self->garbage);
	return holds;
}

static bool
is_late(const Pattern *self, const Partition *partition, const Held *row)
{
	const Dataflow *dataflow = self->base.dataflow;
	const Queue *rows = &partition->rows;

	if (zone_instant(self->plan->time.zone, row->time) <
		dataflow_forgotten(dataflow, dataflow->clock))
		return true;
	if (queue_is_empty(rows) || row->time > partition->reached)
		return false;
	return row->time < partition->reached ||
		   row_order_compare_held(self->order, self->shape, row, queue_at(rows, rows->next - 1)) <
			   0;
}

static void
match_row(void *arg, int row)
{
	Pattern *self = arg;
	Partition *partition = state_payload(self->state, self->entries[row]);
	MemoryContext context = self->table->context;
	TimestampTz time = batch_time(self->input, self->plan->time, row);
	const Threads *threads = &partition->threads;

	self->newest = NULL; /* in case of an error */
	self->newest = held_from_batch(self->shape, self->input, row, time, context);
	if ((self->late[row] = is_late(self, partition, self->newest)))
	{
		pfree(self->newest);
		return;
	}
	decide(self, partition, time);

	self->scene.rows = &partition->rows;
	self->scene.newest = self->newest;
	matcher_step(self->matcher, &partition->threads, partition->rows.next, context);
	queue_insert(&partition->rows, self->newest, self->shape, self->table);
	partition->reached = time;
	if (threads->count > 0 && partition->rows.next - threads->items->mapping.start > MAX_MATCH_ROWS)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("a partial match of MATCH_RECOGNIZE spans more than %d rows", MAX_MATCH_ROWS),
			errhint("Bound the pattern with WITHIN, or filter the input."));
	decide(self, partition, time);
	drop_rows(self, partition);
}

static void
match_failed(void *arg, int row, const ErrorData *error)
{
	Pattern *self = arg;

	if (self->newest != NULL)
		pfree(self->newest);
	self->late[row] = false;
	MemoryContextReset(self->garbage);
	reject_row(&self->base, self->input, row, error);
}

static void
emit_decided(Pattern *self)
{
	ListCell *cell;

	if (self->decided == NIL)
		return;
	prepare(self);
	pattern_emit(self, self->decided);
	foreach(cell, self->decided)
	{
		Match *match = lfirst(cell);

		run_release(match->mapping.last);
		match->partition->pinned = false;
		drop_rows(self, match->partition);
	}
	list_free_deep(self->decided);
	self->decided = NIL;
}

static void
pattern_push(Operator *base, const Batch *batch)
{
	Pattern *self = (Pattern *) base;

	prepare(self);
	self->input = batch;
	state_touch_columns(self->table, batch->values, batch->nulls, self->plan->partition,
						batch->nrows, self->entries);
	attempt_rows_if(self->plan->can_fail, batch->nrows, match_row, match_failed, self);
	for (int row = 0; row < batch->nrows; row++)
	{
		if (self->late[row])
			reject_late_row(base, batch, row);
		set_timer(self, self->entries[row]);
	}
	emit_decided(self);
}

static void
meet_deadline(Pattern *self, StateEntry *entry, TimestampTz now)
{
	Partition *partition = state_payload(self->state, entry);
	Timestamp to_come = zone_local(self->plan->time.zone, now + 1);

	if (first_deadline(self, partition) < to_come)
	{
		decide(self, partition, to_come);
		drop_rows(self, partition);
	}
	if (expiry(self, partition) > now)
	{
		set_timer(self, entry);
		return;
	}
	if (partition->pinned)
		emit_decided(self);
	state_remove(self->table, entry);
}

static void
pattern_tick(Operator *base, TimestampTz now)
{
	Pattern *self = (Pattern *) base;
	StateCursor cursor;

	/* A deadline applied now would make the same transaction's later stragglers late. */
	if (base->dataflow->straggling)
		return;
	for (timers_open(&cursor, self->state, now); operator_next(base, &cursor);)
	{
		for (int i = 0; i < cursor.count; i++)
			meet_deadline(self, cursor.entries[i], now);
		emit_decided(self);
	}
}

static TimestampTz
pattern_due(Operator *base)
{
	return timers_next(((Pattern *) base)->state);
}

static void
release_partition(void *owner, void *payload)
{
	Partition *partition = payload;

	threads_release(&partition->threads);
	rows_clear(&partition->rows.rows);
}

static void
encode_partition(void *owner, void *payload, StringInfo out)
{
	Partition *partition = payload;

	bytes_put_int(out, partition->reached);
	bytes_put_uint(out, partition->matches);
	queue_encode(&partition->rows, ((Pattern *) owner)->shape, out);
	threads_encode(&partition->threads, out);
}

static void
decode_partition(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	const Pattern *self = owner;
	Partition *partition = payload;

	partition->reached = bytes_get_int(in);
	partition->matches = (int64) bytes_get_uint(in);
	queue_decode(&partition->rows, self->shape, in, table);
	threads_decode(&partition->threads, self->plan->rules.automaton, in, table->context);
}

static const PayloadMethods partition_methods = {release_partition, encode_partition,
												 decode_partition};

static const OperatorMethods pattern_methods = {
	.push = pattern_push, .tick = pattern_tick, .due = pattern_due};

Operator *
pattern_create(Dataflow *dataflow, const PlanNode *node)
{
	Pattern *self = (Pattern *) operator_create(dataflow, node, &pattern_methods, sizeof(Pattern));
	const PatternNode *plan = (const PatternNode *) node;
	TupleDesc input = node->input->columns;

	self->plan = plan;
	self->shape = held_shape(input);
	self->order = row_order_create(input, plan->keys, plan->nkeys);
	self->matcher = matcher_create(&plan->rules, test_row, self);
	self->garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream pattern", ALLOCSET_DEFAULT_SIZES);
	self->results =
		AllocSetContextCreate(CurrentMemoryContext, "stream matches", ALLOCSET_DEFAULT_SIZES);
	self->output = batch_create_full(node->columns->natts);
	self->values = palloc(node->columns->natts * sizeof(Datum));
	self->nulls = palloc(node->columns->natts * sizeof(bool));

	self->state = state_create(node_partition_columns(node), MATCH_EQUAL, sizeof(Partition),
							   &partition_methods, self, false);
	timers_create(self->state);
	operator_keep(&self->base, self->state, 0, NO_INPUT);
	operator_shard_by_partition(&self->base, self->state);
	self->table = state_table(self->state, NO_SECTION, true);
	return &self->base;
}

/*
 * hash_join.c
 *	  What all joins share: keeping both inputs, and finding a row's matches.
 *
 * A row that comes or goes meets the other input as it then is, so the changes add up to the
 * join's, in whatever order the inputs are pushed.  A match is known by its index in its
 * group, which stays the same if the group is evicted in the middle of a large fan-out.
 *
 * A pair for which the condition fails with an error is no match.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "dataflow/reject.h"
#include "dataflow/spool.h"
#include "expr/attempt.h"
#include "expr/prepare.h"
#include "operator/join/hash_join.h"
#include "state/cache.h"

/* In place of an index: the row has no more matches */
#define NO_MORE (-1)

/* Pairs that wait for the condition, so that one subtransaction serves many */
typedef struct Candidates
{
	uint64 step; /* for which the condition was prepared */
	ExprContext *context;
	ExprState *condition;

	int64 matches; /* that the current row has had so far */
	int count;
	int rows[BATCH_ROWS];
	int64 indexes[BATCH_ROWS];
	bool passed[BATCH_ROWS];
} Candidates;

typedef struct Spooling
{
	Spool *spool;
	TimestampTz section;
} Spooling;

static int
first_column(const HashJoiner *self, int input)
{
	return input == LEFT ? 0 : self->arrangements[LEFT]->shape->ncolumns;
}

/* These two fill one input's part of the pair.  A NULL row makes it all NULL. */
void
hash_join_load_row(HashJoiner *self, int row)
{
	int first = first_column(self, self->base.sender);

	batch_get_row(self->batch, row, self->arrangements[self->base.sender]->shape->ncolumns,
				  self->values + first, self->nulls + first);
}

void
hash_join_load(HashJoiner *self, int input, const Held *row)
{
	held_load(self->arrangements[input]->shape, row, self->values + first_column(self, input),
			  self->nulls + first_column(self, input));
}

/* A row whose key has a NULL matches nothing. */
static bool
has_key(const HashJoiner *self, int row)
{
	for (int i = 0; i < self->plan->nkeys; i++)
		if (self->batch->nulls[self->plan->keys[i].columns[self->base.sender]][row])
			return false;
	return true;
}

/* Could a row that matches nothing be in the result, and might no replay of its input bring it? */
static bool
needs_keyless_rows(const HashJoiner *self, int input)
{
	JoinKind kind = self->plan->kind;

	return (kind == JOINS_FULL || (input == LEFT && kind != JOINS_INNER && kind != JOINS_SEMI)) &&
		   !self->base.dataflow->plan->replayed_if_kept[plan_input(self->base.node, input)->number];
}

/* Apply a row of the batch to its own input's arrangement. */
void
hash_join_store(HashJoiner *self, int row, int64 matches)
{
	int input = self->base.sender;
	Held *gone;

	if (!has_key(self, row) && !needs_keyless_rows(self, input))
		return;
	gone = arrangement_change(self->arrangements[input], self->tables[input], self->own[row],
							  self->batch, row, matches);
	if (gone != NULL)
		self->gone = lappend(self->gone, gone);
}

/* One of a row's matches gains it or loses it.  Returns how many that then has. */
int64
hash_join_count_match(HashJoiner *self, int row, int64 index)
{
	return arrangement_count_match(self->tables[!self->base.sender], self->others[row], index,
								   self->batch->weights[row]);
}

void
hash_join_emit(HashJoiner *self, int64 copies)
{
	operator_emit_copies(&self->base, self->output, self->values, self->nulls, copies);
}

static void
send_output(HashJoiner *self)
{
	ListCell *cell;

	operator_emit_rest(&self->base, self->output);
	foreach(cell, self->gone)
		pfree(lfirst(cell));
	self->gone = NIL;
	MemoryContextReset(self->base.scratch);
}

static void
find_groups(HashJoiner *self)
{
	int input = self->base.sender;

	for (int i = LEFT; i <= RIGHT; i++)
		self->tables[i] = state_table(self->arrangements[i]->state, self->output->section, true);
	arrangement_touch(self->arrangements[input], self->tables[input], self->batch, self->own);
	arrangement_probe(self->arrangements[!input], self->tables[!input], self->batch, self->others);
}

/*
 * If the output is nearly full or much has been fetched, emit and make room.  Call it between
 * pairs.
 */
void
hash_join_make_room(HashJoiner *self)
{
	uint64 generation;

	CHECK_FOR_INTERRUPTS();
	if (self->output->nrows <= BATCH_ROWS - 4 &&
		self->base.scratch->mem_allocated <= CACHE_STRIDE &&
		!cache_is_due(self->tables[!self->base.sender]))
		return;
	send_output(self);
	generation = self->base.user.generation;
	operator_make_room(&self->base);
	if (self->base.user.generation != generation)
		find_groups(self);
}

void
hash_join_begin(HashJoiner *self, const Batch *batch)
{
	self->batch = batch;
	self->output->section = self->base.node->sectioned ? batch->section : NO_SECTION;
	find_groups(self);
}

void
hash_join_end(HashJoiner *self)
{
	send_output(self);
	arrangement_tidy(self->tables[self->base.sender], self->own, self->batch->nrows);
}

static const Held *
candidate_row(const HashJoiner *self, int index)
{
	return rows_at(self->others[self->candidates->rows[index]], self->candidates->indexes[index]);
}

static void
test_candidate(void *arg, int index)
{
	HashJoiner *self = arg;
	Candidates *candidates = self->candidates;
	TupleTableSlot *slot = candidates->context->ecxt_scantuple;
	bool isnull;

	candidates->passed[index] = false;
	if (candidates->indexes[index] == NO_MORE)
		return;
	hash_join_load_row(self, candidates->rows[index]);
	hash_join_load(self, !self->base.sender, candidate_row(self, index));
	memcpy(slot->tts_values, self->values, self->plan->pair->natts * sizeof(Datum));
	memcpy(slot->tts_isnull, self->nulls, self->plan->pair->natts * sizeof(bool));
	candidates->passed[index] =
		DatumGetBool(ExecEvalExpr(candidates->condition, candidates->context, &isnull)) && !isnull;
}

static void
candidate_failed(void *arg, int index, const ErrorData *error)
{
	HashJoiner *self = arg;

	reject_suspect(&self->base, self->plan->pair, self->values, self->nulls,
				   self->batch->weights[self->candidates->rows[index]] *
					   arranged_copies(candidate_row(self, index)),
				   error);
}

static void
visit(HashJoiner *self, int row, int64 index, const HashJoinMethods *methods)
{
	Candidates *candidates = self->candidates;

	hash_join_make_room(self);
	if (index != NO_MORE)
	{
		candidates->matches += arranged_copies(rows_at(self->others[row], index));
		methods->pair(self, row, index);
	}
	else
	{
		methods->done(self, row, candidates->matches);
		hash_join_store(self, row, candidates->matches);
		candidates->matches = 0;
	}
}

static void
test_candidates(HashJoiner *self, const HashJoinMethods *methods)
{
	Candidates *candidates = self->candidates;

	if (candidates->step != self->base.dataflow->step)
	{
		candidates->context = prepare_context(self->plan->pair, self->base.scratch);
		candidates->condition = prepare_expression(self->plan->condition);
		candidates->step = self->base.dataflow->step;
	}
	attempt_rows_if(self->plan->can_fail, candidates->count, test_candidate, candidate_failed,
					self);
	for (int i = 0; i < candidates->count; i++)
		if (candidates->indexes[i] == NO_MORE || candidates->passed[i])
			visit(self, candidates->rows[i], candidates->indexes[i], methods);
	candidates->count = 0;
	hash_join_make_room(self);
}

static inline void
offer(HashJoiner *self, int row, int64 index, const HashJoinMethods *methods)
{
	Candidates *candidates = self->candidates;

	if (self->plan->condition == NULL)
	{
		visit(self, row, index, methods);
		return;
	}

	/* Fetch the match now, so that wide rows end the round early. */
	if (index != NO_MORE)
		rows_at(self->others[row], index);
	candidates->rows[candidates->count] = row;
	candidates->indexes[candidates->count++] = index;
	if (candidates->count == BATCH_ROWS || cache_is_due(self->tables[!self->base.sender]))
		test_candidates(self, methods);
}

/* Take a whole batch: match each row, and apply it to its own input's arrangement. */
void
hash_join_all(HashJoiner *self, const Batch *batch, const HashJoinMethods *methods)
{
	hash_join_begin(self, batch);
	for (int row = 0; row < batch->nrows; row++)
	{
		for (int64 index = 0, count = hash_join_count_others(self, row); index < count; index++)
			offer(self, row, index, methods);
		offer(self, row, NO_MORE, methods);
	}
	if (self->candidates->count > 0)
		test_candidates(self, methods);
	hash_join_end(self);
}

void
hash_join_advance(Operator *base, Watermark mark)
{
	for (int input = LEFT; input <= RIGHT; input++)
		state_drop_tables(((HashJoiner *) base)->arrangements[input]->state, mark.expired);
}

static void
spool_row(void *arg, const Held *row)
{
	const Spooling *spooling = arg;

	spool_add(spooling->spool, row->values, held_nulls(spool_shape(spooling->spool), row),
			  spooling->section, arranged_copies(row));
}

/* Move all of an input's rows to a Spool, each with its section and its copies. */
static void
take_out(HashJoiner *self, int input, Spool *spool)
{
	State *state = self->arrangements[input]->state;
	StateCursor cursor;

	for (state_open_scan(&cursor, state, TIME_MIN, NO_SECTION);
		 operator_next(&self->base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
			rows_visit(state_payload(state, cursor.entries[i]), spool_row,
					   &(Spooling){spool, cursor.table->section});
	state_drop_tables(state, NO_SECTION);
}

static void
push_again(HashJoiner *self, int input, Batch *batch)
{
	self->base.sender = input;
	if (batch->nrows > 0)
		self->base.methods->push(&self->base, batch);
	batch->nrows = 0;
	operator_make_room(&self->base);
}

static void
put_back(HashJoiner *self, int input, Spool *spool, Batch *batch)
{
	const HeldShape *shape = spool_shape(spool);
	Held **rows;
	int count;

	while ((count = spool_next(spool, BATCH_ROWS, &rows)) > 0)
	{
		for (int i = 0; i < count; i++)
			for (int64 left = rows[i]->note; left > 0; left--)
			{
				if (batch->nrows == BATCH_ROWS || batch->section != rows[i]->time)
					push_again(self, input, batch);
				batch->section = rows[i]->time;
				batch_append(batch, shape->ncolumns, rows[i]->values, held_nulls(shape, rows[i]),
							 1);
			}
		push_again(self, input, batch);
	}
	spool_clear(spool);
}

/*
 * Take the rows that the join has kept as if they were new.  That emits their result, and puts
 * their counts of matches right for an input that has been emptied.
 */
void
hash_join_replay(Operator *base)
{
	MemoryContext context =
		AllocSetContextCreate(base->context, "stream join replay", ALLOCSET_DEFAULT_SIZES);
	Spool *spools[2];
	Batch *batches[2];

	MemoryContextSwitchTo(context);
	for (int input = LEFT; input <= RIGHT; input++)
	{
		spools[input] = spool_create(plan_input(base->node, input)->columns, false, NULL, 0);
		batches[input] = batch_create_full(plan_input(base->node, input)->columns->natts);
	}
	MemoryContextSwitchTo(base->scratch);
	for (int input = LEFT; input <= RIGHT; input++)
		take_out((HashJoiner *) base, input, spools[input]);
	for (int input = RIGHT; input >= LEFT; input--)
		put_back((HashJoiner *) base, input, spools[input], batches[input]);
	MemoryContextDelete(context);
}

HashJoiner *
hash_join_create(Dataflow *dataflow, const PlanNode *node, const OperatorMethods *methods)
{
	HashJoiner *self = (HashJoiner *) operator_create(dataflow, node, methods, sizeof(HashJoiner));
	TupleDesc columns[] = {plan_input(node, LEFT)->columns, plan_input(node, RIGHT)->columns};

	self->plan = (const JoinNode *) node;
	for (int input = LEFT; input <= RIGHT; input++)
	{
		self->arrangements[input] =
			arrangement_create(columns, input, self->plan->keys, self->plan->nkeys,
							   plan_input(node, input)->retraction == RETRACT_NEVER);
		operator_keep(&self->base, self->arrangements[input]->state, input, input);
		self->base.sharding[input] = arrangement_sharding(self->arrangements[input]);
	}
	self->candidates = palloc0(sizeof(Candidates));
	self->values = palloc0((self->plan->pair->natts + 1) * sizeof(Datum));
	self->nulls = palloc0((self->plan->pair->natts + 1) * sizeof(bool));
	self->output = batch_create_full(node->columns->natts);
	return self;
}

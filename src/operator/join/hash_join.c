/*
 * hash_join.c
 *	  What all joins share: keeping both inputs, and finding a row's matches.
 *
 * A row that comes or goes meets the other input as it then is, so the changes
 * add up to the join's, in whatever order the inputs are pushed.  Nothing is
 * stored: loading replays both inputs.
 *
 * A pair for which the condition fails with an error is no match.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "dataflow/reject.h"
#include "expr/attempt.h"
#include "expr/prepare.h"
#include "operator/join/hash_join.h"

/* Pairs that wait for the condition, so that one subtransaction serves many */
typedef struct Candidates
{
	uint64 step; /* for which the condition was prepared */
	ExprContext *context;
	ExprState *condition;

	const Batch *batch;
	int64 matches; /* that the current row has had so far */
	int count;
	int rows[BATCH_ROWS];
	ArrangedRow *others[BATCH_ROWS]; /* NULL after a row's last */
	bool passed[BATCH_ROWS];
} Candidates;

static int
first_column(const HashJoiner *self, int input)
{
	return input == LEFT ? 0 : self->format->codecs[LEFT]->ncolumns;
}

/* These two fill one input's part of the pair.  A NULL row makes it all NULL. */
void
hash_join_load_row(HashJoiner *self, const Batch *batch, int row)
{
	int first = first_column(self, self->base.sender);

	batch_get_row(batch, row, self->format->codecs[self->base.sender]->ncolumns,
				  self->values + first, self->nulls + first);
}

void
hash_join_load(HashJoiner *self, int input, const ArrangedRow *row)
{
	const RowCodec *codec = self->format->codecs[input];
	int first = first_column(self, input);
	const char *data;

	if (row == NULL)
	{
		memset(self->nulls + first, true, codec->ncolumns);
		return;
	}

	/* The rest of the batch may remove the row before the output is sent. */
	data = input == self->base.sender ? memcpy(palloc(row->size), row->data, row->size) : row->data;
	row_decode(codec, &(ByteReader){data, data + row->size}, self->values + first,
			   self->nulls + first);
}

/* Apply a row of the batch to its own input's arrangement. */
void
hash_join_store(HashJoiner *self, int row, int64 matches)
{
	const ArrangementProbe *probe = &self->probes[row];
	int input = self->base.sender;
	int first = first_column(self, input);

	if (probe->batch == NULL)
		return;
	hash_join_load_row(self, probe->batch, row);
	self->encoded.len = 0;
	row_encode(self->format->codecs[input], self->values + first, self->nulls + first,
			   &self->encoded);
	arrangement_change(self->arrangements[input], probe, &self->encoded, matches);
}

void
hash_join_emit(HashJoiner *self, int64 copies)
{
	/* On loading, the operators above already have the rows that never leave. */
	if (!self->base.dataflow->replaying || self->base.node->retraction != RETRACT_NEVER)
		operator_emit_copies(&self->base, self->output, self->values, self->nulls, copies);
}

static void
send_output(HashJoiner *self)
{
	operator_emit_rest(&self->base, self->output);
	MemoryContextReset(self->base.scratch);
}

/*
 * Emit the output if it is nearly full.  That frees what hash_join_load() has decoded, so
 * call this only between pairs.
 */
void
hash_join_make_room(HashJoiner *self)
{
	CHECK_FOR_INTERRUPTS();
	if (self->output->nrows > BATCH_ROWS - 4 ||
		self->base.scratch->mem_allocated > ALLOCSET_DEFAULT_MAXSIZE)
		send_output(self);
}

void
hash_join_begin(HashJoiner *self, const Batch *batch)
{
	StateTable *table =
		state_table(self->sections, self->base.node->sectioned ? batch->section : NO_SECTION, true);

	self->output->section = table->section;
	self->arrangements = state_payload(self->sections, state_touch_row(table, NULL, NULL));
	for (int input = LEFT; input <= RIGHT; input++)
		if (self->arrangements[input] == NULL)
			self->arrangements[input] = arrangement_create(
				self->format, input,
				plan_input(self->base.node, input)->retraction == RETRACT_NEVER, table->context);

	for (int row = 0; row < batch->nrows; row++)
	{
		ArrangementProbe *probe = &self->probes[row];

		*probe = (ArrangementProbe){batch, self->base.sender, row};
		if (!arrangement_hash(self->format, probe))
			probe->batch = NULL;
		arrangement_prefetch(self->arrangements[LEFT], probe->hash);
		arrangement_prefetch(self->arrangements[RIGHT], probe->hash);
	}
	for (int row = 0; row < batch->nrows; row++)
		for (int input = LEFT; input <= RIGHT; input++)
			arrangement_prefetch_row(self->arrangements[input], self->probes[row].hash);
}

static void
test_candidate(void *arg, int index)
{
	HashJoiner *self = arg;
	Candidates *candidates = self->candidates;
	TupleTableSlot *slot = candidates->context->ecxt_scantuple;
	bool isnull;

	candidates->passed[index] = false;
	if (candidates->others[index] == NULL)
		return;
	hash_join_load_row(self, candidates->batch, candidates->rows[index]);
	hash_join_load(self, !self->base.sender, candidates->others[index]);
	memcpy(slot->tts_values, self->values, self->plan->pair->natts * sizeof(Datum));
	memcpy(slot->tts_isnull, self->nulls, self->plan->pair->natts * sizeof(bool));
	candidates->passed[index] =
		DatumGetBool(ExecEvalExpr(candidates->condition, candidates->context, &isnull)) && !isnull;
}

static void
candidate_failed(void *arg, int index, const ErrorData *error)
{
	HashJoiner *self = arg;
	const Candidates *candidates = self->candidates;

	reject_suspect(&self->base, self->plan->pair, self->values, self->nulls,
				   (int64) candidates->batch->weights[candidates->rows[index]] *
					   candidates->others[index]->count,
				   error);
}

static void
visit(HashJoiner *self, int row, ArrangedRow *other, const HashJoinMethods *methods)
{
	Candidates *candidates = self->candidates;

	hash_join_make_room(self);
	if (other != NULL)
	{
		candidates->matches += other->count;
		methods->pair(self, candidates->batch, row, other);
	}
	else
	{
		methods->done(self, candidates->batch, row, candidates->matches);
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
		if (candidates->others[i] == NULL || candidates->passed[i])
			visit(self, candidates->rows[i], candidates->others[i], methods);
	candidates->count = 0;
	hash_join_make_room(self);
}

static inline void
offer(HashJoiner *self, int row, ArrangedRow *other, const HashJoinMethods *methods)
{
	Candidates *candidates = self->candidates;

	if (self->plan->condition == NULL)
	{
		visit(self, row, other, methods);
		return;
	}
	candidates->rows[candidates->count] = row;
	candidates->others[candidates->count++] = other;
	if (candidates->count == BATCH_ROWS)
		test_candidates(self, methods);
}

/* Take a whole batch: match each row, and apply it to its own input's arrangement. */
void
hash_join_all(HashJoiner *self, const Batch *batch, const HashJoinMethods *methods)
{
	hash_join_begin(self, batch);
	self->candidates->batch = batch;
	for (int row = 0; row < batch->nrows; row++)
	{
		const ArrangementProbe *probe = &self->probes[row];
		ArrangedRow *other = probe->batch != NULL
								 ? arrangement_group(self->arrangements[!probe->input], probe)
								 : NULL;

		for (; other != NULL; other = other->next)
			offer(self, row, other, methods);
		offer(self, row, NULL, methods);
	}
	if (self->candidates->count > 0)
		test_candidates(self, methods);
	send_output(self);
}

void
hash_join_advance(Operator *base, TimestampTz clock)
{
	state_drop_tables(((HashJoiner *) base)->sections, dataflow_expired(base->dataflow, clock));
}

static ArrangementFormat *
format_for(const JoinNode *plan)
{
	ArrangementFormat *format =
		arrangement_format(plan_input(&plan->node, LEFT)->columns,
						   plan_input(&plan->node, RIGHT)->columns, plan->nkeys);

	for (int i = 0; i < plan->nkeys; i++)
		arrangement_set_key(format, i, plan->keys[i].columns, plan->keys[i].opno,
							plan->keys[i].collation);
	return format;
}

HashJoiner *
hash_join_create(Dataflow *dataflow, const PlanNode *node, const OperatorMethods *methods)
{
	HashJoiner *self = (HashJoiner *) operator_create(dataflow, node, methods, sizeof(HashJoiner));

	self->plan = (const JoinNode *) node;
	self->format = format_for(self->plan);
	self->sections = state_create(CreateTemplateTupleDesc(0), MATCH_IDENTICAL,
								  2 * sizeof(Arrangement *), NULL, NULL, false);
	self->candidates = palloc0(sizeof(Candidates));
	self->values = palloc0((self->plan->pair->natts + 1) * sizeof(Datum));
	self->nulls = palloc0((self->plan->pair->natts + 1) * sizeof(bool));
	initStringInfo(&self->encoded);
	self->output = batch_create_full(node->columns->natts);
	return self;
}

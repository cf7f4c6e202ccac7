/*
 * memoize.c
 *	  Evaluating a costly expression once for inputs that come again and again.
 *
 * Events repeat their URLs, names and timestamps.  So an expression's results are kept by
 * the bytes of the columns that it reads, for as long as looking them up is quicker than
 * evaluating.  Both are timed, on a sample of the rows.  When it does not pay the results
 * are dropped, and there is another trial after a rest that doubles each time.
 *
 * No result outlasts its step.  Even an immutable function may depend on the catalog,
 * as to_tsvector does on a configuration, and an idle view should hold no memory.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "portability/instr_time.h"
#include "utils/memutils.h"

#include "expr/memoize.h"
#include "plan/check.h"
#include "plan/expr.h"
#include "settings.h"
#include "state/state.h"

/* A view whose batches are smaller spends its time on other things. */
#define MIN_BATCH_ROWS 64

#define TRIAL_ROWS 16384
#define MAX_REST_ROWS (256 * TRIAL_ROWS)

/* A prime, so as not to fall in step with the input */
#define ROWS_PER_SAMPLE 61

/* All of a step's results together take no more than this part of stream.state_memory. */
#define STATE_MEMORY_DIVISOR 8

typedef struct Kept
{
	Datum value;
	bool isnull;
} Kept;

/* Times in seconds, of the sampled rows */
typedef struct Trial
{
	bool is_second; /* the table has results from an earlier trial */
	int64 rows;
	double evaluating;
	double memoizing;
} Trial;

/* A table's part of total_bytes, which is given back when its memory is */
typedef struct Usage
{
	Size bytes;
	MemoryContextCallback on_free;
} Usage;

struct Memoizer
{
	TupleDesc inputs;
	KeyColumn *type;
	int *columns;
	Datum *values; /* of those, in the row in hand */
	bool *nulls;

	/* In TopTransactionContext, for the step that they were made in */
	uint64 step;
	StateTable *table; /* or NULL */
	StateEntry *last;  /* that of the row before, or NULL */
	Usage *usage;	   /* of the table */

	Trial trial;
	int64 rest; /* rows to go before the next trial */
	int64 next_rest;
};

static Size total_bytes;

/*
 * Returns NULL if the expression reads no column, or may give another result for the same
 * input.  So too if it cannot fail, since only cheap expressions are known not to.
 */
Memoizer *
memoize_create(Expr *expression, TupleDesc columns)
{
	Bitmapset *read = expr_columns((Node *) expression);
	int count = bms_num_members(read);
	Memoizer *self;

	if (count == 0 || !check_can_fail((Node *) expression) ||
		!check_is_repeatable((Node *) expression))
		return NULL;
	self = palloc0(sizeof(Memoizer));
	self->inputs = key_select_columns(columns, read);
	self->type = key_columns(ExecTypeFromExprList(list_make1(expression)), MATCH_IDENTICAL);
	self->columns = palloc(count * sizeof(int));
	for (int i = 0, column = -1; i < count; i++)
		self->columns[i] = column = bms_next_member(read, column);
	self->values = palloc(count * sizeof(Datum));
	self->nulls = palloc(count * sizeof(bool));
	self->next_rest = TRIAL_ROWS;
	return self;
}

/* One more result may double the table's memory. */
static bool
is_full(const Memoizer *self)
{
	Size bytes = self->table != NULL ? self->usage->bytes : 0;

	return 2 * bytes > get_hash_memory_limit() ||
		   (total_bytes + bytes) / 1024 > (Size) setting_state_memory / STATE_MEMORY_DIVISOR;
}

static void
give_back(void *usage)
{
	total_bytes -= ((Usage *) usage)->bytes;
}

static void
create_table(Memoizer *self)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	State *state = state_create(self->inputs, MATCH_IDENTICAL, sizeof(Kept), NULL, NULL, false);

	MemoryContextSwitchTo(caller);
	self->table = state_table(state, NO_SECTION, true);
	self->last = NULL;
	self->usage = MemoryContextAlloc(self->table->context, sizeof(Usage));
	*self->usage = (Usage){.on_free = {.func = give_back, .arg = self->usage}};
	MemoryContextRegisterResetCallback(self->table->context, &self->usage->on_free);
}

/*
 * Decide whether to go on.  A trial that began with an empty table has many misses, so
 * losing it leads to a rest only if the table is already full.
 */
static void
end_trial(Memoizer *self)
{
	bool pays = self->trial.memoizing < self->trial.evaluating;
	bool rests = !pays && (self->trial.is_second || is_full(self));

	if (pays)
		self->next_rest = TRIAL_ROWS;
	if (rests)
	{
		self->rest = self->next_rest;
		self->next_rest = Min(2 * self->next_rest, MAX_REST_ROWS);
	}
	self->trial = (Trial){.is_second = !rests && !is_full(self)};
	if (!self->trial.is_second && self->table != NULL)
	{
		state_drop_tables(self->table->state, NO_SECTION);
		self->table = NULL;
	}
}

/* Say whether to use memoize_evaluate() for a batch.  Earlier batches' results may be freed. */
bool
memoize_begin_batch(Memoizer *self, uint64 step, int nrows)
{
	if (self->step != step)
		self->table = NULL;
	self->step = step;
	if (self->trial.rows >= TRIAL_ROWS)
		end_trial(self);
	if (self->rest > 0 || nrows < MIN_BATCH_ROWS)
	{
		self->rest = Max(self->rest - nrows, 0);
		return false;
	}
	if (self->table == NULL)
		create_table(self);
	return true;
}

static inline bool
is_like_last(const Memoizer *self)
{
	const State *state = self->table->state;

	for (int i = 0; self->last != NULL && i < state->nkeys; i++)
		if (self->nulls[i] != self->last->nulls[i] ||
			(!self->nulls[i] &&
			 !key_equal(&state->keys[i], self->values[i], state_keys(state, self->last)[i])))
			return false;
	return self->last != NULL;
}

static inline Datum
find_or_evaluate(Memoizer *self, ExprState *state, ExprContext *context, bool *isnull)
{
	const TupleTableSlot *row = context->ecxt_scantuple;
	Kept *result;
	Datum value;

	for (int i = 0; i < self->inputs->natts; i++)
	{
		self->values[i] = row->tts_values[self->columns[i]];
		self->nulls[i] = row->tts_isnull[self->columns[i]];
	}
	if (is_like_last(self) ||
		(self->last = state_find(self->table, self->values, self->nulls)) != NULL)
	{
		result = state_payload(self->table->state, self->last);
		*isnull = result->isnull;
		return result->value;
	}

	value = ExecEvalExpr(state, context, isnull);
	if (is_full(self))
		return value;
	if (!*isnull)
		value = key_copy(self->type, value, self->table->context);
	self->last = state_touch_row(self->table, self->values, self->nulls);
	*(Kept *) state_payload(self->table->state, self->last) = (Kept){value, *isnull};
	total_bytes += self->table->context->mem_allocated - self->usage->bytes;
	self->usage->bytes = self->table->context->mem_allocated;
	return value;
}

static double
seconds_now(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	return INSTR_TIME_GET_DOUBLE(now);
}

/* As ExecEvalExpr, for the expression's state.  The result lasts for the batch. */
Datum
memoize_evaluate(Memoizer *self, ExprState *state, ExprContext *context, bool *isnull)
{
	int64 phase = ++self->trial.rows % ROWS_PER_SAMPLE;
	double start;
	Datum value;

	/* In every so many rows, one is timed each way. */
	if (likely(phase > 1))
		return find_or_evaluate(self, state, context, isnull);
	start = seconds_now();
	value = phase == 0 ? find_or_evaluate(self, state, context, isnull)
					   : ExecEvalExpr(state, context, isnull);
	*(phase == 0 ? &self->trial.memoizing : &self->trial.evaluating) += seconds_now() - start;
	return value;
}

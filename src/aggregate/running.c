/*
 * running.c
 *	  Any aggregate whose state can be stored, over rows that never leave.
 *
 * A row that fails, in this aggregate or in another of its group, must leave no trace.
 * So a small state is kept frozen: the transition function works on a copy, which
 * replaces the original only when the row has passed.
 *
 * Copying a large state for each row would cost too much.  It is thawed once and changed
 * in place, and the rows that it has taken since are noted.  If one fails, the others are
 * applied to the frozen state again.  The state is frozen anew when it is saved, merged
 * or asked for its result, or when the notes have grown as large as it is.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "aggregate/accumulator.h"
#include "aggregate/call.h"
#include "codec/value.h"
#include "settings.h"
#include "state/key.h"

/* Smaller states are quick to copy, and take less room than a memory context. */
#define LEAST_LIVE_BYTES 512

#define LEAST_NOTED_BYTES 8192

/* All live states together may take this share of stream.state_memory. */
#define LIVE_MEMORY_DIVISOR 16

typedef struct Running
{
	AggregateCall *call;
	ValueCodec *codec;
	KeyColumn *input_types;
	NullableDatum *inputs;
	MemoryContext copies; /* for one row, merge or result: a batch of them could be huge */

	bool takes_row;	   /* the staged one */
	Transition staged; /* frozen, unless the state is live */
} Running;

/* In a memory context of its own, below that of its group */
typedef struct LiveState
{
	MemoryContext context;
	Transition value;
	bool spoiled; /* the value has had a row that was not committed */
	List *rows;	  /* the inputs since it was thawed */
	int64 room;	  /* for more, in bytes */

	Size bytes; /* its part of live_bytes */
	MemoryContextCallback on_delete;
} LiveState;

typedef struct RunningState
{
	Transition frozen;
	bool present; /* if not, the state is the aggregate's initial one */
	LiveState *live;
} RunningState;

static Size live_bytes;

static void
running_prepare(Accumulator *acc)
{
	Running *running = acc->private = palloc0(sizeof(Running));

	running->call = call_prepare(acc->plan.aggref, true);
	running->codec = value_codec(running->call->frozen_type);
	running->input_types = key_columns(ExecTypeFromTL(acc->plan.aggref->args), MATCH_IDENTICAL);
	running->inputs = palloc(running->call->ninputs * sizeof(NullableDatum));
	running->copies =
		AllocSetContextCreate(CurrentMemoryContext, "stream aggregate copy", ALLOCSET_SMALL_SIZES);
}

/* Returns the context to switch back to. */
static MemoryContext
begin_copy(const Running *running)
{
	MemoryContextReset(running->copies);
	return MemoryContextSwitchTo(running->copies);
}

static Transition
thaw(const Running *running, const RunningState *state)
{
	return state->present ? call_thaw(running->call, state->frozen) : call_start(running->call);
}

static void
running_release(Accumulator *acc, void *state)
{
	const RunningState *old = state;

	if (old->present)
		frozen_free(((Running *) acc->private)->call, old->frozen);
	if (old->live != NULL)
		MemoryContextDelete(old->live->context);
}

static void
replace(Accumulator *acc, RunningState *state, Transition frozen, MemoryContext context)
{
	frozen = frozen_copy(((Running *) acc->private)->call, frozen, context);
	running_release(acc, state);
	*state = (RunningState){frozen, true};
}

/* Bring the frozen state up to date.  That changes no result, so it may be done to any state. */
static const RunningState *
settle(Accumulator *acc, const void *any)
{
	const Running *running = acc->private;
	RunningState *state = unconstify(void *, any);
	LiveState *live = state->live;
	MemoryContext caller;
	Transition frozen;
	ListCell *cell;

	if (live == NULL)
		return state;
	caller = MemoryContextSwitchTo(live->context);
	if (live->spoiled)
	{
		live->value = thaw(running, state);
		foreach(cell, live->rows)
			call_advance(running->call, &live->value, lfirst(cell));
	}
	live->spoiled = true;
	frozen = call_freeze(running->call, live->value);
	MemoryContextSwitchTo(caller);
	replace(acc, state, frozen, MemoryContextGetParent(live->context));
	return state;
}

/* Groups can go with their memory context, without being released. */
static void
uncount_live(void *arg)
{
	live_bytes -= ((LiveState *) arg)->bytes;
}

static void
count_live(LiveState *live)
{
	uncount_live(live);
	live->bytes = MemoryContextMemAllocated(live->context, true);
	live_bytes += live->bytes;
}

static bool
is_worth_keeping_live(const Running *running, const RunningState *state)
{
	const AggregateCall *call = running->call;

	return state->present && !state->frozen.isnull &&
		   (call->serialize != NULL || call->typlen == -1) &&
		   VARSIZE(DatumGetPointer(state->frozen.value)) >= LEAST_LIVE_BYTES &&
		   live_bytes / 1024 < (Size) setting_state_memory / LIVE_MEMORY_DIVISOR;
}

static void
make_live(Running *running, RunningState *state, MemoryContext parent)
{
	MemoryContext context =
		AllocSetContextCreate(parent, "stream live aggregate", ALLOCSET_START_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	LiveState *live = palloc(sizeof(LiveState));

	*live =
		(LiveState){.context = context,
					.spoiled = true,
					.room = Max(VARSIZE(DatumGetPointer(state->frozen.value)), LEAST_NOTED_BYTES),
					.on_delete = {uncount_live, live}};
	MemoryContextRegisterResetCallback(context, &live->on_delete);
	state->live = live;
	live->value = thaw(running, state);
	count_live(live);
	MemoryContextSwitchTo(caller);
}

static void
running_stage(Accumulator *acc, const AccumulatorInput *input, int row)
{
	Running *running = acc->private;
	RunningState *state = accumulator_state(acc, input, row);
	MemoryContext caller;

	if (!(running->takes_row = input->filter == NULL || DatumGetBool(input->filter[row])))
		return;
	for (int i = 0; i < running->call->ninputs; i++)
		running->inputs[i] = (NullableDatum){input->values[i][row], input->nulls[i][row]};
	if (state->live != NULL && (state->live->spoiled || state->live->room <= 0))
		settle(acc, state);
	if (state->live == NULL && is_worth_keeping_live(running, state))
		make_live(running, state, input->table->context);

	if (state->live == NULL)
	{
		caller = begin_copy(running);
		running->staged = thaw(running, state);
		call_advance(running->call, &running->staged, running->inputs);
		running->staged = call_freeze(running->call, running->staged);
	}
	else
	{
		caller = MemoryContextSwitchTo(state->live->context);
		state->live->spoiled = true;
		call_advance(running->call, &state->live->value, running->inputs);
	}
	MemoryContextSwitchTo(caller);
}

static void
note_row(const Running *running, LiveState *live)
{
	MemoryContext caller = MemoryContextSwitchTo(live->context);
	int ninputs = running->call->ninputs;
	NullableDatum *inputs = palloc(ninputs * sizeof(NullableDatum));

	live->room -= (1 + ninputs) * (int64) sizeof(NullableDatum);
	for (int i = 0; i < ninputs; i++)
	{
		const KeyColumn *type = &running->input_types[i];

		inputs[i] = running->inputs[i];
		if (inputs[i].isnull || type->typbyval)
			continue;
		inputs[i].value = key_copy(type, inputs[i].value, live->context);
		live->room -= (int64) GetMemoryChunkSpace(DatumGetPointer(inputs[i].value));
	}
	live->rows = lappend(live->rows, inputs);
	live->spoiled = false;
	count_live(live);
	MemoryContextSwitchTo(caller);
}

static void
running_commit(Accumulator *acc, const AccumulatorInput *input, int row)
{
	const Running *running = acc->private;
	RunningState *state = accumulator_state(acc, input, row);

	if (running->takes_row && state->live != NULL)
		note_row(running, state->live);
	else if (running->takes_row)
		replace(acc, state, running->staged, input->table->context);
}

static Datum
running_result(Accumulator *acc, void *state, bool *isnull)
{
	const Running *running = acc->private;
	const AggregateCall *call = running->call;
	MemoryContext caller = begin_copy(running);
	Datum result = call_finish(running->call, thaw(running, settle(acc, state)), isnull);

	MemoryContextSwitchTo(caller);
	return *isnull ? result : datumCopy(result, call->result_typbyval, call->result_typlen);
}

static void
running_merge(Accumulator *acc, void *state, const void *later, MemoryContext context)
{
	const Running *running = acc->private;
	const RunningState *other = settle(acc, later);
	MemoryContext caller;
	Transition copy;

	if (!other->present)
		return;
	if (!((RunningState *) state)->present)
	{
		replace(acc, state, other->frozen, context);
		return;
	}
	caller = begin_copy(running);
	copy = thaw(running, settle(acc, state));
	call_combine(running->call, &copy, other->frozen);
	replace(acc, state, call_freeze(running->call, copy), context);
	MemoryContextSwitchTo(caller);
}

#define STORED_PRESENT 0x01
#define STORED_STARTED 0x02
#define STORED_VALUE 0x04

static void
running_encode(Accumulator *acc, void *state, StringInfo out)
{
	const Running *running = acc->private;
	const RunningState *stored = settle(acc, state);
	bool has_value = stored->present && !stored->frozen.isnull;

	bytes_put_uint(out, (stored->present ? STORED_PRESENT : 0) |
							(stored->frozen.started ? STORED_STARTED : 0) |
							(has_value ? STORED_VALUE : 0));
	if (has_value)
	{
		bytes_put_uint(out, running->codec->tag);
		value_encode(running->codec, stored->frozen.value, out);
	}
}

static void
running_decode(Accumulator *acc, void *state, ByteReader *in, StateTable *table)
{
	const Running *running = acc->private;
	uint64 flags = bytes_get_uint(in);
	Transition frozen = {.isnull = !(flags & STORED_VALUE),
						 .started = (flags & STORED_STARTED) != 0};

	if (!frozen.isnull && bytes_get_uint(in) != running->codec->tag)
		bytes_corrupt();
	if (!frozen.isnull)
		frozen.value = value_decode(running->codec, in);
	if (flags & STORED_PRESENT)
		replace(acc, state, frozen, table->context);
}

const AccumulatorKind running_accumulator = {.tag = 7,
											 .size = sizeof(RunningState),
											 .needs_filter = true,
											 .result_can_fail = true,
											 .result_is_costly = true,
											 .prepare = running_prepare,
											 .stage = running_stage,
											 .commit = running_commit,
											 .result = running_result,
											 .release = running_release,
											 .merge = running_merge,
											 .encode = running_encode,
											 .decode = running_decode};

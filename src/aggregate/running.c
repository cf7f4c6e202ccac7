/*
 * running.c
 *	  Any aggregate whose state can be stored, over rows that never leave.
 *
 * The transition function works on a copy of the state, which replaces the
 * original only when the row has passed every aggregate of its group.
 */
#include "postgres.h"

#include "aggregate/accumulator.h"
#include "aggregate/call.h"
#include "codec/value.h"

typedef struct RunningState
{
	Transition frozen;
	bool present; /* if not, the state is the aggregate's initial one */
} RunningState;

typedef struct Running
{
	AggregateCall *call;
	ValueCodec *codec;
	NullableDatum *inputs;
	RunningState staged;
} Running;

static void
running_prepare(Accumulator *acc)
{
	Running *running = acc->private = palloc0(sizeof(Running));

	running->call = call_prepare(acc->plan.aggref, true);
	running->codec = value_codec(running->call->frozen_type);
	running->inputs = palloc(running->call->ninputs * sizeof(NullableDatum));
}

static Transition
thaw(const Running *running, const RunningState *state)
{
	return state->present ? call_thaw(running->call, state->frozen) : call_start(running->call);
}

static void
running_release(Accumulator *acc, void *state)
{
	if (((RunningState *) state)->present)
		frozen_free(((Running *) acc->private)->call, ((RunningState *) state)->frozen);
}

static void
replace(Accumulator *acc, RunningState *state, Transition frozen, MemoryContext context)
{
	frozen = frozen_copy(((Running *) acc->private)->call, frozen, context);
	running_release(acc, state);
	*state = (RunningState){frozen, true};
}

static void
running_stage(Accumulator *acc, const AccumulatorInput *input, int row)
{
	Running *running = acc->private;
	Transition live;

	if (!(running->staged.present = input->filter == NULL || DatumGetBool(input->filter[row])))
		return;
	for (int i = 0; i < running->call->ninputs; i++)
		running->inputs[i] = (NullableDatum){input->values[i][row], input->nulls[i][row]};
	live = thaw(running, accumulator_state(acc, input, row));
	call_advance(running->call, &live, running->inputs);
	running->staged.frozen = call_freeze(running->call, live);
}

static void
running_commit(Accumulator *acc, const AccumulatorInput *input, int row)
{
	const Running *running = acc->private;

	if (running->staged.present)
		replace(acc, accumulator_state(acc, input, row), running->staged.frozen, input->context);
}

static Datum
running_result(Accumulator *acc, void *state, MemoryContext context, bool *isnull)
{
	const Running *running = acc->private;

	return call_finish(running->call, thaw(running, state), isnull);
}

static void
running_merge(Accumulator *acc, void *state, const void *later, MemoryContext context)
{
	const Running *running = acc->private;
	const RunningState *other = later;
	Transition live;

	if (!other->present)
		return;
	if (!((RunningState *) state)->present)
	{
		replace(acc, state, other->frozen, context);
		return;
	}
	live = thaw(running, state);
	call_combine(running->call, &live, other->frozen);
	replace(acc, state, call_freeze(running->call, live), context);
}

#define STORED_PRESENT 0x01
#define STORED_STARTED 0x02
#define STORED_VALUE 0x04

static void
running_encode(Accumulator *acc, const void *state, StringInfo out)
{
	const Running *running = acc->private;
	const RunningState *stored = state;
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
running_decode(Accumulator *acc, void *state, ByteReader *in, MemoryContext context)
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
		replace(acc, state, frozen, context);
}

const AccumulatorKind running_accumulator = {.tag = 7,
											 .size = sizeof(RunningState),
											 .needs_filter = true,
											 .result_can_fail = true,
											 .prepare = running_prepare,
											 .stage = running_stage,
											 .commit = running_commit,
											 .result = running_result,
											 .release = running_release,
											 .merge = running_merge,
											 .encode = running_encode,
											 .decode = running_decode};

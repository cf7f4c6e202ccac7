/*
 * call.h
 *	  Calling any aggregate's support functions, outside an Agg node.
 */
#ifndef STREAM_AGGREGATE_CALL_H
#define STREAM_AGGREGATE_CALL_H

#include "nodes/execnodes.h"

/* A transition value */
typedef struct Transition
{
	Datum value;
	bool isnull;
	bool started; /* false: a strict function's first input becomes the value */
} Transition;

typedef struct AggregateCall
{
	AggState *node; /* a stand-in, for AggCheckCallContext and its kin */
	int ninputs;	/* what the transition function takes beside the state */
	Transition initial;
	int16 typlen;
	bool typbyval;
	int16 result_typlen;
	bool result_typbyval;

	/* A frozen transition is a plain value of this type: bytea for internal. */
	Oid frozen_type;
	bool frozen_byval;

	FunctionCallInfo transition;
	FunctionCallInfo combine; /* each of these may be NULL */
	FunctionCallInfo serialize;
	FunctionCallInfo deserialize;
	FunctionCallInfo final;
} AggregateCall;

/* A live transition belongs to the context that is current when it is used. */
extern AggregateCall *call_prepare(Aggref *aggref, bool freezes);
extern Transition call_start(AggregateCall *call);
extern void call_advance(AggregateCall *call, Transition *live, const NullableDatum *inputs);
extern void call_combine(AggregateCall *call, Transition *live, Transition frozen);
extern Transition call_thaw(AggregateCall *call, Transition frozen);
extern Transition call_freeze(AggregateCall *call, Transition live);
extern Datum call_finish(AggregateCall *call, Transition live, bool *isnull);

extern Transition frozen_copy(const AggregateCall *call, Transition frozen, MemoryContext context);
extern void frozen_free(const AggregateCall *call, Transition frozen);

#endif

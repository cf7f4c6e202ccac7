/*
 * aggregate.c
 *	  The support functions that all the sketch aggregates share.
 *
 * An aggregate's state is an open sketch in the aggregate's memory context.
 * It is NULL until the first row that counts, whose arguments supply the
 * parameters.  Final functions leave it unchanged.
 */
#include "postgres.h"

#include "common/int.h"

#include "sketch/sketch.h"

/*
 * What sketch_deserialize returns.  Opening the bytes is left to the combine
 * function, which knows whether they are needed for a moment or for good.
 */
typedef struct Unopened
{
	Sketch base; /* with no kind */
	const bytea *packed;
} Unopened;

MemoryContext
sketch_aggregate_context(FunctionCallInfo fcinfo)
{
	MemoryContext context;

	if (!AggCheckCallContext(fcinfo, &context))
		elog(ERROR, "aggregate function called in non-aggregate context");
	return context;
}

Sketch *
sketch_state(FunctionCallInfo fcinfo)
{
	return PG_ARGISNULL(0) ? NULL : (Sketch *) PG_GETARG_POINTER(0);
}

Sketch *
sketch_create(FunctionCallInfo fcinfo, const SketchKind *kind)
{
	MemoryContext context = sketch_aggregate_context(fcinfo);
	Sketch *sketch = MemoryContextAllocZero(context, kind->size);

	sketch->kind = kind;
	sketch->context = context;
	return sketch;
}

Datum
sketch_return(FunctionCallInfo fcinfo, void *state)
{
	fcinfo->isnull = state == NULL;
	return PointerGetDatum(state);
}

/* Note the question for the final function, which every row must agree on. */
void
sketch_ask(Sketch *sketch, SketchItem question)
{
	if (sketch->question.size == 0)
		sketch->question = item_copy(question, sketch->context);
	else if (!item_equal(sketch->question, question))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("second argument of an approximate aggregate differs between rows"),
				errhint("To ask several questions, build a sketch with stream.%s_agg.",
						sketch->kind->name));
}

/* Every counter is bounded by its sketch's total, so only that can overflow. */
int64
sketch_add_weight(const Sketch *sketch, int64 total, int64 weight)
{
	if (pg_add_s64_overflow(total, weight, &total))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("total weight of %s sketch is out of range", sketch->kind->name));
	return total;
}

static Sketch *
merge_packed(Sketch *sketch, const bytea *packed, MemoryContext context)
{
	const Sketch *other;

	if (sketch == NULL)
		return sketch_open_copy(packed, context);

	other = sketch_open(packed);
	if (other->kind != sketch->kind)
		elog(ERROR, "cannot merge a %s sketch with a %s one", sketch->kind->name,
			 other->kind->name);
	sketch_match_family(sketch, other->family);
	if (other->question.size > 0)
		sketch_ask(sketch, other->question);
	sketch->kind->merge(sketch, other);
	return sketch;
}

static bytea *
finish(const Sketch *sketch)
{
	return sketch_pack(sketch->kind->finish != NULL ? sketch->kind->finish(sketch) : sketch);
}

PG_FUNCTION_INFO_V1(sketch_serialize);
Datum
sketch_serialize(PG_FUNCTION_ARGS)
{
	PG_RETURN_BYTEA_P(sketch_pack(sketch_state(fcinfo)));
}

PG_FUNCTION_INFO_V1(sketch_deserialize);
Datum
sketch_deserialize(PG_FUNCTION_ARGS)
{
	Unopened *state = palloc0(sizeof(Unopened));

	state->packed = PG_GETARG_BYTEA_PP(0);
	PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(sketch_combine);
Datum
sketch_combine(PG_FUNCTION_ARGS)
{
	const Sketch *other;
	const bytea *packed;

	if (PG_ARGISNULL(1))
		return sketch_return(fcinfo, sketch_state(fcinfo));
	other = (Sketch *) PG_GETARG_POINTER(1);
	packed = other->kind == NULL ? ((const Unopened *) other)->packed : sketch_pack(other);
	PG_RETURN_POINTER(merge_packed(sketch_state(fcinfo), packed, sketch_aggregate_context(fcinfo)));
}

PG_FUNCTION_INFO_V1(sketch_final);
Datum
sketch_final(PG_FUNCTION_ARGS)
{
	PG_RETURN_BYTEA_P(finish(sketch_state(fcinfo)));
}

/* The aggregate stream.merge(sketch) */
PG_FUNCTION_INFO_V1(sketch_merge_step);
Datum
sketch_merge_step(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(1))
		return sketch_return(fcinfo, sketch_state(fcinfo));
	PG_RETURN_POINTER(merge_packed(sketch_state(fcinfo), PG_GETARG_BYTEA_PP(1),
								   sketch_aggregate_context(fcinfo)));
}

/* The function stream.merge(a, b), to which NULL is a sketch of no rows */
PG_FUNCTION_INFO_V1(sketch_merge);
Datum
sketch_merge(PG_FUNCTION_ARGS)
{
	Sketch *sketch = NULL;

	for (int i = 0; i < PG_NARGS(); i++)
		if (!PG_ARGISNULL(i))
			sketch = merge_packed(sketch, PG_GETARG_BYTEA_PP(i), CurrentMemoryContext);
	if (sketch == NULL)
		PG_RETURN_NULL();
	PG_RETURN_BYTEA_P(finish(sketch));
}

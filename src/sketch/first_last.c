/*
 * first_last.c
 *	  The value in the row with the least or the greatest time.
 *
 * The state is one bytea in the aggregate's memory context: the time, and then
 * the value unless that is NULL, both in the codec's form.  It is its own
 * serialization.  Of rows with equal times, "first" keeps the one that came
 * first and "last" the one that came last.
 */
#include "postgres.h"

#include "nodes/primnodes.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/typcache.h"

#include "sketch/sketch.h"

/* Kept in fn_extra */
typedef struct Types
{
	ValueCodec *value;
	ValueCodec *time;
	FmgrInfo *compare;
} Types;

static const Types *
prepare(FunctionCallInfo fcinfo, Oid value_type, Oid time_type)
{
	MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	Types *types = palloc(sizeof(Types));
	TypeCacheEntry *entry;

	types->value = value_codec(value_type);
	types->time = value_codec(time_type);
	MemoryContextSwitchTo(caller);

	entry = lookup_type_cache(types->time->type, TYPECACHE_CMP_PROC_FINFO);
	if (!OidIsValid(entry->cmp_proc))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("could not identify a comparison function for type %s",
					   format_type_be(time_type)),
				errhint("The second argument of first and last must be of a type that sorts."));
	types->compare = &entry->cmp_proc_finfo;
	return fcinfo->flinfo->fn_extra = types;
}

/* For a function of (state, value, time) */
static const Types *
argument_types(FunctionCallInfo fcinfo)
{
	if (fcinfo->flinfo->fn_extra != NULL)
		return fcinfo->flinfo->fn_extra;
	return prepare(fcinfo, get_fn_expr_argtype(fcinfo->flinfo, 1),
				   get_fn_expr_argtype(fcinfo->flinfo, 2));
}

/* For a combine function, whose own arguments do not tell */
static const Types *
aggregate_types(FunctionCallInfo fcinfo)
{
	const Aggref *aggref;

	if (fcinfo->flinfo->fn_extra != NULL)
		return fcinfo->flinfo->fn_extra;
	if ((aggref = AggGetAggref(fcinfo)) == NULL)
		elog(ERROR, "aggregate function called in non-aggregate context");
	return prepare(fcinfo, linitial_oid(aggref->aggargtypes), lsecond_oid(aggref->aggargtypes));
}

static Datum
time_of(const Types *types, Datum state)
{
	ByteReader in = bytes_open(state);

	return value_decode(types->time, &in);
}

/* Whether a row that comes later, with this time, replaces the state */
static bool
replaces(FunctionCallInfo fcinfo, const Types *types, Datum time, bool last)
{
	int order;

	if (PG_ARGISNULL(0))
		return true;
	order = DatumGetInt32(FunctionCall2Coll(types->compare, PG_GET_COLLATION(), time,
											time_of(types, PG_GETARG_DATUM(0))));
	return last ? order >= 0 : order < 0;
}

static Datum
keep_state(FunctionCallInfo fcinfo)
{
	fcinfo->isnull = PG_ARGISNULL(0);
	return PG_GETARG_DATUM(0);
}

static Datum
replace_state(FunctionCallInfo fcinfo, Datum state)
{
	MemoryContext caller = MemoryContextSwitchTo(sketch_aggregate_context(fcinfo));

	state = datumCopy(state, false, -1);
	MemoryContextSwitchTo(caller);
	if (!PG_ARGISNULL(0))
		pfree(PG_GETARG_POINTER(0));
	return state;
}

static Datum
step(FunctionCallInfo fcinfo, bool last)
{
	const Types *types = argument_types(fcinfo);
	StringInfoData out;

	if (PG_ARGISNULL(2) || !replaces(fcinfo, types, PG_GETARG_DATUM(2), last))
		return keep_state(fcinfo);
	initStringInfo(&out);
	bytes_begin(&out);
	value_encode(types->time, PG_GETARG_DATUM(2), &out);
	if (!PG_ARGISNULL(1))
		value_encode(types->value, PG_GETARG_DATUM(1), &out);
	return replace_state(fcinfo, bytes_finish(&out));
}

static Datum
combine(FunctionCallInfo fcinfo, bool last)
{
	const Types *types = aggregate_types(fcinfo);

	if (PG_ARGISNULL(1) || !replaces(fcinfo, types, time_of(types, PG_GETARG_DATUM(1)), last))
		return keep_state(fcinfo);
	return replace_state(fcinfo, PG_GETARG_DATUM(1));
}

PG_FUNCTION_INFO_V1(sketch_first_step);
Datum
sketch_first_step(PG_FUNCTION_ARGS)
{
	return step(fcinfo, false);
}

PG_FUNCTION_INFO_V1(sketch_last_step);
Datum
sketch_last_step(PG_FUNCTION_ARGS)
{
	return step(fcinfo, true);
}

PG_FUNCTION_INFO_V1(sketch_first_combine);
Datum
sketch_first_combine(PG_FUNCTION_ARGS)
{
	return combine(fcinfo, false);
}

PG_FUNCTION_INFO_V1(sketch_last_combine);
Datum
sketch_last_combine(PG_FUNCTION_ARGS)
{
	return combine(fcinfo, true);
}

/* Both serializes and deserializes. */
PG_FUNCTION_INFO_V1(sketch_first_last_copy);
Datum
sketch_first_last_copy(PG_FUNCTION_ARGS)
{
	PG_RETURN_BYTEA_P(PG_GETARG_BYTEA_P_COPY(0));
}

/* The other arguments are NULL, and are there for their types. */
PG_FUNCTION_INFO_V1(sketch_first_last_final);
Datum
sketch_first_last_final(PG_FUNCTION_ARGS)
{
	const Types *types = argument_types(fcinfo);
	ByteReader in;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	in = bytes_open(PG_GETARG_DATUM(0));
	value_skip(types->time->width, &in);
	if (bytes_done(&in))
		PG_RETURN_NULL();
	return datumCopy(value_decode(types->value, &in), types->value->typbyval, types->value->typlen);
}

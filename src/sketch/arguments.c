/*
 * arguments.c
 *	  Fetching and checking the arguments of the sketch functions.
 *
 * What is worth keeping between calls is in fn_extra, allocated in fn_mcxt.
 */
#include "postgres.h"

#include "access/detoast.h"

#include "sketch/sketch.h"

typedef struct CallSite
{
	/* A function has at most one argument whose type varies. */
	ItemType *type;
	HashFamily family;

	/* The last toasted sketch that was its first argument */
	struct varlena *toasted;
	bytea *detoasted;
} CallSite;

static CallSite *
call_site(FunctionCallInfo fcinfo)
{
	if (fcinfo->flinfo->fn_extra == NULL)
		fcinfo->flinfo->fn_extra =
			MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(CallSite));
	return fcinfo->flinfo->fn_extra;
}

void
sketch_require(FunctionCallInfo fcinfo, int argno, const char *name)
{
	if (PG_ARGISNULL(argno))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null", name));
}

float8
sketch_check_range(const SketchParameter *parameter, float8 value)
{
	if (!(value >= parameter->min && value <= parameter->max))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"%s\" is out of range", parameter->name),
				errhint("Use a value from %.15g to %.15g.", parameter->min, parameter->max));
	return value;
}

int64
sketch_arg_int(FunctionCallInfo fcinfo, int argno, const SketchParameter *parameter)
{
	if (argno >= PG_NARGS())
		return (int64) parameter->fallback;
	sketch_require(fcinfo, argno, parameter->name);
	sketch_check_range(parameter, (float8) PG_GETARG_INT64(argno));
	return PG_GETARG_INT64(argno);
}

float8
sketch_arg_float(FunctionCallInfo fcinfo, int argno, const SketchParameter *parameter)
{
	if (argno >= PG_NARGS())
		return parameter->fallback;
	sketch_require(fcinfo, argno, parameter->name);
	return sketch_check_range(parameter, PG_GETARG_FLOAT8(argno));
}

void
sketch_match(const Sketch *sketch, const SketchParameter *parameter, float8 own, float8 other)
{
	if (own != other)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("mismatched parameter \"%s\" in %s sketch", parameter->name, sketch->kind->name),
			errdetail("It is both %.15g and %.15g.", own, other),
			errhint("Use one value for all rows, and for all sketches that will be merged."));
}

void
sketch_match_family(const Sketch *sketch, HashFamily family)
{
	if (sketch->family != family)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("%s sketch of %s cannot be used with %s", sketch->kind->name,
					   hash_family_name(sketch->family), hash_family_name(family)),
				errhint("Cast the values to the type that the sketch was built from."));
}

/* A query that probes a stored sketch for each of its rows detoasts it once. */
static const bytea *
detoast_once(FunctionCallInfo fcinfo, struct varlena *toasted)
{
	CallSite *site = call_site(fcinfo);
	Size size = VARSIZE_ANY(toasted);
	MemoryContext caller;

	if (site->toasted != NULL && VARSIZE_ANY(site->toasted) == size &&
		memcmp(site->toasted, toasted, size) == 0)
		return site->detoasted;

	if (site->toasted != NULL)
	{
		pfree(site->toasted);
		pfree(site->detoasted);
		site->toasted = NULL;
	}
	caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	site->detoasted = detoast_attr(toasted);
	site->toasted = memcpy(palloc(size), toasted, size);
	MemoryContextSwitchTo(caller);
	return site->detoasted;
}

/* The result must not be changed. */
Sketch *
sketch_arg(FunctionCallInfo fcinfo, int argno)
{
	struct varlena *value = PG_GETARG_RAW_VARLENA_P(argno);

	if (argno == 0 && (VARATT_IS_EXTERNAL_ONDISK(value) || VARATT_IS_COMPRESSED(value)))
		return sketch_open(detoast_once(fcinfo, value));
	return sketch_open(PG_GETARG_BYTEA_PP(argno));
}

ItemType *
sketch_arg_type(FunctionCallInfo fcinfo, int argno)
{
	CallSite *site = call_site(fcinfo);

	if (site->type == NULL)
		site->type = item_type(get_fn_expr_argtype(fcinfo->flinfo, argno), fcinfo->flinfo->fn_mcxt);
	return site->type;
}

/* Hash a value for a sketch.  The first one decides what the sketch is of. */
uint64
sketch_arg_hash(FunctionCallInfo fcinfo, int argno, Sketch *sketch)
{
	CallSite *site = call_site(fcinfo);
	Oid type = sketch_arg_type(fcinfo, argno)->oid;

	if (site->family == FAMILY_NONE)
		site->family = hash_family(type, PG_GET_COLLATION());
	if (sketch->family == FAMILY_NONE)
		sketch->family = site->family;
	sketch_match_family(sketch, site->family);
	return hash_portable(PG_GETARG_DATUM(argno), type, PG_GET_COLLATION());
}

/*
 * reservoir.c
 *	  Uniform samples without replacement.
 *
 * The i-th value replaces a random one of the n that are kept, with probability
 * n / i.  Merging draws n times from the two inputs, each in proportion to the
 * rows it has not yet given, and takes that many from its reservoir.
 *
 * The generator is stirred with every value that is kept, so that the same
 * input gives the same sample while different groups keep different positions.
 *
 * The aggregate "sample" keeps values in the codec's form, and the type
 * "reservoir" keeps JSON; see item.c.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"

#include "sketch/sketch.h"

typedef struct Reservoir
{
	Sketch base;
	int capacity;
	int64 total;
	uint64 random;
	int allocated;
	SketchItem *items;
} Reservoir;

static const SketchParameter size_parameter = {"n", 1, 1000000, 0};

static int
count_items(const Reservoir *reservoir)
{
	return (int) Min(reservoir->total, reservoir->capacity);
}

static void
allocate(Reservoir *reservoir, int count)
{
	reservoir->items =
		sketch_realloc(&reservoir->base, reservoir->items, count * sizeof(SketchItem));
	reservoir->allocated = count;
}

/* A number from 0 to bound - 1 */
static int64
draw(Reservoir *reservoir, int64 bound)
{
	reservoir->random = hash_mix(reservoir->random, bound);
	return (int64) (reservoir->random % bound);
}

/* Count a value, and return the vacant slot for it, or NULL if it is not wanted. */
static SketchItem *
offer(Reservoir *reservoir)
{
	int64 slot = reservoir->total;

	reservoir->total = sketch_add_weight(&reservoir->base, reservoir->total, 1);
	if (slot >= reservoir->capacity)
	{
		if ((slot = draw(reservoir, reservoir->total)) >= reservoir->capacity)
			return NULL;
		item_free(reservoir->items[slot]);
	}
	else if (slot == reservoir->allocated)
		allocate(reservoir, Min(2 * (int) reservoir->total, reservoir->capacity));
	reservoir->items[slot] = (SketchItem){0};
	return &reservoir->items[slot];
}

/* Whether to take the next of "left" items, of which "wanted" are still needed */
static bool
selects(Reservoir *reservoir, int wanted, int left)
{
	return draw(reservoir, left) < wanted;
}

static void
reservoir_merge(Sketch *sketch, const Sketch *from)
{
	Reservoir *reservoir = (Reservoir *) sketch;
	const Reservoir *other = (const Reservoir *) from;
	int64 own_total = reservoir->total;
	int own_count = count_items(reservoir);
	int own_share = 0;
	int kept = 0;
	int count;

	sketch_match(sketch, &size_parameter, reservoir->capacity, other->capacity);
	reservoir->total = sketch_add_weight(sketch, own_total, other->total);
	reservoir->random = hash_mix(reservoir->random, other->random);
	count = count_items(reservoir);
	for (int i = 0; i < count; i++)
		own_share += draw(reservoir, reservoir->total - i) < own_total - own_share;

	if (count > reservoir->allocated)
		allocate(reservoir, count);
	for (int i = 0; i < own_count; i++)
	{
		if (selects(reservoir, own_share - kept, own_count - i))
			reservoir->items[kept++] = reservoir->items[i];
		else
			item_free(reservoir->items[i]);
	}
	for (int i = 0; kept < count; i++)
		if (selects(reservoir, count - kept, count_items(other) - i))
			reservoir->items[kept++] = item_copy(other->items[i], sketch->context);
}

static void
reservoir_write(const Sketch *sketch, StringInfo out)
{
	const Reservoir *reservoir = (const Reservoir *) sketch;

	bytes_put_uint(out, reservoir->capacity);
	bytes_put_uint(out, reservoir->total);
	sketch_put_word(out, reservoir->random);
	for (int i = 0; i < count_items(reservoir); i++)
		sketch_put_item(out, reservoir->items[i]);
}

static void
reservoir_read(Sketch *sketch, SketchReader *in)
{
	Reservoir *reservoir = (Reservoir *) sketch;

	reservoir->capacity = (int) sketch_get_int_parameter(in, &size_parameter);
	reservoir->total = sketch_get_count(in, PG_INT64_MAX);
	reservoir->random = sketch_get_word(in);
	allocate(reservoir, count_items(reservoir) + 1);
	for (int i = 0; i < count_items(reservoir); i++)
		reservoir->items[i] = sketch_get_item(in);
}

static void
reservoir_check(const Sketch *sketch)
{
	const Reservoir *reservoir = (const Reservoir *) sketch;

	for (int i = 0; i < count_items(reservoir); i++)
		item_parse_json(reservoir->items[i]);
}

const SketchKind sketch_reservoir = {.name = "reservoir",
									 .tag = 7,
									 .size = sizeof(Reservoir),
									 .read = reservoir_read,
									 .check = reservoir_check,
									 .write = reservoir_write,
									 .merge = reservoir_merge};

/* (state, value, n [, seed]) */
static Datum
step(FunctionCallInfo fcinfo, SketchItem (*convert)(ItemType *type, Datum value))
{
	Reservoir *reservoir = (Reservoir *) sketch_state(fcinfo);
	int capacity = (int) sketch_arg_int(fcinfo, 2, &size_parameter);
	SketchItem *slot;

	if (PG_NARGS() > 3)
		sketch_require(fcinfo, 3, "seed");
	if (PG_ARGISNULL(1))
		return sketch_return(fcinfo, reservoir);
	if (reservoir == NULL)
	{
		reservoir = (Reservoir *) sketch_create(fcinfo, &sketch_reservoir);
		reservoir->capacity = capacity;
		reservoir->random = hash_mix(0, PG_NARGS() > 3 ? PG_GETARG_INT64(3) : 0);
	}
	sketch_match(&reservoir->base, &size_parameter, reservoir->capacity, capacity);
	if ((slot = offer(reservoir)) != NULL)
	{
		*slot = item_copy(convert(sketch_arg_type(fcinfo, 1), PG_GETARG_DATUM(1)),
						  reservoir->base.context);
		reservoir->random = hash_mix(reservoir->random, hash_memory(slot->data, slot->size));
	}
	PG_RETURN_POINTER(reservoir);
}

PG_FUNCTION_INFO_V1(sketch_reservoir_step);
Datum
sketch_reservoir_step(PG_FUNCTION_ARGS)
{
	return step(fcinfo, item_json);
}

PG_FUNCTION_INFO_V1(sketch_sample_step);
Datum
sketch_sample_step(PG_FUNCTION_ARGS)
{
	return step(fcinfo, item_encode);
}

/* The other arguments are NULL, and are there for their types. */
PG_FUNCTION_INFO_V1(sketch_sample_final);
Datum
sketch_sample_final(PG_FUNCTION_ARGS)
{
	const Reservoir *reservoir = (Reservoir *) sketch_state(fcinfo);
	ArrayBuildState *array;

	if (reservoir == NULL)
		PG_RETURN_NULL();
	array = initArrayResult(get_fn_expr_argtype(fcinfo->flinfo, 1), CurrentMemoryContext, false);
	for (int i = 0; i < count_items(reservoir); i++)
	{
		CHECK_FOR_INTERRUPTS();
		accumArrayResult(array, item_decode(sketch_arg_type(fcinfo, 1), reservoir->items[i]), false,
						 array->element_type, CurrentMemoryContext);
	}
	return makeArrayResult(array, CurrentMemoryContext);
}

PG_FUNCTION_INFO_V1(sketch_reservoir_items);
Datum
sketch_reservoir_items(PG_FUNCTION_ARGS)
{
	const Reservoir *reservoir = (Reservoir *) sketch_arg(fcinfo, 0);
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoChar(&out, '[');
	for (int i = 0; i < count_items(reservoir); i++)
	{
		if (i > 0)
			appendStringInfoChar(&out, ',');
		appendBinaryStringInfo(&out, reservoir->items[i].data, reservoir->items[i].size);
	}
	appendStringInfoChar(&out, ']');
	return item_parse_json(item_borrow(out.data, out.len));
}

PG_FUNCTION_INFO_V1(sketch_reservoir_total);
Datum
sketch_reservoir_total(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(((Reservoir *) sketch_arg(fcinfo, 0))->total);
}

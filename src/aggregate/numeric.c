/*
 * numeric.c
 *	  sum and avg of numeric.
 *
 * Finite values subtract exactly, but NaN, the infinities and the display
 * scale have to leave with their rows.  So the rows are counted by class: one
 * class for each scale, and one for each of the special values.
 *
 * Values that fit in a Decimal are added up in one, for as long as the sum fits too.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "aggregate/accumulator.h"
#include "codec/decimal.h"
#include "codec/value.h"
#include "compat.h"
#include "state/count.h"

/* Classes other than scales, which are never negative */
#define CLASS_NAN (-1)
#define CLASS_PLUS_INFINITY (-2)
#define CLASS_MINUS_INFINITY (-3)
#define CLASS_OVERFLOW (-4) /* the sum was lost; lasts until the group is empty */

/* A sum that takes no more bytes is too far from numeric's limit for a Decimal to overflow it. */
#define SAFE_SUM_SIZE 1024

typedef struct ClassCount
{
	int64 class;
	int64 count;
} ClassCount;

typedef struct NumericSum
{
	int64 count;
	Decimal recent; /* the finite values that are not in "sum" yet */
	Numeric sum;	/* of the other finite values; NULL for zero */
	ClassCount *classes;
	int nclasses;
	bool is_long; /* "sum" exceeds SAFE_SUM_SIZE, so "recent" must stay zero */
} NumericSum;

static void
count_class(NumericSum *state, int64 class, int64 count, MemoryContext context)
{
	int i = 0;

	while (i < state->nclasses && state->classes[i].class != class)
		i++;
	if (i == state->nclasses)
	{
		Size size = ++state->nclasses * sizeof(ClassCount);

		state->classes =
			state->classes ? repalloc(state->classes, size) : MemoryContextAlloc(context, size);
		state->classes[i] = (ClassCount){class, 0};
	}
	if (count_add_weight(&state->classes[i].count, count, "an aggregate") == 0)
		state->classes[i] = state->classes[--state->nclasses];
}

static bool
has_class(const NumericSum *state, int64 class)
{
	for (int i = 0; i < state->nclasses; i++)
		if (state->classes[i].class == class)
			return true;
	return false;
}

static int
scale_of(Numeric value)
{
	return DatumGetInt32(DirectFunctionCall1(numeric_scale, NumericGetDatum(value)));
}

static int
class_of(Numeric value)
{
	if (numeric_is_nan(value))
		return CLASS_NAN;
	if (!numeric_is_inf(value))
		return scale_of(value);
	return DatumGetBool(DirectFunctionCall2(numeric_gt, NumericGetDatum(value),
											NumericGetDatum(int64_to_numeric(0))))
			   ? CLASS_PLUS_INFINITY
			   : CLASS_MINUS_INFINITY;
}

/* Try to add a value to state->recent. */
static inline bool
add_recent(NumericSum *state, Decimal value, int weight)
{
	Decimal sum = state->recent;

	if (state->is_long || !decimal_align(&sum, &value) ||
		__builtin_mul_overflow(value.units, weight, &value.units) ||
		__builtin_add_overflow(sum.units, value.units, &sum.units))
		return false;
	state->recent = sum;
	return true;
}

/* The sum of all the finite values, in the current memory context */
static Numeric
finite_sum(const NumericSum *state)
{
	Numeric recent = (Numeric) DatumGetPointer(decimal_to_numeric(state->recent));
	Numeric sum;

	if (state->sum == NULL)
		return recent;
	sum = numeric_add_opt_error(state->sum, recent, NULL);
	pfree(recent);
	return sum;
}

static void
add_finite(NumericSum *state, Numeric value, int weight, MemoryContext context)
{
	Numeric before = finite_sum(state);
	bool overflowed = false;
	Numeric sum = weight > 0 ? numeric_add_opt_error(before, value, &overflowed)
							 : numeric_sub_opt_error(before, value, &overflowed);

	pfree(before);
	if (overflowed)
	{
		count_class(state, CLASS_OVERFLOW, 1, context);
		return;
	}
	if (state->sum == NULL)
		state->sum = MemoryContextAlloc(context, VARSIZE(sum));
	else if (VARSIZE(sum) > VARSIZE(state->sum))
		state->sum = repalloc(state->sum, VARSIZE(sum));
	memcpy(state->sum, sum, VARSIZE(sum));
	state->recent = (Decimal){0};
	state->is_long = VARSIZE(sum) > SAFE_SUM_SIZE;
	pfree(sum);
}

static void
sum_release(Accumulator *acc, void *state)
{
	NumericSum *total = state;

	if (total->sum != NULL)
		pfree(total->sum);
	if (total->classes != NULL)
		pfree(total->classes);
	*total = (NumericSum){0};
}

static void
sum_add(Accumulator *acc, const AccumulatorInput *input)
{
	foreach_argument(row, input)
	{
		NumericSum *state = accumulator_state(acc, input, row);
		Decimal small;

		if (decimal_from_numeric(input->values[0][row], &small) &&
			add_recent(state, small, input->weights[row]))
			count_class(state, small.scale, input->weights[row], input->table->context);
		else
		{
			Numeric value = DatumGetNumeric(input->values[0][row]);
			int class = class_of(value);

			count_class(state, class, input->weights[row], input->table->context);
			if (class >= 0)
				add_finite(state, value, input->weights[row], input->table->context);
		}
		if ((state->count += input->weights[row]) == 0)
			sum_release(acc, state);
	}
}

static Datum
special_value(const char *name)
{
	return DirectFunctionCall3(numeric_in, CStringGetDatum(name), ObjectIdGetDatum(InvalidOid),
							   Int32GetDatum(-1));
}

static Datum
sum_result(Accumulator *acc, void *state, bool *isnull)
{
	const NumericSum *total = state;
	bool plus = has_class(total, CLASS_PLUS_INFINITY);
	bool minus = has_class(total, CLASS_MINUS_INFINITY);
	Datum sum;
	int64 scale = 0;

	if ((*isnull = total->count == 0))
		return (Datum) 0;
	if (has_class(total, CLASS_NAN) || (plus && minus))
		return special_value("NaN");
	if (plus || minus)
		return special_value(plus ? "Infinity" : "-Infinity");
	if (has_class(total, CLASS_OVERFLOW))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("value overflows numeric format"));

	for (int i = 0; i < total->nclasses; i++)
		scale = Max(scale, total->classes[i].class);
	sum = NumericGetDatum(finite_sum(total));
	if (scale != scale_of(DatumGetNumeric(sum)))
		sum = DirectFunctionCall2(numeric_round, sum, Int32GetDatum((int32) scale));
	if (acc->plan.average)
		sum =
			DirectFunctionCall2(numeric_div, sum, NumericGetDatum(int64_to_numeric(total->count)));
	return sum;
}

static void
sum_merge(Accumulator *acc, void *state, const void *later, MemoryContext context)
{
	const NumericSum *other = later;

	((NumericSum *) state)->count += other->count;
	for (int i = 0; i < other->nclasses; i++)
		count_class(state, other->classes[i].class, other->classes[i].count, context);
	if (other->sum != NULL || !add_recent(state, other->recent, 1))
		add_finite(state, finite_sum(other), 1, context);
}

static void
sum_prepare(Accumulator *acc)
{
	acc->private = value_codec(NUMERICOID);
}

static void
sum_encode(Accumulator *acc, void *state, StringInfo out)
{
	const NumericSum *total = state;
	Numeric sum = finite_sum(total);

	bytes_put_int(out, total->count);
	bytes_put_uint(out, total->nclasses);
	for (int i = 0; i < total->nclasses; i++)
	{
		bytes_put_int(out, total->classes[i].class);
		bytes_put_int(out, total->classes[i].count);
	}
	value_encode(acc->private, NumericGetDatum(sum), out);
	pfree(sum);
}

/* The state was stored by integer.c, before the argument was widened. */
static void
decode_integers(NumericSum *state, ByteReader *in, StateTable *table)
{
	state->count = ~state->count;
	count_class(state, 0, state->count, table->context);
	add_finite(state, DatumGetNumeric(accumulator_read_integer_sum(in)), 1, table->context);
}

static void
sum_decode(Accumulator *acc, void *state, ByteReader *in, StateTable *table)
{
	if ((((NumericSum *) state)->count = bytes_get_int(in)) < 0)
	{
		decode_integers(state, in, table);
		return;
	}
	for (uint64 nclasses = bytes_get_uint(in); nclasses > 0; nclasses--)
	{
		int64 class = bytes_get_int(in);

		count_class(state, class, bytes_get_int(in), table->context);
	}
	add_finite(state, DatumGetNumeric(value_decode(acc->private, in)), 1, table->context);
}

const AccumulatorKind numeric_accumulator = {.tag = 5,
											 .ignores_order = true,
											 .size = sizeof(NumericSum),
											 .result_can_fail = true,
											 .prepare = sum_prepare,
											 .add = sum_add,
											 .result = sum_result,
											 .release = sum_release,
											 .merge = sum_merge,
											 .encode = sum_encode,
											 .decode = sum_decode};

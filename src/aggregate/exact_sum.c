/*
 * exact_sum.c
 *	  A sum of doubles that makes no rounding errors, so terms can be removed.
 *
 * Terms of similar size sum exactly in two doubles.  What does not fit there
 * goes into a fixed-point number that spans every finite double.  The result
 * is the true sum, rounded once, and so depends neither on the order of the
 * terms nor on those that have come and gone.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/float.h"

#include "aggregate/exact_sum.h"
#include "state/count.h"

/* Digit i weighs 2^(32 i - 1074).  Carries wait in each digit's upper half. */
#define DIGIT_BITS 32
#define DIGIT_MASK ((INT64CONST(1) << DIGIT_BITS) - 1)
#define NUM_DIGITS 70
#define LEAST_EXPONENT (-1074)
#define ADDS_BETWEEN_CARRIES (1 << 30)

typedef struct WideSum
{
	int64 nans;
	int64 infinities[2]; /* positive, negative */
	int32 adds;
	int64 digits[NUM_DIGITS];
} WideSum;

/* Afterwards only the last digit can be negative. */
static void
propagate_carries(WideSum *wide)
{
	for (int i = 0; i < NUM_DIGITS - 1; i++)
	{
		wide->digits[i + 1] += wide->digits[i] >> DIGIT_BITS;
		wide->digits[i] &= DIGIT_MASK;
	}
	wide->adds = 0;
}

static void
add_finite(WideSum *wide, double value)
{
	uint64 bits;
	uint128 mantissa;
	int shift;

	memcpy(&bits, &value, sizeof(bits));
	mantissa = bits & ((UINT64CONST(1) << 52) - 1);
	if ((shift = (int) (bits >> 52) & 0x7ff) > 0)
	{
		mantissa |= UINT64CONST(1) << 52;
		shift--;
	}
	mantissa <<= shift % DIGIT_BITS;
	for (int i = shift / DIGIT_BITS; mantissa != 0; i++, mantissa >>= DIGIT_BITS)
		wide->digits[i] += (value < 0 ? -1 : 1) * (int64) (mantissa & DIGIT_MASK);
	if (++wide->adds == ADDS_BETWEEN_CARRIES)
		propagate_carries(wide);
}

void
exact_sum_add_wide(ExactSum *sum, double value, int weight, MemoryContext context)
{
	if (sum->rest == NULL)
		sum->rest = MemoryContextAllocZero(context, sizeof(WideSum));
	if (isnan(value))
		count_add_weight(&sum->rest->nans, weight, "an aggregate");
	else if (isinf(value))
		count_add_weight(&sum->rest->infinities[value < 0], weight, "an aggregate");
	else
		add_finite(sum->rest, value * weight);
}

static double
round_finite(WideSum *wide)
{
	uint128 leading = 0;
	bool negative;
	bool inexact = false;
	int top = NUM_DIGITS - 1;
	int excess;
	double result;

	propagate_carries(wide);
	if ((negative = wide->digits[top] < 0))
	{
		for (int i = 0; i < NUM_DIGITS; i++)
			wide->digits[i] = -wide->digits[i];
		propagate_carries(wide);
	}

	/* Take the leading 64 bits; the lowest also says whether more follow. */
	while (top > 2 && wide->digits[top] == 0)
		top--;
	for (int i = top; i > top - 3; i--)
		leading = leading << DIGIT_BITS | (uint64) wide->digits[i];
	for (int i = top - 3; i >= 0; i--)
		inexact |= wide->digits[i] != 0;
	excess = wide->digits[top] != 0 ? pg_leftmost_one_pos64(wide->digits[top]) + 1 : 0;
	inexact |= (leading >> excess << excess) != leading;

	result = ldexp((double) ((uint64) (leading >> excess) | inexact),
				   (top - 2) * DIGIT_BITS + excess + LEAST_EXPONENT);
	if (isinf(result))
		float_overflow_error();
	return negative ? -result : result;
}

double
exact_sum_round(const ExactSum *sum)
{
	WideSum wide;

	if (sum->rest == NULL)
		return sum->high + sum->low;

	wide = *sum->rest;
	if (wide.nans > 0 || (wide.infinities[0] > 0 && wide.infinities[1] > 0))
		return get_float8_nan();
	if (wide.infinities[0] > 0 || wide.infinities[1] > 0)
		return wide.infinities[0] > 0 ? get_float8_infinity() : -get_float8_infinity();
	add_finite(&wide, sum->high);
	add_finite(&wide, sum->low);
	return round_finite(&wide);
}

void
exact_sum_reset(ExactSum *sum)
{
	if (sum->rest != NULL)
		pfree(sum->rest);
	*sum = (ExactSum){0};
}

void
exact_sum_merge(ExactSum *sum, const ExactSum *other, MemoryContext context)
{
	WideSum *wide;

	exact_sum_add(sum, other->high, 1, context);
	exact_sum_add(sum, other->low, 1, context);
	if (other->rest == NULL)
		return;
	if (sum->rest == NULL)
		sum->rest = MemoryContextAllocZero(context, sizeof(WideSum));
	wide = sum->rest;
	propagate_carries(wide);
	wide->nans += other->rest->nans;
	for (int i = 0; i < 2; i++)
		wide->infinities[i] += other->rest->infinities[i];
	for (int i = 0; i < NUM_DIGITS; i++)
		wide->digits[i] += other->rest->digits[i];
	propagate_carries(wide);
}

void
exact_sum_encode(const ExactSum *sum, StringInfo out)
{
	const WideSum *wide = sum->rest;

	bytes_put(out, &sum->high, sizeof(double));
	bytes_put(out, &sum->low, sizeof(double));
	bytes_put_uint(out, wide != NULL);
	if (wide == NULL)
		return;
	bytes_put_int(out, wide->nans);
	for (int i = 0; i < 2; i++)
		bytes_put_int(out, wide->infinities[i]);
	for (int i = 0; i < NUM_DIGITS; i++)
		bytes_put_int(out, wide->digits[i]);
}

/* Overwrite an empty sum with a stored one. */
void
exact_sum_decode(ExactSum *sum, ByteReader *in, MemoryContext context)
{
	WideSum *wide;

	bytes_get(in, &sum->high, sizeof(double));
	bytes_get(in, &sum->low, sizeof(double));
	if (bytes_get_uint(in) == 0)
		return;
	wide = sum->rest = MemoryContextAllocZero(context, sizeof(WideSum));
	wide->nans = bytes_get_int(in);
	for (int i = 0; i < 2; i++)
		wide->infinities[i] = bytes_get_int(in);
	for (int i = 0; i < NUM_DIGITS; i++)
		wide->digits[i] = bytes_get_int(in);
	propagate_carries(wide);
}

/*
 * exact_sum.h
 *	  A sum of doubles that makes no rounding errors, so terms can be removed.
 */
#ifndef STREAM_AGGREGATE_EXACT_SUM_H
#define STREAM_AGGREGATE_EXACT_SUM_H

#include <math.h>

#include "codec/bytes.h"

/* The sum is high + low + rest.  All zeros is an empty sum. */
typedef struct ExactSum
{
	double high;
	double low;
	struct WideSum *rest; /* NULL while two doubles are enough */
} ExactSum;

extern void exact_sum_add_wide(ExactSum *sum, double value, int weight, MemoryContext context);
extern double exact_sum_round(const ExactSum *sum);
extern void exact_sum_reset(ExactSum *sum);
extern void exact_sum_merge(ExactSum *sum, const ExactSum *other, MemoryContext context);
extern void exact_sum_encode(const ExactSum *sum, StringInfo out);
extern void exact_sum_decode(ExactSum *sum, ByteReader *in, MemoryContext context);

/* Add to *sum, and return the rounding error (Knuth's two-sum). */
static inline double
add_with_error(double *sum, double value)
{
	double before = *sum;
	double added = (*sum = before + value) - before;

	return (before - (*sum - added)) + (value - added);
}

/* Add a term, or remove it if the weight is -1. */
static inline void
exact_sum_add(ExactSum *sum, double value, int weight, MemoryContext context)
{
	Assert(weight == 1 || weight == -1);

	/* Keep the two doubles far from overflow.  NaN fails this test too. */
	if (likely(fabs(value) < 1e280))
	{
		value = add_with_error(&sum->low, add_with_error(&sum->high, value * weight));
		weight = 1;
	}
	if (unlikely(value != 0))
		exact_sum_add_wide(sum, value, weight, context);
}

#endif

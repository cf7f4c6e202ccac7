/*
 * extreme.h
 *	  The arguments of min and max as ranks, of which the greatest wins.
 */
#ifndef STREAM_EXTREME_H
#define STREAM_EXTREME_H

#include "utils/float.h"

#include "aggregate/accumulator.h"
#include "state/rank.h"

static inline int64
extreme_rank(const Accumulator *acc, Datum value)
{
	return rank_of((Ranker){acc->plan.type, acc->plan.minimum}, value);
}

static inline Datum
extreme_value(const Accumulator *acc, int64 rank)
{
	double value;

	if (acc->plan.minimum)
		rank = ~rank;
	if (acc->plan.type != FLOAT4OID && acc->plan.type != FLOAT8OID)
		return Int64GetDatum(rank);
	rank = rank_flip(rank);
	memcpy(&value, &rank, sizeof(value));
	if (isnan(value))
		value = get_float8_nan();
	return acc->plan.type == FLOAT4OID ? Float4GetDatum((float4) value) : Float8GetDatum(value);
}

#endif

/*
 * row_order.h
 *	  Comparing rows by sort keys.
 */
#ifndef STREAM_DATAFLOW_ROW_ORDER_H
#define STREAM_DATAFLOW_ROW_ORDER_H

#include "utils/sortsupport.h"

#include "dataflow/operator.h"
#include "state/held.h"

typedef struct RowOrder
{
	int nkeys;
	SortSupportData sorts[FLEXIBLE_ARRAY_MEMBER]; /* ssup_attno is the column, from 0 */
} RowOrder;

extern RowOrder *row_order_create(TupleDesc columns, const SortKey *keys, int nkeys);

static inline int
row_order_compare(RowOrder *order, const Datum *a, const bool *a_nulls, const Datum *b,
				  const bool *b_nulls)
{
	int result = 0;

	for (SortSupport sort = order->sorts; sort < order->sorts + order->nkeys && result == 0; sort++)
		result = ApplySortComparator(a[sort->ssup_attno], a_nulls[sort->ssup_attno],
									 b[sort->ssup_attno], b_nulls[sort->ssup_attno], sort);
	return result;
}

/* By time first */
static inline int
row_order_compare_held(RowOrder *order, const HeldShape *shape, const Held *a, const Held *b)
{
	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return row_order_compare(order, a->values, held_nulls(shape, a), b->values,
							 held_nulls(shape, b));
}

#endif

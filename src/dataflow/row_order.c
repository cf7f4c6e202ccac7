/*
 * row_order.c
 *	  Comparing rows by sort keys.
 */
#include "postgres.h"

#include "dataflow/row_order.h"

RowOrder *
row_order_create(TupleDesc columns, const SortKey *keys, int nkeys)
{
	RowOrder *order = palloc0(offsetof(RowOrder, sorts) + nkeys * sizeof(SortSupportData));

	order->nkeys = nkeys;
	for (int i = 0; i < nkeys; i++)
	{
		SortSupport sort = &order->sorts[i];

		sort->ssup_cxt = CurrentMemoryContext;
		sort->ssup_collation = TupleDescAttr(columns, keys[i].column)->attcollation;
		sort->ssup_nulls_first = keys[i].nulls_first;
		sort->ssup_attno = (AttrNumber) keys[i].column;
		PrepareSortSupportFromOrderingOp(keys[i].opno, sort);
	}
	return order;
}

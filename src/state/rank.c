/*
 * rank.c
 *	  A bigint that sorts as a value does, for the types that have one.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "state/rank.h"

bool
rank_exists(Oid type)
{
	switch (type)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case FLOAT4OID:
		case FLOAT8OID:
		case MONEYOID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return true;
		default:
			return false;
	}
}

/* Only the type's own order has ranks. */
Ranker
rank_prepare(Oid type, Oid sort_operator)
{
	const TypeCacheEntry *entry =
		lookup_type_cache(getBaseType(type), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	if (!rank_exists(entry->type_id) ||
		(sort_operator != entry->lt_opr && sort_operator != entry->gt_opr))
		return (Ranker){InvalidOid};
	return (Ranker){entry->type_id, sort_operator == entry->gt_opr};
}

/*
 * weight.c
 *	  stream.weight() in a one-time query.
 *
 * A foreign table can hand up nothing beside its columns but a ctid.  So the scan puts each event's
 * weight there, and before planning each call becomes stream.weight_of(ctid).  The target of a
 * DELETE needs its ctid for a locator instead, and so has no weights.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/planner.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "ingest/weight.h"
#include "plan/weight.h"

PG_FUNCTION_INFO_V1(source_weight);
PG_FUNCTION_INFO_V1(source_weight_of);

static planner_hook_type next_planner;

/* stream.weight(), which is reached only where plan_query() could not replace the call */
Datum
source_weight(PG_FUNCTION_ARGS)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("stream.weight() cannot be used here"),
			errhint("Use it in a SELECT or a continuous query that has the stream in FROM."));
	PG_RETURN_NULL();
}

void
ingest_weight_to_tid(int64 weight, ItemPointer tid)
{
	ItemPointerSet(tid, (BlockNumber) weight, FirstOffsetNumber);
}

Datum
source_weight_of(PG_FUNCTION_ARGS)
{
	ItemPointer tid = (ItemPointer) PG_GETARG_POINTER(0);

	if (ItemPointerGetOffsetNumberNoCheck(tid) != FirstOffsetNumber)
		return source_weight(fcinfo);
	PG_RETURN_FLOAT8(ItemPointerGetBlockNumber(tid));
}

/* The function is looked up so as to need no privilege on its schema, as in a view. */
static Node *
spell_weight(Var *column)
{
	Oid function = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("weight_of"),
								   PointerGetDatum(buildoidvector((Oid[]){TIDOID}, 1)),
								   ObjectIdGetDatum(get_namespace_oid("stream", false)));

	column->varattno = column->varattnosyn = SelfItemPointerAttributeNumber;
	column->vartype = TIDOID;
	return (Node *) makeFuncExpr(function, FLOAT8OID, list_make1(column), InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo parameters)
{
	weight_resolve(query, NULL, spell_weight);
	return (next_planner != NULL ? next_planner : standard_planner)(query, text, options,
																	parameters);
}

void
ingest_weight_init(void)
{
	next_planner = planner_hook;
	planner_hook = plan_query;
}

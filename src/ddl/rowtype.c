/*
 * rowtype.c
 *	  Keeping cached queries in step with a stream's row type.
 *
 * stream.read and stream.window are given a stream's type, and not its relation.  The plan
 * cache therefore knows that a query depends on those functions, but not on the stream, and
 * a prepared SELECT * would go on asking for a dropped column until its session ended.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_proc.h"
#include "utils/catcache.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "catalog/marker.h"
#include "catalog/streamdef.h"
#include "ddl/rowtype.h"

/* Have every session analyze again the queries that call our functions of this name. */
static void
invalidate_callers(const char *name)
{
	Relation catalog = table_open(ProcedureRelationId, AccessShareLock);
	CatCList *functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));

	for (int i = 0; i < functions->n_members; i++)
	{
		HeapTuple tuple = &functions->members[i]->tuple;

		if (marker_is_function(((Form_pg_proc) GETSTRUCT(tuple))->oid, name))
			CacheInvalidateHeapTuple(catalog, tuple, NULL);
	}
	ReleaseSysCacheList(functions);
	table_close(catalog, AccessShareLock);
}

/* A relation is gaining or losing a column. */
void
rowtype_note_change(Oid relid)
{
	if (!streamdef_is_stream(relid))
		return;
	invalidate_callers("read");
	invalidate_callers("window");
}

/*
 * matview.c
 *	  Advice for those who take materialized views and continuous ones for each other.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "ddl/matview.h"
#include "storage/registry.h"

/* PostgreSQL would refuse this too, but would not say what to do. */
void
matview_check_refresh(const RefreshMatViewStmt *refresh)
{
	Oid relid = RangeVarGetRelid(refresh->relation, NoLock, true);
	Registration entry;

	if (OidIsValid(relid) && registry_find(relid, &entry) && entry.kind == KIND_VIEW &&
		entry.relation == relid)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("\"%s\" is a continuous view", refresh->relation->relname),
			errhint(
				"It keeps itself current. To wait for it, run SELECT stream.sync(). To compute it anew, use ALTER CONTINUOUS VIEW ... REFRESH, inside DO LANGUAGE cql."));
}

/*
 * In other streaming systems a materialized view over a stream is kept current.  Here it is a
 * snapshot, which has its uses, so it gets only a notice.  A dump creates it WITH NO DATA.
 */
void
matview_check_create(const CreateTableAsStmt *create)
{
	List *relations;
	List *others;
	bool row_security;
	Registration entry;
	ListCell *cell;

	if (create->objtype != OBJECT_MATVIEW || create->into->skipData)
		return;
	extract_query_dependencies(create->query, &relations, &others, &row_security);
	foreach(cell, relations)
		if (registry_find(lfirst_oid(cell), &entry) && entry.kind == KIND_STREAM)
		{
			ereport(
				NOTICE,
				errmsg("materialized view \"%s\" will not follow stream \"%s\"",
					   create->into->rel->relname, get_rel_name(lfirst_oid(cell))),
				errdetail(
					"It holds the answer over the events that are retained now, until it is refreshed."),
				errhint(
					"For one that keeps itself current, write CREATE CONTINUOUS VIEW name AS query, inside DO LANGUAGE cql $$ ... $$."));
			return;
		}
}

/*
 * managed.c
 *	  Tables whose rows another extension keeps elsewhere.
 *
 * Citus keeps a table's rows in shards, and TimescaleDB in chunks, which they
 * fill, move, compress and drop without firing our triggers.
 *
 * We know these tables by the extensions' catalogs, which we read by the names
 * of their columns.  That needs neither library to be loaded, nor any privilege.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/managed.h"
#include "storage/tables.h"

/* A catalog that has a row for each table of some kind */
typedef struct Listing
{
	const char *extension;
	const char *schema;
	const char *catalog;
	Oid (*table_of)(TupleTableSlot *row); /* InvalidOid if the row names none */
	const char *kind;
} Listing;

/* False if the value is null, or this version of the catalog has no such column. */
static bool
get_column(TupleTableSlot *row, const char *name, Oid type, Datum *value)
{
	for (int i = 0; i < row->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, i);
		bool isnull;

		if (column->atttypid != type || strcmp(NameStr(column->attname), name) != 0)
			continue;
		*value = slot_getattr(row, i + 1, &isnull);
		return !isnull;
	}
	return false;
}

static Oid
citus_table(TupleTableSlot *row)
{
	Datum relid;

	return get_column(row, "logicalrelid", REGCLASSOID, &relid) ? DatumGetObjectId(relid)
																: InvalidOid;
}

/* A shard is a plain table, beside the table that it belongs to and named after it. */
static Oid
citus_shard(TupleTableSlot *row)
{
	Oid table = citus_table(row);
	const char *name = get_rel_name(table);
	Datum id;

	if (name == NULL || !get_column(row, "shardid", INT8OID, &id))
		return InvalidOid;
	return get_relname_relid(psprintf("%s_" INT64_FORMAT, name, DatumGetInt64(id)),
							 get_rel_namespace(table));
}

/* A continuous aggregate is a plain view of this hypertable, which is listed as such too. */
static Oid
timescale_aggregate(TupleTableSlot *row)
{
	Datum id;

	if (!get_column(row, "mat_hypertable_id", INT4OID, &id))
		return InvalidOid;
	return get_relname_relid(psprintf("_materialized_hypertable_%d", DatumGetInt32(id)),
							 get_namespace_oid("_timescaledb_internal", true));
}

/* Newer versions record a chunk's OID, and older ones its name. */
static Oid
timescale_table(TupleTableSlot *row)
{
	Datum relid;
	Datum schema;
	Datum name;

	if (get_column(row, "relid", REGCLASSOID, &relid))
		return DatumGetObjectId(relid);
	if (!get_column(row, "schema_name", NAMEOID, &schema) ||
		!get_column(row, "table_name", NAMEOID, &name))
		return InvalidOid;
	return get_relname_relid(NameStr(*DatumGetName(name)),
							 get_namespace_oid(NameStr(*DatumGetName(schema)), true));
}

static const Listing listings[] = {
	{"citus", "pg_catalog", "pg_dist_partition", citus_table, "a table that Citus manages"},
	{"citus", "pg_catalog", "pg_dist_shard", citus_shard, "a shard of a table that Citus manages"},
	{"timescaledb", "_timescaledb_catalog", "continuous_agg", timescale_aggregate,
	 "the storage of a continuous aggregate of TimescaleDB"},
	{"timescaledb", "_timescaledb_catalog", "hypertable", timescale_table,
	 "a hypertable of TimescaleDB"},
	{"timescaledb", "_timescaledb_catalog", "chunk", timescale_table,
	 "a chunk of a TimescaleDB hypertable"}};

static bool
is_new(TupleTableSlot *row)
{
	return TransactionIdIsCurrentTransactionId(DatumGetTransactionId(
		slot_getsysattr(row, MinTransactionIdAttributeNumber, &(bool){false})));
}

/* The tables in a listing: all of them, or those whose rows this transaction wrote */
static List *
read_listing(const Listing *listing, bool only_new)
{
	Oid relid = get_relname_relid(listing->catalog, get_namespace_oid(listing->schema, true));
	List *tables = NIL;
	Relation catalog;
	Snapshot snapshot;
	TableScanDesc scan;
	TupleTableSlot *row;

	/* Without the extension, anyone could have made a table of that name. */
	if (!OidIsValid(relid) || !OidIsValid(get_extension_oid(listing->extension, true)) ||
		(catalog = try_table_open(relid, AccessShareLock)) == NULL)
		return NIL;

	snapshot = tables_snapshot_now(catalog);
	row = table_slot_create(catalog, NULL);
	scan = table_beginscan(catalog, snapshot, 0, NULL);
	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		Oid table;

		CHECK_FOR_INTERRUPTS();
		if ((!only_new || is_new(row)) && OidIsValid(table = listing->table_of(row)))
			tables = lappend_oid(tables, table);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	UnregisterSnapshot(snapshot);
	table_close(catalog, AccessShareLock);
	return tables;
}

/*
 * The first of some tables that an extension manages, and as what; or InvalidOid.
 * A NULL extension stands for any.
 */
Oid
managed_find(const List *tables, const char *extension, const char **kind)
{
	ListCell *cell;

	for (const Listing *listing = listings; listing < listings + lengthof(listings); listing++)
	{
		if (extension != NULL && strcmp(listing->extension, extension) != 0)
			continue;
		foreach(cell, read_listing(listing, false))
			if (list_member_oid(tables, lfirst_oid(cell)))
			{
				*kind = listing->kind;
				return lfirst_oid(cell);
			}
	}
	return InvalidOid;
}

/* Visit the tables that this transaction has given to an extension, or changed the listing of. */
void
managed_visit_new(void (*visit)(Oid table, const char *kind))
{
	ListCell *cell;

	for (const Listing *listing = listings; listing < listings + lengthof(listings); listing++)
		foreach(cell, read_listing(listing, true))
			visit(lfirst_oid(cell), listing->kind);
}

/* This is cheap enough to ask for every query. */
bool
managed_has_citus(void)
{
	return OidIsValid(get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE));
}

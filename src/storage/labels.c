/*
 * labels.c
 *	  The names under which the values of enums are stored.
 *
 * A value's OID does not outlast a dump, and its label can be renamed.  So events and state have a
 * third thing, its stored name, which never changes.  That is the label, unless
 * stream_catalog.label has a row for the value: because it has been renamed, or because it was
 * added with a label that is the stored name of another.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_enum.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "codec/value.h"
#include "storage/labels.h"
#include "storage/tables.h"

typedef struct Label
{
	Oid value;
	const char *label;
	const char *stored;
} Label;

/* The values of one enum, sorted in two ways */
typedef struct Labels
{
	Oid type;
	int count;
	Label *by_value;
	Label *by_name;
} Labels;

static MemoryContext cache_context;
static List *cache; /* of Labels */
static bool cache_is_stale;

static int
compare_values(const void *a, const void *b)
{
	return oid_cmp(&((const Label *) a)->value, &((const Label *) b)->value);
}

static int
compare_names(const void *a, const void *b)
{
	return strcmp(((const Label *) a)->stored, ((const Label *) b)->stored);
}

static void
begin_rows(TableScan *scan, Snapshot snapshot)
{
	tables_scan_begin(scan, TABLE_LABEL, snapshot);
	tables_scan_seek(scan, 0, NULL, InvalidStrategy, ForwardScanDirection);
}

/* Move to a type's next row, and return it without its value. */
static bool
next_row(TableScan *scan, Oid type, Label *row)
{
	while (tables_scan_next(scan))
	{
		if (DatumGetObjectId(scan->values[LABEL_TYPE]) != type)
			continue;
		row->label = NameStr(*DatumGetName(scan->values[LABEL_LABEL]));
		row->stored = TextDatumGetCString(scan->values[LABEL_STORED]);
		return true;
	}
	return false;
}

static void
read_values(Labels *labels, Snapshot snapshot)
{
	Relation catalog = table_open(EnumRelationId, AccessShareLock);
	int capacity = 8;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	labels->by_value = palloc(capacity * sizeof(Label));
	ScanKeyInit(&key, Anum_pg_enum_enumtypid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(labels->type));
	scan = systable_beginscan(catalog, EnumTypIdLabelIndexId, true, snapshot, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_enum form = (Form_pg_enum) GETSTRUCT(tuple);
		const char *label = pstrdup(NameStr(form->enumlabel));

		if (labels->count == capacity)
			labels->by_value = repalloc(labels->by_value, (capacity *= 2) * sizeof(Label));
		labels->by_value[labels->count++] = (Label){form->oid, label, label};
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static void
read_stored_names(Labels *labels, Snapshot snapshot)
{
	TableScan scan;
	Label row;

	for (begin_rows(&scan, snapshot); next_row(&scan, labels->type, &row);)
		for (int i = 0; i < labels->count; i++)
			if (strcmp(labels->by_value[i].label, row.label) == 0)
				labels->by_value[i].stored = row.stored;
	tables_scan_end(&scan);
}

/* Both catalogs are read under one snapshot, or a concurrent rename could show in only one. */
static Labels *
read_labels(Oid type)
{
	Labels *labels = palloc0(sizeof(Labels));
	Snapshot snapshot;

	InvalidateCatalogSnapshot();
	snapshot = RegisterSnapshot(GetCatalogSnapshot(EnumRelationId));
	labels->type = type;
	read_values(labels, snapshot);
	if (tables_up_to_date())
		read_stored_names(labels, snapshot);
	UnregisterSnapshot(snapshot);

	labels->by_name = palloc(labels->count * sizeof(Label));
	memcpy(labels->by_name, labels->by_value, labels->count * sizeof(Label));
	qsort(labels->by_value, labels->count, sizeof(Label), compare_values);
	qsort(labels->by_name, labels->count, sizeof(Label), compare_names);
	return labels;
}

/* The result lasts until the next call. */
static const Labels *
get_labels(Oid type)
{
	MemoryContext caller;
	ListCell *cell;

	if (cache_is_stale)
	{
		cache = NIL;
		cache_is_stale = false;
		MemoryContextReset(cache_context);
	}
	foreach(cell, cache)
		if (((const Labels *) lfirst(cell))->type == type)
			return lfirst(cell);
	caller = MemoryContextSwitchTo(cache_context);
	cache = lappend(cache, read_labels(type));
	MemoryContextSwitchTo(caller);
	return llast(cache);
}

/* Search by the stored name if "wanted" has one.  A value may be newer than the cache. */
static const Label *
find_label(Oid type, Label wanted)
{
	for (int tries = 0; tries < 2; tries++)
	{
		const Labels *labels = get_labels(type);
		const Label *found =
			wanted.stored != NULL
				? bsearch(&wanted, labels->by_name, labels->count, sizeof(Label), compare_names)
				: bsearch(&wanted, labels->by_value, labels->count, sizeof(Label), compare_values);

		if (found != NULL)
			return found;
		cache_is_stale = true;
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg("enum %s has no value \"%s\"", format_type_be(type),
				   wanted.stored != NULL ? wanted.stored : psprintf("%u", wanted.value)));
}

static const char *
name_of(Oid type, Oid value)
{
	return find_label(type, (Label){value})->stored;
}

static Oid
value_of(Oid type, const char *name)
{
	return find_label(type, (Label){.stored = name})->value;
}

static void
invalidate(Datum arg, int cache_id, uint32 hash)
{
	cache_is_stale = true;
}

void
labels_init(void)
{
	static const LabelMethods methods = {name_of, value_of};

	cache_context = AllocSetContextCreate(TopMemoryContext, "stream labels", ALLOCSET_SMALL_SIZES);
	CacheRegisterSyscacheCallback(ENUMOID, invalidate, (Datum) 0);
	value_labels = &methods;
}

static void
set_stored_name(Oid type, const char *label, const char *stored)
{
	NameData name;

	namestrcpy(&name, label);
	if (strcmp(label, stored) != 0)
		tables_insert(
			TABLE_LABEL,
			(Datum[]){ObjectIdGetDatum(type), NameGetDatum(&name), CStringGetTextDatum(stored)},
			(bool[LABEL_COLUMNS]){0});
	CommandCounterIncrement();
	cache_is_stale = true;
}

/* A value has just been renamed.  PostgreSQL's lock on the type keeps other such commands out. */
void
labels_follow_rename(Oid type, const char *old_label, const char *new_label)
{
	const char *stored = old_label;
	TableScan scan;
	Label row;

	for (begin_rows(&scan, SnapshotSelf); next_row(&scan, type, &row);)
		if (strcmp(row.label, old_label) == 0)
		{
			stored = row.stored;
			tables_scan_delete(&scan);
		}
	tables_scan_end(&scan);
	set_stored_name(type, new_label, stored);
}

/* A value has just been added.  Give it a stored name that no other value has. */
void
labels_follow_add(Oid type, const char *label)
{
	const char *stored = label;
	const Labels *labels;

	CommandCounterIncrement();
	cache_is_stale = true;
	labels = get_labels(type);

	/* In this order, a name comes before all that begin with it. */
	for (int i = 0; i < labels->count; i++)
	{
		const Label *other = &labels->by_name[i];

		if (strcmp(other->label, label) != 0 && strcmp(other->stored, stored) == 0)
			stored = psprintf("%s'", stored);
	}
	set_stored_name(type, label, stored);
}

/* A type is being dropped. */
void
labels_forget(Oid type)
{
	TableScan scan;
	Label row;

	for (begin_rows(&scan, SnapshotSelf); next_row(&scan, type, &row);)
		tables_scan_delete(&scan);
	tables_scan_end(&scan);
}

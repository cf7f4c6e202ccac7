/*
 * usage.c
 *	  What each view has cost since the server started, in a shared hash table.
 *
 * These figures change at every step.  In the view's progress they would cost WAL at every step
 * too, and nobody could see them until the step had committed.
 */
#include "postgres.h"

#include "lib/dshash.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "storage/registry.h"
#include "storage/usage.h"

/* The area begins with so much of the main shared memory, which holds about a thousand views. */
#define FIRST_BYTES (256 * 1024)

typedef struct UsageKey
{
	int64 database;
	int64 view;
} UsageKey;

typedef struct UsageEntry
{
	UsageKey key;
	Usage usage; /* without its "nodes" */
	dsa_pointer nodes;
} UsageEntry;

/* The area follows. */
typedef struct UsageControl
{
	int tranche;
	dshash_table_handle table;
} UsageControl;

#define CONTROL_BYTES MAXALIGN(sizeof(UsageControl))

static UsageControl *control;
static dsa_area *area;
static dshash_table *table;

static dshash_parameters
table_parameters(void)
{
	return (dshash_parameters){sizeof(UsageKey), sizeof(UsageEntry), dshash_memcmp,
							   dshash_memhash SINCE_17(dshash_memcpy), control->tranche};
}

void
usage_request_shmem(void)
{
	RequestAddinShmemSpace(CONTROL_BYTES + FIRST_BYTES);
}

/* The postmaster cannot make segments, so the table has to begin within FIRST_BYTES. */
static void
create_table(void)
{
	dsa_area *first = dsa_create_in_place((char *) control + CONTROL_BYTES, FIRST_BYTES,
										  control->tranche = LWLockNewTrancheId(), NULL);
	dshash_parameters parameters = table_parameters();
	dshash_table *created;

	dsa_pin(first);
	dsa_set_size_limit(first, FIRST_BYTES);
	created = dshash_create(first, &parameters, NULL);
	control->table = dshash_get_hash_table_handle(created);
	dsa_set_size_limit(first, SIZE_MAX);
	dshash_detach(created);
	dsa_detach(first);
}

void
usage_attach_shmem(void)
{
	bool found;

	control = ShmemInitStruct("stream usage", CONTROL_BYTES + FIRST_BYTES, &found);
	if (!found)
		create_table();
	LWLockRegisterTranche(control->tranche, "stream usage");
}

static void
attach(void)
{
	char *place = (char *) control + CONTROL_BYTES;
	dshash_parameters parameters = table_parameters();
	MemoryContext caller;

	if (table != NULL)
		return;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	area = dsa_attach_in_place(place, NULL);
	dsa_pin_mapping(area);
	on_shmem_exit(dsa_on_shmem_exit_release_in_place, PointerGetDatum(place));
	table = dshash_attach(area, &parameters, control->table, NULL);
	MemoryContextSwitchTo(caller);
}

/* If there is no shared memory left, the entry is left as a new one. */
static void
start_again(UsageEntry *entry, const Usage *usage)
{
	if (DsaPointerIsValid(entry->nodes))
		dsa_free(area, entry->nodes);
	*entry = (UsageEntry){.key = entry->key};
	entry->nodes = dsa_allocate0(area, usage->nnodes * sizeof(NodeUsage));
	entry->usage = (Usage){usage->shape, usage->nnodes};
}

/* Any process that works for a view may add to its figures. */
void
usage_add(int64 view, const Usage *usage)
{
	UsageEntry *entry;
	NodeUsage *nodes;
	bool found;

	attach();
	entry = dshash_find_or_insert(table, &(UsageKey){MyDatabaseId, view}, &found);
	if (!found)
		*entry = (UsageEntry){.key = entry->key};
	if (entry->usage.shape != usage->shape || entry->usage.nnodes != usage->nnodes)
		start_again(entry, usage);
	entry->usage.fill_percent = usage->fill_percent;
	entry->usage.cpu += usage->cpu;
	entry->usage.samples += usage->samples;
	nodes = dsa_get_address(area, entry->nodes);
	for (int i = 0; i < usage->nnodes; i++)
	{
		nodes[i].samples += usage->nodes[i].samples;
		nodes[i].searches += usage->nodes[i].searches;
		nodes[i].misses += usage->nodes[i].misses;
	}
	dshash_release_lock(table, entry);
}

/* All zeros for a view that has not run */
Usage
usage_read(int64 view)
{
	Usage usage = {0};
	UsageEntry *entry;

	attach();
	if ((entry = dshash_find(table, &(UsageKey){MyDatabaseId, view}, false)) == NULL)
		return usage;
	usage = entry->usage;
	if (usage.nnodes > 0)
		usage.nodes = memcpy(palloc(usage.nnodes * sizeof(NodeUsage)),
							 dsa_get_address(area, entry->nodes), usage.nnodes * sizeof(NodeUsage));
	dshash_release_lock(table, entry);
	return usage;
}

static bool
is_dropped(const UsageKey *key)
{
	return key->database == MyDatabaseId
			   ? !registry_find_id(key->view, SnapshotSelf, &(Registration){0})
			   : !SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum((Oid) key->database));
}

/* Forget this database's dropped views, and those of dropped databases. */
void
usage_prune(void)
{
	dshash_seq_status scan;
	UsageEntry *entry;
	List *keys = NIL;
	ListCell *cell;

	/* is_dropped() may wait for a lock, and so must not run while the scan holds its own. */
	attach();
	dshash_seq_init(&scan, table, false);
	while ((entry = dshash_seq_next(&scan)) != NULL)
		keys = lappend(keys, memcpy(palloc(sizeof(UsageKey)), &entry->key, sizeof(UsageKey)));
	dshash_seq_term(&scan);

	foreach(cell, keys)
	{
		if (!is_dropped(lfirst(cell)) || (entry = dshash_find(table, lfirst(cell), true)) == NULL)
			continue;
		if (DsaPointerIsValid(entry->nodes))
			dsa_free(area, entry->nodes);
		dshash_delete_entry(table, entry);
	}
}

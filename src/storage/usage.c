/*
 * usage.c
 *	  What each view has cost, and how fast each source's events come, in a shared hash table.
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
#include "utils/timestamp.h"

#include "compat.h"
#include "storage/registry.h"
#include "storage/usage.h"

/* The area begins with so much of the main shared memory, which holds about a thousand views. */
#define FIRST_BYTES (256 * 1024)

typedef struct UsageKey
{
	int64 database;
	int64 id; /* of a view or a source; a view that others read is both */
} UsageKey;

/* A rate is taken over the current period and the PERIODS - 1 before it. */
#define PERIOD (10 * USECS_PER_SEC)
#define PERIODS 7

/* The log cannot tell this: a table's changes leave it as soon as the views have taken them. */
typedef struct Traffic
{
	TimestampTz since;	   /* the first events were counted; 0 if none have been */
	int64 period;		   /* the number of the last period that had any */
	int64 next_event;	   /* the ordinal after the last that was counted */
	int64 counts[PERIODS]; /* by period, modulo PERIODS */
} Traffic;

typedef struct UsageEntry
{
	UsageKey key;
	Usage usage; /* without its "nodes" */
	dsa_pointer nodes;
	Traffic traffic;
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

/* The entry is locked, until dshash_release_lock(). */
static UsageEntry *
enter(int64 id)
{
	UsageEntry *entry;
	bool found;

	attach();
	entry = dshash_find_or_insert(table, &(UsageKey){MyDatabaseId, id}, &found);
	if (!found)
		*entry = (UsageEntry){.key = entry->key};
	return entry;
}

/* If there is no shared memory left, the entry is left as a new one. */
static void
start_again(UsageEntry *entry, const Usage *usage)
{
	if (DsaPointerIsValid(entry->nodes))
		dsa_free(area, entry->nodes);
	*entry = (UsageEntry){.key = entry->key, .traffic = entry->traffic};
	entry->nodes = dsa_allocate0(area, usage->nnodes * sizeof(NodeUsage));
	entry->usage = (Usage){usage->shape, usage->nnodes};
}

/* Any process that works for a view may add to its figures. */
void
usage_add(int64 view, const Usage *usage)
{
	UsageEntry *entry = enter(view);
	NodeUsage *nodes;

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

/* Empty the counts of the periods that have begun since the last events. */
static void
pass_time(Traffic *traffic, TimestampTz now)
{
	for (int i = 1; i <= PERIODS && traffic->period + i <= now / PERIOD; i++)
		traffic->counts[(traffic->period + i) % PERIODS] = 0;
	traffic->period = now / PERIOD;
}

/* A source has the events from one ordinal up to another.  Those of a step's retry count once. */
void
usage_count_events(int64 source, int64 first, int64 end)
{
	TimestampTz now = GetCurrentTimestamp();
	UsageEntry *entry;
	Traffic *traffic;

	if (first == end)
		return;
	entry = enter(source);
	traffic = &entry->traffic;
	if (traffic->since == 0)
		traffic->since = now;
	pass_time(traffic, now);
	first = Max(first, traffic->next_event);
	traffic->next_event = Max(first, end);
	traffic->counts[traffic->period % PERIODS] += traffic->next_event - first;
	dshash_release_lock(table, entry);
}

/* A source's events in a second, over about the last minute */
double
usage_event_rate(int64 source)
{
	TimestampTz now = GetCurrentTimestamp();
	UsageEntry *entry;
	Traffic traffic;
	TimestampTz start;
	int64 events = 0;

	attach();
	if ((entry = dshash_find(table, &(UsageKey){MyDatabaseId, source}, false)) == NULL)
		return 0;
	traffic = entry->traffic;
	dshash_release_lock(table, entry);

	pass_time(&traffic, now);
	for (int i = 0; i < PERIODS; i++)
		events += traffic.counts[i];
	start = Max((traffic.period - (PERIODS - 1)) * PERIOD, traffic.since);
	return (double) events * USECS_PER_SEC / (double) Max(now - start, USECS_PER_SEC);
}

static bool
is_dropped(const UsageKey *key)
{
	return key->database == MyDatabaseId
			   ? !registry_find_id(key->id, SnapshotSelf, &(Registration){0})
			   : !SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum((Oid) key->database));
}

/* Forget this database's dropped views and sources, and those of dropped databases. */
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

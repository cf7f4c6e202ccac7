/*
 * launch.c
 *	  Starting connectors' workers, and finding those that run.
 *
 * A worker holds a lock, its claim, for as long as it runs, and nothing else records it.  So a
 * second worker for one connector is harmless: it finds the claim taken, and exits.
 *
 * A source's worker holds a second lock while it knows that it has read all there is.  A source
 * that is paused, cut off or yet to be started thus does not vouch for that.
 */
#include "postgres.h"

#include "catalog/pg_foreign_table.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/connectors.h"
#include "connect/catalog.h"
#include "connect/connector.h"
#include "connect/launch.h"
#include "timeline.h"
#include "wakeup/wakeup.h"

/* Nothing tells us when a new worker has taken its claim, or when a process becomes free. */
#define STARTING_POLL_MICROSECONDS 100000
#define STARVED_POLL_MICROSECONDS 500000

#define STARVED "no background worker slot is free; raise max_worker_processes"

/* The locks that a worker holds on its connector */
typedef enum WorkerLock
{
	WORKER_LOCK_CLAIM,
	WORKER_LOCK_VOUCHING
} WorkerLock;

/* A worker that has been registered, and has not yet been seen with its claim */
typedef struct Starting
{
	Oid id;
	BackgroundWorkerHandle *handle;
} Starting;

static List *starting; /* in TopMemoryContext */

static LOCKTAG
worker_tag(Oid id, WorkerLock lock)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, ForeignTableRelationId, id, lock);
	return tag;
}

/* Become a connector's worker, until exit or an abort.  Returns false if it has one. */
bool
launch_claim(Oid id)
{
	LOCKTAG tag = worker_tag(id, WORKER_LOCK_CLAIM);

	return LockAcquire(&tag, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

/* In a source's worker: say whether all the messages that the brokers have are committed. */
void
launch_vouch(Oid id, bool is_current)
{
	static bool vouches;
	LOCKTAG tag = worker_tag(id, WORKER_LOCK_VOUCHING);

	if (is_current && !vouches)
		vouches = LockAcquire(&tag, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL;
	else if (!is_current && vouches)
		vouches = !LockRelease(&tag, ExclusiveLock, true);
}

bool
launch_may_have_unread(Oid stream)
{
	ListCell *cell;

	foreach(cell, connector_list())
	{
		const Connector *connector = lfirst(cell);
		LOCKTAG tag = worker_tag(connector->id, WORKER_LOCK_VOUCHING);

		if (connector->kind->is_sink || connector->target != stream ||
			LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
			continue;
		LockRelease(&tag, ShareLock, false);
		return true;
	}
	return false;
}

static pid_t
find_claim(const LockData *locks, Oid id)
{
	LOCKTAG tag = worker_tag(id, WORKER_LOCK_CLAIM);

	for (int i = 0; i < locks->nelements; i++)
		if (locks->locks[i].holdMask != 0 &&
			memcmp(&locks->locks[i].locktag, &tag, sizeof(tag)) == 0)
			return locks->locks[i].pid;
	return 0;
}

/* Returns 0 if the connector has no worker. */
pid_t
launch_find_worker(Oid id)
{
	return find_claim(GetLockStatusData(), id);
}

static void
forget_started(const LockData *locks)
{
	ListCell *cell;

	foreach(cell, starting)
	{
		Starting *worker = lfirst(cell);

		if (find_claim(locks, worker->id) == 0 &&
			GetBackgroundWorkerPid(worker->handle, &(pid_t){0}) != BGWH_STOPPED)
			continue;
		starting = foreach_delete_current(starting, cell);
		pfree(worker->handle);
		pfree(worker);
	}
}

static bool
is_starting(Oid id)
{
	ListCell *cell;

	foreach(cell, starting)
		if (((const Starting *) lfirst(cell))->id == id)
			return true;
	return false;
}

/* Returns false if the server has no process free. */
static bool
launch(const Connector *connector)
{
	BackgroundWorker worker = {.bgw_flags =
								   BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_RecoveryFinished,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_library_name = CONNECTORS_EXTENSION,
							   .bgw_function_name = "stream_connector_main",
							   .bgw_type = CONNECTORS_WORKER_TYPE,
							   .bgw_main_arg = ObjectIdGetDatum(connector->id)};
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorkerHandle *handle;
	bool launched;

	snprintf(worker.bgw_name, sizeof(worker.bgw_name), "stream %s %s",
			 connector_noun(connector->kind), connector->name);
	memcpy(worker.bgw_extra, &MyDatabaseId, sizeof(Oid));
	if ((launched = RegisterDynamicBackgroundWorker(&worker, &handle)))
	{
		Starting *entry = palloc(sizeof(Starting));

		*entry = (Starting){connector->id, handle};
		starting = lappend(starting, entry);
	}
	MemoryContextSwitchTo(caller);
	return launched;
}

/* The caller runs views, so it must not wait for a user's transaction that has the connector. */
static void
note_starved(Oid id)
{
	ConnectorState state;

	if (!ConditionalLockRelationOid(id, ShareUpdateExclusiveLock) || connector_read(id) == NULL)
		return;
	state = catalog_read_state(id);
	if (state.paused || state.failed || state.last_error != NULL)
		return;
	state.last_error = STARVED;
	state.since = GetCurrentTimestamp();
	catalog_write_state(id, &state);
}

/* Runs in the database's first worker.  Returns when to look again, or TIME_MAX. */
TimestampTz
launch_missing_workers(void)
{
	const LockData *locks = GetLockStatusData();
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz next = TIME_MAX;
	ListCell *cell;

	forget_started(locks);
	foreach(cell, connector_list())
	{
		const Connector *connector = lfirst(cell);
		ConnectorState state;

		if (find_claim(locks, connector->id) != 0)
			continue;
		state = catalog_read_state(connector->id);
		if (state.paused || state.failed)
			continue;
		if (state.retry_at > now)
			next = Min(next, state.retry_at);
		else if (is_starting(connector->id) || launch(connector))
			next = Min(next, now + STARTING_POLL_MICROSECONDS);
		else
		{
			wakeup_note_shortage();
			note_starved(connector->id);
			next = Min(next, now + STARVED_POLL_MICROSECONDS);
		}
	}
	return next;
}

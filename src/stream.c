/*
 * stream.c
 *	  Loading the library: settings, shared memory and hooks.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/guc.h"

#include "catalog/streamdef.h"
#include "command/retype.h"
#include "dataflow/meter.h"
#include "ddl/handover.h"
#include "ddl/hooks.h"
#include "ddl/internal.h"
#include "ingest/admit.h"
#include "ingest/backlog.h"
#include "ingest/copy/copy.h"
#include "ingest/on_conflict.h"
#include "ingest/weight.h"
#include "log/append.h"
#include "monitor/synchronous.h"
#include "scan/input_scan.h"
#include "scan/window_scan.h"
#include "settings.h"
#include "storage/labels.h"
#include "storage/tables.h"
#include "storage/usage.h"
#include "support/invalidate.h"
#include "synopsis/pool.h"
#include "syntax/hint.h"
#include "view/spread.h"
#include "wakeup/commit_times.h"
#include "wakeup/peers.h"
#include "wakeup/waiters.h"
#include "worker/worker.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

int setting_window_memory;
int setting_state_memory;
int setting_max_workers;
int setting_workers_per_database;
int setting_max_parallel_workers;
int setting_overload_timeout;

static shmem_request_hook_type next_shmem_request;
static shmem_startup_hook_type next_shmem_startup;

static void
request_shmem(void)
{
	if (next_shmem_request != NULL)
		next_shmem_request();
	wakeup_request_shmem();
	waiters_request_shmem();
	commit_times_request_shmem();
	pool_request_shmem();
	backlog_request_shmem();
	usage_request_shmem();
}

static void
attach_shmem(void)
{
	if (next_shmem_startup != NULL)
		next_shmem_startup();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	wakeup_attach_shmem();
	waiters_attach_shmem();
	commit_times_attach_shmem();
	pool_attach_shmem();
	backlog_attach_shmem();
	usage_attach_shmem();
	LWLockRelease(AddinShmemInitLock);
}

static void
define_settings(void)
{
	DefineCustomIntVariable(
		"stream.window_memory", "Sets the shared memory for the contents of windows.",
		"What does not fit goes to temporary files.", &setting_window_memory, 64 * 1024, 0,
		MAX_KILOBYTES, PGC_POSTMASTER, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable("stream.state_memory",
							"Sets the most memory that one worker uses for its views' state.",
							"What does not fit is read from disk when it is needed.",
							&setting_state_memory, 2 * 1024 * 1024, LEAST_STATE_MEMORY,
							MAX_KILOBYTES, PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"stream.max_workers", "Sets the most workers that run continuous views at the same time.",
		"As many again may call continuous triggers. 0 leaves the limit to max_worker_processes.",
		&setting_max_workers, 0, 0, WAKEUP_SLOTS, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("stream.max_workers_per_database",
							"Sets the most workers that run one database's views.",
							"Views that share a source, directly or not, run in the same worker.",
							&setting_workers_per_database, 2, 1, MAX_WORKERS_PER_DATABASE,
							PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"stream.max_parallel_workers", "Sets the most helper processes that one worker may use.",
		"They count against max_worker_processes.", &setting_max_parallel_workers, 4, 0,
		MAX_PARALLEL_WORKERS, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("stream.overload_timeout",
							"Sets how long a producer waits for a stream's readers.",
							"0 means for ever.", &setting_overload_timeout, 60 * 1000, 0, INT_MAX,
							PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
}

void
_PG_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("extension \"stream\" must be loaded through shared_preload_libraries"),
			errhint(
				"Add stream to shared_preload_libraries in postgresql.conf, and restart the server."));

	define_settings();
	next_shmem_request = shmem_request_hook;
	shmem_request_hook = request_shmem;
	next_shmem_startup = shmem_startup_hook;
	shmem_startup_hook = attach_shmem;

	invalidate_init();
	tables_init();
	labels_init();
	streamdef_init();
	wakeup_init();
	ingest_copy_init(); /* before our other utility hooks */
	synchronous_init();
	log_append_init();
	admit_init();
	ingest_weight_init();
	on_conflict_init();
	window_scan_init();
	input_scan_init();
	ddl_init();
	retype_init();
	ddl_handover_init();
	ddl_internal_init();
	hint_init();
	spread_init();
	meter_init();
	launcher_register();

	/* This discards the values of settings that are not defined yet, so it comes last. */
	MarkGUCPrefixReserved("stream");
}

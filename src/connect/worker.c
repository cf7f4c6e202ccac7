/*
 * worker.c
 *	  The background worker of one connector.
 *
 * A worker serves one definition and never adapts to another: see worker.h.  At its exit it asks
 * the database's first worker to look for missing workers, so that none is ever left unreplaced.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/xact.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "catalog/pg_extension.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/connectors.h"
#include "connect/catalog.h"
#include "connect/launch.h"
#include "connect/worker.h"
#include "storage/transaction.h"
#include "support/error.h"
#include "support/role.h"
#include "timeline.h"
#include "worker/worker.h"

/* Nothing wakes us for a change to the server, the user mapping or the owner's privileges. */
#define LOOK_MILLISECONDS 250

#define FIRST_DELAY_MICROSECONDS INT64CONST(100000)
#define MOST_DOUBLINGS 8

static Connector *self;		 /* as the worker found it, in TopMemoryContext */
static int64 changes;		 /* likewise, of its ConnectorState */
static char *reported;		 /* the stored last_error, or NULL */
static ConnectorState state; /* as of the open transaction */
static RoleSwitch outside;
static TimestampTz looked_at;

/*
 * exit() would run OpenSSL's cleanup under the feet of librdkafka's threads, and a crash in one of
 * those restarts the whole server.  Stopping them first can take as long as a DNS lookup.  This is
 * the last of the exit callbacks, so we have left shared memory by now.
 */
static void
exit_at_once(int code, Datum argument)
{
	fflush(NULL);
	_exit(code);
}

/* This is registered before the connection's own callback, so it runs after any abort. */
static void
ask_for_successor(int code, Datum database)
{
	DatabaseSlot *slot;

	/* An exit outside a transaction releases only advisory locks, and would leave the claim. */
	LockReleaseSession(DEFAULT_LOCKMETHOD);
	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	if ((slot = wakeup_find_slot(DatumGetObjectId(database), WORKER_VIEWS, true)) != NULL)
	{
		pg_atomic_fetch_or_u32(&slot->reasons, WAKEUP_CONNECTORS);
		wakeup_request(slot, true);
	}
	LWLockRelease(wakeup_control->lock);
}

/* Does a command need the database to itself?  See connectors_stop_workers(). */
static bool
is_held(void)
{
	const DatabaseSlot *slot;
	bool held;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	slot = wakeup_find_slot(MyDatabaseId, WORKER_VIEWS, false);
	held = slot != NULL && wakeup_is_held(slot);
	LWLockRelease(wakeup_control->lock);
	return held;
}

/* Locking the extension first makes DROP EXTENSION wait for us rather than deadlock. */
static void
begin(void)
{
	if (!transaction_begin())
		proc_exit(0);
	LockDatabaseObject(ExtensionRelationId, get_extension_oid(CONNECTORS_EXTENSION, true), 0,
					   AccessShareLock);
}

static bool
is_same(const Connector *a, const Connector *b)
{
	return a->kind == b->kind && a->owner == b->owner && a->target == b->target &&
		   equal(a->options, b->options) && equal(a->settings, b->settings) &&
		   equal(a->server_options, b->server_options) && equal(a->credentials, b->credentials);
}

/* Read the state, and exit unless the connector is to run as it did when we started. */
static void
look(void)
{
	Connector *current = connector_read(self->id);

	if (current == NULL)
		proc_exit(0);
	connector_read_credentials(current);
	state = catalog_read_state(self->id);
	if (!is_same(self, current) || state.paused || state.failed || state.changes != changes)
		proc_exit(0);
	looked_at = GetCurrentTimestamp();
}

/* Begin a transaction that may write the connector's rows.  ALTER and DROP wait for its end. */
static void
begin_locked(void)
{
	begin();
	LockRelationOid(self->id, ShareUpdateExclusiveLock);
	look();
}

/* The target is locked before the connector, as it is by DROP ... CASCADE. */
void
connector_begin(void)
{
	begin();
	LockRelationOid(self->target, self->kind->is_sink ? AccessShareLock : RowExclusiveLock);
	LockRelationOid(self->id, ShareUpdateExclusiveLock);
	look();
	connector_check_usage(self);
	pgstat_report_activity(STATE_RUNNING, MyBgworkerEntry->bgw_name);
	outside = role_enter(self->owner, self->settings);
}

void
connector_commit(int64 messages)
{
	if (messages > 0)
	{
		state.messages += messages;
		state.attempts = 0;
		catalog_write_state(self->id, &state);
	}
	role_leave(outside);
	transaction_commit();
	pgstat_report_activity(STATE_IDLE, NULL);
}

void
connector_wait(pgsocket descriptor, long milliseconds)
{
	Assert(!IsTransactionState());
	pgstat_report_stat(false);
	(void) WaitLatchOrSocket(MyLatch,
							 WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | WL_TIMEOUT |
								 (descriptor != PGINVALID_SOCKET ? WL_SOCKET_READABLE : 0),
							 descriptor, Min(Max(milliseconds, 0), LOOK_MILLISECONDS),
							 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
	if (TimestampDifferenceExceeds(looked_at, GetCurrentTimestamp(), LOOK_MILLISECONDS))
	{
		begin();
		look();
		connector_check_usage(self);
		transaction_commit();
	}
}

static size_t
secret_at(const char *text)
{
	ListCell *cell;

	foreach(cell, self->credentials)
	{
		DefElem *option = lfirst_node(DefElem, cell);
		const char *value = defGetString(option);

		if (strstr(option->defname, "username") == NULL && value[0] != '\0' &&
			strncmp(text, value, strlen(value)) == 0)
			return strlen(value);
	}
	return 0;
}

/* A message may quote a remote server, which could send anything, our own secrets included. */
static char *
make_safe(const char *message)
{
	StringInfoData safe;

	initStringInfo(&safe);
	while (*message != '\0')
	{
		size_t secret = secret_at(message);
		int length = pg_encoding_verifymbchar(GetDatabaseEncoding(), message,
											  (int) strnlen(message, MAX_MULTIBYTE_CHAR_LEN));

		if (secret > 0)
			appendStringInfoString(&safe, "[hidden]");
		else if (length < 0)
			appendStringInfoChar(&safe, '?');
		else
			appendBinaryStringInfo(&safe, message, length);
		message += secret > 0 ? secret : (size_t) Max(length, 1);
	}
	return safe.data;
}

/* Write the state with a new last_error, which may be NULL, and tell the log. */
static void
write_problem(const char *problem, const char *verb)
{
	if (state.last_error == NULL || state.paused || state.failed)
		state.since = GetCurrentTimestamp();
	state.last_error = problem != NULL ? make_safe(problem) : NULL;
	catalog_write_state(self->id, &state);
	if (problem != NULL)
		ereport(LOG, errmsg("continuous %s \"%s\" %s: %s", connector_noun(self->kind), self->name,
							verb, state.last_error));
}

static void
remember_reported(const char *problem)
{
	if (reported != NULL)
		pfree(reported);
	reported = problem != NULL ? MemoryContextStrdup(TopMemoryContext, problem) : NULL;
}

void
connector_report(const char *problem)
{
	if (problem == NULL ? reported == NULL : reported != NULL && strcmp(problem, reported) == 0)
		return;
	begin_locked();
	write_problem(problem, "will try again");
	transaction_commit();
	remember_reported(problem);
}

void
connector_pause(const char *reason)
{
	state.paused = true;
	write_problem(reason, "is paused");
	connector_commit(0);
	proc_exit(0);
}

/* This holds no lock on the connector, so the changes are read first: look() errs towards exit. */
static void
load(Oid id)
{
	MemoryContext transaction;

	begin();
	if (!launch_claim(id) || connector_read(id) == NULL)
		proc_exit(0);
	state = catalog_read_state(id);
	changes = state.changes;
	remember_reported(state.last_error);
	transaction = MemoryContextSwitchTo(TopMemoryContext);
	if ((self = connector_read(id)) == NULL)
		proc_exit(0);
	connector_read_credentials(self);
	MemoryContextSwitchTo(transaction);
	transaction_commit();
}

static void
run(void)
{
	if (!OidIsValid(self->target))
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("its foreign table has no constraint \"%s\"", CONNECTOR_CONSTRAINT),
				errhint("Drop the connector, and create it again."));
	connector_begin();
	self->kind->check_target(self);
	connector_commit(0);
	self->kind->run(self);
}

static void
record_error(const ErrorData *error)
{
	const char *message =
		error->hint != NULL ? psprintf("%s. %s", error->message, error->hint) : error->message;

	begin_locked();
	state.failed = !error_may_pass(error) &&
				   ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_CONNECTION_EXCEPTION;
	state.retry_at =
		GetCurrentTimestamp() + (FIRST_DELAY_MICROSECONDS << Min(state.attempts, MOST_DOUBLINGS));
	state.attempts = Min(state.attempts, MOST_DOUBLINGS) + 1;
	write_problem(message, state.failed ? "has failed" : "will try again");
	transaction_commit();
}

void
stream_connector_main(Datum argument)
{
	List *of_server = settings_of_server();
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "stream connector", ALLOCSET_DEFAULT_SIZES);
	Oid database;

	memcpy(&database, MyBgworkerEntry->bgw_extra, sizeof(Oid));
	on_proc_exit(exit_at_once, (Datum) 0);
	before_shmem_exit(ask_for_successor, ObjectIdGetDatum(database));
	worker_setup_signals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	if (is_held())
		proc_exit(0);
	settings_settle(of_server);

	MemoryContextSwitchTo(context);
	load(DatumGetObjectId(argument));
	PG_TRY();
	{
		run();
	}
	PG_CATCH();
	{
		ErrorData *error;

		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		MemoryContextSwitchTo(context);
		RESUME_INTERRUPTS();
		record_error(error);
	}
	PG_END_TRY();
	proc_exit(0);
}

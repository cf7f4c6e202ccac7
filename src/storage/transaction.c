/*
 * transaction.c
 *	  The transactions of background workers.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "storage/tables.h"
#include "storage/transaction.h"

static MemoryContext caller;

/*
 * Extensions expect a query to be analyzed before any is planned, but ours and
 * those of SQL functions may all be stored ones.  TimescaleDB loads its planner
 * only on analysis, and without that a compressed chunk reads as empty.
 */
static void
analyze_empty_query(void)
{
	RawStmt *query = makeNode(RawStmt);

	query->stmt = (Node *) makeNode(SelectStmt);
	parse_analyze_fixedparams(query, "SELECT", NULL, 0, NULL);
}

/*
 * Start a transaction with a snapshot, unless the extension is gone.  Locking
 * the extension first makes DROP EXTENSION wait for us rather than deadlock.
 */
bool
transaction_begin(void)
{
	caller = CurrentMemoryContext;
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	if (tables_installed())
		LockDatabaseObject(ExtensionRelationId, tables_extension(), 0, AccessShareLock);
	PushActiveSnapshot(GetTransactionSnapshot());
	if (post_parse_analyze_hook != NULL)
		analyze_empty_query();
	if (tables_installed())
		return true;
	transaction_commit();
	return false;
}

/* Let this transaction commit without waiting for the disk or for a standby. */
void
transaction_skip_flush(void)
{
	set_config_option("synchronous_commit", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
					  true, 0, false);
}

void
transaction_commit(void)
{
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
}

/* Run an action that has transactions of its own.  If it fails, log and return the error. */
ErrorData *
transaction_try(void (*action)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		action(arg);
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		EmitErrorReport();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		MemoryContextSwitchTo(context);
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	return error;
}

/*
 * transaction.c
 *	  The worker's transactions.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"

#include "catalog/tables.h"
#include "pipeline/pipeline.h"

static MemoryContext caller;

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
	if (tables_installed())
		return true;
	transaction_commit();
	return false;
}

void
transaction_commit(void)
{
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
}

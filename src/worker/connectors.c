/*
 * connectors.c
 *	  Having a database's first worker start the workers of its connectors.
 *
 * The first worker holds a process while it does so.  Connectors therefore never take the last
 * one, which would keep every view from running.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/connectors.h"
#include "catalog/ready.h"
#include "ddl/restore.h"
#include "storage/transaction.h"
#include "timeline.h"
#include "worker/worker.h"

#define RESTORE_POLL_MICROSECONDS 100000
#define ERROR_DELAY_MICROSECONDS (5 * USECS_PER_SEC)

static TimestampTz due = TIME_MIN;
static bool awaits_ready; /* the refresh of stream.ready will bring a round */

static TimestampTz
look(void)
{
	const ConnectorsLibrary *library = connectors_library();

	awaits_ready = library != NULL && ready_exists() && !ready_is_set();
	if (library == NULL || awaits_ready)
		return TIME_MAX;

	/* A restore creates a connector before it gives it its owner, and loads its place later. */
	if (!restore_lock_out())
		return GetCurrentTimestamp() + RESTORE_POLL_MICROSECONDS;
	return library->start_workers();
}

static void
look_in_transaction(void *arg)
{
	due = TIME_MAX;
	if (transaction_begin())
	{
		due = look();
		transaction_commit();
	}
}

/* Call this between rounds.  Returns when it must be called again, or TIME_MAX. */
TimestampTz
connectors_start_workers(void)
{
	bool announced = wakeup_take_reason(WAKEUP_CONNECTORS);

	if ((announced || awaits_ready || (due != TIME_MAX && due <= GetCurrentTimestamp())) &&
		transaction_try(look_in_transaction, NULL) != NULL)
		due = GetCurrentTimestamp() + ERROR_DELAY_MICROSECONDS;
	return due;
}

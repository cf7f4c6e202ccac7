/*
 * unstarted.c
 *	  Starting the streams and views of a dump that had no sentinels.
 *
 * A database's first worker looks for them when it starts, and when a restore has
 * made a definition.  See ddl/restore.c.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/timestamp.h"

#include "catalog/ready.h"
#include "ddl/adopt.h"
#include "ddl/restore.h"
#include "storage/tables.h"
#include "storage/transaction.h"
#include "worker/worker.h"

/* pg_restore --jobs has no connection for a moment, before and after its parallel part. */
#define QUIET_MICROSECONDS (USECS_PER_SEC / 2)

static Unstarted state = UNSTARTED_RESTORING;
static TimestampTz quiet_since;

static Unstarted
look(void)
{
	if (!tables_up_to_date() || ready_exists() != ready_is_set())
		return UNSTARTED_NONE;
	if (!restore_lock_out())
		return UNSTARTED_RESTORING;
	if (!ddl_has_unstarted())
		return UNSTARTED_NONE;
	if (state != UNSTARTED_DUE)
		quiet_since = GetCurrentTimestamp();
	if (GetCurrentTimestamp() < quiet_since + QUIET_MICROSECONDS)
		return UNSTARTED_DUE;

	/* To capture a table waits for its writers, and meanwhile no view would run. */
	set_config_option("lock_timeout", "200ms", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true,
					  0, false);
	if (ready_exists())
		ready_set();
	else
		ready_create();
	ereport(WARNING, errmsg("started streams and continuous views that were restored without their "
							"events and state"));
	return UNSTARTED_NONE;
}

static void
look_in_transaction(void *arg)
{
	Unstarted found = UNSTARTED_NONE;

	if (transaction_begin())
	{
		found = look();
		transaction_commit();
	}
	state = found;
}

/*
 * Start what a restore has left unstarted.  Call this between rounds, and again soon unless
 * it returns UNSTARTED_NONE.  An error is logged, and the next call tries again.
 */
Unstarted
unstarted_start(void)
{
	if (wakeup_take_reason(WAKEUP_DEFINITIONS_RESTORED))
		state = UNSTARTED_RESTORING;
	if (state != UNSTARTED_NONE)
		transaction_try(look_in_transaction, NULL);
	return state;
}

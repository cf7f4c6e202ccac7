/*
 * synchronous.c
 *	  stream.synchronous: a COMMIT that waits for the views that read its changes.
 *
 * The backend must not wait while it has its locks, since a view may need one of them.  The only
 * hook after their release is a resource owner's callback, where the transaction is over: no table
 * can be read, and no error may be raised.  So the backend only puts its transaction's id and
 * sources in wakeup/waiters.c.  Whichever worker has just made a cut or moved a view looks at the
 * committed tables on its behalf.  Of two workers that commit at once, the one that looks last sees
 * both.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/proc.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "catalog/ready.h"
#include "log/append.h"
#include "log/head.h"
#include "monitor/survey.h"
#include "monitor/synchronous.h"
#include "storage/registry.h"
#include "storage/transaction.h"
#include "wakeup/waiters.h"
#include "wakeup/wakeup.h"

static bool setting_synchronous;
static int setting_synchronous_timeout; /* ms */

static AwaitedCommit awaited; /* by this transaction, unless nsources is 0 */
static ProcessUtility_hook_type next_process_utility;

/* Add the views that read a source, directly or not, unless the commit has reached them already. */
static List *
add_readers(List *views, Survey *survey, Reader *source, const AwaitedCommit *commit)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, survey_readers(survey, source))
	{
		Reader *view = lfirst(cell);

		if (view->reached == commit->xid)
			continue;
		view->reached = commit->xid;
		views = add_readers(lappend(views, view), survey, view, commit);
	}
	return views;
}

static bool
is_taken(Survey *survey, AwaitedCommit *commit)
{
	List *views = NIL;

	if (commit->nsources > MAX_AWAITED_SOURCES)
		views = survey_look_up_all(survey, registry_list(survey->snapshot));
	else
		for (int i = 0; i < commit->nsources; i++)
			views = add_readers(views, survey, survey_find(survey, commit->sources[i]), commit);
	return survey_are_through(survey, views, &commit->through, &commit->layers);
}

/* In a worker, between transactions: let the backends go whose views have done enough. */
void
synchronous_release_waiters(void)
{
	List *commits = waiters_wake();
	Survey *survey;
	ListCell *cell;
	Head head;

	if (commits == NIL || !transaction_begin())
		return;
	survey = survey_begin(GetActiveSnapshot());
	head = head_read(survey->snapshot);
	foreach(cell, commits)
	{
		AwaitedCommit *commit = lfirst(cell);

		if (commit->through == TIME_MIN && head_has_placed(&head, tables_era(), commit->xid))
			commit->through = head.anchor.arrival;
		commit->taken = commit->through != TIME_MIN && is_taken(survey, commit);
	}
	transaction_commit();
	waiters_answer(commits);
	list_free_deep(commits);
}

/* Is this session to wait?  No worker would answer during a restore, or before an update. */
static bool
is_synchronous(void)
{
	return setting_synchronous && MyBgworkerEntry == NULL && tables_up_to_date() && ready_is_set();
}

/*
 * List the sources that a transaction has changed, which is ours or a prepared one.  A worker could
 * not do so later: retention may remove the chunks before a distant reader has taken their effects.
 */
static void
await_transaction(int64 xid)
{
	SnapshotData uncommitted;
	TableScan log;

	InitDirtySnapshot(uncommitted);
	awaited = (AwaitedCommit){.xid = xid};
	tables_scan_begin(&log, TABLE_LOG, &uncommitted);
	for (int64 source = PG_INT64_MIN; awaited.nsources <= MAX_AWAITED_SOURCES; awaited.nsources++)
	{
		tables_scan_seek(&log, 3, (int64[]){tables_era(), xid, source}, BTGreaterStrategyNumber,
						 ForwardScanDirection);
		if (!tables_scan_next(&log))
			break;
		source = tables_scan_int(&log, LOG_SOURCE);
		if (awaited.nsources < MAX_AWAITED_SOURCES)
			awaited.sources[awaited.nsources] = source;
	}
	tables_scan_end(&log);
}

static void
await_prepared(const char *gid)
{
	bool isnull;

	PushActiveSnapshot(GetTransactionSnapshot());
	SPI_connect();
	SPI_execute_with_args("SELECT transaction FROM pg_catalog.pg_prepared_xact() "
						  "WHERE gid OPERATOR(pg_catalog.=) $1",
						  1, (Oid[]){TEXTOID}, (Datum[]){CStringGetTextDatum(gid)}, NULL, true, 1);
	if (SPI_processed > 0)
		await_transaction(frontier_widen(DatumGetTransactionId(
			SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull))));
	SPI_finish();
	PopActiveSnapshot();
}

static void
process_utility(PlannedStmt *planned, const char *source, bool read_only,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *receiver, QueryCompletion *completion)
{
	const TransactionStmt *command = (const TransactionStmt *) planned->utilityStmt;

	if (IsA(command, TransactionStmt) && command->kind == TRANS_STMT_COMMIT_PREPARED &&
		!IsTransactionBlock() && is_synchronous())
		await_prepared(command->gid);
	(next_process_utility != NULL ? next_process_utility : standard_ProcessUtility)(
		planned, source, read_only, context, parameters, environment, receiver, completion);
}

static void
on_transaction(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT && log_append_has_begun() && is_synchronous())
		await_transaction((int64) U64FromFullTransactionId(GetTopFullTransactionId()));
	else if (event == XACT_EVENT_ABORT)
		awaited.nsources = 0;
}

/* PostgreSQL stops the statement's timer before it commits, so apply statement_timeout here. */
static TimestampTz
choose_deadline(void)
{
	TimestampTz deadline = TIME_MAX;

	if (setting_synchronous_timeout > 0)
		deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), setting_synchronous_timeout);
	if (StatementTimeout > 0)
		deadline = Min(deadline, TimestampTzPlusMilliseconds(GetCurrentStatementStartTimestamp(),
															 StatementTimeout));
	return deadline;
}

/* Returns NULL once the views have taken the commit, or else why the wait has ended. */
static const char *
wait_for_release(void)
{
	TimestampTz deadline = choose_deadline();

	for (;;)
	{
		long remaining;

		ResetLatch(MyLatch);
		if (waiters_is_released())
			return NULL;
		if (ProcDiePending)
			return "canceling the wait for continuous views, because the session is ending";
		if (QueryCancelPending)
		{
			/* An error would tell the client that its commit has failed.  A procedure must stop. */
			if (!SPI_inside_nonatomic_context())
				QueryCancelPending = false;
			return "canceling the wait for continuous views";
		}
		remaining = deadline == TIME_MAX
						? -1
						: TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);
		if (remaining == 0)
			return "timed out waiting for continuous views";
		(void) WaitLatch(MyLatch,
						 WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (remaining > 0 ? WL_TIMEOUT : 0),
						 remaining, PG_WAIT_EXTENSION);
	}
}

static void
on_release(ResourceReleasePhase phase, bool commits, bool is_top_level, void *arg)
{
	const char *outcome;

	if (awaited.nsources == 0 || phase != RESOURCE_RELEASE_AFTER_LOCKS || !commits ||
		!is_top_level || CurrentResourceOwner != TopTransactionResourceOwner)
		return;
	Assert(InterruptHoldoffCount > 0);
	waiters_enter(&awaited);
	awaited.nsources = 0;

	/* The views may have taken the commit already, and then only a new round tells us so. */
	wakeup_hurry();
	outcome = wait_for_release();
	waiters_leave();
	if (outcome != NULL)
		ereport(WARNING, errcode(ERRCODE_QUERY_CANCELED), errmsg_internal("%s", outcome),
				errdetail("The transaction has committed, but some views may not show it yet."),
				errhint("stream.views shows the lag of each, and what it is waiting for."));

	/* We may have reset the latch for an interrupt that has yet to be served. */
	SetLatch(MyLatch);
}

/* Call this before log_append_init(), so that on_transaction finds the last chunk written. */
void
synchronous_init(void)
{
	DefineCustomBoolVariable("stream.synchronous",
							 "Makes COMMIT wait for the continuous views that read its changes.",
							 NULL, &setting_synchronous, false, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("stream.synchronous_timeout",
							"Sets how long COMMIT waits under stream.synchronous.",
							"0 means for ever.", &setting_synchronous_timeout, 60 * 1000, 0,
							INT_MAX, PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
	RegisterXactCallback(on_transaction, NULL);
	RegisterResourceReleaseCallback(on_release, NULL);
	next_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}

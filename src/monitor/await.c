/*
 * await.c
 *	  Waiting in a transaction for chosen views, whichever workers run them.
 *
 * The backend reads the views' committed progress itself, each time that a worker has committed.
 * So if the views have nothing to do, it does not need a worker at all.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "log/head.h"
#include "monitor/await.h"
#include "monitor/survey.h"
#include "storage/registry.h"
#include "wakeup/waiters.h"
#include "wakeup/wakeup.h"

typedef struct Wait
{
	List *views;		 /* their Registrations */
	TimestampTz through; /* the arrival time that they must reach */
	int layers;			 /* see survey_are_through */
	LogEntry *unplaced;	 /* the transactions that have yet to get a time, which raises that one */
	int64 nunplaced;
} Wait;

/* A survey of what others have committed by now.  Our own transaction is not to be waited for. */
static Survey *
begin_survey(void)
{
	Relation table = tables_open(TABLE_PROGRESS, AccessShareLock);
	Snapshot snapshot = tables_snapshot_now(table);

	table_close(table, NoLock);
	snapshot->curcid = FirstCommandId;
	return survey_begin(snapshot);
}

/* Find what has committed to the views' sources, and what has fallen due, up to this moment. */
static void
choose_target(Wait *wait)
{
	Survey *survey = begin_survey();
	int64 count;

	wait->through = arrival_now(survey->snapshot, GetCurrentTimestamp());
	wait->unplaced = order_find_new(survey->snapshot, &count);
	survey_look_up_all(survey, wait->views);
	for (int64 i = 0; i < count; i++)
		if (survey_find(survey, wait->unplaced[i].source)->looked_up)
			wait->unplaced[wait->nunplaced++] = wait->unplaced[i];
	UnregisterSnapshot(survey->snapshot);
}

static bool
is_over(Wait *wait)
{
	Survey *survey = begin_survey();
	Head head = head_read(survey->snapshot);
	bool over;

	for (; wait->nunplaced > 0; wait->nunplaced--)
	{
		const LogTransaction *last = &wait->unplaced[wait->nunplaced - 1].transaction;

		if (!head_has_placed(&head, last->era, last->xid))
			break;
		wait->through = Max(wait->through, head.anchor.arrival);
	}
	over =
		wait->nunplaced == 0 && survey_are_through(survey, survey_look_up_all(survey, wait->views),
												   &wait->through, &wait->layers);
	UnregisterSnapshot(survey->snapshot);
	return over;
}

/* Look whenever a worker has committed.  Returns false if the deadline comes first. */
static bool
keep_looking(Wait *wait, TimestampTz deadline)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream sync", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	bool hurried = false;
	bool over;

	while (!(over = is_over(wait)))
	{
		long remaining = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);

		if (!hurried)
			wakeup_hurry();
		hurried = true;
		if (remaining <= 0)
			break;

		/* A snapshot that is held during the wait would keep the views' old rows from pruning. */
		InvalidateCatalogSnapshot();
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 Min(remaining, INT_MAX), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return over;
}

static void
stop_waiting(int code, Datum argument)
{
	waiters_leave();
}

/*
 * Wait until some views, given by their Registrations, have taken all that has committed by now, or
 * have stopped.  Returns false if the deadline comes first.
 */
bool
await_views(List *views, TimestampTz deadline)
{
	Wait wait = {.views = views};
	volatile bool over = false;

	choose_target(&wait);
	waiters_enter(NULL);
	PG_ENSURE_ERROR_CLEANUP(stop_waiting, (Datum) 0);
	over = keep_looking(&wait, deadline);
	PG_END_ENSURE_ERROR_CLEANUP(stop_waiting, (Datum) 0);
	waiters_leave();
	return over;
}

/* The Registrations, as they are now, of some views and of all that those read */
List *
await_with_upstream(List *views)
{
	Survey *survey = begin_survey();
	List *entries = NIL;
	HASH_SEQ_STATUS each;
	const Reader *reader;
	Registration entry;

	survey_look_up_all(survey, views);
	hash_seq_init(&each, survey->readers);
	while ((reader = hash_seq_search(&each)) != NULL)
		if (registry_find_id(reader->id, survey->snapshot, &entry))
			entries = lappend(entries, memcpy(palloc(sizeof(entry)), &entry, sizeof(entry)));
	UnregisterSnapshot(survey->snapshot);
	return entries;
}

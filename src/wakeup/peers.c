/*
 * peers.c
 *	  What the workers that run one database's views know of each other.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "settings.h"
#include "wakeup/apart.h"
#include "wakeup/peers.h"

/* After a further or a side worker has been denied, no such worker is summoned for this long. */
#define DENIAL_MICROSECONDS (10 * USECS_PER_SEC)

static bool
runs_views_of(const DatabaseSlot *slot, Oid database)
{
	return slot->database == database && slot->role == WORKER_VIEWS;
}

/*
 * Give news to a database's running workers, apart from "except".  One that starts later reads
 * everything anyway.  A cut alone wakes nobody, since the commits that it placed have done so.
 */
static void
post(Oid database, const DatabaseSlot *except, int news)
{
	Assert(LWLockHeldByMe(wakeup_control->lock));
	for (int i = 0; i < wakeup_control->nslots; i++)
	{
		DatabaseSlot *slot = &wakeup_control->slots[i];

		if (!runs_views_of(slot, database))
			continue;
		if (slot->number == 0 && (news & NEWS_CLAIMS))
			pg_atomic_add_fetch_u64(&slot->moves, 1);
		if (slot == except || slot->pid == 0)
			continue;
		pg_atomic_fetch_or_u32(&slot->news, news);
		if (news != NEWS_CUT)
			wakeup_request(slot, news != NEWS_PROGRESS);
	}
}

/* Return the news that has been posted to this worker, and clear it. */
int
peers_take_news(void)
{
	int news;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	news = (int) pg_atomic_exchange_u32(&this_worker.slot->news, 0);
	LWLockRelease(wakeup_control->lock);
	return news;
}

void
peers_post(int news)
{
	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	post(MyDatabaseId, this_worker.slot, news);
	LWLockRelease(wakeup_control->lock);
}

/*
 * Have all the workers, ourselves included, read the registry since a cut last placed a change?
 * Side workers do not count, since one may be stuck for ever, and apart.c says what each may run.
 */
bool
peers_all_know_definitions(void)
{
	bool all = true;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	for (int i = 0; i < wakeup_control->nslots; i++)
	{
		DatabaseSlot *slot = &wakeup_control->slots[i];

		if (runs_views_of(slot, MyDatabaseId) && !slot_is_side(slot))
			all &= !(pg_atomic_read_u32(&slot->news) & NEWS_DEFINITIONS);
	}
	LWLockRelease(wakeup_control->lock);
	return all;
}

/*
 * The number of the other worker that has the fewest pipelines, among those that run or
 * could be started; or -1.  Sets *pipelines to how many it has.
 */
int
peers_emptiest(int *pipelines)
{
	const DatabaseSlot *first;
	int emptiest = -1;
	bool denied;

	*pipelines = INT_MAX;
	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	first = wakeup_find_worker(MyDatabaseId, 0, false);
	denied = first == NULL || first->denied_until > GetCurrentTimestamp();
	for (int number = 0; number < setting_workers_per_database; number++)
	{
		const DatabaseSlot *slot = wakeup_find_worker(MyDatabaseId, number, false);
		bool running = slot != NULL && slot->pid != 0;

		if (number != this_worker.number && (running || !denied || number == 0) &&
			(running ? slot->pipelines : 0) < *pipelines)
		{
			emptiest = number;
			*pipelines = running ? slot->pipelines : 0;
		}
	}
	LWLockRelease(wakeup_control->lock);
	return emptiest;
}

/* One more than the last number that a side worker may have */
static int
end_of_sides(void)
{
	return FIRST_SIDE_WORKER +
		   (setting_workers_per_database > 1 ? Max(max_worker_processes / 2, 1) : 0);
}

/* The slot of one of our database's workers, if that runs or has been summoned; or NULL */
static const DatabaseSlot *
find_engaged(int number)
{
	DatabaseSlot *slot = wakeup_find_worker(MyDatabaseId, number, false);

	return slot != NULL && (slot->pid != 0 || slot_has_requests(slot)) ? slot : NULL;
}

/* The number of a side worker that could be started, or AT_HOME */
int
peers_vacant_side(void)
{
	const DatabaseSlot *first;
	int number = FIRST_SIDE_WORKER;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	first = wakeup_find_worker(MyDatabaseId, 0, false);
	if (first != NULL && first->sides_denied_until > GetCurrentTimestamp())
		number = end_of_sides();
	while (number < end_of_sides() && find_engaged(number) != NULL)
		number++;
	LWLockRelease(wakeup_control->lock);
	return number < end_of_sides() ? number : AT_HOME;
}

/* The number of a side worker that could take another view, or AT_HOME */
int
peers_running_side(bool even_stalled)
{
	int chosen = AT_HOME;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	for (int number = FIRST_SIDE_WORKER; number < end_of_sides(); number++)
	{
		const DatabaseSlot *slot = find_engaged(number);

		if (slot != NULL && !slot->yield && (!slot->stalled || (even_stalled && chosen == AT_HOME)))
			chosen = number;
	}
	LWLockRelease(wakeup_control->lock);
	return chosen;
}

bool
peers_is_running(int number)
{
	const DatabaseSlot *slot;
	bool running;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	slot = wakeup_find_worker(MyDatabaseId, number, false);
	running = slot != NULL && slot->pid != 0;
	LWLockRelease(wakeup_control->lock);
	return running;
}

/*
 * Have the remaining workers take the pipelines or views that an absent worker ran, or was summoned
 * for.  "slot" is the absent worker's, or NULL if it was denied even that.
 */
static void
note_absence(Oid database, int number, DatabaseSlot *slot, Absence absence)
{
	bool denied = absence == ABSENCE_DENIED;
	bool is_side = number >= FIRST_SIDE_WORKER;
	bool has_orphans = denied || slot->pipelines > 0 || slot->number > 0;
	DatabaseSlot *first = has_orphans ? wakeup_find_worker(database, 0, true) : NULL;
	int news = 0;

	Assert(LWLockHeldByMeInMode(wakeup_control->lock, LW_EXCLUSIVE));
	Assert(slot == NULL ? denied : slot->pid == 0);

	/*
	 * Worker 0 may have made way for another database.  It then said when it is next needed by
	 * its own pipelines alone, so without a request the orphans might never run.  Nor might the
	 * garbage be collected that a further worker has left.
	 */
	if (first != NULL && first != slot)
		wakeup_request(first, true);
	if (first != NULL && denied)
		*(is_side ? &first->sides_denied_until : &first->denied_until) =
			GetCurrentTimestamp() + DENIAL_MICROSECONDS;
	if (is_side)
		apart_send_home(database, number);

	/* A worker that exits may have missed a DROP, whose data the others then have to remove. */
	if (!denied)
		news |= NEWS_DEFINITIONS;

	/* stream.sync starts over at each NEWS_CLAIMS, and would restart an idle worker 0 for ever. */
	if (has_orphans)
		news |= NEWS_CLAIMS;
	post(database, NULL, news);

	if (slot == NULL)
		return;
	pg_atomic_write_u32(&slot->news, 0);
	slot->pipelines = 0;

	/* A further worker is not restarted for its requests, so release those who wait for them. */
	if (slot->number > 0)
	{
		pg_atomic_write_u64(&slot->served, pg_atomic_read_u64(&slot->requests));
		ConditionVariableBroadcast(&slot->progress);
	}
}

void
peers_note_absence(Oid database, DatabaseSlot *slot, Absence absence)
{
	note_absence(database, slot->number, slot, absence);
}

/* Have a worker look for pipelines or views that are waiting for it.  It is started if need be. */
void
peers_summon(int number)
{
	DatabaseSlot *slot;

	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	if ((slot = wakeup_find_worker(MyDatabaseId, number, true)) == NULL)
		note_absence(MyDatabaseId, number, NULL, ABSENCE_DENIED);
	else
	{
		pg_atomic_fetch_or_u32(&slot->news, NEWS_CLAIMS);
		wakeup_request(slot, true);
	}
	LWLockRelease(wakeup_control->lock);
}

/* Tell the other workers how many pipelines we run, and stream.sync how many views there are. */
void
peers_publish(int pipelines, int database_views)
{
	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	this_worker.slot->pipelines = pipelines;
	this_worker.slot->database_views = database_views;
	LWLockRelease(wakeup_control->lock);
}

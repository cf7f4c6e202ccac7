/*
 * lane.c
 *	  What the workers that run one database's views know of each other.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "settings.h"
#include "timeline.h"
#include "wakeup/lane.h"

/* After the launcher had no process for a lane, none is asked for during this time. */
#define DENIAL_MICROSECONDS (10 * USECS_PER_SEC)

int lane_own = -1;

static DatabaseSlot *
own_slot(void)
{
	return wakeup_find_lane(MyDatabaseId, lane_own, false);
}

static bool
is_other_lane(const DatabaseSlot *slot, const DatabaseSlot *own)
{
	return slot != own && slot->database == own->database && slot->role == WORKER_VIEWS;
}

int
lane_take_news(void)
{
	int news;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	news = (int) pg_atomic_exchange_u32(&own_slot()->news, 0);
	LWLockRelease(wakeup_control->lock);
	return news;
}

/* A worker that starts later reads everything anyway.  A cut alone wakes nobody. */
static void
post(const DatabaseSlot *own, int news)
{
	for (int i = 0; i < wakeup_control->nslots; i++)
	{
		DatabaseSlot *slot = &wakeup_control->slots[i];

		if (slot->database == own->database && slot->role == WORKER_VIEWS && slot->lane == 0)
			pg_atomic_add_fetch_u64(&slot->moves, (news & NEWS_CLAIMS) != 0);
		if (!is_other_lane(slot, own) || slot->pid == 0)
			continue;
		pg_atomic_fetch_or_u32(&slot->news, news);
		if (news != NEWS_CUT)
			wakeup_request(slot, true);
	}
}

void
lane_post(int news)
{
	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	post(own_slot(), news);
	LWLockRelease(wakeup_control->lock);
}

/* Have all the other lanes read the registry since it last changed? */
bool
lane_all_know_definitions(void)
{
	const DatabaseSlot *own;
	bool all = true;

	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	own = own_slot();
	for (int i = 0; i < wakeup_control->nslots; i++)
		all &= !is_other_lane(&wakeup_control->slots[i], own) ||
			   !(pg_atomic_read_u32(&wakeup_control->slots[i].news) & NEWS_DEFINITIONS);
	LWLockRelease(wakeup_control->lock);
	return all;
}

/* The other lane that runs or could be started, and has the fewest pipelines; or -1 */
int
lane_emptiest(int *pipelines)
{
	const DatabaseSlot *first;
	int emptiest = -1;
	bool denied;

	*pipelines = INT_MAX;
	LWLockAcquire(wakeup_control->lock, LW_SHARED);
	first = wakeup_find_lane(MyDatabaseId, 0, false);
	denied = first == NULL || first->denied_until > GetCurrentTimestamp();
	for (int lane = 0; lane < setting_workers_per_database; lane++)
	{
		const DatabaseSlot *slot = wakeup_find_lane(MyDatabaseId, lane, false);
		bool running = slot != NULL && slot->pid != 0;

		if (lane != lane_own && (running || !denied || lane == 0) &&
			(running ? slot->pipelines : 0) < *pipelines)
		{
			emptiest = lane;
			*pipelines = running ? slot->pipelines : 0;
		}
	}
	LWLockRelease(wakeup_control->lock);
	return emptiest;
}

/* Have a lane look for pipelines that nobody runs. */
void
lane_summon(int lane)
{
	DatabaseSlot *slot;

	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	if ((slot = wakeup_find_lane(MyDatabaseId, lane, true)) == NULL)
		lane_deny(own_slot());
	else
	{
		pg_atomic_fetch_or_u32(&slot->news, NEWS_CLAIMS);
		wakeup_request(slot, true);
	}
	LWLockRelease(wakeup_control->lock);
}

void
lane_publish(int pipelines, int database_views)
{
	LWLockAcquire(wakeup_control->lock, LW_EXCLUSIVE);
	own_slot()->pipelines = pipelines;
	own_slot()->database_views = database_views;
	LWLockRelease(wakeup_control->lock);
}

static void
abandon_requests(DatabaseSlot *slot)
{
	if (slot->lane == 0)
		return;
	pg_atomic_write_u64(&slot->served, pg_atomic_read_u64(&slot->requests));
	ConditionVariableBroadcast(&slot->progress);
}

/* A lane's worker is gone.  The others see to its pipelines, and to any drop that it missed. */
void
lane_close(DatabaseSlot *slot)
{
	DatabaseSlot *first = wakeup_find_lane(slot->database, 0, slot->pipelines > 0);

	/* Lane 0 may have made way for another database, knowing nothing of what falls due here. */
	if (slot->pipelines > 0 && first != NULL && first != slot)
		wakeup_request(first, true);
	pg_atomic_write_u32(&slot->news, 0);

	/* stream.sync starts over at each move, and would start an idle lane 0 again and again. */
	post(slot, NEWS_DEFINITIONS | (slot->lane > 0 || slot->pipelines > 0 ? NEWS_CLAIMS : 0));
	slot->pipelines = 0;
	abandon_requests(slot);
}

/* No worker can be had for a further lane, so those that run share the pipelines. */
void
lane_deny(DatabaseSlot *slot)
{
	DatabaseSlot *first = wakeup_find_lane(slot->database, 0, true);

	/* Lane 0 may have made way meanwhile, knowing nothing of what falls due in those. */
	if (first != NULL)
	{
		first->denied_until = GetCurrentTimestamp() + DENIAL_MICROSECONDS;
		wakeup_request(first, true);
	}
	post(slot, NEWS_CLAIMS);
	if (slot->pid != 0)
	{
		pg_atomic_fetch_or_u32(&slot->news, NEWS_CLAIMS);
		wakeup_request(slot, true);
		return;
	}
	slot->due = TIME_MAX;
	abandon_requests(slot);
}

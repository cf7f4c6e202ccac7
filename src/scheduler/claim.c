/*
 * claim.c
 *	  Sharing a database's pipelines among its workers.
 *
 * A worker runs a pipeline while it holds a lock on each of its roots: the streams
 * and tables that no view produces.  So two workers never run one view, even if they
 * have read the registry at different times.  A pipeline that nobody holds goes to the
 * worker that has the fewest, and stays there, since to move it is to load its state
 * again.  That worker is the pipeline's home, which some views may leave: see placement.c.
 *
 * A view's new definition may drop the root by which another worker holds it.  So such
 * a view is not taken until every worker has read the registry.
 *
 * Claims are taken and moved only under the lock that orders cuts.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/timestamp.h"

#include "scheduler/scheduler.h"
#include "wakeup/peers.h"

/* Shed rarely: if the other worker is denied, we get the pipeline back and must load it again. */
#define SHED_INTERVAL (5 * USECS_PER_MINUTE)

typedef enum Holder
{
	HELD_BY_NOBODY,
	HELD_BY_US,
	HELD_BY_ANOTHER
} Holder;

/* Only a lock of the user method outlasts the abort of a transaction. */
static LOCKTAG
tag_of(const Source *root)
{
	return (LOCKTAG){.locktag_field1 = MyDatabaseId,
					 .locktag_field2 = (uint32) ((uint64) root->entry.id >> 32),
					 .locktag_field3 = (uint32) root->entry.id,
					 .locktag_type = LOCKTAG_USERLOCK,
					 .locktag_lockmethodid = USER_LOCKMETHOD};
}

static bool
try_lock(const Source *root)
{
	LOCKTAG tag = tag_of(root);

	return LockAcquire(&tag, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

static void
unlock(const Source *root)
{
	LOCKTAG tag = tag_of(root);

	LockRelease(&tag, ExclusiveLock, true);
}

/* Does no worker hold a source? */
bool
claim_is_free(const Source *source)
{
	if (source->schedule->claimed || !try_lock(source))
		return false;
	unlock(source);
	return true;
}

void
claim_release(Graph *graph, Source *source)
{
	if (source->schedule->claimed)
		unlock(source);
	graph->claims_moved |= source->schedule->claimed;
	source->schedule->claimed = false;
}

/* A new view may have joined the pipelines of two workers.  The first root that is held decides. */
static Holder
holder_of(const Pipeline *pipeline)
{
	ListCell *cell;

	foreach(cell, pipeline->sources)
	{
		const Source *source = lfirst(cell);

		if (source->producer == NULL && !claim_is_free(source))
			return source->schedule->claimed ? HELD_BY_US : HELD_BY_ANOTHER;
	}
	return HELD_BY_NOBODY;
}

static void
give_up(Graph *graph, Pipeline *pipeline)
{
	ListCell *cell;

	foreach(cell, pipeline->sources)
		graph_disown(graph, lfirst(cell));
	pipeline->ours = false;
}

/*
 * Claim a pipeline's roots and adopt them.  Returns false if another worker may still run part
 * of it.
 */
static bool
take(Graph *graph, Pipeline *pipeline)
{
	ListCell *cell;

	pipeline->ours = true;
	foreach(cell, pipeline->sources)
	{
		Source *source = lfirst(cell);

		if (source->producer == NULL && !source->schedule->claimed)
			graph->claims_moved |= source->schedule->claimed = try_lock(source);
		pipeline->ours &= source->producer != NULL || source->schedule->claimed;
		if (source->producer != NULL && source->producer->rerooted && !source->schedule->ours &&
			apart_find(source->entry.id).worker == AT_HOME)
			pipeline->ours &= peers_all_know_definitions();
	}
	foreach(cell, pipeline->ours ? pipeline->sources : NIL)
		if (((Source *) lfirst(cell))->producer == NULL)
			graph_adopt(lfirst(cell));
	return pipeline->ours;
}

/*
 * The number of the worker for a pipeline that nobody holds, given that we hold so many.
 * Only worker 0 tells the trigger worker how far views have come, so it runs those with
 * triggers.
 */
static int
choose_worker(const Pipeline *pipeline, int held)
{
	int fewest;
	int emptiest = peers_emptiest(&fewest);

	if (pipeline->has_triggers)
		return 0;
	return fewest < held || (fewest == held && emptiest == 0) ? emptiest : this_worker.number;
}

/*
 * Take and give up pipelines.  placement_settle must follow, to adopt their views.  Returns false
 * if some pipeline is still waiting for a worker.
 */
bool
claims_settle(Graph *graph)
{
	List *unheld = NIL;
	bool settled = true;
	int held = 0;
	ListCell *cell;

	foreach(cell, graph->all_pipelines)
	{
		Pipeline *pipeline = lfirst(cell);
		Holder holder;

		if (pipeline->has_triggers && this_worker.number != 0)
			give_up(graph, pipeline);
		if ((holder = holder_of(pipeline)) == HELD_BY_NOBODY)
			unheld = lappend(unheld, pipeline);
		if (holder != HELD_BY_US)
			give_up(graph, pipeline);
		else
			settled &= take(graph, pipeline);
		held += holder == HELD_BY_US;
	}
	foreach(cell, unheld)
	{
		int number = choose_worker(lfirst(cell), held);

		if (number != this_worker.number)
			peers_summon(number);
		settled &= number == this_worker.number && take(graph, lfirst(cell));
		held += number == this_worker.number;
	}

	peers_publish(held, graph->nviews);
	return settled;
}

static int64
state_bytes(const Pipeline *pipeline)
{
	int64 bytes = 0;
	ListCell *cell;

	foreach(cell, pipeline->views)
		bytes += ((const View *) lfirst(cell))->progress.state_bytes;
	return bytes;
}

/*
 * Our last round was slow.  If some worker has no pipeline, give up the one that is cheapest
 * to move.
 */
void
claims_shed(Scheduler *self)
{
	Graph *graph = &self->graph;
	Pipeline *cheapest = NULL;
	int fewest;
	ListCell *cell;

	if (list_length(graph->pipelines) < 2 || GetCurrentTimestamp() < self->shed_after ||
		peers_emptiest(&fewest) < 0 || fewest > 0)
		return;
	foreach(cell, graph->pipelines)
		if (!((Pipeline *) lfirst(cell))->has_triggers &&
			(cheapest == NULL || state_bytes(lfirst(cell)) < state_bytes(cheapest)))
			cheapest = lfirst(cell);
	if (cheapest != NULL)
		give_up(graph, cheapest);
	self->shed_after = GetCurrentTimestamp() + SHED_INTERVAL;
}

/*
 * share.c
 *	  Running the common part of several views' plans once.
 *
 * A share is a dataflow of its own, with only those operators and a clock to drive
 * them, and belongs to no view.  Its members' own clocks and windows stand still,
 * and are set to where it is after each turn; so they record their progress as
 * they would alone.  A member gives up its own groups, and can then leave only by
 * being unloaded.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "multiquery/fanout.h"
#include "operator/create.h"
#include "view/view.h"
#include "view/quarantine.h"

/* How many steps a view looks for others, which may be at another place at first */
#define SEARCHES 3

typedef struct Share
{
	Dataflow *dataflow;
	Driver *driver;
	int nodes;
	uint64 listed; /* for shares_complete */
	List *views;   /* in the order of the dataflow's members */
} Share;

static Window *
window_of(const Dataflow *dataflow)
{
	return linitial(dataflow->operators);
}

static void
blame_member(Dataflow *member)
{
	view_running = member->owner;
	quarantine_note(member->view);
}

static void
copy_place(Driver *to, const Driver *from)
{
	int64 marks[WINDOW_MARKS];

	window_save_marks(window_of(from->dataflow), marks);
	window_restore_marks(window_of(to->dataflow), marks);
	driver_resume(to, from->time, from->arrival, from->begun);
}

static bool
same_place(const View *a, const View *b)
{
	int64 marks[2][WINDOW_MARKS];

	window_save_marks(window_of(a->dataflow), marks[0]);
	window_save_marks(window_of(b->dataflow), marks[1]);
	return a->driver->time == b->driver->time && memcmp(marks[0], marks[1], sizeof(marks[0])) == 0;
}

/* Make a share that stands where a view does.  The caller has entered that, and has it join. */
static Share *
create_share(View *view, int nodes)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream share", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Share *share = palloc0(sizeof(Share));
	Dataflow *dataflow = share->dataflow = palloc0(sizeof(Dataflow));

	share->nodes = nodes;
	dataflow->context = context;
	dataflow->plan = plan_build(viewdef_read(view->entry.definition), NULL);
	dataflow->step = view->dataflow->step;
	dataflow->exact = view->dataflow->exact;
	dataflow->clock = view->dataflow->clock;
	dataflow->synopses = palloc(sizeof(Synopsis *));
	dataflow->synopses[0] = view->dataflow->synopses[0];
	operators_create(dataflow, nodes);
	fanout_create(dataflow, blame_member);
	share->driver = driver_create(dataflow);
	copy_place(share->driver, view->driver);
	MemoryContextSwitchTo(caller);
	driver_replay(share->driver);
	MemoryContextSetParent(context, TopMemoryContext);
	return share;
}

static void
join(View *view, Share *share)
{
	MemoryContext caller = MemoryContextSwitchTo(share->dataflow->context);

	share_leave(view);
	routing_remove(view);
	view->share = share;
	share->views = lappend(share->views, view);
	share->dataflow->members = lappend(share->dataflow->members, view->dataflow);
	MemoryContextSwitchTo(caller);
	if (share->nodes == SHARED_GROUPS)
		operator_retire(list_nth(view->dataflow->operators, SHARED_GROUPS - 1));
	else
		window_use_columns(window_of(share->dataflow), window_of(view->dataflow)->plan->used);
}

void
share_leave(View *view)
{
	Share *share = view->share;

	if (share == NULL)
		return;
	view->share = NULL;
	share->views = list_delete_ptr(share->views, view);
	share->dataflow->members = list_delete_ptr(share->dataflow->members, view->dataflow);
	if (share->views == NIL)
		MemoryContextDelete(share->dataflow->context);
}

/* A view is to go on by itself.  A ROWS window has a count that only loading restores. */
void
share_withdraw(View *view)
{
	if (view->share != NULL && (view->share->nodes == SHARED_GROUPS ||
								window_of(view->dataflow)->plan->kind == WINDOW_ROWS))
		view_unload(view);
	share_leave(view);
	view->searches = 0;
}

/* One with an open route has less to do alone.  One that others read commits its output itself. */
static bool
may_share(const View *view)
{
	return view->dataflow != NULL && view->locked && !view->progress.behind &&
		   view->driver->begun && view->entry.kind == KIND_VIEW && view->output->readers == NIL &&
		   !view->dataflow->has_seal &&
		   (view->routing.route == NULL || view->routing.last_rest > 0) &&
		   view_position(view) == view->progress.position && plan_can_share(view->dataflow->plan);
}

static int
nodes_shared(const View *view)
{
	return view->share != NULL ? view->share->nodes : 0;
}

/* The view that has the most in common with one, more than that shares already; or NULL */
static View *
find_partner(const View *view, int *most)
{
	View *partner = NULL;
	ListCell *cell;

	*most = nodes_shared(view);
	foreach(cell, ((const Source *) linitial(view->sources))->readers)
	{
		View *other = lfirst(cell);
		int common;

		if (*most == SHARED_GROUPS)
			break;
		if (other == view || !may_share(other))
			continue;
		common = plan_common_nodes(view->dataflow->plan, other->dataflow->plan);
		if (common > *most && common >= nodes_shared(other) && same_place(view, other))
		{
			partner = other;
			*most = common;
		}
	}
	return partner;
}

/* Add to a step's views all those that they share with. */
List *
shares_complete(List *views)
{
	static uint64 calls;
	List *complete = NIL;
	ListCell *cell;

	calls++;
	foreach(cell, views)
	{
		Share *share = ((View *) lfirst(cell))->share;

		if (share == NULL)
			complete = lappend(complete, lfirst(cell));
		else if (share->listed != calls)
			complete = list_concat(complete, share->views);
		if (share != NULL)
			share->listed = calls;
	}
	return complete;
}

/* Before a step's first slice: part and join the views that it has locked. */
void
shares_arrange(List *views)
{
	ListCell *cell;

	foreach(cell, views)
		if (((View *) lfirst(cell))->share != NULL && !may_share(lfirst(cell)))
			share_withdraw(lfirst(cell));
	foreach(cell, views)
	{
		View *view = lfirst(cell);
		View *partner;
		int nodes;

		if (view->searches >= SEARCHES || !may_share(view))
			continue;
		view->searches++;
		if ((partner = find_partner(view, &nodes)) == NULL)
			continue;

		/* Loading may find that either has to start afresh. */
		if (!partner->stepping)
			view_load(partner);
		if (!view->stepping)
			view_load(view);
		if (plan_common_nodes(view->dataflow->plan, partner->dataflow->plan) < nodes)
			continue;
		if (nodes_shared(partner) < nodes)
		{
			view_enter(partner);
			join(partner, create_share(partner, nodes));
			view_leave(partner);
		}
		join(view, partner->share);
	}
}

/* Load a view for a step, and those that it shares with.  It may cease to share. */
void
share_load(View *view)
{
	ListCell *cell;

	foreach(cell, view->share != NULL ? list_copy(view->share->views) : list_make1(view))
		if (!((View *) lfirst(cell))->stepping)
			view_load(lfirst(cell));
}

static void
update_members(const Share *share)
{
	ListCell *cell;

	foreach(cell, share->views)
	{
		View *view = lfirst(cell);

		copy_place(view->driver, share->driver);
		view->progress.position = share->driver->arrival;
		for (int i = 0; i < share->nodes - 1; i++)
			((Operator *) list_nth(view->dataflow->operators, i))->rows_out +=
				((Operator *) list_nth(share->dataflow->operators, i))->rows_out;
	}
	for (int i = 0; i < share->nodes - 1; i++)
		((Operator *) list_nth(share->dataflow->operators, i))->rows_out = 0;
}

/* Take a slice for a view and all that it shares with.  The caller has entered it. */
void
share_take_turn(View *view, Slice slice, TimestampTz until)
{
	Share *share = view->share;

	share->dataflow->step = view->dataflow->step;
	driver_offer(share->driver, ((const Source *) linitial(view->sources))->entry.id, slice);
	driver_take(share->driver, until);
	update_members(share);
	blame_member(view->dataflow);
}

/* Before a member settles, which the caller has entered: pass on what is held back. */
void
share_settle(View *view)
{
	Share *share = view->share;

	if (share == NULL || share->dataflow->exact || share->dataflow->step == 0)
		return;
	dataflow_flush(share->dataflow);
	dataflow_check_memory(share->dataflow);
	share->dataflow->step = 0;
	update_members(share);
	blame_member(view->dataflow);
}

/* A member's part of the memory of a shared operator */
int64
share_bytes(const View *view, int number)
{
	const Share *share = view->share;

	if (share == NULL || number >= share->nodes)
		return 0;
	return (int64) MemoryContextMemAllocated(
			   ((const Operator *) list_nth(share->dataflow->operators, number))->context, true) /
		   list_length(share->views);
}

/*
 * share.c
 *	  Running the common part of several views' plans once.
 *
 * A share is a runtime of its own, with only those operators and a clock to drive
 * them, and belongs to no view.  Its members' own clocks and windows stand still,
 * and are set to where it is after each turn; so they record their progress as
 * they would alone.  A member gives up its own groups, and can then leave only by
 * being unloaded.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "pipeline/pipeline.h"
#include "pipeline/quarantine.h"

/* How many steps a view looks for others, which may be at another place at first */
#define SEARCHES 3

typedef struct Share
{
	Runtime *runtime;
	Clock *clock;
	int nodes;
	uint64 listed; /* for shares_complete */
	List *views;   /* in the order of the runtime's members */
} Share;

static Window *
window_of(const Runtime *runtime)
{
	return linitial(runtime->operators);
}

static void
blame_member(Runtime *member)
{
	view_running = member->owner;
	quarantine_note(member->view);
}

static void
copy_place(Clock *to, const Clock *from)
{
	int64 marks[WINDOW_MARKS];

	window_save_marks(window_of(from->runtime), marks);
	window_restore_marks(window_of(to->runtime), marks);
	clock_resume(to, from->time, from->arrival, from->begun);
}

static bool
same_place(const View *a, const View *b)
{
	int64 marks[2][WINDOW_MARKS];

	window_save_marks(window_of(a->runtime), marks[0]);
	window_save_marks(window_of(b->runtime), marks[1]);
	return a->clock->time == b->clock->time && memcmp(marks[0], marks[1], sizeof(marks[0])) == 0;
}

static void
create_operators(Runtime *runtime, int nodes, const Synopsis *synopsis)
{
	for (int i = 0; i < nodes; i++)
	{
		const PlanNode *node = list_nth(runtime->plan->nodes, i);

		MemoryContextSwitchTo(
			AllocSetContextCreate(runtime->context, "stream operator", ALLOCSET_START_SMALL_SIZES));
		if (node->kind == NODE_WINDOW)
			window_create(runtime, node, synopsis);
		else
			(node->kind == NODE_PROJECT ? project_create : aggregate_create)(runtime, node);
	}
	MemoryContextSwitchTo(runtime->context);
	fanout_create(runtime, blame_member);
}

/* Make a share that stands where a view does.  The caller has entered that, and has it join. */
static Share *
create_share(View *view, int nodes)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream share", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Share *share = palloc0(sizeof(Share));
	Runtime *runtime = share->runtime = palloc0(sizeof(Runtime));

	share->nodes = nodes;
	runtime->context = context;
	runtime->plan = plan_build(viewdef_read(view->entry.definition), NULL);
	runtime->step = view->runtime->step;
	runtime->exact = view->runtime->exact;
	runtime->clock = view->runtime->clock;
	create_operators(runtime, nodes, window_of(view->runtime)->head.synopsis);
	share->clock = clock_create(runtime);
	copy_place(share->clock, view->clock);
	MemoryContextSwitchTo(caller);
	clock_replay(share->clock);
	MemoryContextSetParent(context, TopMemoryContext);
	return share;
}

static void
join(View *view, Share *share)
{
	MemoryContext caller = MemoryContextSwitchTo(share->runtime->context);

	share_leave(view);
	routing_remove(view);
	view->share = share;
	share->views = lappend(share->views, view);
	share->runtime->members = lappend(share->runtime->members, view->runtime);
	MemoryContextSwitchTo(caller);
	if (share->nodes == SHARED_GROUPS)
		operator_retire(list_nth(view->runtime->operators, SHARED_GROUPS - 1));
	else
		window_use_columns(window_of(share->runtime), window_of(view->runtime)->plan->used);
}

void
share_leave(View *view)
{
	Share *share = view->share;

	if (share == NULL)
		return;
	view->share = NULL;
	share->views = list_delete_ptr(share->views, view);
	share->runtime->members = list_delete_ptr(share->runtime->members, view->runtime);
	if (share->views == NIL)
		MemoryContextDelete(share->runtime->context);
}

/* A view is to go on by itself.  A ROWS window has a count that only loading restores. */
void
share_withdraw(View *view)
{
	if (view->share != NULL && (view->share->nodes == SHARED_GROUPS ||
								window_of(view->runtime)->plan->kind == WINDOW_ROWS))
		view_unload(view);
	share_leave(view);
	view->searches = 0;
}

/* One with an open route has less to do alone.  One that others read commits its output itself. */
static bool
may_share(const View *view)
{
	return view->runtime != NULL && view->locked && !view->progress.behind && view->clock->begun &&
		   view->entry.kind == KIND_VIEW && view->output->readers == NIL &&
		   !view->runtime->has_seal &&
		   (view->routing.route == NULL || view->routing.last_rest > 0) &&
		   view_position(view) == view->progress.position && plan_can_share(view->runtime->plan);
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
		common = plan_common_nodes(view->runtime->plan, other->runtime->plan);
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
		if (plan_common_nodes(view->runtime->plan, partner->runtime->plan) < nodes)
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

		copy_place(view->clock, share->clock);
		view->progress.position = share->clock->arrival;
		for (int i = 0; i < share->nodes - 1; i++)
			((Operator *) list_nth(view->runtime->operators, i))->rows_out +=
				((Operator *) list_nth(share->runtime->operators, i))->rows_out;
	}
	for (int i = 0; i < share->nodes - 1; i++)
		((Operator *) list_nth(share->runtime->operators, i))->rows_out = 0;
}

/* Take a slice for a view and all that it shares with.  The caller has entered it. */
void
share_take_turn(View *view, Slice slice, TimestampTz until)
{
	Share *share = view->share;

	share->runtime->step = view->runtime->step;
	clock_offer(share->clock, ((const Source *) linitial(view->sources))->entry.id, slice);
	clock_take(share->clock, until);
	update_members(share);
	blame_member(view->runtime);
}

/* Before a member settles, which the caller has entered: pass on what is held back. */
void
share_settle(View *view)
{
	Share *share = view->share;

	if (share == NULL || share->runtime->exact || share->runtime->step == 0)
		return;
	runtime_flush(share->runtime);
	runtime_check_memory(share->runtime);
	share->runtime->step = 0;
	update_members(share);
	blame_member(view->runtime);
}

/* A member's part of the memory of a shared operator */
int64
share_bytes(const View *view, int number)
{
	const Share *share = view->share;

	if (share == NULL || number >= share->nodes)
		return 0;
	return (int64) MemoryContextMemAllocated(
			   ((const Operator *) list_nth(share->runtime->operators, number))->context, true) /
		   list_length(share->views);
}

/*
 * share.c
 *	  Running the common part of several views' plans once.
 *
 * A share is a dataflow of its own, with only the common operators and a driver, and
 * belongs to no view.  The drivers and windows of its members stand still, and are set
 * to the share's place after each turn, so each member records the same progress as
 * it would alone.  A member of shared groups frees its own, and can then leave only
 * by being unloaded.
 *
 * Shared groups are not stored, so each member's next load replays its window.  Views share
 * them only while that is cheap, as dataflow/keep.c reckons it.  A share that has grown beyond
 * that ends with its step, and until then spills into the store of one of its members.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "dataflow/meter.h"
#include "multiquery/common.h"
#include "multiquery/fanout.h"
#include "multiquery/indexed.h"
#include "multiquery/share.h"
#include "operator/create.h"
#include "output/output.h"
#include "state/cache.h"
#include "view/editions.h"
#include "view/quarantine.h"
#include "view/spread.h"

/* For how many steps a view looks for partners, which may not be at its place at first */
#define SEARCHES 3

typedef struct Share
{
	Dataflow *dataflow;
	Driver *driver;
	int nodes;
	bool ended;	   /* its groups are gone */
	uint64 listed; /* the last call of shares_complete that listed its views */
	List *views;   /* in the order of the dataflow's members */
} Share;

static const TurnMethods shared_turn;

/* NULL if the view is a member of none */
static Share *
share_of(const View *view)
{
	return view->loaded.turn == &shared_turn ? view->loaded.turn_state : NULL;
}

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
	window_of(to->dataflow)->totals = window_of(from->dataflow)->totals;
	driver_resume(to, from->time, from->arrival, from->begun);
}

static bool
same_place(const View *a, const View *b)
{
	int64 marks[2][WINDOW_MARKS];

	window_save_marks(window_of(a->loaded.dataflow), marks[0]);
	window_save_marks(window_of(b->loaded.dataflow), marks[1]);
	return a->loaded.driver->time == b->loaded.driver->time &&
		   memcmp(marks[0], marks[1], sizeof(marks[0])) == 0;
}

/*
 * Make a share at a view's place.  It is freed with the caller's memory if replaying fails,
 * and otherwise with its last member, so the view must join it at once.
 */
static Share *
create_share(View *view, int nodes)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream share", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Share *share = palloc0(sizeof(Share));
	Dataflow *dataflow = share->dataflow = dataflow_create();

	Assert(view_is_entered(view));
	share->nodes = nodes;
	dataflow->plan = plan_build(viewdef_read(view->entry.definition), NULL);
	view_set_edition(linitial(dataflow->plan->windows),
					 view_window(view, 0)->plan->stream->edition);
	dataflow->step = view->loaded.dataflow->step;
	dataflow->exact = view->loaded.dataflow->exact;
	dataflow->clock = view->loaded.dataflow->clock;
	dataflow->synopses = palloc(sizeof(Synopsis *));
	dataflow->synopses[0] = view->loaded.dataflow->synopses[0];
	dataflow->resumes = true;
	dataflow->replayed = nodes == SHARED_GROUPS ? dataflow->plan->replayed : NULL;
	dataflow->host.store = view->loaded.dataflow->host.store;
	cache_enter(&dataflow->host);
	operators_create(dataflow, nodes);
	fanout_create(dataflow, blame_member);
	share->driver = driver_create(dataflow);
	copy_place(share->driver, view->loaded.driver);
	MemoryContextSwitchTo(caller);
	if (dataflow->replayed != NULL)
	{
		dataflow_begin_replay(dataflow, false);
		driver_end_replay(share->driver);
	}
	MemoryContextSetParent(context, TopMemoryContext);
	return share;
}

static void
give_up_groups(Dataflow *member)
{
	Operator *groups = list_nth(member->operators, SHARED_GROUPS - 1);
	bool kept_locations = plan_writes_directly(member->plan, groups->node);

	operator_retire(groups);
	if (kept_locations)
		output_relocate(member);
}

static void
join(View *view, Share *share)
{
	MemoryContext caller = MemoryContextSwitchTo(share->dataflow->context);

	Assert(view_is_entered(view));
	view_set_turn(view, &shared_turn, share);
	share->views = lappend(share->views, view);
	share->dataflow->members = lappend(share->dataflow->members, view->loaded.dataflow);
	MemoryContextSwitchTo(caller);
	if (share->nodes == SHARED_GROUPS)
		give_up_groups(view->loaded.dataflow);
	else
		window_use_columns(window_of(share->dataflow),
						   window_of(view->loaded.dataflow)->plan->used);
}

/* Has the view closed windows that a share would still take stragglers for? */
static bool
is_sealed(const Dataflow *dataflow)
{
	return ((const PlanNode *) linitial(dataflow->plan->nodes))->sectioned &&
		   dataflow->sealed > plan_expired(dataflow->plan, dataflow->clock);
}

/*
 * Can the view be a member of a share in this step?  An indexed view does less work alone,
 * unless its entry has had to rest.  A view with readers has to publish its output in its
 * own turn.
 */
static bool
may_share(const View *view)
{
	return view->loaded.dataflow != NULL && view->step.locked && !view->progress.behind &&
		   view->loaded.driver->begun && view->entry.kind == KIND_VIEW &&
		   view->output->readers == NIL && !is_sealed(view->loaded.dataflow) &&
		   (indexed_view(view) == NULL || indexed_view(view)->last_rest > 0) &&
		   view_position(view) == view->progress.position && !spread_is_wanted(view) &&
		   common_can_share(view->loaded.dataflow->plan);
}

static int
nodes_shared(const View *view)
{
	return share_of(view) != NULL ? share_of(view)->nodes : 0;
}

/* Would a replay of the view's groups be cheap? */
static bool
is_light(const View *view)
{
	return nodes_shared(view) == SHARED_GROUPS || driver_stays_unstored(view->loaded.driver);
}

/* How many nodes two views could run together */
static int
nodes_in_common(const View *a, const View *b)
{
	int common = common_nodes(a->loaded.dataflow->plan, b->loaded.dataflow->plan);

	return common == SHARED_GROUPS && !(is_light(a) && is_light(b)) ? SHARED_WINDOW : common;
}

/* The most nodes that a view could share */
static int
nodes_offered(const View *view)
{
	return common_has_groups(view->loaded.dataflow->plan) && is_light(view) ? SHARED_GROUPS
																			: SHARED_WINDOW;
}

static List **
likes_of(StateTable *likes, const View *view, int nodes)
{
	uint64 hash =
		key_mix(common_hash(view->loaded.dataflow->plan, nodes), view->loaded.driver->time);
	int64 marks[WINDOW_MARKS];

	window_save_marks(window_of(view->loaded.dataflow), marks);
	hash = key_mix_bytes(hash, (const char *) marks, sizeof(marks));
	return state_payload(likes->state, state_touch_bigint(likes, (int64) hash));
}

/* List the views that may share by a hash of plan and place, so as not to compare all pairs. */
static StateTable *
list_likes(List *views)
{
	StateTable *likes = state_table(
		state_create(state_bigint_key(), MATCH_IDENTICAL, sizeof(List *), NULL, NULL, false),
		NO_SECTION, true);
	ListCell *cell;

	foreach(cell, views)
		for (int nodes = may_share(lfirst(cell)) ? nodes_offered(lfirst(cell)) : 0; nodes > 0;
			 nodes = common_fewer_nodes(nodes))
		{
			List **list = likes_of(likes, lfirst(cell), nodes);

			/* Members come first, or two newcomers might make a second share beside theirs. */
			*list = nodes_shared(lfirst(cell)) == nodes ? lcons(lfirst(cell), *list)
														: lappend(*list, lfirst(cell));
		}
	return likes;
}

/*
 * A view that has the most nodes in common with this one, if that is more than this one
 * shares already; or NULL.  Sets *nodes to the number.
 */
static View *
find_partner(StateTable *likes, const View *view, int *nodes)
{
	ListCell *cell;

	for (*nodes = nodes_offered(view); *nodes > nodes_shared(view);
		 *nodes = common_fewer_nodes(*nodes))
	{
		List *alike = *likes_of(likes, view, *nodes);

		foreach(cell, alike)
		{
			View *other = lfirst(cell);

			if (other != view && nodes_shared(other) <= *nodes && may_share(other) &&
				nodes_in_common(view, other) >= *nodes && same_place(view, other))
				return other;
		}
	}
	return NULL;
}

/* Add to a step's views all those that they share with, since a turn moves every member. */
List *
shares_complete(List *views)
{
	static uint64 calls;
	List *complete = NIL;
	ListCell *cell;

	calls++;
	foreach(cell, views)
	{
		Share *share = share_of(lfirst(cell));

		if (share == NULL)
			complete = lappend(complete, lfirst(cell));
		else if (share->listed != calls)
			complete = list_concat(complete, share->views);
		if (share != NULL)
			share->listed = calls;
	}
	return complete;
}

static void
search_again(List *views)
{
	ListCell *cell;

	foreach(cell, views)
		((View *) lfirst(cell))->loaded.searches = 0;
}

/* Before a step's first slice, withdraw the members that can no longer share, and join others. */
void
shares_arrange(List *views)
{
	StateTable *likes = NULL;
	ListCell *cell;

	foreach(cell, views)
		if (share_of(lfirst(cell)) != NULL &&
			(share_of(lfirst(cell))->ended || !may_share(lfirst(cell))))
			view_withdraw(lfirst(cell));
	foreach(cell, views)
	{
		View *view = lfirst(cell);
		View *partner;
		int nodes;

		if (view->loaded.searches >= SEARCHES || !may_share(view))
			continue;
		view->loaded.searches++;
		if (likes == NULL)
			likes = list_likes(views);
		if ((partner = find_partner(likes, view, &nodes)) == NULL)
			continue;

		/* Loading may build either view again, with another plan. */
		if (!partner->step.active)
			indexed_load(partner);
		if (!view->step.active)
			indexed_load(view);
		if (nodes_in_common(view, partner) < nodes)
			continue;
		if (nodes_shared(partner) < nodes)
		{
			/* Those that have given up looking would otherwise stay alone beside the new share. */
			search_again(*likes_of(likes, view, nodes));
			view_enter(partner);
			join(partner, create_share(partner, nodes));
			view_leave(partner);
		}
		view_enter(view);
		join(view, share_of(partner));
		view_leave(view);
	}
}

/* Load a view for its turn, with any that it shares with.  Loading may end a membership. */
void
share_load(View *view)
{
	ListCell *cell;

	foreach(cell, share_of(view) != NULL ? list_copy(share_of(view)->views) : list_make1(view))
		if (!((View *) lfirst(cell))->step.active)
			indexed_load(lfirst(cell));
}

/* Put the members at the share's place, and credit them with its operators' rows and time. */
static void
update_members(const Share *share)
{
	ListCell *cell;

	foreach(cell, share->views)
	{
		View *view = lfirst(cell);

		copy_place(view->loaded.driver, share->driver);
		view->progress.position = share->driver->arrival;
		for (int i = 0; i < share->nodes - 1; i++)
			((Operator *) list_nth(view->loaded.dataflow->operators, i))->rows_out +=
				((Operator *) list_nth(share->dataflow->operators, i))->rows_out;
	}
	for (int i = 0; i < share->nodes - 1; i++)
		((Operator *) list_nth(share->dataflow->operators, i))->rows_out = 0;
	meter_divide(share->dataflow);
}

/* The view is entered.  All members have the same owner and settings, so enter them too. */
static void
enter_share(Share *share, const View *view)
{
	ListCell *cell;

	Assert(view_is_entered(view));
	if (!share->dataflow->host.stores)
		share->dataflow->host.store = view->loaded.dataflow->host.store;
	cache_enter(&share->dataflow->host);
	foreach(cell, share->dataflow->members)
		cache_enter(&((Dataflow *) lfirst(cell))->host);
}

/* Take a slice for all the members.  The others are then at "until", and get no turn. */
static void
share_take(View *view, TimestampTz until)
{
	Share *share = share_of(view);
	Source *source = linitial(view->sources);

	enter_share(share, view);
	share->dataflow->step = view->loaded.dataflow->step;
	driver_offer(share->driver, source->entry.id, source_slice(source, until));
	driver_take(share->driver, until);
	update_members(share);
	blame_member(view->loaded.dataflow);
}

/*
 * Drop the shared groups.  If they have spilled, the member whose store has their runs must commit
 * that store.  Otherwise the chunks would stay, and its next load would use the runs' ids again.
 */
static void
end_share(Share *share)
{
	StateStore *store = share->dataflow->host.store;
	ListCell *cell;

	share->ended = true;
	for (int i = 0; i < share->nodes; i++)
		operator_detach_states(list_nth(share->dataflow->operators, i));
	foreach(cell, share->dataflow->members)
	{
		StateHost *host = &((Dataflow *) lfirst(cell))->host;

		host->stores |= host->store == store && store_has_chores(store);
	}
}

/* The first member to finish flushes the shared operators, and zeroes "step" to say so. */
static void
share_finish(View *view)
{
	Share *share = share_of(view);

	if (share->dataflow->step == 0)
		return;
	enter_share(share, view);
	if (!share->dataflow->exact)
		dataflow_flush(share->dataflow);
	if (share->nodes == SHARED_GROUPS && !driver_stays_unstored(share->driver))
		end_share(share);
	share->dataflow->step = 0;
	update_members(share);
	blame_member(view->loaded.dataflow);
}

static int64
share_bytes(const View *view, int number)
{
	const Share *share = share_of(view);

	if (number >= share->nodes)
		return 0;
	return (int64) MemoryContextMemAllocated(
			   ((const Operator *) list_nth(share->dataflow->operators, number))->context, true) /
		   list_length(share->views);
}

/* Only loading gives a member its own groups back. */
static void
share_withdraw(View *view)
{
	if (share_of(view)->nodes == SHARED_GROUPS)
		view_unload(view);
	else
		view_set_turn(view, &plain_turn, NULL);
}

static void
share_release(View *view)
{
	Share *share = share_of(view);

	share->views = list_delete_ptr(share->views, view);
	share->dataflow->members = list_delete_ptr(share->dataflow->members, view->loaded.dataflow);
	if (share->views == NIL)
		MemoryContextDelete(share->dataflow->context);
}

static const TurnMethods shared_turn = {.take = share_take,
										.finish = share_finish,
										.shared_bytes = share_bytes,
										.withdraw = share_withdraw,
										.release = share_release};

/*
 * past.c
 *	  The captured tables of one lookup's query, as they were at any place in the order.
 *
 * Making a Past only finds each table's last change.  No overlay is built until an event has an
 * earlier place than that.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "capture/capture.h"
#include "compat.h"
#include "log/append.h"
#include "log/order.h"
#include "lookup/past.h"
#include "plan/looked_up.h"
#include "storage/inputs.h"

static Overlay *
find_overlay(const Past *past, const RangeTblEntry *rte)
{
	ListCell *cell;

	foreach(cell, past->overlays)
	{
		Overlay *overlay = lfirst(cell);

		if (overlay->table == rte->relid && overlay->inherited == rte->inh)
			return overlay;
	}
	return NULL;
}

/* Is all that a query reads at one of its entries captured for the view? */
static bool
is_captured(const Past *past, const Query *query, int index, Registration *source)
{
	const LookedUp *table = looked_up_entry(query, index);
	ListCell *cell;

	if (table == NULL || table->obstacle != NULL || !registry_find(table->relid, source) ||
		source->kind != KIND_TABLE || inputs_find(past->inputs, source->id, NULL) == NULL)
		return false;
	foreach(cell, table->columns)
		if (inputs_find(past->inputs, source->id, strVal(lfirst(cell))) == NULL)
			return false;
	return true;
}

static void
add_overlay(Past *past, const Registration *source, bool inherited)
{
	Relation table = table_open(source->relation, AccessShareLock);
	List *inputs = NIL;
	Overlay *overlay;
	ListCell *cell;

	foreach(cell, past->inputs)
		if (((const Input *) lfirst(cell))->source == source->id)
			inputs = lappend(inputs, lfirst(cell));
	overlay = overlay_create(capture_layout(source, table, inputs), inherited);
	past->overlays = lappend(past->overlays, overlay);
	overlay->number = list_length(past->overlays);
	table_close(table, NoLock);
}

static bool
add_overlays(Node *node, Past *past)
{
	Query *query = (Query *) node;
	Registration source;
	ListCell *cell;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, add_overlays, past);
	foreach(cell, query->rtable)
		if (is_captured(past, query, foreach_current_index(cell) + 1, &source) &&
			find_overlay(past, lfirst(cell)) == NULL)
			add_overlay(past, &source, lfirst_node(RangeTblEntry, cell)->inh);
	return query_tree_walker(query, add_overlays, past, 0);
}

/* This SQLSTATE makes the worker try again. */
static void
refuse_members(Oid table)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("the partitions of looked-up table \"%s\" are changing", get_rel_name(table)),
			errhint("If a DETACH CONCURRENTLY was interrupted, complete it with FINALIZE."));
}

static List *
members_of(const Overlay *overlay)
{
	return overlay->inherited && has_subclass(overlay->table)
			   ? capture_members(overlay->table, GetActiveSnapshot(), NoLock)
			   : NIL;
}

/* TRUNCATE hides rows from older snapshots, so view_lock() must have found every member. */
static void
check_locked(const Overlay *overlay)
{
	ListCell *cell;

	foreach(cell, members_of(overlay))
	{
		LOCKTAG tag;

		SET_LOCKTAG_RELATION(tag, MyDatabaseId, lfirst_oid(cell));
		if (!LockHeldByMe(&tag, AccessShareLock SINCE_17(false)))
			refuse_members(overlay->table);
	}
}

/*
 * Call this after planning.  The planner goes by the latest catalogs, and so may have found a
 * partition whose rows the snapshot does not see logged as added, or left out one whose rows have
 * yet to be logged as removed.
 */
void
past_check_members(const Past *past)
{
	ListCell *cell;

	foreach(cell, past->overlays)
	{
		const Overlay *overlay = lfirst(cell);
		List *logged = members_of(overlay);
		List *planned = logged != NIL ? find_all_inheritors(overlay->table, NoLock, NULL) : NIL;

		list_sort(logged, list_oid_cmp);
		list_sort(planned, list_oid_cmp);
		if (!equal(logged, planned))
			refuse_members(overlay->table);
	}
}

static void
find_last_changes(Past *past)
{
	int64 count;
	LogEntry *unordered = order_find_new(GetActiveSnapshot(), &count);
	ListCell *cell;

	foreach(cell, past->overlays)
	{
		Overlay *overlay = lfirst(cell);

		check_locked(overlay);
		for (int64 i = 0; i < count; i++)
			if (unordered[i].source == overlay->layout->id)
				overlay->uncut = lappend(overlay->uncut, &unordered[i].transaction);
		overlay->last_change = overlay->uncut != NIL
								   ? PLACE_UNCUT
								   : cut_totals(overlay->layout->id, GetActiveSnapshot()).arrival;
		past->last_change = Max(past->last_change, overlay->last_change);
	}
}

/* Make the Past of a rewritten query, in the current memory context. */
Past *
past_create(int64 view, Query *query)
{
	Past *past = palloc0(sizeof(Past));

	overlay_scan_init();
	past->inputs = inputs_of_view(view, SnapshotSelf);
	past->last_change = TIME_MIN;
	add_overlays((Node *) query, past);

	/* A trigger on a view's table may have written to one of these in our own transaction. */
	log_append_flush();
	CommandCounterIncrement();
	past->xmax = GetActiveSnapshot()->xmax;
	past->xcnt = GetActiveSnapshot()->xcnt;
	past->curcid = GetCurrentCommandId(false);
	past_enter(past);
	find_last_changes(past);
	PopActiveSnapshot();
	return past;
}

/*
 * Does the active snapshot see the same other transactions as the Past's?  While xmax stays, the
 * set of running transactions can only shrink.
 */
bool
past_is_current(const Past *past)
{
	return past->xmax == GetActiveSnapshot()->xmax && past->xcnt == GetActiveSnapshot()->xcnt;
}

/*
 * Push the snapshot that the overlays match.  It leaves out what our own transaction has written
 * since they were made, which comes later in the order than any event of this step.
 */
void
past_enter(const Past *past)
{
	Assert(past_is_current(past));
	PushCopiedSnapshot(GetActiveSnapshot());
	GetActiveSnapshot()->curcid = past->curcid;
}

/*
 * Build the overlays that a place needs, and return one place for all those at which the tables
 * were the same as there: TIME_MAX if they still are.  "now" is the view's place.
 */
TimestampTz
past_settle(Past *past, TimestampTz place, TimestampTz now)
{
	TimestampTz settled = TIME_MIN;
	ListCell *cell;

	if (place >= past->last_change)
		return TIME_MAX;
	foreach(cell, past->overlays)
	{
		Overlay *overlay = lfirst(cell);
		TimestampTz change = overlay->last_change;

		/* Events that have waited for the clock come in any order.  Few rebuilds must do. */
		if (place < Min(overlay->last_change, overlay->built_from))
		{
			TimestampTz started = GetCurrentTimestamp();

			past->nbuilt += overlay->context == NULL;
			past_enter(past);
			overlay_build(overlay,
						  overlay->context == NULL || place >= now ? place : place - (now - place));
			PopActiveSnapshot();
			past->build_time += GetCurrentTimestamp() - started;
		}
		if (place < overlay->last_change &&
			!shelf_find_last(overlay->arrivals, place, &change, sizeof(change)))
			change = overlay->built_from;
		settled = Max(settled, change);
	}
	return settled;
}

/* Have the overlays show a place from past_settle().  Returns false if the tables alone do. */
bool
past_move(Past *past, TimestampTz place)
{
	ListCell *cell;

	foreach(cell, past->overlays)
	{
		Overlay *overlay = lfirst(cell);

		overlay->place = Max(place, overlay->known_from);
	}
	return place != TIME_MAX;
}

static bool
substitute(Node *node, Past *past)
{
	Query *query = (Query *) node;
	Registration source;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, substitute, past);
	query_tree_walker(query, substitute, past, 0);
	for (int index = 1; index <= list_length(query->rtable); index++)
	{
		const Overlay *overlay = find_overlay(past, list_nth(query->rtable, index - 1));

		if (overlay != NULL && overlay->context != NULL && is_captured(past, query, index, &source))
			overlay_substitute(query, index, overlay);
	}
	return false;
}

/* Change a rewritten query in place, to read through the overlays that have been built. */
void
past_substitute(const Past *past, Query *query)
{
	substitute((Node *) query, unconstify(Past *, past));
}

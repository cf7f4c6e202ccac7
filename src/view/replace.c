/*
 * replace.c
 *	  Deciding how a view gets from one definition to the next.
 *
 * Either the new plan carries on from the stored state, or it is rebuilt from
 * the retained events.  This file knows when each loses nothing, and leaves the
 * worker its instructions; takeover.c follows them.  The worker may not
 * yet have followed those of an earlier statement, which are then amended.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "storage/inputs.h"
#include "compat.h"
#include "consumer/consumer.h"
#include "log/append.h"
#include "log/order.h"
#include "view/signature.h"
#include "output/replace.h"
#include "view/replace.h"
#include "plan/level.h"

/* A table's writers are kept waiting meanwhile. */
#define CATCH_UP_PATIENCE (10 * USECS_PER_SEC)
#define CATCH_UP_POLL_MILLISECONDS 5

#define FORCE_HINT "To go ahead all the same, add the option force = true."

/* Where the view stands.  It holds only while the view is locked against the worker. */
typedef struct Standing
{
	Progress progress;
	Replacement replacement;
	List *signature; /* of the old plan, once match_signature has run */
	bool rebuilding; /* an earlier statement has asked for that */
	bool is_new;	 /* it has never run */
} Standing;

static void
list_old_sources(const Redefinition *change, Standing *standing)
{
	Replacement *replacement = &standing->replacement;
	List *inputs = inputs_of_view(change->entry.id, SnapshotSelf);
	ListCell *input;
	ListCell *cell;

	replacement->nsources = 0;
	replacement->sources = palloc(list_length(inputs) * sizeof(OldSource));
	foreach(input, inputs)
	{
		OldSource source = {((const Input *) lfirst(input))->source, 0};

		if (((const Input *) lfirst(input))->column_id != 0)
			continue;
		foreach(cell, change->before->windows)
			if (((const WindowNode *) lfirst(cell))->stream->id == source.id)
				source.first_event = progress_number(&standing->progress.marks,
													 foreach_current_index(cell) * WINDOW_MARKS, 0);
		replacement->sources[replacement->nsources++] = source;
	}
}

static Standing *
read_standing(const Redefinition *change)
{
	Standing *standing = palloc0(sizeof(Standing));
	const ViewPlan *plan = change->before;
	Progress passed = {CurrentMemoryContext, .position = TIME_MIN};

	/* A running view may have been passed over.  If it has fallen behind since, we see that next.
	 */
	if (list_length(plan->windows) == 1 && plan->tables == NIL)
		progress_read(
			progress_shared_id(((const WindowNode *) linitial(plan->windows))->stream->id),
			SnapshotSelf, &passed);
	standing->progress.context = CurrentMemoryContext;
	progress_read(change->entry.id, SnapshotSelf, &standing->progress);
	standing->replacement = replacement_read(change->entry.id, SnapshotSelf);
	standing->rebuilding = standing->replacement.method == REPLACE_REBUILD;
	standing->is_new = !standing->progress.filled && !standing->rebuilding;
	if (standing->rebuilding)
		return standing;
	standing->replacement.position =
		standing->progress.behind || change->entry.paused ? TIME_MIN : passed.position;
	list_old_sources(change, standing);
	return standing;
}

/* The followed tables of which the view is to read something that it does not yet */
static List *
widened_tables(const Redefinition *change)
{
	List *inputs = inputs_of_view(change->entry.id, SnapshotSelf);
	List *tables = NIL;
	Registration source;
	ListCell *cell;

	foreach(cell, change->after->tables)
	{
		const TableNode *node = lfirst(cell);
		bool known = registry_find(node->relid, &source);

		for (int i = 0; i < node->node.columns->natts && (!known || source.kind == KIND_TABLE); i++)
			if (!known ||
				inputs_find(inputs, source.id,
							NameStr(TupleDescAttr(node->node.columns, i)->attname)) == NULL)
				tables = list_append_unique_oid(tables, node->relid);
	}
	list_sort(tables, list_oid_cmp);
	return tables;
}

/* The first of some locked tables that has changes from the view's place on, or InvalidOid */
static Oid
find_unlogged(List *tables, const Standing *standing)
{
	TimestampTz waiting;
	Unordered *unordered;
	Registration source;
	ListCell *cell;
	int64 count;

	/* In this order, so that no transaction slips from the one list to the other unseen. */
	PushActiveSnapshot(GetLatestSnapshot());
	unordered = order_find_new(GetActiveSnapshot(), &count);
	PopActiveSnapshot();
	waiting = takeover_first_waiting(&standing->replacement, NULL);
	foreach(cell, tables)
	{
		if (!registry_find(lfirst_oid(cell), &source))
			continue;
		if (cut_totals(source.id, SnapshotSelf).arrival >= waiting || log_has_own_events(source.id))
			return source.relation;
		for (int64 i = 0; i < count; i++)
			if (unordered[i].source == source.id)
				return source.relation;
	}
	return InvalidOid;
}

static bool
holds_lock(Oid relid, LOCKMODE weakest)
{
	bool held = false;
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	for (LOCKMODE mode = weakest; mode <= AccessExclusiveLock; mode++)
		held |= LockHeldByMe(&tag, mode SINCE_17(false));
	return held;
}

/* Has an earlier statement of this transaction locked the worker out of the view? */
static bool
is_blocked_by_us(const Registration *entry)
{
	ListCell *cell;

	foreach(cell, viewdef_relations(entry->definition, true))
		if (holds_lock(lfirst_oid(cell), AccessExclusiveLock))
			return true;
	return holds_lock(entry->relation, ShareLock);
}

static bool
is_getting_on(const Redefinition *change, const Standing *standing)
{
	Registration source;

	return !change->entry.paused && !progress_has_failed(&standing->progress, &change->entry) &&
		   registry_find(change->unlogged, &source) && !log_has_own_events(source.id) &&
		   !is_blocked_by_us(&change->entry);
}

/*
 * A table's changes are logged with only the columns in use.  So before a view
 * reads more, keep the table's writers out and let the old query take what they
 * have written.  The caller has yet to lock the worker out.
 */
void
view_replace_await_tables(Redefinition *change)
{
	TimestampTz started;
	List *tables = widened_tables(change);
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream wait", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, tables)
		capture_members(lfirst_oid(cell), NULL, ShareRowExclusiveLock);
	started = GetCurrentTimestamp();
	caller = MemoryContextSwitchTo(garbage);
	while (tables != NIL)
	{
		const Standing *standing = read_standing(change);

		change->unlogged = standing->is_new ? InvalidOid : find_unlogged(tables, standing);
		if (!OidIsValid(change->unlogged) || !is_getting_on(change, standing) ||
			GetCurrentTimestamp() - started > CATCH_UP_PATIENCE)
			break;
		WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
				  CATCH_UP_POLL_MILLISECONDS, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(garbage);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(garbage);
}

static const WindowNode *
closing_window(const ViewPlan *plan)
{
	const PlanNode *result = plan_result(plan);

	return result->sectioned && result->window != NULL && window_type(result->window->kind)->closes
			   ? result->window
			   : NULL;
}

/* The output has the last word on the windows that end by this time.  TIME_MIN if none stays. */
static TimestampTz
closed_through(const Redefinition *change, const Standing *standing)
{
	const ContinuousOptions *old_options = &change->before->view->options;
	const ContinuousOptions *new_options = &change->after->view->options;
	const WindowNode *old_window = closing_window(change->before);
	const WindowNode *new_window = closing_window(change->after);
	TimestampTz clock = standing->progress.clock;
	TimestampTz shown = clock;
	int64 grace = old_options->grace;

	if (old_window == NULL || new_window == NULL ||
		streamdef_has_event_time(old_window->stream) !=
			streamdef_has_event_time(new_window->stream) ||
		(!viewdef_appends(change->before->view) &&
		 (takeover_bound_column(change->before) < 0 || takeover_bound_column(change->after) < 0)))
		return TIME_MIN;
	if (standing->rebuilding)
		return standing->replacement.kept_through;

	if (old_options->every > 0)
		shown = time_floor(clock, old_options->every);
	if (new_options->every > 0)
		shown = Min(shown, time_floor(clock, new_options->every));
	if (new_window->kind == WINDOW_SESSION)
		grace = Max(grace, new_options->grace);
	return Max(time_add(shown, -grace), standing->replacement.sealed);
}

static bool
discards_events(const Redefinition *change)
{
	return change->after->view->options.start_now && !change->before->view->options.start_now;
}

/* The latest time of the events that a window has had and a rebuild would not; or TIME_MIN */
static TimestampTz
gone_through(const Redefinition *change, const Standing *standing, const WindowNode *window)
{
	int64 source = window->stream->id;
	const OldSource *old = replacement_old_source(&standing->replacement, source);
	LogTotals gone = (discards_events(change) ? cut_totals : cut_trimmed)(source, SnapshotSelf);

	if (old == NULL || gone.events <= old->first_event)
		return TIME_MIN;
	return window->stream->by_arrival ? gone.arrival : gone.high_time;
}

/* The time from which the windows that end after another need their events */
static TimestampTz
open_from(const WindowNode *window, TimestampTz closed)
{
	return closed != TIME_MIN && window->kind == WINDOW_HOP
			   ? hop_start(window, hop_first_end(window, closed))
			   : TIME_MIN;
}

/* The time from which a window's events have a part in the result, if they can be gone at all */
static TimestampTz
needed_from(const Redefinition *change, const Standing *standing, const WindowNode *window,
			TimestampTz closed)
{
	TimestampTz clock = standing->progress.clock;

	if (window->kind == WINDOW_RANGE && (window->panes || (change->misfit && window->slide != 0)))
		return clock != TIME_MIN ? range_start(window, boundary_floor(window, clock)) : TIME_MIN;

	if (window_type(window->kind)->held_by_retention)
		return discards_events(change) ? TIME_MIN : TIME_MAX;
	return Min(open_from(window, closed), open_from(closing_window(change->after), closed));
}

/* A stream whose events the result owes something to, and a rebuild would lack; or InvalidOid */
static Oid
find_lost_stream(const Redefinition *change, const Standing *standing, TimestampTz closed)
{
	ListCell *cell;

	if (viewdef_appends(change->before->view) && plan_is_stateless(change->before))
		return InvalidOid;
	foreach(cell, change->before->windows)
	{
		const WindowNode *window = lfirst(cell);
		TimestampTz gone = gone_through(change, standing, window);

		if (gone != TIME_MIN && gone >= needed_from(change, standing, window, closed))
			return window->stream->relid;
	}
	return InvalidOid;
}

/* Would the old columns come out the same again, given all the events? */
static bool
is_repeatable(const Redefinition *change, const Standing *standing)
{
	return !plan_has_node(change->before, NODE_LOOKUP) &&
		   (standing->progress.tally.late == 0 || !plan_has_sequences(change->before));
}

/* Added aggregates are computed for the closed windows too, as far back as those come out the same.
 */
static TimestampTz
reach_back(const Redefinition *change, const Standing *standing, TimestampTz closed)
{
	TimestampTz kept = standing->replacement.sealed;
	ListCell *cell;

	if (change->change != QUERY_ADDS_AGGREGATES || viewdef_appends(change->before->view) ||
		standing->replacement.mixed || standing->progress.tally.late > 0 ||
		!is_repeatable(change, standing))
		return closed;
	foreach(cell, change->before->windows)
	{
		const WindowNode *window = lfirst(cell);
		TimestampTz gone = gone_through(change, standing, window);

		if (gone != TIME_MIN)
			kept = Max(kept, window->kind == WINDOW_HOP ? hop_last_end(window, gone) : closed);
	}
	return Min(kept, closed);
}

static void
record_carry(const Redefinition *change, Standing *standing, int stale_from)
{
	Replacement *replacement = &standing->replacement;
	int64 grace = change->before->view->options.grace;
	List *signature = signature_of_plan(change->after);

	signature_inherit(signature, standing->signature, stale_from);
	signature_record(change->entry.id, signature);

	if (replacement->method != REPLACE_CARRY)
		replacement->old_columns = plan_result(change->before)->columns->natts;
	replacement->method = REPLACE_CARRY;
	replacement->stale_from = NO_STALE_STATE;
	if (change->after->view->options.grace > grace && plan_timed_window(change->before) != NULL)
		replacement->sealed = Max(replacement->sealed, time_add(standing->progress.clock, -grace));
	replacement_write(replacement);

	/* The groups of rows that can leave are computed afresh whenever the view is loaded. */
	if (change->change == QUERY_ADDS_AGGREGATES &&
		((const PlanNode *) list_nth(change->after->nodes, stale_from - 1))->input->retraction ==
			RETRACT_NEVER)
		ereport(NOTICE,
				errmsg("the new aggregates of continuous view \"%s\" start now",
					   get_rel_name(change->entry.relation)),
				errdetail("The events so far are gone, or could not be counted as they were. The "
						  "other aggregates carry on."));
}

static void
refuse_loss(const Redefinition *change, const char *detail, const char *hint)
{
	if (!change->force)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this change to continuous view \"%s\" would lose history",
					   get_rel_name(change->entry.relation)),
				errdetail_internal("%s", detail), errhint("%s", hint));
}

static void
check_rebuild(const Redefinition *change, Oid lost, TimestampTz closed)
{
	const ViewDef *view = change->before->view;

	if (OidIsValid(lost))
		refuse_loss(
			change,
			psprintf("The view would have to be rebuilt, but events of stream \"%s\" that "
					 "it has counted %s.",
					 get_rel_name(lost),
					 discards_events(change) ? "would be skipped" : "are no longer retained"),
			FORCE_HINT);
	if (OidIsValid(change->unlogged) && (viewdef_appends(view) || closed != TIME_MIN))
		refuse_loss(change,
					psprintf("Changes to table \"%s\" are waiting, which were logged without the "
							 "columns that the new query reads.",
							 get_rel_name(change->unlogged)),
					"Let the view take them first, in an earlier transaction. " FORCE_HINT);
	if (viewdef_appends(view) && view->options.every != change->after->view->options.every)
		refuse_loss(change,
					"The rows since the last multiple of \"every\" could be missed or repeated.",
					FORCE_HINT);
}

static void
record_rebuild(const Redefinition *change, Standing *standing, TimestampTz closed)
{
	Replacement *replacement = &standing->replacement;
	TimestampTz kept = reach_back(change, standing, closed);
	bool appends = viewdef_appends(change->before->view);
	Registration source;
	ListCell *cell;

	/* Nothing was waiting from before these tables' last changes, which lack columns. */
	foreach(cell, OidIsValid(change->unlogged) ? NIL : widened_tables(change))
		if (registry_find(lfirst_oid(cell), &source))
		{
			TimestampTz last = cut_totals(source.id, SnapshotSelf).arrival;

			replacement->position = Max(replacement->position, last);
		}

	/* A table that has no past can leave behind whatever stopped it. */
	replacement->at_mark = (standing->rebuilding && replacement->at_mark) ||
						   OidIsValid(change->unlogged) ||
						   (!appends && closed == TIME_MIN &&
							progress_has_failed(&standing->progress, &change->entry));
	if (kept != TIME_MIN && !appends && (!standing->rebuilding || kept != closed))
	{
		replacement->bound_column = takeover_bound_column(change->before);
		replacement->bound_limit = takeover_bound_limit(change->before, kept);
	}
	for (int i = 0; i < replacement->nsources && discards_events(change); i++)
		replacement->sources[i].first_event = -1;
	if (kept == TIME_MIN ||
		change->after->view->options.grace > change->before->view->options.grace)
		replacement->sealed = kept;
	replacement->mixed =
		kept != TIME_MIN && (replacement->mixed || change->change == QUERY_DIFFERS);
	replacement->kept_through = kept;
	replacement->method = REPLACE_REBUILD;
	replacement_write(replacement);
	log_append_mark(registration_start_mark(change->entry.id), TIME_MIN);

	if (change->change == QUERY_ADDS_AGGREGATES && kept != TIME_MIN && !appends)
		ereport(NOTICE,
				errmsg("the new aggregates of continuous view \"%s\" are null in its older windows",
					   get_rel_name(change->entry.relation)),
				errdetail("The windows that end by %s are kept as they are.",
						  timestamptz_to_str(kept)));
}

/* Does the change ask for something that only the events so far can give? */
static bool
wants_events(const Redefinition *change, const Standing *standing)
{
	return (change->change == QUERY_ADDS_AGGREGATES && is_repeatable(change, standing)) ||
		   (change->before->view->options.start_now && !change->after->view->options.start_now);
}

/* Returns why the old plan does not fit the stored state, or NULL.  A rebuild needs no state. */
static const char *
match_signature(const Redefinition *change, Standing *standing)
{
	standing->signature = signature_of_plan(change->before);
	return standing->rebuilding
			   ? NULL
			   : signature_match(change->entry.id, change->before, standing->signature);
}

/* Retention leaves these streams alone until we commit, and then until the rebuild. */
static void
hold_events(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->windows)
		consumer_lock_start(((const WindowNode *) lfirst(cell))->stream->id);
}

/* The view is locked against the worker, and still has its old inputs. */
void
view_replace_record(Redefinition *change)
{
	Standing *standing = read_standing(change);
	TimestampTz closed;
	int stale_from;
	bool can_carry;
	Oid lost;

	/* A table can be filled only as of a time since which its columns have been logged. */
	if (standing->is_new)
	{
		if (widened_tables(change) != NIL)
			log_append_mark(registration_start_mark(change->entry.id), TIME_MIN);
		return;
	}

	hold_events(change->after);
	change->misfit = match_signature(change, standing) != NULL;
	closed = closed_through(change, standing);
	lost = find_lost_stream(change, standing, closed);
	can_carry = change->change != QUERY_DIFFERS && !change->misfit &&
				!OidIsValid(change->unlogged) &&
				plan_takes_state(change->before, change->after, &stale_from);

	if (can_carry && !standing->rebuilding && (OidIsValid(lost) || !wants_events(change, standing)))
		record_carry(change, standing, stale_from);
	else
	{
		/* Whatever an earlier statement has given up is not lost again. */
		check_rebuild(change, can_carry ? InvalidOid : lost, closed);
		record_rebuild(change, standing, closed);
	}
}

/* Did events see tables as they were, and would a rebuild see them otherwise? */
static bool
looks_up_tables(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->nodes)
	{
		const SubqueryNode *lookup = lfirst(cell);

		if (lookup->node.kind == NODE_LOOKUP &&
			(sources_read_by((Node *) lookup->query) & READS_TABLE))
			return true;
	}
	return false;
}

/*
 * For the worker, which has the view locked: rebuild it under the definition that
 * it has, because its state does not fit.  Nobody has asked for that, so it must
 * lose nothing.
 */
void
view_replace_misfit(const Registration *entry, const ViewPlan *plan)
{
	Redefinition change = {*entry, plan, plan, QUERY_DIFFERS, .misfit = true};
	Standing *standing = read_standing(&change);
	const char *misfit = match_signature(&change, standing);
	TimestampTz closed;

	/* The catalogs have changed back. */
	if (misfit == NULL)
		return;

	hold_events(plan);
	closed = closed_through(&change, standing);
	if (OidIsValid(find_lost_stream(&change, standing, closed)) || looks_up_tables(plan))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the stored state of continuous view \"%s\" does not fit its plan, and a "
					   "rebuild would lose history: %s",
					   get_rel_name(entry->relation), misfit),
				errhint("Undo the change to a function, an aggregate or a plain view that it uses, "
						"and RESUME it. To rebuild it all the same, run ALTER CONTINUOUS VIEW ... "
						"SET (force = true)."));
	record_rebuild(&change, standing, closed);
	change.entry.resumes++;
	registry_update(&change.entry);
	log_append_definitions_changed();
}

/*
 * replace.c
 *	  Deciding how a view gets from one definition to the next.
 *
 * Either the new plan carries on from the stored state, or it is rebuilt from the
 * retained events.  This file chooses a way that loses nothing, and records it as a
 * Replacement for replace_apply.c.  If the worker has yet to follow the Replacement
 * of an earlier statement, that one is amended.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "consumer/consumer.h"
#include "log/append.h"
#include "output/replace.h"
#include "storage/problems.h"
#include "view/signature.h"
#include "view/standing.h"

#define FORCE_HINT "To go ahead all the same, add the option force = true."

/* Have the worker load the view anew.  If it had failed, it tries again. */
void
view_announce_change(Registration *entry)
{
	entry->resumes++;
	registry_update(entry);
	log_append_definitions_changed();
}

/* Have the new plan take over the stored states of the nodes below "stale_from". */
static void
record_carry(const Redefinition *change, Standing *standing, int stale_from)
{
	Replacement *replacement = &standing->replacement;
	List *signature = signature_of_plan(change->after);

	signature_inherit(signature, standing->signature, stale_from);
	signature_record(change->entry.id, signature);

	if (replacement->method != REPLACE_CARRY)
		replacement->old_columns = plan_result(change->before)->columns->natts;
	replacement->method = REPLACE_CARRY;
	replacement->stale_from = NO_STALE_STATE;
	if (change->after->grace > change->before->grace && plan_timed_window(change->before) != NULL)
		replacement->sealed =
			Max(replacement->sealed, plan_expired(change->before, standing->progress.clock));
	replacement_write(replacement);

	/* If input rows can leave, loading recomputes the groups, and no aggregate starts late. */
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

/* Refuse a rebuild that would lose history, unless it is forced. */
static void
check_rebuild(const Redefinition *change, const Standing *standing, Oid lost, TimestampTz closed)
{
	const ViewDef *view = change->before->view;

	if (OidIsValid(lost) && !streamdef_is_stream(lost))
		refuse_loss(
			change,
			psprintf(
				"The view would have to be rebuilt, but it keeps the effects of rows that \"%s\" no longer has.",
				get_rel_name(lost)),
			FORCE_HINT);
	else if (OidIsValid(lost))
		refuse_loss(change,
					psprintf("The view would have to be rebuilt, but events of stream \"%s\" that "
							 "it has counted %s.",
							 get_rel_name(lost),
							 history_discards_events(change) ? "would be skipped"
															 : "are no longer retained"),
					FORCE_HINT);
	if (OidIsValid(change->unlogged) && (viewdef_appends(view) || closed != TIME_MIN))
		refuse_loss(change,
					psprintf("Changes to table \"%s\" are waiting, which were logged without the "
							 "columns that the new query reads.",
							 get_rel_name(change->unlogged)),
					"Let the view take them first, in an earlier transaction. " FORCE_HINT);
	if (history_would_drop_waiters(change, standing))
		refuse_loss(change, WAITERS_DETAIL,
					"Add those rows first, or let the view's lookup_wait pass. " FORCE_HINT);
	if ((viewdef_appends(view) && view->options.every != change->after->view->options.every) ||
		history_would_miss_a_period(change->after))
		refuse_loss(change,
					"The rows since the last multiple of \"every\" could be missed or repeated.",
					FORCE_HINT);
}

/* Have the view filled again under its new plan. */
void
replace_record_rebuild(const Redefinition *change, Standing *standing, TimestampTz closed)
{
	Replacement *replacement = &standing->replacement;
	TimestampTz kept = history_kept_through(change, standing, closed);
	bool appends = viewdef_appends(change->before->view);
	Registration source;
	ListCell *cell;

	/* These tables' changes so far lack columns.  The view has taken them, so start after them. */
	foreach(cell, OidIsValid(change->unlogged) ? NIL : standing_widened_tables(change))
		if (registry_find(lfirst_oid(cell), &source))
		{
			TimestampTz last = cut_totals(source.id, SnapshotSelf).arrival;

			replacement->position = Max(replacement->position, last);
		}

	/*
	 * A failed view that keeps no past rows starts from now, and so escapes what stopped it.  So
	 * does one that is refreshed, or an event that is still waiting could be late; but not if it
	 * would then miss rows that have expired meanwhile, and that it is to keep.
	 */
	replacement->at_mark =
		(standing->rebuilding && replacement->at_mark) || OidIsValid(change->unlogged) ||
		(!appends && closed == TIME_MIN &&
		 (progress_has_failed(&standing->progress, &change->entry) ||
		  (change->refresh && output_refresh_kind(change->after) == REFRESH_RECONCILES &&
		   !history_may_keep_rows(change->before))));
	replacement->refresh = change->refresh || (standing->rebuilding && replacement->refresh);
	if (kept != TIME_MIN && !appends && (!standing->rebuilding || kept != closed))
	{
		replacement->bound_column = output_bound_column(change->before);
		replacement->bound_limit = output_bound_limit(change->before, kept);
	}
	for (int i = 0; i < replacement->nsources && history_discards_events(change); i++)
		replacement->sources[i].first_event = -1;
	if (kept == TIME_MIN || change->refresh || !change->after->view->options.has_grace ||
		change->after->grace > change->before->grace)
		replacement->sealed = kept;
	replacement->mixed =
		kept != TIME_MIN && (replacement->mixed || change->change == QUERY_DIFFERS);
	replacement->kept_through = kept;
	replacement->method = REPLACE_REBUILD;
	replacement_write(replacement);
	log_append_mark(registration_start_mark(change->entry.id), TIME_MIN);
	if (kept == TIME_MIN && !appends && !replacement->refresh)
		problems_clear_lasting(change->entry.id);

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
	return (change->change == QUERY_ADDS_AGGREGATES && history_is_repeatable(change, standing)) ||
		   (change->before->view->options.start_now && !change->after->view->options.start_now);
}

/* Returns why the old plan does not fit the stored state, or NULL.  A rebuild needs no state. */
const char *
replace_match_signature(const Redefinition *change, Standing *standing)
{
	standing->signature = signature_of_plan(change->before);
	return standing->rebuilding
			   ? NULL
			   : signature_match(change->entry.id, change->before, standing->signature);
}

/*
 * Keep retention from trimming the plan's streams until we commit.  From then until the
 * rebuild, replacement_needs_events does so.
 */
void
replace_hold_events(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->windows)
		consumer_lock_start(((const WindowNode *) lfirst(cell))->stream->id);
}

/*
 * Decide how the view gets to its new definition, and record that.  Call this after locking
 * the view against the worker, and before changing the view's inputs.
 */
void
view_replace_record(Redefinition *change)
{
	Standing *standing = standing_read(change);
	TimestampTz closed;
	int stale_from;
	bool can_carry;
	Oid lost;

	/* A table can be filled only as of a time since which its columns have been logged. */
	if (standing->is_new)
	{
		if (standing_widened_tables(change) != NIL)
			log_append_mark(registration_start_mark(change->entry.id), TIME_MIN);
		return;
	}

	replace_hold_events(change->after);
	change->misfit = replace_match_signature(change, standing) != NULL;

	/* This is the way out for a view whose stored state is damaged. */
	change->misfit |= standing->progress.repair && change->force;
	closed = history_closed_through(change, standing);
	lost = history_lost_stream(change, standing, closed);
	can_carry =
		change->change != QUERY_DIFFERS && !change->misfit && !OidIsValid(change->unlogged) &&
		plan_takes_state(change->before, change->after, &stale_from) &&
		(stale_from == NO_STALE_STATE || !OidIsValid(history_kept_source(change, standing)));

	if (can_carry && !standing->rebuilding && (OidIsValid(lost) || !wants_events(change, standing)))
		record_carry(change, standing, stale_from);
	else
	{
		/* Whatever an earlier statement has given up is not lost again. */
		check_rebuild(change, standing, can_carry ? InvalidOid : lost, closed);
		replace_record_rebuild(change, standing, closed);
	}
}

/*
 * For the worker, which has the view locked: the stored state does not fit the plan, so have
 * the view rebuilt under the same definition.  Nobody has asked for a rebuild, so it must
 * lose nothing.
 */
void
view_replace_misfit(const Registration *entry, const ViewPlan *plan)
{
	Redefinition change = {*entry, plan, plan, QUERY_DIFFERS, .misfit = true};
	Standing *standing = standing_read(&change);
	const char *misfit = replace_match_signature(&change, standing);
	TimestampTz closed;

	/* The catalogs have changed back. */
	if (misfit == NULL)
		return;

	replace_hold_events(plan);
	closed = history_closed_through(&change, standing);
	if (OidIsValid(history_lost_stream(&change, standing, closed)) || history_looks_up_tables(plan))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the stored state of continuous view \"%s\" does not fit its plan, and a "
					   "rebuild would lose history: %s",
					   get_rel_name(entry->relation), misfit),
				errhint("Undo the change to a function, an aggregate or a plain view that it uses, "
						"and RESUME it. To rebuild it all the same, run ALTER CONTINUOUS VIEW ... "
						"SET (force = true)."));
	replace_record_rebuild(&change, standing, closed);
	view_announce_change(&change.entry);
}

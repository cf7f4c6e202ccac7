/*
 * refresh.c
 *	  Having a view computed again, under the definition that it has.
 *
 * A refresh is a rebuild, which replace.c records and replace_apply.c carries out.  It differs
 * in that it computes every window whose events are all retained, counts the events that were
 * rejected, and writes only what differs.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "output/replace.h"
#include "support/error.h"
#include "view/refresh.h"
#include "view/standing.h"

typedef struct Refresh
{
	Redefinition change;
	Standing *standing;
	TimestampTz kept; /* the windows that end by then stay as they are; or TIME_MIN */
	const char *loss; /* why it would lose history, or NULL */
} Refresh;

typedef struct Planning
{
	ViewDef *definition;
	const ViewPlan *plan;
} Planning;

/*
 * Wait for the view's step, and keep the worker out until we commit.  The view's readers go on.
 * Lock several views in order of id.
 */
void
refresh_lock(Oid relid)
{
	LockRelationOid(relid, ShareRowExclusiveLock);
}

static void
make_plan(void *arg)
{
	Planning *planning = arg;

	planning->plan = plan_build(planning->definition, NULL);
}

/* A view's plan, or NULL if it can no longer be made */
const ViewPlan *
refresh_plan(const Registration *entry)
{
	Planning planning = {viewdef_read(entry->definition)};

	return error_catch(make_plan, &planning) == NULL ? planning.plan : NULL;
}

/* Work out what a refresh would keep and lose.  Its change must have the entry and the plans. */
static void
assess(Refresh *self)
{
	Redefinition *change = &self->change;

	Assert(CheckRelationOidLockedByMe(change->entry.relation, RowExclusiveLock, true));
	change->change = QUERY_SAME;
	change->refresh = true;
	self->standing = standing_read(change);
	self->kept = TIME_MIN;
	if (self->standing->is_new)
		return;
	replace_hold_events(change->after);
	change->misfit = replace_match_signature(change, self->standing) != NULL;
	self->kept = history_closed_through(change, self->standing);
	self->loss = history_refresh_loss(change, self->standing, self->kept);
}

/* This also makes a failed view try again. */
static void
record(Refresh *self)
{
	if (!self->standing->is_new)
		replace_record_rebuild(&self->change, self->standing, self->kept);
	view_announce_change(&self->change.entry);
}

/* Has the view's table rows of the windows that stay?  Its retention may have deleted them all. */
static bool
keeps_windows(const Refresh *self)
{
	const ViewPlan *plan = self->change.after;
	const ContinuousOptions *options = &plan->view->options;

	return self->kept != TIME_MIN &&
		   (options->retention < 0 || viewdef_appends(plan->view) ||
			time_add(self->kept, Max(options->retention, plan->grace + options->every)) >
				self->standing->progress.clock);
}

/* Will all that the view shows of the events from a time on be what its query now gives? */
static bool
is_complete(const Refresh *self, TimestampTz from)
{
	RefreshKind kind = output_refresh_kind(self->change.after);

	return self->standing->is_new || ((kind == REFRESH_RECONCILES || kind == REFRESH_CORRECTS) &&
									  (from >= self->kept || !keeps_windows(self)));
}

/*
 * The plan of a view from version 0.1 with OPTION_REVISES_SEQUENCES added, which is then stored.
 * The view keeps its plan if that option would have it refused, or follow other tables.
 */
static const ViewPlan *
revise_sequences(const Registration *entry, const ViewPlan *plan)
{
	Planning planning;

	if (plan->view->options.revises_sequences || !plan_has_sequences(plan))
		return plan;

	/* Wait for dumps, which could otherwise pair the old state with the new option. */
	LockRelationOid(entry->relation, AccessExclusiveLock);
	planning.definition = viewdef_read(entry->definition);
	planning.definition->options.revises_sequences = true;
	if (error_catch(make_plan, &planning) != NULL ||
		list_length(planning.plan->tables) != list_length(plan->tables))
		return plan;
	viewdef_set_options(entry->definition, lappend(list_copy(plan->view->stored_options),
												   makeDefElem(OPTION_REVISES_SEQUENCES,
															   (Node *) makeString("on"), -1)));
	return planning.plan;
}

/* ALTER CONTINUOUS VIEW ... REFRESH */
void
refresh_on_request(Oid relid, bool force)
{
	Refresh self = {0};

	registry_find(relid, &self.change.entry);
	self.change.before = plan_build(viewdef_read(self.change.entry.definition), NULL);
	self.change.after = revise_sequences(&self.change.entry, self.change.before);
	assess(&self);
	if (self.loss != NULL && !force)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("refreshing continuous view \"%s\" would lose history", get_rel_name(relid)),
				errdetail_internal("%s", self.loss),
				errhint("To go ahead all the same, write REFRESH FORCE."));
	record(&self);
	problems_clear_lasting(self.change.entry.id);
	if (keeps_windows(&self))
		ereport(NOTICE,
				errmsg("the older windows of continuous view \"%s\" stay as they are",
					   get_rel_name(relid)),
				errdetail("Retention has removed events of the windows that end by %s.",
						  timestamptz_to_str(self.kept)));
}

/* Returns false if a refresh would lose history, or if the view can no longer be planned. */
static bool
assess_unasked(Refresh *self, Oid relid)
{
	if (!registry_find(relid, &self->change.entry))
		elog(ERROR, "relation %u is not a continuous view", relid);
	self->change.before = self->change.after = refresh_plan(&self->change.entry);
	if (self->change.before == NULL)
		return false;
	assess(self);
	return self->loss == NULL;
}

/*
 * Have a view or a derived stream refreshed, if that loses no history and leaves nothing of its
 * old results.  Returns false, having changed nothing, if it would.
 */
bool
refresh_if_lossless(Oid relid)
{
	Refresh self = {0};

	if (!assess_unasked(&self, relid) || !is_complete(&self, TIME_MIN))
		return false;
	record(&self);
	problems_clear_lasting(self.change.entry.id);
	return true;
}

/*
 * Have a view refreshed, if that loses no history.  Unless that leaves nothing of its old results,
 * return false and record a problem, which stream.health shows until REFRESH or ACCEPT.  "detail"
 * is a sentence, and must quote no row's values.
 */
bool
refresh_or_record(Oid relid, ProblemKind kind, const char *detail)
{
	return refresh_or_record_from(relid, TIME_MIN, kind, detail);
}

/* The same, where only the events from a time on are at fault.  "from" is in the windows' time. */
bool
refresh_or_record_from(Oid relid, TimestampTz from, ProblemKind kind, const char *detail)
{
	Refresh self = {0};
	bool lossless = assess_unasked(&self, relid);

	Assert(kind < PROBLEM_FIRST_PASSING);
	if (lossless)
		record(&self);
	if (lossless && is_complete(&self, TIME_MIN))
		problems_clear_lasting(self.change.entry.id);
	if (lossless && is_complete(&self, from))
		return true;
	problem_record(self.change.entry.id, kind, detail);
	return false;
}

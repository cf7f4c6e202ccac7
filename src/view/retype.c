/*
 * retype.c
 *	  Carrying a view over a change to a type that it reads.
 *
 * As a rule there is nothing to do but load the view again: its state stays readable, and
 * view_open_store() sees that keys have to be hashed anew.  Where that will not do, the view is
 * rebuilt.  Nobody has asked for that, so the change is refused if it would lose history.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "plan/layout.h"
#include "plan/retype.h"
#include "view/refresh.h"
#include "view/retype.h"
#include "view/signature.h"
#include "view/standing.h"

static Redefinition
begin_change(const ViewPlan *before, const ViewPlan *after)
{
	Redefinition change = {.before = before, .after = after, .change = QUERY_DIFFERS};

	Assert(CheckRelationOidLockedByMe(after->view->table, AccessExclusiveLock, false));
	if (!registry_find(after->view->table, &change.entry))
		elog(ERROR, "continuous view %u is not registered", after->view->table);
	return change;
}

/* Has the view anything that was computed earlier and could still change? */
static bool
has_past(const Redefinition *change, const Standing *standing)
{
	return !standing->is_new && !standing->rebuilding &&
		   !(viewdef_appends(change->after->view) && plan_is_stateless(change->after));
}

/* Have the view rebuilt, or else return why that would lose history. */
static const char *
try_rebuild(Redefinition *change, const Standing *standing)
{
	const char *loss;

	if (refresh_if_lossless(change->entry.relation))
		return NULL;
	change->misfit = true;
	loss = history_refresh_loss(change, standing, history_closed_through(change, standing));
	if (loss == NULL)
		view_replace_record(change);
	return loss;
}

static void
rebuild(Redefinition *change, const Standing *standing, const char *reason)
{
	const char *loss = try_rebuild(change, standing);

	if (loss != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("continuous view \"%s\" would have to be rebuilt, and would lose history",
					   get_rel_name(change->entry.relation)),
				errdetail_internal("%s %s", reason, loss),
				errhint("Drop the continuous view first, and create it again afterwards."));
}

static void
load_again(Oid table)
{
	Registration entry;

	registry_find(table, &entry);
	view_announce_change(&entry);
}

/* An anonymous record names the types of its fields, and equals none that has other types. */
static bool
stores_records(const ViewPlan *plan)
{
	return list_member_oid(layout_with_parts(layout_types(plan)), RECORDOID);
}

/* Why the view cannot go on from what it has under its wider plan, or NULL */
static const char *
find_obstacle(const Redefinition *change)
{
	const ViewPlan *wide = change->after;
	const char *misfit = signature_match(change->entry.id, wide, signature_of_plan(wide));

	if (misfit != NULL)
		return psprintf("Its stored state would not fit: %s.", misfit);
	if (!plan_computes_alike(change->before, wide))
		return "With the wider type its query computes other values, as a division of sums does.";
	if (stores_records(wide) && !equal(change->before->view->query, wide->view->query))
		return "Its state holds anonymous records, which name the types of their fields.";
	return NULL;
}

/* A locked view's definition has been analyzed again, after columns that it reads were widened. */
void
view_follow_widening(const ViewPlan *narrow, const ViewPlan *wide)
{
	Redefinition change = begin_change(narrow, wide);
	const Standing *standing = standing_read(&change);
	const char *obstacle;

	if (has_past(&change, standing) && standing->progress.unconverted)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("continuous view \"%s\" has yet to convert the state of version 0.1",
					   get_rel_name(change.entry.relation)),
				errhint("Let it run first: RESUME it if need be, and call stream.sync()."));
	if (has_past(&change, standing) && (obstacle = find_obstacle(&change)) != NULL)
		rebuild(&change, standing, obstacle);
	load_again(change.entry.relation);
}

/* A label of an enum that the view rests on has been renamed. */
void
view_follow_relabeling(const ViewPlan *plan, Oid type)
{
	const Standing *standing;
	Redefinition change;

	if (!plan_reads_labels(plan, type))
		return;
	LockRelationOid(plan->view->table, AccessExclusiveLock);
	change = begin_change(plan, plan);
	if (has_past(&change, standing = standing_read(&change)))
		rebuild(&change, standing,
				"Its query turns the enum's values into text, or passes them to a function.");
	load_again(change.entry.relation);
}

/* A name that the view's stored records have has changed.  Returns false if that loses history. */
bool
view_follow_renaming(const ViewPlan *plan)
{
	const Standing *standing;
	Redefinition change;

	LockRelationOid(plan->view->table, AccessExclusiveLock);
	change = begin_change(plan, plan);
	if (has_past(&change, standing = standing_read(&change)) &&
		try_rebuild(&change, standing) != NULL)
		return false;
	load_again(change.entry.relation);
	CommandCounterIncrement();
	return true;
}

/*
 * policies.c
 *	  Noticing that row security lets a view see other rows than it did, and following that.
 *
 * The view's signature has the condition under which its rows were taken; see plan/policy.c.  Many
 * things can change that condition, and those that concern roles may be done in another database.
 * So no command refreshes the view.  The worker plans it again after any invalidation that might
 * matter, and compares.  That comes after the view's locks are taken and before its turn, so no row
 * is taken under a condition that an earlier transaction has replaced.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "log/append.h"
#include "plan/looked_up.h"
#include "plan/policy.h"
#include "storage/inputs.h"
#include "storage/replacement.h"
#include "support/invalidate.h"
#include "view/policies.h"
#include "view/refresh.h"
#include "view/replace.h"
#include "view/signature.h"

/* This counts the invalidations of roles, of functions and of the "watched" relations. */
static uint64 catalog_changes = 1;
static HTAB *watched;

static void
note_catalog_change(Datum arg, int cache, uint32 hash)
{
	catalog_changes++;
}

static void
note_relation_change(Oid relid)
{
	if (!OidIsValid(relid) || hash_search(watched, &relid, HASH_FIND, NULL) != NULL)
		catalog_changes++;
}

static void
watch(Oid relid)
{
	if (watched == NULL)
	{
		HASHCTL sizes = {.keysize = sizeof(Oid), .entrysize = sizeof(Oid)};

		watched = hash_create("stream watched relations", 64, &sizes, HASH_ELEM | HASH_BLOBS);
		invalidate_listen(note_relation_change);
		CacheRegisterSyscacheCallback(AUTHOID, note_catalog_change, 0);
		CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, note_catalog_change, 0);
		CacheRegisterSyscacheCallback(DATABASEOID, note_catalog_change, 0);
		CacheRegisterSyscacheCallback(PROCOID, note_catalog_change, 0);
	}
	hash_search(watched, &relid, HASH_ENTER, NULL);
}

static bool
has_row_security(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool enabled = HeapTupleIsValid(tuple) && ((Form_pg_class) GETSTRUCT(tuple))->relrowsecurity;

	if (HeapTupleIsValid(tuple))
		ReleaseSysCache(tuple);
	return enabled;
}

/* The layouts of the policies in a signature, as Strings */
static List *
signed_policies(List *signature)
{
	List *layouts = NIL;
	ListCell *cell;

	foreach(cell, signature)
	{
		const char *layout = ((const SignedNode *) lfirst(cell))->layout;

		if (strncmp(layout, POLICY_LAYOUT, strlen(POLICY_LAYOUT)) == 0)
			layouts = lappend(layouts, makeString(pstrdup(layout)));
	}
	return layouts;
}

static bool
differ_from_signature(const View *view, const ViewPlan *plan)
{
	return view->progress.filled && !equal(signed_policies(signature_of_plan(plan)),
										   signed_policies(signature_read(view->entry.id)));
}

/*
 * Might view_policies_have_changed() be true?  This takes no lock on the view's relations, and
 * costs next to nothing until the catalogs change.
 */
bool
view_policies_need_check(View *view)
{
	uint64 changes = catalog_changes;
	bool follows = false;
	bool policed = false;
	ListCell *cell;

	if (view->policies_checked == changes)
		return false;
	foreach(cell, view->sources)
	{
		const Registration *source = &((const Source *) lfirst(cell))->entry;

		if (source->kind == KIND_STREAM)
			continue;
		watch(source->relation);
		follows = true;
		policed |= has_row_security(source->relation);
	}
	if (policed || (follows && signed_policies(signature_read(view->entry.id)) != NIL))
		return true;
	view->policies_checked = changes;
	return false;
}

/* A function that is dropped and created again has the same layout, but another OID. */
static bool
same_conditions(const ViewPlan *a, const ViewPlan *b)
{
	ListCell *left;
	ListCell *right;

	forboth(left, a->tables, right, b->tables)
	{
		const Policy *one = ((const TableNode *) lfirst(left))->policy;
		const Policy *other = ((const TableNode *) lfirst(right))->policy;

		if (one == NULL || other == NULL
				? one != other
				: one->refused != NULL || !equal(one->condition, other->condition))
			return false;
	}
	return true;
}

/*
 * Does a locked view need view_policies_follow()?  Raises an error if it has a policy that cannot
 * be followed.
 */
bool
view_policies_have_changed(View *view)
{
	uint64 changes = catalog_changes;
	const ViewDef *definition;
	const ViewPlan *plan;
	bool changed;
	ListCell *cell;

	view->policies_due = false;
	if (!view_policies_need_check(view))
		return false;

	view_running = view;
	watch(view->entry.definition);
	definition = viewdef_read(view->entry.definition);
	view_enter_unloaded(view, definition);
	plan = plan_build(definition, NULL);
	foreach(cell, plan->views)
		watch(lfirst_oid(cell));
	policy_check_followed(plan);
	changed = differ_from_signature(view, plan) || view_policies_lack_columns(view, plan);
	view_leave(view);

	if (view->loaded.dataflow != NULL &&
		(changed || !same_conditions(plan, view->loaded.dataflow->plan)))
		view_unload(view);
	if (!changed)
		view->policies_checked = changes;
	return changed;
}

/* Does a policy read a column that is not captured for the view, of a table that is? */
bool
view_policies_lack_columns(const View *view, const ViewPlan *plan)
{
	Registration source;
	ListCell *cell;

	foreach(cell, plan->tables)
	{
		const TableNode *table = lfirst(cell);
		TupleDesc columns = table->node.columns;
		List *inputs;

		if (table->policy == NULL || !registry_find(table->relid, &source))
			continue;
		inputs = inputs_of_view(view->entry.id, SnapshotSelf);
		for (int i = 0; inputs_find(inputs, source.id, NULL) != NULL && i < columns->natts; i++)
			if (inputs_find(inputs, source.id, NameStr(TupleDescAttr(columns, i)->attname)) == NULL)
				return true;
	}
	return false;
}

/* A followed table may be looked up as well. */
static List *
columns_needed(const ViewPlan *plan, Oid table)
{
	List *names = plan_followed_columns(plan, table);
	ListCell *cell;

	foreach(cell, plan->view->options.lookup_current ? NIL : looked_up_relations(plan))
	{
		const LookedUp *lookup = lfirst(cell);

		if (lookup->relid == table && lookup->obstacle == NULL)
			names = list_concat_unique(names, lookup->columns);
	}
	return names;
}

static void
refuse_loss(const View *view)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("row security has changed for continuous view \"%s\", and a refresh would lose "
				   "history",
				   get_rel_name(view->entry.relation)),
			errhint("Undo the change and RESUME the view, or run ALTER CONTINUOUS VIEW ... REFRESH "
					"FORCE."));
}

/*
 * Have the view filled as of now, and not where it stands.  The changes in between may lack
 * columns, and may have rows that the old policies hid and that are gone by now.
 */
static void
fill_from_now(const View *view)
{
	Replacement replacement = replacement_read(view->entry.id, SnapshotSelf);
	Registration entry;

	if (replacement.method == REPLACE_REBUILD)
	{
		if (view->entry.appends && !replacement.refresh)
			refuse_loss(view);
		replacement.at_mark = true;
		replacement_write(&replacement);
	}
	log_append_mark(registration_start_mark(view->entry.id), TIME_MIN);
	registry_find_id(view->entry.id, SnapshotSelf, &entry);
	view_announce_change(&entry);
}

/*
 * If the policies are why a locked view does not fit its plan, have it refreshed and return true.
 * Raises an error if that would lose history.
 */
bool
view_policies_follow(const View *view, const ViewPlan *plan)
{
	ListCell *cell;

	Assert(view_is_entered(view));
	if (!differ_from_signature(view, plan) && !view_policies_lack_columns(view, plan))
		return false;
	plan_check_privileges(plan);
	if (view->progress.filled && !refresh_if_lossless(view->entry.relation))
		refuse_loss(view);
	foreach(cell, plan->tables)
	{
		Oid table = ((const TableNode *) lfirst(cell))->relid;

		capture_set_columns(view->entry.id, table, columns_needed(plan, table));
	}
	fill_from_now(view);
	return true;
}

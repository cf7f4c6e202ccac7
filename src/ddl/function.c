/*
 * function.c
 *	  Following changes to the functions and aggregates that views call.
 *
 * A view would otherwise go on with the old definition's results for its rows so far, and the new
 * one's for the rest.  So the command that makes the change also has the view refreshed, or records
 * a problem.  Nothing about a function is stored, so a restore has nothing to take for a change.
 *
 * pg_depend does not tell what a function with a string for its body calls.  There, any name that a
 * parenthesis follows counts as a call of all the functions that the name could mean.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/xact.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/value.h"
#include "parser/scansup.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "catalog/dependencies.h"
#include "catalog/ready.h"
#include "catalog/viewdef.h"
#include "ddl/function.h"
#include "storage/registry.h"
#include "storage/tables.h"
#include "view/refresh.h"

typedef struct FunctionChange
{
	Oid function;
	List *meaning; /* before the command */
} FunctionChange;

/* A text column of a syscache tuple, or "" */
static char *
text_of(int cache, HeapTuple tuple, AttrNumber column)
{
	bool isnull;
	Datum value = SysCacheGetAttr(cache, tuple, column, &isnull);

	return isnull ? "" : TextDatumGetCString(value);
}

static Node *
tree_of(HeapTuple function, AttrNumber column)
{
	char *tree = text_of(PROCOID, function, column);

	return tree[0] != '\0' ? stringToNode(tree) : NULL;
}

/* A function's SET clauses, as DefElems */
static List *
settings_of(HeapTuple function)
{
	bool isnull;
	Datum value = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proconfig, &isnull);

	return isnull ? NIL : untransformRelOptions(value);
}

static List *
meaning_of_aggregate(Oid function)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));
	Form_pg_aggregate form;
	List *meaning;

	if (!HeapTupleIsValid(tuple))
		return NIL;
	form = (Form_pg_aggregate) GETSTRUCT(tuple);
	meaning =
		list_make4(list_make5_oid(form->aggtransfn, form->aggfinalfn, form->aggcombinefn,
								  form->aggserialfn, form->aggdeserialfn),
				   list_make5_oid(form->aggmtransfn, form->aggminvtransfn, form->aggmfinalfn,
								  form->aggtranstype, form->aggmtranstype),
				   list_make2(makeString(text_of(AGGFNOID, tuple, Anum_pg_aggregate_agginitval)),
							  makeString(text_of(AGGFNOID, tuple, Anum_pg_aggregate_aggminitval))),
				   list_make2_int(heap_attisnull(tuple, Anum_pg_aggregate_agginitval, NULL),
								  heap_attisnull(tuple, Anum_pg_aggregate_aggminitval, NULL)));
	ReleaseSysCache(tuple);
	return meaning;
}

/*
 * All that a function's results rest on, for equal(); NIL if there is no such function.  What only
 * advises the planner, such as COST or PARALLEL, is left out.
 */
static List *
meaning_of(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	List *meaning;

	if (!HeapTupleIsValid(tuple))
		return NIL;
	form = (Form_pg_proc) GETSTRUCT(tuple);
	meaning = list_make5(makeString(text_of(PROCOID, tuple, Anum_pg_proc_prosrc)),
						 makeString(text_of(PROCOID, tuple, Anum_pg_proc_probin)),
						 tree_of(tuple, Anum_pg_proc_prosqlbody),
						 tree_of(tuple, Anum_pg_proc_proargdefaults), settings_of(tuple));
	meaning = lappend(meaning, list_make3_oid(form->prolang, form->proisstrict,
											  form->prosecdef ? form->proowner : InvalidOid));
	ReleaseSysCache(tuple);
	return lappend(meaning, meaning_of_aggregate(function));
}

/*
 * For the object access hook, where the catalogs still show a function as it was.  A new function
 * is not there yet.
 */
void
function_note_change(Oid function, List **changes)
{
	FunctionChange change = {function, meaning_of(function)};

	if (change.meaning != NIL)
		*changes = lappend(*changes, memcpy(palloc(sizeof(change)), &change, sizeof(change)));
}

/* Is a schema among those that a search_path names? */
static bool
is_in_path(const char *schema, DefElem *path, Oid user)
{
	List *names;
	ListCell *cell;

	if (path == NULL || !SplitIdentifierString(pstrdup(defGetString(path)), ',', &names))
		return false;
	foreach(cell, names)
		if (strcmp(schema, strcmp(lfirst(cell), "$user") == 0 ? GetUserNameFromId(user, false)
															  : lfirst(cell)) == 0)
			return true;
	return false;
}

/* Add the users' functions that a name, which may be qualified and quoted, could mean. */
static void
add_named(List **dependencies, char *text, DefElem *path, const ViewDef *view)
{
	CatCList *candidates;
	List *names;

	if (!SplitIdentifierString(text, '.', &names) || names == NIL)
		return;
	candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(llast(names)));
	for (int i = 0; i < candidates->n_members; i++)
	{
		Form_pg_proc form = (Form_pg_proc) GETSTRUCT(&candidates->members[i]->tuple);
		const char *schema = get_namespace_name(form->pronamespace);

		if (form->oid < FirstNormalObjectId || schema == NULL)
			continue;
		if (list_length(names) > 1 ? strcmp(schema, list_nth(names, list_length(names) - 2)) == 0
								   : view == NULL || is_in_path(schema, path, view->owner))
			dependencies_add(dependencies, ProcedureRelationId, form->oid);
	}
	ReleaseSysCacheList(candidates);
}

static bool
is_name_part(char c)
{
	return isalnum((unsigned char) c) || IS_HIGHBIT_SET(c) || c == '_' || c == '$' || c == '.' ||
		   c == '"';
}

/* Add the functions that the text of a function's body seems to call, when a view calls it. */
static void
add_called_by_text(List **dependencies, Oid function, const ViewDef *view)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	const char *body;
	DefElem *path;

	if (!HeapTupleIsValid(tuple))
		return;
	body = text_of(PROCOID, tuple, Anum_pg_proc_prosrc);
	if ((path = options_find(settings_of(tuple), "search_path")) == NULL && view != NULL)
		path = options_find(view->settings, "search_path");
	ReleaseSysCache(tuple);
	for (const char *at = body; (at = strchr(at, '(')) != NULL; at++)
	{
		const char *end = at;
		const char *start;

		while (end > body && scanner_isspace(end[-1]))
			end--;
		for (start = end; start > body && is_name_part(start[-1]);)
			start--;
		add_named(dependencies, pnstrdup(start, end - start), path, view);
	}
}

/*
 * The functions and aggregates that a view calls, directly or not.  If "view" is NULL, the
 * search_path is taken to have every schema, and this waits for no lock.
 */
static List *
functions_called(Oid definition, const ViewDef *view)
{
	List *dependencies = dependencies_of(definition);
	List *functions = NIL;

	for (int i = 0; i < list_length(dependencies); i++)
	{
		const Dependency *dependency = list_nth(dependencies, i);

		if (dependency->class != ProcedureRelationId || dependency->object < FirstNormalObjectId)
			continue;
		functions = lappend_oid(functions, dependency->object);
		add_called_by_text(&dependencies, dependency->object, view);
	}
	return functions;
}

/* Reading a definition locks the view's sources, so do that only if it may call the function. */
static bool
calls(Oid definition, Oid function)
{
	if (!list_member_oid(functions_called(definition, NULL), function))
		return false;
	if (dependencies_include(dependencies_of(definition), ProcedureRelationId, function))
		return true;
	LockRelationOid(definition, AccessShareLock);
	return get_rel_name(definition) != NULL &&
		   list_member_oid(functions_called(definition, viewdef_read(definition)), function);
}

/*
 * Keep the functions that a new definition calls as they are until we commit.  A command that
 * changed one meanwhile would not see the view.
 */
void
function_lock_called(Oid definition)
{
	ListCell *cell;

	foreach(cell, functions_called(definition, NULL))
		LockDatabaseObject(ProcedureRelationId, lfirst_oid(cell), 0, AccessShareLock);
}

static void
follow_in_view(Oid relid, Oid function)
{
	const char *name = format_procedure(function);

	if (!tables_up_to_date())
		ereport(WARNING,
				errmsg("continuous view \"%s\" keeps results of the old definition of %s",
					   get_rel_name(relid), name),
				errhint("Run " UPDATE_COMMAND ", and then ALTER CONTINUOUS VIEW ... REFRESH."));
	else if (refresh_or_record(relid, PROBLEM_FUNCTION,
							   psprintf("It holds results of an earlier definition of %s.",
										format_procedure_qualified(function))))
		ereport(NOTICE, errmsg("continuous view \"%s\" will be refreshed, because it calls %s",
							   get_rel_name(relid), name));
	else
		ereport(
			NOTICE,
			errmsg("continuous view \"%s\" keeps results of the old definition of %s",
				   get_rel_name(relid), name),
			errdetail("They cannot all be computed again without losing history."),
			errhint(
				"stream.health shows this until you run ALTER CONTINUOUS VIEW ... REFRESH [FORCE], or ACCEPT."));
}

static void
follow_function(Oid function)
{
	List *views = NIL;
	ListCell *cell;

	/* Wait for the commands that are creating views on it. */
	LockDatabaseObject(ProcedureRelationId, function, 0, AccessExclusiveLock);
	foreach(cell, registry_list(SnapshotSelf))
	{
		const Registration *entry = lfirst(cell);

		if (!registration_is_view(entry) || !calls(entry->definition, function))
			continue;
		refresh_lock(entry->relation);
		if (registry_find(entry->relation, &(Registration){0}))
			views = lappend_oid(views, entry->relation);
	}

	/* Ids are random, so give the notices in the order of creation. */
	list_sort(views, list_oid_cmp);
	foreach(cell, views)
		follow_in_view(lfirst_oid(cell), function);
}

/* After a command: see to the views that call the functions whose meaning it has changed. */
void
function_follow_changes(List *changes)
{
	ListCell *cell;

	if (changes == NIL || !ready_is_set() || registry_list(SnapshotSelf) == NIL ||
		(creating_extension && CurrentExtensionObject == tables_extension()))
		return;
	CommandCounterIncrement();
	foreach(cell, changes)
	{
		const FunctionChange *change = lfirst(cell);

		if (!equal(change->meaning, meaning_of(change->function)))
			follow_function(change->function);
	}
}

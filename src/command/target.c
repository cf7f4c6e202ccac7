/*
 * target.c
 *	  Finding and naming the stream or continuous view that a statement acts on.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/tablecmds.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "command/target.h"

const char *
target_noun(bool view)
{
	return view ? "continuous view" : "stream";
}

static const char *
hint_for_ordinary(Oid relid, bool view)
{
	return view && get_rel_relkind(relid) == RELKIND_MATVIEW
			   ? "It is a materialized view. To replace it, write CREATE CONTINUOUS VIEW new_name AS its query. Then drop the old view, and rename the new one."
			   : "Use the ordinary SQL command for it.";
}

/*
 * Find and lock a stream, or else a continuous view, that the user owns.  With derived_too, a
 * derived stream is accepted as a view.  Returns false only if missing_ok.
 */
bool
target_find_owned(const RangeVar *name, bool view, bool derived_too, LOCKMODE mode, bool missing_ok,
				  Registration *entry)
{
	Oid relid =
		RangeVarGetRelidExtended(name, mode, RVR_MISSING_OK, RangeVarCallbackOwnsRelation, NULL);
	bool ours;

	if (!OidIsValid(relid) && missing_ok)
	{
		ereport(NOTICE,
				errmsg("%s \"%s\" does not exist, skipping", target_noun(view), name->relname));
		return false;
	}
	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("%s \"%s\" does not exist", target_noun(view), name->relname),
				errhint("%s lists those that do.", view ? "stream.views" : "stream.streams"));

	ours = registry_find(relid, entry) && entry->relation == relid && entry->kind != KIND_TABLE;
	if (!ours ||
		((entry->kind == KIND_VIEW) != view && !(derived_too && registration_is_view(entry))))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a %s", name->relname, target_noun(view)),
				ours ? errhint("It is a %s.", target_noun(!view))
					 : errhint("%s", hint_for_ordinary(relid, view)));
	return true;
}

RangeVar *
target_name(Oid relid)
{
	return makeRangeVar(get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid), -1);
}

/*
 * Fill in the schema of a new object's name.  Returns true if the object exists and IF NOT EXISTS
 * applies.
 */
bool
target_skips_existing(RangeVar *name, bool if_not_exists, const Statement *statement)
{
	ParseCallbackState position;
	Oid existing;

	setup_parser_errposition_callback(&position, statement->pstate, name->location);
	name->schemaname =
		get_namespace_name(RangeVarGetAndCheckCreationNamespace(name, NoLock, &existing));
	if (name->relpersistence != RELPERSISTENCE_PERMANENT)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("streams and continuous views cannot be temporary"),
				errhint("Create it in an ordinary schema."));
	if (OidIsValid(existing) && !if_not_exists)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("relation \"%s\" already exists", name->relname),
				errhint("Drop it first, or use IF NOT EXISTS."));
	cancel_parser_errposition_callback(&position);

	if (OidIsValid(existing))
		ereport(NOTICE, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("relation \"%s\" already exists, skipping", name->relname));
	return OidIsValid(existing);
}

/*
 * refresh.c
 *	  Having a view computed again, under the definition that it has.
 */
#include "postgres.h"

#include "storage/lmgr.h"

#include "support/role.h"
#include "view/refresh.h"
#include "view/standing.h"

/*
 * Wait for the view's step, and keep the worker out until we commit.  The view's readers go on.
 * Lock several views in order of id.
 */
void
refresh_lock(Oid relid)
{
	LockRelationOid(relid, ShareRowExclusiveLock);
}

/*
 * Have a view or a derived stream refreshed, if that loses no history and leaves nothing of its
 * old results.  Returns false, having changed nothing, if it would.
 */
bool
refresh_if_lossless(Oid relid)
{
	Registration entry;
	const ViewDef *definition;
	RoleSwitch outside;
	bool done;

	Assert(CheckRelationOidLockedByMe(relid, RowExclusiveLock, true));
	if (!registry_find(relid, &entry))
		return true;
	definition = viewdef_read(entry.definition);
	outside = role_enter(definition->owner, definition->settings);
	done = view_replace_if_lossless(&entry, plan_build(definition, NULL));
	role_leave(outside);
	return done;
}

/*
 * Like refresh_if_lossless, but a view that is not refreshed gets a problem, which stream.health
 * shows until REFRESH or ACCEPT.  "detail" is a sentence, and must quote no row's values.
 */
bool
refresh_or_record(Oid relid, ProblemKind kind, const char *detail)
{
	Registration entry;

	Assert(kind < PROBLEM_FIRST_PASSING);
	if (refresh_if_lossless(relid))
		return true;
	registry_find(relid, &entry);
	problem_record(entry.id, kind, detail);
	return false;
}

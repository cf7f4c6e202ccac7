/*
 * role.c
 *	  Running code as another role, and testing the current role's rights to a relation.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "support/role.h"

/* InvalidOid if the relation is gone.  This takes no lock. */
Oid
role_owner_of(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

static void
set_for_now(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

/*
 * Until role_leave, run as a role, in a security-restricted operation and under
 * some settings, which are DefElems.  A worker has no session of its own to speak
 * of, so there the role is the session's user too: a policy may test session_user.
 */
RoleSwitch
role_enter(Oid role, List *settings)
{
	RoleSwitch outside = {.guc_level = NewGUCNestLevel()};
	ListCell *cell;

	GetUserIdAndSecContext(&outside.user, &outside.security);
	if (MyBackendType == B_BG_WORKER && outside.security == 0 && role != GetSessionUserId())
		set_for_now("session_authorization", GetUserNameFromId(role, false));
	SetUserIdAndSecContext(role, outside.security | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);

	foreach(cell, settings)
	{
		DefElem *setting = lfirst_node(DefElem, cell);
		const char *value = defGetString(setting);

		if (strcmp(value, GetConfigOption(setting->defname, false, true)) != 0)
			set_for_now(setting->defname, value);
	}
	return outside;
}

/*
 * Like role_enter(), for a command of our own, which the caller's search_path and default storage
 * must not affect.
 */
RoleSwitch
role_enter_safely(Oid role)
{
	return role_enter(
		role,
		list_make3(makeDefElem("search_path", (Node *) makeString("pg_catalog, pg_temp"), -1),
				   makeDefElem("default_table_access_method", (Node *) makeString("heap"), -1),
				   makeDefElem("default_tablespace", (Node *) makeString(""), -1)));
}

/*
 * Undo role_enter().  The user is restored first, because session_authorization cannot change in a
 * restricted operation.
 */
void
role_leave(RoleSwitch outside)
{
	SetUserIdAndSecContext(outside.user, outside.security);
	AtEOXact_GUC(false, outside.guc_level);
}

/* May the current user read a relation?  False if the relation is gone. */
bool
role_may_read(Oid relid)
{
	return pg_class_aclcheck_ext(relid, GetUserId(), ACL_SELECT, &(bool){false}) == ACLCHECK_OK;
}

/* May the current user see a relation's rows of the status views?  pg_monitor sees them all. */
bool
role_may_watch(Oid relid)
{
	return role_may_read(relid) || (has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) &&
									SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)));
}

/* Has the current user the privileges of a relation's owner?  False if the relation is gone. */
bool
role_acts_as_owner(Oid relid)
{
	Oid owner = role_owner_of(relid);

	return OidIsValid(owner) && has_privs_of_role(GetUserId(), owner);
}

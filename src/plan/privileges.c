/*
 * privileges.c
 *	  Whether the current user may run a view's plan.
 *
 * The executor checks the relations that are looked up, and the functions of
 * expressions as they are prepared.  Windows, followed tables and aggregates never
 * meet it, so they are checked here, at each step.  ExecCheckPermissions cannot
 * serve: it calls a hook that other extensions expect only within a statement.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "parser/parse_relation.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "compat.h"
#include "plan/nodetype.h"
#include "plan/plan.h"

/* The rules are those of SELECT.  A query that names no column, as count(*) does, needs any. */
static bool
may_select(Oid relid, Oid user, const Bitmapset *columns)
{
	if (pg_class_aclcheck(relid, user, ACL_SELECT) == ACLCHECK_OK)
		return true;
	for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
	{
		AttrNumber attnum = (AttrNumber) (member + FirstLowInvalidHeapAttributeNumber);

		if ((attnum == InvalidAttrNumber
				 ? pg_attribute_aclcheck_all(relid, user, ACL_SELECT, ACLMASK_ALL)
				 : pg_attribute_aclcheck(relid, attnum, user, ACL_SELECT)) != ACLCHECK_OK)
			return false;
	}
	return pg_attribute_aclcheck_all(relid, user, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
}

static bool
is_followed(const ViewPlan *plan, Oid relid)
{
	ListCell *cell;

	foreach(cell, plan->tables)
		if (((const TableNode *) lfirst(cell))->relid == relid)
			return true;
	return false;
}

/* Within a plain view, checkAsUser is its owner, unless it is a security_invoker view. */
static void
check_relation(const ViewPlan *plan, const CompatPermissions *needed)
{
	Oid user = OidIsValid(needed->checkAsUser) ? needed->checkAsUser : GetUserId();
	Oid relid = needed->relid;

	if (!(needed->requiredPerms & ACL_SELECT))
		return;
	if (!may_select(relid, user, needed->selectedCols))
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relid)),
					   get_rel_name(relid));

	/* The log has every row's changes, whatever the policies say. */
	if (is_followed(plan, relid) && check_enable_rls(relid, user, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot follow \"%s\", whose row security applies to role \"%s\"",
					   get_rel_name(relid), GetUserNameFromId(user, false)),
				errhint("Give the continuous view an owner who bypasses the policies, or read a "
						"source that has none."));
}

static void
check_aggregate(const AggregateItem *item)
{
	Oid aggregate = item->plan.aggref->aggfnoid;

	if (!compat_may_execute(aggregate))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_AGGREGATE, get_func_name(aggregate));
}

void
plan_check_privileges(const ViewPlan *plan)
{
	ListCell *outer;
	ListCell *cell;

	foreach(outer, plan->queries)
		foreach(cell, compat_permissions_in(lfirst_node(Query, outer)))
			check_relation(plan, lfirst(cell));
	foreach(outer, plan->nodes)
		foreach(cell, node_aggregates(lfirst(outer)))
			check_aggregate(lfirst(cell));
}

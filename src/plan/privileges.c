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

#include "compat.h"
#include "plan/nodetype.h"
#include "plan/policy.h"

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

/* Within a plain view, checkAsUser is its owner, unless it is a security_invoker view. */
static void
check_relation(const CompatPermissions *needed)
{
	Oid user = OidIsValid(needed->checkAsUser) ? needed->checkAsUser : GetUserId();
	Oid relid = needed->relid;

	if (!(needed->requiredPerms & ACL_SELECT))
		return;
	if (!may_select(relid, user, needed->selectedCols))
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relid)),
					   get_rel_name(relid));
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
			check_relation(lfirst(cell));
	foreach(outer, plan->nodes)
		foreach(cell, node_aggregates(lfirst(outer)))
			check_aggregate(lfirst(cell));
	policy_check_followed(plan);
}

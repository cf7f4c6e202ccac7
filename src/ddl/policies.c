/*
 * policies.c
 *	  Waking the workers after a command that may change what row security lets a view see.
 *
 * A worker finds such a change by itself, in its next round; see view/policies.c.  But with no
 * events coming, that round may be far off.
 */
#include "postgres.h"

#include "nodes/parsenodes.h"

#include "catalog/options.h"
#include "catalog/ready.h"
#include "ddl/policies.h"
#include "wakeup/wakeup.h"

/* Can a command change which roles a role belongs to, or whether it bypasses row security? */
static bool
changes_roles(const Node *command)
{
	static const char *const names[] = {"superuser",   "bypassrls",	   "inherit",
										"rolemembers", "adminmembers", "addroleto"};
	List *options = IsA(command, CreateRoleStmt)  ? ((const CreateRoleStmt *) command)->options
					: IsA(command, AlterRoleStmt) ? ((const AlterRoleStmt *) command)->options
												  : NIL;

	for (size_t i = 0; i < lengthof(names); i++)
		if (options_find(options, names[i]) != NULL)
			return true;
	return IsA(command, GrantRoleStmt) || IsA(command, DropRoleStmt) ||
		   (IsA(command, RenameStmt) && ((const RenameStmt *) command)->renameType == OBJECT_ROLE);
}

static bool
may_change_policies(const Node *command)
{
	switch (nodeTag(command))
	{
		case T_DropStmt:
			return ((const DropStmt *) command)->removeType == OBJECT_POLICY ||
				   ((const DropStmt *) command)->behavior == DROP_CASCADE;
		case T_AlterFunctionStmt:
		case T_AlterPolicyStmt:
		case T_AlterTableStmt:
		case T_CreateFunctionStmt:
		case T_CreatePolicyStmt:
		case T_DropOwnedStmt:
		case T_ReassignOwnedStmt:
			return true;
		default:
			return false;
	}
}

/* After a command has run.  Roles are shared by all databases. */
void
ddl_announce_policies(const Node *command)
{
	if (changes_roles(command))
		wakeup_at_commit(WAKEUP_DATABASES);
	else if (may_change_policies(command) && ready_is_set())
		wakeup_at_commit(WAKEUP_EVENTS);
}

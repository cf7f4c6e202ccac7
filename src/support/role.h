/*
 * role.h
 *	  Running code as another role, and testing the current role's rights to a relation.
 */
#ifndef STREAM_SUPPORT_ROLE_H
#define STREAM_SUPPORT_ROLE_H

#include "nodes/pg_list.h"

/* What role_leave restores; an abort does so by itself. */
typedef struct RoleSwitch
{
	Oid user;
	int security;
	int guc_level;
} RoleSwitch;

extern Oid role_owner_of(Oid relid);
extern bool role_may_read(Oid relid);
extern bool role_may_watch(Oid relid);
extern bool role_acts_as_owner(Oid relid);
extern RoleSwitch role_enter(Oid role, List *settings);
extern RoleSwitch role_enter_safely(Oid role);
extern void role_leave(RoleSwitch outside);

#endif

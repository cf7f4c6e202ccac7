/*
 * role.h
 *	  Running code as another role.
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
extern RoleSwitch role_enter(Oid role, List *settings);
extern RoleSwitch role_enter_safely(Oid role);
extern void role_leave(RoleSwitch outside);

#endif

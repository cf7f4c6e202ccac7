/*
 * policy.h
 *	  Row security on the tables that a view follows or looks up.
 */
#ifndef STREAM_PLAN_POLICY_H
#define STREAM_PLAN_POLICY_H

#include "plan/plan.h"

/* What row security lets a view's owner see of a followed table */
typedef struct Policy
{
	Expr *condition; /* immutable; its Vars are the table's own columns */

	/* If a policy cannot be followed, its name and what it uses.  The condition is then false. */
	const char *refused;
	const char *fault;
} Policy;

/* How the layout of a table that has a Policy begins.  Signatures store this. */
#define POLICY_LAYOUT "row security"

/* policy.c */
extern const Policy *policy_read(Oid relid, int rtindex, Oid checked_as, Oid owner);
extern void policy_check_followed(const ViewPlan *plan);
extern void policy_check_looked_up(Query *rewritten);

/* policy_roles.c */
extern bool policy_is_role_test(Oid function);
extern Node *policy_resolve_role_test(const FuncExpr *call, Oid owner, const char **fault);

/* policy_layout.c */
extern char *policy_layout(const ViewPlan *plan, const TableNode *table);

#endif

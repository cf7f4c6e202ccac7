/*
 * policy.c
 *	  Row security on the tables that a view follows or looks up.
 *
 * The log has every change of a followed table, so the plan filters them.  A row must get the same
 * verdict when it leaves as when it came, or the view would take back a row that it never had.  So
 * the policies become one immutable condition, in which current_user and pg_has_role() are replaced
 * by what they give now.  If that condition changes, view/policies.c has the view refreshed.
 *
 * A policy that cannot be made immutable is not refused here but by policy_check_followed(), since
 * a view that has failed on account of one must still be planned in order to be replaced.
 *
 * A lookup is run by PostgreSQL's executor, which applies the policies itself.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rowsecurity.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "plan/layout.h"
#include "plan/policy.h"

typedef struct Reading
{
	Relation table;
	int rtindex;
	Oid checked_as; /* decides which policies apply: the owner of a plain view, or else "owner" */
	Oid owner;		/* current_user */
	const char *fault;
	Policy *policy;
} Reading;

static Node *
spell_row(const Reading *reading, const Var *whole)
{
	TupleDesc columns = RelationGetDescr(reading->table);
	RowExpr *row = makeNode(RowExpr);

	row->row_typeid = whole->vartype;
	row->row_format = COERCE_IMPLICIT_CAST;
	row->location = -1;
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		row->args = lappend(row->args, column->attisdropped
										   ? (Node *) makeNullConst(INT4OID, -1, InvalidOid)
										   : (Node *) makeVar(reading->rtindex, column->attnum,
															  column->atttypid, column->atttypmod,
															  column->attcollation, 0));
	}
	return (Node *) row;
}

static Node *
resolve_column(Reading *reading, const Var *var)
{
	if (var->varattno == InvalidAttrNumber)
		return spell_row(reading, var);
	if (var->varattno < 0)
		reading->fault = "a system column";
	return (Node *) makeVar(reading->rtindex, var->varattno, var->vartype, var->vartypmod,
							var->varcollid, 0);
}

static bool
is_current_user(const Node *node)
{
	const SQLValueFunction *keyword = (const SQLValueFunction *) node;

	if (IsA(node, FuncExpr))
		return ((const FuncExpr *) node)->funcid == F_CURRENT_USER;
	return IsA(node, SQLValueFunction) &&
		   (keyword->op == SVFOP_CURRENT_USER || keyword->op == SVFOP_CURRENT_ROLE ||
			keyword->op == SVFOP_USER);
}

static bool
find_mutable(Oid function, void *fault)
{
	if (func_volatile(function) == PROVOLATILE_IMMUTABLE)
		return false;
	*(const char **) fault =
		psprintf("function %s(), which is not immutable", get_func_name(function));
	return true;
}

/* Copy a policy's expression as an immutable one, or set reading->fault. */
static Node *
resolve(Node *node, Reading *reading)
{
	if (node == NULL || reading->fault != NULL)
		return node;
	if (IsA(node, Var))
		return resolve_column(reading, (Var *) node);
	if (is_current_user(node))
		return (Node *) makeConst(
			NAMEOID, -1, exprCollation(node), NAMEDATALEN,
			DirectFunctionCall1(namein, CStringGetDatum(GetUserNameFromId(reading->owner, false))),
			false, false);

	if (IsA(node, SubLink))
		reading->fault = "a subquery";
	else if (IsA(node, CoerceToDomain))
		reading->fault = "a cast to a domain";
	else if (IsA(node, SQLValueFunction))
		reading->fault = "a value of the session or the current time";
	else
		node = expression_tree_mutator(node, resolve, reading);
	if (reading->fault != NULL)
		return node;

	if (IsA(node, FuncExpr) && policy_is_role_test(((FuncExpr *) node)->funcid))
		return policy_resolve_role_test((FuncExpr *) node, reading->owner, &reading->fault);
	if (!check_functions_in_node(node, find_mutable, &reading->fault) && IsA(node, XmlExpr))
		reading->fault = "an XML expression";
	return node;
}

static bool
applies_to_select(const RowSecurityPolicy *policy, Oid user)
{
	const Oid *roles = (const Oid *) ARR_DATA_PTR(policy->roles);

	if (policy->qual == NULL || (policy->polcmd != '*' && policy->polcmd != ACL_SELECT_CHR))
		return false;
	for (int i = 0; i < ARR_DIMS(policy->roles)[0]; i++)
		if (roles[i] == ACL_ID_PUBLIC || has_privs_of_role(user, roles[i]))
			return true;
	return false;
}

static int
by_name(const ListCell *left, const ListCell *right)
{
	return strcmp(((const RowSecurityPolicy *) lfirst(left))->policy_name,
				  ((const RowSecurityPolicy *) lfirst(right))->policy_name);
}

/* Copies of the policies of one kind that apply.  A catalog lookup may replace the relcache's. */
static List *
find_policies(const Reading *reading, bool permissive)
{
	row_security_policy_hook_type hook =
		permissive ? row_security_policy_hook_permissive : row_security_policy_hook_restrictive;
	List *all = hook != NULL ? list_copy(hook(CMD_SELECT, reading->table)) : NIL;
	List *found = NIL;
	ListCell *cell;

	foreach(cell, reading->table->rd_rsdesc != NULL ? reading->table->rd_rsdesc->policies : NIL)
	{
		const RowSecurityPolicy *policy = lfirst(cell);
		RowSecurityPolicy copy = {.policy_name = pstrdup(policy->policy_name),
								  .polcmd = policy->polcmd,
								  .roles = DatumGetArrayTypePCopy(PointerGetDatum(policy->roles)),
								  .qual = copyObject(policy->qual)};

		if (policy->permissive == permissive)
			all = lappend(all, memcpy(palloc(sizeof(copy)), &copy, sizeof(copy)));
	}
	foreach(cell, all)
		if (applies_to_select(lfirst(cell), reading->checked_as))
			found = lappend(found, lfirst(cell));
	list_sort(found, by_name);
	return found;
}

static List *
resolve_policies(Reading *reading, List *policies)
{
	List *conditions = NIL;
	ListCell *cell;

	foreach(cell, policies)
	{
		const RowSecurityPolicy *policy = lfirst(cell);

		conditions = lappend(conditions, resolve((Node *) policy->qual, reading));
		if (reading->fault != NULL && reading->policy->refused == NULL)
			reading->policy->refused = policy->policy_name;
	}
	return conditions;
}

/* A row must pass any of the permissive policies, and all of the restrictive ones. */
static Expr *
combine_policies(Reading *reading)
{
	List *permissive = resolve_policies(reading, find_policies(reading, true));
	List *all = permissive != NIL ? resolve_policies(reading, find_policies(reading, false)) : NIL;

	if (permissive == NIL || reading->fault != NULL)
		return (Expr *) makeBoolConst(false, false);
	if (!list_member(permissive, makeBoolConst(true, false)))
		all = lappend(all, list_length(permissive) > 1 ? make_orclause(permissive)
													   : linitial(permissive));
	return all != NIL ? make_ands_explicit(all) : NULL;
}

/*
 * What a view's owner may see of a locked table, which is read with the rights of "checked_as".
 * The Vars get the number "rtindex".  Returns NULL if that is every row.
 *
 * get_row_security_policies() cannot serve: it raises an error if row_security is off, as it is
 * during a restore.
 */
const Policy *
policy_read(Oid relid, int rtindex, Oid checked_as, Oid owner)
{
	Reading reading = {NULL, rtindex, OidIsValid(checked_as) ? checked_as : owner, owner};

	if (check_enable_rls(relid, reading.checked_as, true) != RLS_ENABLED)
		return NULL;
	reading.table = table_open(relid, AccessShareLock);
	reading.policy = palloc0(sizeof(Policy));
	reading.policy->condition = combine_policies(&reading);
	reading.policy->fault = reading.fault;
	table_close(reading.table, NoLock);
	return reading.policy->condition != NULL ? reading.policy : NULL;
}

void
policy_check_followed(const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->tables)
	{
		const TableNode *table = lfirst(cell);

		if (table->policy != NULL && table->policy->refused != NULL)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot follow \"%s\", whose policy \"%s\" uses %s",
					   get_rel_name(table->relid), table->policy->refused, table->policy->fault),
				errdetail("The rows that the policy lets through could change unseen."),
				errhint("A policy may use the table's columns, immutable functions, current_user "
						"and pg_has_role. Or give the continuous view an owner who bypasses row "
						"security, and put the policy on the view."));
	}
}

/* Such a call is often wrapped in a function, whose body can only be searched as text. */
static bool
reads_setting(Oid function, void *context)
{
	const char *body;

	if (function < FirstNormalObjectId)
		return function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL;
	body = layout_function_body(function);
	return strstr(asc_tolower(body, strlen(body)), "current_setting(") != NULL;
}

/* "policed" is the table whose policies the node is part of, or InvalidOid. */
static bool
refuse_settings(Node *node, Oid *policed)
{
	RangeTblEntry *rte = (RangeTblEntry *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, refuse_settings, policed, QTW_EXAMINE_RTES_BEFORE);
	if (IsA(node, RangeTblEntry))
		return refuse_settings((Node *) rte->securityQuals, &rte->relid);
	if (OidIsValid(*policed) && check_functions_in_node(node, reads_setting, NULL))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot look up \"%s\", whose row security calls current_setting",
				   get_rel_name(*policed)),
			errdetail("A continuous view runs in a worker, which lacks your session's settings."),
			errhint("Add a policy for the view's owner that does without, and restrict the other "
					"to other roles. Or give the continuous view an owner who bypasses row "
					"security, and put the policy on the view."));
	return expression_tree_walker(node, refuse_settings, policed);
}

/* Refuse a rewritten query whose policies would be given the worker's settings. */
void
policy_check_looked_up(Query *rewritten)
{
	if (rewritten->hasRowSecurity)
		refuse_settings((Node *) rewritten, &(Oid){InvalidOid});
}

/*
 * policy_roles.c
 *	  Replacing a policy's calls of pg_has_role() by what they give now.
 *
 * If the user and the role are both constants, so is the answer.  If one of them depends on the
 * row, the call becomes a search in the list of the roles for which it is true.  A change of
 * membership then shows as a change of the condition, and only if it bears on the policy.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "plan/policy.h"

typedef struct Role
{
	Oid oid;
	NameData name;
} Role;

bool
policy_is_role_test(Oid function)
{
	return function == F_PG_HAS_ROLE_NAME_TEXT || function == F_PG_HAS_ROLE_OID_TEXT ||
		   function == F_PG_HAS_ROLE_NAME_NAME_TEXT || function == F_PG_HAS_ROLE_NAME_OID_TEXT ||
		   function == F_PG_HAS_ROLE_OID_NAME_TEXT || function == F_PG_HAS_ROLE_OID_OID_TEXT;
}

static int
by_name(const ListCell *left, const ListCell *right)
{
	return strcmp(NameStr(((const Role *) lfirst(left))->name),
				  NameStr(((const Role *) lfirst(right))->name));
}

/* In order of name, which unlike that of the catalog survives a restore */
static List *
list_roles(void)
{
	Relation catalog = table_open(AuthIdRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	List *roles = NIL;
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_authid form = (Form_pg_authid) GETSTRUCT(tuple);
		Role *role = palloc(sizeof(Role));

		*role = (Role){form->oid, form->rolname};
		roles = lappend(roles, role);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	list_sort(roles, by_name);
	return roles;
}

/* The constant that an argument is, perhaps cast between name and text; or NULL */
static const Const *
as_constant(const Node *argument)
{
	const FuncExpr *cast = (const FuncExpr *) argument;

	if (IsA(argument, RelabelType))
		return as_constant((const Node *) ((const RelabelType *) argument)->arg);
	if (IsA(argument, FuncExpr) && (cast->funcid == F_NAME_TEXT || cast->funcid == F_TEXT_NAME))
		return as_constant(linitial(cast->args));
	return IsA(argument, Const) && !((const Const *) argument)->constisnull
			   ? (const Const *) argument
			   : NULL;
}

static Oid
role_of(const Const *constant, const char **fault)
{
	const char *name;
	Oid role;

	if (constant->constbyval)
		return DatumGetObjectId(constant->constvalue);
	name = constant->constlen == NAMEDATALEN ? NameStr(*DatumGetName(constant->constvalue))
											 : TextDatumGetCString(constant->constvalue);
	if (!OidIsValid(role = get_role_oid(name, true)))
		*fault = psprintf("role \"%s\", which does not exist", name);
	return role;
}

static bool
has_role(Oid user, Oid role, const Const *privilege)
{
	return DatumGetBool(DirectFunctionCall3(pg_has_role_id_id, ObjectIdGetDatum(user),
											ObjectIdGetDatum(role), privilege->constvalue));
}

/* Make "value = ANY (...)".  Of "user" and "role", the one that the value stands for is invalid. */
static Node *
search_roles(Node *value, Oid user, Oid role, const Const *privilege)
{
	Oid type = getBaseType(exprType(value));
	ArrayBuildState *found = initArrayResult(type, CurrentMemoryContext, false);
	ScalarArrayOpExpr *search = makeNode(ScalarArrayOpExpr);
	Oid collation = type == NAMEOID ? C_COLLATION_OID : InvalidOid;
	ListCell *cell;

	Assert(type == NAMEOID || type == OIDOID);
	foreach(cell, list_roles())
	{
		const Role *each = lfirst(cell);

		if (has_role(OidIsValid(user) ? user : each->oid, OidIsValid(role) ? role : each->oid,
					 privilege))
			accumArrayResult(
				found, type == NAMEOID ? NameGetDatum(&each->name) : ObjectIdGetDatum(each->oid),
				false, type, CurrentMemoryContext);
	}
	get_sort_group_operators(type, false, true, false, NULL, &search->opno, NULL, NULL);

	/* A null value must give null, and ANY of an empty array is false. */
	if (found->nelems == 0)
		return (Node *) make_notclause(make_opclause(search->opno, BOOLOID, false, (Expr *) value,
													 copyObject((Expr *) value), InvalidOid,
													 collation));
	search->opfuncid = get_opcode(search->opno);
	search->useOr = true;
	search->inputcollid = collation;
	search->args =
		list_make2(value, makeConst(get_array_type(type), -1, collation, -1,
									makeArrayResult(found, CurrentMemoryContext), false, false));
	search->location = -1;
	return (Node *) search;
}

/* The call's arguments are immutable.  If it cannot be replaced, this sets *fault. */
Node *
policy_resolve_role_test(const FuncExpr *call, Oid owner, const char **fault)
{
	Node *user_argument = list_length(call->args) == 3 ? linitial(call->args) : NULL;
	Node *role_argument = list_nth(call->args, list_length(call->args) - 2);
	const Const *privilege = as_constant(llast(call->args));
	Oid user = user_argument == NULL ? owner : InvalidOid;
	Oid role = InvalidOid;

	if (user_argument != NULL && as_constant(user_argument) != NULL)
		user = role_of(as_constant(user_argument), fault);
	if (as_constant(role_argument) != NULL)
		role = role_of(as_constant(role_argument), fault);
	if (*fault == NULL && (privilege == NULL || privilege->constlen != -1 ||
						   (!OidIsValid(user) && !OidIsValid(role))))
		*fault = "pg_has_role() with a computed privilege, or with both its roles computed";

	if (*fault != NULL)
		return makeBoolConst(false, false);
	if (OidIsValid(user) && OidIsValid(role))
		return makeBoolConst(has_role(user, role, privilege), false);
	return search_roles(OidIsValid(user) ? role_argument : user_argument, user, role, privilege);
}

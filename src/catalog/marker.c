/*
 * marker.c
 *	  Writing and recognizing calls of the marker functions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "fmgr.h"
#include "nodes/makefuncs.h"
#include "parser/parser.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/marker.h"

PG_FUNCTION_INFO_V1(marker_called);

Datum
marker_called(PG_FUNCTION_ARGS)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("a continuous query cannot be run as a one-time query"),
			errhint("Read the continuous view's table, or use stream.window()."));
	PG_RETURN_NULL();
}

FuncCall *
marker_make_call(const char *marker, List *arguments, int location)
{
	return makeFuncCall(list_make2(makeString("stream"), makeString(pstrdup(marker))), arguments,
						COERCE_EXPLICIT_CALL, location);
}

/* The raw form of 'value'::pg_catalog.type; a NULL value is an SQL NULL. */
Node *
marker_make_literal(const char *value, const char *type, int location)
{
	A_Const *literal = makeNode(A_Const);
	TypeCast *cast = makeNode(TypeCast);

	literal->isnull = value == NULL;
	if (value != NULL)
		literal->val.sval = *makeString(pstrdup(value));
	literal->location = location;
	cast->arg = (Node *) literal;
	cast->typeName = SystemTypeName(pstrdup(type));
	cast->location = -1;
	return (Node *) cast;
}

bool
function_is_written_in_c(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	bool result =
		HeapTupleIsValid(tuple) && ((Form_pg_proc) GETSTRUCT(tuple))->prolang == ClanguageId;

	if (HeapTupleIsValid(tuple))
		ReleaseSysCache(tuple);
	return result;
}

/*
 * Is this our function stream.<name>?  Requiring C rules out look-alikes, which only a superuser
 * could write in it.
 */
bool
marker_is_function(Oid function, const char *name)
{
	return function_is_written_in_c(function) &&
		   get_func_namespace(function) == get_namespace_oid("stream", true) &&
		   strcmp(get_func_name(function), name) == 0;
}

bool
marker_is_call(const Node *node, const char *marker)
{
	return node != NULL && IsA(node, FuncExpr) &&
		   marker_is_function(((const FuncExpr *) node)->funcid, marker);
}

bool
marker_is_any_call(const Node *node)
{
	FmgrInfo function;

	if (!IsA(node, FuncExpr) || !function_is_written_in_c(((const FuncExpr *) node)->funcid))
		return false;
	fmgr_info(((const FuncExpr *) node)->funcid, &function);
	return function.fn_addr == marker_called;
}

Const *
marker_argument(const FuncExpr *call, int index)
{
	Node *argument = index < list_length(call->args) ? list_nth(call->args, index) : NULL;

	if (argument == NULL || !IsA(argument, Const))
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("arguments of stream.%s must be constants", get_func_name(call->funcid)));
	return (Const *) argument;
}

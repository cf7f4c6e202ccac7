/*
 * keydef.c
 *	  Finding a stream's key among its CHECK constraints.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/keydef.h"
#include "catalog/marker.h"

PG_FUNCTION_INFO_V1(keydef_marker);

Datum
keydef_marker(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(true);
}

/* The key that a constraint spells, or NULL */
static KeyDef *
read_check(TupleDesc columns, const ConstrCheck *check)
{
	const Node *call = stringToNode(check->ccbin);
	bool nulls_distinct = marker_is_call(call, MARKER_KEY);
	List *arguments;
	ListCell *cell;
	KeyDef *key;

	if (!nulls_distinct && !marker_is_call(call, MARKER_KEY_NULLS_NOT_DISTINCT))
		return NULL;
	arguments = ((const FuncExpr *) call)->args;
	key = palloc(offsetof(KeyDef, columns) + list_length(arguments) * sizeof(KeyAttribute));
	key->name = pstrdup(check->ccname);
	key->nulls_distinct = nulls_distinct;
	key->ncolumns = list_length(arguments);
	foreach(cell, arguments)
	{
		const Var *column = lfirst(cell);
		Form_pg_attribute attribute;

		if (!IsA(column, Var) || column->varattno <= 0)
			return NULL;
		attribute = TupleDescAttr(columns, column->varattno - 1);
		key->columns[foreach_current_index(cell)] = (KeyAttribute){
			column->varattno, getBaseType(attribute->atttypid), attribute->attcollation};
	}
	return key;
}

/*
 * A stream's key, or NULL.  A constraint that is NOT VALID is never a key: ALTER FOREIGN TABLE can
 * add one, and would not record the keys of the events that the stream already has.
 */
KeyDef *
keydef_read(Relation rel)
{
	const TupleConstr *constraints = RelationGetDescr(rel)->constr;
	KeyDef *key = NULL;

	for (int i = 0; key == NULL && constraints != NULL && i < constraints->num_check; i++)
		if (constraints->check[i].ccvalid)
			key = read_check(RelationGetDescr(rel), &constraints->check[i]);
	return key;
}

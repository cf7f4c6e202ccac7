/*
 * overlay_query.c
 *	  Making a rewritten query read a table through its overlay.
 *
 * The table's entry becomes
 *
 *     SELECT columns
 *     FROM (SELECT columns, tableoid, ctid FROM the table
 *           UNION ALL
 *           SELECT columns, NULL, NULL FROM the overlay)
 *     WHERE stream.was_there(...)
 *
 * The condition is outside the UNION ALL because the planner flattens only branches that have none,
 * and the table's indexes serve joins only if it does.  Row security's conditions go there too, and
 * so apply to the restored rows.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "lookup/overlay.h"

/*
 * The arguments of stream.was_there().  A row with more columns than a function can take is passed
 * in several calls, each of which has the one before as ARG_EARLIER.
 */
/* clang-format off */
enum { ARG_OVERLAY, ARG_MEMBER, ARG_TID, ARG_EARLIER, ARG_FIRST, ARG_COLUMNS };
/* clang-format on */

PG_FUNCTION_INFO_V1(overlay_was_there);

Datum
overlay_was_there(PG_FUNCTION_ARGS)
{
	Overlay *overlay = (Overlay *) PG_GETARG_POINTER(ARG_OVERLAY);
	int column;

	if (PG_ARGISNULL(ARG_OVERLAY))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("stream.was_there() is only for the lookups of continuous views"));
	if (PG_ARGISNULL(ARG_TID))
		PG_RETURN_BOOL(true);
	column = PG_GETARG_INT32(ARG_FIRST);
	for (int i = ARG_COLUMNS; i < PG_NARGS(); i++, column++)
	{
		overlay->values[column] = PG_GETARG_DATUM(i);
		overlay->nulls[column] = PG_ARGISNULL(i);
	}
	PG_RETURN_BOOL(column < overlay->codec.ncolumns ||
				   !overlay_hides(overlay, PG_GETARG_OID(ARG_MEMBER),
								  (ItemPointer) PG_GETARG_POINTER(ARG_TID)));
}

/* SELECT targets FROM one entry WHERE condition */
Query *
overlay_make_query(RangeTblEntry *from, List *targets, Node *condition)
{
	Query *query = makeNode(Query);
	RangeTblRef *reference = makeNode(RangeTblRef);
	ListCell *cell;

	reference->rtindex = 1;
	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->stmt_location = -1;
	query->rtable = list_make1(from);
	query->jointree = makeFromExpr(list_make1(reference), condition);
	foreach(cell, targets)
		query->targetList = lappend(query->targetList,
									makeTargetEntry(copyObject(lfirst(cell)),
													(AttrNumber) (foreach_current_index(cell) + 1),
													"column", false));
	return query;
}

RangeTblEntry *
overlay_subquery_entry(Query *query)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);

	rte->rtekind = RTE_SUBQUERY;
	rte->subquery = query;
	rte->inFromCl = true;
	rte->eref = makeAlias("past", NIL);
	for (int i = 0; i < list_length(query->targetList); i++)
		rte->eref->colnames = lappend(rte->eref->colnames, makeString("column"));
	return rte;
}

/*
 * Each of the table's columns, from the table or else from the overlay.  One that is not captured
 * is a null constant.
 */
static List *
list_columns(const Overlay *overlay, TupleDesc columns, bool from_table)
{
	List *result = NIL;

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		result = lappend(
			result, column->attisdropped
						? makeNullConst(INT4OID, -1, InvalidOid)
						: makeNullConst(column->atttypid, column->atttypmod, column->attcollation));
	}
	for (int i = 0; i < overlay->codec.ncolumns; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, overlay->attnums[i] - 1);

		lfirst(list_nth_cell(result, column->attnum - 1)) =
			makeVar(1, from_table ? column->attnum : (AttrNumber) (i + 1), column->atttypid,
					column->atttypmod, column->attcollation, 0);
	}
	return result;
}

static Query *
make_union(Query *left, Query *right)
{
	SetOperationStmt *operation = makeNode(SetOperationStmt);
	List *targets = NIL;
	Query *query;
	ListCell *cell;

	foreach(cell, left->targetList)
	{
		Var *column = makeVarFromTargetEntry(1, lfirst(cell));

		targets = lappend(targets, column);
		operation->colTypes = lappend_oid(operation->colTypes, column->vartype);
		operation->colTypmods = lappend_int(operation->colTypmods, column->vartypmod);
		operation->colCollations = lappend_oid(operation->colCollations, column->varcollid);
	}
	query = overlay_make_query(overlay_subquery_entry(left), targets, NULL);
	query->rtable = lappend(query->rtable, overlay_subquery_entry(right));
	operation->op = SETOP_UNION;
	operation->all = true;
	operation->larg = linitial(query->jointree->fromlist);
	operation->rarg = copyObject(operation->larg);
	castNode(RangeTblRef, operation->rarg)->rtindex = 2;
	query->setOperations = (Node *) operation;
	query->jointree->fromlist = NIL;
	return query;
}

/* The function is looked up so as to need no privilege on its schema. */
static Node *
make_condition(const Overlay *overlay, List *columns)
{
	Oid function = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("was_there"),
								   PointerGetDatum(buildoidvector((Oid[]){INTERNALOID, ANYOID}, 2)),
								   ObjectIdGetDatum(get_namespace_oid("stream", false)));
	AttrNumber last = (AttrNumber) list_length(columns);
	Node *call = makeBoolConst(true, false);
	Param *parameter = makeNode(Param);
	int next = 0;

	parameter->paramkind = PARAM_EXTERN;
	parameter->paramid = overlay->number;
	parameter->paramtype = INTERNALOID;
	parameter->paramtypmod = parameter->location = -1;
	do
	{
		List *arguments = list_make5(
			parameter, makeVar(1, (AttrNumber) (last + 1), OIDOID, -1, InvalidOid, 0),
			makeVar(1, (AttrNumber) (last + 2), TIDOID, -1, InvalidOid, 0), call,
			makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(next), false, true));

		while (next < overlay->codec.ncolumns && list_length(arguments) < FUNC_MAX_ARGS)
			arguments = lappend(arguments, list_nth(columns, overlay->attnums[next++] - 1));
		call = (Node *) makeFuncExpr(function, BOOLOID, copyObject(arguments), InvalidOid,
									 InvalidOid, COERCE_EXPLICIT_CALL);
	} while (next < overlay->codec.ncolumns);
	return call;
}

/* Replace a table's entry in a query's range table, at an index from 1. */
void
overlay_substitute(Query *query, int index, const Overlay *overlay)
{
	RangeTblEntry *table = list_nth(query->rtable, index - 1);
	Relation rel = table_open(overlay->table, NoLock);
	List *columns = list_columns(overlay, RelationGetDescr(rel), true);
	Query *present = overlay_make_query(
		table,
		list_concat_copy(
			columns,
			list_make2(makeVar(1, TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0),
					   makeVar(1, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0))),
		NULL);
	Query *restored =
		overlay_make_query(overlay_scan_entry(overlay),
						   list_concat(list_columns(overlay, RelationGetDescr(rel), false),
									   list_make2(makeNullConst(OIDOID, -1, InvalidOid),
												  makeNullConst(TIDOID, -1, InvalidOid))),
						   NULL);
	RangeTblEntry *both = overlay_subquery_entry(make_union(present, restored));
	Query *past = overlay_make_query(both, columns, make_condition(overlay, columns));

	compat_share_permissions(present, query);
	both->securityQuals = table->securityQuals;
	table->securityQuals = NIL;
	ChangeVarNodes((Node *) both->securityQuals, index, 1, 0);
	past->hasSubLinks = checkExprHasSubLink((Node *) both->securityQuals);
	lfirst(list_nth_cell(query->rtable, index - 1)) = overlay_subquery_entry(past);
	table_close(rel, NoLock);
}

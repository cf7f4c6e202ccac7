/*
 * on_conflict.c
 *	  The target of an ON CONFLICT clause on a stream.
 *
 * The planner would look for a unique index that matches the target, and a foreign table has none.
 * So we check the target against the stream's key before planning, and remove it.  A stream has
 * only one key, so the bare DO NOTHING that is left means the same; dedup.c carries it out.
 */
#include "postgres.h"

#include "access/table.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/streamdef.h"
#include "ingest/on_conflict.h"

static planner_hook_type next_planner;

static bool
lists_key(List *elements, const KeyDef *key)
{
	Bitmapset *listed = NULL;
	Bitmapset *wanted = NULL;
	ListCell *cell;

	foreach(cell, elements)
	{
		const InferenceElem *element = lfirst_node(InferenceElem, cell);
		const Var *column = (const Var *) element->expr;

		if (!IsA(column, Var) || column->varattno <= 0 || OidIsValid(element->inferopclass) ||
			(OidIsValid(element->infercollid) && element->infercollid != column->varcollid))
			return false;
		listed = bms_add_member(listed, column->varattno);
	}
	for (int i = 0; i < key->ncolumns; i++)
		wanted = bms_add_member(wanted, key->columns[i].attnum);
	return bms_equal(listed, wanted);
}

static bool
targets_key(const OnConflictExpr *clause, const KeyDef *key)
{
	if (OidIsValid(clause->constraint))
		return key != NULL && strcmp(get_constraint_name(clause->constraint), key->name) == 0;
	return clause->arbiterElems == NIL || (key != NULL && lists_key(clause->arbiterElems, key));
}

static void
resolve_target(Query *query)
{
	OnConflictExpr *clause = query->onConflict;
	const KeyDef *key;
	Relation rel;

	if (clause == NULL ||
		!streamdef_is_stream(rt_fetch(query->resultRelation, query->rtable)->relid))
		return;
	rel = table_open(rt_fetch(query->resultRelation, query->rtable)->relid, NoLock);
	key = streamdef_get(rel)->key;
	if (clause->action != ONCONFLICT_NOTHING)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("ON CONFLICT DO UPDATE cannot change the events of stream \"%s\"",
					   RelationGetRelationName(rel)),
				errhint("Use DO NOTHING. To correct an event, DELETE it and insert it again."));
	if (!targets_key(clause, key))
		ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
				errmsg("stream \"%s\" has no key matching the ON CONFLICT specification",
					   RelationGetRelationName(rel)),
				key == NULL ? errhint("Give it one with ALTER STREAM ... ADD PRIMARY KEY.")
							: errhint("Name the columns of \"%s\", or none.", key->name));
	clause->arbiterElems = NIL;
	clause->arbiterWhere = NULL;
	clause->constraint = InvalidOid;
	table_close(rel, NoLock);
}

/* An INSERT can be only at the top of a statement, or in the WITH there. */
static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo parameters)
{
	ListCell *cell;

	resolve_target(query);
	foreach(cell, query->cteList)
		resolve_target(castNode(Query, lfirst_node(CommonTableExpr, cell)->ctequery));
	return (next_planner != NULL ? next_planner : standard_planner)(query, text, options,
																	parameters);
}

void
on_conflict_init(void)
{
	next_planner = planner_hook;
	planner_hook = plan_query;
}

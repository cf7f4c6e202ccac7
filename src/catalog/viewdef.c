/*
 * viewdef.c
 *	  A continuous view's definition, to and from the form in marker.h.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteDefine.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteSupport.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/marker.h"
#include "catalog/viewdef.h"

const char *const output_kind_names[NUM_OUTPUT_KINDS] = {"table", "istream", "dstream", "rstream",
														 "changes"};

/* The settings that can change what a stable function returns */
static const char *const kept_settings[] = {"TimeZone",
											"DateStyle",
											"IntervalStyle",
											"extra_float_digits",
											"search_path",
											"lc_numeric",
											"lc_monetary",
											"lc_time",
											"bytea_output",
											"default_text_search_config",
											"xmlbinary",
											"xmloption",
											"array_nulls",
											"timezone_abbreviations",
											"standard_conforming_strings"};

List *
viewdef_current_settings(void)
{
	List *settings = NIL;

	for (size_t i = 0; i < lengthof(kept_settings); i++)
	{
		char *value = pstrdup(GetConfigOption(kept_settings[i], false, false));

		settings = lappend(settings,
						   makeDefElem(pstrdup(kept_settings[i]), (Node *) makeString(value), -1));
	}
	return settings;
}

/* Stored settings.  Any others that a definition has been given by hand do not reach a worker. */
List *
viewdef_read_settings(Datum array)
{
	List *stored = untransformRelOptions(array);
	List *settings = NIL;

	for (size_t i = 0; i < lengthof(kept_settings); i++)
	{
		DefElem *setting = options_find(stored, kept_settings[i]);

		if (setting != NULL && setting->arg != NULL)
			settings = lappend(settings, setting);
	}
	return settings;
}

/* DefElems as a literal array of name=value, the form of reloptions. */
static Node *
make_pairs(List *pairs)
{
	Datum array = transformRelOptions((Datum) 0, pairs, NULL, NULL, false, false);

	return marker_make_literal(pairs == NIL ? "{}" : OidOutputFunctionCall(F_ARRAY_OUT, array),
							   "_text", -1);
}

/* The raw query to store, given the user's raw query. */
SelectStmt *
viewdef_wrap(Node *query, const ViewDef *view)
{
	SelectStmt *wrapper = makeNode(SelectStmt);
	RangeSubselect *from = makeNode(RangeSubselect);
	ColumnRef *star = makeNode(ColumnRef);
	ResTarget *target = makeNode(ResTarget);

	star->fields = list_make1(makeNode(A_Star));
	star->location = target->location = -1;
	target->val = (Node *) star;
	from->subquery = query;
	from->alias = makeAlias("query", NIL);
	wrapper->targetList = list_make1(target);
	wrapper->fromClause = list_make1(from);
	wrapper->whereClause = (Node *) marker_make_call(
		MARKER_CONTINUOUS,
		list_make4(marker_make_literal(psprintf("%u", view->table), "regclass", -1),
				   marker_make_literal(output_kind_names[view->output], "text", -1),
				   make_pairs(options_to_store(view->stored_options)), make_pairs(view->settings)),
		-1);
	return wrapper;
}

static void
refuse_definition(Relation rel)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			errmsg("view \"%s\" does not define a continuous view", RelationGetRelationName(rel)));
}

static Datum
get_argument(Relation rel, const FuncExpr *call, int index)
{
	const Const *argument = marker_argument(call, index);

	if (argument->constisnull)
		refuse_definition(rel);
	return argument->constvalue;
}

/* Build the definition in the current memory context.  The lock is kept. */
ViewDef *
viewdef_read(Oid definition)
{
	Relation rel = relation_open(definition, AccessShareLock);
	Query *wrapper = copyObject(get_view_query(rel));
	FuncExpr *call = (FuncExpr *) wrapper->jointree->quals;
	List *from = wrapper->jointree->fromlist;
	ViewDef *view = palloc0(sizeof(ViewDef));
	char *output;

	if (!marker_is_call((Node *) call, MARKER_CONTINUOUS) || list_length(from) != 1 ||
		!IsA(linitial(from), RangeTblRef))
		refuse_definition(rel);

	view->query = rt_fetch(linitial_node(RangeTblRef, from)->rtindex, wrapper->rtable)->subquery;
	view->owner = rel->rd_rel->relowner;
	view->table = DatumGetObjectId(get_argument(rel, call, 0));
	view->makes_stream = get_rel_relkind(view->table) == RELKIND_FOREIGN_TABLE;
	output = TextDatumGetCString(get_argument(rel, call, 1));
	while (view->output < NUM_OUTPUT_KINDS && strcmp(output, output_kind_names[view->output]) != 0)
		view->output++;
	view->stored_options = untransformRelOptions(get_argument(rel, call, 2));
	view->options = options_for_view(NULL, view->stored_options);
	view->settings = viewdef_read_settings(get_argument(rel, call, 3));
	if (view->query == NULL || view->output == NUM_OUTPUT_KINDS)
		refuse_definition(rel);

	AcquireRewriteLocks(view->query, false, false);
	relation_close(rel, NoLock);
	return view;
}

/* The query of any view, or NULL if the relation is none or is gone.  This takes no lock. */
Query *
viewdef_stored_query(Oid relid)
{
	HeapTuple rule =
		SearchSysCache2(RULERELNAME, ObjectIdGetDatum(relid), CStringGetDatum(ViewSelectRuleName));
	List *actions;

	if (!HeapTupleIsValid(rule))
		return NULL;
	actions = stringToNode(TextDatumGetCString(
		SysCacheGetAttr(RULERELNAME, rule, Anum_pg_rewrite_ev_action, &(bool){false})));
	ReleaseSysCache(rule);
	return linitial_node(Query, actions);
}

/* A view's option "commit".  This waits for no lock, and accepts a definition that is gone. */
CommitChoice
viewdef_commit(Oid definition)
{
	const Query *wrapper = viewdef_stored_query(definition);
	const FuncExpr *call;
	const Const *options;

	if (wrapper == NULL)
		return COMMIT_AUTO;
	call = (const FuncExpr *) wrapper->jointree->quals;
	if (!marker_is_call((const Node *) call, MARKER_CONTINUOUS))
		return COMMIT_AUTO;
	options = lthird(call->args);
	return IsA(options, Const) && !options->constisnull
			   ? options_commit(untransformRelOptions(options->constvalue))
			   : COMMIT_AUTO;
}

/* Store other options with a definition that viewdef_read has accepted. */
void
viewdef_set_options(Oid definition, List *options)
{
	Relation rel = relation_open(definition, AccessExclusiveLock);
	Query *wrapper = copyObject(get_view_query(rel));

	marker_argument((FuncExpr *) wrapper->jointree->quals, 2)->constvalue =
		options_to_store(options) != NIL
			? transformRelOptions((Datum) 0, options_to_store(options), NULL, NULL, false, false)
			: PointerGetDatum(construct_empty_array(TEXTOID));
	relation_close(rel, NoLock);
	DefineQueryRewrite(ViewSelectRuleName, definition, NULL, CMD_SELECT, true, true,
					   list_make1(wrapper));
	CommandCounterIncrement();
}

static List *
relations_named(Oid definition)
{
	Relation depend = table_open(DependRelationId, AccessShareLock);
	List *relations = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RewriteRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(get_rewrite_oid(definition, ViewSelectRuleName, true)));
	scan = systable_beginscan(depend, DependDependerIndexId, true, NULL, 2, keys);
	while ((tuple = systable_getnext(scan)) != NULL)
		if (((Form_pg_depend) GETSTRUCT(tuple))->refclassid == RelationRelationId)
			relations =
				list_append_unique_oid(relations, ((Form_pg_depend) GETSTRUCT(tuple))->refobjid);
	systable_endscan(scan);
	table_close(depend, AccessShareLock);
	return relations;
}

/* The relations that a definition refers to.  This waits for no lock on them. */
List *
viewdef_relations(Oid definition, bool through_views)
{
	List *relations = relations_named(definition);
	ListCell *cell;

	foreach(cell, relations)
		if (through_views && get_rel_relkind(lfirst_oid(cell)) == RELKIND_VIEW)
			relations = list_concat_unique_oid(relations, relations_named(lfirst_oid(cell)));
	return relations;
}

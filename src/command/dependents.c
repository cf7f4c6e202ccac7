/*
 * dependents.c
 *	  Widening the views that rest on a column.
 *
 * The queries of continuous views and triggers are stored in plain views, and PostgreSQL refuses to
 * retype a column that one of those uses.  So each query is turned into text beforehand, as for a
 * dump, and its dependency on the column is hidden while the column changes.  The text is then
 * analyzed again and stored in the same view, which keeps its OID, owner and grants.  If a column
 * of the result has become wider, the same is done for that, and so on downstream.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_rewrite.h"
#include "commands/view.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteSupport.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "command/dependents.h"
#include "command/execute.h"
#include "command/target.h"
#include "command/widening.h"
#include "storage/triggers.h"
#include "support/role.h"
#include "view/retype.h"

#define DROP_HINT "Drop it first, and create it again afterwards."

/* A plain view, or the one that defines a continuous view, a derived stream or a trigger */
typedef struct Dependent
{
	Oid view;
	Oid rule;
	Oid result; /* the relation that others read: the view itself, or a continuous view's table */
	bool is_ours;
	char *name;	   /* for errors, with its kind */
	bool in_table; /* widen_table() is at work on it */

	/* From dependents_prepare() */
	char *text;
	Query *narrow;
	const ViewPlan *plan; /* NULL unless the query is continuous */
} Dependent;

/* A row of pg_depend, from a rule to a column */
typedef struct Link
{
	ObjectAddress rule;
	ObjectAddress column;
	ItemPointerData place;
} Link;

/* The links from rules to a relation */
static List *
links_to(Oid relid)
{
	Relation depend = table_open(DependRelationId, AccessShareLock);
	List *links = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(depend, DependReferenceIndexId, true, NULL, 2, keys);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_depend row = (Form_pg_depend) GETSTRUCT(tuple);
		Link *link;

		if (row->classid != RewriteRelationId || row->deptype != DEPENDENCY_NORMAL)
			continue;
		links = lappend(links, link = palloc(sizeof(Link)));
		*link = (Link){{RewriteRelationId, row->objid},
					   {RelationRelationId, relid, row->refobjsubid},
					   tuple->t_self};
	}
	systable_endscan(scan);
	table_close(depend, AccessShareLock);
	return links;
}

/* The plain view whose query a rule is, or InvalidOid */
static Oid
view_of_rule(Oid rule)
{
	Relation rules = table_open(RewriteRelationId, AccessShareLock);
	HeapTuple tuple = get_catalog_object_by_oid(rules, Anum_pg_rewrite_oid, rule);
	Oid view = tuple != NULL ? ((Form_pg_rewrite) GETSTRUCT(tuple))->ev_class : InvalidOid;

	table_close(rules, AccessShareLock);
	return get_rel_relkind(view) == RELKIND_VIEW &&
				   get_rewrite_oid(view, ViewSelectRuleName, true) == rule
			   ? view
			   : InvalidOid;
}

static Dependent *
make_dependent(Oid view, Oid rule)
{
	const TriggerEntry *trigger = triggers_find_definition(view);
	Dependent *dependent = palloc(sizeof(Dependent));
	Registration entry;

	if (trigger != NULL)
		*dependent = (Dependent){view, rule, view, true,
								 psprintf("continuous trigger \"%s\"", NameStr(trigger->name))};
	else if (registry_find(view, &entry))
		*dependent = (Dependent){view, rule, entry.relation, true,
								 psprintf("%s \"%s\"", target_noun(entry.kind == KIND_VIEW),
										  get_rel_name(entry.relation))};
	else
		*dependent =
			(Dependent){view, rule, view, false, psprintf("view \"%s\"", get_rel_name(view))};
	return dependent;
}

/* The Dependents that read a relation, and whose rules are not in *seen.  This adds them to it. */
static List *
readers_of(Oid relid, List **seen)
{
	List *readers = NIL;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, links_to(relid))
	{
		Oid rule = ((const Link *) lfirst(cell))->rule.objectId;
		Oid view = list_member_oid(*seen, rule) ? InvalidOid : view_of_rule(rule);

		if (!OidIsValid(view))
			continue;
		*seen = lappend_oid(*seen, rule);
		readers = lappend(readers, make_dependent(view, rule));
	}
	return readers;
}

/* Is it ours, or does one of ours read it? */
static bool
concerns_us(const Dependent *dependent, List **seen)
{
	ListCell *cell;

	foreach(cell, dependent->is_ours ? NIL : readers_of(dependent->result, seen))
		if (concerns_us(lfirst(cell), seen))
			return true;
	return dependent->is_ours;
}

/* Put a Dependent and all that are downstream of it in front of *order, unless it is there. */
static void
add_downstream(Dependent *dependent, List **order, List **added)
{
	ListCell *cell;

	if (list_member_oid(*added, dependent->view))
		return;
	*added = lappend_oid(*added, dependent->view);
	foreach(cell, readers_of(dependent->result, &(List *){NIL}))
		add_downstream(lfirst(cell), order, added);
	*order = lcons(dependent, *order);
}

/*
 * The Dependents of some relations, each after all that it reads.  A plain view that has nothing
 * to do with ours is left for PostgreSQL to refuse, as it would without the extension.
 */
List *
dependents_find(List *relations)
{
	List *order = NIL;
	List *added = NIL;
	ListCell *relation;
	ListCell *cell;

	foreach(relation, relations)
		foreach(cell, readers_of(lfirst_oid(relation), &(List *){NIL}))
			if (concerns_us(lfirst(cell), &(List *){NIL}))
				add_downstream(lfirst(cell), &order, &added);
	return order;
}

static const Dependent *
find_linked(List *dependents, const Link *link, AttrNumber attnum)
{
	ListCell *cell;

	foreach(cell, link->column.objectSubId == attnum ? dependents : NIL)
		if (((const Dependent *) lfirst(cell))->rule == link->rule.objectId)
			return lfirst(cell);
	return NULL;
}

/* The kind and name of a Dependent whose query names a column, or NULL */
char *
dependents_name_reader(List *dependents, Oid relid, AttrNumber attnum)
{
	const Dependent *reader;
	ListCell *cell;

	foreach(cell, links_to(relid))
		if ((reader = find_linked(dependents, lfirst(cell), attnum)) != NULL)
			return reader->name;
	return NULL;
}

/* Remove the links from Dependents to a column, and return them for dependents_attach(). */
List *
dependents_detach(List *dependents, Oid relid, AttrNumber attnum)
{
	Relation depend = table_open(DependRelationId, RowExclusiveLock);
	List *detached = NIL;
	ListCell *cell;

	foreach(cell, links_to(relid))
	{
		if (find_linked(dependents, lfirst(cell), attnum) == NULL)
			continue;
		CatalogTupleDelete(depend, &((Link *) lfirst(cell))->place);
		detached = lappend(detached, lfirst(cell));
	}
	table_close(depend, RowExclusiveLock);
	CommandCounterIncrement();
	return detached;
}

/* The command may also have dropped a Dependent, by CASCADE. */
void
dependents_attach(List *detached)
{
	ListCell *cell;

	CommandCounterIncrement();
	foreach(cell, detached)
	{
		const Link *link = lfirst(cell);

		if (OidIsValid(view_of_rule(link->rule.objectId)))
			recordDependencyOn(&link->rule, &link->column, DEPENDENCY_NORMAL);
	}
	CommandCounterIncrement();
}

/* An error's position is in text that the user has not seen. */
static void
blame_dependent(void *arg)
{
	const Dependent *dependent = arg;

	errposition(0);

	/* This is how PostgreSQL refuses a column that a policy, a rule or a trigger uses. */
	if (dependent->in_table && geterrcode() == ERRCODE_FEATURE_NOT_SUPPORTED)
		errhint(
			"Drop the object that this error names, and add it again afterwards. There is no need to drop %s.",
			dependent->name);
	else
		errhint("The type cannot change with %s in place. " DROP_HINT, dependent->name);
	errcontext("widening %s", dependent->name);
}

/* Become a Dependent's owner, under settings in which every constant reads back from its text. */
static RoleSwitch
enter_dependent(Dependent *dependent, ErrorContextCallback *callback)
{
	static const char *const settings[][2] = {{"DateStyle", "ISO"},
											  {"IntervalStyle", "postgres"},
											  {"extra_float_digits", "3"},
											  {"array_nulls", "on"},
											  {"transform_null_equals", "off"}};
	RoleSwitch outside = role_enter_safely(role_owner_of(dependent->view));

	for (size_t i = 0; i < lengthof(settings); i++)
		set_config_option(settings[i][0], settings[i][1], PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
	*callback = (ErrorContextCallback){error_context_stack, blame_dependent, dependent};
	error_context_stack = callback;
	return outside;
}

static void
leave_dependent(RoleSwitch outside, const ErrorContextCallback *callback)
{
	error_context_stack = callback->previous;
	role_leave(outside);
}

/* Call this outside enter_dependent(): the view's functions need the view's own settings. */
static const ViewPlan *
plan_dependent(Dependent *dependent)
{
	ErrorContextCallback callback = {error_context_stack, blame_dependent, dependent};
	const ViewPlan *plan;

	error_context_stack = &callback;
	plan = plan_build(viewdef_read(dependent->view), NULL);
	error_context_stack = callback.previous;
	return plan;
}

/* In the text, an implicit cast from smallint to int would be explicit, and narrow a bigint. */
static Node *
strip_casts(Node *node, void *context)
{
	const FuncExpr *call = (const FuncExpr *) node;

	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, strip_casts, context, 0);
	if (IsA(node, FuncExpr) && call->funcid == F_INT4_INT2 &&
		call->funcformat == COERCE_IMPLICIT_CAST)
		return strip_casts(linitial(call->args), context);
	return expression_tree_mutator(node, strip_casts, context);
}

static Query *
analyze_text(const char *text)
{
	return parse_analyze_fixedparams(linitial_node(RawStmt, raw_parser(text, RAW_PARSE_DEFAULT)),
									 text, NULL, 0, NULL);
}

/* Before the columns change: keep the workers out, and note what the Dependents are now. */
void
dependents_prepare(List *dependents)
{
	ListCell *cell;

	foreach(cell, dependents)
		LockRelationOid(((const Dependent *) lfirst(cell))->result, AccessExclusiveLock);
	foreach(cell, dependents)
	{
		Dependent *dependent = lfirst(cell);
		Relation view = try_relation_open(dependent->view, AccessExclusiveLock);
		ErrorContextCallback callback;
		RoleSwitch outside;

		if (view == NULL)
			continue;
		outside = enter_dependent(dependent, &callback);
		dependent->text = pg_get_querydef(
			(Query *) strip_casts((Node *) copyObject(get_view_query(view)), NULL), false);
		relation_close(view, NoLock);
		dependent->narrow = analyze_text(dependent->text);
		leave_dependent(outside, &callback);
		if (dependent->result != dependent->view)
			dependent->plan = plan_dependent(dependent);
	}
}

/* A view stores nothing, so its column needs only a new row in pg_attribute. */
static void
retype_view_column(Oid view, AttrNumber attnum, Form_pg_attribute wide)
{
	Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopyAttNum(view, attnum);
	Form_pg_attribute column = (Form_pg_attribute) GETSTRUCT(tuple);

	/* Only built-in types widen, and no dependency on those is recorded. */
	column->atttypid = wide->atttypid;
	column->atttypmod = wide->atttypmod;
	column->attlen = wide->attlen;
	column->attbyval = wide->attbyval;
	column->attalign = wide->attalign;
	column->attstorage = wide->attstorage;
	CatalogTupleUpdate(attributes, &tuple->t_self, tuple);
	table_close(attributes, RowExclusiveLock);
}

/* Give a view the columns of a query's result, and return the positions of those that change. */
static List *
widen_view(const Dependent *dependent, TupleDesc columns)
{
	List *changed = NIL;

	for (AttrNumber attnum = 1; attnum <= columns->natts; attnum++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, attnum - 1);
		ColumnType from = widening_type_of(dependent->view, attnum);
		ColumnType to = {column->atttypid, column->atttypmod, column->attcollation};

		if (!widening_is_allowed(from, to))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("column \"%s\" of %s would change from %s to %s",
						   NameStr(column->attname), dependent->name,
						   format_type_with_typemod(from.type, from.typmod),
						   format_type_with_typemod(to.type, to.typmod)));
		if (from.type == to.type && from.typmod == to.typmod)
			continue;
		retype_view_column(dependent->view, attnum, column);
		changed = lappend_int(changed, attnum - 1);
	}
	CommandCounterIncrement();
	return changed;
}

/* Widen some columns of a continuous view's table in one command, which rewrites it once. */
static void
widen_table(const Statement *statement, Dependent *dependent, List *dependents, TupleDesc columns,
			List *changed)
{
	AlterTableStmt *alter = makeNode(AlterTableStmt);
	List *detached = NIL;
	ListCell *cell;

	alter->relation = target_name(dependent->result);
	alter->objtype = OBJECT_TABLE;
	foreach(cell, changed)
	{
		Form_pg_attribute column = TupleDescAttr(columns, lfirst_int(cell));
		AttrNumber attnum =
			(AttrNumber) (viewdef_place(dependent->plan->view, lfirst_int(cell)) + 1);
		AlterTableCmd *change = makeNode(AlterTableCmd);

		change->subtype = AT_AlterColumnType;
		change->name = get_attname(dependent->result, attnum, false);
		change->def = (Node *) makeColumnDef(change->name, column->atttypid, column->atttypmod,
											 column->attcollation);
		alter->cmds = lappend(alter->cmds, change);
		detached = list_concat(detached, dependents_detach(dependents, dependent->result, attnum));
	}
	dependent->in_table = true;
	execute_own_command(statement, (Node *) alter);
	dependent->in_table = false;
	dependents_attach(detached);
}

static void
store_query(const Statement *statement, Dependent *dependent, List *dependents, Query *query)
{
	AttrNumber attnum = 0;
	TupleDesc columns;
	List *changed;
	ListCell *cell;

	/* Renaming a view's column leaves its query as it was. */
	foreach(cell, query->targetList)
		if (!lfirst_node(TargetEntry, cell)->resjunk)
			lfirst_node(TargetEntry, cell)->resname = get_attname(dependent->view, ++attnum, false);
	columns = ExecCleanTypeFromTL(query->targetList);
	changed = widen_view(dependent, columns);
	StoreViewQuery(dependent->view, query, true);
	CommandCounterIncrement();
	if (dependent->plan != NULL && changed != NIL)
		widen_table(statement, dependent, dependents, columns, changed);
}

/* After the columns have changed: bring each of the Dependents up to date. */
void
dependents_widen(const Statement *statement, List *dependents)
{
	ListCell *cell;

	foreach(cell, dependents)
	{
		Dependent *dependent = lfirst(cell);
		ErrorContextCallback callback;
		RoleSwitch outside;
		Query *wide;

		if (get_rel_name(dependent->view) == NULL)
			continue;
		outside = enter_dependent(dependent, &callback);
		if (!equal(wide = analyze_text(dependent->text), dependent->narrow))
			store_query(statement, dependent, dependents, wide);
		leave_dependent(outside, &callback);
		if (dependent->plan != NULL)
			view_follow_widening(dependent->plan, plan_dependent(dependent));
		CommandCounterIncrement();
	}
}

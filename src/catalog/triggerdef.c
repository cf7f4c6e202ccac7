/*
 * triggerdef.c
 *	  A continuous trigger's definition, to and from the form in triggerdef.h.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/reloptions.h"
#include "access/sysattr.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/marker.h"
#include "catalog/triggerdef.h"
#include "compat.h"

#define MARKER_TRIGGER "continuous_trigger"

/* clang-format off */
enum { ARGUMENT_NAME, ARGUMENT_CONDITION, ARGUMENT_CALL, ARGUMENT_OPTIONS, ARGUMENT_SETTINGS };
/* clang-format on */

/* new.field */
static Node *
make_reference(Node *field)
{
	ColumnRef *reference = makeNode(ColumnRef);

	reference->fields = list_make2(makeString("new"), field);
	reference->location = -1;
	return (Node *) reference;
}

static Node *
make_call(List *function, bool per_transaction)
{
	Node *row = make_reference((Node *) makeNode(A_Star));
	A_ArrayExpr *array = makeNode(A_ArrayExpr);

	array->location = -1;
	array->elements = list_make1(row);
	return (Node *) makeFuncCall(function, per_transaction ? list_make1(array) : list_make1(row),
								 COERCE_EXPLICIT_CALL, -1);
}

/* The raw query to store.  The key is a list of Strings, and the condition is raw, or NULL. */
SelectStmt *
triggerdef_wrap(const char *name, Oid stream, bool per_transaction, List *key, Node *condition,
				List *function, List *options)
{
	/* Options and settings are spelled as in a view's marker. */
	List *of_view =
		castNode(FuncCall, viewdef_wrap(NULL, &(ViewDef){.table = stream,
														 .stored_options = options,
														 .settings = viewdef_current_settings()})
							   ->whereClause)
			->args;
	RangeVar *from =
		makeRangeVar(get_namespace_name(get_rel_namespace(stream)), get_rel_name(stream), -1);
	SelectStmt *query = makeNode(SelectStmt);
	ListCell *cell;

	foreach(cell, key)
	{
		ResTarget *target = makeNode(ResTarget);

		target->val = make_reference(lfirst(cell));
		target->location = -1;
		query->targetList = lappend(query->targetList, target);
	}
	from->alias = makeAlias("new", NIL);
	query->fromClause = list_make1(from);
	query->whereClause = (Node *) marker_make_call(
		MARKER_TRIGGER,
		list_make5(marker_make_literal(name, "text", -1),
				   condition != NULL ? condition : marker_make_literal("true", "bool", -1),
				   make_call(function, per_transaction), lthird(of_view), lfourth(of_view)),
		-1);
	return query;
}

static void
pg_attribute_noreturn() refuse_definition(Oid definition)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			errmsg("view \"%s\" does not define a continuous trigger", get_rel_name(definition)),
			errhint("Drop the view."));
}

static Datum
get_constant(Oid definition, const FuncExpr *marker, int index)
{
	if (marker_argument(marker, index)->constisnull)
		refuse_definition(definition);
	return marker_argument(marker, index)->constvalue;
}

/* Is it a call of a function of one event, or of an array of them, and of nothing else? */
static bool
read_call(TriggerDef *trigger, Node *node)
{
	FuncExpr *call = (FuncExpr *) node;
	const Node *argument;

	if (!IsA(node, FuncExpr) || list_length(call->args) != 1 || get_func_nargs(call->funcid) != 1)
		return false;
	trigger->call = call;
	argument = linitial(call->args);
	if ((trigger->per_transaction = IsA(argument, ArrayExpr)) &&
		((const ArrayExpr *) argument)->elements != NIL)
		argument = linitial(((const ArrayExpr *) argument)->elements);
	return IsA(argument, Var) && ((const Var *) argument)->varattno == InvalidAttrNumber;
}

static void
read_condition(TriggerDef *trigger, Node *condition, int relation)
{
	Bitmapset *columns = NULL;

	if (IsA(condition, Const) && DatumGetBool(((Const *) condition)->constvalue))
		return;
	ChangeVarNodes(condition, relation, 1, 0);
	pull_varattnos(condition, 1, &columns);
	if (checkExprHasSubLink(condition) ||
		(columns != NULL && bms_next_member(columns, -1) + FirstLowInvalidHeapAttributeNumber < 0))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a trigger's WHEN condition cannot have subqueries or system columns"),
				errhint("Make the test in the trigger's function."));
	trigger->condition = (Expr *) condition;
}

/* Are the view's columns, if any, plain columns of the stream of a trigger for each event? */
static bool
read_key(TriggerDef *trigger, List *targets)
{
	ListCell *cell;

	if (targets == NIL)
		return true;
	trigger->key = palloc0(offsetof(KeyDef, columns) + list_length(targets) * sizeof(KeyAttribute));
	foreach(cell, targets)
	{
		const Var *column = (Var *) lfirst_node(TargetEntry, cell)->expr;

		if (!IsA(column, Var) || column->varattno <= 0)
			return false;
		trigger->key->columns[trigger->key->ncolumns++] =
			(KeyAttribute){column->varattno, getBaseType(column->vartype), column->varcollid};
	}
	return !trigger->per_transaction;
}

/* Build the definition in the current memory context.  The lock is kept. */
TriggerDef *
triggerdef_read(Oid definition)
{
	Relation rel = relation_open(definition, AccessShareLock);
	const Query *query = copyObject(get_view_query(rel));
	const FuncExpr *marker = (FuncExpr *) query->jointree->quals;
	const List *from = query->jointree->fromlist;
	TriggerDef *trigger = palloc0(sizeof(TriggerDef));
	int relation;

	trigger->owner = rel->rd_rel->relowner;
	relation_close(rel, NoLock);
	if (!marker_is_call((const Node *) marker, MARKER_TRIGGER) || list_length(from) != 1 ||
		!IsA(linitial(from), RangeTblRef) ||
		!read_call(trigger, list_nth(marker->args, ARGUMENT_CALL)) ||
		!read_key(trigger, query->targetList))
		refuse_definition(definition);

	relation = linitial_node(RangeTblRef, from)->rtindex;
	trigger->stream = rt_fetch(relation, query->rtable)->relid;
	trigger->name = TextDatumGetCString(get_constant(definition, marker, ARGUMENT_NAME));
	trigger->options = options_for_trigger(
		NULL, untransformRelOptions(get_constant(definition, marker, ARGUMENT_OPTIONS)));
	trigger->settings = viewdef_read_settings(get_constant(definition, marker, ARGUMENT_SETTINGS));
	read_condition(trigger, list_nth(marker->args, ARGUMENT_CONDITION), relation);
	return trigger;
}

/* May the current user have this trigger? */
void
triggerdef_check_privileges(const TriggerDef *trigger)
{
	AclMode needed = ACL_TRIGGER | ACL_SELECT;

	if (pg_class_aclmask(trigger->stream, GetUserId(), needed, ACLMASK_ALL) != needed)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for stream %s", get_rel_name(trigger->stream)),
				errhint("A continuous trigger's owner needs TRIGGER and SELECT on its stream."));
	if (!compat_may_execute(trigger->call->funcid))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(trigger->call->funcid));
}

/*
 * view_query.c
 *	  Checking a continuous view's query, and storing it as a plain view.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "capture/capture.h"
#include "command/execute.h"
#include "command/target.h"
#include "command/view_query.h"
#include "ddl/lookups.h"
#include "ddl/register.h"
#include "expr/subquery.h"
#include "plan/nodetype.h"
#include "support/role.h"

/*
 * Raise now, as the view's owner, the errors that the worker would meet: missing privileges, and
 * constant expressions that fail.
 */
void
view_query_rehearse(const ViewPlan *plan)
{
	RoleSwitch outside = role_enter(plan->view->owner, NIL);
	ListCell *cell;

	plan_check_privileges(plan);
	foreach(cell, plan->nodes)
	{
		const ProjectNode *project = lfirst(cell);
		const Node *expressions = node_expressions(lfirst(cell));

		if (expressions != NULL && IsA(expressions, Query))
			subquery_plan(lfirst(cell), NULL);
		if (project->node.kind == NODE_TABLE)
			capture_check(((const TableNode *) project)->relid);
		if (project->node.kind == NODE_PROJECT)
			ExecInitExprList((List *) expression_planner((Expr *) copyObject(
								 lcons(project->condition, list_copy(project->targets)))),
							 NULL);
	}
	ddl_check_may_capture(plan);
	ddl_check_lookups(plan);
	role_leave(outside);
}

/* A free name for the view that holds a query: it is named for its table, in the same schema. */
char *
view_query_choose_name(Oid table)
{
	const char *prefix = get_rel_name(table);
	char *name = psprintf("%.*s$query",
						  pg_mbcliplen(prefix, (int) strlen(prefix), NAMEDATALEN - 12), prefix);
	List *taken = NIL;

	while (OidIsValid(get_relname_relid(plan_unique_name(name, taken), get_rel_namespace(table))))
		taken = lappend(taken, makeString(plan_unique_name(name, taken)));
	return plan_unique_name(name, taken);
}

/* Create the plain view that holds a raw query (see catalog/marker.h), and return its OID. */
Oid
view_query_store(const Statement *statement, Node *query, const ViewPlan *plan)
{
	Oid table = plan->view->table;
	ViewStmt *view = makeNode(ViewStmt);

	view->view = target_name(table);
	view->view->relname = view_query_choose_name(table);
	view->query = (Node *) viewdef_wrap(query, plan->view);
	for (int i = 0; i < plan_result(plan)->columns->natts; i++)
		view->aliases = lappend(
			view->aliases,
			makeString(get_attname(table, (AttrNumber) (viewdef_place(plan->view, i) + 1), false)));
	execute_utility(statement, (Node *) view);
	return RangeVarGetRelid(view->view, NoLock, false);
}

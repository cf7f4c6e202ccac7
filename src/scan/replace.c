/*
 * replace.c
 *	  Putting a custom scan in the place of one of PostgreSQL's own.
 */
#include "postgres.h"

#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"

#include "scan/replace.h"

/* The new path is the only one, and costs what the old one did. */
void
replace_paths(RelOptInfo *rel, const CustomPathMethods *methods)
{
	CustomPath *path = makeNode(CustomPath);

	if (IS_DUMMY_REL(rel))
		return;
	path->path = *(Path *) linitial(rel->pathlist);
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->methods = methods;
	rel->pathlist = NIL;
	add_path(rel, &path->path);
}

/* A path for a scan of a relation.  "parameters" may be NULL.  The caller sets its cost. */
CustomPath *
replace_make_path(RelOptInfo *rel, ParamPathInfo *parameters, const CustomPathMethods *methods)
{
	CustomPath *path = makeNode(CustomPath);

	path->path.pathtype = T_CustomScan;
	path->path.parent = rel;
	path->path.pathtarget = rel->reltarget;
	path->path.param_info = parameters;
	path->path.rows = parameters != NULL ? parameters->ppi_rows : rel->rows;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->methods = methods;
	return path;
}

/* The caller must then set either custom_scan_tlist or scanrelid. */
CustomScan *
replace_make_plan(const CustomScanMethods *methods, List *tlist, List *clauses)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->methods = methods;
	plan->scan.plan.targetlist = tlist;
	plan->scan.plan.qual = extract_actual_clauses(clauses, false);
	return plan;
}

/* ExecScan() needs this for EvalPlanQual, but no row of ours is ever updated. */
bool
replace_recheck(ScanState *node, TupleTableSlot *slot)
{
	return true;
}

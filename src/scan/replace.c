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

/* The caller must then set custom_scan_tlist. */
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

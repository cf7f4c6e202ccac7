/*
 * replace.h
 *	  Putting a custom scan in the place of one of PostgreSQL's own.
 */
#ifndef STREAM_SCAN_REPLACE_H
#define STREAM_SCAN_REPLACE_H

#include "nodes/extensible.h"

extern void replace_paths(RelOptInfo *rel, const CustomPathMethods *methods);
extern CustomPath *replace_make_path(RelOptInfo *rel, ParamPathInfo *parameters,
									 const CustomPathMethods *methods);
extern CustomScan *replace_make_plan(const CustomScanMethods *methods, List *tlist, List *clauses);
extern bool replace_recheck(ScanState *node, TupleTableSlot *slot);

#endif

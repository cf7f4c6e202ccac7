/*
 * input_scan.h
 *	  The StreamInput custom scan, through which the executor reads an operator's input.
 */
#ifndef STREAM_SCAN_INPUT_SCAN_H
#define STREAM_SCAN_INPUT_SCAN_H

#include "access/tupdesc.h"
#include "nodes/pathnodes.h"
#include "utils/queryenvironment.h"

/* Rows that stay where they are for as long as the query runs */
typedef struct InputRows
{
	int64 count;
	void (*fetch)(void *arg, int64 index, Datum *values, bool *nulls);
	void *arg;
} InputRows;

extern void input_scan_init(void);
extern void input_scan_offer(RelOptInfo *rel, const RangeTblEntry *rte);
extern RangeTblEntry *input_scan_entry(int number, TupleDesc columns, bool numbered);
extern int input_scan_number(const RangeTblEntry *rte);
extern List *input_scan_columns(PlannerInfo *root, const RelOptInfo *rel);
extern void input_scan_estimate(Query *query, const InputRows *inputs);
extern QueryEnvironment *input_scan_environment(InputRows *inputs, int count);

#endif

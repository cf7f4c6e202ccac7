/*
 * describe.h
 *	  Spelling the parts of a plan, for the "describe" methods of nodes and windows.
 */
#ifndef STREAM_PLAN_DESCRIBE_H
#define STREAM_PLAN_DESCRIBE_H

#include "plan/plan.h"

extern const char *describe_column(TupleDesc columns, int column);
extern void describe_columns(StringInfo out, const char *prefix, TupleDesc columns,
							 const Bitmapset *selected);
extern char *describe_relation(Oid relid);
extern char *describe_expression(TupleDesc columns, Node *expression);
extern char *describe_duration(int64 duration, int months);

#endif

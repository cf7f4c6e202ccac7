/*
 * view_table.h
 *	  Making the table of a continuous view, or the stream that a query derives.
 */
#ifndef STREAM_COMMAND_VIEW_TABLE_H
#define STREAM_COMMAND_VIEW_TABLE_H

#include "plan/plan.h"
#include "syntax/statement.h"

extern TupleDesc view_table_name_columns(const ViewPlan *plan, List *given);
extern List *view_table_define_columns(TupleDesc columns);
extern void view_table_check_retention(const Statement *statement, const ViewPlan *plan);
extern void view_table_index_for_retention(const Statement *statement, const ViewPlan *plan);
extern Oid view_table_create(const Statement *statement, const IntoClause *into,
							 const ViewPlan *plan, List *stream_options);

#endif

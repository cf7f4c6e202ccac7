/*
 * table_window.h
 *	  Windows on a column of a table or a view.
 */
#ifndef STREAM_PLAN_TABLE_WINDOW_H
#define STREAM_PLAN_TABLE_WINDOW_H

#include "catalog/viewdef.h"

extern void table_window_resolve(Query *query, const ViewDef *view, ParseState *pstate);
extern bool table_window_is_item(const Query *query, const Node *item);
extern void table_window_describe(StringInfo out, const Query *query);

#endif

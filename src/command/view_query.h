/*
 * view_query.h
 *	  Checking a continuous view's query, and storing it as a plain view.
 */
#ifndef STREAM_COMMAND_VIEW_QUERY_H
#define STREAM_COMMAND_VIEW_QUERY_H

#include "plan/plan.h"
#include "syntax/statement.h"

extern void view_query_rehearse(const ViewPlan *plan);
extern char *view_query_choose_name(Oid table);
extern Oid view_query_store(const Statement *statement, Node *query, const ViewPlan *plan);

#endif

/*
 * check.h
 *	  What a continuous query may not contain.
 */
#ifndef STREAM_PLAN_CHECK_H
#define STREAM_PLAN_CHECK_H

#include "parser/parse_node.h"

#include "compat.h"

extern void plan_refuse(ParseState *pstate, const char *construct, int location)
	pg_attribute_noreturn();
extern void plan_too_complex(void) pg_attribute_noreturn();
extern void check_level(const Query *query, ParseState *pstate);
extern void check_expression(Node *node, ParseState *pstate);
extern void check_no_markers(Node *node, ParseState *pstate);
extern bool check_is_correlated(Query *query);
extern bool check_can_fail(Node *expression);
extern bool check_is_repeatable(Node *expression);
extern bool check_result_may_change(const Aggref *aggref);

#endif

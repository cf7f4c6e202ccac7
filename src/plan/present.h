/*
 * present.h
 *	  The ways in which a query reads the current time.
 */
#ifndef STREAM_PLAN_PRESENT_H
#define STREAM_PLAN_PRESENT_H

#include "parser/parse_node.h"

#include "plan/plan.h"

#define PRESENT_WALL 0x01 /* now() */
#define PRESENT_VIEW 0x02 /* stream.now() */

/* present.c */
extern int present_clock_of(const Node *node);
extern int present_clocks_in(Node *expression);
extern bool present_is_read_by(Node *node);
extern void present_normalize(Query *query, ViewPlan *plan, ParseState *pstate);

/* present_hidden.c */
extern bool present_is_builtin(Oid function);
extern bool present_is_time_word(const char *word);
extern Oid present_hidden_by(Node *node);

#endif

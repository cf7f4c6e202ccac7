/*
 * signature.h
 *	  What a view's stored state was made for, and whether a plan still fits it.
 */
#ifndef STREAM_VIEW_SIGNATURE_H
#define STREAM_VIEW_SIGNATURE_H

#include "plan/plan.h"

/* A node that has a layout: see plan/layout.c */
typedef struct SignedNode
{
	int node;
	int state;	   /* the id of what it stores; 0 if it stores nothing */
	bool replayed; /* loading the view would put it right if that were gone */
	const char *layout;
} SignedNode;

/* A signature is a List of SignedNodes, in the order of their plan. */
extern List *signature_of_plan(const ViewPlan *plan);
extern List *signature_read(int64 view);
extern const char *signature_match(int64 view, const ViewPlan *plan, List *signature);
extern void signature_inherit(List *signature, List *older, int stale_from);
extern void signature_record(int64 view, List *signature);
extern int *signature_states(const ViewPlan *plan, List *signature);

#endif

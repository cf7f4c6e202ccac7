/*
 * replace.h
 *	  Deciding how a view gets from one definition to the next.
 */
#ifndef STREAM_VIEW_REPLACE_H
#define STREAM_VIEW_REPLACE_H

#include "storage/registry.h"
#include "plan/compare.h"

typedef struct Redefinition
{
	Registration entry;
	const ViewPlan *before;
	const ViewPlan *after;
	QueryChange change;
	bool force;
	bool misfit;  /* the stored state was made for another plan than "before" */
	Oid unlogged; /* a table whose waiting changes lack columns that the view will read */
} Redefinition;

extern void view_replace_await_tables(Redefinition *change);
extern void view_replace_record(Redefinition *change);
extern void view_replace_misfit(const Registration *entry, const ViewPlan *plan);

#endif

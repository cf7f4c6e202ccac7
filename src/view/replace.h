/*
 * replace.h
 *	  Getting a view from one definition to the next.
 *
 * The statement decides how, and leaves a Replacement.  The worker follows it.
 */
#ifndef STREAM_VIEW_REPLACE_H
#define STREAM_VIEW_REPLACE_H

#include "plan/compare.h"
#include "storage/registry.h"

struct View;

/* A change to a view's query or options */
typedef struct Redefinition
{
	Registration entry;
	const ViewPlan *before;
	const ViewPlan *after;
	QueryChange change;
	bool force;
	bool refresh; /* all that can be is to be computed again, with the rejected events */
	bool misfit;  /* the stored state was made for another plan than "before" */
	Oid unlogged; /* a table whose waiting changes lack columns that the view will read */
} Redefinition;

/* replace_wait.c */
extern void view_replace_await_tables(Redefinition *change);

/* replace.c */
extern void view_announce_change(Registration *entry);
extern void view_replace_record(Redefinition *change);
extern void view_replace_misfit(const Registration *entry, const ViewPlan *plan);

/* replace_apply.c, for the worker */
extern bool view_replace_leaves_sources(const struct View *view);
extern void view_replace_prepare(struct View *view);
extern void view_replace_begin(struct View *view);
extern void view_replace_end(struct View *view);

#endif

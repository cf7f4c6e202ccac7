/*
 * replace.h
 *	  Having a view's new definition take over from its old one.
 */
#ifndef STREAM_OUTPUT_REPLACE_H
#define STREAM_OUTPUT_REPLACE_H

#include "storage/replacement.h"
#include "view/view.h"

/* For the worker */
extern bool takeover_leaves_sources(const View *view);
extern void takeover_prepare(View *view);
extern void takeover_begin(View *view);
extern void takeover_end(View *view, TimestampTz until);

/* For the statements too */
extern TimestampTz takeover_first_waiting(const Replacement *replacement, const View *view);
extern int takeover_bound_column(const ViewPlan *plan);
extern TimestampTz takeover_bound_limit(const ViewPlan *plan, TimestampTz through);

#endif

/*
 * policies.h
 *	  Noticing that row security lets a view see other rows than it did, and following that.
 */
#ifndef STREAM_VIEW_POLICIES_H
#define STREAM_VIEW_POLICIES_H

#include "view/view.h"

extern bool view_policies_need_check(View *view);
extern bool view_policies_have_changed(View *view);
extern bool view_policies_lack_columns(const View *view, const ViewPlan *plan);
extern bool view_policies_follow(const View *view, const ViewPlan *plan);

#endif

/*
 * stored.h
 *	  Going on from a view's stored state, and replaying the view when that is not enough.
 */
#ifndef STREAM_VIEW_STORED_H
#define STREAM_VIEW_STORED_H

#include "view/view.h"

extern void view_number_counters(Progress *progress, const ViewPlan *plan);
extern void view_open_store(View *view);
extern void view_restore(View *view);
extern void view_save(View *view);

#endif

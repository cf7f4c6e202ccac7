/*
 * spread.h
 *	  Deciding when a view uses helpers, how many, and for which of its operators.
 */
#ifndef STREAM_VIEW_SPREAD_H
#define STREAM_VIEW_SPREAD_H

#include "view/view.h"

extern void spread_init(void);
extern void spread_create(View *view);
extern bool spread_has_lapsed(View *view);
extern void spread_begin_step(View *view);
extern void spread_begin_turn(View *view);
extern void spread_finish_step(const View *view);
extern bool spread_is_wanted(const View *view);

#endif

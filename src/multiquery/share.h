/*
 * share.h
 *	  Running the common part of several views' plans once.
 */
#ifndef STREAM_MULTIQUERY_SHARE_H
#define STREAM_MULTIQUERY_SHARE_H

#include "view/view.h"

extern List *shares_complete(List *views);
extern void shares_arrange(List *views);
extern void share_load(View *view);

#endif

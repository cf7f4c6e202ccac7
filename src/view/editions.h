/*
 * editions.h
 *	  The editions of its streams that a view reads, and when deleted events can leave the log.
 */
#ifndef STREAM_VIEW_EDITIONS_H
#define STREAM_VIEW_EDITIONS_H

#include "view/view.h"

extern void view_assign_editions(const View *view);
extern void view_choose_editions(const View *view);
extern void view_set_edition(WindowNode *window, Edition edition);
extern bool source_scrub(const Source *source, int *budget);

#endif

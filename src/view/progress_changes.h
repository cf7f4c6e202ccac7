/*
 * progress_changes.h
 *	  What a view's steps have changed in its Progress, since that was last written whole.
 */
#ifndef STREAM_VIEW_PROGRESS_CHANGES_H
#define STREAM_VIEW_PROGRESS_CHANGES_H

#include "view/progress.h"

extern bool progress_changes_fit(const Progress *base, const Progress *now);
extern Datum progress_changes_encode(const Progress *base, Progress *now);
extern void progress_changes_apply(Progress *progress, Datum stored);

#endif

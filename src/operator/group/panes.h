/*
 * panes.h
 *	  An aggregate's partial results, for each pane of a [RANGE d SLIDE s].
 */
#ifndef STREAM_OPERATOR_GROUP_PANES_H
#define STREAM_OPERATOR_GROUP_PANES_H

#include "operator/group/group.h"

typedef struct Panes Panes;

/* The entries of "groups" are touched whenever their part of the window changes. */
extern Panes *panes_create(GroupShape *shape, State *groups);
extern void panes_add(Panes *self, const Batch *batch);
extern void panes_slide(Panes *self, TimestampTz now);
extern TimestampTz panes_due(Panes *self);
extern Group *panes_merge(Panes *self, const StateEntry *group);

#endif

/*
 * panes.h
 *	  An aggregate's partial results, for each pane of a [RANGE d SLIDE s].
 */
#ifndef STREAM_PANES_H
#define STREAM_PANES_H

#include "operator/group/group.h"

typedef struct Panes Panes;

/* The entries of panes_groups() are touched whenever their part of the window changes. */
extern Panes *panes_create(GroupShape *shape);
extern State *panes_groups(const Panes *self);
extern void panes_add(Panes *self, const Batch *batch);
extern Group *panes_open_partial(Panes *self, TimestampTz end, const Datum *keys, const bool *nulls,
								 StateTable **table);
extern void panes_slide(Panes *self, TimestampTz now);
extern TimestampTz panes_due(Panes *self);
extern Group *panes_merge(Panes *self, const StateEntry *group);

/* aggregate.c */
extern GroupShape *aggregate_shape(const Operator *base);
extern Panes *aggregate_panes(const Operator *base);

#endif

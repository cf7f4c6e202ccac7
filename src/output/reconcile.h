/*
 * reconcile.h
 *	  Making a view's table equal to its replayed result, and locating its rows.
 */
#ifndef STREAM_OUTPUT_RECONCILE_H
#define STREAM_OUTPUT_RECONCILE_H

#include "output/net.h"
#include "output/output.h"

typedef struct Reconciler Reconciler;

extern Reconciler *reconcile_create(Operator *output, TupleDesc columns, Locations *locations,
									Netter *netter);
extern void reconcile_cover(Reconciler *self, TableVisitor is_covered, void *arg);
extern void reconcile_expect(Reconciler *self, const Batch *batch);
extern void reconcile_locate_all(Operator *output, Locations *locations);
extern int64 reconcile_table(Reconciler *self);

#endif

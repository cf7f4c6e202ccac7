/*
 * spool.h
 *	  Rows that wait within one instant, however many they are.
 */
#ifndef STREAM_SPOOL_H
#define STREAM_SPOOL_H

#include "plan/plan.h"
#include "state/held.h"

typedef struct Spool Spool;

extern Spool *spool_create(TupleDesc columns, bool by_time, const SortKey *keys, int nkeys);
extern const HeldShape *spool_shape(const Spool *spool);
extern void spool_add(Spool *spool, const Datum *values, const bool *nulls, int64 time, int64 note);
extern void spool_add_row(Spool *spool, const Batch *batch, int row, int64 time, int64 note);
extern int64 spool_count(const Spool *spool);
extern int spool_next(Spool *spool, int limit, Held ***rows);
extern void spool_rewind(Spool *spool);
extern void spool_clear(Spool *spool);

#endif

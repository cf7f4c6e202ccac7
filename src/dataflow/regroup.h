/*
 * regroup.h
 *	  Rows that an operator sets aside, to take them key by key.
 */
#ifndef STREAM_DATAFLOW_REGROUP_H
#define STREAM_DATAFLOW_REGROUP_H

#include "dataflow/operator.h"
#include "state/queue.h"

/* An operator should flush at a tick if it has been pushed so many rows since it last did. */
#define REGROUP_ROWS 49152

typedef struct Regroup
{
	Operator *owner;
	void (*take)(Operator *owner, const Batch *batch);
	int ncolumns;
	KeyColumn *types;
	MemoryContext context; /* holds the rows */
	int count;
	int capacity;
	Batch rows;
	uint16 *hashes; /* of their keys */
} Regroup;

extern Regroup *regroup_create(Operator *owner, TupleDesc columns,
							   void (*take)(Operator *owner, const Batch *batch));
extern void regroup_add(Regroup *self, const Batch *batch, const int *rows, int count,
						StateEntry *const *entries);
extern void regroup_release(Regroup *self, void (*flush)(Operator *owner));

/*
 * Should a row be set aside, whose key has this queue?  A short queue gains nothing by it.  Since a
 * queue does not change while its rows are set aside, no later row of the key can overtake them.
 */
static inline bool
regroup_suits(const Queue *queue)
{
	return rows_count(&queue->rows) > 1;
}

#endif

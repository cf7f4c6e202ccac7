/*
 * segment.h
 *	  The parts of a plan that helpers can run.
 */
#ifndef STREAM_PARALLEL_SEGMENT_H
#define STREAM_PARALLEL_SEGMENT_H

#include "dataflow/operator.h"

#define NO_CORE (-1)

/*
 * Nodes that follow each other, given by their numbers.  A keyed segment is one node with state,
 * its core, and projections around that.  A stateless one is only projections.
 */
typedef struct Segment
{
	int top;
	int core; /* or NO_CORE */
	int nsources;
	int sources[2]; /* the nodes outside it whose rows it takes, by input of the core */
} Segment;

extern List *segments_find(const Dataflow *dataflow);
extern Bitmapset *segment_nodes(const ViewPlan *plan, const Segment *segment);
extern List *segment_key(const Dataflow *dataflow, const Segment *segment, int input);
extern uint64 segment_fingerprint(const ViewPlan *plan, const Segment *segment);
extern Bitmapset *segment_undecoded(const ViewPlan *plan, const Segment *segment, int input);
extern PlanNode *segment_boundary(const PlanNode *input);

static inline bool
segment_is_keyed(const Segment *segment)
{
	return segment->core != NO_CORE;
}

#endif

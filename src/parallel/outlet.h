/*
 * outlet.h
 *	  Where all that a helper's operators produce goes: to its leader.
 */
#ifndef STREAM_PARALLEL_OUTLET_H
#define STREAM_PARALLEL_OUTLET_H

#include "parallel/segment.h"

extern int outlet_input; /* the input whose rows are being pushed, or -1 */

extern void outlet_attach(Operator *top);
extern Sink *outlet_sink(const Segment *segment);

#endif

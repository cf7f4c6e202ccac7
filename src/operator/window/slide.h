/*
 * slide.h
 *	  [RANGE d SLIDE s], where an aggregate keeps its events as panes.
 */
#ifndef STREAM_OPERATOR_WINDOW_SLIDE_H
#define STREAM_OPERATOR_WINDOW_SLIDE_H

#include "dataflow/window.h"

extern Operator *slide_window_create(Dataflow *dataflow, const PlanNode *node);

#endif

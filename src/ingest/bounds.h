/*
 * bounds.h
 *	  The range of event time that a query's conditions allow.
 */
#ifndef STREAM_INGEST_BOUNDS_H
#define STREAM_INGEST_BOUNDS_H

#include "commands/explain.h"

#include "log/range.h"

extern bool bounds_is_event_time(const StreamDef *stream, Index relid, Node *node);
extern List *bounds_find(const StreamDef *stream, Index relid, List *quals, List **strategies);
extern TimeRange bounds_evaluate(const StreamDef *stream, List *values, List *strategies,
								 ExprContext *context);
extern TimeRange bounds_to_instants(const StreamDef *stream, TimeRange local);
extern void bounds_explain(const StreamDef *stream, List *values, List *strategies,
						   ExprContext *context, ExplainState *es);

#endif

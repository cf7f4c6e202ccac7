/*
 * weight.h
 *	  Finding the stream that each call of stream.weight() is about.
 */
#ifndef STREAM_PLAN_WEIGHT_H
#define STREAM_PLAN_WEIGHT_H

#include "access/htup_details.h"
#include "parser/parse_node.h"

/* No real column has this number. */
#define WEIGHT_ATTNO MaxTupleAttributeNumber

/* Makes what replaces a call, from a reference to the stream's column WEIGHT_ATTNO. */
typedef Node *(*WeightSpelling)(Var *column);

extern void weight_resolve(Query *query, ParseState *pstate, WeightSpelling spell);

#endif

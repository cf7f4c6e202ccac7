/*
 * quick.h
 *	  Shortcuts through some of PostgreSQL's functions.
 */
#ifndef STREAM_EXPR_QUICK_H
#define STREAM_EXPR_QUICK_H

#include "nodes/execnodes.h"

extern void quick_substitute(ExprState *state);

#endif

/*
 * inlet.h
 *	  A place where a view reads a source's log.
 */
#ifndef STREAM_INLET_H
#define STREAM_INLET_H

#include "log/read.h"
#include "operator/operator.h"

typedef struct Inlet
{
	const StreamDef *layout;

	/* While the view has its turn */
	const LogTransaction *current; /* NULL if the transaction in hand has no part here */
	const LogTransaction *next;
	const LogTransaction *end;
	LogReader *reader; /* opened when it is first needed */
} Inlet;

#endif

/*
 * log_input.h
 *	  A place where a view reads a source's log.
 */
#ifndef STREAM_DATAFLOW_LOG_INPUT_H
#define STREAM_DATAFLOW_LOG_INPUT_H

#include "dataflow/operator.h"
#include "log/read.h"

typedef struct LogInput
{
	const StreamDef *layout;

	/* While the view has its turn */
	const LogTransaction *current; /* NULL if the transaction in hand has no part here */
	const LogTransaction *next;
	const LogTransaction *end;
	LogReader *reader; /* opened when it is first needed */
} LogInput;

static inline bool
log_input_has_events(const LogInput *log_input)
{
	return log_input->current != NULL && log_input->current->events > 0;
}

#endif

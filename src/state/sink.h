/*
 * sink.h
 *	  Where a view's operators write their state and their rejects.
 *
 * Operators write to the extension's tables only through a Sink, so they do not depend on
 * running in the process that commits the step.  dataflow/table_sink.c implements it.
 *
 * A sink serves one view.  Its writes take effect in the order of the calls, and commit
 * with the view's progress or not at all.  Never write from within the RowAction of
 * attempt_rows(): a later row's error would roll the write back.
 */
#ifndef STREAM_STATE_SINK_H
#define STREAM_STATE_SINK_H

#include "datatype/timestamp.h"

typedef struct Sink Sink;

/* A row for stream.rejects.  The sink gives it its number and its time. */
typedef struct Reject
{
	Datum event;		  /* as jsonb */
	const char *sqlstate; /* NULL if the event is late */
	const char *message;
	bool counts; /* add it to the view's count of late or failed events */
} Reject;

/* "state" is from operator_state_id().  A method keeps no pointer that it is given. */
typedef struct SinkMethods
{
	/* Store a chunk, a bytea, under a number that its section has no chunk for. */
	void (*put_chunk)(Sink *sink, int state, TimestampTz section, int64 number, Datum chunk);

	/* Delete a section's chunks up to and including a number. */
	void (*drop_chunks)(Sink *sink, int state, TimestampTz section, int64 through);

	/* Delete all the chunks of the sections up to and including a time. */
	void (*drop_sections)(Sink *sink, int state, TimestampTz through);

	void (*put_reject)(Sink *sink, const Reject *reject);
} SinkMethods;

struct Sink
{
	const SinkMethods *methods;
	int chunk_size; /* a chunk should be no larger, unless it holds a single record */
};

#endif

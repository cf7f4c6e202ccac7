/*
 * sink.h
 *	  Where a view's operators write their state and their rejects.
 *
 * Operators write to the extension's tables only through a Sink, so they do not depend on
 * running in the process that commits the step.  dataflow/table_sink.c implements it for that
 * process, and parallel/outlet.c for its helpers.
 *
 * A sink serves one view.  Its writes take effect in the order of the calls, and commit
 * with the view's progress or not at all.  Never write from within the RowAction of
 * attempt_rows(): a later row's error would roll the write back.
 */
#ifndef STREAM_SINK_H
#define STREAM_SINK_H

#include "storage/itemptr.h"

#include "timeline.h"

typedef struct Sink Sink;
struct Batch;
struct Operator;

/* A row for stream.rejects.  The sink gives it its number and its time. */
typedef struct Reject
{
	Datum event;		  /* as jsonb */
	const char *sqlstate; /* NULL if the event is late */
	const char *message;
	bool counts;  /* add it to the view's count of late or failed events */
	int64 source; /* the event's stream; 0 if the row is no event */
	Position at;  /* the event's, as its window saw it */
} Reject;

/* A method keeps no pointer that it is given. */
typedef struct SinkMethods
{
	/* Store a bytea at a position where its run has no chunk.  Say where its row is, if known. */
	ItemPointerData (*put_chunk)(Sink *sink, int64 run, int64 position, Datum chunk);

	/* Optional: wait until the chunks that have been put can be read. */
	void (*await_chunks)(Sink *sink);

	/*
	 * Delete a run's chunks from *position on, while *budget lasts, which is in bytes.
	 * Advance both, and return whether none is left.
	 */
	bool (*drop_chunks)(Sink *sink, int64 run, int64 *position, int64 *budget);

	void (*put_reject)(Sink *sink, const Reject *reject);

	/* Optional: leave reject_row() to another process, for a row that is no event. */
	void (*put_failure)(Sink *sink, const struct Operator *failed, const struct Batch *batch,
						int row, const ErrorData *error);
} SinkMethods;

struct Sink
{
	const SinkMethods *methods;
};

#endif

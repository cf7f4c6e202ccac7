/*
 * protocol.h
 *	  What a leader and its helpers say to each other.
 *
 * A packet is a sequence of messages, each a byte for its kind and then its fields.  Both ends are
 * the same program, so structs and Datums travel as they are in memory.
 */
#ifndef STREAM_PARALLEL_PROTOCOL_H
#define STREAM_PARALLEL_PROTOCOL_H

#include "parallel/segment.h"

/* From the leader.  A helper answers each from CALL_ENTER on with results, and then RESULT_DONE. */
typedef enum CallKind
{
	CALL_COMMIT,  /* the leader's transaction is ending */
	CALL_CLOSE,	  /* the id of a lease that has ended */
	CALL_MOMENT,  /* a Moment, which holds for the calls that follow */
	CALL_ENTER,	  /* a Lease, which the calls that follow are for; the ids of states; any loan */
	CALL_CHANGED, /* the index of one of the core's States, and keys that it has yet to flush */
	CALL_PUSH,	  /* an input, and rows */
	CALL_ADVANCE, /* an input, and a Watermark */
	CALL_DROP,	  /* an input, and a section that is freed */
	CALL_FLUSH,
	CALL_TICK,	/* a time */
	CALL_DUE,	/* asks for RESULT_DUE */
	CALL_FINISH /* the step ends: asks for RESULT_FINISHED */
} CallKind;

typedef enum ResultKind
{
	RESULT_DONE,
	RESULT_ROWS,	/* if the rows have places, the helper waits for their new values */
	RESULT_ADVANCE, /* a Watermark that has passed through the segment */
	RESULT_REJECT,	/* the input of the call in hand, and a Reject */
	RESULT_FAILURE, /* a node, an error's code and message, and one row */
	RESULT_CHUNK,	/* a run, a position and a chunk */
	RESULT_AWAIT,	/* the helper waits for an empty reply, and may then read its chunks */
	RESULT_DUE,		/* a time */
	RESULT_FINISHED /* nanoseconds; an Effort for each node; the return of any loan */
} ResultKind;

/* A segment that a helper runs for as long as the leader has the view loaded */
typedef struct Lease
{
	int64 id;
	int64 view;
	Oid definition;
	int state_memory; /* kB */
	Segment segment;
	uint64 fingerprint;
} Lease;

/* The fields of the Dataflow that the driver sets and the operators read */
typedef struct Moment
{
	TimestampTz instant;
	TimestampTz clock;
	TimestampTz wall;
	TimestampTz sealed;
	int64 refilling; /* these are wide so that the struct has no padding */
	int64 reports_anew;
	int64 straggling;
} Moment;

/* What an operator has done in one helper and one step */
typedef struct Effort
{
	int64 rows_out;
	int64 bytes;
	NodeUsage usage;
} Effort;

/* The rows of a message, whose values point into its packet */
typedef struct WireRows
{
	Batch batch;
	ItemPointerData *places; /* what Batch.places point to, by row; or NULL */
} WireRows;

extern int wire_put_rows(StringInfo out, TupleDesc columns, const Batch *batch, const int *rows,
						 int count);
extern int wire_put_range(StringInfo out, TupleDesc columns, const Batch *batch, int first,
						  int count);
extern WireRows wire_get_rows(ByteReader *in, TupleDesc columns);
extern void wire_put_bytes(StringInfo out, const void *data, Size size);
extern ByteReader wire_get_bytes(ByteReader *in);

static inline void
wire_put_string(StringInfo out, const char *string)
{
	wire_put_bytes(out, string, string != NULL ? strlen(string) + 1 : 0);
}

static inline char *
wire_get_string(ByteReader *in)
{
	ByteReader string = wire_get_bytes(in);

	return bytes_done(&string) ? NULL : unconstify(char *, string.next);
}

static inline void
wire_put_varlena(StringInfo out, Datum value)
{
	wire_put_bytes(out, DatumGetPointer(value), VARSIZE_ANY(DatumGetPointer(value)));
}

static inline Datum
wire_get_varlena(ByteReader *in)
{
	return PointerGetDatum(wire_get_bytes(in).next);
}

#endif

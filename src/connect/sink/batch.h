/*
 * batch.h
 *	  Messages that are to be sent together, and how rows become messages.
 */
#ifndef STREAM_CONNECT_SINK_BATCH_H
#define STREAM_CONNECT_SINK_BATCH_H

#include "access/tupdesc.h"
#include "lib/stringinfo.h"

/* The fields that every message has after the columns */
#define FIELD_EPOCH "stream_epoch"
#define FIELD_SEQUENCE "stream_seq"

/* The offsets are into SinkBatch.bytes. */
typedef struct SinkMessage
{
	int64 sequence;
	int value;
	int value_size;
	int key; /* -1 if there is none */
	int key_size;
} SinkMessage;

typedef struct SinkBatch
{
	int64 epoch;
	int max_messages;
	int max_bytes; /* the message that passes this is the last */
	int count;
	bool is_cut; /* it ends before a row that cannot be sent */
	SinkMessage *messages;
	StringInfoData bytes;
} SinkBatch;

typedef struct RowEncoder RowEncoder;

extern void sink_batch_clear(SinkBatch *batch);
extern RowEncoder *sink_batch_make_encoder(TupleDesc columns, const char *key);
extern bool sink_batch_add_row(SinkBatch *batch, RowEncoder *encoder, int64 sequence,
							   const Datum *values, const bool *nulls);

static inline bool
sink_batch_is_full(const SinkBatch *batch)
{
	return batch->is_cut || batch->count >= batch->max_messages ||
		   batch->bytes.len >= batch->max_bytes;
}

#endif

/*
 * backlog.h
 *	  How far behind the readers are, of each stream that has a max_lag.
 */
#ifndef STREAM_INGEST_BACKLOG_H
#define STREAM_INGEST_BACKLOG_H

#include "nodes/pg_list.h"

#include "catalog/streamdef.h"

/* What the committed tables say of a stream's slowest running reader */
typedef struct LagMeasure
{
	TimestampTz time; /* just before they were read */
	bool has_readers;
	TimestampTz oldest; /* the arrival of the first transaction to be taken, or TIME_MAX */
	int64 taken;		/* of the stream's events */
	int64 waiting;
} LagMeasure;

typedef struct BacklogReading
{
	int64 lag; /* of the slowest running reader, in microseconds */

	/* How many times too fast events come, if the lag has lately been over max_lag; else 0 */
	double excess;
} BacklogReading;

extern void backlog_request_shmem(void);
extern void backlog_attach_shmem(void);

/* For workers */
extern void backlog_publish(int64 stream, int64 max_lag, const LagMeasure *measure, bool after_cut);
extern void backlog_forget(int64 stream);

/* For producers */
extern void backlog_note_commit(int64 stream, int64 max_lag, int64 sent, int64 kept);
extern BacklogReading backlog_read(const StreamDef *stream);
extern bool backlog_wait(const StreamDef *stream, int timeout);
extern int64 backlog_draw_weight(const StreamDef *stream, double stride);

#endif

/*
 * gauge.h
 *	  How far behind the readers are, of each stream that has a max_lag.
 */
#ifndef STREAM_GAUGE_H
#define STREAM_GAUGE_H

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

extern void gauge_request_shmem(void);
extern void gauge_attach_shmem(void);

/* For workers */
extern void gauge_publish(int64 stream, int64 max_lag, const LagMeasure *measure, bool after_cut);
extern void gauge_forget(int64 stream);

/* For producers */
extern void gauge_note_commit(int64 stream, int64 events);
extern int64 gauge_lag(const StreamDef *stream);
extern bool gauge_wait(const StreamDef *stream, int timeout);
extern int64 gauge_draw_weight(const StreamDef *stream, double stride);

#endif

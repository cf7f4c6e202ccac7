/*
 * on_conflict.h
 *	  The target of an ON CONFLICT clause on a stream.
 */
#ifndef STREAM_INGEST_ON_CONFLICT_H
#define STREAM_INGEST_ON_CONFLICT_H

extern void on_conflict_init(void);

#endif

/*
 * copy.h
 *	  Running the common forms of COPY into a stream with our own reader of lines.
 */
#ifndef STREAM_INGEST_COPY_COPY_H
#define STREAM_INGEST_COPY_COPY_H

extern void ingest_copy_init(void);

#endif

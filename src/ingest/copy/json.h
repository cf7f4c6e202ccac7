/*
 * json.h
 *	  Quick input of jsonb.
 */
#ifndef STREAM_INGEST_COPY_JSON_H
#define STREAM_INGEST_COPY_JSON_H

/* A LiteralReader */
extern bool json_read(char *start, const char *end, int32 typmod, Datum *value);

#endif

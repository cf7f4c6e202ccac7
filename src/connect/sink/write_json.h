/*
 * write_json.h
 *	  Writing a value as to_json() would.
 */
#ifndef STREAM_CONNECT_SINK_WRITE_JSON_H
#define STREAM_CONNECT_SINK_WRITE_JSON_H

#include "fmgr.h"
#include "lib/stringinfo.h"

typedef struct JsonType
{
	Oid base; /* for a domain, its base type */
	FmgrInfo output;
	FmgrInfo to_json;
} JsonType;

extern void write_json_prepare(JsonType *self, Oid type);
extern void write_json_integer(StringInfo out, int64 value);
extern void write_json(StringInfo out, JsonType *type, Datum value);

#endif

/*
 * options.h
 *	  The WITH options of a source.
 */
#ifndef STREAM_CONNECT_SOURCE_OPTIONS_H
#define STREAM_CONNECT_SOURCE_OPTIONS_H

#include "datatype/timestamp.h"
#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

typedef enum Format
{
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_BYTES,
	FORMAT_DEBEZIUM
} Format;

/* Each unit of time is its power of ten in a second. */
typedef enum EpochUnit
{
	EPOCH_NONE = -1,
	EPOCH_SECONDS = 0,
	EPOCH_MILLISECONDS = 3,
	EPOCH_MICROSECONDS = 6,
	EPOCH_NANOSECONDS = 9
} EpochUnit;

typedef struct SourceOptions
{
	const char *topic;
	Format format;
	const char *start;	   /* as typed */
	Bitmapset *partitions; /* NULL for all */
	EpochUnit epoch;
	bool strict;
	char delimiter;
	int max_message_bytes;
} SourceOptions;

extern SourceOptions source_options_read(List *options);
extern TimestampTz source_options_start(const SourceOptions *options);

#endif

/*
 * consumer.h
 *	  Named consumers, and their places in a stream.
 */
#ifndef STREAM_CONSUMER_CONSUMER_H
#define STREAM_CONSUMER_CONSUMER_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "storage/place.h"

/* How the name of a sink's consumer begins */
#define CONSUMER_SINK_PREFIX "stream_connect sink "

typedef struct Consumer
{
	int64 source;
	int64 step; /* 0 if it is not stored */
	const char *name;
	NameData owner;
	Place place;
	TimestampTz moved_at;
} Consumer;

extern void consumer_lock(int64 source, const char *name);
extern void consumer_lock_start(int64 source);
extern bool consumer_bar_start(int64 source);
extern Consumer *consumer_find(int64 source, const char *name, Snapshot snapshot);
extern List *consumer_list(int64 source, Snapshot snapshot);
extern void consumer_write(Consumer *consumer);
extern void consumer_remove(const Consumer *consumer);
extern void consumer_remove_sinks(void);
extern TimestampTz consumer_least_place(int64 source);
extern int64 consumer_least_sequence(int64 view);

/* read.c */
extern void consumer_await_order(int64 source);

#endif

/*
 * feed.h
 *	  What a sink reads: the events of a stream, or the rows of an appending view.
 *
 * Both are numbered from 1.  In a Place, "event" is the last number that has been passed; a view
 * uses no other field.
 */
#ifndef STREAM_CONNECT_SINK_FEED_H
#define STREAM_CONNECT_SINK_FEED_H

#include "utils/snapshot.h"

#include "connect/connector.h"
#include "connect/sink/batch.h"
#include "storage/place.h"
#include "storage/registry.h"

extern Registration feed_find(const Connector *connector);
extern void feed_check(const Connector *connector, const char *key);
extern Place feed_beginning(const Registration *feed);
extern Place feed_end(const Registration *feed, Snapshot snapshot);
extern Place feed_read(const Registration *feed, Place place, const char *key, SinkBatch *batch);

#endif

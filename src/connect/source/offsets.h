/*
 * offsets.h
 *	  Where a source is in each partition, in stream_connect.source and source_offset.
 */
#ifndef STREAM_CONNECT_SOURCE_OFFSETS_H
#define STREAM_CONNECT_SOURCE_OFFSETS_H

#include "connect/source/inbox.h"

/* For statements */
extern void offsets_reset(Oid id, TimestampTz start);
extern void offsets_accept_gap(Oid id);
extern void offsets_forget(Oid id);
extern ConnectorBacklog offsets_measure(const Connector *connector);

/* For the worker, in its transactions */
extern TimestampTz offsets_start(const Connector *connector, const SourceOptions *options);
extern void offsets_place(Oid id, Inbox *inbox, const Survey *survey);
extern void offsets_store(Oid id, const Inbox *inbox);
extern void offsets_note_gap(Oid id);

/* Has offsets_store() anything to write? */
extern bool offsets_have_moved(const Inbox *inbox);

#endif

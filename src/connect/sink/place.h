/*
 * place.h
 *	  What is stored for a sink: how far it has sent, and under which epoch.
 */
#ifndef STREAM_CONNECT_SINK_PLACE_H
#define STREAM_CONNECT_SINK_PLACE_H

#include "connect/connector.h"
#include "consumer/consumer.h"

/* Which copy of the database a sink is in */
typedef struct SinkHome
{
	int64 system_identifier;
	int64 timeline;
	Oid database;
	Oid connector;
} SinkHome;

/* A row of stream_connect.sink */
typedef struct SinkPlace
{
	Oid connector;
	int64 source;
	char consumer[NAMEDATALEN];
	int64 sent;
	int64 seen;
	TimestampTz seen_at;
	int64 epoch;
	SinkHome home;
} SinkPlace;

extern SinkPlace sink_place_make(const Connector *connector, int64 source);
extern bool sink_place_read(Oid connector, SinkPlace *place);
extern void sink_place_write(const SinkPlace *place);
extern void sink_place_forget(Oid connector);
extern Consumer *sink_place_lock(const SinkPlace *place);
extern void sink_place_move(SinkPlace *place, Oid owner, Place to);
extern SinkHome sink_home(Oid connector);
extern void sink_place_begin_epoch(SinkPlace *place);

#endif

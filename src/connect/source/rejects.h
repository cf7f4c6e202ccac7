/*
 * rejects.h
 *	  The messages that sources could not take, for stream.rejects.
 */
#ifndef STREAM_CONNECT_SOURCE_REJECTS_H
#define STREAM_CONNECT_SOURCE_REJECTS_H

#include "connect/source/message.h"

extern void rejects_add(Oid id, const char *topic, const Message *message, const ErrorData *error);
extern void rejects_trim(Oid id, TimestampTz before);

#endif

/*
 * link.h
 *	  A helper's end of the Channel to its leader.
 */
#ifndef STREAM_PARALLEL_LINK_H
#define STREAM_PARALLEL_LINK_H

#include "parallel/protocol.h"

extern Oid link_attach(Datum handle);
extern ByteReader link_receive(void);
extern StringInfo link_begin(ResultKind kind);
extern ByteReader link_await_reply(void);
extern void link_leave_error(const ErrorData *error);

#endif

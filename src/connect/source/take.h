/*
 * take.h
 *	  Taking messages from the inbox into the target, in the order of their times.
 */
#ifndef STREAM_CONNECT_SOURCE_TAKE_H
#define STREAM_CONNECT_SOURCE_TAKE_H

#include "connect/source/inbox.h"
#include "connect/source/target.h"

/* Would take_messages() find any?  "in_order" is Target.has_event_time. */
extern bool take_is_ready(const Inbox *inbox, bool in_order);

/* Write or reject up to "most" messages, or as many as suit one transaction.  Returns how many. */
extern int64 take_messages(Oid id, Inbox *inbox, Target *target, int64 most);

#endif

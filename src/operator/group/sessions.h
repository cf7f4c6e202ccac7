/*
 * sessions.h
 *	  The sessions of a SESSION window, and the groups of their events.
 */
#ifndef STREAM_OPERATOR_GROUP_SESSIONS_H
#define STREAM_OPERATOR_GROUP_SESSIONS_H

#include "lib/ilist.h"

#include "operator/group/group.h"
#include "state/timer.h"

/*
 * A session that is past its grace is closed.  It stays for one more gap, so that a
 * straggler which would have joined it is known to be late.
 */
typedef struct Session
{
	StateEntry *entry; /* whose payload this is; its key is the ordinal of its first event */
	StateEntry *partition;
	dlist_node link; /* among the partition's, by time */
	TimestampTz start;
	TimestampTz end;
	bool closed;
	Timer timer;
	dlist_head groups;
} Session;

/* What follows the Group in the payload of a session's group */
typedef struct Member
{
	StateEntry *entry; /* NULL until it is in its session's list */
	dlist_node link;
	int64 shown; /* copies that have been emitted, and with what bounds */
	TimestampTz shown_start;
	TimestampTz shown_end;
} Member;

typedef struct Sessions
{
	Operator base;
	const AggregateNode *plan;
	int64 gap;
	bool final;				/* a session is emitted once, as it closes */
	StateTable *partitions; /* the payload is a list of Sessions */
	StateTable *sessions;
	StateTable *groups;
	RowCodec *partition_codec;
	Timers *timers;
	GroupShape *shape;
	Batch *output;
} Sessions;

/* sessions.c */
extern bool sessions_assign(Operator *base, const Batch *events, Datum *assigned);

/* session_groups.c */
extern void session_groups_load(Sessions *self);
extern void session_groups_push(Operator *base, const Batch *batch);
extern void session_groups_merge(Sessions *self, Session *session, Session *other);
extern void session_groups_emit(Sessions *self, List *sessions);
extern void session_groups_drop(Sessions *self, Session *session);

#endif

/*
 * sessions.h
 *	  The sessions of a SESSION window, and the groups of their events.
 */
#ifndef STREAM_SESSIONS_H
#define STREAM_SESSIONS_H

#include "operator/group/group.h"
#include "state/rows.h"

#define PART_PARTITIONS 1

/*
 * A session that is past its grace is closed.  It stays for one more gap, so that a
 * straggler which would have joined it is known to be late.
 *
 * Without a grace, a session is closed when the stretch that has its end is freed.  It stays until
 * those of all its events are.  The timers then go by arrival time.
 */
typedef struct Session
{
	int64 id; /* the ordinal of its first event */
	TimestampTz start;
	TimestampTz end;
	bool closed;
	bool changed; /* since its rows were emitted */
} Session;

/* The payload of "partitions", whose timer is for its first session that closes or goes */
typedef struct SessionList
{
	RowList sessions; /* in order of time, so the closed ones come first */
	RowList members;  /* the keys of their groups, each with its session's id as its time */
	bool has_changes;
	TimestampTz changed_from; /* no session that starts earlier has changed */
} SessionList;

/* What follows the Group in the payload of a session's group */
typedef struct Member
{
	bool listed; /* among its partition's members */
	int64 shown; /* copies that have been emitted, and with what bounds */
	TimestampTz shown_start;
	TimestampTz shown_end;
} Member;

/* A session, and the list that has it */
typedef struct SessionRef
{
	SessionList *list;
	Session session;
} SessionRef;

typedef struct Sessions
{
	Operator base;
	const AggregateNode *plan;
	int64 gap;
	bool final;					 /* a session is emitted once, as it closes */
	struct Stretches *stretches; /* NULL if the view has a grace */
	StateTable *partitions;
	StateTable *groups; /* their first key is the session's id */
	HeldShape *session_shape;
	HeldShape *key_shape;	 /* of a group's keys */
	HeldShape *member_shape; /* of those after the first */
	GroupShape *shape;
	SessionRef assigned[BATCH_ROWS]; /* only the lists and the ids */
	Batch *output;
} Sessions;

/* sessions.c */
extern int sessions_assign(Operator *base, const Batch *events, Datum *assigned);
extern void sessions_release(Operator *base);
extern void sessions_insert(Sessions *self, SessionList *list, Session session);

/* session_groups.c */
extern void session_groups_create(Sessions *self);
extern void session_groups_enlist(Sessions *self, SessionList *list, StateEntry *group);
extern void session_groups_push(Operator *base, const Batch *batch);
extern void session_groups_merge(Sessions *self, SessionList *list, int64 id, int64 later);
extern void session_groups_emit(Sessions *self, List *sessions);
extern void session_groups_drop(Sessions *self, SessionList *list, int64 id);
extern void session_groups_forget_rows(Sessions *self);

#endif

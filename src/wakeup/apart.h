/*
 * apart.h
 *	  Which views run apart from their pipelines, and in which workers.
 *
 * None of this is durable.  After a restart every view begins at home, in the worker that holds
 * its pipeline.  scheduler/placement.c makes the decisions.
 */
#ifndef STREAM_WAKEUP_APART_H
#define STREAM_WAKEUP_APART_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

typedef enum ApartReason
{
	APART_NOT,
	APART_READER,	   /* it reads a view that is apart, or did until lately */
	APART_CATCHING_UP, /* it was behind, and had much to do */
	APART_SLOW,
	APART_ALONE /* commit = 'alone' */
} ApartReason;

/* In place of a side worker's number */
#define AT_HOME (-1)

typedef struct Placement
{
	ApartReason reason;
	int worker;
	int32 resumes;		   /* the view's, when it left */
	int departures;		   /* how often it has left for being slow */
	TimestampTz costly_at; /* when it last had a costly step */
	bool crowded;		   /* no process of its own could be had for it */
	bool by_choice; /* only commit = 'alone' keeps it apart: its own, or that of a view it reads */
} Placement;

#define NOT_APART ((Placement){.reason = APART_NOT, .worker = AT_HOME})

extern int setting_turn_timeout; /* ms */

extern void apart_init(void);
extern void apart_request_shmem(void);
extern void apart_attach_shmem(void);

extern Placement apart_find(int64 view);
extern bool apart_place(int64 view, Placement placement);
extern List *apart_list(int worker);
extern const char *apart_obstacle(int64 view);
extern void apart_send_home(Oid database, int worker);
extern void apart_forget_database(Oid database);

#endif

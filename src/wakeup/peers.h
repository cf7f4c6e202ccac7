/*
 * peers.h
 *	  What the workers that run one database's views know of each other.
 *
 * Each has a worker number.  Worker 0 runs whenever the database has work.  The
 * further workers are started for its other pipelines, if processes can be spared.
 * Side workers have no pipelines, and run the views that have left theirs: see apart.h.
 */
#ifndef STREAM_WAKEUP_PEERS_H
#define STREAM_WAKEUP_PEERS_H

#include "wakeup/wakeup.h"

#define MAX_WORKERS_PER_DATABASE 64
#define FIRST_SIDE_WORKER MAX_WORKERS_PER_DATABASE

/* What another worker has done */
#define NEWS_CUT 0x01		  /* placed transactions in the order */
#define NEWS_CLAIMS 0x02	  /* taken or given up a pipeline or a view */
#define NEWS_DEFINITIONS 0x04 /* placed a change to the registry */
#define NEWS_REREAD 0x08	  /* read the registry, so peers_all_know_definitions may now hold */
#define NEWS_PROGRESS 0x10	  /* moved on in a pipeline that several workers have views of */

/* Why a worker is not there to run pipelines */
typedef enum Absence
{
	ABSENCE_EXITED,
	ABSENCE_DENIED /* it was summoned, but no process or slot could be had for it */
} Absence;

extern int peers_take_news(void);
extern void peers_post(int news);
extern bool peers_all_know_definitions(void);
extern int peers_emptiest(int *pipelines);
extern int peers_vacant_side(void);
extern int peers_running_side(bool even_stalled);
extern bool peers_is_running(int number);
extern void peers_summon(int number);
extern void peers_publish(int pipelines, int database_views);
extern void peers_note_absence(Oid database, DatabaseSlot *slot, Absence absence);

static inline bool
slot_is_side(const DatabaseSlot *slot)
{
	return slot->role == WORKER_VIEWS && slot->number >= FIRST_SIDE_WORKER;
}

static inline bool
is_side_worker(void)
{
	return slot_is_side(this_worker.slot);
}

#endif

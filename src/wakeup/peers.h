/*
 * peers.h
 *	  What the workers that run one database's views know of each other.
 *
 * Each has a worker number.  Worker 0 runs whenever the database has work.  The
 * further workers are started for its other pipelines, if processes can be spared.
 */
#ifndef STREAM_WAKEUP_PEERS_H
#define STREAM_WAKEUP_PEERS_H

#include "wakeup/wakeup.h"

#define MAX_WORKERS_PER_DATABASE 64

/* What another worker has done */
#define NEWS_CUT 0x01		  /* placed transactions in the order */
#define NEWS_CLAIMS 0x02	  /* taken or given up a pipeline */
#define NEWS_DEFINITIONS 0x04 /* placed a change to the registry */
#define NEWS_REREAD 0x08	  /* read the registry, so peers_all_know_definitions may now hold */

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
extern void peers_summon(int number);
extern void peers_publish(int pipelines, int database_views);
extern void peers_note_absence(Oid database, DatabaseSlot *slot, Absence absence);

#endif

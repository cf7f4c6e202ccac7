/*
 * lane.h
 *	  What the workers that run one database's views know of each other.
 *
 * Each has a lane.  Lane 0 is there whenever the database has work; the others
 * are started for its further pipelines, if processes can be spared.
 */
#ifndef STREAM_WAKEUP_LANE_H
#define STREAM_WAKEUP_LANE_H

#include "wakeup/wakeup.h"

#define MAX_LANES 64

/* What another lane has done */
#define NEWS_CUT 0x01
#define NEWS_CLAIMS 0x02	  /* taken or given up a pipeline */
#define NEWS_DEFINITIONS 0x04 /* placed a change to the registry */
#define NEWS_REREAD 0x08	  /* read the registry, which we may have been waiting for */

extern int lane_own; /* -1 in any other process */

/* For the lanes' workers */
extern int lane_take_news(void);
extern void lane_post(int news);
extern bool lane_all_know_definitions(void);
extern int lane_emptiest(int *pipelines);
extern void lane_summon(int lane);
extern void lane_publish(int pipelines, int database_views);

/* The caller holds the lock exclusively. */
extern void lane_close(DatabaseSlot *slot);
extern void lane_deny(DatabaseSlot *slot);

#endif

/*
 * ready.h
 *	  Whether the database is whole, or still being restored.
 */
#ifndef STREAM_CATALOG_READY_H
#define STREAM_CATALOG_READY_H

#define READY_TRIGGER "stream_restored"
#define READY_HINT "If the restore is complete, run REFRESH MATERIALIZED VIEW stream.ready."

extern Oid ready_sentinel(void);
extern bool ready_exists(void);
extern bool ready_is_set(void);
extern void ready_create(void);
extern void ready_set(void);

#endif

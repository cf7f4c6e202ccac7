/*
 * registry.h
 *	  Which relations are streams and continuous views, and their ids.
 */
#ifndef STREAM_REGISTRY_H
#define STREAM_REGISTRY_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

typedef struct Registration
{
	int64 id;		/* names the object in all stored data */
	Oid relation;	/* a stream's foreign table, or a view's table */
	Oid definition; /* a view's query; InvalidOid for a stream */
	bool paused;
	int32 resumes; /* how often the view has been resumed */
} Registration;

extern int64 registry_add(Oid relation, Oid definition);
extern void registry_update(const Registration *entry);
extern void registry_remove(int64 id);
extern bool registry_find(Oid relid, Registration *entry);
extern bool registry_find_id(int64 id, Snapshot snapshot, Registration *entry);
extern List *registry_list(Snapshot snapshot);

static inline bool
registration_is_view(const Registration *entry)
{
	return OidIsValid(entry->definition);
}

#endif

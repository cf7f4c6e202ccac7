/*
 * registry.h
 *	  Which relations are streams, continuous views and captured tables, and their ids.
 */
#ifndef STREAM_STORAGE_REGISTRY_H
#define STREAM_STORAGE_REGISTRY_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

/* These are stored. */
typedef enum RegisteredKind
{
	KIND_STREAM = 's',
	KIND_VIEW = 'v',
	KIND_TABLE = 't'
} RegisteredKind;

typedef struct Registration
{
	int64 id; /* names the object in all stored data */
	RegisteredKind kind;
	Oid relation;
	Oid definition; /* the query of a view or of a derived stream; else InvalidOid */
	bool appends;	/* the view shows each instant, and not just its latest result */
	bool paused;
	int32 resumes; /* how often the view has been resumed or redefined */
} Registration;

extern int64 registry_new_id(void);
extern int64 registry_add(Registration entry);
extern void registry_update(const Registration *entry);
extern void registry_remove(int64 id);
extern bool registry_find(Oid relid, Registration *entry);
extern bool registry_find_id(int64 id, Snapshot snapshot, Registration *entry);
extern List *registry_list(Snapshot snapshot);

/* A derived stream is a view too, in that the worker runs its query. */
static inline bool
registration_is_view(const Registration *entry)
{
	return OidIsValid(entry->definition);
}

/*
 * The id of a source that exists only to hold one mark, which shows where in the order a view or a
 * trigger begins
 */
static inline int64
registration_start_mark(int64 view)
{
	return view - 1;
}

#endif

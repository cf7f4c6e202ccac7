/*
 * managed.h
 *	  Tables whose rows another extension keeps elsewhere.
 */
#ifndef STREAM_CATALOG_MANAGED_H
#define STREAM_CATALOG_MANAGED_H

#include "nodes/pg_list.h"

/* A kind is a phrase for messages, such as "a hypertable of TimescaleDB". */
extern Oid managed_find(const List *tables, const char *extension, const char **kind);
extern void managed_visit_new(void (*visit)(Oid table, const char *kind));
extern bool managed_has_citus(void);

#endif

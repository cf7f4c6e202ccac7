/*
 * dependencies.h
 *	  What in PostgreSQL's catalogs a definition rests on, and whether that has changed.
 */
#ifndef STREAM_CATALOG_DEPENDENCIES_H
#define STREAM_CATALOG_DEPENDENCIES_H

#include "nodes/pg_list.h"

typedef struct Dependency
{
	Oid class;
	Oid object;
	uint64 version; /* 0 if a plan copies nothing from it */
} Dependency;

extern List *dependencies_of(Oid definition);
extern void dependencies_add(List **dependencies, Oid class, Oid object);
extern bool dependencies_include(List *dependencies, Oid class, Oid object);
extern List *dependencies_copied(List *dependencies);
extern List *dependencies_row_types(List *dependencies);
extern bool dependencies_have_changed(List *dependencies);

#endif

/*
 * auto_index.h
 *	  Indexes that a lookup builds for one step, on tables that lack one.
 */
#ifndef STREAM_SCAN_AUTO_INDEX_H
#define STREAM_SCAN_AUTO_INDEX_H

#include "nodes/extensible.h"
#include "nodes/params.h"

/* The automatic indexes of one query.  Its planner and its executor are given "parameters". */
typedef struct AutoIndexes
{
	ParamListInfo parameters;
	MemoryContext context; /* holds all of this, and the indexes */
	bool offered;		   /* may the planner use them? */
	double build_cost;	   /* the planner adds that of each index that it could use */
	bool unfinished;	   /* an error has interrupted the building of one */
	List *built;
} AutoIndexes;

/* The members of a plan's custom_exprs and custom_private.  Each is a List. */
/* clang-format off */
enum { AUTO_INDEX_FILTER, AUTO_INDEX_KEYS, AUTO_INDEX_PROBES };
enum { AUTO_INDEX_KEY_HASHES, AUTO_INDEX_PROBE_HASHES, AUTO_INDEX_COLLATIONS };
/* clang-format on */

#define AUTO_INDEX_NAME "StreamAutoIndex"

/* auto_index.c */
extern const CustomScanMethods auto_index_scan_methods;
extern AutoIndexes *auto_indexes_create(void);
extern AutoIndexes *auto_indexes_of(ParamListInfo parameters);

/* auto_index_path.c */
extern void auto_index_init(void);

#endif

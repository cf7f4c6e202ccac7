/*
 * auto_index.h
 *	  Indexes that a lookup builds for one step, on tables that lack one.
 */
#ifndef STREAM_SCAN_AUTO_INDEX_H
#define STREAM_SCAN_AUTO_INDEX_H

#include "nodes/extensible.h"
#include "nodes/params.h"
#include "nodes/pathnodes.h"

/* The automatic indexes of one query.  Its planner and its executor are given "parameters". */
typedef struct AutoIndexes
{
	ParamListInfo parameters;
	MemoryContext context; /* holds all of this, and the indexes */
	bool offered;		   /* may the planner use them? */
	double build_cost;	   /* the planner adds that of each index that it could use */
	bool unfinished;	   /* an error has interrupted the building of one */
	bool forgone;		   /* and so the query is to do without any that could fail */
	List *built;
	List *overlays; /* the values of the parameters: see lookup/overlay.h */
} AutoIndexes;

/* A condition that an index can serve */
typedef struct Equality
{
	const OpExpr *clause;
	Node *key;	 /* the table's side */
	Node *probe; /* the other */
	Oid key_hash;
	Oid probe_hash;
} Equality;

/* One side of the equalities */
typedef struct KeyHasher
{
	List *expressions; /* ExprStates */
	FmgrInfo *functions;
	List *collations;
} KeyHasher;

/* The members of a plan's custom_exprs and custom_private.  Each is a List. */
/* clang-format off */
enum { AUTO_INDEX_KEYS, AUTO_INDEX_PROBES, AUTO_INDEX_FILTER };
enum { AUTO_INDEX_KEY_HASHES, AUTO_INDEX_PROBE_HASHES, AUTO_INDEX_COLLATIONS };
/* clang-format on */

#define AUTO_INDEX_NAME "StreamAutoIndex"

/* auto_index.c */
extern const CustomScanMethods auto_index_scan_methods;
extern AutoIndexes *auto_indexes_create(List *overlays);
extern AutoIndexes *auto_indexes_of(ParamListInfo parameters);
extern KeyHasher key_hasher_make(CustomScanState *node, int expressions, int hashes);
extern bool key_hasher_run(const KeyHasher *hasher, ExprContext *context, uint32 *hash);

/* auto_index_path.c */
extern List *auto_index_equalities(PlannerInfo *root, RelOptInfo *rel, List *conditions);
extern void auto_index_list_keys(List *equalities, List **sides, List **functions);
extern void auto_index_init(void);

#endif

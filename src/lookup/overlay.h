/*
 * overlay.h
 *	  How a table differed, at earlier places in the order, from what one snapshot sees of it.
 */
#ifndef STREAM_LOOKUP_OVERLAY_H
#define STREAM_LOOKUP_OVERLAY_H

#include "nodes/parsenodes.h"
#include "storage/itemptr.h"

#include "log/cut.h"
#include "catalog/streamdef.h"
#include "lookup/shelf.h"

/* The place of the transactions that no cut has placed yet */
#define PLACE_UNCUT (TIME_MAX - 1)

/* From one place to just before another, the table had more or fewer copies of a row than now. */
typedef struct Version
{
	int64 hash; /* by which an index finds it */
	TimestampTz until;
	TimestampTz from;
	TimestampTz least_from; /* among this version and those before it that have its hash */
	int64 copies;
	int64 row; /* where Overlay.rows has it */
	int64 size;
	int64 ranks; /* if the table has more copies now: where Overlay.ranks tells them apart */
} Version;

/* Goes through the versions that have a hash, and that hold at the overlay's place. */
typedef struct VersionCursor
{
	Shelf *index;
	int64 hash;
	int64 position;
	Version version;
} VersionCursor;

typedef struct Overlay
{
	int number; /* from 1, among the overlays of a query */
	Oid table;
	bool inherited;
	const StreamDef *layout;
	RowCodec codec;			 /* the layout's, without the flags */
	AttrNumber *attnums;	 /* of those columns, in the table */
	List *uncut;			 /* LogTransactions */
	TimestampTz last_change; /* the overlay is empty from this place on */
	TimestampTz place;		 /* as of which the executor is to see the table */

	/* For one row */
	Datum *values;
	bool *nulls;
	StringInfoData encoded;
	StringInfoData stored;

	/* What overlay_build() makes */
	MemoryContext context; /* NULL until it has run */
	TimestampTz built_from;
	TimestampTz known_from; /* earlier changes were logged without some of the columns */
	Shelf *arrivals;		/* of the changes */
	Shelf *rows;
	Shelf *ranks;
	Shelf *added;	/* an index, by the whole row, of the Versions that the table had fewer of */
	Shelf *removed; /* the other Versions */
	List *indexes;	/* of those: see overlay_scan.c */
} Overlay;

/* overlay.c */
extern Overlay *overlay_create(const StreamDef *layout, bool inherited);
extern void overlay_build(Overlay *overlay, TimestampTz from);
extern void overlay_sort_version(Sorter *sorter, const Version *version);
extern Shelf *overlay_make_index(const Overlay *overlay, Sorter *sorter);
extern void overlay_search(const Overlay *overlay, Shelf *index, int64 hash, VersionCursor *cursor);
extern bool overlay_next(const Overlay *overlay, VersionCursor *cursor);
extern ByteReader overlay_read_row(const Overlay *overlay, const Version *version, StringInfo out);
extern bool overlay_hides(Overlay *overlay, Oid member, ItemPointer tid);

/* overlay_scan.c */
extern void overlay_scan_init(void);
extern RangeTblEntry *overlay_scan_entry(const Overlay *overlay);

/* overlay_query.c */
extern void overlay_substitute(Query *query, int index, const Overlay *overlay);
extern RangeTblEntry *overlay_subquery_entry(Query *query);
extern Query *overlay_make_query(RangeTblEntry *from, List *targets, Node *condition);

#endif

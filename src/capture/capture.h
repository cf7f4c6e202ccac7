/*
 * capture.h
 *	  Following a table: its changes in the log, and its rows at any point of the order.
 *
 * A captured table is a source.  Its members are the table itself, and its partitions or
 * inheritance children at any depth.  A change is an event that has the columns which views use,
 * and after them a byte of flags.  An update is a removal and then an addition.  The table of a
 * continuous view is logged in the same form, though by the worker, and with all its columns.
 */
#ifndef STREAM_CAPTURE_CAPTURE_H
#define STREAM_CAPTURE_CAPTURE_H

#include "executor/tuptable.h"

#include "log/read.h"
#include "storage/registry.h"

#define CHANGE_REMOVES 0x01
#define CHANGE_INHERITED 0x02 /* the row is a descendant's */
#define CHANGE_EXPIRED 0x04	  /* a view's retention removes the row */
#define CHANGE_DETACHED 0x08  /* the row leaves with its partition or child */

#define CAPTURE_ROW_TRIGGER "stream_capture"
#define CAPTURE_TRUNCATE_TRIGGER "stream_capture_truncate"

/* How the rows of one member become changes of a source */
typedef struct ColumnMap
{
	const StreamDef *layout;
	int flags;
	int ncolumns;
	AttrNumber *attnums;
	AttrNumber last;
} ColumnMap;

/* layout.c */
extern StreamDef *capture_layout(const Registration *source, Relation member, List *inputs);
extern StreamDef *capture_layout_of_view(int64 view, Relation table);
extern ColumnMap *capture_map(const StreamDef *layout, Relation member);
extern void capture_encode(const ColumnMap *mapping, TupleTableSlot *slot, int flags,
						   StringInfo out);
extern void capture_encode_row(const StreamDef *layout, const Datum *values, const bool *nulls,
							   int flags, StringInfo out);

/* family.c */
extern List *capture_members(Oid table, Snapshot snapshot, LOCKMODE mode);
extern List *capture_parents(Oid table);
extern List *capture_sources_if(Oid member, Oid child, List *its_parents);
extern List *capture_sources_of(Oid member);
extern Oid capture_oldest_reader(int64 source);

/* trigger.c */
extern void capture_log_rows(Oid member, List *sources, int flags);

/* install.c */
extern bool capture_is_own_catalog(Oid table);
extern const char *capture_obstacle(Oid table);
extern void capture_check(Oid table);
extern bool capture_has_triggers(Oid member);
extern void capture_drop_triggers(Oid member, bool spares_new);
extern void capture_update_triggers(Oid member);
extern void capture_add_reader(int64 view, Oid table, List *column_names);
extern void capture_set_columns(int64 view, Oid table, List *column_names);

/* release.c */
extern List *capture_lock_for_reader(Oid table);
extern void capture_release(int64 source);
extern bool capture_sweep(bool waits);

/* read.c */
typedef void (*ChangeSink)(void *arg, ByteReader row, int weight);

typedef struct ChangeReader
{
	const StreamDef *layout;
	bool inherited; /* take descendants' rows too */
	ChangeSink sink;
	void *arg;
	int kept; /* capture_read_changes() leaves out the changes with any of these flags */
} ChangeReader;

extern bool capture_read_changes(const ChangeReader *reader, LogReader *log,
								 const LogTransaction *transaction);
extern void capture_read_rows(const ChangeReader *reader, TimestampTz arrival);

#endif

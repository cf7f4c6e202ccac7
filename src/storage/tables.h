/*
 * tables.h
 *	  The extension's own tables, in schema stream_catalog.
 *
 * The column lists mirror src/sql/install/10-storage.sql.
 */
#ifndef STREAM_STORAGE_TABLES_H
#define STREAM_STORAGE_TABLES_H

#include "access/genam.h"
#include "access/tableam.h"
#include "utils/snapshot.h"

typedef enum TableId
{
	TABLE_ERA,
	TABLE_REGISTRY,
	TABLE_INPUT,
	TABLE_LOG,
	TABLE_HEAD,
	TABLE_CUT,
	TABLE_STATE,
	TABLE_PROGRESS,
	TABLE_REPLACEMENT,
	TABLE_REJECT,
	TABLE_TRIGGER,
	TABLE_FIRING,
	TABLE_CHAINED,
	TABLE_CONSUMER,
	TABLE_SIGNATURE, /* the first that version 0.1 lacks */
	TABLE_CHUNK,
	TABLE_PROBLEM,
	TABLE_LABEL,
	TABLE_KEY,
	TABLE_KEY_SWEEP,
	TABLE_DUPLICATE,
	TABLE_EDITION,
	TABLE_ERASED,
	TABLE_KEPT,
	NUM_TABLES
} TableId;

/* clang-format off */
enum { REGISTRY_ID, REGISTRY_KIND, REGISTRY_RELATION, REGISTRY_DEFINITION, REGISTRY_APPENDS,
	   REGISTRY_PAUSED, REGISTRY_RESUMES, REGISTRY_COLUMNS };
enum { INPUT_VIEW, INPUT_SOURCE, INPUT_COLUMN_ID, INPUT_COLUMN_NAME, INPUT_COLUMNS };
enum { LOG_ERA, LOG_XID, LOG_SOURCE, LOG_CHUNK, LOG_COMMIT_ORDER, LOG_MIN_TIME, LOG_MAX_TIME,
	   LOG_CLOCK, LOG_EVENTS, LOG_SORTED, LOG_SHED, LOG_DATA, LOG_COLUMNS };
enum { HEAD_ARRIVAL, HEAD_ERA, HEAD_NEXT_XID, HEAD_RUNNING, HEAD_MADE_AT, HEAD_CHANGES,
	   HEAD_COLUMNS };
enum { CUT_SOURCE, CUT_ARRIVAL, CUT_ERA, CUT_HIGH_TIME, CUT_CLOCK, CUT_EVENTS, CUT_BYTES, CUT_SHED,
	   CUT_DATA, CUT_COLUMNS };
enum { STATE_VIEW, STATE_OPERATOR, STATE_SECTION, STATE_CHUNK, STATE_DATA, STATE_COLUMNS };
enum { PROGRESS_VIEW, PROGRESS_STEP, PROGRESS_FILLED, PROGRESS_POSITION, PROGRESS_CLOCK,
	   PROGRESS_BEGUN, PROGRESS_HORIZONS, PROGRESS_DUE, PROGRESS_WANTED, PROGRESS_MARKS,
	   PROGRESS_SEQUENCE, PROGRESS_REJECTS, PROGRESS_LATE, PROGRESS_FAILED, PROGRESS_STATE_BYTES,
	   PROGRESS_COUNTERS, PROGRESS_BEHIND, PROGRESS_STOPPED_AT_RESUME, PROGRESS_WAITING_FOR,
	   PROGRESS_LAST_ERROR, PROGRESS_MANIFEST,
	   PROGRESS_TAIL, PROGRESS_REPAIR, PROGRESS_HELD, PROGRESS_UNMATCHED, PROGRESS_FILLED_AT,
	   PROGRESS_CHANGES, PROGRESS_COLUMNS };
enum { REPLACEMENT_VIEW, REPLACEMENT_TRANSFER, REPLACEMENT_SEALED, REPLACEMENT_MIXED,
	   REPLACEMENT_OLD_COLUMNS, REPLACEMENT_STALE_FROM, REPLACEMENT_POSITION, REPLACEMENT_AT_MARK,
	   REPLACEMENT_KEPT_THROUGH, REPLACEMENT_BOUND_COLUMN, REPLACEMENT_BOUND_LIMIT,
	   REPLACEMENT_SOURCES, REPLACEMENT_CLOCK, REPLACEMENT_REFRESH, REPLACEMENT_COLUMNS };
enum { REJECT_VIEW, REJECT_NUMBER, REJECT_REJECTED_AT, REJECT_REASON, REJECT_EVENT, REJECT_SQLSTATE,
	   REJECT_MESSAGE, REJECT_SOURCE, REJECT_ORDINAL, REJECT_EVENT_TIME, REJECT_CALL, REJECT_DATA,
	   REJECT_COLUMNS };
enum { TRIGGER_ID, TRIGGER_SOURCE, TRIGGER_NAME, TRIGGER_DEFINITION, TRIGGER_PAUSED,
	   TRIGGER_RESUMES, TRIGGER_RETRY_THROUGH, TRIGGER_COLUMNS };
enum { FIRING_TRIGGER, FIRING_STEP, FIRING_STARTED, FIRING_PLACE, FIRING_CALLS = FIRING_PLACE + 4,
	   FIRING_FAILED, FIRING_STOPPED_AT_RESUME, FIRING_AWAITED, FIRING_LAST_ERROR, FIRING_COLUMNS };
enum { CHAINED_TRIGGER, CHAINED_ERA, CHAINED_XID, CHAINED_COLUMNS };
enum { CONSUMER_SOURCE, CONSUMER_KEY, CONSUMER_STEP, CONSUMER_NAME, CONSUMER_OWNER, CONSUMER_PLACE,
	   CONSUMER_MOVED_AT = CONSUMER_PLACE + 4, CONSUMER_COLUMNS };
enum { SIGNATURE_VIEW, SIGNATURE_NODE, SIGNATURE_STATE, SIGNATURE_REPLAYED, SIGNATURE_LAYOUT,
	   SIGNATURE_COLUMNS };
enum { CHUNK_VIEW, CHUNK_RUN, CHUNK_POSITION, CHUNK_DATA, CHUNK_COLUMNS };
enum { PROBLEM_VIEW, PROBLEM_KIND, PROBLEM_SINCE, PROBLEM_DETAIL, PROBLEM_COLUMNS };
enum { LABEL_TYPE, LABEL_LABEL, LABEL_STORED, LABEL_COLUMNS };
enum { KEY_SOURCE, KEY_WRITER, KEY_TAKEN_AT, KEY_DIGEST, KEY_COLUMNS };
enum { KEY_SWEEP_SOURCE, KEY_SWEEP_OLDEST, KEY_SWEEP_AFTER, KEY_SWEEP_COLUMNS };
enum { DUPLICATE_SOURCE, DUPLICATE_WRITER, DUPLICATE_NUMBER, DUPLICATE_EVENTS, DUPLICATE_COLUMNS };
enum { EDITION_READER, EDITION_SOURCE, EDITION_NUMBER, EDITION_FIRST_EVENT, EDITION_AFTER,
	   EDITION_PINNED, EDITION_COLUMNS };
enum { ERASED_SOURCE, ERASED_ERA, ERASED_XID, ERASED_CHUNK, ERASED_EDITION, ERASED_TIME,
	   ERASED_ARRIVAL, ERASED_HIGH, ERASED_COLUMNS };
enum { KEPT_VIEW, KEPT_SOURCE, KEPT_COLUMNS };
/* clang-format on */

#define UPDATE_COMMAND "ALTER EXTENSION stream UPDATE"

/* The most data that a row of these tables can carry and still fit one page. */
#define TABLE_CHUNK_SIZE ((int) MaxHeapTupleSize - 112)

#define TABLE_MAX_KEYS 4

/* A scan along a table's primary key. */
typedef struct TableScan
{
	Relation table;
	Relation index;
	Snapshot snapshot;
	bool owns_snapshot;
	bool filters; /* rows are fetched under not_dead, and then tested against the snapshot */
	SnapshotData not_dead;
	IndexScanDesc scan;
	TupleTableSlot *slot;
	ScanDirection direction;
	BlockNumber pages; /* the table has at least so many */
	MemoryContext context;
	Datum *values; /* the current row */
	bool *nulls;
} TableScan;

extern void tables_init(void);
extern bool tables_installed(void);
extern bool tables_up_to_date(void);
extern void tables_require_up_to_date(void);
extern Oid tables_extension(void);
extern int64 tables_era(void);
extern void tables_begin_era(int64 era);
extern Relation tables_open(TableId id, LOCKMODE mode);
extern void tables_write_behind(void);
extern ItemPointerData tables_insert(TableId id, Datum *values, bool *nulls);
extern ItemPointerData tables_insert_as(TableId id, Datum *values, bool *nulls, CommandId command);
extern bool tables_index_row(Relation table, Relation index, const Datum *values, const bool *nulls,
							 ItemPointer place, IndexUniqueCheck check);
extern void tables_delete(TableId id, int nkeys, const int64 *keys, StrategyNumber last);

extern Snapshot tables_snapshot_now(Relation table);
extern void tables_scan_begin(TableScan *scan, TableId id, Snapshot snapshot);
extern void tables_scan_seek(TableScan *scan, int nkeys, const int64 *keys, StrategyNumber last,
							 ScanDirection direction);
extern void tables_scan_restart(TableScan *scan, int nkeys, ScanKey tests, ScanDirection direction);
extern bool tables_scan_next(TableScan *scan);
extern bool tables_scan_fetch(TableScan *scan, ItemPointerData place);
extern bool tables_scan_amend(TableScan *scan, Datum *values, bool *nulls);
extern void tables_scan_delete(TableScan *scan);
extern void tables_scan_end(TableScan *scan);

static inline int64
tables_scan_int(const TableScan *scan, int column)
{
	return DatumGetInt64(scan->values[column]);
}

#endif

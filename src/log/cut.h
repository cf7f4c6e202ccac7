/*
 * cut.h
 *	  The recorded order of each source's transactions.
 */
#ifndef STREAM_LOG_CUT_H
#define STREAM_LOG_CUT_H

#include "storage/tables.h"
#include "timeline.h"

/* What a source's clock follows from: see clock.c.  Without event time, there is only "high". */
typedef struct StreamTime
{
	TimestampTz high;		  /* the greatest time of an event */
	TimestampTz high_arrival; /* of the first transaction that had it */
	TimestampTz clock;		  /* the greatest event time less the lateness, or punctuation */
	TimestampTz firm;		  /* the greatest punctuation */

	/* A derived stream has the least of its sources' clocks.  This is the greatest, or "clock". */
	TimestampTz lead;
} StreamTime;

#define NO_STREAM_TIME ((StreamTime){TIME_MIN, TIME_MIN, TIME_MIN, TIME_MIN, TIME_MIN})

/* What one committed transaction did to one source */
typedef struct LogTransaction
{
	int64 era;
	int64 xid;
	TimestampTz arrival; /* its place in the total order: no two are equal */
	int64 first_event;	 /* the ordinal of its first event */
	int64 events;
	int64 bytes;
	TimestampTz min_time; /* of its events; the arrival if they have no time */
	TimestampTz max_time;
	StreamTime time;		  /* the source's, afterwards */
	TimestampTz previous_cut; /* the time of the last cut that did not have it */
	bool sorted; /* its events are in time order; a table's, in the order of the changes */
} LogTransaction;

/* A transaction's part in one source, before it is counted in the source's totals */
typedef struct LogEntry
{
	int64 source;
	int64 commit_order;
	int64 shed;
	LogTransaction transaction; /* no ordinal, its own clock, and no arrival until it is placed */
} LogEntry;

/* A source's totals, from its beginning through some transaction */
typedef struct LogTotals
{
	TimestampTz arrival; /* TIME_MIN if there has been none */
	StreamTime time;
	int64 events;
	int64 bytes;
	int64 shed; /* known only at the end of a cut */
} LogTotals;

#define CUT_MAX_TRANSACTIONS 128

/* One row of stream_catalog.cut, or a source's recent transactions */
typedef struct Cut
{
	LogTotals totals; /* through the last of the transactions */
	int ntransactions;
	LogTransaction transactions[CUT_MAX_TRANSACTIONS];
} Cut;

typedef struct CutReader
{
	TableScan scan;
	int64 source;
	TimestampTz after; /* the arrival that has been reached, in either direction */
	bool has_ended;	   /* going forward: "cut" has the recent transactions */
	int next;
	Cut cut;
} CutReader;

extern LogTransaction cut_count_entry(LogTotals *totals, const LogEntry *entry);
extern void cut_write(int64 source, const Cut *cut);
extern void cut_file(const LogEntry *entries, int64 count, Snapshot snapshot);
extern void cut_decode(const TableScan *scan, Cut *cut);
extern bool cut_read_recent(int64 source, Snapshot snapshot, Cut *cut);
extern LogTotals cut_totals(int64 source, Snapshot snapshot);
extern LogTotals cut_totals_at(int64 source, Snapshot snapshot, TimestampTz arrival);
extern LogTotals cut_trimmed(int64 source, Snapshot snapshot);
extern TimestampTz cut_before_time(int64 source, Snapshot snapshot, TimestampTz time);
extern bool cut_first_after(int64 source, Snapshot snapshot, TimestampTz after,
							LogTransaction *transaction);

extern CutReader *cut_reader_begin(int64 source, Snapshot snapshot, TimestampTz after);
extern const LogTransaction *cut_reader_next(CutReader *reader);
extern CutReader *cut_reader_begin_backward(int64 source, Snapshot snapshot);
extern const LogTransaction *cut_reader_previous(CutReader *reader, TimestampTz time);
extern void cut_reader_end(CutReader *reader);

#define NO_TOTALS ((LogTotals){.arrival = TIME_MIN, .time = NO_STREAM_TIME})

/* The totals through a transaction of a cut, but for the bytes and the shed events */
static inline LogTotals
cut_totals_after(const LogTransaction *transaction)
{
	return (LogTotals){.arrival = transaction->arrival,
					   .time = transaction->time,
					   .events = transaction->first_event + transaction->events};
}

#endif

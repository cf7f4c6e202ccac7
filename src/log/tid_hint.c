/*
 * tid_hint.c
 *	  Finding a small transaction's one chunk without the index.
 *
 * A worker meets each chunk three times: in a cut, in a step, and to remove it.  With single-row
 * transactions, searching the index is most of that cost.  So the cut notes each chunk's TID.  A
 * hint may be stale or overwritten, so tid_hint_fetch() checks the row that it finds.
 */
#include "postgres.h"

#include "access/detoast.h"

#include "log/erasure.h"
#include "log/tid_hint.h"

/* Indexed by transaction id.  This many cover the second or two until a table's log is trimmed. */
static ItemPointerData places[1 << 16];

static ItemPointer
place_of(int64 xid)
{
	return &places[(uint64) xid % lengthof(places)];
}

/* Note the chunk that a scan of the log is on. */
void
tid_hint_note(const TableScan *log)
{
	*place_of(tables_scan_int(log, LOG_XID)) = log->slot->tts_tid;
}

/*
 * Try to put a scan of the log on the only chunk that a transaction wrote to a source.  No chunk
 * has zero bytes, so a chunk with all the transaction's bytes is the only one, unless DELETE has
 * changed its size.
 */
bool
tid_hint_fetch(TableScan *log, const LogTransaction *transaction, int64 source)
{
	return transaction->bytes <= TABLE_CHUNK_SIZE &&
		   tables_scan_fetch(log, *place_of(transaction->xid)) &&
		   tables_scan_int(log, LOG_ERA) == transaction->era &&
		   tables_scan_int(log, LOG_XID) == transaction->xid &&
		   tables_scan_int(log, LOG_SOURCE) == source &&
		   (int64) toast_raw_datum_size(log->values[LOG_DATA]) == transaction->bytes &&
		   !erasure_open_chunk(log->values[LOG_DATA], &(ByteReader){0}, NULL);
}

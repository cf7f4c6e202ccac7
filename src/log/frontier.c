/*
 * frontier.c
 *	  The transactions that a snapshot does not see, by their 64-bit ids.
 *
 * This is the only code that reads a snapshot's arrays of ids.  They are made for
 * testing membership, and are not fit to be walked or stored as they are:
 *
 * - PREPARE TRANSACTION enters a second process for its transaction before it
 *	 withdraws its own, so xip can hold an id twice.
 * - A snapshot taken during recovery has an empty xip, and keeps top-level ids in
 *	 subxip.  Overflow removes only the ids of subtransactions from there.
 * - The ids have 32 bits, and a stored one can outlive their wraparound.
 *
 * Chunks carry top-level ids, so the ids of subtransactions need not be here, and
 * do no harm if they are.  A snapshot never lists its own transaction.
 */
#include "postgres.h"

#include "access/transam.h"
#include "lib/qunique.h"

#include "codec/bytes.h"
#include "log/frontier.h"

static int
compare_xids(const void *left, const void *right)
{
	int64 a = *(const int64 *) left;
	int64 b = *(const int64 *) right;

	return (a > b) - (a < b);
}

static void
sort_running(Frontier *frontier)
{
	qsort(frontier->running, frontier->nrunning, sizeof(int64), compare_xids);
	frontier->nrunning =
		(int) qunique(frontier->running, frontier->nrunning, sizeof(int64), compare_xids);
}

/* PostgreSQL keeps every id of a live snapshot within 2^31 of the next one. */
static int64
widen_xid(TransactionId xid, FullTransactionId next)
{
	return (int64) U64FromFullTransactionId(next) + (int32) (xid - XidFromFullTransactionId(next));
}

/* The 64-bit id of a transaction that is in progress or prepared */
int64
frontier_widen(TransactionId xid)
{
	return widen_xid(xid, ReadNextFullTransactionId());
}

Frontier
frontier_of_snapshot(Snapshot snapshot)
{
	FullTransactionId next = ReadNextFullTransactionId();
	const TransactionId *xids = snapshot->takenDuringRecovery ? snapshot->subxip : snapshot->xip;
	int count = snapshot->takenDuringRecovery ? snapshot->subxcnt : (int) snapshot->xcnt;
	Frontier frontier = {.next_xid = widen_xid(snapshot->xmax, next),
						 .running = palloc(count * sizeof(int64))};

	Assert(snapshot->snapshot_type == SNAPSHOT_MVCC);
	for (int i = 0; i < count; i++)
		if (TransactionIdPrecedes(xids[i], snapshot->xmax))
			frontier.running[frontier.nrunning++] = widen_xid(xids[i], next);
	sort_running(&frontier);
	return frontier;
}

/* Read head.running.  Version 0.1 stored xip as it was: in any order, and with repeats. */
Frontier
frontier_decode(int64 next_xid, Datum running)
{
	ByteReader in = bytes_open(running);
	Frontier frontier = {.next_xid = next_xid,
						 .running = palloc((in.end - in.next) * sizeof(int64))};

	while (!bytes_done(&in))
		frontier.running[frontier.nrunning++] = next_xid - (int64) bytes_get_uint(&in);
	sort_running(&frontier);
	return frontier;
}

/* The value of head.running */
Datum
frontier_encode(const Frontier *frontier)
{
	StringInfoData out;

	initStringInfo(&out);
	bytes_begin(&out);
	for (int i = 0; i < frontier->nrunning; i++)
		bytes_put_uint(&out, frontier->next_xid - frontier->running[i]);
	return bytes_finish(&out);
}

bool
frontier_is_running(const Frontier *frontier, int64 xid)
{
	return bsearch(&xid, frontier->running, frontier->nrunning, sizeof(int64), compare_xids) !=
		   NULL;
}

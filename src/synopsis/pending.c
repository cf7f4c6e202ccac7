/*
 * pending.c
 *	  The pieces of a stream's log that a synopsis has yet to read.
 *
 * The log is in order of arrival, and has no index by time.  So we note for each piece of it
 * the range of positions that its events lie in, and a cursor takes the pieces whose range it
 * has come to.  A piece is read whole and once.  Were we to read a range of time instead, a
 * transaction whose times are scattered would be read again for every range.
 *
 * A large piece is not read but divided into at most MAX_PARTS, by the cuts' summaries of its
 * transactions, or within a transaction by the chunks' headers.  So only pieces near a cursor
 * are small, and a summary is read once for each level of division.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "synopsis/pages.h"
#include "synopsis/pending.h"

/* A piece that costs no more than this is read, and not divided. */
#define PIECE_COST (256 * 1024)

/* What finding a transaction's first chunk costs, in bytes */
#define TRANSACTION_COST 256

#define MAX_PARTS 128

/* With this many pieces, those that a cursor comes to are read whatever they cost. */
#define MAX_PIECES 4096

/* A piece that is being divided */
typedef struct Division
{
	LogPiece whole;
	int64 part_cost; /* doubles whenever the parts would be too many */
	int nparts;
	LogPiece parts[MAX_PARTS];
} Division;

static Division *
begin_division(const LogPiece *whole)
{
	Division *division = palloc(sizeof(Division));

	division->whole = *whole;
	division->part_cost = PIECE_COST;
	division->nparts = 0;
	return division;
}

static void
keep_piece(Pending *pending, const LogPiece *piece)
{
	if (pending->count == pending->capacity)
	{
		Size size = (pending->capacity = Max(2 * pending->capacity, 4)) * sizeof(LogPiece);

		pending->pieces = pending->pieces != NULL ? repalloc(pending->pieces, size)
												  : MemoryContextAlloc(pending->context, size);
	}
	pending->pieces[pending->count++] = *piece;
}

/* pending_take() searches from the end, so it finds the parts in the log's order. */
static void
end_division(Pending *pending, Division *division)
{
	while (division->nparts > 0)
		keep_piece(pending, &division->parts[--division->nparts]);
	pfree(division);
}

/* Extend a piece over one that follows it in the log. */
static void
join(LogPiece *piece, const LogPiece *next)
{
	piece->after = position_min(piece->after, next->after);
	piece->through = position_max(piece->through, next->through);
	piece->last_arrival = next->last_arrival;
	piece->chunks.next_event = next->chunks.next_event;
	piece->is_one_chunk = false;
	piece->cost += next->cost;
}

/* Add the next transaction or chunk to the parts, unless it is outside the whole's range. */
static void
add_part(Division *division, LogPiece part)
{
	LogPiece *parts = division->parts;

	part.after = position_max(part.after, division->whole.after);
	part.through = position_min(part.through, division->whole.through);
	if (!position_before(part.after, part.through))
		return;
	if (division->nparts > 0 && parts[division->nparts - 1].cost + part.cost <= division->part_cost)
	{
		join(&parts[division->nparts - 1], &part);
		return;
	}
	if (division->nparts == MAX_PARTS)
	{
		division->nparts /= 2;
		division->part_cost *= 2;
		for (int i = 0; i < division->nparts; i++)
		{
			parts[i] = parts[2 * i];
			join(&parts[i], &parts[2 * i + 1]);
		}
	}
	parts[division->nparts++] = part;
}

/* Some consecutive events of a transaction, whose times are within bounds, as a piece */
static LogPiece
describe(const StreamDef *stream, TimestampTz arrival, ChunkSummary summary)
{
	if (!streamdef_has_event_time(stream))
		summary.min_time = summary.max_time = arrival;
	return (LogPiece){.after = {summary.min_time, summary.range.first_event - 1},
					  .through = {summary.max_time, summary.range.next_event - 1},
					  .first_arrival = arrival,
					  .last_arrival = arrival,
					  .chunks = summary.range,
					  .cost = summary.bytes};
}

static void
divide_into_transactions(Pending *pending, const LogPiece *whole)
{
	Division *division = begin_division(whole);
	CutReader *cuts =
		cut_reader_begin(pending->stream->id, GetActiveSnapshot(), whole->first_arrival - 1);
	const LogTransaction *next;

	while ((next = cut_reader_next(cuts)) != NULL && next->arrival <= whole->last_arrival)
	{
		ChunkSummary summary = {.range = {0, next->first_event, next->first_event + next->events},
								.min_time = next->min_time,
								.max_time = next->max_time,
								.bytes = next->bytes + TRANSACTION_COST};

		if (next->events > 0)
			add_part(division, describe(pending->stream, next->arrival, summary));
	}
	cut_reader_end(cuts);
	end_division(pending, division);
}

/*
 * Divide a piece of one transaction.  If that is in time order, stop a little after the position
 * "at", and leave the rest as one piece.  We cannot likewise skip what is before "at", since an
 * event's ordinal follows only from the sizes of all the chunks before it.
 */
static void
divide_into_chunks(Pending *pending, const LogPiece *whole, Position at)
{
	const StreamDef *stream = pending->stream;
	LogTransaction transaction;
	ChunkSummary summary;
	Division *division;
	LogReader *reader;
	int64 passed = 0;
	int64 ahead = 0;

	if (!cut_first_after(stream->id, GetActiveSnapshot(), whole->first_arrival - 1, &transaction) ||
		transaction.arrival != whole->first_arrival)
		return;
	division = begin_division(whole);
	reader = log_reader_begin(stream, GetActiveSnapshot());
	log_reader_seek_range(reader, &transaction, whole->chunks, TIME_MIN, TIME_MAX);
	while (log_reader_skip(reader, &summary))
	{
		LogPiece part = describe(stream, transaction.arrival, summary);

		part.is_chunks = part.is_one_chunk = true;
		if ((transaction.sorted || !streamdef_has_event_time(stream)) && ahead > 0 &&
			ahead + part.cost > PIECE_COST)
		{
			part.through = whole->through;
			part.chunks.next_event = whole->chunks.next_event;
			part.is_one_chunk = false;
			part.cost = Max(whole->cost - passed, part.cost);
			if (position_before(part.after, part.through))
				keep_piece(pending, &part);
			break;
		}
		add_part(division, part);
		passed += position_before(whole->after, part.through) ? part.cost : 0;
		ahead += position_before(at, part.through) ? part.cost : 0;
	}
	log_reader_end(reader);
	end_division(pending, division);
}

/* Note the events in a range of positions, of the transactions in a range of arrivals. */
void
pending_add(Pending *pending, TimestampTz after_arrival, TimestampTz last_arrival, Position after,
			Position through)
{
	if (after_arrival < last_arrival)
		divide_into_transactions(pending, &(LogPiece){.after = after,
													  .through = through,
													  .first_arrival = after_arrival + 1,
													  .last_arrival = last_arrival});
}

static void
forget_piece(Pending *pending, int index)
{
	memmove(&pending->pieces[index], &pending->pieces[index + 1],
			(--pending->count - index) * sizeof(LogPiece));
}

/*
 * Hand over a piece that may have the first event after a position, for the caller to read.
 * Returns false if there is none.
 */
bool
pending_take(Pending *pending, Position at, LogPiece *piece)
{
	for (int i = pending->count - 1; i >= 0; i--)
	{
		if (position_before(at, pending->pieces[i].after) ||
			!position_before(at, pending->pieces[i].through))
			continue;
		*piece = pending->pieces[i];
		forget_piece(pending, i);
		if (piece->cost <= PIECE_COST || piece->is_one_chunk || pending->count >= MAX_PIECES)
			return true;
		if (piece->first_arrival < piece->last_arrival)
			divide_into_transactions(pending, piece);
		else
			divide_into_chunks(pending, piece, at);
		i = pending->count;
	}
	return false;
}

/* Forget the events up to a position.  Returns whether there may have been any. */
bool
pending_trim(Pending *pending, Position floor)
{
	bool found = false;
	int kept = 0;

	for (int i = 0; i < pending->count; i++)
	{
		LogPiece *piece = &pending->pieces[i];

		found |= position_before(piece->after, floor);
		piece->after = position_max(piece->after, floor);
		if (position_before(piece->after, piece->through))
			pending->pieces[kept++] = *piece;
	}
	pending->count = kept;
	return found;
}

/*
 * No pending event is between "at" and the result.  The result is not after "at" if
 * pending_take() has a piece to hand over.
 */
Position
pending_next(const Pending *pending, Position at)
{
	Position next = POSITION_MAX;

	for (int i = 0; i < pending->count; i++)
		if (position_before(at, pending->pieces[i].through))
			next = position_min(next, pending->pieces[i].after);
	return next;
}

/* No pending event is after the result. */
Position
pending_end(const Pending *pending)
{
	Position end = POSITION_MIN;

	for (int i = 0; i < pending->count; i++)
		end = position_max(end, pending->pieces[i].through);
	return end;
}

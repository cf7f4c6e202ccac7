/*
 * overlay.c
 *	  Turning a table's logged changes into versions of its rows, and searching those.
 *
 * Rows are known by their captured columns alone, since a table needs no key.  README.md has the
 * algorithm.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "lookup/overlay.h"

/* Reading the changes */
typedef struct Gathering
{
	Overlay *overlay;
	Sorter *changes;
	TimestampTz arrival;
	MemoryContext garbage;
} Gathering;

/* Going through the changes of one row, from the last to the first */
typedef struct Netting
{
	Overlay *overlay;
	Sorter *added;
	StringInfoData row;
	Version version; /* its "row" and "ranks" are -1 until they are needed */
	int64 surplus;	 /* how many more copies the table has now than just before version.until */
	int64 most_surplus;
} Netting;

/* The copies of a row that scans have met.  A hash table of twice "most" Ranks follows. */
typedef struct RankHeader
{
	int64 most;
	int64 count;
} RankHeader;

typedef struct Rank
{
	int64 rank; /* from 1; 0 in an empty slot */
	int64 tid;
	int64 member;
} Rank;

/* The caller sets "number", "uncut" and "last_change". */
Overlay *
overlay_create(const StreamDef *layout, bool inherited)
{
	Overlay *overlay = palloc0(sizeof(Overlay));
	int ncolumns = layout->columns->natts - 1;

	overlay->table = layout->relid;
	overlay->inherited = inherited;
	overlay->layout = layout;
	overlay->codec = *layout->codec;
	overlay->codec.ncolumns = ncolumns;
	overlay->attnums = palloc(ncolumns * sizeof(AttrNumber));
	for (int i = 0; i < ncolumns; i++)
		overlay->attnums[i] =
			get_attnum(layout->relid, NameStr(TupleDescAttr(layout->columns, i)->attname));
	overlay->values = palloc(ncolumns * sizeof(Datum));
	overlay->nulls = palloc(ncolumns * sizeof(bool));
	initStringInfo(&overlay->encoded);
	initStringInfo(&overlay->stored);
	overlay->built_from = TIME_MAX;
	overlay->known_from = TIME_MIN;
	return overlay;
}

/* Encode Overlay.values, and return their hash. */
static int64
encode_row(Overlay *overlay)
{
	overlay->encoded.len = 0;
	row_encode(&overlay->codec, overlay->values, overlay->nulls, &overlay->encoded);
	return (int64) hash_bytes_extended((unsigned char *) overlay->encoded.data,
									   overlay->encoded.len, 0);
}

/* A value that is stored as text has its writer's form of it, so encode each row again. */
static void
gather_change(void *arg, ByteReader row, int weight)
{
	const Gathering *gathering = arg;
	Overlay *overlay = gathering->overlay;
	MemoryContext caller = MemoryContextSwitchTo(gathering->garbage);
	char sign = weight > 0 ? '+' : '-';
	int64 hash;

	row_decode(&overlay->codec, &row, overlay->values, overlay->nulls);
	hash = encode_row(overlay);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(gathering->garbage);
	sorter_put(gathering->changes,
			   (SortItem){hash,
						  {overlay->encoded.data, overlay->encoded.data + overlay->encoded.len},
						  -gathering->arrival,
						  {&sign, &sign + 1}});
}

static void
gather_transaction(Gathering *gathering, LogReader *log, const LogTransaction *transaction,
				   TimestampTz arrival)
{
	Overlay *overlay = gathering->overlay;

	gathering->arrival = arrival;
	capture_read_changes(
		&(ChangeReader){overlay->layout, overlay->inherited, gather_change, gathering}, log,
		transaction);
	shelf_append(overlay->arrivals, &arrival, sizeof(arrival));
	if (log_reader_lacked_columns(log))
		overlay->known_from = Max(overlay->known_from, arrival);
}

/* Sort the changes after Overlay.built_from by row, and those of a row from the last. */
static Sorter *
gather_changes(Overlay *overlay)
{
	Gathering gathering = {overlay, sorter_begin()};
	CutReader *cuts =
		cut_reader_begin(overlay->layout->id, GetActiveSnapshot(), overlay->built_from);
	LogReader *log = log_reader_begin(overlay->layout, GetActiveSnapshot());
	const LogTransaction *transaction;
	ListCell *cell;

	gathering.garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream row", ALLOCSET_DEFAULT_SIZES);
	while ((transaction = cut_reader_next(cuts)) != NULL)
		gather_transaction(&gathering, log, transaction, transaction->arrival);
	foreach(cell, overlay->uncut)
		gather_transaction(&gathering, log, lfirst(cell), PLACE_UNCUT);
	MemoryContextDelete(gathering.garbage);
	log_reader_end(log);
	cut_reader_end(cuts);
	return gathering.changes;
}

/* Record the version that begins at a place, and go on to the one before it. */
static void
end_version(Netting *netting, TimestampTz from)
{
	Overlay *overlay = netting->overlay;
	Version *version = &netting->version;

	version->from = from;
	version->copies = netting->surplus < 0 ? -netting->surplus : netting->surplus;
	if (netting->surplus != 0 && version->row < 0)
		version->row = shelf_append(overlay->rows, netting->row.data, netting->row.len);
	if (netting->surplus > 0 && version->ranks < 0)
		version->ranks = shelf_extend(overlay->ranks, sizeof(RankHeader));
	if (netting->surplus > 0)
		overlay_sort_version(netting->added, version);
	else if (netting->surplus < 0)
		shelf_append(overlay->removed, version, sizeof(Version));
	netting->most_surplus = Max(netting->most_surplus, netting->surplus);
	version->until = from;
}

static bool
is_same_row(ByteReader row, const StringInfoData *other)
{
	return row.end - row.next == other->len && memcmp(row.next, other->data, other->len) == 0;
}

/* Net the changes of the row that *change is the last of.  Returns whether another row follows. */
static bool
net_row(Netting *netting, Sorter *changes, SortItem *change)
{
	Shelf *ranks = netting->overlay->ranks;
	bool more;

	netting->row.len = 0;
	bytes_put(&netting->row, change->middle.next, (int) (change->middle.end - change->middle.next));
	netting->version =
		(Version){change->major, -change->minor, .row = -1, .size = netting->row.len, .ranks = -1};
	netting->surplus = netting->most_surplus = 0;
	do
	{
		if (-change->minor != netting->version.until)
			end_version(netting, -change->minor);
		netting->surplus += *change->payload.next == '+' ? 1 : -1;
	} while ((more = sorter_next(changes, change)) && is_same_row(change->middle, &netting->row));
	end_version(netting, TIME_MIN);

	if (netting->most_surplus > 0)
	{
		shelf_write(ranks, netting->version.ranks, &(RankHeader){netting->most_surplus},
					sizeof(RankHeader));
		shelf_extend(ranks, 2 * netting->most_surplus * (int64) sizeof(Rank));
	}
	return more;
}

/* Make the overlay good for a place and all later ones, under the active snapshot. */
void
overlay_build(Overlay *overlay, TimestampTz from)
{
	Netting netting = {overlay};
	MemoryContext caller;
	Sorter *changes;
	SortItem change;

	Assert(from < overlay->built_from);
	if (overlay->context != NULL)
		MemoryContextDelete(overlay->context);
	overlay->context = AllocSetContextCreate(GetMemoryChunkContext(overlay), "stream overlay",
											 ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(overlay->context);
	overlay->built_from = from;
	overlay->arrivals = shelf_create();
	overlay->rows = shelf_create();
	overlay->ranks = shelf_create();
	overlay->removed = shelf_create();
	overlay->indexes = NIL;

	changes = gather_changes(overlay);
	netting.added = sorter_begin();
	initStringInfo(&netting.row);
	for (bool more = sorter_next(changes, &change); more;)
		more = net_row(&netting, changes, &change);
	sorter_end(changes);
	overlay->added = overlay_make_index(overlay, netting.added);
	MemoryContextSwitchTo(caller);
}

void
overlay_sort_version(Sorter *sorter, const Version *version)
{
	sorter_put(sorter,
			   (SortItem){version->hash, .minor = -version->until,
						  .payload = {(const char *) version, (const char *) (version + 1)}});
}

/* Make an index of what overlay_sort_version() has been given, and end the sorter. */
Shelf *
overlay_make_index(const Overlay *overlay, Sorter *sorter)
{
	MemoryContext caller = MemoryContextSwitchTo(overlay->context);
	Shelf *index = shelf_create();
	Version previous = {.least_from = TIME_MAX};
	SortItem item;

	MemoryContextSwitchTo(caller);
	while (sorter_next(sorter, &item))
	{
		Version version;

		bytes_get(&item.payload, &version, sizeof(version));
		version.least_from =
			version.hash == previous.hash ? Min(version.from, previous.least_from) : version.from;
		shelf_append(index, &version, sizeof(version));
		previous = version;
	}
	sorter_end(sorter);
	return index;
}

/* Put a cursor after the last version that has a hash and lasts beyond the overlay's place. */
void
overlay_search(const Overlay *overlay, Shelf *index, int64 hash, VersionCursor *cursor)
{
	int64 low = 0;
	int64 high = shelf_size(index) / (int64) sizeof(Version);

	while (low < high)
	{
		int64 middle = low + (high - low) / 2;
		Version *version = &cursor->version;

		shelf_read(index, middle * (int64) sizeof(Version), version, offsetof(Version, from));
		if (version->hash < hash || (version->hash == hash && version->until > overlay->place))
			low = middle + 1;
		else
			high = middle;
	}
	cursor->index = index;
	cursor->hash = hash;
	cursor->position = low;
}

/* Version.least_from ends the search at once, however often the row has been updated since. */
bool
overlay_next(const Overlay *overlay, VersionCursor *cursor)
{
	Version *version = &cursor->version;

	while (cursor->position > 0)
	{
		shelf_read(cursor->index, --cursor->position * (int64) sizeof(Version), version,
				   sizeof(Version));
		if (version->hash != cursor->hash || version->least_from > overlay->place)
			cursor->position = 0;
		else if (version->from <= overlay->place)
			return true;
	}
	return false;
}

ByteReader
overlay_read_row(const Overlay *overlay, const Version *version, StringInfo out)
{
	out->len = 0;
	shelf_read(overlay->rows, version->row, bytes_extend(out, (int) version->size), version->size);
	return (ByteReader){out->data, out->data + out->len};
}

/*
 * Number the copies of a row in the order in which scans first meet them, so that every scan hides
 * the same ones.  Those that no place would hide all get PG_INT64_MAX.
 */
static int64
rank_copy(Shelf *ranks, int64 start, Oid member, ItemPointer tid)
{
	Rank copy = {0, (int64) ItemPointerGetBlockNumber(tid) << 16 | ItemPointerGetOffsetNumber(tid),
				 member};
	RankHeader header;

	shelf_read(ranks, start, &header, sizeof(header));
	for (uint64 slot = hash_bytes((unsigned char *) &copy, sizeof(copy));; slot++)
	{
		int64 offset = start + (int64) (sizeof(header) + slot % (2 * header.most) * sizeof(Rank));
		Rank known;

		shelf_read(ranks, offset, &known, sizeof(known));
		if (known.rank != 0 && known.tid == copy.tid && known.member == copy.member)
			return known.rank;
		if (known.rank != 0)
			continue;
		if (header.count == header.most)
			return PG_INT64_MAX;
		copy.rank = ++header.count;
		shelf_write(ranks, offset, &copy, sizeof(copy));
		shelf_write(ranks, start, &header, sizeof(header));
		return copy.rank;
	}
}

/* Was a row of the table, whose columns are in Overlay.values, added after the overlay's place? */
bool
overlay_hides(Overlay *overlay, Oid member, ItemPointer tid)
{
	VersionCursor cursor;

	overlay_search(overlay, overlay->added, encode_row(overlay), &cursor);
	while (overlay_next(overlay, &cursor))
		if (is_same_row(overlay_read_row(overlay, &cursor.version, &overlay->stored),
						&overlay->encoded))
			return rank_copy(overlay->ranks, cursor.version.ranks, member, tid) <=
				   cursor.version.copies;
	return false;
}

/*
 * memtable.c
 *	  The records of one part that are not yet in a run.
 *
 * Records are encoded straight into a log, whose bytes go to the tail as they are.  An
 * element of the log is a section, the size of a body, and then a hash and the body.  A size
 * of 0 has neither, and drops the sections up to that one.  The items index the log.  They
 * are sorted only when something is looked for.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "store/memtable.h"

/* Fewer items than this are quicker to sort by comparing them. */
#define LEAST_FOR_RADIX 48

/* Up to so many new items are put in their places one by one. */
#define MOST_TO_INSERT 32

/* Among the records of one address, the newest comes first. */
static inline int
compare_items(const MemtableItem *a, const MemtableItem *b)
{
	if (address_equal(a->at, b->at))
		return a->offset > b->offset ? -1 : a->offset < b->offset;
	return address_before(a->at, b->at) ? -1 : 1;
}

#define ST_SORT sort_by_comparing
#define ST_ELEMENT_TYPE MemtableItem
#define ST_COMPARE(a, b) compare_items(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* NO_SECTION is the commonest section, so in the log it changes places with 0. */
static inline TimestampTz
swap_section(TimestampTz section)
{
	return section == NO_SECTION ? 0 : section == 0 ? NO_SECTION : section;
}

static void
log_section(Memtable *self, TimestampTz section)
{
	if (unlikely(self->log.data == NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(self->context);

		initStringInfo(&self->log);
		self->items = palloc((self->capacity = 16) * sizeof(MemtableItem));
		MemoryContextSwitchTo(caller);
	}
	bytes_put_int(&self->log, swap_section(section));
}

/* Begin a record's element, leaving one byte for its size, and index it. */
static inline void
begin_element(Memtable *self, Address at)
{
	log_section(self, at.section);
	memcpy(bytes_extend(&self->log, 1 + HASH_BYTES) + 1, &at.hash, HASH_BYTES);
	if (unlikely(self->count == self->capacity))
		self->items = repalloc_huge(self->items, (self->capacity *= 2) * sizeof(MemtableItem));
	self->items[self->count++] = (MemtableItem){at, self->log.len};
}

/* Put an integer where one byte was left for it, and return how many more it took. */
static inline int
fill_in(StringInfo log, int place, uint64 value)
{
	int more = 0;

	for (uint64 rest = value >> 7; rest != 0; rest >>= 7)
		more++;
	if (unlikely(more > 0))
	{
		bytes_extend(log, more);
		memmove(log->data + place + 1 + more, log->data + place + 1, log->len - more - place - 1);
	}
	for (; value >= 0x80; value >>= 7)
		log->data[place++] = (char) (value | 0x80);
	log->data[place] = (char) value;
	return more;
}

/*
 * Begin a record.  The caller appends its key to the result, calls memtable_end_key(),
 * appends its value, and calls memtable_end().
 */
StringInfo
memtable_begin(Memtable *self, Address at)
{
	begin_element(self, at);
	bytes_extend(&self->log, 1);
	return &self->log;
}

void
memtable_end_key(Memtable *self, bool is_removal)
{
	int start = (int) self->items[self->count - 1].offset;

	fill_in(&self->log, start, (uint64) (self->log.len - start - 1) << 1 | is_removal);
}

void
memtable_end(Memtable *self)
{
	MemtableItem *item = &self->items[self->count - 1];

	item->size = self->log.len - item->offset;
	item->offset += fill_in(&self->log, (int) item->offset - HASH_BYTES - 1, item->size);
}

/* Sort items of one section in place, by the bytes of their hashes from a shift down. */
static void
sort_by_radix(MemtableItem *items, int count, int shift)
{
	int next[256] = {0};
	int end[256];

	if (count < LEAST_FOR_RADIX || shift < 0)
	{
		sort_by_comparing(items, count);
		return;
	}
	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < count; i++)
		next[(uint8) (items[i].at.hash >> shift)]++;
	for (int digit = 0, total = 0; digit < 256; digit++)
	{
		end[digit] = total + next[digit];
		next[digit] = total;
		total = end[digit];
	}

	/* Each swap puts one item in its bucket for good.  The swaps of a sweep are independent. */
	for (bool more = true; more;)
	{
		more = false;
		for (int digit = 0; digit < 256; digit++)
			for (int i = next[digit]; i < end[digit]; i++)
			{
				MemtableItem item = items[i];
				int place = next[(uint8) (item.at.hash >> shift)]++;

				items[i] = items[place];
				items[place] = item;
				more = true;
			}
	}
	for (int digit = 0, start = 0; digit < 256; start = end[digit++])
		if (end[digit] - start > 1)
			sort_by_radix(items + start, end[digit] - start, shift - 8);
}

/* Put items in order of address, and those of one address in falling order of offset. */
void
memtable_sort_items(MemtableItem *items, int count)
{
	for (int i = 1; i < count; i++)
		if (items[i].at.section < items[i - 1].at.section)
		{
			sort_by_comparing(items, count);
			return;
		}
	for (int start = 0, end = 0; start < count; start = end)
	{
		while (end < count && items[end].at.section == items[start].at.section)
			end++;
		sort_by_radix(items + start, end - start, SHARD_SHIFT);
	}
}

static int
find_among_sorted(const Memtable *self, Address at)
{
	int low = 0;
	int high = self->sorted;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (address_before(self->items[middle].at, at))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Sort the items, and return the index of the first at or after an address. */
int
memtable_seek(Memtable *self, Address at)
{
	if (self->count - self->sorted > MOST_TO_INSERT)
		memtable_sort_items(self->items, self->sorted = self->count);
	for (; self->sorted < self->count; self->sorted++)
	{
		MemtableItem item = self->items[self->sorted];
		int place = find_among_sorted(self, item.at);

		memmove(&self->items[place + 1], &self->items[place],
				(self->sorted - place) * sizeof(MemtableItem));
		self->items[place] = item;
	}
	return find_among_sorted(self, at);
}

void
memtable_search(Memtable *self, const HashSearch *search)
{
	for (int i = 0; i < search->count && self->count > 0; i++)
	{
		Sought *sought = &search->hashes[i];
		Address at = {search->section, sought->hash};

		for (int index = memtable_seek(self, at);
			 !sought->settled && index < self->count && address_equal(self->items[index].at, at);
			 index++)
			sought->settled =
				search->visit(search->arg, sought, record_split(memtable_record(self, index).body));
	}
}

/* Forget the records of the sections up to a time, and log that. */
void
memtable_drop(Memtable *self, TimestampTz through)
{
	int gone = memtable_seek(self, (Address){through, PG_UINT64_MAX});

	log_section(self, through);
	bytes_put_uint(&self->log, 0);
	self->sorted = self->count -= gone;
	memmove(self->items, self->items + gone, self->count * sizeof(MemtableItem));
}

/*
 * Read the next element of a log.  If it is a record, add it.  If it is a drop, which the
 * caller must then make, return true and set *dropped.
 */
bool
memtable_redo(Memtable *self, ByteReader *log, TimestampTz *dropped)
{
	Address at = {swap_section(bytes_get_int(log))};
	uint64 size = bytes_get_uint(log);

	if (size == 0)
	{
		*dropped = at.section;
		return true;
	}
	bytes_get(log, &at.hash, HASH_BYTES);
	begin_element(self, at);
	bytes_put(&self->log, bytes_take(log, size), (int) size);
	memtable_end(self);
	return false;
}

void
memtable_clear(Memtable *self)
{
	if (self->log.data != NULL)
	{
		pfree(self->log.data);
		pfree(self->items);
	}
	*self = (Memtable){self->context};
}

/*
 * arrangement.c
 *	  The rows of one input of a join, by key.
 *
 * A join may keep whole tables, so rows are kept in their stored form, packed
 * into blocks, and a key is kept nowhere but in its rows.  One chained hash
 * table serves two ends: the first row of each group is in it under the hash of
 * its key, and every other row under the hash of all its bytes.  So neither
 * finding a group nor removing a row costs more as groups grow.
 *
 * Where rows never leave, the second use serves only to keep copies of a row as one.  So a
 * row is entered by its bytes only while Arrangement.allowance lasts, and each copy found
 * raises the allowance.  Rows that all differ then cost no large table, and few searches.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "state/arrangement.h"

/* Larger rows are allocated one by one. */
#define MAX_PACKED_SIZE 1024
#define MAX_BLOCK_SIZE (1024 * 1024)
/* The inputs, as indexes */
#define LEFT 0
#define RIGHT 1
#define BOTH 2

/* Rows entered by their bytes where none leaves: at first, and for each copy found */
#define FIRST_ALLOWANCE 4096
#define UNLIMITED (PG_INT64_MAX / 2)
#define ALLOWANCE_PER_COPY 64

/* With no allowance left, one row in so many is still looked for. */
#define SAMPLE_INTERVAL 16

/* How one key is hashed and compared.  The arrays are by input. */
typedef struct KeyTest
{
	int columns[2];
	Oid collation;
	int widths[2]; /* if the values can be compared as integers; else 0 */
	FmgrInfo hash[2];
	FmgrInfo equal[3]; /* for two LEFT values, two RIGHT ones, and BOTH */
} KeyTest;

struct Arrangement
{
	const ArrangementFormat *format;
	int input;
	bool only_grows; /* no row ever leaves */
	MemoryContext context;
	ArrangedRow **buckets;
	uint32 mask;
	int64 nrows;	 /* in the buckets */
	int64 allowance; /* of further rows to enter by their bytes */
	uint32 unsought; /* counts the rows that come while allowance is 0 */

	char *room; /* what is left of the newest block */
	Size room_size;
	Size block_size;
	ArrangedRow *free[MAX_PACKED_SIZE / MAXIMUM_ALIGNOF + 1];
};

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == DATEOID ||
		   type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

/* arrangement_set_key() must follow for each key. */
ArrangementFormat *
arrangement_format(TupleDesc left, TupleDesc right, int nkeys)
{
	ArrangementFormat *format = palloc(sizeof(ArrangementFormat));

	format->codecs[LEFT] = row_codec_for(left);
	format->codecs[RIGHT] = row_codec_for(right);
	format->nkeys = nkeys;
	format->tests = palloc0(nkeys * sizeof(KeyTest));
	return format;
}

/* Rows match if a strict and hashable operator finds a column of each input equal. */
void
arrangement_set_key(ArrangementFormat *format, int key, const int *columns, Oid opno, Oid collation)
{
	KeyTest *test = &format->tests[key];
	Oid types[2];
	Oid hashes[2];
	Oid operators[3] = {[BOTH] = opno};

	Assert(key < format->nkeys);
	test->collation = collation;
	op_input_types(opno, &types[LEFT], &types[RIGHT]);
	if (!get_op_hash_functions(opno, &hashes[LEFT], &hashes[RIGHT]) ||
		!get_compatible_hash_operators(opno, &operators[LEFT], &operators[RIGHT]))
		elog(ERROR, "could not find hash functions for operator %u", opno);
	for (int i = LEFT; i <= BOTH; i++)
		fmgr_info(get_opcode(operators[i]), &test->equal[i]);
	for (int i = LEFT; i <= RIGHT; i++)
	{
		test->columns[i] = columns[i];
		fmgr_info(hashes[i], &test->hash[i]);
		if (opno < FirstGenbkiObjectId && is_integer(types[LEFT]) && is_integer(types[RIGHT]))
			test->widths[i] = get_typlen(types[i]);
	}
}

static inline int64
widen(Datum value, int width)
{
	return width == 8	? DatumGetInt64(value)
		   : width == 4 ? DatumGetInt32(value)
						: DatumGetInt16(value);
}

/* Set the probe's hash.  Returns false if the key has a NULL, and so matches nothing. */
bool
arrangement_hash(const ArrangementFormat *format, ArrangementProbe *probe)
{
	uint64 hash = 1;

	for (int i = 0; i < format->nkeys; i++)
	{
		KeyTest *test = &format->tests[i];
		int width = test->widths[probe->input];
		Datum value = probe->batch->values[test->columns[probe->input]][probe->row];

		if (probe->batch->nulls[test->columns[probe->input]][probe->row])
			return false;
		hash = key_mix(hash, width != 0 ? (uint64) widen(value, width)
										: DatumGetUInt32(FunctionCall1Coll(
											  &test->hash[probe->input], test->collation, value)));
	}
	probe->hash = (uint32) key_mix(hash, 0);
	return true;
}

static bool
has_key(const Arrangement *self, const ArrangedRow *row, const ArrangementProbe *probe)
{
	const ArrangementFormat *format = self->format;

	for (int i = 0; i < format->nkeys; i++)
	{
		KeyTest *test = &format->tests[i];
		Datum sought = probe->batch->values[test->columns[probe->input]][probe->row];
		Datum kept = row_decode_column(format->codecs[self->input],
									   (ByteReader){row->data, row->data + row->size},
									   test->columns[self->input], &(bool){false});

		if (test->widths[LEFT] != 0
				? widen(kept, test->widths[self->input]) !=
					  widen(sought, test->widths[probe->input])
				: !DatumGetBool(FunctionCall2Coll(
					  &test->equal[probe->input == self->input ? self->input : BOTH],
					  test->collation, self->input == LEFT ? kept : sought,
					  self->input == LEFT ? sought : kept)))
			return false;
	}
	return true;
}

Arrangement *
arrangement_create(const ArrangementFormat *format, int input, bool only_grows,
				   MemoryContext context)
{
	Arrangement *self = MemoryContextAllocZero(context, sizeof(Arrangement));

	self->format = format;
	self->input = input;
	self->only_grows = only_grows;
	self->context = context;
	self->allowance = only_grows ? FIRST_ALLOWANCE : UNLIMITED;
	self->mask = 7;
	self->buckets = MemoryContextAllocZero(context, (self->mask + 1) * sizeof(ArrangedRow *));
	self->block_size = MAX_PACKED_SIZE;
	return self;
}

void
arrangement_prefetch(const Arrangement *self, uint32 hash)
{
	state_prefetch(&self->buckets[hash & self->mask]);
}

/* Prefetch a bucket's first row.  Call this some time after arrangement_prefetch(). */
void
arrangement_prefetch_row(const Arrangement *self, uint32 hash)
{
	state_prefetch(self->buckets[hash & self->mask]);
}

/* The first of the rows that have the probe's key, or NULL */
ArrangedRow *
arrangement_group(const Arrangement *self, const ArrangementProbe *probe)
{
	ArrangedRow *row = self->buckets[probe->hash & self->mask];

	while (row != NULL &&
		   (row->hash != probe->hash || row->previous != NULL || !has_key(self, row, probe)))
		row = row->chain;
	return row;
}

static void
link_row(Arrangement *self, ArrangedRow *row, uint32 hash)
{
	row->hash = hash;
	row->chain = self->buckets[hash & self->mask];
	self->buckets[hash & self->mask] = row;
}

static void
unlink_row(const Arrangement *self, const ArrangedRow *row)
{
	ArrangedRow **link = &self->buckets[row->hash & self->mask];

	while (*link != row)
		link = &(*link)->chain;
	*link = row->chain;
}

static void
grow(Arrangement *self)
{
	ArrangedRow **old = self->buckets;
	Size size = (Size) self->mask + 1;

	self->buckets = MemoryContextAllocExtended(self->context, 2 * size * sizeof(ArrangedRow *),
											   MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	self->mask = 2 * self->mask + 1;
	for (Size i = 0; i < size; i++)
	{
		if (i + 16 < size)
			state_prefetch(old[i + 16]);
		for (ArrangedRow *row = old[i], *rest; row != NULL; row = rest)
		{
			rest = row->chain;
			link_row(self, row, row->hash);
		}
	}
	pfree(old);
}

static Size
space_for(Size data_size)
{
	return MAXALIGN(offsetof(ArrangedRow, data) + data_size);
}

static ArrangedRow *
allocate_row(Arrangement *self, Size space)
{
	ArrangedRow *row;

	if (space > MAX_PACKED_SIZE)
		return MemoryContextAlloc(self->context, space);
	if ((row = self->free[space / MAXIMUM_ALIGNOF]) != NULL)
	{
		self->free[space / MAXIMUM_ALIGNOF] = row->chain;
		return row;
	}
	if (space > self->room_size)
	{
		self->room = MemoryContextAlloc(self->context, self->room_size = self->block_size);
		self->block_size = Min(2 * self->block_size, MAX_BLOCK_SIZE);
	}
	self->room += space;
	self->room_size -= space;
	return (ArrangedRow *) (self->room - space);
}

/* Add a row with no copies to the group that begins with "first", or as a new group if NULL. */
static ArrangedRow *
add_row(Arrangement *self, ArrangedRow *first, const StringInfoData *data, uint32 hash)
{
	ArrangedRow *row = allocate_row(self, space_for(data->len));

	row->count = 0;
	row->size = data->len;
	memcpy(row->data, data->data, data->len);
	row->previous = first;
	row->next = first != NULL ? first->next : NULL;
	if (row->next != NULL)
		row->next->previous = row;
	if (first != NULL)
		first->next = row;
	if (first != NULL && self->allowance == 0)
		return row;
	self->allowance -= first != NULL;
	if (++self->nrows > self->mask && self->mask < PG_INT32_MAX)
		grow(self);
	link_row(self, row, hash);
	return row;
}

/* If the row is the first of its group, the next takes its place under the hash of the key. */
static void
remove_row(Arrangement *self, ArrangedRow *row)
{
	Size space = space_for(row->size);

	unlink_row(self, row);
	if (row->next != NULL)
		row->next->previous = row->previous;
	if (row->previous != NULL)
		row->previous->next = row->next;
	else if (row->next != NULL)
	{
		unlink_row(self, row->next);
		link_row(self, row->next, row->hash);
	}

	self->nrows--;
	if (space > MAX_PACKED_SIZE)
		pfree(row);
	else
	{
		row->chain = self->free[space / MAXIMUM_ALIGNOF];
		self->free[space / MAXIMUM_ALIGNOF] = row;
	}
}

static bool
has_data(const ArrangedRow *row, const StringInfoData *data)
{
	return row->size == (uint32) data->len && memcmp(row->data, data->data, data->len) == 0;
}

/* ArrangedRow.count or ArrangedRow.matches would wrap around. */
void
arrangement_overflow(void)
{
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("a row of a join has too many copies or matches"),
			errhint("Group the join's inputs before joining them."));
}

/* Add or remove the probe's row, as its weight says, given its stored form. */
void
arrangement_change(Arrangement *self, const ArrangementProbe *probe, const StringInfoData *data,
				   int64 matches)
{
	ArrangedRow *first = arrangement_group(self, probe);
	ArrangedRow *row = first;
	uint32 hash = probe->hash;

	if (first != NULL && self->allowance == 0 && ++self->unsought % SAMPLE_INTERVAL != 0)
		row = has_data(first, data) ? first : NULL;
	else if (first != NULL && !has_data(first, data))
	{
		hash = (uint32) key_mix_bytes(1, data->data, data->len);
		row = self->buckets[hash & self->mask];
		while (row != NULL && (row->hash != hash || !has_data(row, data)))
			row = row->chain;
	}

	if (probe->batch->weights[probe->row] < 0)
	{
		/* remove_row() needs the row in the buckets, which a limited allowance does not ensure. */
		Assert(!self->only_grows);
		if (unlikely(row == NULL))
			count_underflow("a join");
		if (--row->count == 0)
			remove_row(self, row);
		return;
	}
	if (row == NULL)
		row = add_row(self, first, data, hash);
	else
		self->allowance += ALLOWANCE_PER_COPY;
	if (++row->count == 0 || matches > PG_INT32_MAX)
		arrangement_overflow();
	row->matches = (uint32) matches;
}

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
 * Where rows never leave, the second use serves only to keep copies of a row as
 * one.  So a row is entered only while that pays: each copy found makes room for
 * more.  Rows that all differ then cost no large table, and few searches.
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
#define BOTH 2

/* Rows entered by their bytes where none leaves: at first, and for each copy found */
#define FIRST_ALLOWANCE 4096
#define UNLIMITED (PG_INT64_MAX / 2)
#define ALLOWANCE_PER_COPY 64

/* With no allowance left, one row in so many is still looked for. */
#define SAMPLE_INTERVAL 16

typedef struct KeyTest
{
	int widths[2]; /* if the values can be compared as integers; else 0 */
	FmgrInfo hash[2];
	FmgrInfo equal[3]; /* for two LEFT values, two RIGHT ones, and BOTH */
} KeyTest;

struct Arrangement
{
	const ArrangementFormat *format;
	int input;
	MemoryContext context;
	ArrangedRow **buckets;
	uint32 mask;
	int64 nrows;	 /* in the buckets */
	int64 allowance; /* of further rows to enter by their bytes */
	uint32 unsought; /* counts the rows that come while that is 0 */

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

static void
prepare_test(KeyTest *test, Oid opno)
{
	Oid types[2];
	Oid hashes[2];
	Oid operators[3] = {[BOTH] = opno};

	op_input_types(opno, &types[LEFT], &types[RIGHT]);
	if (!get_op_hash_functions(opno, &hashes[LEFT], &hashes[RIGHT]) ||
		!get_compatible_hash_operators(opno, &operators[LEFT], &operators[RIGHT]))
		elog(ERROR, "could not find hash functions for operator %u", opno);
	for (int i = LEFT; i <= BOTH; i++)
		fmgr_info(get_opcode(operators[i]), &test->equal[i]);
	for (int i = LEFT; i <= RIGHT; i++)
	{
		fmgr_info(hashes[i], &test->hash[i]);
		if (opno < FirstGenbkiObjectId && is_integer(types[LEFT]) && is_integer(types[RIGHT]))
			test->widths[i] = get_typlen(types[i]);
	}
}

ArrangementFormat *
arrangement_format(const JoinNode *plan)
{
	ArrangementFormat *format = palloc(sizeof(ArrangementFormat));

	format->plan = plan;
	for (int i = LEFT; i <= RIGHT; i++)
		format->codecs[i] = row_codec_for(plan_input(&plan->node, i)->columns);
	format->tests = palloc0(plan->nkeys * sizeof(KeyTest));
	for (int i = 0; i < plan->nkeys; i++)
		prepare_test(&format->tests[i], plan->keys[i].opno);
	return format;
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

	for (int i = 0; i < format->plan->nkeys; i++)
	{
		const JoinKey *key = &format->plan->keys[i];
		KeyTest *test = &format->tests[i];
		int width = test->widths[probe->input];
		Datum value = probe->batch->values[key->columns[probe->input]][probe->row];

		if (probe->batch->nulls[key->columns[probe->input]][probe->row])
			return false;
		hash = key_mix(hash, width != 0 ? (uint64) widen(value, width)
										: DatumGetUInt32(FunctionCall1Coll(
											  &test->hash[probe->input], key->collation, value)));
	}
	probe->hash = (uint32) key_mix(hash, 0);
	return true;
}

static bool
has_key(const Arrangement *side, const ArrangedRow *row, const ArrangementProbe *probe)
{
	const ArrangementFormat *format = side->format;

	for (int i = 0; i < format->plan->nkeys; i++)
	{
		const JoinKey *key = &format->plan->keys[i];
		KeyTest *test = &format->tests[i];
		Datum sought = probe->batch->values[key->columns[probe->input]][probe->row];
		Datum kept = row_decode_column(format->codecs[side->input],
									   (ByteReader){row->data, row->data + row->size},
									   key->columns[side->input], &(bool){false});

		if (test->widths[LEFT] != 0
				? widen(kept, test->widths[side->input]) !=
					  widen(sought, test->widths[probe->input])
				: !DatumGetBool(FunctionCall2Coll(
					  &test->equal[probe->input == side->input ? side->input : BOTH],
					  key->collation, side->input == LEFT ? kept : sought,
					  side->input == LEFT ? sought : kept)))
			return false;
	}
	return true;
}

Arrangement *
arrangement_create(const ArrangementFormat *format, int input, MemoryContext context)
{
	Arrangement *side = MemoryContextAllocZero(context, sizeof(Arrangement));

	side->format = format;
	side->input = input;
	side->context = context;
	side->allowance = plan_input(&format->plan->node, input)->retraction == RETRACT_NEVER
						  ? FIRST_ALLOWANCE
						  : UNLIMITED;
	side->mask = 7;
	side->buckets = MemoryContextAllocZero(context, (side->mask + 1) * sizeof(ArrangedRow *));
	side->block_size = MAX_PACKED_SIZE;
	return side;
}

void
arrangement_prefetch(const Arrangement *side, uint32 hash)
{
	state_prefetch(&side->buckets[hash & side->mask]);
}

/* Once the bucket has arrived */
void
arrangement_prefetch_row(const Arrangement *side, uint32 hash)
{
	state_prefetch(side->buckets[hash & side->mask]);
}

/* The first of the rows that have the probe's key, or NULL */
ArrangedRow *
arrangement_group(const Arrangement *side, const ArrangementProbe *probe)
{
	ArrangedRow *row = side->buckets[probe->hash & side->mask];

	while (row != NULL &&
		   (row->hash != probe->hash || row->previous != NULL || !has_key(side, row, probe)))
		row = row->chain;
	return row;
}

static void
link_row(Arrangement *side, ArrangedRow *row, uint32 hash)
{
	row->hash = hash;
	row->chain = side->buckets[hash & side->mask];
	side->buckets[hash & side->mask] = row;
}

static void
unlink_row(const Arrangement *side, const ArrangedRow *row)
{
	ArrangedRow **link = &side->buckets[row->hash & side->mask];

	while (*link != row)
		link = &(*link)->chain;
	*link = row->chain;
}

static void
grow(Arrangement *side)
{
	ArrangedRow **old = side->buckets;
	Size size = (Size) side->mask + 1;

	side->buckets = MemoryContextAllocExtended(side->context, 2 * size * sizeof(ArrangedRow *),
											   MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	side->mask = 2 * side->mask + 1;
	for (Size i = 0; i < size; i++)
	{
		if (i + 16 < size)
			state_prefetch(old[i + 16]);
		for (ArrangedRow *row = old[i], *rest; row != NULL; row = rest)
		{
			rest = row->chain;
			link_row(side, row, row->hash);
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
allocate_row(Arrangement *side, Size space)
{
	ArrangedRow *row;

	if (space > MAX_PACKED_SIZE)
		return MemoryContextAlloc(side->context, space);
	if ((row = side->free[space / MAXIMUM_ALIGNOF]) != NULL)
	{
		side->free[space / MAXIMUM_ALIGNOF] = row->chain;
		return row;
	}
	if (space > side->room_size)
	{
		side->room = MemoryContextAlloc(side->context, side->room_size = side->block_size);
		side->block_size = Min(2 * side->block_size, MAX_BLOCK_SIZE);
	}
	side->room += space;
	side->room_size -= space;
	return (ArrangedRow *) (side->room - space);
}

static ArrangedRow *
add_row(Arrangement *side, ArrangedRow *first, const StringInfoData *data, uint32 hash)
{
	ArrangedRow *row = allocate_row(side, space_for(data->len));

	row->count = 0;
	row->size = data->len;
	memcpy(row->data, data->data, data->len);
	row->previous = first;
	row->next = first != NULL ? first->next : NULL;
	if (row->next != NULL)
		row->next->previous = row;
	if (first != NULL)
		first->next = row;
	if (first != NULL && side->allowance == 0)
		return row;
	side->allowance -= first != NULL;
	if (++side->nrows > side->mask && side->mask < PG_INT32_MAX)
		grow(side);
	link_row(side, row, hash);
	return row;
}

static void
remove_row(Arrangement *side, ArrangedRow *row)
{
	Size space = space_for(row->size);

	unlink_row(side, row);
	if (row->next != NULL)
		row->next->previous = row->previous;
	if (row->previous != NULL)
		row->previous->next = row->next;
	else if (row->next != NULL)
	{
		unlink_row(side, row->next);
		link_row(side, row->next, row->hash);
	}

	side->nrows--;
	if (space > MAX_PACKED_SIZE)
		pfree(row);
	else
	{
		row->chain = side->free[space / MAXIMUM_ALIGNOF];
		side->free[space / MAXIMUM_ALIGNOF] = row;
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
arrangement_change(Arrangement *side, const ArrangementProbe *probe, const StringInfoData *data,
				   int64 matches)
{
	ArrangedRow *first = arrangement_group(side, probe);
	ArrangedRow *row = first;
	uint32 hash = probe->hash;

	if (first != NULL && side->allowance == 0 && ++side->unsought % SAMPLE_INTERVAL != 0)
		row = has_data(first, data) ? first : NULL;
	else if (first != NULL && !has_data(first, data))
	{
		hash = (uint32) key_mix_bytes(1, data->data, data->len);
		row = side->buckets[hash & side->mask];
		while (row != NULL && (row->hash != hash || !has_data(row, data)))
			row = row->chain;
	}

	if (probe->batch->weights[probe->row] < 0)
	{
		/* remove_row() needs the row in the buckets, which a limited allowance does not ensure. */
		Assert(plan_input(&side->format->plan->node, side->input)->retraction != RETRACT_NEVER);
		if (unlikely(row == NULL))
			count_underflow("a join");
		if (--row->count == 0)
			remove_row(side, row);
		return;
	}
	if (row == NULL)
		row = add_row(side, first, data, hash);
	else
		side->allowance += ALLOWANCE_PER_COPY;
	if (++row->count == 0 || matches > PG_INT32_MAX)
		arrangement_overflow();
	row->matches = (uint32) matches;
}

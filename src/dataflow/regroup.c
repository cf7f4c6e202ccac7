/*
 * regroup.c
 *	  Rows that an operator sets aside, to take them key by key.
 *
 * An operator that keeps a long list for each key would miss the processor's cache at every level
 * of the list for every row, since neighbouring rows have different keys.  So it copies the rows
 * here, and gets them back in the order of their keys' hashes.  It can then insert, emit and encode
 * all of a key's new rows while they are in the cache, and the next key reuses the memory.
 *
 * The rows of one key keep their order.  They come back without their events, so the operator must
 * reject the late ones before it sets any aside.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "dataflow/regroup.h"
#include "settings.h"

#define MOST_MEMORY_KB (8 * 1024)
#define MOST_BUCKETS 8192

/* "take" is given the rows back.  The Regroup is freed with the current memory context. */
Regroup *
regroup_create(Operator *owner, TupleDesc columns,
			   void (*take)(Operator *owner, const Batch *batch))
{
	Regroup *self = palloc0(sizeof(Regroup));

	self->owner = owner;
	self->take = take;
	self->ncolumns = columns->natts;
	self->types = key_columns(columns, MATCH_IDENTICAL);
	self->context =
		AllocSetContextCreate(CurrentMemoryContext, "stream regroup", ALLOCSET_START_SMALL_SIZES);
	self->rows.values = palloc0(self->ncolumns * sizeof(Datum *));
	self->rows.nulls = palloc0(self->ncolumns * sizeof(bool *));
	return self;
}

static void *
resize(const Regroup *self, void *array, Size item)
{
	return self->count == 0 ? MemoryContextAlloc(self->context, self->capacity * item)
							: repalloc(array, self->capacity * item);
}

static void
reserve(Regroup *self, int count)
{
	if (self->count + count <= self->capacity)
		return;
	self->capacity = (int) pg_nextpower2_32(self->count + count);
	for (int i = 0; i < self->ncolumns; i++)
	{
		self->rows.values[i] = resize(self, self->rows.values[i], sizeof(Datum));
		self->rows.nulls[i] = resize(self, self->rows.nulls[i], sizeof(bool));
	}
	self->rows.weights = resize(self, self->rows.weights, sizeof(int32));
	self->hashes = resize(self, self->hashes, sizeof(uint16));
}

/* Copy some rows of a column to a place in another. */
static inline void
gather(const Batch *from, int column, const int *rows, int count, Batch *to, int place,
	   bool with_nulls)
{
	const Datum *from_values = from->values[column];
	const bool *from_nulls = from->nulls[column];
	Datum *values = to->values[column] + place;
	bool *nulls = to->nulls[column] + place;

	for (int i = 0; i < count; i++)
		values[i] = from_values[rows[i]];
	for (int i = 0; with_nulls && i < count; i++)
		nulls[i] = from_nulls[rows[i]];
}

/*
 * Set aside the rows of a batch that "rows" lists.  "entries" has the entry of each row of the
 * batch.  If memory is short this calls regroup_release(), so it must be the end of a push.
 */
void
regroup_add(Regroup *self, const Batch *batch, const int *rows, int count,
			StateEntry *const *entries)
{
	Size before;

	reserve(self, count);
	before = self->context->mem_allocated;
	for (int column = 0; count > 0 && column < self->ncolumns; column++)
	{
		Datum *values = self->rows.values[column];

		gather(batch, column, rows, count, &self->rows, self->count, true);
		for (int i = self->count; !self->types[column].typbyval && i < self->count + count; i++)
			if (!self->rows.nulls[column][i])
				values[i] = key_copy(&self->types[column], values[i], self->context);
	}
	for (int i = 0; i < count; i++)
	{
		self->rows.weights[self->count] = batch->weights[rows[i]];
		self->hashes[self->count++] = (uint16) entries[rows[i]]->hash_low;
	}

	/* Without this, adapt_limit() would let whole batches of very wide rows be copied. */
	self->owner->user.growth += self->context->mem_allocated - before;
	if (self->context->mem_allocated / 1024 > (Size) Min(setting_state_memory / 4, MOST_MEMORY_KB))
		regroup_release(self, NULL);
}

/* A counting sort of the rows' numbers, by the bits of their hashes that a mask has */
static int *
sort_by_bucket(const Regroup *self, int mask)
{
	int *order = MemoryContextAlloc(self->context, self->count * sizeof(int));
	int *starts = MemoryContextAllocZero(self->context, (mask + 2) * sizeof(int));

	for (int i = 0; i < self->count; i++)
		starts[(self->hashes[i] & mask) + 1]++;
	for (int bucket = 0; bucket < mask; bucket++)
		starts[bucket + 1] += starts[bucket];
	for (int i = 0; i < self->count; i++)
		order[starts[self->hashes[i] & mask]++] = i;
	return order;
}

static Batch
create_piece(const Regroup *self, int nrows)
{
	MemoryContext caller = MemoryContextSwitchTo(self->context);
	Batch piece = {.values = palloc(self->ncolumns * sizeof(Datum *)),
				   .nulls = palloc(self->ncolumns * sizeof(bool *)),
				   .weights = palloc(nrows * sizeof(int32)),
				   .section = NO_SECTION};

	for (int i = 0; i < self->ncolumns; i++)
	{
		piece.values[i] = palloc(nrows * sizeof(Datum));
		piece.nulls[i] = palloc0(nrows * sizeof(bool));
	}
	MemoryContextSwitchTo(caller);
	return piece;
}

/* Where the last bucket begins among the sorted rows after "first" and up to "end"; else "first" */
static int
last_boundary(const Regroup *self, const int *order, int mask, int first, int end)
{
	while (end > first && end < self->count &&
		   ((self->hashes[order[end]] ^ self->hashes[order[end - 1]]) & mask) == 0)
		end--;
	return end;
}

/*
 * Give the owner all the rows back, in batches.  It must hold no entry, and nothing in its scratch
 * memory.  "flush" may be NULL.  It is called only between keys, since a flush after each batch of
 * one key's stragglers could revise all that key's results each time.
 */
void
regroup_release(Regroup *self, void (*flush)(Operator *owner))
{
	int limit = Min(self->owner->max_rows, self->count);
	int mask;
	const int *order;
	Batch piece;
	bool *has_nulls;

	if (self->count == 0)
		return;
	mask = (int) Min(pg_nextpower2_32(self->count), MOST_BUCKETS) - 1;
	order = sort_by_bucket(self, mask);
	piece = create_piece(self, limit);

	/* Each array that is gathered from costs a miss in the cache for most rows. */
	has_nulls = MemoryContextAlloc(self->context, self->ncolumns * sizeof(bool));
	for (int column = 0; column < self->ncolumns; column++)
		has_nulls[column] = memchr(self->rows.nulls[column], 1, self->count) != NULL;

	for (int first = 0; first < self->count; first += piece.nrows)
	{
		int end = Min(first + limit, self->count);
		int boundary = last_boundary(self, order, mask, first, end);

		piece.nrows = (boundary > first ? boundary : end) - first;
		for (int column = 0; column < self->ncolumns; column++)
			gather(&self->rows, column, order + first, piece.nrows, &piece, 0, has_nulls[column]);
		for (int i = 0; i < piece.nrows; i++)
			piece.weights[i] = self->rows.weights[order[first + i]];
		self->take(self->owner, &piece);
		if (flush != NULL && boundary > first)
			flush(self->owner);
		MemoryContextReset(self->owner->scratch);
		operator_make_room(self->owner);
	}
	MemoryContextReset(self->context);
	self->count = self->capacity = 0;
}

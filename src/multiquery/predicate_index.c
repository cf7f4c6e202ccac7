/*
 * predicate_index.c
 *	  The index of the conditions of a stream's views.
 *
 * For each column, the constants that its tests name cut the values into cells:
 * each constant, and each gap between two.  An entry is listed in a segment tree
 * over the cells.  So an event costs a binary search and a walk to the root, and
 * then a constant for each entry that it finds.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "log/decode.h"
#include "multiquery/predicate_index.h"

typedef struct ColumnIndex
{
	ColumnTest *sample; /* for its column and its order */
	List *entries;
	int nconstants;
	Datum *constants;
	int ncells;
	List **tree; /* node n has the children 2n and 2n + 1; the leaves begin at ncells */
} ColumnIndex;

struct PredicateIndex
{
	const RowCodec *codec;
	List *columns;
	int last_column;
	Datum **values;
	bool **nulls;
	MemoryContext garbage;
};

static int
compare_constants(const void *left, const void *right, void *sample)
{
	return predicate_compare(sample, *(const Datum *) left, *(const Datum *) right);
}

static inline int
find_cell(const ColumnIndex *index, Datum value)
{
	int low = 0;
	int high = index->nconstants;

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		int order = predicate_compare(index->sample, value, index->constants[middle]);

		if (order == 0)
			return 2 * middle + 1;
		low = order > 0 ? middle + 1 : low;
		high = order < 0 ? middle : high;
	}
	return 2 * low;
}

static ColumnTest *
key_of(const PredicateEntry *entry)
{
	return linitial(entry->tests);
}

static void
gather_constants(ColumnIndex *index)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, index->entries)
		count += 2 * key_of(lfirst(cell))->count;
	index->constants = palloc(count * sizeof(Datum));
	count = 0;
	foreach(cell, index->entries)
		for (int i = 0; i < key_of(lfirst(cell))->count; i++)
		{
			const Stretch *stretch = &key_of(lfirst(cell))->stretches[i];

			if (stretch->low.present)
				index->constants[count++] = stretch->low.value;
			if (stretch->high.present)
				index->constants[count++] = stretch->high.value;
		}
	qsort_arg(index->constants, count, sizeof(Datum), compare_constants, index->sample);
	index->nconstants =
		(int) qunique_arg(index->constants, count, sizeof(Datum), compare_constants, index->sample);
}

static void
list_entry(ColumnIndex *index, PredicateEntry *entry, const Stretch *stretch)
{
	int first =
		stretch->low.present ? find_cell(index, stretch->low.value) + !stretch->low.inclusive : 0;
	int end = stretch->high.present
				  ? find_cell(index, stretch->high.value) + stretch->high.inclusive
				  : index->ncells;

	for (first += index->ncells, end += index->ncells; first < end; first /= 2, end /= 2)
	{
		if (first % 2 == 1)
			index->tree[first] = lappend(index->tree[first], entry);
		if (end % 2 == 1)
			index->tree[end - 1] = lappend(index->tree[end - 1], entry);
		first += first % 2;
	}
}

static ColumnIndex *
column_for(PredicateIndex *self, ColumnTest *test)
{
	ColumnIndex *index;
	ListCell *cell;

	foreach(cell, self->columns)
	{
		index = lfirst(cell);
		if (index->sample->column == test->column && index->sample->less == test->less &&
			index->sample->collation == test->collation)
			return index;
	}
	self->columns = lappend(self->columns, index = palloc0(sizeof(ColumnIndex)));
	index->sample = test;
	return index;
}

static void
use_column(PredicateIndex *self, int column)
{
	if (self->values[column] != NULL)
		return;
	self->values[column] = palloc(BATCH_ROWS * sizeof(Datum));
	self->nulls[column] = palloc(BATCH_ROWS * sizeof(bool));
	self->last_column = Max(self->last_column, column);
}

/* Index some PredicateEntries, in the current memory context.  The index points into them. */
PredicateIndex *
predicate_index_build(const StreamDef *stream, List *entries)
{
	PredicateIndex *self = palloc0(sizeof(PredicateIndex));
	ListCell *entry;
	ListCell *cell;

	self->codec = stream->codec;
	self->values = palloc0(stream->codec->ncolumns * sizeof(Datum *));
	self->nulls = palloc0(stream->codec->ncolumns * sizeof(bool *));
	self->garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream dispatch", ALLOCSET_DEFAULT_SIZES);
	foreach(entry, entries)
	{
		ColumnIndex *index = column_for(self, key_of(lfirst(entry)));

		index->entries = lappend(index->entries, lfirst(entry));
		foreach(cell, ((const PredicateEntry *) lfirst(entry))->tests)
			use_column(self, ((const ColumnTest *) lfirst(cell))->column);
	}

	foreach(cell, self->columns)
	{
		ColumnIndex *index = lfirst(cell);

		gather_constants(index);
		index->ncells = 2 * index->nconstants + 1;
		index->tree = palloc0(2 * index->ncells * sizeof(List *));
		foreach(entry, index->entries)
			for (int i = 0; i < key_of(lfirst(entry))->count; i++)
				list_entry(index, lfirst(entry), &key_of(lfirst(entry))->stretches[i]);
	}
	return self;
}

static bool
passes_the_rest(const PredicateIndex *self, const PredicateEntry *entry, int row)
{
	for (int i = 1; i < list_length(entry->tests); i++)
	{
		ColumnTest *test = list_nth(entry->tests, i);

		if (self->nulls[test->column][row] ||
			!predicate_passes(test, self->values[test->column][row]))
			return false;
	}
	return true;
}

/*
 * Add each event to the matched events of the collecting entries whose tests it passes, and
 * return the bytes added.  "arrival" is that of the events' transaction, or TIME_MIN if they
 * come from a synopsis and so already have the times that the entries need.
 */
int64
predicate_index_dispatch(PredicateIndex *self, const Event *events, int count, TimestampTz arrival)
{
	MemoryContext caller = MemoryContextSwitchTo(self->garbage);
	int64 bytes = 0;
	ListCell *column;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	events_decode(self->codec, events, count, self->last_column, self->values, self->nulls);
	foreach(column, self->columns)
	{
		const ColumnIndex *index = lfirst(column);
		const Datum *values = self->values[index->sample->column];
		const bool *nulls = self->nulls[index->sample->column];

		for (int row = 0; row < count; row++)
			for (int node = nulls[row] ? 0 : index->ncells + find_cell(index, values[row]);
				 node > 0; node /= 2)
				foreach(cell, index->tree[node])
				{
					PredicateEntry *entry = lfirst(cell);

					if (!entry->collecting || events[row].at.ordinal < entry->next_event ||
						!passes_the_rest(self, entry, row))
						continue;
					matched_add(&entry->matched, &events[row],
								entry->by_arrival && arrival != TIME_MIN ? arrival
																		 : events[row].at.time);
					entry->matches++;
					bytes += sizeof(Event) + events[row].size;
				}
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(self->garbage);
	return bytes;
}

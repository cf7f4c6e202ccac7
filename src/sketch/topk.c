/*
 * topk.c
 *	  Frequent values: Space-Saving.
 *
 * There are at most m counters.  A value that has none takes over the least,
 * and inherits its count as a possible error.  The counts sum to no more than
 * the n inputs, so the least, which bounds every error and the count of every
 * value without a counter, is at most n / m.  Merging keeps all of this true.
 *
 * Counters are sorted by hash, which stands for the value.  The one to take
 * over is the next least one after the newcomer's place, so that few have to
 * move, and so that there is no index to rebuild when a sketch is opened.
 */
#include "postgres.h"

#include <math.h>

#include "lib/binaryheap.h"

#include "sketch/sketch.h"

typedef struct Counter
{
	uint64 hash;
	int64 count; /* no less than the true one */
	int64 error; /* and greater by no more than this */
	SketchItem json;
} Counter;

typedef struct TopK
{
	Sketch base;
	float8 epsilon;
	int64 total;
	int64 floor; /* no count is lower; only a shortcut */
	int ncounters;
	int allocated;
	Counter *counters;
} TopK;

static const SketchParameter epsilon_parameter = {"epsilon", 0.0001, 0.5, 0.001};
static const SketchParameter k_parameter = {"k", 1, 10000, 0};

static int
capacity(const TopK *top)
{
	return (int) ceil(1 / top->epsilon);
}

static void
allocate(TopK *top, int count)
{
	top->counters = sketch_realloc(&top->base, top->counters, count * sizeof(Counter));
	top->allocated = count;
}

/* The first counter whose hash is not lower */
static int
place_of(const TopK *top, uint64 hash)
{
	int low = 0;

	for (int high = top->ncounters; low < high;)
	{
		int middle = (low + high) / 2;

		if (top->counters[middle].hash < hash)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The first counter with the least count, going round from "start" */
static int
find_least(const TopK *top, int start)
{
	int least = start < top->ncounters ? start : 0;

	for (int i = least, left = top->ncounters; left > 0 && top->counters[least].count > top->floor;
		 left--)
	{
		if (top->counters[i].count < top->counters[least].count)
			least = i;
		if (++i == top->ncounters)
			i = 0;
	}
	return least;
}

/* How often a value without a counter may have occurred */
static int64
uncounted(const TopK *top)
{
	return top->ncounters < capacity(top) ? 0 : top->counters[find_least(top, 0)].count;
}

static void
admit(TopK *top, int place, uint64 hash, SketchItem json)
{
	Counter counter = {hash, 1, 0, item_copy(json, top->base.context)};
	int hole = top->ncounters;

	if (top->ncounters == capacity(top))
	{
		hole = find_least(top, place);
		counter.error = top->floor = top->counters[hole].count;
		counter.count += counter.error;
		item_free(top->counters[hole].json);
	}
	else if (top->ncounters++ == top->allocated)
		allocate(top, Min(2 * top->ncounters, capacity(top)));

	if (hole >= place)
		memmove(top->counters + place + 1, top->counters + place, (hole - place) * sizeof(Counter));
	else
		memmove(top->counters + hole, top->counters + hole + 1, (--place - hole) * sizeof(Counter));
	top->counters[place] = counter;
}

static int
compare_hashes(const void *left, const void *right)
{
	const Counter *a = left;
	const Counter *b = right;

	return (a->hash > b->hash) - (a->hash < b->hash);
}

/* The greater count comes first, and then the surer one. */
static int
compare_counts(const void *left, const void *right)
{
	const Counter *a = left;
	const Counter *b = right;

	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	if (a->error != b->error)
		return a->error < b->error ? -1 : 1;
	return compare_hashes(a, b);
}

static Counter
increased(Counter counter, int64 count, int64 error)
{
	counter.count += count;
	counter.error += error;
	return counter;
}

static void
topk_merge(Sketch *sketch, const Sketch *from)
{
	TopK *top = (TopK *) sketch;
	const TopK *other = (const TopK *) from;
	int64 own_doubt = uncounted(top);
	int64 their_doubt = uncounted(other);
	const Counter *theirs = other->counters;
	const Counter *end = theirs + other->ncounters;
	Counter *all = palloc((top->ncounters + other->ncounters) * sizeof(Counter));
	int count = 0;

	sketch_match(sketch, &epsilon_parameter, top->epsilon, other->epsilon);
	top->total = sketch_add_weight(sketch, top->total, other->total);
	for (int i = 0; i < top->ncounters || theirs < end; count++)
	{
		if (i == top->ncounters || (theirs < end && theirs->hash < top->counters[i].hash))
		{
			all[count] = increased(*theirs++, own_doubt, own_doubt);
			all[count].json = item_copy(all[count].json, sketch->context);
		}
		else if (theirs == end || theirs->hash > top->counters[i].hash)
			all[count] = increased(top->counters[i++], their_doubt, their_doubt);
		else
		{
			all[count] = increased(top->counters[i++], theirs->count, theirs->error);
			theirs++;
		}
	}

	if (count > capacity(top))
	{
		qsort(all, count, sizeof(Counter), compare_counts);
		while (count > capacity(top))
			item_free(all[--count].json);
		qsort(all, count, sizeof(Counter), compare_hashes);
	}
	allocate(top, count);
	memcpy(top->counters, all, count * sizeof(Counter));
	top->ncounters = count;
	pfree(all);
}

static void
topk_write(const Sketch *sketch, StringInfo out)
{
	const TopK *top = (const TopK *) sketch;

	sketch_put_float(out, top->epsilon);
	bytes_put_uint(out, top->total);
	bytes_put_uint(out, top->ncounters);
	for (int i = 0; i < top->ncounters; i++)
	{
		sketch_put_word(out, top->counters[i].hash);
		bytes_put_uint(out, top->counters[i].count);
		bytes_put_uint(out, top->counters[i].error);
		sketch_put_item(out, top->counters[i].json);
	}
}

static void
topk_read(Sketch *sketch, SketchReader *in)
{
	TopK *top = (TopK *) sketch;
	int64 left;

	top->epsilon = sketch_get_float_parameter(in, &epsilon_parameter);
	left = top->total = sketch_get_count(in, PG_INT64_MAX);
	top->ncounters = (int) sketch_get_count(in, capacity(top));
	allocate(top, top->ncounters + 1);
	for (int i = 0; i < top->ncounters; i++)
	{
		Counter *counter = &top->counters[i];

		counter->hash = sketch_get_word(in);
		counter->count = sketch_get_count(in, left);
		counter->error = sketch_get_count(in, counter->count - 1);
		counter->json = sketch_get_item(in);
		left -= counter->count;
	}
	if (top->ncounters == 0)
		sketch_invalid(sketch->kind, "It is empty.");
	if (top->ncounters < capacity(top) && left > 0)
		sketch_invalid(sketch->kind, "Its counts do not add up.");
}

static void
topk_check(const Sketch *sketch)
{
	const TopK *top = (const TopK *) sketch;
	int64 doubt = uncounted(top);

	for (int i = 0; i < top->ncounters; i++)
	{
		if (i > 0 && top->counters[i - 1].hash >= top->counters[i].hash)
			sketch_invalid(sketch->kind, "Its hashes are out of order.");
		if (top->counters[i].error > doubt)
			sketch_invalid(sketch->kind, "An error is greater than the least count.");
		item_parse_json(top->counters[i].json);
	}
}

const SketchKind sketch_topk = {.name = "topk",
								.tag = 3,
								.size = sizeof(TopK),
								.hashes = true,
								.read = topk_read,
								.check = topk_check,
								.write = topk_write,
								.merge = topk_merge};

static int
compare_for_heap(Datum a, Datum b, void *unused)
{
	return compare_counts(DatumGetPointer(b), DatumGetPointer(a));
}

/* The k greatest counts as jsonb */
static Datum
report(const TopK *top, int64 k)
{
	binaryheap *heap = binaryheap_allocate(top->ncounters, compare_for_heap, NULL);
	StringInfoData out;

	for (int i = 0; i < top->ncounters; i++)
		binaryheap_add_unordered(heap, PointerGetDatum(&top->counters[i]));
	binaryheap_build(heap);

	initStringInfo(&out);
	appendStringInfoChar(&out, '[');
	for (int i = 0; i < Min(k, top->ncounters); i++)
	{
		const Counter *counter = (Counter *) DatumGetPointer(binaryheap_remove_first(heap));

		appendStringInfo(&out,
						 "%s{\"count\":" INT64_FORMAT ",\"error\":" INT64_FORMAT ",\"value\":",
						 i > 0 ? "," : "", counter->count, counter->error);
		appendBinaryStringInfo(&out, counter->json.data, counter->json.size);
		appendStringInfoChar(&out, '}');
	}
	appendStringInfoChar(&out, ']');
	return item_parse_json(item_borrow(out.data, out.len));
}

/* Add argument 1 to the state, which may stay NULL. */
static TopK *
step(FunctionCallInfo fcinfo, float8 epsilon)
{
	TopK *top = (TopK *) sketch_state(fcinfo);
	uint64 hash;
	int place;

	if (PG_ARGISNULL(1))
		return top;
	if (top == NULL)
	{
		top = (TopK *) sketch_create(fcinfo, &sketch_topk);
		top->epsilon = epsilon;
	}
	sketch_match(&top->base, &epsilon_parameter, top->epsilon, epsilon);
	hash = sketch_arg_hash(fcinfo, 1, &top->base);
	top->total = sketch_add_weight(&top->base, top->total, 1);
	place = place_of(top, hash);
	if (place < top->ncounters && top->counters[place].hash == hash)
		top->counters[place].count++;
	else
		admit(top, place, hash, item_json(sketch_arg_type(fcinfo, 1), PG_GETARG_DATUM(1)));
	return top;
}

/* (state, value [, epsilon]) */
PG_FUNCTION_INFO_V1(sketch_topk_step);
Datum
sketch_topk_step(PG_FUNCTION_ARGS)
{
	return sketch_return(fcinfo, step(fcinfo, sketch_arg_float(fcinfo, 2, &epsilon_parameter)));
}

/* (state, value, k [, epsilon]) */
PG_FUNCTION_INFO_V1(sketch_approx_top_k_step);
Datum
sketch_approx_top_k_step(PG_FUNCTION_ARGS)
{
	int64 k = sketch_arg_int(fcinfo, 2, &k_parameter);
	TopK *top = step(fcinfo, Min(sketch_arg_float(fcinfo, 3, &epsilon_parameter), 1.0 / k));

	if (top != NULL)
		sketch_ask(&top->base, item_borrow(&k, sizeof(k)));
	return sketch_return(fcinfo, top);
}

PG_FUNCTION_INFO_V1(sketch_approx_top_k_final);
Datum
sketch_approx_top_k_final(PG_FUNCTION_ARGS)
{
	const TopK *top = (TopK *) sketch_state(fcinfo);
	int64 k;

	memcpy(&k, top->base.question.data, sizeof(k));
	return report(top, k);
}

PG_FUNCTION_INFO_V1(sketch_topk_items);
Datum
sketch_topk_items(PG_FUNCTION_ARGS)
{
	return report((TopK *) sketch_arg(fcinfo, 0), sketch_arg_int(fcinfo, 1, &k_parameter));
}

PG_FUNCTION_INFO_V1(sketch_topk_total);
Datum
sketch_topk_total(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(((TopK *) sketch_arg(fcinfo, 0))->total);
}

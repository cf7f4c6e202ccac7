/*
 * matcher.c
 *	  Following all the ways in which a pattern may yet match, row by row.
 *
 * Every row begins an attempt, and all attempts advance together, so no row is
 * read twice.  An attempt's threads are in the order in which a backtracking
 * matcher would try them.  When one completes the pattern, those after it are
 * cut; it has won once those before it have failed.  So a match is decided when
 * it is the first thread of its partition.
 *
 * Two threads at one position, whose pasts no condition can tell apart, succeed
 * or fail together, and only the preferred one is kept.
 *
 * If matches are disjoint, a thread that completes also cuts all later attempts.
 * Either its attempt ends up with this match or a longer one, or an earlier
 * attempt does with one that ends later still; each covers their first rows.
 * For the same reason threads of different attempts can then be merged.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "pattern/matcher.h"

#define BUCKETS 1024

/* What tells a thread from others at its position: a stretch of Matcher.pasts */
typedef struct Past
{
	int offset;
	int size;
	uint32 hash;
} Past;

typedef struct Link
{
	Past past;
	int next; /* the previous thread in its bucket, or -1 */
} Link;

/* A Bucket or a Verdict is valid only with the current stamp, so neither needs clearing. */
typedef struct Bucket
{
	uint64 stamp;
	int thread;
} Bucket;

typedef struct Verdict
{
	uint64 stamp;
	bool holds;
} Verdict;

struct Matcher
{
	const MatchRules *rules;
	RowTest test;
	void *arg;
	bool recalls; /* does any condition depend on the mapping? */

	/* For one step */
	uint64 step;
	Verdict *verdicts; /* by variable */
	Thread *passed;	   /* the threads that take the row; they own nothing */
	int npassed;
	Thread *next; /* what they become */
	Link *links;
	int nnext;
	int capacity;
	uint64 group; /* the stamp of threads that may be merged */
	Bucket *buckets;
	StringInfoData pasts;
};

StaticAssertDecl(BUCKETS >= MAX_PATTERN_POSITIONS, "each position needs a bucket");

/* Make room for so many threads in a partition, besides those of a new attempt. */
static void
set_capacity(Matcher *matcher, int capacity)
{
	int offered = capacity + matcher->rules->automaton->start.count + 1;

	matcher->capacity = capacity;
	matcher->passed = repalloc(matcher->passed, offered * sizeof(Thread));
	matcher->next = repalloc(matcher->next, capacity * sizeof(Thread));
	matcher->links = repalloc(matcher->links, capacity * sizeof(Link));
}

Matcher *
matcher_create(const MatchRules *rules, RowTest test, void *arg)
{
	Matcher *matcher = palloc0(sizeof(Matcher));
	int nvariables = list_length(rules->automaton->names);

	matcher->rules = rules;
	matcher->test = test;
	matcher->arg = arg;
	for (int i = 0; i < nvariables; i++)
		matcher->recalls |= rules->recalled[i].first || rules->recalled[i].last > 0;
	matcher->verdicts = palloc0(nvariables * sizeof(Verdict));
	matcher->passed = palloc(0);
	matcher->next = palloc(0);
	matcher->links = palloc(0);
	set_capacity(matcher, 16);
	matcher->buckets = palloc0(BUCKETS * sizeof(Bucket));
	initStringInfo(&matcher->pasts);
	return matcher;
}

/* Note the thread if it takes the row, and say whether it then completes the pattern. */
static inline bool
try_thread(Matcher *matcher, const Thread *thread)
{
	const Automaton *automaton = matcher->rules->automaton;
	const Mapping *mapping = &thread->mapping;
	int variable = automaton->variables[thread->position];
	Verdict *verdict = &matcher->verdicts[variable];

	if (verdict->stamp != matcher->step || matcher->rules->looks_back[variable])
	{
		Run run = {mapping->last, mapping->end, variable};

		verdict->holds =
			matcher->test(matcher->arg, &(Mapping){&run, mapping->start, mapping->end + 1});
		verdict->stamp = matcher->step;
	}
	if (verdict->holds)
		matcher->passed[matcher->npassed++] = *thread;
	return verdict->holds && automaton->follow[thread->position].accepts;
}

/* Find the threads that outlast a row.  This runs the conditions, and changes nothing. */
static void
try_threads(Matcher *matcher, const Threads *threads, int64 row)
{
	const Choices *start = &matcher->rules->automaton->start;
	int64 completed = NO_ROW;

	matcher->step++;
	matcher->npassed = 0;
	for (int i = 0; i < threads->count; i++)
	{
		const Thread *thread = &threads->items[i];

		if (thread->mapping.start == completed)
			continue;
		if (thread->position == ACCEPT)
			matcher->passed[matcher->npassed++] = *thread;
		else if (try_thread(matcher, thread))
		{
			if (matcher->rules->disjoint)
				return;
			completed = thread->mapping.start;
		}
	}
	for (int i = 0; i < start->count; i++)
		if (try_thread(matcher, &(Thread){{NULL, row, row}, start->positions[i]}))
			return;
	if (start->accepts)
		matcher->passed[matcher->npassed++] = (Thread){{NULL, row, row}, ACCEPT};
}

static inline void
note_number(Matcher *matcher, Past *past, int64 number)
{
	bytes_put(&matcher->pasts, &number, sizeof(number));
	past->size += sizeof(number);
	past->hash = murmurhash32(past->hash + (uint32) number);
}

static Past
describe_past(Matcher *matcher, const Mapping *mapping)
{
	Past past = {.offset = matcher->pasts.len};

	for (int variable = 0; variable < list_length(matcher->rules->automaton->names); variable++)
	{
		const Recollection *recalled = &matcher->rules->recalled[variable];
		int64 wanted = recalled->last;

		if (recalled->first)
			note_number(matcher, &past, mapping_first(mapping, variable, 0));
		for (Mapping part = *mapping; part.last != NULL && wanted > 0; part = mapping_shorten(part))
		{
			int64 count = Min(part.end - part.last->first, wanted);

			if (part.last->variable != variable)
				continue;
			note_number(matcher, &past, part.end);
			note_number(matcher, &past, count);
			wanted -= count;
		}
		if (recalled->last > 0)
			note_number(matcher, &past, NO_ROW);
	}
	return past;
}

static inline void
add_thread(Matcher *matcher, Mapping mapping, int position)
{
	if (matcher->nnext == MAX_PARTIAL_MATCHES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("MATCH_RECOGNIZE has more than %d partial matches in one partition",
					   MAX_PARTIAL_MATCHES),
				errhint("Bound the pattern with a shorter WITHIN, or make its conditions exclude "
						"each other."));
	if (matcher->nnext == matcher->capacity)
		set_capacity(matcher, 2 * matcher->capacity);
	run_share(mapping.last);
	matcher->next[matcher->nnext++] = (Thread){mapping, position};
}

/* As add_thread(), unless a preferred thread has the same position and the same Past */
static inline void
add_distinct_thread(Matcher *matcher, Mapping mapping, int position, Past past)
{
	Bucket *bucket = &matcher->buckets[(past.hash + position) % BUCKETS];
	int newest = bucket->stamp == matcher->group ? bucket->thread : -1;
	const char *pasts = matcher->pasts.data;

	for (int i = newest; i >= 0; i = matcher->links[i].next)
	{
		const Past *other = &matcher->links[i].past;

		if (matcher->next[i].position == position && other->size == past.size &&
			memcmp(pasts + other->offset, pasts + past.offset, past.size) == 0)
			return;
	}
	add_thread(matcher, mapping, position);
	*bucket = (Bucket){matcher->group, matcher->nnext - 1};
	matcher->links[bucket->thread] = (Link){past, newest};
}

static void
advance_thread(Matcher *matcher, const Thread *thread, MemoryContext context)
{
	const Automaton *automaton = matcher->rules->automaton;
	const Choices *follow = &automaton->follow[thread->position];
	int variable = automaton->variables[thread->position];
	Mapping mapping = thread->mapping;
	Past past = {0};

	mapping.last = mapping.last != NULL && mapping.last->variable == variable
					   ? run_share(mapping.last)
					   : run_create(mapping.last, mapping.end, variable, context);
	mapping.end++;
	if (matcher->recalls && follow->count > 0)
		past = describe_past(matcher, &mapping);
	for (int i = 0; i < follow->count; i++)
		add_distinct_thread(matcher, mapping, follow->positions[i], past);
	if (follow->accepts)
		add_thread(matcher, mapping, ACCEPT);
	run_release(mapping.last);
}

/* Make room for "count" threads.  The old array is not copied. */
static void
reserve(Threads *threads, int count, MemoryContext context)
{
	Assert(threads->count == 0);
	if (count <= threads->capacity)
		return;
	if (threads->items != NULL)
		pfree(threads->items);
	threads->capacity = 2 * count;
	threads->items = MemoryContextAlloc(context, threads->capacity * sizeof(Thread));
}

/* Take a partition's next row.  If a condition raises an error, the threads are as they were. */
void
matcher_step(Matcher *matcher, Threads *threads, int64 row, MemoryContext context)
{
	bool by_attempt = matcher->rules->start_matters || !matcher->rules->disjoint;

	CHECK_FOR_INTERRUPTS();
	if (threads->count > matcher->capacity)
		set_capacity(matcher, threads->count);
	try_threads(matcher, threads, row);

	matcher->nnext = 0;
	for (int i = 0; i < matcher->npassed; i++)
	{
		Thread thread = matcher->passed[i]; /* a copy, as the array may move */

		if (i == 0 || (by_attempt && thread.mapping.start != matcher->passed[i - 1].mapping.start))
		{
			matcher->group++;
			matcher->pasts.len = 0;
		}
		if (thread.position == ACCEPT)
			add_thread(matcher, thread.mapping, ACCEPT);
		else
			advance_thread(matcher, &thread, context);
	}

	threads_drop(threads, threads->count);
	reserve(threads, matcher->nnext, context);
	for (; threads->count < matcher->nnext; threads->count++)
		threads->items[threads->count] = matcher->next[threads->count];
}

/* Remove the first so many. */
void
threads_drop(Threads *threads, int count)
{
	for (int i = 0; i < count; i++)
		run_release(threads->items[i].mapping.last);
	threads->count -= count;
	if (count > 0 && threads->count > 0)
		memmove(threads->items, threads->items + count, threads->count * sizeof(Thread));
}

void
threads_release(Threads *threads)
{
	threads_drop(threads, threads->count);
	if (threads->items != NULL)
		pfree(threads->items);
}

/*
 * Threads share runs.  Each thread is stored with the runs that no earlier thread has, and
 * then the number of the first run that it shares, or 0.
 */
void
threads_encode(const Threads *threads, StringInfo out)
{
	int64 numbered = 0;

	bytes_put_uint(out, threads->count);
	for (int i = 0; i < threads->count; i++)
	{
		const Thread *thread = &threads->items[i];
		Run *run;

		bytes_put_int(out, thread->position);
		bytes_put_uint(out, thread->mapping.start);
		bytes_put_uint(out, thread->mapping.end);
		for (run = thread->mapping.last; run != NULL && run->number == 0; run = run->before)
		{
			run->number = ++numbered;
			bytes_put_uint(out, run->variable + 1);
			bytes_put_uint(out, run->first);
		}
		bytes_put_uint(out, 0);
		bytes_put_uint(out, run != NULL ? run->number : 0);
	}
	for (int i = 0; i < threads->count; i++)
		for (Run *run = threads->items[i].mapping.last; run != NULL && run->number != 0;
			 run = run->before)
			run->number = 0;
}

static uint64
get_at_most(ByteReader *in, uint64 most)
{
	uint64 value = bytes_get_uint(in);

	if (value > most)
		bytes_corrupt();
	return value;
}

/* Replace the threads by stored ones. */
void
threads_decode(Threads *threads, const Automaton *automaton, ByteReader *in, MemoryContext context)
{
	int count = (int) get_at_most(in, MAX_PARTIAL_MATCHES);
	List *runs = NIL;

	threads_drop(threads, threads->count);
	reserve(threads, count, context);
	for (; threads->count < count; threads->count++)
	{
		Thread *thread = &threads->items[threads->count];
		Run **link = &thread->mapping.last;
		int known = list_length(runs);
		int number;

		thread->position = (int) bytes_get_int(in);
		if (thread->position < ACCEPT || thread->position >= automaton->npositions)
			bytes_corrupt();
		thread->mapping.start = (int64) bytes_get_uint(in);
		thread->mapping.end = (int64) bytes_get_uint(in);
		while ((number = (int) get_at_most(in, list_length(automaton->names))) > 0)
		{
			*link = run_create(NULL, (int64) bytes_get_uint(in), number - 1, context);
			runs = lappend(runs, *link);
			link = &(*link)->before;
		}
		number = (int) get_at_most(in, known);
		*link = number > 0 ? run_share(list_nth(runs, number - 1)) : NULL;
	}
	list_free(runs);
}

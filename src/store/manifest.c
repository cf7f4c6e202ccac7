/*
 * manifest.c
 *	  The chunk that names a store's parts, their runs, the tail and the garbage.
 *
 * It is a chunk of run 0, at the position of its number.  A step that only appends to the
 * tail leaves it as it is.
 */
#include "postgres.h"

#include "store/store.h"

#define MANIFEST_RUN 0
#define MANIFEST_VERSION 1

static void
put_run(StringInfo out, const SortedRun *run)
{
	const int64 fields[] = {
		run->id,		  run->npages,	   run->nchunks,	   run->records,
		run->removals,	  run->bytes,	   run->first_section, run->last_section,
		run->first_shard, run->last_shard, run->merging_into};

	for (size_t i = 0; i < lengthof(fields); i++)
		bytes_put_int(out, fields[i]);
}

static SortedRun *
get_run(StateStore *store, ByteReader *in)
{
	SortedRun *run = MemoryContextAllocZero(store->context, sizeof(SortedRun));

	run->id = bytes_get_int(in);
	run->npages = bytes_get_int(in);
	run->nchunks = bytes_get_int(in);
	run->records = bytes_get_int(in);
	run->removals = bytes_get_int(in);
	run->bytes = bytes_get_int(in);
	run->first_section = bytes_get_int(in);
	run->last_section = bytes_get_int(in);
	run->first_shard = (uint8) bytes_get_int(in);
	run->last_shard = (uint8) bytes_get_int(in);
	run->merging_into = bytes_get_int(in);
	return run;
}

void
manifest_put_runs(StringInfo out, List *runs, List *merges)
{
	ListCell *cell;

	bytes_put_uint(out, list_length(runs));
	foreach(cell, runs)
		put_run(out, lfirst(cell));
	bytes_put_uint(out, list_length(merges));
	foreach(cell, merges)
	{
		const Merge *merge = lfirst(cell);

		put_run(out, merge->output);
		bytes_put_int(out, merge->next.section);
		bytes_put_uint(out, merge->next.hash);
	}
}

/* Append to a part's runs and merges. */
void
manifest_get_runs(ByteReader *in, StorePart *part)
{
	StateStore *store = part->store;

	for (uint64 left = bytes_get_uint(in); left > 0; left--)
		store_append(store, &part->runs, get_run(store, in));
	for (uint64 left = bytes_get_uint(in); left > 0; left--)
	{
		Merge *merge = MemoryContextAlloc(store->context, sizeof(Merge));

		merge->output = get_run(store, in);
		merge->next.section = bytes_get_int(in);
		merge->next.hash = bytes_get_uint(in);
		store_append(store, &part->merges, merge);
	}
}

/* The borrowers' runs are newer than the part's own, and share no key with each other's. */
static void
put_part(StringInfo out, const StorePart *part)
{
	List *runs = list_copy(part->runs);
	List *merges = list_copy(part->merges);
	ListCell *cell;

	foreach(cell, part->lent)
	{
		runs = list_concat(runs, ((const StorePart *) lfirst(cell))->runs);
		merges = list_concat(merges, ((const StorePart *) lfirst(cell))->merges);
	}
	bytes_put_int(out, part->id);
	bytes_put_uint(out, part->stamp);
	bytes_put_int(out, part->tail_from);
	manifest_put_runs(out, runs, merges);
	list_free(runs);
	list_free(merges);
}

static void
get_part(StateStore *store, ByteReader *in)
{
	StorePart *part = store_add_part(store, bytes_get_int(in));

	part->stamp = bytes_get_uint(in);
	part->tail_from = (int32) bytes_get_int(in);
	manifest_get_runs(in, part);
}

/* This goes on to the end of the bytes. */
void
manifest_put_garbage(StringInfo out, const StateStore *store)
{
	ListCell *cell;

	foreach(cell, store->garbage)
	{
		bytes_put_int(out, ((const DeadRun *) lfirst(cell))->run);
		bytes_put_int(out, ((const DeadRun *) lfirst(cell))->position);
	}
}

void
manifest_get_garbage(ByteReader *in, StateStore *store)
{
	while (!bytes_done(in))
	{
		DeadRun *garbage = MemoryContextAlloc(store->context, sizeof(DeadRun));

		garbage->run = bytes_get_int(in);
		garbage->position = bytes_get_int(in);
		store_append(store, &store->garbage, garbage);
	}
}

/* Replace the manifest. */
void
manifest_write(StateStore *store)
{
	Sink *sink = store->sink;
	int64 old = store->mark.manifest;
	int64 budget = PG_INT64_MAX;
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	chunks_begin(&out);
	bytes_put_uint(&out, MANIFEST_VERSION);
	bytes_put_uint(&out, store->stamp);
	bytes_put_int(&out, Max(store->next_run, store->runs_end));
	bytes_put_int(&out, store->tail_run);
	bytes_put_int(&out, Max(store->serials_end, store->next_serial));
	bytes_put_uint(&out, list_length(store->parts));
	foreach(cell, store->parts)
		put_part(&out, lfirst(cell));
	manifest_put_garbage(&out, store);
	if (old > 0)
		sink->methods->drop_chunks(sink, MANIFEST_RUN, &old, &budget);
	chunks_put(sink, MANIFEST_RUN, ++store->mark.manifest, &out);
	store->manifest_changed = false;
	pfree(out.data);
}

/* Fill a new store from the manifest that its mark names. */
void
manifest_read(StateStore *store, ChunkReader *reader)
{
	ByteReader in = chunks_get(reader, MANIFEST_RUN, store->mark.manifest, NULL);
	uint64 version = bytes_get_uint(&in);

	if (version != MANIFEST_VERSION)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the view's stored state has unknown version " UINT64_FORMAT, version),
				errhint("Install the version of the extension that wrote it, or a later one."));
	store->stamp = bytes_get_uint(&in);
	store->next_run = bytes_get_int(&in);
	store->tail_run = bytes_get_int(&in);
	store->next_serial = store->serials_end = bytes_get_int(&in);
	for (uint64 left = bytes_get_uint(&in); left > 0; left--)
		get_part(store, &in);
	manifest_get_garbage(&in, store);
}

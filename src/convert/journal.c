/*
 * journal.c
 *	  The rows that never leave, which 0.1 stored for a join, a UNION or a window function.
 *
 * A journal has them in the order in which they came.  Pushed in that order to an operator whose
 * state exceeds the cache, nearly every row would fetch its key's entry and write it again.  So
 * they are first sorted by section and by a hash of that key.  A key's own rows keep their order.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "convert/format1.h"
#include "dataflow/spool.h"

typedef struct Journal
{
	Spool *spool; /* each row's time is its place in the sort, and its note its section */
	Bitmapset *keys;
	TimestampTz section; /* of the last chunk */
	int64 nsections;
} Journal;

/* The columns of an input by which a node keeps its rows */
static Bitmapset *
key_of_input(const PlanNode *node, int input)
{
	Bitmapset *keys = NULL;

	if (node_type(node)->partition_key != NULL)
		return node_type(node)->partition_key(node);
	for (int i = 0; node->kind != NODE_UNION && i < ((const JoinNode *) node)->nkeys; i++)
		keys = bms_add_member(keys, ((const JoinNode *) node)->keys[i].columns[input]);
	return keys;
}

/* A chunk has no records, but rows, each after a byte. */
static void
spool_chunk(void *arg, TimestampTz section, ByteReader in)
{
	Journal *journal = arg;
	const HeldShape *shape = spool_shape(journal->spool);

	journal->nsections += section != journal->section;
	journal->section = section;
	while (!bytes_done(&in))
	{
		uint64 hash = 0;

		bytes_take(&in, 1);
		row_decode(shape->codec, &in, shape->values, shape->nulls);
		for (int i = -1; (i = bms_next_member(journal->keys, i)) >= 0;)
			hash =
				key_mix(hash, shape->nulls[i] ? 0 : key_hash(&shape->types[i], shape->values[i]));
		spool_add(journal->spool, shape->values, shape->nulls,
				  journal->nsections << 32 | (uint32) hash, section);
	}
}

void
push_journal(Reader *self)
{
	TupleDesc columns = self->base.node->columns;
	Journal journal = {spool_create(columns, true, NULL, 0),
					   key_of_input(self->target->node, self->base.place)};
	const HeldShape *shape = spool_shape(journal.spool);
	Batch *batch = batch_create_full(columns->natts);
	Held **rows;
	int count;

	reader_visit_chunks(self, 0, spool_chunk, &journal);
	MemoryContextSwitchTo(self->base.scratch);
	while ((count = spool_next(journal.spool, BATCH_ROWS, &rows)) > 0)
	{
		for (int i = 0; i < count; i++)
		{
			operator_set_section(&self->base, batch, rows[i]->note);
			operator_emit_copies(&self->base, batch, rows[i]->values, held_nulls(shape, rows[i]),
								 1);
		}
		operator_emit_rest(&self->base, batch);
		MemoryContextReset(self->base.scratch);
	}
	spool_clear(journal.spool);
}

/*
 * reconcile.c
 *	  Making a view's table equal to its replayed result, and locating its rows.
 *
 * The replay gives the rows that the table should have, and one scan finds them.  Those that
 * it does not find are inserted.  Any other row is wrong and is deleted, unless the view has
 * closed windows, whose rows only the table knows.  If the result cannot be replayed at all, the
 * table is taken as it is.
 *
 * A refresh gives the rows in place of a replay, and says which of the table's rows they cover.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "output/output.h"
#include "output/reconcile.h"
#include "output/writer.h"
#include "state/count.h"

/* The payload for a row's image */
typedef struct Wanted
{
	int64 count;
	TimestampTz section; /* NO_SECTION if its copies are in several */
} Wanted;

struct Reconciler
{
	Operator *output;
	TupleDesc columns;
	Locations *locations;
	Netter *netter;
	State *wanted;
	TableVisitor is_covered; /* a refresh's; NULL in a replay */
	void *is_covered_arg;
	int64 changes; /* rows that have entered or left */
};

static void
encode_wanted(void *owner, void *payload, StringInfo out)
{
	bytes_put_int(out, ((const Wanted *) payload)->count);
	bytes_put_int(out, ((const Wanted *) payload)->section ^ NO_SECTION);
}

static void
decode_wanted(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	((Wanted *) payload)->count = bytes_get_int(in);
	((Wanted *) payload)->section = bytes_get_int(in) ^ NO_SECTION;
}

Reconciler *
reconcile_create(Operator *output, TupleDesc columns, Locations *locations, Netter *netter)
{
	static const PayloadMethods methods = {.encode = encode_wanted, .decode = decode_wanted};
	Reconciler *self = palloc(sizeof(Reconciler));
	TupleDesc key = CreateTemplateTupleDesc(1);

	TupleDescInitEntry(key, 1, "row", BYTEAOID, -1, 0);
	*self = (Reconciler){output, columns, locations, netter,
						 state_create(key, MATCH_IDENTICAL, sizeof(Wanted), &methods, self, false)};
	operator_spill(output, self->wanted);
	return self;
}

/* The rows to come are the whole result for the table's rows that pass a test.  The others stay. */
void
reconcile_cover(Reconciler *self, TableVisitor is_covered, void *arg)
{
	self->is_covered = is_covered;
	self->is_covered_arg = arg;
}

/* A row's key in Reconciler.wanted, which lasts until the next call with the same buffer */
static Datum
make_key(const Reconciler *self, const Datum *values, const bool *nulls, StringInfo buffer)
{
	buffer->len = VARHDRSZ;
	locations_encode_row(self->locations, values, nulls, buffer);
	return bytes_finish(buffer);
}

/* Take some of the replayed rows. */
void
reconcile_expect(Reconciler *self, const Batch *batch)
{
	StateTable *table = state_table(self->wanted, NO_SECTION, true);
	Datum *values = palloc(self->columns->natts * sizeof(Datum));
	bool *nulls = palloc(self->columns->natts * sizeof(bool));
	StringInfoData buffer;

	initStringInfo(&buffer);
	for (int row = 0; row < batch->nrows; row++)
	{
		Wanted *wanted;

		batch_get_row(batch, row, self->columns->natts, values, nulls);
		wanted = state_payload(
			self->wanted, state_touch_row(table, (Datum[]){make_key(self, values, nulls, &buffer)},
										  (bool[]){false}));

		/* periodic.c takes back rows of closed windows, which its input does not replay. */
		if (self->output->node->sectioned && wanted->count + batch->weights[row] < 0)
			continue;
		wanted->section =
			wanted->count == 0 || wanted->section == batch->section ? batch->section : NO_SECTION;
		count_add_weight(&wanted->count, batch->weights[row], "the result");
	}
}

static bool
locate_row(void *arg, const TupleTableSlot *row, ItemPointerData location)
{
	locations_put(arg, NO_SECTION, row->tts_values, row->tts_isnull, location);
	return false;
}

/* Take the view's table as it is, and add the locations of all its rows. */
void
reconcile_locate_all(Operator *output, Locations *locations)
{
	output_visit_table(output, locate_row, locations);
}

/* A row of the table is not in the result.  Returns whether the caller has to delete it. */
static bool
remove_row(Reconciler *self, const TupleTableSlot *row, ItemPointerData location)
{
	if (self->is_covered != NULL ? !self->is_covered(self->is_covered_arg, row, location)
								 : self->output->node->sectioned)
		return false;
	self->changes++;
	if (!net_is_needed(self->netter))
		return true;
	output_log_rows(self->output->dataflow, row->tts_values, row->tts_isnull, CHANGE_REMOVES);
	locations_put(self->locations, NO_SECTION, row->tts_values, row->tts_isnull, location);
	net_add(self->netter, NO_SECTION, row->tts_values, row->tts_isnull, -1);
	return false;
}

static bool
check_row(void *arg, const TupleTableSlot *row, ItemPointerData location)
{
	Reconciler *self = arg;
	StateTable *table = state_table(self->wanted, NO_SECTION, true);
	StringInfoData buffer;
	StateEntry *entry;
	Wanted *wanted;

	initStringInfo(&buffer);
	entry = state_find(table, (Datum[]){make_key(self, row->tts_values, row->tts_isnull, &buffer)},
					   (bool[]){false});
	pfree(buffer.data);
	if (entry == NULL || (wanted = state_payload(self->wanted, entry))->count == 0)
		return remove_row(self, row, location);
	locations_put(self->locations, wanted->section, row->tts_values, row->tts_isnull, location);
	state_amend_entry(table, entry);
	if (--wanted->count == 0)
		state_remove(table, entry);
	return false;
}

static void
insert_copies(Reconciler *self, Writer *writer, const StateEntry *entry)
{
	const bytea *key = (const bytea *) DatumGetPointer(state_keys(self->wanted, entry)[0]);
	ByteReader image = {VARDATA_ANY(key), VARDATA_ANY(key) + VARSIZE_ANY_EXHDR(key)};
	const Wanted *wanted = state_payload(self->wanted, entry);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(self->columns, &TTSOpsVirtual);

	row_decode(self->locations->codec, &image, slot->tts_values, slot->tts_isnull);
	ExecStoreVirtualTuple(slot);
	for (int64 i = 0; i < wanted->count; i++)
	{
		output_log_rows(self->output->dataflow, slot->tts_values, slot->tts_isnull, 0);
		self->changes++;
		if (net_is_needed(self->netter))
		{
			net_add(self->netter, wanted->section, slot->tts_values, slot->tts_isnull, 1);
			continue;
		}
		writer_insert(writer, &slot, 1);
		locations_put(self->locations, wanted->section, slot->tts_values, slot->tts_isnull,
					  slot->tts_tid);
	}
}

/* All the rows have come.  Returns how many enter or leave the table. */
int64
reconcile_table(Reconciler *self)
{
	Operator *output = self->output;
	StateCursor cursor;

	if (self->is_covered != NULL || operator_refills(output, 0))
		output_visit_table(output, check_row, self);
	else
		reconcile_locate_all(output, self->locations);
	for (state_open_scan(&cursor, self->wanted, NO_SECTION, NO_SECTION);
		 operator_next(output, &cursor);)
	{
		Writer *writer = writer_begin(output->dataflow->plan->view->table, self->columns->natts);

		for (int i = 0; i < cursor.count; i++)
			insert_copies(self, writer, cursor.entries[i]);
		writer_end(writer);
	}
	state_drop_tables(self->wanted, NO_SECTION);
	return self->changes;
}

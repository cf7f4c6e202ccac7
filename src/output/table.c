/*
 * table.c
 *	  Keeping a view's table equal to its query's result.
 *
 * To remove a row we must find it, and the table need have no index.  So the
 * location of each row that may yet be removed is remembered under a hash of
 * its contents, by section, to be forgotten with its window.  The contents are
 * compared before a row is touched.
 *
 * Locations are not stored.  On loading, the operators replay the rows that
 * the table should have, and one scan of the table finds them.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "output/locations.h"
#include "output/output.h"
#include "output/writer.h"

typedef struct TableOutput
{
	Operator base;
	Oid table;
	TupleDesc columns;
	RowCodec *codec;
	uint64 seed;
	State *sections; /* one keyless entry in each, whose payload is its Locations */
	int64 last_size; /* of the last section to be dropped */

	TupleTableSlot *slots[BATCH_ROWS];
	Datum *values; /* one row */
	bool *nulls;
	StringInfoData image;
	StringInfoData other_image;

	/* While replaying: the rows and their sections, and their hashes alone */
	Tuplestorestate *expected;
	TupleDesc expected_columns;
	Locations *wanted;
} TableOutput;

static Locations *
locations_for(TableOutput *self, TimestampTz section)
{
	StateTable *table = state_table(self->sections, section, true);
	Locations **locations = state_payload(self->sections, state_touch_row(table, NULL, NULL));

	if (*locations == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(table->context);

		*locations = locations_create(self->last_size);
		MemoryContextSwitchTo(caller);
	}
	return *locations;
}

/* Rows are compared in their stored form, which has no padding and no OIDs. */
static const StringInfoData *
make_image(const TableOutput *self, StringInfo image, const Datum *values, const bool *nulls)
{
	image->len = 0;
	row_begin(self->codec, image);
	for (int i = 0; i < self->codec->ncolumns; i++)
	{
		ValueCodec *codec = self->codec->columns[i];

		/* NaNs differ in bits that no dump preserves. */
		if (nulls[i])
			row_set_null(image->data, i);
		else if (codec->type == FLOAT8OID && isnan(DatumGetFloat8(values[i])))
			value_encode(codec, Float8GetDatum(get_float8_nan()), image);
		else if (codec->type == FLOAT4OID && isnan(DatumGetFloat4(values[i])))
			value_encode(codec, Float4GetDatum(get_float4_nan()), image);
		else
			value_encode(codec, values[i], image);
	}
	return image;
}

static uint64
hash_row(TableOutput *self, const Datum *values, const bool *nulls)
{
	uint64 hash = self->seed;
	uint64 word;

	make_image(self, &self->image, values, nulls);
	memset(bytes_extend(&self->image, sizeof(word)), 0, sizeof(word));
	for (int offset = 0; offset + (int) sizeof(word) < self->image.len; offset += sizeof(word))
	{
		memcpy(&word, self->image.data + offset, sizeof(word));
		hash = key_mix(hash, word) + self->seed;
	}
	return key_mix(hash, self->image.len);
}

static bool
same_row(TableOutput *self, const TupleTableSlot *slot)
{
	const StringInfoData *a = make_image(self, &self->image, self->values, self->nulls);
	const StringInfoData *b =
		make_image(self, &self->other_image, slot->tts_values, slot->tts_isnull);

	return a->len == b->len && memcmp(a->data, b->data, a->len) == 0;
}

/* Have the writer fetch a row of the table that is like the batch's. */
static ItemPointerData
fetch_row(TableOutput *self, Writer *writer, Locations *locations, const Batch *batch, int row,
		  uint64 hash)
{
	const TupleTableSlot *slot = NULL;
	ItemPointerData location;

	batch_get_row(batch, row, self->columns->natts, self->values, self->nulls);
	if (locations_take(locations, hash, &location))
		slot = writer_fetch(writer, location);

	/* The worker takes this for a passing error, and loads the view again. */
	if (slot == NULL || !same_row(self, slot))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("a row of continuous view \"%s\" is not where it was written",
					   get_rel_name(self->table)));
	return location;
}

static TupleTableSlot *
fill_slot(TableOutput *self, int index, const Batch *batch, int row)
{
	TupleTableSlot *slot = output_slot(&self->base, self->columns, &self->slots[index]);

	batch_get_row(batch, row, self->columns->natts, slot->tts_values, slot->tts_isnull);
	return ExecStoreVirtualTuple(slot);
}

/* Apply the removals and replacements. */
static void
remove_rows(TableOutput *self, Writer *writer, const Batch *batch, const uint64 *hashes)
{
	Locations *locations = locations_for(self, batch->section);
	ItemPointerData moved[BATCH_ROWS];

	for (int row = 0; row < batch->nrows; row++)
		for (int32 left = -batch->weights[row]; left > 0; left--)
		{
			ItemPointerData location = fetch_row(self, writer, locations, batch, row, hashes[row]);

			if (row + 1 == batch->nrows || !batch_replaces(batch, row + 1))
				writer_delete(writer);
			else if (hashes[row] == hashes[row + 1] &&
					 same_row(self, fill_slot(self, 0, batch, row + 1)))
				moved[row + 1] = location;
			else
			{
				writer_update(writer, fill_slot(self, 0, batch, row + 1), &location);
				moved[row + 1] = location;
			}
		}

	/* Only now, lest a row written by this command be taken for an old one. */
	for (int row = 0; row < batch->nrows; row++)
		if (batch_replaces(batch, row))
			locations_put(locations, hashes[row], moved[row]);
}

static void
insert_slots(TableOutput *self, Writer *writer, int count, TimestampTz section,
			 const uint64 *hashes)
{
	Locations *locations = hashes != NULL && count > 0 ? locations_for(self, section) : NULL;

	writer_insert(writer, self->slots, count);
	for (int i = 0; locations != NULL && i < count; i++)
		locations_put(locations, hashes[i], self->slots[i]->tts_tid);
}

/* Apply the additions.  Without hashes, their locations are not remembered. */
static void
add_rows(TableOutput *self, Writer *writer, const Batch *batch, const uint64 *hashes)
{
	uint64 slot_hashes[BATCH_ROWS];
	int count = 0;

	for (int row = 0; row < batch->nrows; row++)
		for (int32 left = batch_replaces(batch, row) ? 0 : batch->weights[row]; left > 0; left--)
		{
			slot_hashes[count] = hashes != NULL ? hashes[row] : 0;
			fill_slot(self, count++, batch, row);
			if (count == BATCH_ROWS)
			{
				insert_slots(self, writer, count, batch->section,
							 hashes != NULL ? slot_hashes : NULL);
				count = 0;
			}
		}
	insert_slots(self, writer, count, batch->section, hashes != NULL ? slot_hashes : NULL);
}

static void
begin_expecting(TableOutput *self)
{
	MemoryContext caller = MemoryContextSwitchTo(AllocSetContextCreate(
		CurTransactionContext, "stream expected rows", ALLOCSET_DEFAULT_SIZES));

	self->expected = tuplestore_begin_heap(false, false, work_mem);
	self->wanted = locations_create(0);
	MemoryContextSwitchTo(caller);
}

/* A row that is taken back stays among the expected ones, but is no longer wanted. */
static void
expect_rows(TableOutput *self, const Batch *batch)
{
	int ncolumns = self->columns->natts;

	if (self->expected == NULL)
		begin_expecting(self);
	self->values[ncolumns] = TimestampTzGetDatum(batch->section);
	for (int row = 0; row < batch->nrows; row++)
	{
		uint64 hash;

		batch_get_row(batch, row, ncolumns, self->values, self->nulls);
		hash = hash_row(self, self->values, self->nulls);
		if (batch->weights[row] < 0)
			locations_take(self->wanted, hash, &(ItemPointerData){0});
		else
		{
			tuplestore_putvalues(self->expected, self->expected_columns, self->values, self->nulls);
			locations_put(self->wanted, hash, (ItemPointerData){0});
		}
	}
}

/*
 * Find the expected rows.  Any other row is wrong and is deleted, unless the
 * view has closed windows, whose rows only the table knows.
 */
static Locations *
scan_table(TableOutput *self, Writer *writer)
{
	bool has_history = self->base.node->sectioned;
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(self->wanted));
	Locations *found = locations_create(locations_count(self->wanted));
	MemoryContext row_context = AllocSetContextCreate(caller, "stream row", ALLOCSET_DEFAULT_SIZES);
	Relation table = table_open(self->table, NoLock);
	TupleTableSlot *slot = table_slot_create(table, NULL);
	TableScanDesc scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		ItemPointerData location;
		uint64 hash;

		slot_getallattrs(slot);
		MemoryContextSwitchTo(row_context);
		hash = hash_row(self, slot->tts_values, slot->tts_isnull);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(row_context);

		if (locations_take(self->wanted, hash, &location))
			locations_put(found, hash, writer_locate(writer, slot));
		else if (!has_history && writer_fetch(writer, writer_locate(writer, slot)) != NULL)
		{
			output_feed(self->base.runtime, slot->tts_values, slot->tts_isnull, CHANGE_REMOVES);
			writer_delete(writer);
		}
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	table_close(table, NoLock);
	MemoryContextSwitchTo(caller);
	return found;
}

static void
reconcile(TableOutput *self)
{
	Writer *writer = writer_begin(self->table, self->columns->natts);
	Locations *found = scan_table(self, writer);
	TupleTableSlot *row = MakeSingleTupleTableSlot(self->expected_columns, &TTSOpsMinimalTuple);
	int ncolumns = self->columns->natts;

	while (tuplestore_gettupleslot(self->expected, true, false, row))
	{
		ItemPointerData location;
		uint64 hash;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(row);
		hash = hash_row(self, row->tts_values, row->tts_isnull);
		if (!locations_take(found, hash, &location))
		{
			TupleTableSlot *slot = output_slot(&self->base, self->columns, &self->slots[0]);

			if (!locations_take(self->wanted, hash, &location))
				continue;
			output_feed(self->base.runtime, row->tts_values, row->tts_isnull, 0);
			memcpy(slot->tts_values, row->tts_values, ncolumns * sizeof(Datum));
			memcpy(slot->tts_isnull, row->tts_isnull, ncolumns * sizeof(bool));
			ExecStoreVirtualTuple(slot);
			writer_insert(writer, &slot, 1);
			location = slot->tts_tid;
		}
		locations_put(locations_for(self, DatumGetTimestampTz(row->tts_values[ncolumns])), hash,
					  location);
	}
	writer_end(writer);
	tuplestore_end(self->expected);
	MemoryContextDelete(GetMemoryChunkContext(self->wanted));
	self->expected = NULL;
}

static bool
retracts(const TableOutput *self)
{
	return self->base.node->retraction != RETRACT_NEVER;
}

static void
feed_rows(TableOutput *self, const Batch *batch)
{
	for (int row = 0; row < batch->nrows; row++)
	{
		batch_get_row(batch, row, self->columns->natts, self->values, self->nulls);
		for (int32 left = abs(batch->weights[row]); left > 0; left--)
			output_feed(self->base.runtime, self->values, self->nulls,
						batch->weights[row] < 0 ? CHANGE_REMOVES : 0);
	}
}

static void
table_push(Operator *base, const Batch *batch)
{
	TableOutput *self = (TableOutput *) base;
	uint64 hashes[BATCH_ROWS];
	Writer *writer;

	if (base->runtime->replaying)
	{
		expect_rows(self, batch);
		return;
	}

	writer = writer_begin(self->table, self->columns->natts);
	if (retracts(self))
	{
		const Locations *locations = locations_for(self, batch->section);

		for (int row = 0; row < batch->nrows; row++)
		{
			batch_get_row(batch, row, self->columns->natts, self->values, self->nulls);
			hashes[row] = hash_row(self, self->values, self->nulls);
			locations_prefetch(locations, hashes[row]);
		}
		remove_rows(self, writer, batch, hashes);
	}
	add_rows(self, writer, batch, retracts(self) ? hashes : NULL);
	writer_end(writer);
	if (base->runtime->feed != NULL)
		feed_rows(self, batch);
	base->rows_out += batch->nrows;
}

static void
table_flush(Operator *base)
{
	TableOutput *self = (TableOutput *) base;

	if (!base->runtime->replaying || !retracts(self))
		return;
	if (self->expected == NULL)
		begin_expecting(self);
	reconcile(self);
}

static void
table_advance(Operator *base, TimestampTz clock)
{
	TableOutput *self = (TableOutput *) base;
	TimestampTz expired = runtime_expired(base->runtime, clock);
	const StateTable *oldest = state_oldest_table(self->sections, expired);

	if (oldest != NULL)
		self->last_size = locations_count(locations_for(self, oldest->section));
	state_drop_tables(self->sections, expired);
}

static const OperatorMethods table_methods = {
	.push = table_push, .flush = table_flush, .advance = table_advance};

Operator *
table_output_create(Runtime *runtime, const PlanNode *node, TupleDesc columns)
{
	TableOutput *self =
		(TableOutput *) operator_create(runtime, node, &table_methods, sizeof(TableOutput));
	AttrNumber ncolumns = (AttrNumber) columns->natts;

	self->table = runtime->plan->view->table;
	self->columns = columns;
	self->codec = row_codec_for(columns);
	self->seed = pg_prng_uint64(&pg_global_prng_state);
	self->sections = state_create(CreateTemplateTupleDesc(0), MATCH_IDENTICAL, sizeof(Locations *),
								  NULL, NULL, false);
	self->values = palloc((ncolumns + 1) * sizeof(Datum));
	self->nulls = palloc0((ncolumns + 1) * sizeof(bool));
	initStringInfo(&self->image);
	initStringInfo(&self->other_image);

	self->expected_columns = CreateTemplateTupleDesc(ncolumns + 1);
	for (AttrNumber attnum = 1; attnum <= ncolumns; attnum++)
		TupleDescCopyEntry(self->expected_columns, attnum, columns, attnum);
	TupleDescInitEntry(self->expected_columns, ncolumns + 1, "section", TIMESTAMPTZOID, -1, 0);
	return &self->base;
}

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
#include "state/count.h"

typedef struct TableOutput
{
	Operator base;
	Oid table;
	TupleDesc columns;
	RowCodec *codec;
	uint64 seed;
	State *sections;   /* one keyless entry in each, whose payload is its Locations */
	int64 last_size;   /* of the last section to be dropped */
	uint64 first_step; /* the step in which the view was loaded; 0 until that is known */

	TupleTableSlot *slots[BATCH_ROWS];
	Datum *values; /* one row */
	bool *nulls;
	StringInfoData image;
	StringInfoData other_image;

	/* While replaying: the rows with sections and signs, their count, and their hashes' sum */
	Tuplestorestate *expected;
	TupleDesc expected_columns;
	int64 expected_count;
	uint64 expected_sum;
	bool expects_sections;
	MemoryContext expected_context;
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
	else if (self->first_step == self->base.dataflow->step)
	{
		/* The row was never written.  Loading the view again would only repeat this step. */
		count_underflow("the result");
	}

	/* This SQLSTATE makes the step try again, after loading the view afresh. */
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

	/* Remember the new rows last, or fetch_row could pick one that this command has written. */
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
	MemoryContext caller = MemoryContextSwitchTo(
		self->expected_context = AllocSetContextCreate(
			CurTransactionContext, "stream expected rows", ALLOCSET_DEFAULT_SIZES));

	self->expected = tuplestore_begin_heap(false, false, work_mem);
	self->expected_count = self->expected_sum = 0;
	MemoryContextSwitchTo(caller);
}

static void
expect_rows(TableOutput *self, const Batch *batch)
{
	int ncolumns = self->columns->natts;

	if (self->expected == NULL)
		begin_expecting(self);
	self->expects_sections |= batch->section != NO_SECTION;
	self->values[ncolumns] = TimestampTzGetDatum(batch->section);
	for (int row = 0; row < batch->nrows; row++)
	{
		int sign = batch->weights[row] < 0 ? -1 : 1;

		batch_get_row(batch, row, ncolumns, self->values, self->nulls);
		self->values[ncolumns + 1] = BoolGetDatum(sign < 0);
		tuplestore_putvalues(self->expected, self->expected_columns, self->values, self->nulls);
		self->expected_count += sign;
		self->expected_sum += sign * hash_row(self, self->values, self->nulls);
	}
}

/*
 * Locate all the table's rows, and say whether they are the expected ones, as they nearly
 * always are.  Comparing the sums of their hashes is enough, since nobody knows the seed.
 */
static bool
locate_all(TableOutput *self, Writer *writer)
{
	Relation table = table_open(self->table, NoLock);
	TupleTableSlot *slot = table_slot_create(table, NULL);
	TableScanDesc scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream rows", ALLOCSET_DEFAULT_SIZES);
	int64 missing = self->last_size = self->expected_count;
	Locations *locations = locations_for(self, NO_SECTION);
	ItemPointerData places[64];
	uint64 hashes[lengthof(places)];
	uint64 sum = 0;
	int count;

	do
	{
		for (count = 0; count < (int) lengthof(places) &&
						table_scan_getnextslot(scan, ForwardScanDirection, slot);
			 count++)
		{
			MemoryContext caller = MemoryContextSwitchTo(garbage);

			slot_getallattrs(slot);
			sum += hashes[count] = hash_row(self, slot->tts_values, slot->tts_isnull);
			MemoryContextSwitchTo(caller);
			places[count] = writer_locate(writer, slot);
			locations_prefetch(locations, hashes[count]);
		}
		for (int i = 0; i < count; i++)
			locations_put(locations, hashes[i], places[i]);
		missing -= count;
		MemoryContextReset(garbage);
	} while (count == lengthof(places));
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	table_close(table, NoLock);
	if (missing == 0 && sum == self->expected_sum)
		return true;
	state_drop_tables(self->sections, NO_SECTION);
	return false;
}

static bool
next_expected(TableOutput *self, TupleTableSlot *row, uint64 *hash)
{
	CHECK_FOR_INTERRUPTS();
	if (!tuplestore_gettupleslot(self->expected, true, false, row))
		return false;
	slot_getallattrs(row);
	*hash = hash_row(self, row->tts_values, row->tts_isnull);
	return true;
}

static bool
is_taken_back(const TableOutput *self, const TupleTableSlot *row)
{
	return DatumGetBool(row->tts_values[self->columns->natts + 1]);
}

/* The hashes of the expected rows that have not been taken back */
static Locations *
gather_wanted(TableOutput *self, TupleTableSlot *row)
{
	MemoryContext caller = MemoryContextSwitchTo(self->expected_context);
	Locations *wanted = locations_create(self->expected_count);
	uint64 hash;

	MemoryContextSwitchTo(caller);
	while (next_expected(self, row, &hash))
	{
		/* periodic.c takes back rows of closed windows, which its input does not replay. */
		if (!is_taken_back(self, row))
			locations_put(wanted, hash, (ItemPointerData){0});
		else if (!locations_take(wanted, hash, &(ItemPointerData){0}) &&
				 !self->base.node->sectioned)
			count_underflow("the result");
	}
	tuplestore_rescan(self->expected);
	return wanted;
}

/*
 * Find the expected rows.  Any other row is wrong and is deleted, unless the
 * view has closed windows, whose rows only the table knows.
 */
static Locations *
scan_table(TableOutput *self, Writer *writer, Locations *wanted)
{
	bool has_history = self->base.node->sectioned;
	MemoryContext caller = MemoryContextSwitchTo(self->expected_context);
	Locations *found = locations_create(locations_count(wanted));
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

		if (locations_take(wanted, hash, &location))
			locations_put(found, hash, writer_locate(writer, slot));
		else if (!has_history && writer_fetch(writer, writer_locate(writer, slot)) != NULL)
		{
			output_log_rows(self->base.dataflow, slot->tts_values, slot->tts_isnull,
							CHANGE_REMOVES);
			writer_delete(writer);
		}
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	table_close(table, NoLock);
	MemoryContextSwitchTo(caller);
	return found;
}

/* Make the table hold the expected rows, and locate them. */
static void
reconcile(TableOutput *self, Writer *writer)
{
	TupleTableSlot *row = MakeSingleTupleTableSlot(self->expected_columns, &TTSOpsMinimalTuple);
	Locations *wanted = gather_wanted(self, row);
	Locations *found = scan_table(self, writer, wanted);
	int ncolumns = self->columns->natts;
	uint64 hash;

	while (next_expected(self, row, &hash))
	{
		ItemPointerData location;

		if (is_taken_back(self, row))
			continue;
		if (!locations_take(found, hash, &location))
		{
			TupleTableSlot *slot = output_slot(&self->base, self->columns, &self->slots[0]);

			if (!locations_take(wanted, hash, &location))
				continue;
			output_log_rows(self->base.dataflow, row->tts_values, row->tts_isnull, 0);
			memcpy(slot->tts_values, row->tts_values, ncolumns * sizeof(Datum));
			memcpy(slot->tts_isnull, row->tts_isnull, ncolumns * sizeof(bool));
			ExecStoreVirtualTuple(slot);
			writer_insert(writer, &slot, 1);
			location = slot->tts_tid;
		}
		locations_put(locations_for(self, DatumGetTimestampTz(row->tts_values[ncolumns])), hash,
					  location);
	}
}

static bool
retracts(const TableOutput *self)
{
	return self->base.node->retraction != RETRACT_NEVER;
}

static void
log_batch(TableOutput *self, const Batch *batch)
{
	for (int row = 0; row < batch->nrows; row++)
	{
		batch_get_row(batch, row, self->columns->natts, self->values, self->nulls);
		for (int32 left = abs(batch->weights[row]); left > 0; left--)
			output_log_rows(self->base.dataflow, self->values, self->nulls,
							batch->weights[row] < 0 ? CHANGE_REMOVES : 0);
	}
}

/* Dataflow.step is not yet set when the operator is created. */
static void
note_first_step(TableOutput *self)
{
	if (self->first_step == 0)
		self->first_step = self->base.dataflow->step;
}

static void
table_push(Operator *base, const Batch *batch)
{
	TableOutput *self = (TableOutput *) base;
	uint64 hashes[BATCH_ROWS];
	Writer *writer;

	note_first_step(self);
	if (base->dataflow->replaying)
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
	if (base->dataflow->output_log != NULL)
		log_batch(self, batch);
	base->rows_out += batch->nrows;
}

static void
table_flush(Operator *base)
{
	TableOutput *self = (TableOutput *) base;
	Writer *writer;

	note_first_step(self);
	if (!base->dataflow->replaying || !retracts(self))
		return;
	if (self->expected == NULL)
		begin_expecting(self);
	writer = writer_begin(self->table, self->columns->natts);
	if (base->node->sectioned || self->expects_sections || !locate_all(self, writer))
		reconcile(self, writer);
	writer_end(writer);
	tuplestore_end(self->expected);
	MemoryContextDelete(self->expected_context);
	self->expected = NULL;
}

static void
table_advance(Operator *base, TimestampTz clock)
{
	TableOutput *self = (TableOutput *) base;
	TimestampTz expired = dataflow_expired(base->dataflow, clock);
	const StateTable *oldest = state_oldest_table(self->sections, expired);

	if (oldest != NULL)
		self->last_size = locations_count(locations_for(self, oldest->section));
	state_drop_tables(self->sections, expired);
}

static const OperatorMethods table_methods = {
	.push = table_push, .flush = table_flush, .advance = table_advance};

Operator *
table_output_create(Dataflow *dataflow, const PlanNode *node, TupleDesc columns)
{
	TableOutput *self =
		(TableOutput *) operator_create(dataflow, node, &table_methods, sizeof(TableOutput));
	AttrNumber ncolumns = (AttrNumber) columns->natts;

	self->table = dataflow->plan->view->table;
	self->columns = columns;
	self->codec = row_codec_for(columns);
	self->seed = pg_prng_uint64(&pg_global_prng_state);
	self->sections = state_create(CreateTemplateTupleDesc(0), MATCH_IDENTICAL, sizeof(Locations *),
								  NULL, NULL, false);
	self->values = palloc((ncolumns + 2) * sizeof(Datum));
	self->nulls = palloc0((ncolumns + 2) * sizeof(bool));
	initStringInfo(&self->image);
	initStringInfo(&self->other_image);

	self->expected_columns = CreateTemplateTupleDesc(ncolumns + 2);
	for (AttrNumber attnum = 1; attnum <= ncolumns; attnum++)
		TupleDescCopyEntry(self->expected_columns, attnum, columns, attnum);
	TupleDescInitEntry(self->expected_columns, ncolumns + 1, "section", TIMESTAMPTZOID, -1, 0);
	TupleDescInitEntry(self->expected_columns, ncolumns + 2, "taken_back", BOOLOID, -1, 0);
	return &self->base;
}

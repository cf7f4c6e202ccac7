/*
 * table.c
 *	  Keeping a view's table equal to its query's result.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "output/defer.h"
#include "output/net.h"
#include "output/output.h"
#include "output/reconcile.h"
#include "output/writer.h"
#include "state/count.h"

typedef struct TableOutput
{
	Operator base;
	Oid table;
	TupleDesc columns;
	Locations *locations;	/* NULL if no row ever leaves */
	Reconciler *reconciler; /* NULL unless this load replays or refreshes the view */
	Deferrer *deferrer;		/* NULL until the view is watched */
	Netter *netter;			/* NULL if no row ever leaves */
	bool refreshing;		/* the reconciler takes all that is pushed */
	uint64 reconciled;		/* the step in which the reconciler ran */
	TimestampTz expired;	/* the sections up to here are final */

	TupleTableSlot *slots[BATCH_ROWS];
	Datum *values; /* one row */
	bool *nulls;
	StringInfoData image;
	StringInfoData other_image;
} TableOutput;

/* A batch that is being written */
typedef struct Writing
{
	const Batch *batch;
	Writer *writer;
	StateTable *table; /* of its section's locations; NULL if the batch needs none of them */
	Datum hashes[BATCH_ROWS];
	StateEntry *entries[BATCH_ROWS];
	ItemPointerData moved[BATCH_ROWS]; /* of a replacement, unless its entry has that already */
} Writing;

/* Where a row that is leaving has been found */
typedef struct Found
{
	StateTable *table;
	StateEntry *entry; /* NULL if the batch had its location */
	int64 index;
	ItemPointerData location;
} Found;

/* Has a slot the same contents as self->values? */
static bool
same_row(TableOutput *self, const TupleTableSlot *slot)
{
	const KeyColumn *types = self->locations->types;
	int i = 0;

	/* Nearly always, equal bytes settle it. */
	while (i < self->columns->natts && self->nulls[i] == slot->tts_isnull[i] &&
		   (self->nulls[i] || key_equal(&types[i], self->values[i], slot->tts_values[i])))
		i++;
	if (i == self->columns->natts || self->nulls[i] != slot->tts_isnull[i] || types[i].is_string ||
		(types[i].typbyval && !locations_is_nan(self->locations, i, self->values[i])))
		return i == self->columns->natts;
	self->image.len = self->other_image.len = 0;
	locations_encode_row(self->locations, self->values, self->nulls, &self->image);
	locations_encode_row(self->locations, slot->tts_values, slot->tts_isnull, &self->other_image);
	return self->image.len == self->other_image.len &&
		   memcmp(self->image.data, self->other_image.data, self->image.len) == 0;
}

/* Have the writer fetch the row at a location, and say if that is like self->values. */
static bool
is_at(TableOutput *self, Writer *writer, ItemPointerData location)
{
	const TupleTableSlot *slot = writer_fetch(writer, location);

	return slot != NULL && same_row(self, slot);
}

/* Have the writer fetch one of an entry's rows that is like self->values. */
static bool
search_entry(TableOutput *self, Writer *writer, Found *found)
{
	const Place *place = state_payload(self->locations->state, found->entry);

	for (found->index = locations_count(place) - 1; found->index >= 0; found->index--)
		if (is_at(self, writer, found->location = locations_at(place, found->index)))
			return true;
	return false;
}

static bool
search_locations(TableOutput *self, Writing *writing, int row, Found *found)
{
	*found = (Found){writing->table, writing->entries[row]};
	if (search_entry(self, writing->writer, found))
		return true;

	/* reconcile.c cannot always tell a row's section. */
	return writing->batch->section != NO_SECTION &&
		   (found->table = state_table(self->locations->state, NO_SECTION, false)) != NULL &&
		   (found->entry = state_find(found->table, &writing->hashes[row], (bool[]){false})) !=
			   NULL &&
		   search_entry(self, writing->writer, found);
}

static inline bool
has_place(const Batch *batch, int row)
{
	return batch->places != NULL && ItemPointerIsValid(batch->places[row]);
}

/* Have the writer fetch a row of the table that is like the batch's. */
static Found
fetch_row(TableOutput *self, Writing *writing, int row)
{
	const Batch *batch = writing->batch;
	Found found = {0};

	batch_get_row(batch, row, self->columns->natts, self->values, self->nulls);
	if (has_place(batch, row) ? is_at(self, writing->writer, found.location = *batch->places[row])
							  : search_locations(self, writing, row, &found))
		return found;

	/* The row was never written, so another replay would only repeat this step. */
	if (self->reconciled == self->base.dataflow->step || !self->base.dataflow->resumes)
		count_underflow("the result");

	/* This SQLSTATE makes the step try again. */
	self->base.dataflow->needs_repair = true;
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("a row of continuous view \"%s\" is not where it was written",
				   get_rel_name(self->table)));
}

static TupleTableSlot *
fill_slot(TableOutput *self, int index, const Batch *batch, int row)
{
	TupleTableSlot *slot = output_slot(&self->base, self->columns, &self->slots[index]);

	batch_get_row(batch, row, self->columns->natts, slot->tts_values, slot->tts_isnull);
	return ExecStoreVirtualTuple(slot);
}

/* Delete one copy of a row, or update it if the next row replaces it. */
static void
remove_row(TableOutput *self, Writing *writing, int row)
{
	const Batch *batch = writing->batch;
	Found found = fetch_row(self, writing, row);

	if (row + 1 == batch->nrows || !batch_replaces(batch, row + 1))
		writer_delete(writing->writer);
	else
	{
		TupleTableSlot *slot = fill_slot(self, 0, batch, row + 1);
		ItemPointerData location = found.location;

		if (!same_row(self, slot))
			writer_update(writing->writer, slot, &location);
		if (batch->places == NULL && found.entry == writing->entries[row + 1] &&
			ItemPointerEquals(&location, &found.location) &&
			locations_count(state_payload(self->locations->state, found.entry)) == 1)
		{
			ItemPointerSetInvalid(&writing->moved[row + 1]);
			return;
		}
		writing->moved[row + 1] = location;
	}
	if (found.entry == NULL)
	{
		ItemPointerSetInvalid(batch->places[row]);
		return;
	}
	locations_take(self->locations, found.table, found.entry, found.index);
	if (found.table != writing->table)
		locations_tidy(self->locations, found.table, found.entry);
}

static inline void
remember(TableOutput *self, Writing *writing, int row, ItemPointerData location)
{
	if (writing->batch->places != NULL)
		*writing->batch->places[row] = location;
	else
		locations_add(self->locations, writing->table, writing->entries[row], location);
}

/* Apply the removals and replacements. */
static void
remove_rows(TableOutput *self, Writing *writing)
{
	const Batch *batch = writing->batch;

	for (int row = 0; row < batch->nrows; row++)
		for (int32 left = -batch->weights[row]; left > 0; left--)
			remove_row(self, writing, row);

	/* Remember the new rows last, or fetch_row could pick one that this command has written. */
	for (int row = 0; row < batch->nrows; row++)
		if (batch_replaces(batch, row) && ItemPointerIsValid(&writing->moved[row]))
			remember(self, writing, row, writing->moved[row]);
}

/* "rows" says which row of the batch each slot has. */
static void
insert_slots(TableOutput *self, Writing *writing, const int *rows, int count)
{
	writer_insert(writing->writer, self->slots, count);
	for (int i = 0; self->locations != NULL && i < count; i++)
		remember(self, writing, rows[i], self->slots[i]->tts_tid);
}

static void
add_rows(TableOutput *self, Writing *writing)
{
	const Batch *batch = writing->batch;
	int rows[BATCH_ROWS];
	int count = 0;

	for (int row = 0; row < batch->nrows; row++)
		for (int32 left = batch_replaces(batch, row) ? 0 : batch->weights[row]; left > 0; left--)
		{
			rows[count] = row;
			fill_slot(self, count++, batch, row);
			if (count == BATCH_ROWS)
			{
				insert_slots(self, writing, rows, count);
				count = 0;
			}
		}
	insert_slots(self, writing, rows, count);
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

static bool
needs_locations(const TableOutput *self, const Batch *batch)
{
	for (int row = 0; row < batch->nrows && batch->places != NULL; row++)
		if (batch->weights[row] < 0 && !has_place(batch, row))
			return true;
	return self->locations != NULL && batch->places == NULL;
}

static void
begin_writing(TableOutput *self, Writing *writing, Writer *writer, const Batch *batch)
{
	static bool no_nulls[BATCH_ROWS];

	writing->batch = batch;
	writing->writer = writer;
	writing->table = NULL;
	if (!needs_locations(self, batch))
		return;
	writing->table = state_table(self->locations->state, batch->section, true);
	locations_hash(self->locations, batch->values, batch->nulls, batch->nrows, writing->hashes);
	state_enter(writing->table, (Datum *[]){writing->hashes}, (bool *[]){no_nulls}, batch->nrows,
				writing->entries);
}

/* The RowTaker for net.c */
static ItemPointerData
take_row(Operator *base, Writer *writer, const Batch *batch)
{
	TableOutput *self = (TableOutput *) base;
	Writing writing;
	Found found;

	Assert(batch->nrows == 1 && batch->places == NULL);
	begin_writing(self, &writing, writer, batch);
	found = fetch_row(self, &writing, 0);
	locations_take(self->locations, found.table, found.entry, found.index);
	locations_tidy(self->locations, found.table, found.entry);
	locations_tidy(self->locations, writing.table, writing.entries[0]);
	return found.location;
}

static void
write_batch(Operator *base, const Batch *batch)
{
	TableOutput *self = (TableOutput *) base;
	Writing writing;

	begin_writing(self, &writing, writer_begin(self->table, self->columns->natts), batch);
	remove_rows(self, &writing);
	add_rows(self, &writing);
	writer_end(writing.writer);
	for (int row = 0; writing.table != NULL && row < batch->nrows; row++)
		locations_tidy(self->locations, writing.table, writing.entries[row]);
}

static Deferrer *
deferrer_of(TableOutput *self)
{
	MemoryContext caller = MemoryContextSwitchTo(self->base.context);

	if (self->deferrer == NULL)
		self->deferrer = defer_create(&self->base, self->locations, write_batch);
	MemoryContextSwitchTo(caller);
	return self->deferrer;
}

static void
table_push(Operator *base, const Batch *batch)
{
	TableOutput *self = (TableOutput *) base;

	if (base->dataflow->replaying || self->refreshing)
	{
		reconcile_expect(self->reconciler, batch);
		return;
	}
	if (self->netter != NULL && net_is_needed(self->netter))
		net_push(self->netter, batch);
	else if (base->dataflow->watched && self->locations != NULL)
		defer_push(deferrer_of(self), batch);
	else
		write_batch(base, batch);
	if (base->dataflow->output_log != NULL)
		log_batch(self, batch);
	base->rows_out += batch->nrows;
}

static void
table_flush(Operator *base)
{
	TableOutput *self = (TableOutput *) base;

	if (!base->dataflow->replaying || self->reconciler == NULL)
		return;
	reconcile_table(self->reconciler);
	self->reconciled = base->dataflow->step;
}

static void
table_finish(Operator *base)
{
	const TableOutput *self = (const TableOutput *) base;

	if (self->deferrer != NULL)
		defer_finish(self->deferrer, NO_SECTION);
	if (self->netter == NULL || !net_has_changes(self->netter))
		return;
	net_finish(self->netter);
	state_drop_tables(self->locations->state, self->expired);
}

static void
table_advance(Operator *base, Watermark mark)
{
	TableOutput *self = (TableOutput *) base;

	self->expired = Min(mark.expired, NO_SECTION - 1);
	if (self->deferrer != NULL)
		defer_finish(self->deferrer, self->expired);

	/* The changes that wait in the netter need their locations until table_finish(). */
	if (self->locations != NULL && !net_has_changes(self->netter))
		state_drop_tables(self->locations->state, self->expired);
}

static void
relocate(Operator *base)
{
	Locations *locations = ((TableOutput *) base)->locations;

	state_drop_tables(locations->state, NO_SECTION);
	reconcile_locate_all(base, locations);
}

static bool
keeps_locations(const ViewPlan *plan)
{
	return !viewdef_appends(plan->view) &&
		   ((const PlanNode *) llast(plan->nodes))->retraction != RETRACT_NEVER;
}

/*
 * Write nothing until output_end_reconciling(), and then only what differs from the table.  Its
 * rows that "is_covered" turns down stay.
 */
void
output_begin_reconciling(Dataflow *dataflow, TableVisitor is_covered, void *arg)
{
	TableOutput *self = llast(dataflow->operators);
	MemoryContext caller = MemoryContextSwitchTo(self->base.context);

	Assert(!viewdef_appends(dataflow->plan->view) && self->reconciler == NULL);
	if (!keeps_locations(dataflow->plan))
	{
		self->locations = locations_create_temporary(&self->base, self->columns);
		self->netter = net_create(&self->base, self->columns, self->locations, take_row);
	}
	self->reconciler = reconcile_create(&self->base, self->columns, self->locations, self->netter);
	reconcile_cover(self->reconciler, is_covered, arg);
	self->refreshing = true;
	MemoryContextSwitchTo(caller);
}

static void
end_reconciling(Operator *base)
{
	TableOutput *self = (TableOutput *) base;

	self->refreshing = false;
	base->rows_out += reconcile_table(self->reconciler);
	table_finish(base);
	if (keeps_locations(base->dataflow->plan))
	{
		state_drop_tables(self->locations->state, self->expired);
		return;
	}
	state_drop_tables(self->locations->state, NO_SECTION);
	self->locations = NULL;
	self->netter = NULL;
}

void
output_end_reconciling(Dataflow *dataflow)
{
	operator_run(llast(dataflow->operators), end_reconciling);
}

/* The operator that kept the locations of the table's rows is gone, so find them again. */
void
output_relocate(Dataflow *dataflow)
{
	Assert(keeps_locations(dataflow->plan));
	operator_run(llast(dataflow->operators), relocate);
}

/* Must the rows of the view's table be located again?  This needs only the dataflow's store. */
bool
output_has_moved(const Dataflow *dataflow)
{
	return keeps_locations(dataflow->plan) &&
		   dataflow_output_stamp(dataflow) != locations_stamp(dataflow);
}

Operator *
table_output_create(Dataflow *dataflow, const PlanNode *node, TupleDesc columns)
{
	static const OperatorMethods methods = {
		.push = table_push, .flush = table_flush, .advance = table_advance, .finish = table_finish};
	TableOutput *self =
		(TableOutput *) operator_create(dataflow, node, &methods, sizeof(TableOutput));

	self->table = dataflow->plan->view->table;
	self->columns = columns;
	self->values = palloc(columns->natts * sizeof(Datum));
	self->nulls = palloc(columns->natts * sizeof(bool));
	initStringInfo(&self->image);
	initStringInfo(&self->other_image);
	if (!keeps_locations(dataflow->plan))
		return &self->base;
	self->locations = locations_create(&self->base, columns);
	self->netter = net_create(&self->base, columns, self->locations, take_row);
	self->expired = TIME_MIN;
	if (dataflow->replayed != NULL)
		self->reconciler = reconcile_create(&self->base, columns, self->locations, self->netter);
	return &self->base;
}

/*
 * replace.c
 *	  Having a view's new definition take over from its old one.
 *
 * The new plan begins where the old one had got to in the order, so that each
 * waiting transaction is taken once, as itself.  To carry on, it is loaded as
 * after a restart.  To be rebuilt, it is filled as a new view would be at that
 * place.  Meanwhile the methods of its output are replaced by those below, which
 * keep from the table what the old plan had already put there.
 *
 * The table, the state and the news that the transfer is done commit with the
 * view's next step.  If that fails, all of it is simply done again.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "storage/inputs.h"
#include "dataflow/reject.h"
#include "output/output.h"
#include "output/writer.h"
#include "output/replace.h"
#include "plan/compare.h"

/* Lasts from takeover_begin to takeover_end, which are in one turn of a step */
typedef struct Takeover
{
	OperatorMethods methods; /* the output has these meanwhile; must be first */
	const OperatorMethods *original;
	MemoryContext context;
	Replacement replacement;
	Operator *output;
	int bound_column; /* of the new plan, if closed windows are to be left out; else -1 */
	TimestampTz bound_limit;
	StateTable *rows; /* the result's rows, or their old columns, with counts; may be NULL */
} Takeover;

/* Say whether a row of the view's table is to be deleted. */
typedef bool (*RowVisitor)(Takeover *self, const TupleTableSlot *row);

/* The result's column, from 0, by which its closed windows can be told; or -1 */
int
takeover_bound_column(const ViewPlan *plan)
{
	return plan->view->output == OUTPUT_TABLE ? output_expiry_column(plan) : -1;
}

/* The greatest value that it has in the windows that end by a time */
TimestampTz
takeover_bound_limit(const ViewPlan *plan, TimestampTz through)
{
	const PlanNode *result = plan_result(plan);

	return result->bounds[takeover_bound_column(plan)] == BOUND_END
			   ? through
			   : hop_start(result->window, hop_previous_end(result->window, through));
}

static TimestampTz first_waiting(int64 view, TimestampTz done, List *sources);

/* The first arrival after a time in a source's log, or that its producer has yet to log */
static TimestampTz
first_in_source(int64 id, TimestampTz after)
{
	TimestampTz first = TIME_MAX;
	List *sources = NIL;
	Registration source;
	LogTransaction next;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, inputs_of_view(id, SnapshotSelf))
		if (((const Input *) lfirst(cell))->column_id == 0)
			sources = lappend(sources, &((Input *) lfirst(cell))->source);
	if (registry_find_id(id, SnapshotSelf, &source) && registration_is_view(&source))
		first = replacement_read(id, SnapshotSelf).method == REPLACE_REBUILD
					? TIME_MIN
					: first_waiting(id, TIME_MIN, sources);
	return cut_first_after(id, SnapshotSelf, after, &next) ? Min(first, next.arrival) : first;
}

/* The list points to ids.  The view has done with all that arrived by a time, if not more. */
static TimestampTz
first_waiting(int64 view, TimestampTz done, List *sources)
{
	Progress progress = {CurrentMemoryContext};
	TimestampTz first;
	ListCell *cell;

	progress_read(view, SnapshotSelf, &progress);
	done = Max(done, progress.position);
	first = progress.due;
	foreach(cell, sources)
	{
		TimestampTz next = first_in_source(*(int64 *) lfirst(cell), done);

		first = Min(first, next);
	}
	return Max(first, done + 1);
}

/*
 * The arrival of the first thing that the old plan had yet to take, or TIME_MAX.
 * If the view is given, only the sources that it still has count.
 */
TimestampTz
takeover_first_waiting(const Replacement *replacement, const View *view)
{
	List *sources = NIL;

	for (int i = 0; i < replacement->nsources; i++)
		if (view == NULL || graph_find(view->sources, replacement->sources[i].id) != NULL)
			sources = lappend(sources, &replacement->sources[i].id);
	return first_waiting(replacement->view, replacement->position, sources);
}

/* As late as can be, so that nothing old is replayed from a source that is new to the view */
static TimestampTz
choose_start(const View *view, const Replacement *replacement)
{
	TimestampTz start = takeover_first_waiting(replacement, view) - 1;
	Progress reader = {CurrentMemoryContext};
	ListCell *cell;

	foreach(cell, inputs_of_source(view->entry.id))
	{
		progress_read(((const Input *) lfirst(cell))->view, SnapshotSelf, &reader);
		start = Max(start, reader.position);
	}
	return replacement->at_mark ? view->start : Min(start, view->start);
}

/* Has the view yet to be rebuilt, without some source that it had? */
bool
takeover_leaves_sources(const View *view)
{
	Replacement replacement = replacement_read(view->entry.id, GetActiveSnapshot());

	for (int i = 0; replacement.method == REPLACE_REBUILD && i < replacement.nsources; i++)
		if (graph_find(view->sources, replacement.sources[i].id) == NULL)
			return true;
	return false;
}

/* The worker has just adopted the view, whose start is that of its latest mark. */
void
takeover_prepare(View *view)
{
	Replacement replacement = replacement_read(view->entry.id, GetActiveSnapshot());
	Progress *progress = &view->progress;

	if (replacement.method == REPLACE_DONE)
		return;
	if (replacement.method == REPLACE_REBUILD)
	{
		view->start = choose_start(view, &replacement);
		progress->filled = progress->begun = false;
		progress->clock = TIME_MIN;
		progress_free(progress);
	}
	progress->behind = true;
	progress_write(view->entry.id, progress);
}

static void
visit_table(Takeover *self, RowVisitor visit)
{
	const Dataflow *dataflow = self->output->dataflow;
	Relation table = table_open(dataflow->plan->view->table, NoLock);
	Writer *writer = writer_begin(RelationGetRelid(table), RelationGetNumberOfAttributes(table));
	TupleTableSlot *slot = table_slot_create(table, NULL);
	TableScanDesc scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream row", ALLOCSET_DEFAULT_SIZES);

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(garbage);
		bool deletes;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		if ((deletes = visit(self, slot)))
			output_log_rows(dataflow, slot->tts_values, slot->tts_isnull, CHANGE_REMOVES);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(garbage);
		if (deletes && writer_fetch(writer, writer_locate(writer, slot)) != NULL)
			writer_delete(writer);
	}
	MemoryContextDelete(garbage);
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	writer_end(writer);
	table_close(table, NoLock);
}

static bool
is_not_kept(Takeover *self, const TupleTableSlot *row)
{
	const Replacement *replacement = &self->replacement;

	return replacement->kept_through == TIME_MIN ||
		   DatumGetTimestampTz(row->tts_values[replacement->bound_column]) >
			   replacement->bound_limit;
}

/* The count of the row among those of the result.  NULL if it has none, unless "create". */
static int64 *
count_of(const Takeover *self, const TupleTableSlot *row, bool create)
{
	const State *state = self->rows->state;
	Datum *values = palloc(state->nkeys * sizeof(Datum));
	bool *nulls = palloc(state->nkeys * sizeof(bool));
	StateEntry *entry;

	for (int i = 0; i < state->nkeys; i++)
	{
		int place = viewdef_place(self->output->dataflow->plan->view, i);

		if (!(nulls[i] = row->tts_isnull[place]))
			values[i] = key_copy(&state->keys[i], row->tts_values[place], CurrentMemoryContext);
	}
	entry = (create ? state_touch_row : state_find)(self->rows, values, nulls);
	return entry != NULL ? state_payload(state, entry) : NULL;
}

/* A row of an open window that lacks the new columns gives way to the one that has them. */
static bool
is_superseded(Takeover *self, const TupleTableSlot *row)
{
	int64 *count = count_of(self, row, false);

	return count != NULL && (*count)-- > 0;
}

static bool
subtract_change(Takeover *self, const TupleTableSlot *row)
{
	int diff = viewdef_added_place(self->output->dataflow->plan->view, self->rows->state->nkeys);

	*count_of(self, row, true) -= DatumGetInt32(row->tts_values[diff]);
	return false;
}

/* Append what makes the changes in the table add up to the new result. */
static void
append_corrections(Takeover *self)
{
	const State *state = self->rows->state;
	Batch *batch = batch_create_full(state->nkeys);
	StateEntry *entry;

	visit_table(self, subtract_change);
	for (int sign = -1; sign <= 1; sign += 2)
		for (StateScan scan = {self->rows}; (entry = state_scan_next(&scan)) != NULL;)
			for (int64 left = *(int64 *) state_payload(state, entry) * sign; left > 0; left--)
			{
				batch->nrows = 0;
				batch_append(batch, state->nkeys, state_keys(state, entry), entry->nulls, sign);
				self->original->push(self->output, batch);
			}
}

static void
push_open_windows(const Takeover *self, const Batch *batch)
{
	int ncolumns = self->output->node->columns->natts;
	Batch *open = batch_create_full(ncolumns);
	Datum *values = palloc(ncolumns * sizeof(Datum));
	bool *nulls = palloc(ncolumns * sizeof(bool));

	open->section = batch->section;
	for (int row = 0; row < batch->nrows; row++)
	{
		batch_get_row(batch, row, ncolumns, values, nulls);
		if (DatumGetTimestampTz(values[self->bound_column]) > self->bound_limit)
			batch_append(open, ncolumns, values, nulls, batch->weights[row]);
	}
	if (open->nrows > 0)
		self->original->push(self->output, open);
}

static void
takeover_push(Operator *output, const Batch *batch)
{
	const Takeover *self = (const Takeover *) output->methods;

	if (self->rows != NULL)
		state_add_weights(self->rows, batch->values, batch->nulls, batch->weights, batch->nrows);
	if (viewdef_appends(output->dataflow->plan->view))
		return;
	if (self->bound_column >= 0)
		push_open_windows(self, batch);
	else
		self->original->push(output, batch);
}

/* The output compares its table with the replayed rows, but leaves a window's other rows be. */
static void
takeover_flush(Operator *output)
{
	Takeover *self = (Takeover *) output->methods;

	if (self->rows != NULL && output->dataflow->replaying &&
		!viewdef_appends(output->dataflow->plan->view))
		visit_table(self, is_superseded);
	if (self->original->flush != NULL)
		self->original->flush(output);
}

static void
collect_rows(Takeover *self, int ncolumns, KeyMatch match)
{
	TupleDesc columns =
		key_select_columns(self->output->node->columns, bms_add_range(NULL, 0, ncolumns - 1));

	self->rows = state_table(state_create(columns, match, sizeof(int64), NULL, NULL, false),
							 NO_SECTION, true);
}

/* Does the table of a CHANGES view have all that it takes to know the old result? */
static bool
corrects_changes(const Operator *output)
{
	const ViewDef *view = output->dataflow->plan->view;

	return view->output == OUTPUT_CHANGES && !view->makes_stream && view->options.retention < 0 &&
		   output->node->retraction != RETRACT_NEVER && !output->node->sectioned;
}

/* With start = 'now', a view goes on skipping just the events that it had skipped. */
static void
keep_start(const View *view, const Replacement *replacement)
{
	const ViewPlan *plan = view->dataflow->plan;
	ListCell *cell;

	foreach(cell, plan->view->options.start_now ? plan->windows : NIL)
	{
		const WindowNode *node = lfirst(cell);
		const OldSource *old = replacement_old_source(replacement, node->stream->id);
		int64 retained = cut_totals_at(node->stream->id, GetActiveSnapshot(), view->start).events;
		Window *window = list_nth(view->dataflow->operators, node->node.number);

		window->visible.first = old != NULL && old->first_event >= 0 ? old->first_event : retained;
	}
}

static void
begin_rebuild(Takeover *self, const View *view)
{
	const Replacement *replacement = &self->replacement;
	Dataflow *dataflow = view->dataflow;
	TimestampTz mark = cut_totals(registration_start_mark(dataflow->view), SnapshotSelf).arrival;

	keep_start(view, replacement);
	dataflow->refilling = true;
	dataflow->skips_events =
		viewdef_appends(dataflow->plan->view) && plan_is_stateless(dataflow->plan);

	/* Whoever may read the new sources will see the view's rejects. */
	if (takeover_leaves_sources(view))
		tables_delete(TABLE_REJECT, 1, &dataflow->view, BTEqualStrategyNumber);

	/* Its readers may have come as far as its start. */
	if (dataflow->output_log != NULL)
		output_log_begin_at(dataflow->output_log, Min(view->start + 1, mark));
	if (viewdef_appends(dataflow->plan->view))
		return;
	reject_forget_errors(dataflow);
	visit_table(self, is_not_kept);
	if (replacement->kept_through != TIME_MIN)
	{
		self->bound_column = takeover_bound_column(dataflow->plan);
		self->bound_limit = takeover_bound_limit(dataflow->plan, replacement->kept_through);
	}
}

/* The greatest value in a bigint or timestamptz column, from 0.  False if the table has no rows. */
static bool
find_greatest(Oid relid, int column, int64 *greatest)
{
	Relation table = table_open(relid, NoLock);
	TupleTableSlot *slot = table_slot_create(table, NULL);
	TableScanDesc scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);
	bool found = false;

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		bool isnull = true;
		int64 value = column >= 0 ? DatumGetInt64(slot_getattr(slot, column + 1, &isnull)) : 0;

		CHECK_FOR_INTERRUPTS();
		found = true;
		if (!isnull)
			*greatest = Max(*greatest, value);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	table_close(table, NoLock);
	return found;
}

/*
 * A view that has never run has rows if it was restored without its state.  Rebuild
 * it, which keeps what cannot be computed again: appended rows, and past windows.
 */
static void
keep_restored_rows(const View *view, Replacement *replacement)
{
	const ViewPlan *plan = view->dataflow->plan;
	const PlanNode *result = plan_result(plan);
	bool appends = viewdef_appends(plan->view);
	int column = appends ? output_expiry_column(plan) - 1 : takeover_bound_column(plan);
	int64 last = appends ? 0 : TIME_MIN;

	if (plan->view->makes_stream || !find_greatest(plan->view->table, column, &last))
		return;
	replacement->method = REPLACE_REBUILD;
	if (appends)
		view->dataflow->tally->sequence = last;
	else if (last != TIME_MIN)
	{
		last = result->bounds[column] == BOUND_START ? hop_end(result->window, last) : last;
		replacement->sealed = replacement->kept_through = Min(last, view->start);
		replacement->bound_column = column;
		replacement->bound_limit = takeover_bound_limit(plan, replacement->kept_through);
		replacement->mixed = true;
	}
}

/* The view's operators are new, and have had no rows yet.  The caller has entered it. */
void
takeover_begin(View *view)
{
	Replacement replacement = replacement_read(view->entry.id, SnapshotSelf);
	Operator *output = llast(view->dataflow->operators);
	int ncolumns = output->node->columns->natts;
	MemoryContext caller;
	Takeover *self;
	bool rebuilds;
	bool widens;

	if (!view->progress.filled && replacement.method == REPLACE_DONE)
		keep_restored_rows(view, &replacement);
	rebuilds = replacement.method == REPLACE_REBUILD;
	widens = !rebuilds && replacement.old_columns < ncolumns;

	view->dataflow->sealed = replacement.sealed;
	view->dataflow->has_seal =
		replacement.sealed >
		time_add(view->progress.clock, -view->dataflow->plan->view->options.grace);
	if (replacement.method == REPLACE_DONE)
		return;

	caller = MemoryContextSwitchTo(
		AllocSetContextCreate(view->dataflow->context, "stream takeover", ALLOCSET_DEFAULT_SIZES));
	self = palloc(sizeof(Takeover));
	*self = (Takeover){*output->methods, output->methods, CurrentMemoryContext,
					   replacement,		 output,		  .bound_column = -1};
	self->methods.push = takeover_push;
	self->methods.flush = takeover_flush;
	output->methods = &self->methods;
	if ((rebuilds || widens) && corrects_changes(output))
		collect_rows(self, ncolumns, MATCH_EQUAL_IF_HASHED);
	else if (widens && output->node->sectioned && !viewdef_appends(view->dataflow->plan->view))
		collect_rows(self, replacement.old_columns, MATCH_IDENTICAL);
	MemoryContextSwitchTo(caller);
	if (rebuilds)
		begin_rebuild(self, view);
}

/* The view has been loaded or filled, and is about to take what has arrived by a time. */
void
takeover_end(View *view, TimestampTz until)
{
	Dataflow *dataflow = view->dataflow;
	Operator *output = llast(dataflow->operators);
	Takeover *self = (Takeover *) output->methods;

	if (output->methods->push != takeover_push)
		return;

	/* The worker takes this for a passing error. */
	if (dataflow->output_log != NULL && dataflow->output_log->earliest > until)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("the other views have yet to pass the place of the new definition"));

	view_enter(view);
	if (dataflow->refilling)
		driver_settle(view->driver);
	dataflow->refilling = false;
	output->methods = self->original;
	dataflow->instant = view->driver->time;
	if (self->rows != NULL && corrects_changes(output))
		append_corrections(self);
	view_leave(view);

	self->replacement.method = REPLACE_DONE;
	replacement_write(&self->replacement);
	MemoryContextDelete(self->context);
}

/*
 * replace.c
 *	  The operator that adapts a view's table to a new definition.
 *
 * While a new plan is replayed or filled up to the place that the old one had reached,
 * this filter stands in front of the output.  It holds back what the old plan has
 * already written: appended rows, and the rows of closed windows.  It also removes
 * the old plan's rows that the new result supersedes.  A refresh is a rebuild that leaves alone
 * whatever is right: see RefreshKind.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "dataflow/reject.h"
#include "output/output.h"
#include "output/replace.h"
#include "plan/boundary.h"

typedef struct ReplaceFilter
{
	Operator base;
	const Replacement *replacement;
	int bound_column; /* of the new plan, if closed windows are to be left out; else -1 */
	TimestampTz bound_limit;
	StateTable *rows; /* the result's rows, or their old columns, with counts; may be NULL */
	Batch *output;
	bool corrects;		 /* append_corrections() is to run at the end */
	Bitmapset *key;		 /* REFRESH_COMPLETES: the columns that tell final rows apart, */
	StateTable *emitted; /* and their values in the table */
} ReplaceFilter;

/* The result's column, from 0, that tells which window a row belongs to; or -1 */
int
output_bound_column(const ViewPlan *plan)
{
	const PlanNode *result = plan_result(plan);

	for (int i = 0; result->sectioned && i < result->columns->natts; i++)
		if (result->bounds[i] == BOUND_END ||
			(result->bounds[i] == BOUND_START && result->window->kind == WINDOW_HOP))
			return i;
	return -1;
}

/* The greatest value of the bound column in the windows that end by a time */
TimestampTz
output_bound_limit(const ViewPlan *plan, TimestampTz through)
{
	const PlanNode *result = plan_result(plan);

	return result->bounds[output_bound_column(plan)] == BOUND_END
			   ? through
			   : hop_start(result->window, hop_previous_end(result->window, through));
}

/* The columns by which a final row is known to have been emitted, or NULL */
static Bitmapset *
final_key(const ViewPlan *plan)
{
	Bitmapset *key = plan_result_key(plan);

	if (bms_num_members(key) < plan_result(plan)->columns->natts)
		return key;
	return output_bound_column(plan) >= 0 ? bms_make_singleton(output_bound_column(plan)) : NULL;
}

/* Is this a CHANGES view whose table has every change, and so tells the old result? */
static bool
has_every_change(const ViewPlan *plan)
{
	const ViewDef *view = plan->view;

	return view->output == OUTPUT_CHANGES && !view->makes_stream && view->options.retention < 0 &&
		   ((const PlanNode *) llast(plan->nodes))->retraction != RETRACT_NEVER;
}

RefreshKind
output_refresh_kind(const ViewPlan *plan)
{
	if (viewdef_appends(plan->view))
		return has_every_change(plan) &&
					   (!plan_result(plan)->sectioned || viewdef_corrects(plan->view))
				   ? REFRESH_CORRECTS
				   : REFRESH_RETRIES;
	return plan->view->options.emit_final &&
				   ((const PlanNode *) llast(plan->nodes))->retraction == RETRACT_NEVER &&
				   final_key(plan) != NULL
			   ? REFRESH_COMPLETES
			   : REFRESH_RECONCILES;
}

/* A rebuild deletes all but the rows of the windows that it keeps. */
static bool
is_not_kept(void *arg, const TupleTableSlot *row, ItemPointerData location)
{
	const ReplaceFilter *self = arg;
	const Replacement *replacement = self->replacement;

	return replacement->kept_through == TIME_MIN ||
		   DatumGetTimestampTz(row->tts_values[replacement->bound_column]) >
			   replacement->bound_limit;
}

/* The count of a table row in self->rows.  NULL if the row is not there, unless "create". */
static int64 *
count_of(const ReplaceFilter *self, const TupleTableSlot *row, bool create)
{
	const State *state = self->rows->state;
	Datum *values = palloc(state->nkeys * sizeof(Datum));
	bool *nulls = palloc(state->nkeys * sizeof(bool));
	StateEntry *entry;

	for (int i = 0; i < state->nkeys; i++)
	{
		int place = viewdef_place(self->base.dataflow->plan->view, i);

		if (!(nulls[i] = row->tts_isnull[place]))
			values[i] = key_copy(&state->keys[i], row->tts_values[place], CurrentMemoryContext);
	}
	entry = (create ? state_touch_row : state_find)(self->rows, values, nulls);
	if (entry != NULL)
		state_amend_entry(self->rows, entry);
	return entry != NULL ? state_payload(state, entry) : NULL;
}

/* A row of an open window lacks the new columns, and gives way to the row that has them. */
static bool
is_superseded(void *arg, const TupleTableSlot *row, ItemPointerData location)
{
	const ReplaceFilter *self = arg;
	int64 *count = count_of(self, row, false);

	return count != NULL && (*count)-- > 0;
}

static bool
subtract_change(void *arg, const TupleTableSlot *row, ItemPointerData location)
{
	const ReplaceFilter *self = arg;
	int diff = viewdef_added_place(self->base.dataflow->plan->view, self->rows->state->nkeys);

	if (self->bound_column < 0 ||
		DatumGetTimestampTz(
			row->tts_values[viewdef_place(self->base.dataflow->plan->view, self->bound_column)]) >
			self->bound_limit)
		*count_of(self, row, true) -= DatumGetInt32(row->tts_values[diff]);
	return false;
}

/* Append the rows that make the changes in the table add up to the new result. */
static void
append_corrections(Operator *base)
{
	ReplaceFilter *self = (ReplaceFilter *) base;
	State *state = self->rows->state;
	Batch *batch = self->output;
	StateCursor cursor;

	output_visit_table(&self->base, subtract_change, self);
	for (int sign = -1; sign <= 1; sign += 2)
		for (state_open_scan(&cursor, state, NO_SECTION, NO_SECTION);
			 operator_next(&self->base, &cursor);)
		{
			for (int i = 0; i < cursor.count; i++)
			{
				const StateEntry *entry = cursor.entries[i];
				int64 count = *(int64 *) state_payload(state, entry);

				if (count * sign > 0)
					operator_emit_copies(&self->base, batch, state_keys(state, entry), entry->nulls,
										 count);
			}
			operator_emit_rest(&self->base, batch);
		}
}

/* The entry in self->emitted for a row's key.  NULL if there is none, unless "create". */
static StateEntry *
find_emitted(const ReplaceFilter *self, const Datum *row, const bool *row_nulls, bool create)
{
	const State *state = self->emitted->state;
	Datum *values = palloc(state->nkeys * sizeof(Datum));
	bool *nulls = palloc(state->nkeys * sizeof(bool));

	for (int i = 0, column = -1; (column = bms_next_member(self->key, column)) >= 0; i++)
		if (!(nulls[i] = row_nulls[column]))
			values[i] = key_copy(&state->keys[i], row[column], CurrentMemoryContext);
	return (create ? state_touch_row : state_find)(self->emitted, values, nulls);
}

static bool
note_emitted(void *arg, const TupleTableSlot *row, ItemPointerData location)
{
	const ReplaceFilter *self = arg;

	*(int64 *) state_payload(self->emitted->state,
							 find_emitted(self, row->tts_values, row->tts_isnull, true)) = 1;
	return false;
}

/* The batch without the rows in whose place the table keeps its own */
static const Batch *
leave_out_kept(const ReplaceFilter *self, const Batch *batch)
{
	int ncolumns = self->base.node->columns->natts;
	Batch *rest = batch_create_full(ncolumns);
	Datum *values = palloc(ncolumns * sizeof(Datum));
	bool *nulls = palloc(ncolumns * sizeof(bool));

	rest->section = batch->section;
	for (int row = 0; row < batch->nrows; row++)
	{
		batch_get_row(batch, row, ncolumns, values, nulls);
		if ((self->bound_column < 0 ||
			 DatumGetTimestampTz(values[self->bound_column]) > self->bound_limit) &&
			(self->emitted == NULL || find_emitted(self, values, nulls, false) == NULL))
			batch_append(rest, ncolumns, values, nulls, batch->weights[row]);
	}
	return rest;
}

static void
filter_push(Operator *base, const Batch *batch)
{
	ReplaceFilter *self = (ReplaceFilter *) base;

	if (self->bound_column >= 0 || self->emitted != NULL)
		batch = leave_out_kept(self, batch);
	if (self->rows != NULL && batch->nrows > 0)
		state_add_weights(self->rows, batch->values, batch->nulls, batch->weights, batch->nrows);
	if (!viewdef_appends(base->dataflow->plan->view))
		operator_emit(base, batch);
}

/*
 * The output is about to reconcile its table with the replayed rows.  In a view of windows it
 * deletes no row, so the rows that lack the new columns would stay beside the new ones.
 */
static void
filter_flush(Operator *base)
{
	ReplaceFilter *self = (ReplaceFilter *) base;

	if (self->rows != NULL && base->dataflow->replaying &&
		!viewdef_appends(base->dataflow->plan->view))
		output_visit_table(base, is_superseded, self);
}

/* Have self->rows count the rows that are pushed, by their first columns. */
static void
collect_rows(ReplaceFilter *self, int ncolumns, KeyMatch match)
{
	TupleDesc columns =
		key_select_columns(self->base.node->columns, bms_add_range(NULL, 0, ncolumns - 1));
	State *state = state_create(columns, match, sizeof(int64), &state_count_methods, NULL, false);

	operator_spill(&self->base, state);
	self->rows = state_table(state, NO_SECTION, true);
	self->output = batch_create_full(ncolumns);
}

/* Leave out of the new result the windows whose rows a rebuild keeps. */
static void
skip_kept_windows(ReplaceFilter *self)
{
	const ViewPlan *plan = self->base.dataflow->plan;
	TimestampTz kept_through = self->replacement->kept_through;

	if (kept_through != TIME_MIN && (self->bound_column = output_bound_column(plan)) >= 0)
		self->bound_limit = output_bound_limit(plan, kept_through);
}

/* Delete what a rebuild of a plain table will compute again. */
static void
clear_table(Operator *base)
{
	reject_forget_errors(base->dataflow);
	output_visit_table(base, is_not_kept, base);
	skip_kept_windows((ReplaceFilter *) base);
}

static void
begin_refresh(Operator *base)
{
	ReplaceFilter *self = (ReplaceFilter *) base;
	Dataflow *dataflow = base->dataflow;
	RefreshKind kind = output_refresh_kind(dataflow->plan);

	if (kind == REFRESH_RETRIES)
		return;
	skip_kept_windows(self);
	if (kind == REFRESH_COMPLETES)
	{
		MemoryContext caller = MemoryContextSwitchTo(base->context);
		State *state;

		self->key = final_key(dataflow->plan);
		state =
			state_create(key_select_columns(base->node->columns, self->key), MATCH_EQUAL_IF_HASHED,
						 sizeof(int64), &state_count_methods, NULL, false);
		operator_spill(base, state);
		self->emitted = state_table(state, NO_SECTION, true);
		MemoryContextSwitchTo(caller);
		output_visit_table(base, note_emitted, self);
		return;
	}
	reject_forget_errors(dataflow);
	reject_forget_late(dataflow, self->replacement->kept_through);
	if (kind == REFRESH_RECONCILES)
		output_begin_reconciling(dataflow, is_not_kept, self);
}

/*
 * Put the filter in front of the output of a dataflow that has had no rows yet.  The
 * Replacement must last until output_replace_end.
 */
Operator *
output_replace_begin(Dataflow *dataflow, const Replacement *replacement)
{
	static const OperatorMethods methods = {.push = filter_push, .flush = filter_flush};
	Operator *output = llast(dataflow->operators);
	int ncolumns = output->node->columns->natts;
	bool appends = viewdef_appends(dataflow->plan->view);
	bool rebuilds = replacement->method == REPLACE_REBUILD;
	bool refreshes = rebuilds && replacement->refresh;
	bool widens = !rebuilds && replacement->old_columns < ncolumns;
	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(dataflow->context, "stream operator", ALLOCSET_DEFAULT_SIZES));
	ReplaceFilter *self =
		(ReplaceFilter *) operator_create(dataflow, output->node, &methods, sizeof(ReplaceFilter));

	Assert(replacement->method != REPLACE_DONE);

	/* The filter has taken over the output's input.  It has to be flushed before the output. */
	self->base.next = output;
	dataflow->operators = lappend(list_delete_ptr(dataflow->operators, output), output);

	self->replacement = replacement;
	self->bound_column = -1;
	self->corrects = refreshes ? output_refresh_kind(dataflow->plan) == REFRESH_CORRECTS
							   : (rebuilds || widens) && has_every_change(dataflow->plan) &&
									 !output->node->sectioned;
	if (self->corrects)
		collect_rows(self, ncolumns, MATCH_EQUAL_IF_HASHED);
	else if (widens && output->node->sectioned && !appends)
		collect_rows(self, replacement->old_columns, MATCH_IDENTICAL);
	MemoryContextSwitchTo(caller);
	if (refreshes)
		operator_run(&self->base, begin_refresh);
	else if (rebuilds && !appends)
		operator_run(&self->base, clear_table);
	return &self->base;
}

/* The filter has been pushed the whole of the new result.  Take it out, and free it. */
void
output_replace_end(Operator *filter)
{
	const ReplaceFilter *self = (const ReplaceFilter *) filter;
	Dataflow *dataflow = filter->dataflow;
	Operator *input = list_nth(dataflow->operators, filter->node->input->number);

	Assert(input->next == filter);
	if (self->corrects)
		operator_run(filter, append_corrections);
	if (self->replacement->method == REPLACE_REBUILD && self->replacement->refresh &&
		output_refresh_kind(dataflow->plan) == REFRESH_RECONCILES)
		output_end_reconciling(dataflow);
	operator_detach_states(filter);
	input->next = filter->next;
	dataflow->operators = list_delete_ptr(dataflow->operators, filter);
	MemoryContextDelete(filter->scratch);
	MemoryContextDelete(filter->context);
}

/*
 * Raise *greatest to the greatest value in a bigint or timestamptz column, from 0, unless
 * that is -1.  Returns whether the table has any rows.
 */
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
 * The table of a view that has never run has rows if it was restored without its state.  In
 * that case turn the Replacement into a rebuild as of "start", which keeps what cannot be
 * computed again: appended rows, and past windows.
 */
void
output_keep_restored_rows(Dataflow *dataflow, TimestampTz start, Replacement *replacement)
{
	const ViewPlan *plan = dataflow->plan;
	const PlanNode *result = plan_result(plan);
	bool appends = viewdef_appends(plan->view);
	int column = appends ? output_expiry_column(plan) - 1 : output_bound_column(plan);
	int64 last = appends ? 0 : TIME_MIN;

	if (plan->view->makes_stream || !find_greatest(plan->view->table, column, &last))
		return;
	replacement->method = REPLACE_REBUILD;
	if (appends)
		dataflow->tally->sequence = last;
	else if (last != TIME_MIN)
	{
		last = result->bounds[column] == BOUND_START ? hop_end(result->window, last) : last;
		replacement->sealed = replacement->kept_through = Min(last, start);
		replacement->bound_column = column;
		replacement->bound_limit = output_bound_limit(plan, replacement->kept_through);
		replacement->mixed = true;
	}
}

/*
 * pattern_emit.c
 *	  From the matches of a MATCH_RECOGNIZE to its output rows.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/memutils.h"

#include "dataflow/reject.h"
#include "expr/attempt.h"
#include "operator/sequence/pattern.h"

static void
measure_row(void *arg, int index)
{
	Pattern *self = arg;
	const Due *due = &self->due[index];
	const Match *match = due->match;
	TupleDesc columns = self->base.node->columns;
	Scene scene = {&match->partition->rows, NULL, &match->mapping, match->number, &due->running};
	MemoryContext caller = MemoryContextSwitchTo(self->garbage);

	if (match->stuck)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("AFTER MATCH SKIP leads to the first row of the match, or to no row"),
				errhint("Skip to a variable that every match has, after its first row."));
	if (due->first)
		evaluator_begin_match(self->evaluator);
	evaluator_measure(self->evaluator, &scene, self->values, self->nulls);

	MemoryContextSwitchTo(self->results);
	for (int i = 0; i < columns->natts; i++)
		if (!self->nulls[i] && !TupleDescAttr(columns, i)->attbyval)
			self->values[i] = datumCopy(self->values[i], false, TupleDescAttr(columns, i)->attlen);
	batch_append(self->output, columns->natts, self->values, self->nulls, 1);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(self->garbage);
}

/* The match's events were accepted, so report a missing output row, named by its input row. */
static void
measure_failed(void *arg, int index, const ErrorData *error)
{
	Pattern *self = arg;
	const Due *due = &self->due[index];
	Held *row =
		queue_at(&due->match->partition->rows, Max(due->running.start, due->running.end - 1));

	MemoryContextReset(self->garbage);
	reject_group(self->base.dataflow, self->base.node->input->columns, row->values,
				 held_nulls(self->shape, row), error);
}

static void
emit_due(Pattern *self)
{
	attempt_rows_if(self->plan->can_fail || self->plan->skip >= SKIP_TO_FIRST, self->ndue,
					measure_row, measure_failed, self);
	self->ndue = 0;
	operator_emit_rest(&self->base, self->output);
	MemoryContextReset(self->results);
}

static void
add_due(Pattern *self, const Match *match, Mapping running, bool first)
{
	self->due[self->ndue++] = (Due){match, running, first};
	if (self->ndue == BATCH_ROWS)
		emit_due(self);
}

static void
add_match(Pattern *self, const Match *match)
{
	const Mapping *mapping = &match->mapping;
	List *parts;

	if (mapping->last == NULL && self->plan->per_match == PER_MATCH_ALL_OMIT_EMPTY)
		return;
	if (mapping->last == NULL || self->plan->per_match == PER_MATCH_ONE || match->stuck)
	{
		add_due(self, match, *mapping, true);
		return;
	}
	parts = mapping_split(mapping, mapping->start);
	for (int i = list_length(parts) - 1; i >= 0; i--)
	{
		const Mapping *part = list_nth(parts, i);

		for (int64 row = part->last->first; row < part->end; row++)
			add_due(self, match, (Mapping){part->last, part->start, row + 1}, row == part->start);
	}
	list_free_deep(parts);
}

/* Compute and emit the output rows of some Matches. */
void
pattern_emit(Pattern *self, List *matches)
{
	ListCell *cell;

	Assert(self->evaluator != NULL && self->step == self->base.dataflow->step);
	foreach(cell, matches)
		add_match(self, lfirst(cell));
	emit_due(self);
}

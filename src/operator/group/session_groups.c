/*
 * session_groups.c
 *	  The groups of the events of each session, and their output.
 *
 * A group's first key names its session.  Its row has the session's bounds, so
 * it is replaced whenever those move.  The row's section follows from its end.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "dataflow/reject.h"
#include "expr/attempt.h"
#include "operator/group/sessions.h"

/* Groups whose rows are being computed */
typedef struct Round
{
	Sessions *self;
	int count;
	Member *members[BATCH_ROWS];
	const Session *sessions[BATCH_ROWS];
	int64 copies[BATCH_ROWS]; /* to show; -1 if the row stays as it is */
	int ncolumns;
	Datum *values;
	bool *nulls;
} Round;

typedef struct Merging
{
	Sessions *self;
	Group *group;
	const Group *other;
} Merging;

static Group *
group_of(const Sessions *self, const StateEntry *entry)
{
	return state_payload(self->groups->state, entry);
}

static Member *
member_of(const Sessions *self, const StateEntry *entry)
{
	return (Member *) ((char *) group_of(self, entry) + self->shape->size);
}

static Datum
id_of(const Sessions *self, const Session *session)
{
	return state_keys(self->sessions->state, session->entry)[0];
}

static void
enlist(const Sessions *self, Session *session, StateEntry *entry)
{
	Member *member = member_of(self, entry);

	if (member->entry == NULL)
		dlist_push_tail(&session->groups, &member->link);
	member->entry = entry;
}

void
session_groups_push(Operator *base, const Batch *batch)
{
	Sessions *self = (Sessions *) base;
	int ncolumns = base->node->input->columns->natts;
	StateEntry *entries[BATCH_ROWS];
	Datum ids[BATCH_ROWS];
	Batch keyed = *batch;

	for (int row = 0; row < batch->nrows; row++)
		ids[row] = id_of(self, (Session *) DatumGetPointer(batch->values[0][row]));
	keyed.values =
		memcpy(palloc(ncolumns * sizeof(Datum *)), batch->values, ncolumns * sizeof(Datum *));
	keyed.values[0] = ids;
	group_add(self->shape, self->groups, &keyed, entries);
	for (int row = 0; row < batch->nrows; row++)
		enlist(self, (Session *) DatumGetPointer(batch->values[0][row]), entries[row]);
}

/* Fill in all of a group's row but its aggregates. */
static void
begin_row(const Sessions *self, const StateEntry *entry, TimestampTz start, TimestampTz end,
		  Datum *values, bool *nulls)
{
	int ncolumns = self->base.node->columns->natts;

	memcpy(values, state_keys(self->groups->state, entry), self->plan->nkeys * sizeof(Datum));
	memcpy(nulls, entry->nulls, self->plan->nkeys * sizeof(bool));
	nulls[0] = true;
	values[ncolumns - 2] = TimestampTzGetDatum(start);
	values[ncolumns - 1] = TimestampTzGetDatum(end);
	nulls[ncolumns - 2] = nulls[ncolumns - 1] = false;
}

static void
emit_row(Sessions *self, const Datum *values, const bool *nulls, int64 copies)
{
	TimestampTz end = DatumGetTimestampTz(values[self->base.node->columns->natts - 1]);

	operator_set_section(&self->base, self->output,
						 self->final ? NO_SECTION
									 : dataflow_section(self->base.dataflow, end, self->gap));
	operator_emit_copies(&self->base, self->output, values, nulls, copies);
}

static void
retract(Sessions *self, Member *member)
{
	const Group *group = group_of(self, member->entry);
	Datum *values;
	bool *nulls;

	if (member->shown == 0)
		return;
	values = palloc(self->base.node->columns->natts * sizeof(Datum));
	nulls = palloc(self->base.node->columns->natts * sizeof(bool));
	begin_row(self, member->entry, member->shown_start, member->shown_end, values, nulls);
	memcpy(values + self->plan->nkeys, group_results(self->shape, group),
		   self->shape->count * sizeof(Datum));
	memcpy(nulls + self->plan->nkeys, group->result_nulls, self->shape->count * sizeof(bool));
	emit_row(self, values, nulls, -member->shown);
	member->shown = 0;
}

static void
compute_row(void *arg, int index)
{
	Round *round = arg;
	const Sessions *self = round->self;
	const Member *member = round->members[index];
	const Session *session = round->sessions[index];
	Group *group = group_of(self, member->entry);
	Datum *results = round->values + index * round->ncolumns + self->plan->nkeys;
	bool *nulls = round->nulls + index * round->ncolumns + self->plan->nkeys;
	int64 copies = self->plan->repeats ? group->rows : group->rows > 0;

	round->copies[index] = 0;
	begin_row(self, member->entry, session->start, session->end, results - self->plan->nkeys,
			  nulls - self->plan->nkeys);
	if (copies == 0)
		return;
	group_compute(self->shape, group, self->groups->context, results, nulls);
	round->copies[index] = copies == member->shown && member->shown_start == session->start &&
								   member->shown_end == session->end &&
								   group_has_results(self->shape, group, results, nulls)
							   ? -1
							   : copies;
}

static void
group_failed(void *arg, int index, const ErrorData *error)
{
	Round *round = arg;
	const Sessions *self = round->self;
	bool *nulls = round->nulls + index * round->ncolumns;

	memset(nulls + self->plan->nkeys, true, self->shape->count);
	reject_group(self->base.dataflow, self->base.node->columns,
				 round->values + index * round->ncolumns, nulls, error);
}

static void
emit_round(Round *round)
{
	Sessions *self = round->self;

	attempt_rows_if(self->shape->result_can_fail, round->count, compute_row, group_failed, round);
	for (int i = 0; i < round->count; i++)
		if (round->copies[i] >= 0)
			retract(self, round->members[i]);
	operator_emit_rest(&self->base, self->output);
	for (int i = 0; i < round->count; i++)
		if (round->copies[i] > 0)
			emit_row(self, round->values + i * round->ncolumns, round->nulls + i * round->ncolumns,
					 round->copies[i]);
	operator_emit_rest(&self->base, self->output);

	for (int i = 0; i < round->count && !self->final; i++)
	{
		Member *member = round->members[i];
		Group *group = group_of(self, member->entry);
		int first = i * round->ncolumns + self->plan->nkeys;

		if (round->copies[i] <= 0)
			continue;
		group_forget_results(self->shape, group);
		group_keep_results(self->shape, group, round->values + first, round->nulls + first,
						   self->groups->context);
		member->shown = round->copies[i];
		member->shown_start = round->sessions[i]->start;
		member->shown_end = round->sessions[i]->end;
	}
	round->count = 0;
}

static int
by_end(const ListCell *left, const ListCell *right)
{
	const Session *a = lfirst(left);
	const Session *b = lfirst(right);

	return a->end != b->end ? (a->end > b->end) - (a->end < b->end)
							: (a->start > b->start) - (a->start < b->start);
}

/* Bring the rows of some sessions up to date. */
void
session_groups_emit(Sessions *self, List *sessions)
{
	MemoryContext garbage;
	MemoryContext caller;
	Round *round;
	dlist_iter each;
	ListCell *cell;

	if (sessions == NIL)
		return;
	round = palloc(sizeof(Round));
	round->self = self;
	round->count = 0;
	round->ncolumns = self->base.node->columns->natts;
	round->values = palloc(BATCH_ROWS * round->ncolumns * sizeof(Datum));
	round->nulls = palloc(BATCH_ROWS * round->ncolumns * sizeof(bool));
	garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream sessions", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(garbage);

	list_sort(sessions, by_end);
	foreach(cell, sessions)
		dlist_foreach(each, &((Session *) lfirst(cell))->groups)
		{
			round->sessions[round->count] = lfirst(cell);
			round->members[round->count++] = dlist_container(Member, link, each.cur);
			if (round->count < BATCH_ROWS)
				continue;
			emit_round(round);
			MemoryContextReset(garbage);
		}
	emit_round(round);
	MemoryContextSwitchTo(caller);
}

/* Forget a session's groups, without retracting their rows. */
void
session_groups_drop(Sessions *self, Session *session)
{
	while (!dlist_is_empty(&session->groups))
		state_remove(self->groups,
					 dlist_container(Member, link, dlist_pop_head_node(&session->groups))->entry);
}

static void
merge_group(void *arg, int unused)
{
	const Merging *merging = arg;

	group_merge(merging->self->shape, merging->group, merging->other,
				merging->self->groups->context);
}

static void
merge_failed(void *arg, int unused, const ErrorData *error)
{
	((Merging *) arg)->group->lost = true;
}

/* Move the groups of a later session into this one's. */
void
session_groups_merge(Sessions *self, Session *session, Session *other)
{
	Datum *keys = palloc(self->plan->nkeys * sizeof(Datum));
	dlist_iter each;

	dlist_foreach(each, &other->groups)
	{
		Member *member = dlist_container(Member, link, each.cur);
		StateEntry *entry;

		retract(self, member);
		memcpy(keys, state_keys(self->groups->state, member->entry),
			   self->plan->nkeys * sizeof(Datum));
		keys[0] = id_of(self, session);
		enlist(self, session, entry = state_touch_row(self->groups, keys, member->entry->nulls));
		attempt_rows_if(self->shape->add_can_fail, 1, merge_group, merge_failed,
						&(Merging){self, group_of(self, entry), group_of(self, member->entry)});
	}
	operator_emit_rest(&self->base, self->output);
	session_groups_drop(self, other);
}

/* Load the groups, and put each in its session's list. */
void
session_groups_load(Sessions *self)
{
	TupleDesc keys =
		key_select_columns(self->base.node->columns, bms_add_range(NULL, 0, self->plan->nkeys - 1));
	StateEntry *entry;
	StateScan scan;
	State *groups;

	Assert(self->sessions != NULL);
	self->shape = group_shape(&self->base);
	groups =
		state_create(keys, self->plan->repeats ? MATCH_IDENTICAL : MATCH_EQUAL,
					 self->shape->size + (int) sizeof(Member), &group_methods, self->shape, false);
	operator_make_durable(&self->base, groups, PART_GROUPS);
	self->groups = state_table(groups, NO_SECTION, true);
	for (scan = (StateScan){self->groups}; (entry = state_scan_next(&scan)) != NULL;)
	{
		const StateEntry *session =
			state_find(self->sessions, state_keys(groups, entry), entry->nulls);

		if (session == NULL)
			bytes_corrupt();
		enlist(self, state_payload(self->sessions->state, session), entry);
	}
}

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
	StateEntry *groups[BATCH_ROWS];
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
	Group *other;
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

/* Put a group that has been touched among its partition's members, unless it is there. */
void
session_groups_enlist(Sessions *self, SessionList *list, StateEntry *group)
{
	const Datum *keys = state_keys(self->groups->state, group);
	int64 id = DatumGetInt64(keys[0]);

	if (member_of(self, group)->listed)
		return;
	member_of(self, group)->listed = true;
	rows_insert(
		&list->members, rows_search(&list->members, id + 1),
		held_create(self->member_shape, keys + 1, group->nulls + 1, id, self->partitions->context),
		self->member_shape, self->partitions);
}

/* Touch the group that a member names in a session, which need not be its own. */
static StateEntry *
touch_group(const Sessions *self, const Held *member, int64 id)
{
	int ncolumns = self->member_shape->ncolumns;
	HeldShape *keys = self->key_shape;

	keys->values[0] = Int64GetDatum(id);
	memcpy(keys->values + 1, member->values, ncolumns * sizeof(Datum));
	memcpy(keys->nulls + 1, held_nulls(self->member_shape, member), ncolumns * sizeof(bool));
	return state_touch_row(self->groups, keys->values, keys->nulls);
}

/* The member at an index, if that is one of a session's; or NULL */
static const Held *
member_at(const SessionList *list, int64 index, int64 id)
{
	const Held *member = index < rows_count(&list->members) ? rows_at(&list->members, index) : NULL;

	return member != NULL && member->time == id ? member : NULL;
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
		ids[row] = Int64GetDatum(
			((const SessionRef *) DatumGetPointer(batch->values[0][row]))->session.id);
	keyed.values =
		memcpy(palloc(ncolumns * sizeof(Datum *)), batch->values, ncolumns * sizeof(Datum *));
	keyed.values[0] = ids;
	group_add(self->shape, self->groups, &keyed, entries);
	for (int row = 0; row < batch->nrows; row++)
		session_groups_enlist(self,
							  ((const SessionRef *) DatumGetPointer(batch->values[0][row]))->list,
							  entries[row]);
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
retract(Sessions *self, const StateEntry *entry)
{
	const Group *group = group_of(self, entry);
	Member *member = member_of(self, entry);
	Datum *values;
	bool *nulls;

	if (member->shown == 0)
		return;
	values = palloc(self->base.node->columns->natts * sizeof(Datum));
	nulls = palloc(self->base.node->columns->natts * sizeof(bool));
	begin_row(self, entry, member->shown_start, member->shown_end, values, nulls);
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
	const StateEntry *entry = round->groups[index];
	const Member *member = member_of(self, entry);
	const Session *session = round->sessions[index];
	Group *group = group_of(self, entry);
	Datum *results = round->values + index * round->ncolumns + self->plan->nkeys;
	bool *nulls = round->nulls + index * round->ncolumns + self->plan->nkeys;
	int64 copies = self->plan->repeats ? group->rows : group->rows > 0;

	round->copies[index] = 0;
	begin_row(self, entry, session->start, session->end, results - self->plan->nkeys,
			  nulls - self->plan->nkeys);
	if (copies == 0)
		return;
	group_compute(self->shape, group, results, nulls);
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
			retract(self, round->groups[i]);
	operator_emit_rest(&self->base, self->output);
	for (int i = 0; i < round->count; i++)
		if (round->copies[i] > 0)
			emit_row(self, round->values + i * round->ncolumns, round->nulls + i * round->ncolumns,
					 round->copies[i]);
	operator_emit_rest(&self->base, self->output);

	for (int i = 0; i < round->count && !self->final; i++)
	{
		Member *member = member_of(self, round->groups[i]);
		Group *group = group_of(self, round->groups[i]);
		int first = i * round->ncolumns + self->plan->nkeys;

		group->stale = false;
		if (round->copies[i] >= 0)
			group_forget_results(self->shape, group);
		if (round->copies[i] <= 0)
			continue;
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
	const Session *a = &((const SessionRef *) lfirst(left))->session;
	const Session *b = &((const SessionRef *) lfirst(right))->session;

	return a->end != b->end ? (a->end > b->end) - (a->end < b->end)
							: (a->start > b->start) - (a->start < b->start);
}

/* Bring the rows of some sessions up to date, given their SessionRefs. */
void
session_groups_emit(Sessions *self, List *sessions)
{
	MemoryContext garbage;
	MemoryContext caller;
	Round *round;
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
	{
		const SessionRef *ref = lfirst(cell);
		int64 id = ref->session.id;
		const Held *member;

		for (int64 i = rows_search(&ref->list->members, id);
			 (member = member_at(ref->list, i, id)) != NULL; i++)
		{
			round->sessions[round->count] = &ref->session;
			round->groups[round->count] = touch_group(self, member, id);
			group_restore(self->shape, group_of(self, round->groups[round->count++]),
						  self->groups->context);
			if (round->count < BATCH_ROWS)
				continue;
			emit_round(round);
			MemoryContextReset(garbage);
		}
	}
	emit_round(round);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(garbage);
}

/* Forget a session's groups, without retracting their rows. */
void
session_groups_drop(Sessions *self, SessionList *list, int64 id)
{
	int64 first = rows_search(&list->members, id);
	const Held *member;

	while ((member = member_at(list, first, id)) != NULL)
	{
		state_remove(self->groups, touch_group(self, member, id));
		pfree(rows_take(&list->members, first));
	}
}

static void
merge_group(void *arg, int unused)
{
	const Merging *merging = arg;

	group_absorb(merging->self->shape, merging->group, merging->other, merging->self->groups);
}

static void
merge_failed(void *arg, int unused, const ErrorData *error)
{
	((Merging *) arg)->group->lost = true;
}

/* Move the groups of a later session into those of another of its list. */
void
session_groups_merge(Sessions *self, SessionList *list, int64 id, int64 later)
{
	const Held *member;

	for (int64 i = 0;
		 (member = member_at(list, rows_search(&list->members, later) + i, later)) != NULL; i++)
	{
		StateEntry *other = touch_group(self, member, later);
		StateEntry *entry = touch_group(self, member, id);

		group_restore(self->shape, group_of(self, other), self->groups->context);
		group_restore(self->shape, group_of(self, entry), self->groups->context);
		retract(self, other);
		session_groups_enlist(self, list, entry);
		attempt_rows_if(self->shape->add_can_fail, 1, merge_group, merge_failed,
						&(Merging){self, group_of(self, entry), group_of(self, other)});
	}
	operator_emit_rest(&self->base, self->output);
	session_groups_drop(self, list, later);
}

/* Count no group's row as emitted. */
void
session_groups_forget_rows(Sessions *self)
{
	StateCursor cursor;

	for (state_open_scan(&cursor, self->groups->state, TIME_MIN, NO_SECTION);
		 operator_next(&self->base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			state_touch_entry(cursor.table, cursor.entries[i]);
			group_forget_results(self->shape, group_of(self, cursor.entries[i]));
			member_of(self, cursor.entries[i])->shown = 0;
		}
}

static void
release_group(void *owner, void *payload)
{
	group_methods.release(((Sessions *) owner)->shape, payload);
}

static void
encode_group(void *owner, void *payload, StringInfo out)
{
	const Sessions *self = owner;
	const Member *member = member_of(self, state_entry_of(self->groups->state, payload));

	group_methods.encode(self->shape, payload, out);
	bytes_put_uint(out, (uint64) member->shown << 1 | member->listed);
	if (member->shown == 0)
		return;
	bytes_put_int(out, member->shown_start);
	bytes_put_int(out, member->shown_end - member->shown_start);
}

static void
decode_group(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	const Sessions *self = owner;
	Member *member = member_of(self, state_entry_of(table->state, payload));
	uint64 header;

	group_methods.decode(self->shape, payload, in, table);
	header = bytes_get_uint(in);
	member->listed = header & 1;
	if ((member->shown = (int64) (header >> 1)) == 0)
		return;
	member->shown_start = bytes_get_int(in);
	member->shown_end = member->shown_start + bytes_get_int(in);
}

void
session_groups_create(Sessions *self)
{
	static const PayloadMethods methods = {release_group, encode_group, decode_group};
	TupleDesc columns = self->base.node->columns;
	TupleDesc keys = key_select_columns(columns, bms_add_range(NULL, 0, self->plan->nkeys - 1));
	State *groups;

	self->shape = group_shape(&self->base);
	self->key_shape = held_shape(keys);
	self->member_shape =
		held_shape(key_select_columns(columns, bms_add_range(NULL, 1, self->plan->nkeys - 1)));
	groups = state_create(keys, self->plan->repeats ? MATCH_IDENTICAL : MATCH_EQUAL,
						  self->shape->size + (int) sizeof(Member), &methods, self, false);
	operator_keep(&self->base, groups, PART_GROUPS, NO_INPUT);
	self->groups = state_table(groups, NO_SECTION, true);
}

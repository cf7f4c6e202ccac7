/*
 * sessions.c
 *	  Finding each event's session, and closing sessions as the clock passes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "dataflow/stretches.h"
#include "operator/group/sessions.h"
#include "state/timer.h"

/* In its list a session has its start as its time, its id as its note, and these columns. */
enum
{
	SESSION_LENGTH,
	SESSION_CLOSED,
	SESSION_CHANGED
};

static Session
session_at(const SessionList *list, int64 index)
{
	const Held *row = rows_at(&list->sessions, index);

	return (Session){row->note, row->time, row->time + DatumGetInt64(row->values[SESSION_LENGTH]),
					 DatumGetBool(row->values[SESSION_CLOSED]),
					 DatumGetBool(row->values[SESSION_CHANGED])};
}

/* Write a session to its row, and note any change in the list. */
static void
write_session(SessionList *list, Held *row, Session session)
{
	Assert(row->time == session.start);
	row->note = session.id;
	row->values[SESSION_LENGTH] = Int64GetDatum(session.end - session.start);
	row->values[SESSION_CLOSED] = BoolGetDatum(session.closed);
	row->values[SESSION_CHANGED] = BoolGetDatum(session.changed);
	if (session.changed)
		list->changed_from =
			list->has_changes ? Min(list->changed_from, session.start) : session.start;
	list->has_changes |= session.changed;
}

static void
update_session(SessionList *list, int64 index, Session session)
{
	write_session(list, rows_touch(&list->sessions, index), session);
}

static TimestampTz
closing_time(const Sessions *self, Session session)
{
	return session.end + self->base.dataflow->plan->view->options.grace;
}

/* The index of the first session that starts after a time */
static int64
find_later(const SessionList *list, TimestampTz time)
{
	int64 count = rows_count(&list->sessions);

	return count == 0 || rows_last(&list->sessions)->time <= time
			   ? count
			   : rows_search(&list->sessions, time + 1);
}

/* Add a session to a list whose entry has been touched. */
void
sessions_insert(Sessions *self, SessionList *list, Session session)
{
	HeldShape *shape = self->session_shape;
	Held *row =
		held_create(shape, shape->values, shape->nulls, session.start, self->partitions->context);
	State *state = self->partitions->state;

	write_session(list, row, session);
	rows_insert(&list->sessions, find_later(list, session.start), row, shape, self->partitions);
	timer_set(state, state_entry_of(state, list),
			  self->stretches != NULL ? stretches_first_visit(self->stretches)
									  : closing_time(self, session));
}

static TimestampTz
section_of(const Sessions *self, TimestampTz end)
{
	return dataflow_section(self->base.dataflow, end, self->gap);
}

/*
 * A rebuild computes whole the sessions that reach past its seal, and its filter drops the others.
 */
static TimestampTz
expired_through(const Sessions *self)
{
	const Dataflow *dataflow = self->base.dataflow;

	return self->stretches != NULL && dataflow->refilling
			   ? TIME_MIN
			   : dataflow_expired(dataflow, dataflow->clock);
}

static bool
is_closed(const Sessions *self, Session session)
{
	if (session.closed || self->stretches == NULL)
		return session.closed;
	return session.end <= expired_through(self) ||
		   (session.end < stretches_last_freed(self->stretches) &&
			stretches_has_freed(self->stretches, section_of(self, session.end),
								section_of(self, session.end)));
}

/*
 * Might an event have joined a session that is no longer known?  "within" is one that it does join.
 */
static bool
may_join_forgotten(const Sessions *self, Session event, const Session *within)
{
	const Dataflow *dataflow = self->base.dataflow;

	if (within == NULL && event.end <= expired_through(self))
		return true;
	if (self->stretches == NULL || (within != NULL && event.end <= within->end))
		return false;
	return (within == NULL && event.start < dataflow->sealed && !dataflow->refilling) ||
		   (event.start < stretches_last_freed(self->stretches) &&
			stretches_has_freed(self->stretches, section_of(self, event.start),
								section_of(self, event.end + self->gap)));
}

static void
touch_stretch(const Sessions *self, TimestampTz end)
{
	TimestampTz section = section_of(self, end);

	stretches_touch(self->stretches,
					section - dataflow_section_length(self->base.dataflow, self->gap), section);
}

/*
 * Put an event in its session, and set *id.  Returns false if the event is late, or would merge two
 * sessions and may not.
 */
static bool
assign(Sessions *self, SessionList *list, Position at, bool may_merge, int64 *id)
{
	int64 next = find_later(list, at.time);
	Session event = {at.ordinal, at.time, at.time + self->gap, .changed = true};
	Session session = next > 0 ? session_at(list, next - 1) : event;
	Session later = next < rows_count(&list->sessions) ? session_at(list, next) : event;
	bool joins = next > 0 && at.time < session.end;
	bool joins_later = next < rows_count(&list->sessions) && event.end > later.start;

	if ((joins_later && is_closed(self, later)) || (joins && is_closed(self, session)) ||
		may_join_forgotten(self, event, joins ? &session : NULL))
		return false;
	if (joins && joins_later && !may_merge)
		return false;
	if (self->stretches != NULL)
		touch_stretch(self, event.end);
	if (joins_later)
	{
		pfree(rows_take(&list->sessions, next));
		event.id = later.id;
		event.end = Max(event.end, later.end);
	}
	if (joins && joins_later)
		session_groups_merge(self, list, session.id, later.id);
	if (joins)
		event = (Session){session.id, session.start, Max(session.end, event.end), .changed = true};
	if (self->stretches != NULL && event.end != at.time + self->gap)
		touch_stretch(self, event.end);
	if (joins)
		update_session(list, next - 1, event);
	else
		sessions_insert(self, list, event);
	*id = event.id;
	return true;
}

/*
 * Set "assigned" to a pointer to a SessionRef for the first events of a batch, and return how many
 * they are, or 0 if the first is late.  Those last until sessions_release().
 *
 * An event that merges two sessions must be the first, since an earlier one could point to the
 * session that goes.  Only a straggler can merge two, or be late.
 */
int
sessions_assign(Operator *base, const Batch *events, Datum *assigned)
{
	Sessions *self = (Sessions *) base;
	State *state = self->partitions->state;
	StateEntry *entries[BATCH_ROWS];
	int count = 0;

	base->user.busy++;
	state_touch_columns(self->partitions, events->values, events->nulls,
						base->node->window->partition, events->nrows, entries);
	for (; count < events->nrows; count++)
	{
		SessionRef *ref = &self->assigned[count];

		ref->list = state_payload(state, entries[count]);
		assigned[count] = PointerGetDatum(ref);
		if (!assign(self, ref->list, events->events[count]->at, count == 0, &ref->session.id))
			break;
	}
	for (int row = count; row < events->nrows; row++)
		if ((entries[row]->flags & ENTRY_LIVE) &&
			rows_count(&((SessionList *) state_payload(state, entries[row]))->sessions) == 0)
			state_remove(self->partitions, entries[row]);
	return count;
}

/* The events that were last assigned have been pushed. */
void
sessions_release(Operator *base)
{
	operator_make_room(base);
	base->user.busy--;
}

static List *
add_ref(List *refs, SessionList *list, Session session)
{
	SessionRef *ref = palloc(sizeof(SessionRef));

	*ref = (SessionRef){list, session};
	return lappend(refs, ref);
}

/* Add a list's changed sessions to some SessionRefs, and count them as emitted. */
static List *
take_changed(List *refs, SessionList *list)
{
	for (int64 i = rows_search(&list->sessions, list->changed_from);
		 list->has_changes && i < rows_count(&list->sessions); i++)
	{
		Session session = session_at(list, i);

		if (!session.changed)
			continue;
		session.changed = false;
		update_session(list, i, session);
		refs = add_ref(refs, list, session);
	}
	list->has_changes = false;
	return refs;
}

static void
sessions_flush(Operator *base)
{
	Sessions *self = (Sessions *) base;
	State *state = self->partitions->state;
	StateCursor cursor;

	if (!state_has_changes(state))
		return;
	for (state_open_changes(&cursor, state, NO_SECTION); operator_next(base, &cursor);)
	{
		List *refs = NIL;

		for (int i = 0; i < cursor.count; i++)
			refs = take_changed(refs, state_payload(state, cursor.entries[i]));
		session_groups_emit(self, refs);
	}
}

/* Add the sessions of a list that are to close by a time to some SessionRefs. */
static List *
find_closing(const Sessions *self, List *refs, SessionList *list, TimestampTz now)
{
	for (int64 i = 0;
		 i < rows_count(&list->sessions) && closing_time(self, session_at(list, i)) <= now; i++)
		if (!session_at(list, i).closed)
			refs = add_ref(refs, list, session_at(list, i));
	return refs;
}

/* Close those sessions, remove the ones that have been closed for a gap, and set the timer. */
static void
close_sessions(Sessions *self, StateEntry *entry, TimestampTz now)
{
	State *state = self->partitions->state;
	SessionList *list = state_payload(state, entry);

	for (int64 i = 0; i < rows_count(&list->sessions);)
	{
		Session session = session_at(list, i);
		TimestampTz time = closing_time(self, session);

		if (time > now && !session.closed)
		{
			timer_set(state, entry, time);
			break;
		}
		if (!session.closed)
			session_groups_drop(self, list, session.id);
		if (time + self->gap <= now)
		{
			pfree(rows_take(&list->sessions, i));
			continue;
		}
		update_session(list, i++,
					   (Session){session.id, session.start, session.end, .closed = true});
		timer_set(state, entry, time + self->gap);
	}
	if (rows_count(&list->sessions) == 0)
		state_remove(self->partitions, entry);
}

static TimestampTz
oldest_section(const Sessions *self, TimestampTz clock)
{
	TimestampTz expired = dataflow_expired(self->base.dataflow, clock);

	return expired != TIME_MIN ? section_of(self, expired) : TIME_MIN;
}

static void
sessions_tick(Operator *base, TimestampTz now)
{
	Sessions *self = (Sessions *) base;
	State *state = self->partitions->state;
	StateCursor cursor;

	for (timers_open(&cursor, state, now); self->stretches == NULL && operator_next(base, &cursor);)
	{
		List *closing = NIL;

		for (int i = 0; i < cursor.count; i++)
			closing = find_closing(self, closing, state_payload(state, cursor.entries[i]), now);
		session_groups_emit(self, closing);
		for (int i = 0; i < cursor.count; i++)
			close_sessions(self, cursor.entries[i], now);
	}

	/*
	 * A session that has grown may still show its old row, in a section that is about to
	 * expire.  Replace the row now, while the operators above can still retract it.
	 */
	if (!self->final && oldest_section(self, now) != oldest_section(self, base->dataflow->clock))
		sessions_flush(base);
	operator_advance(base, (Watermark){now, dataflow_expired(base->dataflow, now)});
}

static TimestampTz
sessions_due(Operator *base)
{
	return timers_next(((Sessions *) base)->partitions->state);
}

/*
 * Close the sessions whose stretches are freed, and remove those that no straggler can come near.
 */
static void
free_sessions(Sessions *self, SessionList *list)
{
	for (int64 i = 0; i < rows_count(&list->sessions); i++)
	{
		Session session = session_at(list, i);

		if (!session.closed && session.end >= stretches_last_freed(self->stretches))
			return;
		if (!is_closed(self, session))
			continue;
		if (!session.closed)
			session_groups_drop(self, list, session.id);
		if (stretches_has_kept(self->stretches, section_of(self, session.start + self->gap),
							   section_of(self, session.end)))
			update_session(list, i,
						   (Session){session.id, session.start, session.end, .closed = true});
		else
			pfree(rows_take(&list->sessions, i--));
	}
}

static void
sessions_wall_tick(Operator *base, TimestampTz now)
{
	Sessions *self = (Sessions *) base;
	State *state = self->partitions->state;
	StateCursor cursor;

	stretches_sweep(self->stretches, now);
	if (timers_next(state) > now)
		return;
	sessions_flush(base);
	for (timers_open(&cursor, state, now); operator_next(base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			SessionList *list = state_payload(state, cursor.entries[i]);

			free_sessions(self, list);
			if (rows_count(&list->sessions) == 0)
				state_remove(self->partitions, cursor.entries[i]);
			else
				timer_set(state, cursor.entries[i], stretches_next_visit(self->stretches, now));
		}
	sessions_flush(base);
}

static TimestampTz
sessions_wall_due(Operator *base)
{
	return stretches_due(((Sessions *) base)->stretches, ((Sessions *) base)->partitions->state);
}

/* Have the next flush emit every open session as if it were new. */
static void
sessions_replay(Operator *base)
{
	Sessions *self = (Sessions *) base;
	State *state = self->partitions->state;
	StateCursor cursor;

	if (self->final)
		return;
	session_groups_forget_rows(self);
	for (state_open_scan(&cursor, state, TIME_MIN, NO_SECTION); operator_next(base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			SessionList *list = state_payload(state, cursor.entries[i]);

			state_touch_entry(cursor.table, cursor.entries[i]);
			for (int64 index = 0; index < rows_count(&list->sessions); index++)
			{
				Session session = session_at(list, index);

				session.changed = !is_closed(self, session);
				update_session(list, index, session);
			}
		}
}

/* A row that stands for one event is emitted anew whenever its session's bounds move. */
static void
sessions_mask_reject(const Operator *base, bool *nulls)
{
	const Sessions *self = (const Sessions *) base;
	int ncolumns = base->node->columns->natts;

	if (!self->final && self->plan->repeats)
		nulls[ncolumns - 2] = nulls[ncolumns - 1] = true;
}

static void
encode_list(void *owner, void *payload, StringInfo out)
{
	const Sessions *self = owner;
	SessionList *list = payload;

	rows_encode(&list->sessions, self->session_shape, out);
	rows_encode(&list->members, self->member_shape, out);
	if (list->has_changes && !self->final)
		bytes_put_int(out, list->changed_from);
	rows_unload_before(&list->sessions, rows_count(&list->sessions) - 1);
	rows_unload_before(&list->members, rows_count(&list->members) - 1);
}

static void
decode_list(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	const Sessions *self = owner;
	SessionList *list = payload;

	rows_decode(&list->sessions, self->session_shape, in, table);
	rows_decode(&list->members, self->member_shape, in, table);
	if ((list->has_changes = !bytes_done(in)))
		list->changed_from = bytes_get_int(in);
}

Operator *
sessions_create(Dataflow *dataflow, const PlanNode *node)
{
	static const OperatorMethods methods = {.push = session_groups_push,
											.flush = sessions_flush,
											.tick = sessions_tick,
											.due = sessions_due,
											.replay = sessions_replay,
											.mask_reject = sessions_mask_reject};
	static const OperatorMethods with_stretches = {.push = session_groups_push,
												   .flush = sessions_flush,
												   .tick = sessions_tick,
												   .wall_tick = sessions_wall_tick,
												   .wall_due = sessions_wall_due,
												   .replay = sessions_replay,
												   .mask_reject = sessions_mask_reject};
	static const PayloadMethods list_methods = {.encode = encode_list, .decode = decode_list};
	Sessions *self = (Sessions *) operator_create(
		dataflow, node, dataflow->plan->keeps_closed ? &with_stretches : &methods,
		sizeof(Sessions));
	State *partitions;

	self->plan = (const AggregateNode *) node;
	self->gap = node->window->size;
	self->final = node->retraction == RETRACT_NEVER;
	self->session_shape = held_shape(
		key_add_column(key_add_column(state_bigint_key(), "closed", BOOLOID), "changed", BOOLOID));
	self->output = batch_create_full(node->columns->natts);
	partitions =
		state_create(key_select_columns(node->window->node.columns, node->window->partition),
					 MATCH_EQUAL, sizeof(SessionList), &list_methods, self, !self->final);
	timers_create(partitions);
	operator_keep(&self->base, partitions, PART_PARTITIONS, NO_INPUT);
	self->partitions = state_table(partitions, NO_SECTION, true);
	session_groups_create(self);
	if (dataflow->plan->keeps_closed)
	{
		self->stretches = stretches_create(&self->base, plan_keep_time(node));
		partitions->cools_in = self->groups->state->cools_in = self->gap + USECS_PER_MINUTE;
	}
	return &self->base;
}

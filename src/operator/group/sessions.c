/*
 * sessions.c
 *	  Finding each event's session, and closing sessions as the clock passes.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "operator/group/sessions.h"

#define PART_SESSIONS 1

static dlist_head *
list_of(const Sessions *self, const StateEntry *partition)
{
	dlist_head *list = state_payload(self->partitions->state, partition);

	if (list->head.next == NULL)
		dlist_init(list);
	return list;
}

static Session *
session_at(const dlist_head *list, dlist_node *link)
{
	return link != &list->head ? dlist_container(Session, link, link) : NULL;
}

/* The last of a partition's sessions that starts by a time, or the head of its list */
static dlist_node *
find_place(dlist_head *list, TimestampTz time)
{
	dlist_node *place = list->head.prev;

	while (place != &list->head && session_at(list, place)->start > time)
		place = place->prev;
	return place;
}

static TimestampTz
deadline_of(const Sessions *self, const Session *session)
{
	return session->end + self->base.dataflow->plan->view->options.grace +
		   (session->closed ? self->gap : 0);
}

static void
place_session(Sessions *self, StateEntry *entry, dlist_node *after)
{
	Session *session = state_payload(self->sessions->state, entry);

	session->entry = entry;
	dlist_init(&session->groups);
	dlist_insert_after(after, &session->link);
	timer_set(self->timers, &session->timer, entry, deadline_of(self, session));
}

static void
remove_if_empty(Sessions *self, StateEntry *partition)
{
	if (dlist_is_empty(list_of(self, partition)))
		state_remove(self->partitions, partition);
}

static void
remove_session(Sessions *self, Session *session)
{
	dlist_delete(&session->link);
	remove_if_empty(self, session->partition);
	timer_cancel(self->timers, &session->timer);
	state_remove(self->sessions, session->entry);
}

/* The event's session, or NULL if it is late */
static Session *
assign(Sessions *self, StateEntry *partition, Position at)
{
	dlist_head *list = list_of(self, partition);
	dlist_node *place = find_place(list, at.time);
	Session *session = session_at(list, place);
	Session *later = session_at(list, place->next);
	TimestampTz end = at.time + self->gap;

	if (session != NULL && at.time >= session->end)
		session = NULL;
	if (later != NULL && end <= later->start)
		later = NULL;
	if ((later != NULL && later->closed) ||
		(session != NULL
			 ? session->closed
			 : end <= dataflow_expired(self->base.dataflow, self->base.dataflow->clock)))
		return NULL;

	if (session == NULL && later == NULL)
	{
		StateEntry *entry = state_touch_bigint(self->sessions, at.ordinal);

		session = state_payload(self->sessions->state, entry);
		*session = (Session){.partition = partition, .start = at.time, .end = end};
		place_session(self, entry, place);
		return session;
	}
	if (session == NULL)
		(session = later)->start = at.time;
	else if (later != NULL)
	{
		session->end = later->end;
		session_groups_merge(self, session, later);
		remove_session(self, later);
	}
	session->end = Max(session->end, end);
	state_touch_entry(self->sessions, session->entry);
	return session;
}

/*
 * Set "assigned" to a pointer to each event's Session.  Returns false if an event is late.
 * Only a straggler can be, and session.c passes those one at a time.
 */
bool
sessions_assign(Operator *base, const Batch *events, Datum *assigned)
{
	Sessions *self = (Sessions *) base;
	StateEntry *partitions[BATCH_ROWS];

	state_touch_columns(self->partitions, events->values, events->nulls,
						base->node->window->partition, events->nrows, partitions);
	for (int row = 0; row < events->nrows; row++)
		if ((assigned[row] =
				 PointerGetDatum(assign(self, partitions[row], events->events[row]->at))) == 0)
		{
			remove_if_empty(self, partitions[row]);
			return false;
		}
	return true;
}

static void
sessions_flush(Operator *base)
{
	Sessions *self = (Sessions *) base;
	const EntryList *changed = &self->sessions->changed;
	List *sessions = NIL;

	for (int64 i = 0; i < changed->count; i++)
		if (changed->items[i]->flags & ENTRY_LIVE)
			sessions = lappend(sessions, state_payload(self->sessions->state, changed->items[i]));
	session_groups_emit(self, sessions);
	state_clear_changes(self->sessions);
}

static TimestampTz
oldest_section(const Sessions *self, TimestampTz clock)
{
	return dataflow_section(self->base.dataflow, dataflow_expired(self->base.dataflow, clock),
							self->gap);
}

static void
sessions_tick(Operator *base, TimestampTz now)
{
	Sessions *self = (Sessions *) base;
	List *closing = NIL;
	StateEntry *entry;
	ListCell *cell;

	while ((entry = timers_fire(self->timers, now)) != NULL)
	{
		Session *session = state_payload(self->sessions->state, entry);

		if (deadline_of(self, session) > now)
			timer_set(self->timers, &session->timer, entry, deadline_of(self, session));
		else if (session->closed)
			remove_session(self, session);
		else
			closing = lappend(closing, session);
	}

	session_groups_emit(self, closing);
	foreach(cell, closing)
	{
		Session *session = lfirst(cell);

		session_groups_drop(self, session);
		session->closed = true;
		state_touch_entry(self->sessions, session->entry);

		if (deadline_of(self, session) <= now)
			remove_session(self, session);
		else
			timer_set(self->timers, &session->timer, session->entry, deadline_of(self, session));
	}

	/*
	 * A session that has grown may still show its old row, in a section that is about to
	 * expire.  Replace the row now, while the operators above can still retract it.
	 */
	if (!self->final && oldest_section(self, now) != oldest_section(self, base->dataflow->clock))
		sessions_flush(base);
	operator_advance(base, now);
}

static TimestampTz
sessions_due(Operator *base)
{
	return timers_next(((Sessions *) base)->timers);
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
encode_session(void *owner, const void *payload, StringInfo out)
{
	const Sessions *self = owner;
	const Session *session = payload;

	row_encode(self->partition_codec, state_keys(self->partitions->state, session->partition),
			   session->partition->nulls, out);
	bytes_put_int(out, session->start);
	bytes_put_uint(out, (uint64) (session->end - session->start) << 1 | session->closed);
}

static void
decode_session(void *owner, void *payload, ByteReader *in, MemoryContext context)
{
	Sessions *self = owner;
	Session *session = payload;
	Datum *values = palloc(self->partition_codec->ncolumns * sizeof(Datum));
	bool *nulls = palloc(self->partition_codec->ncolumns * sizeof(bool));
	uint64 length;

	row_decode(self->partition_codec, in, values, nulls);
	session->partition = state_touch_row(self->partitions, values, nulls);
	session->start = bytes_get_int(in);
	length = bytes_get_uint(in);
	session->end = session->start + (int64) (length >> 1);
	session->closed = length & 1;
}

static void
load_sessions(Sessions *self)
{
	static const PayloadMethods methods = {.encode = encode_session, .decode = decode_session};
	State *sessions = state_create(state_bigint_key(), MATCH_IDENTICAL, sizeof(Session), &methods,
								   self, !self->final);
	StateEntry *entry;
	StateScan scan;

	operator_make_durable(&self->base, sessions, PART_SESSIONS);
	self->sessions = state_table(sessions, NO_SECTION, true);
	for (scan = (StateScan){self->sessions}; (entry = state_scan_next(&scan)) != NULL;)
	{
		const Session *session = state_payload(sessions, entry);

		place_session(self, entry, find_place(list_of(self, session->partition), session->start));
	}
	for (scan = (StateScan){self->partitions}; (entry = state_scan_next(&scan)) != NULL;)
		remove_if_empty(self, entry);
}

static const OperatorMethods sessions_methods = {.push = session_groups_push,
												 .flush = sessions_flush,
												 .tick = sessions_tick,
												 .due = sessions_due,
												 .mask_reject = sessions_mask_reject};

Operator *
sessions_create(Dataflow *dataflow, const PlanNode *node)
{
	Sessions *self =
		(Sessions *) operator_create(dataflow, node, &sessions_methods, sizeof(Sessions));
	TupleDesc partition = key_select_columns(node->window->node.columns, node->window->partition);

	self->plan = (const AggregateNode *) node;
	self->gap = node->window->size;
	self->final = node->retraction == RETRACT_NEVER;
	self->timers = timers_create();
	self->partition_codec = row_codec_for(partition);
	self->partitions =
		state_table(state_create(partition, MATCH_EQUAL, sizeof(dlist_head), NULL, NULL, false),
					NO_SECTION, true);
	self->output = batch_create_full(node->columns->natts);
	load_sessions(self);
	session_groups_load(self);
	return &self->base;
}

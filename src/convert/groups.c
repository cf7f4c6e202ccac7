/*
 * groups.c
 *	  The old state of aggregates: groups, panes and sessions.
 */
#include "postgres.h"

#include "convert/format1.h"
#include "operator/group/panes.h"
#include "operator/group/sessions.h"

/* The tag of the accumulator that kept all its inputs.  The others have the tags that they had. */
#define TAG_OF_INPUTS 8

/* The part that had the sessions, by id */
#define PART_SESSIONS 1

typedef struct GroupReader
{
	const GroupShape *shape;
	RowCodec **inputs; /* by accumulator: see format1_input_codec() */
} GroupReader;

static GroupReader
make_group_reader(const GroupShape *shape)
{
	GroupReader reader = {shape, palloc(shape->count * sizeof(RowCodec *))};

	for (int i = 0; i < shape->count; i++)
		reader.inputs[i] = format1_input_codec(&shape->accumulators[i]);
	return reader;
}

/* Aggregates that the view has gained since start empty. */
static void
read_group(void *arg, void *payload, ByteReader *in, StateTable *table)
{
	const GroupReader *reader = arg;
	Group *group = payload;
	uint64 header = bytes_get_uint(in);
	uint64 count = bytes_get_uint(in);

	group->rows = (int64) (header >> 1);
	group->lost = header & 1;
	if (count > (uint64) reader->shape->count)
		bytes_corrupt();
	for (uint64 i = 0; i < count; i++)
	{
		Accumulator *acc = &reader->shape->accumulators[i];

		if (bytes_get_uint(in) != (reader->inputs[i] != NULL ? TAG_OF_INPUTS : acc->plan.kind->tag))
			bytes_corrupt();
		format1_read_accumulator(acc, reader->inputs[i], payload, in, table);
	}
}

/* A partial began with a serial number, which is of no further use. */
static void
read_partial(void *arg, void *payload, ByteReader *in, StateTable *table)
{
	bytes_get_uint(in);
	read_group(arg, payload, in, table);
}

static void
import_panes(Reader *self, GroupReader *reader)
{
	const WindowNode *window = self->target->node->window;
	TimestampTz boundary = boundary_floor(window, self->base.dataflow->clock);
	State *partials = operator_part(self->target, PART_PANES);
	StateCursor cursor;
	StateTable *table;

	reader_import_panes(self, PART_PANES, read_partial, reader);

	/* A pane that has left the window may still have removals, and panes_due() would count it. */
	state_drop_tables(partials, range_start(window, boundary));

	/* Opening a partial that is in the window lists it in its group's series. */
	for (reader_open_scan(self, &cursor, partials); operator_next(&self->base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
			panes_open_partial(aggregate_panes(self->target), cursor.table->section,
							   state_keys(partials, cursor.entries[i]), cursor.entries[i]->nulls,
							   &table);
}

void
import_aggregate(Reader *self)
{
	GroupReader reader = make_group_reader(aggregate_shape(self->target));

	if (aggregate_panes(self->target) != NULL)
	{
		import_panes(self, &reader);
		return;
	}
	reader_import(self, PART_GROUPS, read_group, &reader);
	if (operator_part(self->target, PART_PANES) != NULL)
		reader_import(self, PART_PANES, read_group, &reader);
	for (int item = 0; item < reader.shape->count; item++)
		if (operator_part(self->target, PART_DISTINCT(item)) != NULL)
			reader_import(self, PART_DISTINCT(item), state_count_methods.decode, NULL);
}

/* Read a session, and put its partition's keys in a shape's values. */
static Session
read_session(const HeldShape *partition, ByteReader *in)
{
	Session session = {0};
	uint64 length;

	row_decode(partition->codec, in, partition->values, partition->nulls);
	session.start = bytes_get_int(in);
	length = bytes_get_uint(in);
	session.end = session.start + (int64) (length >> 1);
	session.closed = length & 1;
	return session;
}

static void
skip_session(void *partition, ByteReader *in)
{
	read_session(partition, in);
}

/* Read a staged session, and touch the list that it belongs in. */
static SessionRef
open_session(Sessions *sessions, const HeldShape *partition, const State *staged,
			 const StateEntry *entry)
{
	ByteReader in = reader_staged(staged, entry);
	SessionRef ref = {.session = read_session(partition, &in)};

	ref.session.id = DatumGetInt64(state_keys(staged, entry)[0]);
	ref.list =
		state_payload(sessions->partitions->state,
					  state_touch_row(sessions->partitions, partition->values, partition->nulls));
	return ref;
}

void
import_sessions(Reader *self)
{
	Sessions *sessions = (Sessions *) self->target;
	State *groups = sessions->groups->state;
	GroupReader reader = make_group_reader(sessions->shape);
	HeldShape *partition = held_shape(sessions->partitions->state->key_columns);
	State *staged = reader_stage(self, PART_SESSIONS, state_bigint_key(), MATCH_IDENTICAL,
								 skip_session, partition);
	StateCursor cursor;

	reader_import(self, PART_GROUPS, read_group, &reader);
	for (reader_open_scan(self, &cursor, staged); operator_next(&self->base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			SessionRef ref = open_session(sessions, partition, staged, cursor.entries[i]);

			sessions_insert(sessions, ref.list, ref.session);
		}

	/* A group's first key is its session's id. */
	for (reader_open_scan(self, &cursor, groups); operator_next(&self->base, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			StateEntry *group = cursor.entries[i];
			const StateEntry *session = state_find(state_table(staged, NO_SECTION, true),
												   state_keys(groups, group), group->nulls);

			if (session == NULL)
				bytes_corrupt();
			state_amend_entry(cursor.table, group);
			session_groups_enlist(sessions, open_session(sessions, partition, staged, session).list,
								  group);
		}
}

/*
 * reader.c
 *	  Reading the chunks and records of stream_catalog.state, a chunk at a time.
 *
 * A later record supersedes an earlier one with the same key, so records are applied to a State,
 * which the cache may evict between chunks.  That is the operator's own State if it has the same
 * keys.  Otherwise the payloads are staged as bytes, in a temporary one.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "convert/format1.h"
#include "state/timer.h"
#include "storage/tables.h"

#define RECORD_PUT 1
#define RECORD_REMOVE 2
#define RECORD_AMEND 3

/* How the records of one part are applied */
typedef struct Import
{
	State *state;
	RowCodec *keys;		 /* of a record */
	bool key_is_section; /* the first of those is the entry's section, and no key of the State */
	PayloadReader read;
	void *arg;
	TimestampTz clock;
} Import;

/* The payload of a staged record */
typedef struct Staged
{
	char *data;
	int size;
} Staged;

typedef struct Skipping
{
	PayloadSkipper skip;
	void *arg;
} Skipping;

static void
run_method(Operator *base)
{
	MemoryContextSwitchTo(base->context);
	((Reader *) base)->method((Reader *) base);
}

/*
 * Call a method with a Reader of an old state, and then free all that it has allocated and staged.
 * The Reader's node has the output's number, so that operator_emit() lets its rows through.
 */
void
reader_run(Operator *target, int input, int id, ReaderMethod method)
{
	static const OperatorMethods no_methods;
	Dataflow *dataflow = target->dataflow;
	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(dataflow->context, "stream conversion", ALLOCSET_DEFAULT_SIZES));
	PlanNode node = {.number = list_length(dataflow->plan->nodes) - 1};
	Reader *self = (Reader *) operator_create(dataflow, &node, &no_methods, sizeof(Reader));

	dataflow->operators = list_delete_last(dataflow->operators);
	MemoryContextSwitchTo(caller);
	if (target->node->inputs != NIL)
		node.columns = plan_input(target->node, input)->columns;
	self->base.next = self->target = target;
	self->base.place = input;
	self->id = id;
	self->method = method;
	operator_run(&self->base, run_method);

	operator_detach_states(&self->base);
	MemoryContextDelete(self->base.scratch);
	MemoryContextDelete(self->base.context);
}

/* Visit a part's chunks in order.  Each visit runs in Operator.scratch, and room is made after. */
void
reader_visit_chunks(Reader *self, int part, ChunkVisitor visit, void *arg)
{
	int64 keys[] = {self->base.dataflow->view, (int64) self->id * FORMAT1_PARTS + part};
	TableScan scan;

	Assert(CurrentMemoryContext == self->base.context);
	tables_scan_begin(&scan, TABLE_STATE, GetActiveSnapshot());
	tables_scan_seek(&scan, lengthof(keys), keys, BTEqualStrategyNumber, ForwardScanDirection);
	MemoryContextSwitchTo(self->base.scratch);
	while (tables_scan_next(&scan))
	{
		visit(arg, tables_scan_int(&scan, STATE_SECTION), bytes_open(scan.values[STATE_DATA]));
		MemoryContextReset(self->base.scratch);
		operator_make_room(&self->base);
	}
	MemoryContextSwitchTo(self->base.context);
	tables_scan_end(&scan);
}

static void
apply_chunk(void *arg, TimestampTz section, ByteReader in)
{
	const Import *import = arg;
	State *state = import->state;
	Datum *values = palloc(import->keys->ncolumns * sizeof(Datum));
	bool *nulls = palloc(import->keys->ncolumns * sizeof(bool));
	int first = import->key_is_section ? 1 : 0;

	while (!bytes_done(&in))
	{
		char kind = *bytes_take(&in, 1);
		StateTable *table;
		StateEntry *entry;

		if (kind < RECORD_PUT || kind > RECORD_AMEND)
			bytes_corrupt();
		row_decode(import->keys, &in, values, nulls);
		if (import->key_is_section)
			section = DatumGetTimestampTz(values[0]);
		table = state_table(state, section, true);
		entry = state_touch_row(table, values + first, nulls + first);
		if (kind == RECORD_REMOVE)
		{
			state_remove(table, entry);
			continue;
		}
		if (kind == RECORD_PUT)
			state_reset_entry(table, entry);
		import->read(import->arg, state_payload(state, entry), &in, table);

		/* No timer was stored.  One may fire early, and the operator then sets it right. */
		if (state->timers != NULL)
			timer_set(state, entry, import->clock);
	}
}

/* The entries do not count as changed.  The replay touches those whose rows it needs. */
static void
apply_records(Reader *self, int part, Import import)
{
	import.clock = self->base.dataflow->clock;
	import.state->is_restoring = true;
	reader_visit_chunks(self, part, apply_chunk, &import);
	import.state->is_restoring = false;
}

/* Apply a part's records to the target's part of the same number. */
void
reader_import(Reader *self, int part, PayloadReader read, void *arg)
{
	State *state = operator_part(self->target, part);

	apply_records(self, part, (Import){state, row_codec_for(state->key_columns), false, read, arg});
}

/* The same for records that have a pane's end as their first key, which becomes their section */
void
reader_import_panes(Reader *self, int part, PayloadReader read, void *arg)
{
	State *state = operator_part(self->target, part);
	TupleDesc keys = CreateTemplateTupleDesc(1 + state->nkeys);

	TupleDescInitEntry(keys, 1, "pane", TIMESTAMPTZOID, -1, 0);
	for (AttrNumber key = 1; key <= state->nkeys; key++)
		TupleDescCopyEntry(keys, key + 1, state->key_columns, key);
	apply_records(self, part, (Import){state, row_codec_for(keys), true, read, arg});
}

static void
release_staged(void *owner, void *payload)
{
	if (((Staged *) payload)->data != NULL)
		pfree(((Staged *) payload)->data);
}

static void
encode_staged(void *owner, void *payload, StringInfo out)
{
	bytes_put(out, ((const Staged *) payload)->data, ((const Staged *) payload)->size);
}

static void
decode_staged(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	Staged *staged = payload;

	staged->size = (int) (in->end - in->next);
	staged->data = MemoryContextAlloc(table->context, staged->size);
	bytes_get(in, staged->data, staged->size);
}

static void
stage_payload(void *arg, void *payload, ByteReader *in, StateTable *table)
{
	const Skipping *skipping = arg;
	const char *start = in->next;

	skipping->skip(skipping->arg, in);
	decode_staged(NULL, payload, &(ByteReader){start, in->next}, table);
}

/* A State of the Reader's own, with the last payload of each of a part's keys */
State *
reader_stage(Reader *self, int part, TupleDesc keys, KeyMatch match, PayloadSkipper skip, void *arg)
{
	static const PayloadMethods methods = {release_staged, encode_staged, decode_staged};
	State *state = state_create(keys, match, sizeof(Staged), &methods, NULL, false);

	operator_spill(&self->base, state);
	apply_records(self, part,
				  (Import){state, row_codec_for(state->key_columns), false, stage_payload,
						   &(Skipping){skip, arg}});
	return state;
}

/* A staged payload, which lasts as its entry does */
ByteReader
reader_staged(const State *state, const StateEntry *entry)
{
	const Staged *staged = state_payload(state, entry);

	return (ByteReader){staged->data, staged->data + staged->size};
}

/*
 * Open a cursor on all of a State, for operator_next().  From here on the method runs in
 * Operator.scratch, which that resets.
 */
void
reader_open_scan(Reader *self, StateCursor *cursor, State *state)
{
	MemoryContextSwitchTo(self->base.scratch);
	state_open_scan(cursor, state, TIME_MIN, NO_SECTION);
}

/*
 * serve.c
 *	  A helper's loop: running segments for its leader.
 *
 * For each lease the helper has a Dataflow with the segment's operators, and in place of all
 * others ones that do nothing.  It keeps that, with its cache, from step to step.  It has a
 * read-only transaction for each of the leader's, and exits at any error.
 */
#include "postgres.h"

#include "access/xact.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "dataflow/meter.h"
#include "log/decode.h"
#include "operator/create.h"
#include "parallel/link.h"
#include "parallel/outlet.h"
#include "parallel/serve.h"
#include "settings.h"
#include "state/cache.h"
#include "storage/transaction.h"
#include "support/role.h"

typedef struct Leased
{
	Lease lease;
	Dataflow *dataflow;
	Bitmapset *undecoded[2]; /* by input: see segment_undecoded() */
} Leased;

static List *all_leased;
static Leased *entered; /* or NULL */
static RoleSwitch outside;
static Moment moment;
static uint64 step; /* counts the transactions */

static Operator *
operator_of(int number)
{
	return list_nth(entered->dataflow->operators, number);
}

static void
apply_moment(Dataflow *dataflow)
{
	dataflow->instant = moment.instant;
	dataflow->clock = moment.clock;
	dataflow->wall = moment.wall;
	dataflow->sealed = moment.sealed;
	dataflow->refilling = moment.refilling;
	dataflow->reports_anew = moment.reports_anew;
	dataflow->straggling = moment.straggling;
}

static Leased *
find_leased(int64 id)
{
	ListCell *cell;

	foreach(cell, all_leased)
		if (((Leased *) lfirst(cell))->lease.id == id)
			return lfirst(cell);
	return NULL;
}

static void
leave(void)
{
	if (entered == NULL)
		return;
	if (list_length(all_leased) > 1)
		cache_yield(entered->dataflow->attached);
	meter_stop(entered->dataflow);
	cache_leave();
	role_leave(outside);
	entered = NULL;
}

/* Run as the view's owner and under its settings, until leave(). */
static void
enter_role(const ViewDef *view)
{
	meter_start();
	pgstat_report_activity(
		STATE_RUNNING,
		psprintf("helping with continuous view %s",
				 quote_qualified_identifier(get_namespace_name(get_rel_namespace(view->table)),
											get_rel_name(view->table))));
	outside = role_enter(view->owner, view->settings);
}

/* Plan the view, in a memory context that becomes the new Dataflow's. */
static Leased *
create_leased(const Lease *lease, ByteReader states)
{
	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(TopMemoryContext, "stream view", ALLOCSET_DEFAULT_SIZES));
	Leased *self = palloc0(sizeof(Leased));
	const ViewDef *view = viewdef_read(lease->definition);
	Dataflow *dataflow = self->dataflow = dataflow_create();

	self->lease = *lease;
	enter_role(view);
	dataflow->view = lease->view;
	dataflow->plan = plan_build(view, NULL);
	if (segment_fingerprint(dataflow->plan, &lease->segment) != lease->fingerprint)
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("the plan of continuous view \"%s\" has changed", get_rel_name(view->table)));
	dataflow->states =
		memcpy(palloc(states.end - states.next), states.next, states.end - states.next);
	dataflow->sink = outlet_sink(&lease->segment);
	dataflow_open_store(dataflow, (StoreMark){0});
	dataflow->host.stores = true;
	for (int input = 0; input < lease->segment.nsources; input++)
		self->undecoded[input] = segment_undecoded(dataflow->plan, &lease->segment, input);
	MemoryContextSwitchTo(TopMemoryContext);
	all_leased = lappend(all_leased, self);
	MemoryContextSwitchTo(caller);
	return self;
}

static void
create_operators(const Leased *self)
{
	const Segment *segment = &self->lease.segment;
	MemoryContext caller = MemoryContextSwitchTo(self->dataflow->context);

	operators_create_some(self->dataflow, segment_nodes(self->dataflow->plan, segment));
	outlet_attach(operator_of(segment->top));
	MemoryContextSwitchTo(caller);
}

static void
begin_transaction(void)
{
	MemoryContext caller = CurrentMemoryContext;

	if (!transaction_begin())
		proc_exit(0);
	XactReadOnly = true;
	step++;
	MemoryContextSwitchTo(caller);
}

static void
enter(ByteReader *in)
{
	ByteReader states;
	ByteReader loan;
	Lease lease;

	bytes_get(in, &lease, sizeof(lease));
	states = wire_get_bytes(in);
	loan = wire_get_bytes(in);
	leave();
	if (!IsTransactionState())
		begin_transaction();
	setting_state_memory = lease.state_memory;
	if ((entered = find_leased(lease.id)) != NULL)
		enter_role(entered->dataflow->plan->view);
	else
		entered = create_leased(&lease, states);
	entered->dataflow->step = step;
	apply_moment(entered->dataflow);
	cache_enter(&entered->dataflow->host);
	if (!bytes_done(&loan))
		store_read_loan(entered->dataflow->host.store, &loan);
	if (entered->dataflow->operators == NIL)
		create_operators(entered);
}

static void
commit(void)
{
	MemoryContext caller = CurrentMemoryContext;

	leave();
	if (IsTransactionState())
		transaction_commit();
	MemoryContextSwitchTo(caller);
	pgstat_report_stat(false);
	pgstat_report_activity(STATE_IDLE, NULL);
}

static void
close_lease(int64 id)
{
	Leased *leased = find_leased(id);

	if (leased == NULL)
		return;
	all_leased = list_delete_ptr(all_leased, leased);
	MemoryContextDelete(leased->dataflow->context);
}

/* Decode the columns that the leader has left to us. */
static void
decode_rest(const WindowNode *window, const Bitmapset *undecoded, Batch *batch)
{
	int ncolumns = window->node.columns->natts;
	Datum **values = palloc0(ncolumns * sizeof(Datum *));
	bool **nulls = palloc0(ncolumns * sizeof(bool *));
	int last = -1;

	for (int i = -1; (i = bms_next_member(undecoded, i)) >= 0;)
		if (batch->values[i] == NULL)
		{
			batch->values[i] = values[i] = palloc(batch->nrows * sizeof(Datum));
			batch->nulls[i] = nulls[i] = palloc(batch->nrows * sizeof(bool));
			last = i;
		}
	if (last >= 0)
		events_decode(window->stream->codec, batch->events[0], batch->nrows, last, values, nulls);
}

static void
push(ByteReader *in)
{
	int input = (int) bytes_get_int(in);
	Operator *source = operator_of(entered->lease.segment.sources[input]);
	WireRows rows = wire_get_rows(in, source->node->columns);

	if (entered->undecoded[input] != NULL)
		decode_rest((const WindowNode *) source->node, entered->undecoded[input], &rows.batch);
	outlet_input = input;
	operator_emit(source, &rows.batch);
	outlet_input = -1;
}

static void
take_changes(ByteReader *in)
{
	State *state =
		list_nth(operator_of(entered->lease.segment.core)->states, (int) bytes_get_int(in));
	WireRows keys = wire_get_rows(in, state->key_columns);

	state_give_changes(state, &keys.batch);
}

static void
finish(void)
{
	Dataflow *dataflow = entered->dataflow;
	Bitmapset *nodes = segment_nodes(dataflow->plan, &entered->lease.segment);
	StringInfoData returned;
	StringInfo out;

	initStringInfo(&returned);
	if (segment_is_keyed(&entered->lease.segment))
	{
		dataflow_save_states(dataflow);
		store_write_return(dataflow->host.store, &returned);
	}
	dataflow_count_memory(dataflow);
	meter_stop(dataflow);

	out = link_begin(RESULT_FINISHED);
	bytes_put_int(out, dataflow->meter.cpu);
	dataflow->meter.cpu = 0;
	for (int i = -1; (i = bms_next_member(nodes, i)) >= 0;)
	{
		Operator *each = operator_of(i);
		Effort effort = {each->rows_out, (int64) MemoryContextMemAllocated(each->context, true),
						 meter_collect(each)};

		bytes_put(out, &effort, sizeof(effort));
		each->rows_out = 0;
	}
	wire_put_bytes(out, returned.data, returned.len);
}

/* The source that a call names */
static Operator *
read_source(ByteReader *in)
{
	return operator_of(entered->lease.segment.sources[bytes_get_int(in)]);
}

static void
run_call(CallKind kind, ByteReader *in)
{
	Operator *source;
	Watermark mark;
	TimestampTz due;

	switch (kind)
	{
		case CALL_COMMIT:
			commit();
			return;
		case CALL_CLOSE:
			close_lease(bytes_get_int(in));
			return;
		case CALL_MOMENT:
			bytes_get(in, &moment, sizeof(moment));
			return;
		case CALL_ENTER:
			enter(in);
			break;
		case CALL_CHANGED:
			take_changes(in);
			break;
		case CALL_PUSH:
			push(in);
			break;
		case CALL_ADVANCE:
			source = read_source(in);
			bytes_get(in, &mark, sizeof(mark));
			operator_advance(source, mark);
			break;
		case CALL_DROP:
			source = read_source(in);
			operator_drop_section(source, bytes_get_int(in));
			break;
		case CALL_FLUSH:
			dataflow_flush(entered->dataflow);
			break;
		case CALL_TICK:
			dataflow_tick(entered->dataflow, bytes_get_int(in));
			break;
		case CALL_DUE:
			due = dataflow_due(entered->dataflow);
			bytes_put_int(link_begin(RESULT_DUE), due);
			break;
		case CALL_FINISH:
			finish();
			break;
	}
	link_begin(RESULT_DONE);
}

static void
run_packet(ByteReader packet)
{
	while (!bytes_done(&packet))
	{
		CallKind kind = (CallKind) *bytes_take(&packet, 1);

		if (kind > CALL_ENTER)
			apply_moment(entered->dataflow);
		run_call(kind, &packet);
		MemoryContextReset(CurrentMemoryContext);
	}
}

void
serve_leader(void)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "stream call", ALLOCSET_DEFAULT_SIZES);

	chunks_read_uncommitted();
	PG_TRY();
	{
		for (;;)
		{
			ByteReader packet = link_receive();

			MemoryContextSwitchTo(context);
			run_packet(packet);
		}
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(TopMemoryContext);
		link_leave_error(CopyErrorData());
		FlushErrorState();
		AbortOutOfAnyTransaction();
	}
	PG_END_TRY();
	proc_exit(0);
}

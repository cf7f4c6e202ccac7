/*
 * exchange.c
 *	  Handing a segment of a view to helpers, and passing them the calls that it would have had.
 *
 * The segment's operators stay in the leader's dataflow, without their states and their methods.
 * An Inlet is put after each source.  The core gets methods that call the helpers, and results.c
 * emits their rows as the top's.  README.md has the algorithm.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "dataflow/presort.h"
#include "dataflow/window.h"
#include "parallel/crew.h"
#include "parallel/exchange.h"

/* A batch without a key is not cut into smaller pieces than this. */
#define LEAST_PIECE 32

/* So many ordinals of rejected events are forgotten as soon as other events come. */
#define MOST_REJECTED 65536

static int64 entered_lease; /* the one that the helpers were last told to enter */

static Operator *
operator_of(const Exchange *self, int number)
{
	return list_nth(self->dataflow->operators, number);
}

static bool
is_keyed(const Exchange *self)
{
	return segment_is_keyed(&self->lease.segment);
}

static StringInfo
append_call(Exchange *self, int helper, CallKind kind)
{
	const Dataflow *dataflow = self->dataflow;
	Moment moment = {dataflow->instant,	  dataflow->clock,	   dataflow->wall,
					 dataflow->sealed,	  dataflow->refilling, dataflow->reports_anew,
					 dataflow->straggling};
	StringInfo out = crew_outbox(helper);

	if (kind == CALL_ENTER || memcmp(&moment, &self->shares[helper].moment, sizeof(moment)) != 0)
	{
		appendStringInfoCharMacro(out, CALL_MOMENT);
		bytes_put(out, &moment, sizeof(moment));
		self->shares[helper].moment = moment;
	}
	appendStringInfoCharMacro(out, kind);
	if (!is_keyed(self))
		appendStringInfoCharMacro(&self->order, (char) helper);
	self->unanswered++;
	return out;
}

/* Have the helpers turn to this segment.  The first time in a step, they get the loan. */
static void
enter(Exchange *self)
{
	Dataflow *dataflow = self->dataflow;
	StringInfoData loan;

	self->lease.state_memory = Max(setting_state_memory / self->nhelpers, LEAST_STATE_MEMORY);
	initStringInfo(&loan);
	for (int helper = 0; helper < self->nhelpers; helper++)
	{
		StringInfo out = append_call(self, helper, CALL_ENTER);

		resetStringInfo(&loan);
		if (is_keyed(self) && self->step != dataflow->step)
			store_write_loan(dataflow->host.store, helper, &loan);
		bytes_put(out, &self->lease, sizeof(Lease));
		wire_put_bytes(out, dataflow->states, list_length(dataflow->plan->nodes) * sizeof(int));
		wire_put_bytes(out, loan.data, loan.len);
	}
	pfree(loan.data);
	self->step = dataflow->step;
	entered_lease = self->lease.id;
}

/* Begin a call, and return where its fields go.  end_call() must follow. */
static StringInfo
begin_call(Exchange *self, int helper, CallKind kind)
{
	if (entered_lease != self->lease.id || self->step != self->dataflow->step)
		enter(self);
	if (kind < CALL_DUE)
		self->knows_due = false;
	if (kind != CALL_FLUSH && kind < CALL_DUE)
		self->needs_flush = true;
	return append_call(self, helper, kind);
}

/* If the helper is far behind, take results until it has room. */
static void
end_call(Exchange *self, int helper)
{
	while (crew_is_backed_up(helper))
		if (!results_take(self))
			crew_wait();
}

static void
call_all(Exchange *self, CallKind kind, int nfields, const int64 *fields)
{
	for (int helper = 0; helper < self->nhelpers; helper++)
	{
		StringInfo out = begin_call(self, helper, kind);

		for (int i = 0; i < nfields; i++)
			bytes_put_int(out, fields[i]);
		end_call(self, helper);
	}
}

static int
any_helper(Exchange *self)
{
	return self->next_helper = (self->next_helper + 1) % self->nhelpers;
}

/* Send each helper, in their order, the rows that have its shards. */
static void
send_by_shard(Exchange *self, CallKind kind, int target, TupleDesc columns, const Batch *batch,
			  const uint8 *shards)
{
	int starts[MAX_PARALLEL_WORKERS + 1] = {0};
	int ends[MAX_PARALLEL_WORKERS];
	int rows[BATCH_ROWS];

	for (int row = 0; row < batch->nrows; row++)
		starts[self->helper_of[shards[row]] + 1]++;
	for (int helper = 0; helper < self->nhelpers; helper++)
		starts[helper + 1] += ends[helper] = starts[helper];
	for (int row = 0; row < batch->nrows; row++)
		rows[ends[self->helper_of[shards[row]]]++] = row;
	for (int helper = 0; helper < self->nhelpers; helper++)
		for (int done = starts[helper]; done < ends[helper]; end_call(self, helper))
		{
			StringInfo out = begin_call(self, helper, kind);

			bytes_put_int(out, target);
			done += wire_put_rows(out, columns, batch, rows + done, ends[helper] - done);
		}
}

static void
push_by_key(Inlet *inlet, const Batch *batch)
{
	Exchange *self = inlet->exchange;
	const Sharding *sharding = &operator_of(self, self->lease.segment.core)->sharding[inlet->input];
	Datum **values = palloc(list_length(inlet->key) * sizeof(Datum *));
	bool **nulls = palloc(list_length(inlet->key) * sizeof(bool *));
	uint8 shards[BATCH_ROWS];

	for (int i = 0; i < list_length(inlet->key); i++)
	{
		values[i] = batch->values[list_nth_int(inlet->key, i)];
		nulls[i] = batch->nulls[list_nth_int(inlet->key, i)];
		if (sharding->widths != NULL)
			values[i] = arrangement_widen(values[i], batch->nrows, sharding->widths[i]);
	}
	state_find_shards(sharding->state, values, nulls, batch->nrows, shards);
	send_by_shard(self, CALL_PUSH, inlet->input, inlet->base.node->columns, batch, shards);
}

static void
push_in_turn(Inlet *inlet, const Batch *batch)
{
	Exchange *self = inlet->exchange;
	int piece = Max((batch->nrows + self->nhelpers - 1) / self->nhelpers, LEAST_PIECE);

	for (int done = 0; done < batch->nrows;)
	{
		int count = Min(piece, batch->nrows - done);
		int helper = any_helper(self);
		StringInfo out = begin_call(self, helper, CALL_PUSH);

		count += done + count < batch->nrows && batch_replaces(batch, done + count);
		bytes_put_int(out, inlet->input);
		done += wire_put_range(out, inlet->base.node->columns, batch, done, count);
		end_call(self, helper);
	}
}

static void
limit_rejected(Inlet *inlet, const Batch *batch)
{
	int64 first = batch->events[0]->at.ordinal;

	if (inlet->rejected != NULL && hash_get_num_entries(inlet->rejected) > MOST_REJECTED &&
		first != inlet->last_first)
	{
		results_await(inlet->exchange);
		hash_destroy(inlet->rejected);
		inlet->rejected = NULL;
	}
	inlet->last_first = first;
}

static void
inlet_push(Operator *base, const Batch *batch)
{
	Inlet *inlet = (Inlet *) base;

	if (batch->events != NULL)
		limit_rejected(inlet, batch);
	(inlet->key != NIL ? push_by_key : push_in_turn)(inlet, batch);
	results_take(inlet->exchange);
}

static void
inlet_advance(Operator *base, Watermark mark)
{
	Exchange *self = ((Inlet *) base)->exchange;

	for (int i = 0; i < (is_keyed(self) ? self->nhelpers : 1); i++)
	{
		int helper = is_keyed(self) ? i : self->next_helper;
		StringInfo out = begin_call(self, helper, CALL_ADVANCE);

		bytes_put_int(out, ((Inlet *) base)->input);
		bytes_put(out, &mark, sizeof(mark));
		end_call(self, helper);
	}
}

static void
inlet_drop_section(Operator *base, TimestampTz section)
{
	Exchange *self = ((Inlet *) base)->exchange;

	if (is_keyed(self))
		call_all(self, CALL_DROP, 2, (int64[]){((Inlet *) base)->input, section});
}

static Exchange *
exchange_of(const Operator *core)
{
	return core->dataflow->remote;
}

static void
core_flush(Operator *core)
{
	Exchange *self = exchange_of(core);

	if (self->needs_flush)
		call_all(self, CALL_FLUSH, 0, NULL);
	self->needs_flush = false;
}

static void
core_tick(Operator *core, TimestampTz now)
{
	call_all(exchange_of(core), CALL_TICK, 1, &now);
}

static TimestampTz
core_due(Operator *core)
{
	Exchange *self = exchange_of(core);

	if (!self->knows_due)
	{
		self->due = TIME_MAX;
		call_all(self, CALL_DUE, 0, NULL);
		results_await(self);
		self->knows_due = true;
	}
	return self->due;
}

static void
await_helpers(void *exchange)
{
	results_await(exchange);
}

/*
 * Can the segment be handed over now?  "at_rest" says that the view is between two steps.
 * Otherwise it is within an instant, and only the core's States may have pending work.
 */
bool
exchange_can_begin(const Dataflow *dataflow, const Segment *segment, bool at_rest)
{
	const Bitmapset *nodes = segment_nodes(dataflow->plan, segment);

	for (int i = -1; !at_rest && segment_is_keyed(segment) && (i = bms_next_member(nodes, i)) >= 0;)
	{
		const Operator *each = list_nth(dataflow->operators, i);

		if (each->methods->tick != NULL || each->suspects != NULL)
			return false;
	}
	return true;
}

/* Have the core's States wholly in the store, and lend their parts. */
static void
lend_states(Exchange *self, Operator *core)
{
	List *parts = NIL;
	ListCell *cell;

	presort_release(core);
	self->dataflow->host.stores = true;
	foreach(cell, core->states)
	{
		State *state = lfirst(cell);

		if (!state->lasting)
			continue;
		state_evict(state);
		for (int kind = 0; kind < NUM_STATE_PARTS; kind++)
			if (state->parts[kind] != NULL)
				parts = lappend(parts, state->parts[kind]);
	}
	store_lend(self->dataflow->host.store, parts, self->nhelpers);
}

/* Tell the helpers which keys have changed since the core's last flush. */
static void
send_changes(Exchange *self, Operator *core)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream changes", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	uint8 shards[BATCH_ROWS];
	const Batch *keys;
	ListCell *cell;

	foreach(cell, core->states)
		for (State *state = lfirst(cell); (keys = state_take_changes(state)) != NULL;
			 MemoryContextReset(context))
		{
			state_find_shards(state, keys->values, keys->nulls, keys->nrows, shards);
			send_by_shard(self, CALL_CHANGED, foreach_current_index(cell), state->key_columns, keys,
						  shards);
		}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* Leave an operator only what the rest of the dataflow asks of it. */
static void
put_to_sleep(Exchange *self, Operator *op)
{
	OperatorMethods *methods = palloc0(sizeof(OperatorMethods));

	if (op->node->number == self->lease.segment.core)
	{
		methods->flush = core_flush;
		methods->tick = op->methods->tick != NULL ? core_tick : NULL;
		methods->due = op->methods->due != NULL ? core_due : NULL;
		methods->makes_sections = op->methods->makes_sections;
		methods->defers_advance = op->methods->defers_advance;
		self->dataflow->attached = list_difference_ptr(self->dataflow->attached, op->states);
		op->states = NIL;
	}
	op->methods = methods;
	op->presort = NULL;
}

static void
create_inlet(Exchange *self, int input)
{
	static const OperatorMethods methods = {.push = inlet_push,
											.advance = inlet_advance,
											.drop_section = inlet_drop_section,
											.defers_advance = true};
	const Segment *segment = &self->lease.segment;
	Operator *source = operator_of(self, segment->sources[input]);
	Bitmapset *undecoded = segment_undecoded(self->dataflow->plan, segment, input);
	Inlet *inlet =
		(Inlet *) operator_splice(source, segment_boundary(source->node), &methods, sizeof(Inlet));
	ListCell *cell;

	self->inlets[input] = inlet;
	inlet->exchange = self;
	inlet->input = input;
	inlet->key = is_keyed(self) ? segment_key(self->dataflow, segment, input) : NIL;
	foreach(cell, inlet->key)
		undecoded = bms_del_member(undecoded, lfirst_int(cell));
	if (!bms_is_empty(undecoded))
		window_skip_columns((Window *) source, undecoded);
}

static void
close_lease(void *arg)
{
	const Exchange *self = arg;

	crew_close_lease(self->lease.id, self->generation);
}

/*
 * Have so many helpers, which have been hired, run a segment for as long as the dataflow lasts.
 * The view must be entered, and none of the segment's operators be running.
 */
Exchange *
exchange_begin(Dataflow *dataflow, Oid definition, const Segment *segment, int nhelpers)
{
	MemoryContext caller = MemoryContextSwitchTo(dataflow->context);
	Exchange *self = palloc0(sizeof(Exchange));

	Assert(dataflow->remote == NULL && !dataflow->replaying);
	self->dataflow = dataflow;
	self->generation = crew_claim();
	self->lease = (Lease){.id = crew_open_lease(),
						  .view = dataflow->view,
						  .definition = definition,
						  .segment = *segment,
						  .fingerprint = segment_fingerprint(dataflow->plan, segment)};
	self->on_delete = (MemoryContextCallback){close_lease, self};
	MemoryContextRegisterResetCallback(dataflow->context, &self->on_delete);
	self->scratch =
		AllocSetContextCreate(dataflow->context, "stream results", ALLOCSET_DEFAULT_SIZES);
	self->nodes = segment_nodes(dataflow->plan, segment);
	self->top = operator_of(self, segment->top);
	self->nhelpers = nhelpers;
	self->mark = NO_WATERMARK;
	initStringInfo(&self->order);
	for (int helper = 0; helper < nhelpers; helper++)
	{
		ShardRange shards = shards_of(helper, nhelpers);

		memset(self->helper_of + shards.first, helper, shards.last - shards.first + 1);
		self->shares[helper].mark = NO_WATERMARK;
	}
	for (int input = 0; input < segment->nsources; input++)
		create_inlet(self, input);

	MemoryContextSwitchTo(caller);
	if (is_keyed(self))
	{
		lend_states(self, operator_of(self, segment->core));
		send_changes(self, operator_of(self, segment->core));
	}
	MemoryContextSwitchTo(dataflow->context);
	for (int i = -1; (i = bms_next_member(self->nodes, i)) >= 0;)
		put_to_sleep(self, operator_of(self, i));
	dataflow->remote = self;
	dataflow->await_remote = await_helpers;
	MemoryContextSwitchTo(caller);
	return self;
}

/* Claim the helpers for a step.  If they have gone, the dataflow is of no more use. */
bool
exchange_has_helpers(const Exchange *self)
{
	return crew_claim() == self->generation;
}

/* The view has been flushed, and its store is about to be committed.  Add the helpers' part. */
void
exchange_finish_step(Exchange *self)
{
	Operator *core = is_keyed(self) ? operator_of(self, self->lease.segment.core) : NULL;

	/* The view's progress asks for this once the helpers' runs may have changed under them. */
	if (core != NULL && core->methods->due != NULL)
		core_due(core);
	for (int i = -1; (i = bms_next_member(self->nodes, i)) >= 0;)
		operator_of(self, i)->remote_bytes = 0;
	call_all(self, CALL_FINISH, 0, NULL);
	results_await(self);
	if (core != NULL)
		store_end_returns(self->dataflow->host.store, self->written);
	self->written = 0;
	for (int input = 0; input < self->lease.segment.nsources; input++)
	{
		hash_destroy(self->inlets[input]->rejected);
		self->inlets[input]->rejected = NULL;
	}
}

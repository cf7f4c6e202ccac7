/*
 * results.c
 *	  Taking what helpers send back: rows for the operators above, state and rejects for the Sink.
 *
 * A keyed segment's results are taken from whichever helper has any.  A stateless one's are taken
 * in the order of the calls, so its rows come out just as they would in one process.
 *
 * An event that fails is reported once, though a HOP pushes it for each of its windows.  A single
 * process notes that in the Event.  A push to a helper is a copy, so here it is noted by ordinal.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "dataflow/reject.h"
#include "parallel/crew.h"
#include "parallel/exchange.h"

/* Exchange.order is moved to the front of its buffer when so much of it is used up. */
#define ORDER_SLACK 8192

/* Note that an event has been rejected.  Returns false if that was known. */
static bool
note_rejected(Inlet *inlet, int64 ordinal)
{
	HASHCTL sizes = {
		.keysize = sizeof(int64), .entrysize = sizeof(int64), .hcxt = inlet->base.context};
	const WindowNode *window = inlet->base.node->window;
	bool found;

	/* A deferred window reads its events again for each window, and marks them itself. */
	if (window != NULL && window->deferred)
		return true;
	if (inlet->rejected == NULL)
		inlet->rejected = hash_create("stream rejected events", 64, &sizes,
									  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	hash_search(inlet->rejected, &ordinal, HASH_ENTER, &found);
	return !found;
}

/* Emit rows that have events, which the operators above may reject as well. */
static void
emit_events(Exchange *self, const Batch *batch)
{
	Inlet *inlet = self->inlets[0];

	for (int row = 0; inlet->rejected != NULL && row < batch->nrows; row++)
		batch->events[row]->rejected |=
			hash_search(inlet->rejected, &batch->events[row]->at.ordinal, HASH_FIND, NULL) != NULL;
	operator_emit(self->top, batch);
	for (int row = 0; row < batch->nrows; row++)
		if (batch->events[row]->rejected)
			note_rejected(inlet, batch->events[row]->at.ordinal);
}

static void
take_rows(Exchange *self, int helper, ByteReader *in)
{
	WireRows rows = wire_get_rows(in, self->top->node->columns);

	if (rows.batch.events != NULL)
		emit_events(self, &rows.batch);
	else
		operator_emit(self->top, &rows.batch);
	if (rows.places == NULL)
		return;
	for (int row = 0; row < rows.batch.nrows; row++)
		rows.places[row] = *rows.batch.places[row];
	crew_reply(helper, rows.places, rows.batch.nrows * sizeof(ItemPointerData));
}

/* A keyed segment has come only as far as its slowest helper. */
static void
take_advance(Exchange *self, int helper, ByteReader *in)
{
	Watermark mark;

	bytes_get(in, &mark, sizeof(mark));
	if (segment_is_keyed(&self->lease.segment))
	{
		self->shares[helper].mark = mark;
		for (int i = 0; i < self->nhelpers; i++)
		{
			mark.clock = Min(mark.clock, self->shares[i].mark.clock);
			mark.expired = Min(mark.expired, self->shares[i].mark.expired);
		}
		if (mark.clock == self->mark.clock && mark.expired == self->mark.expired)
			return;
	}
	operator_advance(self->top, self->mark = mark);
}

static void
take_reject(Exchange *self, ByteReader *in)
{
	int input = (int) bytes_get_int(in);
	Sink *sink = self->dataflow->sink;
	Reject reject;

	bytes_get(in, &reject, sizeof(reject));
	reject.event = wire_get_varlena(in);
	reject.sqlstate = wire_get_string(in);
	reject.message = wire_get_string(in);
	if (input < 0 || reject.source == 0 || note_rejected(self->inlets[input], reject.at.ordinal))
		sink->methods->put_reject(sink, &reject);
}

static void
take_failure(Exchange *self, ByteReader *in)
{
	Operator *failed = list_nth(self->dataflow->operators, (int) bytes_get_int(in));
	ErrorData error = {.elevel = ERROR, .sqlerrcode = (int) bytes_get_int(in)};
	WireRows rows;

	error.message = wire_get_string(in);
	rows = wire_get_rows(in, failed->node->input->columns);
	reject_row(failed, &rows.batch, 0, &error);
}

static void
take_chunk(Exchange *self, ByteReader *in)
{
	Sink *sink = self->dataflow->sink;
	int64 run = bytes_get_int(in);
	int64 position = bytes_get_int(in);
	Datum chunk = wire_get_varlena(in);

	sink->methods->put_chunk(sink, run, position, chunk);
	self->written += VARSIZE(DatumGetPointer(chunk));
}

static void
take_finished(Exchange *self, int helper, ByteReader *in)
{
	Dataflow *dataflow = self->dataflow;
	ByteReader returned;

	dataflow->meter.cpu += bytes_get_int(in);
	for (int i = -1; (i = bms_next_member(self->nodes, i)) >= 0;)
	{
		Operator *each = list_nth(dataflow->operators, i);
		Effort effort;

		bytes_get(in, &effort, sizeof(effort));
		each->rows_out += each != self->top ? effort.rows_out : 0;
		each->remote_bytes += effort.bytes;
		each->usage.samples += effort.usage.samples;
		each->usage.searches += effort.usage.searches;
		each->usage.misses += effort.usage.misses;
	}
	returned = wire_get_bytes(in);
	if (!bytes_done(&returned))
		store_read_return(dataflow->host.store, helper, &returned);
}

static void
take_done(Exchange *self)
{
	StringInfo order = &self->order;

	self->unanswered--;
	if (order->len == 0 || ++order->cursor < Min(order->len, ORDER_SLACK))
		return;
	memmove(order->data, order->data + order->cursor, order->len -= order->cursor);
	order->cursor = 0;
}

/* Take a helper's next result.  Returns false if it has none. */
static bool
take_result(Exchange *self, int helper)
{
	ByteReader *in = crew_inbox(helper);
	MemoryContext caller;
	TimestampTz due;

	if (in == NULL)
		return false;
	caller = MemoryContextSwitchTo(self->scratch);
	switch ((ResultKind) *bytes_take(in, 1))
	{
		case RESULT_DONE:
			take_done(self);
			break;
		case RESULT_ROWS:
			take_rows(self, helper, in);
			break;
		case RESULT_ADVANCE:
			take_advance(self, helper, in);
			break;
		case RESULT_REJECT:
			take_reject(self, in);
			break;
		case RESULT_FAILURE:
			take_failure(self, in);
			break;
		case RESULT_CHUNK:
			take_chunk(self, in);
			break;
		case RESULT_AWAIT:
			crew_reply(helper, "", 0);
			break;
		case RESULT_DUE:
			due = bytes_get_int(in);
			self->due = Min(self->due, due);
			break;
		case RESULT_FINISHED:
			take_finished(self, helper, in);
			break;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(self->scratch);
	return true;
}

/* Take the results that are ready, without waiting.  Returns whether there were any. */
bool
results_take(Exchange *self)
{
	bool is_keyed = segment_is_keyed(&self->lease.segment);
	bool any = false;
	bool found;

	Assert(!IsSubTransaction());
	do
	{
		found = !is_keyed && self->unanswered > 0 &&
				take_result(self, self->order.data[self->order.cursor]);
		for (int helper = 0; is_keyed && self->unanswered > 0 && helper < self->nhelpers; helper++)
			found |= take_result(self, helper);
		any |= found;
	} while (found);
	return any;
}

/* Take results until every call has been answered. */
void
results_await(Exchange *self)
{
	while (self->unanswered > 0)
		if (!results_take(self))
			crew_wait();
}

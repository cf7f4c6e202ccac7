/*
 * outlet.c
 *	  Where all that a helper's operators produce goes: to its leader.
 *
 * An operator above the segment's top takes the rows, and a Sink takes the state and the rejects.
 * results.c is the other end of both.
 */
#include "postgres.h"

#include "parallel/link.h"
#include "parallel/outlet.h"

int outlet_input = -1;

static void
outlet_push(Operator *self, const Batch *batch)
{
	for (int done = 0, count; done < batch->nrows; done += count)
	{
		ByteReader places;

		count = wire_put_range(link_begin(RESULT_ROWS), self->node->columns, batch, done,
							   batch->nrows - done);
		if (batch->places == NULL)
			continue;
		places = link_await_reply();
		for (int row = done; row < done + count; row++)
			bytes_get(&places, batch->places[row], sizeof(ItemPointerData));
	}
}

static void
outlet_advance(Operator *self, Watermark mark)
{
	bytes_put(link_begin(RESULT_ADVANCE), &mark, sizeof(mark));
}

void
outlet_attach(Operator *top)
{
	static const OperatorMethods methods = {.push = outlet_push, .advance = outlet_advance};

	operator_splice(top, segment_boundary(top->node), &methods, sizeof(Operator));
}

/* Waiting for each row's location would cost more than the index lookup that it saves a reader. */
static ItemPointerData
put_chunk(Sink *sink, int64 run, int64 position, Datum chunk)
{
	StringInfo out = link_begin(RESULT_CHUNK);

	bytes_put_int(out, run);
	bytes_put_int(out, position);
	wire_put_varlena(out, chunk);
	return (ItemPointerData){0};
}

static void
await_chunks(Sink *sink)
{
	link_begin(RESULT_AWAIT);
	link_await_reply();
}

/* The garbage stays listed, and goes to the leader with the return of the loan. */
static bool
keep_chunks(Sink *sink, int64 run, int64 *position, int64 *budget)
{
	return false;
}

static void
put_reject(Sink *sink, const Reject *reject)
{
	StringInfo out = link_begin(RESULT_REJECT);

	bytes_put_int(out, outlet_input);
	bytes_put(out, reject, sizeof(Reject));
	wire_put_varlena(out, reject->event);
	wire_put_string(out, reject->sqlstate);
	wire_put_string(out, reject->message);
}

static void
put_failure(Sink *sink, const Operator *failed, const Batch *batch, int row, const ErrorData *error)
{
	StringInfo out = link_begin(RESULT_FAILURE);

	bytes_put_int(out, failed->node->number);
	bytes_put_int(out, error->sqlerrcode);
	wire_put_string(out, error->message);
	wire_put_range(out, failed->node->input->columns, batch, row, 1);
}

/* Without a key, a row that fails may be taken back in another helper. */
Sink *
outlet_sink(const Segment *segment)
{
	static const SinkMethods keyed_methods = {.put_chunk = put_chunk,
											  .await_chunks = await_chunks,
											  .drop_chunks = keep_chunks,
											  .put_reject = put_reject};
	static const SinkMethods stateless_methods = {.put_reject = put_reject,
												  .put_failure = put_failure};
	static Sink keyed = {&keyed_methods};
	static Sink stateless = {&stateless_methods};

	return segment_is_keyed(segment) ? &keyed : &stateless;
}

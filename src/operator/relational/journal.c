/*
 * journal.c
 *	  Storing rows that never leave, for an operator that needs them replayed.
 *
 * Rows pass through and are appended to stream_catalog.state.  None is kept in
 * memory.  Those of a window go when the window does.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "dataflow/operator.h"
#include "plan/boundary.h"
#include "state/store.h"

typedef struct Journal
{
	Operator base;
	RowCodec *codec;
	Datum *values; /* one row */
	bool *nulls;
	StringInfoData row;

	StringInfoData chunk; /* not yet written */
	TimestampTz section;  /* of that */
	int64 next_chunk;	  /* no stored one has this number or a greater */
	TimestampTz expired;  /* none is stored for the windows up to here */
} Journal;

typedef struct Replay
{
	Journal *journal;
	Batch *output;
} Replay;

static void
write_chunk(Operator *base)
{
	Journal *self = (Journal *) base;
	Sink *sink = base->dataflow->sink;

	if (self->chunk.len == VARHDRSZ + BYTES_HEADER_SIZE)
		return;
	sink->methods->put_chunk(sink, operator_state_id(base, 0), self->section, self->next_chunk++,
							 bytes_finish(&self->chunk));
	bytes_begin(&self->chunk);
}

static void
journal_push(Operator *base, const Batch *batch)
{
	Journal *self = (Journal *) base;
	int chunk_size = base->dataflow->sink->chunk_size;
	Batch output = *batch;

	output.events = NULL;
	if (!base->node->sectioned)
		output.section = NO_SECTION;
	for (int row = 0; row < batch->nrows; row++)
	{
		batch_get_row(batch, row, self->codec->ncolumns, self->values, self->nulls);
		self->row.len = 0;
		row_encode(self->codec, self->values, self->nulls, &self->row);
		if (self->section != output.section || self->chunk.len + self->row.len >= chunk_size)
			write_chunk(base);
		self->section = output.section;

		/* A row of no columns has no bytes. */
		*bytes_extend(&self->chunk, 1) = 1;
		bytes_put(&self->chunk, self->row.data, self->row.len);
	}
	operator_emit(base, &output);
}

static void
replay_chunk(void *arg, TimestampTz section, int64 number, ByteReader in)
{
	Journal *self = ((Replay *) arg)->journal;
	Batch *output = ((Replay *) arg)->output;

	output->section = section;
	self->next_chunk = Max(self->next_chunk, number + 1);
	while (!bytes_done(&in))
	{
		bytes_take(&in, 1);
		row_decode(self->codec, &in, self->values, self->nulls);
		operator_emit_copies(&self->base, output, self->values, self->nulls, 1);
	}
	operator_emit_rest(&self->base, output);
}

static void
journal_flush(Operator *base)
{
	Journal *self = (Journal *) base;

	if (base->dataflow->replaying)
		store_read(base->dataflow->view, operator_state_id(base, 0), replay_chunk,
				   &(Replay){self, batch_create_full(self->codec->ncolumns)});
}

static void
journal_advance(Operator *base, TimestampTz clock)
{
	Journal *self = (Journal *) base;
	Sink *sink = base->dataflow->sink;
	TimestampTz expired;

	if (!base->node->sectioned ||
		(expired = hop_previous_end(base->node->window, dataflow_expired(base->dataflow, clock))) ==
			self->expired)
		return;
	if (self->section <= expired)
		bytes_begin(&self->chunk);
	sink->methods->drop_sections(sink, operator_state_id(base, 0), expired);
	self->expired = expired;
}

static const OperatorMethods journal_methods = {.push = journal_push,
												.flush = journal_flush,
												.advance = journal_advance,
												.finish = write_chunk};

Operator *
journal_create(Dataflow *dataflow, const PlanNode *node)
{
	Journal *self = (Journal *) operator_create(dataflow, node, &journal_methods, sizeof(Journal));

	self->codec = row_codec_for(node->columns);
	self->values = palloc(node->columns->natts * sizeof(Datum));
	self->nulls = palloc(node->columns->natts * sizeof(bool));
	initStringInfo(&self->row);
	initStringInfo(&self->chunk);
	bytes_begin(&self->chunk);
	self->expired = TIME_MIN;
	return &self->base;
}

/*
 * stream.c
 *	  Turning a query's output into the events of a derived stream.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "dataflow/reject.h"
#include "output/output.h"

typedef struct StreamOutput
{
	Operator base;
	Datum *values; /* one event */
	bool *nulls;
	bool times_by_window; /* an event's stream_time is the last moment of its final window */
	StringInfoData row;
} StreamOutput;

/* The event's time, or TIME_MAX if it has none that the stream could take */
static TimestampTz
event_time(const StreamOutput *self, const OutputLog *output_log)
{
	const StreamDef *stream = output_log->stream;
	TimestampTz time;

	if (!streamdef_has_event_time(stream))
		return TIME_MIN;
	if (self->nulls[stream->time_column])
		return TIME_MAX;
	time = streamdef_time(stream, self->values[stream->time_column]);
	return time == TIME_MIN || time > MAX_CLOCK ||
				   (output_log->own_clock &&
					streamdef_is_after(stream, self->values[stream->time_column],
									   GetCurrentTimestamp() + stream->options.max_future))
			   ? TIME_MAX
			   : time;
}

static void
put_event(StreamOutput *self, const Batch *batch, int row)
{
	Dataflow *dataflow = self->base.dataflow;
	const StreamDef *stream = dataflow->output_log->stream;
	int ncolumns = self->base.node->columns->natts;
	TimestampTz time;

	batch_get_row(batch, row, ncolumns, self->values, self->nulls);

	/* Without a stream operator, a further column can only be stream_time. */
	self->values[ncolumns] = TimestampTzGetDatum(dataflow->instant);
	self->nulls[ncolumns] = false;
	output_add_columns(dataflow, batch->weights[row], self->values + ncolumns,
					   self->nulls + ncolumns);
	if (self->times_by_window)
		self->values[stream->time_column] = TimestampTzGetDatum(
			(batch->section != NO_SECTION ? batch->section : dataflow->instant) - 1);
	if ((time = event_time(self, dataflow->output_log)) == TIME_MAX)
	{
		dataflow->tally->sequence -= dataflow->plan->view->output != OUTPUT_TABLE;
		dataflow->tally->failed++;
		reject_group(
			dataflow, CreateTupleDescCopy(stream->columns), self->values, self->nulls,
			&(ErrorData){.elevel = ERROR,
						 .sqlerrcode = ERRCODE_DATETIME_VALUE_OUT_OF_RANGE,
						 .message = "event time is null, infinite or too far in the future"});
		return;
	}
	self->row.len = 0;
	row_encode(stream->codec, self->values, self->nulls, &self->row);
	output_log_put(dataflow->output_log, &self->row, time);
	self->base.rows_out++;
}

static void
stream_push(Operator *base, const Batch *batch)
{
	for (int row = 0; row < batch->nrows; row++)
		if (output_appends_row(base->dataflow, batch->weights[row]))
			for (int32 left = abs(batch->weights[row]); left > 0; left--)
				put_event((StreamOutput *) base, batch, row);
}

static const OperatorMethods stream_methods = {.push = stream_push};

Operator *
stream_output_create(Dataflow *dataflow, const PlanNode *node)
{
	StreamOutput *self =
		(StreamOutput *) operator_create(dataflow, node, &stream_methods, sizeof(StreamOutput));
	TupleDesc columns = output_columns(node->columns, dataflow->plan->view);
	TupleDesc actual = dataflow->output_log->stream->columns;

	for (int i = 0; i < Max(columns->natts, actual->natts); i++)
		if (i >= actual->natts || i > columns->natts ||
			TupleDescAttr(actual, i)->atttypid !=
				(i < columns->natts ? TupleDescAttr(columns, i)->atttypid : TIMESTAMPTZOID))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("stream \"%s\" no longer has the columns of its query",
						   get_rel_name(dataflow->plan->view->table)),
					errhint("Drop the stream and create it again."));

	self->values = palloc((columns->natts + 1) * sizeof(Datum));
	self->nulls = palloc0((columns->natts + 1) * sizeof(bool));
	self->times_by_window = dataflow->plan->view->options.emit_final &&
							dataflow->output_log->stream->time_column >= node->columns->natts;
	initStringInfo(&self->row);
	return &self->base;
}

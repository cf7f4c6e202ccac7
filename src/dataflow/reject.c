/*
 * reject.c
 *	  Recording what a view could not count, in stream.rejects.
 *
 * Within an instant a table or a join may emit a row and take it back.  If such a row
 * fails, reporting it at once would make the rejects depend on the order of pushes.  So it
 * is kept as a suspect, and reported only if it is still there when the instant ends.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "dataflow/reject.h"
#include "expr/attempt.h"

typedef struct Suspect
{
	int64 weight;
	int sqlerrcode;
	char *message;
} Suspect;

typedef struct Conversion
{
	Oid type;
	Datum value;
	Datum json;
} Conversion;

static void
convert(void *arg, int row)
{
	Conversion *conversion = arg;
	FmgrInfo function;

	fmgr_info(F_TO_JSONB, &function);
	fmgr_info_set_expr(
		(Node *) makeFuncExpr(F_TO_JSONB, JSONBOID,
							  list_make1(makeNullConst(conversion->type, -1, InvalidOid)),
							  InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
		&function);
	conversion->json = FunctionCall1(&function, conversion->value);
}

/* jsonb cannot hold every value; the row's text form then stands for it. */
static void
convert_as_text(void *arg, int row, const ErrorData *error)
{
	Conversion *conversion = arg;

	conversion->value = CStringGetTextDatum(OidOutputFunctionCall(F_RECORD_OUT, conversion->value));
	conversion->type = TEXTOID;
	convert(conversion, row);
}

Datum
reject_as_json(Datum record)
{
	Conversion conversion = {RECORDOID, record};

	attempt_rows(1, convert, convert_as_text, &conversion);
	return conversion.json;
}

/*
 * Were the failures that occur now reported when their rows first came?  That is so in
 * a replay, and in a rebuild that has not called reject_forget_errors().
 */
static bool
has_failed_before(const Dataflow *dataflow)
{
	return dataflow->replaying || (dataflow->refilling && !dataflow->reports_anew);
}

/* Report a row as failed, or as late if "error" is NULL.  This fills in the rest of "reject". */
static void
write_reject(Dataflow *dataflow, TupleDesc columns, Datum *row, bool *row_nulls,
			 const ErrorData *error, Reject reject)
{
	if (error != NULL && dataflow->plan->view->options.stop_on_error)
		ReThrowError(unconstify(ErrorData *, error));
	reject.event =
		reject_as_json(HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), row, row_nulls)));

	reject.sqlstate = error != NULL ? unpack_sql_state(error->sqlerrcode) : NULL;
	reject.message = error != NULL ? error->message
								   : psprintf("no window takes the event at clock %s",
											  timestamptz_to_str(dataflow->instant));
	dataflow->sink->methods->put_reject(dataflow->sink, &reject);
}

static void
write_event(Dataflow *dataflow, const StreamDef *stream, const Event *event, const ErrorData *error)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "stream reject", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Datum *values = palloc(stream->columns->natts * sizeof(Datum));
	bool *nulls = palloc(stream->columns->natts * sizeof(bool));
	ByteReader row = event_row(event);

	row_decode(stream->codec, &row, values, nulls);
	write_reject(dataflow, stream->columns, values, nulls, error,
				 (Reject){.counts = true, .source = stream->id, .at = event->at});
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* Has this straggler been reported already, by way of another window on its stream? */
static bool
is_known_late(Dataflow *dataflow, const StreamDef *stream, const Event *event)
{
	int64 key[2] = {stream->id, event->at.ordinal};
	HASHCTL sizes = {.keysize = sizeof(key), .entrysize = sizeof(key), .hcxt = dataflow->context};
	bool found;

	if (list_length(dataflow->plan->windows) == 1)
		return false;
	if (dataflow->late == NULL)
		dataflow->late =
			hash_create("stream late events", 64, &sizes, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	hash_search(dataflow->late, key, HASH_ENTER, &found);
	return found;
}

void
reject_late(Dataflow *dataflow, const StreamDef *stream, const Event *event)
{
	if (dataflow->refilling || is_known_late(dataflow, stream, event))
		return;
	write_event(dataflow, stream, event, NULL);
}

/* Report a row of the input that is pushing as late: as its event, if it has one. */
void
reject_late_row(Operator *self, const Batch *batch, int row)
{
	const PlanNode *input = plan_input(self->node, self->sender);
	Datum *values = palloc(input->columns->natts * sizeof(Datum));
	bool *nulls = palloc(input->columns->natts * sizeof(bool));

	if (self->dataflow->refilling)
		return;
	if (batch->events != NULL)
	{
		if (!batch->events[row]->rejected)
			reject_late(self->dataflow, input->window->stream, batch->events[row]);
		batch->events[row]->rejected = true;
		return;
	}
	batch_get_row(batch, row, input->columns->natts, values, nulls);
	write_reject(self->dataflow, input->columns, values, nulls, NULL, (Reject){.counts = true});
}

/* An event that fails in several windows of a HOP is reported once. */
void
reject_event(Dataflow *dataflow, const StreamDef *stream, Event *event, const ErrorData *error)
{
	if (has_failed_before(dataflow) || event->rejected)
		return;
	event->rejected = true;
	write_event(dataflow, stream, event, error);
}

/*
 * Report that a group's output row could not be computed.  Its events were accepted, so the
 * view's count of failed events stays as it is.
 */
void
reject_group(Dataflow *dataflow, TupleDesc columns, Datum *values, bool *nulls,
			 const ErrorData *error)
{
	if (!has_failed_before(dataflow))
		write_reject(dataflow, columns, values, nulls, error, (Reject){.counts = false});
}

static void
encode_suspect(void *owner, void *payload, StringInfo out)
{
	const Suspect *suspect = payload;

	bytes_put_int(out, suspect->weight);
	bytes_put_int(out, suspect->sqlerrcode);
	appendStringInfoString(out, suspect->message);
}

static void
decode_suspect(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	Suspect *suspect = payload;
	Size length;

	suspect->weight = bytes_get_int(in);
	suspect->sqlerrcode = (int) bytes_get_int(in);
	length = in->end - in->next;
	suspect->message =
		memcpy(MemoryContextAllocZero(table->context, length + 1), bytes_take(in, length), length);
}

/*
 * Note a failed row, or with a negative weight take it back.  An operator must pass the same
 * columns every time.
 */
void
reject_suspect(Operator *self, TupleDesc columns, const Datum *values, const bool *nulls,
			   int64 weight, const ErrorData *error)
{
	static const PayloadMethods methods = {.encode = encode_suspect, .decode = decode_suspect};
	StateTable *table;
	Suspect *suspect;

	if (has_failed_before(self->dataflow))
		return;
	if (self->suspects == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(self->context);

		self->suspects =
			state_create(columns, MATCH_IDENTICAL, sizeof(Suspect), &methods, NULL, false);
		operator_spill(self, self->suspects);
		MemoryContextSwitchTo(caller);
	}
	table = state_table(self->suspects, NO_SECTION, true);
	suspect = state_payload(self->suspects, state_touch_row(table, values, nulls));
	suspect->weight += weight;
	if (suspect->message != NULL)
		return;
	suspect->sqlerrcode = error->sqlerrcode;
	suspect->message = MemoryContextStrdup(table->context, error->message);
}

/* The instant has ended: report the suspects that have stayed. */
void
reject_suspects(Operator *self)
{
	State *suspects = self->suspects;
	StateCursor cursor;

	for (state_open_scan(&cursor, suspects, TIME_MIN, NO_SECTION); operator_next(self, &cursor);)
		for (int i = 0; i < cursor.count; i++)
		{
			StateEntry *entry = cursor.entries[i];
			const Suspect *suspect = state_payload(suspects, entry);
			ErrorData error = {.elevel = ERROR,
							   .output_to_server = true,
							   .sqlerrcode = suspect->sqlerrcode,
							   .message = suspect->message};

			for (int64 left = suspect->weight; left > 0; left--)
			{
				write_reject(self->dataflow, suspects->key_columns, state_keys(suspects, entry),
							 entry->nulls, &error, (Reject){.counts = true});
				MemoryContextReset(self->scratch);
			}
		}
	state_drop_tables(suspects, NO_SECTION);
}

/*
 * Report that a row of an operator's only input has failed.  A removal is not reported,
 * because the same row failed when it was added.
 */
void
reject_row(Operator *self, const Batch *batch, int row, const ErrorData *error)
{
	const PlanNode *input = self->node->input;
	const Operator *sender = list_nth(self->dataflow->operators, input->number);
	Sink *sink = self->dataflow->sink;
	int ncolumns = input->columns->natts;
	Datum *values;
	bool *nulls;

	Assert(list_length(self->node->inputs) == 1);
	if (batch->events != NULL)
	{
		if (batch->weights[row] > 0)
			reject_event(self->dataflow, input->window->stream, batch->events[row], error);
		return;
	}
	if (sink->methods->put_failure != NULL)
	{
		sink->methods->put_failure(sink, self, batch, row, error);
		return;
	}
	values = palloc(ncolumns * sizeof(Datum));
	nulls = palloc(ncolumns * sizeof(bool));
	batch_get_row(batch, row, ncolumns, values, nulls);

	if (sender->methods->mask_reject != NULL)
		sender->methods->mask_reject(sender, nulls);
	if (!input->settled)
		reject_suspect(self, input->columns, values, nulls, batch->weights[row], error);
	else if (batch->weights[row] > 0)
		reject_group(self->dataflow, input->columns, values, nulls, error);
}

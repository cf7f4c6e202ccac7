/*
 * chain.c
 *	  Calling the triggers of the events that calls themselves send.
 *
 * Such events go to the log like any others, for views and consumers.  A copy
 * waits here, first in first out, until the outside event's calls are done.
 * A row of stream_catalog.chained then tells each trigger that was called to
 * skip this transaction when it meets it in the log.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "log/append.h"
#include "settings.h"
#include "trigger/trigger.h"

#define MAX_DEPTH 100

typedef struct Sent
{
	int64 source;
	SubTransactionId subtransaction;
	uint64 call; /* a trigger gets what one call sends as one transaction */
	int depth;
	Origin origin;
	bool first; /* of its call, in its stream */
	int size;
	char row[FLEXIBLE_ARRAY_MEMBER];
} Sent;

static Run *current;
static MemoryContext context; /* of the queue */
static List *queue;
static uint64 call_number;
static int call_depth;

static bool
has_triggers(int64 source)
{
	ListCell *cell;

	foreach(cell, current->triggers)
		if (((const ContinuousTrigger *) lfirst(cell))->entry.source == source)
			return true;
	return false;
}

static void
on_event(const StreamDef *stream, const StringInfoData *row)
{
	MemoryContext caller;
	Sent *sent;

	if (current == NULL || !has_triggers(stream->id))
		return;
	if (current->origin.trigger == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_FUNCTION_DEFINITION),
				errmsg("cannot send events while a trigger's WHEN condition is being planned"),
				errhint("A function that writes must not be declared IMMUTABLE."));
	caller = MemoryContextSwitchTo(context);
	sent = palloc(offsetof(Sent, row) + row->len);
	sent->source = stream->id;
	sent->subtransaction = GetCurrentSubTransactionId();
	sent->call = call_number;
	sent->depth = call_depth + 1;
	sent->origin = current->origin;
	sent->first = true;
	sent->size = row->len;
	memcpy(sent->row, row->data, row->len);
	queue = lappend(queue, sent);
	MemoryContextSwitchTo(caller);
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId self, SubTransactionId parent, void *arg)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && queue != NIL &&
		   ((Sent *) llast(queue))->subtransaction >= self)
	{
		pfree(llast(queue));
		queue = list_delete_last(queue);
	}
}

void
chain_init(void)
{
	context = AllocSetContextCreate(TopMemoryContext, "stream chain", ALLOCSET_DEFAULT_SIZES);
	log_append_observer = on_event;
	RegisterSubXactCallback(on_subtransaction, NULL);
}

void
chain_begin(Run *run)
{
	current = run;
}

static void
empty_queue(void)
{
	queue = NIL;
	MemoryContextReset(context);
}

void
chain_end(void)
{
	current = NULL;
	empty_queue();
}

/* A call is about to begin.  That of an outside event has depth 0. */
void
chain_note_call(int depth)
{
	call_number++;
	call_depth = depth;
}

static void
check_bounds(Run *run, const Sent *sent)
{
	bool too_deep = sent->depth > MAX_DEPTH;

	if (!too_deep && context->mem_allocated / 1024 <= (Size) setting_state_memory)
		return;
	trigger_leave(run);
	run->running = sent->origin.trigger;
	run->runaway = true;
	ereport(ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
			too_deep
				? errmsg("chain of continuous triggers is more than %d calls deep", MAX_DEPTH)
				: errmsg("events of a chain of continuous triggers exceed stream.state_memory"),
			errhint("Look for triggers that send each other events without end."));
}

/* Make a trigger part of this transaction's workflows.  Returns false if it is gone. */
static bool
enlist(Run *run, ContinuousTrigger *trigger)
{
	if (trigger->chained)
		return true;
	trigger_leave(run);
	run->running = trigger;
	if (trigger->dropped || (trigger->definition == NULL && !trigger_lock(trigger)))
		return false;
	if (!triggers_is_active(&trigger->entry))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a workflow needs continuous trigger \"%s\", which is not running",
					   NameStr(trigger->entry.name)));
	if (trigger->definition == NULL)
		trigger_load(run, trigger);

	tables_insert(TABLE_CHAINED,
				  (Datum[]){Int64GetDatum(trigger->entry.id), Int64GetDatum(tables_era()),
							Int64GetDatum(U64FromFullTransactionId(GetTopFullTransactionId()))},
				  (bool[CHAINED_COLUMNS]){0});
	return trigger->chained = true;
}

/* Call a trigger for an event of the queue, or for all that the same call sent to its stream. */
static void
deliver(Run *run, ContinuousTrigger *trigger, int index)
{
	const Sent *first = list_nth(queue, index);
	MemoryContext caller = MemoryContextSwitchTo(run->scratch);
	int end = trigger->definition->per_transaction ? list_length(queue) : index + 1;
	List *events = NIL;

	chain_note_call(first->depth);
	for (int i = index; i < end && ((Sent *) list_nth(queue, i))->call == first->call; i++)
	{
		Sent *sent = list_nth(queue, i);

		if (sent->source != first->source)
			continue;
		sent->first = i == index && sent->first;
		events = lappend(events, trigger_decode(run, trigger,
												(ByteReader){sent->row, sent->row + sent->size},
												NO_ORDINAL));
	}
	trigger_call(run, trigger, events);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(run->scratch);
}

/* Make the calls that those so far have caused, and so on. */
void
chain_follow(Run *run)
{
	ListCell *cell;

	for (int i = 0; i < list_length(queue); i++)
	{
		const Sent *sent = list_nth(queue, i);

		run->origin = sent->origin;
		check_bounds(run, sent);
		foreach(cell, run->triggers)
		{
			ContinuousTrigger *trigger = lfirst(cell);

			if (trigger->entry.source == sent->source && enlist(run, trigger) &&
				(sent->first || !trigger->definition->per_transaction))
				deliver(run, trigger, i);
		}
	}
	empty_queue();
}

/* Has the trigger had the events of a transaction by way of a chain?  If that is NULL, of any? */
bool
chain_has_record(int64 trigger, const LogTransaction *transaction, Snapshot snapshot)
{
	TableScan scan;
	bool found;

	tables_scan_begin(&scan, TABLE_CHAINED, snapshot);
	if (transaction != NULL)
		tables_scan_seek(&scan, 3, (int64[]){trigger, transaction->era, transaction->xid},
						 BTEqualStrategyNumber, ForwardScanDirection);
	else
		tables_scan_seek(&scan, 1, &trigger, BTEqualStrategyNumber, BackwardScanDirection);
	found = tables_scan_next(&scan);
	tables_scan_end(&scan);
	return found;
}

/* The trigger has skipped the transaction in the log, and will not meet it again. */
void
chain_remove_record(int64 trigger, const LogTransaction *transaction)
{
	tables_delete(TABLE_CHAINED, 3, (int64[]){trigger, transaction->era, transaction->xid},
				  BTEqualStrategyNumber);
}

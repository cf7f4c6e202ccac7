/*
 * call.c
 *	  One call of a trigger's function.
 *
 * Lists of events have CallEvents, in the run's scratch context.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/array.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "expr/attempt.h"
#include "support/error.h"
#include "trigger/trigger.h"

/* Decoding may run a domain's constraints, so it too is done as the trigger's owner. */
CallEvent *
trigger_decode(Run *run, ContinuousTrigger *trigger, ByteReader row, int64 ordinal)
{
	CallEvent *event = palloc(sizeof(CallEvent));
	TupleTableSlot *slot = ExecClearTuple(trigger->slot);

	trigger_enter(run, trigger);
	streamdef_decode(trigger->stream, row, NULL, slot->tts_values, slot->tts_isnull);
	event->record = HeapTupleGetDatum(
		heap_form_tuple(slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull));
	event->ordinal = ordinal;
	return event;
}

static bool
is_wanted(const ContinuousTrigger *trigger, Datum event)
{
	if (trigger->condition == NULL)
		return true;
	ExecStoreHeapTupleDatum(event, trigger->slot);
	return ExecQualAndReset(trigger->condition, trigger->context);
}

static Datum
make_argument(const ContinuousTrigger *trigger, List *events)
{
	Datum *elements;
	ListCell *cell;

	if (!trigger->definition->per_transaction)
		return ((const CallEvent *) linitial(events))->record;
	elements = palloc(list_length(events) * sizeof(Datum));
	foreach(cell, events)
		elements[foreach_current_index(cell)] = ((const CallEvent *) lfirst(cell))->record;
	return PointerGetDatum(construct_array(elements, list_length(events),
										   trigger->slot->tts_tupleDescriptor->tdtypeid, -1, false,
										   TYPALIGN_DOUBLE));
}

static void
call_function(ContinuousTrigger *trigger, List *events)
{
	LOCAL_FCINFO(fcinfo, 1);
	PgStat_FunctionCallUsage usage;

	InitFunctionCallInfoData(*fcinfo, &trigger->function, 1, InvalidOid, NULL, NULL);
	fcinfo->args[0] = (NullableDatum){make_argument(trigger, events), false};
	pgstat_init_function_usage(fcinfo, &usage);
	(void) FunctionCallInvoke(fcinfo);
	pgstat_end_function_usage(&usage, true);
	trigger->entry.progress.calls++;
}

static void
describe_call(void *arg)
{
	errcontext("continuous trigger \"%s\"", NameStr(((const ContinuousTrigger *) arg)->entry.name));
}

/*
 * Call the function as a statement would, and undo any SET.  The events that fail the WHEN
 * condition are removed from *events.
 */
static void
invoke(ContinuousTrigger *trigger, List **events)
{
	ErrorContextCallback callback = {error_context_stack, describe_call, trigger};
	int guc_level = NewGUCNestLevel();
	List *wanted = NIL;
	ListCell *cell;

	error_context_stack = &callback;
	CHECK_FOR_INTERRUPTS();
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());

	/* A deferred trigger would run at commit: not as the owner, and too late to undo one call. */
	AfterTriggerSetState(&(ConstraintsSetStmt){.type = T_ConstraintsSetStmt});
	foreach(cell, *events)
		if (is_wanted(trigger, ((const CallEvent *) lfirst(cell))->record))
			wanted = lappend(wanted, lfirst(cell));
	if ((*events = wanted) != NIL)
		call_function(trigger, wanted);

	PopActiveSnapshot();
	AtEOXact_GUC(false, guc_level);
	error_context_stack = callback.previous;
}

typedef struct Invocation
{
	ContinuousTrigger *trigger;
	List **events;
} Invocation;

static void
run_invocation(void *arg, int unused)
{
	invoke(((Invocation *) arg)->trigger, ((Invocation *) arg)->events);
}

/* Call a trigger for one event, or for those of one transaction. */
void
trigger_call(Run *run, ContinuousTrigger *trigger, List *events)
{
	ErrorData *error = NULL;

	trigger_enter(run, trigger);
	trigger->moved = run->calling = true;
	if (run->careful && !trigger->definition->options.stop_on_error)
		error = attempt_until_error(1, &(int){0}, run_invocation, &(Invocation){trigger, &events});
	else
		invoke(trigger, &events);
	run->calling = false;

	if (error != NULL && error_may_pass(error))
		ReThrowError(error);
	if (error != NULL)
		trigger_reject(run, trigger, events, error);
}

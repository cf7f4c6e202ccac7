/*
 * load.c
 *	  Making a trigger ready to be called, and running code on its behalf.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/objectaccess.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "storage/registry.h"
#include "support/role.h"
#include "trigger/trigger.h"
#include "view/quarantine.h"

static bool entered; /* we are some trigger's owner */
static RoleSwitch outside;

/*
 * Keep a trigger as it is until we commit, and learn what has been done to it
 * since the run began.  Returns false if it has been dropped.
 */
bool
trigger_lock(ContinuousTrigger *trigger)
{
	const TriggerEntry *now;
	Registration stream;

	/* Lock in the same order as dropping the stream would, or the two could deadlock. */
	if (registry_find_id(trigger->entry.source, SnapshotSelf, &stream))
		LockRelationOid(stream.relation, AccessShareLock);
	LockRelationOid(trigger->entry.definition, RowExclusiveLock);

	now = triggers_find_id(trigger->entry.id, SnapshotSelf);
	if ((trigger->dropped = now == NULL))
		return false;
	trigger->entry.paused = now->paused;
	trigger->entry.resumes = now->resumes;
	return true;
}

/* Stop running as a trigger's owner, and blame no trigger for an error from here on. */
void
trigger_leave(Run *run)
{
	if (run->running != NULL && entered)
	{
		role_leave(outside);
		quarantine_watch(0);
	}
	entered = false;
	run->running = NULL;
}

/*
 * Run as a trigger's owner and under its settings.  That lasts until another
 * is entered, so that a series of calls pays for it once.
 */
void
trigger_enter(Run *run, ContinuousTrigger *trigger)
{
	if (run->running == trigger && entered)
		return;
	trigger_leave(run);
	run->running = trigger;
	quarantine_watch(trigger->entry.id);
	outside = role_enter(trigger->definition->owner, trigger->definition->settings);
	entered = true;
}

/* Load a trigger that trigger_lock has locked, in the current memory context, and enter it. */
void
trigger_load(Run *run, ContinuousTrigger *trigger)
{
	const TriggerDef *definition;
	Relation rel;

	Assert(!trigger->dropped && trigger->definition == NULL);
	trigger_leave(run);
	run->running = trigger;
	trigger->definition = definition = triggerdef_read(trigger->entry.definition);
	trigger_enter(run, trigger);
	triggerdef_check_privileges(definition);

	rel = table_open(definition->stream, AccessShareLock);
	trigger->stream = streamdef_get(rel);
	trigger->slot =
		MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(rel)), &TTSOpsVirtual);
	table_close(rel, NoLock);
	if (trigger->stream->id != trigger->entry.source)
		elog(ERROR, "the definition of continuous trigger \"%s\" has been replaced",
			 definition->name);

	InvokeFunctionExecuteHook(definition->call->funcid);
	fmgr_info(definition->call->funcid, &trigger->function);
	fmgr_info_set_expr((Node *) definition->call, &trigger->function);
	if (definition->condition == NULL)
		return;
	trigger->condition =
		ExecInitQual(make_ands_implicit(expression_planner(definition->condition)), NULL);
	trigger->context = CreateStandaloneExprContext();
	trigger->context->ecxt_scantuple = trigger->slot;
}

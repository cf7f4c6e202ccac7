/*
 * load.c
 *	  Making a trigger ready to be called, and running code on its behalf.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/objectaccess.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "key/digest.h"
#include "storage/registry.h"
#include "support/role.h"
#include "trigger/trigger.h"
#include "view/quarantine.h"

static bool entered; /* we are some trigger's owner */
static RoleSwitch outside;

typedef struct WantedLock
{
	Oid relid;
	LOCKMODE mode;
} WantedLock;

/*
 * Take the locks that trigger_lock will need for some triggers, and never wait for one while
 * holding another.  A command may lock several streams and triggers in any order.
 */
void
trigger_lock_ahead(List *triggers)
{
	WantedLock *locks = palloc(2 * list_length(triggers) * sizeof(WantedLock));
	int count = 0;
	ListCell *cell;

	foreach(cell, triggers)
	{
		const TriggerEntry *entry = &((const ContinuousTrigger *) lfirst(cell))->entry;
		Registration stream;

		if (!registry_find_id(entry->source, SnapshotSelf, &stream))
			continue;
		locks[count++] = (WantedLock){stream.relation, AccessShareLock};
		locks[count++] = (WantedLock){entry->definition, RowExclusiveLock};
	}
	for (int held = 0; held < count; held++)
	{
		WantedLock next = locks[held];

		if (ConditionalLockRelationOid(next.relid, next.mode))
			continue;
		locks[held] = locks[0];
		for (; held > 0; held--)
			UnlockRelationOid(locks[held].relid, locks[held].mode);
		locks[0] = next;
		LockRelationOid(next.relid, next.mode);
	}
	pfree(locks);
}

/*
 * Keep a trigger as it is until we commit, and learn what has been done to it
 * since the run began.  Returns false if it has been dropped.
 */
bool
trigger_lock(ContinuousTrigger *trigger)
{
	const TriggerEntry *now;
	Registration stream = {0};

	/* Lock in the same order as dropping the stream would, or the two could deadlock. */
	if (registry_find_id(trigger->entry.source, SnapshotSelf, &stream))
		LockRelationOid(stream.relation, AccessShareLock);
	LockRelationOid(trigger->entry.definition, RowExclusiveLock);
	trigger->locked_stream = stream.relation;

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

static void
load_key(ContinuousTrigger *trigger)
{
	const StreamDef *stream = trigger->stream;
	const KeyDef *key = trigger->definition->key;

	digest_check_key(stream->relid, key, TRIGGER_KEY_NOUN);
	trigger->key_columns = palloc0(stream->columns->natts * sizeof(bool));
	for (int i = 0; i < stream->columns->natts; i++)
		for (int k = 0; k < key->ncolumns; k++)
			trigger->key_columns[i] |= stream->attnums[i] == key->columns[k].attnum;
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
	if (quarantine_holds(trigger->entry.id))
		ereport(ERROR, errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
				errmsg("the worker process died while calling this trigger"));
	trigger->definition = definition = triggerdef_read(trigger->entry.definition);
	trigger_enter(run, trigger);
	triggerdef_check_privileges(definition);

	rel = table_open(definition->stream, AccessShareLock);
	trigger->stream = streamdef_get(rel);
	trigger->slot =
		MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(rel)), &TTSOpsVirtual);
	table_close(rel, NoLock);
	if (trigger->stream->id != trigger->entry.source ||
		(definition->key != NULL) != trigger->entry.keyed)
		elog(ERROR, "the definition of continuous trigger \"%s\" has been replaced",
			 definition->name);
	if (definition->key != NULL)
		load_key(trigger);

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

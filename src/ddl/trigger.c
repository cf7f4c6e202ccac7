/*
 * trigger.c
 *	  Registering and forgetting continuous triggers, and protecting their definitions.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "catalog/ready.h"
#include "ddl/trigger.h"
#include "log/append.h"
#include "log/edition.h"
#include "storage/registry.h"
#include "storage/triggers.h"

/* With start = 'now', a mark in the log says where in the order the trigger begins. */
void
ddl_register_trigger(Oid definition, const TriggerDef *trigger, int64 source)
{
	TriggerEntry entry = {.id = registry_new_id(),
						  .source = source,
						  .definition = definition,
						  .progress = {.started = true, .place = PLACE_START}};

	namestrcpy(&entry.name, trigger->name);
	entry.progress.place.event = edition_current(source, SnapshotSelf).first_event;
	triggers_insert(&entry);
	if (trigger->options.start_now)
		log_append_mark(registration_start_mark(entry.id), TIME_MIN);
	else
		triggers_write_progress(&entry);
	log_append_definitions_changed();
}

/* A relation is being dropped, and may be a trigger's definition. */
void
ddl_forget_trigger(Oid relid)
{
	const TriggerEntry *entry = triggers_find_definition(relid);

	if (entry == NULL)
		return;
	triggers_remove(entry->id);
	log_append_definitions_changed();
}

/* Before a command runs.  A restore that is under way may do as it likes. */
void
ddl_protect_triggers(const Node *command)
{
	const RangeVar *name = NULL;
	const TriggerEntry *entry;

	if (IsA(command, ViewStmt) && ((const ViewStmt *) command)->replace)
		name = ((const ViewStmt *) command)->view;
	else if (IsA(command, RuleStmt))
		name = ((const RuleStmt *) command)->relation;

	if (name != NULL && ready_is_set() &&
		(entry = triggers_find_definition(RangeVarGetRelid(name, NoLock, true))) != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change the definition of continuous trigger \"%s\"",
					   NameStr(entry->name)),
				errhint("Replace its function, or drop the trigger and create it again."));
}

/*
 * handover.c
 *	  Refusing to hand a table that we follow or write over to another extension.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "storage/sinval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "capture/capture.h"
#include "catalog/managed.h"
#include "catalog/marker.h"
#include "catalog/ready.h"
#include "catalog/streamdef.h"
#include "ddl/handover.h"

/*
 * Has a table the guard trigger of a continuous view?  To make a local table, Citus drops the
 * view's query and replaces the table with a copy.  The registry then knows neither, so only the
 * guard identifies the copy.
 */
static bool
has_guard(Oid relid)
{
	Relation table = try_relation_open(relid, AccessShareLock);
	bool found = false;

	if (table == NULL)
		return false;
	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
		found |= marker_is_function(table->trigdesc->triggers[i].tgfoid, "guard");
	relation_close(table, AccessShareLock);
	return found;
}

/* What a relation is, if we write its rows; or NULL */
static const char *
describe_if_ours(Oid relid)
{
	if (capture_is_own_catalog(relid))
		return "catalog";
	if (streamdef_is_stream(relid))
		return "stream";
	return has_guard(relid) ? "continuous view" : NULL;
}

/*
 * The table has just been given to an extension.  An older version of ours let
 * views follow hypertables.  Such a view has failed, and must not also fail
 * each INSERT that adds a chunk, so a source that was already managed is skipped.
 */
static void
check_not_needed(Oid table, const char *kind)
{
	const char *ours = describe_if_ours(table);
	ListCell *cell;

	if (ours != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s \"%s\" cannot become %s", ours, get_rel_name(table), kind),
				errdetail("Extension \"stream\" writes its rows directly."),
				errhint("Copy the rows to another table, for example with a trigger."));

	foreach(cell, capture_sources_of(table))
	{
		const Registration *source = lfirst(cell);

		if (source->relation != table &&
			OidIsValid(managed_find(list_make1_oid(source->relation), NULL, &(const char *){0})))
			continue;
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("\"%s\", which continuous view \"%s\" follows, cannot become %s",
					   get_rel_name(table), get_rel_name(capture_oldest_reader(source->id)), kind),
				errdetail("Its rows would change unseen."),
				errhint("Drop the continuous view first."));
	}
}

/*
 * Citus and TimescaleDB take a table over in function calls, which no hook of ours sees, so we
 * check before the commit.  Each such call invalidates some cache, though not always the table's.
 * An ordinary write invalidates none, and so returns at the first test.
 */
static void
on_transaction(XactEvent event, void *arg)
{
	SharedInvalidationMessage *messages;

	if ((event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE) ||
		!TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
		xactGetCommittedInvalidationMessages(&messages, &(bool){false}) == 0)
		return;
	CommandCounterIncrement();
	if (ready_is_set())
		managed_visit_new(check_not_needed);
}

void
ddl_handover_init(void)
{
	RegisterXactCallback(on_transaction, NULL);
}

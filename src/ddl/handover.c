/*
 * handover.c
 *	  Refusing to hand a table that we follow or write over to another extension.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/sinval.h"
#include "utils/lsyscache.h"

#include "capture/capture.h"
#include "catalog/managed.h"
#include "catalog/ready.h"
#include "ddl/handover.h"

/*
 * The table has just been given to an extension.  An older version of ours let
 * views follow hypertables.  Such a view has failed, and must not also fail
 * each INSERT that adds a chunk, so a source that was already managed is skipped.
 */
static void
check_not_needed(Oid table, const char *kind)
{
	Registration entry;
	ListCell *cell;

	if (capture_is_own_catalog(table) || (registry_find(table, &entry) && entry.kind != KIND_TABLE))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s \"%s\" cannot become %s",
					   capture_is_own_catalog(table) ? "catalog"
					   : entry.kind == KIND_STREAM	 ? "stream"
													 : "continuous view",
					   get_rel_name(table), kind),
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
 * The extensions take a table over in function calls, which no hook of ours
 * sees, so we check before the commit.  Each such call invalidates some cache,
 * though not always the table's.  An ordinary write invalidates none, and so
 * costs only the first test here.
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

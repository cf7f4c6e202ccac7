/*
 * stored.c
 *	  Going on from a view's stored state, and replaying the view when that is not enough.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/pg_collation.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/dependencies.h"
#include "convert/convert.h"
#include "output/output.h"
#include "plan/layout.h"
#include "plan/replay.h"
#include "storage/kept.h"
#include "storage/replacement.h"
#include "view/stored.h"

/* Fold in the version that the system's library now has of a collation, if it has any. */
static uint64
mix_collation(uint64 stamp, Oid collation)
{
	bool is_default = collation == DEFAULT_COLLATION_OID;
	LOCAL_FCINFO(call, 1);
	Datum version;

	InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){ObjectIdGetDatum(is_default ? MyDatabaseId : collation)};
	version =
		(is_default ? pg_database_collation_actual_version : pg_collation_actual_version)(call);
	return call->isnull ? stamp : key_mix(stamp, key_hash_string(DatumGetPointer(version)));
}

static uint64
mix_row_type(uint64 stamp, Oid relid)
{
	Relation type = relation_open(relid, NoLock);

	for (int i = 0; i < RelationGetNumberOfAttributes(type); i++)
		stamp = key_mix(stamp, TupleDescAttr(RelationGetDescr(type), i)->atttypid);
	relation_close(type, NoLock);
	return stamp;
}

/*
 * For state_refresh().  A restore gives enums other OIDs, and pg_upgrade may bring other hash
 * functions.  The first changes the OID of the view's table, and the second the system's id.
 */
static uint64
make_stamp(const View *view)
{
	uint64 stamp = key_mix(key_mix(GetSystemIdentifier(), MyDatabaseId), view->entry.relation);
	List *collations = list_make1_oid(DEFAULT_COLLATION_OID);
	ListCell *cell;

	foreach(cell, view->loaded.dataflow->plan->nodes)
	{
		TupleDesc columns = ((const PlanNode *) lfirst(cell))->columns;

		for (int i = 0; i < columns->natts; i++)
			if (OidIsValid(TupleDescAttr(columns, i)->attcollation))
				collations =
					list_append_unique_oid(collations, TupleDescAttr(columns, i)->attcollation);
	}
	foreach(cell, collations)
		stamp = mix_collation(stamp, lfirst_oid(cell));
	foreach(cell, view->loaded.row_types)
		stamp = mix_row_type(stamp, ((const Dependency *) lfirst(cell))->object);
	return key_mix(stamp, layout_stamp(view->loaded.dataflow->plan));
}

/*
 * All that a row's result rests on, besides the row.  If a function is replaced or the owner
 * renamed, a row would leave the operators otherwise than it came, unless the view is replayed.
 */
static uint64
stamp_of_meaning(const View *view)
{
	uint64 stamp = view->loaded.dataflow->stamp;
	ListCell *cell;

	foreach(cell, view->loaded.dependencies)
		stamp += key_mix(key_mix(1, ((const Dependency *) lfirst(cell))->object),
						 ((const Dependency *) lfirst(cell))->version);
	return stamp;
}

static bool
gains_columns(const View *view)
{
	Replacement replacement = replacement_read(view->entry.id, SnapshotSelf);

	return replacement.method == REPLACE_CARRY &&
		   replacement.old_columns < plan_result(view->loaded.dataflow->plan)->columns->natts;
}

/* What is not needed is not read either, since it may be damaged. */
static bool
needs_stored_state(const View *view)
{
	return view->progress.filled &&
		   !(view->progress.repair && replay_restores_all(view->loaded.dataflow->plan) &&
			 kept_source(view->entry.id) == 0);
}

static bool
converts(const View *view)
{
	return view->progress.unconverted && needs_stored_state(view);
}

/* Have the counters of a Progress that has just been read go by the numbers of a plan's nodes. */
void
view_number_counters(Progress *progress, const ViewPlan *plan)
{
	Numbers *counters = &progress->counters;

	if (progress->unconverted)
		counters->count = convert_counters(plan, counters->items, counters->count);
}

/* Open the store of a view that has its plan and no operators, and decide whether to replay it. */
void
view_open_store(View *view)
{
	Dataflow *dataflow = view->loaded.dataflow;
	Progress *progress = &view->progress;
	bool discards = progress->store.manifest != 0 && !needs_stored_state(view);
	bool has_changed;

	view_number_counters(progress, dataflow->plan);
	if (discards)
		progress->store = (StoreMark){0};
	dataflow_open_store(dataflow, progress->store);
	if (discards)
		store_discard_stored(dataflow->host.store);
	dataflow->stamp = make_stamp(view);
	dataflow->resumes = progress->begun;
	has_changed = store_set_stamp(dataflow->host.store, stamp_of_meaning(view));
	if (progress->begun && converts(view))
		dataflow->replayed = convert_choose_replayed(dataflow->plan);
	else if (progress->begun &&
			 (has_changed || progress->repair || dataflow_has_other_states(dataflow) ||
			  output_has_moved(dataflow) || gains_columns(view)))
		dataflow->replayed = kept_source(view->entry.id) != 0 ? dataflow->plan->replayed_if_kept
															  : dataflow->plan->replayed;
}

/* Bring a view whose operators have just been made to where its last step left it. */
void
view_restore(View *view)
{
	Dataflow *dataflow = view->loaded.dataflow;

	Assert(view_is_entered(view));
	dataflow_count_memory(dataflow);
	dataflow_refresh(dataflow);
	if (converts(view))
		convert_view(view->loaded.driver);
	else if (dataflow->replayed != NULL)
	{
		dataflow_begin_replay(dataflow, false);
		driver_end_replay(view->loaded.driver);
	}
}

/* The view's step is ending: save its state, and note in its progress where that is. */
void
view_save(View *view)
{
	Dataflow *dataflow = view->loaded.dataflow;
	Progress *progress = &view->progress;

	if (!driver_stays_unstored(view->loaded.driver))
		progress->store = dataflow_save(dataflow);
	dataflow_count_memory(dataflow);
	if (progress->unconverted)
		convert_delete_state(view->entry.id);
	progress->unconverted = progress->repair = false;
	dataflow->resumes = view->loaded.driver->begun;
}

/*
 * writer.c
 *	  Writing a view's table.
 *
 * From writer_begin to writer_end is one command, in which no row may be
 * written twice.  It maintains the indexes, checks the constraints and fires
 * the triggers that users have added.  Unique and exclusion constraints need hold only at its end.
 *
 * A row's location is what an index would have for it: the start of its HOT
 * chain.  Fetching by location prunes the page as an index scan would, so a
 * table that is only updated stays small without waiting for VACUUM.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_relation.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/fmgrprotos.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "dataflow/operator.h"
#include "output/writer.h"
#include "storage/extend.h"
#include "storage/tables.h"

/* A row that had a conflict in some indexes when it was written */
typedef struct Suspect
{
	ItemPointerData location;
	List *indexes;
} Suspect;

struct Writer
{
	Relation table;
	EState *estate;
	ResultRelInfo *target;
	IndexFetchTableData *fetch;
	TupleTableSlot *fetched;
	BlockNumber roots_block; /* the page whose HOT chains these start */
	OffsetNumber roots[MaxHeapTuplesPerPage];
	List *suspects;

	bool has_triggers; /* other than the guard */
	bool begun[CMD_DELETE + 1];
	TransitionCaptureState *captures[CMD_DELETE + 1];
};

static Oid table_being_written;
static TransactionId writing_in; /* an error leaves both set */

/* Is the engine itself, rather than one of the table's triggers, writing? */
bool
writer_is_writing(Oid table)
{
	return table == table_being_written && TransactionIdIsCurrentTransactionId(writing_in) &&
		   DatumGetInt32(DirectFunctionCall1(pg_trigger_depth, (Datum) 0)) == 1;
}

static bool
has_user_triggers(Relation table)
{
	const TriggerDesc *triggers = table->trigdesc;

	return triggers != NULL &&
		   (triggers->numtriggers > 1 || strcmp(triggers->triggers[0].tgname, GUARD_TRIGGER) != 0);
}

/* Begin a command that writes a view's table. */
Writer *
writer_begin(Oid table, int ncolumns)
{
	Writer *writer = palloc0(sizeof(Writer));
	RangeTblEntry *rte = makeNode(RangeTblEntry);

	/* An update sets every column, as far as UPDATE OF is concerned. */
	Bitmapset *columns = bms_add_range(NULL, 1 - FirstLowInvalidHeapAttributeNumber,
									   ncolumns - FirstLowInvalidHeapAttributeNumber);

	Assert(InSecurityRestrictedOperation());
	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();
	writer->estate = CreateExecutorState();
	writer->estate->es_output_cid = GetCurrentCommandId(true);
	writer->estate->es_snapshot = GetActiveSnapshot();
	writer->target = makeNode(ResultRelInfo);
	writer->roots_block = InvalidBlockNumber;
	rte->rtekind = RTE_RELATION;
	rte->relid = table;
	rte->relkind = RELKIND_RELATION;
	rte->rellockmode = RowExclusiveLock;
	compat_init_range_table(writer->estate, rte, columns);
	ExecInitResultRelation(writer->estate, writer->target, 1);
	writer->table = writer->target->ri_RelationDesc;
	Assert(CheckRelationLockedByMe(writer->table, RowExclusiveLock, true));
	ExecOpenIndices(writer->target, false);

	if ((writer->has_triggers = has_user_triggers(writer->table)))
	{
		/* A deferred trigger would run at commit, no longer as the owner. */
		AfterTriggerSetState(makeNode(ConstraintsSetStmt));
		AfterTriggerBeginQuery();
		table_being_written = table;
		writing_in = GetCurrentTransactionId();
	}
	return writer;
}

/*
 * Do what a statement does at its start, for each kind of change that a command does make.
 * Without CheckCmdReplicaIdentity, a subscriber would silently miss updates and deletes.
 */
static void
begin_kind(Writer *writer, CmdType kind)
{
	CheckCmdReplicaIdentity(writer->table, kind);
	writer->begun[kind] = true;
	if (writer->has_triggers)
	{
		MemoryContext caller = MemoryContextSwitchTo(writer->estate->es_query_cxt);

		writer->captures[kind] = MakeTransitionCaptureState(writer->target->ri_TrigDesc,
															RelationGetRelid(writer->table), kind);
		MemoryContextSwitchTo(caller);
		(kind == CMD_INSERT	  ? ExecBSInsertTriggers
		 : kind == CMD_UPDATE ? ExecBSUpdateTriggers
							  : ExecBSDeleteTriggers)(writer->estate, writer->target);
	}
}

/* A row as bytes to compare.  ExecCopySlotMinimalTuple() would keep part of a heap header. */
static MinimalTuple
form_image(TupleTableSlot *slot)
{
	slot_getallattrs(slot);
	return heap_form_minimal_tuple(slot->tts_tupleDescriptor, slot->tts_values,
								   slot->tts_isnull SINCE_18(0));
}

/* The table must hold the query's result, so a trigger may only look. */
static void
fire_before_row(Writer *writer, CmdType kind, TupleTableSlot *slot)
{
	const TriggerDesc *triggers = writer->target->ri_TrigDesc;
	ItemPointer old = writer->fetched != NULL ? &writer->fetched->tts_tid : NULL;
	MinimalTuple before;
	MinimalTuple after;
	EPQState recheck;
	bool proceed;

	if (!(kind == CMD_INSERT   ? triggers->trig_insert_before_row
		  : kind == CMD_UPDATE ? triggers->trig_update_before_row
							   : triggers->trig_delete_before_row))
		return;

	before = form_image(slot);
	EvalPlanQualInit(&recheck, writer->estate, NULL, NIL, -1 SINCE_16(NIL));
	if (kind == CMD_INSERT)
		proceed = ExecBRInsertTriggers(writer->estate, writer->target, slot);
	else if (kind == CMD_UPDATE)
		proceed = ExecBRUpdateTriggers(writer->estate, &recheck, writer->target, old, NULL, slot,
									   NULL SINCE_16(NULL) SINCE_18(false));
	else
		proceed = ExecBRDeleteTriggers(writer->estate, &recheck, writer->target, old, NULL,
									   NULL SINCE_16(NULL, NULL) SINCE_18(false));
	EvalPlanQualEnd(&recheck);

	after = form_image(slot);
	if (!proceed || (kind != CMD_DELETE &&
					 (before->t_len != after->t_len || memcmp(before, after, before->t_len) != 0)))
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
				errmsg("a BEFORE trigger on continuous view \"%s\" changed or skipped a row",
					   RelationGetRelationName(writer->table)),
				errhint("Make the trigger return the row as it is, or use an AFTER trigger."));
}

static void
check_row(Writer *writer, CmdType kind, TupleTableSlot *slot)
{
	rows_moved++;
	if (!writer->begun[kind])
		begin_kind(writer, kind);
	if (writer->has_triggers)
		fire_before_row(writer, kind, slot);
	if (kind != CMD_DELETE && RelationGetDescr(writer->table)->constr != NULL)
		ExecConstraints(writer->target, slot, writer->estate);
}

/* Note the indexes in which a row has a conflict for now, and return them. */
static List *
suspect_row(Writer *writer, const TupleTableSlot *slot, List *indexes)
{
	MemoryContext caller;
	Suspect *suspect;

	if (indexes == NIL)
		return NIL;
	caller = MemoryContextSwitchTo(writer->estate->es_query_cxt);
	writer->suspects = lappend(writer->suspects, suspect = palloc(sizeof(Suspect)));
	*suspect = (Suspect){slot->tts_tid, list_copy(indexes)};
	MemoryContextSwitchTo(caller);
	return indexes;
}

/* Each slot's tts_tid becomes its row's location. */
void
writer_insert(Writer *writer, TupleTableSlot **slots, int count)
{
	if (count == 0)
		return;
	for (int i = 0; i < count; i++)
		check_row(writer, CMD_INSERT, slots[i]);
	table_multi_insert(writer->table, slots, count, writer->estate->es_output_cid, 0, NULL);
	if (ItemPointerGetBlockNumber(&slots[0]->tts_tid) !=
		ItemPointerGetBlockNumber(&slots[count - 1]->tts_tid))
		extend_ahead(writer->table, ItemPointerGetBlockNumber(&slots[count - 1]->tts_tid));

	for (int i = 0; i < count && (writer->target->ri_NumIndices > 0 || writer->has_triggers); i++)
	{
		List *recheck = suspect_row(writer, slots[i],
									ExecInsertIndexTuples(writer->target, slots[i], writer->estate,
														  false, true, NULL, NIL SINCE_16(false)));

		if (writer->has_triggers)
			ExecARInsertTriggers(writer->estate, writer->target, slots[i], recheck,
								 writer->captures[CMD_INSERT]);
		ResetPerTupleExprContext(writer->estate);
	}
}

/* The location of the row that a scan of the table has just returned */
ItemPointerData
writer_locate(Writer *writer, TupleTableSlot *slot)
{
	const BufferHeapTupleTableSlot *heap_slot = (BufferHeapTupleTableSlot *) slot;
	ItemPointerData location = slot->tts_tid;

	if (writer->table->rd_tableam != GetHeapamTableAmRoutine() ||
		!HeapTupleIsHeapOnly(heap_slot->base.tuple))
		return location;

	/* The scan's pin keeps the page from being pruned. */
	if (writer->roots_block != ItemPointerGetBlockNumber(&location))
	{
		LockBuffer(heap_slot->buffer, BUFFER_LOCK_SHARE);
		heap_get_root_tuples(BufferGetPage(heap_slot->buffer), writer->roots);
		LockBuffer(heap_slot->buffer, BUFFER_LOCK_UNLOCK);
		writer->roots_block = ItemPointerGetBlockNumber(&location);
	}
	ItemPointerSetOffsetNumber(&location, writer->roots[ItemPointerGetOffsetNumber(&location) - 1]);
	return location;
}

/* The row at a location, or NULL.  An update or delete applies to this row. */
TupleTableSlot *
writer_fetch(Writer *writer, ItemPointerData location)
{
	bool again = false;

	if (writer->fetch == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(writer->estate->es_query_cxt);

		writer->fetch = table_index_fetch_begin(writer->table);
		writer->fetched = table_slot_create(writer->table, NULL);
		MemoryContextSwitchTo(caller);
	}
	if (!table_index_fetch_tuple(writer->fetch, &location, SnapshotSelf, writer->fetched, &again,
								 NULL))
		return NULL;
	slot_getallattrs(writer->fetched);
	return writer->fetched;
}

/* *location is the fetched row's, and becomes the new row's. */
void
writer_update(Writer *writer, TupleTableSlot *slot, ItemPointer location)
{
	ItemPointerData old = writer->fetched->tts_tid;
	TU_UpdateIndexes indexes;
	List *recheck = NIL;

	check_row(writer, CMD_UPDATE, slot);
	simple_table_tuple_update(writer->table, &old, slot, writer->estate->es_snapshot, &indexes);
	if (indexes == TU_All)
		*location = slot->tts_tid;
	if (writer->target->ri_NumIndices > 0 && indexes != TU_None)
		recheck = suspect_row(writer, slot,
							  ExecInsertIndexTuples(writer->target, slot, writer->estate, true,
													true, NULL, NIL SINCE_16(indexes != TU_All)));
	if (writer->has_triggers)
		ExecARUpdateTriggers(writer->estate, writer->target, NULL, NULL, &old, NULL, slot, recheck,
							 writer->captures[CMD_UPDATE], false);
	ResetPerTupleExprContext(writer->estate);
}

void
writer_delete(Writer *writer)
{
	ItemPointerData old = writer->fetched->tts_tid;

	check_row(writer, CMD_DELETE, writer->fetched);
	simple_table_tuple_delete(writer->table, &old, writer->estate->es_snapshot);
	if (writer->has_triggers)
		ExecARDeleteTriggers(writer->estate, writer->target, &old, NULL,
							 writer->captures[CMD_DELETE], false);
}

/* Has a table any index that forbids some rows to be there together? */
bool
writer_has_keys(Oid table)
{
	Relation rel = table_open(table, NoLock);
	bool found = false;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(rel))
	{
		HeapTuple index = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));

		if (!HeapTupleIsValid(index))
			continue;
		found |= ((Form_pg_index) GETSTRUCT(index))->indisunique ||
				 ((Form_pg_index) GETSTRUCT(index))->indisexclusion;
		ReleaseSysCache(index);
	}
	table_close(rel, NoLock);
	return found;
}

/* The index's own descriptor has the types that it stores, which need not be those of its keys. */
static TupleDesc
key_types(Relation table, Relation index, const IndexInfo *info)
{
	TupleDesc columns = CreateTemplateTupleDesc(info->ii_NumIndexKeyAttrs);
	int expression = 0;

	for (AttrNumber i = 1; i <= columns->natts; i++)
	{
		AttrNumber attnum = info->ii_IndexAttrNumbers[i - 1];

		TupleDescInitEntry(columns, i, NULL,
						   attnum != 0
							   ? TupleDescAttr(RelationGetDescr(table), attnum - 1)->atttypid
							   : exprType(list_nth(info->ii_Expressions, expression++)),
						   -1, 0);
		TupleDescInitEntryCollation(columns, i, index->rd_indcollation[i - 1]);
	}
	return columns;
}

/* The table's WriterKeys, with the primary key first */
List *
writer_keys(const Writer *writer)
{
	List *keys = NIL;

	for (int i = 0; i < writer->target->ri_NumIndices; i++)
	{
		Relation index = writer->target->ri_IndexRelationDescs[i];
		IndexInfo *info = writer->target->ri_IndexRelationInfo[i];
		WriterKey *key;

		if (!info->ii_Unique)
			continue;
		key = palloc(sizeof(WriterKey));
		*key = (WriterKey){RelationGetRelid(index), key_types(writer->table, index, info), info};
		keys = index->rd_index->indisprimary ? lcons(key, keys) : lappend(keys, key);
	}
	return keys;
}

/* A row's values in an index, which last until the next call.  False if the index omits the row. */
static bool
form_index_row(Writer *writer, IndexInfo *info, TupleTableSlot *slot, Datum *values, bool *nulls)
{
	ExprContext *context = GetPerTupleExprContext(writer->estate);

	ResetExprContext(context);
	context->ecxt_scantuple = slot;
	if (info->ii_Predicate != NIL && info->ii_PredicateState == NULL)
		info->ii_PredicateState = ExecPrepareQual(info->ii_Predicate, writer->estate);
	if (!ExecQual(info->ii_PredicateState, context))
		return false;
	FormIndexDatum(info, slot, writer->estate, values, nulls);
	return true;
}

bool
writer_form_key(Writer *writer, const WriterKey *key, TupleTableSlot *slot, Datum *values,
				bool *nulls)
{
	return form_index_row(writer, key->info, slot, values, nulls);
}

/* Raise the error of any conflict that a row still has.  A deferrable constraint has a trigger. */
static void
check_suspect(Writer *writer, Suspect *suspect)
{
	TupleTableSlot *slot = writer_fetch(writer, suspect->location);
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; slot != NULL && i < writer->target->ri_NumIndices; i++)
	{
		Relation index = writer->target->ri_IndexRelationDescs[i];
		IndexInfo *info = writer->target->ri_IndexRelationInfo[i];

		if (!index->rd_index->indimmediate ||
			!list_member_oid(suspect->indexes, RelationGetRelid(index)) ||
			!form_index_row(writer, info, slot, values, nulls))
			continue;
		if (info->ii_ExclusionOps != NULL)
			check_exclusion_constraint(writer->table, index, info, &suspect->location, values,
									   nulls, writer->estate, false);
		else
			index_insert(index, values, nulls, &suspect->location, writer->table,
						 UNIQUE_CHECK_EXISTING, false, info);
	}
}

void
writer_end(Writer *writer)
{
	ListCell *cell;

	foreach(cell, writer->suspects)
		check_suspect(writer, lfirst(cell));
	if (writer->fetch != NULL)
	{
		ExecDropSingleTupleTableSlot(writer->fetched);
		table_index_fetch_end(writer->fetch);
	}
	if (writer->has_triggers)
	{
		if (writer->begun[CMD_DELETE])
			ExecASDeleteTriggers(writer->estate, writer->target, writer->captures[CMD_DELETE]);
		if (writer->begun[CMD_UPDATE])
			ExecASUpdateTriggers(writer->estate, writer->target, writer->captures[CMD_UPDATE]);
		if (writer->begun[CMD_INSERT])
			ExecASInsertTriggers(writer->estate, writer->target, writer->captures[CMD_INSERT]);
		AfterTriggerEndQuery(writer->estate);
	}
	table_being_written = InvalidOid;

	ExecResetTupleTable(writer->estate->es_tupleTable, false);
	ExecCloseResultRelations(writer->estate);
	ExecCloseRangeTableRelations(writer->estate);
	FreeExecutorState(writer->estate);
	PopActiveSnapshot();
	CommandCounterIncrement();
	tables_write_behind();
}

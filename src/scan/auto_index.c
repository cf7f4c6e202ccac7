/*
 * auto_index.c
 *	  The StreamAutoIndex custom scan, which probes a table that has no index for a lookup.
 *
 * A lookup runs its query once for each batch, and the executor keeps no hash table from one run
 * to the next.  So without an index each batch would scan the whole table.  This scan reads the
 * table once, and keeps for each row that passes the table's own conditions one integer: a hash
 * of its key, followed by its TID.  A probe fetches the rows that have its hash, and tests all
 * the conditions on them, as an index scan would after a lossy index.
 *
 * An index has only the rows that one snapshot sees, and is built again if the query's differs.
 * That snapshot keeps VACUUM from reusing their TIDs.  auto_index_path.c has the planner's part.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tableam.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "port/pg_bitutils.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "scan/auto_index.h"
#include "scan/replace.h"
#include "scan/sorted_keys.h"

#define OFFSET_BITS (pg_leftmost_one_pos32(MaxHeapTuplesPerPage) + 1)

typedef struct AutoIndex
{
	MemoryContext context;
	Oid table;
	List *definition; /* see definition_of() */
	SortedKeys *entries;
	bool immutable; /* its expressions are */
	bool is_empty;
	int tid_bits; /* an entry's low bits, which have the TID */

	/* Of the snapshot that it was built under */
	TransactionId xmax;
	uint32 xcnt;
	CommandId curcid;
} AutoIndex;

typedef struct AutoIndexScan
{
	CustomScanState base;
	TupleTableSlot *row; /* the scan's own slot is virtual, and points into this one */
	KeyHasher probe;
	AutoIndex *index; /* NULL until the first probe */
	bool probed;	  /* the rest is set: */
	int64 position;	  /* the next entry, */
	int64 last;		  /* and the greatest that can match */
} AutoIndexScan;

/* This function also marks a lookup's ParamListInfo for auto_indexes_of(). */
static ParamExternData *
fetch_overlay(ParamListInfo parameters, int id, bool speculative, ParamExternData *workspace)
{
	const AutoIndexes *indexes = parameters->paramFetchArg;

	*workspace = (ParamExternData){.value = PointerGetDatum(list_nth(indexes->overlays, id - 1)),
								   .ptype = INTERNALOID};
	return workspace;
}

/* Make an empty set of indexes, which lasts as long as the current memory context. */
AutoIndexes *
auto_indexes_create(List *overlays)
{
	AutoIndexes *indexes = palloc0(sizeof(AutoIndexes));

	indexes->context = CurrentMemoryContext;
	indexes->overlays = overlays;
	indexes->parameters = makeParamList(0);
	indexes->parameters->numParams = list_length(overlays);
	indexes->parameters->paramFetch = fetch_overlay;
	indexes->parameters->paramFetchArg = indexes;
	return indexes;
}

/* The indexes of the query that has these parameters, or NULL if it is not a lookup */
AutoIndexes *
auto_indexes_of(ParamListInfo parameters)
{
	return parameters != NULL && parameters->paramFetch == fetch_overlay ? parameters->paramFetchArg
																		 : NULL;
}

/* Prepare to hash a member of a plan's custom_exprs with one of its custom_private. */
KeyHasher
key_hasher_make(CustomScanState *node, int expressions, int hashes)
{
	const CustomScan *plan = (const CustomScan *) node->ss.ps.plan;
	List *functions = list_nth(plan->custom_private, hashes);
	KeyHasher hasher = {ExecInitExprList(list_nth(plan->custom_exprs, expressions), &node->ss.ps),
						palloc(list_length(functions) * sizeof(FmgrInfo)),
						list_nth(plan->custom_private, AUTO_INDEX_COLLATIONS)};
	ListCell *cell;

	foreach(cell, functions)
		fmgr_info(lfirst_oid(cell), &hasher.functions[foreach_current_index(cell)]);
	return hasher;
}

/* Returns false if part of the key is NULL, and so equals nothing. */
bool
key_hasher_run(const KeyHasher *hasher, ExprContext *context, uint32 *hash)
{
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	bool isnull = false;

	*hash = 0;
	for (int i = 0; i < list_length(hasher->expressions) && !isnull; i++)
	{
		Datum value = ExecEvalExpr(list_nth(hasher->expressions, i), context, &isnull);

		if (!isnull)
			*hash = hash_combine(
				*hash, DatumGetUInt32(FunctionCall1Coll(
						   &hasher->functions[i], list_nth_oid(hasher->collations, i), value)));
	}
	MemoryContextSwitchTo(caller);
	return !isnull;
}

/* Likewise, but set *entry to the least that the key can have in an index. */
static bool
hash_key(const KeyHasher *hasher, ExprContext *context, const AutoIndex *index, int64 *entry)
{
	uint32 hash;
	bool found = key_hasher_run(hasher, context, &hash);

	*entry = (int64) (((uint64) hash << index->tid_bits) & PG_INT64_MAX);
	return found;
}

/* Show the fetched row in the scan's slot, for which the expressions were compiled. */
static TupleTableSlot *
show_row(AutoIndexScan *self)
{
	TupleTableSlot *slot = ExecClearTuple(self->base.ss.ss_ScanTupleSlot);

	slot_getallattrs(self->row);
	memcpy(slot->tts_values, self->row->tts_values, self->row->tts_nvalid * sizeof(Datum));
	memcpy(slot->tts_isnull, self->row->tts_isnull, self->row->tts_nvalid * sizeof(bool));
	slot->tts_tid = self->row->tts_tid;
	slot->tts_tableOid = self->row->tts_tableOid;
	return ExecStoreVirtualTuple(slot);
}

static void
fill_index(AutoIndexScan *self, AutoIndex *index)
{
	PlanState *node = &self->base.ss.ps;
	Relation table = self->base.ss.ss_currentRelation;
	ExprContext *context = node->ps_ExprContext;
	ExprState *filter =
		ExecInitQual(list_nth(((CustomScan *) node->plan)->custom_exprs, AUTO_INDEX_FILTER), node);
	KeyHasher keys = key_hasher_make(&self->base, AUTO_INDEX_KEYS, AUTO_INDEX_KEY_HASHES);
	Tuplesortstate *sort = tuplesort_begin_datum(INT8OID, Int8LessOperator, InvalidOid, false,
												 work_mem, NULL, TUPLESORT_NONE);
	TableScanDesc scan = table_beginscan(table, node->state->es_snapshot, 0, NULL);
	int64 count = 0;

	index->tid_bits = pg_leftmost_one_pos32(RelationGetNumberOfBlocks(table) | 1) + 1 + OFFSET_BITS;
	while (table_scan_getnextslot(scan, ForwardScanDirection, self->row))
	{
		int64 entry;

		CHECK_FOR_INTERRUPTS();
		context->ecxt_scantuple = show_row(self);
		if (ExecQualAndReset(filter, context) && hash_key(&keys, context, index, &entry))
		{
			entry |= (int64) ItemPointerGetBlockNumber(&self->row->tts_tid) << OFFSET_BITS |
					 ItemPointerGetOffsetNumber(&self->row->tts_tid);
			tuplesort_putdatum(sort, Int64GetDatum(entry), false);
			count++;
		}
		ResetExprContext(context);
	}
	table_endscan(scan);
	tuplesort_performsort(sort);
	index->entries = sorted_keys_create(sort, count, index->context);
	index->is_empty = count == 0;
	tuplesort_end(sort);
}

/* All that decides an index's entries, apart from the table.  Later plans can then share it. */
static List *
definition_of(const CustomScan *plan)
{
	return list_make4(list_nth(plan->custom_exprs, AUTO_INDEX_FILTER),
					  list_nth(plan->custom_exprs, AUTO_INDEX_KEYS),
					  list_nth(plan->custom_private, AUTO_INDEX_KEY_HASHES),
					  list_nth(plan->custom_private, AUTO_INDEX_COLLATIONS));
}

/*
 * Does a later snapshot of this transaction see the same rows as the index?  While xmax stays,
 * the set of running transactions can only shrink.  Our own commands matter if they have written
 * the table, as a trigger on a view's table may, and we then still hold the lock for that.  They
 * also matter if a function that the index was built with may read other tables.
 */
static bool
is_current(const AutoIndex *index, Relation table, Snapshot snapshot)
{
	return index->xmax == snapshot->xmax && index->xcnt == snapshot->xcnt &&
		   (index->curcid == snapshot->curcid ||
			(index->immutable && !CheckRelationLockedByMe(table, RowExclusiveLock, true)));
}

static AutoIndex *
build_index(AutoIndexScan *self, AutoIndexes *indexes, List *definition)
{
	Snapshot snapshot = self->base.ss.ps.state->es_snapshot;
	MemoryContext context =
		AllocSetContextCreate(indexes->context, "stream automatic index", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	AutoIndex *index = palloc(sizeof(AutoIndex));

	*index = (AutoIndex){.context = context,
						 .table = RelationGetRelid(self->base.ss.ss_currentRelation),
						 .definition = copyObject(definition),
						 .immutable = !contain_mutable_functions(
							 (Node *) list_make2(linitial(definition), lsecond(definition))),
						 .xmax = snapshot->xmax,
						 .xcnt = snapshot->xcnt,
						 .curcid = snapshot->curcid};
	MemoryContextSwitchTo(self->base.ss.ps.state->es_query_cxt);
	indexes->unfinished = true;
	fill_index(self, index);
	indexes->unfinished = false;
	MemoryContextSwitchTo(indexes->context);
	indexes->built = lappend(indexes->built, index);
	MemoryContextSwitchTo(caller);
	return index;
}

/* Find or build the scan's index.  begin_scan() has freed any that is stale. */
static AutoIndex *
find_index(AutoIndexScan *self)
{
	AutoIndexes *indexes = auto_indexes_of(self->base.ss.ps.state->es_param_list_info);
	List *definition = definition_of((const CustomScan *) self->base.ss.ps.plan);
	ListCell *cell;

	foreach(cell, indexes->built)
	{
		AutoIndex *index = lfirst(cell);

		if (index->table == RelationGetRelid(self->base.ss.ss_currentRelation) &&
			equal(index->definition, definition))
			return index;
	}
	return build_index(self, indexes, definition);
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	AutoIndexScan *self = (AutoIndexScan *) node;
	AutoIndexes *indexes = auto_indexes_of(estate->es_param_list_info);
	Relation table = node->ss.ss_currentRelation;
	ListCell *cell;

	Assert(indexes != NULL);
	self->row = table_slot_create(table, &estate->es_tupleTable);
	self->probe = key_hasher_make(&self->base, AUTO_INDEX_PROBES, AUTO_INDEX_PROBE_HASHES);
	foreach(cell, indexes->built)
	{
		const AutoIndex *index = lfirst(cell);

		if (index->table != RelationGetRelid(table) ||
			is_current(index, table, estate->es_snapshot))
			continue;
		indexes->built = foreach_delete_current(indexes->built, cell);
		MemoryContextDelete(index->context);
	}
}

/* As a sequential scan would, this evaluates nothing of the probe if the table has no rows. */
static void
probe(AutoIndexScan *self)
{
	int64 first;

	if (self->index == NULL)
		self->index = find_index(self);
	self->probed = true;
	self->position = PG_INT64_MAX;
	if (!self->index->is_empty &&
		hash_key(&self->probe, self->base.ss.ps.ps_ExprContext, self->index, &first))
	{
		self->position = sorted_keys_search(self->index->entries, first);
		self->last = first | ((INT64CONST(1) << self->index->tid_bits) - 1);
	}
}

static TupleTableSlot *
next_row(ScanState *node)
{
	AutoIndexScan *self = (AutoIndexScan *) node;
	int64 entry;

	if (!self->probed)
		probe(self);
	while (sorted_keys_get(self->index->entries, self->position, &entry) && entry <= self->last)
	{
		ItemPointerData tid;

		self->position++;
		entry &= (INT64CONST(1) << self->index->tid_bits) - 1;
		ItemPointerSet(&tid, (BlockNumber) (entry >> OFFSET_BITS),
					   entry & ((1 << OFFSET_BITS) - 1));
		if (table_tuple_fetch_row_version(node->ss_currentRelation, &tid,
										  node->ps.state->es_snapshot, self->row))
			return show_row(self);
	}
	return ExecClearTuple(node->ss_ScanTupleSlot);
}

static TupleTableSlot *
exec_scan(CustomScanState *node)
{
	return ExecScan(&node->ss, next_row, replace_recheck);
}

static void
rewind_scan(CustomScanState *node)
{
	((AutoIndexScan *) node)->probed = false;
}

static const CustomExecMethods exec_methods = {.CustomName = AUTO_INDEX_NAME,
											   .BeginCustomScan = begin_scan,
											   .ExecCustomScan = exec_scan,
											   .EndCustomScan = rewind_scan,
											   .ReScanCustomScan = rewind_scan};

static Node *
create_state(CustomScan *plan)
{
	AutoIndexScan *self = (AutoIndexScan *) newNode(sizeof(AutoIndexScan), T_CustomScanState);

	self->base.methods = &exec_methods;
	return (Node *) self;
}

const CustomScanMethods auto_index_scan_methods = {.CustomName = AUTO_INDEX_NAME,
												   .CreateCustomScanState = create_state};

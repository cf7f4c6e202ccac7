/*
 * overlay_scan.c
 *	  The StreamOverlay custom scan, which gives the rows that a table has lost since a place.
 *
 * It is the second branch of a UNION ALL with the table.  It offers a path for each way in which
 * the table can be probed, and indexes the overlay by the equalities that the path has.  As with an
 * automatic index, all the conditions are then tested on the rows that have the hash.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "lookup/overlay.h"
#include "scan/auto_index.h"
#include "scan/input_scan.h"
#include "scan/replace.h"

#define SCAN_NAME "StreamOverlay"
#define NAME_PREFIX "stream overlay "

/* A plan is laid out as in auto_index.h, but has no filter, and ends with the overlay's number. */
#define SCAN_OVERLAY (AUTO_INDEX_COLLATIONS + 1)

/* A member of Overlay.indexes */
typedef struct KeyedIndex
{
	List *definition;
	Shelf *versions;
} KeyedIndex;

typedef struct OverlayScan
{
	CustomScanState base;
	Overlay *overlay;
	KeyHasher probe;
	Shelf *index; /* NULL until the first probe */
	bool probed;
	VersionCursor cursor;
	int64 copies; /* of the cursor's version, that are still to be given */
	StringInfoData row;
} OverlayScan;

static set_rel_pathlist_hook_type next_hook;

/* Decode the row of a version into the scan's slot.  The values last for one tuple cycle. */
static TupleTableSlot *
show_version(OverlayScan *self, const Version *version)
{
	TupleTableSlot *slot = ExecClearTuple(self->base.ss.ss_ScanTupleSlot);
	ByteReader row = overlay_read_row(self->overlay, version, &self->row);
	MemoryContext caller =
		MemoryContextSwitchTo(self->base.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);

	row_decode(&self->overlay->codec, &row, slot->tts_values, slot->tts_isnull);
	MemoryContextSwitchTo(caller);
	return ExecStoreVirtualTuple(slot);
}

/* If a key fails on some row, subquery_forgo_indexes() has the query planned without that key. */
static Shelf *
build_index(OverlayScan *self)
{
	PlanState *node = &self->base.ss.ps;
	AutoIndexes *indexes = auto_indexes_of(node->state->es_param_list_info);
	KeyHasher keys = key_hasher_make(&self->base, AUTO_INDEX_KEYS, AUTO_INDEX_KEY_HASHES);
	Shelf *removed = self->overlay->removed;
	Sorter *sorter = sorter_begin();

	indexes->unfinished = true;
	for (int64 offset = 0; offset < shelf_size(removed); offset += sizeof(Version))
	{
		Version version;
		uint32 hash;

		shelf_read(removed, offset, &version, sizeof(version));
		node->ps_ExprContext->ecxt_scantuple = show_version(self, &version);
		if (key_hasher_run(&keys, node->ps_ExprContext, &hash))
		{
			version.hash = hash;
			overlay_sort_version(sorter, &version);
		}
		ResetExprContext(node->ps_ExprContext);
	}
	indexes->unfinished = false;
	return overlay_make_index(self->overlay, sorter);
}

static Shelf *
find_index(OverlayScan *self)
{
	const CustomScan *plan = (const CustomScan *) self->base.ss.ps.plan;
	List *definition = list_make3(list_nth(plan->custom_exprs, AUTO_INDEX_KEYS),
								  list_nth(plan->custom_private, AUTO_INDEX_KEY_HASHES),
								  list_nth(plan->custom_private, AUTO_INDEX_COLLATIONS));
	MemoryContext caller;
	KeyedIndex *index;
	Shelf *versions;
	ListCell *cell;

	foreach(cell, self->overlay->indexes)
		if (equal(((const KeyedIndex *) lfirst(cell))->definition, definition))
			return ((const KeyedIndex *) lfirst(cell))->versions;
	versions = build_index(self);
	caller = MemoryContextSwitchTo(self->overlay->context);
	index = palloc(sizeof(KeyedIndex));
	*index = (KeyedIndex){copyObject(definition), versions};
	self->overlay->indexes = lappend(self->overlay->indexes, index);
	MemoryContextSwitchTo(caller);
	return versions;
}

static void
probe(OverlayScan *self)
{
	uint32 hash;

	if (self->index == NULL)
		self->index = find_index(self);
	self->probed = true;
	self->copies = self->cursor.position = 0;
	if (shelf_size(self->index) > 0 &&
		key_hasher_run(&self->probe, self->base.ss.ps.ps_ExprContext, &hash))
		overlay_search(self->overlay, self->index, hash, &self->cursor);
}

static TupleTableSlot *
next_row(ScanState *node)
{
	OverlayScan *self = (OverlayScan *) node;

	if (!self->probed)
		probe(self);
	if (self->copies == 0 && overlay_next(self->overlay, &self->cursor))
		self->copies = self->cursor.version.copies;
	if (self->copies == 0)
		return ExecClearTuple(node->ss_ScanTupleSlot);
	self->copies--;
	return show_version(self, &self->cursor.version);
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	OverlayScan *self = (OverlayScan *) node;
	const CustomScan *plan = (const CustomScan *) node->ss.ps.plan;

	self->overlay = list_nth(auto_indexes_of(estate->es_param_list_info)->overlays,
							 intVal(list_nth(plan->custom_private, SCAN_OVERLAY)) - 1);
	self->probe = key_hasher_make(node, AUTO_INDEX_PROBES, AUTO_INDEX_PROBE_HASHES);
	initStringInfo(&self->row);
}

static TupleTableSlot *
exec_scan(CustomScanState *node)
{
	return ExecScan(&node->ss, next_row, replace_recheck);
}

static void
rewind_scan(CustomScanState *node)
{
	((OverlayScan *) node)->probed = false;
}

static const CustomExecMethods exec_methods = {.CustomName = SCAN_NAME,
											   .BeginCustomScan = begin_scan,
											   .ExecCustomScan = exec_scan,
											   .EndCustomScan = rewind_scan,
											   .ReScanCustomScan = rewind_scan};

static Node *
create_state(CustomScan *plan)
{
	OverlayScan *self = (OverlayScan *) newNode(sizeof(OverlayScan), T_CustomScanState);

	self->base.methods = &exec_methods;
	return (Node *) self;
}

static const CustomScanMethods scan_methods = {.CustomName = SCAN_NAME,
											   .CreateCustomScanState = create_state};

/* A key that is a plain column cannot fail. */
static List *
usable_equalities(PlannerInfo *root, RelOptInfo *rel, List *conditions)
{
	List *equalities = auto_index_equalities(root, rel, conditions);
	ListCell *cell;

	foreach(cell, auto_indexes_of(root->glob->boundParams)->forgone ? equalities : NIL)
	{
		const Node *key = ((const Equality *) lfirst(cell))->key;

		if (!IsA(key, Var) && !(IsA(key, RelabelType) && IsA(((RelabelType *) key)->arg, Var)))
			equalities = foreach_delete_current(equalities, cell);
	}
	return equalities;
}

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *conditions,
		  List *children)
{
	CustomScan *plan = replace_make_plan(&scan_methods, tlist, conditions);

	auto_index_list_keys(usable_equalities(root, rel, conditions), &plan->custom_exprs,
						 &plan->custom_private);
	plan->custom_private = list_concat(plan->custom_private, path->custom_private);
	plan->custom_scan_tlist = input_scan_columns(root, rel);
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = SCAN_NAME,
											   .PlanCustomPath = make_plan};

/* Few of the versions hold at any one place, but a scan without a key may pass over them all. */
static void
offer_path(PlannerInfo *root, RelOptInfo *rel, const Overlay *overlay, Relids outer)
{
	ParamPathInfo *parameters = get_baserel_parampathinfo(root, rel, outer);
	List *conditions =
		list_concat_copy(rel->baserestrictinfo, parameters != NULL ? parameters->ppi_clauses : NIL);
	CustomPath *path = replace_make_path(rel, parameters, &path_methods);

	path->path.total_cost = cpu_tuple_cost;
	if (usable_equalities(root, rel, conditions) == NIL)
		path->path.total_cost +=
			cpu_operator_cost * (double) (shelf_size(overlay->removed) / sizeof(Version));
	path->custom_private = list_make1(makeInteger(overlay->number));

	/* add_path() would drop all but one, and a custom path cannot be given further parameters. */
	rel->pathlist = lappend(rel->pathlist, path);
}

/* The paths of the table, which is the branch before the overlay's and so has been planned */
static List *
paths_of_table(const PlannerInfo *root, const RelOptInfo *rel)
{
	const AppendRelInfo *own =
		root->append_rel_array != NULL ? root->append_rel_array[rel->relid] : NULL;
	List *paths = NIL;
	ListCell *cell;

	foreach(cell, own != NULL ? root->append_rel_list : NIL)
	{
		const AppendRelInfo *other = lfirst(cell);

		if (other != own && other->parent_relid == own->parent_relid)
			paths = list_concat(paths, root->simple_rel_array[other->child_relid]->pathlist);
	}
	return paths;
}

static void
offer_paths(PlannerInfo *root, RelOptInfo *rel, Index number, RangeTblEntry *rte)
{
	const AutoIndexes *indexes = auto_indexes_of(root->glob->boundParams);
	const Overlay *overlay;
	ListCell *cell;

	if (next_hook != NULL)
		next_hook(root, rel, number, rte);
	if (indexes == NULL || rte->rtekind != RTE_NAMEDTUPLESTORE || IS_DUMMY_REL(rel) ||
		strncmp(rte->enrname, NAME_PREFIX, strlen(NAME_PREFIX)) != 0)
		return;
	overlay = list_nth(indexes->overlays, pg_strtoint32(rte->enrname + strlen(NAME_PREFIX)) - 1);
	rel->pathlist = NIL;
	offer_path(root, rel, overlay, rel->lateral_relids);
	foreach(cell, paths_of_table(root, rel))
	{
		Relids outer = PATH_REQ_OUTER((const Path *) lfirst(cell));

		if (!bms_is_empty(outer) && find_param_path_info(rel, outer) == NULL)
			offer_path(root, rel, overlay, outer);
	}
}

/* The range table entry for the rows that an overlay restores */
RangeTblEntry *
overlay_scan_entry(const Overlay *overlay)
{
	TupleDesc columns = CreateTemplateTupleDesc(overlay->codec.ncolumns);
	RangeTblEntry *rte;

	for (int column = 1; column <= columns->natts; column++)
		TupleDescCopyEntry(columns, (AttrNumber) column, overlay->layout->columns,
						   (AttrNumber) column);
	rte = input_scan_entry(0, columns, false);
	rte->enrname = psprintf(NAME_PREFIX "%d", overlay->number);
	rte->eref->aliasname = "overlay";
	return rte;
}

/* Only a process that runs lookups needs the hook. */
void
overlay_scan_init(void)
{
	static bool is_installed;

	if (is_installed)
		return;
	is_installed = true;
	next_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = offer_paths;
}

/*
 * auto_index_path.c
 *	  Offering the planner a scan of an automatic index.
 *
 * An index is possible wherever a hashable equality compares an expression of a table with a value
 * from elsewhere: a column of another relation, a parameter of a correlated subquery, or a
 * constant.  It is left out where one of the table's own indexes serves.
 *
 * A path costs only its probes, because all the runs of a step share the building.  The caller
 * weighs AutoIndexes.build_cost against what those runs cost without, and sets
 * AutoIndexes.offered.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "scan/auto_index.h"
#include "scan/replace.h"

/* Building takes about as long as so many scans, and planning again as so many rows. */
#define BUILD_SCANS 4
#define REPLAN_ROWS 2000

/* A probe takes about as long as scanning so many rows. */
#define PROBE_ROWS 10

/* For find_member() */
typedef struct MemberSearch
{
	Expr *current;
	List *done;
} MemberSearch;

static set_rel_pathlist_hook_type next_hook;

/* Can an expression over one table give another value for the same row in the next probe? */
static bool
has_parameters(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, Param) || IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) ||
			IsA(node, PlaceHolderVar) || expression_tree_walker(node, has_parameters, context));
}

static bool
is_constant(Node *node)
{
	return !contain_var_clause(node) && !has_parameters(node, NULL);
}

/*
 * A key is evaluated for rows that the later conditions would have dropped, so it must be safe to
 * evaluate before those of row security.
 */
static Equality *
as_equality(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *condition)
{
	const OpExpr *clause = (const OpExpr *) condition->clause;
	RegProcedure hashes[2];

	if (!IsA(clause, OpExpr) || list_length(clause->args) != 2 || condition->pseudoconstant ||
		!op_hashjoinable(clause->opno, exprType(linitial(clause->args))) ||
		!op_strict(clause->opno) || !get_op_hash_functions(clause->opno, &hashes[0], &hashes[1]) ||
		!restriction_is_securely_promotable(condition, rel) ||
		contain_volatile_functions((Node *) clause) || contain_subplans((Node *) clause))
		return NULL;
	for (int side = 0; side < 2; side++)
	{
		Equality found = {clause, list_nth(clause->args, side), list_nth(clause->args, 1 - side),
						  hashes[side], hashes[1 - side]};

		if (bms_equal(pull_varnos(root, found.key), rel->relids) &&
			!has_parameters(found.key, NULL) &&
			!bms_overlap(pull_varnos(root, found.probe), rel->relids))
			return memcpy(palloc(sizeof(Equality)), &found, sizeof(Equality));
	}
	return NULL;
}

/* The Equalities among some conditions on a relation */
List *
auto_index_equalities(PlannerInfo *root, RelOptInfo *rel, List *conditions)
{
	List *equalities = NIL;
	ListCell *cell;

	foreach(cell, conditions)
	{
		Equality *equality = as_equality(root, rel, lfirst(cell));

		if (equality != NULL)
			equalities = lappend(equalities, equality);
	}
	return equalities;
}

/*
 * The table's own conditions, as far as a sequential scan would test them on every row whatever
 * the probe.  Building tests them too, so that it meets any error that such a scan would.
 */
static List *
find_filter(const RelOptInfo *rel, List *conditions)
{
	List *filter = NIL;
	ListCell *cell;

	foreach(cell, conditions)
	{
		const RestrictInfo *condition = lfirst(cell);

		if (condition->pseudoconstant || !list_member_ptr(rel->baserestrictinfo, condition))
			continue;
		if (has_parameters((Node *) condition->clause, NULL))
			break;
		filter = lappend(filter, condition->clause);
	}
	return filter;
}

/*
 * Set *sides to the lists of the Equalities' keys and probes, and *functions to the lists that
 * auto_index.h has for custom_private.
 */
void
auto_index_list_keys(List *equalities, List **sides, List **functions)
{
	List *keys = NIL;
	List *probes = NIL;
	List *key_hashes = NIL;
	List *probe_hashes = NIL;
	List *collations = NIL;
	ListCell *cell;

	foreach(cell, equalities)
	{
		const Equality *equality = lfirst(cell);

		keys = lappend(keys, equality->key);
		probes = lappend(probes, equality->probe);
		key_hashes = lappend_oid(key_hashes, equality->key_hash);
		probe_hashes = lappend_oid(probe_hashes, equality->probe_hash);
		collations = lappend_oid(collations, equality->clause->inputcollid);
	}
	*sides = copyObject(list_make2(keys, probes));
	*functions = list_make3(key_hashes, probe_hashes, collations);
}

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *conditions,
		  List *children)
{
	CustomScan *plan = replace_make_plan(&auto_index_scan_methods, tlist, conditions);

	plan->scan.scanrelid = rel->relid;
	auto_index_list_keys(auto_index_equalities(root, rel, conditions), &plan->custom_exprs,
						 &plan->custom_private);
	plan->custom_exprs = lappend(plan->custom_exprs, copyObject(find_filter(rel, conditions)));
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = AUTO_INDEX_NAME,
											   .PlanCustomPath = make_plan};

static bool
has_varying_probe(List *equalities)
{
	ListCell *cell;

	foreach(cell, equalities)
		if (!is_constant(((const Equality *) lfirst(cell))->probe))
			return true;
	return false;
}

/* The equalities that one column of an index can serve */
static List *
served_by(IndexOptInfo *index, int column, List *equalities)
{
	List *served = NIL;
	ListCell *cell;

	foreach(cell, equalities)
	{
		Equality *equality = lfirst(cell);

		if (match_index_to_operand(equality->key, column, index) &&
			op_in_opfamily(equality->clause->opno, index->opfamily[column]) &&
			(!OidIsValid(index->indexcollations[column]) ||
			 index->indexcollations[column] == equality->clause->inputcollid))
			served = lappend(served, equality);
	}
	return served;
}

/* Do the leading columns of an index serve a probe that varies, or any if none does? */
static bool
has_own_index(const RelOptInfo *rel, List *equalities)
{
	ListCell *cell;

	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);
		List *served;

		if (!index->amhasgettuple || (index->indpred != NIL && !index->predOK))
			continue;
		for (int column = 0;
			 column < index->nkeycolumns && (served = served_by(index, column, equalities)) != NIL;
			 column++)
			if (has_varying_probe(served) || !has_varying_probe(equalities))
				return true;
	}
	return false;
}

/*
 * Offer a path that takes values from the "outer" relations.  Returns false if there is no use for
 * an index with those.
 *
 * The rows that a varying probe finds are not charged for.  Any other plan has to produce them as
 * well, and for a table without statistics the planner expects a two-hundredth of it each time.
 */
static bool
offer_path(PlannerInfo *root, RelOptInfo *rel, Relids outer, bool offered)
{
	ParamPathInfo *parameters = get_baserel_parampathinfo(root, rel, outer);
	List *equalities =
		auto_index_equalities(root, rel,
							  list_concat_copy(rel->baserestrictinfo,
											   parameters != NULL ? parameters->ppi_clauses : NIL));
	CustomPath *path;

	if (equalities == NIL || has_own_index(rel, equalities))
		return false;
	if (!offered)
		return true;
	path = replace_make_path(rel, parameters, &path_methods);
	path->path.total_cost =
		cpu_tuple_cost * (PROBE_ROWS + (has_varying_probe(equalities) ? 0 : path->path.rows));
	add_path(rel, &path->path);
	return true;
}

/* For generate_implied_equalities_for_column(): accept one expression that we have not had yet. */
static bool
find_member(PlannerInfo *root, RelOptInfo *rel, EquivalenceClass *class, EquivalenceMember *member,
			void *arg)
{
	MemberSearch *search = arg;

	if (search->current == NULL && !list_member(search->done, member->em_expr))
		search->current = member->em_expr;
	return equal(search->current, member->em_expr);
}

/* The join conditions that a scan of the table could test, those that equalities imply included */
static List *
find_join_conditions(PlannerInfo *root, RelOptInfo *rel)
{
	List *conditions = list_copy(rel->joininfo);
	MemberSearch search = {0};
	ListCell *cell;

	while (rel->has_eclass_joins)
	{
		search.current = NULL;
		conditions =
			list_concat(conditions, generate_implied_equalities_for_column(
										root, rel, find_member, &search, rel->lateral_referencers));
		if (search.current == NULL)
			break;
		search.done = lappend(search.done, search.current);
	}
	foreach(cell, conditions)
		if (!join_clause_is_movable_to(lfirst(cell), rel))
			conditions = foreach_delete_current(conditions, cell);
	return conditions;
}

static bool
is_heap(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool result;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	result = ((Form_pg_class) GETSTRUCT(tuple))->relam == HEAP_TABLE_AM_OID;
	ReleaseSysCache(tuple);
	return result;
}

/*
 * Are the table's rows just those in its heap, and can a virtual slot show all that is read of
 * them?  Another extension's path may stand for rows that are elsewhere, as in a compressed chunk.
 */
static bool
can_be_indexed(const RelOptInfo *rel, const RangeTblEntry *rte)
{
	List *conditions = extract_actual_clauses(rel->baserestrictinfo, false);
	Bitmapset *columns = NULL;
	ListCell *cell;

	if (rte->rtekind != RTE_RELATION || rte->inh || rte->tablesample != NULL ||
		!is_heap(rte->relid) || contain_volatile_functions((Node *) conditions))
		return false;
	foreach(cell, rel->pathlist)
		if (IsA(lfirst(cell), CustomPath) || IsA(lfirst(cell), AppendPath))
			return false;
	pull_varattnos((Node *) list_make2(rel->reltarget->exprs, conditions), rel->relid, &columns);
	for (int column = MaxCommandIdAttributeNumber; column <= MinTransactionIdAttributeNumber;
		 column++)
		if (bms_is_member(column - FirstLowInvalidHeapAttributeNumber, columns))
			return false;
	return true;
}

static void
offer_paths(PlannerInfo *root, RelOptInfo *rel, Index number, RangeTblEntry *rte)
{
	AutoIndexes *indexes = auto_indexes_of(root->glob->boundParams);
	bool useful = false;
	List *joins;
	ListCell *cell;

	if (next_hook != NULL)
		next_hook(root, rel, number, rte);
	if (indexes == NULL || indexes->forgone || !can_be_indexed(rel, rte))
		return;

	/* A path for constants alone must not compete with the table's own index for a join. */
	joins = auto_index_equalities(root, rel, find_join_conditions(root, rel));
	if (joins == NIL || has_varying_probe(auto_index_equalities(root, rel, rel->baserestrictinfo)))
		useful = offer_path(root, rel, rel->lateral_relids, indexes->offered);
	foreach(cell, joins)
	{
		Relids outer = pull_varnos(root, ((const Equality *) lfirst(cell))->probe);

		useful |= offer_path(root, rel, bms_union(outer, rel->lateral_relids), indexes->offered);
	}
	if (useful)
		indexes->build_cost +=
			BUILD_SCANS * (seq_page_cost * rel->pages + cpu_tuple_cost * rel->tuples) +
			REPLAN_ROWS * cpu_tuple_cost;
}

void
auto_index_init(void)
{
	next_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = offer_paths;
}

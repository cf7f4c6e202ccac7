/*
 * input_scan.c
 *	  The StreamInput custom scan, through which the executor reads an operator's input.
 *
 * To the planner an input is a named tuplestore.  But its rows are not copied
 * into one: the scan fetches them from the batch or the state that has them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/managed.h"
#include "scan/auto_index.h"
#include "scan/input_scan.h"
#include "scan/replace.h"

#define SCAN_NAME "StreamInput"
#define NAME_PREFIX "stream input "

/* The plan's one private item is the input's name. */
typedef struct InputScanState
{
	CustomScanState base;
	const InputRows *rows;
	int64 next;
} InputScanState;

/* What a query reads, at any depth */
typedef struct Reads
{
	bool input;
	List *relations;
} Reads;

static planner_hook_type next_planner;

static char *
input_name(int number)
{
	return psprintf(NAME_PREFIX "%d", number);
}

/* A trigger's transition table could have any name, but it has a relation too. */
static bool
is_input(const RangeTblEntry *rte)
{
	return rte->rtekind == RTE_NAMEDTUPLESTORE && !OidIsValid(rte->relid) &&
		   strncmp(rte->enrname, NAME_PREFIX, strlen(NAME_PREFIX)) == 0;
}

static void
add_column(RangeTblEntry *rte, const char *name, Oid type, int32 typmod, Oid collation)
{
	rte->eref->colnames = lappend(rte->eref->colnames, makeString(pstrdup(name)));
	rte->coltypes = lappend_oid(rte->coltypes, type);
	rte->coltypmods = lappend_int(rte->coltypmods, typmod);
	rte->colcollations = lappend_oid(rte->colcollations, collation);
}

/* The range table entry for an input.  If it is numbered, it has an integer as a last column. */
RangeTblEntry *
input_scan_entry(int number, TupleDesc columns, bool numbered)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);

	rte->rtekind = RTE_NAMEDTUPLESTORE;
	rte->enrname = input_name(number);
	rte->enrtuples = 1;
	rte->eref = makeAlias("input", NIL);
	rte->inFromCl = true;
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		add_column(rte, NameStr(column->attname), column->atttypid, column->atttypmod,
				   column->attcollation);
	}
	if (numbered)
		add_column(rte, "number", INT4OID, -1, InvalidOid);
	return rte;
}

/* The input that a range table entry stands for, or -1 */
int
input_scan_number(const RangeTblEntry *rte)
{
	return is_input(rte) ? pg_strtoint32(rte->enrname + strlen(NAME_PREFIX)) : -1;
}

static bool
set_sizes(Node *node, InputRows *inputs)
{
	RangeTblEntry *rte = (RangeTblEntry *) node;

	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, set_sizes, inputs, QTW_EXAMINE_RTES_BEFORE);
	if (node == NULL || !IsA(node, RangeTblEntry))
		return expression_tree_walker(node, set_sizes, inputs);
	if (is_input(rte))
		rte->enrtuples = (double) Max(inputs[input_scan_number(rte)].count, 1);
	return false;
}

/* Tell the planner how many rows each input has. */
void
input_scan_estimate(Query *query, const InputRows *inputs)
{
	set_sizes((Node *) query, unconstify(InputRows *, inputs));
}

/* The environment in which to run the plan */
QueryEnvironment *
input_scan_environment(InputRows *inputs, int count)
{
	QueryEnvironment *environment = create_queryEnv();

	for (int i = 0; i < count; i++)
	{
		EphemeralNamedRelation input = palloc0(sizeof(EphemeralNamedRelationData));

		input->md.name = input_name(i);
		input->reldata = &inputs[i];
		register_ENR(environment, input);
	}
	return environment;
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	const char *name = strVal(linitial(castNode(CustomScan, node->ss.ps.plan)->custom_private));

	((InputScanState *) node)->rows = get_ENR(estate->es_queryEnv, name)->reldata;
}

static TupleTableSlot *
next_row(ScanState *node)
{
	InputScanState *state = (InputScanState *) node;
	TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);

	if (state->next == state->rows->count)
		return slot;
	state->rows->fetch(state->rows->arg, state->next++, slot->tts_values, slot->tts_isnull);
	return ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *
exec_scan(CustomScanState *node)
{
	return ExecScan(&node->ss, next_row, replace_recheck);
}

static void
rewind_scan(CustomScanState *node)
{
	((InputScanState *) node)->next = 0;
}

static const CustomExecMethods exec_methods = {.CustomName = SCAN_NAME,
											   .BeginCustomScan = begin_scan,
											   .ExecCustomScan = exec_scan,
											   .EndCustomScan = rewind_scan,
											   .ReScanCustomScan = rewind_scan};

static Node *
create_state(CustomScan *plan)
{
	InputScanState *state = (InputScanState *) newNode(sizeof(InputScanState), T_CustomScanState);

	state->base.methods = &exec_methods;
	return (Node *) state;
}

static const CustomScanMethods scan_methods = {.CustomName = SCAN_NAME,
											   .CreateCustomScanState = create_state};

/* The custom_scan_tlist for an entry that input_scan_entry() has made */
List *
input_scan_columns(PlannerInfo *root, const RelOptInfo *rel)
{
	const RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	List *columns = NIL;

	for (int i = 0; i < list_length(rte->coltypes); i++)
	{
		Var *column =
			makeVar((int) rel->relid, (AttrNumber) (i + 1), list_nth_oid(rte->coltypes, i),
					list_nth_int(rte->coltypmods, i), list_nth_oid(rte->colcollations, i), 0);

		columns = lappend(columns, makeTargetEntry((Expr *) column, column->varattno, NULL, false));
	}
	return columns;
}

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	CustomScan *plan = replace_make_plan(&scan_methods, tlist, clauses);

	plan->custom_scan_tlist = input_scan_columns(root, rel);
	plan->custom_private = list_make1(makeString(planner_rt_fetch(rel->relid, root)->enrname));
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = SCAN_NAME,
											   .PlanCustomPath = make_plan};

void
input_scan_offer(RelOptInfo *rel, const RangeTblEntry *rte)
{
	if (is_input(rte))
		replace_paths(rel, &path_methods);
}

static bool
find_reads(Node *node, Reads *reads)
{
	const RangeTblEntry *rte = (RangeTblEntry *) node;

	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, find_reads, reads, QTW_EXAMINE_RTES_BEFORE);
	if (node == NULL || !IsA(node, RangeTblEntry))
		return expression_tree_walker(node, find_reads, reads);
	reads->input |= is_input(rte);
	if (rte->rtekind == RTE_RELATION)
		reads->relations = lappend_oid(reads->relations, rte->relid);
	return false;
}

/*
 * Citus runs a query on its tables by printing it as SQL for their shards.  An
 * input has no SQL, and Citus can crash the server in trying to print one.
 */
static void
check_not_distributed(Query *query)
{
	Reads reads = {0};
	const char *kind;
	Oid table;

	find_reads((Node *) query, &reads);
	if (reads.input && OidIsValid(table = managed_find(reads.relations, "citus", &kind)))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a continuous query cannot look rows up in \"%s\"", get_rel_name(table)),
				errdetail("Relation \"%s\" is %s.", get_rel_name(table), kind),
				errhint("Read it in a PL/pgSQL function, or keep a copy in an ordinary table."));
}

static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo parameters)
{
	if (managed_has_citus())
		check_not_distributed(query);
	return (next_planner != NULL ? next_planner : standard_planner)(query, text, options,
																	parameters);
}

/* Citus has to be loaded first, so our hook runs before its own. */
void
input_scan_init(void)
{
	next_planner = planner_hook;
	planner_hook = plan_query;
	auto_index_init();
}

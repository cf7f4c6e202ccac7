/*
 * subquery.c
 *	  Handing a level of a query to PostgreSQL's executor.
 *
 * The level's input becomes a named tuplestore with the same column numbers,
 * so no reference to it has to change.  A window's join stays, with nothing
 * left of it but a row that passes on the bounds from further columns.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"

#include "plan/level.h"

typedef struct Usage
{
	const Level *level;
	int depth;
	Bitmapset *columns; /* of the level's input */
} Usage;

static bool
find_usage(Node *node, Usage *usage)
{
	const Level *level = usage->level;
	const RangeTblEntry *rte;
	int depth = usage->depth;
	Var var;

	if (node != NULL && IsA(node, Query))
	{
		usage->depth++;
		query_tree_walker((Query *) node, find_usage, usage, QTW_IGNORE_JOINALIASES);
		usage->depth--;
		return false;
	}
	if (node == NULL || !IsA(node, Var))
		return expression_tree_walker(node, find_usage, usage);

	var = *(Var *) node;
	if ((int) var.varlevelsup != depth)
		return false;
	var.varlevelsup = 0;
	rte = rt_fetch(var.varno, level->query->rtable);
	if (rte->rtekind == RTE_JOIN)
	{
		usage->depth = 0;
		find_usage(var.varattno > 0 ? list_nth(rte->joinaliasvars, var.varattno - 1)
									: (Node *) rte->joinaliasvars,
				   usage);
		usage->depth = depth;
	}
	else if (var.varno == level->rtindex && var.varattno < 0)
		plan_refuse(level->pstate, "a system column of a stream", var.location);
	else if (var.varno == level->rtindex && var.varattno == 0)
		usage->columns = bms_add_range(usage->columns, 0, level->input->columns->natts - 1);
	else if (from_input_column(level, &var) >= 0)
		usage->columns = bms_add_member(usage->columns, from_input_column(level, &var));
	return false;
}

/* A lookup's input has a further column, which a whole row must not include. */
static Node *
spell_out_whole_rows(Node *node, Usage *usage)
{
	const Var *var = (Var *) node;
	RowExpr *row;

	if (node != NULL && IsA(node, Query))
	{
		usage->depth++;
		node = (Node *) query_tree_mutator((Query *) node, spell_out_whole_rows, usage, 0);
		usage->depth--;
		return node;
	}
	if (node == NULL || !IsA(node, Var) || var->varattno != 0 ||
		var->varno != usage->level->rtindex || (int) var->varlevelsup != usage->depth)
		return expression_tree_mutator(node, spell_out_whole_rows, usage);

	row = makeNode(RowExpr);
	row->row_typeid = var->vartype;
	row->row_format = COERCE_IMPLICIT_CAST;
	row->location = var->location;
	expandRTE(rt_fetch(var->varno, usage->level->query->rtable), var->varno,
			  usage->depth SINCE_18(VAR_RETURNING_DEFAULT), -1, var->vartype != RECORDOID,
			  var->vartype == RECORDOID ? &row->colnames : NULL, &row->args);
	return (Node *) row;
}

static Bitmapset *
columns_used(const Level *level)
{
	Usage usage = {level, -1};

	find_usage((Node *) level->query, &usage);
	return usage.columns;
}

/* Where a column of the input goes in the tuplestore, from 0 */
static int
place_of(const Level *level, int column)
{
	const StreamDef *stream = level->plan->stream;
	int natts = stream->columns->natts;

	if (level->input->kind != NODE_WINDOW)
		return column;
	return column < natts ? stream->attnums[column] - 1 : stream->table_natts + column - natts;
}

/* Add the node, after one that selects the columns in use. */
static SubqueryNode *
add_node(const Level *level, NodeKind kind, const Bitmapset *used)
{
	TupleDesc input = level->input->columns;
	int natts = place_of(level, input->natts) + (kind == NODE_LOOKUP);
	SubqueryNode *node;
	int count = 0;

	chain_note_evaluation(level->plan, level->input, used);
	chain_select(level->plan, used);
	node = (SubqueryNode *) chain_add(level->plan, kind, sizeof(SubqueryNode));
	node->node.positioned = false;
	node->relation = CreateTemplateTupleDesc(natts);
	for (int i = 0; i < natts; i++)
		TupleDescInitEntry(node->relation, (AttrNumber) (i + 1), "column", INT4OID, -1, 0);
	for (int i = 0; i < input->natts; i++)
		TupleDescCopyEntry(node->relation, (AttrNumber) (place_of(level, i) + 1), input,
						   (AttrNumber) (i + 1));

	node->places = palloc(bms_num_members(used) * sizeof(int));
	for (int i = -1; (i = bms_next_member(used, i)) >= 0;)
		node->places[count++] = place_of(level, i);
	return node;
}

static void
read_from_tuplestore(RangeTblEntry *rte, TupleDesc relation)
{
	rte->rtekind = RTE_NAMEDTUPLESTORE;
	rte->enrname = SUBQUERY_INPUT;
	rte->relid = InvalidOid;
	rte->relkind = 0;
	rte->rellockmode = NoLock;
	rte->inh = false;
	rte->subquery = NULL;
	compat_forget_permissions(rte);
	rte->coltypes = rte->coltypmods = rte->colcollations = NIL;
	for (int i = 0; i < relation->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(relation, i);

		if (i >= list_length(rte->eref->colnames))
			rte->eref->colnames =
				lappend(rte->eref->colnames, makeString(NameStr(column->attname)));
		rte->coltypes = lappend_oid(rte->coltypes, column->atttypid);
		rte->coltypmods = lappend_int(rte->coltypmods, column->atttypmod);
		rte->colcollations = lappend_oid(rte->colcollations, column->attcollation);
	}
}

static void
substitute(const Level *level, TupleDesc relation)
{
	JoinExpr *window = level->occurrence != NULL ? level->occurrence->window : NULL;
	RangeTblEntry *bounds;
	Query *row;

	read_from_tuplestore(rt_fetch(level->rtindex, level->query->rtable), relation);
	if (window == NULL)
		return;
	window->quals = NULL;
	if (level->plan->window->kind != WINDOW_HOP)
		return;

	row = makeNode(Query);
	row->commandType = CMD_SELECT;
	row->jointree = makeFromExpr(NIL, NULL);
	for (AttrNumber i = 1; i <= 2; i++)
		row->targetList = lappend(
			row->targetList,
			makeTargetEntry((Expr *) makeVar(level->rtindex,
											 (AttrNumber) (level->plan->stream->table_natts + i),
											 TIMESTAMPTZOID, -1, InvalidOid, 1),
							i, "bound", false));
	bounds = rt_fetch(((RangeTblRef *) window->rarg)->rtindex, level->query->rtable);
	bounds->rtekind = RTE_SUBQUERY;
	bounds->subquery = row;
	bounds->functions = NIL;
	bounds->lateral = true;
}

/* Leave of a level only its FROM and WHERE, and have it compute expressions. */
static void
keep_only_rows(Query *query, List *targets)
{
	ListCell *cell;

	query->targetList = query->groupClause = query->windowClause = query->distinctClause =
		query->sortClause = NIL;
	query->havingQual = query->limitCount = query->limitOffset = NULL;
	query->hasAggs = query->hasWindowFuncs = query->hasDistinctOn = false;
	query->limitOption = LIMIT_OPTION_COUNT;
	query->hasTargetSRFs = expression_returns_set((Node *) targets);
	foreach(cell, targets)
		query->targetList = lappend(query->targetList,
									makeTargetEntry(copyObject(lfirst(cell)),
													(AttrNumber) (foreach_current_index(cell) + 1),
													"column", false));
}

/* Have the results come in the order of the input, with its row number. */
static void
number_results(Query *query, int rtindex, TupleDesc relation)
{
	SortGroupClause *order = makeNode(SortGroupClause);
	TargetEntry *number = makeTargetEntry(
		(Expr *) makeVar(rtindex, (AttrNumber) relation->natts, INT4OID, -1, InvalidOid, 0),
		(AttrNumber) (list_length(query->targetList) + 1), "number", false);

	order->tleSortGroupRef = number->ressortgroupref = 1;
	get_sort_group_operators(INT4OID, true, true, false, &order->sortop, &order->eqop, NULL,
							 &order->hashable);
	query->targetList = lappend(query->targetList, number);
	query->sortClause = list_make1(order);
}

/* The results' columns are named as the query names them where it can. */
static void
describe_results(PlanNode *node, const Level *level, List *expressions)
{
	ListCell *cell;

	node->columns = ExecTypeFromExprList(expressions);
	node->bounds = palloc0(list_length(expressions) * sizeof(Bound));
	foreach(cell, expressions)
	{
		const Var *var = lfirst(cell);
		int i = foreach_current_index(cell);
		int column = IsA(var, Var) && node->sectioned ? from_input_column(level, var) : -1;

		namestrcpy(
			&TupleDescAttr(node->columns, i)->attname,
			IsA(var, Var) && var->varattno != 0
				? get_rte_attribute_name(rt_fetch(var->varno, level->query->rtable), var->varattno)
				: psprintf("expr_%d", i + 1));
		if (column >= 0)
			node->bounds[i] = level->input->bounds[column];
	}
}

/* Each input row joins with the rest of the level by itself. */
void
subquery_plan_lookup(const Level *level, List *targets)
{
	Level copy = *level;
	SubqueryNode *lookup;

	/* The level's own query is still needed for what comes after. */
	copy.query = copyObject(level->query);
	keep_only_rows(copy.query, targets);
	copy.query = (Query *) spell_out_whole_rows((Node *) copy.query, &(Usage){level, -1});
	if (level->occurrence != NULL)
		copy.occurrence = linitial(sources_of(copy.query, level->pstate).streams);

	lookup = add_node(&copy, NODE_LOOKUP, columns_used(&copy));
	if (lookup->node.retraction != RETRACT_NEVER)
		lookup->node.retraction = RETRACT_ANY;
	describe_results(&lookup->node, level, targets);
	substitute(&copy, lookup->relation);
	number_results(copy.query, copy.rtindex, lookup->relation);
	lookup->query = copy.query;
}

/*
 * The level is run over all of its input: the window, in each of the places
 * where the stream occurs, or if none is given the level's input item.
 */
void
subquery_plan_reevaluation(const Level *level, List *occurrences, const char *reason)
{
	List *places = occurrences == NIL ? list_make1(unconstify(Level *, level)) : NIL;
	Bitmapset *used = NULL;
	SubqueryNode *reevaluate;
	ListCell *cell;

	foreach(cell, occurrences)
	{
		const Occurrence *occurrence = lfirst(cell);
		Level *place = palloc(sizeof(Level));

		*place = (Level){level->plan,		  level->pstate, occurrence->query,
						 occurrence->rtindex, occurrence,	 level->input};
		places = lappend(places, place);
	}
	foreach(cell, places)
		used = bms_add_members(used, columns_used(lfirst(cell)));

	reevaluate = add_node(level, NODE_REEVALUATE, used);
	reevaluate->node.retraction = RETRACT_ANY;
	reevaluate->node.sectioned = reevaluate->node.has_events = false;
	reevaluate->node.columns = ExecCleanTypeFromTL(level->query->targetList);
	reevaluate->node.bounds = palloc0(reevaluate->node.columns->natts * sizeof(Bound));
	reevaluate->reason = reason;
	reevaluate->query = level->query;
	foreach(cell, places)
		substitute(lfirst(cell), reevaluate->relation);
}

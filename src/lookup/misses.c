/*
 * misses.c
 *	  Telling the events whose key has no row from those that a condition has filtered out.
 *
 * An event that a lookup gave no result may wait only if a row is missing.  If its customer exists
 * but is in the wrong region, it must not enter when the customer moves.  So we relax the query's
 * inner joins, INs and EXISTSs to their keys, which are the equalities between relations, and ask
 *
 *     SELECT number FROM input WHERE the event's own conditions AND NOT EXISTS (the relaxed joins)
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "lookup/misses.h"
#include "lookup/overlay.h"
#include "plan/expr.h"

typedef struct Relaxing
{
	const Query *lookup;
	int input;	  /* its place in the lookup's range table */
	List *own;	  /* the conditions that read the input alone */
	int nkeys;	  /* how many equalities with the input have been kept */
	List *hashes; /* by WakeKey: the expression for the input's side */
	MissPlan *plan;
} Relaxing;

/* Which relations an expression reads, apart from those of its own subqueries */
typedef struct Reads
{
	int input;
	int depth; /* of the expression, below the lookup's query */
	int below; /* of the walk, below the expression */
	bool has_input;
	List *others; /* each as its level and its place, in one integer */
} Reads;

typedef struct Moving
{
	int input;
	int levels;
	int depth;
} Moving;

typedef struct Counting
{
	Oid table;
	int count;
} Counting;

static bool
note_reads(Node *node, Reads *reads)
{
	const Var *var = (const Var *) node;
	int level;

	if (node != NULL && IsA(node, Query))
	{
		reads->below++;
		query_tree_walker((Query *) node, note_reads, reads, 0);
		reads->below--;
		return false;
	}
	if (node == NULL || !IsA(node, Var))
		return expression_tree_walker(node, note_reads, reads);
	level = (int) var->varlevelsup - reads->below;
	if (level == reads->depth && var->varno == reads->input)
		reads->has_input = true;
	else if (level >= 0)
		reads->others = list_append_unique_int(reads->others, level << 20 | var->varno);
	return false;
}

static Reads
find_reads(const Relaxing *relaxing, Node *node, int depth)
{
	Reads reads = {relaxing->input, depth};

	note_reads(node, &reads);
	return reads;
}

/* Does each row of the query come from one row of its FROM, whatever the other rows are? */
static bool
is_plain(const Query *query)
{
	return !query->hasAggs && !query->hasWindowFuncs && !query->hasDistinctOn &&
		   !query->hasTargetSRFs && query->groupClause == NIL && query->groupingSets == NIL &&
		   query->havingQual == NULL && query->setOperations == NULL && query->cteList == NIL &&
		   query->limitOffset == NULL;
}

static Node *
without_relabeling(Node *node)
{
	while (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return node;
}

/* Find the column of a table that an expression of a query merely passes on. */
static bool
find_column(Query *query, Node *node, WakeKey *key)
{
	const Var *var = (const Var *) without_relabeling(compat_flatten_aliases(query, node));
	const RangeTblEntry *rte;

	if (!IsA(var, Var) || var->varlevelsup != 0 || var->varattno <= 0)
		return false;
	rte = rt_fetch(var->varno, query->rtable);
	if (rte->rtekind == RTE_SUBQUERY)
		return is_plain(rte->subquery) && rte->subquery->limitCount == NULL &&
			   find_column(
				   rte->subquery,
				   (Node *) get_tle_by_resno(rte->subquery->targetList, var->varattno)->expr, key);
	key->table = rte->relid;
	key->column = var->varattno;
	return rte->rtekind == RTE_RELATION;
}

static bool
count_entries(Node *node, Counting *counting)
{
	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, count_entries, counting, QTW_EXAMINE_RTES_BEFORE);
	if (node == NULL || !IsA(node, RangeTblEntry))
		return expression_tree_walker(node, count_entries, counting);
	counting->count += ((const RangeTblEntry *) node)->relid == counting->table;
	return false;
}

/* One side of an equality reads the input alone, and the other is "column", in "query". */
static void
add_wake_key(Relaxing *relaxing, const OpExpr *equality, int side, int depth, Query *query,
			 Node *column)
{
	Node *value = copyObject(list_nth(equality->args, side));
	MissPlan *plan = relaxing->plan;
	RegProcedure hashes[2];
	Counting counting;
	WakeKey key;

	if (plan->nkeys == MAX_WAKE_KEYS || checkExprHasSubLink(value) ||
		contain_volatile_functions(value) || !op_hashjoinable(equality->opno, exprType(value)) ||
		!op_strict(equality->opno) ||
		!get_op_hash_functions(equality->opno, &hashes[0], &hashes[1]) ||
		!find_column(query, column, &key))
		return;
	counting = (Counting){key.table};
	count_entries((Node *) relaxing->lookup, &counting);
	if (counting.count != 1)
		return;
	key.hash_function = hashes[1 - side];
	key.collation = equality->inputcollid;
	plan->keys[plan->nkeys++] = key;
	IncrementVarSublevelsUp(value, -depth, depth);
	relaxing->hashes =
		lappend(relaxing->hashes, makeFuncExpr(hashes[side], INT4OID, list_make1(value), InvalidOid,
											   equality->inputcollid, COERCE_EXPLICIT_CALL));
}

static bool
is_equality(const Node *node)
{
	const OpExpr *clause = (const OpExpr *) node;

	return IsA(node, OpExpr) && list_length(clause->args) == 2 &&
		   (op_hashjoinable(clause->opno, exprType(linitial(clause->args))) ||
			op_mergejoinable(clause->opno, exprType(linitial(clause->args))));
}

/* Does an equality tie different relations together? */
static bool
keep_equality(Relaxing *relaxing, const OpExpr *equality, Query *query, int depth)
{
	Reads sides[2];

	for (int i = 0; i < 2; i++)
		sides[i] = find_reads(relaxing, list_nth(equality->args, i), depth);
	if (checkExprHasSubLink((Node *) equality) || (sides[0].has_input && sides[1].has_input) ||
		(!sides[0].has_input && sides[0].others == NIL) ||
		(!sides[1].has_input && sides[1].others == NIL) ||
		list_intersection_int(sides[0].others, sides[1].others) != NIL)
		return false;
	relaxing->nkeys += sides[0].has_input || sides[1].has_input;
	for (int i = 0; i < 2; i++)
		if (sides[i].others == NIL)
			add_wake_key(relaxing, equality, i, depth, query, list_nth(equality->args, 1 - i));
	return true;
}

static void relax_item(Relaxing *relaxing, Query *query, Node *item, int depth);

static Node *
read_outputs(Node *node, const Query *subquery)
{
	if (node != NULL && IsA(node, Param))
		return (Node *) makeVarFromTargetEntry(
			1, get_tle_by_resno(subquery->targetList, (AttrNumber) ((Param *) node)->paramid));
	return expression_tree_mutator(node, read_outputs, (void *) subquery);
}

/*
 * The input is about to move to an outer query.  The planner would not make a join of an IN that
 * tests only that, and would read the whole subquery in place of probing it.
 */
static void
make_exists(SubLink *link)
{
	Query *subquery = (Query *) link->subselect;
	RangeTblEntry *from = overlay_subquery_entry(subquery);

	IncrementVarSublevelsUp((Node *) subquery, 1, 1);
	IncrementVarSublevelsUp(link->testexpr, 1, 0);
	link->subselect =
		(Node *) overlay_make_query(from, NIL, read_outputs(link->testexpr, subquery));
	link->subLinkType = EXISTS_SUBLINK;
	link->testexpr = NULL;
	link->operName = NIL;
}

static bool
keep_in(Relaxing *relaxing, SubLink *link, int depth)
{
	Query *subquery = (Query *) link->subselect;
	Reads reads = find_reads(relaxing, link->testexpr, depth);
	bool relaxes = is_plain(subquery) && subquery->limitCount == NULL;
	ListCell *cell;

	foreach(cell, expr_conjuncts(link->testexpr))
		if (!is_equality(lfirst(cell)))
			return false;
	if (!reads.has_input && reads.others == NIL)
		return false;
	relaxing->nkeys += reads.has_input;
	foreach(cell, relaxes && reads.others == NIL ? expr_conjuncts(link->testexpr) : NIL)
	{
		const OpExpr *equality = lfirst(cell);
		const Param *output = (const Param *) without_relabeling(lsecond(equality->args));

		if (IsA(output, Param))
			add_wake_key(
				relaxing, equality, 0, depth, subquery,
				(Node *) get_tle_by_resno(subquery->targetList, (AttrNumber) output->paramid)
					->expr);
	}
	if (relaxes)
		relax_item(relaxing, subquery, (Node *) subquery->jointree, depth + 1);
	if (reads.others == NIL && !checkExprHasSubLink(link->testexpr))
		make_exists(link);
	return true;
}

static bool
keep_exists(Relaxing *relaxing, SubLink *link, int depth)
{
	Query *subquery = (Query *) link->subselect;
	Reads reads;

	if (!is_plain(subquery))
		return false;
	relax_item(relaxing, subquery, (Node *) subquery->jointree, depth + 1);
	reads = find_reads(relaxing, (Node *) link, depth);
	return reads.has_input || reads.others != NIL;
}

static bool
keep_condition(Relaxing *relaxing, Node *condition, Query *query, int depth)
{
	SubLink *link = (SubLink *) condition;

	if (is_equality(condition))
		return keep_equality(relaxing, (OpExpr *) condition, query, depth);
	return IsA(link, SubLink) &&
		   ((link->subLinkType == ANY_SUBLINK && keep_in(relaxing, link, depth)) ||
			(link->subLinkType == EXISTS_SUBLINK && keep_exists(relaxing, link, depth)));
}

static Node *
relax_conditions(Relaxing *relaxing, Query *query, Node *conditions, int depth)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, expr_conjuncts(compat_flatten_aliases(query, conditions)))
	{
		Node *relaxed = copyObject(lfirst(cell));

		if (keep_condition(relaxing, relaxed, query, depth))
			kept = lappend(kept, relaxed);
		else if (depth == 0 && find_reads(relaxing, lfirst(cell), 0).others == NIL)
			relaxing->own = lappend(relaxing->own, lfirst(cell));
	}
	return kept != NIL ? (Node *) make_ands_explicit(kept) : NULL;
}

/* Relax a part of a join tree, in place.  The nullable side of an outer join drops no event. */
static void
relax_item(Relaxing *relaxing, Query *query, Node *item, int depth)
{
	JoinExpr *join = (JoinExpr *) item;
	FromExpr *from = (FromExpr *) item;
	ListCell *cell;

	if (IsA(item, FromExpr))
	{
		foreach(cell, from->fromlist)
			relax_item(relaxing, query, lfirst(cell), depth);
		from->quals = relax_conditions(relaxing, query, from->quals, depth);
	}
	else if (IsA(item, JoinExpr))
	{
		if (join->jointype == JOIN_INNER || join->jointype == JOIN_LEFT)
			relax_item(relaxing, query, join->larg, depth);
		if (join->jointype == JOIN_INNER || join->jointype == JOIN_RIGHT)
			relax_item(relaxing, query, join->rarg, depth);
		if (join->jointype == JOIN_INNER)
			join->quals = relax_conditions(relaxing, query, join->quals, depth);
	}
	else
	{
		const RangeTblEntry *rte = rt_fetch(castNode(RangeTblRef, item)->rtindex, query->rtable);

		if (rte->rtekind == RTE_SUBQUERY && !rte->security_barrier && is_plain(rte->subquery) &&
			(rte->lateral || rte->subquery->limitCount == NULL))
			relax_item(relaxing, rte->subquery, (Node *) rte->subquery->jointree, depth + 1);
	}
}

/* Have the input's Vars refer to the first entry of a query that is so many levels further out. */
static bool
move_input(Node *node, Moving *moving)
{
	Var *var = (Var *) node;

	if (node != NULL && IsA(node, Query))
	{
		moving->depth++;
		query_tree_walker((Query *) node, move_input, moving, 0);
		moving->depth--;
		return false;
	}
	if (node == NULL || !IsA(node, Var))
		return expression_tree_walker(node, move_input, moving);
	if ((int) var->varlevelsup == moving->depth && var->varno == moving->input)
	{
		var->varnosyn = var->varno = 1;
		var->varlevelsup += moving->levels;
	}
	return false;
}

static Node *
moved(void *node, int input, int levels, int depth)
{
	Node *copy = copyObject((Node *) node);

	move_input(copy, &(Moving){input, levels, depth});
	return copy;
}

/* NOT EXISTS (the relaxed query), in which the input has become one row without columns */
static Node *
make_absence(Query *relaxed, int input)
{
	RangeTblEntry *blank = makeNode(RangeTblEntry);
	SubLink *link = makeNode(SubLink);

	blank->rtekind = RTE_RESULT;
	blank->eref = makeAlias("unused", NIL);
	lfirst(list_nth_cell(relaxed->rtable, input - 1)) = blank;
	relaxed->targetList = relaxed->sortClause = NIL;
	relaxed->hasTargetSRFs = false;
	link->subLinkType = EXISTS_SUBLINK;
	link->subselect = moved(relaxed, input, 1, -1);
	link->location = -1;
	return (Node *) make_notclause((Expr *) link);
}

static uint64
sign(const MissPlan *plan, List *hashes)
{
	const char *text = nodeToString(hashes);
	uint64 signature = hash_bytes_extended((const unsigned char *) text, (int) strlen(text), 0);

	for (int i = 0; i < plan->nkeys; i++)
		signature =
			hash_combine64(signature, (uint64) plan->keys[i].table << 16 | plan->keys[i].column);
	return signature;
}

/* Plan the search for the misses of a lookup's rewritten query.  Returns NULL if it has no key. */
MissPlan *
misses_plan(const Query *lookup)
{
	Query *relaxed = copyObject(unconstify(Query *, lookup));
	Var *number = castNode(Var, llast_node(TargetEntry, relaxed->targetList)->expr);
	Relaxing relaxing = {lookup, number->varno, .plan = palloc0(sizeof(MissPlan))};
	RangeTblEntry *input = rt_fetch(relaxing.input, relaxed->rtable);
	List *conditions;

	relax_item(&relaxing, relaxed, (Node *) relaxed->jointree, 0);
	if (relaxing.nkeys == 0)
		return NULL;
	relaxing.plan->signature = sign(relaxing.plan, relaxing.hashes);
	conditions = lappend((List *) moved(relaxing.own, relaxing.input, 0, 0),
						 make_absence(relaxed, relaxing.input));
	relaxing.plan->query = overlay_make_query(
		input, (List *) moved(lcons(number, relaxing.hashes), relaxing.input, 0, 0),
		(Node *) make_ands_explicit(conditions));
	relaxing.plan->query->hasSubLinks = true;
	return relaxing.plan;
}

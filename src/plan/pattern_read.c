/*
 * pattern_read.c
 *	  Reading the markers of a MATCH_RECOGNIZE.
 *
 * Anyone can write them by hand, so nothing about them is taken on trust.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/marker.h"
#include "plan/level.h"
#include "plan/pattern.h"
#include "plan/present.h"

const char *const per_match_names[] = {"one row", "all rows", "all rows, omit empty"};
const char *const skip_names[] = {"past last row", "to next row", "to first", "to last"};

typedef struct Reader
{
	PatternNode *plan;
	ParseState *pstate;
	int defining;	 /* the variable whose condition this is; -1 in a measure */
	bool inside;	 /* a reference */
	bool classifies; /* that reference reads CLASSIFIER */
} Reader;

static Node *read_expression(Node *node, Reader *reader);

static void
require(bool condition)
{
	if (!condition)
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("the functions that spell MATCH_RECOGNIZE are misused"),
				errhint("Write a MATCH_RECOGNIZE clause instead of calling them."));
}

static Datum
get_constant(const FuncExpr *call, int index)
{
	require(!marker_argument(call, index)->constisnull);
	return marker_argument(call, index)->constvalue;
}

static int
get_choice(const FuncExpr *call, int index, const char *const *names, int count)
{
	const char *name = TextDatumGetCString(get_constant(call, index));
	int choice = 0;

	while (choice < count && strcmp(names[choice], name) != 0)
		choice++;
	require(choice < count);
	return choice;
}

static int
get_variable(const PatternNode *plan, const FuncExpr *call, int index)
{
	int variable;

	if (marker_argument(call, index)->constisnull)
		return ANY_VARIABLE;
	variable =
		automaton_variable(plan->rules.automaton, TextDatumGetCString(get_constant(call, index)));
	require(variable >= 0);
	return variable;
}

static int
get_offset(const FuncExpr *call, int index)
{
	int offset = DatumGetInt32(get_constant(call, index));

	require(offset >= 0 && offset <= MAX_MATCH_ROWS);
	return offset;
}

/* Note what a condition learns, through a reference, about the rows before its own. */
static void
note_recollection(const Reader *reader, const Reference *reference)
{
	MatchRules *rules = &reader->plan->rules;
	bool any = reference->variable == ANY_VARIABLE;
	bool whole =
		reference->kind == REFERENCE_AGGREGATE || (reference->from_first && reference->inward > 0);
	int64 last = reference->inward + (!any && reference->variable != reader->defining);
	Recollection *recalled;

	if (!whole && !reference->from_first && last == 0 &&
		!(reader->classifies && reference->back > 0))
		return;
	rules->looks_back[reader->defining] = true;
	for (int i = 0; reader->classifies && i < list_length(rules->automaton->names); i++)
		rules->recalled[i].last = ALL_ROWS;
	if (any)
	{
		rules->start_matters = true;
		return;
	}
	recalled = &rules->recalled[reference->variable];
	if (whole)
		recalled->last = ALL_ROWS;
	else if (reference->from_first)
		recalled->first = true;
	else
		recalled->last = Max(recalled->last, last);
}

/* Returns the Param that replaces "original". */
static Node *
add_reference(Reader *reader, Reference reference, const Node *original)
{
	PatternNode *plan = reader->plan;

	reference.type = exprType(original);
	plan->references =
		lappend(plan->references, memcpy(palloc(sizeof(Reference)), &reference, sizeof(Reference)));
	return (Node *) expr_parameter(original, list_length(plan->references));
}

/* The marker begins with a variable and FINAL, and the reference has its unread value. */
static Node *
read_reference(Reader *reader, const FuncExpr *marker, Reference reference, const Node *original)
{
	reference.variable = get_variable(reader->plan, marker, 0);
	reference.final = DatumGetBool(get_constant(marker, 1));
	require(!IsA(reference.value, NamedArgExpr));
	require(!reader->inside && !(reference.final && reader->defining >= 0));

	reader->inside = true;
	reader->classifies = false;
	reference.value =
		(Expr *) (reference.kind == REFERENCE_AGGREGATE
					  ? expression_tree_mutator((Node *) reference.value, read_expression, reader)
					  : read_expression((Node *) reference.value, reader));
	reader->inside = false;
	if (reader->defining >= 0)
		note_recollection(reader, &reference);
	reader->plan->back = Max(reader->plan->back, reference.back);
	return add_reference(reader, reference, original);
}

static Node *
read_aggregate(Reader *reader, const SubLink *link)
{
	const Query *query = castNode(Query, link->subselect);
	const RangeTblEntry *rte;
	const Node *marker;
	Aggref *aggref;
	List *filters;

	require(link->subLinkType == EXPR_SUBLINK && list_length(query->rtable) == 1 &&
			list_length(query->targetList) == 1 && query->jointree->quals == NULL &&
			query->havingQual == NULL && query->groupClause == NIL && query->groupingSets == NIL &&
			query->limitCount == NULL && query->limitOffset == NULL && query->cteList == NIL);
	rte = linitial(query->rtable);
	require(rte->rtekind == RTE_FUNCTION && list_length(rte->functions) == 1);
	marker = linitial_node(RangeTblFunction, rte->functions)->funcexpr;
	aggref = (Aggref *) copyObject(linitial_node(TargetEntry, query->targetList)->expr);
	require(marker_is_call(marker, MARKER_MATCH_ROWS) && IsA(aggref, Aggref) &&
			aggref->agglevelsup == 0 && aggref->aggkind == AGGKIND_NORMAL);

	filters = make_ands_implicit(aggref->aggfilter);
	require(filters != NIL && IsA(linitial(filters), Var));
	filters = list_delete_first(filters);
	aggref->aggfilter = filters != NIL ? make_ands_explicit(filters) : NULL;
	require(!contain_vars_of_level((Node *) aggref, 0));
	IncrementVarSublevelsUp((Node *) aggref, -1, 1);
	return read_reference(reader, (const FuncExpr *) marker,
						  (Reference){REFERENCE_AGGREGATE, .value = (Expr *) aggref},
						  (const Node *) link);
}

static Node *
read_expression(Node *node, Reader *reader)
{
	const FuncExpr *call = (FuncExpr *) node;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var) && !reader->inside)
		return add_reference(reader, (Reference){REFERENCE_OWN, .value = (Expr *) node}, node);
	if (IsA(node, SubLink))
		return read_aggregate(reader, (SubLink *) node);
	if (marker_is_call(node, MARKER_MATCH_VALUE))
		return read_reference(reader, call,
							  (Reference){REFERENCE_VALUE,
										  .from_first = DatumGetBool(get_constant(call, 2)),
										  .inward = get_offset(call, 3),
										  .back = get_offset(call, 4), .value = llast(call->args)},
							  node);
	if (marker_is_call(node, MARKER_MATCH_CLASSIFIER))
	{
		require(reader->inside);
		reader->classifies = true;
		return add_reference(reader, (Reference){REFERENCE_CLASSIFIER}, node);
	}
	if (marker_is_call(node, MARKER_MATCH_NUMBER))
	{
		require(reader->defining < 0);
		reader->plan->numbered = true;
		return add_reference(reader, (Reference){REFERENCE_NUMBER}, node);
	}
	if (present_clock_of(node) != 0)
		plan_refuse(reader->pstate, "the current time within MATCH_RECOGNIZE", call->location);
	require(!marker_is_any_call(node));
	return expression_tree_mutator(node, read_expression, reader);
}

static void
read_head(PatternNode *plan, const FuncExpr *call)
{
	MatchRules *rules = &plan->rules;
	int nvariables;

	plan->pattern = TextDatumGetCString(get_constant(call, 0));
	rules->automaton = automaton_compile(plan->pattern, NULL, NULL);
	plan->per_match = get_choice(call, 1, per_match_names, NUM_PER_MATCH);
	plan->skip = get_choice(call, 2, skip_names, NUM_SKIPS);
	plan->skip_variable = get_variable(plan, call, 3);
	require((plan->skip >= SKIP_TO_FIRST) == (plan->skip_variable != ANY_VARIABLE));
	if (!marker_argument(call, 4)->constisnull)
		plan->within = duration_of_window(DatumGetIntervalP(get_constant(call, 4)), "WITHIN", NULL);

	nvariables = list_length(rules->automaton->names);
	rules->recalled = palloc0(nvariables * sizeof(Recollection));
	rules->looks_back = palloc0(nvariables * sizeof(bool));
	rules->start_matters = plan->within > 0;
	rules->disjoint = plan->skip == SKIP_PAST_LAST;
	for (int i = 0; i < nvariables; i++)
		plan->conditions = lappend(plan->conditions, NULL);
}

static void
read_condition(Reader *reader, const FuncExpr *call)
{
	ListCell *condition;

	reader->defining = get_variable(reader->plan, call, 0);
	require(reader->defining != ANY_VARIABLE);
	condition = list_nth_cell(reader->plan->conditions, reader->defining);
	require(lfirst(condition) == NULL && !IsA(lsecond(call->args), NamedArgExpr));
	lfirst(condition) = read_expression(lsecond(call->args), reader);
}

PatternClause
pattern_read(const Query *query, ParseState *pstate)
{
	PatternClause clause = {palloc0(sizeof(PatternNode))};
	List *markers = make_ands_implicit((Expr *) query->jointree->quals);
	Reader reader = {clause.plan, pstate};
	ListCell *cell;

	Assert(pattern_is_level(query));
	if (query->hasTargetSRFs)
		plan_refuse(pstate, "a set-returning function in MEASURES", -1);
	require(!level_is_aggregating(query) && !query->hasWindowFuncs && query->cteList == NIL &&
			query->distinctClause == NIL && query->sortClause == NIL && query->limitCount == NULL &&
			query->limitOffset == NULL && query->targetList != NIL);
	read_head(clause.plan, linitial(markers));
	for_each_from(cell, markers, 1)
	{
		FuncExpr *call = lfirst(cell);

		if (marker_is_call((Node *) call, MARKER_MATCH_PARTITION))
			clause.partition = lappend(clause.partition, linitial(call->args));
		else if (marker_is_call((Node *) call, MARKER_MATCH_DEFINE))
			read_condition(&reader, call);
		else
		{
			require(marker_is_call((Node *) call, MARKER_MATCH_ORDER) &&
					IsA(linitial(call->args), Var));
			clause.order = lappend(clause.order, call);
		}
	}
	require(clause.order != NIL);
	foreach(cell, clause.partition)
		require(IsA(lfirst(cell), Var));

	reader.defining = -1;
	foreach(cell, query->targetList)
		clause.plan->targets =
			lappend(clause.plan->targets,
					read_expression((Node *) lfirst_node(TargetEntry, cell)->expr, &reader));
	return clause;
}

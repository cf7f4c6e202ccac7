/*
 * sources.c
 *	  Finding the streams and tables that a query reads.
 *
 * Windows are spelled as catalog/marker.h describes.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/marker.h"
#include "storage/registry.h"
#include "plan/level.h"
#include "plan/present.h"

typedef struct Survey
{
	ParseState *pstate;
	Query *query;
	List *queries;
	List *views; /* the plain views that we are inside */
} Survey;

typedef struct Reading
{
	int reads;
	int depth;
	List *views;
	bool in_from;
} Reading;

typedef struct Search
{
	bool (*test)(Node *node, void *arg);
	void *arg;
	List *views;
} Search;

typedef struct Inlining
{
	const CommonTableExpr *cte;
	int depth;
} Inlining;

static bool
inline_references(Node *node, Inlining *inlining)
{
	RangeTblEntry *rte = (RangeTblEntry *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		inlining->depth++;
		query_tree_walker((Query *) node, inline_references, inlining, QTW_EXAMINE_RTES_AFTER);
		inlining->depth--;
		return false;
	}
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, inline_references, inlining);

	if (rte->rtekind == RTE_CTE && (int) rte->ctelevelsup == inlining->depth &&
		strcmp(rte->ctename, inlining->cte->ctename) == 0)
	{
		rte->rtekind = RTE_SUBQUERY;
		rte->subquery = (Query *) copyObject(inlining->cte->ctequery);
		IncrementVarSublevelsUp((Node *) rte->subquery, inlining->depth, 1);
		rte->ctename = NULL;
		rte->ctelevelsup = 0;
		rte->coltypes = rte->coltypmods = rte->colcollations = NIL;
	}
	return false;
}

/* Does a query read the work table of a recursive query around it? */
static bool
reads_work_table(Node *node, int *depth)
{
	const RangeTblEntry *rte = (RangeTblEntry *) node;
	bool found;

	if (node != NULL && IsA(node, RangeTblEntry))
		return rte->rtekind == RTE_CTE && rte->self_reference && (int) rte->ctelevelsup >= *depth;
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, reads_work_table, depth);
	(*depth)++;
	found = query_tree_walker((Query *) node, reads_work_table, depth, QTW_EXAMINE_RTES_BEFORE);
	(*depth)--;
	return found;
}

/* *budget is how many more levels may be visited: inlining can double them. */
static bool
inline_ctes(Node *node, int *budget)
{
	Query *query = (Query *) node;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, inline_ctes, budget);
	if ((*budget)-- == 0)
		plan_too_complex();

	for (int kept = 0; !query->hasRecursive && kept < list_length(query->cteList);)
	{
		CommonTableExpr *cte = list_nth(query->cteList, kept);

		/*
		 * A work table has one read position, so two copies of a scan would each miss rows.
		 * PostgreSQL must not copy it either, and our inlining outdates its cterefcount.
		 */
		if (reads_work_table(cte->ctequery, &(int){0}))
		{
			cte->ctematerialized = CTEMaterializeAlways;
			kept++;
			continue;
		}
		query->cteList = list_delete_nth_cell(query->cteList, kept);
		inline_ctes(cte->ctequery, budget);
		inline_references(node, &(Inlining){cte, -1});
	}
	pattern_check_input(query);
	return query_tree_walker(query, inline_ctes, budget, 0);
}

/* Replace each WITH query by subqueries, unless the WITH is recursive. */
void
sources_inline_ctes(Query *query)
{
	inline_ctes((Node *) query, &(int){10000});
}

/* Is a FROM item the join that spells a window? */
bool
sources_is_window(const Query *query, const Node *item)
{
	const JoinExpr *join = (const JoinExpr *) item;
	List *markers = IsA(item, JoinExpr) ? make_ands_implicit((Expr *) join->quals) : NIL;
	const Node *marker = markers != NIL ? linitial(markers) : NULL;
	WindowKind kind;
	const RangeTblEntry *row;

	if (!window_kind_of_marker(marker, &kind) || join->jointype != JOIN_INNER ||
		!IsA(join->larg, RangeTblRef) || !IsA(join->rarg, RangeTblRef))
		return false;
	row = rt_fetch(((const RangeTblRef *) join->rarg)->rtindex, query->rtable);
	if (!window_type(kind)->closes)
		return row->rtekind == RTE_SUBQUERY && row->eref->colnames == NIL &&
			   row->subquery->rtable == NIL && row->subquery->jointree->quals == NULL;
	return row->rtekind == RTE_FUNCTION && list_length(row->eref->colnames) == 2 &&
		   marker_is_call(linitial_node(RangeTblFunction, row->functions)->funcexpr, MARKER_BOUNDS);
}

/* A copy of a plain view's query.  "within" lists the views that it is read from. */
Query *
sources_view_query(Oid relid, List *within)
{
	Relation rel = table_open(relid, AccessShareLock);
	Query *query = copyObject(get_view_query(rel));

	if (list_member_oid(within, relid))
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("view \"%s\" reads itself", RelationGetRelationName(rel)));
	table_close(rel, NoLock);
	return query;
}

/* Before version 16 a view's query lists the view itself, though not in FROM. */
static bool
is_plain_view(const RangeTblEntry *rte)
{
	return rte->rtekind == RTE_RELATION && rte->relkind == RELKIND_VIEW && rte->inFromCl;
}

/* The query of a subquery or of a plain view; NULL for any other FROM item */
const Query *
sources_subquery(const RangeTblEntry *rte)
{
	return is_plain_view(rte) ? sources_view_query(rte->relid, NIL) : rte->subquery;
}

static bool
search_node(Node *node, Search *search)
{
	const RangeTblEntry *rte = (RangeTblEntry *) node;
	Query *query;
	bool found;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, search_node, search,
								 QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_JOINALIASES);
	if (!IsA(node, RangeTblEntry))
		return search->test(node, search->arg) || expression_tree_walker(node, search_node, search);
	if (!is_plain_view(rte))
		return false;

	CHECK_FOR_INTERRUPTS();
	query = sources_view_query(rte->relid, search->views);
	search->views = lappend_oid(search->views, rte->relid);
	found = search_node((Node *) query, search);
	search->views = list_delete_last(search->views);
	return found;
}

/*
 * Does any node of an expression or a query pass a test?  This looks inside plain
 * views, as every test of what the executor will run has to.
 */
bool
sources_any_node(Node *node, bool (*test)(Node *node, void *arg), void *arg)
{
	return search_node(node, &(Search){test, arg});
}

static bool survey_node(Node *node, Survey *survey);

static void
survey_item(Survey *survey, const RangeTblRef *item, const JoinExpr *window)
{
	const RangeTblEntry *rte = rt_fetch(item->rtindex, survey->query->rtable);
	ListCell *cell;

	if (window != NULL && rte->rtekind != RTE_RELATION)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a stream or a table, so it cannot have a window",
					   rte->eref->aliasname),
				errhint("Put the window directly after the name of the stream or the table."),
				parser_errposition(survey->pstate, exprLocation(window->quals)));

	foreach(cell, window != NULL ? make_ands_implicit((Expr *) window->quals) : NIL)
		if (marker_is_call(lfirst(cell), MARKER_FILTER))
			survey_node((Node *) lfirst_node(FuncExpr, cell)->args, survey);

	/*
	 * Only at CREATE: a plain view that is looked up may be replaced, and is then taken as it is.
	 */
	if (rte->rtekind == RTE_RELATION && rte->relkind == RELKIND_VIEW && survey->pstate != NULL)
	{
		Query *query = sources_view_query(rte->relid, survey->views);

		survey->views = lappend_oid(survey->views, rte->relid);
		survey_node((Node *) query, survey);
		survey->views = list_delete_last(survey->views);
	}
}

static void
survey_query(Survey *survey, Query *query)
{
	Query *outer = survey->query;
	ListCell *cell;

	check_level(query, survey->pstate);
	if (survey->views == NIL)
		survey->queries = lappend(survey->queries, query);
	survey->query = query;
	if (pattern_is_level(query))
		survey_node((Node *) list_make2(query->jointree->fromlist, pattern_expressions(query)),
					survey);
	else
		query_tree_walker(query, survey_node, survey, QTW_IGNORE_RANGE_TABLE);

	/* The range table is walked by hand, to leave out the windows' bounds. */
	foreach(cell, query->rtable)
	{
		RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind != RTE_FUNCTION ||
			!marker_is_call(linitial_node(RangeTblFunction, rte->functions)->funcexpr,
							MARKER_BOUNDS))
			range_table_entry_walker(rte, survey_node, survey, QTW_IGNORE_JOINALIASES);
	}
	survey->query = outer;
}

static bool
survey_node(Node *node, Survey *survey)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		survey_query(survey, (Query *) node);
	else if (sources_is_window(survey->query, node))
		survey_item(survey, (RangeTblRef *) ((JoinExpr *) node)->larg, (JoinExpr *) node);
	else if (IsA(node, RangeTblRef))
		survey_item(survey, (RangeTblRef *) node, NULL);
	else
	{
		/* The planner takes these two where it can, and refuses any that are left. */
		if (!marker_is_call(node, MARKER_TAU) && !marker_is_call(node, MARKER_ASOF))
			check_expression(node, survey->pstate);
		return expression_tree_walker(node, survey_node, survey);
	}
	return false;
}

/* Refuse what no continuous query may contain, and return the query's levels. */
List *
sources_check(Query *query, ParseState *pstate)
{
	Survey survey = {.pstate = pstate};

	survey_query(&survey, query);
	return survey.queries;
}

static bool note_reads(Node *node, Reading *reading);

static void
note_relation(const RangeTblEntry *rte, Reading *reading)
{
	Registration entry;

	if (rte->relkind == RELKIND_VIEW)
	{
		Query *query = sources_view_query(rte->relid, reading->views);

		reading->views = lappend_oid(reading->views, rte->relid);
		note_reads((Node *) query, reading);
		reading->views = list_delete_last(reading->views);
	}
	else if (!registry_find(rte->relid, &entry) || entry.kind == KIND_TABLE)
		reading->reads |= READS_TABLE;
	else
		reading->reads |= entry.kind == KIND_STREAM ? READS_STREAM : READS_VIEW;
}

static bool
note_reads(Node *node, Reading *reading)
{
	const RangeTblEntry *rte = (RangeTblEntry *) node;

	if (node == NULL)
		return false;
	CHECK_FOR_INTERRUPTS();
	if ((reading->depth > 0 || reading->in_from) && present_is_read_by(node))
		reading->reads |= READS_CLOCK;

	/* present_normalize() has not seen a plain view, and never will if that is looked up. */
	if (reading->views != NIL && OidIsValid(present_hidden_by(node)))
		reading->reads |= READS_CLOCK;
	if (IsA(node, Query))
	{
		reading->depth++;
		query_tree_walker((Query *) node, note_reads, reading, QTW_EXAMINE_RTES_BEFORE);
		reading->depth--;
	}
	else if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, note_reads, reading);
	else if (rte->rtekind == RTE_CTE && (int) rte->ctelevelsup >= reading->depth)
		reading->reads |= READS_OUTER_CTE;

	else if (rte->rtekind == RTE_RELATION && rte->inFromCl)
		note_relation(rte, reading);
	return false;
}

/* What an expression or a query reads, as READS flags */
int
sources_read_by(Node *node)
{
	Reading reading = {0};

	note_reads(node, &reading);
	return reading.reads;
}

/* The READS flags of a part of a query's join tree */
int
sources_of_item(const Query *query, Node *item)
{
	const Bitmapset *relids = from_relids(item);
	Reading reading = {.in_from = true};

	note_reads(item, &reading);
	for (int i = -1; (i = bms_next_member(relids, i)) >= 0;)
		range_table_entry_walker(rt_fetch(i, query->rtable), note_reads, &reading,
								 QTW_EXAMINE_RTES_BEFORE);
	return reading.reads;
}

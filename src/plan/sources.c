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
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "catalog/marker.h"
#include "catalog/registry.h"
#include "plan/level.h"

typedef struct Survey
{
	Sources sources;
	ParseState *pstate;
	Query *query;
	Oid view; /* the plain view that we are inside */
} Survey;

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

	while (!query->hasRecursive && query->cteList != NIL)
	{
		const CommonTableExpr *cte = linitial(query->cteList);

		query->cteList = list_delete_first(query->cteList);
		inline_ctes(cte->ctequery, budget);
		inline_references(node, &(Inlining){cte, -1});
	}
	return query_tree_walker(query, inline_ctes, budget, 0);
}

/* Replace each WITH query by subqueries, unless the WITH is recursive. */
void
sources_inline_ctes(Query *query)
{
	inline_ctes((Node *) query, &(int){10000});
}

WindowKind
sources_window_kind(const Node *marker)
{
	static const char *const markers[] = {
		[WINDOW_UNBOUNDED] = MARKER_UNBOUNDED, [WINDOW_NOW] = MARKER_NOW,
		[WINDOW_RANGE] = MARKER_RANGE,		   [WINDOW_ROWS] = MARKER_ROWS,
		[WINDOW_PARTITION] = MARKER_PARTITION, [WINDOW_HOP] = MARKER_HOP};

	for (WindowKind kind = WINDOW_UNBOUNDED; kind <= WINDOW_HOP; kind++)
		if (marker_is_call(marker, markers[kind]))
			return kind;
	return WINDOW_NONE;
}

static bool
is_window(const Query *query, const JoinExpr *join)
{
	WindowKind kind = sources_window_kind(join->quals);
	const RangeTblEntry *row;

	if (kind == WINDOW_NONE || join->jointype != JOIN_INNER || !IsA(join->larg, RangeTblRef) ||
		!IsA(join->rarg, RangeTblRef))
		return false;
	row = rt_fetch(((const RangeTblRef *) join->rarg)->rtindex, query->rtable);
	if (kind != WINDOW_HOP)
		return row->rtekind == RTE_SUBQUERY && row->eref->colnames == NIL &&
			   row->subquery->rtable == NIL && row->subquery->jointree->quals == NULL;
	return row->rtekind == RTE_FUNCTION && list_length(row->eref->colnames) == 2 &&
		   marker_is_call(linitial_node(RangeTblFunction, row->functions)->funcexpr, MARKER_BOUNDS);
}

static bool survey_node(Node *node, Survey *survey);

static void
survey_view(Survey *survey, Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	Oid outer = survey->view;

	survey->view = relid;
	survey_node((Node *) copyObject(get_view_query(rel)), survey);
	survey->view = outer;
	table_close(rel, NoLock);
}

static void
survey_item(Survey *survey, int rtindex, JoinExpr *window)
{
	const RangeTblEntry *rte = rt_fetch(rtindex, survey->query->rtable);
	Registration entry;
	bool ours = rte->rtekind == RTE_RELATION && registry_find(rte->relid, &entry);
	Occurrence *occurrence;

	if (ours && registration_is_view(&entry))
		plan_refuse(survey->pstate,
					psprintf("reading continuous view \"%s\"", get_rel_name(entry.relation)), -1);
	if (ours && OidIsValid(survey->view))
		plan_refuse(survey->pstate,
					psprintf("reading a stream through view \"%s\"", get_rel_name(survey->view)),
					-1);
	if (!ours && window != NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a stream, so it cannot have a window", rte->eref->aliasname),
				errhint("Put the window directly after the name of the stream."),
				parser_errposition(survey->pstate, exprLocation(window->quals)));
	if (rte->rtekind != RTE_RELATION)
		return;

	/* Only at CREATE: if it is replaced, it is looked up as it then is. */
	if (!ours && rte->relkind == RELKIND_VIEW && survey->pstate != NULL)
		survey_view(survey, rte->relid);
	if (!ours)
	{
		survey->sources.table = rte->relid;
		return;
	}
	occurrence = palloc(sizeof(Occurrence));
	*occurrence = (Occurrence){survey->query, rtindex, window};
	survey->sources.streams = lappend(survey->sources.streams, occurrence);
}

static void
survey_query(Survey *survey, Query *query)
{
	Query *outer = survey->query;
	ListCell *cell;

	check_level(query, survey->pstate);
	if (!OidIsValid(survey->view))
		survey->sources.queries = lappend(survey->sources.queries, query);
	survey->query = query;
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
	else if (IsA(node, JoinExpr) && is_window(survey->query, (JoinExpr *) node))
		survey_item(survey, ((RangeTblRef *) ((JoinExpr *) node)->larg)->rtindex,
					(JoinExpr *) node);
	else if (IsA(node, RangeTblRef))
		survey_item(survey, ((RangeTblRef *) node)->rtindex, NULL);
	else
	{
		check_expression(node, survey->pstate);
		return expression_tree_walker(node, survey_node, survey);
	}
	return false;
}

/* This also refuses what no continuous query may contain. */
Sources
sources_of(Query *query, ParseState *pstate)
{
	Survey survey = {.pstate = pstate};

	survey_query(&survey, query);
	return survey.sources;
}

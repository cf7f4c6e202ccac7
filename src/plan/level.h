/*
 * level.h
 *	  One level of a query being planned, and what the planner's files share.
 */
#ifndef STREAM_LEVEL_H
#define STREAM_LEVEL_H

#include "plan/check.h"
#include "plan/plan.h"

/* A place where a query reads a stream */
typedef struct Occurrence
{
	Query *query;
	int rtindex;
	JoinExpr *window; /* the join that spells its window, or NULL */
} Occurrence;

/* What a query reads, at any depth */
typedef struct Sources
{
	List *streams; /* Occurrences */
	Oid table;	   /* one of the tables, if there are any */
	List *queries; /* all of its levels, but not those of plain views */
} Sources;

/* Expressions stay in the query's own terms until a node takes them. */
typedef struct Level
{
	ViewPlan *plan;
	ParseState *pstate; /* only at CREATE */
	Query *query;

	/* The FROM item through which the stream comes, and the node that has it */
	int rtindex;
	const Occurrence *occurrence; /* if the item is the stream itself */
	const PlanNode *input;
	bool joins; /* there is more to FROM and WHERE than that item and a condition */
} Level;

/* sources.c */
extern void sources_inline_ctes(Query *query);
extern Sources sources_of(Query *query, ParseState *pstate);
extern WindowKind sources_window_kind(const Node *marker);

/* from.c */
extern void from_plan_window(ViewPlan *plan, const Occurrence *occurrence, ParseState *pstate);
extern bool from_same_window(const ViewPlan *plan, const Occurrence *occurrence,
							 ParseState *pstate);
extern int from_input_column(const Level *level, const Var *var);
extern Node *from_resolve(const Level *level, Node *expression);
extern Var *from_column(TupleDesc columns, int column);

/* chain.c */
extern PlanNode *chain_add(ViewPlan *plan, NodeKind kind, Size size);
extern void chain_set_columns(PlanNode *node, List *expressions);
extern void chain_note_evaluation(ViewPlan *plan, const PlanNode *node, const Bitmapset *columns);
extern void chain_project(ViewPlan *plan, Node *condition, List *targets);
extern void chain_select(ViewPlan *plan, const Bitmapset *columns);
extern void chain_align(ViewPlan *plan, bool aligned);

/* grouping.c */
extern void grouping_plan(const Level *level, List *targets);
extern void grouping_plan_distinct(ViewPlan *plan);

/* subquery.c */
extern void subquery_plan_lookup(const Level *level, List *targets);
extern void subquery_plan_reevaluation(const Level *level, List *occurrences, const char *reason);

/* top.c */
typedef struct RankLimit
{
	AttrNumber column; /* of the subquery */
	int64 last;
} RankLimit;

extern List *top_find_limits(const Level *level);
extern const char *top_check(Query *query, List *limits);
extern void top_plan_ranking(const Level *level, List *limits);
extern void top_plan_distinct_on(const Level *level);
extern void top_plan_limit(const Level *level);

/* build.c */
extern void level_add_rows(const Level *level, List *targets);

static inline const PlanNode *
chain_last(const ViewPlan *plan)
{
	return llast(plan->nodes);
}

#endif

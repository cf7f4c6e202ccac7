/*
 * level.h
 *	  One level of a query being planned, and what the planner's files share.
 *
 * Expressions stay in the query's own terms until a node takes them.  Nothing
 * in a plan depends on statistics, since stored state has to fit it for good.
 */
#ifndef STREAM_PLAN_LEVEL_H
#define STREAM_PLAN_LEVEL_H

#include "plan/check.h"
#include "plan/expr.h"
#include "plan/nodetype.h"
#include "plan/windowtype.h"

/*
 * On meeting something that has no incremental plan, the planner calls level_give_up
 * and carries on as best it can.  level_plan then throws that attempt away, and plans
 * the level again with more of it left to the executor.
 */
typedef struct Level
{
	ViewPlan *plan;
	ParseState *pstate;	  /* only at CREATE */
	Query *query;		  /* a copy, with no references to joins' columns */
	const char *obstacle; /* what level_give_up was first told, or NULL */
	bool groups;		  /* its aggregates are being planned incrementally */
} Level;

/*
 * Some FROM items, joined.  Conditions and lookups wait here until rel_compute
 * is called, so that one node can apply them all.
 */
typedef struct Rel
{
	const PlanNode *node;
	List *vars; /* what each of the node's columns is; NULL if it has no name */
	Bitmapset *relids;
	List *quals;
	Node *lookups; /* a join tree for the executor, or NULL */
	int place;	   /* the range table entry that stands for "node" in "lookups" */
} Rel;

/* What a part of a query reads, at any depth and through plain views */
#define READS_STREAM 0x01
#define READS_VIEW 0x02 /* a continuous one */
#define READS_TABLE 0x04
#define READS_OUTER_CTE 0x08
#define READS_CLOCK 0x10 /* in a FROM item or a subquery */
#define READS_ANY (READS_STREAM | READS_VIEW | READS_TABLE | READS_CLOCK)

/* level.c */
typedef struct RankLimit
{
	AttrNumber column; /* of the subquery */
	int64 last;
} RankLimit;

extern const PlanNode *level_plan(ViewPlan *plan, ParseState *pstate, Query *query, List *limits);
extern void level_normalize(Query *query);
extern void level_give_up(Level *level, const char *obstacle);
extern int level_add_entry(Level *level, Query *subquery);
extern bool level_is_aggregating(const Query *query);
extern bool level_is_ordered(const RangeTblEntry *rte);
extern bool level_takes_order(const Query *query);

/* sources.c */
extern void sources_inline_ctes(Query *query);
extern List *sources_check(Query *query, ParseState *pstate);
extern Query *sources_view_query(Oid relid, List *within);
extern const Query *sources_subquery(const RangeTblEntry *rte);
extern bool sources_any_node(Node *node, bool (*test)(Node *node, void *arg), void *arg);
extern int sources_read_by(Node *node);
extern int sources_of_item(const Query *query, Node *item);
extern bool sources_is_window(const Query *query, const Node *item);

/* node.c */
extern PlanNode *node_create(NodeKind kind, Size size, TupleDesc columns);
extern PlanNode *node_above(const PlanNode *input, NodeKind kind, Size size);
extern void node_set_inputs(PlanNode *node, const PlanNode *left, const PlanNode *right);
extern void node_set_columns(PlanNode *node, List *expressions);
extern Var *node_column(TupleDesc columns, int column);
extern void node_note_evaluation(const PlanNode *node, const Bitmapset *columns);
extern const PlanNode *node_project(const PlanNode *input, Node *condition, List *targets);
extern const PlanNode *node_select(const PlanNode *input, const Bitmapset *columns);
extern void node_outlive_windows(PlanNode *node);
extern bool node_has_windows(const PlanNode *node);
extern bool node_in_sessions(const PlanNode *node);
extern bool node_same_sections(const PlanNode *a, const PlanNode *b);

/* rel.c */
extern List *vars_in(Node *node);
extern List *vars_among(List *expressions, const Bitmapset *relids);
extern Bitmapset *vars_relids(Node *node);
extern int vars_position(List *vars, const Var *var);
extern Rel *rel_create(const PlanNode *node, List *vars, const Bitmapset *relids);
extern Rel *rel_of_entry(const PlanNode *node, int rtindex);
extern Rel *rel_filter(const Rel *rel, List *quals);
extern Node *rel_resolve(const Level *level, List *vars, TupleDesc columns, Node *expression);
extern Bound rel_bound(const Rel *rel, const Node *expression);
extern bool rel_needs_executor(const Rel *rel, List *expressions);
extern const PlanNode *rel_compute(Level *level, const Rel *rel, List *expressions);
extern Rel *rel_keep(Level *level, const Rel *rel, List *needed);

/* window.c */
extern Rel *window_plan(const Level *level, Node *item);
extern void window_describe_extents(StringInfo out, const WindowNode *window);
extern bool window_same_extents(const WindowNode *a, const WindowNode *b);
extern bool window_same(const WindowNode *a, const WindowNode *b);

/* session.c */
extern Rel *session_plan(Level *level, Rel *rel, const Node *item, List *vars);

/* leaf.c */
extern Query *leaf_expand_view(const Level *level, Oid relid);
extern bool leaf_is_barrier(Oid relid);
extern Rel *leaf_plan(Level *level, Node *item, List *quals, List *needed);

/* from.c */
extern Bitmapset *from_relids(Node *item);
extern List *from_lateral_vars(const Query *query, Node *item);
extern Rel *from_plan(Level *level, Node *item, List *quals, List *needed);
extern Rel *from_join(Level *level, const Rel *left, Node *item, JoinKind kind, List *quals,
					  List *needed);

/* product.c */
extern bool product_is_tied(List *quals, const Bitmapset *left, const Bitmapset *right);
extern bool product_is_within(const Query *query, Node *node, List *quals);
extern void product_pull_up(const Level *level);

/* join.c */
extern OpExpr *join_as_key(Node *qual, const Bitmapset *left, const Bitmapset *right);
extern JoinNode *join_create_node(JoinKind kind, const PlanNode *left, const PlanNode *right);
extern Rel *join_finish(Level *level, JoinNode *join, const Rel *left, const Rel *right,
						List *quals);
extern Rel *join_plan(Level *level, const Rel *left, const Rel *right, JoinKind kind, List *quals,
					  List *needed);
extern void join_describe_test(StringInfo out, const JoinNode *join);
extern Node *join_expressions(const PlanNode *node);

/* timejoin.c */
extern Rel *timejoin_plan_bounded(Level *level, const Rel *left, const Rel *right, JoinKind kind,
								  List *quals, List *needed);
extern Rel *timejoin_plan_asof(Level *level, const Rel *left, const Rel *right, JoinKind kind,
							   List *quals, List *needed, int location);

/* temporal.c */
typedef struct TimeComparison
{
	Node *sides[2];
	bool less; /* when it holds, of the left side and the right side plus the offset */
	bool equal;
	bool greater;
	int64 offset;
	int64 slack; /* by how much that may be off, since days and months vary */
	bool has_months;
} TimeComparison;

extern bool temporal_read_comparison(Node *qual, TimeComparison *comparison);
extern void temporal_reverse(TimeComparison *comparison);
extern bool temporal_reads_clock(Node *expression);

/* origin.c */
extern const StreamDef *origin_stream(const PlanNode *node, int column);

/* over.c */
extern const Rel *over_plan(Level *level, const Rel *rel);

/* correlate.c */
typedef enum Use
{
	USE_EXISTS,
	USE_SET, /* duplicates do not matter */
	USE_VALUE,
	USE_ROWS
} Use;

/* A subquery that has been turned into a FROM item and a join condition */
typedef struct Decorrelated
{
	Node *item;
	List *quals;
	List *outputs; /* the subquery's columns, in the terms of the level */
	bool single;   /* no row has more than one match */
	bool padded;   /* "outputs" are right for a row without a match, too */
} Decorrelated;

extern bool correlate_remove(Level *level, int rtindex, Use use, Decorrelated *result);

/* sublink.c */
extern Rel *sublink_filter(Level *level, const Rel *rel, List *quals, List *needed);
extern List *sublink_lift(Level *level, const Rel **rel, List *expressions);

/* setop.c */
extern Rel *setop_plan(Level *level);

/* grouping.c */
extern AggregateItem *grouping_plan_item(AccumulatorPlan plan, List **inputs, int offset);
extern AggregateNode *grouping_add_aggregate(const Level *level, const PlanNode *input, int nkeys,
											 List *aggrefs, bool aligned);
extern Rel *grouping_plan(Level *level, const Rel *rel);
extern const PlanNode *grouping_plan_distinct(const Level *level, const PlanNode *input);

/* timing.c */
extern bool timing_revises_sequences(const ViewDef *view);
extern void timing_settle(ViewPlan *plan);

/* ordered.c */
extern bool ordered_is_revised(const PlanNode *node);
extern bool ordered_is_time(const Rel *rel, const Node *expression);
extern Zone *ordered_zone(const PlanNode *node);
extern TimeColumn ordered_time_column(const PlanNode *node, int column);
extern bool ordered_wait_for_clock(const PlanNode *node);
extern const PlanNode *ordered_input(const PlanNode *input, int time, SortKey *keys, int nkeys);
extern const PlanNode *ordered_input_strictly(const PlanNode *input, int time, SortKey *keys,
											  int nkeys);

/*
 * pattern.c.  A MATCH_RECOGNIZE is a level of its own.  sources_check looks only at
 * that level's FROM and at pattern_expressions, since the rest of it is markers.
 */
extern bool pattern_is_level(const Query *query);
extern void pattern_check_input(Query *query);
extern List *pattern_expressions(const Query *query);
extern const PlanNode *pattern_plan(Level *level);

/* output.c */
extern const PlanNode *output_plan(const ViewDef *view, const PlanNode *result);

/* subquery.c */
extern Node *subquery_expressions(const PlanNode *node);
extern const PlanNode *subquery_plan_lookup(Level *level, const Rel *rel, List *targets);
extern Query *subquery_of_windows(Level *level, const Rel *input, List *targets);
extern const PlanNode *subquery_plan_constant(const Level *level, Node *item, List *targets);
extern const PlanNode *subquery_plan_reevaluation(Level *level, const Rel *rel, const char *reason);

/* top.c */
extern int64 top_constant(const Node *expression);
extern List *top_find_limits(List *quals, int rtindex);
extern bool top_is_ranking(const Query *query, List *limits);
extern const char *top_check(const Query *query);
extern const PlanNode *top_plan_ranking(const Query *query, const PlanNode *input, List *limits);
extern const PlanNode *top_plan_distinct_on(const Query *query, const PlanNode *input);
extern const PlanNode *top_plan_limit(const Query *query, const PlanNode *input);

/* Can the executor join what has these sources to a node's rows, one by one? */
static inline bool
can_look_up(const PlanNode *node, int reads)
{
	return !(reads & (READS_STREAM | READS_VIEW | READS_CLOCK)) &&
		   (!(reads & READS_TABLE) || node->looks_up);
}

#endif

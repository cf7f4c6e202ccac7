/*
 * nodetype.h
 *	  What the rest of the engine needs to know about each kind of node.
 *
 * The file that plans a kind of node defines its NodeType, and nodelist.h names it.  Only
 * "name" or "describe" is required.  The other fields may be left out, which stands for a
 * node that evaluates nothing and stores nothing.
 */
#ifndef STREAM_PLAN_NODETYPE_H
#define STREAM_PLAN_NODETYPE_H

#include "plan/growth.h"

typedef struct NodeType
{
	/* Its line in stream.explain is the name, and then what "describe" appends. */
	const char *name;
	void (*describe)(StringInfo out, const ViewPlan *plan, const PlanNode *node);

	/* The expressions that it evaluates, or the Query that it hands to the executor */
	Node *(*expressions)(const PlanNode *node);

	/* The AggregateItems that it computes without the executor */
	List *(*aggregates)(const PlanNode *node);

	/* Rows that differ in these columns of its input never affect each other. */
	Bitmapset *(*partition_key)(const PlanNode *node);

	/*
	 * The name of what it keeps in the store, for the view's signature.  This
	 * is a stored format, and ends in the version of the operator's payload.
	 */
	const char *state_name;

	/* Does this particular node store anything?  By default, any with a state_name does. */
	bool (*has_state)(const PlanNode *node);

	/* What it stores, and for how long; by default, its inputs' rows for as long as they stay */
	Growth (*growth)(const ViewPlan *plan, const PlanNode *node);

	/* The types that it takes its keys and values from; by default, its inputs' columns' */
	List *(*state_types)(const PlanNode *node);

	/* Has its state all of its result that can still leave?  If not, a replay needs its input. */
	bool (*holds_result)(const PlanNode *node);

	/* May replaying its input give it another state than it had?  By default, no. */
	bool (*replays_otherwise)(const PlanNode *node);

	/* If its input is replayed, may it lose its state without harm?  By default, yes. */
	bool (*can_start_empty)(const ViewPlan *plan, const PlanNode *node);

	/* Each row goes through as it comes, and its result depends on no other row. */
	bool passes_at_once;

	/* It takes rows in time order, rejects late ones, and keeps state for the grace by timers. */
	bool is_sequence;

	bool needs_order;	   /* it rejects a row that comes after a later one with its key */
	bool mixes_order;	   /* its rows are out of time order, though each input's are in order */
	bool restores_order;   /* its rows are in time order, whatever its inputs' are */
	bool reads_clock;	   /* its rows come and go with the view's clock, so the view is timed */
	bool reads_wall_clock; /* or with the wall clock: see OperatorMethods.wall_tick */
} NodeType;

#define NODE_TYPE(kind, type, create) extern const NodeType type;
#include "plan/nodelist.h"
#undef NODE_TYPE

extern const NodeType *node_type(const PlanNode *node);
extern Node *node_expressions(const PlanNode *node);
extern List *node_aggregates(const PlanNode *node);
extern TupleDesc node_partition_columns(const PlanNode *node);
extern bool node_has_state(const PlanNode *node);
extern List *node_state_types(const PlanNode *node);

/* For NodeTypes to use */
extern List *column_types(TupleDesc columns);
extern List *node_all_types(const PlanNode *node);
extern bool node_always(const PlanNode *node);

#endif

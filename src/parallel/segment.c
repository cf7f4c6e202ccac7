/*
 * segment.c
 *	  Finding the parts of a plan that helpers can run without changing its result.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "parallel/segment.h"

static Operator *
operator_of(const Dataflow *dataflow, int number)
{
	return list_nth(dataflow->operators, number);
}

/* A user's stable function may read tables, and a helper does not see what the step has written. */
static bool
is_unsafe_function(Oid function, void *context)
{
	char volatility = func_volatile(function);

	return func_parallel(function) != PROPARALLEL_SAFE || volatility == PROVOLATILE_VOLATILE ||
		   (volatility == PROVOLATILE_STABLE && function >= FirstNormalObjectId);
}

/* As in PostgreSQL's own parallel queries, a domain's constraints count as unsafe. */
static bool
is_unsafe(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, Query) || IsA(node, SubLink) || IsA(node, CoerceToDomain) ||
		   check_functions_in_node(node, is_unsafe_function, NULL) ||
		   expression_tree_walker(node, is_unsafe, NULL);
}

/* All that a node evaluates */
static List *
expressions_of(const PlanNode *node)
{
	List *expressions = list_make1(node_expressions(node));
	ListCell *cell;

	foreach(cell, node_aggregates(node))
		expressions = lappend(expressions, ((const AggregateItem *) lfirst(cell))->plan.aggref);
	return expressions;
}

/* The type of an anonymous record is a number that only one process knows. */
static bool
can_travel(const PlanNode *node)
{
	for (int i = 0; i < node->columns->natts; i++)
		if (TupleDescAttr(node->columns, i)->atttypid == RECORDOID ||
			TupleDescAttr(node->columns, i)->atttypid == RECORDARRAYOID)
			return false;
	return true;
}

static bool
is_safe(const PlanNode *node)
{
	return !is_unsafe((Node *) expressions_of(node), NULL) && can_travel(node);
}

/* Can a projection join a segment?  A failed row is reported with its sender's help. */
static bool
is_movable(const Dataflow *dataflow, const PlanNode *node)
{
	return node->kind == NODE_PROJECT && !((const ProjectNode *) node)->remembers &&
		   is_safe(node) && can_travel(node->input) &&
		   operator_of(dataflow, node->input->number)->methods->mask_reject == NULL;
}

/* The input columns that some of a projection's columns are, or NIL if any is computed */
static List *
columns_below(const ProjectNode *project, List *columns)
{
	List *below = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		const Node *target = list_nth(project->targets, lfirst_int(cell));

		if (!IsA(target, Var))
			return NIL;
		below = lappend_int(below, ((const Var *) target)->varattno - 1);
	}
	return below;
}

/*
 * Go down from one of a core's inputs through the projections that pass its key on, and return the
 * node below them.  Rows that row security hides must not reach a key's hash function.
 */
static const PlanNode *
follow_key(const Dataflow *dataflow, const Operator *core, int input, List **key)
{
	const PlanNode *node = plan_input(core->node, input);
	List *below;

	*key = core->sharding[input].columns;
	for (; is_movable(dataflow, node) && !((const ProjectNode *) node)->conceals &&
		   (below = columns_below((const ProjectNode *) node, *key)) != NIL;
		 node = node->input)
		*key = below;
	return node;
}

/* The columns of a keyed segment's source by which its rows are divided */
List *
segment_key(const Dataflow *dataflow, const Segment *segment, int input)
{
	List *key;

	follow_key(dataflow, operator_of(dataflow, segment->core), input, &key);
	return key;
}

/*
 * A segment's rows come out later than they went in.  A lookup and a session window need them while
 * their events are being pushed.
 */
static bool
minds_delay(const Operator *top)
{
	for (const Operator *above = top->next; above != NULL; above = above->next)
		if (above->node->kind == NODE_LOOKUP || above->node->kind == NODE_SESSIONS)
			return true;
	return false;
}

/* Could the result depend on the order in which a node's rows of different keys come out? */
static bool
minds_order(const Operator *top)
{
	ListCell *cell;

	if (top->dataflow->watched || viewdef_appends(top->dataflow->plan->view) ||
		top->node->retraction == RETRACT_OLDEST_FIRST)
		return true;
	for (const Operator *above = top->next; above != NULL; above = above->next)
	{
		NodeKind kind = above->node->kind;

		if (node_type(above->node)->is_sequence || kind == NODE_ORDER || kind == NODE_REEVALUATE ||
			kind == NODE_PARTITIONS)
			return true;
		foreach(cell, node_aggregates(above->node))
			if (!((const AggregateItem *) lfirst(cell))->plan.kind->ignores_order)
				return true;
	}
	return false;
}

/* An event that is late in two places is reported once, which takes one process. */
static bool
reads_a_stream_twice(const ViewPlan *plan)
{
	List *streams = NIL;
	ListCell *cell;

	foreach(cell, plan->windows)
		streams =
			list_append_unique_oid(streams, ((const WindowNode *) lfirst(cell))->stream->relid);
	return list_length(streams) < list_length(plan->windows);
}

/* Has the operator one State for each key, and nothing for all keys together? */
static bool
is_divisible(const Operator *core)
{
	ListCell *cell;

	if (core->sharding[0].columns == NIL || core->methods->wall_tick != NULL ||
		(node_type(core->node)->is_sequence && reads_a_stream_twice(core->dataflow->plan)))
		return false;
	foreach(cell, core->states)
		if (((const State *) lfirst(cell))->lasting &&
			((const State *) lfirst(cell))->nshard_keys != list_length(core->sharding[0].columns))
			return false;
	return is_safe(core->node);
}

static Segment *
keyed_segment(const Dataflow *dataflow, const Operator *core)
{
	Segment *segment = palloc0(sizeof(Segment));
	const Operator *top = core;

	if (!is_divisible(core))
		return NULL;
	while (is_movable(dataflow, top->next->node))
		top = top->next;
	*segment = (Segment){top->node->number, core->node->number, list_length(core->node->inputs)};
	for (int input = 0; input < segment->nsources; input++)
	{
		const PlanNode *source = follow_key(dataflow, core, input, &(List *){NIL});

		if (!can_travel(source) ||
			operator_of(dataflow, source->number)->methods->mask_reject != NULL)
			return NULL;
		segment->sources[input] = source->number;
	}
	return minds_delay(top) || minds_order(top) ? NULL : segment;
}

static bool
evaluates(const ProjectNode *project)
{
	ListCell *cell;

	foreach(cell, project->targets)
		if (!IsA(lfirst(cell), Var))
			return true;
	return project->condition != NULL;
}

/* Do a node's rows point to their places in the view's table?  Those are in this process. */
static bool
has_places(const ViewPlan *plan, const PlanNode *node)
{
	while (node->kind == NODE_PROJECT)
		node = node->input;
	return node->kind == NODE_AGGREGATE && plan_writes_directly(plan, node);
}

static Segment *
stateless_segment(const Dataflow *dataflow, const Operator *top)
{
	Segment *segment = palloc0(sizeof(Segment));
	const PlanNode *source = top->node;
	bool has_work = false;

	for (; is_movable(dataflow, source); source = source->input)
		has_work |= evaluates((const ProjectNode *) source);
	if (!has_work || is_movable(dataflow, top->next->node) || minds_delay(top) ||
		has_places(dataflow->plan, source))
		return NULL;
	*segment = (Segment){top->node->number, NO_CORE, 1, {source->number}};
	return segment;
}

/* The Segments of a dataflow that runs in one process.  They may overlap. */
List *
segments_find(const Dataflow *dataflow)
{
	List *segments = NIL;
	ListCell *cell;

	foreach(cell, dataflow->operators)
	{
		const Operator *each = lfirst(cell);
		Segment *segment =
			(each->node->kind == NODE_PROJECT ? stateless_segment : keyed_segment)(dataflow, each);

		if (segment != NULL)
			segments = lappend(segments, segment);
	}
	return segments;
}

static Bitmapset *
add_nodes(Bitmapset *nodes, const PlanNode *node, const Segment *segment)
{
	ListCell *cell;

	for (int input = 0; input < segment->nsources; input++)
		if (node->number == segment->sources[input])
			return nodes;
	foreach(cell, node->inputs)
		nodes = add_nodes(nodes, lfirst(cell), segment);
	return bms_add_member(nodes, node->number);
}

Bitmapset *
segment_nodes(const ViewPlan *plan, const Segment *segment)
{
	return add_nodes(NULL, list_nth(plan->nodes, segment->top), segment);
}

static uint64
mix_string(uint64 hash, const char *string)
{
	return key_mix_bytes(hash, string, strlen(string));
}

/*
 * A helper plans the view for itself, and a function may have been replaced since the leader did.
 * Plans with the same fingerprint are alike as far as the segment's top.
 */
uint64
segment_fingerprint(const ViewPlan *plan, const Segment *segment)
{
	uint64 hash = 1;

	for (int i = 0; i <= segment->top && i < list_length(plan->nodes); i++)
	{
		const PlanNode *node = list_nth(plan->nodes, i);

		hash = mix_string(key_mix(hash, node->kind), nodeToString(expressions_of(node)));
		hash = mix_string(hash, plan_describe_node(plan, node));
		for (int column = 0; column < node->columns->natts; column++)
			hash = key_mix(hash, TupleDescAttr(node->columns, column)->atttypid);
	}
	return hash;
}

/*
 * The columns of a source that helpers can decode from its events, so that the leader need not.  A
 * window that keeps rows, or divides them, decodes them for itself.
 */
Bitmapset *
segment_undecoded(const ViewPlan *plan, const Segment *segment, int input)
{
	const WindowNode *window = list_nth(plan->nodes, segment->sources[input]);

	if (window->node.kind != NODE_WINDOW || window->kind == WINDOW_PARTITION ||
		window->kind == WINDOW_SESSION)
		return NULL;
	return bms_intersect(window->used, bms_add_range(NULL, 0, window->stream->codec->ncolumns - 1));
}

/* A node for an operator that takes another's rows out of the process */
PlanNode *
segment_boundary(const PlanNode *input)
{
	PlanNode *node = memcpy(palloc(sizeof(PlanNode)), input, sizeof(PlanNode));

	node->kind = NODE_UNION;
	node->input = input;
	node->inputs = list_make1(unconstify(PlanNode *, input));
	return node;
}

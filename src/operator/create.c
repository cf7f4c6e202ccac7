/*
 * create.c
 *	  Making the operator for each node of a plan.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "dataflow/window.h"
#include "operator/create.h"

typedef Operator *(*Constructor)(Dataflow *dataflow, const PlanNode *node);

static const Constructor node_constructors[] = {
#define NODE_TYPE(kind, type, create) [kind] = create,
#include "plan/nodelist.h"
#undef NODE_TYPE
};

static const Constructor window_constructors[] = {
#define WINDOW_TYPE(kind, type, create) [kind] = create,
#include "plan/windowlist.h"
#undef WINDOW_TYPE
};

Operator *
any_window_create(Dataflow *dataflow, const PlanNode *node)
{
	return window_constructors[node->window->kind](dataflow, node);
}

/*
 * Make the operators of some of the plan's nodes, each in a memory context of its own.  Any other
 * node before the last of them gets one that does nothing.
 */
void
operators_create_some(Dataflow *dataflow, const Bitmapset *nodes)
{
	static const OperatorMethods no_methods;
	MemoryContext caller = CurrentMemoryContext;

	Assert(dataflow->operators == NIL);
	for (int i = 0; i <= bms_prev_member(nodes, -1); i++)
	{
		const PlanNode *node = list_nth(dataflow->plan->nodes, i);

		MemoryContextSwitchTo(AllocSetContextCreate(dataflow->context, "stream operator",
													ALLOCSET_START_SMALL_SIZES));
		if (bms_is_member(i, nodes))
			node_constructors[node->kind](dataflow, node);
		else
			operator_create(dataflow, node, &no_methods, sizeof(Operator));
	}
	MemoryContextSwitchTo(caller);
}

/* Make the operators of the plan's first nodes. */
void
operators_create(Dataflow *dataflow, int nnodes)
{
	operators_create_some(dataflow, bms_add_range(NULL, 0, nnodes - 1));
}

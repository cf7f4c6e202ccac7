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

/* Make the operators of the plan's first nodes, each in a memory context of its own. */
void
operators_create(Dataflow *dataflow, int nnodes)
{
	MemoryContext caller = CurrentMemoryContext;

	Assert(dataflow->operators == NIL);
	for (int i = 0; i < nnodes; i++)
	{
		const PlanNode *node = list_nth(dataflow->plan->nodes, i);

		MemoryContextSwitchTo(AllocSetContextCreate(dataflow->context, "stream operator",
													ALLOCSET_START_SMALL_SIZES));
		node_constructors[node->kind](dataflow, node);
	}
	MemoryContextSwitchTo(caller);
}

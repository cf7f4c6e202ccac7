/*
 * prepare.c
 *	  Preparing a view's expressions for one step.
 *
 * Expressions are prepared anew in each step, as they would be for each run of an
 * ordinary query, so that they follow changes to functions and privileges.  All that
 * is made here is in TopTransactionContext: an operator notes Dataflow.step beside it,
 * and prepares again when the step is another.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "expr/prepare.h"
#include "expr/quick.h"

ExprState *
prepare_expression(Expr *expression)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	ExprState *state = ExecInitExpr(expression_planner(copyObject(expression)), NULL);

	quick_substitute(state);
	MemoryContextSwitchTo(caller);
	return state;
}

/*
 * Vars are read from the context's scan tuple, which has the given columns.  "results"
 * serves as its per-tuple memory, and the caller resets that.
 */
ExprContext *
prepare_context(TupleDesc columns, MemoryContext results)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	ExprContext *context = CreateStandaloneExprContext();

	/* Outside view_enter() the worker is a superuser, so this is checked in every build. */
	if (!InSecurityRestrictedOperation())
		elog(ERROR, "a view's expressions would not run as its owner");
	context->ecxt_per_tuple_memory = results;
	context->ecxt_scantuple =
		ExecStoreAllNullTuple(MakeSingleTupleTableSlot(columns, &TTSOpsVirtual));
	MemoryContextSwitchTo(caller);
	return context;
}

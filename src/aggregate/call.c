/*
 * call.c
 *	  Calling any aggregate's support functions, outside an Agg node.
 *
 * The rules for strict functions and for the ownership of transition values
 * are those of nodeAgg.c.  A live transition value may be changed in place and
 * may point anywhere in its memory context, so none is kept: what a group
 * stores is a frozen copy, which is flat and is only ever read.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "executor/nodeAgg.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "parser/parse_agg.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "aggregate/call.h"
#include "compat.h"

static AggState *
make_stand_in(Aggref *aggref)
{
	AggState *node = makeNode(AggState);

	node->curaggcontext = makeNode(ExprContext);
	node->tmpcontext = CreateStandaloneExprContext();
	node->curperagg = palloc0(sizeof(AggStatePerAggData));
	node->curperagg->aggref = aggref;
	node->pertrans = node->curpertrans = palloc0(sizeof(AggStatePerTransData));
	node->curpertrans->aggref = aggref;
	return node;
}

static FunctionCallInfo
make_function(const AggregateCall *call, Oid function, Expr *expression, int nargs)
{
	FunctionCallInfo info = palloc0(SizeForFunctionCallInfo(nargs));
	FmgrInfo *lookup = palloc(sizeof(FmgrInfo));

	fmgr_info(function, lookup);
	fmgr_info_set_expr((Node *) expression, lookup);
	InitFunctionCallInfoData(*info, lookup, (short) nargs,
							 call->node->curperagg->aggref->inputcollid, (Node *) call->node, NULL);
	for (int i = 0; i < nargs; i++)
		info->args[i].isnull = true;
	return info;
}

static Transition
read_initial_value(HeapTuple tuple, Oid type)
{
	Transition initial = {0};
	Datum literal = SysCacheGetAttr(AGGFNOID, tuple, Anum_pg_aggregate_agginitval, &initial.isnull);
	Oid input;
	Oid ioparam;

	if ((initial.started = !initial.isnull))
	{
		getTypeInputInfo(type, &input, &ioparam);
		initial.value = OidInputFunctionCall(input, TextDatumGetCString(literal), ioparam, -1);
	}
	return initial;
}

static void
prepare_final(AggregateCall *call, Form_pg_aggregate form, Oid *types, int ntypes, Oid state_type)
{
	Aggref *aggref = call->node->curperagg->aggref;
	int nargs = 1 + (form->aggfinalextra ? ntypes : list_length(aggref->aggdirectargs));
	ExprContext *context = CreateStandaloneExprContext();
	Expr *expression;
	ListCell *cell;

	build_aggregate_finalfn_expr(types, nargs, state_type, aggref->aggtype, aggref->inputcollid,
								 form->aggfinalfn, &expression);
	call->final = make_function(call, form->aggfinalfn, expression, nargs);

	/* The plan allows only constant expressions here. */
	foreach(cell, aggref->aggdirectargs)
	{
		NullableDatum *argument = &call->final->args[1 + foreach_current_index(cell)];

		argument->value = ExecEvalExpr(ExecInitExpr(expression_planner(lfirst(cell)), NULL),
									   context, &argument->isnull);
	}
}

static void
prepare_freezing(AggregateCall *call, Form_pg_aggregate form, Oid state_type)
{
	const Aggref *aggref = call->node->curperagg->aggref;
	Expr *expression;

	if (OidIsValid(form->aggcombinefn))
	{
		build_aggregate_transfn_expr(&state_type, 1, 0, false, state_type, aggref->inputcollid,
									 form->aggcombinefn, InvalidOid, &expression, NULL);
		call->combine = make_function(call, form->aggcombinefn, expression, 2);
	}
	if (state_type == INTERNALOID)
	{
		build_aggregate_serialfn_expr(form->aggserialfn, &expression);
		call->serialize = make_function(call, form->aggserialfn, expression, 1);
		build_aggregate_deserialfn_expr(form->aggdeserialfn, &expression);
		call->deserialize = make_function(call, form->aggdeserialfn, expression, 2);
		call->deserialize->args[1].isnull = false;
	}
	call->frozen_type = state_type == INTERNALOID ? BYTEAOID : state_type;
	call->frozen_byval = get_typbyval(call->frozen_type);
}

AggregateCall *
call_prepare(Aggref *aggref, bool freezes)
{
	AggregateCall *call = palloc0(sizeof(AggregateCall));
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggref->aggfnoid));
	Oid types[FUNC_MAX_ARGS];
	int ntypes = get_aggregate_argtypes(aggref, types);
	Form_pg_aggregate form;
	Expr *expression;
	Oid state_type;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggref->aggfnoid);
	form = (Form_pg_aggregate) GETSTRUCT(tuple);
	state_type = resolve_aggregate_transtype(aggref->aggfnoid, form->aggtranstype, types, ntypes);

	call->node = make_stand_in(aggref);
	call->ninputs = AGGKIND_IS_ORDERED_SET(aggref->aggkind) ? list_length(aggref->args) : ntypes;
	call->initial = read_initial_value(tuple, state_type);
	get_typlenbyval(state_type, &call->typlen, &call->typbyval);
	get_typlenbyval(aggref->aggtype, &call->result_typlen, &call->result_typbyval);

	build_aggregate_transfn_expr(types, ntypes, list_length(aggref->aggdirectargs),
								 aggref->aggvariadic, state_type, aggref->inputcollid,
								 form->aggtransfn, InvalidOid, &expression, NULL);
	call->transition = make_function(call, form->aggtransfn, expression, 1 + call->ninputs);
	if (OidIsValid(form->aggfinalfn))
		prepare_final(call, form, types, ntypes, state_type);
	if (freezes)
		prepare_freezing(call, form, state_type);
	ReleaseSysCache(tuple);
	return call;
}

/* The result may be in the scratch context, which lasts until the next call. */
static Datum
invoke(AggregateCall *call, FunctionCallInfo function, bool *isnull)
{
	MemoryContext caller = CurrentMemoryContext;
	Datum result;

	CHECK_FOR_INTERRUPTS();
	call->node->curaggcontext->ecxt_per_tuple_memory = caller;
	call->node->curaggcontext->ecxt_per_query_memory = caller; /* for callbacks */
	MemoryContextSwitchTo(call->node->tmpcontext->ecxt_per_tuple_memory);
	function->isnull = false;
	result = FunctionCallInvoke(function);
	*isnull = function->isnull;
	MemoryContextSwitchTo(caller);
	return result;
}

static bool
strict_with_null(FunctionCallInfo function, int first)
{
	for (int i = first; function->flinfo->fn_strict && i < function->nargs; i++)
		if (function->args[i].isnull)
			return true;
	return false;
}

/* Apply a function whose other arguments are set, and keep its result. */
static void
step(AggregateCall *call, FunctionCallInfo function, Transition *live)
{
	Transition old = *live;

	if (strict_with_null(function, 1))
		return;
	if (function->flinfo->fn_strict && !live->started)
	{
		*live = (Transition){datumCopy(function->args[1].value, call->typbyval, call->typlen),
							 false, true};
		return;
	}
	if (function->flinfo->fn_strict && live->isnull)
		return;

	function->args[0] = (NullableDatum){live->value, live->isnull};
	live->value = invoke(call, function, &live->isnull);
	live->started |= !live->isnull;
	if (call->typbyval || (live->value == old.value && live->isnull == old.isnull))
		return;

	if (!live->isnull &&
		!(DatumIsReadWriteExpandedObject(live->value, false, call->typlen) &&
		  MemoryContextGetParent(DatumGetEOHP(live->value)->eoh_context) == CurrentMemoryContext))
		live->value = datumCopy(live->value, false, call->typlen);
	if (DatumIsReadWriteExpandedObject(old.value, old.isnull, call->typlen))
		DeleteExpandedObject(old.value);
	else if (!old.isnull)
		pfree(DatumGetPointer(old.value));
}

static Transition
copy_live(const AggregateCall *call, Transition source)
{
	if (!source.isnull)
		source.value = datumCopy(source.value, call->typbyval, call->typlen);
	return source;
}

Transition
call_start(AggregateCall *call)
{
	/* Any callbacks that are left belong to a computation that failed. */
	call->node->curaggcontext->ecxt_callbacks = NULL;
	return copy_live(call, call->initial);
}

void
call_advance(AggregateCall *call, Transition *live, const NullableDatum *inputs)
{
	ResetExprContext(call->node->tmpcontext);
	memcpy(&call->transition->args[1], inputs, call->ninputs * sizeof(NullableDatum));
	step(call, call->transition, live);
}

void
call_combine(AggregateCall *call, Transition *live, Transition frozen)
{
	NullableDatum *argument = &call->combine->args[1];

	ResetExprContext(call->node->tmpcontext);
	*argument = (NullableDatum){frozen.value, frozen.isnull};
	if (call->deserialize != NULL)
	{
		if (frozen.isnull)
			return;
		call->deserialize->args[0] = *argument;
		argument->value = invoke(call, call->deserialize, &argument->isnull);
	}
	step(call, call->combine, live);
}

Transition
call_thaw(AggregateCall *call, Transition frozen)
{
	Transition live;

	if (call->deserialize == NULL)
		return copy_live(call, frozen);
	live = call_start(call);
	call_combine(call, &live, frozen);
	return live;
}

/* The result is in the current context. */
Transition
call_freeze(AggregateCall *call, Transition live)
{
	if (call->serialize == NULL || live.isnull)
		return live;
	call->serialize->args[0] = (NullableDatum){live.value, false};
	live.value = invoke(call, call->serialize, &live.isnull);
	return frozen_copy(call, live, CurrentMemoryContext);
}

/* The live value is used up.  The result is in the current context. */
Datum
call_finish(AggregateCall *call, Transition live, bool *isnull)
{
	ExprContext *context = call->node->curaggcontext;
	Datum result = live.value;

	*isnull = live.isnull;
	if (call->final != NULL)
	{
		call->final->args[0] = (NullableDatum){live.value, live.isnull};
		if (!(*isnull = strict_with_null(call->final, 0)))
			result = invoke(call, call->final, isnull);
	}
	if (!*isnull)
		result = datumCopy(result, call->result_typbyval, call->result_typlen);

	/* Ordered-set aggregates end their sorts this way. */
	for (; context->ecxt_callbacks != NULL; context->ecxt_callbacks = context->ecxt_callbacks->next)
		context->ecxt_callbacks->function(context->ecxt_callbacks->arg);
	ResetExprContext(call->node->tmpcontext);
	return result;
}

Transition
frozen_copy(const AggregateCall *call, Transition frozen, MemoryContext context)
{
	int typlen = call->serialize != NULL ? -1 : call->typlen;
	MemoryContext caller;

	if (frozen.isnull || call->frozen_byval)
		return frozen;

	/* Functions that work in place expect a full header. */
	caller = MemoryContextSwitchTo(context);
	frozen.value = typlen == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(frozen.value))
								: datumCopy(frozen.value, false, typlen);
	MemoryContextSwitchTo(caller);
	return frozen;
}

void
frozen_free(const AggregateCall *call, Transition frozen)
{
	if (!frozen.isnull && !call->frozen_byval)
		pfree(DatumGetPointer(frozen.value));
}

/*
 * pattern_eval.c
 *	  Evaluating the conditions and measures of a MATCH_RECOGNIZE.
 *
 * References to the match are Params that are fetched on demand, so CASE and
 * AND guard them as they guard anything else.  An aggregate is folded over the
 * rows of its variable; from one output row of a match to the next it carries on.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/expandeddatum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "aggregate/call.h"
#include "dataflow/row_order.h"
#include "expr/prepare.h"
#include "operator/sequence/pattern_eval.h"

typedef struct Fold
{
	AggregateCall *call;
	ExprState *filter;
	List *arguments; /* ExprStates, sort keys included */
	RowOrder *order; /* for DISTINCT or ORDER BY */
	bool distinct;
	bool resumable; /* more rows can follow a result */
	Transition live;
	int64 next; /* the row that "live" has reached, or NO_ROW */
} Fold;

typedef struct Operand
{
	Reference reference;
	int column;		  /* if the value is no more than that, or else -1 */
	ExprState *value; /* otherwise */
	Fold *fold;		  /* NULL for count(*) */
} Operand;

struct Evaluator
{
	const PatternNode *plan;
	const HeldShape *shape;
	ExprContext *context;
	ExprState **conditions;
	ExprState **targets;
	Operand *sources;
	MemoryContext folds; /* what is carried on within a match */

	const Scene *scene;
	int64 focus;		  /* the row that a reference is reading */
	const Run *focus_run; /* has that row, or a later one */
};

/* The arguments of an aggregate for one row */
typedef struct Inputs
{
	int64 row;
	Datum *values;
	bool *nulls;
} Inputs;

static inline const Held *
held_row(const Evaluator *self, int64 row)
{
	const Scene *scene = self->scene;

	return row == scene->rows->next ? scene->newest : queue_at(scene->rows, row);
}

static void
focus_on(Evaluator *self, int64 row, const Run *run)
{
	TupleTableSlot *slot = self->context->ecxt_scantuple;
	const Held *held = held_row(self, row);

	memcpy(slot->tts_values, held->values, self->shape->ncolumns * sizeof(Datum));
	memcpy(slot->tts_isnull, held_nulls(self->shape, held), self->shape->ncolumns * sizeof(bool));
	self->focus = row;
	self->focus_run = run;
}

static inline Datum
read_row(Evaluator *self, const Operand *source, int64 row, const Run *run, bool *isnull)
{
	const Held *held;

	if (source->column < 0)
	{
		focus_on(self, row, run);
		return ExecEvalExpr(source->value, self->context, isnull);
	}
	held = held_row(self, row);
	*isnull = held_nulls(self->shape, held)[source->column];
	return held->values[source->column];
}

static inline Datum
navigate(Evaluator *self, const Operand *source, const Mapping *mapping, bool *isnull)
{
	const Reference *reference = &source->reference;
	int64 row = reference->from_first
					? mapping_first(mapping, reference->variable, reference->inward)
					: mapping_last(mapping, reference->variable, reference->inward);

	if ((*isnull = row < reference->back))
		return (Datum) 0;
	return read_row(self, source, row - reference->back, mapping->last, isnull);
}

/* PREV can reach rows before the match, which have no variable. */
static Datum
classify(const Evaluator *self, bool *isnull)
{
	const Run *run = self->focus_run;

	while (run != NULL && run->first > self->focus)
		run = run->before;
	if ((*isnull = run == NULL))
		return (Datum) 0;
	return CStringGetTextDatum(strVal(list_nth(self->plan->rules.automaton->names, run->variable)));
}

/* The arguments for the row in focus, or NULL if it is filtered out */
static Inputs *
read_inputs(Evaluator *self, const Fold *fold)
{
	int count = list_length(fold->arguments);
	Inputs *inputs;
	bool isnull;

	if (fold->filter != NULL &&
		(!DatumGetBool(ExecEvalExpr(fold->filter, self->context, &isnull)) || isnull))
		return NULL;
	inputs = palloc(sizeof(Inputs) + count * (sizeof(Datum) + sizeof(bool)));
	inputs->row = self->focus;
	inputs->values = (Datum *) (inputs + 1);
	inputs->nulls = (bool *) (inputs->values + count);
	for (int i = 0; i < count; i++)
		inputs->values[i] =
			ExecEvalExpr(list_nth(fold->arguments, i), self->context, &inputs->nulls[i]);
	return inputs;
}

/* The Inputs of an aggregate's rows from one on, in order */
static List *
gather(Evaluator *self, const Operand *source, const Mapping *mapping, int64 from)
{
	int variable = source->reference.variable;
	List *parts = mapping_split(mapping, from);
	List *rows = NIL;

	for (int i = list_length(parts) - 1; i >= 0; i--)
	{
		const Mapping *part = list_nth(parts, i);

		if (variable != ANY_VARIABLE && variable != part->last->variable)
			continue;
		for (int64 row = Max(from, part->last->first); row < part->end; row++)
		{
			Inputs *inputs;

			CHECK_FOR_INTERRUPTS();
			focus_on(self, row, part->last);
			if ((inputs = read_inputs(self, source->fold)) != NULL)
				rows = lappend(rows, inputs);
		}
	}
	return rows;
}

static int
compare_keys(RowOrder *order, const Inputs *a, const Inputs *b)
{
	return row_order_compare(order, a->values, a->nulls, b->values, b->nulls);
}

static int
compare_inputs(const void *left, const void *right, void *arg)
{
	const Inputs *a = ((const ListCell *) left)->ptr_value;
	const Inputs *b = ((const ListCell *) right)->ptr_value;
	int order = compare_keys(arg, a, b);

	return order != 0 ? order : (a->row > b->row) - (a->row < b->row);
}

static void
fold_rows(Fold *fold, List *rows)
{
	for (int i = 0; i < list_length(rows); i++)
	{
		const Inputs *inputs = list_nth(rows, i);
		NullableDatum arguments[FUNC_MAX_ARGS];

		if (fold->distinct && i > 0 &&
			compare_keys(fold->order, list_nth(rows, i - 1), inputs) == 0)
			continue;
		for (int j = 0; j < fold->call->ninputs; j++)
			arguments[j] = (NullableDatum){inputs->values[j], inputs->nulls[j]};
		call_advance(fold->call, &fold->live, arguments);
	}
}

static Datum
aggregate(Evaluator *self, const Operand *source, const Mapping *mapping, bool *isnull)
{
	Fold *fold = source->fold;
	MemoryContext caller = CurrentMemoryContext;
	bool kept;
	int64 from;
	List *rows;
	Transition live;
	Datum result;

	if (fold == NULL)
	{
		*isnull = false;
		return Int64GetDatum(mapping_count(mapping, source->reference.variable));
	}
	kept = fold->resumable && self->scene->match != NULL;
	from = fold->next;
	fold->next = NO_ROW; /* in case of an error */
	rows = gather(self, source, mapping, from);
	if (fold->order != NULL && rows != NIL)
		qsort_arg(rows->elements, list_length(rows), sizeof(ListCell), compare_inputs, fold->order);

	MemoryContextSwitchTo(kept ? self->folds : caller);
	if (from == NO_ROW)
		fold->live = call_start(fold->call);
	fold_rows(fold, rows);
	MemoryContextSwitchTo(caller);

	/* A final function may consume an expanded value that it is allowed to write. */
	live = fold->live;
	live.value = MakeExpandedObjectReadOnly(live.value, live.isnull, fold->call->typlen);
	result = call_finish(fold->call, live, isnull);
	if (kept)
		fold->next = mapping->end;
	return result;
}

static ParamExternData *
fetch_reference(ParamListInfo params, int number, bool speculative, ParamExternData *param)
{
	Evaluator *self = params->paramFetchArg;
	const Operand *source = &self->sources[number - 1];
	const Scene *scene = self->scene;
	const Mapping *mapping = source->reference.final ? scene->match : scene->running;

	param->ptype = source->reference.type;
	param->pflags = 0;
	switch (source->reference.kind)
	{
		case REFERENCE_OWN:
			param->value = read_row(self, source, Max(mapping->start, mapping->end - 1),
									mapping->last, &param->isnull);
			break;
		case REFERENCE_VALUE:
			param->value = navigate(self, source, mapping, &param->isnull);
			break;
		case REFERENCE_AGGREGATE:
			param->value = aggregate(self, source, mapping, &param->isnull);
			break;
		case REFERENCE_CLASSIFIER:
			param->value = classify(self, &param->isnull);
			break;
		case REFERENCE_NUMBER:
			param->value = Int64GetDatum(scene->number);
			param->isnull = false;
			break;
	}
	return param;
}

static bool
final_function_only_reads(Oid aggregate)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
	bool result;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate);
	result = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggfinalmodify == AGGMODIFY_READ_ONLY;
	ReleaseSysCache(tuple);
	return result;
}

static RowOrder *
prepare_order(const Aggref *aggref, List *clauses)
{
	SortKey *keys = palloc(list_length(clauses) * sizeof(SortKey));

	for (int i = 0; i < list_length(clauses); i++)
	{
		SortGroupClause *clause = list_nth(clauses, i);

		keys[i] = (SortKey){get_sortgroupclause_tle(clause, aggref->args)->resno - 1,
							clause->sortop, clause->nulls_first};
	}
	return row_order_create(ExecTypeFromTL(aggref->args), keys, list_length(clauses));
}

static Fold *
prepare_fold(const PatternNode *plan, Aggref *aggref)
{
	Fold *fold;
	ListCell *cell;

	if (!compat_may_execute(aggref->aggfnoid))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_AGGREGATE, get_func_name(aggref->aggfnoid));
	if (aggref->aggfnoid == F_COUNT_ && aggref->aggfilter == NULL)
		return NULL;

	fold = palloc0(sizeof(Fold));
	fold->call = call_prepare(aggref, false);
	fold->filter = aggref->aggfilter != NULL ? prepare_expression(aggref->aggfilter) : NULL;
	foreach(cell, aggref->args)
		fold->arguments =
			lappend(fold->arguments, prepare_expression(lfirst_node(TargetEntry, cell)->expr));
	fold->distinct = aggref->aggdistinct != NIL;
	if (fold->distinct || aggref->aggorder != NIL)
		fold->order =
			prepare_order(aggref, fold->distinct ? aggref->aggdistinct : aggref->aggorder);
	fold->resumable = plan->per_match != PER_MATCH_ONE && fold->order == NULL &&
					  final_function_only_reads(aggref->aggfnoid);
	fold->next = NO_ROW;
	return fold;
}

static Operand
prepare_source(const PatternNode *plan, const Reference *reference)
{
	Operand source = {*reference, .column = -1};

	if (reference->kind == REFERENCE_AGGREGATE)
		source.fold = prepare_fold(plan, castNode(Aggref, reference->value));
	else if (reference->value != NULL && IsA(reference->value, Var))
		source.column = ((const Var *) reference->value)->varattno - 1;
	else if (reference->value != NULL)
		source.value = prepare_expression(reference->value);
	return source;
}

static ExprState **
prepare_all(List *expressions)
{
	ExprState **states = palloc0(list_length(expressions) * sizeof(ExprState *));

	for (int i = 0; i < list_length(expressions); i++)
		if (list_nth(expressions, i) != NULL)
			states[i] = prepare_expression(list_nth(expressions, i));
	return states;
}

Evaluator *
evaluator_create(Operator *owner, const HeldShape *shape)
{
	const PatternNode *plan = (const PatternNode *) owner->node;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Evaluator *self = palloc0(sizeof(Evaluator));
	ParamListInfo params = makeParamList(0);

	self->plan = plan;
	self->shape = shape;
	self->conditions = prepare_all(plan->conditions);
	self->targets = prepare_all(plan->targets);
	self->sources = palloc(list_length(plan->references) * sizeof(Operand));
	for (int i = 0; i < list_length(plan->references); i++)
		self->sources[i] = prepare_source(plan, list_nth(plan->references, i));
	self->folds =
		AllocSetContextCreate(CurrentMemoryContext, "stream measures", ALLOCSET_SMALL_SIZES);

	params->paramFetch = fetch_reference;
	params->paramFetchArg = self;
	params->numParams = list_length(plan->references);
	self->context = prepare_context(plan->node.input->columns, owner->scratch);
	self->context->ecxt_param_list_info = params;
	MemoryContextSwitchTo(caller);
	return self;
}

/* Does the row in hand satisfy the condition of the variable that it is mapped to? */
bool
evaluator_test(Evaluator *self, const Scene *scene)
{
	ExprState *condition = self->conditions[scene->running->last->variable];
	bool isnull;

	self->scene = scene;
	return condition == NULL ||
		   (DatumGetBool(ExecEvalExpr(condition, self->context, &isnull)) && !isnull);
}

/* Forget the aggregates carried over from the last match.  Rows must then be measured in order. */
void
evaluator_begin_match(Evaluator *self)
{
	if (self->plan->per_match == PER_MATCH_ONE)
		return;
	for (int i = 0; i < list_length(self->plan->references); i++)
		if (self->sources[i].fold != NULL)
			self->sources[i].fold->next = NO_ROW;
	MemoryContextReset(self->folds);
}

void
evaluator_measure(Evaluator *self, const Scene *scene, Datum *values, bool *nulls)
{
	TupleDesc columns = self->plan->node.columns;

	self->scene = scene;
	for (int i = 0; i < columns->natts; i++)
	{
		values[i] = ExecEvalExpr(self->targets[i], self->context, &nulls[i]);

		/* A function may hand back a value that it read from a table. */
		if (!nulls[i] && TupleDescAttr(columns, i)->attlen == -1)
			values[i] = PointerGetDatum(PG_DETOAST_DATUM_PACKED(values[i]));
	}
}

/*
 * columnar.c
 *	  Evaluating simple expressions for a whole batch at once.
 *
 * Simple means comparisons and casts of numbers and times, and the logic and CASE around
 * them.  Those are cheap and cannot fail, so every part is computed for every row, in a
 * loop of its own.  A part that several expressions have is computed once.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "expr/columnar.h"

/* A larger expression is left to the executor, which can skip the branches not taken. */
#define MAX_PARTS 32

typedef struct Term
{
	Vector result;
	Expr *expression;
	List *arguments; /* Terms; of a CASE, each condition and its result, and then the ELSE */
	FunctionCallInfo call;
} Term;

struct Columnar
{
	List *terms; /* each after its arguments */
};

static Oid
function_of(Expr *expression)
{
	if (IsA(expression, FuncExpr))
		return ((FuncExpr *) expression)->funcid;
	set_opfuncid((OpExpr *) expression);
	return ((OpExpr *) expression)->opfuncid;
}

static List *
arguments_of(Expr *expression)
{
	List *arguments = NIL;
	ListCell *cell;

	switch (nodeTag(expression))
	{
		case T_FuncExpr:
			return ((FuncExpr *) expression)->args;
		case T_OpExpr:
			return ((OpExpr *) expression)->args;
		case T_BoolExpr:
			return ((BoolExpr *) expression)->args;
		case T_NullTest:
			return list_make1(((NullTest *) expression)->arg);
		case T_CaseExpr:
			foreach(cell, ((CaseExpr *) expression)->args)
				arguments = lappend(lappend(arguments, lfirst_node(CaseWhen, cell)->expr),
									lfirst_node(CaseWhen, cell)->result);
			return lappend(arguments, ((CaseExpr *) expression)->defresult);
		default:
			return NIL;
	}
}

static bool
is_simple_call(Expr *call)
{
	Oid function = function_of(call);
	List *arguments = arguments_of(call);

	return function < FirstGenbkiObjectId && get_func_leakproof(function) &&
		   func_strict(function) && func_volatile(function) == PROVOLATILE_IMMUTABLE &&
		   (list_length(arguments) == 1 || list_length(arguments) == 2) &&
		   get_typbyval(exprType(linitial(arguments))) &&
		   get_typbyval(exprType(llast(arguments))) && get_typbyval(exprType((Node *) call));
}

static bool
is_simple(Expr *expression, int *parts)
{
	bool simple =
		IsA(expression, Var) || IsA(expression, Const) || IsA(expression, BoolExpr) ||
		(IsA(expression, NullTest) && !((NullTest *) expression)->argisrow) ||
		(IsA(expression, CaseExpr) && ((CaseExpr *) expression)->arg == NULL) ||
		((IsA(expression, FuncExpr) || IsA(expression, OpExpr)) && is_simple_call(expression));
	ListCell *cell;

	simple &= ++*parts <= MAX_PARTS;
	foreach(cell, arguments_of(expression))
		simple = simple && is_simple(lfirst(cell), parts);
	return simple;
}

static Term *
add_term(Columnar *self, Expr *expression)
{
	Term *term;
	ListCell *cell;

	foreach(cell, self->terms)
		if (equal(((Term *) lfirst(cell))->expression, expression))
			return lfirst(cell);

	term = palloc0(sizeof(Term));
	term->expression = expression;
	foreach(cell, arguments_of(expression))
		term->arguments = lappend(term->arguments, add_term(self, lfirst(cell)));
	if (IsA(expression, FuncExpr) || IsA(expression, OpExpr))
	{
		FmgrInfo *function = palloc(sizeof(FmgrInfo));

		fmgr_info(function_of(expression), function);
		fmgr_info_set_expr((Node *) expression, function);
		term->call = palloc0(SizeForFunctionCallInfo(2));
		InitFunctionCallInfoData(*term->call, function, (short) list_length(term->arguments),
								 InvalidOid, NULL, NULL);
	}
	self->terms = lappend(self->terms, term);
	return term;
}

Columnar *
columnar_create(void)
{
	return palloc0(sizeof(Columnar));
}

/* Returns NULL if the expression is not simple.  The caller checks the privilege to run it. */
const Vector *
columnar_add(Columnar *self, Expr *expression)
{
	return is_simple(expression, &(int){0}) ? &add_term(self, expression)->result : NULL;
}

static Vector
argument(const Term *term, int index)
{
	return ((const Term *) list_nth(term->arguments, index))->result;
}

static void
fill(Vector out, int nrows, Datum value, bool isnull)
{
	for (int row = 0; row < nrows; row++)
		out.values[row] = value;
	memset(out.nulls, isnull, (uint32) nrows);
}

static void
evaluate_call(const Term *term, Vector out, int nrows)
{
	FunctionCallInfo call = term->call;
	Vector first = argument(term, 0);
	Vector last = argument(term, call->nargs - 1);

	for (int row = 0; row < nrows; row++)
	{
		call->args[0].value = first.values[row];
		call->args[1].value = last.values[row];
		call->isnull = first.nulls[row] | last.nulls[row];
		out.values[row] = call->isnull ? (Datum) 0 : FunctionCallInvoke(call);
		out.nulls[row] = call->isnull;
	}
}

/* One false argument settles an AND, and one true an OR.  Failing that, a NULL does. */
static void
evaluate_logic(const Term *term, Vector out, int nrows)
{
	BoolExprType kind = ((const BoolExpr *) term->expression)->boolop;
	bool settling = kind == OR_EXPR;

	fill(out, nrows, BoolGetDatum(false), false);
	for (int i = 0; i < list_length(term->arguments); i++)
	{
		Vector in = argument(term, i);

		for (int row = 0; row < nrows; row++)
		{
			out.values[row] |= !in.nulls[row] & (DatumGetBool(in.values[row]) == settling);
			out.nulls[row] |= in.nulls[row];
		}
	}
	for (int row = 0; row < nrows; row++)
	{
		bool settled = DatumGetBool(out.values[row]);

		out.nulls[row] &= !settled;
		out.values[row] = BoolGetDatum(settled != (kind == AND_EXPR));
	}
}

static void
evaluate_null_test(const Term *term, Vector out, int nrows)
{
	bool wanted = ((const NullTest *) term->expression)->nulltesttype == IS_NULL;
	Vector in = argument(term, 0);

	for (int row = 0; row < nrows; row++)
		out.values[row] = BoolGetDatum(in.nulls[row] == wanted);
	memset(out.nulls, false, nrows);
}

/*
 * Go from the last branch to the first, so that the first true one wins.  Masks replace
 * jumps, which the processor could not predict.
 */
static void
evaluate_case(const Term *term, Vector out, int nrows)
{
	int last = list_length(term->arguments) - 1;
	Vector otherwise = argument(term, last);

	for (int i = last - 2; i >= 0; i -= 2, otherwise = out)
	{
		Vector when = argument(term, i);
		Vector then = argument(term, i + 1);

		for (int row = 0; row < nrows; row++)
		{
			bool taken = vector_is_true(&when, row);
			Datum mask = (Datum) 0 - taken;

			out.values[row] = (then.values[row] & mask) | (otherwise.values[row] & ~mask);
			out.nulls[row] = (then.nulls[row] & taken) | (otherwise.nulls[row] & !taken);
		}
	}
}

/* The results are in the current memory context, or in the batch. */
void
columnar_evaluate(Columnar *self, const Batch *batch)
{
	int nrows = batch->nrows;
	ListCell *cell;

	foreach(cell, self->terms)
	{
		Term *term = lfirst(cell);
		const Expr *expression = term->expression;

		if (IsA(expression, Var))
		{
			int column = ((const Var *) expression)->varattno - 1;

			term->result = (Vector){batch->values[column], batch->nulls[column]};
			continue;
		}
		term->result = (Vector){palloc(nrows * sizeof(Datum)), palloc(nrows * sizeof(bool))};
		if (IsA(expression, Const))
			fill(term->result, nrows, ((const Const *) expression)->constvalue,
				 ((const Const *) expression)->constisnull);
		else if (IsA(expression, BoolExpr))
			evaluate_logic(term, term->result, nrows);
		else if (IsA(expression, NullTest))
			evaluate_null_test(term, term->result, nrows);
		else if (IsA(expression, CaseExpr))
			evaluate_case(term, term->result, nrows);
		else
			evaluate_call(term, term->result, nrows);
	}
}

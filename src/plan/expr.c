/*
 * expr.c
 *	  Making and taking apart the expressions that the planner needs.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "plan/expr.h"

/* The parts of an AND.  What all the arms of an OR have in common counts as one. */
List *
expr_conjuncts(Node *condition)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, make_ands_implicit((Expr *) condition))
	{
		Expr *part = lfirst(cell);

		if (is_andclause(part))
			result = list_concat(result, expr_conjuncts((Node *) part));
		else if (is_orclause(part))
			result = list_concat(result, make_ands_implicit(canonicalize_qual(part, false)));
		else
			result = lappend(result, part);
	}
	return result;
}

/* The input columns that an operator's expression reads, numbered from 0 */
Bitmapset *
expr_columns(Node *expression)
{
	Bitmapset *attnums = NULL;
	Bitmapset *columns = NULL;

	pull_varattnos(expression, 1, &attnums);
	for (int member = -1; (member = bms_next_member(attnums, member)) >= 0;)
		columns = bms_add_member(columns, member + FirstLowInvalidHeapAttributeNumber - 1);
	return columns;
}

/* Where an expression is in a list, or -1 */
int
expr_position(List *expressions, const Node *expression)
{
	ListCell *cell;

	foreach(cell, expressions)
		if (equal(lfirst(cell), expression))
			return foreach_current_index(cell);
	return -1;
}

/* CASE WHEN condition THEN value ELSE otherwise END.  The first and last are optional. */
Expr *
expr_case(Expr *condition, Expr *value, Expr *otherwise)
{
	CaseExpr *choice;
	CaseWhen *branch;

	if (condition == NULL)
		return value;
	choice = makeNode(CaseExpr);
	branch = makeNode(CaseWhen);
	branch->expr = condition;
	branch->result = value;
	choice->casetype = exprType((Node *) value);
	choice->casecollid = exprCollation((Node *) value);
	choice->args = list_make1(branch);
	choice->defresult = otherwise != NULL ? otherwise : expr_null_like((Node *) value);
	choice->location = branch->location = -1;
	return (Expr *) choice;
}

/* Is the value itself NULL?  A row of NULLs is not. */
Expr *
expr_null_test(Expr *value)
{
	NullTest *test = makeNode(NullTest);

	test->arg = value;
	test->nulltesttype = IS_NULL;
	test->location = -1;
	return (Expr *) test;
}

Expr *
expr_null_like(const Node *value)
{
	return (Expr *) makeNullConst(exprType(value), exprTypmod(value), exprCollation(value));
}

/* A placeholder for a value */
Param *
expr_parameter(const Node *like, int number)
{
	Param *parameter = makeNode(Param);

	parameter->paramkind = PARAM_EXTERN;
	parameter->paramid = number;
	parameter->paramtype = exprType(like);
	parameter->paramtypmod = exprTypmod(like);
	parameter->paramcollid = exprCollation(like);
	parameter->location = -1;
	return parameter;
}

/* The function of a call or of an operator, and its arguments; InvalidOid for any other node */
Oid
expr_called_function(Node *node, List **args)
{
	*args = IsA(node, FuncExpr) ? ((FuncExpr *) node)->args
			: IsA(node, OpExpr) ? ((OpExpr *) node)->args
								: NIL;
	if (!IsA(node, OpExpr))
		return IsA(node, FuncExpr) ? ((FuncExpr *) node)->funcid : InvalidOid;
	set_opfuncid((OpExpr *) node);
	return ((OpExpr *) node)->opfuncid;
}

/* A range table entry, as an item of the join tree */
Node *
expr_reference(int rtindex)
{
	RangeTblRef *reference = makeNode(RangeTblRef);

	reference->rtindex = rtindex;
	return (Node *) reference;
}

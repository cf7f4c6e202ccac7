/*
 * pattern_expr.c
 *	  Lowering the expressions of MEASURES and DEFINE, as plan/pattern.h describes.
 *
 * Raw expressions are changed in place, and keep their locations.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "catalog/marker.h"
#include "syntax/pattern.h"

/* The name of the table and of the column that an aggregate is tied to */
#define MATCH_ROW "match row"

/* The rows that a navigation or an aggregate reads */
typedef struct Rows
{
	bool known; /* a column has been seen */
	const char *variable;
	bool final;
	bool from_first;
	int inward;
	int back;
} Rows;

typedef struct Rewriter
{
	const Statement *statement;
	const LoweredPattern *pattern;
	bool is_condition;
	Rows *rows; /* set within the arguments of a navigation or an aggregate */
} Rewriter;

static void rewrite(Rewriter *rewriter, void *place);

static void
fail(const Rewriter *rewriter, const void *node, int code, const char *message, const char *hint)
{
	int location = exprLocation(node);

	ereport(ERROR, errcode(code), errmsg("%s", message), errhint("%s", hint),
			parser_errposition(rewriter->statement->pstate,
							   location >= 0 ? location : rewriter->pattern->location));
}

static void
refuse(const Rewriter *rewriter, const void *node, const char *construct, const char *hint)
{
	fail(rewriter, node, ERRCODE_FEATURE_NOT_SUPPORTED,
		 psprintf("%s is not supported in MATCH_RECOGNIZE", construct), hint);
}

static bool
is_call_of(const void *node, const char *name)
{
	const FuncCall *call = node;

	return IsA(call, FuncCall) && list_length(call->funcname) == 1 &&
		   strcmp(strVal(linitial(call->funcname)), name) == 0;
}

static bool
is_decorated(const FuncCall *call)
{
	return call->agg_star || call->agg_distinct || call->agg_order != NIL ||
		   call->agg_filter != NULL;
}

static bool
is_aggregate(const FuncCall *call)
{
	for (FuncCandidateList candidate = FuncnameGetCandidates(
			 call->funcname, list_length(call->args), NIL, true, false, false, true);
		 candidate != NULL; candidate = candidate->next)
		if (OidIsValid(candidate->oid) && get_func_prokind(candidate->oid) == PROKIND_AGGREGATE)
			return true;
	return false;
}

static List *
rows_arguments(const Rows *rows)
{
	return list_make2(marker_make_literal(rows->variable, "text", -1),
					  marker_make_literal(rows->final ? "true" : "false", "bool", -1));
}

static Node *
make_value(const Rows *rows, Node *value, int location)
{
	List *rest = list_make4(marker_make_literal(rows->from_first ? "true" : "false", "bool", -1),
							marker_make_literal(psprintf("%d", rows->inward), "int4", -1),
							marker_make_literal(psprintf("%d", rows->back), "int4", -1), value);

	return (Node *) marker_make_call(MARKER_MATCH_VALUE, list_concat(rows_arguments(rows), rest),
									 location);
}

/* A value that is read from a row of a variable, or if that is NULL from any row */
static Node *
read_from(Rewriter *rewriter, const char *variable, Node *value)
{
	Rows *rows = rewriter->rows;

	if (rows == NULL)
		return make_value(&(Rows){.variable = variable}, value, exprLocation(value));
	if (rows->known && strcmp(variable ? variable : "", rows->variable ? rows->variable : "") != 0)
		fail(rewriter, value, ERRCODE_SYNTAX_ERROR,
			 "columns within one navigation or aggregate must belong to one pattern variable",
			 "Qualify them all with the same variable, or none of them.");
	rows->known = true;
	rows->variable = variable;
	return value;
}

/* The pattern variable that a ColumnRef of "nfields" parts begins with; otherwise NULL */
static const char *
leading_variable(const Rewriter *rewriter, const Node *node, int nfields)
{
	const ColumnRef *column = (const ColumnRef *) node;

	if (!IsA(node, ColumnRef) || list_length(column->fields) != nfields ||
		!IsA(linitial(column->fields), String) ||
		automaton_variable(rewriter->pattern->automaton, strVal(linitial(column->fields))) < 0)
		return NULL;
	return strVal(linitial(column->fields));
}

static Node *
rewrite_column(Rewriter *rewriter, ColumnRef *column)
{
	const char *variable = leading_variable(rewriter, (Node *) column, 2);

	if (IsA(llast(column->fields), A_Star))
		refuse(rewriter, column, "* outside count()", "Name the columns.");
	if (variable != NULL)
		column->fields = list_delete_first(column->fields);
	return read_from(rewriter, variable, (Node *) column);
}

static Node *
rewrite_classifier(Rewriter *rewriter, const FuncCall *call)
{
	Node *marker = (Node *) marker_make_call(MARKER_MATCH_CLASSIFIER, NIL, call->location);
	const char *variable =
		list_length(call->args) == 1 ? leading_variable(rewriter, linitial(call->args), 1) : NULL;

	if (is_decorated(call) || (call->args != NIL && variable == NULL))
		fail(rewriter, call, ERRCODE_SYNTAX_ERROR, "invalid argument of CLASSIFIER",
			 "Give it a pattern variable, or nothing.");
	return variable != NULL || rewriter->rows == NULL ? read_from(rewriter, variable, marker)
													  : marker;
}

static bool
is_final(const Rewriter *rewriter, const FuncCall *call)
{
	bool final = list_member_int(rewriter->pattern->final, call->location);

	if (final && rewriter->is_condition)
		fail(rewriter, call, ERRCODE_SYNTAX_ERROR, "FINAL is not allowed in DEFINE",
			 "A condition sees only the rows up to its own.");
	return final;
}

static int
get_offset(const Rewriter *rewriter, const FuncCall *call, int absent)
{
	A_Const *offset;

	if (is_decorated(call) || call->over != NULL || call->args == NIL ||
		list_length(call->args) > 2)
		fail(rewriter, call, ERRCODE_SYNTAX_ERROR, "invalid arguments of PREV, FIRST or LAST",
			 "Give it an expression, and optionally a number of rows.");
	if (list_length(call->args) == 1)
		return absent;
	offset = lsecond(call->args);
	if (!IsA(offset, A_Const) || offset->isnull || !IsA(&offset->val, Integer) ||
		intVal(&offset->val) < 0 || intVal(&offset->val) > MAX_MATCH_ROWS)
		fail(rewriter, offset, ERRCODE_INVALID_PARAMETER_VALUE,
			 "invalid offset of PREV, FIRST or LAST",
			 psprintf("Write an integer from 0 to %d.", MAX_MATCH_ROWS));
	return intVal(&offset->val);
}

static void
enter_rows(Rewriter *rewriter, const FuncCall *call, Rows *rows)
{
	if (rewriter->rows != NULL)
		fail(rewriter, call, ERRCODE_SYNTAX_ERROR, "navigations and aggregates cannot be nested",
			 "Only PREV may enclose another, which is FIRST or LAST.");
	rewriter->rows = rows;
}

static Node *
rewrite_navigation(Rewriter *rewriter, const FuncCall *call)
{
	int location = call->location;
	Node *value = (Node *) call;
	Rows rows = {0};

	enter_rows(rewriter, call, &rows);
	if (is_call_of(call, "prev"))
	{
		rows.back = get_offset(rewriter, call, 1);
		value = linitial(call->args);
	}
	if (is_call_of(value, "first") || is_call_of(value, "last"))
	{
		call = (FuncCall *) value;
		rows.from_first = is_call_of(call, "first");
		rows.final = is_final(rewriter, call);
		rows.inward = get_offset(rewriter, call, 0);
		value = linitial(call->args);
	}
	rewrite(rewriter, &value);
	rewriter->rows = NULL;
	return make_value(&rows, value, location);
}

static Node *
make_aggregate(const Rows *rows, FuncCall *call)
{
	ColumnRef *tie = makeNode(ColumnRef);
	RangeFunction *from = makeNode(RangeFunction);
	ResTarget *target = makeNode(ResTarget);
	SelectStmt *select = makeNode(SelectStmt);
	SubLink *link = makeNode(SubLink);

	tie->fields = list_make1(makeString(MATCH_ROW));
	tie->location = target->location = link->location = call->location;
	call->agg_filter =
		call->agg_filter == NULL
			? (Node *) tie
			: (Node *) makeBoolExpr(AND_EXPR, list_make2(tie, call->agg_filter), call->location);
	from->functions = list_make1(
		list_make2(marker_make_call(MARKER_MATCH_ROWS, rows_arguments(rows), call->location), NIL));
	from->alias = makeAlias(MATCH_ROW, NIL);
	target->val = (Node *) call;
	select->targetList = list_make1(target);
	select->fromClause = list_make1(from);
	link->subLinkType = EXPR_SUBLINK;
	link->subselect = (Node *) select;
	return (Node *) link;
}

static Node *
rewrite_aggregate(Rewriter *rewriter, FuncCall *call)
{
	Rows rows = {.final = is_final(rewriter, call)};
	const char *variable = is_call_of(call, "count") && list_length(call->args) == 1
							   ? leading_variable(rewriter, linitial(call->args), 2)
							   : NULL;

	if (call->agg_within_group)
		refuse(rewriter, call, "WITHIN GROUP",
			   "Use ALL ROWS PER MATCH, and aggregate in the query around it.");
	enter_rows(rewriter, call, &rows);
	if (variable != NULL && !call->agg_distinct &&
		IsA(lsecond(linitial_node(ColumnRef, call->args)->fields), A_Star))
	{
		read_from(rewriter, variable, linitial(call->args));
		call->args = NIL;
		call->agg_star = true;
	}
	rewrite(rewriter, &call->args);
	rewrite(rewriter, &call->agg_order);
	rewrite(rewriter, &call->agg_filter);
	rewriter->rows = NULL;
	return make_aggregate(&rows, call);
}

static Node *
rewrite_call(Rewriter *rewriter, FuncCall *call)
{
	bool picks = is_call_of(call, "first") || is_call_of(call, "last");
	bool aggregates = !picks && (call->agg_within_group || is_aggregate(call));

	if (call->over != NULL)
		refuse(rewriter, call, "a window function", "Use PREV, FIRST, LAST or an aggregate.");
	if (is_call_of(call, "next"))
		refuse(rewriter, call, "NEXT", "Give the next row a variable of its own, and use PREV.");
	if (!picks && !aggregates &&
		(list_member_int(rewriter->pattern->final, call->location) ||
		 list_member_int(rewriter->pattern->running, call->location)))
		fail(rewriter, call, ERRCODE_SYNTAX_ERROR, "RUNNING or FINAL cannot be applied here",
			 "They go before FIRST, LAST or an aggregate.");

	if (picks || is_call_of(call, "prev"))
		return rewrite_navigation(rewriter, call);
	if (aggregates)
		return rewrite_aggregate(rewriter, call);
	if (is_call_of(call, "classifier"))
		return rewrite_classifier(rewriter, call);
	if (is_call_of(call, "match_number") && call->args == NIL && !is_decorated(call))
	{
		if (rewriter->is_condition)
			refuse(rewriter, call, "MATCH_NUMBER in DEFINE",
				   "Make it a measure, and filter in the query around it.");
		return (Node *) marker_make_call(MARKER_MATCH_NUMBER, NIL, call->location);
	}
	rewrite(rewriter, &call->args);
	return (Node *) call;
}

/* PostgreSQL has no mutator for raw trees. */
static void
rewrite_parts(Rewriter *rewriter, Node *node)
{
	ListCell *cell;

#define PART(type, field) rewrite(rewriter, &((type *) node)->field)
	switch (nodeTag(node))
	{
		case T_A_Const:
		case T_A_Star:
		case T_String:
		case T_ParamRef:
		case T_SQLValueFunction:
			break;
		case T_List:
			foreach(cell, (List *) node)
				rewrite(rewriter, &lfirst(cell));
			break;
		case T_A_Expr:
			PART(A_Expr, lexpr);
			PART(A_Expr, rexpr);
			break;
		case T_A_Indirection:
			PART(A_Indirection, arg);
			PART(A_Indirection, indirection);
			break;
		case T_A_Indices:
			PART(A_Indices, lidx);
			PART(A_Indices, uidx);
			break;
		case T_CaseExpr:
			PART(CaseExpr, arg);
			PART(CaseExpr, args);
			PART(CaseExpr, defresult);
			break;
		case T_CaseWhen:
			PART(CaseWhen, expr);
			PART(CaseWhen, result);
			break;
		case T_A_ArrayExpr:
			PART(A_ArrayExpr, elements);
			break;
		case T_BoolExpr:
			PART(BoolExpr, args);
			break;
		case T_BooleanTest:
			PART(BooleanTest, arg);
			break;
		case T_CoalesceExpr:
			PART(CoalesceExpr, args);
			break;
		case T_CollateClause:
			PART(CollateClause, arg);
			break;
		case T_MinMaxExpr:
			PART(MinMaxExpr, args);
			break;
		case T_NamedArgExpr:
			PART(NamedArgExpr, arg);
			break;
		case T_NullTest:
			PART(NullTest, arg);
			break;
		case T_RowExpr:
			PART(RowExpr, args);
			break;
		case T_SortBy:
			PART(SortBy, node);
			break;
		case T_TypeCast:
			PART(TypeCast, arg);
			break;
		default:
			refuse(rewriter, node, IsA(node, SubLink) ? "a subquery" : "this kind of expression",
				   "Compute it in a subquery that is the input, or in the query around it.");
	}
#undef PART
}

/* "place" is the address of a pointer to any kind of node. */
static void
rewrite(Rewriter *rewriter, void *place)
{
	Node *node = *(Node **) place;

	check_stack_depth();
	if (node == NULL)
		return;
	if (IsA(node, ColumnRef))
		*(Node **) place = rewrite_column(rewriter, (ColumnRef *) node);
	else if (IsA(node, FuncCall))
		*(Node **) place = rewrite_call(rewriter, (FuncCall *) node);
	else
		rewrite_parts(rewriter, node);
}

Node *
pattern_lower_expression(const Statement *statement, const LoweredPattern *pattern,
						 Node *expression, bool is_condition)
{
	rewrite(&(Rewriter){statement, pattern, is_condition}, &expression);
	return expression;
}

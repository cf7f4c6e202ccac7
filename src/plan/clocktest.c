/*
 * clocktest.c
 *	  Reading a comparison with now() or stream.now() as a ClockTest.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "plan/check.h"
#include "plan/expr.h"
#include "plan/present.h"
#include "plan/temporal.h"

#define YEARS(count) ((count) *INT64CONST(365) * USECS_PER_DAY)

/* A comparison that is being read */
typedef struct Reading
{
	ClockTest *test;
	const pg_tz *zone;
	bool failed;
} Reading;

static bool
is_one_of(const char *word, const char *words)
{
	return word[0] != '\0' && strstr(words, psprintf(" %s ", word)) != NULL;
}

/* The name of the built-in operator or function that a node calls, or "" */
static const char *
called_name(Node *node, List **args)
{
	Oid function = expr_called_function(node, args);

	if (!OidIsValid(function) || function >= FirstGenbkiObjectId)
		return "";
	return IsA(node, OpExpr) ? get_opname(((OpExpr *) node)->opno) : get_func_name(function);
}

/* PostgreSQL compares two kinds of time as the greater kind. */
static int
rank_of_time(Oid type)
{
	return type == DATEOID ? 1 : type == TIMESTAMPOID ? 2 : type == TIMESTAMPTZOID ? 3 : 0;
}

static Node *
cast_time(Node *time, Oid type)
{
	return coerce_to_specific_type(NULL, time, type, "a comparison with the current time");
}

static Node *
from_zone(Node *local, const pg_tz *zone)
{
	const char *name = zone != NULL ? pg_get_timezone_name(unconstify(pg_tz *, zone)) : "UTC";
	Const *text = makeConst(TEXTOID, -1, InvalidOid, -1, CStringGetTextDatum(name), false, false);

	return (Node *) makeFuncExpr(F_TIMEZONE_TEXT_TIMESTAMP, TIMESTAMPTZOID,
								 list_make2(text, cast_time(local, TIMESTAMPOID)), InvalidOid,
								 InvalidOid, COERCE_EXPLICIT_CALL);
}

/* Have the casts of local times to timestamptz in a row's expression go by a stream's zone. */
static Node *
localize(Node *node, const StreamDef *stream)
{
	List *args;
	Oid function;

	if (node == NULL || stream == NULL)
		return node;
	node = expression_tree_mutator(node, localize, unconstify(StreamDef *, stream));
	function = expr_called_function(node, &args);
	return function == F_TIMESTAMPTZ_TIMESTAMP || function == F_TIMESTAMPTZ_DATE
			   ? from_zone(linitial(args), stream->options.timezone)
			   : node;
}

static bool
read_direct(Reading *reading, Node *time, Node *bound)
{
	Oid type = getBaseType(exprType(bound));
	TimeFunction *function;

	if (type != TIMEOID || exprType(time) != TIMEOID)
	{
		if (rank_of_time(type) == 0 || rank_of_time(exprType(time)) == 0)
			return false;
		if (rank_of_time(exprType(time)) > rank_of_time(type))
			type = exprType(time);
	}
	if ((function = timefunc_read(cast_time(time, type), reading->zone)) == NULL)
		return false;
	reading->test->operands = list_make1(cast_time(bound, type));
	reading->test->functions = list_make1(function);
	return true;
}

static bool
is_positive(Node *node)
{
	Node *number = coerce_to_target_type(NULL, node, exprType(node), FLOAT8OID, -1,
										 COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);

	if (number == NULL || contain_var_clause(node) || checkExprHasSubLink(node) ||
		!check_is_repeatable(node))
		return false;
	number = eval_const_expressions(NULL, number);
	return IsA(number, Const) && !((Const *) number)->constisnull &&
		   DatumGetFloat8(((Const *) number)->constvalue) > 0;
}

/* Keep the search for a row's bound to the years in which seconds, or nanoseconds, fit a type. */
static void
avoid_overflow(ClockTest *test, Oid type)
{
	int64 span = type == INT4OID ? PG_INT32_MAX * USECS_PER_SEC - YEARS(1) : YEARS(290);
	int64 epoch = (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY;

	test->least = Max(test->least, type == INT4OID ? epoch : epoch - span);
	test->most = Min(test->most, epoch + span);
}

/* 1 if an expression never falls as its one TimeFunction rises, -1 if it never rises, or else 0 */
static int
direction_of(Reading *reading, Node *node)
{
	const TimeFunction *function = timefunc_read(node, reading->zone);
	List *args;
	const char *name = called_name(node, &args);
	Oid type = exprType(node);
	bool is_number = type == INT4OID || type == INT8OID || type == FLOAT8OID || type == NUMERICOID;
	int place = args != NIL && present_clocks_in(linitial(args)) == 0;
	Node *other = list_length(args) == 2 ? list_nth(args, !place) : NULL;

	check_stack_depth();
	if (function != NULL)
		return function->type != TIMEOID;
	if (name[0] == '\0' || list_length(args) > 2 || present_clocks_in(other) != 0)
		return 0;
	if (other == NULL && is_one_of(name, " int4 int8 "))
		avoid_overflow(reading->test, type);
	if (other == NULL)
		return is_one_of(name, " int4 int8 float8 numeric floor ceil ceiling round trunc ")
				   ? direction_of(reading, linitial(args))
				   : 0;

	/* The only intervals here are differences of two times, whose days have 24 hours. */
	if (is_one_of(name, " extract date_part ") && place == 1)
		return is_one_of(timefunc_constant_word(other),
						 exprType(lsecond(args)) == INTERVALOID ? " epoch day days " : " epoch ")
				   ? direction_of(reading, lsecond(args))
				   : 0;
	if (strcmp(name, "-") == 0 && (is_number || rank_of_time(exprType(other)) > 0))
		return (place == 0 ? 1 : -1) * direction_of(reading, list_nth(args, place));
	if (is_number && (strcmp(name, "+") == 0 ||
					  (is_one_of(name, place == 0 ? " * / " : " * ") && is_positive(other))))
		return direction_of(reading, list_nth(args, place));
	return 0;
}

/* A function's Param has a negative number, and an operand's a positive one. */
static Node *
add_function(Reading *reading, TimeFunction *function)
{
	ClockTest *test = reading->test;

	reading->failed |= test->kind == TEST_STEPPED && !timefunc_has_step(function, STEP_BIN) &&
					   !timefunc_has_step(function, STEP_BIN_MONTHS);
	test->functions = lappend(test->functions, function);
	return (Node *) expr_parameter((Node *) makeNullConst(function->type, -1, InvalidOid),
								   -list_length(test->functions));
}

static Node *
add_operand(Reading *reading, Node *operand)
{
	reading->test->operands = lappend(reading->test->operands, operand);
	return (Node *) expr_parameter(operand, list_length(reading->test->operands));
}

/* extract(field FROM time), of a time that changes only with the field; or NULL */
static Node *
take_field(Reading *reading, Node *node)
{
	List *args;
	const char *name = called_name(node, &args);
	TimeFunction *function = is_one_of(name, " extract date_part ")
								 ? timefunc_read_field(linitial(args), lsecond(args), reading->zone)
								 : NULL;
	FuncExpr *call;

	if (function == NULL)
		return NULL;
	call = copyObject((FuncExpr *) node);
	call->funcid =
		strcmp(name, "extract") == 0 ? F_EXTRACT_TEXT_TIMESTAMP : F_DATE_PART_TEXT_TIMESTAMP;
	lsecond(call->args) = cast_time(add_function(reading, function), TIMESTAMPOID);
	return (Node *) call;
}

/* Does an expression read the argument of a CASE around it, or an element of an array's cast? */
static bool
reads_case_value(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, CaseExpr) && ((CaseExpr *) node)->arg != NULL)
		return reads_case_value((Node *) ((CaseExpr *) node)->arg, NULL);
	if (IsA(node, ArrayCoerceExpr))
		return reads_case_value((Node *) ((ArrayCoerceExpr *) node)->arg, NULL);
	return IsA(node, CaseTestExpr) || expression_tree_walker(node, reads_case_value, NULL);
}

/* Replace the row's expressions and the functions of the clock by Params. */
static Node *
take_apart(Node *node, Reading *reading)
{
	TimeFunction *function;
	Node *field;

	if (node == NULL || IsA(node, Const) || IsA(node, CaseTestExpr))
		return node;
	if (IsA(node, List) || IsA(node, CaseWhen) || IsA(node, NamedArgExpr) ||
		reads_case_value(node, NULL))
		return expression_tree_mutator(node, take_apart, reading);
	if (present_clocks_in(node) == 0)
		return contain_var_clause(node) || !check_is_repeatable(node) || checkExprHasSubLink(node)
				   ? add_operand(reading, node)
				   : node;
	if ((function = timefunc_read(node, reading->zone)) != NULL)
		return add_function(reading, function);
	if (reading->test->kind == TEST_STEPPED && (field = take_field(reading, node)) != NULL)
		return field;
	return expression_tree_mutator(node, take_apart, reading);
}

static Node *
refer_to_arguments(Node *node, ClockTest *test)
{
	int number;

	if (node == NULL || !IsA(node, Param))
		return expression_tree_mutator(node, refer_to_arguments, test);
	number = ((Param *) node)->paramid;
	return (Node *) makeVar(
		1, (AttrNumber) (number > 0 ? number : list_length(test->operands) - number),
		exprType(node), exprTypmod(node), exprCollation(node), 0);
}

static bool
read_condition(Reading *reading, TestKind kind)
{
	ClockTest *test = reading->test;
	Node *condition;
	List *arguments;
	ListCell *cell;

	test->kind = kind;
	condition = take_apart(test->source, reading);
	test->condition = (Expr *) refer_to_arguments(condition, test);
	arguments = list_copy(test->operands);
	foreach(cell, test->functions)
		arguments = lappend(arguments,
							makeNullConst(((TimeFunction *) lfirst(cell))->type, -1, InvalidOid));
	test->arguments = ExecTypeFromExprList(arguments);
	return !reading->failed && !checkExprHasSubLink(condition) && check_is_repeatable(condition);
}

static void
set_outcomes(ClockTest *test, const char *name, bool reversed)
{
	test->less = strchr(name, reversed ? '>' : '<') != NULL;
	test->equal = strchr(name, '=') != NULL;
	test->greater = strchr(name, reversed ? '<' : '>') != NULL;
}

static Reading
begin_reading(Node *comparison, const pg_tz *zone)
{
	ClockTest *test = palloc(sizeof(ClockTest));

	*test = (ClockTest){.source = comparison,
						.clock = present_clocks_in(comparison),
						.least = -YEARS(3000),
						.most = YEARS(8000)};
	return (Reading){test, zone};
}

static bool
read_comparison(Reading *reading)
{
	ClockTest *test = reading->test;
	List *args = ((OpExpr *) test->source)->args;
	const char *name = called_name(test->source, &(List *){NIL});
	int place = present_clocks_in(linitial(args)) == 0;
	Node *time = list_nth(args, place);
	Node *bound = list_nth(args, !place);
	int direction;

	set_outcomes(test, name, place == 1);
	if (present_clocks_in(bound) != 0)
		return !contain_var_clause(test->source) && read_condition(reading, TEST_STEPPED);
	if (is_one_of(name, " < <= = <> >= > ") && read_direct(reading, time, bound))
		return true;
	if (!is_one_of(name, " < <= >= > ") || (direction = direction_of(reading, time)) == 0)
		return !contain_var_clause(time) && read_condition(reading, TEST_STEPPED);

	/* The bound of a monotonic test is the first value at which the condition has changed. */
	set_outcomes(test, name, (place == 1) != (direction < 0));
	test->equal = test->greater;
	return read_condition(reading, TEST_MONOTONIC);
}

/*
 * Returns NULL if an expression is no comparison that can be followed.  If it reads the local
 * event time of a stream, "local_to" is that stream.
 */
ClockTest *
clocktest_read(Node *comparison, const StreamDef *local_to)
{
	Reading reading =
		begin_reading(comparison, local_to != NULL ? local_to->options.timezone : session_timezone);
	ClockTest *test = reading.test;

	if ((!IsA(comparison, OpExpr) && !IsA(comparison, DistinctExpr)) ||
		list_length(((OpExpr *) comparison)->args) != 2 || exprType(comparison) != BOOLOID ||
		(test->clock != PRESENT_WALL && test->clock != PRESENT_VIEW) || !read_comparison(&reading))
		return NULL;
	test->operands = (List *) localize((Node *) test->operands, local_to);
	return test;
}

static Expr *
compare_by(const OpExpr *like, const char *name)
{
	OpExpr *result = copyObject(unconstify(OpExpr *, like));
	Oid left;
	Oid right;

	op_input_types(like->opno, &left, &right);
	result->opno = OpernameGetOprid(list_make2(makeString("pg_catalog"), makeString(pstrdup(name))),
									left, right);
	result->opfuncid = get_opcode(result->opno);
	return (Expr *) result;
}

/* Spell an IN list, or an equality that changes twice, as several comparisons; or return NULL. */
Node *
clocktest_split(Node *node)
{
	const ScalarArrayOpExpr *in = (const ScalarArrayOpExpr *) node;
	Reading reading = begin_reading(node, session_timezone);
	List *args;
	const char *name = called_name(node, &args);
	List *parts = NIL;
	ListCell *cell;

	if (is_one_of(name, " = <> ") && rank_of_time(getBaseType(exprType(linitial(args)))) == 0 &&
		(direction_of(&reading, linitial(args)) != 0 || direction_of(&reading, lsecond(args)) != 0))
		return (Node *) makeBoolExpr(
			name[0] == '=' ? AND_EXPR : OR_EXPR,
			list_make2(compare_by((OpExpr *) node, name[0] == '=' ? ">=" : ">"),
					   compare_by((OpExpr *) node, name[0] == '=' ? "<=" : "<")),
			-1);
	if (!IsA(node, ScalarArrayOpExpr) || !IsA(lsecond(in->args), ArrayExpr) ||
		lsecond_node(ArrayExpr, in->args)->multidims)
		return NULL;
	/* ruleutils.c would crash on an AND or an OR that has no arguments. */
	if (lsecond_node(ArrayExpr, in->args)->elements == NIL)
		return makeBoolConst(!in->useOr, false);
	foreach(cell, lsecond_node(ArrayExpr, in->args)->elements)
		parts = lappend(parts, make_opclause(in->opno, BOOLOID, false, linitial(in->args),
											 lfirst(cell), InvalidOid, in->inputcollid));
	return (Node *) (in->useOr ? make_orclause(parts) : make_andclause(parts));
}

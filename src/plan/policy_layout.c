/*
 * policy_layout.c
 *	  Spelling out a followed table's Policy, for the view's signature.
 *
 * Two conditions that can let different rows through must have different texts.  The same condition
 * should keep its text through a dump and a restore, and when a column is renamed, or the view
 * would be refreshed for nothing.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "plan/expr.h"
#include "plan/layout.h"
#include "plan/policy.h"
#include "storage/inputs.h"
#include "storage/registry.h"

typedef struct Spelling
{
	Oid relid;
	int64 source;
	List *inputs;
	StringInfoData bodies; /* of the functions that are not built in */
} Spelling;

/* Those that change how ruleutils.c prints an expression */
static const char *const fixed_settings[][2] = {{"search_path", "pg_catalog"},
												{"DateStyle", "ISO"},
												{"IntervalStyle", "postgres"},
												{"TimeZone", "UTC"},
												{"extra_float_digits", "1"},
												{"bytea_output", "hex"},
												{"lc_monetary", "C"},
												{"quote_all_identifiers", "off"},
												{"standard_conforming_strings", "on"}};

static bool
note_function(Oid function, void *spelling)
{
	if (function >= FirstNormalObjectId)
		appendStringInfo(&((Spelling *) spelling)->bodies, ", calling %s{%s}",
						 func_strict(function) ? "strict " : "", layout_function_body(function));
	return false;
}

/* A column is printed as $id, by its id in the log, or as $0 until it is captured. */
static Node *
spell_column(const Spelling *spelling, const Var *var)
{
	const Input *input = inputs_find(spelling->inputs, spelling->source,
									 get_attname(spelling->relid, var->varattno, false));

	return (Node *) expr_parameter((const Node *) var, input != NULL ? input->column_id : 0);
}

/* Parsing a printed expression can move a cast into an array, and flatten an AND or an OR. */
static Node *
normalize(Node *node, Spelling *spelling)
{
	BoolExpr *test;
	List *arguments = NIL;
	ListCell *cell;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
		return spell_column(spelling, (Var *) node);
	if (IsA(node, RelabelType) && ((RelabelType *) node)->resulttype == TEXTOID)
		return normalize((Node *) ((RelabelType *) node)->arg, spelling);
	if (IsA(node, ArrayCoerceExpr) && ((ArrayCoerceExpr *) node)->resulttype == TEXTARRAYOID &&
		IsA(((ArrayCoerceExpr *) node)->elemexpr, RelabelType))
		return normalize((Node *) ((ArrayCoerceExpr *) node)->arg, spelling);

	check_functions_in_node(node, note_function, spelling);
	node = expression_tree_mutator(node, normalize, spelling);
	if (!is_andclause(node) && !is_orclause(node))
		return node;
	test = (BoolExpr *) node;
	foreach(cell, test->args)
		arguments =
			IsA(lfirst(cell), BoolExpr) && lfirst_node(BoolExpr, cell)->boolop == test->boolop
				? list_concat(arguments, lfirst_node(BoolExpr, cell)->args)
				: lappend(arguments, lfirst(cell));
	test->args = arguments;
	return node;
}

char *
policy_layout(const ViewPlan *plan, const TableNode *table)
{
	Spelling spelling = {table->relid};
	int guc_level = NewGUCNestLevel();
	Registration source;
	const char *condition;
	int place = 0;

	while (list_nth(plan->tables, place) != table)
		place++;
	if (registry_find(table->relid, &source))
		spelling.inputs = inputs_of_source(spelling.source = source.id);
	initStringInfo(&spelling.bodies);

	for (size_t i = 0; i < lengthof(fixed_settings); i++)
		set_config_option(fixed_settings[i][0], fixed_settings[i][1], PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
	condition = deparse_expression(normalize((Node *) table->policy->condition, &spelling), NIL,
								   false, true);
	AtEOXact_GUC(false, guc_level);
	return psprintf(POLICY_LAYOUT " on table %d: %s%s", place, condition, spelling.bodies.data);
}

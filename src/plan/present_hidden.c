/*
 * present_hidden.c
 *	  Finding the users' functions that read the current time.
 *
 * PostgreSQL records nothing of what a function's body calls, unless it is BEGIN ATOMIC.  So we
 * look through the words of SQL and PL/pgSQL, and follow each name to the functions and plain
 * views that have it.  A function that is marked IMMUTABLE is taken at its word.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "plan/level.h"
#include "plan/present.h"

/* The functions and views that have been looked at, since they may call each other */
typedef struct Hunt
{
	List *seen;
	Oid function; /* the last that a node was found to call */
} Hunt;

static bool function_reads_time(Oid function, void *hunt);

bool
present_is_builtin(Oid function)
{
	return function == F_NOW || function == F_TRANSACTION_TIMESTAMP ||
		   function == F_STATEMENT_TIMESTAMP || function == F_AGE_TIMESTAMP ||
		   function == F_AGE_TIMESTAMPTZ;
}

static bool
is_among(const char *word, const char *const *words)
{
	while (*words != NULL && strcmp(word, *words) != 0)
		words++;
	return *words != NULL;
}

/* Is a text, in lower case, one that is read as a date or a time near the present? */
bool
present_is_time_word(const char *word)
{
	return is_among(word, (const char *[]){"now", "today", "tomorrow", "yesterday", NULL});
}

static bool
callee_reads_time(Oid function, void *hunt)
{
	return present_is_builtin(function) || function == F_CLOCK_TIMESTAMP ||
		   function == F_TIMEOFDAY || function_reads_time(function, hunt);
}

static bool
node_reads_time(Node *node, void *hunt)
{
	if (IsA(node, SQLValueFunction))
		return ((SQLValueFunction *) node)->op <= SVFOP_LOCALTIMESTAMP_N;
	return check_functions_in_node(node, callee_reads_time, hunt);
}

static bool
is_word_character(char c)
{
	return isalnum((unsigned char) c) || c == '_' || IS_HIGHBIT_SET(c);
}

static const char *
skip_blanks(const char *text)
{
	for (;;)
	{
		const char *end;

		if (scanner_isspace(*text))
			text++;
		else if (strncmp(text, "--", 2) == 0)
			text += strcspn(text, "\n");
		else if (strncmp(text, "/*", 2) == 0 && (end = strstr(text + 2, "*/")) != NULL)
			text = end + 2;
		else
			return text;
	}
}

/* Read a word, a quoted name, a string with its first quote, or one other character. */
static char *
next_token(const char **text)
{
	const char *start = *text;
	const char *end = start + 1;
	char *token;

	while (is_word_character(*start) && is_word_character(*end))
		end++;
	while ((*start == '\'' || *start == '"') && *end != '\0' && *end != *start)
		end++;
	token = *start == '"' ? pnstrdup(start + 1, end - start - 1)
						  : downcase_identifier(start, (int) (end - start), false, false);
	*text = skip_blanks(end + ((*start == '\'' || *start == '"') && *end != '\0'));
	return token;
}

/* Do the parentheses that a text begins with have exactly one argument? */
static bool
has_one_argument(const char *text)
{
	int depth = 0;

	do
	{
		depth += (*text == '(') - (*text == ')');
		if (*text == '\0' || (*text == ',' && depth == 1))
			return false;
		next_token(&text);
	} while (depth > 0);
	return true;
}

/* "rest" is the text after the name. */
static bool
call_reads_time(const char *schema, const char *name, const char *rest, Hunt *hunt)
{
	CatCList *candidates;
	bool found = false;

	if (strcmp(name, "age") == 0 && !has_one_argument(rest))
		return false;
	candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	for (int i = 0; i < candidates->n_members && !found; i++)
	{
		Form_pg_proc form = (Form_pg_proc) GETSTRUCT(&candidates->members[i]->tuple);

		found = (schema != NULL ? form->pronamespace == get_namespace_oid(schema, true)
								: FunctionIsVisible(form->oid)) &&
				callee_reads_time(form->oid, hunt);
	}
	ReleaseSysCacheList(candidates);
	return found;
}

static bool
view_reads_time(const char *schema, const char *name, Hunt *hunt)
{
	Oid relid = schema != NULL ? get_relname_relid(name, get_namespace_oid(schema, true))
							   : RelnameGetRelid(name);

	if (get_rel_relkind(relid) != RELKIND_VIEW || list_member_oid(hunt->seen, relid))
		return false;
	hunt->seen = lappend_oid(hunt->seen, relid);
	return sources_any_node((Node *) sources_view_query(relid, NIL), node_reads_time, hunt);
}

static bool
source_reads_time(const char *text, Hunt *hunt)
{
	static const char *const keywords[] = {"current_date", "current_time",	 "current_timestamp",
										   "localtime",	   "localtimestamp", NULL};
	static const char *const types[] = {"date", "timestamp", "timestamptz", NULL};
	const char *schema = NULL;
	const char *previous = "";
	bool in_from = false;

	for (text = skip_blanks(text); *text != '\0';)
	{
		const char *token = next_token(&text);

		if (is_among(token, keywords) ||
			(token[0] == '\'' && present_is_time_word(token + 1) &&
			 (strncmp(text, "::", 2) == 0 || is_among(previous, types))))
			return true;
		if (is_word_character(token[0]) && strlen(token) < NAMEDATALEN &&
			(*text == '(' ? call_reads_time(schema, token, text, hunt)
						  : in_from && view_reads_time(schema, token, hunt)))
			return true;
		schema = token[0] == '.' && strlen(previous) < NAMEDATALEN ? previous : NULL;
		in_from = strcmp(token, "from") == 0 || (in_from && token[0] != ';');
		previous = token;
	}
	return false;
}

static bool
function_reads_time(Oid function, void *arg)
{
	Hunt *hunt = arg;
	HeapTuple tuple;
	Form_pg_proc form;
	Datum body;
	bool isnull;
	bool found;

	if (function < FirstNormalObjectId || list_member_oid(hunt->seen, function))
		return false;
	check_stack_depth();
	hunt->seen = lappend_oid(hunt->seen, function);
	if (!HeapTupleIsValid(tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function))))
		return false;
	form = (Form_pg_proc) GETSTRUCT(tuple);
	body = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosqlbody, &isnull);
	if (form->provolatile == PROVOLATILE_IMMUTABLE || form->prolang == ClanguageId ||
		form->prolang == INTERNALlanguageId)
		found = false;
	else if (!isnull)
		found = sources_any_node(stringToNode(TextDatumGetCString(body)), node_reads_time, hunt);
	else
		found = source_reads_time(
			TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull)),
			hunt);
	ReleaseSysCache(tuple);
	hunt->function = function;
	return found;
}

/* The user's function that one node calls, if it seems to read the time; otherwise InvalidOid */
Oid
present_hidden_by(Node *node)
{
	Hunt hunt = {NIL};

	return check_functions_in_node(node, function_reads_time, &hunt) ? hunt.function : InvalidOid;
}

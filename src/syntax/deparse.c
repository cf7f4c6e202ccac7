/*
 * deparse.c
 *	  Spelling a stored continuous query as its author would: the reverse of query.c.
 *
 * PostgreSQL deparses the query, under its objects' present names, with the markers of
 * catalog/marker.h.  Its tokens are then copied, and each run of them that spells a window, an
 * ASOF JOIN or a MATCH_RECOGNIZE is replaced.  The markers are plain SQL that CREATE accepts
 * too, so they are left wherever there is no other way to say the same.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/timestamp.h"

#include "catalog/marker.h"
#include "plan/level.h"
#include "syntax/bind.h"
#include "syntax/deparse.h"
#include "syntax/respell.h"

/* The first token of a span that is a given word, outside any parentheses; or else its end */
const Token *
respell_find(Span span, const char *word)
{
	const Token *token = span.first;

	while (token < span.end && !token_is(token, word))
		token = token->span > 0 ? token_closing(token) + 1 : token + 1;
	return Min(token, span.end);
}

/* Does a call of one of our functions begin here? */
bool
respell_read_call(const Token *token, MarkerCall *call)
{
	const Token *next;

	if (!token_starts(token, "stream .") || !token_is(token + 3, "("))
		return false;
	*call = (MarkerCall){token[2].value, span_inside(token + 3), .end = skip_list(token + 3)};
	next = call->inside.first;
	for (int i = 0; i < MARKER_MAX_ARGUMENTS; i++)
	{
		call->arguments[i] = (Span){next, respell_find((Span){next, call->inside.end}, ",")};
		next = Min(call->arguments[i].end + 1, call->inside.end);
	}
	return true;
}

/* The value of a constant that PostgreSQL has written in quotes, or NULL for an SQL NULL */
const char *
respell_string(Respelling *self, Span constant)
{
	if (token_is(constant.first, "null"))
		return NULL;
	self->failed |= constant.first->kind != TOKEN_STRING;
	return constant.first->kind == TOKEN_STRING ? constant.first->value : "0";
}

static const char *
new_column_name(const Respelling *self, const char *name)
{
	ListCell *old;
	ListCell *new;

	forboth(old, self->scope.columns, new, self->scope.new_columns)
		if (strcmp(strVal(lfirst(old)), name) == 0)
			return strVal(lfirst(new));
	return name;
}

/* The name of the column in relation.column, which is quoted if it could be taken for our word */
const char *
respell_column(Respelling *self, Span reference)
{
	const char *name = new_column_name(self, reference.end[-1].value);

	self->failed |= reference.end - reference.first != 3 || !token_is(reference.first + 1, ".");
	return strcmp(name, "arrival") == 0 ? "\"arrival\"" : quote_identifier(name);
}

/* Write an interval as 5 MINUTES, if it is a whole number of one unit. */
void
respell_duration(Respelling *self, Span constant)
{
	static const struct
	{
		const char *name;
		int64 length;
	} units[] = {{"HOUR", USECS_PER_HOUR},
				 {"MINUTE", USECS_PER_MINUTE},
				 {"SECOND", USECS_PER_SEC},
				 {"MILLISECOND", 1000},
				 {"MICROSECOND", 1}};
	const char *text = respell_string(self, constant);
	const Interval *value = DatumGetIntervalP(
		DirectFunctionCall3(interval_in, CStringGetDatum(text != NULL ? text : "0"),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
	const char *unit = value->month != 0 ? "MONTH" : "DAY";
	int64 count = value->month != 0 ? value->month : value->day;

	self->failed |= text == NULL;
	for (int i = 0; count == 0 && value->time != 0; i++)
		if (value->time % units[i].length == 0)
		{
			unit = units[i].name;
			count = value->time / units[i].length;
		}
	if (count <= 0 || (value->month != 0) + (value->day != 0) + (value->time != 0) != 1)
		appendStringInfoString(&self->out, quote_literal_cstr(text != NULL ? text : "0"));
	else
		appendStringInfo(&self->out, INT64_FORMAT " %s%s", count, unit, count != 1 ? "S" : "");
}

static void
respell_number(Respelling *self, Span constant)
{
	const char *text = respell_string(self, constant);

	self->failed |= text == NULL;
	appendStringInfoString(&self->out, text != NULL ? text : "");
}

/* The arguments of a marker after the first */
static void
respell_partition(Respelling *self, const MarkerCall *call)
{
	const char *separator = "PARTITION BY ";

	for (Span key = call->arguments[0]; key.end < call->inside.end; separator = ", ")
	{
		key.first = key.end + 1;
		key.end = respell_find((Span){key.first, call->inside.end}, ",");
		appendStringInfo(&self->out, "%s%s", separator, respell_column(self, key));
	}
}

static bool
is_same_constant(Span a, Span b)
{
	return strcmp(a.first->value, b.first->value) == 0;
}

/*
 * How each marker is written.  A letter after % stands for its first argument, or in upper case
 * for its second: d for a duration, n for a number, s for a string, c for a column and e for any
 * expression.  %p stands for all but the first, as a PARTITION BY.
 */
static const char *
spelling_of(const MarkerCall *call)
{
	static const char *const fixed[][2] = {
		{MARKER_UNBOUNDED, "UNBOUNDED"},	 {MARKER_NOW, "NOW"},
		{MARKER_PARTITION, "%p ROWS %n"},	 {MARKER_ZONE, "AT TIME ZONE %s"},
		{MARKER_OFFSET, "OFFSET %d"},		 {MARKER_COLUMN, "ON %c"},
		{MARKER_ARRIVAL, "ON ARRIVAL"},		 {MARKER_FILTER, "WHERE %e"},
		{MARKER_SAMPLE, "SAMPLE %n PERCENT"}};
	Span second = call->arguments[1];
	bool has_second = second.first < second.end && !token_is(second.first, "null");

	if (strcmp(call->name, MARKER_RANGE) == 0)
		return has_second ? "RANGE %d SLIDE %D" : "RANGE %d";
	if (strcmp(call->name, MARKER_ROWS) == 0)
		return has_second ? "ROWS %n SLIDE %N" : "ROWS %n";
	if (strcmp(call->name, MARKER_HOP) == 0)
		return is_same_constant(call->arguments[0], second) ? "TUMBLE %d" : "HOP %d EVERY %D";
	if (strcmp(call->name, MARKER_SESSION) == 0)
		return has_second ? "SESSION GAP %d %p" : "SESSION GAP %d";
	if (strcmp(call->name, MARKER_BETWEEN) == 0)
		return strcmp(second.first->value, "infinity") == 0 ? "SINCE %e" : "BETWEEN %e AND %E";
	for (size_t i = 0; i < lengthof(fixed); i++)
		if (strcmp(call->name, fixed[i][0]) == 0)
			return fixed[i][1];
	return NULL;
}

static void
respell_marker(Respelling *self, const MarkerCall *call)
{
	const char *spelling = spelling_of(call);

	self->failed |= spelling == NULL;
	for (const char *next = spelling != NULL ? spelling : ""; *next != '\0'; next++)
	{
		Span argument;

		if (*next != '%')
		{
			appendStringInfoChar(&self->out, *next);
			continue;
		}
		next++;
		argument = call->arguments[*next != pg_ascii_tolower(*next)];
		switch (pg_ascii_tolower(*next))
		{
			case 'd':
				respell_duration(self, argument);
				break;
			case 'n':
				respell_number(self, argument);
				break;
			case 's':
				self->failed |= argument.first->kind != TOKEN_STRING;
				respell(self, (Span){argument.first, argument.first + 1});
				break;
			case 'c':
				appendStringInfoString(&self->out, respell_column(self, argument));
				break;
			case 'e':
				self->failed |= respell_find(argument, "=>") != argument.end;
				respell(self, argument);
				break;
			default:
				respell_partition(self, call);
		}
	}
}

/* Write the markers of a window's ON as the brackets, and then any SAMPLE. */
static void
respell_markers(Respelling *self, Span markers)
{
	bool in_brackets = false;
	MarkerCall call;

	for (const Token *token = markers.first; token < markers.end; token = call.end + 1)
	{
		if (!respell_read_call(token, &call) ||
			(call.end != markers.end && !token_is(call.end, "and")))
		{
			self->failed = true;
			return;
		}
		if (strcmp(call.name, MARKER_ALL) == 0)
			continue;
		if (strcmp(call.name, MARKER_SAMPLE) == 0)
		{
			self->failed |= call.end != markers.end;
			appendStringInfoString(&self->out, in_brackets ? "] " : " ");
			respell_marker(self, &call);
			return;
		}
		appendStringInfoString(&self->out, in_brackets ? " " : " [");
		in_brackets = true;
		respell_marker(self, &call);
	}
	appendStringInfoString(&self->out, in_brackets ? "]" : "");
}

/* The names of a relation's columns, as Strings.  "schema" may be NULL. */
static List *
real_columns(const char *schema, const char *name)
{
	Relation rel = relation_openrv(
		makeRangeVar(unconstify(char *, schema), unconstify(char *, name), -1), AccessShareLock);
	List *names = bind_column_names(NULL, RelationGetDescr(rel));

	relation_close(rel, NoLock);
	return names;
}

/* What becomes of some names under the list of aliases that may begin at a token */
static List *
aliased_columns(const Token *token, const List *names)
{
	List *result = list_copy(names);
	ListCell *cell;

	foreach(cell, result)
		if (token_is(token, foreach_current_index(cell) == 0 ? "(" : ","))
		{
			lfirst(cell) = makeString(pstrdup(token[1].value));
			token += 2;
		}
	return result;
}

/*
 * (relation input [columns] JOIN row ON markers) alias [columns].  Returns the token after that, or
 * NULL if something else begins here.
 */
static const Token *
respell_window(Respelling *self, const Token *opening)
{
	const Token *name = opening + 1 + token_is(opening + 1, "only");
	Scope outer = self->scope;
	List *real;
	bool renames;
	ListCell *cell;
	const Token *closing;
	const Token *input;
	const Token *join;
	const Token *on;
	MarkerCall call;

	if (!token_is(opening, "(") || !token_is_name(name))
		return NULL;
	closing = token_closing(opening);
	input = name + (token_is(name + 1, ".") ? 3 : 1);
	if (input >= closing || !token_is(join = skip_list(input + 1), "join"))
		return NULL;
	on = respell_find((Span){join, closing}, "on");
	if (on == closing || !respell_read_call(on + 1, &call) || strncmp(call.name, "over_", 5) != 0)
		return NULL;
	real = real_columns(input > name + 1 ? name->value : NULL, input[-1].value);
	if (!token_is_name(closing + 1))
		return NULL;

	/* The relation takes the join's alias, and its names for all columns but the bounds. */
	respell(self, (Span){opening + 1, input});
	self->scope = (Scope){input->value, closing[1].value, aliased_columns(input + 1, real)};
	self->scope.new_columns = aliased_columns(closing + 2, self->scope.columns);
	renames = !equal(self->scope.new_columns, real);
	if (renames || strcmp(closing[1].value, input[-1].value) != 0)
	{
		appendStringInfoChar(&self->out, ' ');
		respell(self, (Span){closing + 1, closing + 2});
	}
	foreach(cell, renames ? self->scope.new_columns : NIL)
		appendStringInfo(&self->out, "%s%s", foreach_current_index(cell) == 0 ? "(" : ", ",
						 quote_identifier(strVal(lfirst(cell))));
	appendStringInfoString(&self->out, renames ? ")" : "");
	respell_markers(self, (Span){on + 1, closing});
	self->scope = outer;
	return skip_list(closing + 2);
}

/* Do the keywords of an ASOF join begin here?  Its ON comes before "end". */
static bool
starts_asof_join(const Token *token, const Token *end)
{
	const Token *join = token + token_is(token, "left");
	const Token *on;
	MarkerCall call;

	if (!token_is(join, "join") || token_is(token - 1, "left"))
		return false;
	on = respell_find((Span){join, end}, "on");
	return on < end && respell_find((Span){join + 1, on}, "join") == on &&
		   respell_read_call(on + 1, &call) && strcmp(call.name, MARKER_ASOF) == 0;
}

/* Would query.c take a name for one of its words, which PostgreSQL sees no need to quote? */
static bool
needs_quotes(const Token *token)
{
	if (token->kind != TOKEN_WORD || token_is(token + 1, "."))
		return false;
	for (OutputKind kind = OUTPUT_ISTREAM; kind < NUM_OUTPUT_KINDS; kind++)
		if (token_is(token, output_kind_names[kind]) && token_is(token + 1, "("))
			return true;
	return token_is(token, "asof") || token_is(token, "match_recognize");
}

/* Copy one token, or respell the construct that it begins.  Returns the token after that. */
static const Token *
respell_next(Respelling *self, const Token *token, const Token *end)
{
	const Token *next;
	MarkerCall call;

	if ((next = respell_window(self, token)) != NULL ||
		(next = respell_pattern(self, token)) != NULL ||
		(self->scope.in_pattern && (next = respell_reference(self, token)) != NULL))
		return next;
	if (respell_read_call(token, &call) && strcmp(call.name, MARKER_ASOF) == 0)
	{
		self->failed |= !token_is(token - 1, "on") || token_is(call.end, "and");
		respell(self, call.inside);
		return call.end;
	}
	if (self->scope.input != NULL && token->kind == TOKEN_QUOTED &&
		strcmp(token->value, self->scope.input) == 0 && token_is(token + 1, "."))
	{
		self->failed |= self->scope.in_pattern && !self->scope.in_reference;
		if (self->scope.qualifier != NULL)
			appendStringInfo(&self->out, "%s.", quote_identifier(self->scope.qualifier));
		if (token_is(token + 2, "*"))
			return token + 2;
		appendStringInfoString(&self->out, quote_identifier(new_column_name(self, token[2].value)));
		return token + 3;
	}
	if (starts_asof_join(token, end))
		appendStringInfoString(&self->out, "ASOF ");
	appendStringInfo(&self->out, needs_quotes(token) ? "\"%.*s\"" : "%.*s",
					 token->end - token->start, self->text + token->start);
	return token + 1;
}

/* Copy a span with its spacing, and with our own syntax in place of markers. */
void
respell(Respelling *self, Span span)
{
	check_stack_depth();
	for (const Token *token = span.first; token < span.end;)
	{
		CHECK_FOR_INTERRUPTS();
		if (token > span.first)
			appendBinaryStringInfo(&self->out, self->text + token[-1].end,
								   token->start - token[-1].end);
		token = respell_next(self, token, span.end);
	}
}

/* ruleutils.c makes the alias unique, so that respell_next() can tell references to it. */
static void
name_input(const Query *query, const Node *item)
{
	RangeTblEntry *input = rt_fetch(IsA(item, JoinExpr) ? ((const JoinExpr *) item)->rtindex
														: ((const RangeTblRef *) item)->rtindex,
									query->rtable);

	input->alias = makeAlias("the input", input->alias != NULL ? input->alias->colnames : NIL);
}

/* Give the input of each window and pattern an alias that none of the query's own can lose to. */
static bool
name_inputs(Node *node, Query *query)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		query = (Query *) node;
		if (pattern_is_level(query) && list_length(query->jointree->fromlist) == 1)
			name_input(query, linitial(query->jointree->fromlist));
		return query_tree_walker(query, name_inputs, query, 0);
	}
	if (sources_is_window(query, node) && ((JoinExpr *) node)->alias != NULL)
	{
		JoinExpr *join = (JoinExpr *) node;
		const RangeTblEntry *input =
			rt_fetch(castNode(RangeTblRef, join->larg)->rtindex, query->rtable);

		/* The join was named for a relation that had no alias, and may have been renamed since. */
		if (input->alias == NULL && input->rtekind == RTE_RELATION)
			rt_fetch(join->rtindex, query->rtable)->alias->aliasname = get_rel_name(input->relid);
		name_input(query, join->larg);
	}
	return expression_tree_walker(node, name_inputs, query);
}

/* Have PostgreSQL write each marker as stream.name, whatever the session's settings are. */
static void
set_spelling(void)
{
	StringInfoData path;
	ListCell *cell;

	initStringInfo(&path);
	foreach(cell, fetch_search_path(false))
	{
		const char *schema = get_namespace_name(lfirst_oid(cell));

		if (schema != NULL && strcmp(schema, "stream") != 0)
			appendStringInfo(&path, "%s%s", path.len > 0 ? "," : "", quote_identifier(schema));
	}
	set_config_option("search_path", path.data, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
					  0, false);
	set_config_option("quote_all_identifiers", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
					  true, 0, false);
}

/* The query with its stream operator.  The caller has locked the relations that it names. */
char *
deparse_continuous_query(const ViewDef *view)
{
	const char *name = output_kind_names[view->output];
	Query *query = copyObject(view->query);
	int nesting = NewGUCNestLevel();
	Respelling self = {0};
	const char *text;
	Span all;

	name_inputs((Node *) query, NULL);
	set_spelling();

	/* The parenthesis gives each of the query's tokens one before it, for us to look at. */
	self.text = psprintf("(%s)", pg_get_querydef(query, true));
	all = span_inside(token_scan(self.text));
	initStringInfo(&self.out);
	respell(&self, all);
	AtEOXact_GUC(true, nesting);

	text = self.failed ? pnstrdup(self.text + all.first->start, all.end->start - all.first->start)
					   : self.out.data;
	return view->output == OUTPUT_TABLE
			   ? psprintf(" %s", text)
			   : psprintf(" %s(%s)", asc_toupper(name, strlen(name)), text);
}

/*
 * deparse_pattern.c
 *	  Spelling the markers of plan/pattern.h as MATCH_RECOGNIZE: the reverse of pattern.c.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "plan/pattern.h"
#include "syntax/respell.h"

#define NEW_LINE "\n      "

static bool
read_marker(const Token *token, const char *marker, MarkerCall *call)
{
	return respell_read_call(token, call) && strcmp(call->name, marker) == 0;
}

static bool
read_flag(Respelling *self, Span constant)
{
	self->failed |= !token_is(constant.first, "true") && !token_is(constant.first, "false");
	return token_is(constant.first, "true");
}

static int
read_offset(Respelling *self, Span constant)
{
	self->failed |= constant.first->kind != TOKEN_NUMBER;
	return atoi(constant.first->value);
}

/* The position of a constant among some names */
static int
read_choice(Respelling *self, Span constant, const char *const *names, int count)
{
	for (int i = 0; i < count; i++)
		if (strcmp(constant.first->value, names[i]) == 0)
			return i;
	self->failed = true;
	return 0;
}

/* Write what is read from the rows of a variable, which is a marker's first argument. */
static void
respell_of_variable(Respelling *self, const MarkerCall *call, Span value)
{
	self->scope.qualifier = respell_string(self, call->arguments[0]);
	self->scope.in_reference = true;
	respell(self, value);
	self->scope.in_reference = false;
}

static void
close_navigation(Respelling *self, int offset, int absent)
{
	if (offset != absent)
		appendStringInfo(&self->out, ", %d", offset);
	appendStringInfoChar(&self->out, ')');
}

static void
respell_navigation(Respelling *self, const MarkerCall *call)
{
	bool final = read_flag(self, call->arguments[1]);
	bool from_first = read_flag(self, call->arguments[2]);
	int inward = read_offset(self, call->arguments[3]);
	int back = read_offset(self, call->arguments[4]);
	Span value = call->arguments[5];
	MarkerCall inner;
	bool is_plain =
		(value.end - value.first == 3 && token_is(value.first + 1, ".")) ||
		(read_marker(value.first, MARKER_MATCH_CLASSIFIER, &inner) && inner.end == value.end);
	bool picks = final || from_first || inward > 0 || (back == 0 && !is_plain);

	if (back > 0)
		appendStringInfoString(&self->out, "PREV(");
	if (picks)
		appendStringInfo(&self->out, "%s%s(", final ? "FINAL " : "", from_first ? "FIRST" : "LAST");
	respell_of_variable(self, call, value);
	if (picks)
		close_navigation(self, inward, 0);
	if (back > 0)
		close_navigation(self, back, 1);
}

/* (SELECT aggregate(...) FILTER (WHERE tie [AND condition]) AS name FROM stream.match_rows(...)) */
static const Token *
respell_aggregate(Respelling *self, const Token *opening)
{
	Span query = span_inside(opening);
	const Token *from = respell_find(query, "from");
	const Token *filter = respell_find((Span){query.first + 1, from}, "filter");
	const char *variable;
	const Token *more;
	MarkerCall rows;

	if (from == query.end || filter == from || !token_is(filter + 1, "(") ||
		!read_marker(from + 1, MARKER_MATCH_ROWS, &rows))
		return NULL;
	if (read_flag(self, rows.arguments[1]))
		appendStringInfoString(&self->out, "FINAL ");
	variable = respell_string(self, rows.arguments[0]);
	if (variable != NULL && token_starts(query.first + 1, "count ( * )"))
		appendStringInfo(&self->out, "count(%s.*)", quote_identifier(variable));
	else
		respell_of_variable(self, &rows, (Span){query.first + 1, filter});

	more = respell_find(span_inside(filter + 1), "and");
	if (token_is(more, "and"))
	{
		appendStringInfoString(&self->out, " FILTER (WHERE ");
		respell_of_variable(self, &rows, (Span){more + 1, token_closing(filter + 1)});
		appendStringInfoChar(&self->out, ')');
	}
	return query.end + 1;
}

/* Whatever an expression of MEASURES or DEFINE takes from a match */
const Token *
respell_reference(Respelling *self, const Token *token)
{
	MarkerCall call;

	if (token_starts(token, "( select"))
		return respell_aggregate(self, token);
	if (read_marker(token, MARKER_MATCH_VALUE, &call))
		respell_navigation(self, &call);
	else if (read_marker(token, MARKER_MATCH_CLASSIFIER, &call))
		appendStringInfo(&self->out, "CLASSIFIER(%s)",
						 self->scope.qualifier != NULL ? quote_identifier(self->scope.qualifier)
													   : "");
	else if (read_marker(token, MARKER_MATCH_NUMBER, &call))
		appendStringInfoString(&self->out, "MATCH_NUMBER()");
	else
		return NULL;
	return call.end;
}

static void
respell_partition_key(Respelling *self, const MarkerCall *call)
{
	appendStringInfoString(&self->out, respell_column(self, call->arguments[0]));
}

static void
respell_order_key(Respelling *self, const MarkerCall *call)
{
	bool descending = read_flag(self, call->arguments[1]);
	bool nulls_first = read_flag(self, call->arguments[2]);

	appendStringInfo(&self->out, "%s%s", respell_column(self, call->arguments[0]),
					 descending ? " DESC" : "");
	if (nulls_first != descending)
		appendStringInfoString(&self->out, nulls_first ? " NULLS FIRST" : " NULLS LAST");
}

static void
respell_variable(Respelling *self, Span constant)
{
	self->failed |= constant.first->kind != TOKEN_STRING;
	appendStringInfoString(&self->out, quote_identifier(constant.first->value));
}

/* pattern.c has wrapped the condition in IS TRUE, and will again. */
static void
respell_definition(Respelling *self, const MarkerCall *call)
{
	Span condition = call->arguments[1];

	if (condition.end - condition.first > 2 && token_starts(condition.end - 2, "is true"))
		condition.end -= 2;
	if (token_is(condition.first, "(") && !token_is(condition.first + 1, "select") &&
		skip_list(condition.first) == condition.end)
		condition = span_inside(condition.first);
	respell_variable(self, call->arguments[0]);
	appendStringInfoString(&self->out, " AS ");
	respell(self, condition);
}

/* Write the calls of one marker among those of a WHERE, as a clause with commas. */
static void
respell_list(Respelling *self, Span markers, const char *marker, const char *keywords,
			 void (*respell_item)(Respelling *self, const MarkerCall *call))
{
	const char *separator = psprintf(NEW_LINE "%s ", keywords);
	MarkerCall call;

	for (const Token *token = markers.first; token < markers.end;
		 token = respell_find((Span){token, markers.end}, "and") + 1)
		if (read_marker(token, marker, &call))
		{
			appendStringInfoString(&self->out, separator);
			respell_item(self, &call);
			separator = ", ";
		}
}

/*
 * Write the targets that are not the input's columns.  Returns a list of all their names, if a
 * column of the input has been renamed and so would come out under another; or else "".
 */
static const char *
respell_measures(Respelling *self, Span targets)
{
	const char *separator = NEW_LINE "MEASURES ";
	bool renamed = false;
	StringInfoData names;

	initStringInfo(&names);
	for (Span target = {.end = targets.first - 1}; target.end < targets.end;)
	{
		const Token *as;

		target.first = target.end + 1;
		target.end = respell_find((Span){target.first, targets.end}, ",");
		as = respell_find(target, "as");
		appendStringInfo(&names, "%s%s", names.len == 0 ? "(" : ", ",
						 quote_identifier(target.end[-1].value));
		if (as - target.first == 3 && strcmp(target.first->value, self->scope.input) == 0)
		{
			renamed |= as < target.end;
			continue;
		}
		self->failed |= as == target.end;
		appendStringInfoString(&self->out, separator);
		respell(self, target);
		separator = ", ";
	}
	return renamed ? psprintf("%s)", names.data) : "";
}

static void
respell_rules(Respelling *self, const MarkerCall *call)
{
	static const char *const per_match[NUM_PER_MATCH] = {
		[PER_MATCH_ONE] = "ONE ROW PER MATCH",
		[PER_MATCH_ALL] = "ALL ROWS PER MATCH",
		[PER_MATCH_ALL_OMIT_EMPTY] = "ALL ROWS PER MATCH OMIT EMPTY MATCHES"};
	static const char *const skips[NUM_SKIPS] = {[SKIP_PAST_LAST] = "PAST LAST ROW",
												 [SKIP_TO_NEXT] = "TO NEXT ROW",
												 [SKIP_TO_FIRST] = "TO FIRST ",
												 [SKIP_TO_LAST] = "TO LAST "};
	Skip skip = read_choice(self, call->arguments[2], skip_names, NUM_SKIPS);

	appendStringInfo(
		&self->out, NEW_LINE "%s AFTER MATCH SKIP %s",
		per_match[read_choice(self, call->arguments[1], per_match_names, NUM_PER_MATCH)],
		skips[skip]);
	if (skip == SKIP_TO_FIRST || skip == SKIP_TO_LAST)
		respell_variable(self, call->arguments[3]);
	self->failed |= call->arguments[0].first->kind != TOKEN_STRING;
	appendStringInfo(&self->out, NEW_LINE "PATTERN (%s)", call->arguments[0].first->value);
	if (!token_is(call->arguments[4].first, "null"))
	{
		appendStringInfoString(&self->out, " WITHIN ");
		respell_duration(self, call->arguments[4]);
	}
}

/* Write "input alias [columns]" without the alias, where it needs none.  Returns the alias. */
static const Token *
respell_input(Respelling *self, Span input)
{
	const Token *name = input.first + token_is(input.first, "only");
	const Token *alias =
		token_is(name, "(") ? skip_list(name) : name + (token_is(name + 1, ".") ? 3 : 1);

	if (alias >= input.end || alias->kind != TOKEN_QUOTED || skip_list(alias + 1) != input.end)
	{
		self->failed = true;
		return name;
	}
	respell(self, (Span){input.first, alias});
	if (token_is(name, "(") || alias + 1 < input.end)
		appendStringInfoString(&self->out, " input");
	respell(self, (Span){alias + 1, input.end});
	return alias;
}

/* (SELECT targets FROM input WHERE markers) alias [columns] */
const Token *
respell_pattern(Respelling *self, const Token *token)
{
	Scope outer = self->scope;
	const Token *from;
	const Token *where;
	const Token *alias;
	const char *names;
	MarkerCall head;
	Span query;
	Span markers;

	if (!token_starts(token, "( select"))
		return NULL;
	query = span_inside(token);
	where = respell_find(query, "where");
	if (where == query.end || !read_marker(where + 1, MARKER_MATCH, &head) ||
		!token_is_name(query.end + 1))
		return NULL;
	from = respell_find((Span){query.first, where}, "from");
	markers = (Span){where + 1, query.end};

	alias = respell_input(self, (Span){from + 1, where});
	self->scope = (Scope){alias->value, .in_pattern = true};
	appendStringInfoString(&self->out, " MATCH_RECOGNIZE (");
	respell_list(self, markers, MARKER_MATCH_PARTITION, "PARTITION BY", respell_partition_key);
	respell_list(self, markers, MARKER_MATCH_ORDER, "ORDER BY", respell_order_key);
	names = respell_measures(self, (Span){query.first + 1, from});
	respell_rules(self, &head);
	respell_list(self, markers, MARKER_MATCH_DEFINE, "DEFINE", respell_definition);
	self->scope = outer;

	appendStringInfoString(&self->out, ") ");
	respell(self, (Span){query.end + 1, query.end + 2});
	appendStringInfoString(&self->out, token_is(query.end + 2, "(") ? "" : names);
	return query.end + 2;
}

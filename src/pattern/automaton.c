/*
 * automaton.c
 *	  Compiling a row pattern.
 *
 * This is Glushkov's construction with lists in place of sets, so that it keeps
 * the order of preference.  Building a term yields the positions that can take
 * its first row.  There, and in what follows each of its positions, ACCEPT
 * stands for leaving the term, until it is replaced by whatever comes next.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"

#include "pattern/automaton.h"

#define UNLIMITED (-1)

/* Terms that take no row, as A{0}, cost time but no position. */
#define MAX_EFFORT (100 * MAX_PATTERN_POSITIONS)

typedef enum TermKind
{
	TERM_VARIABLE,
	TERM_SEQUENCE,
	TERM_ALTERNATION,
	TERM_REPETITION
} TermKind;

typedef struct Term
{
	TermKind kind;
	int variable;
	List *parts;
	int least;
	int most;
	bool reluctant;
} Term;

typedef struct Compiler
{
	const char *text;
	const char *next;
	ParseState *pstate;
	const int *locations;
	Automaton *automaton;
	int effort;
	List *follow[MAX_PATTERN_POSITIONS];
} Compiler;

static Term *parse_alternation(Compiler *compiler);

static int
point_at(const Compiler *compiler, const char *place)
{
	return compiler->locations != NULL
			   ? parser_errposition(compiler->pstate, compiler->locations[place - compiler->text])
			   : 0;
}

static void
syntax_error(const Compiler *compiler)
{
	ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("syntax error in row pattern"),
			errhint("A pattern has variables, parentheses, | and the quantifiers *, +, ?, {n} and "
					"{n,m}, each of which ? makes reluctant."),
			point_at(compiler, compiler->next));
}

static void
refuse(const Compiler *compiler, const char *construct)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s is not supported in a row pattern", construct),
			errhint("Use variables, parentheses, | and quantifiers."),
			point_at(compiler, compiler->next));
}

static void
too_large(const Compiler *compiler)
{
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("row pattern is too large"),
			errdetail("With its counted repetitions written out, it may have %d terms.",
					  MAX_PATTERN_POSITIONS),
			errhint("Use + or *, and limit count() in DEFINE."),
			point_at(compiler, compiler->text));
}

static char
peek(Compiler *compiler)
{
	compiler->next += strspn(compiler->next, " ");
	return *compiler->next;
}

static bool
take(Compiler *compiler, char symbol)
{
	if (peek(compiler) != symbol)
		return false;
	compiler->next++;
	return true;
}

static Term *
make_term(TermKind kind, Term *part)
{
	Term *term = palloc0(sizeof(Term));

	term->kind = kind;
	term->parts = part != NULL ? list_make1(part) : NIL;
	return term;
}

/* The number of a variable, or -1 */
int
automaton_variable(const Automaton *automaton, const char *name)
{
	ListCell *cell;

	foreach(cell, automaton->names)
		if (strcmp(strVal(lfirst(cell)), name) == 0)
			return foreach_current_index(cell);
	return -1;
}

/* A name is spelled as quote_identifier spells it. */
static char *
parse_name(Compiler *compiler)
{
	StringInfoData name;

	initStringInfo(&name);
	if (take(compiler, '"'))
	{
		while (*compiler->next != '"' || *++compiler->next == '"')
		{
			if (*compiler->next == '\0')
				syntax_error(compiler);
			appendStringInfoChar(&name, *compiler->next++);
		}
	}
	else if (!isdigit((unsigned char) *compiler->next))
	{
		int length = (int) strspn(compiler->next, "abcdefghijklmnopqrstuvwxyz_0123456789");

		appendBinaryStringInfo(&name, compiler->next, length);
		compiler->next += length;
	}
	if (name.len == 0)
		syntax_error(compiler);
	return name.data;
}

static Term *
parse_primary(Compiler *compiler)
{
	Automaton *automaton = compiler->automaton;
	Term *term;
	char *name;

	if (peek(compiler) == '^' || peek(compiler) == '$')
		refuse(compiler, "an anchor");
	if (strncmp(compiler->next, "{-", 2) == 0)
		refuse(compiler, "exclusion");
	if (take(compiler, '('))
	{
		if (peek(compiler) == ')')
			refuse(compiler, "an empty group");
		term = parse_alternation(compiler);
		if (!take(compiler, ')'))
			syntax_error(compiler);
		return term;
	}

	name = parse_name(compiler);
	if (automaton_variable(automaton, name) < 0)
		automaton->names = lappend(automaton->names, makeString(name));
	if (list_length(automaton->names) > MAX_PATTERN_POSITIONS)
		too_large(compiler);
	term = make_term(TERM_VARIABLE, NULL);
	term->variable = automaton_variable(automaton, name);
	return term;
}

static int
parse_count(Compiler *compiler, int absent)
{
	int count = 0;

	if (!isdigit((unsigned char) peek(compiler)))
		return absent;
	while (isdigit((unsigned char) *compiler->next))
		if ((count = 10 * count + (*compiler->next++ - '0')) > MAX_PATTERN_POSITIONS)
			too_large(compiler);
	return count;
}

static void
parse_bounds(Compiler *compiler, Term *term)
{
	const char *opening = compiler->next - 1;

	if (peek(compiler) == '}')
		syntax_error(compiler);
	term->least = parse_count(compiler, 0);
	term->most = take(compiler, ',') ? parse_count(compiler, UNLIMITED) : term->least;
	if (!take(compiler, '}'))
		syntax_error(compiler);
	if (term->most != UNLIMITED && term->most < term->least)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("lower bound of a quantifier exceeds its upper bound"),
				errhint("Write the lesser number first."), point_at(compiler, opening));
}

static Term *
parse_factor(Compiler *compiler)
{
	Term *primary = parse_primary(compiler);
	char symbol = peek(compiler);
	Term *term;

	if (symbol == '\0' || strchr("*+?{", symbol) == NULL || strncmp(compiler->next, "{-", 2) == 0)
		return primary;
	compiler->next++;
	term = make_term(TERM_REPETITION, primary);
	term->least = symbol == '+';
	term->most = symbol == '?' ? 1 : UNLIMITED;
	if (symbol == '{')
		parse_bounds(compiler, term);
	term->reluctant = take(compiler, '?');
	return term;
}

static Term *
parse_alternation(Compiler *compiler)
{
	Term *alternation = make_term(TERM_ALTERNATION, NULL);

	check_stack_depth();
	do
	{
		Term *sequence = make_term(TERM_SEQUENCE, parse_factor(compiler));

		while (peek(compiler) != '\0' && peek(compiler) != '|' && peek(compiler) != ')')
			sequence->parts = lappend(sequence->parts, parse_factor(compiler));
		alternation->parts = lappend(alternation->parts, sequence);
	} while (take(compiler, '|'));
	return alternation;
}

/* Replace ACCEPT by other choices, and drop repeats.  The first list is used up. */
static List *
substitute(List *choices, const List *next)
{
	bool listed[MAX_PATTERN_POSITIONS + 1] = {0};
	List *result = NIL;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	foreach(cell, choices)
	{
		bool leaves = lfirst_int(cell) == ACCEPT;

		for (int i = 0; i < (leaves ? list_length(next) : 1); i++)
		{
			int position = leaves ? list_nth_int(next, i) : lfirst_int(cell);

			if (!listed[position - ACCEPT])
				result = lappend_int(result, position);
			listed[position - ACCEPT] = true;
		}
	}
	list_free(choices);
	return result;
}

/* Have the positions from one on lead to other choices, where they would leave. */
static void
lead_to(Compiler *compiler, int first, const List *next)
{
	for (int position = first; position < compiler->automaton->npositions; position++)
		compiler->follow[position] = substitute(compiler->follow[position], next);
}

static List *build(Compiler *compiler, const Term *term);

static List *
build_before(Compiler *compiler, const Term *term, const List *next)
{
	int first = compiler->automaton->npositions;
	List *entry = build(compiler, term);

	lead_to(compiler, first, next);
	return substitute(entry, next);
}

/* Beyond the lower bound, a round that takes no row is the last. */
static List *
build_repetition(Compiler *compiler, const Term *term)
{
	List *leave = list_make1_int(ACCEPT);
	List *rest = leave;

	for (int i = term->most == UNLIMITED ? 1 : term->most - term->least; i > 0; i--)
	{
		int first = compiler->automaton->npositions;
		List *entry = build(compiler, linitial(term->parts));

		entry = substitute(term->reluctant ? lcons_int(ACCEPT, entry) : lappend_int(entry, ACCEPT),
						   leave);
		lead_to(compiler, first, term->most == UNLIMITED ? entry : rest);
		rest = entry;
	}
	for (int i = 0; i < term->least; i++)
		rest = build_before(compiler, linitial(term->parts), rest);
	return rest;
}

static List *
build(Compiler *compiler, const Term *term)
{
	Automaton *automaton = compiler->automaton;
	List *entry = NIL;

	check_stack_depth();
	if (++compiler->effort > MAX_EFFORT)
		too_large(compiler);
	switch (term->kind)
	{
		case TERM_VARIABLE:
			if (automaton->npositions == MAX_PATTERN_POSITIONS)
				too_large(compiler);
			automaton->variables[automaton->npositions] = term->variable;
			compiler->follow[automaton->npositions] = list_make1_int(ACCEPT);
			return list_make1_int(automaton->npositions++);
		case TERM_SEQUENCE:
			entry = build(compiler, llast(term->parts));
			for (int i = list_length(term->parts) - 2; i >= 0; i--)
				entry = build_before(compiler, list_nth(term->parts, i), entry);
			break;
		case TERM_ALTERNATION:
			for (int i = 0; i < list_length(term->parts); i++)
				entry = list_concat(entry, build(compiler, list_nth(term->parts, i)));
			break;
		case TERM_REPETITION:
			return build_repetition(compiler, term);
	}
	return entry;
}

static Choices
finish_choices(List *list)
{
	Choices choices = {.positions = palloc(list_length(list) * sizeof(int))};

	while (choices.count < list_length(list) && list_nth_int(list, choices.count) != ACCEPT)
	{
		choices.positions[choices.count] = list_nth_int(list, choices.count);
		choices.count++;
	}
	choices.accepts = choices.count < list_length(list);
	list_free(list);
	return choices;
}

Automaton *
automaton_compile(const char *pattern, ParseState *pstate, const int *locations)
{
	Automaton *automaton = palloc0(sizeof(Automaton));
	Compiler compiler = {pattern, pattern, pstate, locations, automaton};
	const Term *term;

	if (peek(&compiler) == '\0')
		refuse(&compiler, "an empty group");
	term = parse_alternation(&compiler);
	if (peek(&compiler) != '\0')
		syntax_error(&compiler);

	automaton->variables = palloc(MAX_PATTERN_POSITIONS * sizeof(int));
	automaton->start = finish_choices(build(&compiler, term));
	automaton->follow = palloc(automaton->npositions * sizeof(Choices));
	for (int position = 0; position < automaton->npositions; position++)
		automaton->follow[position] = finish_choices(compiler.follow[position]);
	return automaton;
}

/*
 * automaton.h
 *	  A row pattern, compiled.
 *
 * There is a position for each mention of a variable, once counted repetitions
 * are written out, and no move that does not take a row.
 */
#ifndef STREAM_PATTERN_AUTOMATON_H
#define STREAM_PATTERN_AUTOMATON_H

#include "parser/parse_node.h"

#define MAX_PATTERN_POSITIONS 1000

/* In place of a position: the pattern is complete. */
#define ACCEPT (-1)

/* In place of a variable: every row of the match */
#define ANY_VARIABLE (-1)

/* Where to go on, most preferred first.  Nothing is listed after ACCEPT. */
typedef struct Choices
{
	int count;
	int *positions;
	bool accepts;
} Choices;

typedef struct Automaton
{
	List *names; /* of the variables, as Strings */
	int npositions;
	int *variables;	 /* by position */
	Choices *follow; /* by position: after it has taken a row */
	Choices start;
} Automaton;

/* "locations", if given, has the place in the user's text of each byte and of the end. */
extern Automaton *automaton_compile(const char *pattern, ParseState *pstate, const int *locations);
extern int automaton_variable(const Automaton *automaton, const char *name);

#endif

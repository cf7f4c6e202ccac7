/*
 * respell.h
 *	  What deparse.c and deparse_pattern.c share: copying tokens, and reading calls of markers.
 */
#ifndef STREAM_SYNTAX_RESPELL_H
#define STREAM_SYNTAX_RESPELL_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "syntax/token.h"

/* The tokens from "first" up to "end" */
typedef struct Span
{
	const Token *first;
	const Token *end;
} Span;

#define MARKER_MAX_ARGUMENTS 6

/* stream.name(arguments) */
typedef struct MarkerCall
{
	const char *name;
	Span inside;						  /* the parentheses */
	Span arguments[MARKER_MAX_ARGUMENTS]; /* those that it lacks are empty */
	const Token *end;
} MarkerCall;

/* Within a window or a pattern: how references to its input are respelled */
typedef struct Scope
{
	const char *input;	   /* its alias */
	const char *qualifier; /* what is written in place of that; NULL for nothing */
	List *columns;		   /* Strings: names of the input's columns, */
	List *new_columns;	   /* and what is written in their place */
	bool in_pattern;
	bool in_reference; /* of a pattern: "qualifier" is its variable */
} Scope;

typedef struct Respelling
{
	const char *text;
	StringInfoData out;

	/* Markers that were written by hand may have no other spelling.  "out" is then discarded. */
	bool failed;

	Scope scope;
} Respelling;

/* deparse.c */
extern void respell(Respelling *self, Span span);
extern void respell_duration(Respelling *self, Span constant);
extern const char *respell_string(Respelling *self, Span constant);
extern const char *respell_column(Respelling *self, Span reference);
extern bool respell_read_call(const Token *token, MarkerCall *call);
extern const Token *respell_find(Span span, const char *word);

/* deparse_pattern.c.  Each returns the token after what it has respelled, or NULL if nothing. */
extern const Token *respell_pattern(Respelling *self, const Token *token);
extern const Token *respell_reference(Respelling *self, const Token *token);

static inline Span
span_inside(const Token *opening)
{
	return (Span){opening + 1, token_closing(opening)};
}

/* Skip a parenthesized list, if one comes next. */
static inline const Token *
skip_list(const Token *token)
{
	return token_is(token, "(") ? token_closing(token) + 1 : token;
}

#endif

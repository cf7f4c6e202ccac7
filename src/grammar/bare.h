/*
 * bare.h
 *	  Our statements, typed outside a cql block.
 *
 * In a parse tree such a statement is a DoStmt with two options.  The first is
 * its text, and has its location.  The second names the language and has no
 * location, which tells it from a DO that the user typed.
 */
#ifndef STREAM_GRAMMAR_BARE_H
#define STREAM_GRAMMAR_BARE_H

#include "nodes/parsenodes.h"
#include "parser/parser.h"
#include "tcop/cmdtag.h"

#define BARE_LANGUAGE "cql"

typedef struct BareStatement
{
	int start;	/* byte offset of its first word */
	int length; /* up to its semicolon, or the end of the text */
	CommandTag tag;
} BareStatement;

/* find.c: the BareStatements in a text, in order */
extern List *bare_find(const char *text);

/* parse.c: raw_parser, for a text that may have some */
extern List *bare_parse(const char *text);

/* run.c */
extern void bare_run_init(void);

#endif

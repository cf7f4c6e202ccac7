/*
 * pattern.h
 *	  Lowering MATCH_RECOGNIZE.
 */
#ifndef STREAM_SYNTAX_PATTERN_H
#define STREAM_SYNTAX_PATTERN_H

#include "plan/pattern.h"
#include "syntax/clause.h"

/* A clause that has been taken out of the text */
typedef struct LoweredPattern
{
	int location;
	char *tag; /* the alias that its input has in the lowered text */
	Alias *input_alias;
	Alias *alias;
	const Automaton *automaton;
	bool all_rows;
	List *partition; /* ColumnRefs */
	List *order;
	List *measures; /* ResTargets */
	List *markers;
	List *running; /* the locations of the calls that follow RUNNING */
	List *final;
	bool attached;
} LoweredPattern;

/* pattern.c */
extern const Token *pattern_lower(Statement *statement, const Token *keyword, List **patterns);

/* pattern_attach.c */
extern void pattern_attach(const Statement *statement, List *patterns, Node *query);

/* pattern_expr.c */
extern Node *pattern_lower_expression(const Statement *statement, const LoweredPattern *pattern,
									  Node *expression, bool is_condition);

#endif

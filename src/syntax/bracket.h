/*
 * bracket.h
 *	  Parsing a window and SAMPLE, into calls of their markers.
 */
#ifndef STREAM_SYNTAX_BRACKET_H
#define STREAM_SYNTAX_BRACKET_H

#include "syntax/statement.h"

typedef struct Bracket
{
	List *markers;	 /* the window's, and then those that modify it */
	bool has_bounds; /* the window adds window_start and window_end */
	int location;
} Bracket;

extern FuncCall *bracket_find_marker(const Bracket *bracket, const char *marker);

/* Both add markers to the Bracket, and return the last token that they have used. */
extern const Token *bracket_parse(Statement *statement, const Token *opening, Bracket *bracket);
extern const Token *bracket_parse_sample(Statement *statement, const Token *sample,
										 Bracket *bracket);

#endif

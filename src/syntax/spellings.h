/*
 * spellings.h
 *	  What users of other systems type, and what to write instead.
 */
#ifndef STREAM_SYNTAX_SPELLINGS_H
#define STREAM_SYNTAX_SPELLINGS_H

typedef struct Spelling
{
	int sqlerrcode; /* of the error that it causes */

	/*
	 * Words and symbols in lower case, with a space between them.  "^" marks the one that the error
	 * points at, "|" separates alternatives, and "*" is any word.
	 */
	const char *pattern;
	const char *hint;
} Spelling;

/* The first match is taken.  An entry without a pattern ends each array. */
extern const Spelling spellings_in_statements[];
extern const Spelling spellings_of_parameters[];

extern const char spelling_window_hint[];

#endif

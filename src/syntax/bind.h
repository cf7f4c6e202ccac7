/*
 * bind.h
 *	  The parts of a window's spelling that depend on the relation that it follows.
 */
#ifndef STREAM_SYNTAX_BIND_H
#define STREAM_SYNTAX_BIND_H

#include "syntax/bracket.h"

extern List *bind_column_names(const Alias *alias, TupleDesc columns);
extern void bind_window(const Statement *statement, const Bracket *bracket, RangeVar *relation);

#endif

/*
 * deparse.h
 *	  Spelling a stored continuous query as its author would.
 */
#ifndef STREAM_SYNTAX_DEPARSE_H
#define STREAM_SYNTAX_DEPARSE_H

#include "catalog/viewdef.h"

extern char *deparse_continuous_query(const ViewDef *view);

#endif

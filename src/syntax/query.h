/*
 * query.h
 *	  Lowering a continuous query: its stream operator, its windows and its ASOF joins.
 */
#ifndef STREAM_SYNTAX_QUERY_H
#define STREAM_SYNTAX_QUERY_H

#include "catalog/viewdef.h"
#include "syntax/statement.h"

typedef struct LoweredQuery
{
	OutputKind output;
	List *windows;
	List *asof_joins; /* the locations of their JOIN keywords */
	List *patterns;
} LoweredQuery;

extern LoweredQuery query_lower(Statement *statement, const Token *query);
extern void query_attach(const Statement *statement, const LoweredQuery *lowered, Node *query);

#endif

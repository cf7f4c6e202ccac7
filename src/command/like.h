/*
 * like.h
 *	  LIKE in CREATE STREAM.
 */
#ifndef STREAM_COMMAND_LIKE_H
#define STREAM_COMMAND_LIKE_H

#include "syntax/statement.h"

extern List *like_expand(const Statement *statement, CreateStmt *create);
extern void like_finish(const Statement *statement, const CreateStmt *create, Oid relid,
						List *commands);

#endif

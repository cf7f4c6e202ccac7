/*
 * stream_key.h
 *	  Giving a stream its PRIMARY KEY or UNIQUE constraint.
 */
#ifndef STREAM_COMMAND_STREAM_KEY_H
#define STREAM_COMMAND_STREAM_KEY_H

#include "syntax/statement.h"

extern bool stream_key_is_key(const Node *element);
extern List *stream_key_extract(List **elements);
extern void stream_key_add(const Statement *statement, Oid relid, List *keys);
extern void stream_key_check_options(const Statement *statement, Oid relid, List *options);

#endif

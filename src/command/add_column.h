/*
 * add_column.h
 *	  ALTER STREAM ... ADD COLUMN.
 */
#ifndef STREAM_COMMAND_ADD_COLUMN_H
#define STREAM_COMMAND_ADD_COLUMN_H

#include "storage/registry.h"
#include "syntax/statement.h"

extern void add_column_to_stream(const Statement *statement, const Registration *entry,
								 AlterTableCmd *change);

#endif

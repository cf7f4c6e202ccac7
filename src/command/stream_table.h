/*
 * stream_table.h
 *	  Making the foreign table of a stream, whether derived or not.
 */
#ifndef STREAM_COMMAND_STREAM_TABLE_H
#define STREAM_COMMAND_STREAM_TABLE_H

#include "syntax/statement.h"

extern void stream_table_check_constraint(const Statement *statement, const Constraint *constraint);
extern void stream_table_prepare_column(const Statement *statement, ColumnDef *column, int id);
extern DefElem *stream_table_zone_option(const char *zone);
extern const char *stream_table_time_name(DefElem *option);
extern Oid stream_table_create(const Statement *statement, const CreateStmt *table);

#endif

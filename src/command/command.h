/*
 * command.h
 *	  The entry points of our statements, which block.c chooses among.
 *
 * add_column.c and replace_view.c carry out parts of ALTER and of CREATE OR REPLACE.  What
 * several statements need is in execute.c, target.c, stream_table.c, view_table.c and
 * view_query.c, which call no statement.
 */
#ifndef STREAM_COMMAND_COMMAND_H
#define STREAM_COMMAND_COMMAND_H

#include "syntax/statement.h"

/* create_stream.c */
extern void command_create_stream(Statement *statement);

/* create_view.c */
extern void command_create_view(Statement *statement, bool as_stream);
extern const struct ViewPlan *command_plan_view(Statement *statement, bool as_stream);

/* alter.c */
extern void command_alter(Statement *statement, bool view);

/* drop.c */
extern void command_drop(Statement *statement, bool views);

/* trigger.c */
extern void command_create_trigger(Statement *statement);
extern void command_alter_trigger(Statement *statement);
extern void command_drop_trigger(Statement *statement);

#endif

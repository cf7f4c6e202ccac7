/*
 * execute.h
 *	  Running the SQL commands that carry out a statement.
 */
#ifndef STREAM_COMMAND_EXECUTE_H
#define STREAM_COMMAND_EXECUTE_H

#include "syntax/statement.h"

extern void execute_utility(const Statement *statement, Node *utility);
extern void execute_own_command(const Statement *statement, Node *utility);
extern void execute_ordinary(Statement *statement);
extern void execute_change(const Statement *statement, Oid relid, AlterTableCmd *change);
extern void execute_alter_table(const Statement *statement, Oid relid, AlterTableType type,
								char *name, Node *detail);

#endif

/*
 * protect.h
 *	  Refusing the ordinary commands that would break a stream or a view.
 */
#ifndef STREAM_DDL_PROTECT_H
#define STREAM_DDL_PROTECT_H

#include "access/attnum.h"
#include "nodes/nodes.h"

/* The command that one of our statements is running; the checks here let it through. */
extern const Node *ddl_own_command;

typedef struct ColumnLoss ColumnLoss;

extern ColumnLoss *ddl_note_column_loss(Oid relid, AttrNumber attnum);
extern void ddl_check_column_loss(const ColumnLoss *loss);
extern void ddl_check_command(const Node *command);
extern void ddl_follow_command(const Node *command);

#endif

/*
 * ddl.h
 *	  Keeping ordinary SQL commands from harming streams and views.
 */
#ifndef STREAM_DDL_H
#define STREAM_DDL_H

#include "nodes/parsenodes.h"

extern void ddl_init(void);

/* protect.c */
extern void ddl_check_command(const Node *command);
extern void ddl_follow_command(const Node *command);
typedef struct ColumnLoss ColumnLoss;

extern ColumnLoss *ddl_note_column_loss(Oid relid, AttrNumber attnum);
extern void ddl_check_column_loss(const ColumnLoss *loss);

#endif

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
extern void ddl_check_column_drop(Oid relid, AttrNumber attnum);

#endif

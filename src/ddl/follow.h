/*
 * follow.h
 *	  Keeping the capture of a table whole through ordinary commands on it.
 */
#ifndef STREAM_DDL_FOLLOW_H
#define STREAM_DDL_FOLLOW_H

#include "access/attnum.h"
#include "nodes/pg_list.h"

extern void ddl_before_member_drop(Oid class, Oid object, List **done);
extern void ddl_follow_rename(Oid relid, AttrNumber attnum);
extern void ddl_follow_tables(const Node *command);

#endif

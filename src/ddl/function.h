/*
 * function.h
 *	  Following changes to the functions and aggregates that views call.
 */
#ifndef STREAM_DDL_FUNCTION_H
#define STREAM_DDL_FUNCTION_H

#include "nodes/pg_list.h"

extern void function_note_change(Oid function, List **changes);
extern void function_follow_changes(List *changes);
extern void function_lock_called(Oid definition);

#endif

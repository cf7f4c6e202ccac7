/*
 * inputs.h
 *	  Which sources each view reads, and which columns of the tables among them.
 */
#ifndef STREAM_STORAGE_INPUTS_H
#define STREAM_STORAGE_INPUTS_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

typedef struct Input
{
	int64 view;
	int64 source;
	int column_id; /* its name in the source's log; 0 for the source itself */
	NameData column_name;
} Input;

extern void inputs_add(int64 view, int64 source, int column_id, const char *column_name);
extern void inputs_remove(int64 view);
extern void inputs_begin_table(int64 source);
extern int inputs_new_column_id(int64 source);
extern void inputs_rename(int64 source, const char *old_name, const char *new_name);
extern List *inputs_of_view(int64 view, Snapshot snapshot);
extern List *inputs_of_source(int64 source);
extern const Input *inputs_find(List *inputs, int64 source, const char *column_name);

#endif

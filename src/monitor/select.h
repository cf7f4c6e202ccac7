/*
 * select.h
 *	  Reading the status views from C, with the current user's rights.
 */
#ifndef STREAM_MONITOR_SELECT_H
#define STREAM_MONITOR_SELECT_H

#include "nodes/pg_list.h"

#define SELECT_MAX_COLUMNS 8

typedef struct SelectedRow
{
	Datum values[SELECT_MAX_COLUMNS];
	bool nulls[SELECT_MAX_COLUMNS];
} SelectedRow;

extern List *select_rows(const char *query);
extern bool select_has_connectors(void);

#endif

/*
 * matview.h
 *	  Advice for those who take materialized views and continuous ones for each other.
 */
#ifndef STREAM_DDL_MATVIEW_H
#define STREAM_DDL_MATVIEW_H

#include "nodes/parsenodes.h"

extern void matview_check_refresh(const RefreshMatViewStmt *refresh);
extern void matview_check_create(const CreateTableAsStmt *create);

#endif

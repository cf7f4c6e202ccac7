/*
 * widening.h
 *	  Changing a column's type to one that holds all of its values as they are.
 */
#ifndef STREAM_COMMAND_WIDENING_H
#define STREAM_COMMAND_WIDENING_H

#include "nodes/parsenodes.h"

#define WIDENINGS "smallint or int to bigint, a longer varchar or numeric, or varchar to text"

typedef struct ColumnType
{
	Oid type;
	int32 typmod;
	Oid collation;
} ColumnType;

extern ColumnType widening_type_of(Oid relid, AttrNumber attnum);
extern bool widening_is_allowed(ColumnType from, ColumnType to);
extern bool widening_is_command(const AlterTableCmd *change, ColumnType from);

#endif

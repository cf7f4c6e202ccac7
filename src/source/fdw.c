/*
 * fdw.c
 *	  The foreign data wrapper that makes a relation a stream.
 */
#include "postgres.h"

#include "source/source.h"

PG_FUNCTION_INFO_V1(source_fdw_handler);

Datum
source_fdw_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routines = makeNode(FdwRoutine);

	source_insert_routines(routines);
	source_select_routines(routines);
	PG_RETURN_POINTER(routines);
}

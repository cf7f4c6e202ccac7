/*
 * overlay_scan.c
 *	  Showing the executor a table as it was.
 */
#include "postgres.h"

#include "fmgr.h"

PG_FUNCTION_INFO_V1(overlay_was_there);

/* stream.was_there() */
Datum
overlay_was_there(PG_FUNCTION_ARGS)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("stream.was_there() is only for the lookups of continuous views"));
}

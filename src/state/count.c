/*
 * count.c
 *	  Counts of rows, which must never fall below zero.
 */
#include "postgres.h"

#include "state/count.h"

/*
 * Fail the view, because a row is leaving that never came.  "holder" names what lacks the
 * row, such as "a join".  Neither attempt_rows() nor error_may_pass() accepts this SQLSTATE,
 * so the row is not rejected and the step is not tried again.
 */
void
count_underflow(const char *holder)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("the view's state does not match its sources: a row left %s that never had it",
				   holder),
			errhint("A table may have changed while its capture triggers did not fire, or a "
					"function may have changed its result for a row. Run ALTER CONTINUOUS VIEW "
					"... RESUME to read the tables again. If the view fails again, drop it and "
					"create it again."));
}

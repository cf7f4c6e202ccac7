/*
 * problems.c
 *	  Reading and writing stream_catalog.problem.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "storage/problems.h"
#include "storage/tables.h"

/* A view's Problems, in order of kind */
List *
problems_of_view(int64 view, Snapshot snapshot)
{
	List *problems = NIL;
	TableScan scan;

	tables_scan_begin(&scan, TABLE_PROBLEM, snapshot);
	tables_scan_seek(&scan, 1, &view, BTEqualStrategyNumber, ForwardScanDirection);
	while (tables_scan_next(&scan))
	{
		Problem *problem = palloc(sizeof(Problem));

		*problem = (Problem){(ProblemKind) tables_scan_int(&scan, PROBLEM_KIND),
							 tables_scan_int(&scan, PROBLEM_SINCE),
							 TextDatumGetCString(scan.values[PROBLEM_DETAIL])};
		problems = lappend(problems, problem);
	}
	tables_scan_end(&scan);
	return problems;
}

/* If the view already has a problem of this kind, that keeps its time and gets the new detail. */
void
problem_record(int64 view, ProblemKind kind, const char *detail)
{
	TimestampTz since = GetCurrentTimestamp();
	ListCell *cell;

	foreach(cell, problems_of_view(view, SnapshotSelf))
	{
		const Problem *known = lfirst(cell);

		if (known->kind != kind)
			continue;
		if (strcmp(known->detail, detail) == 0)
			return;
		since = known->since;
		problem_clear(view, kind);
	}
	tables_insert(TABLE_PROBLEM,
				  (Datum[]){Int64GetDatum(view), Int64GetDatum(kind), TimestampTzGetDatum(since),
							CStringGetTextDatum(detail)},
				  (bool[PROBLEM_COLUMNS]){0});
}

/* If the view has no such problem, this costs one probe of an index and writes nothing. */
void
problem_clear(int64 view, ProblemKind kind)
{
	tables_delete(TABLE_PROBLEM, 2, (int64[]){view, kind}, BTEqualStrategyNumber);
}

void
problems_clear_lasting(int64 view)
{
	tables_delete(TABLE_PROBLEM, 2, (int64[]){view, PROBLEM_FIRST_PASSING}, BTLessStrategyNumber);
}

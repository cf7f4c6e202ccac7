"""Shared groups that do not fit in memory spill into the store of one of their views."""

import pytest

from support import TINY_CACHE, cql, rows, sync


@pytest.mark.parametrize("state_memory", [TINY_CACHE])
def test_the_view_that_lent_its_store_goes_on(db):
    cql(db, "CREATE STREAM s (ts timestamptz, k int) WITH (event_time = ts)")
    for n in range(2):
        cql(db, f"""CREATE CONTINUOUS VIEW v{n} AS SELECT k, count(*) FROM s [RANGE 1 DAY]
                    GROUP BY k HAVING count(*) > {n + 2}""")
    for second in range(2):
        db.execute("SELECT stream.advance('s', to_timestamp(%s))", [second])
        sync(db)
    for second in range(2, 6):
        db.execute("INSERT INTO s SELECT to_timestamp(%s), generate_series(1, 2000)", [second])
        sync(db)
    assert rows(db, "SELECT status, last_error FROM stream.views") == [("running", None)] * 2
    assert rows(db, "SELECT count(*) FROM v0 JOIN v1 USING (k, count)") == [(2000,)]

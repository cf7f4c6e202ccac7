"""An event that is deleted while it waits for a looked-up row does not enter when the row comes."""

import pytest

from support import cql, rows, sync


@pytest.mark.parametrize("reader", [
    "STREAM billed WITH (lookup_wait = '1 hour') AS SELECT id FROM sales JOIN prices USING (item)",
    "CONTINUOUS VIEW billed WITH (lookup_wait = '1 hour') AS"
    " SELECT id FROM sales [TUMBLE 1 DAY] JOIN prices USING (item) GROUP BY window_start, id"])
def test_a_deleted_event_is_not_woken(db, reader):
    db.execute("CREATE TABLE prices (item text PRIMARY KEY)")
    cql(db, f"CREATE STREAM sales (id int, item text); CREATE {reader}")
    db.execute("INSERT INTO sales VALUES (1, 'ink'), (2, 'ink')")
    sync(db)
    with db.transaction():
        db.execute("DELETE FROM sales WHERE id = 1")
        db.execute("INSERT INTO prices VALUES ('ink')")
    sync(db)
    assert rows(db, "SELECT id FROM billed") == [(2,)]

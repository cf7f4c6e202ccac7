"""A rebuild never drops unasked the events that wait for a looked-up row."""

import psycopg
import pytest

from support import cql, rows, sync

VIEW = """CONTINUOUS VIEW billed WITH (lookup_wait = '1 hour') AS
          SELECT ISTREAM(id) FROM sales JOIN prices USING (item)"""


@pytest.mark.parametrize("options", ["", "WITH (event_time = ts)"])
def test_an_appending_lookup_is_replaced_only_once_no_event_waits(db, options):
    db.execute("CREATE TABLE prices (item text PRIMARY KEY)")
    cql(db, f"""CREATE STREAM sales (id int, item text, ts timestamptz DEFAULT now()) {options};
                CREATE {VIEW}""")
    db.execute("INSERT INTO sales VALUES (1, 'ink')")
    sync(db)
    for statement in (f"CREATE OR REPLACE {VIEW} WHERE id > 0",
                      "ALTER CONTINUOUS VIEW billed REFRESH"):
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="waiting for a row"):
            cql(db, statement)

    db.execute("INSERT INTO prices VALUES ('ink')")
    sync(db)
    cql(db, f"CREATE OR REPLACE {VIEW} WHERE id > 0")
    db.execute("INSERT INTO sales VALUES (2, 'ink')")
    sync(db)
    assert rows(db, "SELECT id FROM billed ORDER BY id") == [(1,), (2,)]

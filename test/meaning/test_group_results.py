"""A group takes back the row that it emitted, even if computing that again would give another."""

import pytest

from support import cql, reload_views, rows, status_of, sync


@pytest.mark.parametrize("aggregate, change", [
    ("labelled(n)", "UPDATE label SET name = 'new'"),
    ("jsonb_agg(p)::text", "ALTER TYPE pair RENAME ATTRIBUTE a TO renamed"),
])
def test_a_large_result_is_taken_back_as_it_was(db, aggregate, change):
    db.execute("""
        CREATE TYPE pair AS (a int, b int);
        CREATE TABLE label AS SELECT 'old' AS name;
        CREATE FUNCTION finish(int) RETURNS text STABLE RETURN (SELECT repeat(name, 300) || $1
                                                                FROM label);
        CREATE AGGREGATE labelled(int) (sfunc = int4pl, stype = int, finalfunc = finish)""")
    cql(db, f"""CREATE STREAM s (n int, p pair);
                CREATE CONTINUOUS VIEW v AS SELECT CHANGES({aggregate} AS result) FROM s""")
    for statement in "SELECT", change:
        db.execute(statement)
        db.execute("INSERT INTO s SELECT n, (n, n)::pair FROM generate_series(1, 50) n")
        sync(db)
        reload_views(db)
        sync(db)
    assert status_of(db, "v") == ("running", None)
    added, removed, _ = rows(db, "SELECT result FROM v ORDER BY stream_seq")
    assert removed == added

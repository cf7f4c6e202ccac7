"""What a view keeps: the effects of expired and detached rows, and a last good result."""

import psycopg
import pytest

from support import connect, cql, create_database, reload_views, rows, sync, value
from support.dumps import copy_plain, new_target

ROLLUP = """
    CREATE STREAM clicks (ts timestamptz, page text) WITH (event_time = ts);
    CREATE CONTINUOUS VIEW minutes WITH (retention = '1 hour') AS
        SELECT window_start, page, count(*) AS n FROM clicks [TUMBLE 1 MINUTE] GROUP BY 1, 2;
    CREATE CONTINUOUS VIEW pages AS SELECT page, sum(n), max(n) FROM minutes GROUP BY 1;"""


def click(db, time, *pages):
    db.execute("INSERT INTO clicks SELECT %s, unnest(%s::text[])",
               [f"2026-01-01 {time}+00", list(pages)])
    sync(db)


def unhealthy(db):
    return [name for name, in rows(db, "SELECT name::text FROM stream.health ORDER BY 1")]


def test_a_rollup_outlives_its_rows(new_cluster, tmp_path):
    source = new_cluster({"fsync": "off"})
    db = create_database(source, "app")
    cql(db, ROLLUP + """
        CREATE TABLE titles (page text, title text); INSERT INTO titles VALUES ('a', 'A');
        CREATE CONTINUOUS VIEW live WITH (on_expire = 'remove') AS SELECT sum(n) FROM minutes;
        CREATE CONTINUOUS VIEW shown AS SELECT n FROM minutes;
        CREATE CONTINUOUS VIEW archive WITH (on_expire = 'keep') AS
            SELECT title, n FROM minutes LEFT JOIN titles USING (page)""")
    click(db, "10:00", "a", "a", None)
    click(db, "15:00", "a")
    target = new_target(new_cluster)
    copy_plain(source, target, tmp_path)
    db.execute("VACUUM FULL")

    for each in db, connect(target, "app"):
        with each:
            click(each, "15:00", "a", "a")
            each.execute("UPDATE titles SET title = 'B'")
            reload_views(each)
            click(each, "20:00", "a")
            assert rows(each, "TABLE pages ORDER BY 1") == [("a", 6, 3), (None, 1, 1)]
            assert rows(each, "TABLE live UNION ALL TABLE shown") == [(1,), (1,)]
            assert rows(each, "TABLE archive ORDER BY 1, 2") == [
                ("B", 1), ("B", 2), ("B", 3), (None, 1)]


@pytest.mark.parametrize("statement", [
    "ALTER CONTINUOUS VIEW pages REFRESH",
    """CREATE OR REPLACE CONTINUOUS VIEW pages AS
           SELECT page, sum(n), max(n), count(*) FROM minutes GROUP BY 1"""],
    ids=["refresh", "add"])
def test_kept_rows_are_history(db, statement):
    cql(db, ROLLUP)
    click(db, "10:00", "a")
    cql(db, "ALTER CONTINUOUS VIEW pages REFRESH")
    click(db, "15:00", "a")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="lose history"):
        cql(db, statement)
    cql(db, "ALTER CONTINUOUS VIEW pages SET (notify = 'pages')")
    click(db, "15:00", "a")
    assert value(db, "SELECT sum FROM pages") == 3
    cql(db, "ALTER CONTINUOUS VIEW pages REFRESH FORCE")
    sync(db)
    assert value(db, "SELECT sum FROM pages") == 2
    cql(db, statement)


def test_rebuilding_the_source_counts_no_row_twice(db):
    cql(db, ROLLUP)
    click(db, "10:00", "a", "old")
    click(db, "15:00", "a", "new")
    for statement in ("DELETE FROM clicks WHERE page = 'new'",
                      "ALTER CONTINUOUS VIEW minutes REFRESH",
                      """CREATE OR REPLACE CONTINUOUS VIEW minutes WITH (retention = '1 hour') AS
                             SELECT window_start, page, count(*) AS n FROM clicks [TUMBLE 1 MINUTE]
                             WHERE page <> '' GROUP BY 1, 2"""):
        cql(db, statement)
        sync(db)
        assert rows(db, "SELECT page, sum FROM pages ORDER BY 1") == [("a", 2), ("old", 1)]
    assert unhealthy(db) == []
    db.execute("DELETE FROM clicks WHERE page = 'old'")
    sync(db)
    assert unhealthy(db) == ["pages"]


def test_on_detach(db):
    cql(db, """
        CREATE TABLE sales (day int, amount int) PARTITION BY LIST (day);
        CREATE TABLE day1 PARTITION OF sales FOR VALUES IN (1);
        CREATE TABLE day2 PARTITION OF sales FOR VALUES IN (2);
        CREATE TABLE others PARTITION OF sales DEFAULT;
        INSERT INTO sales VALUES (1, 1), (2, 2), (3, 4), (4, 8);
        CREATE CONTINUOUS VIEW present AS SELECT sum(amount) FROM sales;
        CREATE CONTINUOUS VIEW ever WITH (on_detach = 'keep') AS SELECT sum(amount) FROM sales""")
    db.execute("DROP TABLE day1; ALTER TABLE sales DETACH PARTITION day2")
    sync(db)
    db.execute("VACUUM FULL ever")
    db.execute("DELETE FROM sales WHERE day = 3")
    sync(db)
    assert rows(db, "TABLE present UNION ALL TABLE ever") == [(8,), (11,)]
    db.execute("TRUNCATE others")
    sync(db)
    assert rows(db, "TABLE present UNION ALL TABLE ever") == [(None,), (3,)]


def test_a_query_that_raises_keeps_its_result(db):
    cql(db, """
        CREATE TABLE t (v int); INSERT INTO t VALUES (5);
        CREATE CONTINUOUS VIEW ratios AS
            WITH RECURSIVE r (n) AS (SELECT 10 / v FROM t UNION SELECT n - 1 FROM r WHERE n > 1)
            SELECT * FROM r""")
    sync(db)
    assert not value(db, "SELECT incremental FROM stream.views")
    for statement in "INSERT INTO t VALUES (0)", "VACUUM FULL ratios", "INSERT INTO t VALUES (3)":
        db.execute(statement)
        sync(db)
        assert rows(db, "TABLE ratios ORDER BY 1") == [(1,), (2,)]
        assert rows(db, "SELECT FROM stream.health WHERE detail ~ 'division by zero'") != []
    db.execute("DELETE FROM t WHERE v = 0")
    sync(db)
    assert rows(db, "TABLE ratios ORDER BY 1") == [(1,), (2,), (3,)]
    assert rows(db, "SELECT FROM stream.health WHERE problem !~ 'events'") == []

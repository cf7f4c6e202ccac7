"""What a view costs, where its time goes, and what it is doing."""

import re
from datetime import timedelta

import pytest

from support import TINY_CACHE, connect, cql, rows, sync, value, wait_until

# Each call takes the same processor time, however loaded the machine is.
BURN = """CREATE FUNCTION burn(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
          $$ BEGIN FOR i IN 1..2000 LOOP n := n + 0; END LOOP; RETURN n; END $$"""


def status(db, view, column):
    return value(db, f"SELECT {column} FROM stream.views WHERE name = %s::regclass", [view])


def figures(db, view, name):
    """One figure of stream.explain, by the first word of each operator that has it."""
    lines = [line for line, in rows(db, "SELECT stream.explain(%s)", [view])]
    return {re.search(r"\w+", line)[0]: float(found[1]) for line in lines
            if (found := re.search(rf"\b{name}=([\d.]+)", line))}


def test_time_goes_to_the_view_and_the_operator_that_spend_it(db):
    db.execute(BURN)
    cql(db, """CREATE STREAM s (k int);
               CREATE CONTINUOUS VIEW cheap AS SELECT k % 7 AS k, count(*) FROM s GROUP BY 1;
               CREATE CONTINUOUS VIEW costly AS SELECT burn(k) % 7 AS k, count(*) FROM s GROUP BY 1
            """)
    db.execute("INSERT INTO s SELECT generate_series(1, 5000)")
    sync(db)
    total = status(db, "costly", "cpu_time")
    assert total > 3 * status(db, "cheap", "cpu_time") > timedelta(0)
    times = figures(db, "costly", "time")
    assert max(times, key=times.get) == "Project"
    assert total / 2 < timedelta(milliseconds=times["Project"] - 1) < total


def test_views_that_share_work_share_its_time(db):
    db.execute(BURN)
    cql(db, "CREATE STREAM s (ts timestamptz NOT NULL, k int) WITH (event_time = ts)")
    for view in "a", "b":
        cql(db, f"""CREATE CONTINUOUS VIEW {view} AS
                    SELECT k % 7 AS k, sum(burn(k)) FROM s [RANGE 1 HOUR] GROUP BY 1""")
    for second, count in (1, 1), (2, 1), (3, 1), (4, 3000):
        db.execute("INSERT INTO s SELECT to_timestamp(%s), generate_series(1, %s)", [second, count])
        sync(db)
    assert 0.5 < status(db, "a", "cpu_time") / status(db, "b", "cpu_time") < 2


def test_sleeping_costs_nothing(db):
    db.execute("""CREATE FUNCTION nap(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
                  $$ BEGIN PERFORM pg_sleep(0.6); RETURN n; END $$""")
    cql(db, "CREATE STREAM s (k int); CREATE CONTINUOUS VIEW v AS SELECT sum(nap(k)) FROM s")
    db.execute("INSERT INTO s VALUES (1)")
    sync(db)
    assert status(db, "v", "cpu_time") < timedelta(seconds=0.5)


@pytest.mark.parametrize("state_memory", ["1GB", TINY_CACHE])
def test_hit_rate_and_size_of_the_state(db, state_memory):
    cql(db, """CREATE STREAM s (k int);
               CREATE CONTINUOUS VIEW v AS SELECT k, count(*) FROM s GROUP BY k""")
    for _ in range(2):
        db.execute("INSERT INTO s SELECT generate_series(1, 30000)")
        sync(db)
    assert (figures(db, "v", "hits")["Aggregate"] < 80) == (state_memory == TINY_CACHE)
    shown, stored = rows(db, """SELECT state_disk_bytes,
                                       (SELECT sum(length(data)) FROM stream_catalog.chunk)
                                FROM stream.views""")[0]
    assert shown == pytest.approx(stored, rel=0.1) and stored > 100_000


def test_events_are_counted_once_for_each_source(db):
    db.execute("CREATE TABLE t (k int); INSERT INTO t VALUES (1), (2)")
    cql(db, """CREATE STREAM s (k int);
               CREATE CONTINUOUS VIEW of_table AS SELECT count(*) FROM t;
               CREATE CONTINUOUS VIEW twice AS
                 SELECT count(*) FROM s [ROWS 5] a JOIN s [ROWS 2] b USING (k);
               CREATE CONTINUOUS VIEW picky AS SELECT count(*) FROM s WHERE k = 0""")
    sync(db)
    for _ in range(5):
        db.execute("INSERT INTO s SELECT generate_series(1, 10); INSERT INTO t VALUES (3)")
        sync(db)
    assert dict(rows(db, "SELECT name::text, events FROM stream.views")) == {
        "of_table": 7, "twice": 50, "picky": 50}


@pytest.mark.parametrize("source", ["t", "s", "s [RANGE 1 DAY]"])
def test_a_fill_shows_its_name_and_its_progress(db, shared_cluster, source):
    db.execute(BURN)
    db.execute("""CREATE FUNCTION gate(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
                    WHILE n = 15000 AND NOT pg_try_advisory_xact_lock(1) LOOP
                      PERFORM pg_sleep(0.01);
                    END LOOP;
                    RETURN CASE WHEN n % 4 = 0 THEN burn(n) END;
                  END $$;
                  CREATE TABLE t AS SELECT to_timestamp(k) ts, k FROM generate_series(1, 16000) k;
                  ANALYZE t""")
    cql(db, "CREATE STREAM s (ts timestamptz NOT NULL, k int) WITH (event_time = ts)")
    db.execute("INSERT INTO s TABLE t")
    with connect(shared_cluster, db.info.dbname) as keeper:
        keeper.execute("SELECT pg_advisory_lock(1)")
        cql(db, f'CREATE CONTINUOUS VIEW "Slow" AS SELECT sum(gate(k)) FROM {source}')
        assert wait_until(lambda: rows(db, """SELECT query FROM pg_stat_activity
                                              WHERE datname = current_database()
                                                AND wait_event = 'PgSleep'""")) == [
            ('filling continuous view public."Slow"',)]
        assert 0 < status(db, '"Slow"', "fill_percent") < 100
    wait_until(lambda: status(db, '"Slow"', "fill_percent") is None)


def test_a_view_shows_the_name_that_its_schema_has_now(db):
    cql(db, """CREATE SCHEMA old; CREATE STREAM s (n int);
               CREATE FUNCTION gate(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
                 WHILE NOT pg_try_advisory_xact_lock(1) LOOP PERFORM pg_sleep(0.01); END LOOP;
                 RETURN n;
               END $$;
               CREATE CONTINUOUS VIEW old.v AS SELECT sum(gate(n)) FROM s""")
    db.execute("INSERT INTO s VALUES (1)")
    sync(db)
    db.execute("ALTER SCHEMA old RENAME TO later; SELECT pg_advisory_lock(1)")
    db.execute("INSERT INTO s VALUES (2)")
    assert wait_until(lambda: rows(db, """SELECT query FROM pg_stat_activity
                                          WHERE datname = current_database()
                                            AND wait_event = 'PgSleep'""")) == [
        ("running continuous view later.v",)]

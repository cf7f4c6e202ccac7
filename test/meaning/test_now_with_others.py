"""The current time where it meets sessions, grouping sets, window functions and CASE."""

from collections import Counter

import psycopg
import pytest

from support import cql, rows, status_of, sync, wait_until

SESSIONS = "s [SESSION GAP 1 HOUR PARTITION BY k]"
PLAIN_SESSIONS = "(SELECT *, ts AS window_start FROM s) s"


@pytest.fixture
def data(db):
    cql(db, "CREATE STREAM s (ts timestamptz, k int) WITH (event_time = ts)")
    db.execute("""
        CREATE TABLE t (id int, k int, d date);
        INSERT INTO t VALUES (1, 0, '2000-01-01'), (2, 1, '2000-01-02'), (3, 2, '2999-01-01');
        CREATE VIEW coming AS SELECT k FROM t WHERE d > current_date;
        CREATE FUNCTION two() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN 2; END'""")
    return db


def check(db, query, options=""):
    cql(db, f"CREATE CONTINUOUS VIEW v {options} AS {query}")
    db.execute("INSERT INTO s VALUES ('2025-01-01', 1), ('2025-01-02', 2), ('2025-01-03', 2)")
    db.execute("SELECT stream.advance('s', '2025-02-01')")
    sync(db)
    plain = query.replace(SESSIONS, PLAIN_SESSIONS)
    wait_until(lambda: Counter(rows(db, "TABLE v")) == Counter(rows(db, plain)), timeout=10)
    assert status_of(db, "v") == ("running", None)


@pytest.mark.parametrize("rest", [
    "count(*) FROM {} JOIN coming USING (k)",
    "count(*) FROM {} WHERE k IN (SELECT k FROM coming)",
    "count(*) FILTER (WHERE k IN (SELECT k FROM coming)) FROM {}"])
def test_sessions_meet_a_table_that_is_compared_with_the_clock(data, rest):
    check(data, f"SELECT s.k, window_start, {rest.format(SESSIONS)} GROUP BY 1, 2")


@pytest.mark.parametrize("condition", [
    "CASE extract(year FROM now())::int / 1000 WHEN two() THEN 1 ELSE 2 END = k",
    "coalesce(nullif(k = 0, false), d + 6 / k > current_date)"])
def test_a_comparison_is_evaluated_in_its_context(data, condition):
    check(data, f"SELECT id FROM t WHERE {condition}")


@pytest.mark.parametrize("query", [
    "SELECT coalesce((current_date - d)::text, 'all'), count(*) FROM t "
    "GROUP BY ROLLUP (current_date - d)",
    "SELECT count(*) FROM t GROUP BY CUBE (age(d), k) HAVING age(d) IS NULL",
    "SELECT percentile_disc(extract(dow FROM now()) / 7) WITHIN GROUP (ORDER BY id) FROM t",
    "SELECT id, sum(current_date - d) OVER (PARTITION BY k) FROM t",
    f"SELECT k, window_start, count(*) FROM {SESSIONS} WHERE age(ts) > '1 day' GROUP BY 1, 2"])
def test_other_uses_are_evaluated_at_each_period(data, query):
    with pytest.raises(psycopg.errors.FeatureNotSupported, match='needs the option "every"'):
        cql(data, f"CREATE CONTINUOUS VIEW v AS {query}")
    check(data, query, "WITH (every = '1 s')")


@pytest.mark.parametrize("source", [
    "SELECT k, max(ts) FROM s GROUP BY GROUPING SETS ((k), (k, ts)) HAVING grouping(ts) = 1",
    "SELECT k, max(ts) FILTER (WHERE k > 0) FROM s GROUP BY k",
    "SELECT k, (SELECT ts FROM s other WHERE other.k = s.k) FROM s",
    "SELECT k, first_value(ts) OVER (PARTITION BY k ORDER BY ts) FROM s",
    "SELECT k, max(ts) OVER (PARTITION BY k) FROM s"])
def test_a_local_event_time_keeps_the_zone_of_its_stream(db, source):
    db.execute("SET TimeZone = 'UTC'")
    cql(db, f"""
        CREATE STREAM s (ts timestamp, k int) WITH (event_time = ts, timezone = 'Asia/Tokyo');
        CREATE CONTINUOUS VIEW v AS
          SELECT k FROM ({source}) x(k, ts) WHERE ts > stream.now() - interval '1 hour'""")
    db.execute("INSERT INTO s VALUES ('2025-01-01 08:00', 1), ('2025-01-01 12:00', 2)")
    sync(db)
    assert rows(db, "TABLE v") == [(2,)]

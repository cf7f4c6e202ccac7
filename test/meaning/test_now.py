"""now(), its kin and stream.now(), against PostgreSQL's own answers."""

import random
from collections import Counter
from datetime import datetime, timedelta, timezone

import psycopg
import pytest

from support import (cql, each_seed, reload_views, rows, status_of, sync, value, wait_until)

COLUMNS = "id int, k int, ts timestamptz, fin timestamptz, local timestamp, d date, ms bigint"
ZONES = ["Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "America/New_York", "UTC"]

# Changes of clocks in those zones, one of them at midnight, and ends of months
MOMENTS = [datetime.fromisoformat(f"2018-{moment}:00+00:00") for moment in [
    "01-31T00", "02-18T02", "02-28T23", "03-11T07", "03-25T01", "03-29T22", "03-31T15", "05-31T00",
    "10-06T15", "10-28T01", "10-31T00", "11-04T03", "11-04T06", "12-31T23"]]
SPANS = ["1 hour", "90 min", "1 day", "1 day 2 hours", "1 month", "3 months 1 day"]
UNITS = ["minute", "hour", "day", "week", "month", "quarter", "year"]


def random_time(rng, depth=2):
    if depth == 0:
        return "NOW"
    time, zone = random_time(rng, rng.randrange(depth)), rng.choice(ZONES + ["EST"])
    return rng.choice([
        f"({time} - interval '{rng.choice(SPANS)}')", f"({time} + interval '{rng.choice(SPANS)}')",
        f"({time} - interval '{rng.choice(SPANS)}')",
        f"date_trunc('{rng.choice(UNITS)}', {time})", f"{time}::date", f"({time}::date - 1)",
        f"date_trunc('{rng.choice(UNITS)}', {time}::timestamptz, '{zone}')",
        f"date_bin('25 min', {time}::timestamptz, '2001-02-03 04:05+00')",
        f"{time}::timestamp", f"{time}::timestamptz(0)", f"({time} AT TIME ZONE '{zone}')",
        f"({time} AT TIME ZONE interval '-03:30')"])


def random_comparison(rng):
    time, operator = random_time(rng, 3), rng.choice(["<", "<=", "=", "<>", ">=", ">", "<", ">"])
    column, field = rng.choice(["ts", "fin", "local", "d"]), rng.choice(["hour", "dow", "month"])
    return rng.choice(3 * [f"{column} {operator} {time}"] + [
        f"{time} {operator} {column}", f"{time} BETWEEN ts AND fin",
        f"{time}::timestamptz - ts {operator} interval '{rng.choice(SPANS)}'",
        f"ts - {time}::timestamptz {operator} k * interval '1 hour'",
        f"{time}::date - d {operator} k", f"d IN ({time}::date, NOW::date - 1)",
        f"ms {operator} extract(epoch FROM {time}) * 1000 - 3600000",
        f"extract(epoch FROM {time})::int {operator} ms / 1000",
        f"extract(day FROM NOW - ts) {operator} k", f"local::time {operator} NOW::time",
        f"extract({field} FROM ts) {operator} extract({field} FROM {time}::timestamptz)"])


def random_condition(rng):
    first, second = random_comparison(rng), random_comparison(rng)
    return rng.choice([first, first, f"NOT ({first})", f"({first} OR {second})",
                       f"({first} AND {second})", f"(fin IS NULL OR {first})"])


PLACES = [
    "SELECT id FROM t WHERE {0}",
    "SELECT id, {0} AS holds FROM t WHERE {1}",
    "SELECT k, count(*) FILTER (WHERE {0}), min(CASE WHEN {1} THEN id END) FROM t GROUP BY k",
    "SELECT {0} AS holds, count(*) FROM t GROUP BY 1",
    "SELECT k FROM (SELECT k, ts, fin, local, d, ms FROM t) t GROUP BY k, ts, fin, local, d, ms "
    "HAVING {0}",
    "SELECT n, id FROM keys LEFT JOIN t ON k = n AND {0}",
    "SELECT id, n FROM t LEFT JOIN keys ON k = n AND {0}",
    "SELECT id, n FROM t FULL JOIN keys ON k = n AND {0}",
    "SELECT n, (SELECT count(*) FROM t WHERE k = n AND {0}) FROM keys",
    "SELECT id FROM t WHERE NOT EXISTS (SELECT FROM keys WHERE k = n AND {0})",
    "SELECT id, count(*) FILTER (WHERE {0}) OVER (PARTITION BY k) FROM t",
    "SELECT id FROM events WHERE {0}",
    "SELECT k, count(*) FILTER (WHERE {0}), max(id) FILTER (WHERE {1}) FROM events GROUP BY k"]


def near(rng, moment):
    return moment + rng.choice([timedelta(minutes=30 * rng.randint(-5, 5)),
                                timedelta(minutes=rng.randint(-1500, 1500)),
                                timedelta(microseconds=rng.randint(-1, 1))])


def add_rows(db, rng, moment, first, count):
    for number in range(first, first + count):
        ts = near(rng, moment) + timedelta(days=rng.choice([0, 0, 1, -1, -1, -28, -30, -31, 30]))
        fin = rng.choice([None, "infinity", near(rng, ts), near(rng, rng.choice(MOMENTS))])
        db.execute("""INSERT INTO t SELECT %s, %s, ts, %s::timestamptz, ts, ts,
                                           extract(epoch FROM ts) * 1000
                      FROM (SELECT %s::timestamptz AS ts) ts""", [number, number % 4, fin, ts])
    db.execute("INSERT INTO events SELECT *, '2018-01-01' FROM t WHERE id >= %s", [first])


@each_seed(4)
def test_random_conditions_through_changes_of_clocks(db, seed, state_memory):
    rng = random.Random(seed)
    db.execute(f"SET TimeZone = '{ZONES[seed % len(ZONES)]}'")
    cql(db, f"""CREATE TABLE t ({COLUMNS}); CREATE TABLE keys AS SELECT generate_series(1, 4) n;
                CREATE STREAM events ({COLUMNS}, at timestamptz) WITH (event_time = at)""")
    queries = [place.format(random_condition(rng), random_condition(rng)) for place in PLACES]
    for number, query in enumerate(queries):
        # The subquery gives a view of tables the stream's clock.
        cql(db, f"""CREATE CONTINUOUS VIEW v{number} AS
                    SELECT q.* FROM ({query.replace('NOW', 'stream.now()')}) q,
                                    (SELECT count(*) FROM events) clock""")
    clocks = sorted({near(rng, moment) for moment in MOMENTS for _ in range(4)})
    for step, clock in enumerate(clocks):
        if step % 4 == 0:
            add_rows(db, rng, clock, 3 * step, 12)
            db.execute("DELETE FROM t WHERE id %% 17 = %s", [step % 17])
        if step % 20 == 10:
            reload_views(db)
        db.execute("SELECT stream.advance('events', %s)", [clock])
        sync(db)
        for number, query in enumerate(queries):
            plain = query.replace("NOW", f"(timestamptz '{clock}')")
            assert Counter(rows(db, f"TABLE v{number}")) == Counter(rows(db, plain)), (
                plain, status_of(db, f"v{number}"))


def create(db, queries, options=""):
    for name, query in queries.items():
        cql(db, f"CREATE CONTINUOUS VIEW {name} {options} AS {query}")


def differing(db, queries):
    return [name for name, query in queries.items()
            if Counter(rows(db, f"TABLE {name}")) != Counter(rows(db, query))]


def test_rows_cross_bounds_by_the_wall_clock(db):
    cql(db, """
        SET TimeZone = 'Asia/Kolkata';
        CREATE TABLE t (id int, ts timestamptz);
        CREATE STREAM s (id int, ts timestamptz) WITH (event_time = ts);
        CREATE VIEW recent AS SELECT * FROM t WHERE ts > current_timestamp - interval '1 hour';
        CREATE FUNCTION fresh(at timestamptz) RETURNS bool LANGUAGE sql STABLE
            AS $$ SELECT at > now() - interval '1 hour' $$;
        CREATE FUNCTION cutoff(span interval DEFAULT '1 hour') RETURNS timestamptz STABLE
            RETURN statement_timestamp() - span""")
    queries = {f"v{number}": query for number, query in enumerate([
        "SELECT id FROM t WHERE ts > now() - interval '1 hour'",
        "SELECT id FROM s WHERE ts <= transaction_timestamp() - interval '1 hour'",
        "SELECT id FROM t WHERE ts::timestamp > localtimestamp(3) - make_interval(hours => 1)",
        "SELECT id FROM t WHERE ts > 'now'::text::timestamptz - '1 hour'::text::interval",
        "SELECT id FROM t WHERE ts > (SELECT now() - interval '1 hour')",
        "SELECT id, now() - ts > interval '1 hour' AS old FROM s",
        "SELECT count(*) FILTER (WHERE fresh(ts)), count(*) AS total FROM s",
        "SELECT id FROM t WHERE ts > cutoff()",
        "SELECT id FROM recent",
        "SELECT s.id FROM s JOIN recent USING (id)",
        "SELECT id FROM s WHERE EXISTS (SELECT FROM t WHERE t.id = s.id AND fresh(t.ts))",
        "SELECT s.id, t.id AS other FROM s LEFT JOIN t ON t.id = s.id AND fresh(t.ts)",
        "SELECT id, fresh(ts), (SELECT count(*) FROM t WHERE t.id = s.id) FROM s",
        "SELECT id, lag(fresh(ts)) OVER (ORDER BY ts) FROM s",
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT id FROM r, t "
        "WHERE id = n + 1 AND fresh(ts)) SELECT n FROM r",
        "SELECT id, fresh(ts) FROM t ORDER BY id OFFSET (SELECT 1)",
        "SELECT k, fresh(max(ts)) FROM (SELECT id % 3 AS k, ts FROM t) t GROUP BY k"])}
    create(db, queries)
    db.execute("""INSERT INTO t VALUES (1, now() - interval '2 hours'), (3, now()), (4, NULL),
                                       (2, now() - interval '59 min 58 s');
                  INSERT INTO s SELECT * FROM t WHERE id < 4""")
    sync(db)
    wait_until(lambda: rows(db, "SELECT id FROM v0") == [(3,)])
    wait_until(lambda: differing(db, queries) == [], 10)
    db.execute("DELETE FROM t WHERE id > 1")
    sync(db)
    assert differing(db, queries) == []


def test_changes_have_the_times_of_the_crossings(db):
    cql(db, """CREATE TABLE t (ts timestamptz, fin timestamptz);
               CREATE CONTINUOUS VIEW v AS SELECT CHANGES(ts, fin) FROM t
                   WHERE now() >= ts AND now() < fin""")
    sync(db)
    db.execute("INSERT INTO t VALUES (now() + interval '1 s', now() + interval '1.001 s')")
    wait_until(lambda: value(db, "SELECT count(*) FROM v") == 2)
    assert rows(db, "SELECT stream_time = ts, stream_time = fin FROM v ORDER BY stream_time") == [
        (True, False), (False, True)]


def test_nothing_is_written_while_no_row_crosses(new_cluster):
    cluster = new_cluster({"autovacuum": "off"})
    with psycopg.connect(cluster.conninfo(), autocommit=True) as db:
        db.execute("CREATE EXTENSION stream; SET TimeZone = 'Europe/Berlin'")
        cql(db, """CREATE TABLE t AS SELECT now() - n * interval '1 day' - interval '7 hours' AS ts
                       FROM generate_series(-100, 100) n;
                   CREATE CONTINUOUS VIEW v AS
                       SELECT count(*) FILTER (WHERE ts > now() - interval '1 hour') AS hour,
                              count(*) FILTER (WHERE now() - ts < interval '7 days') AS week
                       FROM t WHERE ts > now() - interval '1 month'""")
        sync(db)
        next_xid = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text"

        def is_quiet():
            before = value(db, next_xid)
            db.execute("SELECT pg_sleep(1.5)")
            return value(db, next_xid) == before
        wait_until(is_quiet, 10)


def test_replacing_an_inlined_function_leaves_no_mixture(db):
    define = ("CREATE OR REPLACE FUNCTION fresh(ts timestamptz) RETURNS bool STABLE "
              "RETURN ts > now() - interval '{} hours'").format
    db.execute(define(1))
    db.execute("CREATE TABLE t AS SELECT now() - interval '2 hours' AS ts")
    create(db, {"v": "SELECT count(*) FROM t WHERE fresh(ts)"})
    sync(db)
    db.execute(define(3))
    db.execute("INSERT INTO t VALUES (now())")
    sync(db)
    assert rows(db, "TABLE v") == [(2,)]


def test_a_guard_keeps_a_rows_side_from_failing(db):
    queries = {"v": """SELECT count(*) FILTER (WHERE CASE WHEN raw ~ '^[0-9]+$'
                           THEN to_timestamp(raw::int) < now() ELSE true END) FROM t"""}
    db.execute("CREATE TABLE t AS SELECT unnest('{1, none, 2147483647}'::text[]) AS raw")
    create(db, queries)
    sync(db)
    assert rows(db, "TABLE v") == [(2,)]


def test_a_row_that_postgresql_cannot_compare_is_rejected(db):
    db.execute("CREATE TABLE t AS SELECT unnest('{infinity, 2001-01-01}'::date[]) AS d")
    create(db, {"v": "SELECT count(*) FROM t WHERE current_date - d > 7"})
    sync(db)
    assert rows(db, "SELECT count, (SELECT failed FROM stream.views) FROM v") == [(1, 1)]


def test_local_event_time_is_compared_in_the_streams_zone(db):
    cql(db, "SET TimeZone = 'Asia/Tokyo'; CREATE STREAM s (ts timestamp) WITH (event_time = ts)")
    db.execute("SET TimeZone = 'America/New_York'")
    create(db, {"recent": "SELECT count(*) FROM s WHERE ts > stream.now() - interval '5 min'",
                "today": "SELECT count(*) FROM s WHERE ts::date = stream.now()::date",
                "aged": "SELECT count(*) FROM s WHERE stream.now() - ts < interval '5 min'",
                "busy": "SELECT count(*) FROM s HAVING max(ts) < stream.now() + interval '5 min'"})
    db.execute("INSERT INTO s VALUES ('2020-03-01 23:00'), ('2020-03-02 01:00'), "
               "('2020-03-02 02:00')")
    sync(db)
    assert rows(db, "SELECT * FROM recent, today, aged, busy") == [(1, 2, 1, 3)]


def test_windows_take_comparisons(db):
    cql(db, "CREATE STREAM s (ts timestamptz) WITH (event_time = ts)")
    select = "SELECT count(*) FILTER (WHERE ts > stream.now() - interval '1 min') FROM s"
    create(db, {"tumbling": f"{select} [TUMBLE 1 HOUR] GROUP BY window_start",
                "sessions": f"{select} [SESSION GAP 1 HOUR] GROUP BY window_start",
                "sliding": f"{select} [RANGE 1 HOUR SLIDE 1 SECOND]"})
    db.execute("INSERT INTO s VALUES ('2020-01-01 00:00Z'), ('2020-01-01 00:00:30Z')")
    for clock, count in ("00:00:40", 2), ("00:01:10", 1), ("00:02", 0):
        db.execute(f"SELECT stream.advance('s', '2020-01-01 {clock}Z')")
        sync(db)
        assert rows(db, "SELECT * FROM tumbling, sessions, sliding") == [(count, count, count)]


GAPS = """SELECT slot, count(ts) FROM generate_series(NOW - interval '2 UNIT', NOW, '1 UNIT') slot
          LEFT JOIN t ON date_trunc('UNIT', ts) = slot GROUP BY slot"""


def test_gaps_are_filled_at_each_period_of_event_time(db):
    query = GAPS.replace("UNIT", "hour")
    cql(db, "SET TimeZone = 'UTC'; CREATE STREAM t (ts timestamptz) WITH (event_time = ts)")
    create(db, {"v": query.replace("NOW", "stream.now()")}, "WITH (every = '1 hour')")
    db.execute("INSERT INTO t VALUES ('2020-01-01 00:10'), ('2020-01-01 01:10')")
    for hour in 2, 3, 9:
        period = datetime(2020, 1, 1, hour, tzinfo=timezone.utc)
        db.execute("SELECT stream.advance('t', %s)", [period + timedelta(minutes=20)])
        sync(db)
        assert sorted(rows(db, "TABLE v")) == sorted(
            rows(db, query.replace("NOW", f"timestamptz '{period}'")))
        reload_views(db)


def test_now_is_the_multiple_of_the_period(db):
    cql(db, """CREATE TABLE t AS SELECT now() AS ts;
               CREATE VIEW present AS SELECT now() AS seen;
               CREATE CONTINUOUS VIEW v WITH (every = '200 ms') AS
                   SELECT ISTREAM(now() AS at, seen) FROM t, present""")
    create(db, {"gaps": GAPS.replace("UNIT", "second").replace("NOW", "now()"),
                "ages": "SELECT age(ts - interval '3 years 1 month') FROM t"},
           "WITH (every = '1 s')")
    wait_until(lambda: value(db, "SELECT count(*) FROM v") > 3)
    assert value(db, "SELECT bool_and(at = stream_time AND seen = at) FROM v")
    first = wait_until(lambda: value(db, "SELECT max(slot) FROM gaps"))
    wait_until(lambda: value(db, "SELECT min(slot) FROM gaps") >= first)
    assert rows(db, "SELECT count(*), max(slot) = date_trunc('second', max(slot)) FROM gaps") == [
        (3, True)]
    assert rows(db, "SELECT extract(year FROM age) FROM ages") == [(3,)]


@pytest.mark.parametrize("query", [
    "SELECT now() FROM t", "SELECT age(ts) FROM t", "SELECT ts, current_time AS at FROM t",
    "SELECT max(stream.now() - ts) FROM t", "SELECT ts FROM t WHERE now() > stream.now()",
    "SELECT ts FROM t WHERE to_char(now(), 'SS') = to_char(ts, 'SS')",
    "SELECT a.ts FROM t a LEFT JOIN t b ON greatest(a.ts, b.ts) > now()",
    GAPS.replace("UNIT", "hour").replace("NOW", "now()")])
def test_other_uses_need_a_period(db, query):
    db.execute("CREATE TABLE t (ts timestamptz)")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match='needs the option "every"'):
        create(db, {"v": query})
    create(db, {"v": query}, "WITH (every = '1 s')")
    sync(db)
    assert status_of(db, "v") == ("running", None)


@pytest.mark.parametrize("query", [
    "SELECT count(*) FROM s [RANGE 1 HOUR WHERE ts > now()]",
    "SELECT count(*) FROM s [TUMBLE 1 HOUR WHERE ts > now()] GROUP BY window_start",
    "SELECT a.ts FROM s a ASOF LEFT JOIN s b ON a.ts >= b.ts AND a.ts > now()",
    "SELECT * FROM s MATCH_RECOGNIZE (ORDER BY ts MEASURES count(*) AS n PATTERN (a) "
    "DEFINE a AS ts > current_date)"])
def test_the_time_is_refused_where_it_cannot_be_followed(db, query):
    cql(db, "CREATE STREAM s (ts timestamptz) WITH (event_time = ts)")
    with pytest.raises(psycopg.errors.FeatureNotSupported):
        create(db, {"v": query}, "WITH (every = '1 s')")


def define_fresh(db, body):
    db.execute(f"""
        CREATE TABLE t (ts timestamptz);
        CREATE FUNCTION cutoff() RETURNS timestamptz STABLE RETURN now() - interval '1 s';
        CREATE VIEW cutoffs AS SELECT localtimestamp AS at;
        CREATE FUNCTION fresh(ts timestamptz) RETURNS bool LANGUAGE plpgsql STABLE
            AS $$ BEGIN {body}; END $$""")
    return {"v": "SELECT count(*) FROM t WHERE fresh(ts)"}


@pytest.mark.parametrize("body", [
    "RETURN ts > NOW () - interval '1 s'", "RETURN ts > current_date", "RETURN ts > cutoff()",
    "RETURN age(ts) < '1 day'", "RETURN ts > 'today'::date",
    "RETURN ts > (SELECT at FROM public.cutoffs)"])
def test_a_function_that_hides_the_time_is_refused(db, body):
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="fresh.. reads the current time"):
        create(db, define_fresh(db, body))


@pytest.mark.parametrize("body", [
    "RETURN age(ts, '2000-01-01') > '1 day' /* not now() */", "RETURN ts::text <> 'now()'",
    "RETURN ts IS NOT NULL OR fresh('epoch') -- current_date\n"])
def test_other_stable_functions_are_accepted(db, body):
    create(db, define_fresh(db, body))
    db.execute("INSERT INTO t VALUES (now())")
    sync(db)
    assert rows(db, "TABLE v") == [(1,)]


def test_a_function_that_hides_the_time_is_evaluated_at_each_period(db):
    create(db, define_fresh(db, "RETURN ts > cutoff()"), "WITH (every = '100 ms')")
    db.execute("INSERT INTO t VALUES (now()), ('infinity')")
    wait_until(lambda: rows(db, "TABLE v") == [(1,)] == rows(
        db, "SELECT count(*) FROM t WHERE fresh(ts)"))


@pytest.mark.parametrize("clause, before, after", [("LIMIT", 1, 2), ("OFFSET", 2, 1)])
def test_a_set_operation_may_hide_the_time_in_its_bounds(db, clause, before, after):
    db.execute("""CREATE TABLE t AS SELECT generate_series(1, 3) n;
                  CREATE TABLE deadline AS SELECT timestamptz 'infinity' AS at;
                  CREATE FUNCTION bound() RETURNS int LANGUAGE plpgsql STABLE
                    AS $$ BEGIN RETURN 1 + (now() > (TABLE deadline))::int; END $$""")
    cql(db, f"""CREATE CONTINUOUS VIEW v WITH (every = '100 ms') AS
                TABLE t UNION TABLE t ORDER BY 1 {clause} bound()""")
    sync(db)
    assert value(db, "SELECT count(*) FROM v") == before
    db.execute("UPDATE deadline SET at = now()")
    wait_until(lambda: value(db, "SELECT count(*) FROM v") == after)


def test_a_view_that_needs_every_is_filled_at_once(db):
    cql(db, """CREATE TABLE t AS SELECT 1 AS n;
               CREATE CONTINUOUS VIEW v WITH (every = '100 years') AS
                   SELECT n FROM t WHERE length(now()::text) > n""")
    sync(db)
    assert rows(db, "TABLE v") == [(1,)]


def test_the_time_is_in_no_empty_array(db):
    db.execute("CREATE TABLE moments AS SELECT timestamptz '2999-01-01' AS ts")
    cql(db, """CREATE CONTINUOUS VIEW counted AS SELECT count(*) FROM moments
               WHERE ts > now() AND NOT now() = ANY (ARRAY[]::timestamptz[])""")
    sync(db)
    assert rows(db, "TABLE counted") == [(1,)]
    assert rows(db, "SELECT stream.explain('counted')") != []

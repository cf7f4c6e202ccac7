"""Windows on a column of a table or a view, OFFSET, and bounds that hide columns."""

import random
from collections import Counter
from datetime import datetime, timedelta, timezone

import psycopg
import pytest

from support import connect, cql, create_database, reload_views, rows, sync, value, wait_until
from support.dumps import copy_plain, new_target

ZONE = "Europe/Berlin"
LOCAL = f"(ts AT TIME ZONE '{ZONE}')"


def local(start, size):
    return f"({start}) AT TIME ZONE '{ZONE}'", f"({start} + '{size}') AT TIME ZONE '{ZONE}'"


def even(start, size):
    return start, f"{start} + '{size}'"


# A window, the bounds of the n-th last one that begins by ts, and how many values n takes
WINDOWS = [
    ("TUMBLE 1 HOUR", *even("date_trunc('hour', ts)", "1 h"), 1),
    ("TUMBLE 1 DAY OFFSET 6 HOURS", *even("date_bin('24 h', ts, '2000-01-01 06:00Z')", "24 h"), 1),
    ("TUMBLE 1 WEEK OFFSET -1 DAY", *even("date_bin('168 h', ts, '2000-01-02Z')", "168 h"), 1),
    ("HOP 5 HOURS EVERY 2 HOURS OFFSET '-2 h -7 min'",
     *even("date_bin('2 h', ts, '2000-01-01 01:53Z') - n * interval '2 h'", "5 h"), 3),
    ("HOP 1 HOUR EVERY 3 HOURS OFFSET 1 HOUR",
     *even("date_bin('3 h', ts, '2000-01-01 01:00Z')", "1 h"), 1),
    (f"HOP 2 DAYS EVERY 1 DAY OFFSET 6 HOURS AT TIME ZONE '{ZONE}'",
     *local(f"date_bin('1 day', {LOCAL}, '2000-01-01 06:00') - n * interval '1 day'", "2 days"), 2),
    (f"TUMBLE 6 HOURS AT TIME ZONE '{ZONE}' OFFSET -2 HOURS",
     *local(f"date_bin('6 h', {LOCAL}, '2000-01-01 04:00')", "6 h"), 1),
    (f"TUMBLE 1 MONTH OFFSET '26 days 6 hours' AT TIME ZONE '{ZONE}'",
     *local(f"date_trunc('month', {LOCAL} - interval '630 h') + '630 h'", "1 month"), 1),
    (f"TUMBLE 1 YEAR OFFSET -9 MONTHS AT TIME ZONE '{ZONE}'",
     *local(f"date_trunc('year', {LOCAL} - interval '3 months') + '3 months'", "1 year"), 1),
]


def random_time(rng):
    change = datetime(2025, *rng.choice([(3, 30), (10, 26)]), tzinfo=timezone.utc)
    return change + timedelta(minutes=rng.randrange(-4 * 96, 4 * 96) * 15)


def create_views(db, source, on="", options=""):
    for i, (window, *_) in enumerate(WINDOWS):
        cql(db, f"""CREATE CONTINUOUS VIEW v{i} {options} AS
                    SELECT window_start, window_end, count(*), sum(v), max(v)
                    FROM {source} [{window} {on}] GROUP BY 1, 2""")


def same(db, view, plain):
    expected = Counter(rows(db, plain))
    assert expected and Counter(rows(db, f"TABLE {view}")) == expected, view


def check_views(db, table):
    sync(db)
    for i, (_, start, end, count) in enumerate(WINDOWS):
        same(db, f"v{i}", f"""
            SELECT s, e, count(*), sum(v), max(v)
            FROM (SELECT ts, v, {start} AS s, {end} AS e
                  FROM {table}, generate_series(0, {count - 1}) n WHERE isfinite(ts)) w
            WHERE ts < e GROUP BY 1, 2""")


def change_rows(db, rng):
    with db.transaction():
        for _ in range(60):
            time = rng.choice([None, "infinity", "-infinity"] + [random_time(rng)] * 12)
            db.execute(rng.choice(["INSERT INTO t VALUES (%(ts)s, %(v)s)"] * 4 + [
                "UPDATE t SET ts = %(ts)s WHERE v = %(v)s", "DELETE FROM t WHERE v = %(v)s",
                "UPDATE t SET v = v + 1 WHERE v = %(v)s"]), dict(ts=time, v=rng.randrange(100)))


@pytest.mark.parametrize("options", ["", "WITH (emit = 'final')"])
def test_offsets_on_a_stream(db, options):
    cql(db, """CREATE STREAM s (ts timestamptz, v int) WITH (event_time = ts);
               CREATE TABLE t (ts timestamptz, v int)""")
    create_views(db, "s", options=options)
    rng = random.Random(1)
    times = [random_time(rng) for _ in range(900)]
    times = sorted(set(times)) if options else times
    for start in range(0, len(times), 200):
        for target in "s", "t":
            db.execute(f"INSERT INTO {target} SELECT * FROM unnest(%s) WITH ORDINALITY",
                       [times[start:start + 200]])
        sync(db)
        reload_views(db)
    db.execute("SELECT stream.advance('s', '2026-06-01', force => true)")
    check_views(db, "t")


def test_windows_follow_a_table_through_restarts_renames_and_dumps(new_cluster, tmp_path):
    source, target = new_cluster({"fsync": "off"}), new_target(new_cluster)
    rng = random.Random(2)
    with create_database(source, "app") as db:
        db.execute("CREATE TABLE first (made timestamptz, v int); CREATE VIEW t AS "
                   "SELECT made AS ts, v FROM first")
        change_rows(db, rng)
        create_views(db, "first", "ON made")
        for _ in range(3):
            change_rows(db, rng)
            check_views(db, "t")
        db.execute("DROP VIEW t; ALTER TABLE first RENAME made TO ts")
        db.execute("ALTER TABLE first RENAME TO t")
        assert value(db, "SELECT bool_and(incremental) FROM stream.views")
        plan = "\n".join(line for line, in rows(db, "SELECT * FROM stream.explain('v1')"))
        assert "in windows [TUMBLE '1 day' OFFSET '06:00:00']" in plan
    source.stop("immediate")
    source.start()
    with connect(source, "app") as db:
        change_rows(db, rng)
        check_views(db, "t")
    copy_plain(source, target, tmp_path)
    with connect(target, "app") as db:
        change_rows(db, rng)
        check_views(db, "t")


def test_windows_on_tables_wherever_they_stand(db):
    db.execute(f"""SET TimeZone = '{ZONE}';
        CREATE TABLE t (ts timestamptz, v int); CREATE TABLE keys AS SELECT generate_series(1, 9) v;
        CREATE VIEW locals AS SELECT ts::timestamp, ts::date AS d, v FROM t""")
    days = "(SELECT *, date_trunc('day', ts) AS window_start FROM t WHERE isfinite(ts))"
    window = f"t [TUMBLE 1 DAY AT TIME ZONE '{ZONE}' ON ts]"
    queries = [
        "SELECT keys.v, window_start FROM keys LEFT JOIN {} x USING (v)",
        "SELECT keys.v, window_start FROM {} x FULL JOIN keys USING (v)",
        "SELECT v FROM keys WHERE EXISTS (SELECT FROM {} x WHERE x.v = keys.v)",
        "WITH c AS (SELECT window_start FROM {} x) SELECT * FROM c ORDER BY 1 LIMIT 3",
        "WITH RECURSIVE c AS (SELECT window_start FROM {} x UNION TABLE c) TABLE c"]
    views = {f"v{i}": (query.format(window), query.format(days)) for i, query in enumerate(queries)}
    counts = "SELECT window_start, count(*) FROM {} GROUP BY 1"
    for name, source, plain in [
            ("of_timestamp", "locals [TUMBLE 1 DAY ON ts]", f"{days} x"),
            ("of_date", "locals l [TUMBLE 1 DAY ON l.d WHERE v > 50]", f"{days} x WHERE v > 50")]:
        views[name] = counts.format(source), counts.format(plain)
    views["rollup"] = (
        "SELECT window_start, sum(count) FROM of_timestamp "
        f"[TUMBLE 1 MONTH AT TIME ZONE '{ZONE}' ON window_start] GROUP BY window_start",
        f"SELECT date_trunc('month', ts), count(*) FROM {days} x GROUP BY 1")
    for name, (query, _) in views.items():
        cql(db, f"CREATE CONTINUOUS VIEW {name} AS {query}")
    rng = random.Random(3)
    for _ in range(3):
        change_rows(db, rng)
        db.execute("INSERT INTO t VALUES ('2025-03-30 00:30', 1)")
        sync(db)
        for name, (_, plain) in views.items():
            same(db, name, plain)


def test_functions_beside_a_window_stay_incremental(db):
    cql(db, """
        CREATE TABLE t (ts timestamptz, v int);
        CREATE FUNCTION twice(int) RETURNS int LANGUAGE plpgsql STABLE
          AS 'BEGIN RETURN 2 * $1; END';
        CREATE CONTINUOUS VIEW v AS SELECT window_start, sum(twice(v))
          FROM t [TUMBLE 1 DAY ON ts] WHERE twice(v) > 20 GROUP BY 1""")
    assert value(db, "SELECT incremental FROM stream.views")
    rng = random.Random(4)
    for _ in range(3):
        change_rows(db, rng)
        sync(db)
        same(db, "v", "SELECT date_trunc('day', ts), sum(2 * v) FROM t "
                      "WHERE v > 10 AND isfinite(ts) GROUP BY 1")


def test_range_on_a_table_goes_by_the_wall_clock(db):
    db.execute(f"SET TimeZone = '{ZONE}'")
    cql(db, """
        CREATE TABLE t (ts timestamptz, local timestamp, v int);
        CREATE CONTINUOUS VIEW recent AS SELECT v FROM t [RANGE 15 MINUTES ON ts];
        CREATE CONTINUOUS VIEW odd AS SELECT v FROM t [RANGE 1 DAY ON local WHERE v % 2 = 1]""")
    assert value(db, "SELECT bool_and(incremental) FROM stream.views")
    db.execute("""INSERT INTO t SELECT now() - age, now() - age, v FROM unnest(
                    '{5 min, 10 min, 3 h, 2 days, -3 h, NULL}'::interval[])
                    WITH ORDINALITY u (age, v)""")
    sync(db)
    assert sorted(rows(db, "TABLE recent")) == [(1,), (2,)]
    assert sorted(rows(db, "TABLE odd")) == [(1,), (3,)]
    db.execute("""UPDATE t SET ts = now() - interval '14 min 59.5 s' WHERE v = 1;
                  UPDATE t SET ts = now() + interval '0.5 s' WHERE v = 5;
                  DELETE FROM t WHERE v = 2""")
    wait_until(lambda: rows(db, "TABLE recent") == [(5,)])


def test_bounds_hide_columns_of_the_same_names(new_cluster, tmp_path):
    source, target = new_cluster({"fsync": "off"}), new_target(new_cluster)
    with create_database(source, "app") as db:
        cql(db, """
            CREATE STREAM s (ts timestamptz) WITH (event_time = ts);
            CREATE STREAM minutes WITH (emit = 'final') AS
              SELECT window_start, window_end, count(*) n FROM s [TUMBLE 1 MINUTE] GROUP BY 1, 2;
            CREATE CONTINUOUS VIEW hours AS
              SELECT window_start, public.minutes.window_end, sum(n), min(window_start_1)
              FROM minutes [TUMBLE 1 HOUR WHERE extract(minute FROM window_start) >= 50]
              GROUP BY window_start, minutes.window_end""")
    copy_plain(source, target, tmp_path)
    with connect(target, "app") as db:
        db.execute("INSERT INTO s SELECT generate_series(timestamptz '2025-01-01 10:00Z', "
                   "'2025-01-01 11:05Z', '30 s')")
        sync(db)
        hour = datetime(2025, 1, 1, 10, tzinfo=timezone.utc)
        assert rows(db, "TABLE hours") == [
            (hour, hour + timedelta(hours=1), 20, hour + timedelta(minutes=50))]


REFUSALS = {
    "t [TUMBLE 1 HOUR]": "a window without ON",
    "t [ROWS 5 ON ts]": "this kind of window",
    "t [SESSION GAP 1 HOUR ON ts]": "this kind of window",
    "t [RANGE 1 HOUR SLIDE 1 MINUTE ON ts]": "a window with SLIDE",
    "t [TUMBLE 1 HOUR ON ARRIVAL]": "only a stream",
    "t [TUMBLE 1 HOUR ON ts] SAMPLE 5 PERCENT": "only a stream",
    "t [TUMBLE 1 HOUR ON v]": "column of type",
    "t [TUMBLE 1 HOUR ON window_end]": "column of type",
    "t [TUMBLE 0 HOURS ON ts]": "greater than zero",
    "t [RANGE 1 HOUR AT TIME ZONE 'UTC' ON ts]": "can have a time zone",
    "s [TUMBLE 1 HOUR ON other]": "only be on its event time",
    "s [RANGE 1 HOUR OFFSET 1 MINUTE]": "can have an offset",
    "s [TUMBLE 1 DAY OFFSET 1 MONTH]": "months or years",
    "s [TUMBLE 1 DAY OFFSET 99999 DAYS]": "out of range",
    "s [TUMBLE 1 DAY OFFSET 1 HOUR OFFSET 1 HOUR]": "syntax error",
}


def test_refusals(db):
    cql(db, """CREATE TABLE t (ts timestamptz, v int);
               CREATE STREAM s (ts timestamptz, other timestamptz) WITH (event_time = ts);
               CREATE CONTINUOUS VIEW fine AS SELECT * FROM s [TUMBLE 1 HOUR ON ts]""")
    statements = {f"AS SELECT 1 FROM {source}": text for source, text in REFUSALS.items()}
    statements["WITH (emit = 'final') AS SELECT 1 FROM t [TUMBLE 1 HOUR ON ts]"] = "emit"
    for statement, message in statements.items():
        with pytest.raises(psycopg.Error, match=message) as caught:
            cql(db, f"CREATE CONTINUOUS VIEW v {statement}")
        assert caught.value.diag.message_hint and caught.value.sqlstate != "XX000"


def test_windows_of_checks_each_call(db):
    call = "stream.windows_of('2025-01-01 10:10Z', size, '1 h', NULL, NULL)"
    assert rows(db, f"SELECT size, count(*) FROM unnest('{{1 h, 3 h}}'::interval[]) size, {call} "
                    "GROUP BY 1 ORDER BY 1") == [(timedelta(hours=1), 1), (timedelta(hours=3), 3)]
    with pytest.raises(psycopg.errors.InvalidParameterValue):
        db.execute(f"SELECT FROM unnest('{{1 h, NULL}}'::interval[]) size, {call}")

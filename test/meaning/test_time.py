"""What the wall clock does: arrival-time windows, retention, and staying bounded."""

from datetime import timedelta

import pytest

from support import cql, create_database, rows, sync, value, wait_until
from support.processes import (file_transactions, private_kilobytes, restart, view_status,
                               worker_pid)

STORAGE = ("log", "cut", "chunk", "progress", "reject")


def now(db):
    return value(db, "SELECT clock_timestamp()")


def count(db, relation):
    return value(db, f"SELECT count(*) FROM {relation}")


def wait_for_retention(db):
    """Return once an event sent now, to a stream that nothing reads, has been trimmed."""
    cql(db, "CREATE STREAM IF NOT EXISTS witness (v int) WITH (retention = '300 ms')")
    for _ in range(2):
        db.execute("INSERT INTO witness VALUES (1)")
        wait_until(lambda: count(db, "witness") == 0)


def test_range_expires_by_the_wall_clock(db):
    cql(db, """CREATE STREAM s (v int);
               CREATE CONTINUOUS VIEW total AS SELECT count(*), sum(v) FROM s [RANGE 1 SECOND];
               CREATE CONTINUOUS VIEW moves AS SELECT CHANGES(v) FROM s [RANGE 1 SECOND]""")
    sync(db)
    before = now(db)
    db.execute("INSERT INTO s VALUES (7)")
    wait_until(lambda: count(db, "moves") > 0)
    after = now(db)
    wait_until(lambda: count(db, "moves") == 2)
    seen_gone = now(db)

    (*added, arrived), (*removed, left) = rows(
        db, "SELECT v, stream_diff, stream_time FROM moves ORDER BY stream_seq")
    assert (added, removed) == ([7, 1], [7, -1])
    assert before <= arrived <= after
    assert left == arrived + timedelta(seconds=1) <= seen_gone
    assert rows(db, "TABLE total") == [(0, None)]


def test_each_transaction_is_one_instant_at_its_arrival(db):
    cql(db, """CREATE STREAM s (v int);
               CREATE CONTINUOUS VIEW untimed AS SELECT ISTREAM(v) FROM s;
               CREATE CONTINUOUS VIEW timed AS SELECT ISTREAM(v) FROM s [RANGE 1 HOUR]""")
    sync(db)
    with db.transaction():
        db.execute("INSERT INTO s VALUES (1)")
        db.execute("INSERT INTO s VALUES (2)")
        before_commit = now(db)
    db.execute("INSERT INTO s VALUES (3)")
    sync(db)

    times = dict(rows(db, "SELECT v, stream_time FROM untimed"))
    assert before_commit <= times[1] == times[2] < times[3] <= now(db)
    assert dict(rows(db, "SELECT v, stream_time FROM timed")) == times


def test_final_window_closes_by_the_wall_clock(db):
    cql(db, """CREATE STREAM s (v int);
               CREATE CONTINUOUS VIEW closed WITH (emit = 'final') AS
                   SELECT ISTREAM(window_start, window_end, count(*) AS n)
                   FROM s [TUMBLE 1 SECOND] GROUP BY window_start, window_end""")
    sync(db)
    before = now(db)
    db.execute("INSERT INTO s VALUES (1), (2), (3)")
    [(start, end, events, emitted)] = wait_until(
        lambda: rows(db, "SELECT window_start, window_end, n, stream_time FROM closed"))
    assert events == 3
    assert start.microsecond == 0 and end == start + timedelta(seconds=1)
    assert before < end == emitted <= now(db)


def test_expiry_that_fell_due_while_paused_keeps_its_time(db):
    cql(db, """CREATE STREAM s (v int);
               CREATE CONTINUOUS VIEW running AS
                   SELECT CHANGES(count(*)) FROM s [RANGE 300 MILLISECONDS] HAVING count(*) > 0;
               CREATE CONTINUOUS VIEW paused AS
                   SELECT CHANGES(count(*)) FROM s [RANGE 300 MILLISECONDS] HAVING count(*) > 0""")
    sync(db)
    cql(db, "ALTER CONTINUOUS VIEW paused PAUSE")
    for _ in range(3):
        db.execute("INSERT INTO s VALUES (1)")
    sync(db)
    wait_until(lambda: value(db, "SELECT sum(stream_diff) FROM running") == 0)
    cql(db, "ALTER CONTINUOUS VIEW paused RESUME")
    sync(db)
    assert rows(db, "TABLE paused ORDER BY stream_seq") == rows(
        db, "TABLE running ORDER BY stream_seq")


def test_retention_removes_events_and_rejects(db):
    cql(db, """CREATE STREAM s (v int) WITH (retention = '500 ms');
               CREATE CONTINUOUS VIEW total AS SELECT sum(60 / v) FROM s""")
    sync(db)
    db.execute("INSERT INTO s VALUES (2), (0), (3)")
    sync(db)
    wait_until(lambda: count(db, "s") == 0 and count(db, "stream.rejects") == 0)
    assert rows(db, "SELECT events, bytes FROM stream.streams") == [(0, 0)]
    assert count(db, "stream_catalog.log") == 0
    assert value(db, "TABLE total") == 50
    assert view_status(db, "total", "failed") == 1


def test_retention_keeps_recent_events_and_rejects(db):
    cql(db, """CREATE STREAM s (v int) WITH (retention = '1 hour');
               CREATE CONTINUOUS VIEW total AS SELECT sum(60 / v) FROM s""")
    db.execute("INSERT INTO s VALUES (2), (0), (3)")
    wait_for_retention(db)
    assert (count(db, "s"), count(db, "stream.rejects")) == (3, 1)


def test_retention_keeps_what_windows_need(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    db = create_database(cluster, "kept")
    cql(db, """CREATE STREAM by_time (ts timestamptz, v int)
                   WITH (event_time = ts, retention = '100 ms');
               CREATE STREAM by_rows (v int) WITH (retention = '100 ms');
               CREATE CONTINUOUS VIEW hour AS SELECT sum(v) FROM by_time [RANGE 1 HOUR];
               CREATE CONTINUOUS VIEW pair AS SELECT sum(v) FROM by_rows [ROWS 2]""")
    sync(db)
    for clock, v in ("08:00", 1), ("10:00", 10), ("10:30", 100):
        db.execute("INSERT INTO by_time VALUES (%s, %s)", (f"2020-01-01 {clock}", v))
        db.execute("INSERT INTO by_rows VALUES (%s)", (v,))
        sync(db)
    wait_until(lambda: count(db, "by_time") < 3 and count(db, "by_rows") < 3)
    wait_for_retention(db)
    assert rows(db, "SELECT v FROM by_time ORDER BY v") == [(10,), (100,)]
    assert rows(db, "SELECT v FROM by_rows ORDER BY v") == [(10,), (100,)]

    with restart(cluster, db) as db:
        db.execute("INSERT INTO by_time VALUES ('2020-01-01 11:15', 1000)")
        db.execute("INSERT INTO by_rows VALUES (1000)")
        sync(db)
        assert (value(db, "TABLE hour"), value(db, "TABLE pair")) == (1100, 1100)


def test_retention_keeps_what_paused_and_failed_views_need(db):
    db.execute("""CREATE FUNCTION checked(v int) RETURNS int IMMUTABLE LANGUAGE plpgsql
                  AS 'BEGIN RETURN v + 0 / v; END'""")
    cql(db, """CREATE STREAM a (v int) WITH (retention = '100 ms');
               CREATE STREAM b (v int) WITH (retention = '100 ms');
               CREATE CONTINUOUS VIEW paused AS SELECT count(v) FROM a;
               CREATE CONTINUOUS VIEW failed WITH (on_error = 'stop') AS
                   SELECT count(checked(v)) FROM b""")
    sync(db)
    cql(db, "ALTER CONTINUOUS VIEW paused PAUSE")
    for v in range(3):
        db.execute(f"INSERT INTO a VALUES ({v}); INSERT INTO b VALUES ({v})")
    wait_for_retention(db)
    assert view_status(db, "failed") == "failed"
    assert (count(db, "a"), count(db, "b")) == (3, 3)

    db.execute("""CREATE OR REPLACE FUNCTION checked(v int) RETURNS int IMMUTABLE LANGUAGE plpgsql
                  AS 'BEGIN RETURN v; END'""")
    cql(db, "ALTER CONTINUOUS VIEW paused RESUME; ALTER CONTINUOUS VIEW failed RESUME")
    sync(db)
    assert (value(db, "TABLE paused"), value(db, "TABLE failed")) == (3, 3)
    wait_until(lambda: count(db, "a") + count(db, "b") == 0)


def test_clock_survives_trimming_everything(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    db = create_database(cluster, "trimmed")
    cql(db, "CREATE STREAM s (ts timestamptz) WITH (event_time = ts, retention = '100 ms')")
    noon = value(db, "INSERT INTO s VALUES ('2020-01-01 12:00') RETURNING ts")
    wait_until(lambda: count(db, "s") == 0)

    with restart(cluster, db) as db:
        assert value(db, "SELECT clock FROM stream.streams") == noon
        cql(db, """CREATE CONTINUOUS VIEW hour WITH (grace = '1 min') AS
                       SELECT count(*) FROM s [RANGE 1 HOUR]""")
        db.execute("INSERT INTO s VALUES ('2020-01-01 09:00'), ('2020-01-01 11:30')")
        sync(db)
        assert value(db, "SELECT clock FROM stream.streams") == noon
        assert rows(db, "SELECT clock, late FROM stream.views") == [(noon, 1)]
        assert value(db, "TABLE hour") == 1


def test_dropped_objects_leave_no_data(db):
    cql(db, """CREATE STREAM s (v int);
               CREATE CONTINUOUS VIEW v AS SELECT v, sum(1 / v) FROM s GROUP BY v""")
    db.execute("INSERT INTO s SELECT generate_series(0, 5000)")
    file_transactions(db, "s")
    assert all(count(db, f"stream_catalog.{table}") for table in STORAGE)

    cql(db, "DROP CONTINUOUS VIEW v")
    wait_until(lambda: not any(count(db, f"stream_catalog.{table}")
                               for table in ("chunk", "progress", "reject")))
    assert count(db, "s") == 5001

    # Neither these events nor this view have been seen by the worker when they go.
    cql(db, """INSERT INTO s SELECT generate_series(0, 5000);
               CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s;
               DROP STREAM s CASCADE""")
    wait_until(lambda: not any(count(db, f"stream_catalog.{table}")
                               for table in (*STORAGE, "registry")))


@pytest.mark.slow
def test_memory_and_disk_level_off(db):
    cql(db, """
        CREATE STREAM s (ts timestamptz, k text, v int)
            WITH (event_time = ts, retention = '100 ms');
        CREATE CONTINUOUS VIEW sliding AS
            SELECT k, count(*), max(1000 / v) FROM s [RANGE 5 SECONDS] GROUP BY k;
        CREATE CONTINUOUS VIEW tumbling WITH (grace = '1 s') AS
            SELECT window_end, count(DISTINCT k) FROM s [TUMBLE 5 SECONDS] GROUP BY window_end""")
    sync(db)
    worker = worker_pid(db)

    def peaks(seconds):
        """Send a thousand new keys for each second of event time."""
        samples = []
        for second in seconds:
            db.execute("""INSERT INTO s SELECT to_timestamp(n / 1000.0), md5(n::text), n %% 500
                          FROM generate_series(%(s)s * 1000::int, %(s)s * 1000 + 999) n""",
                       {"s": second})
            sync(db)
            samples.append({
                "state_bytes": value(db, "SELECT sum(state_bytes) FROM stream.views"),
                "worker memory": private_kilobytes(worker),
                **{table: count(db, f"stream_catalog.{table}")
                   for table in ("chunk", "progress", "head")}})
        wait_until(lambda: count(db, "s") <= 7000 and count(db, "stream_catalog.reject") == 0)
        return {**{name: max(sample[name] for sample in samples) for name in samples[0]},
                **{table: count(db, f"stream_catalog.{table}") for table in ("log", "cut")}}

    early = peaks(range(80))
    late = peaks(range(80, 400))
    assert {name: (early[name], late[name]) for name in early
            if late[name] > 1.5 * float(early[name]) + 2} == {}
    assert count(db, "sliding") == 4990
    assert view_status(db, "sliding", "failed") == 800

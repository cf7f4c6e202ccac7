"""Views that the wall clock moves: idle streams, ON ARRIVAL, every and stream.now()."""

from datetime import datetime, timedelta, timezone

import psycopg
import pytest

from support import cql, create_database, rows, sync, value, wait_until
from support.processes import restart, view_status

NOON = datetime(2020, 1, 1, 12, tzinfo=timezone.utc)


def after(seconds):
    return NOON + timedelta(seconds=seconds)


def now(db):
    return value(db, "SELECT clock_timestamp()")


def create_stream(db, name, options=""):
    cql(db, f"CREATE STREAM {name} (ts timestamptz, k int) WITH (event_time = ts{options})")


def send(db, stream, *seconds):
    db.execute(f"INSERT INTO {stream} SELECT unnest(%s), 1", [[after(s) for s in seconds]])


def let_time_pass(db, span="600 MILLISECONDS"):
    """Return once the worker has seen the wall clock move on by a span."""
    cql(db, f"""CREATE STREAM witness (v int);
                CREATE CONTINUOUS VIEW witnessed AS
                    SELECT DSTREAM(v) FROM witness [RANGE {span}]""")
    db.execute("INSERT INTO witness VALUES (1)")
    wait_until(lambda: rows(db, "TABLE witnessed"))
    cql(db, "DROP STREAM witness CASCADE")


def test_the_last_window_closes(db):
    create_stream(db, "s", ", idle = '1 s'")
    cql(db, """CREATE CONTINUOUS VIEW closed WITH (emit = 'final') AS
               SELECT ISTREAM(window_start, count(*)) FROM s [TUMBLE 2 SECONDS] GROUP BY 1""")
    before = now(db)
    send(db, "s", 0.5, 1, 1.75)
    wait_until(lambda: rows(db, "TABLE closed"))
    assert now(db) - before >= timedelta(seconds=1)
    let_time_pass(db)
    assert rows(db, "TABLE closed") == [(NOON, 3, 1, after(2))]


def test_a_session_of_one_event_closes(db):
    create_stream(db, "s", ", idle = '200 ms', lateness = '300 ms'")
    cql(db, """CREATE CONTINUOUS VIEW closed WITH (emit = 'final') AS
               SELECT ISTREAM(window_end, count(*))
               FROM s [SESSION GAP 400 MILLISECONDS PARTITION BY k] GROUP BY k, window_end""")
    send(db, "s", 0)
    wait_until(lambda: rows(db, "TABLE closed"))
    let_time_pass(db)
    assert rows(db, "TABLE closed") == [(after(0.4), 1, 1, after(0.4))]


@pytest.mark.parametrize("earlier", [[], [1.25]], ids=["never spoke", "fell silent"])
def test_a_join_closes_though_one_side_is_silent(db, earlier):
    for name in "s", "silent":
        create_stream(db, name, ", idle = '300 ms'")
    cql(db, """CREATE CONTINUOUS VIEW closed WITH (emit = 'final') AS
               SELECT ISTREAM(s.window_start, count(*), count(silent.k) AS met)
               FROM s [TUMBLE 2 SECONDS] LEFT JOIN silent [TUMBLE 2 SECONDS]
                 ON silent.window_start = s.window_start AND silent.k = s.k
               GROUP BY s.window_start""")
    with db.transaction():
        send(db, "s", 0.5, 1, 1.75)
        if earlier:
            send(db, "silent", *earlier)
    assert wait_until(lambda: rows(db, "TABLE closed")) == [
        (NOON, 3, 3 * len(earlier), 1, after(2))]


def test_an_unanswered_event_shows_when_both_streams_are_idle(db):
    for name in "asked", "answered":
        create_stream(db, name, ", idle = '200 ms'")
    cql(db, """CREATE CONTINUOUS VIEW overdue AS
               SELECT ts FROM asked q WHERE ts + interval '300 ms' < stream.now() AND NOT EXISTS (
                   SELECT FROM answered a
                   WHERE a.k = q.k AND a.ts BETWEEN q.ts AND q.ts + interval '300 ms')""")
    send(db, "asked", 0)
    assert wait_until(lambda: rows(db, "TABLE overdue")) == [(NOON,)]
    assert view_status(db, "overdue", "clock") > after(0.3)


def test_the_clock_stands_until_a_stream_is_idle(db):
    for name, options in ("never", ""), ("patient", ", idle = '1 hour'"):
        create_stream(db, name, options)
        cql(db, f"""CREATE CONTINUOUS VIEW {name}_count AS
                    SELECT count(*) FROM {name} [RANGE 100 MILLISECONDS]""")
        send(db, name, 0)
    let_time_pass(db)
    assert rows(db, "TABLE never_count UNION ALL TABLE patient_count") == [(1,), (1,)]
    assert rows(db, "SELECT clock FROM stream.streams") == [(NOON,), (NOON,)]


def test_an_idle_clock_goes_on_from_where_it_was(db):
    create_stream(db, "s", ", idle = '100 ms'")
    cql(db, """CREATE CONTINUOUS VIEW brief AS SELECT DSTREAM(ts) FROM s [RANGE 300 MILLISECONDS];
               CREATE CONTINUOUS VIEW hour AS SELECT count(*) FROM s [RANGE 1 HOUR]""")
    before = now(db)
    send(db, "s", 0)
    assert wait_until(lambda: rows(db, "TABLE brief")) == [(NOON, 1, after(0.3))]
    clock = value(db, "SELECT clock FROM stream.streams")
    assert after(0.3) <= clock <= NOON + (now(db) - before)

    # The clock has passed this time, so only the longer window can still take the event.
    send(db, "s", 0)
    sync(db)
    assert (view_status(db, "brief", "late"), value(db, "TABLE hour")) == (1, 2)


def test_idle_time_is_the_same_after_a_pause_and_a_restart(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    db = create_database(cluster, "idle")
    create_stream(db, "s", ", idle = '100 ms'")
    for name in "running", "paused":
        cql(db, f"""CREATE CONTINUOUS VIEW {name} WITH (grace = '1 min') AS
                    SELECT CHANGES(ts) FROM s [RANGE 200 MILLISECONDS]""")
    sync(db)
    cql(db, "ALTER CONTINUOUS VIEW paused PAUSE")
    send(db, "s", 0)
    wait_until(lambda: len(rows(db, "TABLE running")) == 2)
    send(db, "s", 0, 3600)

    with restart(cluster, db, "immediate") as db:
        wait_until(lambda: len(rows(db, "TABLE running")) == 4)
        cql(db, "ALTER CONTINUOUS VIEW paused RESUME")
        sync(db)
        for name in "running", "paused":
            assert rows(db, f"SELECT stream_diff, stream_time FROM {name} ORDER BY stream_seq") == [
                (1, NOON), (-1, after(0.2)), (1, after(3600)), (-1, after(3600.2))]
            assert view_status(db, name, "late") == 1


def test_on_arrival_ignores_event_time(db):
    create_stream(db, "s", ", lateness = '1 hour'")
    cql(db, """CREATE CONTINUOUS VIEW moves AS
                   SELECT CHANGES(ts) FROM s [RANGE 300 MILLISECONDS ON ARRIVAL WHERE k = 1];
               CREATE CONTINUOUS VIEW newest AS SELECT ts FROM s [ROWS 1 ON ARRIVAL WHERE k = 1]""")
    sync(db)
    before = now(db)
    send(db, "s", 0)
    send(db, "s", -86400)
    db.execute("INSERT INTO s VALUES (%s, 2)", [after(5)])
    wait_until(lambda: len(rows(db, "TABLE moves")) >= 4)

    times = {(ts, diff): at for ts, diff, at in rows(
        db, "SELECT ts, stream_diff, stream_time FROM moves")}
    assert before <= times[NOON, 1] < times[after(-86400), 1] <= now(db)
    for ts in NOON, after(-86400):
        assert times.pop((ts, -1)) - times.pop((ts, 1)) == timedelta(seconds=0.3)
    assert times == {}
    assert rows(db, "TABLE newest") == [(after(-86400),)]
    assert rows(db, "SELECT late FROM stream.views") == [(0,), (0,)]


def test_a_session_on_arrival_closes_by_the_wall_clock(db):
    create_stream(db, "s")
    cql(db, """CREATE CONTINUOUS VIEW closed WITH (emit = 'final') AS
               SELECT window_start, window_end, count(*)
               FROM s [SESSION GAP 300 MILLISECONDS PARTITION BY k ON ARRIVAL] GROUP BY k, 1, 2""")
    sync(db)
    before = now(db)
    send(db, "s", 0, 1000, -1000)
    [(start, end, events)] = wait_until(lambda: rows(db, "TABLE closed"))
    assert (end - start, events) == (timedelta(seconds=0.3), 3)
    assert before <= start and end <= now(db)


def test_one_view_cannot_window_both_times(db):
    create_stream(db, "s")
    with pytest.raises(psycopg.Error, match="arrival"):
        cql(db, """CREATE CONTINUOUS VIEW v AS SELECT count(*)
                   FROM s [RANGE 1 MINUTE] x JOIN s [RANGE 1 MINUTE ON ARRIVAL] y USING (k)""")


@pytest.mark.parametrize("window", ["", "[RANGE 1 HOUR]"], ids=["untimed", "arrival time"])
def test_every_follows_the_wall_clock(db, window):
    cql(db, f"""CREATE STREAM s (v int);
                CREATE CONTINUOUS VIEW arrivals AS SELECT ISTREAM(v) FROM s;
                CREATE CONTINUOUS VIEW total WITH (every = '250 ms') AS
                    SELECT sum(v) FROM s {window};
                CREATE CONTINUOUS VIEW reports WITH (every = '250 ms') AS
                    SELECT RSTREAM(sum(v)) FROM s {window} HAVING count(*) > 0""")
    sync(db)
    for v in 1, 10, 100:
        db.execute("INSERT INTO s VALUES (%s)", [v])
    wait_until(lambda: rows(db, "TABLE total") == [(111,)])
    db.execute("INSERT INTO s VALUES (1000)")
    wait_until(lambda: value(db, "SELECT count(*) FROM reports WHERE sum = 1111") >= 3)

    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        assert rows(db, "SELECT stream_time, sum FROM reports ORDER BY stream_seq") == rows(db, """
            SELECT due, sum(v)
            FROM generate_series(
                date_bin('250 ms', (SELECT min(stream_time) FROM arrivals), 'epoch'),
                (SELECT max(stream_time) FROM reports), '250 ms') due
            JOIN arrivals ON stream_time <= due GROUP BY due ORDER BY due""")


def test_every_holds_the_output_back_until_a_multiple(db):
    cql(db, """CREATE STREAM s (v int);
               CREATE CONTINUOUS VIEW rare WITH (every = '365000 days') AS SELECT v FROM s""")
    sync(db)
    db.execute("INSERT INTO s VALUES (1)")
    sync(db)
    assert (view_status(db, "rare"), rows(db, "TABLE rare")) == ("running", [])


@pytest.mark.parametrize("source", ["STREAM", "TABLE"])
def test_rows_expire_by_the_wall_clock(db, source):
    cql(db, f"""CREATE {source} offers (id int, expires timestamptz);
                CREATE CONTINUOUS VIEW open AS SELECT id FROM offers WHERE expires > stream.now();
                CREATE CONTINUOUS VIEW lapsed AS
                    SELECT ISTREAM(id) FROM offers WHERE expires <= stream.now();
                CREATE CONTINUOUS VIEW arrivals AS SELECT ISTREAM(id) FROM offers""")
    sync(db)
    expires = now(db) + timedelta(seconds=0.5)
    db.execute("INSERT INTO offers VALUES (1, %s), (2, %s), (3, NULL), (4, 'infinity')",
               [expires, expires + timedelta(days=1)])
    lapsed = wait_until(lambda: rows(db, "SELECT id, stream_time FROM lapsed"))
    assert now(db) >= expires
    sync(db)
    assert lapsed == [(1, max(expires, value(db, "SELECT min(stream_time) FROM arrivals")))]
    assert rows(db, "TABLE open ORDER BY id") == [(2,), (4,)]


def test_waiting_for_names_the_stream_that_holds_a_view_back(db):
    for name in "orders", "payments":
        create_stream(db, name)
    cql(db, """CREATE CONTINUOUS VIEW paid WITH (grace = '1 min') AS
               SELECT o.ts FROM orders o JOIN payments p
               ON p.k = o.k AND p.ts BETWEEN o.ts AND o.ts + interval '1 min'""")

    def waiting_for():
        sync(db)
        return view_status(db, "paid", "waiting_for") or ""

    send(db, "orders", 0, 100)
    assert "payments" in waiting_for()
    send(db, "payments", 10)
    assert "payments" in waiting_for()
    send(db, "payments", 500)
    assert "orders" in waiting_for()
    db.execute("SELECT stream.advance('orders', %s)", [after(500)])
    assert waiting_for() == ""
    assert rows(db, "TABLE paid") == [(NOON,)]


def test_waiting_for_explains_events_above_the_clock(db):
    create_stream(db, "readings", ", lateness = '1 min'")
    cql(db, "CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM readings [UNBOUNDED]")
    send(db, "readings", 0)
    sync(db)
    assert value(db, "TABLE v") == 0
    assert "readings" in (view_status(db, "v", "waiting_for") or "")

    db.execute("SELECT stream.advance('readings', %s)", [NOON])
    sync(db)
    assert (value(db, "TABLE v"), view_status(db, "v", "waiting_for")) == (1, None)

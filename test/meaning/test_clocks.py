"""Clocks under default options: fast devices, slow producers, silences, gaps and jumps."""

import threading
import time
from datetime import datetime, timezone

import psycopg
import pytest

from support import connect, cql, create_database, reload_views, rows, sync, value, wait_until
from support.processes import view_status


def stream(db, name="s", options=""):
    cql(db, f"""CREATE STREAM {name} (ts timestamptz DEFAULT now(), k int, v int DEFAULT 1)
                    WITH (event_time = ts{options})""")


def total_late(db):
    return value(db, "SELECT sum(late) FROM stream.views")


def next_xid(db):
    return value(db, "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint")


def test_a_fast_device_counts_at_once_and_makes_no_other_late(db):
    stream(db)
    cql(db, """CREATE CONTINUOUS VIEW minutes AS
                   SELECT window_start, count(*) FROM s [TUMBLE 1 MINUTE] GROUP BY 1;
               CREATE CONTINUOUS VIEW strict WITH (grace = '1 min') AS
                   SELECT window_start, count(*) FROM s [TUMBLE 1 MINUTE] GROUP BY 1;
               CREATE CONTINUOUS VIEW recent AS SELECT count(*) FROM s [RANGE 2 MINUTES]""")
    db.execute("INSERT INTO s (ts) VALUES (now() + '4 min')")
    sync(db)
    reload_views(db)
    db.execute("INSERT INTO s (k) SELECT generate_series(1, 100)")
    sync(db)
    assert rows(db, """SELECT (SELECT sum(count) FROM minutes), (SELECT sum(count) FROM strict),
                              (TABLE recent)""") == [(101, 100, 100)]
    assert total_late(db) == 0
    assert value(db, "SELECT clock <= clock_timestamp() + '1 s' FROM stream.streams")


def test_an_early_event_has_its_turn_when_the_wall_clock_gets_there(db):
    stream(db)
    cql(db, "CREATE CONTINUOUS VIEW last AS SELECT k FROM s [ROWS 1]")
    db.execute("INSERT INTO s (ts, k) VALUES (now(), 1), (now() + '2 s', 2)")
    wait_until(lambda: rows(db, "TABLE last") == [(2,)])


def test_advancing_beyond_max_future_takes_the_owner_and_force(db, new_role):
    stream(db)
    producer = new_role("producer")
    db.execute(f"GRANT INSERT ON s TO {producer}")
    with pytest.raises(psycopg.errors.DatetimeFieldOverflow, match="force => true"):
        db.execute("SELECT stream.advance('s', now() + '6 min')")
    with pytest.raises(psycopg.errors.InsufficientPrivilege), db.transaction():
        db.execute(f"SET LOCAL ROLE {producer}")
        db.execute("SELECT stream.advance('s', now() + '6 min', force => true)")
    db.execute("SELECT stream.advance('s', '2999-01-01 00:00Z', force => true)")
    sync(db)
    assert value(db, "SELECT clock FROM stream.streams").year == 2999


def test_sliding_results_empty_when_live_traffic_stops(db):
    stream(db, "live")
    stream(db, "history")
    stream(db, "held", ", idle = 'off'")
    cql(db, """CREATE STREAM passed AS SELECT * FROM live WHERE k = 1;
               CREATE CONTINUOUS VIEW by_now AS
                   SELECT count(*) FROM live WHERE ts > stream.now() - interval '1 s';
               CREATE CONTINUOUS VIEW appended AS SELECT DSTREAM(k) FROM live [RANGE 1 SECOND]""")
    for name in "live", "history", "held", "passed":
        cql(db, f"CREATE CONTINUOUS VIEW {name}_count AS SELECT count(*) FROM {name} [RANGE '1 s']")
    db.execute("""INSERT INTO history (ts) VALUES (now() - interval '6 min');
                  INSERT INTO held DEFAULT VALUES; INSERT INTO live (k) VALUES (1)""")
    sync(db)
    wait_until(lambda: rows(db, "SELECT * FROM live_count, by_now, passed_count") == [(0, 0, 0)])
    assert rows(db, "SELECT * FROM history_count, held_count") == [(1, 1)]
    assert rows(db, "TABLE appended") == []
    assert [value(db, f"SELECT count(*) FROM stream.window(NULL::{name}, interval '1 s')")
            for name in ("live", "history", "held")] == [0, 1, 1]


def test_a_derived_stream_with_its_own_time_can_be_idle(db):
    cql(db, """CREATE STREAM raw (j jsonb);
               CREATE STREAM parsed WITH (event_time = ts, idle = '200 ms') AS
                   SELECT (j->>'ts')::timestamptz AS ts FROM raw;
               CREATE CONTINUOUS VIEW closed WITH (emit = 'final') AS
                   SELECT window_start, count(*) FROM parsed [TUMBLE 1 SECOND] GROUP BY 1""")
    db.execute("""INSERT INTO raw VALUES ('{"ts": "2020-01-01 00:00:00.5Z"}')""")
    assert wait_until(lambda: rows(db, "SELECT count FROM closed")) == [(1,)]


def test_a_quiet_stream_holds_back_only_what_cannot_be_corrected(db):
    stream(db, "orders")
    stream(db, "refunds")
    join = """FROM orders o LEFT JOIN refunds r
              ON r.k = o.k AND r.ts BETWEEN o.ts AND o.ts + interval '1 hour'"""
    cql(db, f"""CREATE CONTINUOUS VIEW shown AS SELECT o.k, r.v {join};
                CREATE CONTINUOUS VIEW appended AS SELECT ISTREAM(o.k, r.v) {join}""")
    db.execute("INSERT INTO orders (k) VALUES (1)")
    sync(db)
    assert (rows(db, "TABLE shown"), rows(db, "TABLE appended")) == ([(1, None)], [])
    assert view_status(db, "shown", "waiting_for") is None
    assert "refunds" in view_status(db, "appended", "waiting_for")


def test_stragglers_of_one_transaction_show_each_step(db):
    stream(db)
    cql(db, """CREATE CONTINUOUS VIEW crossings AS
                   SELECT CHANGES(k) FROM s [PARTITION BY k ROWS 1] WHERE v = 1""")
    for device, seconds in (1, [3, 4, 5]), (2, [2, 0, 1]):
        db.execute("""INSERT INTO s SELECT '2020-01-01'::timestamptz + n * interval '1 s', %s,
                          (n %% 3 = 1)::int FROM unnest(%s) n""", [device, seconds])
    sync(db)
    assert rows(db, "SELECT k, stream_diff FROM crossings ORDER BY stream_seq") == [
        (1, 1), (1, -1), (2, 1), (2, -1)]


ORDERED_VIEWS = """
    CREATE STREAM passed AS SELECT * FROM s;
    CREATE CONTINUOUS VIEW final WITH (emit = 'final') AS
        SELECT window_start, count(*) FROM s [TUMBLE 100 MILLISECONDS] GROUP BY 1;
    CREATE CONTINUOUS VIEW gaps AS SELECT ISTREAM(ts - lag(ts) OVER (ORDER BY ts)) FROM passed;
    CREATE CONTINUOUS VIEW matched AS SELECT * FROM s MATCH_RECOGNIZE (
        ORDER BY ts MEASURES a.ts AS at PATTERN (a) DEFINE a AS v = 1)"""


def test_concurrent_producers_lose_nothing_where_order_is_needed(db, shared_cluster):
    def produce(number):
        with connect(shared_cluster, db.info.dbname) as client:
            for count in range(40):
                with client.transaction():
                    client.execute("INSERT INTO s (k) VALUES (%s)", [number])
                    time.sleep((number * count) % 5 / 1000)

    stream(db)
    cql(db, ORDERED_VIEWS)
    producers = [threading.Thread(target=produce, args=[number]) for number in range(8)]
    for each in producers:
        each.start()
    for each in producers:
        each.join()
    db.execute("INSERT INTO s (ts, v) SELECT max(ts) + '100 ms', 0 FROM s; SELECT pg_sleep(0.1)")

    # This waits out the five seconds.
    sync(db)
    assert rows(db, """SELECT (SELECT sum(count) FROM final), (SELECT count(*) FROM gaps),
                              (SELECT count(*) FROM matched)""") == [(320, 321, 320)]
    assert total_late(db) == 0


@pytest.mark.parametrize("options, advances", [(", lateness = '0'", False), ("", True),
                                               (", idle = '10 ms'", False)])
def test_the_wait_for_slow_producers_can_be_overridden(db, options, advances):
    stream(db, options=options)
    cql(db, "CREATE CONTINUOUS VIEW gaps AS SELECT ISTREAM(lag(ts) OVER (ORDER BY ts)) FROM s")
    db.execute("INSERT INTO s (ts) VALUES (now() + '900 ms')")
    if advances:
        db.execute("SELECT stream.advance('s', max(ts)) FROM s")
    wait_until(lambda: rows(db, "TABLE gaps"))

    # Otherwise the event would be shown by a cut that is five seconds after its time.
    assert value(db, """SELECT min(p."position") < (SELECT max(ts) FROM s) + '5 s'
                        FROM stream_catalog.progress, stream_catalog.place(view) p
                        WHERE p.sequence = 1""")


def test_transactions_first_seen_together_do_not_make_each_other_late(new_cluster):
    cluster = new_cluster()
    db = create_database(cluster, "outage")
    stream(db)
    cql(db, ORDERED_VIEWS)
    sync(db)
    with connect(cluster, "outage") as blocker, blocker.transaction():
        blocker.execute("LOCK stream_catalog.head")
        for second in 30, 20, 10, 40:
            db.execute(f"INSERT INTO s (ts) VALUES ('2020-01-01 00:00:{second}Z')")
        wait_until(lambda: value(db, """SELECT count(*) FROM pg_locks WHERE NOT granted
                                        AND waitstart < clock_timestamp() - interval '300 ms'"""))
    sync(db)
    assert rows(db, "SELECT (SELECT sum(count) FROM final), count(*) FROM gaps") == [(3, 4)]

    db.execute("INSERT INTO s (ts) VALUES ('2020-01-01 00:00:15Z')")
    sync(db)
    assert total_late(db) == 3


def test_a_final_minute_falls_in_its_own_hour(db):
    stream(db)
    cql(db, """CREATE STREAM minutes WITH (emit = 'final') AS
                   SELECT window_start AS minute, count(*) AS n FROM s [TUMBLE 1 MINUTE] GROUP BY 1;
               CREATE STREAM batched WITH (emit = 'final', every = '7 min') AS
                   SELECT window_start AS minute, count(*) AS n FROM s [TUMBLE 1 MINUTE]
                   GROUP BY 1""")
    for name in "minutes", "batched":
        cql(db, f"""CREATE CONTINUOUS VIEW {name}_hours WITH (emit = 'final') AS
                        SELECT window_start, sum(n) FROM {name} [TUMBLE 1 HOUR] GROUP BY 1""")
    db.execute("INSERT INTO s (ts) VALUES ('2020-01-01 10:59:30Z')")
    for clock in "10:59:59.999999", "11:00", "11:01", "13:00":
        db.execute(f"SELECT stream.advance('s', '2020-01-01 {clock}Z')")
        sync(db)
    hour = datetime(2020, 1, 1, 10, tzinfo=timezone.utc)
    assert rows(db, "TABLE minutes_hours") == rows(db, "TABLE batched_hours") == [(hour, 1)]


def test_timers_alone_commit_seldom(new_cluster):
    db = create_database(new_cluster(), "timers")
    cql(db, """CREATE TABLE offers AS SELECT now() + n * interval '1 ms' AS expires
                   FROM generate_series(1, 60000) n;
               CREATE CONTINUOUS VIEW open AS
                   SELECT count(*) FROM offers WHERE expires > stream.now()""")
    sync(db)
    began, first, count = time.monotonic(), next_xid(db), value(db, "TABLE open")
    wait_until(lambda: value(db, "TABLE open") < count - 2000)
    assert next_xid(db) - first <= 10 * (time.monotonic() - began) + 3


def test_a_gap_of_years_is_crossed_in_bounded_steps(db):
    stream(db)
    cql(db, """CREATE CONTINUOUS VIEW brief WITH (every = '10 s', retention = '1 min') AS
                   SELECT RSTREAM(count(*)) FROM s [UNBOUNDED];
               CREATE CONTINUOUS VIEW endless WITH (every = '10 s') AS
                   SELECT RSTREAM(count(*)) FROM s [UNBOUNDED];
               CREATE CONTINUOUS VIEW other AS SELECT count(*) FROM s""")
    db.execute("INSERT INTO s (ts) VALUES ('1970-01-01 00:00Z')")
    sync(db)
    db.execute("INSERT INTO s (ts) VALUES ('2020-01-01 00:00Z')")
    wait_until(lambda: value(db, "TABLE other") == 2)
    first = value(db, "SELECT max(stream_seq) FROM endless")
    wait_until(lambda: value(db, "SELECT max(stream_seq) FROM endless") > first)
    cql(db, "ALTER CONTINUOUS VIEW endless PAUSE")
    assert value(db, """SELECT max(stream_time) - min(stream_time)
                               = (count(*) - 1) * interval '10 s' FROM endless""")
    assert rows(db, "SELECT count(*), max(stream_seq) < 10, max(count) FROM brief") == [
        (6, True, 2)]


def test_the_event_that_ends_a_gap_counts_only_at_its_end(db):
    stream(db)
    cql(db, """CREATE CONTINUOUS VIEW v WITH (every = '1 min') AS
                   SELECT CHANGES(count(*), date_trunc('year', stream.now())) FROM s""")
    for day in "01-01", "06-01":
        db.execute(f"INSERT INTO s (ts) VALUES ('2020-{day} 00:00Z')")
        sync(db)
    assert rows(db, """SELECT count, to_char(stream_time, 'MM-DD HH24:MI') FROM v
                       WHERE stream_diff = 1 ORDER BY 1""") == [(1, "01-01 00:00"),
                                                                (2, "06-01 00:00")]


def test_a_feed_that_shows_the_clock_skips_what_would_expire_in_a_gap(db):
    stream(db)
    cql(db, """CREATE CONTINUOUS VIEW v WITH (every = '1 s', retention = '1 min') AS
                   SELECT CHANGES(count(*), stream.now()) FROM s;
               CREATE CONTINUOUS VIEW seen AS SELECT count AS n, count(*) FROM v GROUP BY 1""")
    sync(db)
    db.execute("INSERT INTO s (ts) VALUES ('2020-01-01Z'), ('2022-01-01Z'), ('2024-01-01Z')")
    sync(db)
    assert rows(db, "SELECT count(*), max(stream_seq) < 200 FROM v") == [(120, True)]
    assert rows(db, "SELECT n FROM seen ORDER BY 1") == [(1,), (2,), (3,)]


def test_arrival_time_goes_on_after_the_system_clock_has_jumped(new_cluster):
    cluster = new_cluster()
    db = create_database(cluster, "jump")
    cql(db, """CREATE STREAM s (v int);
               CREATE CONTINUOUS VIEW recent AS SELECT count(*) FROM s [RANGE 1 SECOND];
               CREATE CONTINUOUS VIEW gone AS SELECT DSTREAM(v) FROM s [RANGE 1 SECOND]""")
    sync(db)
    db.execute("""UPDATE stream_catalog.head
                  SET arrival = arrival + '1 hour', made_at = made_at + '1 hour'""")
    db.execute("INSERT INTO s VALUES (1)")
    wait_until(lambda: rows(db, "TABLE gone"))
    assert rows(db, "SELECT *, (SELECT count(*) FROM stream.window(NULL::s, interval '1 s')) "
                    "FROM recent") == [(0, 0)]
    assert "the system clock is 3600 s behind" in cluster.log.read_text()


def test_a_running_view_follows_its_streams_options(db):
    stream(db, options=", idle = 'off'")
    cql(db, "CREATE CONTINUOUS VIEW recent AS SELECT count(*) FROM s [RANGE '100 ms']")
    db.execute("INSERT INTO s DEFAULT VALUES")
    sync(db)
    assert value(db, "TABLE recent") == 1
    cql(db, "ALTER STREAM s RESET (idle)")
    wait_until(lambda: value(db, "TABLE recent") == 0, 10)

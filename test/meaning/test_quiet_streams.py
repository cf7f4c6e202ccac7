"""A stream that has gone quiet, or has never had an event, holds back no view that corrects."""

import psycopg
import pytest

from support import cql, reload_views, rows, sync, value, wait_until
from support.processes import let_arrival_time_jump, view_status

ABSENT = "SELECT k FROM {} o WHERE NOT EXISTS (SELECT FROM quiet [RANGE 1 HOUR] q WHERE q.k = o.k)"
HOURLY = "SELECT window_start, count(*) FROM {} [TUMBLE 1 HOUR] GROUP BY 1"
MATCHES = """MATCH_RECOGNIZE (
                 PARTITION BY k ORDER BY ts MEASURES a.ts AS at PATTERN (a) DEFINE a AS true)"""
GAPS = """SELECT tick, n FROM generate_series(now(), now(), '1 s') tick
          LEFT JOIN (SELECT window_start AS tick, count(*) AS n FROM {} [TUMBLE 1 SECOND]
                     GROUP BY 1) counts USING (tick)"""


@pytest.fixture(autouse=True)
def sources(db):
    cql(db, """CREATE STREAM busy (ts timestamptz, k int) WITH (event_time = ts);
               CREATE STREAM quiet (ts timestamptz, k int) WITH (event_time = ts);
               CREATE TABLE t AS SELECT 1 AS k""")


def run(db, *statements):
    for statement in statements:
        db.execute(statement)
        sync(db)


def feed(db, columns="k"):
    return rows(db, f"SELECT {columns}, stream_diff FROM feed ORDER BY stream_seq")


def test_a_feed_follows_its_table_before_the_first_event(db):
    began = value(db, "SELECT now()")
    cql(db, f"CREATE CONTINUOUS VIEW feed AS CHANGES({ABSENT.format('t')})")
    sync(db)
    assert (feed(db), view_status(db, "feed", "waiting_for")) == ([(1, 1)], None)
    reload_views(db)
    run(db, "INSERT INTO t VALUES (2)")
    cql(db, "ALTER CONTINUOUS VIEW feed REFRESH")
    sync(db)
    run(db, "INSERT INTO quiet VALUES ('2020-01-01Z', 1)", "DELETE FROM t WHERE k = 2")
    assert feed(db) == [(1, 1), (2, 1), (1, -1), (2, -1)]
    assert rows(db, """SELECT stream_time BETWEEN %s AND now(), stream_time = '2020-01-01Z'
                       FROM feed ORDER BY stream_seq""", [began]) == (
        2 * [(True, False)] + 2 * [(False, True)])


@pytest.mark.parametrize("others", ["busy", "(VALUES (2)) AS v (k), LATERAL (SELECT)"])
@pytest.mark.parametrize("options", ["", "WITH (every = '50 ms')"])
def test_a_feed_shows_its_other_inputs_before_the_first_event(db, others, options):
    query = ABSENT.format(f"(SELECT k FROM {others} l)")
    cql(db, f"CREATE CONTINUOUS VIEW feed {options} AS CHANGES({query})")
    sync(db)
    run(db, "INSERT INTO busy VALUES (now(), 2)")
    assert wait_until(lambda: feed(db)) == [(2, 1)]


def test_an_untimed_feed_shows_its_constants_before_the_first_event(db):
    cql(db, "CREATE CONTINUOUS VIEW feed AS CHANGES(VALUES (1) EXCEPT SELECT k FROM quiet)")
    sync(db)
    assert feed(db, "column1") == [(1, 1)]


@pytest.mark.parametrize("options", ["", "WITH (every = '10 ms')"])
def test_an_aggregate_over_nothing_makes_no_instant(db, options):
    cql(db, f"""CREATE CONTINUOUS VIEW feed {options} AS
                    SELECT CHANGES(count(*)) FROM quiet [RANGE 1 HOUR]""")
    run(db, "SELECT", "SELECT pg_sleep(0.05)", "INSERT INTO quiet VALUES ('2020-01-01Z', 1)")
    assert feed(db, "count") == [(1, 1)]


@pytest.mark.parametrize("definition", ["AS ISTREAM", "WITH (grace = '1 min') AS CHANGES"])
def test_a_view_that_awaits_its_clock_says_so(db, definition):
    cql(db, f"CREATE CONTINUOUS VIEW v {definition}({ABSENT.format('t')})")
    sync(db)
    assert view_status(db, "v", "waiting_for").startswith("the first event of stream quiet")
    assert rows(db, "TABLE v") == []
    run(db, "SELECT stream.advance('quiet', '2020-01-01')")
    assert (view_status(db, "v", "waiting_for"), rows(db, "SELECT k FROM v")) == (None, [(1,)])


def test_a_feed_that_loses_its_grace_stops_waiting(db):
    cql(db, f"CREATE CONTINUOUS VIEW feed WITH (grace = '1 min') AS CHANGES({ABSENT.format('t')})")
    run(db, "SELECT", "INSERT INTO t VALUES (2)")
    cql(db, "ALTER CONTINUOUS VIEW feed RESET (grace)")
    run(db, "DELETE FROM t WHERE k = 1")
    assert sorted(feed(db)) == [(1, -1), (1, 1), (2, 1)]


def test_rows_from_before_the_clock_expire_with_those_after_them(db):
    cql(db, """CREATE CONTINUOUS VIEW feed WITH (retention = '1 hour') AS CHANGES(
                   SELECT k FROM t UNION ALL SELECT k FROM quiet [TUMBLE 1 MINUTE])""")
    run(db, "SELECT", "INSERT INTO t VALUES (2)", "SELECT stream.advance('quiet', '2019-01-01Z')",
        "INSERT INTO quiet VALUES ('2020-01-01 10:00Z', 3), ('2020-01-01 10:59Z', 4)")
    assert feed(db) == [(1, 1), (2, 1), (3, 1), (4, 1)]
    run(db, "INSERT INTO quiet VALUES ('2020-01-01 11:00Z', 5)")
    assert (feed(db), view_status(db, "feed", "late")) == ([(4, 1), (5, 1)], 0)


@pytest.mark.parametrize("once_had_events", [False, True])
def test_a_merged_stream_goes_by_its_busy_source(db, once_had_events):
    cql(db, f"""CREATE STREAM merged AS TABLE busy UNION ALL TABLE quiet;
                CREATE STREAM passed AS SELECT * FROM merged WHERE k > 0;
                CREATE CONTINUOUS VIEW hourly AS {HOURLY.format('merged')};
                CREATE CONTINUOUS VIEW recent AS SELECT k FROM passed [RANGE 1 HOUR];
                CREATE CONTINUOUS VIEW final WITH (emit = 'final') AS {HOURLY.format('passed')}""")
    if once_had_events:
        run(db, "INSERT INTO quiet VALUES ('2020-01-01 09:00Z', 0)")
    run(db, "INSERT INTO busy VALUES ('2020-01-01 10:00Z', 1), ('2020-01-01 10:50Z', 2)")
    reload_views(db)
    run(db, "INSERT INTO busy VALUES ('2020-01-01 11:10Z', 0)")
    assert value(db, "SELECT sum(count) FROM hourly") == 3 + once_had_events
    assert rows(db, "TABLE recent") == [(2,)]
    assert rows(db, "SELECT k FROM stream.window(NULL::passed, interval '1 hour')") == [(2,)]
    assert rows(db, "TABLE final") == []

    run(db, "INSERT INTO quiet VALUES ('2020-01-01 10:55Z', 3), ('2020-01-01 11:00Z', 0)")
    assert rows(db, "TABLE recent ORDER BY 1") == [(2,), (3,)]
    assert rows(db, "SELECT count FROM final") == [(3,)]
    assert value(db, "SELECT sum(late) FROM stream.views") == 0


def test_a_merged_stream_keeps_its_sources_lateness(db):
    cql(db, """ALTER STREAM busy SET (lateness = '10 min');
               CREATE STREAM merged AS TABLE busy UNION ALL TABLE quiet;
               CREATE CONTINUOUS VIEW recent AS SELECT k FROM merged [RANGE 1 HOUR]""")
    run(db, "INSERT INTO busy VALUES ('2020-01-01 10:00Z', 1), ('2020-01-01 10:15Z', 2)")
    assert rows(db, "TABLE recent") == [(1,)]


def test_a_pattern_waits_only_for_its_own_stream(db):
    cql(db, f"""CREATE CONTINUOUS VIEW v AS SELECT k FROM busy {MATCHES}
                    WHERE k NOT IN (SELECT k FROM quiet [PARTITION BY k ROWS 1])""")
    run(db, "INSERT INTO busy VALUES ('2020-01-01 10:00Z', 1), ('2020-01-01 10:10Z', 2)")
    assert rows(db, "TABLE v ORDER BY 1") == [(1,), (2,)]
    run(db, "INSERT INTO quiet VALUES ('2019-01-01Z', 1), ('2021-01-01Z', 9)",
        "INSERT INTO busy VALUES ('2020-01-01 10:20Z', 3)")
    assert (rows(db, "TABLE v ORDER BY 1"), view_status(db, "v", "late")) == ([(2,), (3,)], 0)


@pytest.mark.parametrize("time", ["now()", "'2020-01-01 10:00:00.01Z'"])
def test_the_last_period_is_shown_when_traffic_stops(db, time):
    cql(db, f"""CREATE CONTINUOUS VIEW v WITH (every = '100 ms') AS {HOURLY.format('busy')};
                CREATE CONTINUOUS VIEW feed WITH (every = '100 ms') AS
                    CHANGES({HOURLY.format('busy')})""")
    for count in 1, 2:
        db.execute(f"INSERT INTO busy SELECT coalesce(min(ts), {time}) FROM busy")
        wait_until(lambda: rows(db, "SELECT count FROM v") == [(count,)])
        wait_until(lambda: (count, 1) in feed(db, "count"))
    assert feed(db, "count") == [(1, 1), (1, -1), (2, 1)]

    written = "SELECT xmin::text FROM v UNION ALL SELECT xmin::text FROM feed"
    before = rows(db, written)
    cql(db, "ALTER CONTINUOUS VIEW v REFRESH; ALTER CONTINUOUS VIEW feed REFRESH")
    run(db, "SELECT", "SELECT pg_sleep(0.2)")
    assert rows(db, written) == before


def test_a_replay_keeps_to_the_periods_of_its_own_clock(db):
    cql(db, """CREATE CONTINUOUS VIEW feed WITH (every = '1 hour') AS
                   SELECT CHANGES(count(*)) FROM busy [UNBOUNDED];
               CREATE CONTINUOUS VIEW strict WITH (every = '1 hour', grace = '1 min') AS
                   SELECT count(*) FROM busy [UNBOUNDED]""")
    run(db, *(f"INSERT INTO busy VALUES ('2020-01-01 {time}Z')"
              for time in ("10:10", "10:20", "11:10", "11:20")))
    assert feed(db, "count") == [(2, 1)]
    let_arrival_time_jump(db, "2 hours")
    sync(db)
    assert (feed(db, "count"), rows(db, "TABLE strict")) == ([(2, 1), (2, -1), (4, 1)], [(2,)])


def test_a_rebuild_that_could_repeat_a_period_is_refused(db):
    cql(db, """CREATE CONTINUOUS VIEW feed WITH (every = '1 hour') AS
                   SELECT CHANGES(k) FROM busy [UNBOUNDED]""")
    sync(db)
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="every"):
        cql(db, "ALTER CONTINUOUS VIEW feed REFRESH")


@pytest.mark.parametrize("options", ["", ", grace = '1 min'"])
@pytest.mark.parametrize("name", ["busy", "quiet"])
def test_gaps_are_filled_up_to_now_without_traffic(db, name, options):
    run(db, "INSERT INTO busy VALUES (now() - interval '1 hour')")
    cql(db, f"CREATE CONTINUOUS VIEW v WITH (every = '100 ms'{options}) AS {GAPS.format(name)}")
    sync(db)
    first = value(db, "SELECT tick FROM v")
    wait_until(lambda: value(db, "SELECT tick > %s + interval '300 ms' FROM v", [first]))


@pytest.mark.parametrize("time", ["clock_timestamp()", "'2020-01-01 10:00:00.01Z'"])
@pytest.mark.parametrize("options", ["", "WITH (every = '30 ms')"])
@pytest.mark.parametrize("condition", ["true", "ts > now() - interval '100 ms'"])
def test_a_paused_feed_appends_what_a_running_one_did(db, time, options, condition):
    query = f"""CHANGES(SELECT count(*), sum(k) FROM (
                    SELECT k FROM t UNION ALL
                    SELECT k FROM busy [UNBOUNDED] WHERE {condition}) both_kinds)"""
    cql(db, f"""CREATE CONTINUOUS VIEW feed {options} AS {query};
                CREATE CONTINUOUS VIEW twin {options} AS {query}""")
    sync(db)
    cql(db, "ALTER CONTINUOUS VIEW twin PAUSE")
    for n in range(12):
        source = f"busy VALUES ({time}, " if n > 2 and n % 3 else "t VALUES ("
        run(db, f"INSERT INTO {source}{n})", f"SELECT pg_sleep({n % 4 * 0.025})")
    run(db, "SELECT pg_sleep(0.2)")
    cql(db, "ALTER CONTINUOUS VIEW twin RESUME")
    sync(db)
    assert len(feed(db, "count")) > 6
    assert rows(db, "TABLE twin ORDER BY stream_seq") == rows(db, "TABLE feed ORDER BY stream_seq")


def test_a_quiet_pattern_holds_back_no_other_window(db):
    cql(db, f"""CREATE CONTINUOUS VIEW feed WITH (retention = '1 hour') AS CHANGES(
                    SELECT count(*) FROM busy [TUMBLE 1 HOUR] GROUP BY window_start
                    UNION ALL SELECT -k FROM quiet {MATCHES})""")
    for minute in 30, 40, 10:
        run(db, f"INSERT INTO busy VALUES ('2020-01-01 10:{minute}Z', 1)")
        reload_views(db)
    run(db, "INSERT INTO quiet VALUES ('2019-01-01Z', 7)")
    assert feed(db, "count") == [(1, 1), (1, -1), (2, 1), (2, -1), (3, 1), (-7, 1)]


def test_the_last_period_of_a_pattern_is_shown(db):
    cql(db, f"""CREATE CONTINUOUS VIEW v WITH (every = '100 ms') AS
                    SELECT count(*) FROM busy {MATCHES}""")
    db.execute("INSERT INTO busy VALUES (now() - interval '4 s', 1)")
    wait_until(lambda: rows(db, "TABLE v") == [(1,)])


def test_a_query_that_shows_the_clock_follows_its_table_meanwhile(db):
    cql(db, """CREATE CONTINUOUS VIEW v WITH (every = '100 ms') AS
                   SELECT (SELECT count(*) FROM busy) AS events, (SELECT count(*) FROM t) AS rows,
                          extract(year FROM stream.now()) AS year""")
    for statement, expected in [("SELECT", (0, 1, None)),
                                ("INSERT INTO t VALUES (2)", (0, 2, None)),
                                ("INSERT INTO busy VALUES ('2020-06-01Z')", (1, 2, 2020)),
                                ("INSERT INTO t VALUES (3)", (1, 3, 2020)),
                                ("INSERT INTO busy VALUES ('2022-06-01Z')", (2, 3, 2022))]:
        run(db, statement)
        wait_until(lambda: rows(db, "TABLE v") == [expected])
        reload_views(db)


def test_a_view_that_has_run_ahead_of_its_stream_shows_its_changes(db):
    cql(db, """CREATE CONTINUOUS VIEW v WITH (every = '100 ms') AS
                   SELECT count(*) FROM busy [RANGE 1 DAY]""")
    run(db, "INSERT INTO busy VALUES (now() - interval '1 min')")
    let_arrival_time_jump(db, "3 min")
    run(db, "SELECT", "INSERT INTO busy VALUES (now())")
    wait_until(lambda: rows(db, "TABLE v") == [(2,)], 20)


def test_a_view_that_loses_its_clock_keeps_its_rows(db):
    for name in "busy", "quiet":
        cql(db, f"""CREATE OR REPLACE CONTINUOUS VIEW feed WITH (retention = '1 hour') AS
                        SELECT CHANGES(k) FROM {name} [RANGE 1 HOUR]""")
        run(db, "INSERT INTO busy VALUES ('2020-01-01Z', 1)", "SELECT")
        assert feed(db) == [(1, 1)]


def test_a_change_that_waits_for_its_period_outlasts_a_reload(db):
    cql(db, """CREATE CONTINUOUS VIEW v WITH (every = '1 hour') AS
                   SELECT count(*), stream.now() FROM busy""")
    run(db, "INSERT INTO busy VALUES ('2020-01-01 10:00Z')",
        "INSERT INTO busy VALUES ('2020-01-01 10:01Z')")
    reload_views(db)
    sync(db)
    let_arrival_time_jump(db, "2 hours")
    sync(db)
    assert rows(db, "SELECT count FROM v") == [(2,)]


def test_events_wait_for_a_pattern_whose_clock_they_are_compared_with(db):
    cql(db, f"""CREATE CONTINUOUS VIEW v AS
                    SELECT k FROM busy [UNBOUNDED] WHERE ts > stream.now() - interval '1 hour'
                    UNION ALL SELECT k FROM quiet {MATCHES}""")
    run(db, "INSERT INTO busy VALUES ('2019-01-01Z', 1), ('2020-01-01Z', 2)")
    assert rows(db, "TABLE v") == []
    assert "quiet" in view_status(db, "v", "waiting_for")
    run(db, "SELECT stream.advance('quiet', '2020-01-01Z')")
    assert rows(db, "TABLE v") == [(2,)]

"""Everyday events that come late or not at all, and a view's retention, without a grace."""

from datetime import datetime, timezone

import pytest

from support import cql, each_cache, reload_views, rows, sync, value, wait_until
from support.processes import view_status

HOURLY = "SELECT window_start, device, sum(v) FROM m [TUMBLE 1 HOUR] {} GROUP BY 1, 2"


def at(hour, minute=0):
    return datetime(2020, 3, 1, hour, minute, tzinfo=timezone.utc)


def send(db, *events, stream="m"):
    """Each event is a transaction that the views take before the next is sent."""
    for event in events:
        db.execute(f"INSERT INTO {stream} VALUES (%s, %s, %s)", event)
        sync(db)


def create_streams(db, *names):
    for name in names:
        cql(db, f"CREATE STREAM {name} (ts timestamptz, device text, v int) WITH (event_time = ts)")


def late_device(db, options=""):
    create_streams(db, "m")
    cql(db, f"""CREATE CONTINUOUS VIEW hourly {options} AS {HOURLY.format("")};
                CREATE CONTINUOUS VIEW untimed AS
                    SELECT date_trunc('hour', ts), device, sum(v) FROM m GROUP BY 1, 2""")
    send(db, (at(10, 10), "b", 1), (at(11, 2), "a", 1), (at(10, 58), "b", 10))


def sums_of_b(db):
    sync(db)
    return [value(db, f"SELECT sum FROM {view} WHERE device = 'b'")
            for view in ("hourly", "untimed")]


def test_a_late_device_counts_and_repairs_do_no_harm(db):
    late_device(db)
    assert sums_of_b(db) == [11, 11]

    cql(db, """ALTER CONTINUOUS VIEW hourly SET (grace = '1 day');
               INSERT INTO m SELECT e.*
               FROM stream.rejects, jsonb_populate_record(NULL::m, event) e""")
    assert sums_of_b(db) == [11, 11]

    cql(db, "CREATE OR REPLACE CONTINUOUS VIEW hourly WITH (grace = '2 days', force = true) AS "
        + HOURLY.format("WHERE v > 0"))
    assert sums_of_b(db) == [11, 11]
    assert view_status(db, "hourly", "late") == 0


def test_a_replacement_without_the_grace_counts_what_was_late(db):
    late_device(db, "WITH (grace = '1 min')")
    assert (sums_of_b(db), view_status(db, "hourly", "late")) == ([1, 11], 1)
    cql(db, "CREATE OR REPLACE CONTINUOUS VIEW hourly AS " + HOURLY.format("WHERE v > 0"))
    assert sums_of_b(db) == [11, 11]


def test_the_producer_that_began_first_may_commit_second(db):
    create_streams(db, "m")
    windows = "SELECT window_start, sum(v) FROM m [TUMBLE 1 SECOND] GROUP BY 1"
    cql(db, f"""CREATE CONTINUOUS VIEW running AS
                    SELECT v, sum(v) OVER (PARTITION BY device ORDER BY ts) FROM m;
                CREATE CONTINUOUS VIEW final WITH (emit = 'final') AS {windows};
                CREATE STREAM seconds WITH (emit = 'final') AS {windows}""")
    sync(db)
    # The end of a window, to come within a second, so that no event is yet five seconds old
    end = value(db, "SELECT date_trunc('second', now()) + '1 s'")
    for offset, v in ("-500 ms", 1), ("1 ms", 10), ("-1 ms", 100):
        db.execute("INSERT INTO m VALUES (%s + %s::interval, 'a', %s)", [end, offset, v])
        wait_until(lambda: rows(db, "SELECT FROM running WHERE v = %s", [v]))
    db.execute("SELECT stream.advance('m', %s)", [end])
    sync(db)
    assert rows(db, "TABLE running ORDER BY sum") == [(1, 1), (100, 101), (10, 111)]
    assert rows(db, "SELECT sum FROM final UNION ALL SELECT sum FROM seconds") == [(101,), (101,)]
    assert value(db, "SELECT sum(late) FROM stream.views") == 0


def test_history_out_of_order_is_late_only_for_what_was_emitted(db):
    create_streams(db, "m")
    cql(db, f"""CREATE CONTINUOUS VIEW running AS SELECT v, sum(v) OVER (ORDER BY ts) FROM m;
                CREATE CONTINUOUS VIEW final WITH (emit = 'final') AS {HOURLY.format("")}""")
    send(db, (at(10, 30), "a", 1), (at(11, 1), "a", 10), (at(10, 59), "a", 100))
    assert rows(db, "TABLE running ORDER BY sum") == [(1, 1), (100, 101), (10, 111)]
    assert rows(db, "TABLE final") == [(at(10), "a", 1)]
    assert rows(db, "SELECT name::text, event->'v' FROM stream.rejects") == [("final", 100)]


@pytest.mark.parametrize("output", ["", "ISTREAM"])
def test_stragglers_of_one_transaction_match_though_their_deadline_has_passed(db, output):
    create_streams(db, "m")
    cql(db, f"""CREATE CONTINUOUS VIEW pairs AS SELECT {output}(total) FROM m MATCH_RECOGNIZE (
                    PARTITION BY device ORDER BY ts MEASURES sum(v) AS total
                    PATTERN (a b) WITHIN 5 SECONDS)""")
    send(db, (at(10, 1), "a", 1))
    db.execute("INSERT INTO m VALUES (%s, 'b', 10), (%s, 'b', 100)",
               [at(10).replace(second=second) for second in (10, 12)])
    sync(db)
    assert (rows(db, "SELECT total FROM pairs"), view_status(db, "pairs", "late")) == ([(110,)], 0)


def test_a_quiet_stream_does_not_hold_a_union_back(db):
    create_streams(db, "web", "phone")
    cql(db, """CREATE CONTINUOUS VIEW hits AS SELECT window_start, sum(v) FROM (
                   SELECT window_start, v FROM web [TUMBLE 1 HOUR] UNION ALL
                   SELECT window_start, v FROM phone [TUMBLE 1 HOUR]) both_kinds GROUP BY 1""")
    send(db, (at(10), "w", 1), stream="web")
    assert rows(db, "TABLE hits") == [(at(10), 1)]

    send(db, (at(10, 1), "p", 10), stream="phone")
    send(db, (at(10, 30), "w", 1), (at(15, 30), "w", 1), stream="web")
    assert rows(db, "TABLE hits ORDER BY 1") == [(at(10), 12), (at(15), 1)]
    assert view_status(db, "hits", "waiting_for") is None

    send(db, (at(10, 2), "p", 100), stream="phone")
    assert rows(db, "TABLE hits ORDER BY 1") == [(at(10), 112), (at(15), 1)]


@each_cache
@pytest.mark.parametrize("count", ["count(*)", "count(DISTINCT v)"])
@pytest.mark.parametrize("window", ["TUMBLE 1 HOUR", "SESSION GAP 1 HOUR"])
def test_a_window_takes_stragglers_for_as_long_as_the_view_retains_it(db, window, count):
    create_streams(db, "m")
    cql(db, f"""CREATE CONTINUOUS VIEW v WITH (retention = '5 hours') AS
                    SELECT window_end, {count} FROM m [{window}] GROUP BY 1""")
    send(db, (at(1), "a", 1), (at(4), "a", 2), (at(6, 59), "a", 3), (at(1), "a", 4))
    assert rows(db, "TABLE v ORDER BY 1 LIMIT 2") == [(at(2), 2), (at(5), 1)]

    # A straggler must not bring a deleted row back, with only itself counted.
    db.execute("SELECT stream.advance('m', %s)", [at(8)])
    for v in 5, 6:
        send(db, (at(1), "a", v), (at(4), "a", v))
        assert rows(db, "SELECT * FROM v WHERE window_end < %s", [at(6)]) == [(at(5), v - 3)]
        reload_views(db)
    assert rows(db, "SELECT reason, event->'v' FROM stream.rejects ORDER BY 2") == [
        ("late", 5), ("late", 6)]


def test_a_longer_retention_reopens_no_deleted_window(db):
    create_streams(db, "m")
    cql(db, f"CREATE CONTINUOUS VIEW v WITH (retention = '2 hours') AS {HOURLY.format('')}")
    send(db, (at(1), "a", 1), (at(4), "a", 1), (at(6), "a", 1))
    cql(db, "ALTER CONTINUOUS VIEW v RESET (retention)")
    send(db, (at(20), "a", 1), (at(1), "a", 10), (at(4), "a", 10))
    assert rows(db, "SELECT window_start, sum FROM v ORDER BY 1") == [
        (at(4), 11), (at(6), 1), (at(20), 1)]
    assert view_status(db, "v", "late") == 1


def test_a_shorter_retention_makes_stragglers_late(db):
    create_streams(db, "m")
    cql(db, f"CREATE CONTINUOUS VIEW v AS {HOURLY.format('')}")
    send(db, (at(1), "a", 1), (at(4), "a", 1), (at(6), "a", 1))
    cql(db, "ALTER CONTINUOUS VIEW v SET (retention = '2 hours')")
    send(db, (at(1), "a", 10), (at(4), "a", 10))
    assert rows(db, "SELECT window_start, sum FROM v ORDER BY 1") == [(at(4), 11), (at(6), 1)]
    assert view_status(db, "v", "late") == 1

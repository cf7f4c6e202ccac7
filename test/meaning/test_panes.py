"""An aggregate over [RANGE d SLIDE s] keeps panes, and shows just what one that keeps rows does."""

import random

import pytest

from support import cql, rows, sync, value, wait_until

DAY = 86400

# The window, and the most seconds between one event and the next
WINDOWS = {
    "RANGE 12 SECONDS SLIDE 2 SECONDS": 1,
    "RANGE 7 SECONDS SLIDE 3 SECONDS WHERE v <> 3": 2,
    "RANGE 4 SECONDS SLIDE 4 SECONDS": 2,
    "RANGE 2 SECONDS SLIDE 5 SECONDS": 1,
    "RANGE 1 MONTH SLIDE 1 DAY": 2 * DAY,
    "RANGE 45 DAYS SLIDE 1 MONTH": 6 * DAY,
}
AGGREGATES = """count(*) AS n, sum(f) AS f, avg(v) FILTER (WHERE v > 2) AS mean,
                max(v::text) AS top, sum(v / 4.0) AS quarters, min(f) AS least,
                stream.last(v, ts)"""

# A DISTINCT aggregate cannot be merged, so one in HAVING makes the view keep its rows.
QUERIES = [
    "SELECT k, {aggregates} FROM s [{window}] GROUP BY k HAVING {having}",
    "CHANGES(SELECT k, {aggregates} FROM s [{window}] WHERE 6 / v > 0 GROUP BY k HAVING {having})",
    "RSTREAM(SELECT {aggregates} FROM s [{window}] WHERE k = 1 HAVING {having})",
    """ISTREAM(SELECT k, count(*), sum(u) FROM (SELECT k, v FROM s [{window}] SAMPLE 70 PERCENT) x,
               generate_series(1, v) u GROUP BY ROLLUP (k) HAVING {having})""",
    "DSTREAM(SELECT k FROM s [{window}] GROUP BY k HAVING {having})",
]
KINDS = {"panes": "true", "rows": "count(DISTINCT v) >= 0"}


def contents(db, view):
    return rows(db, f"SELECT to_jsonb(x) - 'stream_seq' FROM {view} x ORDER BY 1")


def send_some(db, rng, now, gap):
    """Mostly events in order, with stragglers, late ones and silences.  Returns the new time."""
    events = []
    for _ in range(rng.randint(1, 6)):
        now += rng.choice([0, gap / 2, gap, 30 * gap if rng.random() < 0.05 else 0])
        delay = rng.choice([0, 0, 0, rng.randint(0, 30) * gap / 2])
        events.append((now - delay, rng.choice([1, 1, 2, 3, None]), rng.randint(0, 7),
                       rng.choice([0.1, 3.0, -1e20, 1e20, 1e-30] * 9 + [None, float("inf")])))
    with db.transaction():
        db.cursor().executemany("INSERT INTO s VALUES (to_timestamp(%s), %s, %s, %s)", events)
    return now


@pytest.mark.parametrize("window", WINDOWS)
def test_panes_give_the_results_of_rows(db, window):
    views = {f"{kind}{i}": query.format(aggregates=AGGREGATES, window=window, having=having)
             for i, query in enumerate(QUERIES) for kind, having in KINDS.items()}
    cql(db, "CREATE STREAM s (ts timestamptz, k int, v int, f float8) WITH (event_time = ts);"
        + "".join(f"CREATE CONTINUOUS VIEW {view} AS {query};" for view, query in views.items()))
    for view in views:
        plan = str(rows(db, "SELECT stream.explain(%s)", [view]))
        assert ("from panes" in plan) == view.startswith("panes"), plan

    rng = random.Random(window)
    now = 20 * DAY
    for _ in range(25):
        for _ in range(rng.randint(1, 5)):
            now = send_some(db, rng, now, WINDOWS[window])
        sync(db)
        assert contents(db, "panes0") == contents(db, "rows0")
        if rng.random() < 0.3:
            cql(db, "".join(f"ALTER CONTINUOUS VIEW {view} {action};" for view in views
                            for action in ("PAUSE", "RESUME") if view.startswith("panes")))

    db.execute("SELECT stream.advance('s', to_timestamp(%s))", [now + 100 * DAY])
    sync(db)
    assert contents(db, "panes0") == []
    tally = "SELECT late, failed FROM stream.views WHERE name = %s::regclass"
    for i in range(1, len(QUERIES)):
        assert contents(db, f"panes{i}") == contents(db, f"rows{i}") != [], QUERIES[i]
        assert rows(db, tally, [f"panes{i}"]) == rows(db, tally, [f"rows{i}"]), QUERIES[i]
    assert value(db, "SELECT failed FROM stream.views WHERE name = 'panes1'::regclass") > 0


def test_the_events_of_a_window_are_not_held(db):
    cql(db, """
        CREATE STREAM s (ts timestamptz, v int) WITH (event_time = ts, retention = '0');
        CREATE CONTINUOUS VIEW total AS SELECT sum(v) FROM s [RANGE 1 HOUR SLIDE 1 MINUTE]""")
    sync(db)
    db.execute("INSERT INTO s SELECT to_timestamp(i), 1 FROM generate_series(0, 629) i")
    sync(db)
    wait_until(lambda: value(db, "SELECT events FROM stream.streams") == 0)

    for seconds, expected in ((640, 600), (660, 630), (3660, 570), (4260, None)):
        cql(db, "ALTER CONTINUOUS VIEW total PAUSE; ALTER CONTINUOUS VIEW total RESUME")
        db.execute("SELECT stream.advance('s', to_timestamp(%s))", [seconds])
        sync(db)
        assert value(db, "TABLE total") == expected


def test_the_wall_clock_slides_panes(db):
    cql(db, """CREATE STREAM s (v int); CREATE CONTINUOUS VIEW changes AS
               SELECT CHANGES(v, count(*)) FROM s [RANGE 300 MILLISECONDS SLIDE 100 MILLISECONDS]
               GROUP BY v""")
    db.execute("INSERT INTO s VALUES (1), (1)")
    wait_until(lambda: value(db, "SELECT count(*) FROM changes") == 2)
    assert rows(db, """SELECT count, stream_diff, (stream_time - min(stream_time) OVER ())::text
                       FROM changes ORDER BY stream_seq""") == [(2, 1, "00:00:00"),
                                                                (2, -1, "00:00:00.3")]


def test_a_group_whose_panes_cannot_be_merged_is_absent_until_they_can(db):
    cql(db, """
        CREATE STREAM s (ts timestamptz, bits int) WITH (event_time = ts);
        CREATE CONTINUOUS VIEW v AS SELECT stream.approx_count_distinct(ts, bits)
        FROM s [RANGE 4 SECONDS SLIDE 1 SECOND]""")
    results = []
    for second, bits in enumerate([10, 10, 12, 10, 10, 10, 10, 10]):
        db.execute("INSERT INTO s VALUES (to_timestamp(%s), %s)", [second, bits])
        sync(db)
        results.append(value(db, "SELECT (TABLE v)"))
    assert results == [0, 1, 2, None, None, None, None, 4]


def test_a_pane_that_closes_between_instants_changes_nothing(db):
    cql(db, """CREATE STREAM s (ts timestamptz) WITH (event_time = ts);
               CREATE CONTINUOUS VIEW v WITH (grace = '3 s') AS
               SELECT CHANGES(extract(epoch FROM window_end)::int AS until, count(*))
               FROM s [HOP 20 SECONDS EVERY 10 SECONDS] GROUP BY window_end""")
    for statement in ["INSERT INTO s VALUES (to_timestamp(5))",
                      "SELECT stream.advance('s', to_timestamp(11))",
                      "INSERT INTO s VALUES (to_timestamp(12))"]:
        db.execute(statement)
        sync(db)
    assert rows(db, "SELECT until, count, stream_diff FROM v ORDER BY 1, 2, 3") == [
        (10, 1, 1), (20, 1, -1), (20, 1, 1), (20, 2, 1), (30, 1, 1)]

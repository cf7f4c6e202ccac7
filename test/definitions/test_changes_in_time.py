"""What a replacement, or a change of grace, does to stragglers and to held-back results."""

import time

import pytest
from psycopg import errors

from support import cql, reload_views, rows, status_of, sync, trim, value, wait_until
from support.processes import view_status

STREAM = "CREATE STREAM s (ts timestamptz, k int DEFAULT 0) WITH (event_time = ts);"

# For events at multiples of 1000 s, each has a row for each time, with the number of its events.
WINDOWS = {
    "tumble": "SELECT window_start, count(*) FROM s [TUMBLE 100 SECONDS] WHERE {} GROUP BY 1",
    "kept": """SELECT window_start, cardinality(array_agg(k)) AS count
               FROM s [TUMBLE 100 SECONDS] WHERE {} GROUP BY 1""",
    "hop": """SELECT window_start, count(*) FROM s [HOP 100 SECONDS EVERY 50 SECONDS] WHERE {}
              GROUP BY 1""",
    "session": """SELECT window_start, count(*), window_end FROM s [SESSION GAP 100 SECONDS]
                  WHERE {} GROUP BY 1, 3""",
}


def send(db, *seconds, k=0):
    db.execute("INSERT INTO s SELECT to_timestamp(unnest(%s::int[])), %s", [list(seconds), k])
    sync(db)


def counts(db):
    sync(db)
    assert status_of(db, "v") == ("running", None)
    found = rows(db, """SELECT extract(epoch FROM window_start)::int, count FROM v
                        WHERE extract(epoch FROM window_start) % 1000 = 0""")
    assert len(dict(found)) == len(found)
    return dict(found)


def late(db):
    return view_status(db, "v", "late")


@pytest.mark.parametrize("kind", WINDOWS)
def test_a_replacement_computes_closed_windows_again(db, kind):
    cql(db, f"{STREAM} CREATE CONTINUOUS VIEW v AS {WINDOWS[kind].format('true')}")
    for k in 0, 1:
        send(db, 1000, 2000, 3000, k=k)
    cql(db, f"CREATE OR REPLACE CONTINUOUS VIEW v AS {WINDOWS[kind].format('k = 0')}")
    assert counts(db) == {1000: 1, 2000: 1, 3000: 1}
    send(db, 0, 1000)
    assert (counts(db), late(db)) == ({0: 1, 1000: 2, 2000: 1, 3000: 1}, 0)


@pytest.mark.parametrize("kind", WINDOWS)
def test_a_replacement_keeps_the_windows_whose_events_are_gone(db, kind):
    cql(db, f"{STREAM} CREATE CONTINUOUS VIEW v AS {WINDOWS[kind].format('true')}")
    send(db, 1000, 1000, k=1)
    trim(db, "s")
    cql(db, "ALTER STREAM s RESET (retention)")
    for k in 0, 1:
        send(db, 2000, 3000, k=k)

    # A session that is still open might have begun among the events that are gone.
    options = "WITH (force = true)" if kind == "session" else ""
    replace = f"CREATE OR REPLACE CONTINUOUS VIEW v {{}} AS {WINDOWS[kind]}"
    if options:
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="would lose history"):
            cql(db, replace.format("", "k = 0"))
    cql(db, replace.format(options, "k = 0"))
    assert counts(db) == {1000: 2, 2000: 1, 3000: 1}

    send(db, 1000, 2000)
    assert (counts(db), late(db)) == ({1000: 2, 2000: 2, 3000: 1}, 1)
    reload_views(db)
    send(db, 1000, 2000)
    assert (counts(db), late(db)) == ({1000: 2, 2000: 3, 3000: 1}, 2)

    # The stragglers are retained now, but their window's first events are not.
    cql(db, replace.format(options, "k >= 0"))
    assert counts(db) == {1000: 2, 2000: 4, 3000: 2}


@pytest.mark.parametrize("kind", WINDOWS)
def test_a_grace_that_is_set_closes_the_older_windows(db, kind):
    cql(db, f"{STREAM} CREATE CONTINUOUS VIEW v AS {WINDOWS[kind].format('true')}")
    send(db, 1000, 2000, 3000)
    send(db, 1000)
    cql(db, "ALTER CONTINUOUS VIEW v SET (grace = '1500 s')")
    send(db, 1000, 2000)
    assert (counts(db), late(db)) == ({1000: 2, 2000: 2, 3000: 1}, 1)
    reload_views(db)
    send(db, 4000)
    send(db, 2000, 3000)
    assert (counts(db), late(db)) == ({1000: 2, 2000: 2, 3000: 2, 4000: 1}, 2)


@pytest.mark.parametrize("retained", [True, False], ids=["retained", "trimmed"])
@pytest.mark.parametrize("kind", WINDOWS)
def test_windows_stay_open_once_the_grace_is_reset(db, kind, retained):
    cql(db, f"""{STREAM} CREATE CONTINUOUS VIEW v WITH (grace = '1500 s') AS
                    {WINDOWS[kind].format('true')}""")
    send(db, 1000)
    if not retained:
        trim(db, "s")
        cql(db, "ALTER STREAM s RESET (retention)")
    send(db, 2000, 3000)
    force = ", SET (force = true)" if kind == "session" and not retained else ""
    cql(db, f"ALTER CONTINUOUS VIEW v RESET (grace){force}")
    send(db, 9000)
    reload_views(db)
    send(db, 1000, 2000, 3000)

    # The grace had freed the first window. Only sessions are rebuilt, which may reopen that.
    reopened = kind == "session" and retained
    assert counts(db) == {1000: 1 + reopened, 2000: 2, 3000: 2, 9000: 1}
    assert late(db) == 1 - reopened


SEQUENCES = {
    "over": "SELECT k, lag(k) OVER (ORDER BY ts) AS other FROM s",
    "as_of": "SELECT a.k, b.k AS other FROM s a ASOF LEFT JOIN s b ON b.ts < a.ts",
    "join": """SELECT a.k, b.k AS other FROM s a LEFT JOIN s b
               ON b.ts < a.ts AND b.ts >= a.ts - interval '1000 s'""",
}


@pytest.mark.parametrize("kind", SEQUENCES)
def test_a_grace_decides_whether_rows_in_time_are_revised(db, kind):
    def send_each(*ks):
        for k in ks:
            send(db, 1000 * k, k=k)

    cql(db, f"{STREAM} CREATE CONTINUOUS VIEW v AS {SEQUENCES[kind]}")
    send_each(1, 3, 2)
    cql(db, "ALTER CONTINUOUS VIEW v SET (grace = '1 min')")
    send_each(4, 5, 0)
    assert rows(db, "SELECT * FROM v WHERE k < 5 ORDER BY k") == [(1, None), (2, 1), (3, 2), (4, 3)]
    assert late(db) == 1

    cql(db, "ALTER CONTINUOUS VIEW v RESET (grace)")
    send_each(7, 6, -1)
    assert rows(db, "TABLE v ORDER BY k") == [(-1, None)] + [(k, k - 1) for k in range(8)]


@pytest.mark.parametrize("window", ["RANGE 100 SECONDS", "ROWS 1", "PARTITION BY k ROWS 1"])
def test_a_grace_decides_whether_a_sliding_window_reports_stragglers(db, window):
    cql(db, f"{STREAM} CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s [{window}]")
    send(db, 2000)
    for change, expected in ("SET (grace = '1 min')", 1), ("RESET (grace)", 1):
        cql(db, f"ALTER CONTINUOUS VIEW v {change}")
        send(db, 1000)
        assert (value(db, "TABLE v"), late(db)) == (1, expected)


def test_a_grace_decides_whether_a_quiet_stream_is_waited_for(db):
    cql(db, f"""{STREAM} CREATE STREAM quiet (ts timestamptz, k int) WITH (event_time = ts);
                INSERT INTO quiet VALUES (to_timestamp(1000), 0);
                CREATE CONTINUOUS VIEW v AS SELECT window_start, count(*) FROM (
                    SELECT window_start FROM s [TUMBLE 100 SECONDS] UNION ALL
                    SELECT window_start FROM quiet [TUMBLE 100 SECONDS]) u GROUP BY 1""")
    send(db, 2000)
    cql(db, "ALTER CONTINUOUS VIEW v SET (grace = '1 min')")
    send(db, 3000)
    assert counts(db) == {1000: 1, 2000: 1}
    cql(db, "ALTER CONTINUOUS VIEW v RESET (grace)")
    assert counts(db) == {1000: 1, 2000: 1, 3000: 1}


def test_a_grace_changes_nothing_that_was_appended(db):
    cql(db, f"""{STREAM} CREATE CONTINUOUS VIEW v AS SELECT ISTREAM(k, lag(k) OVER (ORDER BY ts))
                    FROM s;
                CREATE CONTINUOUS VIEW pairs AS SELECT ISTREAM(*) FROM s MATCH_RECOGNIZE (
                    ORDER BY ts MEASURES b.k AS k, a.k AS lag AFTER MATCH SKIP TO NEXT ROW
                    PATTERN (a b))""")
    changes = ["SET (grace = '1 hour')", "SET (grace = '0')", "RESET (grace)"]
    for k, change in enumerate(2 * changes):
        send(db, 1000 * k, k=k)
        cql(db, f"ALTER CONTINUOUS VIEW v {change}; ALTER CONTINUOUS VIEW pairs {change}")
    send(db, 6000, k=6)
    for view, first in ("v", [(0, None)]), ("pairs", []):
        assert rows(db, f"SELECT k, lag FROM {view} ORDER BY stream_seq") == first + [
            (k, k - 1) for k in range(1, 7)]


# For events that are 50 ms apart, each appends every k once. {} is always true.
HELD_BACK = {
    "tumble": """WITH (emit = 'final') AS SELECT ISTREAM(window_end, sum(k) AS k)
                 FROM s [TUMBLE 50 MILLISECONDS] WHERE {} GROUP BY 1""",
    "tabled": """WITH (emit = 'final') AS SELECT window_end, sum(k) AS k
                 FROM s [TUMBLE 50 MILLISECONDS] WHERE {} GROUP BY 1""",
    "sessions": """WITH (emit = 'final') AS SELECT ISTREAM(window_end, sum(k) AS k)
                   FROM s [SESSION GAP 20 MILLISECONDS] WHERE {} GROUP BY 1""",
    "lagged": "AS SELECT ISTREAM(k, lag(k) OVER (ORDER BY ts)) FROM s WHERE {}",
    "matched": """AS SELECT ISTREAM(k) FROM s MATCH_RECOGNIZE (
                      ORDER BY ts MEASURES a.k AS k PATTERN (a) DEFINE a AS {})""",
}


@pytest.mark.parametrize("paused", [False, True], ids=["running", "paused"])
def test_a_rebuild_while_results_are_held_back_appends_each_once(db, paused):
    def for_each_view(statement, turn=0):
        cql(db, ";".join(statement.format(name, text.format(f"k > -{turn}"))
                         for name, text in HELD_BACK.items()))

    cql(db, STREAM)
    for_each_view("CREATE CONTINUOUS VIEW {} {}")
    sync(db)
    db.execute("""INSERT INTO s SELECT now() - interval '5.5 s' + k * interval '50 ms', k
                  FROM generate_series(1, 40) k""")
    for turn in range(1, 7):
        if paused:
            for_each_view("ALTER CONTINUOUS VIEW {} PAUSE")
        time.sleep(0.15)
        for_each_view("CREATE OR REPLACE CONTINUOUS VIEW {} {}", turn)
        if paused:
            for_each_view("ALTER CONTINUOUS VIEW {} RESUME")
        time.sleep(0.03 * turn)
    db.execute("SELECT stream.advance('s', now())")
    sync(db)
    for name in HELD_BACK:
        assert rows(db, f"SELECT k FROM {name} ORDER BY k") == [(k,) for k in range(1, 41)], name
    assert value(db, "SELECT sum(late) FROM stream.views") == 0


def test_a_rebuild_under_every_neither_empties_a_table_nor_repeats_rows(db):
    def define(name, output, least, force="false"):
        cql(db, f"""CREATE OR REPLACE CONTINUOUS VIEW {name}
                        WITH (every = '100 ms', force = {force})
                        AS SELECT {output} FROM t WHERE n > {least}""")

    db.execute("CREATE TABLE t AS SELECT 1 AS n")
    define("plain", "n", 0)
    define("added", "ISTREAM(n)", 0)
    wait_until(lambda: rows(db, "TABLE plain") and rows(db, "TABLE added"))
    define("plain", "n", -1)
    sync(db)
    assert rows(db, "TABLE plain") == [(1,)]
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="missed or repeated"):
        define("added", "ISTREAM(n)", -1)
    define("added", "ISTREAM(n)", -1, "true")
    sync(db)
    db.execute("INSERT INTO t VALUES (2)")
    wait_until(lambda: (2,) in rows(db, "SELECT n FROM added"))
    assert rows(db, "SELECT n FROM added ORDER BY n") == [(1,), (2,)]

"""max_lag: producers wait, get an error or shed while a reader is behind, and only then.

A lock holds a reader back for as long as a test needs, so nothing here depends on speed.
"""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from support import connect, cql, create_database, rows, sync, value, wait_until

OVERLOADED = psycopg.errors.InsufficientResources
COUNTER = "CREATE CONTINUOUS VIEW reader AS SELECT count(*) AS n, sum(stream.weight()) FROM s;"
TRIGGER = """
    CREATE TABLE reader (k int);
    CREATE FUNCTION note(event {0}) RETURNS void LANGUAGE sql
    AS 'INSERT INTO reader VALUES (event.k)';
    CREATE CONTINUOUS TRIGGER noting ON {0} FOR EACH EVENT EXECUTE FUNCTION note;"""
READERS = {
    "view": COUNTER,
    "view further down": """
        CREATE CONTINUOUS VIEW counts AS SELECT k, count(*) FROM s GROUP BY k;
        CREATE CONTINUOUS VIEW reader AS SELECT max(count) FROM counts;""",
    "trigger": TRIGGER.format("s"),
    "trigger further down": "CREATE STREAM d AS SELECT k FROM s;" + TRIGGER.format("d"),
}


def create(db, overload, readers=COUNTER, retention="1 day"):
    cql(db, f"""CREATE STREAM s (ts timestamptz DEFAULT now(), k int, note text)
                WITH (event_time = ts, max_lag = '40 ms', overload = '{overload}',
                      retention = '{retention}');""" + readers)
    sync(db)


def another(db):
    return psycopg.connect(db.info.dsn, autocommit=True)


def send(db, count=1):
    db.execute("INSERT INTO s (k) SELECT i %% 4 FROM generate_series(1, %s) i", [count])


def is_refused(db):
    try:
        with db.transaction(force_rollback=True):
            send(db)
    except OVERLOADED:
        return True
    return False


@contextmanager
def reader_behind(db):
    """Send one event, which the table called reader cannot take until the block ends."""
    with another(db) as holder, holder.transaction():
        holder.execute("LOCK reader")
        send(db)
        wait_until(lambda: value(db, """SELECT max(lag) > '200 ms' FROM (
            SELECT lag FROM stream.views UNION ALL SELECT lag FROM stream.triggers) lags"""))
        yield


def counts(db):
    """The events that the stream has kept and shed"""
    sync(db)
    return rows(db, "SELECT total_events, shed FROM stream.streams WHERE name = 's'::regclass")[0]


@pytest.mark.parametrize("reader", READERS)
def test_error_while_any_reader_is_behind(db, reader):
    create(db, "error", READERS[reader] + "CREATE CONTINUOUS VIEW quick AS SELECT max(k) FROM s;")
    cql(db, "CREATE STREAM other (k int) WITH (max_lag = '40 ms', overload = 'error')")
    with reader_behind(db):
        with pytest.raises(OVERLOADED, match='stream "s" is overloaded'):
            send(db)
        with pytest.raises(OVERLOADED), db.cursor().copy("COPY s (k) FROM STDIN") as copy:
            copy.write_row([1])
        db.execute("INSERT INTO other VALUES (1)")
    sync(db)
    send(db)
    assert counts(db) == (2, 0)


@pytest.mark.parametrize("reader, statement", [
    ("view", "ALTER CONTINUOUS VIEW reader PAUSE"),
    ("view further down", "ALTER CONTINUOUS VIEW counts PAUSE"),
    ("trigger", "ALTER CONTINUOUS TRIGGER noting ON s PAUSE")])
def test_a_paused_reader_holds_nobody_back(db, reader, statement):
    create(db, "error", READERS[reader])
    cql(db, statement)
    sync(db)
    send(db)
    wait_until(lambda: value(db, """SELECT max(lag) > '200 ms' FROM (
        SELECT lag FROM stream.views UNION ALL SELECT lag FROM stream.triggers) lags"""))
    assert not is_refused(db)


def test_views_that_no_event_concerns_hold_nobody_back(db):
    create(db, "error", "".join(f"CREATE CONTINUOUS VIEW v{k} AS SELECT k FROM s WHERE k = {k};"
                                for k in range(10, 14)))
    for _ in range(3):
        send(db)
        sync(db)
    wait_until(lambda: value(db, "SELECT clock_timestamp() - max(ts) > '200 ms' FROM s"))
    assert not is_refused(db)


def test_a_failed_view_holds_nobody_back(db):
    create(db, "error",
           "CREATE CONTINUOUS VIEW reader WITH (on_error = 'stop') AS SELECT 1 / (k - 1) FROM s")
    send(db)
    wait_until(lambda: value(db, "SELECT status = 'failed' AND lag > '200 ms' FROM stream.views"))
    assert not is_refused(db)


def test_a_transaction_that_was_let_in_may_finish(db):
    create(db, "error")
    with another(db) as early, early.transaction():
        send(early)
        with reader_behind(db):
            assert is_refused(db)
            send(early)
    assert counts(db) == (3, 0)


def test_a_producer_waits_until_the_reader_has_caught_up(db):
    create(db, "wait")
    with another(db) as producer, ThreadPoolExecutor() as pool:
        with reader_behind(db):
            sending = pool.submit(send, producer)
            wait_until(lambda: value(db, """SELECT wait_event_type = 'Extension'
                                            AND backend_xid IS NULL FROM pg_stat_activity
                                            WHERE pid = %s""", [producer.info.backend_pid]))
            assert not sending.done()
        sending.result()
    assert counts(db) == (2, 0)


def test_waiting_times_out_and_is_not_for_those_that_have_written(db):
    create(db, "wait", COUNTER + "CREATE TABLE t (k int); CREATE STREAM other (k int)")
    with reader_behind(db):
        with another(db) as impatient, pytest.raises(psycopg.errors.QueryCanceled):
            impatient.execute("SET statement_timeout = '20 ms'")
            send(impatient)
        db.execute("SET stream.overload_timeout = '20 ms'")
        with pytest.raises(OVERLOADED, match="timed out waiting"):
            send(db)
        for first in ("t", "other"):
            with db.transaction():
                db.execute(f"INSERT INTO {first} VALUES (1)")
                send(db)
    assert counts(db) == (3, 0)


@pytest.mark.parametrize("overload", ["wait", "error", "shed"])
def test_what_a_trigger_sends_is_always_taken(db, overload):
    create(db, overload, COUNTER + """
        CREATE STREAM orders (k int);
        CREATE FUNCTION pass_on(event orders) RETURNS void LANGUAGE sql
        AS 'INSERT INTO s (k) SELECT generate_series(1, 100)';
        CREATE CONTINUOUS TRIGGER passing ON orders FOR EACH EVENT EXECUTE FUNCTION pass_on;""")
    with reader_behind(db):
        db.execute("INSERT INTO orders VALUES (1)")
        wait_until(lambda: value(db, "SELECT count(*) FROM s") == 101)


def test_weights_make_up_for_what_is_shed_until_the_reader_has_caught_up(db):
    create(db, "shed")
    with reader_behind(db):
        for _ in range(300):
            send(db)
        assert db.execute("INSERT INTO s (k) SELECT 0 FROM generate_series(1, 99)").rowcount == 99
        send(db, 99_600)
    kept, shed = counts(db)
    assert kept + shed == 100_000 and shed > 90_000
    [(count, estimate)] = rows(db, "TABLE reader")
    assert count == kept and estimate == pytest.approx(100_000, rel=0.01)

    # The events come in a fixed cycle of keys, which must not favour any.
    by_key = rows(db, "SELECT sum(stream.weight()) FROM s GROUP BY k")
    assert [total for total, in by_key] == pytest.approx([25_000] * 4, rel=0.55)

    send(db, 1000)
    assert counts(db) == (kept + 1000, shed)
    assert value(db, "SELECT sum FROM reader") == estimate + 1000


def test_shed_events_move_the_clock(db):
    create(db, "shed")
    with reader_behind(db):
        db.execute("""INSERT INTO s SELECT now() + i * interval '10 us'
                      FROM generate_series(1, 50000) i""")
        # An event moves the clock up to a second ahead of the wall clock.
        latest = value(db, "INSERT INTO s VALUES (now() + '900 ms') RETURNING ts")
    sync(db)
    assert value(db, "SELECT clock FROM stream.streams") == latest


WEIGHED = {
    "s": "true",
    "s [UNBOUNDED]": "true",
    "s [RANGE 1 HOUR]": "true",
    "s [RANGE 2 HOURS SLIDE 1 MINUTE]": "true",
    "s [RANGE 1 HOUR ON ARRIVAL WHERE k > 1]": "k > 1",
    "s [ROWS 100000]": "true",
    "s [PARTITION BY k ROWS 100000]": "true",
    "s JOIN keys USING (k)": "k < 2",
    "s [RANGE 1 HOUR] JOIN keys USING (k)": "k < 2",
    "s WHERE stream.weight() > 20": "stream.weight() > 20",
}
BY_WINDOW = {"TUMBLE 1 MINUTE": 1, "HOP 3 MINUTES EVERY 1 MINUTE": 3, "SESSION GAP 1 MINUTE": 1}


def test_every_window_has_the_weights(db):
    views = {f"SELECT sum(stream.weight()) FROM {source}":
             f"SELECT sum(stream.weight()) FROM s WHERE {condition}"
             for source, condition in WEIGHED.items()}
    views |= {f"SELECT sum(stream.weight()) FROM s [{window}] GROUP BY window_start":
              f"SELECT {times} * sum(stream.weight()) FROM s"
              for window, times in BY_WINDOW.items()}
    for query in ("SELECT ISTREAM(stream.weight() AS sum) FROM s [NOW]",
                  "SELECT stream.weight() AS sum, s::text FROM s",
                  "SELECT stream.weight() AS sum, ntile(2) OVER (ORDER BY k) FROM s",
                  """SELECT * FROM (SELECT ts, stream.weight() w FROM s) MATCH_RECOGNIZE (
                     ORDER BY ts MEASURES a.w AS sum PATTERN (a) DEFINE a AS true)"""):
        views[query] = "SELECT sum(stream.weight()) FROM s"
    create(db, "shed", COUNTER + "CREATE TABLE keys AS SELECT generate_series(0, 1) k;" + "".join(
        f"CREATE CONTINUOUS VIEW v{i} AS {query};" for i, query in enumerate(views)))
    cql(db, "ALTER STREAM s SET (lateness = '0')")

    for reload in range(2):
        with reader_behind(db):
            db.execute("""INSERT INTO s (k, note) SELECT i % 4, nullif(repeat('x', i % 3), '')
                          FROM generate_series(1, 5000) i""")
        sync(db)
        for i in range(len(views)):
            cql(db, f"ALTER CONTINUOUS VIEW v{i} PAUSE; ALTER CONTINUOUS VIEW v{i} RESUME")
        sync(db)
    db.execute("SELECT stream.advance('s', now() + '2 min')")
    assert counts(db)[1] > 5000
    for i, (query, expected) in enumerate(views.items()):
        assert value(db, f"SELECT sum(sum) FROM v{i}") == value(db, expected), query
    assert value(db, "SELECT sum(stream.weight()) FROM s WHERE s::text <> ''") == value(
        db, "SELECT sum FROM reader")


def test_weights_outlast_a_change_of_columns(db):
    create(db, "shed")
    with reader_behind(db):
        send(db, 5000)
    query = "SELECT k, stream.weight() FROM s"
    before = rows(db, query)
    db.execute("ALTER FOREIGN TABLE s DROP COLUMN note")
    assert rows(db, query) == before and max(weight for _, weight in before) > 1


def test_the_count_of_shed_events_outlasts_retention(db):
    create(db, "shed", retention="0")
    with reader_behind(db):
        send(db, 5000)
    sync(db)
    wait_until(lambda: value(db, "SELECT events FROM stream.streams") == 0)
    assert sum(counts(db)) == 5001 and counts(db)[1] > 0


def test_the_count_of_shed_events_is_exact(new_cluster):
    cluster = new_cluster({"fsync": "off", "max_prepared_transactions": 2})
    with create_database(cluster, "first") as db:
        create(db, "shed")
        with reader_behind(db):
            send(db, 70_000)
            with db.transaction(force_rollback=True):
                send(db, 1000)
            with db.transaction():
                send(db, 200)
                with db.transaction(force_rollback=True):
                    send(db, 1000)
                    db.execute("SELECT count(*) FROM s")
                with db.transaction():
                    send(db, 30)
            for name in ("kept", "undone"):
                db.execute("BEGIN")
                send(db, 4)
                db.execute(f"PREPARE TRANSACTION '{name}'")
            with pytest.raises(psycopg.errors.NotNullViolation):
                db.execute("""INSERT INTO s SELECT CASE WHEN i < 500 THEN now() END
                              FROM generate_series(1, 500) i""")
        db.execute("BEGIN")
        send(db, 1000)
        cluster.stop("immediate")
        db.close()

    cluster.start()
    with connect(cluster, "first") as db:
        db.execute("COMMIT PREPARED 'kept'")
        db.execute("ROLLBACK PREPARED 'undone'")
        kept, shed = counts(db)
        assert kept + shed == 70_235 and shed > 60_000
        estimate = value(db, "SELECT sum(stream.weight()) FROM s")
        dump = subprocess.run([cluster.bindir / "pg_dump", "first"], env=cluster.environment(),
                              check=True, capture_output=True).stdout
        db.execute("CREATE DATABASE second")

    subprocess.run([cluster.bindir / "psql", "-qXv", "ON_ERROR_STOP=1", "second"], input=dump,
                   env=cluster.environment(), check=True, capture_output=True)
    with connect(cluster, "second") as db:
        assert counts(db) == (kept, shed)
        assert value(db, "SELECT sum(stream.weight()) FROM s") == estimate
        with reader_behind(db):
            send(db, 1000)
        assert sum(counts(db)) == 71_236 and counts(db)[1] > shed


def test_changing_the_options_takes_effect(db):
    create(db, "error")
    with reader_behind(db):
        cql(db, "ALTER STREAM s RESET (max_lag, overload)")
        assert not is_refused(db)
        cql(db, "ALTER STREAM s SET (max_lag = '1 hour', overload = 'error')")
        assert not is_refused(db)
        cql(db, "ALTER STREAM s SET (max_lag = '50 ms')")
        wait_until(lambda: is_refused(db))

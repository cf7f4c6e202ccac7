"""Triggers with PARTITION BY, and the commands that interrupt a trigger's call."""

import random

import pytest
from psycopg import errors

from support import connect, cql, create_database, rows, run_client, sync, value, wait_until
from support.processes import TRIGGER_WORKER, kill_backend, pids, reconnect

# Each call waits while the test holds advisory lock 1, and the one for a key while it holds that.
KEYED = """
    CREATE STREAM s (k int, n int);
    CREATE TABLE handled (place serial, k int, n int, pid int DEFAULT pg_backend_pid());
    CREATE FUNCTION handle(e s) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM pg_advisory_xact_lock_shared(1), pg_advisory_xact_lock_shared(0, e.k);
        INSERT INTO handled (k, n) VALUES (e.k, e.n);
    END $$;
    CREATE CONTINUOUS TRIGGER handle ON s FOR EACH EVENT PARTITION BY (k) EXECUTE FUNCTION handle;
"""
REJECTING = KEYED.replace("EXECUTE", "WITH (on_error = 'reject') EXECUTE")
KEYS = 37
ROOMY = {"fsync": "off", "max_worker_processes": 16}


def send(db, first, last):
    db.execute(f"INSERT INTO s SELECT n % {KEYS}, n FROM generate_series({first}, {last}) n")


def assert_handled(db, numbers):
    """Each event once, and those of a key in order."""
    expected = {}
    for n in numbers:
        expected.setdefault(n % KEYS, []).append(n)
    assert dict(rows(db, "SELECT k, array_agg(n ORDER BY place) FROM handled GROUP BY k")) \
        == expected


def state(db, column):
    return value(db, f"SELECT {column} FROM stream.triggers WHERE name = 'handle'")


def waiting(db, event="advisory"):
    return [pid for pid, in rows(db, "SELECT pid FROM pg_stat_activity WHERE wait_event = %s"
                                     " AND datname = current_database()", (event,))]


def lanes(db):
    return value(db, "SELECT count(*) FROM stream_catalog.firing")


def set_further_workers(db, count):
    db.execute(f"ALTER SYSTEM SET stream.max_parallel_workers = {count}")
    db.execute("SELECT pg_reload_conf()")


def replace_handle(db, body):
    db.execute("CREATE OR REPLACE FUNCTION handle(e s) RETURNS void LANGUAGE plpgsql AS"
               f" $$ BEGIN {body}; END $$")


def test_keys_run_side_by_side_in_as_many_processes_as_are_allowed(new_cluster):
    db = create_database(new_cluster({**ROOMY, "stream.max_parallel_workers": 5}), "app")
    cql(db, KEYED)
    db.execute("SELECT pg_advisory_lock(1)")
    send(db, 1, 500)
    wait_until(lambda: len(waiting(db)) == 6)
    assert state(db, "waiting_for").startswith("a lock")
    db.execute("SELECT pg_advisory_unlock(1)")
    sync(db)
    assert_handled(db, range(1, 501))
    assert state(db, "(status, pending, calls)::text") == "(running,0,500)"

    # A key that waits holds up only its own lane, and stream.sync.
    db.execute("SELECT pg_advisory_lock(0, 0)")
    send(db, 501, 600)
    wait_until(lambda: waiting(db))
    send(db, 601, 700)
    wait_until(lambda: value(db, "SELECT count(DISTINCT k) FROM handled WHERE n > 600") > KEYS / 2)
    with pytest.raises(errors.QueryCanceled, match='"handle" is waiting for a lock'):
        db.execute("SELECT stream.sync('100 ms')")
    db.execute("SELECT pg_advisory_unlock(0, 0)")

    set_further_workers(db, 0)
    wait_until(lambda: len(pids(db, TRIGGER_WORKER, "app")) == 1)
    send(db, 701, 800)
    sync(db)
    assert_handled(db, range(1, 801))
    assert (lanes(db), value(db, "SELECT count(DISTINCT pid) FROM handled WHERE n > 700")) == (1, 1)


def test_kills_crashes_and_changes_of_the_setting_lose_and_repeat_nothing(new_cluster):
    cluster = new_cluster(ROOMY)
    db = create_database(cluster, "app")
    cql(db, KEYED)
    replace_handle(db, "INSERT INTO handled (k, n) VALUES (e.k, e.n);"
                       " IF e.n % 20 = 0 THEN PERFORM pg_sleep(0.005); END IF")
    rng = random.Random(1)
    for turn in range(12):
        send(db, 1000 * turn + 1, 1000 * turn + 1000)
        wait_until(lambda: state(db, "calls") > 1000 * turn)
        set_further_workers(db, rng.choice([0, 1, 3, 6]))
        victim = rng.choice(wait_until(lambda: pids(db, TRIGGER_WORKER, "app")))
        db.execute("SELECT pg_terminate_backend(%s)", (victim,))
        if turn == 6:
            kill_backend(db, wait_until(lambda: pids(db, "checkpointer"))[0])
            db = reconnect(cluster, "app")
    sync(db)
    assert_handled(db, range(1, 12001))
    assert state(db, "(status, pending, calls)::text") == "(running,0,12000)"


def test_uneven_lanes_survive_a_dump_and_changes_to_the_key(db, shared_cluster, new_cluster,
                                                            tmp_path):
    """The copy has fewer lanes, and no process to spare for them."""
    cql(db, KEYED)
    db.execute("SELECT pg_advisory_lock(0, 0)")
    send(db, 1, 3000)
    wait_until(lambda: waiting(db) and state(db, "calls") > 0)
    cql(db, "ALTER CONTINUOUS TRIGGER handle ON s PAUSE")
    cql(db, "ALTER STREAM s ALTER COLUMN k TYPE bigint; ALTER STREAM s RENAME COLUMN k TO key")
    replace_handle(db, "INSERT INTO handled (k, n) VALUES (e.key, e.n)")
    assert "FOR EACH EVENT PARTITION BY (key) WITH" in state(db, "definition")
    assert value(db, "SELECT count(DISTINCT event) FROM stream_catalog.firing") > 1
    run_client(shared_cluster, db.info.dbname, "pg_dump", "--format=custom", "--file",
               tmp_path / "dump")

    cluster = new_cluster({"fsync": "off", "stream.max_parallel_workers": 2,
                           "stream.max_workers": 1})
    run_client(cluster, "postgres", "pg_restore", "--dbname=postgres", tmp_path / "dump")
    with connect(cluster) as copy:
        cql(copy, "ALTER CONTINUOUS TRIGGER handle ON s RESUME")
        send(copy, 3001, 4000)
        sync(copy)
        assert_handled(copy, range(1, 4001))
        assert (lanes(copy), state(copy, "calls")) == (3, 4000)


@pytest.mark.parametrize("removal, kept", [("DELETE FROM s WHERE n > 100", range(1, 101)),
                                           ("DELETE FROM s", [])])
def test_uneven_lanes_meet_across_deleted_events(new_cluster, removal, kept):
    """The lanes must come level to change their number, and the event to meet at is gone."""
    db = create_database(new_cluster(ROOMY), "app")
    cql(db, KEYED)
    db.execute("SELECT pg_advisory_lock(0, 0)")
    send(db, 1, 1000)
    wait_until(lambda: waiting(db) and value(db, "SELECT max(n) > 900 FROM handled"))
    cql(db, "ALTER CONTINUOUS TRIGGER handle ON s PAUSE")
    db.execute("SELECT pg_advisory_unlock(0, 0)")
    done = [n for n, in rows(db, "SELECT n FROM handled")]
    db.execute(removal)
    set_further_workers(db, 1)
    cql(db, "ALTER CONTINUOUS TRIGGER handle ON s RESUME")
    send(db, 1001, 1100)
    sync(db)
    assert_handled(db, sorted({*done, *kept, *range(1001, 1101)}))


def test_a_derived_stream_takes_a_keyed_trigger(db):
    cql(db, KEYED.replace("CREATE STREAM s (k int, n int)", """CREATE STREAM raw (n int);
        CREATE STREAM s AS SELECT n % 37 AS k, n FROM raw"""))
    for n in range(1, 101):
        db.execute("INSERT INTO raw VALUES (%s)", (n,))
    sync(db)
    assert dict(rows(db, "SELECT k, array_agg(n ORDER BY place) FROM handled GROUP BY k")) \
        == dict(rows(db, "SELECT k, array_agg(n ORDER BY n) FROM s GROUP BY k"))
    assert state(db, "calls") == 100


def test_equal_keys_share_a_lane(db):
    cql(db, """CREATE STREAM s (a numeric, b text, n int);
               CREATE TABLE handled (place serial, a numeric, b text, n int);
               CREATE FUNCTION handle(e s) RETURNS void LANGUAGE sql
                   AS 'INSERT INTO handled (a, b, n) SELECT e.*';
               INSERT INTO s SELECT round(nullif(n % 5, 0), n % 3), nullif(n % 2, 0), n
                   FROM generate_series(1, 300) n;
               CREATE CONTINUOUS TRIGGER handle ON s FOR EACH EVENT PARTITION BY (a, b)
                   WHEN (n <> 1) WITH (start = 'earliest') EXECUTE FUNCTION handle""")
    sync(db)
    assert rows(db, "SELECT array_agg(n ORDER BY place) FROM handled GROUP BY a, b ORDER BY 1") \
        == [(list(range(first, 301, 10)),) for first in range(2, 12)]


def test_calls_that_meet_on_rows_wait_or_are_retried(db):
    """Opposite transfers deadlock, and that must not take deadlock_timeout each time."""
    db.execute(f"ALTER DATABASE {db.info.dbname} SET deadlock_timeout = '1h'")
    cql(db, KEYED + "CREATE TABLE accounts AS SELECT generate_series(0, 1) id, 0 balance")
    replace_handle(db, """UPDATE accounts SET balance = balance - e.n WHERE id = e.n % 2;
                          PERFORM pg_sleep(0.002);
                          UPDATE accounts SET balance = balance + e.n WHERE id <> e.n % 2;
                          INSERT INTO handled (k, n) VALUES (e.k, e.n)""")
    send(db, 1, 80)
    sync(db)
    assert_handled(db, range(1, 81))
    assert rows(db, "SELECT balance FROM accounts ORDER BY id") == [(-40,), (40,)]


def test_an_error_in_one_lane_stops_the_trigger(db):
    cql(db, KEYED + "ALTER TABLE handled ADD CONSTRAINT unlucky CHECK (n <> 113)")
    send(db, 1, 300)
    sync(db)
    assert state(db, "status") == "failed" and "unlucky" in state(db, "last_error")
    assert rows(db, "SELECT n FROM handled WHERE k = 2 ORDER BY place") == [(2,), (39,), (76,)]
    cql(db, "ALTER TABLE handled DROP CONSTRAINT unlucky;"
            " ALTER CONTINUOUS TRIGGER handle ON s RESUME")
    sync(db)
    assert_handled(db, range(1, 301))
    assert state(db, "(status, calls, last_error)::text") == "(running,300,)"


def test_the_rejects_of_all_lanes_are_retried_before_later_events(db):
    cql(db, REJECTING + "ALTER TABLE handled ADD CONSTRAINT unlucky CHECK (n % 3 <> 0)")
    send(db, 1, 600)
    sync(db)
    assert rows(db, "SELECT number FROM stream_catalog.reject ORDER BY 1") == [
        (number,) for number in range(1, 201)]
    with db.transaction():
        cql(db, "ALTER TABLE handled DROP CONSTRAINT unlucky;"
                " ALTER CONTINUOUS TRIGGER handle ON s RETRY")
        send(db, 601, 900)
    sync(db)
    assert_handled(db, [*sorted(range(1, 601), key=lambda n: n % 3 == 0), *range(601, 901)])
    assert (state(db, "failed"), rows(db, "TABLE stream.rejects")) == (200, [])


def test_events_to_and_from_a_keyed_trigger_keep_their_order_and_other_triggers_stay_serial(db):
    cql(db, KEYED + """
        CREATE STREAM source (k int, n int); CREATE STREAM sink (k int, n int);
        CREATE TABLE total AS SELECT 0 n;
        CREATE FUNCTION pass(e source) RETURNS void LANGUAGE sql AS 'INSERT INTO s SELECT e.*';
        CREATE FUNCTION tally(e sink) RETURNS void LANGUAGE plpgsql AS $$
        DECLARE unlocked int := n FROM total;
        BEGIN
            UPDATE total SET n = unlocked + 1;
            INSERT INTO handled (k, n) VALUES (e.k, e.n);
        END $$;
        CREATE CONTINUOUS TRIGGER pass ON source FOR EACH EVENT EXECUTE FUNCTION pass;
        CREATE CONTINUOUS TRIGGER tally ON sink FOR EACH EVENT EXECUTE FUNCTION tally""")
    replace_handle(db, "INSERT INTO sink SELECT e.*")
    db.execute(f"INSERT INTO source SELECT n % {KEYS}, n FROM generate_series(1, 1000) n")
    sync(db)
    assert_handled(db, range(1, 1001))
    assert value(db, "TABLE total") == 1000


@pytest.mark.parametrize("clause, error, message", [
    ("TRANSACTION PARTITION BY (k)", errors.FeatureNotSupported, "Use FOR EACH EVENT"),
    ("EVENT PARTITION BY (ctid)", errors.UndefinedColumn, 'column "ctid" of stream "s"'),
    ("EVENT PARTITION BY (k % 2)", errors.SyntaxError, r"PARTITION BY \(columns\)"),
    ("EVENT PARTITION BY (k, k)", errors.DuplicateColumn, "more than once"),
    ("EVENT PARTITION BY (body)", errors.FeatureNotSupported, "jsonb cannot be in a trigger's")])
def test_a_key_that_cannot_be_kept_is_refused(db, clause, error, message):
    cql(db, """CREATE STREAM s (k int, body jsonb);
               CREATE FUNCTION f(e s) RETURNS int LANGUAGE sql RETURN 1""")
    with pytest.raises(error, match=message):
        cql(db, f"CREATE CONTINUOUS TRIGGER t ON s FOR EACH {clause} EXECUTE FUNCTION f")


HANG = "PERFORM pg_sleep(3600)"
STUBBORN = f"LOOP BEGIN {HANG}; EXCEPTION WHEN query_canceled THEN NULL; END; END LOOP"


@pytest.mark.parametrize("key, body", [
    ("", HANG), ("PARTITION BY (k)", HANG), ("PARTITION BY (k)", STUBBORN)],
    ids=["serial", "keyed", "catching"])
def test_pause_interrupts_a_call(db, key, body):
    cql(db, REJECTING.replace("PARTITION BY (k)", key))
    replace_handle(db, f"INSERT INTO handled (k, n) VALUES (e.k, e.n); IF e.n > 50 THEN {body};"
                       " END IF")
    send(db, 1, 100)
    wait_until(lambda: waiting(db, "PgSleep"))
    db.execute("SET statement_timeout = '1 min'")
    with db.transaction():
        cql(db, "ALTER CONTINUOUS TRIGGER handle ON s PAUSE")
        replace_handle(db, "INSERT INTO handled (k, n) VALUES (e.k, e.n)")
    sync(db)
    assert state(db, "(status, failed, last_error)::text") == "(paused,0,)"
    cql(db, "ALTER CONTINUOUS TRIGGER handle ON s RESUME")
    sync(db)
    assert_handled(db, range(1, 101))


@pytest.mark.parametrize("command", [
    "DROP CONTINUOUS TRIGGER handle ON s", "DROP FUNCTION handle CASCADE", "DROP STREAM s CASCADE"])
def test_drop_interrupts_a_call(db, command):
    cql(db, KEYED)
    db.execute("SELECT pg_advisory_lock(1)")
    send(db, 1, 100)
    wait_until(lambda: waiting(db))
    db.execute("SET statement_timeout = '1 min'")
    cql(db, command)
    wait_until(lambda: not pids(db, TRIGGER_WORKER, db.info.dbname))
    assert rows(db, "TABLE stream.triggers") == rows(db, "TABLE handled") == []

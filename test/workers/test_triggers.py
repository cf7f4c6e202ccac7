"""Continuous triggers and consumers among locks, crashes, retention and dumps."""

import os
import random
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

from support import connect, cql, create_database, rows, sync, value, wait_until
from support.processes import has_exited, pids, reconnect, warnings_of

TRIGGER_WORKER = "stream trigger worker"
COUNTERS = """
    CREATE TABLE counters (id int PRIMARY KEY, n int NOT NULL DEFAULT 0);
    INSERT INTO counters VALUES (1), (2), (3);
    CREATE STREAM s (id int);
    CREATE CONTINUOUS VIEW seen AS SELECT count(*) FROM s;
    CREATE FUNCTION bump(e s) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        UPDATE counters SET n = n + 1 WHERE id = e.id;
    END $$;
    CREATE CONTINUOUS TRIGGER bump ON s FOR EACH EVENT EXECUTE FUNCTION bump;
"""


def counts(db):
    return [n for n, in rows(db, "SELECT n FROM counters ORDER BY id")]


def state(db, column, trigger="bump"):
    return value(db, f"SELECT {column} FROM stream.triggers WHERE name = %s", (trigger,))


def replace_bump(db, body):
    db.execute("CREATE OR REPLACE FUNCTION bump(e s) RETURNS void LANGUAGE plpgsql AS"
               f" $$ BEGIN {body}; END $$")


def test_a_waiting_call_holds_up_no_view_and_no_earlier_calls_rows(db, shared_cluster):
    cql(db, COUNTERS)
    # Giving way must not look like an error that the function could handle.
    replace_bump(db, "UPDATE counters SET n = n + 1 WHERE id = e.id;"
                     " EXCEPTION WHEN OTHERS THEN NULL")
    with connect(shared_cluster, db.info.dbname) as application, application.transaction():
        application.execute("UPDATE counters SET n = n + 100 WHERE id = 2")
        db.execute("INSERT INTO s VALUES (1), (1), (2), (3)")
        wait_until(lambda: counts(db) == [2, 0, 0])
        wait_until(lambda: (state(db, "waiting_for") or "").startswith("a lock"))
        db.execute("INSERT INTO s VALUES (3)")
        wait_until(lambda: rows(db, "TABLE seen") == [(5,)])
        with pytest.raises(errors.QueryCanceled, match='"bump" is waiting for a lock'):
            db.execute("SELECT stream.sync('200 ms')")
        application.execute("UPDATE counters SET n = n + 100 WHERE id = 1")
    sync(db)
    assert counts(db) == [102, 101, 2]


@pytest.mark.parametrize("statement, holds", [
    ("SELECT stream.sync()", False),
    ("BEGIN; SAVEPOINT p; SELECT stream.sync(); COMMIT", False),
    ("SELECT stream.sync() FROM counters", True),
    ("BEGIN; DECLARE c CURSOR FOR TABLE counters; SELECT stream.sync(); COMMIT", True),
    ("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT stream.sync(); COMMIT", True)])
def test_sync_keeps_a_snapshot_only_if_it_is_needed(db, shared_cluster, statement, holds):
    """One that it keeps stops the pruning of hot rows."""
    cql(db, COUNTERS)
    replace_bump(db, "PERFORM pg_advisory_xact_lock(1)")
    db.execute("SELECT pg_advisory_lock(1); INSERT INTO s VALUES (1)")
    with connect(shared_cluster, db.info.dbname) as waiter, ThreadPoolExecutor() as pool:
        warnings = warnings_of(waiter)
        pid, waiting = waiter.info.backend_pid, pool.submit(waiter.execute, statement)
        try:
            found = wait_until(lambda: rows(db, "SELECT backend_xmin IS NOT NULL"
                                            " FROM pg_stat_activity"
                                            " WHERE pid = %s AND wait_event = 'Extension'", (pid,)))
        finally:
            db.execute("SELECT pg_advisory_unlock(1)")
        waiting.result()
    assert (found, warnings) == ([(holds,)], [])


def test_a_deadlock_is_retried(db, shared_cluster):
    cql(db, COUNTERS)
    replace_bump(db, """UPDATE counters SET n = n + 1 WHERE id = 1;
                        PERFORM pg_advisory_xact_lock(1);
                        UPDATE counters SET n = n + 1 WHERE id = 2""")
    db.execute("ALTER FUNCTION bump SET deadlock_timeout = '50 ms'")
    blocked = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = %s AND datname = %s"
    db.execute("SELECT pg_advisory_lock(1)")
    with connect(shared_cluster, db.info.dbname) as application:
        application.execute("SET deadlock_timeout = '1 min'; BEGIN;"
                            " UPDATE counters SET n = n + 100 WHERE id = 2")
        db.execute("INSERT INTO s VALUES (1)")
        wait_until(lambda: value(db, blocked, ("advisory", db.info.dbname)))
        application.pgconn.send_query(b"UPDATE counters SET n = n + 100 WHERE id = 1; COMMIT")
        wait_until(lambda: value(db, blocked, ("transactionid", db.info.dbname)))
        db.execute("SELECT pg_advisory_unlock(1)")
        while application.pgconn.get_result():
            pass
    sync(db)
    assert counts(db) == [101, 101, 0]
    assert "deadlock detected" in shared_cluster.read_log()


@pytest.mark.parametrize("code", ["40001", "55P03"])
@pytest.mark.parametrize("on_error", ["stop", "reject"])
def test_a_passing_error_is_retried(db, code, on_error):
    cql(db, COUNTERS.replace("EXECUTE", f"WITH (on_error = '{on_error}') EXECUTE"))
    db.execute("CREATE SEQUENCE attempts")
    replace_bump(db, f"""UPDATE counters SET n = n + 1 WHERE id = e.id;
                         IF e.id = 2 AND nextval('attempts') < 5 THEN RAISE SQLSTATE '{code}';
                         END IF""")
    db.execute("INSERT INTO s VALUES (1), (2), (3)")
    sync(db)
    assert counts(db) == [1, 1, 1]
    assert state(db, "(status, calls, failed, last_error)::text") == "(running,3,0,)"


def test_a_crashing_function_is_stopped(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    with create_database(cluster, "app") as db:
        cql(db, COUNTERS)
        replace_bump(db, "PERFORM pg_sleep(600)")
        db.execute("INSERT INTO s VALUES (1)")
        [(worker,)] = wait_until(lambda: rows(
            db, "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        witness = db.info.backend_pid
        os.kill(worker, signal.SIGSEGV)
        wait_until(lambda: has_exited(witness))
    with reconnect(cluster, "app") as db:
        warnings = warnings_of(db)
        sync(db)
        assert warnings == ['continuous trigger "bump" has failed: '
                            "the worker process died while calling this trigger"]
        replace_bump(db, "UPDATE counters SET n = n + 1 WHERE id = e.id")
        cql(db, "ALTER CONTINUOUS TRIGGER bump ON s RESUME")
        sync(db)
        assert counts(db) == [1, 0, 0]


def test_retention_waits_for_triggers_and_consumers(db, shared_cluster):
    def retained(stream):
        return value(db, f"SELECT count(*) FROM {stream}")

    streams = ("free", "triggered", "consumed", "starting")
    for stream in streams:
        cql(db, f"CREATE STREAM {stream} (v int) WITH (retention = '0')")
    cql(db, """CREATE FUNCTION fail(e triggered) RETURNS int LANGUAGE sql RETURN 1 / e.v;
               CREATE CONTINUOUS TRIGGER t ON triggered FOR EACH EVENT WITH (on_error = 'reject')
                   EXECUTE FUNCTION fail;
               ALTER CONTINUOUS TRIGGER t ON triggered PAUSE;
               SELECT stream.read(NULL::consumed, 'c')""")
    with connect(shared_cluster, db.info.dbname) as newcomer, newcomer.transaction():
        newcomer.execute("SELECT stream.read(NULL::starting, 'c')")
        db.execute(";".join(f"INSERT INTO {stream} VALUES (0), (1)" for stream in streams))
        wait_until(lambda: retained("free") == 0)
        assert [retained(stream) for stream in streams] == [0, 2, 2, 2]

    assert rows(db, "SELECT * FROM stream.read(NULL::consumed, 'c')") == [(0,), (1,)]
    db.execute("SELECT stream.drop_consumer('starting', 'c')")
    cql(db, "ALTER CONTINUOUS TRIGGER t ON triggered RESUME")
    wait_until(lambda: not any(retained(each) for each in (*streams, "stream.rejects")))
    assert state(db, "(calls, failed)::text", "t") == "(1,1)"


def test_a_read_gets_what_has_just_committed(db):
    cql(db, "CREATE STREAM s (v int)")
    sync(db)
    for v in range(30):
        db.execute("INSERT INTO s VALUES (%s)", (v,))
        assert rows(db, "SELECT v FROM stream.read(NULL::s, 'c')") == [(v,)]


def test_a_views_ordinary_triggers_fire_once_in_its_transaction(db):
    cql(db, """CREATE STREAM s (v int);
               CREATE CONTINUOUS VIEW feed AS SELECT ISTREAM(v) FROM s;
               CREATE TABLE copies (v int);
               CREATE SEQUENCE attempts;
               CREATE FUNCTION copy_row() RETURNS trigger LANGUAGE plpgsql AS $$
               BEGIN
                   INSERT INTO copies VALUES (NEW.v);
                   IF nextval('attempts') = 2 THEN RAISE serialization_failure; END IF;
                   RETURN NULL;
               END $$;
               CREATE TRIGGER copy_row AFTER INSERT ON feed
                   FOR EACH ROW EXECUTE FUNCTION copy_row()""")
    for v in range(3):
        db.execute("INSERT INTO s VALUES (%s)", (v,))
        sync(db)
    written = "SELECT v, xmin::text FROM {} ORDER BY v"
    assert rows(db, written.format("copies")) == rows(db, written.format("feed"))
    assert value(db, "SELECT count(*) FROM copies") == 3


def test_the_trigger_worker_comes_sleeps_and_goes(new_cluster):
    """With one process for both workers, they take turns."""
    cluster = new_cluster({"fsync": "off", "autovacuum": "off", "max_worker_processes": 2,
                           "max_logical_replication_workers": 0})
    with create_database(cluster, "app") as db:
        cql(db, COUNTERS)
        db.execute("INSERT INTO s VALUES (1)")
        sync(db)
        assert counts(db) == [1, 0, 0]
    cluster.stop()
    cluster.configure({"max_worker_processes": 8})
    cluster.start()

    with connect(cluster) as admin:
        wait_until(lambda: pids(admin, TRIGGER_WORKER, "app"))
        admin.execute("ALTER DATABASE app RENAME TO renamed")
    with connect(cluster, "renamed") as db:
        db.execute("INSERT INTO s VALUES (2)")
        sync(db)
        assert counts(db) == [1, 1, 0]
        before = value(db, "SELECT pg_snapshot_xmax(pg_current_snapshot())::text")
        for _ in range(5):
            sync(db)
        assert value(db, "SELECT pg_snapshot_xmax(pg_current_snapshot())::text") == before
        cql(db, "DROP CONTINUOUS TRIGGER bump ON s")
        wait_until(lambda: not pids(db, TRIGGER_WORKER))
        wait_until(lambda: not rows(db, "TABLE stream_catalog.firing"))


@pytest.fixture(scope="module")
def dump(shared_cluster, tmp_path_factory):
    """A paused trigger with events to come, a chained one, a reject, and a consumer half way."""
    path = tmp_path_factory.mktemp("triggers") / "dump"
    with create_database(shared_cluster, "dumped_triggers") as db:
        cql(db, COUNTERS + """
            CREATE STREAM batches (unused int, id int);
            ALTER TABLE batches DROP unused;
            CREATE FUNCTION pass(e batches[]) RETURNS void LANGUAGE sql
                AS 'INSERT INTO s SELECT 3 / id FROM unnest(e)';
            CREATE CONTINUOUS TRIGGER "Pass on" ON batches FOR EACH TRANSACTION WHEN (id < 10)
                WITH (on_error = 'reject') EXECUTE FUNCTION pass;
            INSERT INTO batches VALUES (3), (10), (3)""")
        db.execute("INSERT INTO batches VALUES (0)")
        sync(db)
        db.execute("SELECT stream.read(NULL::s, 'c', 1); ALTER FUNCTION pass RENAME TO pass_on")
        cql(db, "ALTER CONTINUOUS TRIGGER bump ON s PAUSE; INSERT INTO s VALUES (2)")
        subprocess.run([shared_cluster.bindir / "pg_dump", "--format=custom", "--file", path],
                       env=shared_cluster.environment("dumped_triggers"), check=True)
        return path, rows(db, "SELECT definition FROM stream.triggers ORDER BY name")


@pytest.mark.parametrize("option", ["--single-transaction", "--jobs=4", "--schema-only"])
def test_triggers_and_consumers_carry_on_after_a_restore(dump, new_cluster, option):
    path, definitions = dump
    cluster = new_cluster({"fsync": "off"})
    subprocess.run([cluster.bindir / "pg_restore", option, "--dbname=postgres", path],
                   env=cluster.environment(), check=True)
    with connect(cluster) as db:
        if option == "--schema-only":
            db.execute("INSERT INTO counters VALUES (1), (2), (3)")
            expected = [0, 0, 1], [(3,)], []
        else:
            assert state(db, "status") == "paused"
            cql(db, "ALTER CONTINUOUS TRIGGER bump ON s RESUME")
            expected = [2, 1, 1], [(1,), (2,), (3,)], [('"Pass on"', {"id": 0})]
        assert rows(db, "SELECT definition FROM stream.triggers ORDER BY name") == definitions
        db.execute("INSERT INTO batches VALUES (1), (10)")
        sync(db)
        assert (counts(db), rows(db, "SELECT * FROM stream.read(NULL::s, 'c')"),
                rows(db, "SELECT name::text, event FROM stream.rejects")) == expected
        db.execute("DROP FUNCTION pass_on CASCADE")
        assert rows(db, "SELECT name FROM stream.triggers") == [("bump",)]
        db.execute("DROP EXTENSION stream CASCADE")


def test_commands_beside_a_running_chain_lose_and_repeat_nothing(db, shared_cluster):
    cql(db, """CREATE STREAM first (n int); CREATE STREAM second (n int);
               CREATE TABLE handled (place serial, n int);
               CREATE FUNCTION pass(e first) RETURNS void LANGUAGE sql
                   AS 'INSERT INTO second VALUES (e.n)';
               CREATE FUNCTION handle(e second) RETURNS void LANGUAGE sql
                   AS 'INSERT INTO handled (n) VALUES (e.n)';
               CREATE FUNCTION look(e second) RETURNS int LANGUAGE sql RETURN 1 / (e.n % 7);
               CREATE CONTINUOUS TRIGGER pass ON first FOR EACH EVENT EXECUTE FUNCTION pass;
               CREATE CONTINUOUS TRIGGER handle ON second FOR EACH EVENT EXECUTE FUNCTION handle""")
    commands = [f"ALTER CONTINUOUS TRIGGER {trigger} {action}"
                for trigger in ("pass ON first", "handle ON second")
                for action in ("PAUSE", "RESUME", "RESUME")]
    commands.append("""DROP CONTINUOUS TRIGGER IF EXISTS look ON second;
                       CREATE CONTINUOUS TRIGGER look ON second FOR EACH EVENT
                           WITH (on_error = 'reject') EXECUTE FUNCTION look""")
    rng = random.Random(1)

    def produce():
        with connect(shared_cluster, db.info.dbname) as producer:
            for start in range(0, 20000, 10):
                producer.execute(f"INSERT INTO first SELECT generate_series({start}, {start + 9})")

    with ThreadPoolExecutor() as pool:
        producing = pool.submit(produce)
        while not producing.done():
            cql(db, rng.choice(commands))
        producing.result()
    cql(db, ";".join(command for command in commands if "RESUME" in command))
    sync(db)
    assert value(db, "SELECT array_agg(n ORDER BY place) FROM handled") == list(range(20000))
    assert rows(db, "SELECT DISTINCT status, pending FROM stream.triggers") == [("running", 0)]

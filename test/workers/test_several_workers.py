"""One database's pipelines, shared among several workers."""

import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import connect, cql, create_database, rows, sync, value, wait_until
from support.processes import WORKER, has_exited, pids, reconnect, restart

# It says who runs the view, and waits while anyone holds the lock that an event names.
RUNNER = """
CREATE FUNCTION runner(v int) RETURNS int STABLE LANGUAGE plpgsql SET lock_timeout = 0 AS $$
BEGIN
  PERFORM pg_advisory_xact_lock_shared(v);
  RETURN pg_backend_pid();
END $$"""


def create_pipelines(db, names):
    db.execute(RUNNER)
    for name in names:
        cql(db, f"""CREATE STREAM {name} (v int);
                    CREATE CONTINUOUS VIEW {name}_runs AS SELECT ISTREAM(runner(v)) FROM {name}""")


def runners(db, names):
    """Send each stream an event, and return the process that took it."""
    for name in names:
        db.execute(f"INSERT INTO {name} VALUES (0)")
    sync(db)
    return [value(db, f"SELECT runner FROM {name}_runs ORDER BY stream_seq DESC LIMIT 1")
            for name in names]


def configure(db, setting, to):
    db.execute(f"ALTER SYSTEM SET {setting} = {to}")
    db.execute("SELECT pg_reload_conf()")


def test_a_stuck_pipeline_delays_no_other(db):
    create_pipelines(db, "ab")
    assert len(set(runners(db, "ab"))) == 2
    for stuck, other in ("ab", "ba"):
        before = value(db, f"SELECT count(*) FROM {other}_runs")
        db.execute(f"SELECT pg_advisory_lock(1); INSERT INTO {stuck} VALUES (1)")
        wait_until(lambda: rows(db, "SELECT FROM pg_locks WHERE NOT granted AND objid = 1"))
        db.execute(f"INSERT INTO {other} VALUES (0)")
        cql(db, f"CREATE CONTINUOUS VIEW {other}_count AS SELECT count(*) FROM {other}")
        wait_until(lambda: rows(db, f"TABLE {other}_count") == [(before + 1,)])
        assert value(db, f"SELECT count(*) FROM {other}_runs") == before + 1
        db.execute("SELECT pg_advisory_unlock(1)")
        sync(db)


def test_pipelines_are_spread_and_stay_put(new_cluster):
    cluster = new_cluster({"fsync": "off", "stream.max_workers_per_database": 3})
    with create_database(cluster, "spread") as db:
        create_pipelines(db, "abcdef")
        first = runners(db, "abcdef")
        assert sorted(map(first.count, set(first))) == [2, 2, 2]
        cql(db, "DROP STREAM f CASCADE")
        assert runners(db, "abcde") == first[:5]

        for victim in set(first):
            db.execute("SELECT pg_terminate_backend(%s, 10000)", (victim,))
            assert victim not in runners(db, "abcde")
        configure(db, "stream.max_workers_per_database", 1)
        wait_until(lambda: len(set(runners(db, "abcde"))) == 1)


def test_further_workers_make_way_for_other_databases(new_cluster):
    cluster = new_cluster({"fsync": "off", "stream.max_workers": 2})
    with create_database(cluster, "one") as one, create_database(cluster, "two") as two:
        create_pipelines(one, "ab")
        wait_until(lambda: len(pids(one, WORKER)) <= 2)
        runners(one, "ab")
        create_pipelines(two, "ab")
        assert len(set(runners(two, "ab"))) == 1
        assert len(set(runners(one, "ab"))) == 1
        assert value(one, "SELECT count(*) FROM a_runs") == 2


def test_a_crashing_view_is_stopped_though_its_pipeline_is_taken_late(new_cluster):
    """The first worker takes the third pipeline only once the second has refused it."""
    cluster = new_cluster({"fsync": "off"})
    db = create_database(cluster, "crash")
    create_pipelines(db, "abc")
    with restart(cluster, db) as db:
        names = [view[0] for view, in rows(
            db, "SELECT relation::text FROM stream_catalog.registry WHERE appends ORDER BY id")]
        first, _, third = runners(db, names)
        assert first == third
        db.execute(f"SELECT pg_advisory_lock(1); INSERT INTO {names[2]} VALUES (1)")
        wait_until(lambda: rows(db, "SELECT FROM pg_locks WHERE NOT granted AND objid = 1"))
        witness = db.info.backend_pid
        os.kill(third, signal.SIGSEGV)
        wait_until(lambda: has_exited(witness))
    with reconnect(cluster, "crash") as db:
        sync(db)
        stopped = "SELECT name::text, last_error FROM stream.views WHERE status <> 'running'"
        assert rows(db, stopped) == [
            (f"{names[2]}_runs", "the worker process died while running this view")]


def test_a_crashing_view_is_stopped_by_whichever_worker_gets_it(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    with create_database(cluster, "crash") as db:
        create_pipelines(db, "ab")
        runners(db, "ab")
        second = value(db, "SELECT max(pid) FROM pg_stat_activity WHERE backend_type = %s "
                           "AND datname = 'crash'", [WORKER])
        name = "ab"[runners(db, "ab").index(second)]
        db.execute(f"SELECT pg_advisory_lock(1); INSERT INTO {name} VALUES (1)")
        wait_until(lambda: rows(db, "SELECT FROM pg_locks WHERE NOT granted AND objid = 1"))
        cluster.configure({"stream.max_workers_per_database": 1})
        witness = db.info.backend_pid
        os.kill(second, signal.SIGSEGV)
        cluster.run_as_server("pg_ctl", "reload", "-D", str(cluster.data))
        wait_until(lambda: has_exited(witness))
    with reconnect(cluster, "crash") as db:
        sync(db)
        assert rows(db, "SELECT name::text FROM stream.views WHERE status = 'failed'") == [
            (f"{name}_runs",)]


def test_a_view_cannot_wait_for_itself(db):
    cql(db, "CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT n FROM s")
    db.execute("""CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql
                  AS 'BEGIN PERFORM stream.sync(); RETURN NULL; END';
                  CREATE TRIGGER wait AFTER INSERT ON v EXECUTE FUNCTION wait();
                  INSERT INTO s VALUES (1)""")
    sync(db)
    assert "cannot call stream.sync()" in value(db, "SELECT last_error FROM stream.views")


def test_sync_follows_events_from_worker_to_worker(db):
    create_pipelines(db, "abcd")
    assert len(set(runners(db, "abcd"))) == 2
    db.execute("""CREATE FUNCTION relay() RETURNS trigger LANGUAGE plpgsql AS $$
                  BEGIN
                    PERFORM pg_sleep(0.02);
                    EXECUTE format('INSERT INTO %I VALUES (0)', TG_ARGV[0]);
                    RETURN NULL;
                  END $$""")
    for sender, receiver in ("dc", "cb", "ba"):
        db.execute(f"""CREATE TRIGGER relay AFTER INSERT ON {sender}_runs
                       FOR EACH ROW EXECUTE FUNCTION relay({receiver})""")
    for sent in range(2, 6):
        db.execute("INSERT INTO d VALUES (0)")
        sync(db)
        assert value(db, "SELECT count(*) FROM a_runs") == sent


@pytest.mark.slow
def test_pipelines_join_and_part_under_load(new_cluster):
    cluster = new_cluster({"fsync": "off", "stream.max_workers_per_database": 3})
    generator = random.Random(1)
    done = threading.Event()

    def produce(name):
        with connect(cluster, "joined") as producer:
            while not done.is_set():
                producer.execute(f"INSERT INTO {name} VALUES (1), (2)")

    with create_database(cluster, "joined") as db, ThreadPoolExecutor() as pool:
        for name in "abc":
            cql(db, f"""CREATE STREAM {name} (v int);
                        CREATE CONTINUOUS VIEW {name}_count AS SELECT count(*) FROM {name}""")
        producers = [pool.submit(produce, name) for name in "abc"]
        try:
            for turn in range(30):
                left, right = generator.sample("abc", 2)
                cql(db, f"""CREATE CONTINUOUS VIEW total AS
                            SELECT l.count + r.count AS n FROM {left}_count l, {right}_count r""")
                sent = value(db, f"SELECT count(*) FROM {left}")
                sync(db)
                assert value(db, f"""SELECT n = l.count + r.count AND l.count >= {sent}
                                     FROM total, {left}_count l, {right}_count r""")
                cql(db, "DROP CONTINUOUS VIEW total")
                # Parted pipelines stay with their worker for as long as that lasts.
                if turn % 5 == 0:
                    db.execute("SELECT pg_terminate_backend(%s)",
                               (generator.choice(pids(db, WORKER, "joined")),))
        finally:
            done.set()
        for producer in producers:
            producer.result()
        sync(db)
        for name in "abc":
            assert value(db, f"TABLE {name}_count") == value(db, f"SELECT count(*) FROM {name}")
        assert rows(db, "SELECT DISTINCT status FROM stream.views") == [("running",)]
    assert "ERROR" not in cluster.read_log()

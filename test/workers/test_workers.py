"""The launcher and its workers: starting, sharing, giving way and standing still."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import psycopg
import pytest
from psycopg import errors

from support import application, connect, cql, create_database, rows, sync, value, wait_until
from support.processes import LAUNCHER, WORKER, pids, restart, view_status, warnings_of, worker_pid

COUNTER = """CREATE STREAM s (v int);
             CREATE CONTINUOUS VIEW counted AS SELECT count(*) FROM s"""


def send(db, count=1):
    db.execute("INSERT INTO s SELECT generate_series(1, %s::int)", (count,))


def wait_for_count(db, count, view="counted"):
    """Unlike stream.sync, this does nothing to wake a worker."""
    wait_until(lambda: rows(db, f"TABLE {view}") == [(count,)])


def counting_database(cluster, name):
    """A database whose view is running, and has counted one event."""
    db = create_database(cluster, name)
    cql(db, COUNTER)
    send(db)
    wait_for_count(db, 1)
    return db


def test_missing_preload_is_explained(new_cluster):
    with connect(new_cluster({"shared_preload_libraries": ""})) as db:
        for _ in range(2):
            with pytest.raises(errors.ObjectNotInPrerequisiteState) as caught:
                db.execute("CREATE EXTENSION stream")
            assert "shared_preload_libraries" in caught.value.diag.message_primary
            assert "restart" in caught.value.diag.message_hint
        assert rows(db, "SELECT nspname FROM pg_namespace WHERE nspname LIKE 'stream%'") == []


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_views_resume_after_a_restart_unprompted(new_cluster, mode):
    cluster = new_cluster({"fsync": "off"})
    db = counting_database(cluster, "resumed")
    with connect(cluster, "resumed") as blocker:
        blocker.execute("BEGIN; LOCK counted IN SHARE MODE")
        send(db, 2)
        assert value(db, "TABLE counted") == 1
        with restart(cluster, db, mode) as db:
            wait_for_count(db, 3)
        blocker.close()


def test_databases_take_turns(new_cluster):
    cluster = new_cluster({"fsync": "off", "stream.max_workers": 2})
    with ExitStack() as stack:
        databases = [stack.enter_context(counting_database(cluster, f"d{n}")) for n in range(5)]
        for count in range(2, 5):
            for db in databases:
                send(db)
            for db in databases:
                wait_for_count(db, count)
                assert len(pids(db, WORKER)) <= 2
        for db in databases:
            send(db)
            sync(db)
            assert value(db, "TABLE counted") == 5


def test_events_expire_in_a_database_that_lost_its_turn(new_cluster):
    cluster = new_cluster({"fsync": "off", "stream.max_workers": 1})
    with counting_database(cluster, "quiet") as quiet, counting_database(cluster, "busy") as busy:
        cql(quiet, """CREATE CONTINUOUS VIEW recent WITH (start = 'now') AS
                          SELECT count(*) FROM s [RANGE 2 SECONDS];
                      CREATE CONTINUOUS VIEW expired WITH (start = 'now') AS
                          SELECT DSTREAM(v) FROM s [RANGE 2 SECONDS]""")
        send(quiet, 3)
        sync(quiet)
        send(busy)
        sync(busy)

        def has_expired():
            send(busy)
            return value(quiet, "SELECT count(*) FROM expired") == 3

        wait_until(has_expired)
        assert value(quiet, "TABLE recent") == 0


def test_workers_do_not_block_commands_on_databases(new_cluster):
    cluster = new_cluster({"fsync": "off", "statement_timeout": "60s"})
    with connect(cluster) as admin:
        admin.execute("CREATE DATABASE unrelated")
        counting_database(cluster, "original").close()
        assert pids(admin, WORKER, "original")

        admin.execute("DROP DATABASE unrelated")
        admin.execute("CREATE DATABASE duplicate TEMPLATE original")
        for name in ("duplicate", "original"):
            with connect(cluster, name) as db:
                send(db)
                wait_for_count(db, 2)

        admin.execute("ALTER DATABASE original RENAME TO renamed")
        with connect(cluster, "renamed") as db:
            send(db)
            wait_for_count(db, 3)
            with pytest.raises(errors.ObjectInUse) as caught:
                admin.execute("DROP DATABASE renamed")
            assert "1 other session" in caught.value.diag.message_detail
            send(db)
            wait_for_count(db, 4)

        admin.execute("DROP DATABASE renamed")
        with connect(cluster, "duplicate") as db:
            send(db)
            wait_for_count(db, 3)


@contextmanager
def worker_slot_taken(cluster):
    """Hold a background worker slot with a parallel query."""
    with connect(cluster) as holder, connect(cluster) as admin, ThreadPoolExecutor(1) as pool:
        renamed = holder.info.server_version >= 160000
        holder.execute(f"SET {'debug_parallel_query' if renamed else 'force_parallel_mode'} = on")

        def sleeper():
            return rows(admin, "SELECT backend_type FROM pg_stat_activity"
                        " WHERE wait_event = 'PgSleep'")

        while True:
            query = pool.submit(holder.execute, "SELECT pg_sleep(600)")
            try:
                # The query runs in its own backend if no slot was free just then.
                if wait_until(sleeper) == [("parallel worker",)]:
                    yield
                    return
            finally:
                holder.cancel()
                with suppress(errors.QueryCanceled):
                    query.result()


def test_lack_of_a_worker_slot_is_reported_and_recovered_from(new_cluster):
    cluster = new_cluster({"fsync": "off", "max_worker_processes": 2,
                           "max_logical_replication_workers": 0})
    with create_database(cluster, "starved") as db:
        warnings = warnings_of(db)
        with worker_slot_taken(cluster):
            cql(db, COUNTER)
            send(db, 3)
            assert "worker" in wait_until(lambda: view_status(db, "counted", "waiting_for"))
            wait_until(lambda: "no background worker slot is free" in cluster.read_log())
            with pytest.raises(errors.QueryCanceled) as caught:
                db.execute("SELECT stream.sync('50 ms')")
            assert "worker" in caught.value.diag.message_detail
            assert any("worker" in warning for warning in warnings)
        wait_for_count(db, 3)
        assert view_status(db, "counted", "waiting_for") is None


def test_views_and_triggers_share_the_last_worker_slot(new_cluster):
    cluster = new_cluster({"fsync": "off", "max_worker_processes": 2,
                           "max_logical_replication_workers": 0})
    with application.create(cluster, "app") as db:
        with application.Load(cluster, "app") as load:
            load.wait_for_commits(30)
        application.assert_carries_on(db)


def test_extension_can_be_dropped_and_created_again(db):
    for _ in range(3):
        cql(db, COUNTER)
        cql(db, "CREATE CONTINUOUS VIEW recent AS SELECT count(*) FROM s [ROWS 2]")
        send(db, 3)
        wait_for_count(db, 3)
        wait_for_count(db, 2, "recent")

        send(db, 100_000)
        db.execute("DROP EXTENSION stream CASCADE")
        assert rows(db, "SELECT relname FROM pg_class WHERE relnamespace::regnamespace::text"
                    " IN ('public', 'stream', 'stream_catalog')") == []
        db.execute("CREATE EXTENSION stream")


def test_views_carry_on_if_dropping_the_extension_is_rolled_back(db):
    cql(db, COUNTER)
    send(db)
    sync(db)
    with db.transaction(force_rollback=True):
        db.execute("DROP EXTENSION stream CASCADE")
    send(db)
    wait_for_count(db, 2)


def test_terminated_launcher_and_worker_are_replaced(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    with counting_database(cluster, "first") as db:
        [launcher] = pids(db, LAUNCHER)
        db.execute("SELECT pg_terminate_backend(%s, 60000)", (launcher,))
        send(db)
        wait_for_count(db, 2)
        counting_database(cluster, "second").close()
        assert pids(db, LAUNCHER) not in ([], [launcher])
        assert len(pids(db, WORKER, "first")) == 1

        db.execute("SELECT pg_terminate_backend(%s, 60000)", (worker_pid(db),))
        send(db)
        wait_for_count(db, 3)


def test_idle_system_writes_no_wal(new_cluster):
    # Autovacuum and the background writer's snapshots would write WAL of their own.
    cluster = new_cluster({"fsync": "off", "autovacuum": "off", "wal_level": "minimal",
                           "max_wal_senders": 0})
    with counting_database(cluster, "idle") as db:
        cql(db, """CREATE CONTINUOUS VIEW hour AS SELECT count(*) FROM s [RANGE 1 HOUR];
                   CREATE CONTINUOUS VIEW moment AS
                       SELECT count(*) FROM s [RANGE 200 MILLISECONDS SLIDE 100 MILLISECONDS];
                   CREATE CONTINUOUS VIEW tumbled WITH (emit = 'final') AS
                       SELECT window_end, count(*) FROM s [TUMBLE 100 MILLISECONDS]
                       GROUP BY window_end""")
        send(db)
        sync(db)

        def is_still():
            before = value(db, "SELECT pg_current_wal_insert_lsn()")
            time.sleep(2.5)
            return value(db, "SELECT pg_current_wal_insert_lsn()") == before

        wait_until(is_still, timeout=15)
        assert value(db, "TABLE hour") == 2


def test_sync_times_out_and_names_the_obstacle(db, shared_cluster):
    cql(db, COUNTER)
    cql(db, "CREATE CONTINUOUS VIEW other AS SELECT count(*) FROM s")
    sync(db)
    with connect(shared_cluster, db.info.dbname) as blocker, blocker.transaction():
        blocker.execute("LOCK counted IN SHARE MODE")
        send(db, 3)
        wait_for_count(db, 3, "other")
        assert view_status(db, "counted") == "catching_up"
        with pytest.raises(psycopg.OperationalError, match="timed out") as caught:
            db.execute("SELECT stream.sync('100 ms')")
        assert '"counted"' in caught.value.diag.message_detail
    sync(db)
    assert value(db, "TABLE counted") == 3
    assert view_status(db, "counted") == "running"


def test_lock_on_a_looked_up_table_holds_up_only_its_view(db, shared_cluster):
    cql(db, COUNTER)
    cql(db, """CREATE TABLE pair AS VALUES (1), (2);
               CREATE CONTINUOUS VIEW doubled AS SELECT count(*) FROM s, pair""")
    sync(db)
    with connect(shared_cluster, db.info.dbname) as blocker, blocker.transaction():
        blocker.execute("LOCK pair")
        for total in 1, 2:
            send(db)
            wait_for_count(db, total)
        assert view_status(db, "doubled", "waiting_for") == 'a lock on "pair"'
    sync(db)
    assert value(db, "TABLE doubled") == 4

"""What an administrator does to running views, and what a full disk does."""

import shutil
import time

import pytest
from psycopg import errors

from support import application
from support import connect, cql, create_database, rows, run_client, sync, value, wait_until
from support.processes import view_status, worker_pid

OUR_TABLES = """SELECT oid::regclass::text FROM pg_class
                WHERE relnamespace = 'stream_catalog'::regnamespace AND relkind = 'r'
                  AND relname NOT IN ('era', 'head')"""


@pytest.fixture
def app(new_cluster):
    cluster = new_cluster({"fsync": "off", "deadlock_timeout": "50ms"})
    with application.create(cluster, "app") as db:
        yield cluster, db


def despite_deadlocks(db, statement):
    """A command that locks many tables in turn can lose to the load, as on any tables."""
    while True:
        try:
            return db.execute(statement)
        except errors.DeadlockDetected:
            continue


@pytest.mark.slow
def test_tables_are_rewritten_under_load(app):
    cluster, db = app
    db.execute("CREATE INDEX by_ids ON totals (ids DESC); CREATE INDEX by_id ON fresh (id DESC)")
    with application.Load(cluster, "app") as load:
        for statement in ("VACUUM FULL totals, fresh, feed, visits, minutes, accounts",
                          "CLUSTER totals USING by_ids", "CLUSTER fresh USING by_id",
                          "REINDEX TABLE totals", "REINDEX TABLE CONCURRENTLY feed",
                          "CREATE INDEX CONCURRENTLY ON visits (k)", "VACUUM (FREEZE, ANALYZE)",
                          "VACUUM FULL " + ", ".join(name for name, in rows(db, OUR_TABLES)),
                          "REINDEX SCHEMA stream_catalog",
                          "REINDEX SCHEMA CONCURRENTLY stream_catalog"):
            load.wait_for_commits(10)
            despite_deadlocks(db, statement)
        load.wait_for_commits(10)
    application.assert_carries_on(db)
    db.execute("SET enable_seqscan = off")
    assert value(db, "SELECT count(*) FROM fresh WHERE id > 0") == len(rows(db, "TABLE fresh"))


def test_database_with_triggers_is_copied_renamed_and_dropped(app):
    cluster, db = app
    application.assert_carries_on(db)
    db.execute("SELECT send(100)")
    db.close()
    with connect(cluster) as admin:
        admin.execute("SET statement_timeout = '60s'")
        admin.execute("CREATE DATABASE duplicate TEMPLATE app")
        admin.execute("ALTER DATABASE app RENAME TO renamed")
        for name in "duplicate", "renamed":
            with connect(cluster, name) as db:
                application.assert_carries_on(db)
                db.execute("SELECT send(1000)")
            admin.execute(f"DROP DATABASE {name}")


@pytest.mark.slow
def test_workers_are_stopped_at_any_moment(app):
    cluster, db = app
    db.close()
    with connect(cluster) as admin:
        for delay in range(20):
            admin.execute("CREATE DATABASE duplicate TEMPLATE app")
            with connect(cluster, "duplicate") as db:
                db.execute("SELECT send(1000)")
            time.sleep(delay / 500)
            admin.execute("DROP DATABASE duplicate")
    assert "terminated by signal" not in cluster.read_log()


@pytest.mark.parametrize("statement", ["DROP SCHEMA public CASCADE",
                                       "DROP EXTENSION stream CASCADE",
                                       "DROP SCHEMA stream CASCADE"])
def test_everything_is_dropped_while_the_workers_are_busy(app, statement):
    cluster, db = app
    application.assert_carries_on(db)
    db.execute("SELECT send(5000)")
    despite_deadlocks(db, statement)
    assert rows(db, "SELECT relname FROM pg_class WHERE relname = ANY (%s)",
                (["s", "large", "feed", "counting", *application.VIEWS],)) == []
    assert rows(db, "SELECT tgname FROM pg_trigger WHERE NOT tgisinternal") == []
    for table, in rows(db, OUR_TABLES) if "public" in statement else []:
        wait_until(lambda: not rows(db, f"SELECT 1 FROM {table} LIMIT 1"))

    db.execute("CREATE SCHEMA IF NOT EXISTS public; CREATE EXTENSION IF NOT EXISTS stream")
    cql(db, """CREATE STREAM s (v int); CREATE CONTINUOUS VIEW total AS SELECT sum(v) FROM s;
               INSERT INTO s VALUES (7)""")
    sync(db)
    assert value(db, "TABLE total") == 7
    assert "terminated by signal" not in cluster.read_log()


@pytest.mark.parametrize("farewell", ["DROP OWNED BY leaver CASCADE",
                                      "REASSIGN OWNED BY leaver TO heir; DROP OWNED BY leaver"])
def test_role_is_dropped(new_cluster, farewell):
    cluster = new_cluster({"fsync": "off"})
    with create_database(cluster, "app") as db:
        cql(db, """
            CREATE ROLE leaver; CREATE ROLE heir;
            CREATE TABLE t (v int); CREATE STREAM shared (v int) WITH (retention = '1 ms');
            CREATE CONTINUOUS VIEW stays AS SELECT count(*) FROM shared;
            GRANT ALL ON SCHEMA public TO leaver, heir; GRANT ALL ON t, shared TO leaver, heir;
            SET ROLE leaver;
            CREATE STREAM own (v int);
            CREATE CONTINUOUS VIEW on_own AS SELECT count(*) FROM own;
            CREATE CONTINUOUS VIEW on_table AS SELECT count(*) FROM t;
            CREATE CONTINUOUS VIEW on_shared AS SELECT count(*) FROM shared;
            CREATE FUNCTION keep(e shared) RETURNS void LANGUAGE sql
                AS 'INSERT INTO t VALUES (e.v); INSERT INTO own VALUES (e.v)';
            CREATE CONTINUOUS TRIGGER keep ON shared FOR EACH EVENT EXECUTE FUNCTION keep;
            RESET ROLE;
            INSERT INTO shared VALUES (1)""")
        sync(db)
        db.execute(farewell)
        db.execute("DROP ROLE leaver; INSERT INTO shared VALUES (2)")
        sync(db)

        views = ["on_own", "on_shared", "on_table", "stays"] if "heir" in farewell else ["stays"]
        assert rows(db, "SELECT name::text, status FROM stream.views ORDER BY 1") == [
            (view, "running") for view in views]
        assert {value(db, f"TABLE {view}") for view in views} == {2}
        assert rows(db, "SELECT calls FROM stream.triggers") == [(2,)] * ("heir" in farewell)
        assert value(db, "SELECT relhastriggers AND EXISTS (SELECT FROM pg_trigger"
                     " WHERE tgrelid = c.oid) FROM pg_class c WHERE relname = 't'") == (
                         "heir" in farewell)
        assert "leaver" not in run_client(cluster, "app", "pg_dump")


# Room for a WAL segment, but not for a table of that size and a page
FILE_SIZE_LIMIT = 16 * 1024 * 1024 + 4096
WIDE = "repeat(md5(n::text), 50)"


def limit_file_size(cluster, pid, limit):
    cluster.run_as_server(shutil.which("prlimit"), f"--pid={pid}",
                          f"--fsize={limit}:")


def test_view_loses_nothing_when_its_table_cannot_grow(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    with create_database(cluster, "app") as db:
        cql(db, f"""CREATE STREAM s (n int);
                    CREATE CONTINUOUS VIEW counted AS SELECT count(*) FROM s;
                    CREATE CONTINUOUS VIEW wide AS SELECT ISTREAM(n, {WIDE} AS filler) FROM s""")
        sync(db)
        limit_file_size(cluster, worker := worker_pid(db), FILE_SIZE_LIMIT)
        db.execute("INSERT INTO s SELECT generate_series(1, 12000)")
        assert "could not extend" in wait_until(lambda: view_status(db, "wide", "last_error"))
        wait_until(lambda: value(db, "TABLE counted") == 12000)
        assert value(db, "SELECT count(*) FROM wide") == 0

        limit_file_size(cluster, worker, "unlimited")
        # Some versions report the limit as a full disk, which passes, and some as another error.
        if view_status(db, "wide") == "failed":
            cql(db, "ALTER CONTINUOUS VIEW wide RESUME")
        sync(db)
        assert rows(db, "SELECT count(*), count(DISTINCT n), max(stream_seq) FROM wide") == [
            (12000, 12000, 12000)]


def test_view_waits_for_a_full_disk_and_goes_on_unprompted(db):
    cql(db, """CREATE TABLE disk AS SELECT true AS is_full;
               CREATE STREAM s (n int);
               CREATE CONTINUOUS VIEW feed AS SELECT ISTREAM(n) FROM s;
               CREATE FUNCTION write() RETURNS trigger LANGUAGE plpgsql AS $f$ BEGIN
                   IF (TABLE disk) THEN RAISE disk_full; END IF; RETURN NULL; END $f$;
               CREATE TRIGGER write AFTER INSERT ON feed FOR EACH ROW EXECUTE FUNCTION write();
               INSERT INTO s VALUES (1)""")
    wait_until(lambda: "disk_full" in (view_status(db, "feed", "waiting_for") or ""))
    db.execute("UPDATE disk SET is_full = false")
    assert wait_until(lambda: rows(db, "SELECT stream_seq, n FROM feed")) == [(1, 1)]


def test_producer_is_told_when_the_log_cannot_grow(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    with create_database(cluster, "app") as db:
        cql(db, """CREATE STREAM s (filler text);
                   CREATE CONTINUOUS VIEW counted AS SELECT count(*) FROM s""")
        db.execute("INSERT INTO s VALUES ('before')")
        limit_file_size(cluster, db.info.backend_pid, FILE_SIZE_LIMIT)
        with pytest.raises(errors.Error, match="could not extend"):
            db.execute(f"INSERT INTO s SELECT {WIDE} FROM generate_series(1, 12000) n")
        limit_file_size(cluster, db.info.backend_pid, "unlimited")
        db.execute("INSERT INTO s VALUES ('after')")
        sync(db)
        assert (rows(db, "TABLE s"), value(db, "TABLE counted")) == ([("before",), ("after",)], 2)

"""stream.sync for chosen views, stream.synchronous, and the lag of views that have no worker."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from support import connect, cql, create_database, rows, sync, value, wait_until

MANUAL = Path(__file__).parents[2] / "doc" / "sync.md"
SCHEMA = """
    CREATE STREAM s (n int);
    CREATE STREAM other (n int);
    CREATE CONTINUOUS VIEW total AS SELECT count(*) AS n FROM s;
    CREATE CONTINUOUS VIEW doubled AS SELECT 2 * n AS n FROM total;
    CREATE CONTINUOUS VIEW unrelated AS SELECT count(*) AS n FROM other"""


@pytest.fixture
def views(db):
    cql(db, SCHEMA)
    sync(db)
    return db


@pytest.fixture
def second(shared_cluster, db):
    with connect(shared_cluster, db.info.dbname) as connection:
        yield connection


def sync_views(connection, *names, timeout="1 min"):
    connection.execute("SELECT stream.sync(%s, views => %s::regclass[])", [timeout, list(names)])


def warnings_of(connection):
    seen = []
    connection.add_notice_handler(lambda notice: seen.append(notice.message_primary))
    return seen


def block(connection, view):
    connection.execute(f"BEGIN; LOCK {view} IN SHARE MODE")


def is_waiting(observer, connection):
    return value(observer, "SELECT wait_event = 'Extension' FROM pg_stat_activity WHERE pid = %s",
                 [connection.info.backend_pid])


def test_sync_waits_for_the_chosen_views_alone(views, second):
    block(second, "unrelated")
    views.execute("INSERT INTO other VALUES (1)")
    for sent in range(1, 30):
        views.execute("INSERT INTO s VALUES (1)")
        views.execute("SELECT stream.sync(views => ARRAY['doubled']::regclass[])")
        assert value(views, "TABLE doubled") == 2 * sent
    wait_until(lambda: value(views, "SELECT count(waiting_for) FROM stream.views"))
    with pytest.raises(psycopg.errors.QueryCanceled, match='a lock on "unrelated"'):
        sync_views(views, "total", "unrelated", timeout="50 ms")
    second.execute("COMMIT")
    sync_views(views, "unrelated")
    assert value(views, "TABLE unrelated") == 1


def test_sync_waits_for_new_definitions_and_timers(views):
    views.execute("INSERT INTO s SELECT generate_series(1, 1000)")
    cql(views, "CREATE CONTINUOUS VIEW fresh AS SELECT max(n) FROM s")
    sync_views(views, "fresh")
    assert value(views, "TABLE fresh") == 1000
    for query, answer in (("min(n) AS max", (1,)), ("min(n) AS max, min(n) + 1 AS next", (1, 2))):
        cql(views, f"CREATE OR REPLACE CONTINUOUS VIEW fresh AS SELECT {query} FROM s")
        sync_views(views, "fresh")
        assert rows(views, "TABLE fresh") == [answer]

    cql(views, "CREATE CONTINUOUS VIEW recent AS SELECT count(*) FROM other [RANGE '50 ms']")
    views.execute("INSERT INTO other VALUES (1)")
    sync_views(views, "recent")
    views.execute("SELECT pg_sleep(0.06)")
    sync_views(views, "recent")
    assert value(views, "TABLE recent") == 0


def test_sync_passes_stopped_views_and_its_own_transaction(views):
    seen = warnings_of(views)
    cql(views, "ALTER CONTINUOUS VIEW total PAUSE; ALTER CONTINUOUS VIEW unrelated PAUSE")
    views.execute("INSERT INTO s VALUES (1)")
    sync_views(views, "doubled")
    assert seen == ['continuous view "total" is paused']
    cql(views, "ALTER CONTINUOUS VIEW total RESUME")
    with views.transaction():
        views.execute("INSERT INTO s VALUES (1); TABLE s")
        cql(views, "CREATE CONTINUOUS VIEW mine AS SELECT count(*) FROM other")
        sync_views(views, "doubled", "mine")
        assert value(views, "TABLE doubled") == 2


@pytest.mark.parametrize("names, sqlstate", [("{s}", "42809"), ("{total,NULL}", "22004"),
                                             ("{4000000000}", "42P01")])
def test_sync_refuses_what_is_no_view(views, names, sqlstate):
    with pytest.raises(psycopg.Error) as error:
        views.execute("SELECT stream.sync(views => %s)", [names])
    assert error.value.sqlstate == sqlstate


def test_commit_waits_for_the_views_that_read_its_changes(views, second):
    views.execute("""CREATE TABLE t (n int);
                     CREATE PROCEDURE send(expected bigint) LANGUAGE plpgsql AS $$ BEGIN
                         INSERT INTO s VALUES (1);
                         COMMIT;
                         ASSERT (TABLE doubled) = expected;
                     END $$""")
    cql(views, "CREATE CONTINUOUS VIEW of_table AS SELECT count(*) FROM t")
    block(second, "unrelated")
    views.execute("INSERT INTO other VALUES (1)")
    seen = warnings_of(views)
    views.execute("SET stream.synchronous = on")
    for turn in range(1, 11):
        views.execute("INSERT INTO s VALUES (1)")
        assert value(views, "TABLE doubled") == 8 * turn - 6

        # The views need this lock, so the wait must come after its release.
        views.execute("BEGIN; INSERT INTO s VALUES (1); INSERT INTO t VALUES (1); "
                      "LOCK total, of_table; COMMIT")
        assert rows(views, "SELECT * FROM doubled, of_table") == [(8 * turn - 4, turn)]
        views.execute("BEGIN; INSERT INTO s VALUES (1); PREPARE TRANSACTION 'synchronous'")
        views.execute("COMMIT PREPARED 'synchronous'")
        assert value(views, "TABLE doubled") == 8 * turn - 2
        views.execute(f"CALL send({8 * turn})")
        views.execute("BEGIN; SAVEPOINT a; INSERT INTO other VALUES (1); ROLLBACK TO a; COMMIT")
    assert seen == []


def test_commit_warns_on_a_timeout_or_a_cancel(views, second, shared_cluster):
    seen = warnings_of(views)
    block(second, "doubled")
    views.execute("SET stream.synchronous = on")
    views.execute("SET LOCAL stream.synchronous_timeout = 20; INSERT INTO s VALUES (1)")
    with ThreadPoolExecutor() as pool, connect(shared_cluster, views.info.dbname) as observer:
        insert = pool.submit(views.execute, "INSERT INTO s VALUES (1)")
        wait_until(lambda: is_waiting(observer, views))
        views.cancel()
        insert.result()
        assert seen[-2:] == ["timed out waiting for continuous views",
                             "canceling the wait for continuous views"]

        seen.clear()
        insert = pool.submit(views.execute, "INSERT INTO s VALUES (1)")
        wait_until(lambda: is_waiting(observer, views) and value(observer, "TABLE total") == 3)
        assert not insert.done()
        second.execute("COMMIT")
        insert.result()
    assert (value(views, "TABLE doubled"), seen) == (6, [])


def test_views_that_run_apart_are_awaited(views):
    cql(views, """CREATE CONTINUOUS VIEW apart WITH (commit = 'alone') AS SELECT n FROM doubled;
                  CREATE CONTINUOUS VIEW beyond AS SELECT n + 1 FROM apart""")
    for sent in range(1, 41):
        views.execute(f"SET stream.synchronous = {sent % 2}")
        views.execute("INSERT INTO s VALUES (1)")
        if sent % 2 == 0:
            sync_views(views, "beyond")
        assert value(views, "TABLE beyond") == 2 * sent + 1


def test_commit_to_many_sources(db):
    names = [f"s{i}" for i in range(40)]
    cql(db, ";".join(f"CREATE STREAM {name} (n int); "
                     f"CREATE CONTINUOUS VIEW {name}_n AS SELECT count(*) FROM {name}"
                     for name in names))
    db.execute("SET stream.synchronous = on")
    db.execute(";".join(f"INSERT INTO {name} VALUES (1)" for name in names))
    assert rows(db, " UNION ".join(f"TABLE {name}_n" for name in names)) == [(1,)]


def test_workers_ignore_the_setting(db, shared_cluster):
    db.execute(f"ALTER DATABASE {db.info.dbname} SET stream.synchronous = on")
    db.execute("ALTER DATABASE " + db.info.dbname + " SET stream.synchronous_timeout = 0")
    db.execute("""SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
                  WHERE backend_type = 'stream worker' AND datname = current_database()""")
    cql(db, SCHEMA)
    db.execute("""CREATE FUNCTION relay() RETURNS trigger LANGUAGE plpgsql AS
                      $$ BEGIN INSERT INTO public.other VALUES (1); RETURN NULL; END $$;
                  CREATE TRIGGER relay AFTER UPDATE ON total FOR EACH ROW
                      WHEN (new.n = 1) EXECUTE FUNCTION relay()""")
    sync(db)
    db.execute("INSERT INTO s VALUES (1)")
    sync(db)
    assert value(db, "TABLE unrelated") == 1


def test_the_quota_of_the_manual_is_exact(db, shared_cluster):
    db.execute(re.findall(r"```sql\n(.*?)```", MANUAL.read_text(), re.DOTALL)[-1])
    db.execute("INSERT INTO quotas VALUES ('zenith', 31)")

    def spend(tenant):
        with connect(shared_cluster, db.info.dbname) as connection:
            return sum(value(connection, "SELECT spend(%s, 3)", [tenant]) for _ in range(15))

    with ThreadPoolExecutor(6) as pool:
        granted = list(pool.map(spend, ["acme"] * 4 + ["zenith"] * 2))
    assert (1 + sum(granted[:4]), sum(granted[4:])) == (33, 10)
    assert rows(db, "SELECT tenant, sum(units) FROM calls GROUP BY 1 ORDER BY 1") == [
        ("acme", 99), ("zenith", 30)]
    with pytest.raises(psycopg.errors.NoDataFound):
        db.execute("SELECT spend('acme', 1), spend('acme', 1)")
    cql(db, "ALTER CONTINUOUS VIEW usage PAUSE")
    with pytest.raises(psycopg.errors.RaiseException, match="not being counted"):
        db.execute("SELECT spend('acme', 1)")


def state_of(connection, view):
    return rows(connection, "SELECT extract(epoch FROM lag), waiting_for FROM stream.views "
                            "WHERE name = %s::regclass", [view])[0]


def assert_lags(connection, cause):
    """Send an event that will not be taken. Its lag is at least the wait, and at most its age."""
    before = value(connection, "SELECT clock_timestamp()")
    connection.execute("INSERT INTO s VALUES (1)")
    wait_until(lambda: state_of(connection, "doubled")[0] > 0.2
               and cause in (state_of(connection, "doubled")[1] or ""))
    for view in "total", "doubled":
        lag, waiting_for = state_of(connection, view)
        assert cause in waiting_for
        assert 0.2 < lag < 0.05 + float(
            value(connection, "SELECT extract(epoch FROM clock_timestamp() - %s)", [before]))
    assert state_of(connection, "unrelated") == (0, None)
    with pytest.raises(psycopg.errors.QueryCanceled, match=cause):
        sync_views(connection, "doubled", timeout="10 ms")
    sync_views(connection, "unrelated")


def test_lag_while_another_database_has_the_worker(new_cluster):
    cluster = new_cluster({"fsync": "off", "stream.max_workers": 1})
    with create_database(cluster, "waits") as db, create_database(cluster, "hogs") as hog:
        cql(db, SCHEMA)
        db.execute("SELECT stream.read(NULL::s, 'reader', 1)")
        sync(db)
        cql(hog, "CREATE STREAM s (n int)")
        sync(hog)
        hog.execute("BEGIN; LOCK stream_catalog.head")
        with connect(cluster, "hogs") as producer:
            producer.execute("INSERT INTO s VALUES (1)")
        wait_until(lambda: value(db, "SELECT count(*) FROM pg_locks WHERE NOT granted"))
        db.execute("SELECT pg_sleep(0.3)")
        assert_lags(db, "turn at a worker")
        assert value(db, "SELECT lag > '0.2 s' FROM stream.consumers")
        hog.execute("COMMIT")
        sync(db)
        assert state_of(db, "doubled") == (0, None)


def test_lag_while_a_synchronous_standby_is_away(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    with create_database(cluster, "waits") as db:
        cql(db, SCHEMA)
        sync(db)
        db.execute("SET synchronous_commit = local")
        db.execute("ALTER SYSTEM SET synchronous_standby_names = away")
        cluster.stop()
    cluster.start()
    with connect(cluster, "waits", options="-c synchronous_commit=local") as db:
        # The checkpointer is the one to tell the others of the setting.
        db.execute("CHECKPOINT")
        assert_lags(db, "synchronous standby")
        db.execute("ALTER SYSTEM RESET synchronous_standby_names")
        db.execute("SELECT pg_reload_conf()")
        sync(db)
        assert (value(db, "TABLE doubled"), state_of(db, "doubled")) == (2, (0, None))


@pytest.mark.parametrize("statement", [
    "SET stream.synchronous = on; INSERT INTO s VALUES (1)",
    "INSERT INTO s VALUES (1); COMMIT; SELECT stream.sync(views => '{doubled}')"])
def test_a_reader_is_awaited_when_its_source_merges_a_commit_with_a_later_one(
        shared_cluster, views, second, statement):
    with connect(shared_cluster, views.info.dbname) as third, \
            connect(shared_cluster, views.info.dbname) as producer, ThreadPoolExecutor() as pool:
        block(second, "total")
        block(third, "doubled")
        try:
            read = pool.submit(lambda: producer.execute(statement) and
                               value(producer, "TABLE doubled"))
            wait_until(lambda: is_waiting(views, producer) and value(
                views, "SELECT waiting_for FROM stream.views WHERE name = 'total'::regclass"))
            views.execute("INSERT INTO s VALUES (2)")
            second.execute("COMMIT")
            sync_views(views, "total")
            # A waiter that had been let go would have read the old row by the end of this.
            views.execute("INSERT INTO other VALUES (1)")
            sync_views(views, "unrelated")
        finally:
            second.execute("COMMIT")
            third.execute("COMMIT")
        assert read.result() in (2, 4)

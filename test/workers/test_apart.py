"""Views that run apart from their pipelines. See src/scheduler/README.md."""

import random
from contextlib import contextmanager

import pytest

from support import connect, cql, create_database, rows, sync, value, wait_until
from support.processes import WORKER, has_exited, pids, view_status
from tools.cluster import Cluster

# Both wait while anyone holds the lock that a positive event names. The second ignores cancels.
SETUP = """
CREATE FUNCTION gate(v int) RETURNS int STABLE LANGUAGE plpgsql SET lock_timeout = 0 AS $$
BEGIN
  PERFORM pg_advisory_xact_lock_shared(v) WHERE v > 0;
  RETURN v;
END $$;
CREATE FUNCTION stubborn(v int) RETURNS int STABLE LANGUAGE plpgsql AS $$
BEGIN
  LOOP
    BEGIN
      RETURN public.gate(v);
    EXCEPTION WHEN query_canceled THEN NULL;
    END;
  END LOOP;
END $$;
CREATE STREAM s (v int);
CREATE CONTINUOUS VIEW small WITH (commit = 'together') AS SELECT count(*) FROM s"""


def create(cluster, name):
    db = create_database(cluster, name)
    db.execute("SET statement_timeout = '60 s'")
    cql(db, SETUP)
    sync(db)
    return db


@pytest.fixture(scope="module")
def hasty_cluster(installation):
    with Cluster(installation, {"fsync": "off", "stream.turn_timeout": "40ms"}) as cluster:
        yield cluster
        assert "due to user request" not in cluster.read_log()


@pytest.fixture
def hasty(hasty_cluster):
    with create(hasty_cluster, "hasty") as db:
        yield db
    with connect(hasty_cluster) as admin:
        admin.execute("DROP DATABASE hasty WITH (FORCE)")


def waiters(db):
    return [pid for pid, in rows(db, """
        SELECT pid FROM pg_locks JOIN pg_database ON pg_database.oid = database
        WHERE locktype = 'advisory' AND NOT granted AND datname = current_database()""")]


@contextmanager
def closed_gate(db, number=1):
    # To PostgreSQL, a command of ours that waits for the stuck view is a deadlock.
    db.execute("SET deadlock_timeout = '1 min'")
    db.execute(f"SELECT pg_advisory_lock({number}); INSERT INTO s VALUES ({number})")
    yield
    db.execute(f"SELECT pg_advisory_unlock({number})")


def keeps_up(db, view="small"):
    """Send an event, and wait for a view to count it. Returns the count."""
    db.execute("INSERT INTO s VALUES (0)")
    count = value(db, "SELECT count(*) FROM s")
    wait_until(lambda: rows(db, f"TABLE {view}") == [(count,)])
    return count


def shares_commit(db, view):
    """Send an event, and say whether one transaction counts it in a view and in small."""
    keeps_up(db, view)
    return value(db, f"SELECT small.xmin = {view}.xmin FROM small, {view}")


def wait_for_rejoining(db):
    sync(db)
    wait_until(lambda: len(pids(db, WORKER, db.info.dbname)) == 1
               and rows(db, "SELECT DISTINCT status FROM stream.views") == [("running",)])


@pytest.mark.parametrize("function", ["gate", "stubborn"])
def test_a_stuck_view_leaves_with_its_reader_and_rejoins(hasty, function):
    db = hasty
    cql(db, f"""CREATE CONTINUOUS VIEW stuck AS SELECT count({function}(v)) FROM s;
                CREATE CONTINUOUS VIEW reader AS SELECT ISTREAM(count) FROM stuck""")
    wait_for_rejoining(db)
    with closed_gate(db):
        keeps_up(db)
        count = keeps_up(db)
        assert rows(db, "SELECT name::text, status FROM stream.views ORDER BY 1") == [
            ("reader", "catching_up"), ("small", "running"), ("stuck", "catching_up")]
        assert "slow" in view_status(db, "stuck", "waiting_for")
        assert value(db, "TABLE stuck") == 0
        cql(db, "CREATE CONTINUOUS VIEW later AS SELECT count(v) FROM s")
        wait_until(lambda: rows(db, "TABLE later") == [(count,)])
    sync(db)
    assert rows(db, "SELECT count FROM reader ORDER BY stream_seq") == [(0,), (1,), (2,), (3,)]
    wait_for_rejoining(db)
    wait_until(lambda: shares_commit(db, "stuck"))


@pytest.mark.parametrize("start", ["create", "resume", "refresh"])
def test_a_view_catches_up_apart_and_is_running_after_sync(hasty, start):
    db = hasty
    create_view = """CREATE CONTINUOUS VIEW late WITH (commit = 'together') AS
                     SELECT count(gate(v)) FROM s"""
    if start != "create":
        cql(db, create_view)
        sync(db)
        cql(db, "ALTER CONTINUOUS VIEW late PAUSE")
        sync(db)
    with closed_gate(db):
        cql(db, {"create": create_view, "resume": "ALTER CONTINUOUS VIEW late RESUME",
                 "refresh": """ALTER CONTINUOUS VIEW late REFRESH;
                               ALTER CONTINUOUS VIEW late RESUME"""}[start])
        wait_until(lambda: waiters(db))
        count = keeps_up(db)
        assert view_status(db, "late") == "catching_up"
    sync(db)
    assert (value(db, "TABLE late"), view_status(db, "late")) == (count, "running")


def test_a_view_that_is_apart_keeps_its_events_and_follows_one_at_home(hasty):
    db = hasty
    cql(db, """ALTER STREAM s SET (retention = '0');
               CREATE STREAM copied WITH (commit = 'together', retention = '0') AS SELECT v FROM s;
               CREATE CONTINUOUS VIEW stuck AS SELECT count(gate(v)) FROM copied""")
    sync(db)
    retained = "SELECT array_agg(events ORDER BY name::text) FROM stream.streams"
    with closed_gate(db):
        db.execute("INSERT INTO s VALUES (0)")
        wait_until(lambda: value(db, retained) == [2, 0])
    sync(db)
    assert value(db, "TABLE stuck") == 2
    wait_until(lambda: value(db, retained) == [0, 0])


def test_two_stuck_views_do_not_hold_each_other_up(hasty):
    db = hasty
    cql(db, """CREATE CONTINUOUS VIEW one AS SELECT count(gate(v)) FROM s WHERE v <> 2;
               CREATE CONTINUOUS VIEW two AS SELECT count(gate(v)) FROM s WHERE v <> 1""")
    sync(db)
    with closed_gate(db, 1):
        with closed_gate(db, 2):
            keeps_up(db)
        wait_until(lambda: value(db, "TABLE two") == 2)
        assert value(db, "TABLE one") == 0


def test_a_view_that_makes_endless_rows_of_one_event_leaves(hasty):
    db = hasty
    cql(db, """CREATE CONTINUOUS VIEW endless AS SELECT count(*) FROM s,
                 generate_series(1, v) a, generate_series(1, v) b, generate_series(1, v) c""")
    wait_for_rejoining(db)
    db.execute("INSERT INTO s VALUES (10000)")
    keeps_up(db)
    assert view_status(db, "endless") == "catching_up"
    cql(db, "DROP CONTINUOUS VIEW endless")


def test_a_slow_view_commits_its_backlog_in_pieces(hasty):
    db = hasty
    cql(db, """CREATE FUNCTION dawdle(v int) RETURNS int STABLE LANGUAGE plpgsql AS $$
               BEGIN
                 PERFORM pg_sleep(0.7) WHERE v = -1;
                 RETURN public.gate(v);
               END $$;
               CREATE CONTINUOUS VIEW slow AS SELECT count(dawdle(v)) FROM s""")
    sync(db)
    cql(db, "ALTER CONTINUOUS VIEW slow PAUSE")
    for _ in range(3):
        db.execute("INSERT INTO s VALUES (-1)")
    with closed_gate(db):
        sync(db)
        cql(db, "ALTER CONTINUOUS VIEW slow RESUME")
        wait_until(lambda: value(db, "TABLE slow") > 0)
    sync(db)
    assert value(db, "TABLE slow") == 4


def test_a_view_that_commits_together_stays(hasty):
    db = hasty
    cql(db, "CREATE CONTINUOUS VIEW kept WITH (commit = together) AS SELECT count(gate(v)) FROM s")
    sync(db)
    with closed_gate(db):
        wait_until(lambda: waiters(db))
        db.execute("SELECT pg_sleep(0.3)")
        assert value(db, "TABLE small") == 0
    sync(db)
    assert value(db, "SELECT small.xmin = kept.xmin FROM small, kept")


def test_a_view_that_commits_alone(db):
    cql(db, SETUP)
    cql(db, """CREATE CONTINUOUS VIEW alone WITH (commit = 'alone') AS SELECT count(gate(v)) FROM s;
               CREATE CONTINUOUS VIEW reader AS SELECT count FROM alone;
               CREATE STREAM expired WITH (commit = 'alone') AS
                 SELECT DSTREAM(v) FROM s [RANGE 100 MILLISECONDS];
               CREATE TABLE called (v int);
               CREATE FUNCTION note(e expired) RETURNS void LANGUAGE sql
                 AS 'INSERT INTO public.called VALUES (e.v)';
               CREATE CONTINUOUS TRIGGER note ON expired FOR EACH EVENT EXECUTE FUNCTION note""")
    sync(db)
    with closed_gate(db):
        count = keeps_up(db)
        wait_until(lambda: value(db, "SELECT count(*) FROM called") == count)
    sync(db)
    assert value(db, "TABLE reader") == count
    assert rows(db, "SELECT DISTINCT status FROM stream.views") == [("running",)]

    cql(db, "DROP STREAM expired CASCADE; ALTER CONTINUOUS VIEW alone RESET (commit)")
    wait_for_rejoining(db)
    assert shares_commit(db, "reader")


def test_a_view_that_fails_apart_is_waited_for(db):
    cql(db, SETUP)
    cql(db, """CREATE CONTINUOUS VIEW alone WITH (commit = 'alone', on_error = 'stop') AS
                 SELECT count(1 / v) FROM s;
               CREATE CONTINUOUS VIEW reader WITH (commit = 'alone') AS SELECT count FROM alone""")
    sync(db)
    db.execute("INSERT INTO s VALUES (0), (1)")
    sync(db)
    assert view_status(db, "alone") == "failed"
    assert view_status(db, "reader", "waiting_for") == '"alone", which it reads'
    cql(db, "ALTER CONTINUOUS VIEW alone SET (on_error = 'reject')")
    sync(db)
    assert value(db, "TABLE reader") == 1


def test_a_new_view_with_little_to_fill_gets_no_process(new_cluster):
    cluster = new_cluster({"fsync": "off", "stream.turn_timeout": "10min"})
    with create(cluster, "little") as db:
        db.execute("INSERT INTO s VALUES (0)")
        cql(db, """CREATE FUNCTION pid() RETURNS int STABLE LANGUAGE plpgsql
                     AS 'BEGIN RETURN pg_backend_pid(); END';
                   CREATE CONTINUOUS VIEW runner AS SELECT ISTREAM(pid() + v AS pid) FROM s""")
        sync(db)
        assert [value(db, "SELECT pid FROM runner")] == pids(db, WORKER, "little")


def test_with_no_spare_process_a_view_stays_and_says_so(new_cluster):
    cluster = new_cluster({"fsync": "off", "stream.turn_timeout": "40ms", "stream.max_workers": 1})
    with create(cluster, "crowded") as db:
        cql(db, "CREATE CONTINUOUS VIEW stuck AS SELECT count(gate(v)) FROM s")
        sync(db)
        with closed_gate(db):
            wait_until(lambda: "of its own" in (view_status(db, "stuck", "waiting_for") or ""))
            wait_until(lambda: waiters(db))
            count = keeps_up(db)
        sync(db)
        assert value(db, "TABLE stuck") == count
        wait_for_rejoining(db)
        wait_until(lambda: view_status(db, "stuck", "waiting_for") is None)


@pytest.mark.parametrize("limit", [
    {"stream.max_workers": 1}, {"max_worker_processes": 3, "max_logical_replication_workers": 0}
], ids=["no side worker", "one side worker"])
def test_with_no_spare_process_a_stuck_fill_starves_no_other_view(new_cluster, limit):
    cluster = new_cluster({"fsync": "off", "stream.turn_timeout": "40ms", **limit})
    with create(cluster, "crowded") as db:
        with closed_gate(db):
            cql(db, """CREATE CONTINUOUS VIEW stuck AS SELECT count(gate(v)) FROM s;
                       CREATE CONTINUOUS VIEW fresh AS SELECT count(*) FROM s;
                       CREATE CONTINUOUS VIEW reader AS SELECT count FROM stuck""")
            keeps_up(db, "fresh")
            count = keeps_up(db)
        sync(db)
        assert value(db, "TABLE reader") == count


def test_the_reader_of_a_stuck_view_names_it(hasty):
    cql(hasty, """CREATE CONTINUOUS VIEW stuck AS SELECT count(gate(v)) FROM s;
                  CREATE CONTINUOUS VIEW reader AS SELECT count FROM stuck""")
    sync(hasty)
    with closed_gate(hasty):
        wait_until(lambda: view_status(hasty, "reader", "waiting_for") == '"stuck", which it reads')


@pytest.mark.parametrize("function, commit, command", [
    ("gate", "together", "ALTER CONTINUOUS VIEW stuck PAUSE"),
    ("stubborn", "together", "DROP CONTINUOUS VIEW stuck"),
    ("gate", "alone", "DROP CONTINUOUS VIEW stuck"),
    ("gate", "alone", "CREATE OR REPLACE CONTINUOUS VIEW stuck AS SELECT count(v) FROM s")])
def test_commands_do_not_wait_for_a_stuck_view(db, function, commit, command):
    db.execute("SET statement_timeout = '60 s'")
    cql(db, SETUP)
    cql(db, f"""CREATE CONTINUOUS VIEW stuck WITH (commit = {commit}) AS
                SELECT count({function}(v)) FROM s""")
    sync(db)
    with closed_gate(db):
        worker, = wait_until(lambda: waiters(db))
        cql(db, command)
        sync(db)
        assert value(db, "TABLE small") == 1
        assert rows(db, "SELECT FROM stream.views WHERE last_error IS NOT NULL") == []
        if command.endswith("PAUSE"):
            assert value(db, "SELECT max(waiting_for) FROM stream_catalog.progress") in (None, "")
        if commit == "alone":
            wait_until(lambda: has_exited(worker))


def test_a_fill_reads_only_the_events_in_its_window(db):
    cql(db, "CREATE STREAM timed (ts timestamptz, v int) WITH (event_time = ts, idle = off)")
    db.execute("""INSERT INTO timed SELECT timestamptz '2020-01-01 UTC' + i * interval '1 s', i
                  FROM generate_series(1, 5000) i""")
    for name, window, first, last in (("plain", "RANGE 1 MINUTE", 4941, 5000),
                                      ("sliding", "RANGE 1 MINUTE SLIDE 30 SECONDS", 4920, 4979),
                                      ("counted", "ROWS 10", 4991, 5000),
                                      ("sparse", "ROWS 10 WHERE v % 7 = 0", 4935, 4998),
                                      ("short", "ROWS 10 WHERE v % 2000 = 0", 2000, 4000),
                                      ("since", "SINCE '2020-01-01 01:23 UTC'", 4980, 5000)):
        cql(db, f"CREATE CONTINUOUS VIEW {name} AS SELECT min(v), max(v) FROM timed [{window}]")
        sync(db)
        assert rows(db, f"TABLE {name}") == [(first, last)]
        leaf = rows(db, f"SELECT * FROM stream.explain('{name}')")[-1][0]
        assert int(leaf.partition("out=")[2].split()[0]) < 100


@pytest.mark.parametrize("window", ["RANGE 1 MINUTE SLIDE 10 SECONDS",
                                    "RANGE 7 SECONDS SLIDE 6 SECONDS",
                                    "RANGE 5 SECONDS SLIDE 20 SECONDS"])
def test_events_that_a_fill_has_skipped_never_leave_the_window(db, window):
    """An exact percentile has no panes, so its events are retracted one by one."""
    query = f"SELECT count(*), percentile_disc(0.5) WITHIN GROUP (ORDER BY v) FROM timed [{window}]"
    cql(db, f"""CREATE STREAM timed (ts timestamptz, v int) WITH (event_time = ts, idle = off);
                CREATE CONTINUOUS VIEW early AS {query}""")
    for first in 0, 300:
        db.execute("""INSERT INTO timed SELECT timestamptz '2020-01-01 UTC' + i * interval '1 s', i
                      FROM generate_series(%s::int, %s::int) i""", [first, first + 299])
        cql(db, f"CREATE CONTINUOUS VIEW IF NOT EXISTS filled AS {query}")
        sync(db)
        assert rows(db, "TABLE filled") == rows(db, "TABLE early") != [(0, None)]


def test_views_that_keep_moving_take_each_event_once(hasty):
    db, chance = hasty, random.Random(1)
    cql(db, """CREATE FUNCTION nap(v int, n int) RETURNS int STABLE LANGUAGE plpgsql AS $$
               BEGIN
                 PERFORM pg_sleep(0.06) WHERE v = n;
                 RETURN v;
               END $$;
               CREATE STREAM first AS SELECT nap(v, -1) AS v FROM s;
               CREATE STREAM second AS SELECT nap(v, -2) AS v FROM first;
               CREATE CONTINUOUS VIEW total AS SELECT count(nap(v, -3)) FROM second;
               CREATE CONTINUOUS VIEW steps AS SELECT ISTREAM(count) FROM total;
               CREATE CONTINUOUS VIEW gap AS SELECT ISTREAM(small.count - total.count AS gap)
                 FROM small, total""")
    sync(db)
    for sent in range(1, 121):
        db.execute("INSERT INTO s VALUES (%s)", [chance.choice([-1, -2, -3] + [0] * 27)])
        if chance.random() < 0.05:
            db.execute("SELECT pg_terminate_backend(%s)",
                       [chance.choice(wait_until(lambda: pids(db, WORKER, "hasty")))])
        if chance.random() < 0.05:
            view = chance.choice(["first", "second", "total"])
            cql(db, f"ALTER CONTINUOUS VIEW {view} PAUSE; ALTER CONTINUOUS VIEW {view} RESUME")
        if chance.random() < 0.2:
            sync(db)
            assert value(db, "TABLE total") == sent
    sync(db)
    assert rows(db, "SELECT count FROM steps ORDER BY stream_seq") == [(n,) for n in range(121)]
    assert rows(db, "SELECT gap FROM gap") == [(0,)]

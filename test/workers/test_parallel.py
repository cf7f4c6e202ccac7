"""One view over several helper processes: the same results, order and commit as in one."""

import os
import re
import signal
from contextlib import suppress
from random import Random

import pytest

from support import (connect, cql, create_database, each_cache, rows, status_of, sync, value,
                     wait_until)
from support.processes import kill_backend, pids, reconnect

HELPER = "stream helper"
# More helpers than a small machine has cores
SETTINGS = {"fsync": "off", "max_worker_processes": 16, "stream.max_parallel_workers": 5,
            "stream.debug_parallel": 0, "log_min_messages": "debug1"}

SOURCES = """CREATE STREAM s (ts timestamptz, id int, k int, t text, v int) WITH (event_time = ts);
             CREATE TABLE a (id int PRIMARY KEY, k int, v int);
             CREATE TABLE b (id int PRIMARY KEY, k bigint, t text)"""
MINUTE = "date_bin('1 min', ts, 'epoch')"
# A continuous query, and the plain one if that differs
QUERIES = [
    ("SELECT k, count(*), sum(v), min(t) FROM s GROUP BY k", None),
    ("SELECT upper(t), count(DISTINCT v) FROM s WHERE md5(t) > '4' GROUP BY 1", None),
    ("""SELECT window_start, t, percentile_disc(0.5) WITHIN GROUP (ORDER BY v)
        FROM s [TUMBLE 1 MINUTE] GROUP BY 1, 2""",
     f"SELECT {MINUTE}, t, percentile_disc(0.5) WITHIN GROUP (ORDER BY v) FROM s GROUP BY 1, 2"),
    ("SELECT sum(length(md5(t))) AS total, max(v * 2) FROM s", None),
    ("SELECT DISTINCT ON (k) k, id, v FROM a ORDER BY k, v, id", None),
    ("SELECT a.id, b.t, a.v + 1 AS v FROM a FULL JOIN b USING (k) WHERE b.id % 5 = 0", None),
    ("SELECT id FROM a WHERE NOT EXISTS (SELECT FROM b WHERE b.k = a.k)", None),
    ("SELECT k::bigint FROM a EXCEPT ALL SELECT k FROM b", None),
    ("SELECT n, count(*) FROM (SELECT count(*) AS n FROM a GROUP BY k) q GROUP BY n", None),
]


def start(new_cluster, **settings):
    cluster = new_cluster({**SETTINGS, **{f"stream.{name}": value for name, value in
                                          settings.items()}})
    db = create_database(cluster, "app")
    cql(db, SOURCES)
    return cluster, db


def handovers(cluster):
    """The number of helpers, the kind of segment and the view, for each time that it was spread."""
    return [(int(count), kind, view) for count, kind, view in re.findall(
        r'(\d+) helpers run a (\w+) segment of continuous view "(\w+)"', cluster.read_log())]


def create_views(db, options=""):
    for n, (query, _) in enumerate(QUERIES):
        cql(db, f"CREATE CONTINUOUS VIEW v{n} {options} AS {query}")


def change(db, chance, count=400):
    """One transaction: events up to ten minutes out of order, and changes to both tables."""
    first = chance.randrange(10**9)
    db.execute(f"""
        SELECT setseed({chance.random()});
        INSERT INTO s SELECT timestamptz '2020-01-01' + random() * interval '10 min', {first} + i,
            nullif(floor(random() * 300), 0), 't' || floor(random() * 40), random() * 100
        FROM generate_series(1, {count}) i;
        DELETE FROM a WHERE id % 7 = {chance.randrange(7)};
        UPDATE b SET k = k + 1 WHERE id % 9 = {chance.randrange(9)};
        INSERT INTO a SELECT random() * 2000, nullif(floor(random() * 200), 0), random() * 9
        FROM generate_series(1, {count // 2}) ON CONFLICT DO NOTHING;
        INSERT INTO b SELECT random() * 500, random() * 200, 't' || i
        FROM generate_series(1, {count // 8}) i ON CONFLICT DO NOTHING""")


def assert_right(db):
    sync(db)
    for n, (query, plain) in enumerate(QUERIES):
        assert status_of(db, f"v{n}")[0] == "running"
        assert sorted(rows(db, f"TABLE v{n}"), key=repr) == sorted(
            rows(db, plain or query), key=repr), query


@each_cache
def test_helpers_come_and_go_in_any_number(new_cluster):
    cluster, db = start(new_cluster, debug_parallel=5)
    chance = Random(1)
    change(db, chance)
    create_views(db)
    for step in range(12):
        change(db, chance)
        (assert_right if step % 4 == 3 else sync)(db)
    seen = handovers(cluster)
    assert len({count for count, _, _ in seen}) > 1
    assert {kind for _, kind, _ in seen} == {"keyed", "stateless"}


@each_cache
@pytest.mark.parametrize("how", ["refresh", "repair"])
def test_helpers_read_nothing_of_the_state_that_the_same_step_has_discarded(new_cluster, how):
    cluster, db = start(new_cluster)
    create_views(db, "WITH (parallel = 3)")
    chance = Random(3)
    for _ in range(3):
        change(db, chance)
        sync(db)
        for n in range(len(QUERIES)):
            cql(db, f"ALTER CONTINUOUS VIEW v{n} PAUSE")
        change(db, chance)
        sync(db)
        if how == "repair":
            db.execute("UPDATE stream_catalog.progress SET repair = true")
        for n in range(len(QUERIES)):
            cql(db, f"ALTER CONTINUOUS VIEW v{n} RESUME;"
                    + (f"ALTER CONTINUOUS VIEW v{n} REFRESH" if how == "refresh" else ""))
        assert_right(db)
    assert "keyed" in {kind for _, kind, _ in handovers(cluster)}


@each_cache
def test_kills_of_helpers_and_of_the_leader_lose_nothing(new_cluster):
    cluster, db = start(new_cluster)
    create_views(db, "WITH (parallel = 3)")
    chance = Random(2)
    for victim, how in ((HELPER, signal.SIGTERM), ("stream worker", signal.SIGTERM),
                        (HELPER, signal.SIGINT), (HELPER, signal.SIGKILL),
                        ("stream worker", signal.SIGKILL)):
        change(db, chance)
        sync(db)
        pid = wait_until(lambda: change(db, chance, 8) or pids(db, victim, "app"))[0]
        change(db, chance, 2000)
        with suppress(ProcessLookupError):
            if how == signal.SIGKILL:
                kill_backend(db, pid)
                db = reconnect(cluster, "app")
            else:
                os.kill(pid, how)
    assert_right(db)
    assert {view for _, _, view in handovers(cluster)} == {f"v{n}" for n in range(len(QUERIES))}


def test_appended_rows_and_rejects_keep_their_order(new_cluster):
    cluster, db = start(new_cluster)
    query = "SELECT ISTREAM(id, md5(t), 100 / v AS share) FROM s WHERE k % 3 <> 0"
    cql(db, f"""CREATE CONTINUOUS VIEW alone WITH (parallel = 1) AS {query};
                CREATE CONTINUOUS VIEW spread WITH (parallel = 4) AS {query}""")
    for first in range(0, 20000, 5000):
        db.execute("""INSERT INTO s SELECT timestamptz '2020-01-01' + i / 900 * interval '1 s', i,
                          i, i, i %% 500 FROM generate_series(%s::int, %s + 4999) i""",
                   [first, first])
    db.execute("SELECT stream.advance('s', '2020-01-02')")
    sync(db)
    alone, spread = (
        (rows(db, f"SELECT stream_seq, id, md5, share FROM {view} ORDER BY stream_seq"),
         rows(db, "SELECT event->'id', message FROM stream.rejects WHERE name = %s::regclass"
                  " ORDER BY 1", [view])) for view in ("alone", "spread"))
    assert spread == alone and len(alone[0]) > 13000 and len(alone[1]) == 26
    assert set(handovers(cluster)) == {(4, "stateless", "spread")}


COSTLY = """CREATE FUNCTION costly(t text) RETURNS text IMMUTABLE PARALLEL {} LANGUAGE plpgsql
            AS 'BEGIN FOR i IN 1..20 LOOP t := md5(t); END LOOP; RETURN left(t, 1); END'"""


@pytest.mark.skipif(os.cpu_count() < 2, reason="one core gains nothing from helpers")
def test_by_default_only_a_backlog_of_safe_work_gets_helpers(new_cluster):
    cluster, db = start(new_cluster)
    db.execute(COSTLY.format("SAFE") + ";" + COSTLY.format("UNSAFE").replace("costly", "unsafe"))
    # Views that shared their window would get helpers only from a backlog's second step on.
    cql(db, """CREATE CONTINUOUS VIEW safe AS SELECT costly(t), count(*) FROM s GROUP BY 1;
               CREATE CONTINUOUS VIEW unsafe WITH (on_error = 'stop')
               AS SELECT unsafe(t), count(*) FROM s GROUP BY 1""")
    db.execute("INSERT INTO s (ts, t) VALUES (now(), 'one')")
    sync(db)
    assert handovers(cluster) == []
    # Sessions that have ended take no core.
    for session in [connect(cluster, "app") for _ in range(min(os.cpu_count(), 20))]:
        session.close()
    db.execute("INSERT INTO s (ts, t) SELECT now(), i FROM generate_series(1, 15000) i")
    sync(db)
    assert {view for _, _, view in handovers(cluster)} == {"safe"}
    assert rows(db, "TABLE safe ORDER BY 1") == rows(db, "TABLE unsafe ORDER BY 1")
    assert value(db, "SELECT sum(count) FROM safe") == 15001
    wait_until(lambda: not pids(db, HELPER, "app"))


@pytest.mark.skipif(os.cpu_count() < 2, reason="one core gains nothing from helpers")
def test_many_views_that_each_take_a_little_share_the_helpers(new_cluster):
    cluster, db = start(new_cluster)
    db.execute(COSTLY.format("SAFE"))
    queries = [f"SELECT costly(t || {n}), count(*) FROM s GROUP BY 1" for n in range(12)]
    for n, query in enumerate(queries):
        cql(db, f"CREATE CONTINUOUS VIEW v{n} AS {query}")

    def most_are_spread():
        db.execute("INSERT INTO s (ts, t) SELECT now(), random() FROM generate_series(1, 700)")
        sync(db)
        return len({view for _, _, view in handovers(cluster)}) > len(queries) / 2

    wait_until(most_are_spread)
    most_are_spread()
    for n in 0, 11:
        assert rows(db, f"TABLE v{n} ORDER BY 1") == rows(db, f"{queries[n]} ORDER BY 1")


def test_without_processes_to_spare_the_worker_does_it_all(new_cluster):
    cluster = new_cluster({**SETTINGS, "max_worker_processes": 3,
                           "max_logical_replication_workers": 0})
    db = create_database(cluster, "app")
    cql(db, SOURCES)
    create_views(db, "WITH (parallel = 4)")
    change(db, Random(3))
    assert_right(db)
    assert handovers(cluster) == []


def test_helpers_make_way_for_a_view_that_is_to_run_apart(new_cluster):
    cluster = new_cluster({**SETTINGS, "max_worker_processes": 4,
                           "max_logical_replication_workers": 0})
    db = create_database(cluster, "app")
    cql(db, SOURCES + f"; CREATE CONTINUOUS VIEW v WITH (parallel = 2) AS {QUERIES[0][0]}")

    def busy_with(backend_type):
        db.execute("INSERT INTO s (ts, k) VALUES (now(), 1)")
        sync(db)
        return len(pids(db, backend_type, "app")) == 2

    wait_until(lambda: busy_with(HELPER))
    cql(db, "CREATE CONTINUOUS VIEW apart WITH (commit = 'alone') AS SELECT count(*) FROM s")
    wait_until(lambda: busy_with("stream worker"))
    sync(db)
    assert rows(db, "SELECT count FROM v") == rows(db, "TABLE apart")


def test_a_helpers_error_fails_the_view_with_its_message(new_cluster):
    cluster, db = start(new_cluster)
    cql(db, """CREATE CONTINUOUS VIEW strict WITH (parallel = 2, on_error = 'stop')
               AS SELECT k, sum(100 / v) FROM s GROUP BY k""")
    db.execute("INSERT INTO s (ts, k, v) VALUES (now(), 1, 5)")
    sync(db)
    db.execute("INSERT INTO s (ts, k, v) VALUES (now(), 1, 0)")
    status, error = wait_until(lambda: (found := status_of(db, "strict"))[0] == "failed" and found)
    assert "division by zero" in error
    assert rows(db, "TABLE strict") == [(1, 20)]
    assert handovers(cluster)


def test_helpers_run_as_the_owner(new_cluster):
    cluster, db = start(new_cluster)
    db.execute("""CREATE ROLE owner; GRANT CREATE ON SCHEMA public TO owner;
                  GRANT SELECT ON s TO owner;
                  CREATE FUNCTION who(int) RETURNS text IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql
                  AS 'BEGIN RETURN current_user; END'; SET ROLE owner""")
    cql(db, """CREATE CONTINUOUS VIEW v WITH (parallel = 2)
               AS SELECT who(k), count(*) FROM s GROUP BY 1""")
    db.execute("RESET ROLE; INSERT INTO s (ts, k) SELECT now(), generate_series(1, 1000)")
    sync(db)
    assert rows(db, "TABLE v") == [("owner", 1000)]
    assert (2, "stateless", "v") in handovers(cluster)


def test_a_view_whose_helpers_hang_can_be_dropped(new_cluster):
    cluster, db = start(new_cluster)
    db.execute("""CREATE FUNCTION hang(int) RETURNS int IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql
                  AS 'BEGIN PERFORM pg_sleep(3600); RETURN 1; END'""")
    cql(db, "CREATE CONTINUOUS VIEW v WITH (parallel = 2) AS SELECT sum(hang(k)) FROM s")
    db.execute("INSERT INTO s (ts, k) VALUES (now(), 1)")
    hanging = """SELECT query FROM pg_stat_activity
                 WHERE backend_type = 'stream helper' AND wait_event = 'PgSleep'"""
    assert wait_until(lambda: rows(db, hanging)) == [("helping with continuous view public.v",)]
    db.execute("SET statement_timeout = '60 s'")
    cql(db, "DROP CONTINUOUS VIEW v")
    wait_until(lambda: not pids(db, HELPER, "app"))

"""Exactly once: whatever dies, every committed event counts once and no other does."""

import itertools
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta, timezone

import psycopg
import pytest

from support import application, connect, cql, create_database, rows, sync, value, wait_until
from support.processes import (LAUNCHER, kill_backend, kill_postmaster, pids, reconnect, restart,
                               view_status, worker_pid)
from support.turmoil import Turmoil

EPOCH = datetime(2020, 1, 1, tzinfo=timezone.utc)
VICTIMS = ("producer", "worker", "launcher", "postmaster")

# Event time is one second for each id. Producers overtake each other, which the
# lateness and the grace allow for, so that no event is late.
SCHEMA = """
    CREATE TABLE sent (id int PRIMARY KEY, ts timestamptz, k int, v int);
    CREATE STREAM s (id int, ts timestamptz, k int, v int)
        WITH (event_time = ts, lateness = '100 s');
    CREATE CONTINUOUS VIEW totals AS
        SELECT k, count(*) AS n, sum(v) AS total, sum(id) AS ids FROM s GROUP BY k;
    CREATE CONTINUOUS VIEW minutes WITH (grace = '365 days') AS
        SELECT window_start, k, count(*) AS n, max(v) AS top
        FROM s [TUMBLE 1 MINUTE] GROUP BY window_start, k;
    CREATE CONTINUOUS VIEW recent AS
        SELECT k, count(*) AS n, sum(v) AS total, min(v) AS low
        FROM s [RANGE 10 MINUTES] GROUP BY k;
    CREATE CONTINUOUS VIEW feed AS SELECT ISTREAM(id, v) FROM s;
    CREATE CONTINUOUS VIEW history AS SELECT CHANGES(k, count(*) AS n) FROM s GROUP BY k;

    CREATE STREAM arrivals (id int, ts timestamptz, k int, v int);
    CREATE CONTINUOUS VIEW passing AS SELECT CHANGES(id) FROM arrivals [RANGE 300 MILLISECONDS];
"""

EXPECTED = {
    "SELECT * FROM s": "SELECT * FROM sent",
    "SELECT * FROM totals": "SELECT k, count(*), sum(v), sum(id) FROM sent GROUP BY k",
    "SELECT * FROM minutes":
        "SELECT date_trunc('minute', ts), k, count(*), max(v) FROM sent GROUP BY 1, 2",
    "SELECT * FROM recent":
        "SELECT k, count(*), sum(v), min(v) FROM sent"
        " WHERE ts > (SELECT max(ts) FROM sent) - interval '10 min' GROUP BY k",
    "SELECT id, v FROM feed": "SELECT id, v FROM sent",
    "SELECT stream_seq FROM feed": "SELECT row_number() OVER () FROM sent",
    "SELECT stream_seq FROM history": "SELECT row_number() OVER () FROM history",
    "SELECT k, n FROM history GROUP BY k, n HAVING sum(stream_diff) <> 0":
        "SELECT k, count(*) FROM sent GROUP BY k",
    "SELECT id, array_agg(stream_diff ORDER BY stream_seq)::text,"
    " max(stream_time) - min(stream_time) FROM passing GROUP BY id":
        "SELECT id, '{1,-1}', interval '300 ms' FROM sent",
}


class Workload:
    """Producers and a poller that reconnect whenever they are cut off."""

    def __init__(self, cluster, seed):
        self.cluster = cluster
        self.seed = seed
        self.ids = itertools.count()
        self.stopping = threading.Event()
        self.acknowledged = []  # the ids of each transaction whose commit returned
        self.polled = {"feed": [], "history": [], "passing": []}

    @contextmanager
    def running(self):
        with ThreadPoolExecutor(4) as pool:
            jobs = [pool.submit(self.repeat, "producer", self.produce,
                                random.Random(f"{self.seed} {n}")) for n in range(3)]
            jobs.append(pool.submit(self.repeat, "poller", self.poll))
            try:
                yield
            finally:
                self.stopping.set()
                for job in jobs:
                    job.result()

    def repeat(self, name, action, *arguments):
        while not self.stopping.wait(0.02):
            with suppress(psycopg.OperationalError), \
                    connect(self.cluster, "crash", application_name=name) as connection:
                while not self.stopping.wait(0.002):
                    action(connection, *arguments)

    def produce(self, connection, rng):
        with connection.transaction(force_rollback=(undone := rng.random() < 0.2)):
            ids = self.send(connection, rng)
            if rng.random() < 0.3:
                with connection.transaction(force_rollback=True):
                    self.send(connection, rng)
                ids += self.send(connection, rng)
        if not undone:
            self.acknowledged.append(ids)

    def send(self, connection, rng):
        ids = list(itertools.islice(self.ids, rng.choice((1, 1, 5, 20, 300))))
        events = [(n, EPOCH + timedelta(seconds=n), rng.choice((None, *range(9))),
                   rng.randrange(1000)) for n in ids]
        rng.shuffle(events)
        for target in ("s", "arrivals", "sent"):
            if len(events) == 1:
                connection.execute(f"INSERT INTO {target} VALUES (%s, %s, %s, %s)", events[0])
                continue
            with connection.cursor().copy(f"COPY {target} FROM STDIN") as copy:
                for event in events:
                    copy.write_row(event)
        return ids

    def poll(self, connection):
        for view, seen in self.polled.items():
            seen += rows(connection, f"SELECT * FROM {view} WHERE stream_seq > %s"
                         " ORDER BY stream_seq", (len(seen),))

    def wait_for_commits(self, count):
        target = len(self.acknowledged) + count
        wait_until(lambda: len(self.acknowledged) >= target)


def kill(cluster, connection, victim):
    if victim == "postmaster":
        kill_postmaster(cluster)
    elif victim == "worker":
        kill_backend(connection, worker_pid(connection))
    elif victim == "launcher":
        kill_backend(connection, wait_until(lambda: pids(connection, LAUNCHER))[0])
    else:
        kill_backend(connection, wait_until(lambda: rows(
            connection,
            "SELECT pid FROM pg_stat_activity WHERE application_name = 'producer'"))[0][0])


@pytest.mark.slow
@pytest.mark.parametrize("seed, window_memory", [(1, "64MB"), (2, "0")])
def test_every_committed_event_counts_once(new_cluster, seed, window_memory):
    cluster = new_cluster({"fsync": "off", "stream.window_memory": window_memory})
    with create_database(cluster, "crash") as db:
        cql(db, SCHEMA)

    rng = random.Random(seed)
    workload = Workload(cluster, seed)
    with workload.running():
        for victim in rng.sample(VICTIMS * 2, 2 * len(VICTIMS)):
            workload.wait_for_commits(rng.randrange(3, 60))
            with reconnect(cluster, "crash") as db:
                kill(cluster, db, victim)
        workload.wait_for_commits(10)

    with connect(cluster, "crash") as db:
        db.execute("SELECT stream.advance('s', max(ts)) FROM sent")
        sync(db)
        wait_until(lambda: value(db, "SELECT sum(stream_diff) FROM passing") == 0)
        assert rows(db, "SELECT DISTINCT status, last_error FROM stream.views") == [
            ("running", None)]
        assert {n for n, in rows(db, "SELECT id FROM s")} >= set(
            itertools.chain(*workload.acknowledged))
        for actual, expected in EXPECTED.items():
            assert Counter(rows(db, actual)) == Counter(rows(db, expected)), actual
        for view, seen in workload.polled.items():
            assert seen
            assert seen == rows(db, f"SELECT * FROM {view} ORDER BY stream_seq LIMIT {len(seen)}")


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_prepared_transaction_counts_when_committed_after_a_restart(new_cluster, mode):
    cluster = new_cluster({"fsync": "off", "max_prepared_transactions": 2})
    db = create_database(cluster, "crash")
    cql(db, """CREATE STREAM s (v int);
               CREATE CONTINUOUS VIEW total AS SELECT count(*), sum(v) FROM s""")
    db.execute("BEGIN; INSERT INTO s VALUES (1); PREPARE TRANSACTION 'kept'")
    db.execute("BEGIN; INSERT INTO s VALUES (100); PREPARE TRANSACTION 'undone'")
    db.execute("INSERT INTO s VALUES (10)")
    sync(db)
    assert rows(db, "TABLE total") == [(1, 10)]

    with restart(cluster, db, mode) as db:
        sync(db)
        assert rows(db, "TABLE total") == [(1, 10)]
        db.execute("ROLLBACK PREPARED 'undone'")
        db.execute("COMMIT PREPARED 'kept'")
        wait_until(lambda: rows(db, "TABLE total") != [(1, 10)])
        assert rows(db, "TABLE total") == [(2, 11)]


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_null_group_keys_survive_a_restart(new_cluster, mode):
    cluster = new_cluster({"fsync": "off"})
    db = create_database(cluster, "crash")
    cql(db, """CREATE STREAM sales (shop int, till int);
               CREATE CONTINUOUS VIEW tills AS
                   SELECT shop, till, count(*) FROM sales GROUP BY shop, till""")
    for sale in (None, 8), (8, None), (None, 8):
        db.execute("INSERT INTO sales VALUES (%s, %s)", sale)
    sync(db)

    with restart(cluster, db, mode) as db:
        db.execute("INSERT INTO sales VALUES (NULL, 8)")
        sync(db)
        assert rows(db, "SELECT * FROM tills ORDER BY shop") == [(8, None, 1), (None, 8, 3)]


def test_clean_restarts_do_not_fail_a_slow_view(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    db = create_database(cluster, "crash")
    cql(db, """CREATE TABLE delay AS SELECT 600 AS seconds;
               CREATE FUNCTION slow(v int) RETURNS int IMMUTABLE LANGUAGE plpgsql
                   AS 'BEGIN PERFORM pg_sleep(seconds) FROM delay; RETURN v; END';
               CREATE STREAM s (v int);
               CREATE CONTINUOUS VIEW total AS SELECT sum(slow(v)) FROM s;
               INSERT INTO s VALUES (1)""")
    for seconds in [600] * 7 + [0]:
        wait_until(lambda: view_status(db, "total") == "failed" or rows(
            db, "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        db.execute("UPDATE delay SET seconds = %s", (seconds,))
        db = restart(cluster, db)
    with db:
        sync(db)
        assert view_status(db, "total") == "running"
        assert value(db, "TABLE total") == 1


DEATHS = {
    "terminated": "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60)",
    "killed": "EXECUTE format('COPY (SELECT WHERE false) TO PROGRAM ''kill -9 %s''',"
              " pg_backend_pid())",
    "segmentation fault": "PERFORM dereference(8)",
}


@pytest.mark.parametrize("death", DEATHS)
def test_view_that_kills_its_worker_fails_alone(new_cluster, death):
    cluster = new_cluster({"fsync": "off"})
    with create_database(cluster, "crash") as db:
        db.execute(f"""
            CREATE FUNCTION dereference(bigint) RETURNS int LANGUAGE internal AS 'textlen';
            CREATE FUNCTION die() RETURNS void LANGUAGE plpgsql AS $$
                BEGIN {DEATHS[death]}; END $$;
            CREATE FUNCTION deadly(v int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
                BEGIN IF v = 13 THEN PERFORM die(); END IF; RETURN v; END $$""")
        cql(db, """CREATE STREAM s (v int);
                   CREATE CONTINUOUS VIEW earlier AS SELECT sum(v) FROM s;
                   CREATE CONTINUOUS VIEW culprit AS SELECT sum(deadly(v)) FROM s;
                   CREATE CONTINUOUS VIEW later AS SELECT sum(v) FROM s""")
        db.execute("INSERT INTO s VALUES (1)")
        sync(db)
        with suppress(psycopg.OperationalError):
            db.execute("INSERT INTO s VALUES (13)")

    def has_failed():
        with suppress(psycopg.OperationalError), connect(cluster, "crash") as db:
            return view_status(db, "culprit") == "failed"

    wait_until(has_failed)
    with connect(cluster, "crash") as db:
        db.execute("INSERT INTO s VALUES (100)")
        sync(db)
        assert [value(db, f"TABLE {view}") for view in ("earlier", "culprit", "later")] == [
            114, 1, 114]
        assert "died" in view_status(db, "culprit", "last_error")

        db.execute("CREATE OR REPLACE FUNCTION die() RETURNS void LANGUAGE sql AS ''")
        cql(db, "ALTER CONTINUOUS VIEW culprit RESUME")
        sync(db)
        assert value(db, "TABLE culprit") == 114


@pytest.mark.slow
def test_a_little_of_the_soak(new_cluster):
    cluster = new_cluster({"fsync": "off", "deadlock_timeout": "100ms"})
    application.create(cluster, "app", retention="1 s").close()
    Turmoil(cluster, "app", seed=1).run(kills=6).close()

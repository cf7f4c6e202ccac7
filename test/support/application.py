"""A database that uses a little of everything, a load for it, and a check of its results.

Each transaction also records what it sent in plain tables, so any consistent copy of the
database, from whatever moment, can be checked by itself against PostgreSQL's own answers.
"""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg

from support import connect, cql, create_database, rows, value, wait_until

# Event time is one second for each id. Only punctuate() moves the clocks, and it waits for
# the senders, so no event is late and some are always waiting.
SCHEMA = """
    CREATE SEQUENCE ids;
    CREATE TABLE sent (id bigint PRIMARY KEY, ts timestamptz, k int, v int);
    CREATE INDEX ON sent (k, ts);
    CREATE VIEW answered AS SELECT id, ts + v % 40 * interval '1 s' AS ts, k FROM sent
        WHERE v % 3 = 0;
    CREATE TABLE accounts (k int PRIMARY KEY, balance bigint, note text);
    CREATE TABLE tally (k int PRIMARY KEY, n bigint, ids numeric);
    CREATE TABLE consumed (k int PRIMARY KEY, n bigint, ids numeric);

    CREATE STREAM s (id bigint, ts timestamptz, k int, v int)
        WITH (event_time = ts, lateness = '10000 days', retention = '{retention}');
    CREATE STREAM replies (id bigint, ts timestamptz, k int)
        WITH (event_time = ts, lateness = '10000 days', retention = '{retention}');
    CREATE STREAM pings (id bigint) WITH (retention = '{retention}');
    CREATE STREAM large WITH (retention = '{retention}') AS SELECT id, v FROM s WHERE v >= 500;

    CREATE FUNCTION send(events int) RETURNS void LANGUAGE plpgsql AS $$
    DECLARE
        batch sent[];
    BEGIN
        PERFORM pg_advisory_xact_lock_shared(1);
        batch = array(SELECT (id, to_timestamp(id), (random() * 9)::int,
                              (random() * 999)::int)::sent
                      FROM (SELECT nextval('ids') FROM generate_series(1, events)) AS new (id));
        INSERT INTO sent SELECT * FROM unnest(batch);
        INSERT INTO s SELECT * FROM unnest(batch) ORDER BY v;
        INSERT INTO replies SELECT * FROM answered WHERE id = ANY (array(
            SELECT id FROM unnest(batch)));
        INSERT INTO pings SELECT id FROM unnest(batch);
        INSERT INTO accounts (k, balance) VALUES (batch[1].k, batch[1].v)
            ON CONFLICT (k) DO UPDATE SET balance = accounts.balance + excluded.balance;
    END $$;

    CREATE FUNCTION punctuate() RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM pg_advisory_xact_lock(1);
        PERFORM stream.advance('s', ts), stream.advance('replies', ts)
        FROM sent ORDER BY id DESC LIMIT 1;
    END $$;

    CREATE FUNCTION consume(events int) RETURNS void LANGUAGE sql AS $$
        INSERT INTO consumed
        SELECT k, count(*), sum(id) FROM stream.read(NULL::s, 'reader', events) GROUP BY k
        ON CONFLICT (k) DO UPDATE SET n = consumed.n + excluded.n, ids = consumed.ids + excluded.ids
    $$;

    CREATE FUNCTION count_event(e s) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        INSERT INTO tally VALUES (e.k, 1, e.id)
            ON CONFLICT (k) DO UPDATE SET n = tally.n + 1, ids = tally.ids + e.id;
        IF e.v % 50 = 0 THEN RAISE 'unwanted'; END IF;
    END $$;
    CREATE CONTINUOUS TRIGGER counting ON s FOR EACH EVENT WHEN (v < 300)
        WITH (on_error = 'reject') EXECUTE FUNCTION count_event;
"""

CLOCK = "(SELECT max(ts) FROM sent)"
RECENT = f"(SELECT * FROM sent WHERE ts > {CLOCK} - interval '10 min')"

# Each view's query, and the plain query that gives its answer
VIEWS = {
    "totals": ("SELECT k, count(*) AS n, sum(id) AS ids FROM s GROUP BY k",
               "SELECT k, count(*), sum(id) FROM sent GROUP BY k"),
    "overall": ("SELECT sum(n) AS n, sum(ids) AS ids FROM totals",
                "SELECT count(*), sum(id) FROM sent"),
    "shares": ("SELECT sum(60 / (v % 20)) FROM s",
               "SELECT sum(60 / (v % 20)) FROM sent WHERE v % 20 <> 0"),
    "large_total": ("SELECT count(*), sum(id) FROM large",
                    "SELECT count(*), sum(id) FROM sent WHERE v >= 500"),
    "minutes": ("SELECT window_start, count(*), max(v) FROM s [TUMBLE 5 MINUTES]"
                " GROUP BY window_start",
                "SELECT date_bin('5 min', ts, 'epoch'), count(*), max(v) FROM sent GROUP BY 1"),
    "recent": ("SELECT k, sum(v), min(v) FROM s [RANGE 10 MINUTES] GROUP BY k",
               f"SELECT k, sum(v), min(v) FROM {RECENT} r GROUP BY k"),
    "fresh": ("SELECT id, count(*) FROM s [RANGE 10 MINUTES] GROUP BY id",
              f"SELECT id, 1 FROM {RECENT} r"),
    "latest": ("SELECT k, id FROM s [PARTITION BY k ROWS 1]",
               "SELECT k, max(id) FROM sent GROUP BY k"),
    "visits": ("SELECT k, window_start, count(*) FROM s [SESSION GAP 30 SECONDS PARTITION BY k]"
               " GROUP BY k, window_start",
               """SELECT k, min(ts), count(*) FROM (
                      SELECT *, count(*) FILTER (WHERE gap >= '30 s')
                                OVER (PARTITION BY k ORDER BY ts) AS visit
                      FROM (SELECT *, ts - lag(ts) OVER (PARTITION BY k ORDER BY ts) AS gap
                            FROM sent) gaps) numbered GROUP BY k, visit"""),
    "prompt": ("SELECT count(*), sum(s.id) FROM s JOIN replies r"
               " ON r.id = s.id AND r.ts BETWEEN s.ts AND s.ts + interval '30 s'",
               "SELECT count(*), sum(id) FROM sent s JOIN answered r USING (id)"
               f" WHERE r.ts <= s.ts + interval '30 s' AND r.ts <= {CLOCK}"),
    "as_of": ("SELECT count(*), sum(s.id) FROM replies r ASOF JOIN s ON s.k = r.k AND s.ts <= r.ts",
              "SELECT count(*), sum(s.id) FROM answered r, LATERAL (SELECT id FROM sent"
              f" WHERE k = r.k AND ts <= r.ts ORDER BY ts DESC LIMIT 1) s WHERE r.ts <= {CLOCK}"),
    "weighted": ("SELECT k, sum(v * balance) FROM s [RANGE 10 MINUTES] JOIN accounts USING (k)"
                 " GROUP BY k",
                 f"SELECT k, sum(v * balance) FROM {RECENT} r JOIN accounts USING (k) GROUP BY k"),
    # It shares no source with the others, so a second worker may take it.
    "apart": ("SELECT count(*), sum(id) FROM pings", "SELECT count(*), sum(id) FROM sent"),
    "richest": ("SELECT k, balance FROM accounts ORDER BY balance DESC, k LIMIT 3",) * 2}

ANSWERS = {
    **{f"TABLE {name}": answer for name, (_, answer) in VIEWS.items()},
    "SELECT id FROM feed": "SELECT id FROM sent WHERE v < 100",
    "SELECT stream_seq FROM feed": "SELECT row_number() OVER () FROM feed",
    "TABLE consumed": VIEWS["totals"][1],
    "TABLE tally": "SELECT k, count(*), sum(id) FROM sent WHERE v < 300 AND v % 50 <> 0 GROUP BY k",
    "SELECT status, failed FROM stream.triggers":
        "SELECT 'running', count(*) FROM sent WHERE v < 300 AND v % 50 = 0",
    "SELECT sum(failed), sum(late) FROM stream.views":
        "SELECT count(*), 0 FROM sent WHERE v % 20 = 0"}


def create(cluster, database, retention="1 day", grace=None):
    db = create_database(cluster, database)
    cql(db, SCHEMA.format(retention=retention))
    for name, (query, _) in VIEWS.items():
        options = f"WITH (grace = '{grace}')" if grace else ""
        cql(db, f"CREATE CONTINUOUS VIEW {name} {options} AS {query}")
    cql(db, "CREATE CONTINUOUS VIEW feed AS SELECT ISTREAM(id) FROM s WHERE v < 100")
    db.execute("SELECT consume(0)")
    return db


def assert_right(db):
    """With no load running, compare everything with its answer."""
    db.execute("SELECT punctuate()")
    db.execute("SELECT stream.sync('5 min')")
    db.execute("SELECT consume(1000000000)")
    assert rows(db, "SELECT name::text, status, last_error FROM stream.views"
                " WHERE status <> 'running'") == []
    for query, answer in ANSWERS.items():
        actual, expected = Counter(rows(db, query)), Counter(rows(db, answer))
        assert (actual - expected, expected - actual) == ({}, {}), query


def assert_carries_on(db):
    """New events join the open windows, and the worker takes them unprompted."""
    db.execute("SELECT send(300)")
    total = value(db, "SELECT count(*) FROM sent")
    wait_until(lambda: rows(db, "SELECT n FROM overall") == [(total,)])
    assert_right(db)


class Load:
    """Three producers, a punctuator and a consumer, which reconnect whenever they are cut off."""

    def __init__(self, cluster, database, seed=0, pause=0.02, **more_clients):
        self.cluster, self.database, self.seed, self.pause = cluster, database, seed, pause
        self.clients = [*[("producer", self.produce)] * 3, ("punctuator", self.punctuate),
                        ("consumer", self.consume), *more_clients.items()]
        self.stopping = threading.Event()
        self.acknowledged = []  # the last id of each transaction whose commit returned

    def __enter__(self):
        self.pool = ThreadPoolExecutor(len(self.clients))
        self.jobs = [self.pool.submit(self.repeat, name, action, random.Random(f"{self.seed} {n}"))
                     for n, (name, action) in enumerate(self.clients)]
        return self

    def __exit__(self, *exception):
        self.stopping.set()
        self.pool.shutdown()
        for job in self.jobs:
            job.result()

    def repeat(self, name, action, rng):
        while not self.stopping.wait(0.02):
            with suppress(psycopg.OperationalError), \
                    connect(self.cluster, self.database, application_name=name) as db:
                while not self.stopping.wait(self.pause):
                    action(db, rng)

    def produce(self, db, rng):
        with db.transaction(force_rollback=(undone := rng.random() < 0.1)):
            db.execute("SELECT send(%s::int)", (rng.choice((1, 1, 5, 20, 100)),))
            last = value(db, "SELECT lastval()")
        if not undone:
            self.acknowledged.append(last)

    def punctuate(self, db, rng):
        if rng.random() < 0.2:
            db.execute("SELECT punctuate()")

    def consume(self, db, rng):
        with db.transaction(force_rollback=rng.random() < 0.1):
            db.execute("SELECT consume(500)")

    def wait_for_commits(self, count):
        target = len(self.acknowledged) + count
        wait_until(lambda: len(self.acknowledged) >= target or any(job.done() for job in self.jobs))

"""A synopsis reads the log as its cursors come to it, and in bounded memory."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import cql, create_database, reload_views, rows, seeds, status_of, sync, value
from support import wait_until
from support.processes import private_kilobytes, restart, worker_pid

SUMMARY = "count(*), sum(id), sum(hashtext(pad))"
LATENESS = 4000
CLOCK = f"(SELECT max(t) - {LATENESS} FROM sent)"


def last_seconds(size):
    return f"SELECT * FROM sent WHERE t > {CLOCK} - {size} AND t <= {CLOCK}"


def last_rows(size):
    return f"SELECT * FROM sent WHERE t <= {CLOCK} ORDER BY t DESC, id DESC LIMIT {size}"


WINDOWS = {
    "RANGE 300 SECONDS": last_seconds(300),
    "ROWS 7000": last_rows(7000),
    "RANGE 5000 SECONDS": last_seconds(5000),
    "ROWS 9000 ON ARRIVAL": "SELECT * FROM sent ORDER BY id DESC LIMIT 9000",
    "RANGE 14000 SECONDS": last_seconds(14000),
}


class Scenario:
    """A stream with a copy in the table "sent", where "t" is its time in seconds"""

    def __init__(self, db, seed):
        self.db = db
        self.chance = random.Random(seed)
        self.newest = 100_000
        self.sent = 0
        self.views = {}
        cql(db, f"""CREATE TABLE sent (t int, id int, pad text);
                    CREATE STREAM s (ts timestamptz, id int, pad text)
                        WITH (event_time = ts, lateness = '{LATENESS} s')""")

    def add_view(self, window):
        """The first two have a condition each, for the predicate index."""
        name = f"v{len(self.views)}"
        where = f"WHERE id / 100 = {50 + 100 * len(self.views)}" if len(self.views) < 2 else ""
        cql(self.db, f"CREATE CONTINUOUS VIEW {name} AS "
                     f"SELECT {SUMMARY} FROM s [{window}] {where}")
        self.views[name] = f"SELECT {SUMMARY} FROM ({WINDOWS[window]}) w {where}"

    def send(self, times, width=100):
        self.db.execute("""
            WITH new AS (INSERT INTO sent
                         SELECT t, %s + n, repeat(md5(n::text), %s)
                         FROM unnest(%s::int[]) WITH ORDINALITY u (t, n) RETURNING *)
            INSERT INTO s SELECT to_timestamp(t), id, pad FROM new ORDER BY id""",
                        [self.sent, width // 32, times])
        self.sent += len(times)
        self.newest = max(self.newest, *times)

    def recent(self, count):
        return sorted(self.newest + self.chance.randrange(count // 3 + 1) for _ in range(count))

    def old(self, count):
        return [self.newest - self.chance.randrange(20_000) for _ in range(count)]

    def send_something(self):
        chance = self.chance
        kind = chance.choice(["sorted", "sorted", "shuffled", "small", "stragglers",
                              "second file", "mixed", "wide"])
        if kind == "sorted":
            self.send(self.recent(chance.choice([1000, 9000])))
        elif kind == "shuffled":
            self.send(chance.sample(self.recent(6000), 6000))
        elif kind == "second file":
            self.send(sorted(self.old(5000)))
        elif kind == "mixed":
            self.send(self.recent(3000) + self.old(5))
        elif kind == "wide":
            self.send(self.old(12), width=chance.choice([9000, 40_000, 300_000]))
        else:
            for _ in range(30):
                self.send(self.recent(20) if kind == "small" else self.old(chance.randint(1, 3)))

    def check(self):
        sync(self.db)
        for name, model in self.views.items():
            assert rows(self.db, f"TABLE {name}") == rows(self.db, model), name
        for size, model in (("interval '200 s'", last_seconds(200)), ("500", last_rows(500)),
                            ("interval '9000 s'", last_seconds(9000))):
            assert rows(self.db, f"SELECT {SUMMARY} FROM stream.window(NULL::s, {size})") == rows(
                self.db, f"SELECT {SUMMARY} FROM ({model}) w"), size


@pytest.mark.slow
@pytest.mark.parametrize("seed", seeds(3))
def test_sliding_windows_with_stragglers_across_restarts(new_cluster, seed):
    memory = ["64MB", "512kB", "0"][seed % 3]
    cluster = new_cluster({"fsync": "off", "stream.window_memory": memory})
    scenario = Scenario(create_database(cluster, "sliding"), seed)
    chance = scenario.chance
    windows = chance.sample(sorted(WINDOWS), len(WINDOWS))
    for window in ["RANGE 5000 SECONDS"] * 2 + windows[:2]:
        scenario.add_view(window)
    for turn in range(15):
        for _ in range(chance.randint(1, 2)):
            scenario.send_something()
        if turn % 5 == 3:
            scenario.add_view(windows.pop())
        scenario.check()
        action = chance.choice(["restart", "reload", "pause", None])
        if action == "restart":
            scenario.db = restart(cluster, scenario.db, chance.choice(["fast", "immediate"]))
        elif action == "reload":
            reload_views(scenario.db)
        elif action == "pause":
            paused = chance.choice(sorted(scenario.views))
            cql(scenario.db, f"ALTER CONTINUOUS VIEW {paused} PAUSE")
            scenario.send_something()
            sync(scenario.db)
            cql(scenario.db, f"ALTER CONTINUOUS VIEW {paused} RESUME")
    scenario.db.close()


def send_seconds(db, first, last, width=200, order="n"):
    """One event for each second, whose id is its time"""
    db.execute(f"""INSERT INTO s SELECT to_timestamp(n), n, repeat('x', {width})
                   FROM generate_series({first}, {last}) n ORDER BY {order}""")


def create_stream(cluster, lateness=0):
    db = create_database(cluster, "events")
    cql(db, f"""CREATE STREAM s (ts timestamptz, id int, pad text)
                WITH (event_time = ts, lateness = '{lateness} s')""")
    return db


def log_blocks_read(db):
    return value(db, "SELECT pg_stat_get_blocks_fetched(oid) - pg_stat_get_blocks_hit(oid)"
                     " FROM pg_class WHERE oid = 'stream_catalog.log'::regclass")


@pytest.mark.parametrize("lateness, sizes, transactions", [
    (199_000, [10], 1), (199_000, [10], 400), (0, [60_000, 120_000, 190_000], 400)])
def test_a_restart_reads_only_the_log_near_the_edges(new_cluster, lateness, sizes, transactions):
    """The events that are not to be read lie above the clock, or within the windows."""
    events = 200_000
    cluster = new_cluster({"fsync": "off", "autovacuum": "off", "stream.state_memory": "64kB"})
    db = create_stream(cluster, lateness)
    for size in sizes:
        cql(db, f"""CREATE CONTINUOUS VIEW v{size} AS
                    SELECT count(*), max(id) FROM s [RANGE {size} SECONDS]""")
    for first in range(0, events, events // transactions):
        send_seconds(db, first + 1, first + events // transactions)
    sync(db)

    # A process reports its counts when it exits, at the latest.
    db = restart(cluster, db)
    before = log_blocks_read(db)
    send_seconds(db, events + 1, events + 1)
    sync(db)
    with restart(cluster, db) as db:
        read = log_blocks_read(db) - before
        for size in sizes:
            assert rows(db, f"TABLE v{size}") == [(size, events + 1 - lateness)]
        assert 0 < read < value(db, "SELECT pg_relation_size('stream_catalog.log') / 8192") / 20


def test_a_failed_load_harms_no_other_view(new_cluster):
    """The view that fails has taken some events off the list of those that are still to load."""
    cluster = new_cluster({"fsync": "off", "stream.window_memory": "0", "temp_file_limit": "1MB"})
    with create_stream(cluster) as db:
        cql(db, "CREATE CONTINUOUS VIEW other AS SELECT count(*), max(id) FROM s [ROWS 10]")
        for first in range(1, 30_000, 1000):
            send_seconds(db, first, first + 999, order="hashint4(n)")
            sync(db)
        worker = worker_pid(db)
        cql(db, "CREATE CONTINUOUS VIEW v AS SELECT count(*), sum(id) FROM s [RANGE 10 DAYS]")
        wait_until(lambda: status_of(db, "v")[0] == "failed")
        assert "temp_file_limit" in status_of(db, "v")[1]
        send_seconds(db, 30_001, 30_001)
        wait_until(lambda: rows(db, "TABLE other") == [(10, 30_001)])

        db.execute("ALTER SYSTEM SET temp_file_limit = -1")
        db.execute("SELECT pg_reload_conf()")
        wait_until(lambda: value(db, "SHOW temp_file_limit") == "-1")
        cql(db, "ALTER CONTINUOUS VIEW v RESUME")
        sync(db)
        assert rows(db, "TABLE v") == [(30_001, 30_001 * 30_002 // 2)]
        assert worker_pid(db) == worker


def test_a_window_with_more_pages_than_are_listed_in_memory(new_cluster):
    """Each event has a page, and each transaction falls among the pages of the earlier ones."""
    cluster = new_cluster({"fsync": "off", "stream.window_memory": "1MB"})
    with create_stream(cluster) as db:
        cql(db, """CREATE CONTINUOUS VIEW v AS
                   SELECT count(*), sum(id), sum(length(pad)) FROM s [RANGE 10000 SECONDS]""")
        for rest in (0, 2, 1):
            db.execute(f"""INSERT INTO s SELECT to_timestamp(n), n, repeat('x', 8200)
                           FROM generate_series(1, 10000) n WHERE n % 3 = {rest}""")
            sync(db)
        for clock in (10_000, 13_000, 19_990):
            db.execute("SELECT stream.advance('s', to_timestamp(%s))", [clock])
            sync(db)
            held = range(clock - 9999, 10_001)
            assert rows(db, "TABLE v") == [(len(held), sum(held), 8200 * len(held))]


@pytest.mark.parametrize("query, events, width, order", [
    ("SELECT count(*) FROM s [RANGE 10 DAYS]", 100_000, 1000, "hashint4(n)"),
    ("SELECT count(*) FROM s [RANGE 10 DAYS]", 100, 1_000_000, "hashint4(n)"),
    ("SELECT ISTREAM(count(*)) FROM s [NOW ON ARRIVAL]", 100_000, 1000, "n")])
def test_memory_does_not_follow_the_transaction(new_cluster, query, events, width, order):
    cluster = new_cluster({"fsync": "off", "maintenance_work_mem": "1GB"})
    with create_stream(cluster) as db, ThreadPoolExecutor(1) as pool:
        cql(db, f"CREATE CONTINUOUS VIEW v AS {query}")
        sync(db)
        worker = worker_pid(db)
        peak = before = private_kilobytes(worker)
        send_seconds(db, 1, events, width, order)
        synced = pool.submit(sync, db)
        while not synced.done():
            peak = max(peak, private_kilobytes(worker))
        synced.result()
        assert value(db, "SELECT max(count) FROM v") == events
        assert peak - before < 40 * 1024

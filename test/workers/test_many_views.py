"""Many views on one stream: each gives what it would give if it had the stream to itself."""

import os
import random
import re

import pytest

from support import connect, cql, rows, sync, value
from support.processes import view_status, worker_pid

COLUMNS = "(ts timestamptz, k int, name varchar, big bigint, price numeric)"
SEEDS = range(int(os.environ.get("STREAM_SEEDS", 3)))

WINDOWS = ["", "[RANGE 5 SECONDS]", "[RANGE 40 SECONDS]", "[RANGE 6 SECONDS SLIDE 3 SECONDS]",
           "[NOW]", "[UNBOUNDED]", "[ROWS 7]", "[ROWS 3 WHERE {test}]", "[TUMBLE 4 SECONDS]",
           "[HOP 6 SECONDS EVERY 2 SECONDS]", "[SESSION GAP 3 SECONDS WHERE {test}]",
           "[PARTITION BY k ROWS 2 WHERE {test}]", "[RANGE 9 SECONDS WHERE {test}]",
           "[RANGE 1 HOUR ON ARRIVAL]"]


def random_test(generator):
    n = generator.randrange(40)
    return generator.choice([
        f"k = {n}", f"{n} = big", f"k IN ({n}, {n + 3}, {n})", f"k BETWEEN {n} AND {n + 2}",
        f"k > {n} AND k < {n + 4} AND price >= 2.50", f"name = 'n{n}'", f"name > 'n{n}' AND 3 > k",
        f"price = {n}.0 / 4", f"k = {n} AND 6 / big > 0", f"6 / big > 0 AND k = {n}",
        f"k = {n} AND big < 5000000000", f"k < {n // 8}", f"k >= {36 + n // 8} OR k IS NULL",
        "k > 1", "big >= 0 AND k <> 3 AND name IS NOT NULL"])


def random_view(generator, shape):
    """Views of one shape have the same window, condition and aggregates."""
    window, test = shape.choice(WINDOWS), shape.choice([random_test(shape)] * 2 + ["true"])
    source = f"{{stream}} {window.format(test=test)} WHERE {'true' if '{' in window else test}"
    bound = "window_end" if re.search("TUMBLE|HOP|SESSION", window) else None
    keys = ", ".join(filter(None, [bound, shape.choice(["k", "name", "price > 5"])]))
    aggregates = shape.choice(["count(*), max(big)", "count(*), sum(60 / big)"])
    query = generator.choice([
        f"SELECT {keys}, {aggregates} FROM {source} GROUP BY {keys}"
        f" HAVING count(*) > {generator.randrange(3)}"] * 3 + [
        f"SELECT ts, {generator.choice(['name', 'price', '60 / big'])} FROM {source}",
        f"SELECT count(*) FROM {source}" + (f" GROUP BY {bound}" if bound else "")])
    if "true" == test and not window and generator.random() < 0.5:
        query = "SELECT ts, lag(big) OVER (PARTITION BY k ORDER BY ts) FROM {stream}"
    output = shape.choice(["{}", "{}", "CHANGES({})", "ISTREAM({})"])
    options = shape.choice(["grace = '2 s'", "emit = 'final'" if bound else "grace = '0'"])
    return f"WITH ({options}) AS {output.format(query)}"


class Twins:
    """Each view on the common stream has a twin on a stream of its own, with the same events."""

    def __init__(self, db, generator, count):
        self.db, self.random, self.time = db, generator, 0
        self.streams = ["common"] + [f"own{i}" for i in range(count)]
        self.live = {}
        for stream in self.streams:
            cql(db, f"CREATE STREAM {stream} {COLUMNS} WITH (event_time = ts, lateness = '1 s')")

    def create(self, i):
        view = random_view(self.random, random.Random(self.random.choice(self.shapes)))
        cql(self.db, f"""CREATE CONTINUOUS VIEW v{i} {view.format(stream='common')};
                         CREATE CONTINUOUS VIEW twin{i} {view.format(stream=f'own{i}')}""")
        self.live[i] = view

    def send(self):
        def maybe(text):
            return "NULL" if self.random.random() < 0.05 else text

        events = []
        for _ in range(self.random.choice([1, 1, 2, 5, 40])):
            self.time += self.random.choice([0, 0.01, 0.3])
            delay = self.random.choice([0] * 30 + [0.5, 0.5, 3, 8])
            k, big = self.random.randrange(40), self.random.randrange(40)
            events.append(f"(to_timestamp({self.time - delay:.2f}), {maybe(k)},"
                          f" {maybe(repr(f'n{k}'))}, {maybe(big)},"
                          f" {self.random.randrange(40) / 4})")
        self.db.execute(";".join(f"INSERT INTO {stream} VALUES {', '.join(events)}"
                                 for stream in self.streams))

    def compare(self):
        sync(self.db)
        status = {name: rest for name, *rest in rows(
            self.db, "SELECT name::text, status, late, failed FROM stream.views")}
        for i in self.live:
            contents = "SELECT to_jsonb(v) - 'stream_seq' FROM {} v ORDER BY 1"
            assert rows(self.db, contents.format(f"v{i}")) == \
                rows(self.db, contents.format(f"twin{i}")), self.live[i]
            assert status[f"v{i}"][0] == "running"
            assert status[f"v{i}"] == status[f"twin{i}"], self.live[i]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_views_give_what_they_would_alone(db, shared_cluster, seed):
    generator = random.Random(seed)
    twins = Twins(db, generator, 40)
    twins.shapes = [generator.random() for _ in range(16)]
    for i in range(40):
        twins.create(i)
    for turn in range(120):
        twins.send()
        chosen = generator.choice(sorted(twins.live))
        if generator.random() < 0.7:
            sync(db)
        if turn % 10 == 3:
            cql(db, f"DROP CONTINUOUS VIEW v{chosen}, twin{chosen}")
            twins.create(chosen)
        elif turn % 10 == 5:
            cql(db, f"ALTER CONTINUOUS VIEW v{chosen} PAUSE")
            twins.send()
            cql(db, f"ALTER CONTINUOUS VIEW v{chosen} RESUME")
        elif turn % 10 == 7:
            with connect(shared_cluster, db.info.dbname) as blocker:
                blocker.execute(f"BEGIN; LOCK v{chosen}")
                twins.send()
                twins.send()
        elif turn % 10 == 8:
            db.execute(f"VACUUM FULL v{chosen}")
        if turn % 30 == 29:
            twins.compare()
        if turn == 64:
            db.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                       " WHERE backend_type = 'stream worker' AND datname = current_database()")


def window_rows(db, view):
    line = rows(db, "SELECT stream.explain(%s)", (view,))[-1][0]
    return int(re.search(r"out=(\d+)", line)[1])


def send_each(db, first, last):
    db.execute(f"""INSERT INTO s SELECT to_timestamp(i), i % 100, 'n' || i % 100, i, i
                   FROM generate_series({first}, {last}) i""")
    sync(db)


@pytest.mark.parametrize("window", ["", "[RANGE 1 DAY]"])
def test_an_event_visits_only_the_views_it_can_affect(db, shared_cluster, window):
    tests = ["k = 1", "name = 'n2'", "k IN (3, 1000)", "k > 3 AND k <= 4", "k = 1000"]
    cql(db, f"CREATE STREAM s {COLUMNS} WITH (event_time = ts)")
    for i, test in enumerate(tests):
        cql(db, f"CREATE CONTINUOUS VIEW v{i} AS SELECT count(*) FROM s {window} WHERE {test}")
    sync(db)
    send_each(db, 0, 0)
    send_each(db, 1, 1000)
    assert [value(db, f"TABLE v{i}") for i in range(5)] == [10, 10, 10, 10, 0]
    assert max(window_rows(db, f"v{i}") for i in range(5)) <= 11

    # The last is not even locked, and yet is seen to be current.
    with connect(shared_cluster, db.info.dbname) as blocker:
        blocker.execute("BEGIN; LOCK v4")
        send_each(db, 1001, 1100)
        assert value(db, "TABLE v0") == 11
    assert len(rows(db, "SELECT DISTINCT status, clock, lag FROM stream.views")) == 1


def test_a_view_that_has_just_been_loaded_is_not_passed_over(db):
    cql(db, f"CREATE STREAM s {COLUMNS} WITH (event_time = ts)")
    for k in (1, 2):
        cql(db, f"""CREATE CONTINUOUS VIEW v{k} AS
                    SELECT count(*) FROM s [RANGE 10 SECONDS] WHERE k = {k}""")
    send_each(db, 0, 3)
    assert value(db, "TABLE v1") == 1
    db.execute("SELECT pg_terminate_backend(%s, 10000)", (worker_pid(db),))
    send_each(db, 4, 4)
    send_each(db, 20, 20)
    assert value(db, "TABLE v1") == 0


def test_a_view_that_remembers_its_rows_forgets_them_all(db):
    def stored():
        return value(db, "SELECT state_bytes FROM stream.views WHERE name = 'v1'::regclass")

    cql(db, f"""CREATE STREAM s {COLUMNS} WITH (event_time = ts);
                CREATE FUNCTION same(k int) RETURNS int STABLE LANGUAGE plpgsql
                    AS 'BEGIN RETURN k; END'""")
    send_each(db, 0, 20000)
    for k in (1, 2):
        cql(db, f"CREATE CONTINUOUS VIEW v{k} AS SELECT same(k) FROM s [RANGE 1 DAY] WHERE k = {k}")
    sync(db)
    full = stored()
    send_each(db, 200000, 200002)
    db.execute("SELECT pg_terminate_backend(%s, 10000)", (worker_pid(db),))
    send_each(db, 200101, 200102)
    assert stored() < full / 4


def test_identical_groups_are_kept_once(db):
    def create(i):
        cql(db, f"""CREATE CONTINUOUS VIEW v{i} AS SELECT big, count(*) FROM s [RANGE 1 DAY]
                    GROUP BY big HAVING count(*) > {i}""")

    def state():
        for _ in range(3):
            db.execute("SELECT stream.advance('s', clock + '1 ms') FROM stream.streams")
            sync(db)
        return value(db, "SELECT sum(state_bytes) FROM stream.views")

    cql(db, f"CREATE STREAM s {COLUMNS} WITH (event_time = ts)")
    create(1)
    send_each(db, 1, 50000)
    alone = state()
    for i in range(2, 10):
        create(i)
    assert state() < 2 * alone
    cql(db, "DROP CONTINUOUS VIEW v1")
    db.execute("INSERT INTO s SELECT to_timestamp(50001), 1, 'n', 7, 1 FROM generate_series(1, 3)")
    assert state() < 2 * alone
    assert [rows(db, f"TABLE v{i}") for i in (2, 3, 4)] == [[(7, 4)], [(7, 4)], []]


def test_a_view_that_fails_leaves_those_it_shares_with_running(db):
    cql(db, f"CREATE STREAM s {COLUMNS} WITH (event_time = ts)")
    for i in range(3):
        cql(db, f"""CREATE CONTINUOUS VIEW v{i} WITH (on_error = 'stop') AS
                    SELECT 6 / (count(*) - {i + 5}) FROM s [RANGE 1 DAY]""")
    for i in range(4):
        send_each(db, i, i)
    send_each(db, 4, 5)
    assert rows(db, "SELECT status FROM stream.views ORDER BY name::text") == [
        ("running",), ("failed",), ("running",)]
    assert (value(db, "TABLE v0"), value(db, "TABLE v2")) == (6, -6)


def test_conditions_are_reordered_only_where_nothing_can_tell(db):
    db.execute("""CREATE SEQUENCE calls;
                  CREATE FUNCTION count_call() RETURNS bool STABLE LEAKPROOF LANGUAGE sql
                  RETURN nextval('calls') > 0;
                  CREATE FUNCTION counted(int) RETURNS bool STABLE LEAKPROOF LANGUAGE plpgsql
                  AS 'BEGIN RETURN count_call(); END'""")
    cql(db, f"""CREATE STREAM s {COLUMNS};
                CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s
                WHERE counted(k) AND k <= 1 AND 6 / k > 0 AND big < 0""")
    send_each(db, 1, 100000)
    assert value(db, "SELECT last_value FROM calls") < 15000
    assert view_status(db, "v", "failed") == 1000

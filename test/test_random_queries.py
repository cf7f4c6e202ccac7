"""Random queries over tables, views and streams give PostgreSQL's answer under random changes.

A test's seed fixes its queries and each writer's changes.  STREAM_TEST_SEEDS chooses the seeds: a
count such as 50, or a range such as 100-120.  17-17 runs one seed again.
"""

import itertools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from random import Random
from typing import NamedTuple

import psycopg
import pytest
from psycopg import errors, sql

from model_output import assert_same_bags
from model_workload import timestamp
from processes import kill_backend, reconnect, worker_pid
from query_generator import SCHEMA, STREAMS, TABLES, WORDS, QueryGenerator, Relation
from support import connect, cql, create_database, rows, sync, value
from test_random import seeds

ROUNDS = 8
ROUND_SECONDS = 100  # of event time
TRANSACTIONS = 5  # by each writer in a round
FIRST_VIEWS, VIEWS_PER_ROUND = 16, 2
FEWEST_ROWS, MOST_ROWS = 8, 18

SETTINGS = "SET jit = off; SET deadlock_timeout = '20ms'; SET statement_timeout = '2min'"
CONFLICTS = (errors.DeadlockDetected, errors.SerializationFailure, errors.UniqueViolation)


def literals(table_rows):
    return ", ".join(f"({', '.join(sql.Literal(x).as_string(None) for x in row)})"
                     for row in table_rows)


class Writer:
    """Random transactions, which keep the tables small.

    Only writer 0 writes the stream that has no lateness, so that no event is ever late.
    """

    def __init__(self, seed, number):
        self.random = Random(f"{seed} writer {number}")
        self.number = number
        self.event_ids = itertools.count(number * 1_000_000)
        self.db = None

    def begin_round(self, db, start):
        self.db = db
        self.start = self.latest = start

    def key(self):
        return self.random.choices([None, 0, 1, 2, 3, 4, 5], [2, 1, 7, 4, 2, 1, 1])[0]

    def word(self):
        return self.random.choices([None, *WORDS], [2, 7, 4, 2, 1, 1])[0]

    def amount(self, table):
        fractions = ["1.0", "2.00", "2.5"] if table == "a" else []
        return self.random.choice([None, -1, 0, 1, 1, 2, 2, 3, 4, *fractions])

    def new_rows(self, table, count):
        fresh = [(self.key(), self.word(), self.amount(table)) for _ in range(count)]
        return [self.random.choice(fresh) if self.random.random() < 0.3 else row for row in fresh]

    def run(self, statement):
        print(f"writer {self.number}: {statement}")  # shown when the test fails
        self.db.execute(statement)

    def add(self, table, columns, new, copy):
        if not copy:
            return self.run(f"INSERT INTO {table} ({columns}) VALUES {literals(new)}")
        print(f"writer {self.number}: COPY {table} ({columns}): {literals(new)}")
        with self.db.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as stream:
            for row in new:
                stream.write_row(row)

    def insert(self, table, count=None):
        new = self.new_rows(table, count or self.random.randint(1, 4))
        if table != "keyed":
            return self.add(table, "k, g, v", new, self.random.random() < 0.3)
        ids = self.random.sample(range(MOST_ROWS), len(new))
        action = self.random.choice(["NOTHING", "UPDATE SET k = excluded.k, v = excluded.v"])
        self.run(f"INSERT INTO keyed VALUES {literals((id, *row) for id, row in zip(ids, new))}"
                 f" ON CONFLICT (id) DO {action}")

    def some_rows(self, table):
        """A condition that may pick all rows of a key, or only one of several equal rows."""
        if self.random.random() < 0.25:
            return f"(k) IS NOT DISTINCT FROM {literals([[self.key()]])}"
        return (f"(tableoid, ctid) IN (SELECT tableoid, ctid FROM {table} t ORDER BY"
                f" md5(t::text || {self.random.randrange(1000)})"
                f" LIMIT {self.random.randint(1, 4)})")

    def maybe_partition(self, table):
        if table == "parted" and self.random.random() < 0.3:
            return self.random.choice(["parted_low", "parted_middle", "parted_rest"])
        return table

    def update(self, table):
        target = self.maybe_partition(table)
        changes = [f"g = {literals([[self.word()]])}", f"v = {literals([[self.amount(table)]])}",
                   "v = (v + 1) % 5", "v = v"]
        if target == table:  # in parted, these move rows
            changes += [f"k = {literals([[self.key()]])}", "k = (k + 2) % 6", "k = v, v = k"]
        if table == "b":
            changes.append("unused = md5(unused)")
        self.run(f"UPDATE {target} SET {self.random.choice(changes)}"
                 f" WHERE {self.some_rows(target)}")

    def delete(self, table):
        target = self.maybe_partition(table)
        self.run(f"DELETE FROM {target} WHERE {self.some_rows(target)}")

    def merge(self, table):
        keys = self.random.sample(range(6), 2)
        columns, new = ("id, k", "s.k, s.k") if table == "keyed" else ("k", "s.k")
        self.run(f"""MERGE INTO {table} t
            USING (VALUES {literals((key, self.random.randrange(5)) for key in keys)}) s (k, v)
            ON t.{'id' if table == 'keyed' else 'k'} = s.k
            WHEN MATCHED AND t.v > s.v THEN DELETE WHEN MATCHED THEN UPDATE SET v = s.v
            WHEN NOT MATCHED THEN INSERT ({columns}, g, v) VALUES ({new}, 'b', s.v)""")

    def truncate(self, table):
        self.run(f"TRUNCATE {self.maybe_partition(table)}")
        if self.random.random() < 0.7:
            self.insert(table, FEWEST_ROWS)

    def send(self, stream):
        count = self.random.randint(1, 3)
        if stream == "ordered":
            self.latest += min(self.random.randint(1, 30),
                               (self.start + ROUND_SECONDS - self.latest) / 2)
            times = [self.latest] * count
        else:
            # No two writers have a time in common, since their order of arrival is not known.
            times = [self.start + self.random.randrange(ROUND_SECONDS) + 1 - self.number / 10
                     for _ in range(count)]
        events = [(timestamp(time), next(self.event_ids), *row)
                  for time, row in zip(times, self.new_rows(stream, count))]
        copy = self.random.random() < 0.3
        for relation in (stream, f"{stream}_copy"):
            self.add(relation, "ts, id, k, g, v", events, copy)

    def change(self):
        if self.random.random() < (0.15 if self.number else 0.35):
            return self.send("shuffled" if self.number else self.random.choice(STREAMS))
        table = self.random.choice(TABLES)
        size = value(self.db, f"SELECT count(*) FROM {table}")
        weights = {self.insert: 25 if size < FEWEST_ROWS else 6 if size < MOST_ROWS else 0,
                   self.delete: 4 if size < MOST_ROWS else 25,
                   self.update: 8, self.merge: 2, self.truncate: 0.7}
        self.random.choices(list(weights), weights.values())[0](table)

    @contextmanager
    def block(self, undone):
        """A transaction, or a savepoint within one."""
        print(f"writer {self.number}: begin")
        with self.db.transaction(force_rollback=undone):
            yield
        print(f"writer {self.number}: {'rollback' if undone else 'commit'}")

    def transaction(self):
        with self.block(self.random.random() < 0.12):
            for _ in range(self.random.choice([1, 1, 2, 3, 6])):
                if self.random.random() < 0.2:
                    with self.block(self.random.random() < 0.6):
                        self.change()
                        self.change()
                else:
                    self.change()

    def populate(self):
        with self.block(undone=False):
            for table in TABLES:
                self.insert(table, 12)
            for stream in STREAMS * 3:
                self.send(stream)


class View(NamedTuple):
    name: str
    query: Relation
    changes: bool

    @property
    def definition(self):
        text = self.query.continuous
        if self.changes:
            text = (f"CHANGES({text})" if text.startswith("SELECT")
                    else f"SELECT CHANGES(*) FROM ({text}) AS whole")
        return f"CREATE CONTINUOUS VIEW {self.name} AS {text}"

    def contents(self, db):
        if not self.changes:
            return rows(db, f"TABLE {self.name}")
        bag = Counter()
        changes = rows(db, f"""SELECT stream_seq, stream_diff, {', '.join(self.query.columns)}
                               FROM {self.name} ORDER BY stream_seq""")
        for position, (seq, diff, *row) in enumerate(changes, 1):
            assert seq == position, f"stream_seq {seq} is in place {position}"
            assert diff in (-1, 1), f"stream_diff is {diff} at stream_seq {seq}"
            bag[tuple(row)] += diff
            assert bag[tuple(row)] >= 0, f"stream_seq {seq} removes {row}, which is not there"
        return bag.elements()

    def check(self, db):
        """Returns whether the answer has rows."""
        status = rows(db, """SELECT status, late, failed, last_error FROM stream.views
                             WHERE name = %s::regclass""", [self.name])[0]
        assert status[:3] == ("running", 0, 0), f"status, late, failed and last_error: {status}"
        rejects = rows(db, "SELECT * FROM stream.rejects WHERE name::text = %s", [self.name])
        assert not rejects, f"rejects: {rejects[:3]}"
        expected = rows(db, self.query.plain)
        assert_same_bags(self.contents(db), expected, "the view differs from PostgreSQL's answer")
        return bool(expected)


class Scenario:
    """Rounds of changes.  Each ends with the streams at one clock, and a check of every view."""

    def __init__(self, cluster, db, name, seed, rivals=0):
        self.cluster = cluster
        self.db = db
        self.database = db.info.dbname
        self.seed = seed
        self.random = Random(f"{name} {seed}")
        self.generator = QueryGenerator(Random(f"{name} {seed} queries"))
        self.writer, *self.rivals = (Writer(f"{name} {seed}", i) for i in range(1 + rivals))
        self.views = []
        self.paused = set()
        self.answered = set()
        self.killed = False

    def run(self, after_transaction=lambda scenario, step: None):
        self.db.execute(SETTINGS)
        cql(self.db, SCHEMA)
        self.writer.begin_round(self.db, 0)
        self.writer.populate()
        for _ in range(FIRST_VIEWS):
            self.create_view()
        self.check(ROUND_SECONDS)
        for number in range(1, ROUNDS + 1):
            self.round(number * ROUND_SECONDS, after_transaction)
            self.check((number + 1) * ROUND_SECONDS)
        assert len(self.answered) > len(self.views) / 3, "too few of the queries ever had rows"

    def round(self, start, after_transaction):
        self.killed = False
        self.writer.begin_round(self.db, start)
        creations = self.random.sample(range(TRANSACTIONS), VIEWS_PER_ROUND)
        with ThreadPoolExecutor() as pool:
            rivals = [pool.submit(self.compete, rival, start) for rival in self.rivals]
            for step in range(TRANSACTIONS):
                if step in creations:
                    self.create_view()
                self.transact(self.writer)
                after_transaction(self, step)
            for rival in rivals:
                rival.result()
        for name in sorted(self.paused):
            self.toggle(name)

    def transact(self, writer):
        with suppress(*(CONFLICTS if self.rivals else ())):
            writer.transaction()

    def compete(self, writer, start):
        try:
            with connect(self.cluster, self.database) as db:
                db.execute(SETTINGS)
                writer.begin_round(db, start)
                for _ in range(TRANSACTIONS):
                    self.transact(writer)
        except psycopg.OperationalError:
            if not self.killed:
                raise

    def fail(self, failures):
        pytest.fail("\n\n".join(
            [f"seed {self.seed}; to run it again, set STREAM_TEST_SEEDS={self.seed}-{self.seed}"]
            + [f"{view.definition}\n{failure}" for view, failure in failures]), pytrace=False)

    def create_view(self):
        view = View(f"v{len(self.views)}", self.generator.query(), self.random.random() < 0.3)
        print(view.definition)
        while True:
            try:
                cql(self.db, view.definition)
                break
            except psycopg.Error as error:
                # Locking several tables can deadlock with a writer, as for any other DDL.
                if not (self.rivals and isinstance(error, errors.DeadlockDetected)):
                    self.fail([(view, error)])
        self.views.append(view)
        if not view.changes:
            self.generator.add_view(view.name, view.query)

    def toggle(self, name):
        statement = f"ALTER CONTINUOUS VIEW {name} {'RESUME' if name in self.paused else 'PAUSE'}"
        print(statement)
        cql(self.db, statement)
        self.paused ^= {name}

    def kill_worker(self):
        self.killed = True
        print("kill -9 the worker")
        kill_backend(self.db, worker_pid(self.db))
        self.db.close()
        self.db = self.writer.db = reconnect(self.cluster, self.database)
        self.db.execute(SETTINGS)

    def check(self, clock):
        print(f"check at {clock} s")
        self.db.execute("UPDATE clock SET ts = %s", [timestamp(clock)])
        for stream in self.random.sample(STREAMS, len(STREAMS)):
            self.db.execute("SELECT stream.advance(%s, %s)", [stream, timestamp(clock)])
        sync(self.db)
        failures = []
        for view in self.views:
            try:
                if view.check(self.db):
                    self.answered.add(view.name)
            except AssertionError as failure:
                failures.append((view, failure))
        if failures:
            self.fail(failures)


def pausing(scenario, step):
    for view in scenario.views:
        if scenario.random.random() < (0.2 if view.name in scenario.paused else 0.08):
            scenario.toggle(view.name)


def crashing(scenario, step):
    """In every other round, after any of its transactions."""
    due = scenario.writer.start // ROUND_SECONDS % 2 and not scenario.killed
    if due and scenario.random.randrange(step, TRANSACTIONS) == step:
        scenario.kill_worker()


@pytest.mark.parametrize("seed", seeds(5))
def test_one_writer(shared_cluster, db, seed):
    Scenario(shared_cluster, db, "one writer", seed).run()


@pytest.mark.parametrize("seed", seeds(2))
def test_pausing(shared_cluster, db, seed):
    Scenario(shared_cluster, db, "pausing", seed).run(pausing)


@pytest.mark.parametrize("seed", seeds(3))
def test_concurrent_writers(shared_cluster, db, seed):
    Scenario(shared_cluster, db, "concurrent", seed, rivals=2).run()


@pytest.mark.parametrize("seed", seeds(2))
def test_crashes(new_cluster, seed):
    cluster = new_cluster({"fsync": "off"})
    scenario = Scenario(cluster, create_database(cluster, "crashes"), "crashes", seed, seed % 2)
    scenario.run(crashing)
    scenario.db.close()

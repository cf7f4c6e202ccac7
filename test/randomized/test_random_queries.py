"""Random queries over tables, views and streams give PostgreSQL's answer under random changes.

A test's seed fixes its queries and each writer's changes.  STREAM_TEST_SEEDS chooses the seeds: a
count such as 50, or a range such as 100-120.  17-17 runs one seed again.
"""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random
from typing import NamedTuple

import psycopg
import pytest
from psycopg import errors

from support import connect, cql, create_database, each_seed, rows, sync
from support.model_output import assert_same_bags
from support.model_workload import timestamp
from support.processes import kill_backend, reconnect, worker_pid
from support.query_generator import SCHEMA, STREAMS, QueryGenerator, Relation
from support.writer import ROUND_SECONDS, SETTINGS, Writer

ROUNDS = 8
TRANSACTIONS = 5  # by each writer in a round
FIRST_VIEWS, VIEWS_PER_ROUND = 16, 2

CONFLICTS = (errors.DeadlockDetected, errors.SerializationFailure, errors.UniqueViolation)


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


@each_seed(5)
def test_one_writer(shared_cluster, db, seed):
    Scenario(shared_cluster, db, "one writer", seed).run()


@pytest.mark.slow
@each_seed(2)
def test_pausing(shared_cluster, db, seed):
    Scenario(shared_cluster, db, "pausing", seed).run(pausing)


@pytest.mark.slow
@each_seed(3)
def test_concurrent_writers(shared_cluster, db, seed):
    Scenario(shared_cluster, db, "concurrent", seed, rivals=2).run()


@pytest.mark.slow
@each_seed(2)
def test_crashes(new_cluster, seed):
    cluster = new_cluster({"fsync": "off"})
    rivals = (seed + 1) // 2 % 2  # with either cache, which goes by the seed's parity
    scenario = Scenario(cluster, create_database(cluster, "crashes"), "crashes", seed, rivals)
    scenario.run(crashing)
    scenario.db.close()

"""Random streams, windows and queries give PostgreSQL's own answer at every instant.

A seed fixes the events and the views, so each of its tests runs one scenario
under a different batching.  STREAM_TEST_SEEDS chooses the seeds: a count such
as 50, or a range such as 100-120.
"""

from random import Random

import pytest

from support import cql, create_database, each_seed, model, rows, sync
from support.model_nesting import TABLES
from support.model_output import CheckedView, assert_same_bags
from support.model_workload import COLUMNS, FUNCTIONS, OUTPUTS, Workload, timestamp
from support.processes import crash


class Scenario:
    """A stream and its views, fed in step with their models."""

    def __init__(self, db, seed, wide=False, nested=False):
        self.db = db
        self.nested = nested
        self.random = Random(seed)
        self.chance = Random(f"batching {seed}")
        self.workload = Workload(self.random, wide)
        self.stream = model.Stream(self.workload.lateness)
        self.views = []
        self.paused = set()
        self.length = 30 if wide else 50
        db.execute(FUNCTIONS)
        db.execute(TABLES)
        db.execute(f"CREATE TABLE plain ({COLUMNS}, PRIMARY KEY (id))")
        cql(db, f"""CREATE STREAM s ({COLUMNS})
                    WITH (event_time = ts, lateness = '{self.stream.lateness} s')""")

    def run(self, after_transaction):
        """Give every kind of window several outputs; create some of the views midway."""
        plan = []
        outputs = self.random.sample(OUTPUTS, len(OUTPUTS))
        for turn in range(2 if self.workload.wide else 3):
            for kind, window in enumerate(self.workload.windows()):
                step = 0 if self.random.random() < 0.7 else self.random.randrange(self.length)
                plan.append((step, window, outputs[(kind + turn) % len(outputs)]))
        for step in range(self.length):
            for _, window, output in (entry for entry in plan if entry[0] == step):
                self.create_view(window, output)
            self.send(self.workload.transaction())
            after_transaction(self)
        for name in sorted(self.paused):
            self.toggle(name)
        self.check(self.views)

    def create_view(self, window, output):
        if self.nested and window.final and output == "RSTREAM":
            output = "CHANGES"  # the model cannot tell a closing that leaves the result as it was
        query = (self.workload.nested_query(window) if self.nested
                 else self.workload.query(window, output))
        view = CheckedView(f"v{len(self.views)}", window, query,
                           output, self.random.choice(["earliest", "earliest", "now"]), self.stream)
        cql(self.db, view.definition)
        self.views.append(view)

    def write(self, table, events):
        if len(events) > 2:
            with self.db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for event in events:
                    copy.write_row(event)
        else:
            for event in events:
                self.db.execute(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(event))})",
                                event)

    def send(self, transaction):
        with self.db.transaction(force_rollback=not transaction.commits):
            for events, undone in transaction.statements:
                if undone:
                    with self.db.transaction(force_rollback=True):
                        self.write("s", events)
                else:
                    self.write("s", events)
            if transaction.advance is not None:
                self.db.execute("SELECT stream.advance('s', %s)", [timestamp(transaction.advance)])
            self.write("plain", transaction.rows)
        if transaction.commits:
            # Shown when the test fails.
            print("commit", [event[:2] for event in transaction.events], transaction.advance)
            self.stream.commit(transaction.events, transaction.advance)
            for view in self.views:
                view.model.follow(transaction.events, self.stream.clock)

    def toggle(self, name):
        cql(self.db, f"ALTER CONTINUOUS VIEW {name} {'RESUME' if name in self.paused else 'PAUSE'}")
        self.paused ^= {name}

    def check(self, views):
        sync(self.db)
        failures = []
        for view in views:
            try:
                view.check(self.db)
            except AssertionError as failure:
                failures.append(str(failure))
        if failures:
            pytest.fail("\n\n".join(failures), pytrace=False)
        self.check_one_time_windows()

    def check_tables(self):
        self.check([view for view in self.views if not view.output
                    and view.name not in self.paused])

    def check_one_time_windows(self):
        """Sizes that a view keeps a synopsis for, and others."""
        sizes = {(type(window), window.size) for window in (v.model.window for v in self.views)
                 if type(window) in (model.Range, model.Rows)}
        for kind, size in sizes | {(model.Range, 5), (model.Rows, 7)}:
            argument = f"interval '{size} s'" if kind is model.Range else f"{size}::bigint"
            actual = rows(self.db, f"""
                SELECT w.id, w::text = plain::text
                FROM stream.window(NULL::s, {argument}) w LEFT JOIN plain USING (id)""")
            assert_same_bags(actual, [(id, True) for id in self.stream.window(kind(size))],
                             f"stream.window(NULL::s, {argument}) at {self.stream.clock}")


def in_step(scenario):
    scenario.check_tables()


def unsynced(scenario):
    pass


def all_at_once(scenario):
    """Keep every view paused, so that it meets the whole log in one go."""
    for view in scenario.views:
        if view.name not in scenario.paused:
            scenario.toggle(view.name)


def pausing(scenario):
    for view in scenario.views:
        if scenario.chance.random() < (0.3 if view.name in scenario.paused else 0.1):
            scenario.toggle(view.name)
    if scenario.chance.random() < 0.3:
        scenario.check_tables()


def crashing(cluster):
    ways = ["terminate worker", "kill worker", "terminate worker", "kill postmaster"]

    def after_transaction(scenario):
        if scenario.chance.random() < 0.15:
            ways.append(ways.pop(0))
            crash(scenario, cluster, ways[0])
        elif scenario.chance.random() < 0.3:
            scenario.check_tables()

    return after_transaction


@pytest.mark.parametrize("batching", [in_step, unsynced, all_at_once, pausing])
@each_seed(2)
def test_any_batching_gives_postgresql_answers(db, seed, batching):
    Scenario(db, seed).run(batching)


@pytest.mark.slow
@each_seed(1)
def test_crashes_change_nothing(new_cluster, seed):
    cluster = new_cluster({"fsync": "off"})
    scenario = Scenario(create_database(cluster, "crashes"), seed)
    scenario.run(crashing(cluster))
    scenario.db.close()


@pytest.mark.slow
@pytest.mark.parametrize("memory, batching", [("0", unsynced), ("32kB", pausing)])
@each_seed(1)
def test_windows_larger_than_their_memory(new_cluster, seed, memory, batching):
    cluster = new_cluster({"fsync": "off", "stream.window_memory": memory})
    with create_database(cluster, "spills") as db:
        Scenario(db, seed, wide=True).run(batching)


@pytest.mark.slow
@pytest.mark.parametrize("batching", [unsynced, pausing])
@each_seed(2)
def test_queries_of_several_levels(db, seed, batching):
    Scenario(db, seed, nested=True).run(batching)

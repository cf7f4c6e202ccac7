"""With default options, every view that corrects equals plain SQL over all events; none is late.

A seed fixes the views, the events and what happens between them.  STREAM_TEST_SEEDS chooses the
seeds, as in test_random.py.
"""

import itertools
from collections import Counter
from datetime import timedelta
from random import Random

import pytest

from support import cql, create_database, each_seed, rows, sync, value, wait_until
from support.model_defaults import COLUMNS, DERIVED, STREAMS, Generator
from support.model_output import assert_same_bags
from support.model_workload import timestamp
from support.processes import crash, let_arrival_time_jump

TRANSACTIONS = 45
CHECK_EVERY = 15
EVERY = 0.1
HOUR, DAY = 3600, 86400


class History:
    """Events of years ago, whose newest moves on with each transaction."""

    spans = [10, 60, 400, 4 * HOUR, 90 * DAY]
    settles = 2 * EVERY  # by when a view with "every" has shown all that it was sent

    def __init__(self, db, random):
        self.random = random
        self.head = random.choice([0, 946_684_800, 1_635_642_000]) - random.randrange(600)

    def behind(self):
        """How far from the newest event a transaction's events are, in seconds"""
        return self.random.choice([0, 0, 0, self.random.randrange(400), 3 * HOUR, 70 * DAY])

    def times(self, db, count):
        self.head += self.random.choice([0, 5, 20, 20, 200])
        middle = self.head - self.behind()
        return [timestamp(middle - self.random.randrange(45)) for _ in range(count)]

    def before_check(self, db):
        pass

    def after_check(self, db):
        """Stay within the streams' retention, of a day."""
        let_arrival_time_jump(db, "5 hours")


class Seasons(History):
    """Each check is followed by the end of the retention, and then by a later season's events."""

    def after_check(self, db):
        let_arrival_time_jump(db, "2 days")
        self.head += 200 * DAY


class Live(History):
    """Events of the last minutes, hours and months, and from devices whose clocks are fast.

    No event is near an end of a sliding window, where the answer would depend on the moment.
    """

    spans = [HOUR, DAY, 90 * DAY]
    settles = 1 + 2 * EVERY  # a live stream's clock runs on after a second

    def __init__(self, db, random):
        self.random = random
        self.due = value(db, "SELECT now()")

    def times(self, db, count):
        random = self.random
        now = value(db, "SELECT date_trunc('second', now())")
        if random.random() < 0.15:
            return [now + timedelta(seconds=random.randint(270, 300)) for _ in range(count)]
        behind = self.behind()
        times = [now - timedelta(seconds=behind + random.randrange(-2, 45)) for _ in range(count)]
        self.due = max(self.due, *times)
        return times

    def before_check(self, db):
        wait_until(lambda: value(db, "SELECT now()") > self.due)

    def after_check(self, db):
        pass


class Scenario:
    def __init__(self, db, seed, era):
        self.db = db
        self.random = Random(f"{era.__name__} {seed}")
        self.chance = Random(f"{era.__name__} {seed} batching")
        self.era = era(db, Random(f"{era.__name__} {seed} times"))
        self.generator = Generator(Random(f"{era.__name__} {seed} queries"), era.spans)
        self.ids = itertools.count(1)
        self.in_b = set()
        self.views = {}
        self.paused = set()
        self.answered = set()
        db.execute("CREATE SCHEMA plain")
        for name in STREAMS:
            cql(db, f"""CREATE STREAM {name} ({COLUMNS}) WITH (event_time = ts);
                        CREATE TABLE plain.{name} ({COLUMNS})""")
        for name, query in DERIVED.items():
            cql(db, f"""CREATE STREAM {name} AS {query.format(schema='')};
                        CREATE VIEW plain.{name} AS {query.format(schema='plain.')}""")

    def create_view(self, query):
        name, changes = f"v{len(self.views)}", self.random.random() < 0.35
        text = f"CHANGES({query.continuous})" if changes else query.continuous
        options = f"WITH (every = '{EVERY} s')" * (self.random.random() < 0.15)
        definition = " ".join(f"CREATE CONTINUOUS VIEW {name} {options} AS {text}".split())
        print(definition + ";")  # shown when the test fails, as are the events
        cql(self.db, definition)
        self.views[name] = query, changes, definition
        if not changes and not options:
            self.generator.add_view(name, query)

    def send(self, streams):
        """One transaction.  No two events of b have the same key and time."""
        random = self.random
        with self.db.transaction():
            for name in streams:
                events = [(next(self.ids), time, random.choice([0, 0, 1, 1, 2, 3, None]),
                           random.choice([*range(-1, 7), None]))
                          for time in self.era.times(self.db, random.choice([1, 1, 3, 10, 30]))]
                if name == "b":
                    fresh = {event[1:3]: event for event in events if event[1:3] not in self.in_b}
                    self.in_b |= set(fresh)
                    events = sorted(fresh.values())
                print(name, [(id, f"{time:%F %T}", k, v) for id, time, k, v in events])
                for table in name, f"plain.{name}":
                    with self.db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                        for event in events:
                            copy.write_row(event)

    def toggle(self, name):
        cql(self.db, f"ALTER CONTINUOUS VIEW {name} {'RESUME' if name in self.paused else 'PAUSE'}")
        self.paused ^= {name}

    def disturb(self):
        chance = self.chance
        for name in *DERIVED, *self.views:
            if chance.random() < (0.3 if name in self.paused else 0.04):
                self.toggle(name)
        if chance.random() < 0.1:
            tables = rows(self.db, """SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r'
                                      AND relnamespace = 'stream_catalog'::regnamespace""")
            for name in *(table for table, in tables), chance.choice([*self.views]):
                self.db.execute(f"VACUUM FULL {name}")
        if not self.paused or chance.random() < 0.5:
            sync(self.db)

    def contents(self, name, changes):
        if not changes:
            return rows(self.db, f"TABLE {name}")
        cursor = self.db.execute(f"SELECT stream_diff, * FROM {name} ORDER BY stream_seq")
        own = [n for n, column in enumerate(cursor.description)
               if not column.name.startswith("stream_")]
        bag = Counter()
        for row in cursor:
            bag[key := tuple(row[n] for n in own)] += row[0]
            assert bag[key] >= 0, f"{key} is removed, but is not there"
        return bag.elements()

    def check(self):
        for name in sorted(self.paused):
            self.toggle(name)
        self.era.before_check(self.db)
        sync(self.db)
        self.db.execute("SELECT pg_sleep(%s)", [self.era.settles])
        sync(self.db)
        self.db.execute("SET jit = off; ANALYZE plain.a, plain.b, plain.quiet")
        failures = []
        for name, (query, changes, definition) in self.views.items():
            try:
                [status] = rows(self.db, """SELECT status, last_error, late, failed
                                            FROM stream.views WHERE name = %s::regclass""", [name])
                assert (status[0], status[2]) == ("running", 0), status
                assert query.divides or status[3] == 0, status
                expected = rows(self.db, query.plain)
                assert_same_bags(self.contents(name, changes), expected, "the rows differ")
                self.answered |= {name} if expected else set()
            except AssertionError as failure:
                failures.append(f"{definition}\n{failure}")
        if failures:
            pytest.fail("\n\n".join(failures), pytrace=False)
        self.era.after_check(self.db)

    def run(self, after_transaction=lambda step: None):
        """Some views are created after the first events, and quiet has none until halfway."""
        generator = self.generator
        for query in generator.alike():
            self.create_view(query)
        plan = [(self.random.choice([0, 0, self.random.randrange(CHECK_EVERY)]), family)
                for family in generator.families() * 2]
        for step in range(TRANSACTIONS):
            for family in (family for due, family in plan if due == step):
                self.create_view(generator.topped(family()))
            choices = ["a"], ["a"], ["b"], ["a", "b"], ["b", "a", "b"], ["quiet"]
            self.send(self.random.choice(choices[:5 + (step > TRANSACTIONS // 2)]))
            after_transaction(step)
            self.disturb()
            if (step + 1) % CHECK_EVERY == 0:
                self.check()
        assert len(self.answered) > len(self.views) * 2 / 3, "too few of the queries had rows"


@pytest.mark.slow
@pytest.mark.parametrize("era", [History, Seasons, Live])
@each_seed(2)
def test_any_order_of_arrival(db, seed, era):
    Scenario(db, seed, era).run()


@pytest.mark.slow
@each_seed(2)
def test_crashes_change_nothing(new_cluster, seed):
    cluster = new_cluster({"fsync": "off"})
    era = [Live, History, History, Live][seed % 4]  # the cache goes by the seed's parity
    scenario = Scenario(create_database(cluster, "crashes"), seed + 1000, era)
    crashes = dict(zip(scenario.chance.sample(range(3, TRANSACTIONS), 4),
                       ["kill worker", "terminate worker", "kill postmaster", "kill worker"]))
    scenario.run(lambda step: step in crashes and crash(scenario, cluster, crashes[step]))
    scenario.db.close()

"""Sessions, clocks, time-bounded joins and OVER give PostgreSQL's answer on disordered events.

Each query has several views, which meet the same transactions in different
batches.  STREAM_TEST_SEEDS chooses the seeds, as in test_random.py.
"""

from contextlib import contextmanager
from random import Random

import pytest

from support import cql, create_database, each_seed, model_time_cases as cases, rows, sync, value
from support.model_time import Event, Feed, JudgedView
from support.model_workload import timestamp
from support.processes import crash

FAMILIES = [cases.sessions, cases.windows, cases.calendars, cases.clocks, cases.joins,
            cases.asof_joins, cases.frames, cases.partitions, cases.patterns]
TRANSACTIONS = 50

# Two days before a month ends with a change of the clocks in Europe: 2024-03-29 and 2021-10-29.
CALENDAR_ORIGINS = [1_711_713_600, 1_635_508_800]


def start_feed(db, random, family=None):
    if family is cases.calendars:
        return Feed(db, random, random.choice(CALENDAR_ORIGINS), unit=1800)
    return Feed(db, random, random.choice([0, 946_684_800, 1_700_000_000]) - random.randrange(60))


class Scenario:
    """For each case a table that keeps up, and a CHANGES view that stays paused to the end."""

    def __init__(self, feed, families, stride=1):
        self.feed = feed
        self.chance = Random(feed.random.random())
        self.cases = [case for family in families for case in family(feed.random, feed.time)]
        self.cases = self.cases[feed.random.randrange(stride)::stride]
        self.views = []
        self.paused = set()
        self.failures = {}
        self.tables = self.create("")
        self.postponed = self.create("CHANGES")
        self.toggle(self.postponed)

    @property
    def db(self):
        return self.feed.db

    @db.setter
    def db(self, connection):
        self.feed.db = connection

    def create(self, output, wanted=lambda case: True):
        """Which events a sample keeps shows only in its changes, so it has no plain table."""
        created = [JudgedView(self.feed, f"v{len(self.views)}_{n}", case, output)
                   for n, case in enumerate(self.cases)
                   if wanted(case) and (output or not case.sample)]
        self.views += created
        return created

    def toggle(self, views):
        if views:
            cql(self.db, ";".join(
                f"ALTER CONTINUOUS VIEW {view.name} {'RESUME' if view in self.paused else 'PAUSE'}"
                for view in views))
        self.paused ^= set(views)

    @contextmanager
    def judging(self, view):
        """Note each case's first failure, and go on to the other cases."""
        try:
            yield
        except AssertionError as failure:
            self.failures.setdefault(id(view.case), f"{view.definition}\n{failure}")

    def check_tables(self, share=1):
        sync(self.db)
        for view in self.views:
            if not view.output and view not in self.paused and self.chance.random() < share:
                with self.judging(view):
                    view.check_table()

    def finish(self, *twins):
        """The twins are lists of CHANGES views that must equal the postponed ones."""
        self.toggle([view for view in self.views if view in self.paused])
        self.check_tables()
        self.feed.finish()
        self.check_tables()
        print("events", *self.feed.events, sep="\n")  # shown when the test fails
        print("commits", [(len(events), clocks) for events, clocks in self.feed.commits])

        repeats = set()
        for first, *others in zip(self.postponed, *twins):
            for view in others if not first.case.sample else ():
                repeats.add(view)
                with self.judging(view):
                    assert sorted(view.late()) == sorted(first.late()), "other late events"
                    assert view.runs() == first.runs(), "other output in other batches"
        stragglers = 0
        for view in self.views:
            with self.judging(view):
                stragglers += view.check_late(view.late())
                if view.output and view not in repeats:
                    view.check_history(self.chance, 12)
        if self.failures:
            pytest.fail("\n\n".join(self.failures.values()), pytrace=False)
        assert stragglers > 0


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
@each_seed(1)
def test_any_batching_gives_postgresql_answers(db, seed, family):
    scenario = Scenario(start_feed(db, Random(seed), family), [family])
    in_step, pausing = scenario.create("CHANGES"), scenario.create("CHANGES")
    reloaded = pausing + scenario.create("")
    scenario.create("RSTREAM", lambda case: case.every)
    for step in range(TRANSACTIONS):
        if step == TRANSACTIONS // 3:
            scenario.create("")
        scenario.feed.send_random()
        scenario.toggle([view for view in reloaded if scenario.chance.random() < 0.2])
        scenario.check_tables(share=0.1)
    scenario.finish(in_step, pausing)


@pytest.mark.slow
@each_seed(1)
def test_crashes_change_nothing(new_cluster, seed):
    cluster = new_cluster({"fsync": "off"})
    feed = start_feed(create_database(cluster, "crashes"), Random(f"crashes {seed}"))
    families = [family for family in FAMILIES if family is not cases.calendars]
    scenario = Scenario(feed, families, stride=3)
    crashed = scenario.create("CHANGES")
    ways = ["kill worker", "terminate worker", "kill postmaster", "kill worker"]
    crashes = dict(zip(sorted(scenario.chance.sample(range(5, TRANSACTIONS), len(ways))), ways))
    for step in range(TRANSACTIONS):
        if step in crashes:
            sync(scenario.db)
        feed.send_random()
        if step in crashes:
            crash(scenario, cluster, crashes[step])
    scenario.finish(crashed)
    scenario.db.close()


# Each has one unit of n for each event of a that counts, and fails on those where v is 0.
ACCOUNTS = [
    ("grace = '3 s'", """SELECT count(*) AS n, sum(60 / v) FROM a [SESSION GAP 4 SECONDS
                         PARTITION BY k] GROUP BY k, window_start"""),
    ("emit = 'final'", """SELECT count(*) AS n, sum(60 / v) FROM a [SESSION GAP 4 SECONDS
                          PARTITION BY k] GROUP BY k, window_start"""),
    ("grace = '3 s'", "SELECT 1 AS n, 60 / v FROM a [SESSION GAP 4 SECONDS PARTITION BY k]"),
    ("grace = '3 s'", """SELECT count(*) AS n FROM a [TUMBLE 5 SECONDS
                         WHERE 60 / v IS DISTINCT FROM 0] GROUP BY window_start"""),
    ("every = '7 s', grace = '3 s'",
     "SELECT count(*) AS n, sum(60 / v) FROM a [SINCE '1960-01-01']"),
    ("grace = '3 s'", "SELECT 1 AS n, 60 / v FROM a WHERE ts + interval '5 s' < stream.now()"),
    ("grace = '3 s'", "SELECT 1 AS n, 60 / v, lag(v) OVER (PARTITION BY k ORDER BY ts) FROM a"),
    ("grace = '3 s'", """SELECT 1 AS n, sum(60 / v) OVER (PARTITION BY k ORDER BY ts
                                                          ROWS 3 PRECEDING) FROM a"""),
    ("grace = '3 s'", """SELECT 1 AS n, 60 / a.v, b.v
                         FROM a ASOF LEFT JOIN b ON a.k = b.k AND b.ts <= a.ts"""),
    ("grace = '3 s'", """SELECT 1 AS n, 60 / v FROM a WHERE NOT EXISTS (
                             SELECT FROM b WHERE b.id = a.id
                             AND b.ts BETWEEN a.ts AND a.ts + interval '5 s')"""),
]


@each_seed(2)
def test_every_event_is_counted_late_or_failed(db, seed):
    feed = start_feed(db, Random(seed))
    for n, (options, query) in enumerate(ACCOUNTS):
        cql(db, f"CREATE CONTINUOUS VIEW v{n} WITH ({options}) AS {query}")
    for step in range(TRANSACTIONS):
        feed.send_random()
        if step % 3 == 0:
            sync(db)
    feed.send([Event(feed.time + 5, next(feed.ids), "p", 0, "a")], {})
    feed.finish()
    sync(db)

    sent = sum(event.stream == "a" for event in feed.events)
    wrong = {}
    for n, (_, query) in enumerate(ACCOUNTS):
        [(counted, failed, late)] = rows(db, f"""
            SELECT (SELECT sum(n) FROM v{n}), failed, late - (
                       SELECT count(*) FROM stream.rejects r JOIN b ON b.id = (event->>'id')::int
                       WHERE r.name = v.name AND reason = 'late')
            FROM stream.views v WHERE name = 'v{n}'::regclass AND status = 'running'""")
        if not (counted and failed and counted + late + failed == sent):
            wrong[query] = (counted, late, failed, sent)
    assert wrong == {}


def test_a_straggler_bridges_two_sessions(db):
    feed = Feed(db, Random(0), 0)
    cql(db, """CREATE CONTINUOUS VIEW v AS
               SELECT CHANGES(window_start, window_end, count(*) AS n)
               FROM a [SESSION GAP 10 SECONDS PARTITION BY k] GROUP BY k, 1, 2""")
    feed.send([Event(0, 1, "p", 1, "a"), Event(15, 2, "p", 1, "a")], {"a": 30})
    feed.send([Event(8, 3, "p", 1, "a")], {})
    sync(db)
    assert rows(db, """SELECT stream_diff, window_start, window_end, n FROM v
                       WHERE stream_time = to_timestamp(30) ORDER BY 1, 2""") == [
        (diff, timestamp(start), timestamp(end), n)
        for diff, start, end, n in [(-1, 0, 10, 1), (-1, 15, 25, 1), (1, 0, 25, 3)]]


# k is always new, and v has fifty values.
NEAR = "a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + interval '3 s'"
BOUNDED = {
    "sessions": """SELECT k, window_start, count(*) FROM a [SESSION GAP 2 SECONDS PARTITION BY k]
                   GROUP BY k, window_start""",
    "session_rows": "SELECT id, window_end FROM a [SESSION GAP 2 SECONDS PARTITION BY k]",
    "sampled": "SELECT DISTINCT k FROM a [RANGE 3 SECONDS WHERE v > 5] SAMPLE 50 PERCENT",
    "unexpired": "SELECT k FROM a WHERE ts > stream.now() - interval '3 s'",
    "inner_join": f"SELECT a.v, count(*) FROM a JOIN b ON {NEAR} GROUP BY a.v",
    "full_join": f"SELECT a.v, count(*) FROM a FULL JOIN b ON {NEAR} AND b.v > 9 GROUP BY a.v",
    "semi_join": f"SELECT count(*) FROM a WHERE EXISTS (SELECT FROM b WHERE {NEAR})",
    "overdue": f"""SELECT count(*) FROM a WHERE ts + interval '3 s' < stream.now()
                   AND NOT EXISTS (SELECT FROM b WHERE {NEAR} AND b.v > 9)""",
    "latest": "SELECT count(b.id) FROM a ASOF LEFT JOIN b ON a.v = b.v AND b.ts <= a.ts",
    "neighbours": """SELECT sum(following - preceding) FROM (
                         SELECT lag(id) OVER w AS preceding, lead(id) OVER w AS following
                         FROM a WINDOW w AS (PARTITION BY v ORDER BY ts)) pairs""",
    "moving": """SELECT sum(high) FROM (
                     SELECT max(id) OVER (PARTITION BY v ORDER BY ts RANGE '3 s' PRECEDING) AS high
                     FROM a) frames""",
}


def test_state_levels_off(db):
    Feed(db, Random(0), 0)
    for name, query in BOUNDED.items():
        cql(db, f"CREATE CONTINUOUS VIEW {name} WITH (grace = '2 s') AS {query}")

    def peaks(seconds):
        samples = []
        for second in seconds:
            for stream in "ab":
                db.execute(f"""INSERT INTO {stream}
                               SELECT n, to_timestamp(n / 200.0), md5(n::text), n % 50
                               FROM generate_series({second * 200}, {second * 200 + 199}) n""")
            sync(db)
            samples.append(dict(rows(db, "SELECT name::text, state_bytes FROM stream.views")))
        return {name: max(sample[name] for sample in samples) for name in BOUNDED}

    early, late = peaks(range(15)), peaks(range(15, 150))
    assert rows(db, """SELECT name::text FROM stream.views
                       WHERE status <> 'running' OR NOT incremental OR late + failed > 0""") == []
    assert [name for name in BOUNDED if not value(db, f"SELECT count(*) FROM {name}")] == []
    assert {name: (early[name], late[name]) for name in BOUNDED
            if late[name] > 1.5 * early[name]} == {}

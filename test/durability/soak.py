"""The long tests of `make soak`.  SOAK_KILLS, SOAK_EVENTS and SOAK_SEED change them.

Each runs with the default cache and with the tiny one, which share the kills and the events.
"""

import os
import random
import time
from collections import Counter
from contextlib import suppress
from functools import partial

from psycopg import errors

from support import CACHES, application, cql, create_database, each_cache, rows, value
from support.processes import TRIGGER_WORKER, WORKER, pids, private_kilobytes, reconnect
from support.turmoil import Turmoil

KILLS = int(os.environ.get("SOAK_KILLS", 200)) // len(CACHES)
EVENTS = int(os.environ.get("SOAK_EVENTS", 3_000_000)) // len(CACHES)
SEED = int(os.environ.get("SOAK_SEED", random.randrange(10**6)))

KILLS_PER_CHECK = 25
SETTINGS = {"fsync": "off", "autovacuum_naptime": "1s", "autovacuum_vacuum_cost_delay": 0,
            "deadlock_timeout": "100ms", "max_wal_size": "128MB", "max_prepared_transactions": 2}
# Without a grace, closed state is kept for a minute of the wall clock, which is much of a test.
FORGETFUL = {"retention": "1 s", "grace": "1 min"}

pytestmark = each_cache


class MixedLoad(application.Load):
    """The application's load, with two producers that commit in two phases and two serializable.

    Each serializable transaction also adds the next number to the stream "numbered", by
    counting it.  Two that failed to conflict would add the same number.
    """

    def __init__(self, *arguments, tally, **more_clients):
        super().__init__(*arguments, **more_clients)
        self.tally = tally
        self.clients += [(name, partial(self.produce_in_two_phases, name))
                         for name in ("two_phase_1", "two_phase_2")]
        self.clients += [("producer", self.produce_serializably)] * 2

    def repeat(self, name, action, rng):
        try:
            super().repeat(name, action, rng)
        finally:
            # The other clients cannot stop while they wait for a prepared transaction's locks.
            with reconnect(self.cluster, self.database) as db:
                self.finish_survivor(name, db, rng)

    def finish(self, name, db, rng):
        """Leave time for cuts and kills, decide, and return whether it was to commit."""
        time.sleep(rng.random() / 30)
        commits = rng.random() < 0.8
        db.execute(f"{'COMMIT' if commits else 'ROLLBACK'} PREPARED '{name}'")
        return commits

    def finish_survivor(self, name, db, rng):
        if rows(db, "SELECT FROM pg_prepared_xacts WHERE gid = %s", (name,)):
            self.finish(name, db, rng)
            self.tally["prepared across a kill"] += 1

    def produce_in_two_phases(self, name, db, rng):
        self.finish_survivor(name, db, rng)
        db.execute(f"BEGIN; SELECT send({rng.choice((1, 5, 100))}); PREPARE TRANSACTION '{name}'")
        last = value(db, "SELECT lastval()")
        if self.finish(name, db, rng):
            self.acknowledged.append(last)
            self.tally["two-phase commits"] += 1

    def produce_serializably(self, db, rng):
        with suppress(errors.SerializationFailure):
            with db.transaction():
                db.execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
                db.execute("INSERT INTO numbered SELECT count(*) FROM numbered")
                db.execute("SELECT send(%s::int)", (rng.choice((1, 5)),))
                last = value(db, "SELECT lastval()")
            self.acknowledged.append(last)
            self.tally["serializable commits"] += 1


def usage(db):
    """Kilobytes that must not grow with time"""
    return {
        "workers' memory": sum(private_kilobytes(pid) for kind in (WORKER, TRIGGER_WORKER)
                               for pid in pids(db, kind, db.info.dbname)),
        "state": value(db, "SELECT sum(state_bytes)::bigint / 1024 FROM stream.views"),
        "stream_catalog": value(db, """
            SELECT sum(pg_total_relation_size(oid))::bigint / 1024 FROM pg_class
            WHERE relnamespace = 'stream_catalog'::regnamespace AND relkind = 'r'"""),
        "a view's table": value(db, "SELECT pg_total_relation_size('fresh') / 1024"),
        "temporary files": value(db, "SELECT coalesce(sum(size), 0)::bigint / 1024"
                                 " FROM pg_ls_tmpdir()")}


def assert_level(samples):
    """What grows steadily from nothing doubles between the first half and the second."""
    half = len(samples) // 2
    grown = []
    for name in samples[0]:
        early, late = (max(sample[name] for sample in part)
                       for part in (samples[:half], samples[half:]))
        print(f"  {name}: at most {early:,} kB in the first half, {late:,} kB in the second")
        if late > 1.5 * early + 1024:
            grown.append(name)
    assert grown == []


def test_kills_and_commands_change_no_answer(new_cluster):
    print(f"\nSOAK_SEED={SEED}")
    cluster = new_cluster(SETTINGS)
    application.create(cluster, "app", **FORGETFUL).close()
    tally = Counter()
    turmoil = Turmoil(cluster, "app", SEED, partial(MixedLoad, tally=tally))
    samples = []
    for done in range(0, KILLS, KILLS_PER_CHECK):
        with reconnect(cluster, "app") as db:
            cql(db, "CREATE STREAM numbered (n bigint)")
        with turmoil.run(min(KILLS_PER_CHECK, KILLS - done)) as db:
            numbers = [n for n, in rows(db, "TABLE numbered")]
            assert numbers == list(range(len(numbers)))
            cql(db, "DROP STREAM numbered")
            samples.append(usage(db))
            print(f"  right after {sum(turmoil.kills.values())} kills,"
                  f" {sum(turmoil.commands.values()):,} commands and"
                  f" {value(db, 'SELECT count(*) FROM sent'):,} events", flush=True)
    print(f"  killed: {dict(turmoil.kills)}")
    print(f"  among the transactions: {dict(tally)}")
    assert sum(turmoil.kills.values()) == KILLS
    assert len(tally) == 3
    assert_level(samples)


def test_whole_application_stays_level(new_cluster):
    """With no kill to give the workers their memory back"""
    print()
    cluster = new_cluster(SETTINGS)
    samples = []
    with application.create(cluster, "app", **FORGETFUL) as db:
        with application.Load(cluster, "app", SEED) as load:
            for _ in range(100):
                load.wait_for_commits(EVENTS // 30_000)
                db.execute("SELECT stream.sync()")
                samples.append(usage(db))
        application.assert_right(db)
        print(f"  right after {value(db, 'SELECT count(*) FROM sent'):,} events")
    assert_level(samples)


def test_new_keys_and_a_raising_trigger_stay_level(new_cluster):
    print()
    batch = 10_000
    samples = []
    with create_database(new_cluster(SETTINGS), "app") as db:
        cql(db, """
            CREATE STREAM s (ts timestamptz, n int, k text)
                WITH (event_time = ts, retention = '1 s');
            CREATE CONTINUOUS VIEW fresh AS SELECT k, count(*) FROM s [RANGE 5 SECONDS] GROUP BY k;
            CREATE FUNCTION act(e s) RETURNS void LANGUAGE plpgsql AS $$
                BEGIN IF e.n % 1000 = 0 THEN RAISE 'unwanted %', e.k; END IF; END $$;
            CREATE CONTINUOUS TRIGGER act ON s FOR EACH EVENT WITH (on_error = 'reject')
                EXECUTE FUNCTION act""")
        for first in range(0, EVENTS, batch):
            db.execute("""INSERT INTO s SELECT to_timestamp(n / 10000.0), n, md5(n::text)
                          FROM generate_series(%s::int, %s::int) n""", (first, first + batch - 1))
            db.execute("SELECT stream.sync()")
            samples.append(usage(db))
        sent = first + batch
        assert rows(db, "SELECT calls + failed, failed FROM stream.triggers") == [
            (sent, sent // 1000)]
        assert Counter(rows(db, "TABLE fresh")) == Counter(rows(
            db, "SELECT md5(n::text), 1 FROM generate_series(%s::int, %s::int) n",
            (max(sent - 50_000, 0), sent - 1)))
        print(f"  right after {sent:,} events")
    assert_level(samples)

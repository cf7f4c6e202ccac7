"""Random commands and random kills, under the load of application.py."""

import os
import random
import re
import signal
import time
from collections import Counter
from contextlib import suppress

from support import application, cql, rows, value, wait_until
from support.processes import (LAUNCHER, TRIGGER_WORKER, WORKER, has_exited, kill_postmaster,
                               reconnect)

VICTIMS = (WORKER, WORKER, TRIGGER_WORKER, LAUNCHER, "producer", "consumer", "administrator",
           "checkpointer", "postmaster")

TROUBLE = re.compile("ERROR:|PANIC:|WARNING:|terminated by signal")
EXPECTED = re.compile("signal 9|deadlock detected|canceling autovacuum task|could not serialize")

# Views that come and go.  They read what a new view finds whole.
PASSING = {"passing_accounts": "SELECT k % 3, sum(balance) FROM accounts GROUP BY 1",
           "passing_totals": "SELECT k, n + balance FROM totals JOIN accounts USING (k)"}


def choose_command(rng):
    """A statement, and whether it is one of ours"""
    view = rng.choice([*application.VIEWS, "feed"])
    passing = rng.choice([*PASSING])
    return rng.choice([
        (f"ALTER CONTINUOUS VIEW {view} PAUSE", True),
        ("; ".join(f"ALTER CONTINUOUS VIEW {name} RESUME" for name in application.VIEWS), True),
        ("ALTER CONTINUOUS VIEW feed RESUME", True),
        ("ALTER CONTINUOUS TRIGGER counting ON s PAUSE", True),
        *[("ALTER CONTINUOUS TRIGGER counting ON s RESUME", True)] * 2,
        (f"CREATE CONTINUOUS VIEW IF NOT EXISTS {passing} AS {PASSING[passing]}", True),
        (f"DROP CONTINUOUS VIEW IF EXISTS {passing}", True),
        ("DROP CONTINUOUS VIEW IF EXISTS passing_window; CREATE CONTINUOUS VIEW passing_window"
         " WITH (start = 'now') AS SELECT k, max(v) FROM s [ROWS 50] GROUP BY k", True),
        (f"ALTER TABLE accounts DROP note, ADD note text DEFAULT '{view}'", False),
        ("ALTER TABLE s RENAME v TO w; ALTER TABLE s RENAME w TO v", False),
        (f"VACUUM FULL {view}", False),
        ("CLUSTER accounts USING accounts_pkey", False),
        ("REINDEX TABLE feed", False),
        ("VACUUM", False),
        ("CHECKPOINT", False)])


class Turmoil:
    def __init__(self, cluster, database, seed, load=application.Load):
        self.cluster, self.database, self.load = cluster, database, load
        self.rng = random.Random(seed)
        self.kills, self.commands = Counter(), Counter()

    def administer(self, db, rng):
        statement, ours = choose_command(rng)
        if ours:
            cql(db, statement)
        else:
            db.execute(statement)
        self.commands[statement.split()[0]] += 1

    def kill(self, victim):
        """kill -9, after which the server ends every session and recovers."""
        with reconnect(self.cluster, self.database) as db:
            witness = db.info.backend_pid
            if victim == "postmaster":
                kill_postmaster(self.cluster)
            else:
                found = rows(db, "SELECT pid FROM pg_stat_activity"
                             " WHERE %s IN (backend_type, application_name)", (victim,))
                if not found:
                    return
                # The moment is to be unrelated to what the query above waited for.
                time.sleep(self.rng.random() / 50)
                with suppress(ProcessLookupError):
                    os.kill(self.rng.choice(found)[0], signal.SIGKILL)
                # A process that had finished anyway brings no reset about.
                with suppress(AssertionError):
                    wait_until(lambda: has_exited(witness), timeout=5)
                if not has_exited(witness):
                    return
        self.kills[victim] += 1

    def run(self, kills):
        """Kill so many times, check every answer, and return a connection."""
        target = sum(self.kills.values()) + kills
        with self.load(self.cluster, self.database, self.rng.random(),
                       administrator=self.administer) as load:
            while sum(self.kills.values()) < target:
                load.wait_for_commits(self.rng.randrange(1, 40))
                self.kill(self.rng.choice(VICTIMS))

        db = reconnect(self.cluster, self.database)
        assert rows(db, """SELECT name::text, last_error FROM stream.views WHERE status = 'failed'
                           UNION ALL SELECT name, last_error FROM stream.triggers
                           WHERE status = 'failed'""") == []
        for view in *application.VIEWS, "feed":
            cql(db, f"ALTER CONTINUOUS VIEW {view} RESUME")
        cql(db, "ALTER CONTINUOUS TRIGGER counting ON s RESUME")
        application.assert_right(db)
        for name, query in PASSING.items():
            if value(db, "SELECT to_regclass(%s)", (name,)):
                assert sorted(rows(db, f"TABLE {name}")) == sorted(rows(db, query)), name
        assert value(db, "SELECT count(*) FROM sent WHERE id = ANY (%s)",
                     (load.acknowledged,)) == len(load.acknowledged)
        # A RESUME among the commands would hide a failure, which the log does not.
        assert [line for line in self.cluster.read_log().splitlines()
                if TROUBLE.search(line) and not EXPECTED.search(line)] == []
        return db

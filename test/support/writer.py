"""Random changes to the tables and streams of query_generator.py."""

import itertools
from contextlib import contextmanager
from random import Random

from psycopg import sql

from support import value
from support.model_workload import timestamp
from support.query_generator import STREAMS, TABLES, WORDS

ROUND_SECONDS = 100  # of event time
FEWEST_ROWS, MOST_ROWS = 8, 18

SETTINGS = "SET jit = off; SET deadlock_timeout = '20ms'; SET statement_timeout = '2min'"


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

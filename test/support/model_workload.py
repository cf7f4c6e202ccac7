"""Random events, transactions, windows and queries for the model to judge."""

import itertools
from datetime import datetime, timezone
from decimal import Decimal
from typing import NamedTuple

from support import model
from support.model_nesting import nested_query

COLUMNS = """id int, ts timestamptz NOT NULL, k text, g int, i int, b bigint, f float8,
             n numeric, t text, flag bool, pad text"""

FUNCTIONS = """
    CREATE FUNCTION halve(x int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT x / 2';
    CREATE FUNCTION label(x int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN RETURN CASE WHEN x < 0 THEN 'minus' WHEN x < 10 THEN 'small' ELSE 'large' END; END $$"""

# No answer here depends on the order in which the rows are read.
AGGREGATES = [
    "count(*)", "count(i)", "count(t)", "sum(i)", "avg(i)", "sum(b)", "avg(b)", "sum(f)", "avg(f)",
    "sum(n)", "avg(n)", "sum(i::smallint)", "sum(n * i) / nullif(sum(i), 0)",
    "min(i)", "max(i)", "min(b)", "min(f)", "max(f)", "min(t)", "max(t)", "max(ts)",
    "max(i) - min(i)", "trim_scale(max(n))", "sum(i * interval '1 s')",
    "variance(i)", "stddev(i)", "var_pop(b)", "variance(n)", "stddev_pop(n)",
    "bool_and(flag)", "bool_or(flag)", "bit_or(i)", "bit_and(b)",
    "count(*) FILTER (WHERE flag)", "sum(n) FILTER (WHERE i > 0)", "max(t) FILTER (WHERE g = 1)",
    "count(DISTINCT i)", "sum(DISTINCT i)", "count(DISTINCT t) FILTER (WHERE NOT flag)",
    "md5(string_agg(t, ',' ORDER BY ts, id))", "(array_agg(i ORDER BY id DESC))[1:3]",
    "percentile_disc(0.5) WITHIN GROUP (ORDER BY i)", "sum(halve(i))", "min(label(i))",
    "label(max(i))",
]
WIDE_AGGREGATES = ["sum(hashtext(pad))", "md5(max(pad))"]
PROJECTIONS = ["id", "ts", "k", "g", "i", "f", "n", "t", "flag", "i + g", "label(i)", "halve(i)"]
KEYS = [[], [], ["k"], ["g"], ["k", "g"], ["flag"], ["label(i)"], ["i % 3", "t"]]
CONDITIONS = ["i > 0", "flag", "k IS DISTINCT FROM 'a'", "halve(i) < 4 OR t IS NULL", "g = 1"]
HAVINGS = ["count(*) > 1", "sum(i) > 0", "max(f) > min(f)", "count(*) % 2 = 0"]
OUTPUTS = ["", "ISTREAM", "DSTREAM", "RSTREAM", "CHANGES"]


def timestamp(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc)


class Transaction(NamedTuple):
    statements: list  # of (rows, whether a savepoint undoes them)
    advance: int | None
    commits: bool

    @property
    def rows(self):
        return [row for rows, undone in self.statements if not undone for row in rows]

    @property
    def events(self):
        return [model.Event(int(ts.timestamp()), id, key) for id, ts, key, *_ in self.rows]


class Query(NamedTuple):
    targets: str
    clauses: str
    source: str = "{}"  # the FROM clause, with {} for the stream and its window


class Workload:
    """With wide=True: many long rows and large windows, to fill the synopses' pages."""

    def __init__(self, random, wide=False):
        self.random = random
        self.wide = wide
        self.ids = itertools.count(1)
        self.lateness = random.choice([0, 0, 2, 7])
        # Times just before 1970 and 2000 cross the zeros of Unix and of PostgreSQL.
        self.time = random.choice([0, 946_684_800, 1_700_000_000]) - random.randrange(60)

    def row(self):
        random = self.random
        delay = random.choice([0, 0, 0, 0, 1, 3, 10, 30] + [90] * (random.random() < 0.2))
        special = random.choice(["NaN", "Infinity", "-Infinity"] + [None] * 200)
        values = [
            random.choice(["a", "a", "b", "c", "a longer key than fits in a word"]),
            random.randrange(3),
            random.randint(-9, 20),
            random.choice([random.randint(-5, 5), random.randint(-2**63, 2**63 - 1)]),
            float(special or random.randint(-400, 400) / 8),
            Decimal(special or Decimal(random.randint(-999, 999)).scaleb(-random.randrange(4))),
            random.choice(["", "x", "xy", "Z", "é", "word " * 9]),
            random.random() < 0.7,
            random.randbytes(random.choice([5, 100, 400] * 20 + [2500, 9000]) * self.wide).hex(),
        ]
        return (next(self.ids), timestamp(self.time - random.randint(0, delay)),
                *(None if random.random() < 0.1 else item for item in values))

    def rows(self):
        result = []
        for _ in range(self.random.choice([1, 20, 50] if self.wide else [1, 1, 2, 3, 8])):
            if not self.wide or self.random.random() < 0.1:
                self.time += self.random.choice([0, 0, 1, 1, 2])
            result.append(self.row())
        return result

    def transaction(self):
        random = self.random
        if random.random() < 0.06:
            self.time += random.randrange(40)
        statements = [(self.rows(), random.random() < 0.08)
                      for _ in range(random.choice([0, 1, 1, 1, 1, 1, 1, 2, 3]))]
        advances = not statements or random.random() < 0.05
        advance = self.time + random.randint(-8, 5) if advances else None
        return Transaction(statements, advance, random.random() < 0.9)

    def windows(self):
        """One window of each kind."""
        random = self.random
        scale = 15 if self.wide else 1
        size = random.randint(2, 12) * (3 if self.wide else 1)
        count = random.randint(2, 12) * scale
        step = random.randint(2, 6)

        def closing():
            return random.choice([{}, {"grace": 0}, {"grace": 3}, {"grace": 11}, {"final": True}])

        return [
            model.NoWindow(),
            model.Window(random.choice(["[UNBOUNDED]", "[RANGE UNBOUNDED]", "[ROWS UNBOUNDED]"])),
            model.Now(),
            model.Range(random.choice([1, size, 3 * size])),
            model.RangeSlide(size, random.randint(max(1, size // 8), size)),
            model.RangeSlide(size, size + step),
            model.Rows(random.choice([1, count, 3 * count])),
            model.RowsSlide(count, random.randint(1, count)),
            model.RowsSlide(count, count + step),
            model.PartitionRows("k", random.randint(1, 4) * scale),
            model.Hop(size, **closing()),
            model.Hop(step * random.randint(1, 4), step, **closing()),
            model.Hop(step * random.randint(1, 3) + random.randrange(1, step), step, **closing()),
            model.Hop(size, size + step, **closing()),
        ]

    def query(self, window, output):
        random = self.random
        bounds = []
        if isinstance(window, model.Hop):
            bounds = random.choice([["window_start"], ["window_end"],
                                    ["window_start", "window_end"]])
        clauses = [f"WHERE {random.choice(CONDITIONS)}"] if random.random() < 0.4 else []
        if random.random() < 0.25 and not (self.wide and output == "RSTREAM"):
            targets = bounds + random.sample(PROJECTIONS, random.randint(1, 3))
            targets += ["md5(pad)"] * self.wide
        else:
            keys = bounds + random.choice(KEYS)
            targets = [key for key in keys if random.random() < 0.85]
            targets += random.sample(AGGREGATES, random.choice([1, 1, 2, 4, 8]))
            targets += random.sample(WIDE_AGGREGATES, self.wide)
            if keys:
                clauses.append("GROUP BY " + ", ".join(keys))
            if random.random() < 0.25:
                clauses.append(f"HAVING {random.choice(HAVINGS)}")
        return Query(", ".join(f"{target} AS c{n}" for n, target in enumerate(targets)),
                     " ".join(clauses))

    def nested_query(self, window):
        closes = isinstance(window, model.Hop)
        bound = self.random.choice(["window_start", "window_end"]) if closes else "to_timestamp(0)"
        looks_up = closes or isinstance(window, (model.NoWindow, model.Now))
        return Query("w AS c0, g AS c1, k AS c2, i AS c3", "",
                     f"({nested_query(self.random, bound, looks_up)}) result")

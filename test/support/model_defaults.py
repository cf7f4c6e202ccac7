"""Random views that correct, each with its meaning in plain SQL over every event.

Every query begins with the columns id, ts, k and v, so that one can be put around another.  The
plain queries read tables that have the streams' names, in the schema plain.
"""

from typing import NamedTuple

from support.model_time_cases import seconds, sessions_of

COLUMNS = "id bigint, ts timestamptz, k int, v int"
STREAMS = "a", "b", "quiet", "empty"
DERIVED = {"passed": "SELECT * FROM {schema}a WHERE v IS DISTINCT FROM 3",
           "merged": "SELECT * FROM {schema}a UNION ALL SELECT * FROM {schema}quiet"}
SOURCES = {"passed": ["a"], "merged": ["a", "quiet"]}

AGGREGATES = ["count(*)", "count(v)", "sum(v)", "min(v)", "max(v)", "avg(v)", "bit_or(v)",
              "var_pop(v)", "count(*) FILTER (WHERE v > 2)", "max(id)", "sum(v::float8 / 4)"]
KEEP_INPUTS = ["count(DISTINCT v)", "percentile_disc(0.5) WITHIN GROUP (ORDER BY v)",
               "hashtext(string_agg(id::text, ',' ORDER BY ts, id))"]


class Query(NamedTuple):
    continuous: str
    plain: str

    @property
    def divides(self):
        return "60 / " in self.continuous


def around(template, *inputs, plain=None):
    return Query(template.format(*(each.continuous for each in inputs)),
                 (plain or template).format(*(each.plain for each in inputs)))


def nested(query):
    return around("({})", query)


def relation(name):
    return Query(name, f"plain.{name}")


def clock(*streams):
    """That of a view on these streams, to within the time that a test takes."""
    newest = (f"(SELECT max(ts) FROM plain.{source})"
              for name in streams for source in SOURCES.get(name, [name]))
    return f"least(greatest({', '.join(newest)}), now())"


def small(expression):
    return f"(({expression})::numeric % 11)::int"


class Generator:
    """spans are the sizes that a RANGE window may have, in seconds."""

    def __init__(self, random, spans):
        self.random = random
        self.spans = spans
        self.views = []

    def stream(self):
        return self.random.choice(["a", "a", "a", "b", "b", "passed", "merged", "quiet"])

    def source(self, name=None):
        source = relation(name or self.stream())
        if self.random.random() < 0.2:
            return around("(SELECT * FROM {} s WHERE id % 5 <> 0)", source)
        return source

    def totals(self, bound, key="k"):
        first, *more = self.random.sample(AGGREGATES + KEEP_INPUTS * self.random.randrange(2), 3)
        return (f"count(*) AS id, {bound} AS ts, {key} AS k, {small(first)} AS v, "
                + ", ".join(f"{call} AS more{n}" for n, call in enumerate(more)))

    def hopping(self, name, size, hop, offset=0):
        shape = f"TUMBLE {size} SECONDS" if size == hop else f"HOP '{size} s' EVERY '{hop} s'"
        return Query(f"{name} [{shape}{f' OFFSET {offset} SECONDS' * bool(offset)}]", f"""(
            SELECT s.*, window_start, window_start + {seconds(size)} AS window_end
            FROM plain.{name} s, generate_series(0, {size // hop}) back, LATERAL (
                SELECT date_bin('{hop} s', ts, to_timestamp({offset})) - back * {seconds(hop)}
                ) w (window_start)
            WHERE ts < window_start + {seconds(size)})""")

    def sizes(self):
        hop = self.random.choice([7, 30, 60, 3600])
        return self.random.choice([hop, hop, 3 * hop, 2 * hop + 3, hop - 2]), hop

    def over_windows(self, window):
        bound = self.random.choice(["window_start", "window_end"])
        return around(self.random.choice([
            f"SELECT {self.totals(bound)} FROM {{}} s GROUP BY 2, 3",
            f"SELECT {self.totals(bound)} FROM {{}} s WHERE v <> 1 GROUP BY 2, 3"
            " HAVING count(*) > 1",
            f"SELECT {self.totals(bound, '0')} FROM {{}} s GROUP BY 2",
            f"SELECT id, {bound} AS ts, k, v FROM {{}} s",
            f"""SELECT * FROM (SELECT id, {bound} AS ts, k, v, rank() OVER (PARTITION BY {bound}
                               ORDER BY v) FROM {{}} s) r WHERE rank <= 2"""]), window)

    def windows(self):
        return self.over_windows(self.hopping(self.stream(), *self.sizes(),
                                              self.random.choice([0, 0, 4])))

    def days(self):
        unit, name = self.random.choice(["day", "week", "month"]), self.stream()
        targets = self.totals("window_start")
        return around(f"SELECT {targets} FROM {{}} s GROUP BY 2, 3", Query(
            f"{name} [TUMBLE 1 {unit} AT TIME ZONE 'Europe/London']",
            f"""(SELECT *, date_trunc('{unit}', ts, 'Europe/London') AS window_start
                 FROM plain.{name})"""))

    def sessions(self):
        gap, name = self.random.choice([4, 15, 40, 600]), self.stream()
        clause, key = self.random.choice([("PARTITION BY k", "k"), ("PARTITION BY k", "k"),
                                          ("", "1")])
        return self.over_windows(Query(f"{name} [SESSION GAP {gap} SECONDS {clause}]",
                                       sessions_of(gap, key, source=f"plain.{name}")))

    def joined_windows(self):
        sizes = self.sizes()
        kind = self.random.choice(["INNER", "LEFT", "RIGHT", "FULL"])
        sides = [self.hopping(name, *sizes) for name in (self.stream(), "b")]
        if self.random.random() < 0.5:
            sides = [around("""(SELECT count(*) AS id, window_start, k, max(v) AS v FROM {} s
                                GROUP BY 2, 3)""", side) for side in sides]
        return around(f"""SELECT l.id, window_start AS ts, k, v, r.id AS other
                          FROM {{}} l {kind} JOIN {{}} r USING (window_start, k, v)""", *sides)

    def near(self):
        before, after = self.random.randint(0, 15), self.random.randint(1, 15)
        return "l.k = r.k AND " + self.random.choice([
            f"r.ts BETWEEN l.ts - {seconds(before)} AND l.ts + {seconds(after)}",
            f"r.ts > l.ts AND r.ts <= l.ts + {seconds(after)}",
            f"l.ts >= r.ts + interval '1 s' AND l.ts - {seconds(after + 3)} < r.ts"
        ]) + self.random.choice(["", " AND l.v <> r.v"])

    def bounded_join(self, left=None):
        sides = left or self.source(), self.source()
        kind = self.random.choice(["INNER", "LEFT", "RIGHT", "FULL", "EXISTS", "NOT EXISTS"])
        if "EXISTS" in kind:
            return around(f"""SELECT id, ts, k, v FROM {{}} l
                              WHERE {kind} (SELECT FROM {{}} r WHERE {self.near()})""", *sides)
        return around(f"""
            SELECT coalesce(l.id, 0) * 10000 + coalesce(r.id, 0) AS id, l.ts, l.k,
                   coalesce(l.v - r.v, l.v, r.v) AS v
            FROM {{}} l {kind} JOIN {{}} r ON {self.near()}""", *sides)

    def asof(self, left=None):
        """Only events have an order of arrival, so a computed right side is of b, with no ties."""
        random = self.random
        computed = random.random() < 0.25
        right = nested(self.over(relation("b"), True)) if computed else self.source()
        kind = random.choice(["", "LEFT"])
        condition = (random.choice(["l.k = r.k AND "] * 3 + [""] * (not computed))
                     + random.choice(["r.ts <= l.ts", "r.ts < l.ts"])
                     + random.choice(["", "", " AND r.ts > l.ts - interval '25 s'",
                                      " AND r.v > 1"]))
        targets = f"l.id, l.ts, l.k, {small('coalesce(r.id, 0) + coalesce(r.v, l.v)')} AS v"
        return around(f"SELECT {targets} FROM {{}} l ASOF {kind} JOIN {{}} r ON {condition}",
                      left or self.source(), right,
                      plain=f"""SELECT DISTINCT ON (l.id) {targets}
                                FROM {{}} l {kind} JOIN {{}} r ON {condition}
                                ORDER BY l.id, r.ts DESC, r.id DESC""")

    def over(self, source=None, keeps_time=False):
        """An ASOF JOIN can read only an OVER that keeps time, by not looking ahead."""
        random = self.random
        count, span = random.randint(1, 6), seconds(random.choice([3, 20, 90, 7200]))
        frame = random.choice([
            "", "", f"ROWS {count} PRECEDING", "ROWS UNBOUNDED PRECEDING",
            f"ROWS BETWEEN {count + 2} PRECEDING AND 2 PRECEDING",
            "ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING",
            f"RANGE {span} PRECEDING", f"RANGE {span} PRECEDING", "RANGE UNBOUNDED PRECEDING",
            "RANGE CURRENT ROW", f"RANGE BETWEEN {span} PRECEDING AND {seconds(2)} PRECEDING",
            f"RANGE BETWEEN UNBOUNDED PRECEDING AND {span} PRECEDING"] + (not keeps_time) * [
            f"ROWS BETWEEN 1 PRECEDING AND {count} FOLLOWING",
            f"RANGE BETWEEN CURRENT ROW AND {span} FOLLOWING",
            f"GROUPS {count} PRECEDING EXCLUDE CURRENT ROW"])
        by_rows = not frame.startswith(("RANGE", "GROUPS"))
        calls = random.sample(AGGREGATES + 2 * by_rows * [
            "lag(v)", f"lag(id, {count}, -1)", "row_number()", "first_value(id)", "last_value(id)",
            *["lead(v)", f"lead(id, {count})"] * (not keeps_time)], random.randint(1, 3))
        calls += ["lag(v)"] * (calls == ["row_number()"] * len(calls))
        partition = random.choice(["PARTITION BY k"] * 3 + ["PARTITION BY id % 7", ""])
        template = f"""
            SELECT id, ts, k, {small(' + '.join(f'coalesce({call} OVER w, 5)' for call in calls))}
                   AS v
            FROM {{}} s WINDOW w AS ({partition} ORDER BY ts{{order}} {frame})"""
        untied = template.replace("{order}", ", id" * by_rows)
        by_arrival = source is None and frame and "FOLLOWING" not in frame
        return around(template.replace("{order}", "") if by_arrival else untied,
                      source or self.source(), plain=untied)

    def chain(self):
        query = self.source()
        for _ in range(self.random.choice([1, 1, 2])):
            query = nested(self.over(query, True) if self.random.random() < 0.5
                           else self.asof(query))
        return self.random.choice([self.over, self.asof, self.bounded_join])(query)

    def slide(self, name, now, by_filter):
        span = self.random.choice(self.spans)
        if by_filter:
            recent = f"(SELECT * FROM {{}} WHERE ts > {{}} - {seconds(span)})"
            return Query(recent.format(name, "stream.now()"), recent.format(f"plain.{name}", now))
        count = self.random.choice([1, 5, 40])
        entered = f"(SELECT * FROM plain.{name} WHERE ts <= {now})"
        partition = self.random.choice(["", "PARTITION BY k"])
        return self.random.choice(2 * [
            Query(f"{name} [RANGE {span} SECONDS]",
                  f"(SELECT * FROM {entered} e WHERE ts > {now} - {seconds(span)})")] + [
            Query(f"{name} [{partition} ROWS {count}]", f"""(
                SELECT * FROM (SELECT *, row_number() OVER ({partition} ORDER BY ts DESC, id DESC)
                               FROM {entered} e) r WHERE row_number <= {count})""")])

    def sliding(self):
        name = self.stream()
        window = self.slide(name, clock(name), self.random.random() < 0.25)
        return self.random.choice([
            around("SELECT id, ts, k, v FROM {} s", window),
            around(f"SELECT {self.totals('max(ts)')} FROM {{}} s GROUP BY 3", window),
            self.over(window)])

    def joined_sliding(self):
        """Where some streams have a window, only they move the clock; so both have, or neither."""
        names, by_filter = (self.stream(), self.stream()), self.random.random() < 0.25
        return around(f"""SELECT l.id, r.ts, k, v FROM {{}} l
                          {self.random.choice(['', 'LEFT', 'FULL'])} JOIN {{}} r USING (k, v)""",
                      *(self.slide(name, clock(*names), by_filter) for name in names))

    def beside_a_window(self):
        """Rows that need no event of the windowed stream, which is often the quiet one"""
        name = self.random.choice(["quiet", "quiet", self.stream()])
        others = self.random.choice([
            relation("a"), self.random.choice(self.views),
            around("(SELECT n AS id, to_timestamp(n) AS ts, n % 4 AS k, n % 7 AS v"
                   " FROM generate_series(1, 9) n)")])
        return around(self.random.choice([
            "SELECT l.id, l.ts, k, v, r.id AS other FROM {} l LEFT JOIN {} r USING (k, v)",
            """SELECT id, ts, k, v FROM {} l
               WHERE NOT EXISTS (SELECT FROM {} r WHERE r.k = l.k AND r.v = l.v)""",
            "SELECT id, ts, k, v FROM {} l UNION ALL SELECT id, ts, k, v FROM {} r"]),
            others, self.slide(name, clock(name), False))

    def beside_a_pattern(self):
        """The pattern is on a stream that stays empty, so the view never has a clock."""
        query = self.random.choice([self.windows, self.days, self.sessions, self.joined_windows,
                                    self.bounded_join])()
        return around("""SELECT id, ts, k, v FROM {} l UNION ALL
                         SELECT 0, ts, k, 0 FROM empty MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts
                             MEASURES x.ts AS ts PATTERN (x) DEFINE x AS true)""",
                      nested(query), plain="SELECT id, ts, k, v FROM {} l")

    def on_views(self):
        first, second = (self.random.choice(self.views) for _ in range(2))
        hour = "date_bin('1 hour', ts, 'epoch')"
        return self.random.choice([
            around("""SELECT sum(id)::bigint AS id, max(ts) AS ts, k, min(v) AS v FROM {} s
                      GROUP BY k""", first),
            around("SELECT id, ts, k, v FROM {} l EXCEPT ALL SELECT id, ts, k, v FROM {} r",
                   first, second),
            around("""SELECT count(*) AS id, window_start AS ts, k, max(v) AS v
                      FROM {} [TUMBLE 1 HOUR ON ts] GROUP BY 2, 3""", first,
                   plain=f"""SELECT count(*) AS id, {hour} AS ts, k, max(v) AS v FROM {{}} s
                             WHERE ts IS NOT NULL GROUP BY 2, 3""")])

    def alike(self):
        """Views that differ in a constant: some for the predicate index, some to share work."""
        size = self.random.choice([7, 60])
        for window, targets, keys in (
                (self.hopping("a", size, size), self.totals("window_start"), "2, 3"),
                (self.slide("a", clock("a"), False), self.totals("max(ts)"), "3")):
            for n in range(3):
                for clauses in (f"WHERE v = {n} GROUP BY {keys}",
                                f"GROUP BY {keys} HAVING count(*) > {n}"):
                    yield around(f"SELECT {targets} FROM {{}} s {clauses}", window)

    def topped(self, query):
        """Perhaps aggregate a query's rows, or have some of them fail."""
        chance, inner = self.random.random(), nested(query)
        of_windows = ("window_" in query.continuous
                      and not query.continuous.startswith("SELECT count(*)"))
        if chance < 0.15 and not of_windows:
            return around("""SELECT count(*) AS id, max(ts) AS ts, k, min(v) AS v, sum(id) AS ids,
                                    count(DISTINCT v) FROM {} t GROUP BY k""", inner)
        if chance < 0.35:
            template = self.random.choice(["SELECT id, ts, k, 60 / v AS v FROM {} t"] + [
                "SELECT count(*) AS id, min(ts) AS ts, k, sum(60 / v)::int AS v FROM {} t"
                " GROUP BY k"] * (not of_windows))
            return around(template, inner, plain=template.format(
                "(SELECT * FROM {} t WHERE v IS DISTINCT FROM 0 OFFSET 0)"))
        return query

    def families(self):
        return [self.windows, self.windows, self.days, self.sessions, self.sessions,
                self.joined_windows, self.bounded_join, self.bounded_join, self.asof, self.asof,
                self.over, self.over, self.over, self.chain, self.chain, self.chain, self.sliding,
                self.sliding, self.joined_sliding, self.beside_a_window, self.beside_a_pattern,
                self.on_views]

    def add_view(self, name, query):
        self.views.append(Query(name, f"({query.plain})"))

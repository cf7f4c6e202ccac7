"""Random SELECTs over tables, views and streams, each with a twin in plain SQL.

Every query has exactly one right answer, as a bag: whatever picks rows by their order sorts by all
that it returns, nothing can overflow or divide, and no number becomes text, where 1.0 and 1.00
would differ.  Columns are of two kinds, numbers of any type and text, and every relation has both.
"""

import itertools
import re
from typing import NamedTuple

NUMBER, TEXT = "number", "text"
WORDS = ["a", "b", "c", "", "ab"]

# A relation of degree d has up to about n ** d rows, if the tables have n.
MAX_DEGREE = 3

TABLES = ["a", "b", "keyed", "parted"]
PLAIN_VIEWS = ["filtered", "grouped", "joined"]
STREAMS = ["ordered", "shuffled"]
EVENT_COLUMNS = "ts timestamptz, id bigint, k int, g text, v int"

SCHEMA = f"""
    CREATE TABLE a (k int, g text, v numeric);
    CREATE TABLE b (unused text DEFAULT 'x', k bigint, g text, v int);
    CREATE TABLE keyed (id int PRIMARY KEY, k numeric, g text, v bigint);
    CREATE INDEX ON keyed (k);
    CREATE TABLE parted (k int, g text, v bigint) PARTITION BY RANGE (k);
    CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (2);
    CREATE TABLE parted_middle (v bigint, g text, k int);
    ALTER TABLE parted ATTACH PARTITION parted_middle FOR VALUES FROM (2) TO (4);
    CREATE TABLE parted_rest PARTITION OF parted DEFAULT;

    CREATE VIEW filtered AS SELECT k, g, v + 1 AS v FROM b WHERE v IS DISTINCT FROM 2;
    CREATE VIEW grouped AS SELECT k, max(g) AS g, count(*) AS v FROM parted GROUP BY k;
    CREATE VIEW joined AS SELECT a.k, keyed.g, a.v FROM a LEFT JOIN keyed ON keyed.id = a.k;

    CREATE STREAM ordered ({EVENT_COLUMNS}) WITH (event_time = ts);
    CREATE STREAM shuffled ({EVENT_COLUMNS}) WITH (event_time = ts, lateness = '1 day');
    CREATE TABLE ordered_copy ({EVENT_COLUMNS});
    CREATE TABLE shuffled_copy ({EVENT_COLUMNS});
    CREATE TABLE clock AS SELECT timestamptz 'epoch' AS ts;
"""

SOURCE_COLUMNS = {"k": NUMBER, "g": TEXT, "v": NUMBER}


def windows(stream):
    """Each way to read a stream, with the same rows from its copy once the clock has passed all."""
    copy, newest = f"{stream}_copy", "ORDER BY ts DESC, id DESC"
    yield f"{stream} [UNBOUNDED]", copy
    for size in (3, 10):
        yield f"{stream} [ROWS {size}]", f"(SELECT * FROM {copy} {newest} LIMIT {size})"
    for size in (80, 200):
        yield (f"{stream} [RANGE {size} SECONDS]",
               f"(SELECT * FROM {copy} WHERE ts > (TABLE clock) - interval '{size} s')")
    for keys, size in (("k", 2), ("k, g", 1)):
        yield (f"{stream} [PARTITION BY {keys} ROWS {size}]",
               f"(SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY {keys} {newest}) AS age"
               f" FROM {copy}) aged WHERE age <= {size})")


WINDOWS = dict(pair for stream in STREAMS for pair in windows(stream))
PLAIN_READINGS = {**WINDOWS, **{stream: f"{stream}_copy" for stream in STREAMS}}
READING = re.compile(r"\{(.*?)\}")


class Relation(NamedTuple):
    """A query, or what FROM can name.  Readings of streams are in braces in the text."""
    text: str
    columns: dict  # the kind of each, by its name
    degree: int = 1

    @property
    def continuous(self):
        return READING.sub(lambda match: match[1], self.text)

    @property
    def plain(self):
        return READING.sub(lambda match: PLAIN_READINGS[match[1]], self.text)


def named(kinds):
    return {f"c{i}": kind for i, kind in enumerate(kinds)}


def listed(items):
    return ", ".join(items)


def targets(expressions):
    return listed(f"{expression} AS c{i}" for i, expression in enumerate(expressions))


class QueryGenerator:
    """A scope is a Relation whose text is a FROM clause, and whose columns are qualified."""

    def __init__(self, random):
        self.random = random
        self.views = []
        self.sources = []
        self.aliases = itertools.count()

    def add_view(self, name, query):
        """Let later queries read a continuous view."""
        self.views.append(query._replace(text=name))

    def query(self):
        windowed = [f"{{{reading}}}" for reading in WINDOWS]
        stored = TABLES * 3 + PLAIN_VIEWS
        # A stream with no window looks tables up, which gives no answer to compare with.
        unwindowed = [f"{{{stream}}}" for stream in STREAMS]
        names = self.pick(stored, stored, stored, stored + windowed, stored + windowed,
                          windowed + unwindowed * 4)
        self.sources = [Relation(name, SOURCE_COLUMNS) for name in names]
        if unwindowed[0] not in names:
            self.sources += self.random.sample(self.views, min(len(self.views), 4))
        self.aliases = itertools.count()
        return self.select(self.pick(1, 1, 2, 2, 3), MAX_DEGREE)

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def alias(self):
        return f"t{next(self.aliases)}"

    # Expressions

    def kind(self):
        return self.pick(NUMBER, NUMBER, TEXT)

    def column(self, scope, kind):
        return self.pick(*(name for name in scope.columns if scope.columns[name] == kind))

    def some_columns(self, scope, most):
        return self.random.sample(list(scope.columns),
                                  self.random.randint(1, min(most, len(scope.columns))))

    def constant(self, kind):
        return str(self.random.randint(1, 4)) if kind == NUMBER else f"'{self.pick(*WORDS)}'"

    def expression(self, scope, kind):
        x, y = self.column(scope, kind), self.column(scope, kind)
        if self.chance(0.75):
            return x
        either = [f"coalesce({x}, {self.constant(kind)})", f"nullif({x}, {self.constant(kind)})",
                  f"greatest({x}, {y})", f"CASE WHEN {self.comparison(scope)} THEN {x} END"]
        if kind == TEXT:
            return self.pick(*either, f"left({x}, 1)", f"({x} || {y})")
        return self.pick(*either, f"({x} + 1)", f"({x} % 3)", f"abs({x} - {y})",
                         f"length({self.column(scope, TEXT)})")

    def comparison(self, scope):
        kind = self.kind()
        x, constant = self.column(scope, kind), self.constant(kind)
        return self.pick(f"{x} {self.pick('<>', '<=', '>=')} {constant}", f"{x} IS NOT NULL",
                         f"{x} IS DISTINCT FROM {constant}", f"({x} IS NULL OR {x} > {constant})",
                         f"{x} NOT IN ({constant}, {self.constant(kind)})")

    def link(self, left, right, operator="="):
        kind = self.kind()
        return f"{self.expression(left, kind)} {operator} {self.expression(right, kind)}"

    def inequality(self, left, right):
        return self.link(left, right, self.pick("<", "<=", ">=", "<>", "IS NOT DISTINCT FROM"))

    def order(self, expressions):
        return listed(expression + self.pick("", "", " DESC", " NULLS FIRST", " DESC NULLS LAST")
                      for expression in self.random.sample(expressions, len(expressions)))

    def aggregate(self, scope, kind):
        x, other = self.expression(scope, kind), self.column(scope, self.kind())
        calls = [f"min({x})", f"max({x})"] * 2 + [
            f"percentile_disc(0.5) WITHIN GROUP (ORDER BY {x})",
            f"array_agg({x} ORDER BY {self.order([other, x])})"]
        if kind == TEXT:
            calls += [f"string_agg({x}, '-' ORDER BY {self.order([other, x])})",
                      f"string_agg(DISTINCT {x}, '-' ORDER BY {x})"]
        else:
            calls += ["count(*)", f"sum({x})"] * 3 + [
                f"count({other})", f"count(DISTINCT {other})", f"sum(DISTINCT {x})", f"avg({x})"]
        call = self.pick(*calls)
        if self.chance(0.2):
            call += f" FILTER (WHERE {self.comparison(scope)})"
        if call.startswith("array_agg"):
            return f"({call})[1]"
        return f"round({call}, 2)" if call.startswith("avg") else call

    # Subqueries in expressions

    def inner_rows(self, outer, depth, correlated):
        """The scope of a subquery, and its FROM and WHERE."""
        inner = self.scope(depth - 1, max(1, MAX_DEGREE - outer.degree))
        conditions = [self.condition(inner, depth - 1)] if self.chance(0.4) else []
        if correlated:
            conditions += self.pick([self.link(inner, outer)], [self.link(inner, outer)],
                                    [self.link(inner, outer), self.inequality(inner, outer)],
                                    [self.inequality(inner, outer)])
        return inner, f"FROM {inner.text}{self.where(conditions)}"

    def scalar(self, outer, kind, depth, correlated):
        inner, clauses = self.inner_rows(outer, depth, correlated)
        if self.chance(0.7):
            return f"(SELECT {self.aggregate(inner, kind)} {clauses})"
        x, first = self.expression(inner, kind), self.column(inner, self.kind())
        return f"(SELECT {x} {clauses} ORDER BY {self.order([first, x])} LIMIT 1)"

    def subquery_test(self, outer, depth):
        kind = self.kind()
        x = self.expression(outer, kind)
        form = self.pick("EXISTS", "EXISTS", "NOT EXISTS", "NOT EXISTS", "IN", "IN", "NOT IN",
                         "NOT IN", "> ANY", ">= ALL", "<> ALL", "row", "scalar", "scalar")
        if form == "scalar":
            scalar = self.scalar(outer, kind, depth, self.chance(0.6))
            return f"{x} {self.pick('<=', '>=', '<>')} {scalar}"
        inner, clauses = self.inner_rows(
            outer, depth, self.chance(0.9 if "EXISTS" in form else 0.5 if "ALL" in form else 0.35))
        if "EXISTS" in form:
            return f"{form} (SELECT 1 {clauses})"
        y = self.expression(inner, kind)
        if form == "row":
            return (f"({x}, {self.column(outer, TEXT)}) {self.pick('IN', 'NOT IN')}"
                    f" (SELECT {y}, {self.column(inner, TEXT)} {clauses})")
        # One NULL empties the result of NOT IN and ALL, so most of them get none.
        if ("NOT" in form or "ALL" in form) and self.chance(0.6):
            y = f"coalesce({y}, {self.constant(kind)})"
        return f"{x} {form} (SELECT {y} {clauses})"

    def condition(self, scope, depth):
        if depth <= 0 or self.chance(0.25):
            return self.comparison(scope)
        test = self.subquery_test(scope, depth)
        return self.pick(test, test, test, test, f"({test} OR {self.comparison(scope)})",
                         f"({test}) IS NOT TRUE")

    def where(self, conditions):
        return f" WHERE {' AND '.join(conditions)}" if conditions else ""

    def outputs(self, scope, kinds, depth):
        """Different expressions: PostgreSQL before 18 confuses equal ones in grouping sets."""
        chosen = []
        while len(chosen) < len(kinds):
            kind = kinds[len(chosen)]
            if depth <= 0 or self.chance(0.88):
                output = self.expression(scope, kind)
            elif kind == TEXT or self.chance(0.5):
                output = self.scalar(scope, kind, depth, self.chance(0.75))
            else:
                output = f"({self.subquery_test(scope, depth)})::int"
            if output not in chosen:
                chosen.append(output)
        return chosen

    # FROM

    def aliased(self, relation, form="{}"):
        alias = self.alias()
        return Relation(f"{form.format(relation.text)} AS {alias}",
                        {f"{alias}.{name}": kind for name, kind in relation.columns.items()},
                        relation.degree)

    def item(self, depth, degree):
        if depth > 1 and self.chance(0.6):
            return self.aliased(self.select(depth - 1, degree), "({})")
        return self.aliased(self.pick(*(s for s in self.sources if s.degree <= degree)))

    def values(self):
        alias = self.alias()
        rows = [f"({self.pick(self.constant(NUMBER), 'NULL::int')}, {self.constant(TEXT)})"
                for _ in range(3)]
        return Relation(f"(VALUES (1, 'a'), {listed(rows)}) AS {alias} (k, g)",
                        {f"{alias}.k": NUMBER, f"{alias}.g": TEXT})

    def join(self, left, right):
        how = self.pick("JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
        columns = {**left.columns, **right.columns}
        both = Relation("", columns, left.degree + right.degree)
        pairs = [(x, y) for x in left.columns for y in right.columns
                 if x.split(".")[1] == y.split(".")[1] and columns[x] == columns[y]]
        if pairs and not any("JOIN" in side.text for side in (left, right)) and self.chance(0.3):
            x, y = self.pick(*pairs)
            alias, name = self.alias(), x.split(".")[1]
            columns[f"{alias}.{name}"] = columns.pop(x)
            del columns[y]
            return both._replace(text=f"{left.text} {how} {right.text} USING ({name}) AS {alias}")

        equal = self.link(left, right)
        conditions = [equal] * 4 + [
            f"{equal} AND {self.link(left, right)}", f"{equal} AND {self.comparison(both)}",
            f"{equal} AND {self.inequality(left, right)}"]
        if how != "FULL JOIN":  # which PostgreSQL cannot run without an equality
            conditions += [self.inequality(left, right), f"({equal} OR {self.link(left, right)})"]
        return both._replace(text=f"{left.text} {how} {right.text} ON {self.pick(*conditions)}")

    def lateral(self, left, depth):
        x, y = self.expression(left, NUMBER), self.expression(left, NUMBER)
        kinds = [NUMBER]
        if self.chance(0.6):
            body = self.pick(f"unnest(ARRAY[{x}, {y}])", f"generate_series(1, {x} % 3)",
                             f"(VALUES ({x}), ({y} + 1))")
        else:
            inner, clauses = self.inner_rows(left, depth, correlated=True)
            kinds = [NUMBER, TEXT]
            if self.chance(0.5):
                body = f"(SELECT {listed(self.aggregate(inner, k) for k in kinds)} {clauses})"
            else:
                outputs = self.outputs(inner, kinds, 0)
                body = f"(SELECT {listed(outputs)} {clauses} ORDER BY {self.order(outputs)}" \
                       f" LIMIT {self.pick(1, 2)})"
        right = self.aliased(Relation(body, named(kinds)))
        item = f"LATERAL {right.text} ({listed(named(kinds))})"
        text = self.pick(f"CROSS JOIN {item}", f"LEFT JOIN {item} ON true")
        return Relation(f"{left.text} {text}", {**left.columns, **right.columns}, left.degree)

    def scope(self, depth, degree, first=None):
        scope = self.aliased(first) if first else self.item(depth, degree)
        while scope.degree < degree and self.chance(0.45 if depth > 0 else 0.15):
            room = degree - scope.degree
            right = self.values() if self.chance(0.08) else self.item(depth, room)
            if right.degree < room and self.chance(0.15):
                right = self.join(right, self.item(depth - 1, room - right.degree))
                right = right._replace(text=f"({right.text})")
            scope = self.join(scope, right)
        return self.lateral(scope, depth) if depth > 0 and self.chance(0.12) else scope

    def rows(self, depth, degree, first=None):
        """A scope, and its FROM and WHERE."""
        scope = self.scope(depth, degree, first)
        text, conditions = scope.text, []
        if scope.degree < degree and self.chance(0.12):
            other = self.item(depth, degree - scope.degree)
            text, conditions = f"{text}, {other.text}", [self.link(scope, other)]
            scope = Relation(text, {**scope.columns, **other.columns}, scope.degree + other.degree)
        if self.chance(0.45):
            conditions.append(self.condition(scope, depth))
        return scope, f"FROM {text}{self.where(conditions)}"

    # Queries.  Their columns are c0, c1 and so on, of the given kinds.

    def select(self, depth, degree, kinds=None):
        shapes = {self.projection: 24, self.grouping: 20, self.grouping_sets: 7, self.distinct: 5,
                  self.distinct_on: 5, self.set_operation: 14, self.limit: 6, self.top_rows: 8,
                  self.with_query: 6, self.windowed: 2, self.recursive: 2}
        shape, = self.random.choices(list(shapes), shapes.values())
        extra = [] if shape == self.set_operation else self.pick([], [NUMBER], [NUMBER, TEXT])
        return shape(depth, degree, kinds or [NUMBER, TEXT, *extra])

    def projection(self, depth, degree, kinds, first=None):
        scope, clauses = self.rows(depth, degree, first)
        outputs = self.outputs(scope, kinds, depth)
        if self.chance(0.05):
            outputs[0] = f"unnest(ARRAY[{outputs[0]}, {self.column(scope, NUMBER)}])"
        return Relation(f"SELECT {targets(outputs)} {clauses}", named(kinds), scope.degree)

    def distinct(self, depth, degree, kinds):
        query = self.projection(depth, degree, kinds)
        return query._replace(text=query.text.replace("SELECT", "SELECT DISTINCT", 1))

    def distinct_on(self, depth, degree, kinds):
        scope, clauses = self.rows(depth, degree)
        outputs, keys = self.outputs(scope, kinds, 0), self.some_columns(scope, 2)
        order = listed(keys + [self.order([output]) for output in outputs if output not in keys])
        return Relation(f"SELECT DISTINCT ON ({listed(keys)}) {targets(outputs)} {clauses}"
                        f" ORDER BY {order}", named(kinds))

    def group_outputs(self, scope, kinds, keys):
        unused, chosen = dict(keys), []
        while len(chosen) < len(kinds):
            kind = kinds[len(chosen)]
            key = next((key for key in unused if unused[key] == kind), None)
            if key and self.chance(0.75):
                chosen.append(key)
                del unused[key]
            elif (call := self.aggregate(scope, kind)) not in chosen:
                chosen.append(call)
        return chosen

    def having(self, scope, keys, depth):
        if self.chance(0.7):
            return ""
        bound = self.constant(NUMBER)
        if depth > 0 and self.chance(0.6):
            # A subquery can name only keys that are plain columns, and not those that USING merged.
            correlated = (len(keys) == 2 and set(keys) <= set(scope.columns)
                          and "USING" not in scope.text)
            bound = self.scalar(scope._replace(columns=keys), NUMBER, depth, correlated)
        return f" HAVING {self.aggregate(scope, NUMBER)} {self.pick('>=', '<=', '<>')} {bound}"

    def grouping(self, depth, degree, kinds, first=None):
        scope, clauses = self.rows(depth, degree, first)
        key_kinds = self.pick([], [NUMBER], [NUMBER], [TEXT], [NUMBER, TEXT], [NUMBER, TEXT])
        keys = {self.expression(scope, kind): kind for kind in key_kinds}
        group_by = f" GROUP BY {listed(keys)}" if keys else ""
        return Relation(f"SELECT {targets(self.group_outputs(scope, kinds, keys))} {clauses}"
                        f"{group_by}{self.having(scope, keys, depth)}", named(kinds))

    def grouping_sets(self, depth, degree, kinds):
        scope, clauses = self.rows(depth, degree)
        x, y = self.column(scope, NUMBER), self.column(scope, TEXT)
        outputs = self.group_outputs(scope, kinds, {x: NUMBER, y: TEXT})
        if self.chance(0.6):
            last_number = max(i for i, kind in enumerate(kinds) if kind == NUMBER)
            outputs[last_number] = self.pick(f"GROUPING({x}, {y})", f"GROUPING({y})")
        sets = self.pick(f"ROLLUP ({x}, {y})", f"CUBE ({x}, {y})", f"{y}, ROLLUP ({x})",
                         f"GROUPING SETS ({x}, {y})", f"GROUPING SETS (({x}, {y}), {y}, {y}, ())")
        return Relation(f"SELECT {targets(outputs)} {clauses} GROUP BY {sets}"
                        f"{self.having(scope, {}, depth)}", named(kinds))

    def set_operation(self, depth, degree, kinds):
        operator = self.pick("UNION", "INTERSECT", "EXCEPT") + self.pick("", " ALL")
        # Plain rows are the likeliest to have some in common.
        shape = self.select if self.chance(0.5 if depth > 1 else 0.15) else self.projection
        left, right = shape(depth - 1, degree, kinds), shape(depth - 1, degree, kinds)
        return Relation(f"({left.text}) {operator} ({right.text})", named(kinds),
                        max(left.degree, right.degree))

    def limit(self, depth, degree, kinds):
        query = self.pick(self.projection, self.grouping, self.set_operation)(depth, degree, kinds)
        size, everything = self.random.randint(1, 6), self.order(list(query.columns))
        clause = self.pick(f"{everything} LIMIT {size}", f"{everything} LIMIT {size}",
                           f"{everything} LIMIT {size} OFFSET 1",
                           f"{self.order(['c0'])} FETCH FIRST {size} ROWS WITH TIES")
        return query._replace(text=f"{query.text} ORDER BY {clause}")

    def top_rows(self, depth, degree, kinds):
        scope, clauses = self.rows(depth, degree)
        outputs = self.outputs(scope, kinds, 0)
        function = self.pick("row_number", "rank", "dense_rank")
        order = self.order(outputs if function == "row_number" else self.some_columns(scope, 2))
        keys = f"PARTITION BY {listed(self.some_columns(scope, 2))} " if self.chance(0.8) else ""
        shown = list(named(kinds))
        if self.chance(0.5):
            shown[0] = "place"
        return Relation(
            f"SELECT {targets(shown)} FROM (SELECT {targets(outputs)}, {function}() OVER"
            f" ({keys}ORDER BY {order}) AS place {clauses}) AS {self.alias()}"
            f" WHERE place {self.pick('= 1', '<= 2', '< 4')}", named(kinds), scope.degree)

    def with_query(self, depth, degree, kinds):
        query = self.select(depth - 1, max(1, degree - 1))
        source, outside = query._replace(text=self.alias()), self.sources
        self.sources = outside + [source] * (len(outside) // 2)
        body = self.pick(self.projection, self.grouping)(depth - 1, degree, kinds, source)
        self.sources = outside
        mode = self.pick("", "", "MATERIALIZED ", "NOT MATERIALIZED ")
        return body._replace(text=f"WITH {source.text} AS {mode}({query.text}) {body.text}")

    def windowed(self, depth, degree, kinds):
        scope, clauses = self.rows(depth, degree)
        outputs = self.outputs(scope, kinds, 0)
        call = self.pick(f"sum({outputs[0]})", "count(*)", "rank()")
        outputs[0] = (f"{call} OVER (PARTITION BY {self.column(scope, self.kind())}"
                      f" ORDER BY {self.order(self.some_columns(scope, 2))})")
        return Relation(f"SELECT {targets(outputs)} {clauses}", named(kinds), scope.degree)

    def recursive(self, depth, degree, kinds):
        """What can be reached from some rows by way of others.  UNION makes it end."""
        def row(scope):
            return listed(f"{output}::{'numeric' if kind == NUMBER else 'text'}"
                          for output, kind in zip(self.outputs(scope, kinds, 0), kinds))

        name, (start, clauses), step = self.alias(), self.rows(depth - 1, 1), self.item(0, 1)
        return Relation(
            f"WITH RECURSIVE {name} ({listed(named(kinds))}) AS (SELECT {row(start)} {clauses}"
            f" UNION SELECT {row(step)} FROM {name} JOIN {step.text}"
            f" ON {self.column(step, NUMBER)} = {name}.c0) SELECT * FROM {name}", named(kinds))

"""What a continuous view's table should hold, by PostgreSQL's answer at each of its instants."""

from collections import Counter
from decimal import Decimal

from support import model, rows

CONTENTS = """(
    SELECT plain.*, to_timestamp(w.opens) AS window_start, to_timestamp(w.closes) AS window_end
    FROM unnest('{%s}'::int[], '{%s}'::int8[], '{%s}'::int8[]) w (id, opens, closes)
    JOIN plain USING (id)) s"""


def comparable(item):
    """A value that Python compares as PostgreSQL does."""
    if isinstance(item, (list, tuple)):
        return tuple(map(comparable, item))
    return "NaN" if item != item else item


def with_scales(row):
    return tuple(str(item) if isinstance(item, Decimal) else item for item in row)


def assert_same_bags(actual, expected, context):
    actual, expected = Counter(actual), Counter(expected)
    if actual != expected:
        raise AssertionError(f"{context}\nmissing: {list((expected - actual).elements())[:8]}"
                             f"\nsurplus: {list((actual - expected).elements())[:8]}")


class CheckedView:
    """A continuous view over the stream s, beside its model over the table plain."""

    def __init__(self, name, window, query, output, start, stream):
        self.name = name
        self.query = query
        self.output = output
        self.model = model.View(window, stream, start)
        self.answers = {}
        self.starts_empty = not self.model.instants
        options = {**window.options, **({"start": start} if start != "earliest" else {})}
        listed = ", ".join(f"{option} = '{setting}'" for option, setting in options.items())
        targets = f"{output}({query.targets})" if output else query.targets
        source = query.source.format(f"s {window.clause}")
        self.definition = (f"CREATE CONTINUOUS VIEW {name} {f'WITH ({listed}) ' * bool(listed)}"
                           f"AS SELECT {targets} FROM {source} {query.clauses}")

    def answer(self, db, contents):
        if contents not in self.answers:
            arrays = tuple(",".join("NULL" if row[n] is None else str(row[n]) for row in contents)
                           for n in range(3))
            source = self.query.source.format(CONTENTS % arrays)
            self.answers[contents] = comparable(rows(
                db, f"SELECT {self.query.targets} FROM {source} {self.query.clauses}"))
        return self.answers[contents]

    def instants(self, db):
        """A feed that corrects shows the rows of its constants without waiting for an event."""
        plan = rows(db, "SELECT stream.explain(%s::regclass)", [self.name])
        if (self.output == "CHANGES" and self.starts_empty
                and not {"grace", "emit"} & set(self.model.window.options)
                and any("Constant" in line for line, in plan)):
            return [model.Instant(None, (), True), *self.model.instants]
        return self.model.instants

    def expected_runs(self, db):
        """The appended rows in order, as (time, bag).  Within a bag any order is right."""
        before = Counter()
        for instant in self.instants(db):
            after = Counter(self.answer(db, instant.contents))
            if self.output == "ISTREAM":
                bags = [after - before]
            elif self.output == "DSTREAM":
                bags = [before - after]
            elif self.output == "RSTREAM":
                bags = [after] if instant.moved or (
                    self.model.window.final and after != before) else []
            else:
                bags = [Counter({(*row, sign): count for row, count in bag.items()})
                        for sign, bag in ((-1, before - after), (1, after - before))]
            yield from ((instant.time, bag) for bag in bags if bag)
            before = after

    def check_table(self, db):
        actual = comparable(rows(db, f"SELECT * FROM {self.name}"))
        expected = self.answer(db, self.model.contents)
        assert_same_bags(map(with_scales, actual), map(with_scales, expected),
                         f"{self.definition}\nat {self.model.clock}")

    def check_appended(self, db):
        columns = [f"c{n}" for n in range(self.query.targets.count(" AS c"))]
        columns += ["stream_diff"] * (self.output == "CHANGES")
        actual = comparable(rows(
            db, f"""SELECT stream_seq, extract(epoch FROM stream_time), {', '.join(columns)}
                    FROM {self.name} ORDER BY stream_seq"""))
        assert [row[0] for row in actual] == list(range(1, len(actual) + 1)), self.definition
        runs = list(self.expected_runs(db))
        before_clock = runs[0][1].total() if runs and runs[0][0] is None else 0
        times = [row[1] for row in actual[before_clock * self.model.window.timed:]]
        assert times == sorted(times), self.definition
        done = 0
        for time, bag in runs:
            run = actual[done:done + bag.total()]
            if time is None and run:
                time = run[0][1]
            assert_same_bags((row[1:] for row in run), ((time, *row) for row in bag.elements()),
                             f"{self.definition}\nat {time}, from stream_seq {done + 1}")
            done += len(run)
        assert_same_bags(actual[done:], [], f"{self.definition}\nafter the last instant")

    def check_status(self, db):
        late = sorted(event.id for event in self.model.late)
        status = rows(db, """SELECT status, last_error, failed, late FROM stream.views
                             WHERE name = %s::regclass""", [self.name])
        assert status == [("running", None, 0, len(late))], f"{self.definition}\n{status} {late}"
        rejects = rows(db, """SELECT (event->>'id')::int, reason FROM stream.rejects
                              WHERE name = %s::regclass""", [self.name])
        assert_same_bags(rejects, [(id, "late") for id in late], f"{self.definition}\nrejects")

    def check(self, db):
        self.check_status(db)
        if self.output:
            self.check_appended(db)
        else:
            self.check_table(db)

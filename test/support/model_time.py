"""Two streams of disordered events, and a judge of the timed views that read them.

The streams have a lateness, and the views have a grace or are final.  The judge
takes the late events from stream.rejects, and checks that each was a straggler
which the view was allowed to turn away.  The view must then hold what
PostgreSQL answers over the other events, up to the clock.  Times are in whole
seconds since the Unix epoch.
"""

import itertools
from collections import Counter
from typing import NamedTuple

from support import cql, model, rows
from support.model_output import assert_same_bags, comparable
from support.model_workload import timestamp

COLUMNS = "id int, ts timestamptz, k text, v int"


class Event(NamedTuple):
    """Ids rise in the order of arrival, across both streams."""
    time: int
    id: int
    key: str | None
    value: int | None
    stream: str


class Commit(NamedTuple):
    events: list  # all that has been sent so far
    clocks: dict  # of each stream


class Feed:
    """Sends events to the streams a and b, and to the table sent."""

    def __init__(self, db, random, origin, unit=1):
        self.db = db
        self.random = random
        self.time = origin
        self.unit = unit
        self.ids = itertools.count(1)
        self.events = []
        self.commits = []
        self.streams = {name: model.Stream(random.choice([0, 0, 2]) * unit) for name in "ab"}
        db.execute(f"CREATE TABLE sent ({COLUMNS}, stream text)")
        for name, stream in self.streams.items():
            cql(db, f"""CREATE STREAM {name} ({COLUMNS})
                        WITH (event_time = ts, lateness = '{stream.lateness} s')""")

    def event(self, stream):
        random = self.random
        self.time += random.choice([0, 0, 1, 1]) * self.unit
        delay = random.randint(0, random.choice([0, 0, 0, 3, 8, 8, 25])) * self.unit
        return Event(self.time - delay, next(self.ids), random.choice([*"ppqqrst", None]),
                     random.choice([*range(-3, 10), None]), stream)

    def send_random(self):
        random = self.random
        if random.random() < 0.06:
            self.time += random.randrange(20) * self.unit
        names = random.choice(["a", "a", "b", "ab", "ab"])
        events = [self.event(random.choice(names)) for _ in range(random.choice([1, 2, 4, 6, 10]))]
        advances = {name: self.time + random.randint(-4, 2) * self.unit
                    for name in self.streams if random.random() < 0.08}
        self.send(events, advances)

    def send(self, events, advances):
        with self.db.transaction():
            for name, stream in self.streams.items():
                own = [event for event in events if event.stream == name]
                for table, more in (name, ()), ("sent", (name,)):
                    with self.db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                        for e in own:
                            copy.write_row((e.id, timestamp(e.time), e.key, e.value, *more))
                if name in advances:
                    self.db.execute("SELECT stream.advance(%s, %s)",
                                    [name, timestamp(advances[name])])
                stream.commit(own, advances.get(name))
        self.events = self.events + events
        self.commits.append(Commit(self.events, {n: s.clock for n, s in self.streams.items()}))

    def finish(self):
        """Move both clocks well past every event."""
        self.send([], dict.fromkeys(self.streams, self.time + 40 * self.unit))


def always(straggler, clock, others):
    return True


class Case(NamedTuple):
    query: str
    # Over a and b, which hold the counted events up to stream.now().  The default is the query.
    plain: str | None = None
    # Must a straggler count, given the view's clock and the counted events that came before it?
    counts: object = always
    options: dict = {"grace": "60 s"}
    streams: str = "a"
    timed: bool = True
    every: int | None = None
    sample: float | None = None  # the share kept; the query's first column is then the id


class JudgedView:
    """A continuous view of a case, with "", CHANGES or RSTREAM as its output."""

    def __init__(self, feed, name, case, output):
        self.feed = feed
        self.name = name
        self.case = case
        self.output = output
        # What was sent before the view was created is one transaction to it.
        self.first = max(len(feed.commits) - 1, 0)
        options = {**case.options, **({"every": f"{case.every} s"} if case.every else {})}
        listed = ", ".join(f"{option} = '{setting}'" for option, setting in options.items())
        self.definition = (f"CREATE CONTINUOUS VIEW {name} {f'WITH ({listed}) ' * bool(listed)}"
                           f"AS {f'{output}({case.query})' if output else case.query}")
        cql(feed.db, self.definition)

    def steps(self):
        """The view's clock after each transaction, and the events of its streams until then."""
        for commit in self.feed.commits[self.first:]:
            clocks = [commit.clocks[name] for name in self.case.streams]
            yield (None if None in clocks else min(clocks),
                   [event for event in commit.events if event.stream in self.case.streams])

    def late(self):
        return [id for id, in rows(self.feed.db, """
            SELECT (event->>'id')::int FROM stream.rejects
            WHERE name = %s::regclass AND reason = 'late'""", [self.name])]

    def check_late(self, late):
        """Return the number of stragglers that had to count, and did."""
        status = rows(self.feed.db, """
            SELECT status, last_error, incremental, failed, late FROM stream.views
            WHERE name = %s::regclass""", [self.name])
        assert status == [("running", None, True, 0, len(late))], status
        assert len(set(late)) == len(late), f"rejected twice: {late}"
        allowed, protected = set(), 0
        for (clock, before), (_, after) in itertools.pairwise(self.steps()):
            if clock is None or not self.case.timed:
                continue
            others = [e for e in before if e.time <= clock and e.id not in late]
            for event in sorted(e for e in after[len(before):] if e.time <= clock):
                if self.case.counts(event, clock, others):
                    assert event.id not in late, f"{event} should count at clock {clock}"
                    protected += 1
                allowed.add(event.id)
                others += [event] * (event.id not in late)
        assert set(late) <= allowed, f"late, but not stragglers: {set(late) - allowed}"
        return protected

    def answer(self, time, events, late, kept=None):
        now = f"to_timestamp({time})" if self.case.timed else "'infinity'"
        ids = ",".join(str(event.id) for event in events if event.id not in late)
        counted = ", ".join(f"""{name} AS (
            SELECT id, ts, k, v FROM sent
            WHERE stream = '{name}' AND ts <= {now} AND id = ANY ('{{{ids}}}'))"""
                            for name in self.case.streams)
        plain = (self.case.plain or self.case.query).replace("stream.now()", now)
        return [row for row in comparable(rows(self.feed.db, f"WITH {counted} {plain}"))
                if kept is None or row[0] in kept]

    def expected(self, time, late, kept=None):
        """The result once the last instant with this time has passed."""
        steps = [(clock, events) for clock, events in self.steps() if clock is not None]
        if self.case.every:
            time -= time % self.case.every
            events = next(events for clock, events in steps if clock >= time)
        else:
            events = next((events for clock, events in steps if clock > time), steps[-1][1])
        return self.answer(time, events, late, kept)

    def appended(self):
        """Of (time, diff, row), in order."""
        cursor = self.feed.db.execute(f"""
            SELECT stream_seq, extract(epoch FROM stream_time),
                   {'stream_diff' if self.output == 'CHANGES' else 1}, *
            FROM {self.name} ORDER BY stream_seq""")
        own = [n for n, column in enumerate(cursor.description)
               if n > 2 and not column.name.startswith("stream_")]
        found = comparable(cursor.fetchall())
        assert [row[0] for row in found] == list(range(1, len(found) + 1))
        assert [row[1] for row in found] == sorted(row[1] for row in found)
        return [(row[1], row[2], tuple(row[n] for n in own)) for row in found]

    def runs(self):
        """The appended rows, but for their order within an instant, which is free."""
        return [(key, Counter(row for _, _, row in run))
                for key, run in itertools.groupby(self.appended(), lambda entry: entry[:2])]

    def check_table(self):
        clock, events = list(self.steps())[-1]
        late = self.late()
        if not self.case.timed:
            expected = self.answer(None, events, late)
        else:
            expected = [] if clock is None else self.expected(clock, late)
        assert_same_bags(comparable(rows(self.feed.db, f"TABLE {self.name}")), expected,
                         f"at {clock}, with {sorted(late)} late")

    def check_history(self, random, points):
        """Compare the appended rows with plain SQL at some times, and at the end."""
        late, appended = self.late(), self.appended()
        assert appended, "no output"
        clock, events = list(self.steps())[-1]
        kept = self.check_sample(appended, events, late) if self.case.sample else None
        times = range(min(event.time for event in events), clock, self.feed.unit)
        if not self.case.timed:
            times, clock = [], float("inf")
        elif self.case.every:
            assert [time for time, _, _ in appended if time % self.case.every] == []
        for time in [*sorted(random.sample(times, min(points, len(times)))), clock]:
            actual = Counter()
            for at, diff, row in appended:
                if at == time - time % self.case.every if self.output == "RSTREAM" else at <= time:
                    actual[row] += diff
            assert not -actual, f"at {time}, removed but never added: {-actual}"
            assert_same_bags(actual, self.expected(time, late, kept),
                             f"at {time}, with {sorted(late)} late")

    def check_sample(self, appended, events, late):
        """Return the ids that were kept.  None may have entered twice."""
        entered = [row[0] for _, diff, row in appended if diff > 0]
        assert len(entered) == len(set(entered))
        share = len(entered) / (len(events) - len(late))
        assert abs(share - self.case.sample) < 0.25, f"kept {share:.0%}"
        return set(entered)

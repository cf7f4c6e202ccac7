"""MATCH_RECOGNIZE agrees with a backtracking matcher, whatever befalls the view."""

import random
import subprocess
from collections import namedtuple
from datetime import datetime, timedelta, timezone

import pytest

from support import connect, cql, create_database, rows, sync, value
from support.processes import kill_backend, reconnect, view_status, worker_pid

EPOCH = datetime(2024, 1, 1, tzinfo=timezone.utc)
LATENESS, GRACE = 3, 12
POISON = -1

Event = namedtuple("Event", "id ts k v")


def of(variable, match):
    return [event.v for name, event in match if name == variable]


# SQL, where X is the variable being defined, and the same over the match so far, that row included.
CONDITIONS = [
    ("true", lambda x, m, before: True),
    ("v < 5", lambda x, m, before: m[-1][1].v < 5),
    ("X.v % 3 <> 0", lambda x, m, before: m[-1][1].v % 3 != 0),
    ("v > PREV(v)", lambda x, m, before: len(before) > 0 and m[-1][1].v > before[-1].v),
    ("v <= PREV(X.v, 2)", lambda x, m, before: len(before) > 1 and m[-1][1].v <= before[-2].v),
    ("v >= coalesce(a.v, 4)", lambda x, m, before: m[-1][1].v >= (of("a", m) or [4])[-1]),
    ("v <= coalesce(FIRST(b.v), 6)", lambda x, m, before: m[-1][1].v <= (of("b", m) or [6])[0]),
    ("coalesce(FIRST(a.v, 1), 0) < 6", lambda x, m, before: sum(of("a", m)[1:2]) < 6),
    ("coalesce(LAST(b.v, 1), 0) < 6", lambda x, m, before: sum(of("b", m)[-2:-1]) < 6),
    ("v >= FIRST(v)", lambda x, m, before: m[-1][1].v >= m[0][1].v),
    ("coalesce(sum(a.v), 0) % 3 <> 1", lambda x, m, before: sum(of("a", m)) % 3 != 1),
    ("count(X.*) < 3", lambda x, m, before: len(of(x, m)) < 3),
    ("count(*) % 3 <> 0", lambda x, m, before: len(m) % 3 != 0),
    ("PREV(CLASSIFIER()) IS DISTINCT FROM 'b'", lambda x, m, before: len(m) < 2 or m[-2][0] != "b"),
]
QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1), "{2}": (2, 2), "{2,}": (2, None),
               "{,2}": (0, 2), "{1,3}": (1, 3)}
MEASURES = """MATCH_NUMBER() AS n, FIRST(id) AS head, CLASSIFIER() AS var, sum(a.v) AS total,
    string_agg(CLASSIFIER(), '') AS path, FINAL LAST(b.id) AS b, FINAL count(*) AS size"""


def random_term(rng, depth):
    """A pattern as text and as a tree."""
    kind = rng.choice(["variable", "repeat", "repeat", " ", " ", " | "]) if depth else "variable"
    if kind == "variable":
        name = rng.choice("abc")
        return name, ("variable", name)
    text, tree = random_term(rng, depth - 1)
    if kind == "repeat":
        quantifier, mark = rng.choice(list(QUANTIFIERS)), rng.choice(["", "", "?"])
        return f"({text}{quantifier}{mark})", ("repeat", tree, *QUANTIFIERS[quantifier], mark)
    other_text, other = random_term(rng, depth - 1)
    return f"({text}{kind}{other_text})", ("or" if "|" in kind else "then", tree, other)


class Undecided(Exception):
    """The preferred match depends on rows that have not come."""


class Clause:
    """A random MATCH_RECOGNIZE, and the standard's meaning of it."""

    def __init__(self, rng):
        self.text = ""
        while "a" not in self.text or "b" not in self.text:
            self.text, self.tree = random_term(rng, 3)
        self.conditions = {name: rng.choice(CONDITIONS) for name in "abc" if name in self.text}
        self.within = rng.choice([None, None, 4, 9])
        self.all_rows = rng.random() < 0.4
        self.skip = rng.choice(["PAST LAST ROW"] * 3 + ["TO NEXT ROW", "TO FIRST b", "TO LAST b"])
        self.order = rng.choice(["ts", "ts, id"])
        self.numbered = rng.random() < 0.5

    def sql(self):
        conditions = ", ".join(
            f"{name} AS 100 / (v - {POISON}) > 0 AND {text.replace('X', name)}"
            for name, (text, _) in self.conditions.items())
        return f"""SELECT k, n, head, var, total, path, b, size FROM s MATCH_RECOGNIZE (
            PARTITION BY k ORDER BY {self.order}
            MEASURES {MEASURES if self.numbered else MEASURES.replace('MATCH_NUMBER()', '0')}
            {'ALL ROWS' if self.all_rows else 'ONE ROW'} PER MATCH AFTER MATCH SKIP {self.skip}
            PATTERN ({self.text}) {f'WITHIN {self.within} SECONDS' if self.within else ''}
            DEFINE {conditions})"""

    def take(self, name, events, start, match):
        place = start + len(match)
        if place == len(events) and self.within is None:
            raise Undecided
        if place == len(events) or events[place].ts - events[start].ts > (self.within or 1e9):
            return
        assert events[place].v != POISON
        longer = match + [(name, events[place])]
        if self.conditions[name][1](name, longer, events[max(0, place - 2):place]):
            yield longer

    def extend(self, tree, events, start, match):
        """Every way to go on through a term, most preferred first."""
        if tree[0] == "variable":
            yield from self.take(tree[1], events, start, match)
        elif tree[0] == "or":
            for branch in tree[1:]:
                yield from self.extend(branch, events, start, match)
        elif tree[0] == "then":
            for longer in self.extend(tree[1], events, start, match):
                yield from self.extend(tree[2], events, start, longer)
        else:
            _, body, least, most, reluctant = tree
            rest = ("repeat", body, max(least - 1, 0), most and most - 1, reluctant)
            if least == 0 and reluctant:
                yield match
            for longer in self.extend(body, events, start, match) if most != 0 else ():
                if least == 0 and len(longer) == len(match):
                    yield longer
                else:
                    yield from self.extend(rest, events, start, longer)
            if least == 0 and not reluctant:
                yield match

    def resume(self, match):
        """How many rows on the next attempt starts; 0 if the skip is an error."""
        places = [i for i, (name, _) in enumerate(match or []) if name == "b"] or [0]
        return 1 if not match else {"PAST LAST ROW": len(match), "TO NEXT ROW": 1,
                                    "TO FIRST b": places[0], "TO LAST b": places[-1]}[self.skip]

    def measure(self, key, number, match):
        last_b = [event.id for name, event in match if name == "b"] or [None]
        for size in range(1, len(match) + 1) if self.all_rows and match else [len(match)]:
            part = match[:size]
            yield (key, number * self.numbered, part[0][1].id if part else None,
                   part[-1][0] if part else None, sum(of("a", part)) if of("a", part) else None,
                   "".join(name for name, _ in part) or None, last_b[-1], len(match))

    def output(self, key, events):
        start = number = 0
        while start < len(events):
            try:
                match = next(self.extend(self.tree, events, start, []), None)
            except Undecided:
                return
            number += match is not None
            if match is not None and self.resume(match) > 0:
                yield from self.measure(key, number, match)
            start += max(self.resume(match), 1)


def random_transactions(rng):
    """Events out of order, some of them stragglers.  Keys are short-lived, to bound the search."""
    now = number = 0
    for _ in range(30):
        events = []
        for _ in range(rng.choice([1, 3, 8, 20])):
            now += rng.choice([0, 0, 1, 1, 1, 2]) + 20 * (rng.random() < 0.02)
            number += 1
            delay = rng.choice([0] * 8 + [1, 2, 3, 5, 8, 25])
            key = (number // 27 * 3 + rng.randrange(3)) or None
            events.append(Event(number, now - delay, key,
                                POISON if rng.random() < 0.03 else rng.randrange(10)))
        yield events


def send(db, events):
    db.execute("INSERT INTO s SELECT * FROM unnest(%s::int[], %s::timestamptz[], %s::int[], "
               "%s::int[])",
               ([e.id for e in events], [EPOCH + timedelta(seconds=e.ts) for e in events],
                [e.k for e in events], [e.v for e in events]))


def rejected(db, view, condition):
    return sorted(number for number, in rows(
        db, "SELECT (event->>'id')::int FROM stream.rejects WHERE name = %s::regclass AND "
        + condition, (view,)))


def check_lateness(clause, transactions, late, counted):
    """Only a straggler is late, and only for one of the documented reasons."""
    clock, seen = -1e9, []
    for events in transactions:
        earlier = [e for e in seen if e.ts <= clock]
        seen += [e for e in events if e in counted]
        for event in events:
            own = [e.ts for e in seen if e.k == event.k and e.ts <= clock]
            if event.ts < clock - GRACE or any(e.k == event.k and e.ts > event.ts for e in earlier):
                assert event.id in late
            elif event.id in late:
                deadlines = [ts + clause.within for ts in own if clause.within]
                assert any(ts > event.ts for ts in own) or any(
                    event.ts <= deadline <= clock for deadline in deadlines)
        clock = max(clock, max(e.ts for e in events) - LATENESS)


def check(db, clause, views, transactions):
    sent = [event for events in transactions for event in events]
    late = rejected(db, views[0], "reason = 'late'")
    failed = rejected(db, views[0], "sqlstate = '22012'")
    counted = {event for event in sent if event.id not in late + failed}
    assert len(counted) + len(late) + len(failed) == len(sent)
    assert all(event.v == POISON for event in sent if event.id in failed)
    check_lateness(clause, transactions, late, counted)

    expected = [row for key in {event.k for event in sent} for row in clause.output(
        key, sorted((e for e in counted if e.k == key), key=lambda e: (e.ts, e.id)))]
    for view in views:
        actual = rows(db, f"SELECT k, n, head, var, total, path, b, size FROM {view}")
        assert sorted(actual, key=repr) == sorted(expected, key=repr), clause.sql()
        assert rejected(db, view, "reason = 'late'") == late
        assert view_status(db, view, "ARRAY[late, failed]") == [len(late), len(failed)]
    return len(expected)


def create_views(db, clauses):
    """Each clause as a table, as a stream of instants, and as a view that will lag."""
    cql(db, f"""CREATE STREAM s (id int, ts timestamptz, k int, v int)
                WITH (event_time = ts, lateness = '{LATENESS} s')""")
    for i, clause in enumerate(clauses):
        for name, query in [("plain", "{}"), ("exact", "ISTREAM({})"), ("behind", "{}")]:
            query = query.format(clause.sql())
            cql(db, f"CREATE CONTINUOUS VIEW {name}_{i} WITH (grace = '{GRACE} s') AS {query}")


def alter(db, name, clauses, action):
    cql(db, ";".join(f"ALTER CONTINUOUS VIEW {name}_{i} {action}" for i in range(len(clauses))))


def run(db, seed, disturb):
    rng = random.Random(seed)
    clauses = [Clause(rng) for _ in range(15)]
    transactions = list(random_transactions(rng))
    create_views(db, clauses)
    alter(db, "behind", clauses, "PAUSE")
    for number, events in enumerate(transactions):
        send(db, events)
        if rng.random() < 0.5:
            sync(db)
        if rng.random() < 0.15:
            name = rng.choice(["plain", "exact"])
            alter(db, name, clauses, "PAUSE")
            alter(db, name, clauses, "RESUME")
        db = disturb(db, number)
    alter(db, "behind", clauses, "RESUME")
    db.execute("SELECT stream.advance('s', %s)", (EPOCH + timedelta(days=1),))
    sync(db)
    assert sum(check(db, clause, [f"plain_{i}", f"exact_{i}", f"behind_{i}"], transactions)
               for i, clause in enumerate(clauses)) > 0
    return db


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_random_patterns(db, seed):
    run(db, seed, lambda connection, number: connection)


@pytest.mark.slow
def test_crash_and_restore(new_cluster):
    cluster = new_cluster({"fsync": "off"})

    def disturb(db, number):
        if number in (8, 22):
            name = db.info.dbname
            kill_backend(db, worker_pid(db))
            db.close()
            return reconnect(cluster, name)
        if number == 15:
            db.execute("ALTER FOREIGN TABLE s RENAME v TO renamed")
            sync(db)
            dump = subprocess.check_output([cluster.bindir / "pg_dump"], text=True,
                                           env=cluster.environment("app"))
            db.execute("CREATE DATABASE copy TEMPLATE template0")
            db.close()
            cluster.psql(dump, database="copy")
            return connect(cluster, "copy")
        return db

    run(create_database(cluster, "app"), 100, disturb).close()


def test_state_is_freed(db):
    """Keys come and go with a match half made; ten times as many take no more room."""
    cql(db, """CREATE STREAM s (ts timestamptz, k int) WITH (event_time = ts);
               CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s MATCH_RECOGNIZE (
                   PARTITION BY k ORDER BY ts PATTERN (a b) WITHIN 1 MINUTE)""")
    sizes = []
    for batch in range(20):
        db.execute("INSERT INTO s SELECT %s + i * interval '1 s', i / 3"
                   " FROM generate_series(%s::int, %s::int) i",
                   (EPOCH, 6000 * batch, 6000 * batch + 5999))
        sync(db)
        sizes.append(view_status(db, "v", "state_bytes"))
    assert value(db, "SELECT count FROM v") == 40000
    assert 0 < sizes[-1] < 1.5 * sizes[1]

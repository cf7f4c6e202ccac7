"""With default options, views that correct take stragglers for as long as they have the state."""

import random
from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest

from support import cql, each_cache, each_seed, reload_views, rows, status_of, sync, value
from support.processes import let_arrival_time_jump

START = datetime(2020, 1, 1, tzinfo=timezone.utc)


def over(calls, order="ts, id"):
    query = f"SELECT id, {calls} FROM a WINDOW w AS (PARTITION BY k ORDER BY {order})"
    return query, query


def latest(condition, left="a", inner=False):
    return f"""{left} {'' if inner else 'LEFT'} JOIN LATERAL (
                   SELECT * FROM b WHERE b.k = a.k AND {condition}
                   ORDER BY b.ts DESC, b.id DESC LIMIT 1) b ON true"""


def same(query):
    return query, query


BUCKET = "date_bin('100 s', ts, '1970-01-01 00:00Z')"
NEAR = "a.k = b.k AND b.ts BETWEEN a.ts - interval '5 s' AND a.ts + interval '20 s'"
SESSIONS = """SELECT k, min(ts), max(ts) + interval '30 s', count(*), count(DISTINCT v) FROM (
    SELECT *, sum(begins) OVER (PARTITION BY k ORDER BY ts) AS session FROM (
        SELECT *, (ts - lag(ts, 1, '2000-01-01') OVER w >= '30 s')::int AS begins
        FROM a WINDOW w AS (PARTITION BY k ORDER BY ts)) marked) numbered GROUP BY k, session
"""

# Each has one operator that keeps events, so a late event is left out of all of it.
SINGLE = {
    "tumble": ("SELECT window_start, k, sum(v) FROM a [TUMBLE 100 SECONDS] GROUP BY 1, 2",
               f"SELECT {BUCKET}, k, sum(v) FROM a GROUP BY 1, 2"),
    "kept": ("""SELECT window_start, count(DISTINCT v), percentile_disc(0.5) WITHIN GROUP
                (ORDER BY v) FROM a [TUMBLE 100 SECONDS] GROUP BY 1""",
             f"""SELECT {BUCKET}, count(DISTINCT v), percentile_disc(0.5) WITHIN GROUP
                 (ORDER BY v) FROM a GROUP BY 1"""),
    "windows": ("""SELECT a.id, b.id AS other FROM a [TUMBLE 100 SECONDS]
                   LEFT JOIN b [TUMBLE 100 SECONDS] USING (window_start, k, v)""",
                f"""SELECT a.id, b.id FROM (SELECT *, {BUCKET} AS w FROM a) a
                    LEFT JOIN (SELECT *, {BUCKET} AS w FROM b) b USING (w, k, v)"""),
    "sessions": ("""SELECT k, window_start, window_end, count(*), count(DISTINCT v) AS different
                    FROM a [SESSION GAP 30 SECONDS PARTITION BY k] GROUP BY 1, 2, 3""", SESSIONS),
    "near": same(f"SELECT a.id, b.id AS other FROM a JOIN b ON {NEAR}"),
    "near_full": same(f"SELECT a.id, b.id AS other FROM a FULL JOIN b ON {NEAR}"),
    "as_of": ("SELECT a.id, b.id AS other FROM a ASOF LEFT JOIN b ON b.k = a.k AND b.ts <= a.ts",
              f"SELECT a.id, b.id FROM {latest('b.ts <= a.ts')}"),
    "before": ("""SELECT a.id, b.id AS other FROM a ASOF JOIN b
                  ON b.k = a.k AND b.ts < a.ts AND b.ts > a.ts - interval '40 s'""",
               "SELECT a.id, b.id FROM "
               + latest("b.ts < a.ts AND b.ts > a.ts - interval '40 s'", inner=True)),
    "neighbours": over("lag(v, 2) OVER w, lead(v::text, 3, 'none') OVER w"),
    "running": over("sum(v) OVER w, max(id) OVER w, first_value(id) OVER w, lead(id) OVER w"),
    "numbered": over("row_number() OVER w, last_value(id) OVER (w ROWS BETWEEN 4 PRECEDING AND 2 "
                     "PRECEDING)"),
    "record": over("max(v) OVER w, min(v) OVER (w ROWS 5 PRECEDING)"),
    "peers": over("""count(*) OVER w, sum(v) OVER (w RANGE '50 s' PRECEDING),
                     max(v) OVER (w RANGE BETWEEN '90 s' PRECEDING AND '10 s' PRECEDING),
                     var_pop(v) OVER (w RANGE '200 s' PRECEDING)""", "ts"),
    "listed": over("array_agg(v) OVER (w ROWS 3 PRECEDING), avg(v) OVER (w ROWS 20 PRECEDING)",
                   "ts, v DESC, id"),
}
CHAINED = {
    "hop": ("SELECT window_end, max(v) FROM a [HOP 100 SECONDS EVERY 50 SECONDS] GROUP BY 1",
            """SELECT date_bin('50 s', ts, '1970-01-01 00:00Z') + n * interval '50 s', max(v)
               FROM a, generate_series(1, 2) n GROUP BY 1"""),
    "all_so_far": over("cardinality(array_agg(v) OVER w)"),
    "twice": same("""SELECT id, sum(rise) OVER (PARTITION BY v ORDER BY ts, id) FROM (
                     SELECT *, v - lag(v) OVER (PARTITION BY k ORDER BY ts, id) AS rise
                     FROM a) x"""),
    "over_as_of": ("""SELECT a.id, sum(b.v) OVER (ORDER BY a.ts, a.id ROWS 2 PRECEDING)
                      FROM a ASOF JOIN b ON b.k = a.k AND b.ts <= a.ts""",
                   "SELECT a.id, sum(b.v) OVER (ORDER BY a.ts, a.id ROWS 2 PRECEDING) FROM "
                   + latest("b.ts <= a.ts", inner=True)),
    "as_of_over": ("""SELECT a.id, b.total FROM a ASOF LEFT JOIN (
                          SELECT ts, k, sum(v) OVER (PARTITION BY k ORDER BY ts) AS total FROM b) b
                      ON b.k = a.k AND b.ts <= a.ts""",
                   "SELECT id, (SELECT sum(v) FROM b WHERE b.k = a.k AND b.ts <= a.ts) FROM a"),
    "summed": ("""SELECT a.k, max(a.v * b.v), count(*) FROM a ASOF JOIN b
                  ON b.k = a.k AND b.ts <= a.ts GROUP BY 1""",
               "SELECT a.k, max(a.v * b.v), count(*) FROM " + latest("b.ts <= a.ts", inner=True)
               + " GROUP BY 1"),
}


def create(db, queries, options=""):
    for stream in "ab":
        cql(db, f"""CREATE STREAM {stream} (ts timestamptz, id int, k int, v int)
                        WITH (event_time = ts{options})""")
    db.execute("CREATE TABLE sent (stream text, ts timestamptz, id int, k int, v int)")
    for name, (query, _) in queries.items():
        cql(db, f"CREATE CONTINUOUS VIEW {name} AS {query}")


def send(db, stream, events):
    db.execute(f"""WITH kept AS (INSERT INTO sent SELECT %s, * FROM
                       unnest(%s::timestamptz[], %s::int[], %s::int[], %s::int[]) RETURNING *)
                   INSERT INTO {stream} SELECT ts, id, k, v FROM kept ORDER BY id""",
               [stream, *map(list, zip(*events))])


def send_at_random(db, rng, ids, head):
    """Mostly near the newest event, but a third of the transactions are from any time before."""
    middle = rng.choice([head, head, rng.randrange(-600, head + 1)])
    send(db, rng.choice("aab"),
         [(START + timedelta(seconds=middle + rng.randrange(-40, 20)), next(ids),
           rng.randrange(3), rng.randrange(6)) for _ in range(rng.choice([1, 3, 30, 90]))])


def expected(db, name, query):
    counted = f"""SELECT ts, id, k, v FROM sent WHERE id NOT IN (
        SELECT (event->>'id')::int FROM stream.rejects WHERE name = '{name}'::regclass)"""
    return rows(db, f"""WITH a AS ({counted} AND stream = 'a'), b AS ({counted} AND stream = 'b')
                        {query}""")


def check(db, queries):
    sync(db)
    for name, (_, query) in queries.items():
        assert status_of(db, name) == ("running", None), name
        assert (Counter(map(repr, rows(db, f"TABLE {name}")))
                == Counter(map(repr, expected(db, name, query)))), name


def late(db):
    return dict(rows(db, "SELECT name::text, late FROM stream.views WHERE late > 0"))


@each_seed(2)
def test_any_order_gives_the_plain_answer(db, seed):
    rng, ids = random.Random(seed), iter(range(10 ** 6))
    queries = SINGLE | CHAINED
    create(db, queries)
    for step in range(30):
        send_at_random(db, rng, ids, 30 * step)
        if rng.random() < 0.5:
            sync(db)
        if step % 10 == 9:
            check(db, queries)
            reload_views(db)
    assert late(db) == {}


@each_seed(2)
def test_what_is_freed_makes_events_late_and_nothing_wrong(db, seed):
    rng, ids = random.Random(seed), iter(range(10 ** 6))
    create(db, SINGLE, ", retention = '1 hour'")
    for step in range(40):
        send_at_random(db, rng, ids, 40 * step)
        if step % 4 == 3:
            sync(db)
            let_arrival_time_jump(db, "25 min")
        if step % 20 == 19:
            check(db, SINGLE)
            reload_views(db)
    assert set(late(db)) == set(SINGLE) - {"tumble"}


def test_history_needs_no_state_that_was_freed(db):
    queries = {name: SINGLE[name] for name in ("kept", "windows", "sessions", "near_full")}
    create(db, queries)
    for number, day in enumerate([100, 101, 50, 20, 70]):
        for stream in "ab":
            send(db, stream, [(START + timedelta(days=day, seconds=7 * i),
                               1000 * number + 500 * (stream == "b") + i, i % 2, i % 3)
                              for i in range(50)])
        sync(db)
        let_arrival_time_jump(db, "2 days")
    check(db, queries)
    assert late(db) == {}

    send(db, "a", [(START + timedelta(days=50, seconds=70), 9999, 0, 0)])
    check(db, queries)
    assert late(db) == dict.fromkeys(queries, 1)


@pytest.mark.parametrize("name", ["kept", "sessions", "near", "as_of", "running"])
def test_state_of_events_goes_after_the_retention(db, name):
    def stored():
        sync(db)
        return value(db, "SELECT sum(length(data)) FROM stream_catalog.chunk")

    create(db, {})
    cql(db, f"CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM ({SINGLE[name][0]}) x"
        if name != "kept" else f"CREATE CONTINUOUS VIEW v AS {SINGLE[name][0]}")
    sizes = []
    for day in range(24):
        for stream in "ab":
            db.execute(f"""INSERT INTO {stream}
                           SELECT %s::timestamptz + i * i %% 4999 * interval '20 s',
                               i, i %% 3, i FROM generate_series(1, 10000) i""",
                       [START + timedelta(days=2 * day)])
        sizes.append(stored())
        let_arrival_time_jump(db, "2 days")
    assert status_of(db, "v") == ("running", None)
    assert min(sizes[16:]) < 8 * sizes[0]


@each_cache
def test_a_straggler_far_back_in_a_long_partition(db):
    queries = {name: SINGLE[name] for name in ("running", "record", "neighbours")}
    create(db, queries)
    send(db, "a", [(START + timedelta(seconds=i), i, 0, i % 7) for i in range(20000)])
    sync(db)
    send(db, "a", [(START + timedelta(seconds=5.5), 20000, 0, 3)])
    check(db, queries)

    for name, most in ("record", 7), ("neighbours", 6):
        assert 0 < value(db, f"""SELECT count(*) FROM {name}
                                 WHERE xmin = (SELECT xmin FROM {name} WHERE id = 20000)""") <= most


@each_cache
def test_many_rows_of_many_keys_in_few_transactions(db):
    """The rows are set aside, and are taken key by key in several batches.  Key 0 has a third."""
    wide = "repeat(id::text, v * 20)"
    queries = {
        "texts": same(f"SELECT id, lag({wide}) OVER (PARTITION BY k ORDER BY ts, id) FROM a"),
        "twice": CHAINED["twice"],
        "as_of": (f"""SELECT a.id, a.note, b.id AS other FROM (SELECT *, {wide} AS note FROM a) a
                      ASOF LEFT JOIN b ON b.k = a.k AND b.ts <= a.ts""",
                  f"""SELECT id, {wide}, other FROM (
                          SELECT *, max(quote) OVER (PARTITION BY k ORDER BY ts) FROM (
                              SELECT *, NULL::int FROM a UNION ALL SELECT *, id FROM b
                          ) merged (ts, id, k, v, quote)) x (ts, id, k, v, quote, other)
                      WHERE quote IS NULL""")}

    def events(numbers):
        return [(START + timedelta(seconds=i), i, i % 301 if i % 3 else 0, i % 7) for i in numbers]

    create(db, queries)
    send(db, "b", events(range(0, 16000, 4)))
    send(db, "a", events(range(1, 16000, 2)))
    check(db, queries)
    send(db, "a", events(range(15998, 0, -4)))
    send(db, "b", events(range(16000, 16400)))
    check(db, queries)
    assert late(db) == {}


def test_a_corrected_row_takes_back_what_it_looked_up(db):
    create(db, {})
    cql(db, """CREATE TABLE names AS SELECT 0 AS k, 'old' AS name;
               CREATE CONTINUOUS VIEW v AS SELECT a.id, b.v, name
                   FROM a ASOF LEFT JOIN b ON b.k = a.k AND b.ts <= a.ts
                   JOIN names ON names.k = a.k""")
    send(db, "a", [(START + timedelta(seconds=second), second, 0, 0) for second in (1, 3)])
    sync(db)
    db.execute("UPDATE names SET name = 'new'")
    reload_views(db)
    send(db, "b", [(START + timedelta(seconds=2), 2, 0, 7)])
    sync(db)
    assert rows(db, "SELECT id, v, name FROM v ORDER BY id")[0] == (1, None, "old")
    assert rows(db, "SELECT id, v FROM v ORDER BY id") == [(1, None), (3, 7)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sessions", "near"])
def test_closed_state_of_ever_new_keys_leaves_memory(db, name):
    create(db, {})
    cql(db, f"CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM ({SINGLE[name][0]}) x")
    sizes = []
    for first in range(0, 400000, 50000):
        db.execute("""INSERT INTO a SELECT %s::timestamptz + i * interval '10 ms', i, i, i
                      FROM generate_series(%s::int, %s) i""", [START, first, first + 49999])
        sync(db)
        sizes.append(value(db, "SELECT state_bytes FROM stream.views"))
    assert any(later < earlier / 2 for earlier, later in zip(sizes, sizes[1:]))

    for stream in "ab":
        send(db, stream, [(START - timedelta(seconds=1), -1, 0, 0)])
    sync(db)
    assert value(db, "TABLE v") == {"sessions": 400000, "near": 2}[name]


def test_a_revision_takes_back_a_lookup_that_gave_no_column(db):
    cql(db, """CREATE STREAM a (ts timestamptz, k int) WITH (event_time = ts);
               CREATE STREAM b (ts timestamptz, k int, v int) WITH (event_time = ts);
               CREATE TABLE known AS SELECT 1 AS v UNION SELECT 2;
               CREATE CONTINUOUS VIEW total AS SELECT count(*)
                 FROM (SELECT b.v FROM a ASOF JOIN b ON a.k = b.k AND b.ts <= a.ts) j
                 JOIN known USING (v)""")
    for event in "b VALUES ('2020-01-01', 1, 1)", "a VALUES ('2020-01-03', 1)", \
            "b VALUES ('2020-01-02', 1, 2)":
        db.execute(f"INSERT INTO {event}")
        sync(db)
    assert rows(db, "TABLE total") == [(1,)]

"""SELECT on a stream skips by event time, and answers as a table with the same rows does."""

import random
from datetime import datetime, timedelta

import pytest

from support import connect, cql, rows, sync, value

# The clocks of Berlin skip 02:00 to 03:00 on the second day, and New York's 21 days earlier.
START = datetime(2024, 3, 30, 20)


def insert(db, rng, first, count, step, disorder):
    db.execute("SELECT setseed(%s)", [rng.random()])
    db.execute(f"""
        WITH new AS (
          INSERT INTO t SELECT '{first}'::timestamp
                               + (i * {step} - floor(random() * {disorder})) * interval '1 s',
                               nextval('ids'), repeat('x', 60)
          FROM generate_series(1, {count}) i RETURNING *)
        INSERT INTO s SELECT * FROM new""")


def fill(db, rng, unit):
    for _ in range(8):
        first = START + timedelta(seconds=rng.randrange(30000) * unit)
        insert(db, rng, first, rng.choice([1, 20, 700]), rng.choice([0, 20, 20]) * unit,
               rng.choice([0, 0, 5000]) * unit)


def compare(db, rng, unit):
    def bound():
        time = START + timedelta(seconds=rng.randrange(-1000, 45000, 20) * unit)
        text = rng.choices([f"'{time}'", "NULL", "'infinity'", "'-infinity'"], [20, 1, 1, 1])[0]
        text += rng.choice(["::timestamptz", "::timestamp", "::date"])
        text = rng.choice([text, f"(SELECT {text})", "(SELECT ts FROM t WHERE id = 30)"])
        test = rng.choice(["<", "<=", "=", ">=", ">"])
        return rng.choice([f"ts {test} {text}", f"{text} {test} ts"])

    for _ in range(40):
        db.execute(f"SET LOCAL timezone = '{rng.choice(['UTC', 'Europe/Berlin', 'Asia/Tokyo'])}'")
        where = " AND ".join([rng.choice(["true", "id % 7 = 0"])] +
                             [bound() for _ in range(rng.randrange(3))])
        order = rng.choice(["", "DESC", "DESC NULLS LAST"])
        limit = rng.choice([1, 3, 150, "(SELECT 5000)"])
        for query in (f"SELECT count(*), sum(id) FROM {{}} WHERE {where}",
                      f"SELECT min(ts), max(ts) FROM {{}} WHERE {where}",
                      f"SELECT ts FROM {{}} WHERE {where} ORDER BY ts {order} LIMIT {limit}",
                      f"SELECT id FROM {{}} WHERE {where} ORDER BY ts {order}, id LIMIT {limit}"):
            assert rows(db, query.format("s")) == rows(db, query.format("t")), query


@pytest.mark.parametrize("kind, options, unit", [
    ("timestamptz", "", 1), ("timestamp", ", timezone = 'Europe/Berlin'", 1),
    ("date", ", timezone = 'America/New_York'", 100)])
def test_answers_are_those_of_a_table(db, shared_cluster, kind, options, unit):
    rng = random.Random(kind)
    db.execute(f"CREATE TABLE t (ts {kind}, id int, pad text); CREATE SEQUENCE ids")
    cql(db, f"CREATE STREAM s (ts {kind}, id int, pad text) WITH (event_time = ts{options})")
    for _ in range(2):
        fill(db, rng, unit)
        sync(db)
    with db.transaction(), connect(shared_cluster, db.info.dbname) as other:
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        fill(db, rng, unit)
        fill(other, rng, unit)
        sync(other)
        compare(db, rng, unit)


def test_bounds_follow_the_outer_row(db):
    cql(db, "CREATE STREAM s (ts timestamptz, id int) WITH (event_time = ts)")
    db.execute("INSERT INTO s SELECT to_timestamp(i), i FROM generate_series(1, 5000) i")
    assert rows(db, """
        SELECT (SELECT id FROM s WHERE ts < to_timestamp(i) ORDER BY ts DESC LIMIT 1),
               (SELECT count(*) FROM s WHERE ts >= to_timestamp(i))
        FROM unnest('{4000, 1, 77}'::int[]) i""") == [(3999, 1001), (None, 5000), (76, 4924)]


def pages(db, query):
    db.execute(query)
    plan = value(db, f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {query}")[0]["Plan"]
    return plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]


@pytest.mark.parametrize("transactions", [1, 50])
def test_few_pages_are_read(db, transactions):
    cql(db, "CREATE STREAM s (ts timestamptz, pad text) WITH (event_time = ts)")
    size = 50000 // transactions
    for first in range(0, 50000, size):
        db.execute(f"INSERT INTO s SELECT to_timestamp(i), repeat('x', 200) "
                   f"FROM generate_series({first + 1}, {first + size}) i")
    sync(db)
    db.execute("SET plan_cache_mode = force_generic_plan;"
               "PREPARE since AS SELECT count(*) FROM s WHERE ts > $1")
    whole = pages(db, "SELECT count(*) FROM s")
    for query in ("SELECT count(*) FROM s WHERE ts > to_timestamp(49990)",
                  "SELECT count(*) FROM s WHERE ts < to_timestamp(10)",
                  "SELECT count(*) FROM s WHERE ts > now() - interval '1 s'",
                  "EXECUTE since (to_timestamp(49990))",
                  "SELECT min(ts), max(ts) FROM s",
                  "SELECT * FROM s ORDER BY ts LIMIT 10",
                  "SELECT * FROM s ORDER BY ts DESC LIMIT 10"):
        assert pages(db, query) < whole / 8, query


def test_explain_shows_the_bounds(db):
    cql(db, "CREATE STREAM s (ts timestamp) WITH (event_time = ts)")
    db.execute("INSERT INTO s SELECT '2024-01-01' FROM generate_series(1, 5000)")
    sync(db)
    plan = rows(db, "EXPLAIN (COSTS OFF) SELECT * FROM s WHERE ts >= '2024-01-01' "
                    "AND ts < (SELECT localtimestamp) ORDER BY ts DESC LIMIT 1")
    assert [line.strip() for line, in plan if "Event Time" in line] == [
        "Event Time From: 2024-01-01 00:00:00", "Event Time Through: set at run time",
        "Event Time Order: descending"]

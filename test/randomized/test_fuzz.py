"""Seeded fuzzing of what we parse ourselves: statements, and stored events.

Bad input must get an ordinary error: never an internal one, a crash or a hang.
STREAM_FUZZ_SEED and STREAM_FUZZ_ROUNDS choose another run, or a longer one.
"""

import os
import random
import re
from collections import Counter

import psycopg
import pytest

from support import cql, rows, sync, value

SEED = int(os.environ.get("STREAM_FUZZ_SEED", 1))
ROUNDS = int(os.environ.get("STREAM_FUZZ_ROUNDS", 2500))

SETUP = """
    CREATE STREAM s (ts timestamptz, k text, n int, a int[]) WITH (event_time = ts);
    CREATE STREAM r (ts timestamptz, k text, m int) WITH (event_time = ts);
    CREATE TABLE t (k text, w int);
    CREATE TABLE o (window_start timestamp, d date, n int);
    CREATE CONTINUOUS VIEW v AS SELECT k, count(*) FROM s GROUP BY k;
    CREATE STREAM d AS SELECT ts, n FROM s;
    CREATE FUNCTION f(s) RETURNS void LANGUAGE sql AS '';
    CREATE CONTINUOUS TRIGGER g ON s FOR EACH EVENT EXECUTE FUNCTION f;
    INSERT INTO s VALUES (to_timestamp(1), 'a', 1, '{1}'), (to_timestamp(9), 'a', 2, NULL);
    INSERT INTO r VALUES (to_timestamp(1), 'a', 1), (to_timestamp(9), 'b', 2)"""

QUERIES = [
    "SELECT ISTREAM(k, sum(n)) FROM s [RANGE 5 MINUTES SLIDE '1 min'] AS q GROUP BY k",
    "RSTREAM(SELECT a[1], n FROM public.s q [PARTITION BY k, q.n ROWS 2 WHERE a[1] > 0])",
    "SELECT CHANGES(*) FROM s [ROWS 3 SLIDE 2] SAMPLE 10 PERCENT JOIN t USING (k)",
    "SELECT window_end, count(*) FROM s [TUMBLE 1 DAY AT TIME ZONE 'UTC' ON ARRIVAL] GROUP BY 1",
    "SELECT window_start, k, max(n) FROM s [HOP INTERVAL '2 s' EVERY 1 SECOND] GROUP BY 1, 2",
    "SELECT window_start, count(*) FROM s [SESSION GAP 5 SECONDS PARTITION BY k] GROUP BY 1",
    "SELECT DSTREAM(n) FROM s [BETWEEN to_timestamp(0) AND '2030-01-01'], r [SINCE 'epoch']",
    "SELECT window_end, sum(n) FROM s [HOP 1 YEAR EVERY 3 MONTHS OFFSET -6 HOURS ON ts] GROUP BY 1",
    "SELECT * FROM o [TUMBLE 1 DAY OFFSET '1 h' AT TIME ZONE 'CET' ON o.window_start WHERE n > 0]",
    "SELECT count(*) FROM t LEFT JOIN o p [RANGE 15 MINUTES ON d] ON n = w",
    "WITH c AS (SELECT n FROM s [NOW]) TABLE c UNION ALL (SELECT m FROM ONLY r [UNBOUNDED])",
    "SELECT s.n, r.m FROM s ASOF LEFT JOIN r ON s.k = r.k AND r.ts <= s.ts",
    "SELECT n FROM (s [RANGE '1 s'] JOIN v ON true), LATERAL (SELECT 1) l WHERE ts > stream.now()",
    'SELECT * FROM s AS i (ts, k) MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts ASC NULLS LAST'
    ' MEASURES FINAL LAST(b.n) AS x, RUNNING sum(b.n) AS "é", CLASSIFIER() AS c ALL ROWS PER MATCH'
    " AFTER MATCH SKIP TO FIRST b PATTERN (u (b | c){1,3}? d*) WITHIN 1 HOUR"
    " DEFINE b AS n > PREV(n, 1), d AS count(d.*) < 2) AS m",
    "SELECT x FROM (TABLE s) q MATCH_RECOGNIZE (ORDER BY ts MEASURES MATCH_NUMBER() AS x,"
    " FIRST(u.n) + 1 AS y ONE ROW PER MATCH AFTER MATCH SKIP TO NEXT ROW PATTERN (u+ b)"
    " DEFINE b AS b.n > avg(u.n))",
]
STATEMENTS = [f"CREATE CONTINUOUS VIEW x AS {query}" for query in QUERIES] + [
    "CREATE STREAM IF NOT EXISTS public.x (ts timestamp NOT NULL, n int DEFAULT 1 CHECK (n > 0),"
    " g int GENERATED ALWAYS AS (n * 2) STORED) WITH (event_time = ts, lateness = '1 s')",
    "CREATE STREAM x (a, b) WITH (retention = '1 h', event_time = a) AS SELECT ts, n FROM s",
    "CREATE OR REPLACE CONTINUOUS VIEW v (k, count) WITH (force = true, every = '1 s') AS"
    " SELECT k, count(*), max(n) FROM s GROUP BY k",
    "CREATE CONTINUOUS TRIGGER x ON public.s FOR EACH EVENT WHEN (new.n > 0)"
    " WITH (on_error = 'reject', start = 'earliest') EXECUTE FUNCTION public.f()",
    "ALTER STREAM IF EXISTS s ADD COLUMN z numeric(4, 1) NOT NULL DEFAULT 1.5, DROP COLUMN a",
    "ALTER STREAM d SET (retention = '1 h', on_error = 'stop'), RESET (notify)",
    "ALTER STREAM s RENAME COLUMN n TO z; ALTER STREAM public.s OWNER TO CURRENT_USER",
    "ALTER CONTINUOUS VIEW v SET (grace = '1 s'); ALTER CONTINUOUS VIEW v RENAME TO x",
    "ALTER CONTINUOUS VIEW public.v PAUSE; ALTER CONTINUOUS TRIGGER g ON s RESUME",
    "DROP CONTINUOUS TRIGGER IF EXISTS g ON s; DROP CONTINUOUS VIEW v; DROP STREAM d, r CASCADE",
    "CREATE FUNCTION x() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END; TABLE t",
]
ODDITIES = ["(", ")", "[", "]", ",", ";", ".", "*", "''", '"é"', "U&'\\00e9'", 'U&"x"', "$1", "-1",
            "0", "1e400", "9223372036854775807", "'infinity'", "'178000000 years'", "NULL", "--",
            "/*", "'", "::", "x" * 70, "B'1'", "$$", "VALUES (1)", "INTO", "DEFAULT", "DISTINCT",
            "TEMP", "OPTIONS (id '1')", "(SELECT 1)", "OVER ()", "ORDER BY 1", "LIMIT 0"]


def split(statement):
    return re.findall(r"""'[^']*'|"[^"]*"|\w+|[<>:]=?|\S""", statement)


def mutate(rng, corpus):
    tokens = list(rng.choice(corpus))
    for _ in range(rng.choice([1, 1, 1, 2, 2, 4])):
        start = rng.randrange(len(tokens) + 1)
        end = start + rng.choice([0, 1, 1, 1, 2, 5, 1000])
        donor = rng.choice(corpus)
        place = rng.randrange(len(donor))
        tokens[start:end] = rng.choice([
            [], [rng.choice(ODDITIES)], [donor[place]], donor[place:place + rng.randint(2, 9)],
            tokens[start:end] * 2, ["("] + tokens[start:end] + [")"]])
    return " ".join(tokens)


def attempt(db, action):
    """The SQLSTATE and message of an action that is undone either way."""
    try:
        with db.transaction():
            action()
            raise psycopg.Rollback
    except psycopg.Error as error:
        return error.sqlstate or "lost", error.diag.message_primary
    return "00000", ""


def is_ordinary(state):
    return state not in ("lost", "XX000", "57014")


def test_statements(db):
    cql(db, SETUP)
    sync(db)
    db.execute("SET statement_timeout = '30 s'")
    for statement in STATEMENTS:
        assert attempt(db, lambda: cql(db, statement)) == ("00000", ""), statement

    rng, corpus = random.Random(SEED), [split(statement) for statement in STATEMENTS]
    states, faults = Counter(), {}
    for _ in range(ROUNDS):
        statement = mutate(rng, corpus)
        state, message = attempt(db, lambda: cql(db, statement))
        assert state != "lost", statement
        states[state] += 1
        if not is_ordinary(state):
            faults[message] = statement

        # What is accepted must also run, and be told again.
        if state == "00000" and re.fullmatch(r"CREATE CONTINUOUS VIEW x AS [^;]*", statement):
            cql(db, statement)
            sync(db)
            failures = rows(db, "SELECT last_error FROM stream.views"
                            " WHERE status <> 'running' OR definition IS NULL")
            faults.update({message: statement for message, in failures})
            cql(db, "DROP CONTINUOUS VIEW x")
    assert faults == {}
    assert states["00000"] > ROUNDS / 100 and len(states) > 10


def test_stored_events(db):
    """The bytes within a built-in value are trusted, as those of a heap page are."""
    db.execute("""CREATE TYPE mood AS ENUM ('good', 'bad');
                  CREATE TYPE part AS (n int, t text, moods mood[], during tstzrange)""")
    cql(db, """CREATE STREAM s (spare int2, ts timestamptz, b bool, t text, id uuid, a int8[],
                                mood mood, p part, ps part[], r int4range, v int2vector,
                                o oidvector, m int4multirange, long bytea)
               WITH (event_time = ts)""")
    insert = """INSERT INTO s (ts, b, t, id, a, mood, p, ps, r, v, o, m, long)
                SELECT to_timestamp(n), true, nullif(repeat('x', n), 'xx'), md5('')::uuid,
                       '[0:1][1:2]={{1,2},{NULL,4}}', 'bad', p, ARRAY[p, NULL], int4range(n, 9),
                       '1 2', '3', '{[1,2),[4,5)}', repeat('y', 150 * (n % 2))::bytea
                FROM generate_series(1, 2) n,
                     (SELECT (1, 't', '{good}', '[2020-01-01,)')::part AS p) q"""
    db.execute(insert)
    cql(db, "ALTER STREAM s DROP spare, ADD late text DEFAULT 'z'")
    db.execute(insert)
    sync(db)
    chunks = rows(db, "SELECT xid, data FROM stream_catalog.log WHERE events > 0 ORDER BY xid")
    reads = ["SELECT sum(pg_column_size(s)), sum(octet_length((a, p, ps, r, v, o, m)::text))"
             " FROM s",
             "SELECT count(m), count(late) FROM s",
             "SELECT count(long) FROM stream.window(NULL::s, interval '1 day')"]
    assert len(chunks) == 2 and all(value(db, read) > 0 for read in reads)

    rng, states, faults = random.Random(SEED), Counter(), {}
    for _ in range(ROUNDS):
        xid, data = rng.choice(chunks)
        data, read = bytearray(data), rng.choice(reads)
        for _ in range(rng.choice([1, 1, 2, 5])):
            place = rng.randrange(len(data) + 1)
            byte = rng.choice([0, 1, 2, 3, 0x7f, 0x80, 0x81, 0xff, rng.randrange(256)])
            length, new = rng.choice([(1, [byte])] * 6 + [
                (1, []), (0, [byte]), (5, [0xff] * 4 + [byte]), (10, [0xff] * 9 + [byte]),
                (len(data), [])])
            data[place:place + length] = new

        def damage_and_read():
            db.execute("UPDATE stream_catalog.log SET data = %s WHERE xid = %s AND events > 0",
                       (data, xid))
            db.execute(read)

        state, message = attempt(db, damage_and_read)
        assert state != "lost", data.hex()
        states[state] += 1
        if not is_ordinary(state):
            faults[message] = data.hex()
    assert faults == {}
    assert min(states["00000"], states["XX001"]) > ROUNDS / 20


def views(query):
    return f"CREATE CONTINUOUS VIEW x AS {query}"


def nested(depth):
    return views(f"SELECT {'(' * depth}n{')' * depth} FROM s")


def padded(size):
    return views(f"SELECT n /* {'x' * size} */ FROM s")


def branches(count):
    return views(" UNION ALL ".join(["SELECT n FROM s [ROWS 1]"] * count))


LIMITS = {
    "nesting": (nested(1000), nested(1001), "54001"),
    "unclosed": (nested(1), views("SELECT " + "(" * 500000), "54001"),
    "statement": (padded(1000000), padded(1 << 20), "54000"),
    "block": (f"SELECT '{'x' * 2000000}'", f"SELECT '{'x' * (16 << 20)}'", "54000"),
    "operators": (branches(100), branches(1000), "54001"),
    "clauses": (branches(2), views("SELECT 1 FROM s [NOW]" + ", s [NOW]" * 2000), "54001"),
    "hop": (views("SELECT n FROM s [HOP 100000 SECONDS EVERY 1 SECOND] WHERE false"),
            views("SELECT n FROM s [HOP 100001 SECONDS EVERY 1 SECOND]"), "54000"),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_limits(db, limit):
    within, beyond, expected = LIMITS[limit]
    cql(db, "CREATE STREAM s (n int)")
    db.execute("SET statement_timeout = '30 s'; SET log_min_error_statement = panic")
    assert attempt(db, lambda: cql(db, beyond))[0] == expected
    cql(db, within)
    sync(db)
    assert value(db, "SELECT count(*) FROM stream.views WHERE status <> 'running'") == 0

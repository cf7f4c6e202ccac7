"""The column "definition" is a statement that makes the same object again."""

import random
import re

import pytest

from support import cql, rows, sync, value

SCHEMA = """
    CREATE TABLE prices (k text PRIMARY KEY, price int, since timestamptz);
    CREATE FUNCTION "changes"(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT n + 1';
    CREATE STREAM s (ts timestamptz, k text, v int, arrival int, window_start int)
        WITH (event_time = ts, lateness = '0');
    CREATE STREAM "Odd ""one" (ts timestamptz, k text, "select" int)
        WITH (event_time = ts, lateness = '0')"""
EVENTS = """
    INSERT INTO prices VALUES ('a', 5, to_timestamp(3)), ('b', 7, to_timestamp(100));
    INSERT INTO "Odd ""one" SELECT to_timestamp(7 * n), chr(97 + n % 2), n
        FROM generate_series(0, 30) n;
    INSERT INTO s SELECT to_timestamp(3 * n), chr(97 + n % 3), n * 7 % 11, n % 2, n
        FROM generate_series(1, 60) n"""
MATCH = "SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts, v DESC NULLS LAST {})"

# What follows a view's name, and a part of how that must be spelled again
VIEWS = [
    ("AS SELECT count(*) FROM s [RANGE '90 s' SLIDE '500 ms']",
     "s [RANGE 90 SECONDS SLIDE 500 MILLISECONDS]"),
    ("AS SELECT sum(v) FROM s [RANGE '1 day 1 s']", "[RANGE '1 day 00:00:01']"),
    ("AS SELECT v FROM s [ROWS 3 SLIDE 2 WHERE k = ']' OR v IN (1, 2, 3)] x",
     "s x [ROWS 3 SLIDE 2"),
    ("AS SELECT v FROM s [PARTITION BY k, arrival ROWS 2]", '[PARTITION BY k, "arrival" ROWS 2]'),
    ("AS SELECT count(*) FROM s [NOW]", "[NOW]"),
    ("AS SELECT count(*) FROM s [UNBOUNDED] SAMPLE 100 PERCENT", "[UNBOUNDED] SAMPLE 100 PERCENT"),
    ("AS SELECT count(*) FROM s SAMPLE 1e2 PERCENT", "s SAMPLE 100 PERCENT"),
    ("AS SELECT count(*) FROM s [SINCE to_timestamp(30)]", "[SINCE '1970-01-01 00:00:30+00'"),
    ("AS SELECT count(*) FROM s [BETWEEN to_timestamp(9) AND to_timestamp(30)]", "[BETWEEN '1970"),
    ("AS SELECT count(*) FROM s [RANGE 1 HOUR ON ARRIVAL]", "[RANGE 1 HOUR ON ARRIVAL]"),
    ("(a, b) WITH (retention = '1000 years', notify = 'it''s') AS SELECT window_end, count(*)"
     " FROM s [TUMBLE 1 MONTH OFFSET -6 HOURS AT TIME ZONE 'Asia/Tokyo' WHERE window_start > 3]"
     " GROUP BY 1",
     "[TUMBLE 1 MONTH OFFSET '-06:00:00' AT TIME ZONE 'Asia/Tokyo' WHERE s.window_start_1 > 3]"),
    ("WITH (emit = 'final') AS SELECT ISTREAM(window_end, max(v)) FROM s"
     " [HOP 1 MINUTE EVERY 30 SECONDS] GROUP BY 1", "[HOP 1 MINUTE EVERY 30 SECONDS]"),
    ("AS SELECT k, window_end FROM s [SESSION GAP 10 SECONDS PARTITION BY k] GROUP BY 1, 2",
     "[SESSION GAP 10 SECONDS PARTITION BY k]"),
    ("AS SELECT window_end, sum(price) FROM ONLY prices [TUMBLE 1 MINUTE ON since] GROUP BY 1",
     "ONLY prices [TUMBLE 1 MINUTE ON since]"),
    ("AS SELECT k, v, price FROM s [PARTITION BY k ROWS 2 WHERE k > ''] JOIN prices USING (k)",
     "s [PARTITION BY k ROWS 2 WHERE s.k > ''::text]"),
    ('AS SELECT k, v, "select" FROM s [ROWS 2] FULL JOIN "Odd ""one" [ROWS 1] USING (k)',
     '"Odd ""one" [ROWS 1]'),
    ("AS SELECT b FROM s x(a, b) [ROWS 2 WHERE b <> 'a'] UNION ALL SELECT k FROM s [ROWS 1]",
     "s x(a, b, v, arrival, window_start) [ROWS 2 WHERE x.b <> 'a'::text]"),
    ('AS WITH w AS (SELECT * FROM s [ROWS 5]) SELECT v FROM w WHERE v IN '
     '(SELECT "select" % 11 FROM "Odd ""one" [ROWS 9])', "[ROWS 9]"),
    ('AS SELECT v, o."select", p."select" FROM s ASOF LEFT JOIN "Odd ""one" o ON o.k = s.k'
     ' AND o.ts <= s.ts ASOF JOIN "Odd ""one" p ON p.ts < s.ts', 'ASOF LEFT JOIN "Odd ""one" o ON'),
    ('AS SELECT "changes"(v) FROM s "asof" JOIN prices ON price > "asof".v', '"asof"'),
    ("AS " + MATCH.format("""MEASURES FIRST(a.v, 1) AS f, LAST(b.v + 1) AS l, PREV(v, 2) AS p,
         PREV(FIRST(a.v)) AS pf, count(b.*) AS n, sum(v) FILTER (WHERE v > 1 OR v = 0) AS s,
         array_agg(DISTINCT b.v ORDER BY b.v) AS vs, MATCH_NUMBER() AS m, CLASSIFIER() AS c
         AFTER MATCH SKIP TO LAST b PATTERN (a{1,2}? (b | "C c")+) WITHIN 1 MINUTE
         DEFINE b AS b.v > PREV(b.v), "C c" AS v = avg(a.v) AND k <> ''"""),
     "PREV(FIRST(a.v)) AS pf, count(b.*) AS n"),
    ("AS " + MATCH.format("""MEASURES FINAL LAST(b.v) AS l, FINAL max(a.v) AS m, CLASSIFIER(a) AS c
         ALL ROWS PER MATCH OMIT EMPTY MATCHES AFTER MATCH SKIP TO NEXT ROW PATTERN (a b*)
         DEFINE b AS v > a.v""") + " m WHERE l > 0", "FINAL LAST(b.v) AS l, FINAL max(a.v) AS m"),
    ("AS SELECT n FROM (SELECT ts, v FROM s WHERE v > 1) q MATCH_RECOGNIZE (ORDER BY ts MEASURES"
     " count(*) AS n PATTERN (a b) DEFINE b AS v > a.v) m", ") input MATCH_RECOGNIZE (")]


def definition(db, name, view="views"):
    return value(db, f"SELECT definition FROM stream.{view} WHERE name = %s::regclass", [name])


def essence(db, view):
    """Its plan, its columns and its rows."""
    cursor = db.execute(f"TABLE {view}")
    return ([line.split("  (")[0] for line, in rows(db, "SELECT stream.explain(%s)", [view])][1:],
            [column.name for column in cursor.description], sorted(cursor, key=repr))


def copy_views(db, count):
    for number in range(count):
        cql(db, definition(db, f"v{number}").replace(f".v{number} ", f".copy{number} ", 1))


def test_views(db):
    cql(db, SCHEMA)
    for number, (text, spelling) in enumerate(VIEWS):
        cql(db, f"CREATE CONTINUOUS VIEW v{number} {text}")
        written = definition(db, f"v{number}")
        assert spelling in written and "stream." not in written, written
    copy_views(db, len(VIEWS))
    db.execute(EVENTS)
    sync(db)
    for number in range(len(VIEWS)):
        original = essence(db, f"v{number}")
        assert essence(db, f"copy{number}") == original and original[2], VIEWS[number][0]
        assert definition(db, f"copy{number}").replace(".copy", ".v", 1) == (
            definition(db, f"v{number}"))


@pytest.mark.parametrize("setting", [
    "search_path = stream, public", "search_path = ''", "quote_all_identifiers = on",
    "IntervalStyle = sql_standard", "IntervalStyle = iso_8601", "DateStyle = German",
    "standard_conforming_strings = off"])
def test_the_readers_settings_do_not_matter(db, setting):
    cql(db, SCHEMA + rf"""; CREATE CONTINUOUS VIEW v0 WITH (notify = 'a\b') AS
        SELECT stream.approx_count_distinct(v) FROM s [RANGE '1 day 1 s' WHERE k <> '\'];
        CREATE CONTINUOUS VIEW v1 AS SELECT count(*) FROM s [SINCE to_timestamp(86400)];
        CREATE CONTINUOUS VIEW v2 {VIEWS[-1][0]}""")
    query = "SELECT definition FROM stream.views ORDER BY name::text"
    before = rows(db, query)
    db.execute(f"SET {setting}")
    written = rows(db, query)
    assert not any(re.search("over_|match_v", text) for text, in written)
    cql(db, "DROP CONTINUOUS VIEW public.v0, public.v1, public.v2")
    for text, in written:
        cql(db, text)
    db.execute("RESET ALL")
    assert [(text.replace('"', ""),) for text, in rows(db, query)] == before


def test_renamed_objects_have_their_new_names(db):
    texts = ["AS SELECT k, sum(v) FROM s [ROWS 9 WHERE v > 1] JOIN prices USING (k) GROUP BY k",
             "AS " + MATCH.format("MEASURES b.v AS x ALL ROWS PER MATCH PATTERN (a b)")]
    cql(db, SCHEMA)
    for number, text in enumerate(texts):
        cql(db, f"CREATE CONTINUOUS VIEW v{number} {text}")
    db.execute(EVENTS)
    cql(db, """ALTER STREAM s RENAME k TO key; ALTER STREAM s RENAME v TO amount;
               ALTER STREAM s RENAME TO sales; ALTER STREAM sales ADD COLUMN note text;
               ALTER CONTINUOUS VIEW v0 RENAME COLUMN sum TO total;
               ALTER CONTINUOUS VIEW v0 SET (on_error = 'stop')""")
    assert definition(db, "v0").startswith(
        "CREATE CONTINUOUS VIEW public.v0 (k, total) WITH (on_error = 'stop') AS")
    copy_views(db, len(texts))
    sync(db)
    for number in range(len(texts)):
        assert essence(db, f"copy{number}")[1:] == essence(db, f"v{number}")[1:]


def test_markers_that_were_written_by_hand_still_run(db):
    """Each is mangled at random.  What CREATE accepts must have a definition that it accepts."""
    cql(db, SCHEMA)
    stored = []
    for text, _ in VIEWS:
        cql(db, f"CREATE CONTINUOUS VIEW v {text}")
        query = value(db, "SELECT pg_get_viewdef('\"v$query\"'::regclass)")
        stored.append(re.search(r"FROM \((.*)\) query", query, re.DOTALL)[1])
        cql(db, "DROP CONTINUOUS VIEW v")
    edits = [(r"\) \w+(\(.*?\))?(?=\s|\)|$)", ")"), (r" IS TRUE", ""), (r"'\w+'::text", "NULL"),
             (r"stream\.match_value\([^()]*, (\w+\.\w+)\)", r"\1"), (r" AS \w+", ""),
             (r"(stream\.\w+\([^()]*\)) AND (stream\.\w+\([^()]*\))", r"\2 AND \1"),
             (r"stream\.keeping\(", "stream.keeping(condition => "), (r"^", "")]
    rng = random.Random(1)
    accepted = 0
    for query in stored * 6:
        pattern, replacement = rng.choice(edits)
        if not (places := list(re.finditer(pattern, query))):
            continue
        place = rng.choice(places)
        query = query[:place.start()] + place.expand(replacement) + query[place.end():]
        with db.transaction(force_rollback=True):
            try:
                cql(db, f"CREATE CONTINUOUS VIEW v0 AS {query}")
            except db.Error:
                continue
            copy_views(db, 1)
            assert essence(db, "copy0") == essence(db, "v0"), query
            accepted += 1
    assert accepted > 20


def test_streams_and_triggers(db):
    statements = {"orders": """CREATE STREAM public.orders (
    id bigserial NOT NULL,
    n integer NOT NULL GENERATED ALWAYS AS IDENTITY \
(START 5 INCREMENT 2 MINVALUE 1 MAXVALUE 99 CACHE 1),
    "Local time" timestamp without time zone DEFAULT LOCALTIMESTAMP,
    note character varying(10) COLLATE "C" DEFAULT 'it''s'::character varying,
    twice integer GENERATED ALWAYS AS ((n * 2)) STORED,
    CONSTRAINT orders_pkey PRIMARY KEY (id, n),
    CONSTRAINT positive CHECK ((n > 0))
) WITH (event_time = 'Local time', timezone = 'Asia/Tokyo', idle = 'off', on_duplicate = 'skip')""",
                  "keyed": """CREATE STREAM public.keyed (
    k text,
    CONSTRAINT one UNIQUE NULLS NOT DISTINCT (k)
) WITH (retention = '01:00:00')""",
                  "inherits": """CREATE STREAM public.inherits \
WITH (retention = '01:00:00', on_error = 'stop') AS
 SELECT "Local time"
   FROM orders""",
                  "own": """CREATE STREAM public.own (at) \
WITH (event_time = 'at', timezone = 'Asia/Tokyo') AS
 SELECT "Local time"
   FROM orders"""}
    for name, statement in statements.items():
        cql(db, statement)
        assert definition(db, name, "streams") == statement
    assert definition(db, "own") == statements["own"]

    cql(db, """CREATE SCHEMA "a b"; CREATE FUNCTION "a b".f(keyed) RETURNS void LANGUAGE sql AS '';
               CREATE FUNCTION "a b".f(keyed[]) RETURNS void LANGUAGE sql AS '';
               CREATE CONTINUOUS TRIGGER "T" ON keyed FOR EACH TRANSACTION WHEN (new.k > 'a')
                   EXECUTE FUNCTION "a b".f""")
    trigger = value(db, "SELECT definition FROM stream.triggers")
    cql(db, f'DROP CONTINUOUS TRIGGER "T" ON keyed; {trigger}')
    assert value(db, "SELECT definition FROM stream.triggers") == trigger

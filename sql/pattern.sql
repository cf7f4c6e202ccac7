-- MATCH_RECOGNIZE: what it finds, and when.
CREATE SCHEMA pattern;
SET search_path = pattern, public;

CREATE TABLE names (sym text PRIMARY KEY, name text);
INSERT INTO names VALUES ('a', 'Acme'), ('b', 'Bolt');
DO LANGUAGE cql $$
  CREATE STREAM s (price int, sym text, ts timestamptz) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW dips AS SELECT ISTREAM(*) FROM s MATCH_RECOGNIZE (
    PARTITION BY sym ORDER BY ts
    MEASURES MATCH_NUMBER() AS n, top.price AS top, LAST(down.price) AS bottom, price AS last,
      count(down.*) AS falls, avg(up.price)::float8 AS mean, PREV(FIRST(up.price), 2) AS before,
      string_agg(CLASSIFIER(), ' ') AS path, count(DISTINCT price) AS prices,
      array_agg(price ORDER BY price DESC) FILTER (WHERE CLASSIFIER() <> 'top') AS sorted
    AFTER MATCH SKIP TO LAST up
    PATTERN (top down+ up+) WITHIN 1 MINUTE
    DEFINE down AS price < PREV(price), up AS up.price > PREV(up.price));

  CREATE CONTINUOUS VIEW steps AS
    WITH named AS (SELECT s.*, name FROM s JOIN names USING (sym) WHERE sym = 'a')
    SELECT * FROM named AS x MATCH_RECOGNIZE (
      PARTITION BY x.sym ORDER BY ts
      MEASURES CLASSIFIER() AS var, RUNNING sum(price) AS so_far, FINAL sum(price) AS total,
        LAST("Low".price, 1) AS low, FINAL LAST("Low".price) AS lowest
      ALL ROWS PER MATCH
      PATTERN (high "Low"{2,} /* reluctant: */ other*? high)
      DEFINE high AS price >= 10, "Low" AS price < high.price AND sum("Low".price) < 20) AS m;

  CREATE CONTINUOUS VIEW empties AS SELECT ISTREAM(*) FROM (SELECT * FROM s WHERE sym = 'b')
    MATCH_RECOGNIZE (PARTITION BY sym ORDER BY ts MEASURES count(*) AS n, price AS last
                     PATTERN (a*) DEFINE a AS price > 5);

  CREATE CONTINUOUS VIEW counted AS SELECT name, count(*), array_agg(p ORDER BY p) FROM names
    JOIN s MATCH_RECOGNIZE (PARTITION BY sym ORDER BY ts MEASURES b.price AS p
                            AFTER MATCH SKIP TO NEXT ROW
                            PATTERN (a b) DEFINE b AS price > a.price) m USING (sym)
    GROUP BY name;
$$;
INSERT INTO s SELECT price, 'a', t(i) FROM unnest('{10,8,6,9,12,7,11}'::int[]) WITH ORDINALITY u (price, i)
  UNION ALL SELECT price, 'b', t(i) FROM unnest('{5,6,7,5}'::int[]) WITH ORDINALITY u (price, i);
CALL sync();
TABLE dips;
SELECT * FROM steps ORDER BY ts;
TABLE empties;
SELECT * FROM counted ORDER BY 1;
SELECT substring(line, '(Match.*)  \(in=') AS plan FROM stream.explain('dips') line WHERE line ~ 'Match';

-- Names are followed, and the deadline decides the match that could have grown.
ALTER FOREIGN TABLE s RENAME price TO cost;
SELECT left(outcome('ALTER FOREIGN TABLE s DROP COLUMN cost'), 5);
CALL reload_views();
SELECT stream.advance('s', t(100));
CALL sync();
SELECT n, path, sec(stream_time) FROM dips;
SELECT pg_get_viewdef('"empties$query"') LIKE '%cost%' AS renamed;

-- Further keys order the rows of one time, across a union too.
DO LANGUAGE cql $$
  CREATE STREAM l (ts timestamptz, k int, v int) WITH (event_time = ts, lateness = '0');
  CREATE STREAM r (ts timestamptz, k int, v int) WITH (event_time = ts, lateness = '0');
  CREATE CONTINUOUS VIEW merged AS SELECT * FROM (TABLE l UNION ALL TABLE r) u MATCH_RECOGNIZE (
    ORDER BY ts, v DESC MEASURES array_agg(v) AS vs PATTERN (a{3})) m (triple);
$$;
BEGIN;
INSERT INTO l VALUES (t(1), 0, 1), (t(1), 0, 3), (t(3), 0, 5);
INSERT INTO r VALUES (t(1), 0, 2), (t(2), 0, 9), (t(3), 0, NULL);
COMMIT;
INSERT INTO l VALUES (t(3), 0, 6);
CALL sync();
TABLE merged;
SELECT reason, event->'v' AS v FROM stream.rejects WHERE name = 'merged'::regclass;

-- Stragglers, and expressions that fail
DO LANGUAGE cql $$
  CREATE STREAM e (ts timestamptz, k int, v int) WITH (event_time = ts, lateness = '0');
  CREATE CONTINUOUS VIEW pairs AS SELECT * FROM e MATCH_RECOGNIZE (
    PARTITION BY k ORDER BY ts MEASURES a.v AS a, b.v AS b, 10 / (b.v - 7) AS q
    PATTERN (a b) WITHIN '10 s' DEFINE b AS 100 / v > 0);
  CREATE CONTINUOUS VIEW stuck AS SELECT * FROM (SELECT * FROM e WHERE k = 2) MATCH_RECOGNIZE (
    ORDER BY ts MEASURES a.v AS a AFTER MATCH SKIP TO a PATTERN (a b));
$$;
INSERT INTO e VALUES (t(100), 1, 1), (t(101), 1, 0), (t(102), 1, 2), (t(100), 2, 3), (t(101), 2, 7),
  (t(100), 3, 4), (t(112), 4, 5), (t(115), 5, 6);
INSERT INTO e VALUES (t(101), 1, 11);  -- behind its partition
INSERT INTO e VALUES (t(105), 3, 12);  -- behind a deadline that has passed
INSERT INTO e VALUES (t(50), 6, 13);   -- over a minute behind the clock
INSERT INTO e VALUES (t(113), 4, 14);  -- counts
CALL sync();
SELECT * FROM pairs ORDER BY k;
SELECT name, reason, event->'v' AS v, sqlstate FROM stream.rejects
WHERE name IN ('pairs'::regclass, 'stuck'::regclass) ORDER BY name::text, (event->'v')::int;
SELECT late, failed FROM stream.views WHERE name = 'pairs'::regclass;

-- Users' aggregates, any type, matches within other queries, and a date as the time
CREATE FUNCTION scrambled(a int[]) RETURNS text LANGUAGE plpgsql IMMUTABLE
AS $$ BEGIN a[1] := -a[1]; RETURN a::text; END $$;
CREATE AGGREGATE scramble(int) (sfunc = array_append, stype = int[], finalfunc = scrambled);
SET client_min_messages = warning;
DO LANGUAGE cql $$
  CREATE STREAM d (day date, k numeric, v int, note text) WITH (event_time = day);
  CREATE CONTINUOUS VIEW own AS SELECT v, b, size, guarded FROM d MATCH_RECOGNIZE (
    PARTITION BY k ORDER BY day
    MEASURES scramble(v) AS b, length(PREV(note)) AS size,
      CASE WHEN v <> 2 THEN LAST(10 / (v - 2)) END AS guarded
    ALL ROWS PER MATCH OMIT EMPTY MATCHES PATTERN (a*) WITHIN 2 DAYS DEFINE a AS v < 4);
  CREATE CONTINUOUS VIEW ranked AS SELECT v, sum(v) OVER (ORDER BY v DESC) FROM d MATCH_RECOGNIZE (
    ORDER BY day MEASURES v AS v PATTERN (a b));
  CREATE CONTINUOUS VIEW matched AS SELECT v FROM d WHERE v IN (
    SELECT w FROM d MATCH_RECOGNIZE (ORDER BY day MEASURES a.v AS w PATTERN (a b)));
$$;
RESET client_min_messages;
INSERT INTO d SELECT date '2024-01-01' + i, round(1, i), i, repeat('x', 10000 * i)
FROM generate_series(1, 4) i;
CALL sync();
SELECT * FROM own ORDER BY v;
SELECT * FROM ranked ORDER BY v;
SELECT * FROM matched ORDER BY v;

-- Matches are a stream, which another pattern can read.
DO LANGUAGE cql $$
  CREATE STREAM doubles AS SELECT * FROM d MATCH_RECOGNIZE (
    ORDER BY day MEASURES LAST(day) AS day, sum(v) AS v PATTERN (a b));
  CREATE STREAM timed WITH (event_time = day) AS SELECT * FROM d MATCH_RECOGNIZE (
    ORDER BY day MEASURES LAST(day) AS day, sum(v) AS v PATTERN (a b));
  CREATE CONTINUOUS VIEW quadruples AS SELECT * FROM timed MATCH_RECOGNIZE (
    ORDER BY day MEASURES array_agg(v) AS vs PATTERN (a b));
$$;
CALL sync();
SELECT v FROM doubles ORDER BY v;
TABLE quadruples;

-- A long run is one partial match, and the limits fail only their own views.
DO LANGUAGE cql $$
  CREATE STREAM big (ts timestamptz, v int) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW long AS SELECT count(*), max(total) FROM big MATCH_RECOGNIZE (
    ORDER BY ts MEASURES sum(v) AS total ALL ROWS PER MATCH PATTERN ((a | b)+ c)
    DEFINE c AS v = 50000, a AS v < 50000, b AS v < 50000);
  CREATE CONTINUOUS VIEW too_long AS SELECT * FROM big MATCH_RECOGNIZE (
    ORDER BY ts MEASURES count(*) AS n PATTERN (a+));
  CREATE CONTINUOUS VIEW too_many AS SELECT * FROM big MATCH_RECOGNIZE (
    ORDER BY ts MEASURES count(*) AS n PATTERN ((a | b)+ c) DEFINE c AS count(a.*) < 0);
$$;
INSERT INTO big SELECT t(i), i FROM generate_series(1, 100001) i;
SET client_min_messages = error;
CALL sync();
RESET client_min_messages;
TABLE long;
SELECT name, status, last_error FROM stream.views WHERE status <> 'running' ORDER BY name::text;

CALL drop_schema('pattern');

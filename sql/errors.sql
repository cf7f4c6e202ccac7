-- Bad statements, and features that are refused by name.
CREATE SCHEMA errors;
SET search_path = errors, public;

DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, k text, v int) WITH (event_time = ts);
  CREATE TABLE tab (k text);
  CREATE VIEW plain AS TABLE s;
  CREATE CONTINUOUS VIEW cv AS SELECT k FROM s;
$$;

-- Errors point into the text as typed.
DO LANGUAGE cql $$ CREATE CONTINUOUS VIEW x AS SELECT nope FROM s [ROWS 1] $$;
DO LANGUAGE cql $$ SELECT 'ééé';
  CREATE CONTINUOUS VIEW x AS SELECT ISTREAM('ü', k)
  FROM s [RANGE 5 MINUTES] WHERE 'ñ' = nope $$;
DO LANGUAGE cql $$ CREATE CONTINUOUS VIEW x AS SELECT k FROM s [RANGE 5] $$;
DO LANGUAGE cql $$ CREATE CONTINUOUS VIEW x AS SELECT k FROM s [RANGE 'soon'] $$;
DO LANGUAGE cql $$ CREATE CONTINUOUS VIEW x AS SELECT k FROM s [ROWS 0] $$;
DO LANGUAGE cql $$ CREATE CONTINUOUS VIEW x AS SELECT k FROM s [HOP 1 HOUR] $$;
DO LANGUAGE cql $$ CREATE CONTINUOUS VIEW x AS SELECT k FROM s [PARTITION BY z ROWS 1] $$;
DO LANGUAGE cql $$ CREATE CONTINUOUS VIEW x AS SELECT sum(v) FROM s [TUMBLE 1 HOUR] $$;
DO LANGUAGE cql $$ CREATE CONTINUOUS VIEW x AS SELECT k, now() FROM s $$;
DO LANGUAGE cql $$ CREATE CONTINUOUS VIEW x WITH (emit = 'x') AS SELECT k FROM s $$;
DO LANGUAGE cql $$ CREATE STREAM x (v int) WITH (event_time = v) $$;
DO LANGUAGE cql $$ CREATE STREAM x (v int) WITH (colour = 'red') $$;
DO LANGUAGE cql $$ CREATE STREAM x (v nope) $$;
DO LANGUAGE cql $$ CREATE STREAM x (v int,) $$;
DO LANGUAGE cql $$ CREATE CONTINUOUS TABLE x $$;
DO LANGUAGE cql $$ COMMIT $$;

\pset format unaligned
\pset tuples_only on
\pset fieldsep ' => '

-- Statements
SELECT q, outcome(q) FROM string_to_table($$CREATE STREAM
CREATE STREAM x
CREATE STREAM x (v int
CREATE STREAM x (v int PRIMARY KEY, w int UNIQUE)
CREATE STREAM x (v int REFERENCES tab (k))
CREATE STREAM x (v int) INHERITS (tab)
CREATE STREAM pg_temp.x (v int)
CREATE STREAM x (v int) WITH (event_time = nope)
CREATE STREAM x (v int) WITH (lateness = '1 s')
CREATE STREAM x (v int) WITH (retention = '-1 s')
CREATE STREAM x (v int) WITH (retention = 'long')
CREATE STREAM x (v int) WITH (retention)
CREATE STREAM x (v int) WITH (retention = '1 h', retention = '2 h')
CREATE STREAM x (v int) WITH (idle = '1 s')
CREATE STREAM x AS SELECT k FROM s
CREATE CONTINUOUS VIEW
CREATE CONTINUOUS VIEW x AS
CREATE CONTINUOUS VIEW pg_temp.x AS SELECT k FROM s
CREATE CONTINUOUS VIEW x AS SELECT ISTREAM(k FROM s; SELECT 1)
CREATE CONTINUOUS TRIGGER g ON s FOR EACH EVENT EXECUTE FUNCTION f
ALTER CONTINUOUS TRIGGER g ON s PAUSE
DROP CONTINUOUS TRIGGER g ON s
ALTER CONTINUOUS VIEW cv
ALTER CONTINUOUS VIEW s PAUSE
DROP STREAM
CREATE FUNCTION f() RETURNS int LANGUAGE cql AS ''$$, E'\n') q;

-- View options
SELECT o, outcome(format('CREATE CONTINUOUS VIEW x WITH (%s) AS SELECT k FROM s', o))
FROM string_to_table($$emit = 'final'
emit = 'final', grace = '1 s'
start = 'later'
on_error = 'ignore'
every = '1 s'
retention = '1 day'
notify = 'channel'
force = true$$, E'\n') o;

-- Windows
SELECT w, outcome('CREATE CONTINUOUS VIEW x AS SELECT k FROM s ' || w)
FROM string_to_table($$[]
[ROWS 1
[ROWS -1]
[PARTITION BY s ROWS 1]
[ROWS 1.5]
[ROWS 99999999999999999999]
[ROWS 2 SLIDE 0]
[ROWS 1] [ROWS 2]
[RANGE 0 SECONDS]
[RANGE '-1 s']
[RANGE 1 HOUR SLIDE 0 SECONDS]
[RANGE 99999999 DAYS]
[TUMBLE 1 MONTH]
[RANGE 1 YEAR]
[PARTITION BY ROWS 1]
[SESSION GAP 1 MINUTE PARTITION BY k]
[SINCE '2024-01-01']
[BETWEEN '2024-01-01' AND '2024-01-02']
[ROWS 1 WHERE v > 0]
[RANGE 1 HOUR ON ARRIVAL]
[TUMBLE 1 DAY AT TIME ZONE 'Europe/London']
[ROWS 1] SAMPLE 10 PERCENT
SAMPLE 10 PERCENT$$, E'\n') w;

-- Queries
SELECT q, outcome('CREATE CONTINUOUS VIEW x AS ' || q) FROM string_to_table($$SELECT 1
VALUES (1)
DELETE FROM tab
INSERT INTO tab VALUES ('a')
SELECT k INTO y FROM s
SELECT k FROM tab
SELECT k FROM tab [ROWS 1]
SELECT k FROM plain
SELECT k FROM cv
SELECT k FROM s JOIN tab USING (k)
SELECT a.k FROM s a [NOW], s b [ROWS 1]
SELECT a.k FROM s a ASOF JOIN s b ON a.k = b.k AND b.ts <= a.ts
SELECT a.k FROM s a ASOF RIGHT JOIN s b ON a.k = b.k AND b.ts <= a.ts
SELECT 1 FROM s ASOF FULL JOIN s b ON true
SELECT * FROM s MATCH_RECOGNIZE (ORDER BY ts PATTERN (a) DEFINE a AS v > 0)
SELECT k FROM s, LATERAL (SELECT v + 1) l
SELECT k FROM (SELECT k FROM s [ROWS 1]) q
SELECT k FROM s WHERE k IN (TABLE tab)
SELECT k FROM s UNION SELECT k FROM s
WITH q AS (TABLE s) TABLE q
SELECT * FROM stream.window(NULL::s, 1)
SELECT DISTINCT k FROM s
SELECT ISTREAM(DISTINCT k) FROM s
SELECT k FROM s LIMIT 1
SELECT k FROM s GROUP BY ROLLUP (k)
SELECT rank() OVER (ORDER BY v) FROM s
SELECT generate_series(1, v) FROM s
SELECT k FROM s FOR UPDATE
SELECT random() FROM s
SELECT sum(v) FILTER (WHERE random() < 0.5) FROM s
SELECT k FROM s GROUP BY k HAVING max(ts) > clock_timestamp()
SELECT current_date FROM s
SELECT age(ts) FROM s
SELECT k FROM s WHERE ts > stream.now()
SELECT ctid AS place FROM s
SELECT ROW(k, v) FROM s
SELECT $1 FROM s
SELECT ISTREAM(k), v FROM s
ISTREAM(SELECT DSTREAM(k) FROM s)
SELECT k FROM s WHERE stream.over_now()$$, E'\n') q;

-- Functions, with NULLs and with the wrong kind of object
SELECT q, outcome('SELECT ' || q) FROM string_to_table($$stream.sync(NULL)
stream.sync('-1 s')
stream.advance(NULL, t(1))
stream.advance('s', NULL)
stream.advance('s', 'infinity')
stream.advance('tab', t(1))
stream.advance(0, t(1))
stream.window(NULL::s, NULL::interval)
stream.window(NULL::s, NULL::bigint)
stream.window(NULL::s, -1)
stream.window(NULL::s, interval '-1 s')
stream.window(NULL::tab, 1)
stream.window(NULL::int, 1)
stream.explain(NULL)
stream.explain('s')
stream.explain(0)
stream.continuous(NULL, NULL, NULL, NULL)
stream.over_range(NULL, NULL)
stream.over_partition(NULL, NULL::int)
stream.bounds()
stream.guard()
stream.cql_validator(NULL)$$, E'\n') q;

-- Nothing was left behind.
SELECT relname FROM pg_class WHERE relnamespace = 'errors'::regnamespace ORDER BY 1;

CALL drop_schema('errors');

-- Joins of tables, windows and views
CREATE SCHEMA joins;
SET search_path = joins, public;
SET client_min_messages = warning;
SET jit = off;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on

-- Keys of many types, among them ones that are equal without being identical, or have no hash
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (a numeric, b text);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE keys (number serial, left_type text, right_type text, samples text[]);
INSERT INTO keys (left_type, right_type, samples) VALUES
  ('numeric', 'numeric', '{1.0,1.00,NaN,2}'), ('float8', 'float4', '{0,-0,NaN,0.1,0.5}'),
  ('int2', 'int8', '{-1,0,1}'), ('int', 'numeric', '{1,2}'), ('positive', 'int8', '{1,2}'),
  ('char(3)', 'char(5)', '{a,"a ",b}'), ('varchar', 'name', '{a,"a ",""}'), ('text COLLATE "POSIX"', 'text', '{a,A}'),
  ('interval', 'interval', '{1 day,24 hours,1 mon}'), ('date', 'timestamptz', '{2024-01-01,2024-01-01 10:00,infinity}'),
  ('jsonb', 'jsonb', '{1.0,1,[1],null}'), ('numeric[]', 'numeric[]', '{"{1.0}","{1}","{NULL}","{}"}'),
  ('pair', 'pair', '{"(1.0,a)","(1,a)","(,)"}'), ('mood', 'mood', '{sad,glad}'),
  ('numrange', 'numrange', '{"[1,2)","[1.0,2.0)",empty}'), ('money', 'money', '{1,2}'), ('varbit', 'varbit', '{1,10}'),
  ('tsvector', 'tsvector', '{a b,b a,c}'), ('box', 'box', '{"(0,0),(1,4)","(0,0),(2,2)","(0,0),(1,1)"}'),
  ('money[]', 'money[]', '{"{1}","{2}"}'), ('inet', 'cidr', '{10.0.0.0/8,10.0.0.1}');
CREATE TABLE cases (view text, query text);
CREATE PROCEDURE follow(view text, query text) LANGUAGE plpgsql AS $$
BEGIN
  CALL cql(format('CREATE CONTINUOUS VIEW %s AS %s', view, query));
  EXECUTE format('CREATE VIEW %s_plain AS %s', view, query);
  INSERT INTO cases VALUES (view, query);
EXCEPTION WHEN OTHERS THEN
  RAISE WARNING '%: %', query, SQLERRM;
END $$;
CREATE PROCEDURE drop_cases() LANGUAGE plpgsql AS $$
DECLARE
  views text := string_agg(view, ', ') FROM cases;
BEGIN
  CALL cql('DROP CONTINUOUS VIEW ' || views);
  DELETE FROM cases;
END $$;
CREATE VIEW faults AS
SELECT query || ': ' || string_agg(d, ', ') FROM cases, differences('TABLE ' || view, format('TABLE %s_plain', view)) d GROUP BY query
UNION ALL SELECT concat_ws(' ', name, status, last_error) FROM stream.views WHERE status <> 'running' OR failed > 0;
DO $$
DECLARE
  k keys;
BEGIN
  FOR k IN TABLE keys LOOP
    EXECUTE format('CREATE TABLE l%s (id serial, k %s); CREATE TABLE r%1$s (id serial, k %3$s)', k.number, k.left_type, k.right_type);
    EXECUTE (SELECT format('INSERT INTO l%s (k) VALUES %s, (NULL); INSERT INTO r%1$s (k) VALUES %2$s', k.number,
                           string_agg(format('(%L)', s), ', ')) FROM unnest(k.samples) s);
    CALL follow('keys' || k.number, format('SELECT l.id, l.k, r.id AS other, r.k AS other_k, l.k IN (SELECT k FROM r%s) AS found
                                            FROM l%1$s l LEFT JOIN r%1$s r ON l.k = r.k', k.number));
  END LOOP;
END $$;
CALL sync();
TABLE faults;
CALL reload_views();
DO $$ BEGIN
  EXECUTE (SELECT string_agg(format('DELETE FROM l%s WHERE id = 2; DELETE FROM r%1$s WHERE id = 1', number), ';') FROM keys);
END $$;
CALL sync();
TABLE faults;
SELECT count(*), count(*) FILTER (WHERE incremental) FROM stream.views;
CALL drop_cases();

-- Whole rows and plain views
CREATE TABLE a (x int, y int);
CREATE TABLE b (x int, z int);
CREATE TABLE c (z int, y int);
CREATE VIEW sums AS SELECT x, sum(z) AS total, 1 AS one FROM b GROUP BY x;
CREATE VIEW nested AS SELECT * FROM a LEFT JOIN sums USING (x);
DO $$
DECLARE
  query text;
  number int := 0;
BEGIN
  FOR query IN SELECT string_to_table($q$SELECT a, b FROM a FULL JOIN b USING (x)
SELECT a.x, b IS NULL AS alone, to_jsonb(b) FROM a LEFT JOIN b USING (x)
SELECT to_jsonb(j) FROM (a FULL JOIN b USING (x)) j
SELECT p.x FROM a p JOIN a q ON p = q
SELECT a, count(*) FROM a GROUP BY a
SELECT x FROM a WHERE a NOT IN (SELECT p FROM a p WHERE y > 1)
SELECT nested FROM nested
SELECT y, one, sums FROM a LEFT JOIN sums USING (x)
SELECT * FROM nested WHERE total > (SELECT min(total) FROM sums)
SELECT a.x, z FROM a JOIN b ON a.x IS NOT DISTINCT FROM b.x
SELECT x, (SELECT count(*) FROM b WHERE b.x = a.x) FROM a
SELECT a.x, l.z FROM a LEFT JOIN LATERAL (SELECT z FROM b WHERE b.x = a.x ORDER BY z LIMIT 1) l ON true
SELECT count(*) FROM a FULL JOIN b ON false
SELECT a.x, b.z FROM a JOIN b ON a.x = b.x AND b.z <> 0 AND 6 / b.z > a.y
SELECT a.x FROM a JOIN (SELECT * FROM b WHERE z <> 0) b ON a.y = 6 / b.z
WITH RECURSIVE r AS (SELECT x FROM a UNION SELECT z FROM r JOIN b USING (x)) TABLE r$q$, E'\n') LOOP
    number := number + 1;
    CALL follow('shape' || number, query);
  END LOOP;
END $$;
INSERT INTO a VALUES (1, 1), (1, 1), (2, 2), (NULL, NULL);
INSERT INTO b VALUES (1, 3), (1, 0), (3, 6), (NULL, NULL);
CALL sync();
TABLE faults;
CALL reload_views();
UPDATE b SET x = x + 1;
DELETE FROM a WHERE y IS NULL;
CALL sync();
TABLE faults;
SELECT outcome('CREATE OR REPLACE VIEW sums AS SELECT x, sum(z) AS total, 2 AS one FROM b GROUP BY x');
CALL drop_cases();
TRUNCATE a, b;

-- The order of FROM builds no cross product.
INSERT INTO a SELECT i, i FROM generate_series(1, 100) i;
INSERT INTO b TABLE a;
INSERT INTO c TABLE a;
CALL follow('chain', 'SELECT count(*) FROM a, c, b WHERE a.x = b.x AND b.z = c.z');
CALL follow('spelled', 'SELECT count(*) FROM a CROSS JOIN c JOIN b ON a.x = b.x AND b.z = c.z');
CALL follow('either', 'SELECT count(*) FROM a, b WHERE (a.x = b.x AND y < 5) OR (a.x = b.x AND z > 95)');
CALL sync();
TABLE faults;
SELECT view, max(substring(line FROM 'out=(\d+)')::int) FROM cases, stream.explain(view) line GROUP BY 1 ORDER BY 1;
CALL drop_cases();
TRUNCATE a, b;

-- A pair on which a condition fails is left out, until the row at fault changes.
DO LANGUAGE cql $$
  CREATE CONTINUOUS VIEW on_pair AS SELECT y, z FROM a JOIN b ON a.x = b.x AND y / z > 0;
  CREATE CONTINUOUS VIEW on_outer AS SELECT y, z FROM a LEFT JOIN b ON a.x = b.x AND y / z > 0;
  CREATE CONTINUOUS VIEW on_key AS SELECT y, z FROM a JOIN b ON y = 6 / z;
  CREATE CONTINUOUS VIEW on_anti AS SELECT y FROM a WHERE NOT EXISTS (SELECT FROM b WHERE a.x = b.x AND y / z > 0);
  CREATE CONTINUOUS VIEW scalar AS SELECT y, (SELECT z FROM b WHERE b.x = a.x) FROM a;
  CREATE CONTINUOUS VIEW guarded AS SELECT y, CASE WHEN x <> 1 THEN (SELECT z FROM b WHERE b.x = a.x) END AS z FROM a;
  CREATE CONTINUOUS VIEW stop_pair WITH (on_error = 'stop') AS SELECT y, z FROM a JOIN b ON a.x = b.x AND y / z > 0;
  CREATE CONTINUOUS VIEW stop_scalar WITH (on_error = 'stop') AS SELECT y, (SELECT z FROM b WHERE b.x = a.x) FROM a;
$$;
CREATE FUNCTION contents(view regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  EXECUTE format('SELECT string_agg(v::text, '' '' ORDER BY v::text COLLATE "C") FROM %s v', view) INTO result;
  RETURN result;
END $$;
CREATE VIEW overview AS SELECT name, status, failed, contents(name), last_error FROM stream.views ORDER BY name::text COLLATE "C";
SET client_min_messages = error;
INSERT INTO a VALUES (1, 6), (2, 3);
INSERT INTO b VALUES (1, 1), (2, 2);
-- No state that the tables were in between transactions is at fault here.
BEGIN;
INSERT INTO b VALUES (2, 3);
DELETE FROM b WHERE z = 2;
COMMIT;
BEGIN;
INSERT INTO b VALUES (1, 0);
DELETE FROM b WHERE z = 0;
COMMIT;
CALL sync();
TABLE overview;
INSERT INTO b VALUES (1, 0);
CALL sync();
TABLE overview;
SELECT name, sqlstate FROM stream.rejects ORDER BY name::text COLLATE "C";
UPDATE b SET z = 2 WHERE z = 0;
DELETE FROM b WHERE z = 1;
CALL reload_views();
CALL sync();
TABLE overview;
DROP TABLE a, b CASCADE;
SET client_min_messages = warning;

-- Windows with windows, tables and views, instant by instant
CREATE TABLE names (a int, name text);
INSERT INTO names VALUES (1, 'one');
DO LANGUAGE cql $$
  CREATE STREAM s1 (ts timestamptz, a int) WITH (event_time = ts);
  CREATE STREAM s2 (ts timestamptz, a int) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW upper_names AS SELECT a, upper(name) AS name FROM names;
  CREATE CONTINUOUS VIEW as_written AS SELECT ISTREAM(*) FROM s1 [ROWS 5], s2 [ROWS 10] WHERE s1.a = s2.a;
  CREATE CONTINUOUS VIEW ranges WITH (grace = '1 min') AS
    SELECT CHANGES(sec(s1.ts) AS l, sec(s2.ts) AS r) FROM s1 [RANGE 3 SECONDS] LEFT JOIN s2 [ROWS 1] USING (a);
  CREATE CONTINUOUS VIEW nows AS SELECT ISTREAM(sec(s1.ts) AS l, sec(s2.ts) AS r) FROM s1 [NOW] JOIN s2 [RANGE 4 SECONDS] USING (a);
  CREATE CONTINUOUS VIEW named AS SELECT CHANGES(sec(ts), name) FROM s1 [ROWS 2] JOIN names USING (a);
  CREATE CONTINUOUS VIEW viewed AS SELECT CHANGES(sec(ts), name) FROM s1 [ROWS 2] JOIN upper_names USING (a);
  CREATE CONTINUOUS VIEW tumbles AS
    SELECT sec(l.window_start), count(*) FROM s1 [TUMBLE 4 SECONDS] l JOIN s2 [TUMBLE 4 SECONDS] r USING (window_start, a)
    GROUP BY l.window_start;
  CREATE CONTINUOUS VIEW finals WITH (emit = 'final') AS
    SELECT ISTREAM(sec(window_start), l.n AS l, r.n AS r)
    FROM (SELECT window_start, count(*) AS n FROM s1 [TUMBLE 4 SECONDS] GROUP BY 1) l
    FULL JOIN (SELECT window_start, count(*) AS n FROM s2 [TUMBLE 4 SECONDS] GROUP BY 1) r USING (window_start);
  CREATE CONTINUOUS VIEW unmatched WITH (emit = 'final') AS
    SELECT sec(l.ts) FROM s1 [TUMBLE 4 SECONDS] l LEFT JOIN s2 [TUMBLE 4 SECONDS] r USING (window_start, a) WHERE r.ts IS NULL;
$$;
INSERT INTO s1 VALUES (t(1), 1), (t(2), 2);
CALL sync();
-- With a grace, the silent stream holds the clock back.
SELECT count(*) FROM ranges;
INSERT INTO s2 VALUES (t(2), 1);
UPDATE names SET name = 'uno';
CALL sync();
CALL reload_views();
INSERT INTO s2 VALUES (t(3), 2), (t(6), 1);
INSERT INTO names VALUES (2, 'two');
INSERT INTO s1 VALUES (t(5), 1), (t(7), 3);
CALL sync();
CALL reload_views();
INSERT INTO s2 VALUES (t(200), 9);
INSERT INTO s1 VALUES (t(200), 9);
CALL sync();
CALL reload_views();
INSERT INTO s1 VALUES (t(201), 9);
INSERT INTO s2 VALUES (t(201), 8);
CALL sync();
SELECT array_agg(attname ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'as_written'::regclass AND attnum > 0;
SELECT sec(stream_time), sec(ts), a, sec(ts_1) FROM as_written ORDER BY 1, 2, 4;
SELECT sec(stream_time), stream_diff, l, r FROM ranges ORDER BY 1, 2, 3, 4;
SELECT sec(stream_time), l, r FROM nows ORDER BY 1, 2, 3;
SELECT sec(stream_time), stream_diff, sec, name FROM named ORDER BY stream_seq;
SELECT differences('SELECT stream_time, stream_diff, sec, name FROM viewed', 'SELECT stream_time, stream_diff, sec, upper(name) FROM named');
SELECT * FROM tumbles ORDER BY 1;
SELECT sec(stream_time), sec, l, r FROM finals ORDER BY stream_seq;
SELECT * FROM unmatched ORDER BY 1;
TABLE faults;

-- On arrival time
DO LANGUAGE cql $$
  DROP STREAM s1, s2 CASCADE;
  CREATE STREAM s1 (a int, b text);
  CREATE STREAM s2 (a int, c text);
  CREATE STREAM timed (ts timestamptz, a int) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW as_written AS SELECT ISTREAM(*) FROM s1 [ROWS 5], s2 [ROWS 10] WHERE s1.a = s2.a;
  CREATE CONTINUOUS VIEW named AS SELECT CHANGES(b, name) FROM s1 [ROWS 5] JOIN names USING (a);
  CREATE CONTINUOUS VIEW unwindowed AS SELECT ISTREAM(b, c) FROM s1 JOIN s2 USING (a);
$$;
INSERT INTO s1 VALUES (1, 'first');
INSERT INTO s2 VALUES (1, 'x');
DELETE FROM names WHERE a = 1;
INSERT INTO s1 SELECT i, 'filler' FROM generate_series(2, 6) i;
CALL sync();
CALL reload_views();
INSERT INTO s2 VALUES (1, 'y'), (6, 'z');
CALL sync();
SELECT stream_seq, a, b, c FROM as_written ORDER BY 1;
SELECT stream_seq, stream_diff, b, name FROM named ORDER BY 1;
SELECT b, c FROM unwindowed ORDER BY 2;
SELECT outcome('CREATE CONTINUOUS VIEW bad AS SELECT a FROM s1 [ROWS 5] JOIN timed [ROWS 5] USING (a)');
TABLE faults;

CALL drop_schema('joins');

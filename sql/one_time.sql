-- stream.window() in ordinary queries.
CREATE SCHEMA one_time;
SET search_path = one_time, public;

DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, gone int, k text, v int) WITH (event_time = ts, lateness = '5 s');
  CREATE STREAM arrivals (v int);
$$;
ALTER TABLE s DROP gone;
CREATE TABLE names (k text, name text);
INSERT INTO names VALUES ('a', 'first'), ('b', 'second');
SELECT count(*) FROM stream.window(NULL::s, interval '1 h');

-- The clock is 20.
INSERT INTO s VALUES (t(20), 'b', 4), (t(1), 'a', 1), (t(10), 'b', 2), (t(11), 'a', 3), (t(25), 'a', 5);
INSERT INTO arrivals VALUES (1), (2), (3);
CALL sync();
SELECT v FROM stream.window(NULL::s, interval '10 s') ORDER BY v;
SELECT v FROM stream.window(NULL::s, 3) ORDER BY v;
SELECT (stream.window(NULL::s, 1)).v;
SELECT w.v, n FROM stream.window(NULL::s, 1) WITH ORDINALITY w (ts, k, v, n);
SELECT to_jsonb(w) - 'ts' FROM stream.window(NULL::s, 1) w;
SELECT name, sum(v) FROM stream.window(NULL::s, 100) JOIN names USING (k) GROUP BY 1 ORDER BY 1;
SELECT a.v, b.v FROM stream.window(NULL::s, 2) a JOIN stream.window(NULL::s, 4) b ON a.k = b.k AND a.v > b.v ORDER BY 1;
SELECT n, sum(v) FROM generate_series(1, 3) n, LATERAL stream.window(NULL::s, n) GROUP BY n ORDER BY n;
SELECT n, (SELECT sum(v) FROM stream.window(NULL::s, n)) FROM generate_series(1, 3) n;
SELECT (SELECT sum(v) FROM stream.window(NULL::arrivals, 2)) AS last_two,
       (SELECT sum(v) FROM stream.window(NULL::arrivals, interval '1 h')) AS last_hour;
EXPLAIN (COSTS OFF) SELECT k FROM stream.window(NULL::s, interval '10 s') WHERE v > 3;

BEGIN;
DECLARE c SCROLL CURSOR FOR SELECT v FROM stream.window(NULL::s, 2);
FETCH ALL c;
FETCH BACKWARD ALL c;
COMMIT;

-- A prepared statement follows the stream, with or without a view that has the same window.
SET plan_cache_mode = force_generic_plan;
PREPARE recent(interval) AS SELECT array_agg(v ORDER BY v) FROM stream.window(NULL::s, $1);
EXECUTE recent('10 s');
CALL cql('CREATE CONTINUOUS VIEW same AS SELECT v FROM s [RANGE 10 SECONDS]');
CALL sync();
EXECUTE recent('10 s');
INSERT INTO s VALUES (t(19), 'a', 6), (t(2), 'a', 7);
SELECT stream.advance('s', t(25)) \gset
CALL sync();
EXECUTE recent('10 s');
SELECT array_agg(v ORDER BY v) FROM same;
EXECUTE recent('1 min');
CALL cql('ALTER CONTINUOUS VIEW same PAUSE');
INSERT INTO s VALUES (t(36), 'a', 8);
CALL sync();
EXECUTE recent('10 s');

CALL drop_schema('one_time');

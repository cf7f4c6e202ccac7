-- Subqueries, DISTINCT, top rows and set-returning functions, maintained incrementally.
CREATE SCHEMA queries;
SET search_path = queries, public;

CREATE TABLE script (step int, id int, k text, n int);
INSERT INTO script VALUES
  (1, 1, 'a', 5),
  (2, 2, 'b', 5), (2, 3, 'a', 2), (2, 3, 'a', 2),
  (3, 4, NULL, NULL),
  (4, 5, 'c', 9), (4, 6, 'a', NULL),
  (5, 7, 'b', 1), (5, 8, 'b', 1), (5, 9, NULL, 3), (5, 10, 'b', 7), (5, 11, 'a', 7),
  (6, 12, 'a', 0),
  (7, 20, 'd', 2),
  (8, 21, 'd', 2), (8, 22, 'a', 3),
  (9, 200, 'a', 1), -- Earlier windows are past their grace.
  (10, 201, 'b', 8),
  (11, 204, 'b', 2);
CREATE TABLE sent (id int, k text, n int);
DO LANGUAGE cql $$ CREATE STREAM s (ts timestamptz, gone int, id int, k text, n int) WITH (event_time = ts) $$;
ALTER TABLE s DROP COLUMN gone;

-- In a shape, @ stands for the windowed stream, or for a query that gives its contents.
CREATE TABLE shapes (number serial, query text);
CREATE TABLE windows (name text, clause text, contents text);
INSERT INTO windows VALUES
  ('all', '', 'SELECT t(id) AS ts, * FROM sent'),
  ('rows', '[ROWS 4]', 'SELECT t(id) AS ts, * FROM sent ORDER BY id DESC LIMIT 4'),
  ('range', '[RANGE 5 SECONDS]', 'SELECT t(id) AS ts, * FROM sent WHERE id > (SELECT max(id) - 5 FROM sent)'),
  ('keys', '[PARTITION BY k ROWS 1]', 'SELECT DISTINCT ON (k) t(id) AS ts, * FROM sent ORDER BY k, id DESC'),
  ('tumble', '[TUMBLE 4 SECONDS]',
   'SELECT t(id) AS ts, *, t(id / 4 * 4) AS window_start, t(id / 4 * 4 + 4) AS window_end FROM sent'),
  ('hop', '[HOP 4 SECONDS EVERY 2 SECONDS]',
   'SELECT t(id) AS ts, sent.*, t(b) AS window_start, t(b + 4) AS window_end
    FROM sent, LATERAL (VALUES (id / 2 * 2), (id / 2 * 2 - 2)) v (b)');
INSERT INTO shapes (query) SELECT string_to_table($$SELECT * FROM (SELECT k, n + 1 AS m FROM @ e WHERE n > 1) q WHERE m < 9
SELECT to_jsonb(q) FROM (SELECT k, n FROM @ e) q
SELECT count(*) FROM (SELECT FROM @ e) q
SELECT y FROM (SELECT k, n FROM @ e ORDER BY id) q (x, y)
WITH a AS (SELECT * FROM @ e), b AS MATERIALIZED (SELECT k, sum(n) FROM a GROUP BY k) SELECT * FROM b
WITH unused AS (SELECT 1), a AS (SELECT n FROM @ e) SELECT * FROM (WITH b AS (TABLE a) TABLE b) q
SELECT max(c), min(c), count(*) FROM (SELECT count(*) AS c FROM @ e GROUP BY k) q
SELECT c, array_agg(k ORDER BY k) FROM (SELECT k, count(*) AS c FROM @ e GROUP BY k) q GROUP BY c
SELECT count(*), sum(c) FROM (SELECT count(*) + 1 AS c FROM @ e) q
SELECT DISTINCT k FROM @ e
SELECT DISTINCT n % 2, k FROM @ e ORDER BY k
SELECT DISTINCT count(*) FROM @ e GROUP BY k
SELECT count(*) FROM (SELECT DISTINCT k, n FROM @ e) q
SELECT DISTINCT ON (k) k, n FROM @ e ORDER BY k, n DESC
SELECT DISTINCT ON (n % 2) id FROM @ e ORDER BY n % 2, id DESC LIMIT 2
SELECT DISTINCT ON (k) k FROM @ e
SELECT DISTINCT ON (count(*)) k FROM @ e GROUP BY k ORDER BY count(*), k
SELECT DISTINCT n FROM @ e ORDER BY n DESC NULLS LAST LIMIT 2
SELECT id, n FROM @ e ORDER BY n, id LIMIT 2
SELECT k FROM @ e ORDER BY n DESC, id LIMIT 2 OFFSET 1
SELECT id FROM @ e ORDER BY n NULLS FIRST FETCH FIRST 2 ROWS WITH TIES
SELECT id FROM @ e ORDER BY id LIMIT 0
SELECT id FROM @ e ORDER BY id LIMIT 9223372036854775806 OFFSET 1
SELECT 1 AS one FROM @ e LIMIT 3
SELECT k, sum(n) FROM @ e GROUP BY k ORDER BY count(*) DESC, k LIMIT 2
SELECT count(*) FROM @ e LIMIT 1
SELECT sum(n), max(id) FROM (SELECT * FROM @ e ORDER BY n DESC, id LIMIT 3) q
SELECT * FROM (SELECT id, n FROM @ e ORDER BY n, id LIMIT 3) q ORDER BY id DESC LIMIT 2
SELECT * FROM (SELECT k, n, row_number() OVER (PARTITION BY k ORDER BY n DESC) AS r FROM @ e) q WHERE r <= 2
SELECT * FROM (SELECT id, rank() OVER (PARTITION BY k ORDER BY n) AS r FROM @ e) q WHERE 3 > r
SELECT * FROM (SELECT id, dense_rank() OVER (ORDER BY n DESC) AS r FROM @ e) q WHERE r = 2
SELECT id FROM (SELECT id, n, rank() OVER w AS r FROM @ e WINDOW u AS (PARTITION BY k), w AS (u ORDER BY id)) q WHERE r < 3 AND n > 1
SELECT * FROM (SELECT id, rank() OVER () AS r FROM @ e) q WHERE r <= 1
SELECT * FROM (SELECT id, rank() OVER (ORDER BY n) AS r FROM @ e) q WHERE r < 1
SELECT * FROM (SELECT k, rank() OVER (ORDER BY sum(n) DESC) AS r FROM @ e GROUP BY k) q WHERE r <= 2
SELECT k, sum(n) FROM (SELECT k, n, row_number() OVER (PARTITION BY k ORDER BY id DESC) AS r FROM @ e) q WHERE r <= 2 GROUP BY k
SELECT id, generate_series(1, n % 3), unnest(ARRAY[k, k]) FROM @ e
SELECT DISTINCT generate_series(1, n) FROM @ e
SELECT generate_series(1, n) AS g FROM @ e ORDER BY g DESC LIMIT 3
SELECT k, sum(g), max(o) FROM @ e, generate_series(2, n) WITH ORDINALITY f (g, o) GROUP BY k
SELECT id, g FROM @ e LEFT JOIN LATERAL generate_series(6, n) g ON true
SELECT id, x FROM @ e, LATERAL (SELECT n * 2 AS x WHERE k = 'a') l
SELECT id, k, label FROM @ e LEFT JOIN (VALUES ('a', 'A'), ('a', 'AA'), ('b', 'B')) v (k, label) USING (k)
SELECT id FROM @ e WHERE n IN (VALUES (1), (2), (7))
SELECT k, g FROM (SELECT k, count(*) AS c FROM @ e GROUP BY k) q, generate_series(1, c) g
SELECT to_jsonb(e), g FROM (SELECT k, n FROM @ e) e, generate_series(1, 2) g
SELECT DISTINCT window_start, k FROM @ e
SELECT DISTINCT ON (window_end) window_end, id FROM @ e ORDER BY window_end, n DESC, id
SELECT window_start, max(c) FROM (SELECT window_start, count(*) AS c FROM @ e GROUP BY window_start, k) q GROUP BY 1
SELECT window_end, count(*) FROM (SELECT DISTINCT window_end, k FROM @ e) q GROUP BY 1
SELECT w, sum(n) FROM (SELECT window_end AS w, n FROM @ e WHERE n > 1) q GROUP BY w
SELECT max(c), count(*) FROM (SELECT count(*) AS c FROM @ e GROUP BY window_start) q
SELECT window_start, sum(n) FROM @ e GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 2
SELECT DISTINCT count(*) FROM @ e GROUP BY window_start
SELECT * FROM (SELECT window_end, k, rank() OVER (PARTITION BY window_end ORDER BY count(*) DESC) AS r FROM @ e GROUP BY 1, 2) q WHERE r <= 1
SELECT * FROM (SELECT window_end, id, row_number() OVER (PARTITION BY window_end ORDER BY n, id) AS r FROM @ e) q WHERE r <= 2
SELECT window_start, g, count(*) FROM @ e, generate_series(1, n % 3) g GROUP BY 1, 2
SELECT k, (SELECT n + g FROM generate_series(1, 1) g) FROM @ e ORDER BY 2, 1 LIMIT 2
SELECT count(*) FROM (SELECT DISTINCT 1 FROM @ e) q
SELECT count(*) FROM (SELECT FROM @ e LIMIT 2) q
SELECT 1 AS one FROM (SELECT count(*) FROM @ e) q WHERE false
SELECT 1 AS one FROM @ e, generate_series(1, 2) WHERE false HAVING true
SELECT DISTINCT 'x' AS x, NULL AS y FROM @ e
SELECT DISTINCT ARRAY[n], (n / 2.0)::numeric(4, 1), to_jsonb(k) FROM @ e
SELECT DISTINCT ON (k, k) k, id FROM @ e ORDER BY k DESC, id USING >
SELECT count(*) FROM (SELECT point(n, id), to_json(k) FROM @ e ORDER BY id DESC LIMIT 2) q
SELECT * FROM (SELECT * FROM (SELECT id, rank() OVER (ORDER BY id) AS r FROM @ e) p WHERE r <= 3 ORDER BY r DESC LIMIT 1) q
SELECT id, g FROM (SELECT id, rank() OVER (ORDER BY n) AS r FROM @ e) q LEFT JOIN generate_series(2, 3) g ON g = r WHERE r <= 2
WITH c AS (SELECT generate_series(1, 3) AS g) SELECT id, (SELECT max(g) FROM c WHERE g < n) FROM @ e JOIN c ON g = n
SELECT id, x FROM @ e, LATERAL (SELECT n UNION SELECT id) l (x)
SELECT id, x FROM @ e, jsonb_to_record(jsonb_build_object('x', n)) r (x int)
SELECT window_end, g FROM (SELECT window_end, count(*) AS c FROM @ e GROUP BY 1) q, generate_series(1, c) g
SELECT DISTINCT window_start FROM @ e ORDER BY 1 DESC LIMIT 2
SELECT DISTINCT ON (k) k, window_end FROM @ e ORDER BY k, window_end DESC
SELECT window_start, max(c) FROM (SELECT window_start, window_end, count(*) AS c FROM @ e GROUP BY 1, 2, k) q GROUP BY 1$$, E'\n');
CREATE VIEW cases AS
SELECT format('v%s_%s', number, name) AS view, query, replace(query, '@', 's ' || clause) AS continuous,
       replace(query, '@', format('(%s)', contents)) AS plain
FROM shapes, windows WHERE (query LIKE '%window\_%') = (name IN ('tumble', 'hop'));

SET jit = off;
SET client_min_messages = warning;
DO $$
DECLARE
  c record;
  difference text;
BEGIN
  FOR c IN TABLE cases LOOP
    BEGIN
      CALL cql(format('CREATE CONTINUOUS VIEW %s AS %s', c.view, c.continuous));
    EXCEPTION WHEN OTHERS THEN
      RAISE WARNING '%: %', c.continuous, SQLERRM;
    END;
  END LOOP;
  FOR turn IN 0..11 LOOP
    INSERT INTO sent SELECT id, k, n FROM script WHERE step = turn;
    INSERT INTO s SELECT t(id), id, k, n FROM script WHERE step = turn ORDER BY id;
    COMMIT;
    CALL sync();
    FOR difference IN
      SELECT continuous || ': ' || string_agg(d, ', ')
      FROM cases JOIN stream.views v ON v.name::text = view, differences('TABLE ' || v.name, plain) d
      GROUP BY continuous ORDER BY 1
    LOOP
      RAISE WARNING 'after step %: %', turn, difference;
    END LOOP;
    IF turn % 3 = 0 THEN
      CALL reload_views();
    END IF;
  END LOOP;
END $$;
RESET client_min_messages;
-- Only a stable function is re-evaluated, and only where rows leave.
SELECT query, array_agg(view ORDER BY view) FROM cases JOIN stream.views v ON v.name::text = view
WHERE NOT incremental GROUP BY query ORDER BY query COLLATE "C";
SET client_min_messages = warning;
DO LANGUAGE cql $$ DROP STREAM s CASCADE $$;
RESET client_min_messages;

-- Appended output
DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, k text, n int) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW best AS SELECT CHANGES(k, n) FROM s [ROWS 3] ORDER BY n DESC LIMIT 1;
  CREATE CONTINUOUS VIEW arrived AS ISTREAM(SELECT DISTINCT k FROM s [ROWS 2]);
  CREATE CONTINUOUS VIEW departed AS DSTREAM(SELECT DISTINCT k FROM s [ROWS 2]);
  CREATE CONTINUOUS VIEW lowest AS RSTREAM(SELECT n FROM s [ROWS 2] ORDER BY n LIMIT 1);
  CREATE CONTINUOUS VIEW winners WITH (emit = 'final') AS
    SELECT ISTREAM(sec(window_end) AS until, k, total) FROM (
      SELECT window_end, k, sum(n) AS total, rank() OVER (PARTITION BY window_end ORDER BY sum(n) DESC) AS r
      FROM s [HOP 10 SECONDS EVERY 5 SECONDS] GROUP BY window_end, k) q WHERE r = 1;
  CREATE CONTINUOUS VIEW keys WITH (emit = 'final') AS
    SELECT DISTINCT sec(window_end) AS until, window_end, k FROM s [TUMBLE 10 SECONDS];
  CREATE CONTINUOUS VIEW corrected WITH (grace = '10 s') AS
    SELECT DISTINCT ON (window_end) sec(window_end) AS until, n FROM s [TUMBLE 10 SECONDS]
    ORDER BY window_end, n DESC;
$$;
INSERT INTO s VALUES (t(1), 'a', 5), (t(2), 'b', 3), (t(6), 'b', 4);
CALL sync();
CALL reload_views();
INSERT INTO s VALUES (t(7), 'c', 1), (t(11), 'a', 2);
CALL sync();
SELECT stream_seq, sec(stream_time), stream_diff, k, n FROM best ORDER BY 1;
SELECT stream_seq, sec(stream_time), k FROM arrived ORDER BY 1;
SELECT stream_seq, sec(stream_time), k FROM departed ORDER BY 1;
SELECT stream_seq, sec(stream_time), n FROM lowest ORDER BY 1;
SELECT stream_seq, sec(stream_time), until, k, total FROM winners ORDER BY 1;
SELECT until, k FROM keys ORDER BY 1, 2;
-- A straggler within the grace, and one after it
INSERT INTO s VALUES (t(3), 'd', 8);
SELECT stream.advance('s', t(21)) \gset
CALL sync();
CALL reload_views();
INSERT INTO s VALUES (t(4), 'e', 9);
CALL sync();
SELECT * FROM corrected ORDER BY 1;
SELECT stream_seq, sec(stream_time), until, k, total FROM winners ORDER BY 1;
SELECT until, k FROM keys ORDER BY 1, 2;
SELECT regexp_replace(line, '  \(in=.*', '') AS plan FROM stream.explain('best') line;
SELECT regexp_replace(line, '  \(in=.*', '') AS plan FROM stream.explain('winners') line;

CALL drop_schema('queries');

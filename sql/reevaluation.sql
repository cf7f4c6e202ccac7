-- Shapes at the edge of what is incremental. Those beyond it are re-evaluated, and say so.
CREATE SCHEMA reevaluation;
SET search_path = reevaluation, public;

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
INSERT INTO shapes (query) SELECT string_to_table($$SELECT n FROM @ e UNION SELECT id FROM @ e
SELECT n FROM @ e UNION ALL SELECT 100
SELECT n FROM @ e INTERSECT ALL SELECT generate_series(1, 5)
SELECT generate_series(1, 5) EXCEPT SELECT n FROM @ e ORDER BY 1 LIMIT 2
SELECT count(*), sum(n) FROM (SELECT n FROM @ e UNION SELECT 1) q
SELECT id, sum(n) OVER (PARTITION BY k ORDER BY id), lag(n) OVER (ORDER BY id) FROM @ e
SELECT k, sum(count(*)) OVER (ORDER BY k) FROM @ e GROUP BY k
SELECT * FROM (SELECT id, rank() OVER (ORDER BY n) AS r FROM @ e) q WHERE r <= 1 OR id = 3
SELECT * FROM (SELECT id, rank() OVER (ORDER BY n) AS r, count(*) OVER () FROM @ e) q WHERE r <= 2
SELECT k, n, grouping(k, n), count(*) FROM @ e GROUP BY CUBE (k, n)
SELECT c, count(*) FROM (SELECT k, count(*) AS c FROM @ e GROUP BY k) q GROUP BY ROLLUP (c)
WITH RECURSIVE r (m) AS (SELECT n FROM @ e UNION SELECT m - 2 FROM r WHERE m > 1) TABLE r
SELECT a.id, b.id AS other FROM @ a JOIN @ b USING (k) WHERE a.id < b.id
WITH c AS (SELECT k, count(*) FROM @ e GROUP BY k) SELECT k FROM c WHERE count = (SELECT max(count) FROM c)
SELECT id FROM @ a WHERE NOT EXISTS (SELECT FROM @ b WHERE b.k = a.k AND b.n > a.n)
SELECT k, count(id) FROM (VALUES ('a'), ('z')) v (k) LEFT JOIN @ e USING (k) GROUP BY k
SELECT * FROM @ e FULL JOIN (VALUES ('a'), ('z')) v (k) USING (k)
SELECT (SELECT max(n) FROM @ e), EXISTS (SELECT FROM @ e WHERE k = 'c')
SELECT g, c FROM generate_series(1, 2) g, LATERAL (SELECT count(*) AS c FROM @ e WHERE n > g) l
SELECT k, unnest(array_agg(n)) FROM @ e GROUP BY k
SELECT k, (SELECT sum(g) FROM generate_series(1, 3) g WHERE g <= length(k)) FROM @ e GROUP BY k
SELECT id FROM @ e ORDER BY id OFFSET 2
SELECT id FROM @ e ORDER BY id LIMIT (SELECT 2)
SELECT id FROM @ e ORDER BY n OFFSET 0 FETCH FIRST 1 ROW WITH TIES
SELECT window_start, k, count(*) FROM @ e GROUP BY window_start, ROLLUP (k)
SELECT window_end, id, sum(n) OVER (PARTITION BY window_end ORDER BY id) FROM @ e
SELECT window_end, c - lag(c) OVER (ORDER BY window_end) AS rise FROM (SELECT window_end, count(*) AS c FROM @ e GROUP BY 1) q
SELECT window_start, a.id, b.id AS other FROM @ a JOIN @ b USING (window_start, k)
SELECT window_end, n FROM @ e UNION SELECT window_end, id FROM @ e
WITH c AS (SELECT n FROM @ e) SELECT n FROM c UNION ALL SELECT -n FROM c
WITH RECURSIVE r (m) AS (SELECT 1 UNION SELECT m + 1 FROM r WHERE m < 4) SELECT m FROM r WHERE m IN (SELECT n FROM @ e)
SELECT count(*) FROM @ a, @ b
SELECT count(*) FROM @ e GROUP BY GROUPING SETS ((), ())
SELECT count(*) OVER () FROM @ e
SELECT DISTINCT k, max(n) OVER (PARTITION BY k) FROM @ e
SELECT * FROM (VALUES (1), ((SELECT max(n) FROM @ e))) v
SELECT g FROM generate_series(1, (SELECT max(n) FROM @ e)) g
SELECT to_jsonb(q), count(*) OVER () FROM (SELECT k FROM @ e) q
SELECT window_end FROM @ e EXCEPT SELECT window_start FROM @ e$$, E'\n');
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
-- The shapes that are re-evaluated
SELECT query, count(*) FROM cases JOIN stream.views v ON v.name::text = view
WHERE NOT incremental GROUP BY query ORDER BY query COLLATE "C";
SET client_min_messages = warning;
DO LANGUAGE cql $$ DROP STREAM s CASCADE $$;
RESET client_min_messages;

-- The notice, appended output, and a result that cannot be computed
DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, n int) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW totals AS SELECT CHANGES(n, sum(n) OVER () AS total) FROM s [ROWS 2];
  CREATE CONTINUOUS VIEW pairs AS SELECT ISTREAM(a.n, b.n) FROM s [NOW] a JOIN s [NOW] b ON a.n < b.n;
  CREATE CONTINUOUS VIEW inverses AS SELECT 6 / min(n) OVER () AS n FROM s [ROWS 2];
  CREATE CONTINUOUS VIEW rolled WITH (emit = 'final') AS
    SELECT ISTREAM(sec(window_end) AS until, n, count(*)) FROM s [TUMBLE 3 SECONDS] GROUP BY window_end, ROLLUP (n);
$$;
INSERT INTO s VALUES (t(1), 1), (t(1), 2), (t(2), 0);
CALL sync();
-- While one row fails, the whole result is absent.
SELECT * FROM inverses ORDER BY 1;
SELECT name, message FROM stream.rejects;
CALL reload_views();
INSERT INTO s VALUES (t(3), 3), (t(4), 6);
CALL sync();
SELECT * FROM inverses ORDER BY 1;
SELECT sec(stream_time), stream_diff, n, total FROM totals ORDER BY 1, 2, 3;
SELECT sec(stream_time), n, n_1 FROM pairs ORDER BY stream_seq;
SELECT sec(stream_time), until, n, count FROM rolled ORDER BY 1, 2, 3;
SELECT regexp_replace(line, '  \(in=.*', '') AS plan FROM stream.explain('totals') line;
SELECT regexp_replace(line, '  \(in=.*', '') AS plan FROM stream.explain('inverses') line;

CREATE TABLE plain (n int);
SELECT q, outcome('CREATE CONTINUOUS VIEW x AS ' || q) FROM string_to_table($$SELECT n FROM s UNION SELECT random()::int
WITH d AS (DELETE FROM plain RETURNING n) SELECT n FROM s
WITH unused AS (TABLE s) SELECT 1$$, E'\n') q;

CALL drop_schema('reevaluation');

-- Events look tables up as they were when the event came.
CREATE SCHEMA lookups;
SET search_path = lookups, public;
\set SHOW_CONTEXT never

CREATE TABLE kinds (k text PRIMARY KEY, gone int, label text, weight int, wide text);
ALTER TABLE kinds DROP COLUMN gone, ALTER wide SET STORAGE EXTERNAL;
INSERT INTO kinds VALUES ('a', 'A', 2, repeat('a', 20000)), ('b', NULL, 3, repeat('b', 9000)), ('d', 'D', NULL, NULL);
CREATE TABLE tags (k varchar(3), tag int) PARTITION BY LIST (k);
CREATE TABLE tags_a PARTITION OF tags FOR VALUES IN ('a');
CREATE TABLE tags_rest PARTITION OF tags DEFAULT;
INSERT INTO tags VALUES ('a', 1), ('a', 1), ('a', 2), ('c', NULL), (NULL, 7);
CREATE VIEW tag_counts AS SELECT k, count(*) AS tags FROM tags GROUP BY k;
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
  ('tumble', '[TUMBLE 4 SECONDS]',
   'SELECT t(id) AS ts, *, t(id / 4 * 4) AS window_start, t(id / 4 * 4 + 4) AS window_end FROM sent'),
  ('hop', '[HOP 4 SECONDS EVERY 2 SECONDS]',
   'SELECT t(id) AS ts, sent.*, t(b) AS window_start, t(b + 4) AS window_end
    FROM sent, LATERAL (VALUES (id / 2 * 2), (id / 2 * 2 - 2)) v (b)');
INSERT INTO shapes (query) SELECT string_to_table($$SELECT * FROM @ e JOIN kinds USING (k)
SELECT * FROM kinds NATURAL JOIN @ e
SELECT id, k, tag FROM @ e LEFT JOIN tags USING (k)
SELECT id, k, tag FROM tags RIGHT JOIN @ e USING (k) WHERE tag IS NULL
SELECT j.id, j.label FROM (@ e JOIN kinds USING (k)) j
SELECT to_jsonb(j) FROM (@ e JOIN tags USING (k)) j
SELECT id, kinds FROM @ e LEFT JOIN kinds ON e.k = kinds.k AND n > weight
SELECT id, label, tag FROM kinds, @ e, tags WHERE e.k = kinds.k AND tag = n
SELECT id, label, tag FROM @ e LEFT JOIN (kinds FULL JOIN tags USING (k)) USING (k)
SELECT id, tags FROM @ e JOIN tag_counts USING (k)
SELECT id FROM @ e WHERE k IN (SELECT k FROM tags)
SELECT id FROM @ e WHERE n NOT IN (SELECT tag FROM tags WHERE tags.k = e.k)
SELECT id FROM @ e WHERE NOT EXISTS (SELECT FROM tags WHERE tags.k = e.k)
SELECT id, (SELECT label FROM kinds WHERE k = e.k), (SELECT count(*) FROM tags) FROM @ e
SELECT id, tag FROM @ e, LATERAL (SELECT tag FROM tags WHERE tag <= n ORDER BY tag DESC LIMIT 1) l
WITH heavy AS (SELECT * FROM kinds WHERE weight > 2) SELECT id, weight FROM @ e JOIN heavy USING (k)
SELECT id, label, tag FROM (SELECT * FROM @ e JOIN kinds USING (k)) q JOIN tags USING (k)
SELECT kinds.k, label, sum(n * weight) FROM @ e JOIN kinds ON e.k = kinds.k GROUP BY kinds.k
SELECT k, count(tag), count(*) FILTER (WHERE n IN (SELECT weight FROM kinds)) AS matched FROM @ e LEFT JOIN tags USING (k) GROUP BY k
SELECT (SELECT label FROM kinds WHERE k = e.k) AS label, count(*) FROM @ e GROUP BY 1
SELECT wide, max(wide), count(*) FROM @ e JOIN kinds USING (k) GROUP BY wide
SELECT DISTINCT wide FROM @ e LEFT JOIN kinds USING (k)
SELECT id, wide FROM @ e JOIN kinds USING (k) ORDER BY n * weight, id LIMIT 3
SELECT count(*) FROM @ e, kinds
SELECT to_jsonb(e) - 'ts' AS event, label FROM @ e JOIN kinds USING (k)
SELECT label, sum(c) OVER (ORDER BY label) FROM (SELECT label, count(*) AS c FROM @ e JOIN kinds USING (k) GROUP BY 1) q
SELECT window_start, id, label FROM @ e JOIN kinds USING (k)
SELECT window_end, label, sum(n * weight) FROM @ e LEFT JOIN kinds USING (k) GROUP BY 1, 2
SELECT window_end, count(*) FROM @ e JOIN tags ON tag < sec(window_start) GROUP BY 1
SELECT window_end, count(*) FROM @ e WHERE k IN (SELECT k FROM tags) GROUP BY 1
SELECT DISTINCT ON (window_end) window_end, wide FROM @ e JOIN kinds USING (k) ORDER BY window_end, weight
SELECT id, kinds.tableoid::regclass::text AS origin FROM @ e JOIN kinds USING (k)
SELECT id, ARRAY(SELECT tag FROM tags WHERE k = e.k ORDER BY 1) FROM @ e
SELECT id, x FROM @ e JOIN (SELECT weight FROM kinds UNION SELECT tag FROM tags) u (x) ON x = n
SELECT id FROM @ e WHERE (k, n) = ANY (SELECT k, weight FROM kinds) OR n > ALL (SELECT weight + 4 FROM kinds WHERE k < 'c')
SELECT sum((SELECT weight FROM kinds WHERE k = e.k)) FROM @ e
SELECT id FROM @ e ORDER BY (SELECT weight FROM kinds WHERE k = e.k), id LIMIT 2
SELECT count(*), sum(g) FROM @ e JOIN kinds USING (k), generate_series(1, 700 * weight) g
SELECT window_end, kinds.k, label, count(*) FROM @ e JOIN kinds ON e.k = kinds.k GROUP BY window_end, kinds.k
SELECT window_end, label, count(*) FROM (SELECT * FROM @ e) q JOIN kinds USING (k) GROUP BY 1, 2$$, E'\n');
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
    IF turn = 5 THEN
      FOR c IN TABLE cases LOOP
        CALL cql(format('ALTER CONTINUOUS VIEW %s PAUSE', c.view));
      END LOOP;
      COMMIT;
    END IF;
    INSERT INTO s SELECT t(id), id, k, n FROM script WHERE step = turn ORDER BY id;
    COMMIT;
    -- These events are taken after every row has changed, and so through overlays.
    IF turn = 5 THEN
      UPDATE kinds SET weight = -weight, label = lower(label);
      UPDATE tags SET tag = -tag;
      COMMIT;
      FOR c IN TABLE cases LOOP
        CALL cql(format('ALTER CONTINUOUS VIEW %s RESUME', c.view));
      END LOOP;
      COMMIT;
      CALL sync();
      UPDATE kinds SET weight = -weight, label = upper(label);
      UPDATE tags SET tag = -tag;
      COMMIT;
    END IF;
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
SELECT query, array_agg(view ORDER BY view) FROM cases JOIN stream.views v ON v.name::text = view
WHERE NOT incremental GROUP BY query ORDER BY query COLLATE "C";
SET client_min_messages = warning;
DO LANGUAGE cql $$ DROP STREAM s CASCADE $$;
RESET client_min_messages;

-- Later changes to a table leave the past alone, across a reload too.
CREATE TABLE rates (k text, rate int, spare int);
INSERT INTO rates VALUES ('a', 1), ('b', 2), ('zero', 0), ('twice', 1), ('twice', 2);
DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, k text, n int) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW each_event AS SELECT n, 12 / rate AS share FROM s JOIN rates USING (k);
  CREATE CONTINUOUS VIEW total AS SELECT sum(n * (SELECT 12 / rate FROM rates WHERE k = s.k)) FROM s;
  CREATE CONTINUOUS VIEW instants AS SELECT CHANGES(n, rate) FROM s [NOW] JOIN rates USING (k) WHERE k = 'a';
  CREATE CONTINUOUS VIEW hops WITH (emit = 'final') AS
    SELECT sec(window_end) AS until, sum(12 / rate) FROM s [HOP 10 SECONDS EVERY 5 SECONDS] JOIN rates USING (k)
    GROUP BY window_end;
$$;
INSERT INTO s VALUES (t(1), 'a', 1), (t(2), 'zero', 2), (t(2), 'twice', 3), (t(2), 'b', 4), (t(3), 'c', 5);
CALL sync();
UPDATE rates SET rate = 3 WHERE k = 'a';
DELETE FROM rates WHERE k = 'b';
INSERT INTO rates VALUES ('c', 4);
CALL reload_views();
INSERT INTO s VALUES (t(6), 'a', 6), (t(7), 'b', 7), (t(8), 'c', 8);
SELECT stream.advance('s', t(15)) \gset
CALL sync();
SELECT * FROM each_event ORDER BY 1, 2;
TABLE total;
SELECT sec(stream_time), stream_diff, n, rate FROM instants ORDER BY stream_seq;
SELECT * FROM hops ORDER BY 1;
SELECT name, event - 'ts' AS event, message FROM stream.rejects ORDER BY name::text, 2;
SELECT regexp_replace(line, '  \(in=.*', '') AS plan FROM stream.explain('hops') line;

-- DDL on a table that is looked up
SELECT q, left(outcome(q), 5) FROM string_to_table($$DROP TABLE rates
ALTER TABLE rates DROP COLUMN rate
ALTER TABLE rates ALTER rate TYPE float8$$, E'\n') q;
ALTER TABLE rates DROP COLUMN spare, ADD COLUMN extra int DEFAULT 1;
ALTER TABLE rates RENAME rate TO price;
ALTER TABLE rates RENAME TO prices;
CREATE INDEX prices_k ON prices (k);
INSERT INTO s VALUES (t(16), 'a', 9);
CALL sync();
DROP INDEX prices_k;
TRUNCATE prices;
INSERT INTO prices VALUES ('a', 6);
INSERT INTO s VALUES (t(17), 'a', 10);
CALL sync();
SELECT * FROM each_event WHERE n > 8 ORDER BY 1;
SELECT definition ~ 'prices.price.*JOIN prices USING' AS renamed FROM stream.views WHERE name = 'each_event'::regclass;

-- Tables that have to be followed, which an unlogged one cannot be
SELECT outcome('ALTER TABLE prices SET UNLOGGED');
DO LANGUAGE cql $$
  ALTER CONTINUOUS VIEW each_event SET (lookup = 'current');
  ALTER CONTINUOUS VIEW total SET (lookup = 'current');
  ALTER CONTINUOUS VIEW instants SET (lookup = 'current');
  ALTER CONTINUOUS VIEW hops SET (lookup = 'current');
$$;
ALTER TABLE prices SET UNLOGGED;
SELECT q, outcome('CREATE CONTINUOUS VIEW x AS ' || q) FROM string_to_table($$SELECT n FROM s [ROWS 2] JOIN prices USING (k)
SELECT n FROM s [RANGE 1 HOUR] WHERE k IN (SELECT k FROM tag_counts)
SELECT n FROM s [UNBOUNDED] JOIN prices USING (k)
SELECT * FROM (SELECT k, count(*) FROM s GROUP BY k) q JOIN prices USING (k)
SELECT k FROM s GROUP BY k HAVING count(*) > (SELECT max(price) FROM prices)$$, E'\n') q;
ALTER TABLE prices SET LOGGED;

-- A view looks up with its owner's privileges, and under row security.
CREATE ROLE regress_looker;
GRANT ALL ON SCHEMA lookups TO regress_looker;
GRANT SELECT ON s, tag_counts TO regress_looker;
GRANT SELECT (k, label) ON kinds TO regress_looker;
GRANT REFERENCES ON kinds, tags TO regress_looker;
ALTER TABLE kinds ENABLE ROW LEVEL SECURITY;
CREATE POLICY only_a ON kinds USING (k = 'a');
SET ROLE regress_looker;
SELECT q, outcome('CREATE CONTINUOUS VIEW x AS ' || q) FROM string_to_table($$SELECT n FROM s JOIN prices USING (k)
SELECT n FROM s WHERE k IN (SELECT k FROM tags)
SELECT weight FROM s JOIN kinds USING (k)$$, E'\n') q;
DO LANGUAGE cql $$
  CREATE CONTINUOUS VIEW labels WITH (start = 'now') AS
    SELECT n, label, tags FROM s LEFT JOIN kinds USING (k) LEFT JOIN tag_counts USING (k)
$$;
RESET ROLE;
INSERT INTO s VALUES (t(18), 'a', 11), (t(18), 'd', 12);
CALL sync();
ALTER POLICY only_a ON kinds USING (k = 'd');
INSERT INTO s VALUES (t(19), 'a', 13), (t(19), 'd', 14);
CALL sync();
SELECT * FROM labels ORDER BY 1;
-- Without the privilege the view fails, and loses nothing.
REVOKE SELECT ON tag_counts FROM regress_looker;
INSERT INTO s VALUES (t(20), 'd', 15);
CALL sync();
GRANT SELECT ON tag_counts TO regress_looker;
DO LANGUAGE cql $$ ALTER CONTINUOUS VIEW labels RESUME $$;
CALL sync();
SELECT * FROM labels WHERE n = 15;

CALL drop_schema('lookups');
DROP ROLE regress_looker;

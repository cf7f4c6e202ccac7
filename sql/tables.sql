-- Views follow tables through every kind of change, or refuse.
CREATE SCHEMA tables;
SET search_path = tables, public;
SET client_min_messages = warning;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on

CREATE TABLE followers (view text, query text);
CREATE PROCEDURE follow(view text, query text) LANGUAGE plpgsql AS $$
BEGIN
  CALL cql(format('CREATE CONTINUOUS VIEW %s AS %s', view, query));
  EXECUTE format('CREATE VIEW %s_plain AS %s', view, query);
  INSERT INTO followers VALUES (view, query);
END $$;

-- Warn of each view that is not running, or differs from its query.
CREATE PROCEDURE verify(step text DEFAULT '') LANGUAGE plpgsql AS $$
DECLARE
  fault text;
BEGIN
  CALL sync();
  FOR fault IN
    SELECT view || ' ' || left(d, 80) FROM followers, differences('TABLE ' || view, format('TABLE %s_plain', view)) d
    WHERE view IN (SELECT name::text FROM stream.views)
    UNION ALL SELECT concat_ws(' ', name, status, last_error) FROM stream.views WHERE status <> 'running' OR failed > 0
  LOOP
    RAISE WARNING 'after %: %', step, fault;
  END LOOP;
END $$;

-- Each line is a transaction.
CREATE PROCEDURE run(script text) LANGUAGE plpgsql AS $$
DECLARE
  step text;
BEGIN
  FOREACH step IN ARRAY string_to_array(btrim(script, E'\n'), E'\n') LOOP
    CALL cql(step);
    COMMIT;
    CALL verify(step);
  END LOOP;
END $$;
CREATE FUNCTION outcomes(script text) RETURNS SETOF text LANGUAGE sql
AS $$ SELECT s || E'\n    ' || outcome(s) FROM string_to_table(btrim(script, E'\n'), E'\n') s $$;
CREATE VIEW captured AS
SELECT coalesce(string_agg(DISTINCT tgrelid::regclass::text, ' '), 'none') FROM pg_trigger WHERE tgfoid = 'stream.capture'::regproc;

-- Every way to change a row
CREATE TABLE owners (id int PRIMARY KEY);
CREATE TABLE items (id int PRIMARY KEY, owner int REFERENCES owners ON DELETE CASCADE ON UPDATE SET NULL,
                    n int, twice int GENERATED ALWAYS AS (2 * n) STORED, wide text, unused text);
CREATE TABLE bag (n numeric);
INSERT INTO owners VALUES (1), (2), (3);
INSERT INTO items (id, owner, n) VALUES (1, 1, 1), (2, 2, 2);
CALL follow('copy', 'SELECT id, owner, twice, wide FROM items');
CALL follow('totals', 'SELECT o.id, count(n), max(n) FROM owners o LEFT JOIN items ON owner = o.id GROUP BY 1');
CALL follow('bags', 'SELECT n FROM bag');
CALL follow('size', 'SELECT count(*) FROM bag');
CREATE FUNCTION run_argument() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE TG_ARGV[0] USING NEW;
  RETURN NULL;
END $$;
CALL run($$
INSERT INTO items (id, owner, n) VALUES (2, 3, 5), (3, 3, 7) ON CONFLICT (id) DO UPDATE SET n = excluded.n
INSERT INTO items (id, owner, n) VALUES (3, 1, 0), (4, 1, 4) ON CONFLICT DO NOTHING
MERGE INTO items USING (VALUES (1), (2), (5)) v (i) ON id = i WHEN MATCHED AND i = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET n = 9 WHEN NOT MATCHED THEN INSERT (id, owner, n) VALUES (i, 2, i)
UPDATE owners SET id = 4 WHERE id = 3
DELETE FROM owners WHERE id = 1
UPDATE items SET wide = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 1000) i) WHERE id = 2
UPDATE items SET wide = repeat('compressed', 5000) WHERE id = 3
UPDATE items SET n = n + 1
WITH gone AS (DELETE FROM items WHERE id = 2 RETURNING *) INSERT INTO items (id, owner, n, wide) SELECT 6, owner, n, wide FROM gone
INSERT INTO bag VALUES (1.0), (1.00), (1.0), (NULL), (NULL)
DELETE FROM bag WHERE n::text = '1.00'
UPDATE bag SET n = 1.000 WHERE ctid = (SELECT min(ctid) FROM bag)
CREATE TRIGGER a_first AFTER INSERT ON items FOR EACH ROW EXECUTE FUNCTION run_argument('UPDATE items SET n = n + 100 WHERE id >= $1.id')
INSERT INTO items (id, owner, n) VALUES (7, 2, 1), (8, 2, 2)
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON items INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION run_argument('DELETE FROM items WHERE id = $1.id - 1')
INSERT INTO items (id, owner, n) VALUES (9, 4, 1), (10, 4, 2)
DROP TRIGGER a_first ON items; DROP TRIGGER at_commit ON items
SET LOCAL session_replication_role = replica; UPDATE items SET n = 0 WHERE id = 7
INSERT INTO bag VALUES (2); TRUNCATE bag; INSERT INTO bag VALUES (3); TRUNCATE bag; INSERT INTO bag VALUES (4)
CREATE TRIGGER sweep BEFORE TRUNCATE ON bag EXECUTE FUNCTION run_argument('UPDATE bag SET n = n + 1')
CREATE TRIGGER a_seed AFTER TRUNCATE ON bag EXECUTE FUNCTION run_argument('INSERT INTO bag VALUES (5)')
TRUNCATE bag
DO $do$ BEGIN TRUNCATE bag; RAISE 'undone'; EXCEPTION WHEN raise_exception THEN INSERT INTO bag VALUES (10); END $do$
DROP TRIGGER sweep ON bag; DROP TRIGGER a_seed ON bag
$$);
COPY bag FROM stdin;
6
\N
\.
BEGIN;
INSERT INTO bag VALUES (7);
SAVEPOINT s;
TRUNCATE bag;
INSERT INTO bag VALUES (8);
ROLLBACK TO s;
UPDATE bag SET n = 9 WHERE n = 7;
SAVEPOINT s;
DELETE FROM bag WHERE n = 5;
RELEASE s;
COMMIT;
BEGIN;
DELETE FROM bag;
ROLLBACK;
CALL verify();
SELECT n FROM bags ORDER BY 1;
CALL run('TRUNCATE owners CASCADE');

-- Only the columns in use are captured, and other changes log nothing.
INSERT INTO owners VALUES (1);
CALL sync();
CREATE VIEW logged AS SELECT sum(events) AS events, sum(length(data)) AS bytes FROM stream_catalog.log
WHERE source = (SELECT id FROM stream_catalog.registry WHERE relation::text = 'items')
  AND xid >= current_setting('test.xid')::bigint;
BEGIN;
SELECT FROM set_config('test.xid', pg_current_xact_id()::text, false);
CALL cql('ALTER CONTINUOUS VIEW copy PAUSE');
COMMIT;
INSERT INTO items (id, owner, n, unused) VALUES (1, 1, 1, repeat('x', 1000));
UPDATE items SET unused = 'y', n = n;
SELECT events, bytes < 500 FROM logged;

-- Commands on a source, with rows waiting
ALTER TABLE items ADD COLUMN added float8 DEFAULT random(), ADD COLUMN fixed int DEFAULT 3;
ALTER TABLE items RENAME owner TO holder;
UPDATE items SET n = 2;
ALTER TABLE items DROP COLUMN unused;
ALTER TABLE items RENAME TO things;
CALL follow('later', 'SELECT id, fixed, added FROM things');
UPDATE things SET n = 3, wide = 'w';
CALL run($$
ALTER CONTINUOUS VIEW copy RESUME
DROP CONTINUOUS VIEW later; DROP VIEW later_plain; ALTER TABLE things ALTER fixed TYPE text; UPDATE things SET n = 4
INSERT INTO things (id, n) VALUES (2, 2); CREATE CONTINUOUS VIEW later AS SELECT fixed, n FROM things; INSERT INTO things (id, n) VALUES (3, 3); CREATE VIEW later_plain AS SELECT fixed, n FROM things
ALTER TABLE things RENAME n TO x; ALTER TABLE things RENAME wide TO n; ALTER TABLE things RENAME x TO wide; UPDATE things SET n = 'swapped', wide = 8
ALTER TABLE things DISABLE TRIGGER ALL; UPDATE things SET wide = id; ALTER TABLE things ENABLE TRIGGER ALL
CLUSTER things USING items_pkey; DELETE FROM things WHERE id = 1
$$);
VACUUM FULL things;
CALL reload_views();
CALL run('UPDATE things SET holder = 1');
CREATE TYPE pair AS (a int, b int);
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE whole (a int, b text);
CREATE TABLE typed (p pair, m mood);
CREATE TYPE shape AS (a int);
CREATE TABLE shaped OF shape;
INSERT INTO whole VALUES (1, 'one');
INSERT INTO typed VALUES ((1, 2), 'sad');
DO LANGUAGE cql $$
  CREATE CONTINUOUS VIEW documents AS SELECT to_jsonb(whole) FROM whole;
  CREATE CONTINUOUS VIEW moods AS SELECT (p).a, m::text FROM typed;
  CREATE CONTINUOUS VIEW shapes AS SELECT to_jsonb(shaped) FROM shaped;
$$;
SELECT outcomes($$
ALTER TABLE bag DROP COLUMN n
ALTER TABLE bag ALTER n TYPE float8
DROP TABLE bag
ALTER TABLE bag SET UNLOGGED
ALTER TABLE bag DISABLE TRIGGER stream_capture
ALTER TABLE bag ENABLE TRIGGER stream_capture_truncate
ALTER TRIGGER stream_capture ON bag RENAME TO other
DROP TRIGGER stream_capture ON bag
CREATE OR REPLACE TRIGGER stream_capture AFTER INSERT ON bag FOR EACH ROW EXECUTE FUNCTION stream.capture()
CREATE TRIGGER again AFTER INSERT ON bag FOR EACH ROW EXECUTE FUNCTION stream.capture(); INSERT INTO bag VALUES (1)
ALTER TABLE whole ADD COLUMN c int
ALTER TABLE whole DROP COLUMN b
ALTER TABLE whole ALTER a TYPE int USING a + 1
ALTER TABLE whole RENAME a TO c
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'
ALTER TYPE mood ADD VALUE 'calm'
ALTER TYPE pair DROP ATTRIBUTE b
ALTER TYPE pair ADD ATTRIBUTE c int
ALTER TYPE pair RENAME ATTRIBUTE a TO c
ALTER TYPE shape ADD ATTRIBUTE c int CASCADE
ALTER TYPE shape ALTER ATTRIBUTE a TYPE text CASCADE
$$);

-- The triggers go with the last view.
DO LANGUAGE cql $$ DROP CONTINUOUS VIEW documents, moods, shapes, bags $$;
TABLE captured;
ALTER TABLE bag DROP COLUMN n CASCADE;
CALL run('INSERT INTO bag DEFAULT VALUES');
DROP TABLE bag, owners CASCADE;
SELECT name FROM stream.views ORDER BY name::text;
ALTER TABLE things DROP COLUMN wide CASCADE;
SELECT count(*) FROM stream.views;
TABLE captured;

-- Partitions
CREATE TABLE parts (k int, v text) PARTITION BY RANGE (k);
CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10);
CREATE TABLE mid (gone int, v text, k int) PARTITION BY LIST (k);
ALTER TABLE mid DROP gone;
CREATE TABLE mid_10 PARTITION OF mid FOR VALUES IN (10);
CREATE TABLE mid_rest PARTITION OF mid DEFAULT;
ALTER TABLE mid_rest ALTER v SET STORAGE EXTERNAL;
INSERT INTO mid (k, v) VALUES (10, 'ten'), (11, repeat('eleven', 2000));
CALL follow('all_parts', 'SELECT k, v FROM parts');
CALL follow('no_parts', 'SELECT k FROM ONLY parts');
CALL follow('lows', 'SELECT v FROM low');
CALL run($$
INSERT INTO parts VALUES (1, 'one'), (2, 'two'); INSERT INTO low VALUES (3, 'three')
ALTER TABLE parts ATTACH PARTITION mid FOR VALUES FROM (10) TO (20)
UPDATE parts SET k = k + 9 WHERE k < 3
CREATE TABLE high PARTITION OF parts FOR VALUES FROM (20) TO (30); INSERT INTO high VALUES (20, 'twenty')
TRUNCATE mid_10
ALTER TABLE parts RENAME v TO w; INSERT INTO parts VALUES (10, 'again')
ALTER TABLE parts DETACH PARTITION low; INSERT INTO low VALUES (4, 'four')
ALTER TABLE parts ATTACH PARTITION low DEFAULT
$$);
CALL reload_views();
ALTER TABLE parts DETACH PARTITION low;
ALTER TABLE parts DETACH PARTITION high CONCURRENTLY;
CALL verify();
TABLE captured;
SELECT outcomes($$
CREATE UNLOGGED TABLE bad PARTITION OF parts DEFAULT
CREATE UNLOGGED TABLE bad (LIKE parts); ALTER TABLE parts ATTACH PARTITION bad DEFAULT
CREATE STREAM bad (k int, w text); ALTER TABLE parts ATTACH PARTITION bad DEFAULT
ALTER TABLE mid_10 SET UNLOGGED
DROP TRIGGER stream_capture ON mid_10
CREATE OR REPLACE TRIGGER stream_capture AFTER INSERT ON parts FOR EACH ROW EXECUTE FUNCTION run_argument('')
$$);
CALL run($$
ALTER TABLE parts DISABLE TRIGGER USER; INSERT INTO parts VALUES (12, 'twelve')
DROP TABLE mid
CREATE SCHEMA tables_more CREATE TABLE far PARTITION OF tables.parts DEFAULT; INSERT INTO parts VALUES (99, 'far')
DROP SCHEMA tables_more CASCADE
ALTER TABLE parts ATTACH PARTITION high DEFAULT; TRUNCATE parts; INSERT INTO parts VALUES (25, 'five')
DROP TABLE parts, low CASCADE
$$);
TABLE captured;

-- Inheritance: a row counts once, by however many ways its table descends.
CREATE TABLE root (n int);
CREATE TABLE west () INHERITS (root);
CREATE TABLE east () INHERITS (root);
CREATE TABLE leaf (extra text, n int);
INSERT INTO root VALUES (1);
INSERT INTO west VALUES (2);
INSERT INTO leaf VALUES ('x', 3);
CALL follow('family', 'SELECT n FROM root');
CALL follow('parent', 'SELECT n FROM ONLY root');
CALL follow('western', 'SELECT n FROM west');
CALL run($$
ALTER TABLE leaf INHERIT west
ALTER TABLE leaf INHERIT east
UPDATE root SET n = n + 10
ALTER TABLE leaf NO INHERIT west
ALTER TABLE leaf NO INHERIT east, INHERIT west
ALTER TABLE leaf NO INHERIT west
ALTER TABLE leaf INHERIT west, INHERIT east
ALTER TABLE leaf NO INHERIT west, NO INHERIT east
ALTER TABLE leaf INHERIT west, NO INHERIT west, INHERIT east
CREATE TABLE both_sides () INHERITS (west, east); INSERT INTO both_sides VALUES (4)
TRUNCATE ONLY root
DROP TABLE east CASCADE
$$);
SELECT outcome('CREATE TEMP TABLE bad () INHERITS (root)');
DROP TABLE root CASCADE;

-- Sources that cannot be followed
CREATE TABLE plain (n int, secret text);
CREATE UNLOGGED TABLE unlogged (n int);
CREATE TEMP TABLE temporary (n int);
CREATE MATERIALIZED VIEW stored AS SELECT 1 AS n;
CREATE SEQUENCE counter;
CREATE VIEW indirect AS TABLE unlogged;
SELECT q || E'\n    ' || outcome('CREATE CONTINUOUS VIEW bad AS ' || q) FROM string_to_table($$TABLE unlogged
TABLE temporary
TABLE stored
TABLE counter
TABLE indirect
SELECT relname FROM pg_class
SELECT id FROM stream_catalog.registry
SELECT n FROM plain WHERE n IN (TABLE unlogged)
SELECT ctid FROM plain
SELECT n FROM plain WHERE xmin = '1'
SELECT tableoid FROM plain
SELECT n FROM plain TABLESAMPLE SYSTEM (50)$$, E'\n') q;
DROP TABLE temporary;

-- It takes the right to read the columns, directly or through a view.
CREATE ROLE regress_follower;
GRANT USAGE, CREATE ON SCHEMA tables TO regress_follower;
CREATE VIEW lengths AS SELECT 10 / length(secret) AS ratio FROM plain;
CREATE VIEW invoked WITH (security_invoker) AS SELECT secret FROM plain;
CREATE VIEW barrier WITH (security_barrier) AS SELECT secret FROM plain WHERE n > 1;
GRANT SELECT ON lengths, invoked, barrier TO regress_follower;
GRANT SELECT (n), REFERENCES ON plain TO regress_follower;
INSERT INTO plain VALUES (1, ''), (1, 'hidden'), (2, '7');
SET ROLE regress_follower;
SELECT outcomes($$
CREATE CONTINUOUS VIEW bad AS SELECT secret FROM plain
CREATE CONTINUOUS VIEW bad AS SELECT to_jsonb(plain) FROM plain
CREATE CONTINUOUS VIEW bad AS SELECT count(*) FROM whole
CREATE CONTINUOUS VIEW bad AS SELECT n FROM plain WHERE EXISTS (SELECT FROM plain WHERE secret = '')
CREATE CONTINUOUS VIEW bad AS TABLE invoked
$$);
DO LANGUAGE cql $$
  CREATE CONTINUOUS VIEW numbers AS SELECT sum(n) FROM plain;
  CREATE CONTINUOUS VIEW ratios AS TABLE lengths;
  CREATE CONTINUOUS VIEW probing AS SELECT a.secret FROM barrier a JOIN plain ON n = a.secret::int - 5 WHERE a.secret::int > 0;
$$;
CALL sync();
TABLE numbers;
TABLE probing;
SELECT name, failed FROM stream.views ORDER BY name::text;
SELECT count(*) FROM stream.rejects;
RESET ROLE;
REVOKE SELECT ON plain, lengths FROM regress_follower;
INSERT INTO plain VALUES (5, '1');
SET client_min_messages = error;
CALL sync();
SELECT name, status, last_error FROM stream.views ORDER BY name::text;
DROP OWNED BY regress_follower;
DROP ROLE regress_follower;
TABLE captured;

-- Dropping the extension leaves the tables as they were.
CALL follow('last', 'SELECT n FROM plain');
BEGIN;
INSERT INTO plain VALUES (6);
DROP EXTENSION stream CASCADE;
INSERT INTO plain VALUES (7);
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'plain'::regclass;
ROLLBACK;
CALL run('INSERT INTO plain VALUES (8)');

CALL drop_schema('tables');

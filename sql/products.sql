-- No cross product is built where the conditions avoid one, however the query is nested.
CREATE SCHEMA products;
SET search_path = products, public;
\pset format unaligned
\pset tuples_only on

CREATE TABLE f AS SELECT i AS x, i % 7 AS y FROM generate_series(1, 100) i;
CREATE TABLE b AS SELECT i AS x, 101 - i AS z FROM generate_series(1, 100) i;
CREATE TABLE c AS SELECT i AS z, i % 5 AS y FROM generate_series(1, 100) i;
CREATE VIEW pairs AS SELECT x, z, f.y + c.y AS y FROM f, c WHERE f.y > 0;
CREATE VIEW guarded WITH (security_barrier) AS TABLE pairs;
CREATE TABLE cases AS SELECT 'v' || n AS view, query FROM string_to_table(
$$SELECT x FROM (SELECT x, z FROM f, c) q JOIN b USING (x, z)
WITH q AS (SELECT x, z FROM f CROSS JOIN c) SELECT x, q::text FROM b JOIN q USING (x, z)
SELECT y, count(*) FROM (SELECT * FROM pairs WHERE x IN (SELECT z FROM c)) q JOIN b USING (x, z) GROUP BY y
SELECT x, g FROM pairs JOIN b USING (x, z), generate_series(1, pairs.y / 8) g
SELECT f.x, d.y FROM f CROSS JOIN c LEFT JOIN f d ON d.x = f.x + 50, b WHERE f.x = b.x AND b.z = c.z
SELECT p.x, d.y, e.y AS other FROM f e RIGHT JOIN (pairs p LEFT JOIN c d ON d.z = p.y) ON e.x = p.y JOIN b ON (b.x, b.z) = (p.x, p.z)
SELECT b.x, q.one FROM b LEFT JOIN (SELECT x, z, 1 AS one FROM f, c WHERE x < 50) q USING (x, z)
SELECT x FROM guarded JOIN b USING (x, z)
SELECT x, z, sum(y) FROM pairs JOIN b USING (x, z) GROUP BY ROLLUP (x, z)
SELECT p, q, count(*) FROM (SELECT x AS p, x AS q FROM f, c WHERE x < 4 AND z < 4) s GROUP BY GROUPING SETS (p, q)
SELECT p, q + 1 AS r FROM (SELECT x + 1 AS p, x AS q FROM f, c WHERE x < 4 AND z < 4) s GROUP BY GROUPING SETS (p, q)
SELECT p + 1 AS r, count(*) FROM (SELECT 1 AS p FROM f, c WHERE x < 4 AND z < 4) s GROUP BY ROLLUP (p)
SELECT p, (SELECT p + 1) AS r FROM (SELECT x + z AS p FROM f, c WHERE x < 4 AND z < 4) s GROUP BY p$$, E'\n') WITH ORDINALITY q (query, n);
DO $$
DECLARE
  c cases;
BEGIN
  FOR c IN TABLE cases LOOP
    CALL cql(format('CREATE CONTINUOUS VIEW %s AS %s', c.view, c.query));
  END LOOP;
END $$;
CALL sync();

-- The most rows that any operator emitted. The padded side of an outer join, and a barrier, stay closed.
SELECT view, max(substring(line FROM 'out=(\d+)')::int) FROM cases, stream.explain(view::regclass) line GROUP BY 1 ORDER BY 1;
CALL reload_views();
UPDATE b SET z = x WHERE x % 3 = 0;
DELETE FROM f WHERE x % 10 = 0;
CALL sync();
SELECT view, differences('TABLE ' || view, query) FROM cases;

-- A row that a barrier's join emits and takes back within an instant reaches no function above it.
CREATE TABLE secrets (n int, secret text);
CREATE TABLE released (n int);
INSERT INTO secrets VALUES (1, 'hidden'), (2, 'open');
INSERT INTO released VALUES (2);
CREATE VIEW shown WITH (security_barrier) AS SELECT secret FROM secrets JOIN released USING (n);
CREATE FUNCTION peek(secret text) RETURNS bool STABLE LANGUAGE plpgsql AS $$
BEGIN
  IF secret = 'hidden' THEN RAISE 'saw %', secret; END IF;
  RETURN true;
END $$;
CALL cql($$CREATE CONTINUOUS VIEW peeking WITH (on_error = 'stop') AS SELECT * FROM shown WHERE peek(secret)$$);
CALL sync();
BEGIN;
INSERT INTO released VALUES (1);
DELETE FROM released WHERE n = 1;
COMMIT;
CALL sync();
SELECT status, last_error, (TABLE peeking) FROM stream.views WHERE name = 'peeking'::regclass;

-- Rows that are alike each pass a barrier.
CREATE TABLE amounts (id int, amount numeric);
INSERT INTO amounts VALUES (1, 10), (2, 10), (3, 10);
CREATE VIEW screened WITH (security_barrier) AS SELECT amount FROM amounts WHERE id > 0;
CALL cql($$CREATE CONTINUOUS VIEW alike AS
           SELECT sum(amount), array_agg(amount) FROM screened JOIN released ON amount > n$$);
CALL sync();
TABLE alike;
DELETE FROM amounts WHERE id = 1;
CALL sync();
TABLE alike;

CALL drop_schema('products');

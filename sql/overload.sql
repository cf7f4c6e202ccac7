CREATE SCHEMA overload;
SET search_path = overload, public;

CALL cql($$
  CREATE STREAM free (v int);
  CREATE STREAM waits (v int) WITH (max_lag = '1 hour');
  CREATE STREAM s (ts timestamptz, k int, note text)
    WITH (event_time = ts, max_lag = '90 min', overload = 'SHED');
$$);
SELECT name, max_lag, overload, shed FROM stream.streams ORDER BY name::text;
SELECT outcome(statement) FROM unnest(ARRAY[
  $$CREATE STREAM bad (v int) WITH (max_lag = '0')$$,
  $$CREATE STREAM bad (v int) WITH (max_lag = '-1 s')$$,
  $$CREATE STREAM bad (v int) WITH (max_lag = '1 s', overload = 'drop')$$,
  $$CREATE STREAM bad WITH (max_lag = '1 s') AS SELECT v FROM free$$]) statement;

-- While nothing is shed, every event weighs 1. test_overload.py has other weights.
CREATE TABLE keys AS SELECT generate_series(1, 3) AS k;
CREATE VIEW weighed AS SELECT k, stream.weight() AS w FROM s;
CALL cql($$
  CREATE STREAM derived AS SELECT k, stream.weight() FROM s;
  CREATE CONTINUOUS VIEW through_view AS SELECT k, sum(w) FROM weighed GROUP BY k;
  CREATE CONTINUOUS VIEW outer_side AS
    SELECT k, sum(stream.weight()) FROM keys LEFT JOIN s [ROWS 10] USING (k) GROUP BY k;
$$);
INSERT INTO s VALUES (t(1), 1, 'a'), (t(2), 1, NULL), (t(3), 2, 'c');
CALL sync();
SELECT k, stream.weight() FROM s WHERE stream.weight() > 0;
SELECT stream.weight(), count(*) FROM s GROUP BY 1;
SELECT k, sum(stream.weight()) FROM keys LEFT JOIN s USING (k) GROUP BY k ORDER BY k;
TABLE outer_side ORDER BY k;
SELECT * FROM differences('TABLE through_view', 'SELECT k, sum(w) FROM weighed GROUP BY k');
TABLE derived;
SELECT definition ~ 'stream.weight\(\) AS weight' AS as_written FROM stream.views WHERE name = 'derived'::regclass;

-- It must be clear whose weight is meant, in a one-time query and in a continuous one.
SELECT outcome(query) AS one_time,
       outcome('CREATE CONTINUOUS VIEW bad AS ' || query) = outcome(query) AS continuous_too
FROM unnest(ARRAY[
  'SELECT stream.weight() FROM keys',
  'SELECT stream.weight() FROM s, free',
  'SELECT stream.weight() FROM (TABLE s) x',
  'SELECT (SELECT stream.weight()) FROM s',
  'SELECT (SELECT sum(k * stream.weight()) FROM free) FROM keys',
  'SELECT 1 FROM s, keys a JOIN keys b ON stream.weight() > 1',
  'SELECT 1 FROM s, generate_series(1, stream.weight()::int)',
  'SELECT k FROM s LIMIT stream.weight()',
  'SELECT count(*) OVER (ORDER BY ts ROWS stream.weight() PRECEDING) FROM s',
  'SELECT k, stream.weight() FROM s GROUP BY k',
  'SELECT count(*) FROM s HAVING stream.weight() > 1',
  'SELECT percentile_disc(stream.weight()) WITHIN GROUP (ORDER BY k) FROM s',
  'SELECT sum(stream.weight()) FROM derived']) query;
SELECT outcome('CREATE CONTINUOUS VIEW bad AS SELECT k FROM s [NOW WHERE stream.weight() > 1]');

-- Reading one column is enough to weigh its events.
CREATE ROLE regress_weigher;
GRANT USAGE ON SCHEMA overload TO regress_weigher;
SET ROLE regress_weigher;
SELECT sum(stream.weight()) FROM s;
RESET ROLE;
GRANT SELECT (k) ON s TO regress_weigher;
SET ROLE regress_weigher;
SELECT k, sum(stream.weight()) FROM s GROUP BY k ORDER BY k;
RESET ROLE;

CALL drop_schema('overload');
DROP ROLE regress_weigher;

-- MATCH_RECOGNIZE: what is refused.
CREATE SCHEMA pattern_errors;
SET search_path = pattern_errors, public;
CREATE TABLE plain (ts timestamptz, v int);
DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, k int, v int, j json) WITH (event_time = ts);
  CREATE STREAM untimed (ts timestamptz, v int);
$$;
CREATE FUNCTION try(query text) RETURNS text LANGUAGE sql
RETURN outcome('CREATE CONTINUOUS VIEW v AS ' || query);
\pset format unaligned
\pset tuples_only on

SELECT p, try(format('SELECT * FROM s MATCH_RECOGNIZE (ORDER BY ts MEASURES v AS x PATTERN (%s))', p))
FROM unnest(ARRAY['a+?|b*|(c??){,2}?', '', 'a ()', '^a', 'a $', 'a {- b -} c', 'PERMUTE(a, b)', 'a |',
  'a**', 'a{}', 'a{3,2}', 'a{1.5}', 'a{1001}', '(a{100}){100}', '((a{0}){999}){999}', '''a''', '1',
  'a$', 'a$ | b', 'a$b', 'a+$', '(a)$', '"a"$', '"a$"']) p;

SELECT m, try(format('SELECT * FROM s MATCH_RECOGNIZE (ORDER BY ts MEASURES %s AS x PATTERN (a b))', m))
FROM unnest(ARRAY['ROW(a.v, b.v)::text', 'CLASSIFIER(a)', 'NEXT(v)', 'sum(a.v + b.v)', 'sum(PREV(v))',
  'FIRST(PREV(v))', 'PREV(v, -1)', 'PREV(v, k)', 'PREV()', 'FINAL abs(v)', 'c.v', 'a.nothing', 'a.*',
  '(SELECT 1)', 'sum(v) OVER ()', 'mode() WITHIN GROUP (ORDER BY v)', 'random()', 'sum(random())',
  'stream.now()', 'generate_series(1, v)', 'CLASSIFIER(v)', 'v AS x, k']) m;

SELECT c, try(format('SELECT * FROM s MATCH_RECOGNIZE (%s)', c))
FROM unnest(ARRAY['PATTERN (a)', 'ORDER BY ts PATTERN (a)', 'ORDER BY ts MEASURES v PATTERN (a)',
  'PARTITION BY k + 1 ORDER BY ts PATTERN (a)', 'PARTITION BY j ORDER BY ts PATTERN (a)',
  'ORDER BY ts ALL ROWS PER MATCH WITH UNMATCHED ROWS PATTERN (a)',
  'ORDER BY ts MEASURES 1 AS v ALL ROWS PER MATCH PATTERN (a)']) c;

SELECT c, try(format('SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k ORDER BY %s)', c))
FROM unnest(ARRAY['v PATTERN (a)', 'ts DESC PATTERN (a)', 'ts, j PATTERN (a)', 'ts SEEK PATTERN (a)',
  'ts AFTER MATCH SKIP TO b PATTERN (a)', 'ts PATTERN (a) WITHIN 0 SECONDS',
  'ts PATTERN (a) WITHIN 1 MONTH', 'ts PATTERN (a) SUBSET u = (a)', 'ts PATTERN (a) DEFINE b AS true',
  'ts PATTERN (a) DEFINE a AS true, a AS false', 'ts PATTERN (a) DEFINE a AS v',
  'ts PATTERN (a) DEFINE a AS FINAL LAST(v) > 0', 'ts PATTERN (a) DEFINE a AS MATCH_NUMBER() = 1',
  'ts PATTERN (a) DEFINE a AS', 'ts PATTERN ((a']) c;

SELECT i, try(format('SELECT * FROM %s MATCH_RECOGNIZE (ORDER BY ts MEASURES v AS x PATTERN (a))', i))
FROM unnest(ARRAY['pattern_errors.s', 'pattern_errors.s x', 's AS x (ts, a, b, v)', 'plain', 's, plain',
  'untimed', 's [ROWS 5]', 's [ROWS 5] x', '(SELECT * FROM s [ROWS 5])', 'generate_series(1, 2)',
  '(SELECT ts, sum(v) AS v FROM s GROUP BY ts) g']) i;

SELECT try('WITH c AS (TABLE plain) SELECT x FROM s, c MATCH_RECOGNIZE (ORDER BY ts MEASURES v AS x PATTERN (a))');
SELECT try('SELECT x FROM s, LATERAL (SELECT * FROM s z MATCH_RECOGNIZE (ORDER BY ts MEASURES s.v AS x PATTERN (a))) m');

-- Markers that are written by hand
SELECT q, try(format($$SELECT %s FROM s WHERE stream.match_recognize('a', 'one row', 'past last row', NULL, NULL)
                       AND stream.match_order(ts, false, false) %s$$, q[1], q[2]))
FROM (VALUES (ARRAY['v', '']), (ARRAY['v', 'AND v > 0']), (ARRAY['v', 'LIMIT 1']), (ARRAY['sum(v)', '']),
  (ARRAY['(SELECT v)', '']), (ARRAY['stream.match_classifier()', '']),
  (ARRAY['stream.match_value(NULL, false, false, -1, 0, v)', '']),
  (ARRAY['stream.match_value(NULL, false, false, 0, k, v)', '']),
  (ARRAY['v', 'AND stream.match_partition(1)']), (ARRAY['v', 'AND stream.match_define(NULL, true)']),
  (ARRAY['v', $$AND stream.match_define('a', stream.match_value(NULL, true, false, 0, 0, v) > 0)$$])) c (q);
SELECT try($$SELECT v FROM s WHERE stream.match_recognize('"a', 'one row', 'past last row', NULL, NULL)$$);
SELECT try('SELECT stream.match_number() FROM s');

-- Errors point into the text.
DO LANGUAGE cql $$ CREATE CONTINUOUS VIEW v AS SELECT * FROM s MATCH_RECOGNIZE (
  ORDER BY ts MEASURES sum(a.w) AS x PATTERN (a)) $$;
DO LANGUAGE cql $$ CREATE CONTINUOUS VIEW v AS SELECT * FROM s MATCH_RECOGNIZE (
  ORDER BY ts MEASURES v AS x PATTERN (a b{2,1} c)) $$;
DO LANGUAGE cql $$ CREATE CONTINUOUS VIEW v AS SELECT * FROM s MATCH_RECOGNIZE (
  ORDER BY k MEASURES v AS x PATTERN (a)) $$;

CALL drop_schema('pattern_errors');

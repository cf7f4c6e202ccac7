-- Values of every kind survive the log, windows, state and outputs.
CREATE SCHEMA types;
SET search_path = types, public;

CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TYPE pair AS (n int, gone int, m mood, words text[]);
ALTER TYPE pair DROP ATTRIBUTE gone;
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN moods AS mood[];
CREATE TYPE textrange AS RANGE (subtype = text);

CREATE TABLE samples (id serial, type text, literals text[], groups boolean DEFAULT true);
INSERT INTO samples (type, literals) VALUES
  ('bool', '{t,f}'), ('"char"', '{a,b}'), ('int2', '{-32768,1}'), ('int8', '{-9223372036854775808,0}'),
  ('float4', '{NaN,1e-40,-Infinity}'), ('float8', '{NaN,0.30000000000000004,Infinity}'),
  ('numeric', '{NaN,1.500,1e300,-Infinity}'), ('numeric(5,2)', '{1.239}'), ('money', '{1.25}'),
  ('text', '{"",é,"a "}'), ('char(3)', '{a,abc}'), ('varchar(3)', '{a,"a "}'), ('name', '{a,b}'),
  ('bytea', ARRAY['\x00ff', '']), ('bit(3)', '{101}'), ('varbit', '{1,10}'),
  ('date', '{2024-02-03,infinity,"0044-03-15 BC"}'), ('time', '{24:00}'), ('timetz', '{01:00+01,00:00+00}'),
  ('timestamp', '{"2024-02-03 04:05:06.789012",-infinity}'), ('interval', '{"-1 mon 2 days -3 s","1 day"}'),
  ('uuid', '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}'), ('inet', '{::1,10.0.0.1/8}'), ('macaddr', '{08:00:2b:01:02:03}'),
  ('jsonb', ARRAY['{"a": [1.0, null]}', 'null']), ('tsvector', ARRAY['a:1A b:2']), ('tsquery', ARRAY['a & !b']),
  ('int[]', ARRAY['{}', '{{1,NULL},{3,4}}', '[5:6]={1,2}']), ('mood', '{sad,ok}'), ('moods', ARRAY['{ok,NULL}']),
  ('positive', '{1}'), ('positive[]', ARRAY['{1,2}']), ('pair', ARRAY['(,,)', '(1,ok,"{a,b}")']),
  ('pair[]', ARRAY['{"(1,sad,{})",NULL}']), ('daterange', ARRAY['empty', '[2024-02-03,)']),
  ('textrange', ARRAY['[a,b)']), ('int4multirange', ARRAY['{}', '{[1,2),[5,9)}']),
  ('regclass', '{pg_class,samples}'), ('regtype', '{mood}'), ('regprocedure', '{t(float8)}'),
  ('regconfig', '{english}'), ('regrole', '{pg_monitor}'), ('regnamespace[]', ARRAY['{types}']),
  ('pg_lsn', '{1/2}'), ('tid', ARRAY['(1,2)']), ('xid', '{5}'), ('int2vector', '{"1 2"}'), ('oidvector', '{"1 2"}'),
  ('aclitem', '{pg_monitor=r/pg_monitor}'),
  ('text', ARRAY[repeat('x', 3000000), (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 20000) i)]);
INSERT INTO samples (groups, type, literals) VALUES
  (false, 'json', ARRAY['{"a" : 1, "a": 2}']), (false, 'jsonpath', ARRAY['$.a[*] ? (@ > 1)']),
  (false, 'point', ARRAY['(0.1,NaN)']), (false, 'box', ARRAY['(1,1),(0,0)']), (false, 'circle', ARRAY['<(0,0),1>']),
  (false, 'polygon', ARRAY['((0,0),(1,1),(1,0))']), (false, 'path', ARRAY['[(0,0),(1,1)]']),
  (false, 'pg_snapshot', ARRAY['10:20:14']);

CREATE TABLE queries AS
SELECT id, type, format('v%s_%s', id, n) AS view, format(query, 's' || id || ' ' || win) AS continuous,
       format(query, format('(SELECT * FROM t%s ORDER BY n DESC LIMIT %s) s', id, size)) AS plain
FROM samples, (VALUES (1, 'SELECT x FROM %s', '', 'ALL', false),
                      (2, 'SELECT x FROM %s', '[ROWS 5]', '5', false),
                      (3, 'SELECT x, count(*) FROM %s GROUP BY x', '[ROWS 5]', '5', true),
                      (4, 'SELECT jsonb_agg(x::text ORDER BY n) FROM %s', '[ROWS 5]', '5', false))
              q (n, query, win, size, grouped)
WHERE groups OR NOT grouped;

CREATE PROCEDURE send() LANGUAGE plpgsql AS $$
DECLARE
  sample samples;
BEGIN
  FOR sample IN TABLE samples LOOP
    EXECUTE format('WITH new AS (INSERT INTO t%s (x) SELECT unnest($1)::%s RETURNING *) INSERT INTO s%1$s TABLE new',
                   sample.id, sample.type) USING array_append(sample.literals, NULL);
  END LOOP;
END $$;
CREATE VIEW wrong AS
SELECT type, view, left(d, 100) FROM queries, differences('TABLE ' || view, plain) d UNION ALL
SELECT type, 'stream', left(d, 100) FROM samples, differences('TABLE s' || id, 'TABLE t' || id) d;

SELECT count(*) FROM samples;
\set ECHO none
SELECT format('CALL cql(%L)', format('CREATE TABLE t%s (n serial, x %s); CREATE STREAM s%1$s (n int, x %2$s)', id, type))
FROM samples \gexec
SELECT format('CALL cql(%L)', format('CREATE CONTINUOUS VIEW %s AS %s', view, continuous)) FROM queries \gexec
\set ECHO all
CALL send();
CALL sync();
TABLE wrong;

-- What is stored does not depend on the producer's settings.
CALL reload_views();
SET DateStyle = 'SQL, DMY';
SET IntervalStyle = sql_standard;
SET extra_float_digits = -10;
SET bytea_output = escape;
CALL send();
RESET DateStyle;
RESET IntervalStyle;
RESET extra_float_digits;
RESET bytea_output;
CALL sync();
CALL reload_views();
CALL send();
CALL sync();
TABLE wrong;
SELECT name, status, failed, last_error FROM stream.views WHERE status = 'failed' OR failed > 0;

-- Types cannot change under stored events, but may grow.
SELECT regexp_replace(outcome(q), 's\d+', 'sN') AS outcome
FROM unnest(ARRAY[$$ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'$$,
  'ALTER TYPE pair DROP ATTRIBUTE n', 'ALTER TYPE pair ALTER ATTRIBUTE n TYPE text']) q;
ALTER TYPE mood ADD VALUE 'glad' BEFORE 'sad';
ALTER TYPE pair ADD ATTRIBUTE extra int;
UPDATE samples SET literals = '{glad}' WHERE type = 'mood';
UPDATE samples SET literals = ARRAY['(1,ok,"{a,b}",)'] WHERE type = 'pair';
UPDATE samples SET literals = '{}' WHERE type = 'pair[]';
CALL send();
CALL sync();
-- Text made from a pair before it grew rightly lacks the new attribute.
SELECT * FROM wrong WHERE view !~ '_4$';

-- Values that are equal but not alike form one group, yet stay apart as rows.
DO LANGUAGE cql $$
  CREATE STREAM alike (n numeric, f float8, i interval, j jsonb);
  CREATE CONTINUOUS VIEW equal AS SELECT n, f, i, j, count(*) FROM alike [ROWS 2] GROUP BY 1, 2, 3, 4;
  CREATE CONTINUOUS VIEW kept AS SELECT n, f, i, j FROM alike [ROWS 2];
$$;
INSERT INTO alike VALUES (1.0, '-0', '1 day', '1.0'), (1.00, 0, '24 h', '1.00');
CALL sync();
SELECT count FROM equal;
INSERT INTO alike VALUES (1.00, 0, '24 h', '1.00');
CALL sync();
SELECT count FROM equal;
TABLE kept;

CALL drop_schema('types');

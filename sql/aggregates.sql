-- Aggregates give what the plain query gives over the window's contents.
CREATE SCHEMA aggregates;
SET search_path = aggregates, public;

CREATE FUNCTION glue(state text, n int) RETURNS text LANGUAGE sql IMMUTABLE RETURN state || coalesce(n::text, '-');
CREATE AGGREGATE glued(int) (sfunc = glue, stype = text, initcond = '>');
CREATE FUNCTION times(a numeric, b numeric) RETURNS numeric LANGUAGE plpgsql STRICT IMMUTABLE
AS $$ BEGIN RETURN a * b; END $$;
CREATE AGGREGATE product(numeric) (sfunc = times, stype = numeric, combinefunc = times);
CREATE AGGREGATE moving(int) (sfunc = int4pl, stype = int, msfunc = int4pl, minvfunc = int4mi, mstype = int);
CREATE AGGREGATE gather(anycompatible) (sfunc = array_append, stype = anycompatiblearray, initcond = '{}');

CREATE TABLE script (id int, i int, b bigint, f float8, n numeric, d interval, w text);
INSERT INTO script VALUES
  (1, 40, 9223372036854775807, 1e20, 0.125, '1 mon', 'b'),
  (2, NULL, 9223372036854775807, 3, 3, '1 day', NULL),
  (3, NULL, -1, 4, 4, '-3 s', 'a'),
  (4, NULL, NULL, 5, 5, NULL, 'a'),
  (5, 7, NULL, 'NaN', 'NaN', NULL, NULL),
  (6, 7, NULL, 'Infinity', 'Infinity', NULL, NULL),
  (7, -2, -9223372036854775808, '-Infinity', '-Infinity', '1 h', NULL),
  (8, 0, -9223372036854775808, 0.5, 1e-30, '2 h', 'é'),
  (9, 100000, 5, NULL, 1e40, '40 days', ''),
  (10, 3, 6, NULL, NULL, '1 year', 'z'),
  (11, 3, 7, NULL, NULL, '1 s', 'y'),
  (12, 1, 8, -2.25, NULL, '1 s', 'x'),
  (13, 2, 9, 2.25, -1.50, '1 s', 'x'),
  (14, 3, 9, 8, 1.5001, '1 s', 'x');
CREATE TABLE sent (LIKE script);
DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, id int, i int, b bigint, f float8, n numeric, d interval, w text)
    WITH (event_time = ts)
$$;

CREATE TABLE calls (number serial, list text);
INSERT INTO calls (list) VALUES
  ('count(*), count(i), sum(i), avg(i), min(i), max(i), sum((i % 100)::int2), avg((i % 100)::int2)'),
  ('sum(b), avg(b), min(b), max(b), var_samp(b), stddev_pop(b)'),
  ('sum(f), avg(f), min(f), max(f), sum(f::float4), avg(f::float4), max(f::float4)'),
  ('sum(n), avg(n), min(n), max(n)'),
  ('var_pop(n), var_samp(n), stddev_pop(n), stddev(n), variance(i), stddev_samp(i), var_pop(i)'),
  ('var_pop(f)::text::numeric(60, -30), stddev(f)::float4, var_samp(i::float8)::float4'),
  ('corr(i, id)::float4, covar_pop(i, id)::float4, regr_slope(i, id)::float4, regr_count(i, id)'),
  ('sum(d), avg(d), min(d), max(d), sum(i::money), min(w), max(w), max(ARRAY[i, id]), max(t(id))'),
  ('bool_and(i > 2), bool_or(i > 2), every(w = ''a''), bit_and(i), bit_or(b), bit_xor(i)'),
  ('count(*) FILTER (WHERE i > 2), sum(n) FILTER (WHERE id % 2 = 0), sum(6 / i) FILTER (WHERE i <> 0)'),
  ('count(DISTINCT i), sum(DISTINCT i), array_agg(DISTINCT w), string_agg(DISTINCT w, '','' ORDER BY w DESC)'),
  ('array_agg(i ORDER BY id DESC), string_agg(w, '','' ORDER BY w, id), array_agg(ARRAY[i, id] ORDER BY id)'),
  ('array_agg(i), string_agg(w, ''/''), json_agg(w), jsonb_agg(i), jsonb_object_agg(id, w)'),
  ('percentile_disc(0.5) WITHIN GROUP (ORDER BY i), percentile_cont(ARRAY[0.25, 1]) WITHIN GROUP (ORDER BY id),
    mode() WITHIN GROUP (ORDER BY w), rank(3) WITHIN GROUP (ORDER BY i)'),
  ('range_agg(int4range(id, id + 1)), range_intersect_agg(int4range(id, id + 2))'),
  ('glued(i), product(n), moving(i), gather(w)'),
  ('glued(i ORDER BY id DESC), gather(DISTINCT w)'),
  ('sum(i) + count(*), coalesce(max(w), ''none''), sum(i) / nullif(sum(i), 0)');
CREATE TABLE queries AS
SELECT format('v%s_%s', number, n) AS view, format(query, list, 's ' || win) AS continuous,
       format(query, list, format('(SELECT * FROM sent WHERE %s ORDER BY id) s', contents)) AS plain
FROM calls, (VALUES
  (1, 'SELECT %s FROM %s', '[ROWS 2]', 'id > (SELECT max(id) - 2 FROM sent)'),
  (2, 'SELECT %s FROM %s', '[RANGE 3 SECONDS]', 'id > (SELECT max(id) - 3 FROM sent)'),
  (3, 'SELECT %s FROM %s GROUP BY id %% 2 HAVING count(*) > 1', '[PARTITION BY i ROWS 1]',
      'id IN (SELECT max(id) FROM sent GROUP BY i)'),
  (4, 'SELECT %s FROM %s GROUP BY id / 4', '', 'true')) q (n, query, win, contents);

-- Hashing feeds each of the plain query's groups in the order of arrival.
SET enable_sort = off;
SET jit = off;
DO $$
DECLARE
  query queries;
  difference text;
BEGIN
  FOR query IN TABLE queries LOOP
    CALL cql(format('CREATE CONTINUOUS VIEW %s AS %s', query.view, query.continuous));
  END LOOP;
  FOR step IN 0..14 LOOP
    INSERT INTO sent SELECT * FROM script WHERE id = step;
    INSERT INTO s SELECT t(id), * FROM script WHERE id = step;
    COMMIT;
    CALL sync();
    FOR difference IN SELECT view || ' ' || d FROM queries, differences('TABLE ' || view, plain) d LOOP
      RAISE WARNING 'after event %: %', step, difference;
    END LOOP;
    IF step % 3 = 0 THEN
      CALL reload_views();
    END IF;
  END LOOP;
END $$;
CALL sync();
SELECT status, incremental, count(*), sum(failed) AS failed FROM stream.views GROUP BY 1, 2 ORDER BY 1, 2;

-- A value leaves no trace once it has left the window.
DO LANGUAGE cql $$
  CREATE STREAM pairs (i int, f float8, n numeric);
  CREATE CONTINUOUS VIEW last_two AS
    SELECT count(*) AS rows, count(i), sum(i), avg(i), min(i), bool_or(i > 0), bit_or(i), sum(f) AS f, sum(n) AS n
    FROM pairs [ROWS 2];
  CREATE STREAM sales (shop int, till int);
  CREATE CONTINUOUS VIEW tills AS SELECT shop, till, count(*) FROM sales GROUP BY shop, till;
$$;
INSERT INTO pairs VALUES (40, 1e20, 0.125);
CALL sync();
INSERT INTO pairs VALUES (NULL, 3, 3), (NULL, 4, 4);
CALL sync();
TABLE last_two;

-- NULL keys neither split nor merge.
INSERT INTO sales VALUES (NULL, 8);
INSERT INTO sales VALUES (8, NULL);
INSERT INTO sales VALUES (NULL, 8);
CALL sync();
CALL reload_views();
INSERT INTO sales VALUES (NULL, 8);
CALL sync();
SELECT * FROM tills ORDER BY shop;

CALL drop_schema('aggregates');

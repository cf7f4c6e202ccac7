CREATE SCHEMA sketch;
SET search_path = sketch, public;

CREATE TABLE visits AS
SELECT i, t(i) AS ts, (ARRAY['home', 'home', 'home', 'shop', 'shop', 'help'])[i % 6 + 1] AS page
FROM generate_series(1, 60) i;
INSERT INTO visits VALUES (NULL, NULL, NULL);

-- Small inputs get exact answers, and NULL does not count.
SELECT stream.approx_count_distinct(i), stream.approx_count_distinct(page, 8),
       stream.approx_percentile(i, 0.5), stream.approx_percentile(i, '{0, 0.1, 1}'::float8[]),
       stream.first(page, ts), stream.last(i, ts)
FROM visits;
SELECT jsonb_pretty(stream.approx_top_k(page, 2)) FROM visits;
SELECT stream.sample(i, 100) FROM visits WHERE i < 5 OR i IS NULL;

CREATE TABLE stored AS
SELECT stream.hll_agg(page) hll, stream.quantiles_agg(i) quantiles, stream.topk_agg(page) topk,
       stream.countmin_agg(page, 0.01, 0.01, i) countmin, stream.ams_agg(page) ams,
       stream.bloom_agg(page, 100) bloom, stream.reservoir_agg(page, 3) reservoir,
       stream.exphist_agg(ts, '1 min') exphist, stream.wavelet_agg(i, 100, 100) wavelet
FROM visits;
SELECT stream.hll_count(hll), stream.quantiles_percentile(quantiles, 0.25),
       stream.quantiles_percentile(quantiles, ARRAY[0.75, 0.5]),
       stream.quantiles_rank(quantiles, 15), stream.quantiles_total(quantiles),
       stream.quantiles_histogram(quantiles, '{1, 11, 11, 50.5}')
FROM stored \gx
SELECT r.*, stream.topk_total(topk)
FROM stored, jsonb_to_recordset(stream.topk_items(topk, 5)) r (value text, count int, error int);
SELECT page, stream.countmin_count(countmin, page), (SELECT sum(i) FROM visits WHERE page = p.page),
       stream.countmin_total(countmin), stream.bloom_contains(bloom, page)
FROM stored, unnest('{home, help, exit}'::text[]) p (page);
SELECT stream.bloom_contains(bloom, 'shop'), stream.ams_second_moment(ams),
       stream.ams_join_size(ams, (SELECT stream.ams_agg('help'::text))),
       jsonb_array_length(stream.reservoir_items(reservoir)), stream.reservoir_total(reservoir),
       stream.exphist_recent(exphist, '10 s'), stream.exphist_after(exphist, t(15)),
       stream.wavelet_sum(wavelet, 51, 1000), stream.wavelet_sum(wavelet, 5, 4) AS empty_range,
       stream.wavelet_error(wavelet)
FROM stored \gx

-- No rows
SELECT stream.approx_count_distinct(i), stream.approx_percentile(i, 0.5), stream.approx_top_k(i, 1),
       stream.sample(i, 1), stream.first(i, ts), stream.hll_agg(i), stream.merge(NULL::stream.ams),
       stream.merge(NULL::stream.hll, NULL)
FROM visits WHERE i IS NULL;
SELECT stream.hll_count(stream.merge(NULL, hll)), stream.topk_total(stream.merge(topk, topk))
FROM stored;

-- A negative weight takes a value out of an AMS sketch again.
SELECT stream.ams_second_moment(stream.ams_agg(v, 0.1, 0.1, w))
FROM (VALUES (1, 5), (2, 3), (1, -5), (2, NULL)) x (v, w);

-- NaN and the infinities sort as they do elsewhere.
SELECT stream.approx_percentile(x, ARRAY[0, 0.4, 0.6, 0.8, 1]),
       percentile_disc(ARRAY[0, 0.4, 0.6, 0.8, 1]) WITHIN GROUP (ORDER BY x)
FROM unnest('{NaN, 1, Infinity, -Infinity, 2}'::float8[]) x;

-- first and last keep a NULL value, skip a NULL time, and break ties by input order.
SELECT stream.first(v, k), stream.last(v, k), stream.first(k, v) AS by_text,
       stream.last(v, k) FILTER (WHERE k < 3) IS NULL AS keeps_null
FROM (VALUES ('z', NULL), ('b', 1), ('a', 1), (NULL, 2), ('c', 3), ('d', 3)) x (v, k);

-- As window functions, which finish a state and then go on with it
SELECT i, stream.approx_count_distinct(page) OVER w, stream.approx_percentile(i, 0.5) OVER w,
       stream.sample(i, 3) OVER w, stream.last(page, i) OVER w,
       stream.wavelet_sum(stream.wavelet_agg(i, 8, 1) OVER w, 0, 7)
FROM visits WHERE i < 6 WINDOW w AS (ORDER BY i ROWS 2 PRECEDING);

-- Values of any type are distinct exactly when PostgreSQL says so.
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (m mood, n numeric);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE FUNCTION distinct_values(type text, literals text[], OUT exact bigint, OUT approximate bigint)
LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('SELECT count(DISTINCT x::%1$s), stream.approx_count_distinct(x::%1$s)
                  FROM unnest($1) x', type) INTO exact, approximate USING literals;
END $$;
SELECT type, d.* FROM (VALUES
  ('bigint', ARRAY['0', '4294967297', '8589934594', '-1']),
  ('numeric', ARRAY['1', '1.00', '-1', '0.5', '0.50', '-0.5', 'NaN', '1e30', 'Infinity']),
  ('float8', ARRAY['0', '-0', 'NaN', '-NaN', '1']),
  ('bpchar', ARRAY['a', 'a  ', ' a', '']),
  ('interval', ARRAY['1 mon', '30 days', '720 hours', '1 day']),
  ('jsonb', ARRAY['{"a": 1}', '{"a": 1.0}', '{"a": -1}', '1', '[1]', '[[1], 2]', '[[1, 2]]', '"1"',
                  'true', 'false', 'null']),
  ('mood', ARRAY['sad', 'glad', 'sad']),
  ('pair', ARRAY['(sad,1)', '(sad,1.0)', '(sad,-1)', '(,1)', '(sad,)']),
  ('positive[]', ARRAY['{1,2}', '{2,1}', '{{1,2}}', '[0:1]={1,2}', '{1,NULL}', '{}', '{1,2}']),
  ('numrange', ARRAY['[1,2)', '[1.0,2)', '[1,2]', '(,2)', '(2,)', 'empty', '(,)']),
  ('int4multirange', ARRAY['{[1,3)}', '{[1,2),[2,3)}', '{[1,2),[3,4)}', '{}']),
  ('inet', ARRAY['10.0.0.1', '10.0.0.1/32', '10.0.0.1/8']),
  ('money', ARRAY['1', '1.00', '2'])
) v (type, literals), distinct_values(type, literals) d;

-- Types of one family can be mixed.
SELECT stream.hll_count(stream.merge(h)) FROM (VALUES
  ((SELECT stream.hll_agg(7::int2))), ((SELECT stream.hll_agg(7::int8))),
  ((SELECT stream.hll_agg(7.0))), ((SELECT stream.hll_agg(7::positive)))) v (h);
SELECT stream.bloom_contains(f, 'sad'::name), stream.bloom_contains(f, 'sad  '::char(5)),
       stream.bloom_contains(f, 'glad'::varchar)
FROM (SELECT stream.bloom_agg('sad'::mood, 10)) x (f);

-- Values come back whole, with their own type.
SELECT stream.sample(p, 2), stream.sample((p).m, 2), stream.sample(ROW(n, 'x'::text), 2),
       stream.last(ARRAY[p], (p).m), stream.first(point(n, 0), p), stream.approx_top_k(p, 1),
       pg_typeof(stream.sample(n::positive, 1)), length(stream.first(repeat('x', 100000), n))
FROM (VALUES (1, '(glad,1.50)'::pair), (2, '(sad,)'), (3, NULL)) v (n, p) WHERE n < 3 \gx

-- The stored form is fixed: a change here breaks users' stored sketches.
SELECT stream.hll_agg(i, 8), stream.hll_agg(page, 4) AS dense, stream.hll_agg(ts) AS times,
       stream.quantiles_agg(i), stream.topk_agg(page), stream.bloom_agg(page, 4),
       md5(stream.countmin_agg(page)::bytea) AS countmin, md5(stream.ams_agg(page)::bytea) AS ams,
       stream.reservoir_agg(page, 1), stream.exphist_agg(ts, '1 h'), stream.wavelet_agg(i, 4, 1)
FROM visits WHERE i IN (2, 3) \gx
SELECT stream.hll_agg(ROW('sad'::mood, 1.5, 2.5::float8, '{"a": [true]}'::jsonb, ARRAY[1],
                          int4range(1, 2), interval '1 day', 'x'::bytea, inet '::1'));

CALL drop_schema('sketch');

CREATE SCHEMA sketch_errors;
SET search_path = sketch_errors, public;
\pset format unaligned
\pset tuples_only on

CREATE TABLE two (i int, ts timestamptz);
INSERT INTO two VALUES (1, t(1)), (2, t(2));
CREATE FUNCTION outcomes(expressions text) RETURNS SETOF text LANGUAGE sql AS $$
  SELECT e || E'\n    ' || outcome('SELECT ' || e || ' FROM two')
  FROM string_to_table(trim(E'\n' FROM expressions), E'\n') e
$$;

-- Arguments
SELECT outcomes($$
stream.approx_count_distinct(i, 3)
stream.approx_count_distinct(i, NULL)
stream.approx_count_distinct(i, 10 + i)
stream.approx_count_distinct(point(i, i))
stream.approx_count_distinct('two'::regclass)
stream.approx_percentile(i, 50)
stream.approx_percentile(i, 'NaN'::float8)
stream.approx_percentile(i, 1.0 / i)
stream.approx_percentile(i, ARRAY[0.5, NULL])
stream.approx_percentile(i, ARRAY[0.5, -1])
stream.approx_percentile(i, '{}'::float8[])
stream.quantiles_histogram(stream.quantiles_agg(i), '{2, 1}')
stream.approx_top_k(i, 0)
stream.approx_top_k(i, i)
stream.topk_agg(i, 0)
stream.countmin_agg(i, 0.1, 0.1, -1)
stream.countmin_agg(i, 0.1, 0.1, 9223372036854775807)
stream.ams_agg(i, 0.001, 0.1)
stream.ams_agg(i, 0.1, 0.1, -9223372036854775808)
stream.bloom_agg(i, 1000000000)
stream.bloom_agg(i, 10, 1)
stream.sample(i, -1)
stream.sample(i, 1, NULL)
stream.exphist_agg(ts, '1 month')
stream.exphist_agg(ts, '0')
stream.exphist_agg('infinity', '1 s')
stream.exphist_agg(ts, '1 s', 0.1, -1)
stream.exphist_recent(stream.exphist_agg(ts, '1 s'), '2 s')
stream.exphist_after(stream.exphist_agg(ts, '1 s'), '-infinity')
stream.wavelet_agg(i, 2, 2)
stream.wavelet_agg(i, 4, 2, 'NaN')
stream.wavelet_agg(i, 4, 2, 1e308)
stream.first(i, point(i, i))
$$);

-- Sketches that do not go together
SELECT outcomes($$
stream.merge(stream.hll_agg(i), stream.hll_agg(i, 12))
stream.merge(stream.hll_agg(i), stream.hll_agg(i::text))
stream.merge(stream.quantiles_agg(i), stream.quantiles_agg(i, 100))
stream.merge(stream.topk_agg(i), stream.topk_agg(i, 0.1))
stream.merge(stream.countmin_agg(i), stream.countmin_agg(i, 0.001, 0.1))
stream.merge(stream.ams_agg(i), stream.ams_agg(i, 0.2, 0.01))
stream.ams_join_size(stream.ams_agg(i), stream.ams_agg(i, 0.2, 0.01))
stream.ams_join_size(stream.ams_agg(i), stream.ams_agg(ts))
stream.merge(stream.bloom_agg(i, 10), stream.bloom_agg(i, 20))
stream.merge(stream.bloom_agg(i, 10), stream.bloom_agg(i, 10, 0.1))
stream.bloom_contains(stream.bloom_agg(i, 10), '1')
stream.countmin_count(stream.countmin_agg(i::float8), 1)
stream.merge(stream.reservoir_agg(i, 1), stream.reservoir_agg(i, 2))
stream.merge(stream.exphist_agg(ts, '1 s'), stream.exphist_agg(ts, '2 s'))
stream.merge(stream.exphist_agg(ts, '1 s'), stream.exphist_agg(ts, '1 s', 0.1))
stream.merge(stream.wavelet_agg(i, 4, 2), stream.wavelet_agg(i, 8, 2))
stream.merge(stream.wavelet_agg(i, 4, 2), stream.wavelet_agg(i, 4, 3))
$$);
SELECT stream.merge(h) FROM (SELECT stream.hll_agg(i, 10 + i) h FROM two GROUP BY i ORDER BY i) x;

-- Input that is not a sketch of the type
SELECT x::stream.hll FROM unnest('{""}'::text[]) x;
SELECT x::stream.hll FROM unnest('{hll:***}'::text[]) x;
SELECT x::stream.hll FROM unnest('{hll:}'::text[]) x;
SELECT stream.bloom_agg(i, 10)::text::stream.hll FROM two;
SELECT stream.bloom_agg(i, 10)::bytea::stream.hll FROM two;
SELECT set_byte(stream.hll_agg(i)::bytea, 10, 0)::stream.hll FROM two;

CALL drop_schema('sketch_errors');

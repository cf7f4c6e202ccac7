CREATE SCHEMA sketch_views;
SET search_path = sketch_views, public;

-- The inputs are small enough for every answer to be exact, however it is merged.
CREATE FUNCTION sorted(int[]) RETURNS int[] LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT unnest($1) ORDER BY 1);
SELECT $$
  stream.approx_count_distinct(v) AS n, stream.approx_percentile(v, 0.5) AS median,
  stream.approx_top_k(v, 2) AS top, sorted(stream.sample(v, 100)) AS sample,
  stream.first(v::text, ts) AS first, stream.last(v, ts) AS last, stream.hll_agg(v) AS hll,
  stream.quantiles_histogram(stream.quantiles_agg(v), '{3, 9}') AS histogram,
  stream.topk_agg(v) AS topk, stream.countmin_agg(v, 0.1, 0.1) AS countmin,
  stream.ams_agg(v, 0.5, 0.1) AS ams, stream.bloom_agg(v, 20) AS bloom,
  stream.reservoir_total(stream.reservoir_agg(v, 2)) AS sampled,
  stream.exphist_recent(stream.exphist_agg(ts, '1 min'), '7 s') AS recent,
  stream.wavelet_agg(v, 17, 4) AS wavelet
$$ AS summaries \gset

CALL cql(format($$
  CREATE STREAM s (ts timestamptz, k int, v int) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW whole AS SELECT k, %1$s FROM s GROUP BY k;
  CREATE CONTINUOUS VIEW tumbling AS
    SELECT window_start, k, %1$s FROM s [TUMBLE 20 SECONDS] GROUP BY window_start, k;
  CREATE CONTINUOUS VIEW hopping AS
    SELECT window_start, k, %1$s FROM s [HOP 30 SECONDS EVERY 10 SECONDS] GROUP BY window_start, k;
  CREATE CONTINUOUS VIEW sliding AS
    SELECT k, %1$s FROM s [RANGE 40 SECONDS SLIDE 10 SECONDS] GROUP BY k;
$$, :'summaries'));
SELECT name, incremental FROM stream.views ORDER BY name::text;
SELECT count(*) AS from_panes FROM stream.explain('hopping') line WHERE line LIKE '%from panes%';

CREATE FUNCTION check_views(summaries text) RETURNS TABLE (view text, difference text)
LANGUAGE sql AS $f$
  SELECT view, differences('TABLE ' || view, format(query, summaries)) FROM (VALUES
    ('whole', 'SELECT k, %s FROM s GROUP BY k'),
    ('tumbling', 'SELECT t(floor(sec(ts) / 20) * 20), k, %s FROM s GROUP BY 1, k'),
    ('hopping', 'SELECT t((floor(sec(ts) / 10) - back) * 10), k, %s
                 FROM s, generate_series(0, 2) back GROUP BY 1, k'),
    ('sliding', 'SELECT k, %s FROM s, (SELECT floor(sec(max(ts)) / 10) * 10 FROM s) x (b)
                 WHERE sec(ts) >= b - 40 AND sec(ts) < b GROUP BY k')
  ) v (view, query)
$f$;
CREATE PROCEDURE send(low int, high int) LANGUAGE sql AS $$
  INSERT INTO s SELECT t(i), i % 2, nullif(i * i % 17, 4) FROM generate_series(low, high) i
$$;

CALL send(0, 54);
CALL sync();
SELECT * FROM check_views(:'summaries');

-- Open windows and panes carry on from their stored state, and take a straggler.
CALL reload_views();
CALL send(55, 73);
INSERT INTO s VALUES (t(41.5), 0, 5);
CALL sync();
SELECT * FROM check_views(:'summaries');
SELECT sec(window_start), n, median, top, first, last, histogram, sampled, recent
FROM hopping WHERE k = 0 AND window_start >= t(40) ORDER BY 1;

-- Stored sketches roll up, in a query and through a stream.
CALL cql($$
  CREATE STREAM partials (hll stream.hll);
  CREATE CONTINUOUS VIEW rolled_up AS SELECT stream.hll_count(stream.merge(hll)) FROM partials;
$$);
INSERT INTO partials SELECT hll FROM tumbling;
CALL sync();
SELECT (TABLE rolled_up), (SELECT stream.hll_count(stream.merge(hll)) FROM tumbling),
       count(DISTINCT v)
FROM s;

-- A row that a sketch refuses is rejected, and the others count.
CALL cql($$
  CREATE STREAM bytes (host text, n bigint);
  CREATE CONTINUOUS VIEW traffic AS
    SELECT stream.countmin_count(stream.countmin_agg(host, 0.1, 0.1, n), 'a') FROM bytes;
$$);
INSERT INTO bytes VALUES ('a', 5), ('a', -1), ('a', 7);
CALL sync();
TABLE traffic;
SELECT event, sqlstate, message FROM stream.rejects WHERE name = 'traffic'::regclass;

CALL drop_schema('sketch_views');

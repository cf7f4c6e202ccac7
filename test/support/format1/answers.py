"""What the streams and views of running.sql and waiting.sql must hold, in plain SQL.

Each query names the columns that it vouches for, as the view names them.
"""

# The streams' clock, and the events that it has reached
COMMON = """
    WITH clock AS (SELECT max(ts) - interval '3 min' AS clock FROM sent_quotes),
         t AS (SELECT * FROM sent_trades, clock WHERE ts <= clock),
         q AS (SELECT * FROM sent_quotes, clock WHERE ts <= clock),
         r AS (TABLE sent_readings),
         recent_trades AS (SELECT * FROM t WHERE ts > clock - interval '15 min'),
         tumbled AS (SELECT *, date_bin('10 min', ts, 'epoch') AS window_start FROM t),
         hops AS (SELECT v, window_start - back AS window_start
                  FROM tumbled, unnest('{0, 10 min}'::interval[]) back)
"""

SKETCHES = """
    stream.hll_agg(id, 4) AS hll, stream.quantiles_agg(v) AS quantiles,
    stream.topk_agg(k) AS topk, stream.countmin_agg(k, 0.5, 0.5) AS countmin,
    stream.ams_agg(k, 0.5, 0.5) AS ams, stream.bloom_agg(id, 50) AS bloom,
    stream.reservoir_agg(v, 100) AS reservoir,
    stream.exphist_agg(to_timestamp(id), '1 min', 0.1) AS exphist,
    stream.wavelet_agg(v, 16, 16) AS wavelet"""

# Sketches are compared by their answers, since their bytes may change with the version.
QUESTIONS = """
    stream.hll_count(hll), stream.quantiles_percentile(quantiles, '{0.1, 0.5, 0.9}'::float8[]),
    stream.quantiles_total(quantiles),
    ARRAY(SELECT jsonb_array_elements(stream.topk_items(topk, 3)) ORDER BY 1),
    stream.countmin_count(countmin, 'a'::text), stream.ams_second_moment(ams),
    ARRAY(SELECT stream.bloom_contains(bloom, id) FROM generate_series(0, 99) id),
    ARRAY(SELECT jsonb_array_elements(stream.reservoir_items(reservoir)) ORDER BY 1),
    stream.exphist_recent(exphist, '3 s'), round(stream.wavelet_sum(wavelet, 2, 6))"""

STREAMS = {name: f"TABLE sent_{name}" for name in ("trades", "quotes", "things", "scalars")}

VIEWS = {
    "totals": """
        SELECT k, count(*) AS n, sum(v) AS ints, avg(v::int8) AS bigints,
               sum(v / 4::float8) AS floats, sum(v * 1.5) AS numerics, max(v) AS most,
               count(DISTINCT v) AS kinds, var_pop(v::numeric) AS spread, digest(v ORDER BY id),
               array_agg(id ORDER BY id) AS ids, stream.last(v, id) AS latest
        FROM r GROUP BY k""",
    "ranged": """SELECT k, sum(v / 4::float8) AS floats, min(v) AS least, total(v)
                 FROM recent_trades GROUP BY k""",
    "ordered": """SELECT k, max(v) AS most, percentile_disc(0.5) WITHIN GROUP (ORDER BY v) AS median
                  FROM large_orders GROUP BY ROLLUP (k)""",
    "sketched": f"SELECT {SKETCHES} FROM r",

    "slid": """SELECT k, sum(v), max(v) FROM t, date_bin('4 min', clock, 'epoch') edge
               WHERE ts >= edge - interval '20 min' AND ts < edge GROUP BY k""",
    "last_rows": "SELECT id FROM t ORDER BY ts DESC LIMIT 8",
    "slid_rows": """SELECT id FROM q WHERE id < (SELECT count(*) / 4 * 4 FROM q)
                    ORDER BY id DESC LIMIT 7""",
    "last_of_key": """SELECT k, id FROM r
                      WHERE (SELECT count(*) FROM r later WHERE k = r.k AND id > r.id) < 3""",
    "bounded": """SELECT count(*) FROM t
                  WHERE ts BETWEEN '2020-01-01 00:10+00' AND '2020-01-01 01:00+00' AND v > 1""",
    "arrived": "SELECT count(*) FROM sent_quotes",
    "hopped": "SELECT window_start, sum(v) FROM hops GROUP BY 1",
    "hopped_kinds": "SELECT window_start, count(DISTINCT v) FROM hops GROUP BY 1",
    "daily": """SELECT date_trunc('day', ts, 'America/New_York') AS window_start, count(*)
                FROM t GROUP BY 1""",
    "punctual": """SELECT window_start, count(*) FROM tumbled
                   WHERE extract(minute FROM ts) % 2 = 0 GROUP BY 1""",
    "best_windows": """SELECT window_start, sum(v) FROM tumbled
                       GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3""",
    "sessions": """
        SELECT k, min(ts) AS window_start, max(ts) + interval '7 min' AS window_end, sum(v)
        FROM (SELECT *, count(*) FILTER (WHERE gap >= '7 min') OVER (PARTITION BY k ORDER BY ts) n
              FROM (SELECT *, ts - lag(ts) OVER (PARTITION BY k ORDER BY ts) AS gap FROM t) gaps) s
        GROUP BY k, n""",
    "session_rows": """
        SELECT id, (SELECT min(ts) + interval '7 min' FROM q last WHERE k = q.k AND ts >= q.ts
                    AND NOT EXISTS (SELECT FROM q WHERE k = last.k AND ts > last.ts
                                    AND ts < last.ts + interval '7 min')) AS window_end FROM q""",
    # The old version began the one, and the new version fills the other.
    "sampled": "TABLE resampled",
    "resampled": "SELECT sum FROM sampled WHERE sum < (SELECT sum(id) FROM q)",

    "looked_up": "SELECT sector, sum(v) FROM sent_trades JOIN listings USING (k) GROUP BY 1",
    "joined": "SELECT k, most, count(id) FROM r FULL JOIN limits USING (k) GROUP BY 1, 2",
    "cowindowed": """SELECT a.id, b.id AS later FROM q a, q b
                     WHERE a.id / 5 = b.id / 5 AND a.id + 3 = b.id""",
    "unmatched": """SELECT id FROM shown_orders o WHERE 100 / (id + 1) > 0
                    AND NOT EXISTS (SELECT FROM limits l WHERE l.k = o.k AND l.most > o.v)""",
    "excepted": "(SELECT v FROM r UNION ALL SELECT 1) EXCEPT ALL SELECT v FROM orders",
    "reevaluated": "SELECT id FROM r ORDER BY id OFFSET 17",
    "remembered": "SELECT doubled(v) FROM q WHERE ts > clock - interval '15 min'",

    "paired": """SELECT t.id, q.id AS quote FROM t LEFT JOIN q
                 ON q.k = t.k AND q.ts - t.ts BETWEEN '1 min' AND '6 min'""",
    "as_of": "SELECT id, lag(id) OVER (PARTITION BY k ORDER BY ts) AS earlier FROM q",
    "framed": """SELECT id, lead(v) OVER w, sum(v) OVER (w ROWS 2 PRECEDING), count(*) OVER w
                 FROM q WINDOW w AS (PARTITION BY k ORDER BY ts)""",
    "shares": "SELECT id, sum(v) OVER (PARTITION BY k) FROM r",
    "matched": """
        SELECT k, began, id AS ended
        FROM (SELECT *, lag(id, 2) OVER w AS began, lag(v, 2) OVER w AS first
              FROM q WINDOW w AS (PARTITION BY k ORDER BY ts)) triples WHERE v <> first""",
    "recent": "SELECT id FROM recent_trades",
    "periodic": "SELECT sum(v) FROM q WHERE ts <= date_bin('4 min', clock, 'epoch')",

    "entered": """SELECT id, 60 / v AS share, ts AS stream_time,
                         row_number() OVER (ORDER BY ts) AS stream_seq FROM q WHERE v <> 0""",
    "departed": """SELECT id, ts + interval '15 min' AS stream_time, id + 1 AS stream_seq
                   FROM q WHERE ts <= clock - interval '15 min'""",
    "repeated": """SELECT sum(v) OVER (ORDER BY ts ROWS 1 PRECEDING), ts AS stream_time,
                          id + 1 AS stream_seq FROM q""",
    "changed": "SELECT k, most, 1 AS copies FROM limits",
    "layered": "SELECT sum(s), max(n) FROM (SELECT sum(v), count(*) FROM r GROUP BY k) g (s, n)",
    "closed": """SELECT date_bin('10 min', ts, 'epoch') - back AS began, count(DISTINCT v)
                 FROM q, unnest('{0, 10 min}'::interval[]) back GROUP BY 1, clock
                 HAVING min(date_bin('10 min', ts, 'epoch') - back) + '20 min' <= clock""",
    "large": "SELECT id, ts FROM sent_trades WHERE v > 2",
    "downstream": "SELECT id FROM recent_trades WHERE v > 2",

    "keyed": """SELECT mood, moods, grid, spot, span, spans, query, words, size, label, count(*)
                FROM sent_things GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10""",
    "last_things": "SELECT DISTINCT ON (size) * FROM sent_things ORDER BY size, id DESC",
    "records": """SELECT ROW(mood, label)::text AS pair, count(DISTINCT ROW(size, span)),
                         array_agg(ROW(id, query) ORDER BY id)::text
                  FROM sent_things GROUP BY mood, label""",

    "paused": "SELECT sum(v) FROM recent_trades",
    "failed": "SELECT count(*) FROM sent_trades",
    "extended": "SELECT count(*), sum(fee) FROM sent_trades",
    "begun_late": "SELECT count(*), min(id) FILTER (WHERE id >= 20) FROM r",
    "rebuilt": "SELECT sum(v) FROM sent_quotes WHERE k <> 'a'",
    "unfilled": "SELECT count(*) FROM t JOIN limits USING (k)",
}

# How to read the views whose own rows cannot be compared
READINGS = {
    "changed": """SELECT k, most, sum(stream_diff) AS copies FROM changed
                  GROUP BY 1, 2 HAVING sum(stream_diff) <> 0""",
}

REJECTS = """SELECT 'entered', 'error', id FROM q WHERE v = 0 UNION ALL
             SELECT 'punctual', 'late', id FROM t WHERE extract(minute FROM ts) % 2 = 1"""

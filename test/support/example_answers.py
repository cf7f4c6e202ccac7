"""For each example, what its views should hold, as plain SQL over the events that it sent.

An appending view is compared on its own columns and stream_time.
"""


def last(stream, span):
    """The events of a RANGE window at the stream's clock."""
    return f"(SELECT * FROM {stream} WHERE ts > (SELECT max(ts) FROM {stream}) - interval '{span}')"


LAST_TRADES = "(SELECT DISTINCT ON (sym) * FROM trades ORDER BY sym, ts DESC)"

SENSORS = {
    "area_alarm": {"alarms": """
        SELECT area, ts FROM readings r,
        LATERAL (SELECT count(DISTINCT sensor) FILTER (WHERE h.ts > r.ts - interval '1 min') AS at,
                        count(DISTINCT sensor) FILTER (WHERE h.ts < r.ts) AS before
                 FROM readings h WHERE h.area = r.area AND h.temp > 60
                  AND h.ts BETWEEN r.ts - interval '1 min' AND r.ts) hot
        WHERE before < 3 AND at >= 3"""},
    "stations": {"regional": """
        SELECT date_trunc('hour', ts),
               CASE WHEN station = 2 AND ts < '2024-05-06 10:00Z' THEN 'coast' ELSE region END,
               count(*), round(avg(temp), 1)
        FROM readings JOIN stations USING (station) GROUP BY 1, 2"""},
    "latest_reading": {"reports": """
        SELECT DISTINCT ON (sensor, due) sensor, temp, due
        FROM (SELECT generate_series(date_trunc('minute', min(ts)), max(ts), '1 min') AS due
              FROM readings) minutes
        JOIN readings ON ts <= due ORDER BY sensor, due, ts DESC"""},
    "interpolation": {"filled": """
        SELECT sensor, minute,
               round(coalesce(p.temp + (n.temp - p.temp) * extract(epoch FROM minute - p.ts)
                                       / nullif(extract(epoch FROM n.ts - p.ts), 0), p.temp), 2),
               p.ts <> minute
        FROM (SELECT sensor, generate_series(min(ts), max(ts), '1 min') AS minute
              FROM readings GROUP BY sensor) m,
        LATERAL (SELECT ts, temp FROM readings WHERE sensor = m.sensor AND ts <= minute
                 ORDER BY ts DESC LIMIT 1) p,
        LATERAL (SELECT ts, temp FROM readings WHERE sensor = m.sensor AND ts >= minute
                 ORDER BY ts LIMIT 1) n"""},
}

NETWORKS = {
    "traffic_matrix": {
        "by_host": """SELECT date_trunc('minute', ts), src, dst, sum(bytes)
                      FROM packets GROUP BY 1, 2, 3""",
        "by_subnet": """SELECT date_trunc('minute', ts), set_masklen(src::cidr, 24),
                               set_masklen(dst::cidr, 24), sum(bytes)
                        FROM packets GROUP BY 1, 2, 3"""},
    "flows": {"flows": """
        SELECT src, dst, min(ts), max(ts), count(*), sum(bytes)
        FROM (SELECT *, count(*) FILTER (WHERE silence >= '1 min')
                            OVER (PARTITION BY src, dst ORDER BY ts) AS flow
              FROM (SELECT *, ts - lag(ts) OVER (PARTITION BY src, dst ORDER BY ts) AS silence
                    FROM packets) p) numbered
        GROUP BY src, dst, flow
        HAVING max(ts) + interval '1 min' <= (SELECT max(ts) FROM packets)"""},
    "syn_flood": {"floods": """
        SELECT minute, sum((step = 2)::int), sum((step = 3)::int)
        FROM (SELECT DISTINCT date_trunc('minute', ts) AS minute, client, server, step
              FROM handshakes) pairs
        GROUP BY minute HAVING sum((step = 2)::int) > 2 * sum((step = 3)::int)"""},
    "heaviest_users": {"heaviest": f"""
        SELECT src, sum(bytes) FROM {last('packets', '5 min')} p
        GROUP BY src ORDER BY 2 DESC, src LIMIT 3"""},
}

MARKETS = {
    "volume_surge": {"surging": f"""
        SELECT sym, price, spread, volume, round(usual) FROM {LAST_TRADES} t,
        LATERAL (SELECT max(price) - min(price) AS spread, sum(qty) / 6.0 AS usual
                 FROM {last('trades', '30 min')} w WHERE sym = t.sym) half_hour,
        LATERAL (SELECT sum(qty) AS volume FROM {last('trades', '5 min')} w WHERE sym = t.sym) v
        WHERE price BETWEEN 20 AND 200 AND spread / price > 0.03 AND volume / usual > 4"""},
    "above_average": {"strong": f"""
        SELECT sym, price, round(mean, 2), high FROM {LAST_TRADES} t,
        LATERAL (SELECT avg(price) AS mean, max(price) FILTER (
                            WHERE ts >= date_trunc('day', t.ts, 'America/New_York')) AS high
                 FROM {last('trades', '200 days')} w WHERE sym = t.sym) history
        WHERE price > mean AND price / high >= 0.98"""},
    "price_changes": {"price_changes": """
        SELECT ts, sym, price, price - (SELECT price FROM trades WHERE sym = t.sym AND ts < t.ts
                                        ORDER BY ts DESC LIMIT 1)
        FROM trades t"""},
    "falls": {"falls": """
        SELECT sym, min(ts), max(ts), max(price), min(price)
        FROM (SELECT *, count(*) FILTER (WHERE NOT fell) OVER (PARTITION BY sym ORDER BY ts) AS run
              FROM (SELECT *, price < lag(price) OVER (PARTITION BY sym ORDER BY ts) AS fell
                    FROM closes) c) numbered
        GROUP BY sym, run HAVING min(price) < max(price) / 2"""},
    "correlation": {"correlations": f"""
        SELECT a.sym, b.sym, round(corr(a.price, b.price)::numeric, 3)
        FROM {last('quotes', '10 min')} a JOIN quotes b USING (ts)
        WHERE a.sym < b.sym GROUP BY 1, 2"""},
    "forecast": {"forecasts": """
        SELECT ts, sym, price,
               (SELECT round(regr_intercept(price, date_part('epoch', ts - t.ts) - 60)::numeric, 2)
                FROM (SELECT * FROM trades WHERE sym = t.sym AND ts <= t.ts
                      ORDER BY ts DESC LIMIT 5) recent)
        FROM trades t"""},
}

LOGS = {
    "trending_pages": {"trending": f"""
        SELECT page, recent * 4, round(daily / 24.0, 1)
        FROM (SELECT page, count(*) AS daily FROM {last('hits', '1 day')} h GROUP BY page) d,
        LATERAL (SELECT count(*) AS recent FROM {last('hits', '15 min')} h WHERE page = d.page) r
        WHERE recent * 96 > 1.4 * daily"""},
    "long_distance_calls": {"call_lengths": """
        SELECT customer, count(*), round(avg(minutes), 1)
        FROM (SELECT *, row_number() OVER (PARTITION BY customer ORDER BY ts DESC) AS age
              FROM calls WHERE long_distance) c
        WHERE age <= 10 GROUP BY customer"""},
    "base_stations": {"most_stations": f"""
        SELECT count(DISTINCT station) FROM {last('handovers', '1 day')} h
        GROUP BY call ORDER BY 1 DESC LIMIT 1"""},
    "unanswered": {"unanswered": """
        SELECT m.id, m.ts FROM messages m LEFT JOIN messages r ON r.reply_to = m.id
        WHERE m.reply_to IS NULL GROUP BY m.id, m.ts
        HAVING coalesce(min(r.ts), (SELECT max(ts) FROM messages)) - m.ts > '1 hour'"""},
    "eruptions": {"preceded": """
        SELECT e.region, e.ts, q.ts, q.magnitude FROM eruptions e
        LEFT JOIN LATERAL (SELECT * FROM earthquakes WHERE region = e.region AND ts <= e.ts
                           ORDER BY ts DESC LIMIT 1) q ON true"""},
}

FOLDERS = {"sensors": SENSORS, "networks": NETWORKS, "markets": MARKETS, "logs": LOGS}
ANSWERS = {f"{folder}/{name}": views
           for folder, examples in FOLDERS.items() for name, views in examples.items()}

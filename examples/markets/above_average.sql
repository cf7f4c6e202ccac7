-- Stocks whose last price is above their 200-day average and within 2% of today's high.
-- "Today" is the exchange's date, so the last 24 hours are grouped by date in its time zone.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM trades (ts timestamptz, sym text, price numeric) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW strong AS
    SELECT sym, price, round(mean, 2) AS mean, high
    FROM trades [PARTITION BY sym ROWS 1]
    JOIN (SELECT sym, avg(price) AS mean FROM trades [RANGE 200 DAYS] GROUP BY sym) long USING (sym)
    JOIN (SELECT sym, (ts AT TIME ZONE 'America/New_York')::date AS day, max(price) AS high
          FROM trades [RANGE 1 DAY] GROUP BY sym, day) daily USING (sym)
    WHERE day = (ts AT TIME ZONE 'America/New_York')::date
      AND price > mean AND price >= 0.98 * high;
$$;

-- 250 days on which ACME and CRUX rose and BOLT fell, and then today.
INSERT INTO trades
SELECT timestamptz '2024-05-06 20:00Z' - ago * interval '24 hours', sym, price - ago * trend
FROM generate_series(1, 250) ago,
     (VALUES ('ACME', 50, 0.1), ('BOLT', 30, -0.1), ('CRUX', 90, 0.1)) stocks (sym, price, trend);
INSERT INTO trades VALUES
  ('2024-05-06 14:00Z', 'ACME', 51.0), ('2024-05-06 15:00Z', 'ACME', 50.5),
  ('2024-05-06 14:00Z', 'BOLT', 30.0), ('2024-05-06 15:00Z', 'BOLT', 30.5),  -- below its average
  ('2024-05-06 14:00Z', 'CRUX', 97.0), ('2024-05-06 15:00Z', 'CRUX', 91.0);  -- far from its high

SELECT stream.sync();
SELECT * FROM strong ORDER BY sym;

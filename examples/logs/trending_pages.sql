-- Pages whose rate over the last 15 minutes is 40% above their running daily average.
-- Both rates are in hits an hour, and both windows slide with the stream's clock.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM hits (ts timestamptz, page text) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW trending AS
    SELECT page, recent.rate, round(daily.rate, 1) AS daily_rate
    FROM (SELECT page, count(*) * 4 AS rate FROM hits [RANGE 15 MINUTES] GROUP BY page) recent
    JOIN (SELECT page, count(*) / 24.0 AS rate FROM hits [RANGE 1 DAY] GROUP BY page) daily
      USING (page)
    WHERE recent.rate > 1.4 * daily.rate;
$$;

-- A steady day and a half, which ends in a rush on /pricing and one extra hit on /docs.
INSERT INTO hits
SELECT ts, page
FROM generate_series(timestamptz '2024-05-05 00:00', '2024-05-06 12:00', '5 min') ts,
     unnest(ARRAY['/', '/docs', '/pricing']) page
UNION ALL
SELECT generate_series(timestamptz '2024-05-06 11:51', '2024-05-06 11:59', '2 min'), '/pricing'
UNION ALL
SELECT '2024-05-06 11:58', '/docs';

SELECT stream.sync();
SELECT * FROM trending ORDER BY page;

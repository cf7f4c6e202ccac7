-- At each trade, fit a line to the stock's last five prices and read it a minute ahead.
-- Any aggregate can run over a frame.  The line passes through the means of time and price.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM trades (ts timestamptz, sym text, price float8) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW forecasts AS
    SELECT ts, sym, price,
           round((mean_price + slope * (date_part('epoch', ts) + 60 - mean_time))::numeric, 2)
             AS forecast
    FROM (SELECT ts, sym, price,
                 regr_slope(price, date_part('epoch', ts)) OVER recent AS slope,
                 avg(date_part('epoch', ts)) OVER recent AS mean_time,
                 avg(price) OVER recent AS mean_price
          FROM trades
          WINDOW recent AS (PARTITION BY sym ORDER BY ts ROWS 4 PRECEDING)) fit;
$$;

INSERT INTO trades
SELECT timestamptz '2024-05-06 14:00' + minute * interval '1 min', sym, price
FROM (VALUES ('ACME', ARRAY[40.0, 40.5, 41.0, 41.2, 41.9, 42.3, 42.1]),
             ('BOLT', ARRAY[12.0, 11.8, 11.7])) series (sym, prices),
     unnest(prices) WITH ORDINALITY AS trade (price, minute);

SELECT stream.sync();
SELECT * FROM forecasts ORDER BY sym, ts;

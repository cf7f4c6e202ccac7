-- The difference between each trade's price and the one before it, for each stock.
-- A trade that comes out of order takes its place, and the row after it is corrected.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM trades (ts timestamptz, sym text, price numeric) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW price_changes AS
    SELECT ts, sym, price, price - lag(price) OVER (PARTITION BY sym ORDER BY ts) AS change
    FROM trades;
$$;

INSERT INTO trades VALUES ('2024-05-06 14:00:00', 'ACME', 41.50);
INSERT INTO trades VALUES ('2024-05-06 14:00:01', 'BOLT', 12.30);
INSERT INTO trades VALUES ('2024-05-06 14:00:06', 'ACME', 41.25);
INSERT INTO trades VALUES ('2024-05-06 14:00:03', 'ACME', 41.75);  -- out of order
INSERT INTO trades VALUES ('2024-05-06 14:00:08', 'BOLT', 12.45);

SELECT stream.sync();
SELECT * FROM price_changes ORDER BY sym, ts;

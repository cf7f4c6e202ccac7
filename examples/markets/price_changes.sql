-- The difference between each trade's price and the one before it, for each stock.
-- OVER needs events in order.  "lateness" makes the view wait five seconds for any that lag.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM trades (ts timestamptz, sym text, price numeric)
    WITH (event_time = ts, lateness = '5 s');

  CREATE CONTINUOUS VIEW price_changes AS
    SELECT ts, sym, price, price - lag(price) OVER (PARTITION BY sym ORDER BY ts) AS change
    FROM trades;
$$;

INSERT INTO trades VALUES ('2024-05-06 14:00:00', 'ACME', 41.50);
INSERT INTO trades VALUES ('2024-05-06 14:00:01', 'BOLT', 12.30);
INSERT INTO trades VALUES ('2024-05-06 14:00:06', 'ACME', 41.25);
INSERT INTO trades VALUES ('2024-05-06 14:00:03', 'ACME', 41.75);  -- out of order, but in time
INSERT INTO trades VALUES ('2024-05-06 14:00:08', 'BOLT', 12.45);

-- No more trades are coming, so move the clock past those that still wait.
SELECT stream.advance('trades', '2024-05-06 14:01');
SELECT stream.sync();
SELECT * FROM price_changes ORDER BY sym, ts;

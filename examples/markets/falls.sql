-- Find each unbroken fall in which a stock lost more than half its price.
-- "down+" is greedy, so a match runs from a peak to the very bottom, and no part of it is
-- reported again.  A fall is known to be over when a price fails to go lower.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM closes (ts timestamptz, sym text, price numeric) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW falls AS
    SELECT * FROM closes MATCH_RECOGNIZE (
      PARTITION BY sym ORDER BY ts
      MEASURES peak.ts AS began, LAST(down.ts) AS ended,
               peak.price AS high, LAST(down.price) AS low
      AFTER MATCH SKIP PAST LAST ROW
      PATTERN (peak down+)
      DEFINE down AS down.price < PREV(down.price)) AS fall
    WHERE low < high / 2;
$$;

INSERT INTO closes
SELECT timestamptz '2024-05-01' + (day - 1) * interval '1 day', sym, price
FROM (VALUES ('ACME', ARRAY[90, 100, 80, 45, 30, 35, 33, 36]),
             ('BOLT', ARRAY[50, 30, 31, 20, 22, 24, 11, 12])) series (sym, prices),
     unnest(prices) WITH ORDINALITY AS closing (price, day);

SELECT stream.sync();
SELECT * FROM falls ORDER BY sym, began;

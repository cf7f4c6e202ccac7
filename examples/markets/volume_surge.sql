-- Stocks from $20 to $200 whose 30-minute spread passes 3% of the last price, while the volume
-- of the last 5 minutes has surged 300%: to over four times the half hour's 5-minute average.
-- Three windows on one stream move together, and join like tables.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM trades (ts timestamptz, sym text, price numeric, qty int) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW surging AS
    SELECT sym, price, spread, volume, round(usual) AS usual
    FROM trades [PARTITION BY sym ROWS 1]
    JOIN (SELECT sym, max(price) - min(price) AS spread, sum(qty) / 6.0 AS usual
          FROM trades [RANGE 30 MINUTES] GROUP BY sym) half_hour USING (sym)
    JOIN (SELECT sym, sum(qty) AS volume
          FROM trades [RANGE 5 MINUTES] GROUP BY sym) recent USING (sym)
    WHERE price BETWEEN 20 AND 200 AND spread > 0.03 * price AND volume > 4 * usual;
$$;

INSERT INTO trades VALUES
  ('2024-05-06 14:05', 'ACME', 40.0, 100), ('2024-05-06 14:28', 'ACME', 42.5, 900),
  ('2024-05-06 14:06', 'BOLT', 12.0, 100), ('2024-05-06 14:28', 'BOLT', 13.0, 900),  -- too cheap
  ('2024-05-06 14:07', 'CRUX', 90.0, 100), ('2024-05-06 14:29', 'CRUX', 90.5, 900),  -- too steady
  ('2024-05-06 14:08', 'DUNE', 60.0, 500), ('2024-05-06 14:30', 'DUNE', 65.0, 500);  -- no surge

SELECT stream.sync();
SELECT * FROM surging ORDER BY sym;

-- The correlation of every pair of tickers over the last ten minutes.
-- The window is joined to itself, to pair the prices that were quoted at the same time.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM quotes (ts timestamptz, sym text, price float8) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW correlations AS
    SELECT a.sym AS one, b.sym AS other, round(corr(a.price, b.price)::numeric, 3) AS correlation
    FROM quotes [RANGE 10 MINUTES] a
    JOIN quotes [RANGE 10 MINUTES] b ON b.ts = a.ts AND a.sym < b.sym
    GROUP BY a.sym, b.sym;
$$;

-- A quote a minute for half an hour: BOLT trails ACME, and CRUX moves against it.
INSERT INTO quotes
SELECT timestamptz '2024-05-06 14:00' + minute * interval '1 min', sym, level + sin(minute - phase)
FROM generate_series(0, 29) minute,
     (VALUES ('ACME', 40, 0), ('BOLT', 12, 0.5), ('CRUX', 90, 3)) stocks (sym, level, phase);

SELECT stream.sync();
SELECT * FROM correlations ORDER BY one, other;

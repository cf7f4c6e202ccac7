-- A stream of trades and three views of it. "make demo" runs this and feeds it.
CREATE EXTENSION stream;

DO LANGUAGE cql $$
  CREATE STREAM trades (ts timestamptz NOT NULL, sym text, price numeric, qty int)
    WITH (event_time = ts);

  -- Always the last five seconds.
  CREATE CONTINUOUS VIEW vwap AS
    SELECT sym, count(*) AS trades, round(sum(price * qty) / sum(qty), 2) AS vwap
    FROM trades [RANGE 5 SECONDS] GROUP BY sym;

  -- One row for each two seconds. A trade that comes late corrects its row.
  CREATE CONTINUOUS VIEW volume AS
    SELECT window_start, count(*) AS trades, sum(qty) AS shares
    FROM trades [TUMBLE 2 SECONDS] GROUP BY window_start;

  -- A row each time that a stock's spread rises above 3%.
  CREATE CONTINUOUS VIEW alerts AS
    SELECT ISTREAM(sym) FROM trades [RANGE 1 SECOND] GROUP BY sym
    HAVING max(price) - min(price) > 0.03 * avg(price);
$$;

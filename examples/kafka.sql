-- A topic flows through a view into another topic. "make demo DEMO=kafka" runs this and feeds it.
-- To run it yourself:  psql -v brokers=localhost:9092 -f kafka.sql
CREATE EXTENSION stream_connect CASCADE;

CREATE SERVER bus FOREIGN DATA WRAPPER kafka OPTIONS (brokers :'brokers');

DO LANGUAGE cql $$
  CREATE STREAM trades (ts timestamptz NOT NULL, sym text, price numeric, qty int)
    WITH (event_time = ts, lateness = '1 second');

  CREATE CONTINUOUS SOURCE trades_in INTO trades FROM SERVER bus
    WITH (topic = 'trades', format = 'json');

  -- One row for each stock and second, once that second is over.
  CREATE CONTINUOUS VIEW bars WITH (emit = 'final') AS
    SELECT ISTREAM(window_start, sym, count(*) AS trades, max(price) AS high)
    FROM trades [TUMBLE 1 SECOND] GROUP BY window_start, sym;

  CREATE CONTINUOUS SINK bars_out FROM bars INTO SERVER bus WITH (topic = 'bars', key = sym);
$$;

-- The three hosts that have sent the most in the last five minutes.
-- The table always has the current three: hosts drop out as their packets leave the window.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM packets (ts timestamptz, src inet, bytes int) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW heaviest AS
    SELECT src, sum(bytes) AS bytes FROM packets [RANGE 5 MINUTES]
    GROUP BY src ORDER BY sum(bytes) DESC, src LIMIT 3;
$$;

INSERT INTO packets VALUES
  ('2024-05-06 09:00', '192.0.2.1', 9000),  -- too old by 09:07
  ('2024-05-06 09:03', '192.0.2.2', 1500),
  ('2024-05-06 09:04', '192.0.2.3', 1200),
  ('2024-05-06 09:05', '192.0.2.4',  700),
  ('2024-05-06 09:06', '192.0.2.3', 1400),
  ('2024-05-06 09:07', '192.0.2.1',  100);

SELECT stream.sync();
SELECT * FROM heaviest ORDER BY bytes DESC;

-- Gather packets into flows.  A flow ends after a minute of silence between its two hosts.
-- With emit = 'final' its row is written once, when it has ended.  On a live stream, give the
-- stream an "idle" as well, so that the last flows end even if no packet follows.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM packets (ts timestamptz, src inet, dst inet, bytes int) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW flows WITH (emit = 'final') AS
    SELECT src, dst, window_start AS began, max(ts) AS ended,
           count(*) AS packets, sum(bytes) AS bytes
    FROM packets [SESSION GAP 1 MINUTE PARTITION BY src, dst]
    GROUP BY src, dst, window_start;
$$;

INSERT INTO packets VALUES
  ('2024-05-06 09:00:00', '192.0.2.1', '198.51.100.7',   60),
  ('2024-05-06 09:00:10', '192.0.2.2', '198.51.100.7',  300),
  ('2024-05-06 09:00:40', '192.0.2.1', '198.51.100.7', 1500),
  ('2024-05-06 09:01:30', '192.0.2.1', '198.51.100.7',  700),
  ('2024-05-06 09:03:00', '192.0.2.1', '198.51.100.7',   60),  -- a second flow for this pair
  ('2024-05-06 09:03:20', '192.0.2.1', '198.51.100.7',  800),
  ('2024-05-06 09:05:00', '192.0.2.2', '198.51.100.7',   60);  -- still open

SELECT stream.sync();
SELECT * FROM flows ORDER BY began;

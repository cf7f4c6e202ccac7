-- A traffic matrix for each minute: bytes by source and destination, and by their /24 subnets.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM packets (ts timestamptz, src inet, dst inet, bytes int) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW by_host AS
    SELECT window_start, src, dst, sum(bytes) AS bytes
    FROM packets [TUMBLE 1 MINUTE] GROUP BY window_start, src, dst;

  -- Any expression can be a key.
  CREATE CONTINUOUS VIEW by_subnet AS
    SELECT window_start, network(set_masklen(src, 24)) AS src_net,
           network(set_masklen(dst, 24)) AS dst_net, sum(bytes) AS bytes
    FROM packets [TUMBLE 1 MINUTE] GROUP BY window_start, src_net, dst_net;
$$;

INSERT INTO packets VALUES
  ('2024-05-06 09:00:01', '192.0.2.1',    '198.51.100.7', 1500),
  ('2024-05-06 09:00:02', '192.0.2.1',    '198.51.100.7',  900),
  ('2024-05-06 09:00:20', '192.0.2.2',    '198.51.100.8',  400),
  ('2024-05-06 09:00:45', '192.0.2.2',    '203.0.113.5',    60),
  ('2024-05-06 09:01:05', '198.51.100.7', '192.0.2.1',    1200),
  ('2024-05-06 09:01:30', '192.0.2.1',    '198.51.100.7',   40);

SELECT stream.sync();
SELECT * FROM by_host ORDER BY window_start, src, dst;
SELECT * FROM by_subnet ORDER BY window_start, src_net, dst_net;

-- Report each sensor's latest reading every 60 seconds, whether or not it has sent a new one.
-- The window keeps one row a sensor, "every" sets the pace, and RSTREAM appends the whole result.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM readings (ts timestamptz, sensor int, temp numeric) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW reports WITH (every = '60 s') AS
    SELECT RSTREAM(sensor, temp) FROM readings [PARTITION BY sensor ROWS 1];
$$;

INSERT INTO readings VALUES
  ('2024-05-06 09:00:10', 1, 20.1),
  ('2024-05-06 09:00:25', 2, 17.4),
  ('2024-05-06 09:00:50', 1, 20.6),
  ('2024-05-06 09:01:30', 2, 17.9),
  ('2024-05-06 09:03:15', 1, 22.0);  -- for the report of 09:04, which is not due yet

SELECT stream.sync();
SELECT stream_time, sensor, temp FROM reports ORDER BY stream_time, sensor;

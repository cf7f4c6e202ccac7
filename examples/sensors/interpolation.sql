-- Sensors should report each minute.  Fill the minutes that they miss, along a straight line.
-- lag gives a reading its predecessor, and generate_series makes the minutes between the two.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM readings (ts timestamptz, sensor int, temp numeric) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW filled AS
    SELECT sensor, ts - back * interval '1 min' AS ts,
           round(temp - rise * back / minutes, 2) AS temp, back > 0 AS estimated
    FROM (SELECT sensor, ts, temp,
                 coalesce(temp - lag(temp) OVER w, 0) AS rise,
                 coalesce(extract(epoch FROM ts - lag(ts) OVER w)::int / 60, 1) AS minutes
          FROM readings WINDOW w AS (PARTITION BY sensor ORDER BY ts)) steps,
         generate_series(0, minutes - 1) back;
$$;

INSERT INTO readings VALUES
  ('2024-05-06 09:00', 1, 20.0), ('2024-05-06 09:00', 2, 5.0),
  ('2024-05-06 09:01', 1, 21.0),
  ('2024-05-06 09:02', 2, 4.0),
  ('2024-05-06 09:05', 1, 23.0);

SELECT stream.sync();
SELECT * FROM filled ORDER BY sensor, ts;

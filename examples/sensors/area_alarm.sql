-- Raise an alarm when three sensors in one area have read above 60 degrees within a minute.
-- ISTREAM appends a row when an area starts to qualify, and not again while it still does.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM readings (ts timestamptz, area text, sensor int, temp numeric)
    WITH (event_time = ts);

  CREATE CONTINUOUS VIEW alarms AS
    SELECT ISTREAM(area) FROM readings [RANGE 1 MINUTE]
    WHERE temp > 60
    GROUP BY area HAVING count(DISTINCT sensor) >= 3;
$$;

INSERT INTO readings VALUES
  ('2024-05-06 09:00:00', 'kiln', 1, 64),
  ('2024-05-06 09:00:05', 'dock', 7, 71),
  ('2024-05-06 09:00:10', 'dock', 7, 72),
  ('2024-05-06 09:00:15', 'dock', 7, 75),  -- three readings, but one sensor
  ('2024-05-06 09:00:20', 'kiln', 2, 66),
  ('2024-05-06 09:00:30', 'kiln', 3, 58),
  ('2024-05-06 09:00:40', 'kiln', 3, 63),  -- alarm
  ('2024-05-06 09:00:50', 'kiln', 4, 69),  -- the same alarm
  ('2024-05-06 09:05:00', 'kiln', 1, 70),
  ('2024-05-06 09:05:10', 'kiln', 2, 73),
  ('2024-05-06 09:05:20', 'kiln', 4, 68);  -- a new one

SELECT stream.sync();
SELECT stream_time, area FROM alarms ORDER BY stream_seq;

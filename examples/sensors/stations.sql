-- Join readings to a table of stations, for each region's hourly mean.
-- Under TUMBLE a reading looks the table up once, so moving a station leaves the past as it was.
CREATE EXTENSION IF NOT EXISTS stream;

CREATE TABLE stations (station int PRIMARY KEY, region text);
INSERT INTO stations VALUES (1, 'coast'), (2, 'coast'), (3, 'hills');

DO LANGUAGE cql $$
  CREATE STREAM readings (ts timestamptz, station int, temp numeric) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW regional AS
    SELECT window_start, region, count(*) AS readings, round(avg(temp), 1) AS mean
    FROM readings [TUMBLE 1 HOUR] JOIN stations USING (station)
    GROUP BY window_start, region;
$$;

INSERT INTO readings VALUES
  ('2024-05-06 09:10Z', 1, 14.0), ('2024-05-06 09:20Z', 2, 15.0), ('2024-05-06 09:30Z', 3, 9.5);
SELECT stream.sync();

UPDATE stations SET region = 'hills' WHERE station = 2;
INSERT INTO readings VALUES
  ('2024-05-06 10:10Z', 1, 15.5), ('2024-05-06 10:20Z', 2, 11.0), ('2024-05-06 10:30Z', 3, 10.0);

SELECT stream.sync();
SELECT * FROM regional ORDER BY window_start, region;

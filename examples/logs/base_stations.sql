-- The most base stations that any one mobile call has passed through in the last day.
-- An aggregate of an aggregate is kept incrementally, like any other.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM handovers (ts timestamptz, call int, station text) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW most_stations AS
    SELECT max(stations) AS stations
    FROM (SELECT count(DISTINCT station) AS stations
          FROM handovers [RANGE 1 DAY] GROUP BY call) calls;
$$;

INSERT INTO handovers
SELECT began + hop * interval '2 min', call, station
FROM (VALUES (1, timestamptz '2024-05-04 09:00', '{A,B,C,D,E,F}'::text[]),  -- two days ago
             (2, '2024-05-06 09:00', '{A,B,A,B,A}'),                        -- to and fro
             (3, '2024-05-06 09:05', '{C,D,E}')) routes (call, began, stations),
     unnest(stations) WITH ORDINALITY AS route (station, hop);

SELECT stream.sync();
SELECT * FROM most_stations;

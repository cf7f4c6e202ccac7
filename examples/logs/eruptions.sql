-- For each eruption, the latest earthquake before it in the same region.
-- ASOF picks one row: the newest that meets the condition.  LEFT keeps an eruption that has none.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM earthquakes (ts timestamptz, region text, magnitude numeric) WITH (event_time = ts);
  CREATE STREAM eruptions (ts timestamptz, region text) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW preceded AS
    SELECT e.region, e.ts AS erupted, q.ts AS shook, q.magnitude
    FROM eruptions e ASOF LEFT JOIN earthquakes q ON q.region = e.region AND q.ts <= e.ts;
$$;

INSERT INTO earthquakes VALUES
  ('2024-05-01 03:00', 'north', 4.1),
  ('2024-05-02 17:30', 'north', 5.6),
  ('2024-05-04 08:15', 'south', 3.9),
  ('2024-05-05 22:00', 'north', 6.2);
INSERT INTO eruptions VALUES
  ('2024-05-03 06:00', 'north'),
  ('2024-05-03 12:00', 'south'),
  ('2024-05-06 01:00', 'north');

-- This report is days behind.  It corrects the row of the eruption that followed it.
INSERT INTO earthquakes VALUES ('2024-05-03 04:45', 'north', 4.8);

SELECT stream.sync();
SELECT * FROM preceded ORDER BY erupted;

-- Messages that had no reply within an hour.
-- NOT EXISTS alone would list a message from the moment it is sent.  The comparison with
-- stream.now(), the view's clock, holds it back until its hour is up.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM messages (ts timestamptz, id int, reply_to int) WITH (event_time = ts);

  CREATE CONTINUOUS VIEW unanswered AS
    SELECT m.id, m.ts FROM messages m
    WHERE m.reply_to IS NULL
      AND m.ts + interval '1 hour' < stream.now()
      AND NOT EXISTS (SELECT FROM messages r
                      WHERE r.reply_to = m.id AND r.ts BETWEEN m.ts AND m.ts + interval '1 hour');
$$;

INSERT INTO messages VALUES
  ('2024-05-06 09:00', 1, NULL),
  ('2024-05-06 09:10', 2, NULL),
  ('2024-05-06 09:20', 3, NULL),  -- never answered
  ('2024-05-06 09:45', 4, 1),
  ('2024-05-06 10:30', 5, 2),     -- too slow
  ('2024-05-06 10:40', 6, NULL);  -- still has time

SELECT stream.sync();
SELECT * FROM unanswered ORDER BY id;

-- Spot a SYN flood.  A server answers every SYN (step two of the handshake), but a forged client
-- never acknowledges (step three).  So compare the distinct pairs of hosts at the two steps.
-- For millions of pairs, stream.approx_count_distinct does this in fixed memory.
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM handshakes (ts timestamptz, client inet, server inet, step int)
    WITH (event_time = ts);

  CREATE CONTINUOUS VIEW floods AS
    SELECT * FROM (
      SELECT window_start,
             count(DISTINCT (client, server)) FILTER (WHERE step = 2) AS answered,
             count(DISTINCT (client, server)) FILTER (WHERE step = 3) AS completed
      FROM handshakes [TUMBLE 1 MINUTE] GROUP BY window_start) pairs
    WHERE answered > 2 * completed;
$$;

-- Five clients connect in each of three minutes.  In the second, forty more never finish.
INSERT INTO handshakes
SELECT timestamptz '2024-05-06 09:00' + make_interval(mins => minute, secs => host + step / 10.0),
       inet '192.0.2.0' + host, inet '198.51.100.7', step
FROM generate_series(0, 2) minute, generate_series(1, 45) host, generate_series(1, 3) step
WHERE host <= 5 OR (minute = 1 AND step < 3);

SELECT stream.sync();
SELECT * FROM floods ORDER BY window_start;

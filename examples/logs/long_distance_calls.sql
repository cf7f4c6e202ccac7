-- The mean length of each customer's last ten long-distance calls.
-- The WHERE inside the window filters before the ten are counted.  Outside it, the query would
-- mean "the long-distance ones among the last ten calls".
CREATE EXTENSION IF NOT EXISTS stream;

DO LANGUAGE cql $$
  CREATE STREAM calls (ts timestamptz, customer int, long_distance bool, minutes int)
    WITH (event_time = ts);

  CREATE CONTINUOUS VIEW call_lengths AS
    SELECT customer, count(*) AS calls, round(avg(minutes), 1) AS mean_minutes
    FROM calls [PARTITION BY customer ROWS 10 WHERE long_distance]
    GROUP BY customer;
$$;

-- Forty calls each.  Customer 1 calls far away every second time, and customer 2 every eighth.
INSERT INTO calls
SELECT timestamptz '2024-05-06 00:00' + call * interval '1 hour', customer, call % one_in = 0, call
FROM generate_series(1, 40) call, (VALUES (1, 2), (2, 8)) habits (customer, one_in);

SELECT stream.sync();
SELECT * FROM call_lengths ORDER BY customer;

-- The queries that have windows, in plain SQL over tables.  The others are plain SQL as they stand.
-- "arrival" numbers a table's rows in the order of their loading.

-- q5
WITH panes AS (SELECT auction, date_bin('2 s', date_time, 'epoch') AS pane, count(*) AS bids
               FROM bid GROUP BY 1, 2),
     counted AS (SELECT auction, pane - back * interval '2 s' AS start, sum(bids)::bigint AS bids
                 FROM panes, generate_series(0, 4) back GROUP BY 1, 2)
SELECT auction, bids FROM counted
WHERE (start, bids) IN (SELECT start, max(bids) FROM counted GROUP BY start);

-- q7
SELECT b.auction, b.price, b.bidder, b.date_time, b.extra
FROM bid b JOIN (SELECT date_bin('10 s', date_time, 'epoch') AS start, max(price) AS price
                 FROM bid GROUP BY 1) h ON b.price = h.price
WHERE b.date_time BETWEEN h.start AND h.start + interval '10 s';

-- q8
SELECT id, name, date_bin('10 s', date_time, 'epoch') AT TIME ZONE 'UTC' FROM person
WHERE (id, date_bin('10 s', date_time, 'epoch')) IN
      (SELECT seller, date_bin('10 s', date_time, 'epoch') FROM auction);

-- q11
WITH gaps AS (SELECT bidder, date_time, date_time - lag(date_time) OVER by_time AS gap
              FROM bid WINDOW by_time AS (PARTITION BY bidder ORDER BY date_time)),
     numbered AS (SELECT *, count(*) FILTER (WHERE gap >= '10 s') OVER by_time AS session
                  FROM gaps WINDOW by_time AS (PARTITION BY bidder ORDER BY date_time))
SELECT bidder, count(*), min(date_time) AT TIME ZONE 'UTC', max(date_time) AT TIME ZONE 'UTC' + '10 s'
FROM numbered GROUP BY bidder, session;

-- q12: the windows depend on the wall clock, so only their totals can be compared
SELECT bidder, count(*) FROM bid GROUP BY bidder;

-- q18
SELECT DISTINCT ON (bidder, auction) auction, bidder, price, channel, url, date_time, extra
FROM bid ORDER BY bidder, auction, date_time DESC, arrival DESC;

-- The NEXMark queries as continuous views.

-- q0: pass through
CREATE CONTINUOUS VIEW q0 AS
  SELECT auction, bidder, price, date_time, extra FROM bid;

-- q1: currency conversion
CREATE CONTINUOUS VIEW q1 AS
  SELECT auction, bidder, 0.908 * price AS price, date_time, extra FROM bid;

-- q2: selection
CREATE CONTINUOUS VIEW q2 AS
  SELECT auction, price FROM bid WHERE auction % 123 = 0;

-- q3: local item suggestion
CREATE CONTINUOUS VIEW q3 AS
  SELECT p.name, p.city, p.state, a.id
  FROM auction a JOIN person p ON a.seller = p.id
  WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');

-- q4: average price for a category
CREATE CONTINUOUS VIEW q4 AS
  SELECT category, avg(final)
  FROM (SELECT a.category, max(b.price) AS final
        FROM auction a JOIN bid b ON b.auction = a.id
        WHERE b.date_time BETWEEN a.date_time AND a.expires
        GROUP BY a.id, a.category) closing
  GROUP BY category;

-- q5: hot items
CREATE CONTINUOUS VIEW q5 WITH (emit = 'final') AS
  SELECT auction, bids
  FROM (SELECT auction, count(*) AS bids,
               rank() OVER (PARTITION BY window_start ORDER BY count(*) DESC) AS place
        FROM bid [HOP 10 SECONDS EVERY 2 SECONDS]
        GROUP BY window_start, auction) counted
  WHERE place <= 1;

-- q6: average selling price by seller
CREATE CONTINUOUS VIEW q6 AS
  SELECT seller, avg(price) OVER (PARTITION BY seller ORDER BY date_time, id ROWS 10 PRECEDING)
  FROM (SELECT DISTINCT ON (a.id) a.id, a.seller, b.price, b.date_time
        FROM auction a JOIN bid b ON b.auction = a.id
        WHERE b.date_time BETWEEN a.date_time AND a.expires
        ORDER BY a.id, b.price DESC, b.date_time) winning;

-- q7: highest bid
CREATE STREAM highest WITH (emit = 'final', event_time = date_time) AS
  SELECT window_end AT TIME ZONE 'UTC' AS date_time, max(price) AS price
  FROM bid [TUMBLE 10 SECONDS] GROUP BY window_end;
CREATE CONTINUOUS VIEW q7 WITH (grace = '0') AS
  SELECT b.auction, b.price, b.bidder, b.date_time, b.extra
  FROM bid b JOIN highest h ON b.price = h.price
  WHERE b.date_time BETWEEN h.date_time - interval '10 s' AND h.date_time;

-- q8: monitor new users
CREATE CONTINUOUS VIEW q8 WITH (emit = 'final') AS
  SELECT p.id, p.name, p.window_start
  FROM (SELECT id, name, window_start FROM person [TUMBLE 10 SECONDS]
        GROUP BY id, name, window_start) p
  JOIN (SELECT seller, window_start FROM auction [TUMBLE 10 SECONDS]
        GROUP BY seller, window_start) a ON a.seller = p.id AND a.window_start = p.window_start;

-- q9: winning bids
CREATE CONTINUOUS VIEW q9 AS
  SELECT DISTINCT ON (a.id) a.id, a.item_name, a.description, a.initial_bid, a.reserve,
         a.date_time, a.expires, a.seller, a.category, a.extra,
         b.auction, b.bidder, b.price, b.date_time AS bid_date_time, b.extra AS bid_extra
  FROM auction a JOIN bid b ON b.auction = a.id
  WHERE b.date_time BETWEEN a.date_time AND a.expires
  ORDER BY a.id, b.price DESC, b.date_time, b.bidder, b.extra;

-- q10: log to storage
CREATE CONTINUOUS VIEW q10 AS
  SELECT auction, bidder, price, date_time, extra,
         date_time::date AS day, to_char(date_time, 'HH24:MI') AS minute
  FROM bid;

-- q11: user sessions
CREATE CONTINUOUS VIEW q11 WITH (emit = 'final') AS
  SELECT bidder, count(*) AS bids, window_start, window_end
  FROM bid [SESSION GAP 10 SECONDS PARTITION BY bidder]
  GROUP BY bidder, window_start, window_end;

-- q12: processing-time windows
CREATE CONTINUOUS VIEW q12 AS
  SELECT bidder, count(*) AS bids, window_start, window_end
  FROM bid [TUMBLE 10 SECONDS ON ARRIVAL]
  GROUP BY bidder, window_start, window_end;

-- q13: side input join
CREATE CONTINUOUS VIEW q13 AS
  SELECT b.auction, b.bidder, b.price, b.date_time, s.value
  FROM bid b JOIN side s ON s.key = b.auction % 10000;

-- q14: calculation
CREATE CONTINUOUS VIEW q14 AS
  SELECT auction, bidder, 0.908 * price AS price,
         CASE WHEN date_part('hour', date_time) BETWEEN 8 AND 18 THEN 'dayTime'
              WHEN date_part('hour', date_time) NOT BETWEEN 7 AND 19 THEN 'nightTime'
              ELSE 'otherTime' END AS time_of_day,
         date_time, extra, count_char(extra, 'c') AS c_count
  FROM bid
  WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;

-- q15: bidding statistics
CREATE CONTINUOUS VIEW q15 AS
  SELECT date_time::date AS day,
         count(*) AS bids,
         count(*) FILTER (WHERE price < 10000) AS low_bids,
         count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
         count(*) FILTER (WHERE price >= 1000000) AS high_bids,
         count(DISTINCT bidder) AS bidders,
         count(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
         count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bidders,
         count(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS high_bidders,
         count(DISTINCT auction) AS auctions,
         count(DISTINCT auction) FILTER (WHERE price < 10000) AS low_auctions,
         count(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_auctions,
         count(DISTINCT auction) FILTER (WHERE price >= 1000000) AS high_auctions
  FROM bid GROUP BY day;

-- q16: channel statistics
CREATE CONTINUOUS VIEW q16 AS
  SELECT channel, date_time::date AS day, max(to_char(date_time, 'HH24:MI')) AS minute,
         count(*) AS bids,
         count(*) FILTER (WHERE price < 10000) AS low_bids,
         count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
         count(*) FILTER (WHERE price >= 1000000) AS high_bids,
         count(DISTINCT bidder) AS bidders,
         count(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
         count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bidders,
         count(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS high_bidders,
         count(DISTINCT auction) AS auctions,
         count(DISTINCT auction) FILTER (WHERE price < 10000) AS low_auctions,
         count(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_auctions,
         count(DISTINCT auction) FILTER (WHERE price >= 1000000) AS high_auctions
  FROM bid GROUP BY channel, day;

-- q17: auction statistics
CREATE CONTINUOUS VIEW q17 AS
  SELECT auction, date_time::date AS day,
         count(*) AS bids,
         count(*) FILTER (WHERE price < 10000) AS low_bids,
         count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
         count(*) FILTER (WHERE price >= 1000000) AS high_bids,
         min(price), max(price), avg(price), sum(price)
  FROM bid GROUP BY auction, day;

-- q18: last bid
CREATE CONTINUOUS VIEW q18 AS
  SELECT auction, bidder, price, channel, url, date_time, extra
  FROM bid [PARTITION BY bidder, auction ROWS 1];

-- q19: top ten bids
CREATE CONTINUOUS VIEW q19 AS
  SELECT * FROM (SELECT auction, bidder, price, channel, url, date_time, extra,
                        row_number() OVER (PARTITION BY auction
                                           ORDER BY price DESC, date_time, bidder, extra) AS place
                 FROM bid) ranked
  WHERE place <= 10;

-- q20: bids with their auctions
CREATE CONTINUOUS VIEW q20 AS
  SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.date_time, b.extra,
         a.item_name, a.description, a.initial_bid, a.reserve, a.date_time AS auction_date_time,
         a.expires, a.seller, a.category, a.extra AS auction_extra
  FROM bid b JOIN auction a ON b.auction = a.id
  WHERE a.category = 10;

-- q21: channel id
CREATE CONTINUOUS VIEW q21 AS
  SELECT * FROM (SELECT auction, bidder, price, channel,
                        CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1'
                                            WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
                             ELSE substring(url FROM '(?:&|^)channel_id=([^&]*)') END AS channel_id
                 FROM bid) labelled
  WHERE channel_id IS NOT NULL;

-- q22: URL directories
CREATE CONTINUOUS VIEW q22 AS
  SELECT auction, bidder, price, channel, split_part(url, '/', 4) AS dir1,
         split_part(url, '/', 5) AS dir2, split_part(url, '/', 6) AS dir3
  FROM bid;

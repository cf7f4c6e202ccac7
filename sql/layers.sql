-- Views on views, and derived streams
CREATE SCHEMA layers;
SET search_path = layers, public;
SET client_min_messages = error;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION outcomes(script text) RETURNS SETOF text LANGUAGE sql
AS $$ SELECT s || E'\n    ' || outcome(s) FROM string_to_table(btrim(script, E'\n'), E'\n') s $$;
CREATE VIEW troubled AS SELECT name, status, waiting_for, last_error FROM stream.views WHERE status <> 'running' ORDER BY name::text;

-- Two ways from one table meet at the same point of the order.
CREATE TABLE orders (id int PRIMARY KEY, shop text, amount int);
INSERT INTO orders VALUES (1, 'a', 10);
DO LANGUAGE cql $$
  CREATE CONTINUOUS VIEW shops AS SELECT shop, sum(amount) AS amount FROM orders GROUP BY shop;
  CREATE CONTINUOUS VIEW total AS SELECT sum(amount) AS amount FROM shops;
  CREATE CONTINUOUS VIEW history AS SELECT ISTREAM(amount) FROM total;
  CREATE CONTINUOUS VIEW gaps AS SELECT CHANGES(amount - (SELECT sum(amount) FROM orders) AS gap) FROM total;
  CREATE CONTINUOUS VIEW entries AS SELECT count(*), max(stream_seq) FROM history;
$$;
INSERT INTO orders VALUES (2, 'b', 5);
UPDATE orders SET shop = 'b' WHERE id = 1;
UPDATE orders SET amount = 7 WHERE id = 2;
CALL sync();
SELECT stream_seq, amount FROM history ORDER BY 1;
SELECT stream_diff, gap FROM gaps ORDER BY stream_seq;
TABLE entries;

-- A paused view holds back those that read it, and they then miss nothing.
CALL cql('ALTER CONTINUOUS VIEW shops PAUSE');
INSERT INTO orders VALUES (3, 'c', 1);
DELETE FROM orders WHERE id = 1;
CALL cql('CREATE CONTINUOUS VIEW newcomer AS SELECT CHANGES(amount) FROM total');
INSERT INTO orders VALUES (4, 'c', 1);
CALL sync();
TABLE troubled;
TABLE total;
CALL cql('ALTER CONTINUOUS VIEW shops RESUME');
CALL sync();
TABLE troubled;
SELECT stream_seq, amount FROM history ORDER BY 1;
SELECT stream_diff, gap FROM gaps ORDER BY stream_seq;
SELECT stream_diff, amount FROM newcomer ORDER BY stream_seq;

-- A paused reader holds nothing back, and catches up through each transaction.
CALL cql('ALTER CONTINUOUS VIEW history PAUSE');
INSERT INTO orders VALUES (5, 'a', 100);
DELETE FROM orders WHERE id = 5;
INSERT INTO orders VALUES (5, 'a', 200);
CALL sync();
TABLE total;
VACUUM FULL shops, total;
ALTER TABLE total RENAME amount TO sum;
CALL reload_views();
UPDATE orders SET amount = 300 WHERE id = 5;
CALL sync();
SELECT stream_seq, amount FROM history WHERE stream_seq > 6 ORDER BY 1;
TABLE entries;

-- A unique index holds as long as each result obeys it.
CALL cql('CREATE CONTINUOUS VIEW copy AS TABLE orders');
CALL cql('CREATE CONTINUOUS VIEW ranked AS SELECT * FROM (SELECT id, row_number() OVER (ORDER BY amount, id) AS place FROM orders) r WHERE place <= 3');
CALL sync();
CREATE UNIQUE INDEX ON copy (id);
CREATE UNIQUE INDEX ON ranked (place);
CREATE UNIQUE INDEX ON shops (amount);
UPDATE orders SET amount = -amount;
CALL sync();
TABLE troubled;
SELECT differences('TABLE copy', 'TABLE orders');
SELECT * FROM ranked ORDER BY place;
INSERT INTO orders VALUES (6, 'd', -2);
CALL sync();
TABLE troubled;
DROP INDEX shops_amount_idx;
CALL cql('ALTER CONTINUOUS VIEW shops RESUME');
CALL sync();
TABLE troubled;
TABLE total;

CREATE VIEW loop AS SELECT 1::numeric AS sum FROM orders;
DO LANGUAGE cql $$
  CREATE STREAM pings (n int);
  CREATE CONTINUOUS VIEW looker AS SELECT sum FROM pings, loop;
$$;
SELECT outcomes($$
CREATE CONTINUOUS VIEW self AS TABLE self
CREATE OR REPLACE VIEW loop AS TABLE looker
DROP CONTINUOUS VIEW shops
CREATE CONTINUOUS VIEW bad AS TABLE "shops$query"
CREATE CONTINUOUS VIEW bad AS SELECT * FROM shops [ROWS 1]
$$);
CALL cql('DROP CONTINUOUS VIEW shops CASCADE');
SELECT name FROM stream.views ORDER BY name::text;
DROP TABLE orders CASCADE;

-- Events look a table up, but follow a continuous view.
CREATE TABLE allowed (n int);
INSERT INTO allowed VALUES (1);
DO LANGUAGE cql $$
  CREATE CONTINUOUS VIEW allowed_copy AS TABLE allowed;
  CREATE CONTINUOUS VIEW looking WITH (lookup_wait = '0') AS
    SELECT n FROM pings JOIN allowed USING (n);
  CREATE CONTINUOUS VIEW following AS SELECT n FROM pings JOIN allowed_copy USING (n);
  CREATE STREAM edits AS SELECT CHANGES(n) FROM allowed;
  CREATE CONTINUOUS VIEW balance AS SELECT sum(n * stream_diff), count(*) FROM edits [ROWS 10];
$$;
INSERT INTO pings VALUES (1), (2);
CALL sync();
CALL reload_views();
UPDATE allowed SET n = 2;
CALL sync();
SELECT * FROM looking, following, balance;
DROP TABLE allowed CASCADE;

-- A derived stream's time and clock
DO LANGUAGE cql $$
  DROP STREAM pings;
  CREATE STREAM s (ts timestamptz, n int, due timestamptz) WITH (event_time = ts, lateness = '2 s');
  CREATE STREAM passed WITH (retention = '1 hour') AS SELECT n, ts AS moment FROM s WHERE n > 1;
  CREATE STREAM timeless AS SELECT n FROM s;
  CREATE STREAM sums WITH (emit = 'final') AS SELECT window_start, sum(n) FROM s [TUMBLE 4 SECONDS] GROUP BY 1;
  CREATE STREAM leaving AS SELECT DSTREAM(n) FROM s [RANGE 3 SECONDS];
  CREATE STREAM own WITH (event_time = due, lateness = '1 s') AS SELECT due, n FROM s;
  CREATE CONTINUOUS VIEW recent AS SELECT CHANGES(n) FROM passed [RANGE 3 SECONDS];
  CREATE CONTINUOUS VIEW direct AS SELECT CHANGES(n) FROM s [RANGE 3 SECONDS] WHERE n > 1;
  CREATE CONTINUOUS VIEW last_two AS SELECT ISTREAM(sum(sum)) FROM sums [ROWS 2];
  CREATE CONTINUOUS VIEW rejoined AS SELECT ISTREAM(n) FROM s [NOW] JOIN passed [NOW] USING (n);
  CREATE CONTINUOUS VIEW left_lately AS SELECT ISTREAM(n) FROM leaving [RANGE 1 SECOND];
  CREATE CONTINUOUS VIEW newest AS SELECT n FROM timeless [ROWS 1];
$$;
INSERT INTO s VALUES (t(1), 1, t(50)), (t(2), 2, t(40));
INSERT INTO s VALUES (t(6), 3, NULL);
CALL sync();
CALL reload_views();
INSERT INTO s VALUES (t(5), 4, t(60));
INSERT INTO s VALUES (t(11), 0, t(30));
CALL sync();
SELECT name, event_time, CASE WHEN event_time IS NOT NULL THEN sec(clock) END, total_events, retention = '1 hour'
FROM stream.streams ORDER BY name::text;
SELECT sec(stream_time), stream_diff, n FROM recent ORDER BY stream_seq;
SELECT differences('TABLE recent', 'TABLE direct');
SELECT sec(stream_time), sec(window_start), sum FROM sums ORDER BY 1;
SELECT sec(stream_time), sum FROM last_two ORDER BY stream_seq;
SELECT sec(stream_time), n FROM rejoined ORDER BY stream_seq;
SELECT sec(stream_time), n FROM left_lately ORDER BY stream_seq;
TABLE newest;
SELECT name, reason, message FROM stream.rejects ORDER BY name::text;

-- A punctuation passes through, and a new reader starts from what is retained.
SELECT FROM stream.advance('s', t(100));
CALL cql('CREATE CONTINUOUS VIEW late_reader AS SELECT sum(sum) FROM sums');
CALL sync();
SELECT name, sec(clock) FROM stream.streams WHERE event_time IS NOT NULL ORDER BY name::text;
TABLE late_reader;
SELECT n FROM stream.window(NULL::passed, 2) ORDER BY 1;
CALL cql('ALTER CONTINUOUS VIEW passed PAUSE');
INSERT INTO s VALUES (t(101), 5, t(70)), (t(110), 0, t(70));
CALL sync();
TABLE troubled;
CALL cql('ALTER CONTINUOUS VIEW passed RESUME');
CALL sync();
SELECT differences('TABLE recent', 'TABLE direct');
TABLE troubled;

CREATE TABLE things (n int);
SELECT outcomes($$
INSERT INTO passed VALUES (1, t(1))
SELECT stream.advance('passed', t(500))
CREATE STREAM bad AS SELECT sum(n) FROM s
CREATE STREAM bad AS SELECT n FROM s [ROWS 1]
CREATE STREAM bad AS TABLE things
CREATE STREAM bad WITH (event_time = n) AS SELECT n FROM s
CREATE STREAM bad WITH (event_time = missing) AS SELECT n FROM s
CREATE STREAM bad WITH (lateness = '1 s') AS SELECT ts FROM s
CREATE STREAM bad WITH (colour = 'red') AS SELECT n FROM s
CREATE STREAM IF NOT EXISTS passed AS SELECT n FROM s
ALTER TABLE timeless DROP COLUMN n
DROP STREAM passed
DROP CONTINUOUS VIEW passed
DROP FOREIGN TABLE own
$$);
CALL cql('DROP STREAM s CASCADE');
SELECT count(*) FROM stream.streams;
SELECT count(*) FROM stream.views;

CALL drop_schema('layers');

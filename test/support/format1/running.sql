-- A database of version 0.1 with every kind of stored data in mid-flight. This part runs with
-- workers, and waiting.sql then runs without. answers.py has what each view must hold.
--
-- The dump is restored on any later date, so nothing here may depend on the wall clock, and every
-- option that decides a result is given.

CREATE EXTENSION stream;
SET client_min_messages = error;

CREATE TYPE mood AS ENUM ('calm', 'wild');
CREATE TYPE spot AS (x int, label text, mood mood);
CREATE DOMAIN small AS int CHECK (VALUE < 100);

CREATE AGGREGATE total(int) (SFUNC = int4pl, STYPE = int, COMBINEFUNC = int4pl, INITCOND = 0);
CREATE FUNCTION mix(state int, v int) RETURNS int IMMUTABLE STRICT RETURN (state * 3 + v) % 1009;
CREATE AGGREGATE digest(int) (SFUNC = mix, STYPE = int, INITCOND = 1);
CREATE FUNCTION doubled(v int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN 2 * v; END';

CREATE TABLE listings (k text PRIMARY KEY, sector text);
INSERT INTO listings VALUES ('a', 'metal'), ('b', 'metal'), ('c', 'grain');
CREATE TABLE limits (k text PRIMARY KEY, most int);
INSERT INTO limits VALUES ('a', 3), ('b', 5), ('d', 7);
CREATE TABLE orders (id int, k text, v int) PARTITION BY LIST (k);
CREATE TABLE orders_a PARTITION OF orders FOR VALUES IN ('a');
CREATE TABLE orders_rest PARTITION OF orders DEFAULT;
CREATE VIEW large_orders AS SELECT * FROM orders WHERE v > 2;
CREATE VIEW shown_orders WITH (security_barrier) AS SELECT * FROM orders WHERE k <> 'b';

-- A table named sent_x has all the events of the stream x.
CREATE TABLE sent_trades (id int, ts timestamptz, k text, v int);
CREATE TABLE sent_quotes (LIKE sent_trades);
CREATE TABLE sent_readings (id int, k text, v int);
CREATE TABLE sent_things (
    id int, mood mood, moods mood[], grid int[], spot spot, span numrange, spans int4multirange,
    query tsquery, words tsvector, size small, area box, label name);
CREATE TABLE sent_scalars AS SELECT
    true AS a, 'b'::"char" AS b, 3::int2 AS c, 4 AS d, 5::int8 AS e, 6::oid AS f, 7.5::float4 AS g,
    8.5::float8 AS h, 9::money AS i, date '2020-01-10' AS j, time '11:00' AS k,
    timestamp '2020-01-12' AS l, timestamptz '2020-01-13' AS m, pg_lsn '0/E' AS n,
    interval '15 days' AS o, timetz '16:00+01' AS p, md5('q')::uuid AS q, point(1, 8) AS r,
    macaddr '00:00:00:00:00:19' AS s, macaddr8 '00:00:00:00:00:20' AS t, repeat('é', 70) AS u,
    'v'::varchar(3) AS v, 'w'::char(3) AS w, bytea 'x' AS x, 2.50 AS y, json '[26]' AS z,
    jsonb '{"a": 27}' AS aa, inet '10.0.0.28' AS ab, cidr '10.29.0.0/16' AS ac, B'10' AS ad,
    varbit '101' AS ae, NULL::text AS af;

-- The ids that the consumer and the triggers got, in the order in which they got them
CREATE TABLE seen (number serial, reader text, id int);

DO LANGUAGE cql $cql$
-- Only trades has stragglers.
CREATE STREAM trades (id int, unused text, ts timestamptz, k text, v int)
    WITH (event_time = ts, lateness = '3 min', retention = '36500 days');
CREATE STREAM quotes (id int, ts timestamptz, k text, v int)
    WITH (event_time = ts, lateness = '3 min', retention = '36500 days');
-- It forgets its events, so that its views cannot be rebuilt and have only their state to go by.
CREATE STREAM readings (id int, k text, v int) WITH (retention = '1 ms');
CREATE STREAM things (
    id int, mood mood, moods mood[], grid int[], spot spot, span numrange, spans int4multirange,
    query tsquery, words tsvector, size small, area box, label name)
    WITH (retention = '36500 days');
CREATE STREAM scalars (
    a bool, b "char", c int2, d int, e int8, f oid, g float4, h float8, i money, j date, k time,
    l timestamp, m timestamptz, n pg_lsn, o interval, p timetz, q uuid, r point, s macaddr,
    t macaddr8, u text, v varchar(3), w char(3), x bytea, y numeric, z json, aa jsonb, ab inet,
    ac cidr, ad bit(2), ae varbit, af text) WITH (retention = '36500 days');
INSERT INTO scalars TABLE sent_scalars;

-- Accumulators: where rows never leave, leave oldest first, and leave in any order
CREATE CONTINUOUS VIEW totals AS
    SELECT k, count(*) AS n, sum(v) AS ints, avg(v::int8) AS bigints, sum(v / 4::float8) AS floats,
           sum(v * 1.5) AS numerics, max(v) AS most, count(DISTINCT v) AS kinds,
           var_pop(v::numeric) AS spread, digest(v), array_agg(id) AS ids,
           stream.last(v, id) AS latest
    FROM readings GROUP BY k;
CREATE CONTINUOUS VIEW ranged AS
    SELECT k, sum(v / 4::float8) AS floats, min(v) AS least, total(v)
    FROM trades [RANGE 15 MINUTES] GROUP BY k;
CREATE CONTINUOUS VIEW ordered AS
    SELECT k, max(v) AS most, percentile_disc(0.5) WITHIN GROUP (ORDER BY v) AS median
    FROM large_orders GROUP BY ROLLUP (k);
CREATE CONTINUOUS VIEW sketched AS
    SELECT stream.hll_agg(id, 4) AS hll, stream.quantiles_agg(v) AS quantiles,
           stream.topk_agg(k) AS topk, stream.countmin_agg(k, 0.5, 0.5) AS countmin,
           stream.ams_agg(k, 0.5, 0.5) AS ams, stream.bloom_agg(id, 50) AS bloom,
           stream.reservoir_agg(v, 100) AS reservoir,
           stream.exphist_agg(to_timestamp(id), '1 min', 0.1) AS exphist,
           stream.wavelet_agg(v, 16, 16) AS wavelet
    FROM readings;

-- Windows
CREATE CONTINUOUS VIEW slid AS
    SELECT k, sum(v), max(v) FROM trades [RANGE 20 MINUTES SLIDE 4 MINUTES] GROUP BY k;
CREATE CONTINUOUS VIEW last_rows AS SELECT id FROM trades [ROWS 8];
CREATE CONTINUOUS VIEW slid_rows AS SELECT id FROM quotes [ROWS 7 SLIDE 4];
CREATE CONTINUOUS VIEW last_of_key AS SELECT k, id FROM readings [PARTITION BY k ROWS 3];
CREATE CONTINUOUS VIEW bounded AS
    SELECT count(*) FROM trades [BETWEEN '2020-01-01 00:10+00' AND '2020-01-01 01:00+00' WHERE v > 1];
CREATE CONTINUOUS VIEW arrived AS SELECT count(*) FROM quotes [RANGE 36500 DAYS ON ARRIVAL];
CREATE CONTINUOUS VIEW hopped WITH (grace = '20 min') AS
    SELECT window_start, sum(v) FROM trades [HOP 20 MINUTES EVERY 10 MINUTES] GROUP BY window_start;
CREATE CONTINUOUS VIEW hopped_kinds WITH (grace = '20 min') AS
    SELECT window_start, count(DISTINCT v)
    FROM trades [HOP 20 MINUTES EVERY 10 MINUTES] GROUP BY window_start;
CREATE CONTINUOUS VIEW daily WITH (grace = '20 min', retention = '30 days') AS
    SELECT window_start, count(*)
    FROM trades [TUMBLE 1 DAY AT TIME ZONE 'America/New_York'] GROUP BY window_start;
CREATE CONTINUOUS VIEW punctual WITH (grace = '0') AS
    SELECT window_start, count(*) FROM trades [TUMBLE 10 MINUTES] GROUP BY window_start;
CREATE CONTINUOUS VIEW best_windows WITH (grace = '20 min') AS
    SELECT window_start, sum(v) FROM trades [TUMBLE 10 MINUTES]
    GROUP BY window_start ORDER BY 2 DESC, 1 LIMIT 3;
CREATE CONTINUOUS VIEW sessions WITH (grace = '20 min') AS
    SELECT k, window_start, window_end, sum(v)
    FROM trades [SESSION GAP 7 MINUTES PARTITION BY k] GROUP BY k, window_start, window_end;
CREATE CONTINUOUS VIEW session_rows WITH (grace = '0') AS
    SELECT id, window_end FROM quotes [SESSION GAP 7 MINUTES PARTITION BY k];
CREATE CONTINUOUS VIEW sampled AS SELECT sum(id) FROM quotes [UNBOUNDED] SAMPLE 50 PERCENT;

-- Joins, sets and plain views
CREATE CONTINUOUS VIEW looked_up AS
    SELECT sector, sum(v) FROM trades JOIN listings USING (k) GROUP BY sector;
CREATE CONTINUOUS VIEW joined AS
    SELECT k, most, count(id) FROM readings [UNBOUNDED] FULL JOIN limits USING (k) GROUP BY k, most;
CREATE CONTINUOUS VIEW cowindowed WITH (grace = '0') AS
    SELECT a.id, b.id AS later FROM quotes [TUMBLE 10 MINUTES] a JOIN quotes [TUMBLE 10 MINUTES] b
    ON a.window_start = b.window_start AND a.id + 3 = b.id;
CREATE CONTINUOUS VIEW unmatched AS
    SELECT id FROM shown_orders o WHERE 100 / (id + 1) > 0
       AND NOT EXISTS (SELECT FROM limits l WHERE l.k = o.k AND l.most > o.v);
CREATE CONTINUOUS VIEW excepted AS
    (SELECT v FROM readings UNION ALL SELECT 1) EXCEPT ALL SELECT v FROM orders;
CREATE CONTINUOUS VIEW reevaluated AS SELECT id FROM readings ORDER BY id OFFSET 17;
CREATE CONTINUOUS VIEW remembered AS SELECT doubled(v) FROM quotes [RANGE 15 MINUTES];

-- Time and sequences
CREATE CONTINUOUS VIEW paired WITH (grace = '20 min') AS
    SELECT t.id, q.id AS quote FROM trades t LEFT JOIN quotes q
    ON q.k = t.k AND q.ts BETWEEN t.ts + interval '1 min' AND t.ts + interval '6 min';
CREATE CONTINUOUS VIEW as_of WITH (grace = '20 min') AS
    SELECT a.id, b.id AS earlier FROM quotes a ASOF LEFT JOIN quotes b ON b.k = a.k AND b.ts < a.ts;
CREATE CONTINUOUS VIEW framed WITH (grace = '20 min') AS
    SELECT id, lead(v) OVER w, sum(v) OVER (w ROWS 2 PRECEDING), count(*) OVER w
    FROM quotes WINDOW w AS (PARTITION BY k ORDER BY ts, id);
CREATE CONTINUOUS VIEW shares AS SELECT id, sum(v) OVER (PARTITION BY k) FROM readings;
CREATE CONTINUOUS VIEW matched WITH (grace = '20 min') AS
    SELECT * FROM quotes MATCH_RECOGNIZE (
        PARTITION BY k ORDER BY ts MEASURES a.id AS began, c.id AS ended
        AFTER MATCH SKIP TO NEXT ROW PATTERN (a b c) WITHIN 1 HOUR DEFINE c AS v <> a.v);
CREATE CONTINUOUS VIEW recent AS SELECT id FROM trades WHERE ts > stream.now() - interval '15 min';
CREATE CONTINUOUS VIEW periodic WITH (every = '4 min') AS SELECT sum(v) FROM quotes [UNBOUNDED];

-- Outputs, and views that read them
CREATE CONTINUOUS VIEW entered AS SELECT ISTREAM(id, 60 / v AS share) FROM quotes [NOW];
CREATE CONTINUOUS VIEW departed AS SELECT DSTREAM(id) FROM quotes [RANGE 15 MINUTES];
CREATE CONTINUOUS VIEW repeated AS SELECT RSTREAM(sum(v)) FROM quotes [ROWS 2];
CREATE CONTINUOUS VIEW changed AS SELECT CHANGES(k, most) FROM limits;
CREATE CONTINUOUS VIEW layered AS SELECT sum(ints), max(n) FROM totals;
CREATE STREAM closed WITH (emit = 'final', retention = '36500 days') AS
    SELECT window_start AS began, count(DISTINCT v)
    FROM quotes [HOP 20 MINUTES EVERY 10 MINUTES] GROUP BY window_start;
CREATE STREAM large WITH (retention = '36500 days') AS SELECT id, ts FROM trades WHERE v > 2;
CREATE CONTINUOUS VIEW downstream AS SELECT id FROM large [RANGE 15 MINUTES];

-- Types as keys, as stored rows, and inside anonymous records
CREATE CONTINUOUS VIEW keyed AS
    SELECT mood, moods, grid, spot, span, spans, query, words, size, label, count(*)
    FROM things GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10;
CREATE CONTINUOUS VIEW last_things AS SELECT * FROM things [PARTITION BY size ROWS 1];
CREATE CONTINUOUS VIEW records AS
    SELECT pair::text, count(DISTINCT ROW(size, span)), array_agg(ROW(id, query))::text
    FROM (SELECT ROW(mood, label) AS pair, * FROM things) t GROUP BY t.pair;

-- These are stopped or replaced below, or in waiting.sql.
CREATE CONTINUOUS VIEW paused AS SELECT sum(v) FROM trades [RANGE 15 MINUTES];
CREATE CONTINUOUS VIEW failed AS SELECT count(*) FROM trades;
ALTER TABLE failed ADD CONSTRAINT few CHECK (count < 15);
CREATE CONTINUOUS VIEW extended AS SELECT count(*) FROM trades;
CREATE CONTINUOUS VIEW begun_late AS SELECT count(*) FROM readings;
CREATE CONTINUOUS VIEW rebuilt AS SELECT sum(v) FROM quotes;

CREATE FUNCTION note(trade trades) RETURNS void LANGUAGE sql
    AS $$ INSERT INTO seen (reader, id) VALUES ('each', trade.id) $$;
CREATE FUNCTION note_all(batch trades[]) RETURNS void LANGUAGE sql
    AS $$ INSERT INTO seen (reader, id) SELECT 'batched', id FROM unnest(batch) $$;
CREATE CONTINUOUS TRIGGER each_trade ON trades FOR EACH EVENT EXECUTE FUNCTION note;
CREATE CONTINUOUS TRIGGER batched ON trades FOR EACH TRANSACTION EXECUTE FUNCTION note_all;
$cql$;

-- The next ten minutes of events, one every two minutes, and changes to the followed tables.
-- Event time ends at minute 8 of them, and so the clocks at minute 5. From the third call on,
-- trades also gets a straggler, six minutes behind its clock. Only stragglers have odd minutes.
CREATE FUNCTION send() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    round int := count(*) / 5 FROM sent_quotes;
    start timestamptz := '2020-01-01 00:00+00';
BEGIN
    WITH new AS (INSERT INTO sent_quotes
                 SELECT n, start + n * interval '2 min', chr(97 + n * n % 7 % 3), n * 5 % 9
                 FROM generate_series(5 * round, 5 * round + 4) n RETURNING *)
    INSERT INTO quotes TABLE new;
    WITH new AS (INSERT INTO sent_trades (id, ts, k, v)
                 SELECT 6 * round + i, start + minute * interval '1 min',
                        chr(97 + (round + i * i) % 3), (round * 3 + i * 7) % 10
                 FROM generate_series(0, 4 + (round >= 2)::int) i,
                      LATERAL (SELECT 10 * round + CASE i WHEN 5 THEN -11 ELSE 2 * i END) m (minute)
                 RETURNING *)
    INSERT INTO trades (id, ts, k, v) SELECT id, ts, k, v FROM new;
    WITH new AS (INSERT INTO sent_readings
                 SELECT id, k, v FROM sent_quotes WHERE id >= 5 * round ORDER BY id RETURNING *)
    INSERT INTO readings TABLE new;
    WITH new AS (INSERT INTO sent_things
                 SELECT round, m, ARRAY[m, NULL], '[2:3][1:1]={{1},{2}}', ROW(n, 'a "b"', m)::spot,
                        numrange(n, NULL), int4multirange(int4range(0, n + 1), '[8,9)'),
                        format('a & !b%s', n)::tsquery, 'c:1 d', n, box(point(0, n)), m
                 FROM (SELECT round % 3, (enum_range(NULL::mood))[1 + round % 3 % 2]) t (n, m)
                 RETURNING *)
    INSERT INTO things TABLE new;

    INSERT INTO orders SELECT id, k, v FROM sent_quotes WHERE id >= 5 * round + 2;
    UPDATE orders SET k = CASE k WHEN 'a' THEN 'c' ELSE 'a' END WHERE id = 5 * round - 2;
    DELETE FROM orders WHERE id = 5 * round - 6;
    UPDATE limits SET most = (most + 4) % 9 WHERE k = chr(97 + round % 2);
END $$;

CREATE FUNCTION consume(events int) RETURNS void LANGUAGE sql AS $$
    INSERT INTO seen (reader, id) SELECT 'consumer', id FROM stream.read(NULL::trades, 'c', events)
$$;

SELECT stream.sync();
SELECT send(), send();
SELECT stream.sync();

-- The older events have a column that is gone, and lack one whose default has changed since.
DO LANGUAGE cql $$ ALTER STREAM trades DROP unused, ADD fee int DEFAULT 7 $$;
ALTER TABLE sent_trades ADD fee int DEFAULT 7;
ALTER FOREIGN TABLE trades ALTER fee SET DEFAULT 9;
ALTER TABLE sent_trades ALTER fee SET DEFAULT 9;

SELECT send();
SELECT stream.sync();
DO LANGUAGE cql $$
    ALTER CONTINUOUS VIEW paused PAUSE;
    ALTER CONTINUOUS TRIGGER batched ON trades PAUSE;
$$;
SELECT send();
SELECT stream.sync();

-- The consumer stops inside the first transaction.
SELECT consume(7);

-- Sketches in a plain table, of the readings so far
CREATE TABLE kept AS SELECT (SELECT max(id) FROM sent_readings) AS last_id, * FROM sketched;

-- Wait for retention to remove the readings.
DO $$ BEGIN
    FOR attempt IN 1 .. 3000 LOOP
        IF (SELECT events FROM stream.streams WHERE name = 'readings'::regclass) = 0 THEN
            RETURN;
        END IF;
        COMMIT;
        PERFORM pg_sleep(0.02);
    END LOOP;
    RAISE 'readings still has events';
END $$;

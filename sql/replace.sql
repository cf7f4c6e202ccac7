-- CREATE OR REPLACE CONTINUOUS VIEW.
CREATE SCHEMA replacing;
SET search_path = replacing, public;
\set SHOW_CONTEXT never

CREATE PROCEDURE await_trimming(stream regclass) LANGUAGE plpgsql AS $$
BEGIN
  FOR i IN 1..3000 LOOP
    EXIT WHEN (SELECT events = 0 FROM stream.streams WHERE name = stream);
    PERFORM pg_sleep(0.01);
    COMMIT;
  END LOOP;
END $$;

--
-- While the events are retained
--
DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, k text, n int) WITH (event_time = ts);
  CREATE OR REPLACE CONTINUOUS VIEW total AS SELECT k, sum(n) FROM s GROUP BY k;
  CREATE CONTINUOUS VIEW reader AS SELECT sum(sum) FROM total;
  CREATE CONTINUOUS VIEW tens WITH (grace = '0') AS
    SELECT window_start, count(*) FROM s [TUMBLE 10 SECONDS] GROUP BY 1;
  CREATE CONTINUOUS VIEW seen AS SELECT ISTREAM(n) FROM s;
  CREATE CONTINUOUS VIEW moves AS SELECT CHANGES(k, count(*)) FROM s GROUP BY k;
  CREATE CONTINUOUS VIEW shares AS SELECT sum(6 / (n - 1)) FROM s;
$$;
CREATE INDEX ON total (k);
GRANT SELECT ON total TO PUBLIC;
CREATE VIEW dependant AS SELECT k FROM total;
CALL sync();
INSERT INTO s VALUES (t(1), 'a', 1), (t(2), 'b', 2), (t(11), 'a', 3);
CALL sync();
CALL cql('CREATE CONTINUOUS VIEW recent WITH (start = ''now'') AS SELECT count(*) FROM s');
CALL sync();

-- Added aggregates cover all of them, and the rows of the same transaction count once.
DO LANGUAGE cql $$
  INSERT INTO s VALUES (t(12), 'b', 4);
  CREATE OR REPLACE CONTINUOUS VIEW total AS SELECT k, sum(n), max(n) FROM s GROUP BY k;
  CREATE OR REPLACE CONTINUOUS VIEW tens WITH (grace = '0') AS
    SELECT window_start, count(*), max(n) FROM s [TUMBLE 10 SECONDS] GROUP BY 1;
  CREATE OR REPLACE CONTINUOUS VIEW seen AS SELECT ISTREAM(n, k) FROM s;
  CREATE OR REPLACE CONTINUOUS VIEW moves AS SELECT CHANGES(k, count(*), sum(n)) FROM s GROUP BY k;
  CREATE OR REPLACE CONTINUOUS VIEW shares AS SELECT sum(6 / (n - 1)), count(*) FROM s;
  CREATE OR REPLACE CONTINUOUS VIEW recent WITH (start = 'now') AS SELECT count(*), min(n) FROM s;
  INSERT INTO s VALUES (t(13), 'a', 5);
$$;
CALL sync();
SELECT * FROM total, reader ORDER BY k;
SELECT sec(window_start), count, max FROM tens ORDER BY 1;
SELECT n, stream_seq, k FROM seen ORDER BY stream_seq;
SELECT k, count, sum FROM moves GROUP BY 1, 2, 3 HAVING sum(stream_diff) <> 0 ORDER BY 1;
SELECT shares.*, failed, (SELECT count(*) FROM stream.rejects) AS rejects
FROM shares, stream.views WHERE name = 'shares'::regclass;
TABLE recent;
SELECT array(SELECT attname FROM pg_attribute WHERE attrelid = 'seen'::regclass AND attnum > 0
             ORDER BY attnum),
       has_table_privilege('public', 'total', 'SELECT') AS granted,
       'total_k_idx'::regclass AS index, (SELECT count(*) FROM dependant) AS dependant;

-- Any other change is rebuilt, but for closed windows and appended rows. It may be made twice.
CREATE TABLE weights (k text, weight int);
INSERT INTO weights VALUES ('a', 10), ('b', 100);
DO LANGUAGE cql $$
  ALTER CONTINUOUS VIEW seen PAUSE;
  CREATE OR REPLACE CONTINUOUS VIEW total AS SELECT k, sum(-n), max(n) FROM s GROUP BY k;
  CREATE OR REPLACE CONTINUOUS VIEW total AS
    SELECT k, sum(n * weight), max(n) FROM s [ROWS 3] JOIN weights USING (k) GROUP BY k;
  CREATE OR REPLACE CONTINUOUS VIEW tens WITH (grace = '1 min') AS
    SELECT window_start, count(*), max(n) FROM s [TUMBLE 10 SECONDS] WHERE k = 'a' GROUP BY 1;
$$;
INSERT INTO s VALUES (t(14), 'b', 6), (t(3), 'a', 7);
CALL cql('CREATE OR REPLACE CONTINUOUS VIEW seen AS SELECT ISTREAM(-n AS n, k, 0 AS z) FROM s');
UPDATE weights SET weight = 2 * weight;
CALL cql('ALTER CONTINUOUS VIEW seen RESUME');
CALL sync();
CALL reload_views();
CALL sync();
SELECT * FROM total, reader ORDER BY k;
SELECT sec(window_start), count, max, late FROM tens, stream.views WHERE name = 'tens'::regclass
ORDER BY 1;
SELECT n, stream_seq, k, z FROM seen ORDER BY stream_seq;

-- A table that is no longer read is no longer captured.
CALL cql('CREATE OR REPLACE CONTINUOUS VIEW total AS SELECT k, sum(n), max(n) FROM s GROUP BY k');
CALL sync();
SELECT *, (SELECT count(*) FROM pg_trigger WHERE tgrelid = 'weights'::regclass) AS triggers
FROM reader;

SELECT q, outcome('CREATE OR REPLACE ' || q) FROM string_to_table($$STREAM s (n int)
CONTINUOUS VIEW s AS TABLE weights
CONTINUOUS VIEW weights AS TABLE s
CONTINUOUS VIEW total AS SELECT k, sum(n) FROM s GROUP BY k
CONTINUOUS VIEW total AS SELECT k, max(n), sum(n) FROM s GROUP BY k
CONTINUOUS VIEW total AS SELECT k, sum(n), max(k) FROM s GROUP BY k
CONTINUOUS VIEW total AS SELECT k COLLATE "POSIX", sum(n), max(n) FROM s GROUP BY 1
CONTINUOUS VIEW total AS SELECT ISTREAM(k, sum(n), max(n)) FROM s GROUP BY k
CONTINUOUS VIEW total AS TABLE total
CONTINUOUS VIEW total AS SELECT ''::text AS k, sum::bigint, 1 AS max FROM reader
CONTINUOUS VIEW total WITH (start = 'now') AS SELECT k, sum(n), max(-n) FROM s GROUP BY k
CONTINUOUS VIEW total WITH (force = 'perhaps') AS TABLE s
CONTINUOUS VIEW seen AS SELECT CHANGES(n, k, 0 AS z) FROM s$$, E'\n') q;
SELECT outcome($$CREATE CONTINUOUS VIEW whole AS SELECT to_jsonb(r) FROM recent r;
  CREATE OR REPLACE CONTINUOUS VIEW recent AS SELECT count(*), min(n), max(n) FROM s$$);

-- A table's waiting changes lack the columns that nobody was reading.
CALL cql('CREATE CONTINUOUS VIEW keys AS SELECT ISTREAM(k) FROM weights; '
         'CREATE CONTINUOUS VIEW mirror AS SELECT k FROM weights');
CALL sync();
CALL cql('ALTER CONTINUOUS VIEW keys PAUSE; ALTER CONTINUOUS VIEW mirror PAUSE');
INSERT INTO weights VALUES ('c', 1);
CALL cql('CREATE OR REPLACE CONTINUOUS VIEW keys AS SELECT ISTREAM(k, weight) FROM weights');
CALL cql('CREATE OR REPLACE CONTINUOUS VIEW mirror AS SELECT k, weight FROM weights');
CALL cql('ALTER CONTINUOUS VIEW keys RESUME; ALTER CONTINUOUS VIEW mirror RESUME');
CALL sync();
INSERT INTO weights VALUES ('d', 2);
CALL cql('CREATE OR REPLACE CONTINUOUS VIEW keys AS SELECT ISTREAM(k, weight) FROM weights');
INSERT INTO weights VALUES ('e', 3);
CALL sync();
SELECT k, greatest(stream_seq, 2) AS seq, weight FROM keys ORDER BY 2, 1;
SELECT differences('TABLE mirror', 'TABLE weights');

-- A replacement mends a view that has failed.
CALL cql($$CREATE CONTINUOUS VIEW brittle WITH (on_error = 'stop') AS SELECT 6 / weight AS q FROM weights$$);
CALL sync();
UPDATE weights SET weight = 0 WHERE k = 'c';
CALL sync();
CALL cql($$CREATE OR REPLACE CONTINUOUS VIEW brittle AS SELECT 6 / nullif(weight, 0) AS q FROM weights$$);
CALL sync();
SELECT differences('TABLE brittle', 'SELECT 6 / nullif(weight, 0) FROM weights');

--
-- Once the events are gone
--
DO LANGUAGE cql $$
  CREATE STREAM g (ts timestamptz, k text, n int) WITH (event_time = ts, retention = '0');
  CREATE CONTINUOUS VIEW sums AS
    SELECT k, sum(n), count(DISTINCT n) FROM g GROUP BY k HAVING min(n) > 0;
  CREATE CONTINUOUS VIEW sums_reader AS SELECT sum(sum) FROM sums;
  CREATE CONTINUOUS VIEW hops WITH (grace = '0') AS
    SELECT window_end, count(*) FROM g [HOP 20 SECONDS EVERY 10 SECONDS] GROUP BY 1;
  CREATE CONTINUOUS VIEW unbounded WITH (grace = '0') AS
    SELECT count(*) FROM g [TUMBLE 10 SECONDS] GROUP BY window_start;
  CREATE CONTINUOUS VIEW finals WITH (emit = 'final') AS
    SELECT window_start, count(*) FROM g [TUMBLE 10 SECONDS] GROUP BY 1;
  CREATE CONTINUOUS VIEW visits WITH (grace = '0') AS
    SELECT window_start, count(*) FROM g [SESSION GAP 5 SECONDS] GROUP BY 1;
  CREATE CONTINUOUS VIEW counts AS SELECT CHANGES(count(*)) FROM g;
  CREATE CONTINUOUS VIEW looked AS SELECT k, sum(weight) FROM g JOIN weights USING (k) GROUP BY k;
  CREATE CONTINUOUS VIEW rolled AS SELECT k, count(*) FROM g GROUP BY ROLLUP (k) ORDER BY 2 DESC LIMIT 2;
  CREATE CONTINUOUS VIEW lasts AS SELECT sum(n) FROM g [PARTITION BY k ROWS 1];
  CREATE CONTINUOUS VIEW slides AS SELECT sum(n) FROM g [RANGE 1 MINUTE SLIDE 10 SECONDS];
  CREATE CONTINUOUS VIEW kept AS SELECT n FROM g;
  CREATE CONTINUOUS VIEW sent AS SELECT ISTREAM(n) FROM g;
$$;
CALL sync();
INSERT INTO g VALUES (t(1), 'a', 1), (t(2), 'b', 2), (t(11), 'a', 3);
SELECT stream.advance('g', t(12));
CALL sync();
CALL await_trimming('g');

-- Added aggregates start now. Renames do not make another query of it.
DO LANGUAGE cql $$
  ALTER STREAM g RENAME TO gone;
  ALTER STREAM gone RENAME n TO m;
  ALTER STREAM gone ADD price numeric;
  CREATE OR REPLACE CONTINUOUS VIEW sums AS
    SELECT k, sum(m), count(DISTINCT m), count(*) AS since FROM gone GROUP BY k HAVING min(m) > 0;
  CREATE OR REPLACE CONTINUOUS VIEW sums AS
    SELECT k, sum(m), count(DISTINCT m), count(*) AS since, avg(price), array_agg(DISTINCT m)
    FROM gone GROUP BY k HAVING min(m) > 0;
  CREATE OR REPLACE CONTINUOUS VIEW hops WITH (grace = '0') AS
    SELECT window_end, count(*), count(m) FROM gone [HOP 20 SECONDS EVERY 10 SECONDS] GROUP BY 1;
  CREATE OR REPLACE CONTINUOUS VIEW unbounded WITH (grace = '0') AS
    SELECT count(*), count(m) FROM gone [TUMBLE 10 SECONDS] GROUP BY window_start;
  CREATE OR REPLACE CONTINUOUS VIEW finals WITH (emit = 'final') AS
    SELECT window_start, count(*), max(m) FROM gone [TUMBLE 10 SECONDS] GROUP BY 1;
  CREATE OR REPLACE CONTINUOUS VIEW visits WITH (grace = '0') AS
    SELECT window_start, count(*), count(m) FROM gone [SESSION GAP 5 SECONDS] GROUP BY 1;
  CREATE OR REPLACE CONTINUOUS VIEW counts AS SELECT CHANGES(count(*), count(m)) FROM gone;
  CREATE OR REPLACE CONTINUOUS VIEW looked AS
    SELECT k, sum(weight), max(price) FROM gone JOIN weights USING (k) GROUP BY k;
  CREATE OR REPLACE CONTINUOUS VIEW rolled AS
    SELECT k, count(*), max(m) FROM gone GROUP BY ROLLUP (k) ORDER BY 2 DESC LIMIT 2;
  CREATE OR REPLACE CONTINUOUS VIEW lasts AS SELECT sum(m), min(m) FROM gone [PARTITION BY k ROWS 1];
  CREATE OR REPLACE CONTINUOUS VIEW slides AS
    SELECT sum(m), count(*) FROM gone [RANGE 1 MINUTE SLIDE 10 SECONDS];
  CREATE OR REPLACE CONTINUOUS VIEW kept AS SELECT m AS n FROM gone;
  CREATE OR REPLACE CONTINUOUS VIEW sent AS SELECT ISTREAM(m AS n, price) FROM gone;
$$;
CALL sync();
INSERT INTO gone VALUES (t(13), 'a', 3, 1.5), (t(21), 'c', 4, 2);
CALL sync();
CALL reload_views();
CALL sync();
SELECT k, s.sum, count, since, round(avg, 1), array_agg, r.sum FROM sums s, sums_reader r ORDER BY k;
SELECT sec(window_end), count, count_1 FROM hops ORDER BY 1;
SELECT * FROM unbounded ORDER BY 1, 2;
SELECT sec(window_start), count, max FROM finals ORDER BY 1;
SELECT sec(window_start), count, count_1 FROM visits ORDER BY 1;
SELECT count, count_1, stream_diff FROM counts ORDER BY stream_seq;
SELECT * FROM looked ORDER BY k;
SELECT * FROM rolled ORDER BY k;
TABLE lasts;
TABLE slides;
SELECT n FROM kept ORDER BY 1;
SELECT n, stream_seq, price FROM sent ORDER BY stream_seq;

-- Any other change is refused while it would lose something, unless it is forced.
CALL cql('CREATE OR REPLACE CONTINUOUS VIEW kept AS SELECT -m AS n FROM gone');
SELECT stream.advance('gone', t(22));
CALL sync();
CALL await_trimming('gone');
\set finals 'CONTINUOUS VIEW finals WITH (emit = ''final'') AS SELECT window_start, count(*), max(-m) FROM gone [TUMBLE 10 SECONDS] GROUP BY 1'
SELECT outcome('CREATE OR REPLACE ' || :'finals');
SELECT stream.advance('gone', t(30));
CALL sync();
CALL cql('CREATE OR REPLACE ' || :'finals');
CALL cql('CREATE OR REPLACE CONTINUOUS VIEW kept WITH (force = true) AS SELECT -m AS n FROM gone');
INSERT INTO gone VALUES (t(31), 'a', 5), (t(41), 'a', 6);
CALL sync();
SELECT sec(window_start), count, max FROM finals ORDER BY 1;
SELECT n FROM kept ORDER BY 1;
SELECT name, status FROM stream.views WHERE status <> 'running';

-- These streams' events are behind their clocks.
DO LANGUAGE cql $$
  CREATE STREAM leaving AS SELECT DSTREAM(ts, n) FROM s [RANGE 3 SECONDS];
  CREATE STREAM matched AS SELECT ts, n FROM s
    MATCH_RECOGNIZE (ORDER BY ts ALL ROWS PER MATCH PATTERN (a b) DEFINE b AS n > PREV(n));
  CREATE STREAM punctual AS SELECT DSTREAM(n) FROM s [RANGE 3 SECONDS];
$$;

-- A column that was gained stands after those that the stream operator adds.
CALL cql('CREATE CONTINUOUS VIEW gained AS SELECT ISTREAM(ts) FROM s');
CALL cql('CREATE OR REPLACE CONTINUOUS VIEW gained AS SELECT ISTREAM(ts, n) FROM s');
SELECT definition FROM stream.views WHERE name = 'gained'::regclass;

CALL drop_schema('replacing');

-- Writing to streams and reading them back.
CREATE SCHEMA streams;
SET search_path = streams, public;

\set SHOW_CONTEXT never
SET TimeZone = 'UTC';
DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz DEFAULT t(0), id serial, v int NOT NULL CHECK (v > 0),
                   doubled int GENERATED ALWAYS AS (2 * v) STORED, note text DEFAULT 'none')
    WITH (event_time = ts);
  CREATE CONTINUOUS VIEW total AS SELECT count(*), sum(doubled) FROM s;
$$;
INSERT INTO s (v) VALUES (1), (2) RETURNING id, v, doubled, note;
COPY s (ts, v, note) FROM stdin (FORMAT csv);
2024-01-01 00:00:02+00,3,"a,b"
2024-01-01 00:00:01+00,4,
\.
COPY s (v) FROM stdin WHERE v > 5;
5
6
\.
SELECT sec(ts), id, v, doubled, note FROM s ORDER BY id;

-- A bad row fails its statement, as on a table.
COPY s (v) FROM stdin;
7
-7
\.
SELECT outcome(q) FROM string_to_table($$INSERT INTO s (v) VALUES (1), (NULL)
INSERT INTO s (v) VALUES (0)
INSERT INTO s (v, doubled) VALUES (1, 1)
INSERT INTO s (ts, v) VALUES (NULL, 1)
INSERT INTO s (ts, v) VALUES ('infinity', 1)
INSERT INTO s (ts, v) VALUES ('-infinity', 1)
INSERT INTO s (ts, v) VALUES ('2999-01-01', 1)
INSERT INTO s (ts, v) VALUES (now() + '4 min', 1)
UPDATE s SET v = 1
ALTER TABLE s ALTER note TYPE varchar(3)
ALTER TABLE s DROP ts CASCADE
ALTER TABLE s DROP doubled
ALTER TABLE s ADD CHECK (v > 100)
ALTER TABLE s ALTER note SET NOT NULL$$, E'\n') q;
CALL sync();
TABLE total;

-- Only what commits counts, and a transaction sees its own events.
DO LANGUAGE cql $$
  CREATE STREAM amounts (v int);
  CREATE CONTINUOUS VIEW sums AS SELECT ISTREAM(sum(v)) FROM amounts;
$$;
CALL sync();
INSERT INTO amounts VALUES (5);
BEGIN;
INSERT INTO amounts VALUES (7);
SELECT array_agg(v ORDER BY v) FROM amounts;
ROLLBACK;
BEGIN;
SAVEPOINT a;
INSERT INTO amounts VALUES (9);
SELECT array_agg(v ORDER BY v) FROM amounts;
ROLLBACK TO a;
INSERT INTO amounts VALUES (2);
COMMIT;
DO $$
BEGIN
  FOR i IN 1..4 LOOP
    BEGIN
      INSERT INTO amounts VALUES (100 * i);
      PERFORM 1 / (i % 2);
    EXCEPTION WHEN division_by_zero THEN NULL;
    END;
  END LOOP;
END $$;
BEGIN;
INSERT INTO amounts VALUES (1000);
SAVEPOINT a;
INSERT INTO amounts SELECT 1 FROM generate_series(1, 300000);
ROLLBACK TO a;
COMMIT;
CALL sync();
SELECT sum FROM sums ORDER BY stream_seq;

-- A statement or a cursor does not see what is sent after it starts.
BEGIN;
INSERT INTO amounts VALUES (1);
DECLARE earlier CURSOR FOR SELECT count(*) FROM amounts;
INSERT INTO amounts SELECT v FROM amounts;
FETCH earlier;
WITH sent AS (INSERT INTO amounts VALUES (1) RETURNING v)
SELECT (SELECT count(*) FROM sent) AS sent, count(*) FROM amounts;
ROLLBACK;
BEGIN READ ONLY;
INSERT INTO amounts VALUES (1);
ROLLBACK;

-- timestamp and date are local to the zone in which the stream was created.
SET TimeZone = 'Asia/Tokyo';
DO LANGUAGE cql $$
  CREATE STREAM stamps (ts timestamp) WITH (event_time = ts);
  CREATE STREAM days (d date) WITH (event_time = d, max_future = '2000 years');
  CREATE CONTINUOUS VIEW stamp_hours AS SELECT window_start FROM stamps [TUMBLE 1 HOUR];
  CREATE CONTINUOUS VIEW day_hours AS SELECT window_start FROM days [TUMBLE 1 HOUR];
$$;
INSERT INTO stamps VALUES ('2024-01-01 01:30');
INSERT INTO days VALUES ('2024-01-02'), ('2999-01-01');
SELECT outcome($$INSERT INTO days VALUES ('5000000-01-01')$$);
SET TimeZone = 'UTC';
CALL sync();
SELECT sec(s.window_start), sec(min(d.window_start)) FROM stamp_hours s, day_hours d GROUP BY 1;

-- Columns are renamed and dropped while events wait.
CALL cql('ALTER CONTINUOUS VIEW total PAUSE');
INSERT INTO s (v) VALUES (10);
ALTER TABLE s RENAME doubled TO twice;
ALTER TABLE s RENAME ts TO moment;
ALTER TABLE s DROP id;
ALTER TABLE s RENAME TO renamed;
INSERT INTO renamed (v, note) VALUES (20, 'after');
CALL cql('ALTER CONTINUOUS VIEW total RESUME');
CALL sync();
TABLE total;
SELECT * FROM renamed WHERE v >= 10 ORDER BY v;

-- Events sent to a stream that the same transaction drops
BEGIN;
INSERT INTO amounts VALUES (1);
CALL cql('DROP CONTINUOUS VIEW sums; DROP STREAM amounts; CREATE STREAM amounts (word text)');
INSERT INTO amounts VALUES ('new');
COMMIT;
TABLE amounts;

-- A time far ahead is refused, and so makes none of the events after it late.
DO LANGUAGE cql $$
  CREATE STREAM ticks (ts timestamptz) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW hour AS SELECT count(*) FROM ticks [RANGE 1 HOUR];
$$;
INSERT INTO ticks VALUES (now()), (now());
\set VERBOSITY sqlstate
INSERT INTO ticks VALUES (now() + '1 year');
INSERT INTO ticks VALUES ('infinity');
\set VERBOSITY default
INSERT INTO ticks SELECT now() FROM generate_series(1, 4);
CALL sync();
TABLE hour;

-- No CASCADE takes away what stored events or a view need, unless they go too.
CREATE DOMAIN moment AS timestamptz;
CREATE TYPE side AS ENUM ('buy', 'sell');
CREATE TYPE leg AS (side side, qty int);
DO LANGUAGE cql $$
  CREATE STREAM orders (ts moment, leg leg, note text) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW documents AS SELECT to_jsonb(o) FROM orders o [ROWS 5];
$$;
SET client_min_messages = warning;
SELECT outcome('DROP DOMAIN moment CASCADE');
SELECT outcome('DROP TYPE side CASCADE');
SELECT outcome('ALTER TABLE orders DROP note');
RESET client_min_messages;

CALL drop_schema('streams');

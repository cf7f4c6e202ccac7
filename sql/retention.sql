-- A view's retention deletes appended rows and closed windows that are far behind its clock.
CREATE SCHEMA retention;
SET search_path = retention, public;
SET client_min_messages = error;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on

CREATE TABLE things (n int);
DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, n int) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW appended WITH (retention = '10 s') AS SELECT ISTREAM(n) FROM s [NOW];
  CREATE CONTINUOUS VIEW starts WITH (retention = '10 s', grace = '0') AS
    SELECT window_start, sum(n) FROM s [TUMBLE 4 SECONDS] GROUP BY 1;
  CREATE CONTINUOUS VIEW ends WITH (retention = '10 s', emit = 'final') AS
    SELECT window_end, sum(n) FROM s [HOP 4 SECONDS EVERY 2 SECONDS] GROUP BY 1;
  CREATE CONTINUOUS VIEW graceful WITH (retention = '1 s', grace = '20 s') AS
    SELECT window_end, n FROM s [TUMBLE 4 SECONDS];
  CREATE CONTINUOUS VIEW reader WITH (on_expire = 'remove') AS SELECT (SELECT sum(n) FROM appended) AS appended, sum(sum) AS starts FROM starts;
  CREATE CONTINUOUS VIEW expired AS SELECT DSTREAM(n) FROM appended;
  CREATE CONTINUOUS VIEW at_once WITH (retention = '0') AS SELECT ISTREAM(n) FROM things;
  CREATE CONTINUOUS VIEW for_a_day WITH (retention = '1 day') AS SELECT ISTREAM(n) FROM things;
$$;
CREATE VIEW kept AS
SELECT 'appended', string_agg(stream_seq || ':' || n, ' ' ORDER BY stream_seq) FROM appended UNION ALL
SELECT 'starts', string_agg(sec(window_start) || ':' || sum, ' ' ORDER BY window_start) FROM starts UNION ALL
SELECT 'ends', string_agg(sec(window_end) || ':' || sum, ' ' ORDER BY window_end) FROM ends UNION ALL
SELECT 'graceful', string_agg(sec(window_end) || ':' || n, ' ' ORDER BY n) FROM graceful UNION ALL
SELECT 'reader', reader::text FROM reader UNION ALL
SELECT 'expired', string_agg(n::text, ' ' ORDER BY n) FROM expired;

INSERT INTO s VALUES (t(1), 1), (t(5), 2), (t(10), 4);
CALL sync();
TABLE kept;
SELECT FROM stream.advance('s', t(13));
CALL sync();
TABLE kept;
CALL reload_views();
SELECT FROM stream.advance('s', t(14));
CALL sync();
TABLE kept;

-- A window stays for its grace, and a straggler brings none back.
INSERT INTO s VALUES (t(2), 8);
CALL sync();
TABLE kept;
VACUUM FULL appended, starts;
SELECT FROM stream.advance('s', t(100));
CALL sync();
TABLE kept;

-- stream_seq carries on from rows that are gone.
CALL reload_views();
INSERT INTO s VALUES (t(101), 16);
CALL sync();
TABLE kept;

-- An untimed view's clock is the time of arrival.
INSERT INTO things VALUES (1);
CALL sync();
SELECT (SELECT count(*) FROM at_once), (SELECT count(*) FROM for_a_day);

DROP INDEX starts_window_start_idx;
INSERT INTO s VALUES (t(200), 32);
CALL sync();
SELECT name, status, last_error FROM stream.views WHERE status = 'failed';
CREATE INDEX ON starts (window_start, sum);
CALL cql('ALTER CONTINUOUS VIEW starts RESUME');
CALL sync();
TABLE kept;

SELECT s || E'\n    ' || outcome('CREATE CONTINUOUS VIEW bad WITH ' || s) FROM string_to_table(
$$(retention = '1 s') AS TABLE things
(retention = '1 s') AS SELECT sum(n) FROM s [RANGE 1 SECOND]
(retention = '1 s') AS SELECT sum(n) FROM s [TUMBLE 1 SECOND] GROUP BY window_end
(retention = '-1 s') AS SELECT ISTREAM(n) FROM things
(retention = '290000 years') AS SELECT ISTREAM(n) FROM things
(retention = 'soon') AS SELECT ISTREAM(n) FROM things$$, E'\n') s;

CALL drop_schema('retention');

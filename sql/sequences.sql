-- Sessions, joins by time, OVER, stream.now() and "every", with stragglers and across a reload
CREATE SCHEMA sequences;
SET search_path = sequences, public;
SET client_min_messages = warning;
\pset format unaligned

DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, k text, v int) WITH (event_time = ts);
  CREATE STREAM q (ts timestamptz, k text, w int) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW sessions AS
    SELECT k, sec(window_start) AS start, sec(window_end) AS stop, count(*), max(v)
    FROM s [SESSION GAP 5 SECONDS PARTITION BY k] GROUP BY k, window_start, window_end;
  CREATE CONTINUOUS VIEW neighbours WITH (grace = '1 min') AS
    SELECT v, lag(v) OVER w, lead(v) OVER w, sum(v) OVER (w ROWS 1 PRECEDING) FROM s WINDOW w AS (PARTITION BY k ORDER BY ts);
  CREATE CONTINUOUS VIEW centred AS
    SELECT v, sum(v) OVER (PARTITION BY k ORDER BY ts ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM s;
  CREATE CONTINUOUS VIEW quoted WITH (grace = '1 min') AS
    SELECT v, w FROM s ASOF LEFT JOIN q ON s.k = q.k AND q.ts <= s.ts;
  CREATE CONTINUOUS VIEW answered WITH (grace = '1 min') AS
    SELECT v, w FROM s LEFT JOIN q ON s.k = q.k AND q.ts BETWEEN s.ts AND s.ts + interval '3 s';
  CREATE CONTINUOUS VIEW unanswered AS
    SELECT ISTREAM(v) FROM s WHERE ts + interval '3 s' < stream.now() AND ts > stream.now() - interval '1 min'
    AND NOT EXISTS (SELECT FROM q WHERE s.k = q.k AND q.ts BETWEEN s.ts AND s.ts + interval '3 s');
  CREATE CONTINUOUS VIEW recent AS SELECT v FROM s WHERE ts > stream.now() - interval '25 s';
  CREATE CONTINUOUS VIEW latest WITH (every = '10 s') AS SELECT RSTREAM(k, v) FROM s [PARTITION BY k ROWS 1];
$$;
CREATE VIEW waiting AS
SELECT name, regexp_replace(waiting_for, 'Sun Dec 31 16:00:(\S*) 2023 PST', '\1', 'g') AS waiting_for
FROM stream.views WHERE waiting_for IS NOT NULL ORDER BY name::text;

-- A view that holds events back says whose clock it waits for. A rolled-back event gives no clock.
INSERT INTO s VALUES (t(1), 'a', 1), (t(2), 'b', 2), (t(3), 'a', 3), (t(11), 'a', 4), (t(12), 'b', 5);
BEGIN;
SAVEPOINT undone;
INSERT INTO q VALUES (t(50), 'a', 0);
ROLLBACK TO undone;
COMMIT;
CALL sync();
TABLE waiting;
INSERT INTO q VALUES (t(0), 'a', 100), (t(3), 'a', 101);
CALL sync();
TABLE waiting;
INSERT INTO q VALUES (t(12), 'b', 102);
CALL sync();
TABLE sessions ORDER BY 1, 2;
CALL reload_views();

-- The straggler bridges two sessions, and is late for the sequence that has passed it.
INSERT INTO s VALUES (t(7), 'a', 6);
SELECT stream.advance('s', t(30)), stream.advance('q', t(30));
CALL sync();
TABLE sessions ORDER BY 1, 2;
TABLE neighbours ORDER BY 1;
TABLE centred ORDER BY 1;
TABLE quoted ORDER BY 1;
TABLE answered ORDER BY 1;
SELECT v, sec(stream_time) FROM unanswered ORDER BY stream_seq;
TABLE recent ORDER BY 1;
SELECT sec(stream_time), k, v FROM latest ORDER BY 1, 2;
SELECT name, event->'v' AS v FROM stream.rejects ORDER BY name::text;
SELECT regexp_replace(line, '  \(in=.*', '') AS plan FROM stream.explain('unanswered') line;
CALL cql('DROP STREAM s, q CASCADE');

DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, k text) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW growing WITH (grace = '0') AS
    SELECT sec(window_start), count(*) FROM s [SESSION GAP 4 SECONDS WHERE k = 'a'] GROUP BY window_start;
  CREATE CONTINUOUS VIEW twice WITH (grace = '20 s') AS
    SELECT a.k FROM s a JOIN s b ON b.ts > a.ts AND b.ts < a.ts + interval '2 s';
  CREATE CONTINUOUS VIEW pairs AS
    SELECT k, sec(began) FROM s MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES x.ts AS began PATTERN (x y) DEFINE y AS true);
$$;
INSERT INTO s VALUES (t(9), 'a');
CALL sync();

-- A session grows past the time at which its row would have become final.
INSERT INTO s VALUES (t(12), 'a'), (t(14), 'a');
CALL sync();
TABLE growing;

-- One transaction's stragglers are not late to each other, and one that is late twice counts once.
INSERT INTO s VALUES (t(8), 'b'), (t(5), 'b'), (t(-10), 'c');
CALL sync();
TABLE pairs ORDER BY 1;
SELECT name, late FROM stream.views ORDER BY name::text;

-- A day in a frame is one of the view's time zone, as it is for PostgreSQL. This one has 25 hours.
SET TimeZone = 'Europe/London';
DO LANGUAGE cql $$
  CREATE STREAM hours (ts timestamptz) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW daily AS SELECT ts, count(*) OVER (ORDER BY ts RANGE '1 day' PRECEDING) FROM hours;
$$;
INSERT INTO hours SELECT generate_series(timestamptz '2023-10-27', '2023-10-31', '1 hour');
CALL sync();
SELECT max(count), (SELECT count(*) FROM differences('TABLE daily',
  $$SELECT ts, count(*) OVER (ORDER BY ts RANGE '1 day' PRECEDING) FROM hours$$)) AS differences FROM daily;

-- One query may have several partitionings and orders.
DO LANGUAGE cql $$
  CREATE STREAM turns (ts timestamptz, k int, v int) WITH (event_time = ts);
  CREATE VIEW plain AS
    SELECT lead(v) OVER (PARTITION BY k ORDER BY ts), lag(v) OVER (ORDER BY ts, v DESC), sum(v) OVER (ORDER BY ts) FROM turns;
  CREATE CONTINUOUS VIEW several AS TABLE plain;
$$;
INSERT INTO turns SELECT t(i / 2), i % 3, i FROM generate_series(0, 9) i;
CALL reload_views();
INSERT INTO turns SELECT t(i / 2), i % 3, i FROM generate_series(10, 19) i;
CALL sync();
SELECT count(*), (SELECT count(*) FROM differences('TABLE several', 'TABLE plain')) AS differences FROM several;

CALL drop_schema('sequences');

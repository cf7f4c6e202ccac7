-- What each kind of window holds, instant by instant.
CREATE SCHEMA windows;
SET search_path = windows, public;

-- A view's changes, one line for each time
CREATE FUNCTION history(view regclass) RETURNS TABLE (at float8, changes text) LANGUAGE plpgsql AS $$
BEGIN
  CALL sync();
  RETURN QUERY EXECUTE format($q$
    SELECT sec(stream_time), string_agg(CASE stream_diff WHEN 1 THEN '+' ELSE '-' END || v, ' '
                                        ORDER BY stream_diff, v)
    FROM %s GROUP BY 1 ORDER BY 1$q$, view);
END $$;

DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, k text, v int) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW unbounded AS SELECT CHANGES(v) FROM s [UNBOUNDED];
  CREATE CONTINUOUS VIEW range_unbounded AS SELECT CHANGES(v) FROM s [RANGE UNBOUNDED];
  CREATE CONTINUOUS VIEW rows_unbounded AS SELECT CHANGES(v) FROM s [ROWS UNBOUNDED];
  CREATE CONTINUOUS VIEW instant AS SELECT CHANGES(v) FROM s [NOW];
  CREATE CONTINUOUS VIEW ranged AS SELECT CHANGES(v) FROM s [RANGE 10 SECONDS];
  CREATE CONTINUOUS VIEW range_slide AS SELECT CHANGES(v) FROM s [RANGE 10 SECONDS SLIDE 5 SECONDS];
  CREATE CONTINUOUS VIEW range_gaps AS SELECT CHANGES(v) FROM s [RANGE 5 SECONDS SLIDE 10 SECONDS];
  CREATE CONTINUOUS VIEW last_two AS SELECT CHANGES(v) FROM s [ROWS 2];
  CREATE CONTINUOUS VIEW rows_slide AS SELECT CHANGES(v) FROM s [ROWS 3 SLIDE 2];
  CREATE CONTINUOUS VIEW per_key AS SELECT CHANGES(v) FROM s [PARTITION BY k ROWS 1];
  CREATE CONTINUOUS VIEW filtered AS SELECT CHANGES(v) FROM s [ROWS 2] WHERE k = 'a';
  CREATE CONTINUOUS VIEW tumbling AS
    SELECT sec(window_start) AS start, array_agg(v ORDER BY v) FROM s [TUMBLE 10 SECONDS] GROUP BY window_start;
  CREATE CONTINUOUS VIEW hopping AS
    SELECT sec(window_end) AS stop, array_agg(v ORDER BY v) FROM s [HOP 10 SECONDS EVERY 4 SECONDS] GROUP BY window_end;
$$;
CALL sync();
INSERT INTO s VALUES (t(5), 'b', 2), (t(1), 'a', 1), (t(5), 'a', 3);
INSERT INTO s VALUES (t(10), NULL, 4), (t(11), NULL, 5);
CALL sync();
CALL reload_views();
INSERT INTO s VALUES (t(27), 'a', 6);
SELECT stream.advance('s', t(40));
SELECT * FROM history('unbounded');
SELECT differences('TABLE unbounded', 'TABLE range_unbounded'), differences('TABLE unbounded', 'TABLE rows_unbounded');
SELECT sec(stream_time), string_agg((v * stream_diff)::text, ' ' ORDER BY stream_seq) FROM instant GROUP BY 1 ORDER BY 1;
SELECT * FROM history('ranged');
SELECT * FROM history('range_slide');
SELECT * FROM history('range_gaps');
SELECT * FROM history('last_two');
SELECT * FROM history('rows_slide');
SELECT * FROM history('per_key');
SELECT * FROM history('filtered');
SELECT * FROM tumbling ORDER BY 1;
SELECT * FROM hopping ORDER BY 1;

-- A straggler counts, at the clock, wherever a window still covers it. Elsewhere it is not late.
INSERT INTO s VALUES (t(35), 'b', 7), (t(2), 'a', 8);
CALL sync();
SELECT name, late, h.changes
FROM stream.views LEFT JOIN LATERAL history(name) h ON at = 40
WHERE name::text !~ 'ing$|_unbounded' ORDER BY name::text;

-- With a grace, one that the window no longer covers is late.
SELECT format('CALL cql(%L)', format('ALTER CONTINUOUS VIEW %s SET (grace = ''1 min'')', name))
FROM stream.views WHERE name::text !~ 'ing$|unbounded|instant' ORDER BY name::text \gexec
INSERT INTO s VALUES (t(2), 'a', 9);
CALL sync();
SELECT name, late FROM stream.views WHERE name::text !~ 'ing$|_unbounded' ORDER BY name::text;

-- A window slides with no events: 90, then 20, then NULL.
DO LANGUAGE cql $$
  CREATE STREAM readings (ts timestamptz, v int) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW peak AS SELECT max(v) FROM readings [RANGE 10 SECONDS];
  CREATE CONTINUOUS VIEW past_peaks AS SELECT DSTREAM(max(v)) FROM readings [RANGE 10 SECONDS];
$$;
INSERT INTO readings VALUES (t(0), 90), (t(6), 20);
SELECT stream.advance('readings', t(9.999999)) \gset
CALL sync();
TABLE peak;
SELECT stream.advance('readings', t(10)) \gset
CALL sync();
TABLE peak;
SELECT stream.advance('readings', t(16)) \gset
CALL sync();
TABLE peak;
SELECT max, sec(stream_time) FROM past_peaks ORDER BY stream_seq;

-- Lateness, grace, emit and start
DO LANGUAGE cql $$
  CREATE STREAM pay (ts timestamptz) WITH (event_time = ts, lateness = '5 s');
  CREATE CONTINUOUS VIEW updates WITH (grace = '20 s') AS
    SELECT sec(window_start) AS start, count(*) FROM pay [TUMBLE 10 SECONDS] GROUP BY window_start;
  CREATE CONTINUOUS VIEW final WITH (emit = 'final') AS
    SELECT ISTREAM(sec(window_start) AS start, count(*)) FROM pay [TUMBLE 10 SECONDS] GROUP BY window_start;
  CREATE CONTINUOUS VIEW untimed AS SELECT count(*) FROM pay;
  CREATE VIEW summary AS SELECT
    array(SELECT (start, count)::text FROM updates ORDER BY 1) AS updates,
    array(SELECT (start, count, sec(stream_time))::text FROM final ORDER BY 1) AS final,
    (TABLE untimed) AS untimed,
    array(SELECT late FROM stream.views WHERE name::text IN ('updates', 'final') ORDER BY name::text DESC) AS late;
$$;
-- The clock is 9, so the event at 14 waits.
INSERT INTO pay VALUES (t(1)), (t(14));
CALL sync();
TABLE summary;
-- The clock is 10, and the first window closes.
INSERT INTO pay VALUES (t(9.5)), (t(15));
CALL sync();
TABLE summary;
-- Within the grace
INSERT INTO pay VALUES (t(2));
CALL sync();
TABLE summary;
-- After it
SELECT stream.advance('pay', t(31)) \gset
INSERT INTO pay VALUES (t(3));
CALL sync();
TABLE summary;

DO LANGUAGE cql $$
  CREATE CONTINUOUS VIEW from_earliest AS SELECT count(*) FROM pay [RANGE 1 HOUR];
  CREATE CONTINUOUS VIEW from_now WITH (start = 'now') AS SELECT count(*) FROM pay [RANGE 1 HOUR];
$$;
INSERT INTO pay VALUES (t(30));
CALL sync();
SELECT * FROM from_earliest, from_now;

-- Weeks start on Monday and days at midnight UTC, before the epoch too.
DO LANGUAGE cql $$
  CREATE STREAM dates (ts timestamptz) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW weeks AS SELECT * FROM dates [TUMBLE 1 WEEK];
  CREATE CONTINUOUS VIEW days AS SELECT * FROM dates [TUMBLE 1 DAY];
$$;
INSERT INTO dates VALUES ('1969-12-31 23:00+00'), ('2024-01-07 23:59:59+00'), ('2024-01-08 00:00+00');
CALL sync();
SET TimeZone = 'UTC';
SELECT ts, w.window_start AS week, d.window_start AS day FROM weeks w JOIN days d USING (ts) ORDER BY ts;

-- Arrival time
DO LANGUAGE cql $$
  CREATE STREAM arrivals (v int);
  CREATE CONTINUOUS VIEW recent AS SELECT sum(v) FROM arrivals [RANGE 1 HOUR];
  CREATE CONTINUOUS VIEW latest AS SELECT sum(v) FROM arrivals [ROWS 2];
$$;
INSERT INTO arrivals VALUES (1), (2);
INSERT INTO arrivals VALUES (4);
CALL sync();
SELECT * FROM recent, latest;

CALL drop_schema('windows');

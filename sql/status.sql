-- stream.streams, stream.views and stream.explain().
CREATE SCHEMA status;
SET search_path = status, public;

DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, k text, v int)
    WITH (event_time = ts, lateness = '2 s', max_future = '1 h', retention = '3 days');
  CREATE STREAM arrivals (v int);
  CREATE CONTINUOUS VIEW sums AS
    SELECT k, sum(v), array_agg(v) FROM s [RANGE 10 SECONDS] WHERE v > 1 GROUP BY k HAVING count(*) > 0;
  CREATE CONTINUOUS VIEW hops WITH (emit = 'final') AS
    SELECT ISTREAM(window_end, max(v)) FROM s [HOP 10 SECONDS EVERY 5 SECONDS] GROUP BY window_end;
  CREATE CONTINUOUS VIEW latest AS SELECT v FROM s [PARTITION BY k ROWS 1];
$$;
CREATE VIEW views AS
SELECT name, status, incremental, sec(clock), waiting_for, state_bytes > 0 AS has_state, late, failed, last_error
FROM stream.views ORDER BY name::text;
CALL sync();
SELECT name, clock IS NULL AS no_clock, events, bytes, shed, total_events, event_time, lateness, max_future, retention
FROM stream.streams ORDER BY name::text;

INSERT INTO s VALUES (t(1), 'a', 1), (t(2), 'a', 2), (t(3), 'b', 3), (t(14), 'b', 4);
CALL sync();
SELECT sec(clock), events, bytes > 0 AS has_bytes, total_events FROM stream.streams WHERE name = 's'::regclass;
TABLE views;
\pset format unaligned
SELECT name, lag, definition FROM stream.views ORDER BY name::text;
SELECT regexp_replace(line, '\d+kB time=.*', 'N bytes)') AS plan
FROM unnest('{sums,hops,latest}'::regclass[]) view, stream.explain(view) line;
\pset format aligned

-- The clock never goes back.
SELECT stream.advance('s', t(5)) \gset
CALL sync();
SELECT sec(clock) FROM stream.streams WHERE name = 's'::regclass;

-- A paused view stays where it is, and sync() says so.
CALL cql('ALTER CONTINUOUS VIEW sums PAUSE');
SELECT stream.advance('s', t(20)) \gset
SELECT stream.sync();
TABLE views;
SELECT name FROM stream.views WHERE lag > '0';
CALL cql('ALTER CONTINUOUS VIEW sums RESUME');
CALL sync();
TABLE views;

-- sync() does not wait for what its own transaction has yet to commit.
BEGIN;
INSERT INTO s VALUES (t(30), 'a', 5);
CALL cql('CREATE CONTINUOUS VIEW uncommitted AS SELECT v FROM arrivals');
CALL sync();
SELECT status FROM stream.views WHERE name = 'uncommitted'::regclass;
ROLLBACK;

CALL drop_schema('status');

-- Rows that fail or come late cost no other row, and leave a trace.
CREATE SCHEMA rejects;
SET search_path = rejects, public;

\set SHOW_CONTEXT never
SET TimeZone = 'UTC';
CREATE FUNCTION picky(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  IF n = 3 THEN RAISE 'no threes'; END IF;
  RETURN n;
END $$;
CREATE VIEW rejected AS
SELECT name, reason, event - 'ts' AS event, sqlstate, message FROM stream.rejects ORDER BY name::text, event;
CREATE VIEW health AS SELECT name, status, late, failed, last_error FROM stream.views ORDER BY name::text;

DO LANGUAGE cql $$
  CREATE STREAM s (n int);
  CREATE CONTINUOUS VIEW p AS SELECT sum(60 / n) FROM s;
  CREATE CONTINUOUS VIEW q AS SELECT count(*) FROM s;
  CREATE CONTINUOUS VIEW filtered AS SELECT n FROM s [ROWS 3] WHERE picky(n) >= 0;
  CREATE CONTINUOUS VIEW keyed AS SELECT 6 / n AS k, count(*) FROM s [ROWS 2] GROUP BY 1;
  CREATE CONTINUOUS VIEW stopping WITH (on_error = 'stop') AS SELECT sum(picky(n)) FROM s;
$$;
CALL sync();
INSERT INTO s VALUES (2), (0), (3);
INSERT INTO s VALUES (6);
CALL sync();
SELECT * FROM p, q, stopping;
SELECT * FROM filtered ORDER BY 1;
SELECT * FROM keyed ORDER BY 1;
TABLE rejected;
TABLE health;

-- A stopped view keeps its place.
CALL cql('ALTER CONTINUOUS VIEW stopping RESUME');
CALL sync();
CREATE OR REPLACE FUNCTION picky(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN n; END';
CALL cql('ALTER CONTINUOUS VIEW stopping RESUME');
CALL sync();
TABLE stopping;

-- The rejected 3 leaves the window without taking the accepted one along.
INSERT INTO s VALUES (3);
CALL sync();
INSERT INTO s VALUES (7);
CALL sync();
SELECT * FROM filtered ORDER BY 1;
TABLE health;
CALL cql('DROP CONTINUOUS VIEW p, q, filtered, keyed, stopping');
TABLE rejected;

-- A group whose output fails is absent until it computes again.
DO LANGUAGE cql $$
  CREATE STREAM g (k text, n int);
  CREATE CONTINUOUS VIEW ratios AS SELECT k, 60 / sum(n) AS ratio FROM g GROUP BY k;
  CREATE CONTINUOUS VIEW objects AS SELECT jsonb_object_agg(nullif(k, 'b'), n) FROM g [ROWS 1];
$$;
INSERT INTO g VALUES ('b', 2), ('a', 1);
CALL sync();
INSERT INTO g VALUES ('b', -2);
CALL sync();
SELECT * FROM ratios ORDER BY k;
TABLE objects;
INSERT INTO g VALUES ('b', 5), ('a', 1);
CALL sync();
SELECT * FROM ratios ORDER BY k;
TABLE objects;
SELECT name, reason, event, sqlstate FROM rejected;
CALL cql('DROP CONTINUOUS VIEW ratios, objects');

-- counted + late + failed = sent, also where a row falls in several windows
DO LANGUAGE cql $$
  CREATE STREAM e (ts timestamptz, n int) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW hops WITH (grace = '0') AS
    SELECT sec(window_start), count(6 / n) FROM e [HOP 20 SECONDS EVERY 10 SECONDS] GROUP BY window_start;
  CREATE CONTINUOUS VIEW recent WITH (on_error = 'stop', grace = '0') AS
    SELECT count(*) FROM e [RANGE 10 SECONDS];
$$;
INSERT INTO e VALUES (t(21), 0), (t(25), 1);
INSERT INTO e VALUES (t(15), 2), (t(1), 3);
CALL sync();
SELECT * FROM hops ORDER BY 1;
TABLE recent;
TABLE rejected;
TABLE health;
CALL cql('DROP CONTINUOUS VIEW hops, recent');

-- A row leaves with the value that it came with, whatever a function says by then.
CREATE TABLE rate AS SELECT 10 AS factor;
CREATE FUNCTION scaled(n int) RETURNS int LANGUAGE sql STABLE AS 'SELECT n * factor FROM rate';
DO LANGUAGE cql $$
  CREATE STREAM m (n int);
  CREATE CONTINUOUS VIEW total AS SELECT sum(scaled(n)) FROM m [ROWS 2];
  CREATE CONTINUOUS VIEW listed AS SELECT scaled(n) FROM m [ROWS 2] WHERE scaled(n) < 250;
$$;
INSERT INTO m VALUES (1), (3);
CALL sync();
UPDATE rate SET factor = 100;
CALL reload_views();
INSERT INTO m VALUES (1);
CALL sync();
SELECT sum, array(SELECT * FROM listed ORDER BY 1) FROM total;
INSERT INTO m VALUES (2);
CALL sync();
SELECT sum, array(SELECT * FROM listed ORDER BY 1) FROM total;

-- Any other kind of error stops the view.
CALL cql('DROP CONTINUOUS VIEW listed');
ALTER TABLE rate RENAME TO gone;
INSERT INTO m VALUES (4);
CALL sync();
TABLE health;

-- A built-in function can change its mind too, and a user's can be replaced.
CALL cql('DROP STREAM m CASCADE');
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql IMMUTABLE RETURN 2 * n;
DO LANGUAGE cql $$
  CREATE STREAM m (name text, n int);
  CREATE CONTINUOUS VIEW known AS
    SELECT to_regclass(name) IS NOT NULL AS known, count(*) FROM m [ROWS 1] GROUP BY 1;
  CREATE CONTINUOUS VIEW doubled AS SELECT sum(twice(n)) FROM m [ROWS 1];
$$;
INSERT INTO m VALUES ('soon', 1);
CALL sync();
CREATE TABLE soon ();
CREATE OR REPLACE FUNCTION twice(n int) RETURNS int LANGUAGE sql VOLATILE RETURN 20 * n;
INSERT INTO m VALUES ('soon', 2);
CALL sync();
SELECT * FROM known, doubled;
SELECT status FROM stream.views WHERE name = 'doubled'::regclass;

-- An event fails once, however many windows it is in. Panes that cannot be
-- combined cost their windows' rows and nothing else.
DO LANGUAGE cql $$
  CREATE STREAM f (ts timestamptz, x float8) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW inverses WITH (emit = 'final') AS
    SELECT 1 / x AS y FROM f [HOP 30 SECONDS EVERY 10 SECONDS];
  CREATE CONTINUOUS VIEW spreads AS
    SELECT sec(window_start), count(*), var_pop(x) FROM f [HOP 20 SECONDS EVERY 10 SECONDS]
    GROUP BY window_start;
$$;
INSERT INTO f VALUES (t(1), 1e200), (t(11), -1e200), (t(31), 0);
CALL sync();
CALL reload_views();
INSERT INTO f VALUES (t(61), 1);
CALL sync();
SELECT * FROM spreads ORDER BY 1;
SELECT name, status, failed FROM stream.views
WHERE name IN ('inverses'::regclass, 'spreads'::regclass) ORDER BY name::text;

CALL drop_schema('rejects');

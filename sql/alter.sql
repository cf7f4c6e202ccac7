-- ALTER STREAM and ALTER CONTINUOUS VIEW, with events waiting.
CREATE SCHEMA alters;
SET search_path = alters, public;
\set SHOW_CONTEXT never

DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, k text, spare int, n int) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW total AS SELECT k, sum(n) FROM s GROUP BY k;
  CREATE CONTINUOUS VIEW latest AS SELECT k, n FROM s [PARTITION BY k ROWS 1];
  CREATE CONTINUOUS VIEW recent AS SELECT sum(n) FROM s [RANGE 10 SECONDS];
  CREATE STREAM big AS SELECT ts, k, n FROM s WHERE n > 1;
  CREATE CONTINUOUS VIEW bigs AS SELECT count(*), sum(n) FROM big;
$$;
CREATE VIEW results AS
SELECT array(SELECT (k, sum)::text FROM total ORDER BY 1) AS total,
       array(SELECT (k, n)::text FROM latest ORDER BY 1) AS latest,
       (SELECT sum FROM recent) AS recent, (SELECT sum FROM bigs) AS bigs;
INSERT INTO s VALUES (t(1), 'a', 10, 1), (t(2), 'b', 20, 2);
CALL sync();

-- Columns. Events that are older than one have its default.
DO LANGUAGE cql $$
  INSERT INTO s VALUES (t(3), 'a', 30, 3);
  ALTER STREAM s ADD COLUMN unit text NOT NULL DEFAULT 'kg', ADD note numeric[];
  ALTER STREAM s DROP COLUMN spare;
  ALTER STREAM s RENAME n TO amount;
  INSERT INTO s VALUES (t(4), 'b', 4, 'g', '{1.50}');
$$;
CALL sync();
TABLE results;
CALL cql('ALTER STREAM s DROP COLUMN note');
CALL cql('ALTER STREAM s ADD COLUMN note int, ADD COLUMN IF NOT EXISTS unit int');
CALL cql('ALTER STREAM s ADD twice int GENERATED ALWAYS AS (2 * amount) STORED');
ALTER FOREIGN TABLE s ALTER unit SET DEFAULT 't';
INSERT INTO s (ts, k, amount) VALUES (t(12), 'c', 5);
CALL cql('CREATE CONTINUOUS VIEW units AS SELECT unit, count(*) FROM s [RANGE 1 HOUR] GROUP BY 1');
CALL sync();
SELECT sec(ts), k, amount, unit, note, twice FROM s;
SELECT * FROM units ORDER BY 1;
SELECT amount, unit FROM stream.window(NULL::s, interval '10 s');
CALL reload_views();
CALL sync();
TABLE results;

CREATE DOMAIN sure AS int NOT NULL;
CREATE TABLE plain (n int);
SELECT q, outcome(q) FROM string_to_table($$ALTER STREAM s DROP COLUMN amount
ALTER STREAM s DROP COLUMN ts CASCADE
ALTER STREAM s ADD x int NOT NULL
ALTER STREAM s ADD x serial
ALTER STREAM s ADD x sure
ALTER STREAM s ADD x int PRIMARY KEY
ALTER STREAM s ADD k int
ALTER STREAM s ALTER amount TYPE text
ALTER STREAM s SET SCHEMA public
ALTER STREAM s
ALTER STREAM s PAUSE
ALTER STREAM s SET (event_time = ts)
ALTER STREAM s RESET (event_time)
ALTER STREAM s SET (grace = '1 s')
ALTER STREAM s SET (lateness = '-1 s')
ALTER STREAM s RESET (nonsense)
ALTER STREAM s RESET (idle = '1 s')
ALTER STREAM s SET (max_lag = '1 min', overload = 'error'), RESET (max_lag, overload)
ALTER STREAM big SET (max_lag = '1 min')
ALTER STREAM big ADD x int
ALTER STREAM big DROP k
ALTER STREAM big SET (idle = '1 s')
ALTER STREAM big SET (lateness = '1 s')
ALTER STREAM total RENAME TO x
ALTER STREAM plain RENAME TO x
ALTER STREAM missing RENAME TO x
ALTER CONTINUOUS VIEW s RENAME TO x
ALTER CONTINUOUS VIEW total ADD x int
ALTER CONTINUOUS VIEW total SET (start = 'now')
ALTER CONTINUOUS VIEW total SET (lateness = '1 s')
ALTER CONTINUOUS VIEW total SET (first_columns = 0)
ALTER CONTINUOUS VIEW total SET (retention = '1 day')
ALTER CONTINUOUS VIEW total SET (emit = 'final')
ALTER CONTINUOUS VIEW total RENAME TO latest
ALTER FOREIGN TABLE s ADD x int
ALTER FOREIGN TABLE s OPTIONS (ADD idle '1 s')
CREATE CONTINUOUS VIEW whole AS SELECT to_jsonb(s) FROM s; ALTER STREAM s ADD x int
CREATE STREAM empty (n int); ALTER STREAM empty ADD x int NOT NULL$$, E'\n') q;
CALL cql('ALTER STREAM IF EXISTS missing ADD x int; ALTER CONTINUOUS VIEW IF EXISTS missing PAUSE');

-- Names and owners
CREATE ROLE regress_heir;
GRANT ALL ON SCHEMA alters TO regress_heir;
DO LANGUAGE cql $$
  INSERT INTO s (ts, k, amount) VALUES (t(13), 'a', 6);
  ALTER STREAM s RENAME TO sales;
  ALTER STREAM sales RENAME COLUMN ts TO at;
  ALTER STREAM big RENAME TO large;
  ALTER STREAM large RENAME n TO size;
  ALTER CONTINUOUS VIEW total RENAME TO totals;
  ALTER CONTINUOUS VIEW totals RENAME COLUMN sum TO amount;
  ALTER STREAM sales OWNER TO regress_heir;
  ALTER STREAM large OWNER TO regress_heir;
  ALTER CONTINUOUS VIEW totals OWNER TO regress_heir;
  INSERT INTO sales (at, k, amount) VALUES (t(14), 'b', 7);
$$;
CALL sync();
TABLE results;
SELECT relname FROM pg_class WHERE relowner = 'regress_heir'::regrole AND relname !~ 'toast'
ORDER BY 1;

-- A stream's options. Its clock never goes back.
CREATE VIEW options AS
SELECT name, sec(clock) AS clock, event_time, lateness::text, idle::text, retention::text
FROM stream.streams ORDER BY name::text;
SET IntervalStyle = 'postgres';
CALL cql($$ALTER STREAM sales SET (lateness = '5 s', retention = '2 days', idle = '1 hour')$$);
CALL cql($$ALTER STREAM large SET (retention = '1 hour', on_error = 'stop')$$);
INSERT INTO sales (at, k, amount) VALUES (t(16), 'a', 8);
CALL sync();
TABLE options;
CALL cql('ALTER STREAM sales RESET (lateness, idle); ALTER STREAM large RESET (retention, on_error)');
INSERT INTO sales (at, k, amount) VALUES (t(17), 'a', 9);
CALL sync();
TABLE options;
TABLE results;

-- A trigger and a consumer that are behind get the new columns.
DO LANGUAGE cql $$
  CREATE STREAM jobs (old int, n int);
  CREATE TABLE done (job jsonb);
  CREATE FUNCTION work(job jobs) RETURNS void LANGUAGE sql AS 'INSERT INTO done SELECT to_jsonb(job)';
  CREATE CONTINUOUS TRIGGER work ON jobs FOR EACH EVENT EXECUTE FUNCTION work;
$$;
INSERT INTO jobs VALUES (0, 1);
CALL sync();
SELECT * FROM stream.read(NULL::jobs, 'c');
CALL cql('ALTER CONTINUOUS TRIGGER work ON jobs PAUSE');
INSERT INTO jobs VALUES (0, 2);
CALL cql('ALTER STREAM jobs DROP old, ADD urgent bool DEFAULT false');
CALL cql('ALTER CONTINUOUS TRIGGER work ON jobs RESUME');
CALL sync();
CALL cql('ALTER STREAM jobs ADD who text');
INSERT INTO jobs VALUES (3, true, 'me');
CALL sync();
TABLE done;
SELECT * FROM stream.read(NULL::jobs, 'c');

-- on_error gets an appending view past a bad version of a row.
CALL cql($$CREATE CONTINUOUS VIEW shares WITH (on_error = 'stop') AS SELECT ISTREAM(6 / n) FROM plain$$);
CALL sync();
INSERT INTO plain VALUES (0);
UPDATE plain SET n = 2;
CALL sync();
CALL cql($$ALTER CONTINUOUS VIEW shares SET (on_error = 'reject', notify = 'shares')$$);
CALL sync();
SELECT "?column?", stream_seq, status, failed FROM shares, stream.views WHERE name = 'shares'::regclass;

-- A longer grace reopens no window; emit and retention apply to the windows that there are.
DO LANGUAGE cql $$
  CREATE STREAM e (ts timestamptz) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW w WITH (grace = '1 s') AS
    SELECT window_start, count(*) FROM e [TUMBLE 10 SECONDS] GROUP BY 1;
  CREATE CONTINUOUS VIEW beat AS SELECT ISTREAM(count(*)) FROM e [UNBOUNDED];
$$;
CREATE VIEW windows AS
SELECT array(SELECT (sec(window_start), count)::text FROM w ORDER BY window_start), late
FROM stream.views WHERE name = 'w'::regclass;
INSERT INTO e VALUES (t(1)), (t(15));
CALL sync();
CALL cql($$ALTER CONTINUOUS VIEW w SET (grace = '1 min')$$);
CALL cql($$ALTER CONTINUOUS VIEW beat SET (every = '10 s')$$);
INSERT INTO e VALUES (t(25));
INSERT INTO e VALUES (t(2)), (t(16));
CALL sync();
TABLE windows;
SELECT outcome($$ALTER CONTINUOUS VIEW w SET (emit = 'final')$$);
CALL cql($$ALTER CONTINUOUS VIEW w RESET (grace), SET (emit = 'final')$$);
CALL sync();
TABLE windows;
INSERT INTO e VALUES (t(35));
CALL sync();
TABLE windows;
CALL cql($$ALTER CONTINUOUS VIEW w RESET (emit), SET (retention = '10 s', grace = '0')$$);
CALL sync();
TABLE windows;
SELECT count, stream_seq, sec(stream_time) FROM beat ORDER BY stream_seq;
SELECT outcome('ALTER CONTINUOUS VIEW beat RESET (every)');

-- With emit, a table goes from being looked up to being followed, and back.
CREATE TABLE labels AS SELECT 1 AS n, 'one' AS label;
DO LANGUAGE cql $$
  CREATE STREAM taps (ts timestamptz, n int) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW labelled WITH (emit = 'final') AS
    SELECT sec(window_end), count(*), (SELECT label FROM labels WHERE labels.n = taps.n)
    FROM taps [TUMBLE 10 SECONDS] GROUP BY window_end, n;
$$;
INSERT INTO taps VALUES (t(1), 1), (t(11), 1);
CALL sync();
CALL cql('ALTER CONTINUOUS VIEW labelled RESET (emit, grace)');
UPDATE labels SET label = 'uno';
INSERT INTO taps VALUES (t(21), 1);
CALL sync();
SELECT * FROM labelled ORDER BY 1;
CALL cql($$ALTER CONTINUOUS VIEW labelled SET (emit = 'final')$$);
INSERT INTO taps VALUES (t(31), 1);
CALL sync();
SELECT * FROM labelled ORDER BY 1;
CALL cql($$ALTER CONTINUOUS VIEW labelled SET (lookup = 'current')$$);
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'labels'::regclass;
SELECT outcome('CREATE FOREIGN TABLE child () INHERITS (labelled) SERVER stream');

-- What depends on an object is named when it is dropped.
CALL cql('CREATE CONTINUOUS VIEW copy AS TABLE totals');
CALL cql('DROP STREAM sales');
CALL cql('DROP CONTINUOUS VIEW totals');
CALL cql('DROP CONTINUOUS VIEW w');
DROP VIEW "totals$query";
DROP VIEW "large$query";
SELECT outcome('DROP VIEW "totals$query", "copy$query"');

CALL drop_schema('alters');
DROP ROLE regress_heir;

-- Ordinary roles, and the role and settings under which a view runs.
CREATE SCHEMA privileges;
SET search_path = privileges, public;

\set SHOW_CONTEXT never
CREATE ROLE regress_producer;
CREATE ROLE regress_analyst;
GRANT ALL ON SCHEMA privileges TO regress_producer, regress_analyst;

SET ROLE regress_producer;
DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, n int, secret text) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW own AS SELECT sum(6 / n) FROM s;
$$;
INSERT INTO s VALUES (t(1), 0, 'x'), (t(2), 2, 'y');
CALL sync();
CREATE VIEW visible AS
SELECT array(SELECT name FROM stream.streams) AS streams,
       array(SELECT name::text FROM stream.views ORDER BY 1) AS views,
       array(SELECT name FROM stream.rejects) AS rejects;
GRANT SELECT ON visible TO PUBLIC;
SELECT * FROM own, visible;

SET ROLE regress_analyst;
TABLE visible;
SELECT q, outcome(q) FROM string_to_table($$TABLE s
TABLE own
TABLE "own$query"
TABLE stream_catalog.log
INSERT INTO s VALUES (t(3), 1)
SELECT stream.advance('s', t(3))
SELECT * FROM stream.window(NULL::s, 1)
SELECT stream.window(NULL::s, 1)
SELECT stream.explain('own')
CREATE CONTINUOUS VIEW x AS SELECT count(*) FROM s
CREATE STREAM stream.x (n int)
ALTER CONTINUOUS VIEW own PAUSE
DROP CONTINUOUS VIEW own
DROP STREAM s CASCADE$$, E'\n') q;

-- Column privileges
SET ROLE regress_producer;
GRANT SELECT (ts, n) ON s TO regress_analyst;
GRANT SELECT ON own TO regress_analyst;
SET ROLE regress_analyst;
TABLE visible;
SELECT q, outcome(q) FROM string_to_table($$SELECT n FROM s
SELECT secret FROM stream.window(NULL::s, 1)
CREATE CONTINUOUS VIEW x AS SELECT n FROM s [ROWS 1]
CREATE CONTINUOUS VIEW x AS SELECT secret FROM s [ROWS 1]
CREATE CONTINUOUS VIEW x AS SELECT s AS event FROM s
CREATE CONTINUOUS VIEW x AS SELECT n FROM s [PARTITION BY secret ROWS 1]$$, E'\n') q;

-- User code runs as the view's owner, under the settings of the view's creation.
SET ROLE regress_producer;
GRANT SELECT ON s TO regress_analyst;
SET ROLE regress_analyst;
CREATE FUNCTION who(int) RETURNS text LANGUAGE plpgsql STABLE AS 'BEGIN RETURN current_user; END';
CREATE FUNCTION unqualified(n int) RETURNS text LANGUAGE plpgsql STABLE AS 'BEGIN RETURN who(n); END';
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'German';
DO LANGUAGE cql $$
  CREATE CONTINUOUS VIEW tokyo AS SELECT n, unqualified(n) AS who, ts::text FROM s [ROWS 1]
$$;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CALL cql('CREATE CONTINUOUS VIEW utc AS SELECT ts::text FROM s [ROWS 1]');
RESET ROLE;
INSERT INTO s VALUES (t(3), 3);
CALL sync();
SELECT * FROM tokyo, utc;

-- So does a window's WHERE, also on an event that is still ahead of the clock.
DO LANGUAGE cql $$
  CREATE STREAM tardy (ts timestamptz) WITH (event_time = ts, lateness = '1 min');
  GRANT SELECT ON tardy TO regress_analyst;
$$;
SET ROLE regress_analyst;
CREATE FUNCTION as_analyst(timestamptz) RETURNS bool LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF current_user <> 'regress_analyst' THEN RAISE SQLSTATE '53000' USING MESSAGE = current_user; END IF;
  RETURN true;
END $$;
CALL cql('CREATE CONTINUOUS VIEW ahead AS SELECT count(*) FROM tardy [TUMBLE 1 SECOND WHERE as_analyst(ts)] GROUP BY window_end');
RESET ROLE;
INSERT INTO tardy VALUES (t(1)), (t(100));
CALL sync();
SELECT count, status, failed, last_error FROM ahead, stream.views WHERE name = 'ahead'::regclass;
CALL cql('DROP STREAM tardy CASCADE');

-- Without SELECT on its stream a view fails, and loses nothing.
CALL cql('DROP CONTINUOUS VIEW utc');
REVOKE SELECT ON s FROM regress_analyst;
INSERT INTO s VALUES (t(4), 4);
CALL sync();
SELECT n, status, last_error FROM tokyo, stream.views WHERE name = 'tokyo'::regclass;
ALTER TABLE tokyo OWNER TO regress_producer;
CALL cql('ALTER CONTINUOUS VIEW tokyo RESUME');
CALL sync();
TABLE tokyo;

-- So it does without EXECUTE on a function.
REVOKE EXECUTE ON FUNCTION unqualified FROM PUBLIC;
INSERT INTO s VALUES (t(5), 5);
CALL sync();
SELECT n, status, last_error FROM tokyo, stream.views WHERE name = 'tokyo'::regclass;

-- An aggregate takes EXECUTE like any function.
CREATE AGGREGATE private_sum(int) (sfunc = int4pl, stype = int);
REVOKE EXECUTE ON FUNCTION private_sum FROM PUBLIC;
SET ROLE regress_producer;
SELECT outcome('CREATE CONTINUOUS VIEW total AS SELECT private_sum(n) FROM s');
RESET ROLE;

-- Whoever reads a view's status runs none of its owner's code.
SET ROLE regress_producer;
CREATE FUNCTION noisy() RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN RAISE NOTICE 'run by %', current_user; RETURN 2; END $$;
SET client_min_messages = warning;
CALL cql('CREATE CONTINUOUS VIEW few AS SELECT n FROM s ORDER BY n LIMIT noisy()');
RESET client_min_messages;
RESET ROLE;
SELECT incremental FROM stream.views WHERE name = 'few'::regclass;
SELECT count(*) > 0 AS explained FROM stream.explain('few');

-- An ordinary role has the whole product in a schema of its own, whatever its search_path holds.
CREATE ROLE regress_user;
CREATE SCHEMA "Mein ""Schema" AUTHORIZATION regress_user;
SET ROLE regress_user;
SET search_path = "Mein ""Schema", pg_catalog, public;
CREATE DOMAIN text AS int;
CREATE DOMAIN "interval" AS int;
CREATE DOMAIN regclass AS int;
CREATE DOMAIN int8 AS bool;
CREATE TABLE registry ();
CREATE TABLE pg_class ();
CREATE FUNCTION trap(oid, oid) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN RAISE 'trapped'; END $$;
CREATE OPERATOR = (function = trap, leftarg = oid, rightarg = oid);
CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'trapped'; END $$;
CREATE FUNCTION capture() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'trapped'; END $$;
DO LANGUAGE cql $block$
  CREATE STREAM "поток; --" ("時 間" timestamptz, "it's" int) WITH (event_time = "時 間");
  CREATE TABLE "t""able" ("k,ey" int);
  CREATE TABLE calls (n int);
  CREATE CONTINUOUS VIEW "v 'w'" WITH (notify = 'a "b", c=d') AS
    SELECT sum("it's") AS "Σ" FROM "поток; --" [RANGE 1 HOUR] JOIN "t""able" ON "k,ey" = "it's";
  CREATE STREAM "%s\" AS SELECT ISTREAM("Σ") FROM "v 'w'";
  CREATE FUNCTION "f()"(e "поток; --") RETURNS void LANGUAGE sql
    AS $$ INSERT INTO calls VALUES (e."it's") $$;
  CREATE CONTINUOUS TRIGGER "on; drop" ON "поток; --" FOR EACH EVENT EXECUTE FUNCTION "f()";
$block$;
INSERT INTO "t""able" VALUES (1), (2);
INSERT INTO "поток; --" VALUES (t(1), 1), (t(1), 2), (t(1), 3);
CALL sync();
DO LANGUAGE cql $$
  ALTER STREAM "поток; --" ADD "$1" varchar DEFAULT 'o''k', SET (retention = '2 days');
  ALTER CONTINUOUS VIEW "v 'w'" RENAME TO "v"" x";
  ALTER CONTINUOUS VIEW "v"" x" SET (on_error = 'stop');
  CREATE OR REPLACE CONTINUOUS VIEW "v"" x" AS SELECT sum("it's") AS "Σ", max("$1") AS "?"
    FROM "поток; --" [RANGE 1 HOUR] JOIN "t""able" ON "k,ey" = "it's";
$$;
INSERT INTO "поток; --" VALUES (t(2), 2);
CALL sync();
\pset format unaligned
SELECT *, array(SELECT "Σ" FROM "%s\") AS derived, array(TABLE calls) AS calls FROM "v"" x";
SELECT "it's", "$1" FROM stream.read(NULL::"поток; --", 'me, "myself"', 2);
SELECT stream, consumer, owner, pending FROM stream.consumers;
SELECT name, status FROM stream.views ORDER BY name::varchar;
SELECT name, stream, status FROM stream.triggers;
\pset format aligned
RESET ROLE;
SET search_path = privileges, public;
SET client_min_messages = warning;
DROP OWNED BY regress_user, regress_producer, regress_analyst CASCADE;
RESET client_min_messages;

-- Errors and rejects can quote what a view's readers may not read.
GRANT ALL ON SCHEMA privileges TO regress_producer, regress_analyst;
SET ROLE regress_producer;
DO LANGUAGE cql $block$
  CREATE STREAM s (n int, secret text);
  CREATE TABLE pins (n int, pin text);
  INSERT INTO pins VALUES (1, 'the pin');
  CREATE CONTINUOUS VIEW stops WITH (on_error = 'stop') AS SELECT secret::int FROM s;
  CREATE CONTINUOUS VIEW looks AS SELECT pin::int FROM s JOIN pins USING (n);
  CREATE FUNCTION tell(s) RETURNS void LANGUAGE plpgsql AS
    $$ BEGIN RAISE '%', (SELECT pin FROM pins); END $$;
  CREATE CONTINUOUS TRIGGER halts ON s FOR EACH EVENT EXECUTE FUNCTION tell;
  CREATE CONTINUOUS TRIGGER skips ON s FOR EACH EVENT WITH (on_error = 'reject')
    EXECUTE FUNCTION tell;
  CREATE VIEW errors AS
    SELECT name::text, last_error FROM stream.views WHERE last_error IS NOT NULL UNION ALL
    SELECT name, last_error FROM stream.triggers WHERE status = 'failed' UNION ALL
    SELECT name::text, message FROM stream.rejects ORDER BY 1;
  GRANT SELECT ON stops, looks, errors TO regress_analyst;
$block$;
INSERT INTO s VALUES (1, 'the secret');
SELECT count(*) FROM stream.read(NULL::s, 'mine', 0);
SET ROLE regress_analyst;
CALL sync();
TABLE errors;
SELECT count(*) FROM stream.consumers;
SELECT q, outcome(q) FROM string_to_table($$SELECT stream.read(NULL::s, 'x')
SELECT stream.drop_consumer('s', 'mine')
ALTER STREAM s ADD x int
ALTER STREAM s SET (retention = '0')
ALTER STREAM s RENAME TO x
ALTER CONTINUOUS VIEW looks SET (on_error = 'stop')
ALTER CONTINUOUS VIEW looks OWNER TO regress_analyst
CREATE OR REPLACE CONTINUOUS VIEW looks AS SELECT 1 AS pin FROM stops
CREATE CONTINUOUS VIEW x AS TABLE pins
CREATE CONTINUOUS TRIGGER x ON s FOR EACH EVENT EXECUTE FUNCTION tell
ALTER CONTINUOUS TRIGGER halts ON s RESUME
DROP CONTINUOUS TRIGGER halts ON s
DELETE FROM looks
SELECT stream.start()
TABLE stream_catalog.reject
TABLE stream_catalog.state$$, E'\n') q;
RESET ROLE;
GRANT SELECT ON s TO regress_analyst;
SET ROLE regress_analyst;
TABLE errors;
SELECT outcome($$SELECT stream.read(NULL::s, 'mine')$$);
RESET ROLE;
GRANT SELECT ON pins TO regress_analyst;
SET ROLE regress_analyst;
TABLE errors;

-- Row security holds for lookups, and hides the rejects that may quote other rows.
RESET ROLE;
CALL cql('DROP CONTINUOUS VIEW stops; DROP CONTINUOUS TRIGGER halts ON s; '
         'DROP CONTINUOUS TRIGGER skips ON s');
ALTER TABLE pins ENABLE ROW LEVEL SECURITY;
SET ROLE regress_analyst;
CALL cql('CREATE CONTINUOUS VIEW tries WITH (lookup = ''current'') AS '
         'SELECT n, pin FROM s LEFT JOIN pins USING (n)');
CALL sync();
SELECT *, (SELECT count(*) FROM errors) AS errors FROM tries;

-- A replacement gives no way to the whole events in a view's rejects.
RESET ROLE;
CALL cql('DROP CONTINUOUS VIEW tries, looks');
REVOKE SELECT ON s FROM regress_analyst;
GRANT SELECT (n) ON s TO regress_analyst;
SET ROLE regress_analyst;
CALL cql('CREATE STREAM own (n int); CREATE CONTINUOUS VIEW pry AS SELECT ISTREAM(n / 0 AS n) FROM s');
CALL sync();
CALL cql('ALTER CONTINUOUS VIEW pry PAUSE; '
         'CREATE OR REPLACE CONTINUOUS VIEW pry AS SELECT ISTREAM(n) FROM own');
SELECT failed, (SELECT count(*) FROM stream.rejects) AS rejects FROM stream.views;
CALL cql('ALTER CONTINUOUS VIEW pry RESUME');
CALL sync();
SELECT failed, (SELECT count(*) FROM stream.rejects) AS rejects FROM stream.views;

-- Whoever replaces a view, it runs as its owner.
RESET ROLE;
SELECT outcome('CREATE OR REPLACE CONTINUOUS VIEW pry AS SELECT ISTREAM(n, secret) FROM s');
CALL cql('CREATE OR REPLACE CONTINUOUS VIEW pry AS SELECT ISTREAM(n, current_user::text AS who) FROM own');
INSERT INTO own VALUES (1);
CALL sync();
SELECT n, who FROM pry;

-- A view fails without SELECT on a table or a view that it follows, and a trigger without TRIGGER.
CREATE TABLE stock (n int);
CALL cql('CREATE CONTINUOUS VIEW upstream AS TABLE stock');
GRANT SELECT, REFERENCES ON stock, upstream TO regress_analyst;
GRANT SELECT, TRIGGER ON s TO regress_analyst;
SET ROLE regress_analyst;
DO LANGUAGE cql $$
  CREATE CONTINUOUS VIEW of_table AS TABLE stock;
  CREATE CONTINUOUS VIEW of_view AS TABLE upstream;
  CREATE FUNCTION nothing(s) RETURNS void LANGUAGE sql AS '';
  CREATE CONTINUOUS TRIGGER idle ON s FOR EACH EVENT EXECUTE FUNCTION nothing;
$$;
CALL sync();
RESET ROLE;
REVOKE SELECT ON stock, upstream FROM regress_analyst;
REVOKE TRIGGER ON s FROM regress_analyst;
INSERT INTO stock VALUES (1);
INSERT INTO s VALUES (2);
SET client_min_messages = error;
CALL sync();
SELECT *, (SELECT count(*) FROM of_table FULL JOIN of_view USING (n)) AS rows FROM errors;
GRANT SELECT ON stock, upstream TO regress_analyst;
CALL cql('ALTER CONTINUOUS VIEW of_table RESUME; ALTER CONTINUOUS VIEW of_view RESUME');
CALL sync();
SELECT * FROM of_table, of_view;

-- The function that captures changes does so only from the triggers that were made for it.
CREATE TRIGGER again AFTER INSERT ON stock FOR EACH ROW EXECUTE FUNCTION stream.capture();
SELECT outcome('INSERT INTO stock VALUES (2)');

DROP OWNED BY regress_producer, regress_analyst CASCADE;
CALL cql('DROP CONTINUOUS VIEW upstream');
RESET client_min_messages;
DROP ROLE regress_user, regress_producer, regress_analyst;
SELECT count(*) FROM stream.views;

CALL drop_schema('privileges');

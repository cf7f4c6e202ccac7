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

DROP OWNED BY regress_producer, regress_analyst;
DROP ROLE regress_producer, regress_analyst;
SELECT count(*) FROM stream.views;

CALL drop_schema('privileges');

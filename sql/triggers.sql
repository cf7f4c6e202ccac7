CREATE SCHEMA triggers;
SET search_path = triggers, public;

CREATE TABLE calls (n serial, what text);
CREATE FUNCTION note(what text) RETURNS void LANGUAGE sql AS 'INSERT INTO calls (what) VALUES ($1)';
-- The calls since the last look
CREATE FUNCTION calls() RETURNS text LANGUAGE sql AS $$
  SELECT stream.sync('20 s');
  WITH gone AS (DELETE FROM calls RETURNING *) SELECT string_agg(what, ' ' ORDER BY n) FROM gone
$$;
CREATE VIEW status AS
  SELECT name, status, pending, waiting_for, failed, last_error FROM stream.triggers
  ORDER BY name, stream::text;

--
-- Order: by transaction, by insertion, by name. An event before CREATE is not taken.
--
DO LANGUAGE cql $$
  CREATE STREAM a (v int);
  CREATE STREAM b (unused int, v int);
  ALTER TABLE b DROP unused;
  CREATE FUNCTION on_a(e a) RETURNS void LANGUAGE sql RETURN note('a' || e.v);
  CREATE FUNCTION on_big(e a) RETURNS int LANGUAGE plpgsql
    AS 'BEGIN PERFORM note(''big'' || e.v); RETURN 1; END';
  CREATE FUNCTION on_b(e b) RETURNS void LANGUAGE sql RETURN note('b' || e.v);
  CREATE FUNCTION on_bs(e b[]) RETURNS void LANGUAGE sql
    RETURN note(ARRAY(SELECT v FROM unnest(e))::text);
  INSERT INTO a VALUES (0);
  CREATE CONTINUOUS TRIGGER t2 ON a FOR EACH EVENT EXECUTE FUNCTION on_a;
  CREATE CONTINUOUS TRIGGER t1 ON a FOR EACH EVENT WHEN (NEW.v > 10) EXECUTE FUNCTION on_big();
  CREATE CONTINUOUS TRIGGER t1 ON triggers.b FOR EACH EVENT EXECUTE FUNCTION triggers.on_b;
  CREATE CONTINUOUS TRIGGER whole ON b FOR EACH TRANSACTION WHEN (v <> 4) EXECUTE FUNCTION on_bs;
  INSERT INTO a VALUES (1);
$$;
SELECT calls();
BEGIN;
INSERT INTO b VALUES (2);
INSERT INTO a VALUES (11), (3);
SAVEPOINT s;
INSERT INTO a VALUES (99);
ROLLBACK TO s;
INSERT INTO b VALUES (4), (5);
COMMIT;
INSERT INTO b VALUES (4);
SELECT calls();
SELECT name, stream, relation, status, calls, definition FROM stream.triggers ORDER BY 1, stream::text;

-- A paused trigger keeps its place, and a new one may start from the retained events.
CALL cql('ALTER CONTINUOUS TRIGGER t2 ON a PAUSE');
INSERT INTO a VALUES (12), (6);
SELECT calls();
TABLE status;
CALL cql('ALTER CONTINUOUS TRIGGER t2 ON a RESUME');
SELECT calls();
CALL cql($$CREATE CONTINUOUS TRIGGER again ON b FOR EACH TRANSACTION WITH (start = 'earliest')
           EXECUTE FUNCTION on_bs$$);
SELECT calls();

-- Renames are followed, and a trigger goes with its function or its stream.
ALTER FUNCTION on_big RENAME TO on_large;
ALTER TABLE a RENAME TO renamed;
INSERT INTO renamed VALUES (13);
SELECT calls();
ALTER TABLE renamed RENAME TO a;
DROP FUNCTION on_large;
DROP FUNCTION on_large CASCADE;
CALL cql('DROP CONTINUOUS TRIGGER again ON b');
CALL cql('DROP CONTINUOUS TRIGGER IF EXISTS again ON b');
SET client_min_messages = warning;
CALL cql('DROP STREAM b CASCADE');
RESET client_min_messages;
INSERT INTO a VALUES (14);
SELECT calls();
TABLE status;

--
-- A derived stream's events have the place of their cause.
--
DO LANGUAGE cql $$
  CREATE STREAM doubled WITH (start = 'now') AS SELECT 2 * v AS v FROM a;
  CREATE FUNCTION on_doubled(e doubled) RETURNS void LANGUAGE sql RETURN note('d' || e.v);
  CREATE CONTINUOUS TRIGGER d ON doubled FOR EACH EVENT EXECUTE FUNCTION on_doubled;
$$;
DO $$ BEGIN FOR i IN 1..4 LOOP INSERT INTO a VALUES (i); COMMIT; END LOOP; END $$;
SELECT calls();

-- sync follows a cycle through a view to its end.
CREATE OR REPLACE FUNCTION on_doubled(e doubled) RETURNS void LANGUAGE sql
  AS 'INSERT INTO a SELECT e.v WHERE e.v < 100';
INSERT INTO a VALUES (1);
SELECT calls();
CALL cql('DROP CONTINUOUS TRIGGER d ON doubled');

--
-- Chains: what a call sends is handled before the next outside event, and once.
--
DO LANGUAGE cql $$
  CREATE STREAM orders (v int);
  CREATE CONTINUOUS VIEW sent AS SELECT count(*) FROM a;
  CREATE FUNCTION on_order(e orders) RETURNS void LANGUAGE plpgsql AS $f$
  BEGIN
    PERFORM note('order' || e.v);
    INSERT INTO a VALUES (10 * e.v), (10 * e.v + 1);
    BEGIN
      INSERT INTO a VALUES (-1);
      RAISE 'undone';
    EXCEPTION WHEN raise_exception THEN
    END;
  END $f$;
  CREATE FUNCTION on_as(e a[]) RETURNS void LANGUAGE sql
    RETURN note(ARRAY(SELECT v FROM unnest(e))::text);
  CREATE CONTINUOUS TRIGGER head ON orders FOR EACH EVENT EXECUTE FUNCTION on_order;
  CREATE CONTINUOUS TRIGGER group_ ON a FOR EACH TRANSACTION EXECUTE FUNCTION on_as;
$$;
INSERT INTO orders VALUES (1), (2);
SELECT calls();
SELECT count = (SELECT count(*) FROM a) AS view_has_all,
       (SELECT count(*) FROM stream_catalog.chained) AS records_left
FROM sent;

-- A workflow waits, whole, for a trigger that it needs. Other triggers go on.
CALL cql('DROP CONTINUOUS TRIGGER group_ ON a; ALTER CONTINUOUS TRIGGER t2 ON a PAUSE');
INSERT INTO orders VALUES (3);
SELECT calls();
TABLE status;
CALL cql('ALTER CONTINUOUS TRIGGER t2 ON a RESUME');
SELECT calls();

--
-- Errors
--
CREATE TABLE forbidden AS SELECT 51 AS v;
CREATE OR REPLACE FUNCTION on_a(e a) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM note('a' || e.v);
  IF e.v IN (TABLE forbidden) THEN RAISE '% is forbidden', e.v; END IF;
END $$;
INSERT INTO orders VALUES (4), (5), (6);
SELECT calls();
TABLE status;
TRUNCATE forbidden;
CALL cql('ALTER CONTINUOUS TRIGGER t2 ON a RESUME');
SELECT calls();
TABLE status;

-- With on_error = 'reject' only the call is undone, and its event can be sent again.
DO LANGUAGE cql $$
  DROP CONTINUOUS TRIGGER t2 ON a;
  CREATE CONTINUOUS TRIGGER lenient ON a FOR EACH EVENT WHEN (100 / v >= 0)
    WITH (on_error = 'reject') EXECUTE FUNCTION on_a;
  INSERT INTO forbidden VALUES (2), (70);
  INSERT INTO a VALUES (1), (2), (0), (3);
  INSERT INTO orders VALUES (7);
$$;
SELECT calls();
SELECT name, reason, event, sqlstate, message FROM stream.rejects ORDER BY rejected_at;
TRUNCATE forbidden;
INSERT INTO a
SELECT e.* FROM stream.rejects r, jsonb_populate_record(NULL::a, r.event) e
WHERE r.name = 'lenient'::regclass AND r.sqlstate = 'P0001' ORDER BY r.rejected_at;
SELECT calls();

-- A chain without end fails as a whole, by the on_error of the trigger that began it.
DO LANGUAGE cql $$
  CREATE STREAM loop (v int);
  CREATE FUNCTION count_down(e loop) RETURNS void LANGUAGE sql
    AS 'INSERT INTO loop SELECT e.v - 1 WHERE e.v <> 0; SELECT note(''zero'') WHERE e.v = 0';
  CREATE CONTINUOUS TRIGGER down ON loop FOR EACH EVENT WITH (on_error = 'reject')
    EXECUTE FUNCTION count_down;
  INSERT INTO loop VALUES (100), (-1), (2);
$$;
SELECT calls();
SELECT count(*) AS left_behind FROM loop WHERE v < -1;
SELECT event, sqlstate, message FROM stream.rejects WHERE name = 'down'::regclass;

-- Deferred constraints are checked by the statement, and so fail one call only.
DO LANGUAGE cql $$
  CREATE TABLE parent (id int PRIMARY KEY);
  CREATE TABLE child (id int REFERENCES parent DEFERRABLE INITIALLY DEFERRED);
  CREATE STREAM births (id int);
  CREATE FUNCTION on_birth(e births) RETURNS void LANGUAGE sql
    AS 'INSERT INTO parent SELECT e.id WHERE e.id <> 2; INSERT INTO child VALUES (e.id)';
  CREATE CONTINUOUS TRIGGER born ON births FOR EACH EVENT WITH (on_error = 'reject')
    EXECUTE FUNCTION on_birth;
  INSERT INTO births VALUES (1), (2), (3);
$$;
CALL sync();
TABLE child;
SELECT event, sqlstate FROM stream.rejects WHERE name = 'born'::regclass;

--
-- Calls run as the trigger's owner, restricted, under the settings of its creation.
--
CREATE ROLE regress_trigger_owner;
GRANT ALL ON SCHEMA triggers TO regress_trigger_owner;
GRANT ALL ON calls, calls_n_seq TO regress_trigger_owner;
CALL cql('CREATE STREAM commands (command text)');
CREATE FUNCTION obey(e commands) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM note(current_user || '@' || current_setting('TimeZone'));
  EXECUTE e.command;
END $$;
\set create 'CREATE CONTINUOUS TRIGGER obey ON commands FOR EACH EVENT WITH (on_error = reject) EXECUTE FUNCTION obey'
SET ROLE regress_trigger_owner;
SELECT count(*) AS visible FROM stream.triggers UNION ALL SELECT count(*) FROM stream.rejects;
SELECT outcome(:'create') UNION ALL SELECT outcome('DROP CONTINUOUS TRIGGER head ON orders')
UNION ALL SELECT outcome('ALTER CONTINUOUS TRIGGER head ON orders PAUSE');
RESET ROLE;
GRANT SELECT, TRIGGER ON commands TO regress_trigger_owner;
SET ROLE regress_trigger_owner;
SET TimeZone = 'Asia/Tokyo';
CALL cql(:'create');
RESET TimeZone;
RESET ROLE;
INSERT INTO commands VALUES ('SET TimeZone = ''UTC'''), ('RESET ROLE'), ('CREATE TEMP TABLE t ()'),
  ('TABLE parent'), ('SELECT stream.sync()'), ('COMMIT'), ('SELECT');
SELECT calls();
SELECT event ->> 'command' AS command, message FROM stream.rejects
WHERE name = 'obey'::regclass ORDER BY rejected_at;
REVOKE SELECT ON commands FROM regress_trigger_owner;
INSERT INTO commands VALUES ('SELECT');
SELECT calls();

-- Nothing may be sent outside a call.
CREATE FUNCTION sender() RETURNS bool LANGUAGE sql AS 'INSERT INTO loop VALUES (0) RETURNING true';
CREATE FUNCTION mislabelled() RETURNS bool LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN sender(); END';
DO LANGUAGE cql $$
  DROP CONTINUOUS TRIGGER obey ON commands;
  CREATE CONTINUOUS TRIGGER odd ON a FOR EACH EVENT WHEN (mislabelled()) EXECUTE FUNCTION on_a;
  INSERT INTO a VALUES (1);
$$;
CALL sync();

--
-- Refusals
--
CREATE FUNCTION many(e a) RETURNS SETOF int LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION pg_temp.fleeting(e a) RETURNS int LANGUAGE sql AS 'SELECT 1';
SELECT rest, outcome('CREATE CONTINUOUS TRIGGER ' || rest) FROM unnest(ARRAY[
  '', 'g', 'g ON', 'g ON a', 'g ON a FOR EACH ROW EXECUTE FUNCTION on_a',
  'g ON a FOR EACH EVENT EXECUTE FUNCTION on_a(1)',
  'g ON calls FOR EACH EVENT EXECUTE FUNCTION on_a',
  'g ON nothing FOR EACH EVENT EXECUTE FUNCTION on_a',
  'g ON a FOR EACH TRANSACTION EXECUTE FUNCTION on_a',
  'g ON a FOR EACH EVENT EXECUTE FUNCTION many',
  'g ON a FOR EACH EVENT EXECUTE FUNCTION pg_temp.fleeting',
  'lenient ON a FOR EACH EVENT EXECUTE FUNCTION on_a']) rest;
SELECT part, outcome(format('CREATE CONTINUOUS TRIGGER g ON a FOR EACH EVENT %s EXECUTE FUNCTION on_a',
                            part))
FROM unnest(ARRAY['WHEN (v)', 'WHEN (v > 0', 'WHEN ()', 'WHEN (w > 0)', 'WHEN (sum(v) > 0)',
  'WHEN (v IN (SELECT 1))', 'WHEN (tableoid > 0)', 'WHEN (v > 1 / 0)', 'WHEN (v > 0; SELECT 1)',
  'WITH (emit = final)', 'WITH (start = later)', 'WITH ()', 'WHEN (NULL)', 'WHEN (new IS NULL)']) part;
SELECT statement, outcome(statement) FROM unnest(ARRAY[
  'ALTER CONTINUOUS TRIGGER lenient ON a', 'ALTER CONTINUOUS TRIGGER g ON a PAUSE',
  'DROP CONTINUOUS TRIGGER lenient', 'DROP CONTINUOUS TRIGGER lenient ON orders',
  'CREATE OR REPLACE VIEW lenient AS SELECT', 'SELECT FROM head']) statement;
DO LANGUAGE cql $$ CREATE CONTINUOUS TRIGGER g ON a FOR EACH EVENT
  WHEN (v > 0 AND missing) EXECUTE FUNCTION on_a $$;

CALL drop_schema('triggers');
DROP ROLE regress_trigger_owner;
SELECT count(*) FROM stream.triggers;

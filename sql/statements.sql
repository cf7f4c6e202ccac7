-- The statements of a cql block, and the syntax that they must leave alone.
CREATE SCHEMA statements;
SET search_path = statements, public;

DO LANGUAGE cql $$
  CREATE TABLE notes (note text);;
  create Stream s (ts timestamptz, v int) with (EVENT_TIME = ts);
  INSERT INTO notes VALUES ('; [NOW] CREATE STREAM');
  INSERT INTO s VALUES (t(1), 1), (t(100), 2);
  CREATE FUNCTION twice(n int) RETURNS int IMMUTABLE BEGIN ATOMIC SELECT CASE WHEN true THEN 2 * n END; END;
  CREATE /* ; [ROWS 1] */ CONTINUOUS VIEW total AS -- ISTREAM(
    SELECT sum(twice(v)) FROM s [ /* ] */ ROWS 5 ]
$$;
CALL sync();
SELECT * FROM notes, total;

-- IF [NOT] EXISTS, dependencies and CASCADE
CALL cql('CREATE STREAM IF NOT EXISTS s (other int)');
CALL cql('CREATE CONTINUOUS VIEW IF NOT EXISTS total AS SELECT v FROM s');
CALL cql('DROP STREAM IF EXISTS absent; DROP CONTINUOUS VIEW IF EXISTS absent, nowhere.absent');
CREATE VIEW above AS TABLE total;
SELECT outcome(q) FROM unnest(ARRAY[
  'CREATE STREAM s (v int)', 'CREATE CONTINUOUS VIEW total AS SELECT v FROM s',
  'DROP STREAM absent', 'DROP STREAM total', 'DROP STREAM notes', 'DROP CONTINUOUS VIEW s',
  'DROP TABLE total', 'DROP STREAM s', 'DROP CONTINUOUS VIEW total', 'DROP FUNCTION twice',
  'DROP CONTINUOUS VIEW total CASCADE', 'DROP STREAM s CASCADE']) q;
SELECT * FROM above;
DROP FUNCTION twice CASCADE;
SELECT relname FROM pg_class WHERE relnamespace = 'statements'::regnamespace ORDER BY 1;

-- A block is part of the caller's transaction.
BEGIN;
CALL cql('CREATE STREAM undone (v int); CREATE CONTINUOUS VIEW undone_view AS SELECT v FROM undone');
INSERT INTO undone VALUES (1);
ROLLBACK;
DO LANGUAGE cql $$ CREATE STREAM undone (v int); SELECT 1 / 0 $$;
SELECT to_regclass('undone'), to_regclass('undone_view'), array(SELECT name FROM stream.streams);

-- No keyword is reserved.
DO LANGUAGE cql $$
  CREATE STREAM words (timestamp timestamptz, range int, now int, istream int, rows int, a int[])
    WITH (event_time = timestamp);
  CREATE CONTINUOUS VIEW plain AS
    SELECT istream, a[range] AS x, a[now] AS y, a[rows:rows] AS z, w.a[range + 1] AS n
    FROM words w [PARTITION BY range, now ROWS 1] WHERE a[now] > 0 AND range IS DISTINCT FROM a[rows];
  CREATE CONTINUOUS VIEW wrapped AS SELECT ISTREAM(istream, ARRAY[now], ARRAY[rows] AS r) FROM words [NOW];
  CREATE STREAM "Flüsse ""[1]""" ("Zeit ⏱" timestamptz, "größe" int) WITH (event_time = "Zeit ⏱");
  CREATE CONTINUOUS VIEW statements."合計 view" AS
    SELECT 'é' AS "ü", sum("größe") FROM statements."Flüsse ""[1]""" [PARTITION BY "größe" ROWS 1] AS "ñ";
$$;
INSERT INTO words VALUES (t(1), 1, 2, 7, 3, '{10,20,30}');
INSERT INTO "Flüsse ""[1]""" VALUES (t(1), 4), (t(2), 4), (t(3), 5);
CALL sync();
TABLE plain;
SELECT istream, "array", r FROM wrapped;
TABLE "合計 view";

-- Aliases, wrapped queries, repeated names and whole rows
DO LANGUAGE cql $$
  CREATE CONTINUOUS VIEW alias1 AS SELECT x.v FROM s x [ROWS 1];
  CREATE CONTINUOUS VIEW alias2 AS SELECT x.v FROM s [ROWS 1] x;
  CREATE CONTINUOUS VIEW alias3 AS SELECT x.b FROM s AS x (a, b) [ROWS 1];
  CREATE CONTINUOUS VIEW alias4 AS SELECT b FROM s [ROWS 1] AS x (a, b);
  CREATE CONTINUOUS VIEW alias5 AS SELECT statements.s.v FROM statements.s[ROWS 1];
  CREATE CONTINUOUS VIEW whole_query AS ISTREAM(SELECT v FROM s [ROWS 1] WHERE v > 1);
  CREATE CONTINUOUS VIEW repeated AS SELECT sum(v), sum(v + 1), sum(v + 2), 1, 2 FROM s;
  CREATE CONTINUOUS VIEW whole_row AS SELECT to_jsonb(s) - 'ts' AS j FROM s [ROWS 1];
  CREATE CONTINUOUS VIEW events AS SELECT s::s AS event FROM s [ROWS 2];
  CREATE CONTINUOUS VIEW star AS SELECT * FROM s [TUMBLE 1 MINUTE];
  CREATE CONTINUOUS VIEW ordered AS SELECT v FROM s [ROWS 2] ORDER BY ts DESC;
$$;
CALL sync();
SELECT * FROM alias1, alias2, alias3, alias4, alias5;
SELECT v, stream_seq FROM whole_query;
TABLE repeated;
TABLE whole_row;
SELECT (event).v FROM events ORDER BY 1;
SELECT * FROM star ORDER BY v;
SELECT * FROM ordered ORDER BY v;

-- Every spelling of a duration
CREATE FUNCTION width() RETURNS interval LANGUAGE plpgsql AS $$
BEGIN RETURN (SELECT DISTINCT window_end - window_start FROM widths); END $$;
DO $$
DECLARE
  duration text;
BEGIN
  FOREACH duration IN ARRAY ARRAY['1 MICROSECOND', '2 microseconds', '1 MILLISECOND', '5 MILLISECONDS',
    '1 SECOND', '1.5 SECONDS', '1 MINUTE', '5 Minutes', '1 HOUR', '2 HOURS', '1 DAY', '2 DAYS', '1 WEEK',
    '2 WEEKS', '''90 s''', 'INTERVAL ''90 s''', 'INTERVAL ''5'' MINUTE', '''PT1H30M''']
  LOOP
    CALL cql(format('CREATE CONTINUOUS VIEW widths AS SELECT * FROM s [TUMBLE %s]', duration));
    COMMIT;
    CALL sync();
    RAISE NOTICE '% is %', duration, width();
    CALL cql('DROP CONTINUOUS VIEW widths');
    COMMIT;
  END LOOP;
END $$;

CALL drop_schema('statements');
SELECT (SELECT count(*) FROM stream.streams) AS streams, (SELECT count(*) FROM stream.views) AS views;

-- The five outputs, and what users may do with a view's table.
CREATE SCHEMA outputs;
SET search_path = outputs, public;

DO LANGUAGE cql $$
  CREATE STREAM s (ts timestamptz, k text, v int) WITH (event_time = ts);
  CREATE CONTINUOUS VIEW r AS SELECT k FROM s [ROWS 2];
  CREATE CONTINUOUS VIEW i AS SELECT ISTREAM(k) FROM s [ROWS 2];
  CREATE CONTINUOUS VIEW d AS SELECT DSTREAM(k) FROM s [ROWS 2];
  CREATE CONTINUOUS VIEW rs AS SELECT RSTREAM(k) FROM s [ROWS 2];
  CREATE CONTINUOUS VIEW c AS SELECT CHANGES(k) FROM s [ROWS 2];
  CREATE CONTINUOUS VIEW counted AS SELECT count(*) FROM s [RANGE 2 SECONDS];
  CREATE CONTINUOUS VIEW counts AS SELECT ISTREAM(count(*)) FROM s [RANGE 2 SECONDS];
  CREATE CONTINUOUS VIEW slides AS SELECT RSTREAM(count(*)) FROM s [RANGE 10 SECONDS SLIDE 5 SECONDS];
  CREATE CONTINUOUS VIEW sums AS SELECT k, sum(v) FROM s [ROWS 3] GROUP BY k;
$$;
CALL sync();
SELECT (TABLE counted), (SELECT count(*) FROM counts) AS appended;

-- Differences are of bags: at time 3 one a replaces another.
INSERT INTO s VALUES (t(1), 'a', 1), (t(2), 'a', 2), (t(3), 'a', 3);
CALL sync();
CALL reload_views();
INSERT INTO s VALUES (t(4), 'b', 4);
SELECT stream.advance('s', t(30)) \gset
CALL sync();
SELECT * FROM r ORDER BY k;
SELECT stream_seq, sec(stream_time), k FROM i ORDER BY 1;
SELECT stream_seq, sec(stream_time), k FROM d ORDER BY 1;
SELECT sec(stream_time), array_agg(k ORDER BY k), max(stream_seq) FROM rs GROUP BY 1 ORDER BY 1;
SELECT stream_seq, sec(stream_time), stream_diff, k FROM c ORDER BY 1;
SELECT stream_seq, sec(stream_time), count FROM counts ORDER BY 1;
SELECT stream_seq, sec(stream_time), count FROM slides ORDER BY 1;
SELECT attname, atttypid::regtype FROM pg_attribute WHERE attrelid = 'c'::regclass AND attnum > 0 ORDER BY attnum;
SELECT pg_get_indexdef(indexrelid, 1, true) FROM pg_index WHERE indrelid = 'c'::regclass;

-- Only the engine writes.
SELECT outcome(q) FROM string_to_table($$INSERT INTO r VALUES ('x')
UPDATE r SET k = 'x'
DELETE FROM i
TRUNCATE r
MERGE INTO r USING (SELECT) x ON true WHEN MATCHED THEN DELETE
SET LOCAL session_replication_role = replica; DELETE FROM r
ALTER TABLE r ADD x int
ALTER TABLE r DROP k
ALTER TABLE r ALTER k TYPE varchar
ALTER TABLE r SET UNLOGGED
CREATE CONTINUOUS VIEW x AS SELECT ISTREAM(k AS stream_seq) FROM s$$, E'\n') q;

-- Indexes and triggers
CREATE UNIQUE INDEX sums_key ON sums (k);
CREATE INDEX ON sums ((-sum)) WHERE sum > 5;
CREATE TABLE audit (entry text);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO outputs.audit VALUES (concat_ws(' ', TG_TABLE_NAME, TG_WHEN, TG_LEVEL, TG_OP, OLD, NEW));
  RETURN coalesce(NEW, OLD);
END $$;
CREATE FUNCTION audit_batch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO outputs.audit SELECT 'i STATEMENT ' || k FROM new_rows;
  RETURN NULL;
END $$;
CREATE TRIGGER after_row AFTER INSERT OR UPDATE OR DELETE ON sums FOR EACH ROW EXECUTE FUNCTION audit();
CREATE TRIGGER before_row BEFORE INSERT ON sums FOR EACH ROW EXECUTE FUNCTION audit();
CREATE TRIGGER batch AFTER INSERT ON i REFERENCING NEW TABLE AS new_rows EXECUTE FUNCTION audit_batch();
INSERT INTO s VALUES (t(31), 'c', 10);
CALL sync();
INSERT INTO s VALUES (t(32), 'c', 20);
CALL sync();
SELECT entry FROM audit ORDER BY entry COLLATE "C";
SET enable_seqscan = off;
SELECT * FROM sums WHERE k = 'c';
SELECT * FROM sums WHERE -sum = -30 AND sum > 5;
RESET enable_seqscan;

-- The table is rewritten, vacuumed, renamed and moved under the running view.
VACUUM FULL sums, r, i;
INSERT INTO s VALUES (t(33), 'a', 1);
CALL sync();
SELECT * FROM sums ORDER BY k;
CLUSTER sums USING sums_key;
INSERT INTO s VALUES (t(34), 'a', 2);
CALL sync();
SELECT * FROM sums ORDER BY k;
VACUUM sums;
ALTER TABLE sums RENAME sum TO total;
ALTER TABLE sums RENAME TO totals;
ALTER TABLE totals SET SCHEMA public;
INSERT INTO s VALUES (t(35), 'b', 5);
CALL sync();
SELECT * FROM totals ORDER BY k;
SELECT * FROM r ORDER BY k;
SELECT count(*) = max(stream_seq) AS gapless FROM i;

-- A user's constraint stops the view, which loses nothing.
ALTER TABLE totals ADD CONSTRAINT small CHECK (total < 100);
INSERT INTO s VALUES (t(36), 'b', 500);
CALL sync();
ALTER TABLE totals DROP CONSTRAINT small;
CALL cql('ALTER CONTINUOUS VIEW totals RESUME');
CALL sync();
SELECT * FROM totals ORDER BY k;
CALL cql('DROP CONTINUOUS VIEW totals');

-- RSTREAM finds its rows again after they have been stored: NaNs of any sign,
-- and arrays with or without a bitmap of NULLs.
DO LANGUAGE cql $$
  CREATE STREAM odd (f float8, i int);
  CREATE CONTINUOUS VIEW odd_rows AS
    SELECT RSTREAM(count(*), max(f) - min(f) AS nan, (array_agg(i ORDER BY i))[1:1] AS least) FROM odd;
  CREATE CONTINUOUS VIEW odd_windows AS
    SELECT RSTREAM(count(*), max(f) - min(f) AS nan, (array_agg(i ORDER BY i))[1:1] AS least)
    FROM odd [TUMBLE 100000 WEEKS] GROUP BY window_start;
$$;
INSERT INTO odd VALUES ('Infinity', 1), ('Infinity', NULL);
CALL sync();
CALL reload_views();
INSERT INTO odd VALUES ('Infinity', 2);
CALL sync();
SELECT count, nan, least FROM odd_rows ORDER BY stream_seq;
SELECT count, nan, least FROM odd_windows ORDER BY stream_seq;

CALL drop_schema('outputs');

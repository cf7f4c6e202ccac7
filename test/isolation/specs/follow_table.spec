# Creating a view waits for its table's writers, and has each row once.

setup
{
  CREATE TABLE t (v int) PARTITION BY LIST (v);
  CREATE TABLE rest PARTITION OF t DEFAULT;
  CREATE TABLE loose AS SELECT 1000 AS v;
  INSERT INTO t VALUES (1);
}
teardown { SET client_min_messages = warning; DROP TABLE IF EXISTS t, loose CASCADE; }

session writer
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step write { INSERT INTO rest VALUES (10); }
step write_loose { INSERT INTO loose VALUES (1000); }
step attach { ALTER TABLE t ATTACH PARTITION loose FOR VALUES IN (1000); }
step truncate { TRUNCATE t; }
step prepare { PREPARE TRANSACTION 'follow_table'; }
step commit_prepared { COMMIT PREPARED 'follow_table'; }
step commit { COMMIT; }

session owner
step create { DO LANGUAGE cql $$ CREATE CONTINUOUS VIEW total AS SELECT sum(v) FROM t $$; }
step add { INSERT INTO t VALUES (100); }
step attach_too { ALTER TABLE t ATTACH PARTITION loose FOR VALUES IN (1000); }
step sync { DO $$ BEGIN PERFORM stream.sync(); END $$; }
step look { SELECT sum AS view, (SELECT sum(v) FROM t) AS query FROM total; }

permutation begin write create commit sync look
permutation begin attach create commit sync look
permutation create begin write_loose attach_too commit sync look

# The writer's snapshot is older than the view, or than a row that it truncates.
permutation begin create write commit sync look
permutation create begin add truncate write commit sync look

permutation create sync begin write prepare add sync look commit_prepared sync look

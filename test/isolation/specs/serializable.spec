# Under SERIALIZABLE a stream conflicts where a table would, and nowhere else.
# Each schedule runs on tables, and then on streams of the same names.

setup
{
  CREATE SCHEMA tables;
  CREATE TABLE tables.s (v int);
  CREATE TABLE tables.other (v int);
  CREATE SCHEMA streams;
  DO LANGUAGE cql $$ CREATE STREAM streams.s (v int); CREATE STREAM streams.other (v int) $$;
}
teardown { SET client_min_messages = warning; DROP SCHEMA tables, streams CASCADE; }

session a
step a_tables { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL search_path = tables; SELECT 1; }
step a_streams { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL search_path = streams; SELECT 1; }
step a_count { SELECT count(*) FROM s; }
step a_insert { INSERT INTO s VALUES (1); }
step a_other { INSERT INTO other VALUES (1); }
step a_commit { COMMIT; }

session b
step b_tables { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL search_path = tables; SELECT 1; }
step b_streams { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL search_path = streams; SELECT 1; }
step b_count { SELECT count(*) FROM s; }
step b_insert { INSERT INTO s VALUES (2); }
step b_other { INSERT INTO other VALUES (2); }
step b_commit { COMMIT; }

# The cut notes a as in progress, and puts its chunks on another page of the index than b's.
session worker
step cut { DO $$ BEGIN FOR i IN 1..1000 LOOP INSERT INTO streams.other VALUES (0); END LOOP; END $$; }
step sync { DO $$ BEGIN PERFORM stream.sync(); END $$; }

# Each inserts and counts: one fails.
permutation a_tables a_insert a_count cut sync b_tables b_insert b_count a_commit b_commit
permutation a_streams a_insert a_count cut sync b_streams b_insert b_count a_commit b_commit

# Each reads one and inserts into another: both commit.
permutation a_tables b_tables a_count b_count a_other b_other a_count b_count a_commit b_commit
permutation a_streams b_streams a_count b_count a_other b_other a_count b_count a_commit b_commit

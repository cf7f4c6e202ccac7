# Reads under one name take turns, and a late committer is not skipped.

setup { DO LANGUAGE cql $$ CREATE STREAM s (v int); INSERT INTO s VALUES (1), (2), (3); $$; }
setup { DO $$ BEGIN PERFORM stream.sync(); END $$; }
teardown { DO LANGUAGE cql $$ DROP STREAM s $$; }

session a
step a_read { BEGIN; SELECT v FROM stream.read(NULL::s, 'c', 2); }
step a_send { BEGIN; INSERT INTO s VALUES (4); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM s; }
step b_read { SELECT v FROM stream.read(NULL::s, 'c'); }
step b_other { SELECT v FROM stream.read(NULL::s, 'other'); }
step b_send { INSERT INTO s VALUES (5); }
step b_sync { DO $$ BEGIN PERFORM stream.sync(); END $$; }
step b_rollback { ROLLBACK; }

permutation a_read b_other b_read a_commit
permutation a_read b_read a_rollback
permutation b_snapshot a_read b_read a_commit b_rollback
permutation a_send b_send b_sync b_read a_commit b_sync b_read

# Dropping a stream waits for its writers. Dropping a view does not.

setup
{
  DO LANGUAGE cql $$
    CREATE STREAM s (v int);
    CREATE CONTINUOUS VIEW total AS SELECT sum(v) FROM s;
    CREATE CONTINUOUS VIEW other AS SELECT sum(v) FROM s [ROWS 5];
  $$;
}
setup { DO $$ BEGIN PERFORM stream.sync(); END $$; }
teardown { SET client_min_messages = warning; DO LANGUAGE cql $$ DROP STREAM IF EXISTS s CASCADE $$; }

session writer
step begin { BEGIN; }
step send { INSERT INTO s VALUES (1); }
step commit { COMMIT; }
step sync { DO $$ BEGIN PERFORM stream.sync(); END $$; }
step look { TABLE other; }
step remains { SELECT array(SELECT name FROM stream.streams) AS streams, array(SELECT name FROM stream.views) AS views; }

session dropper
setup { SET client_min_messages = warning; }
step drop_begin { BEGIN; }
step drop_view { DO LANGUAGE cql $$ DROP CONTINUOUS VIEW total $$; }
step drop_stream { DO LANGUAGE cql $$ DROP STREAM s CASCADE $$; }
step drop_commit { COMMIT; }
step drop_rollback { ROLLBACK; }

permutation begin send drop_view commit sync look remains
permutation begin send drop_stream commit sync remains
permutation drop_begin drop_stream send drop_commit sync remains
permutation drop_begin drop_stream send drop_rollback sync look

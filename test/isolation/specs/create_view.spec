# A view created beside running writers has no gap and no double count.

setup { DO LANGUAGE cql $$ CREATE STREAM s (v int); INSERT INTO s VALUES (1) $$; }
teardown { DO LANGUAGE cql $$ DROP CONTINUOUS VIEW everything, from_now; DROP STREAM s $$; }

session writer
step send { BEGIN; INSERT INTO s VALUES (10); }
step send_commit { COMMIT; }
step send_more { INSERT INTO s VALUES (100); }

session creator
step create
{
  BEGIN;
  DO LANGUAGE cql $$
    CREATE CONTINUOUS VIEW everything AS SELECT sum(v) FROM s;
    CREATE CONTINUOUS VIEW from_now WITH (start = 'now') AS SELECT sum(v) FROM s;
  $$;
}
step create_commit { COMMIT; }
step sync { DO $$ BEGIN PERFORM stream.sync(); END $$; }
step look { SELECT e.sum AS everything, n.sum AS from_now FROM everything e, from_now n; }

permutation send create create_commit sync look send_commit send_more sync look
permutation send create create_commit send_commit send_more sync look
permutation create send send_commit create_commit send_more sync look

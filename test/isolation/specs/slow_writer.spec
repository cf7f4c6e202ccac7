# An open or prepared transaction delays only its own events, and they are not skipped.

setup
{
  DO LANGUAGE cql $$
    CREATE STREAM s (v int);
    CREATE CONTINUOUS VIEW total AS SELECT count(*), sum(v) FROM s;
  $$;
}
teardown { DO LANGUAGE cql $$ DROP CONTINUOUS VIEW total; DROP STREAM s $$; }

session slow
step slow_send { BEGIN; INSERT INTO s VALUES (1); }
step slow_commit { COMMIT; }
step slow_rollback { ROLLBACK; }
step slow_prepare { PREPARE TRANSACTION 'slow'; }

session fast
step fast_send { INSERT INTO s VALUES (10); }
step commit_prepared { COMMIT PREPARED 'slow'; }
step rollback_prepared { ROLLBACK PREPARED 'slow'; }
step sync { DO $$ BEGIN PERFORM stream.sync(); END $$; }
step look { TABLE total; }

permutation slow_send fast_send sync look slow_commit sync look
permutation slow_send fast_send sync slow_rollback sync look
permutation slow_send slow_prepare fast_send sync look commit_prepared sync look
permutation slow_send slow_prepare fast_send sync rollback_prepared sync look

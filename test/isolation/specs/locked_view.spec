# A lock on one view's table holds up that view alone, and it then catches up.

setup
{
  DO LANGUAGE cql $$
    CREATE STREAM s (v int);
    CREATE CONTINUOUS VIEW held AS SELECT sum(v) FROM s;
    CREATE CONTINUOUS VIEW free AS SELECT sum(v) FROM s;
    INSERT INTO s VALUES (1);
  $$;
  -- sync() would wait for the view that is held up.
  CREATE PROCEDURE await_free(expected int) LANGUAGE plpgsql AS $$
  BEGIN
    FOR attempt IN 1..3000 LOOP
      EXIT WHEN (TABLE free) = expected
        AND (SELECT status <> 'running' FROM stream.views WHERE name = 'held'::regclass);
      PERFORM pg_sleep(0.01);
    END LOOP;
  END $$;
}
setup { DO $$ BEGIN PERFORM stream.sync(); END $$; }
teardown { DO LANGUAGE cql $$ DROP CONTINUOUS VIEW held, free; DROP STREAM s; DROP PROCEDURE await_free $$; }

session locker
step lock_table { BEGIN; LOCK held IN SHARE MODE; }
step lock_row { BEGIN; SELECT * FROM held FOR UPDATE; }
step unlock { COMMIT; }

session writer
step send { INSERT INTO s VALUES (10); }
step await { CALL await_free(11); }
step sync { DO $$ BEGIN PERFORM stream.sync(); END $$; }
step look
{
  SELECT (TABLE held) AS held, (TABLE free) AS free, status, waiting_for IS NOT NULL AS waiting
  FROM stream.views WHERE name = 'held'::regclass;
}

permutation lock_table send await look send unlock sync look
permutation lock_row send await look send unlock sync look

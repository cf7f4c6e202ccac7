# Producers never wait for each other, in whatever order they write to streams.

setup
{
  DO LANGUAGE cql $$
    CREATE STREAM x (k int);
    CREATE STREAM y (k int);
    CREATE CONTINUOUS VIEW x_all AS SELECT k, count(*) FROM x GROUP BY k;
    CREATE CONTINUOUS VIEW x_recent AS SELECT count(*) FROM x [ROWS 10];
    CREATE CONTINUOUS VIEW y_all AS SELECT k, count(*) FROM y GROUP BY k;
  $$;
}
teardown { DO LANGUAGE cql $$ DROP CONTINUOUS VIEW x_all, x_recent, y_all; DROP STREAM x, y $$; }

session a
step a_begin { BEGIN; }
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_x { INSERT INTO x VALUES (1); }
step a_y { INSERT INTO y VALUES (1); }
step a_commit { COMMIT; }

session b
step b_begin { BEGIN; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_y { INSERT INTO y VALUES (1); }
step b_x { INSERT INTO x VALUES (1); }
step b_commit { COMMIT; }
step sync { DO $$ BEGIN PERFORM stream.sync(); END $$; }
step look { SELECT * FROM x_all, x_recent, y_all; }

permutation a_begin b_begin a_x b_y a_y b_x a_commit b_commit sync look
permutation a_serializable b_serializable a_x b_y a_y b_x b_commit a_commit sync look

# Transactions are ordered by their commits, not by their first writes.

setup
{
  CREATE TABLE account AS SELECT 0 AS balance;
  DO LANGUAGE cql $$
    CREATE STREAM s (v text);
    CREATE CONTINUOUS VIEW seen AS SELECT ISTREAM(v) FROM s;
    CREATE CONTINUOUS VIEW latest AS SELECT v FROM s [ROWS 1];
  $$;
}
setup { DO $$ BEGIN PERFORM stream.sync(); END $$; }
teardown { DO LANGUAGE cql $$ DROP CONTINUOUS VIEW seen, latest; DROP STREAM s; DROP TABLE account $$; }

session a
step a_send { BEGIN; INSERT INTO s VALUES ('a'); }
step a_lock { UPDATE account SET balance = balance + 1; }
step a_commit { COMMIT; }

session b
step b_send { BEGIN; INSERT INTO s VALUES ('b'); }
step b_lock { UPDATE account SET balance = balance + 1; }
step b_commit { COMMIT; }

session reader
step sync { DO $$ BEGIN PERFORM stream.sync(); END $$; }
step look { SELECT array(SELECT v FROM seen ORDER BY stream_seq), v AS latest FROM latest; }

permutation a_send b_send a_commit b_commit sync look
permutation a_send b_send b_commit a_commit sync look
permutation a_send b_send b_lock a_lock b_commit a_commit sync look

# One snapshot shows a stream, its windows and all its views at one point.

setup
{
  DO LANGUAGE cql $$
    CREATE STREAM s (ts timestamptz, v int) WITH (event_time = ts);
    CREATE CONTINUOUS VIEW total AS SELECT sum(v) FROM s;
    CREATE CONTINUOUS VIEW last_two AS SELECT sum(v) FROM s [ROWS 2];
    CREATE CONTINUOUS VIEW seen AS SELECT ISTREAM(v) FROM s;
    INSERT INTO s VALUES ('2024-01-01 00:00:01', 1), ('2024-01-01 00:00:02', 2);
  $$;
}
setup { DO $$ BEGIN PERFORM stream.sync(); END $$; }
teardown { DO LANGUAGE cql $$ DROP CONTINUOUS VIEW total, last_two, seen; DROP STREAM s $$; }

session reader
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step look
{
  SELECT (SELECT sum(v) FROM s) AS stream, (TABLE total) AS total, (SELECT sum(v) FROM seen) AS seen,
         (TABLE last_two) AS last_two,
         (SELECT sum(v) FROM stream.window(NULL::s, 2)) AS by_rows,
         (SELECT sum(v) FROM stream.window(NULL::s, interval '2 s')) AS by_range;
}
step finish { COMMIT; }

session writer
step send { INSERT INTO s VALUES ('2024-01-01 00:00:03', 10), ('2024-01-01 00:00:04', 20); }
step sync { DO $$ BEGIN PERFORM stream.sync(); END $$; }

permutation repeatable look send sync look finish look
permutation committed look send sync look finish

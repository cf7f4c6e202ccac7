"""A lookup in a table without an index reads it a few times in a step, not once for each batch."""

import pytest

from support import cql, rows, status_of, sync, value
from support.processes import WORKER, pids

EVENTS = 40_000
ROWS = 20_000


def scans_of(db, table):
    """A worker reports its statistics when it exits."""
    for pid in pids(db, WORKER, db.info.dbname):
        db.execute("SELECT pg_terminate_backend(%s, 60000)", [pid])
    db.execute("SELECT pg_stat_force_next_flush()")
    return value(db, "SELECT max(seq_scan) FROM pg_stat_all_tables WHERE relname LIKE %s",
                 [table + "%"])


def assert_same(db, view, query):
    assert status_of(db, view) == ("running", None)
    assert rows(db, f"""WITH expected AS MATERIALIZED ({query})
                        (TABLE {view} EXCEPT ALL TABLE expected) UNION ALL
                        (TABLE expected EXCEPT ALL TABLE {view}) LIMIT 5""") == []


@pytest.fixture
def tables(db):
    """Most keys are in t twice, some never, and each side has NULLs."""
    db.execute(f"""
        CREATE TABLE t (gone int, k bigint, name varchar, v int);
        ALTER TABLE t DROP gone;
        INSERT INTO t SELECT nullif(n / 2, 7), 'N' || n / 2, n FROM generate_series(1, {ROWS}) n;
        CREATE TABLE sent AS
            SELECT n, nullif(n * 7 % {ROWS * 2 // 3}, 9) AS k, 'n' || n % {ROWS} AS name
            FROM generate_series(1, {EVENTS}) n""")
    cql(db, "CREATE STREAM s (n int, k int, name text)")
    return db


def run(db, query):
    cql(db, f"CREATE CONTINUOUS VIEW v AS {query}")
    db.execute("INSERT INTO s TABLE sent")
    sync(db)


JOIN = "SELECT n, v FROM s JOIN t USING (k)"


@pytest.mark.parametrize("setup, query, plain", [
    ("", JOIN, None),
    ("ANALYZE t", JOIN, None),
    ("ANALYZE t; CREATE INDEX ON t (v)", JOIN + " WHERE v % 3 > 0", None),
    ("", "SELECT n, t::text, t.ctid::text AS at FROM s LEFT JOIN t ON t.k = s.k AND v > n", None),
    ("", "SELECT n, v FROM s JOIN t ON lower(t.name) = s.name AND t.k = n % 20000", None),
    ("ANALYZE t", "SELECT n FROM s WHERE k IN (SELECT k FROM t)", None),
    ("ANALYZE t", "SELECT n FROM s WHERE NOT EXISTS (SELECT FROM t WHERE t.k = s.k)", None),
    ("", "SELECT n, (SELECT v FROM t WHERE v = 5) FROM s", None),
    ("", "SELECT n, (SELECT max(v) FROM t WHERE t.k = s.k) FROM s",
     "SELECT n, max(v) FROM s LEFT JOIN t USING (k) GROUP BY n"),
    ("", "SELECT n, v FROM s, LATERAL (SELECT v FROM t WHERE t.k = s.k ORDER BY v LIMIT 1) l",
     "SELECT n, min(v) FROM s JOIN t USING (k) GROUP BY n"),
    ("""ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old) PARTITION BY HASH (v);
        CREATE TABLE t_0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE t_1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO t TABLE old; ANALYZE t""", JOIN, None)])
def test_shapes(tables, setup, query, plain):
    db = tables
    if setup:
        db.execute(setup)
    before = scans_of(db, "t")
    run(db, query)
    assert scans_of(db, "t") - before <= 8
    assert_same(db, "v", (plain or query).replace("FROM s", "FROM sent s"))


def test_an_index_larger_than_work_mem_goes_to_a_file(tables, shared_cluster):
    db = tables
    db.execute(f"""ALTER DATABASE {db.info.dbname} SET work_mem = '64kB';
                   ALTER DATABASE {db.info.dbname} SET log_temp_files = 0""")
    before = scans_of(db, "t")
    run(db, JOIN)
    assert list((shared_cluster.data / "base").glob("pgsql_tmp/*")) == []
    assert f"size {8 * (ROWS - 2)}\n" in shared_cluster.read_log()
    assert scans_of(db, "t") - before <= 8
    assert_same(db, "v", JOIN.replace("FROM s", "FROM sent"))


def test_instants_share_an_index_and_keep_their_order(tables):
    db = tables
    cql(db, """CREATE STREAM timed (ts timestamptz, n int, k int) WITH (event_time = ts);
               CREATE CONTINUOUS VIEW v AS
                   SELECT ISTREAM(n, v) FROM timed [NOW] JOIN t USING (k)""")
    db.execute("INSERT INTO timed SELECT to_timestamp(n), n, k FROM sent WHERE n <= 500")
    db.execute("SELECT stream.advance('timed', to_timestamp(1000))")
    sync(db)
    assert scans_of(db, "t") <= 12
    assert rows(db, "SELECT n, v FROM v ORDER BY stream_seq") == rows(
        db, "SELECT n, v FROM sent JOIN t USING (k) WHERE n <= 500 ORDER BY 1, 2")


@pytest.mark.parametrize("query", [
    "SELECT n, (SELECT max(v) FROM t WHERE t.k = s.k AND name = 'N14') FROM s",
    JOIN + " WHERE t.name = 'N14'"])
def test_a_table_with_its_own_index_is_not_scanned(tables, query):
    db = tables
    db.execute("""INSERT INTO t SELECT -n, '', 0 FROM generate_series(1, 100000) n;
                  CREATE INDEX ON t (k); ANALYZE t""")
    before = scans_of(db, "t")
    run(db, query)
    assert scans_of(db, "t") == before


def test_only_the_events_at_fault_are_rejected(tables):
    db = tables
    run(db, "SELECT n, 100 / (v - 28) FROM s JOIN t USING (k)")
    assert scans_of(db, "t") <= 8
    assert rows(db, "SELECT (event->>'n')::int FROM stream.rejects ORDER BY 1") == rows(
        db, "SELECT n FROM sent WHERE k = 14 ORDER BY 1")
    assert_same(db, "v", "SELECT n, 100 / (v - 28) FROM sent JOIN t USING (k) WHERE k <> 14")


def test_a_row_that_cannot_be_indexed_fails_no_event(tables):
    db = tables
    db.execute("DELETE FROM sent WHERE n > 20; INSERT INTO t VALUES (-1, 'bad', 0)")
    query = "SELECT n, (SELECT max(v) FROM t WHERE t.k = s.k AND substr(name, 2)::int = s.k) FROM s"
    run(db, query)
    assert rows(db, "TABLE stream.rejects") == []
    assert_same(db, "v", query.replace("FROM s", "FROM sent s"))


def test_row_security_applies(tables, new_role):
    db = tables
    role = new_role("looker")
    db.execute(f"""GRANT ALL ON s, t, sent TO {role}; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
                   CREATE POLICY even ON t USING (v % 2 = 0); SET ROLE {role}""")
    run(db, JOIN)
    assert_same(db, "v", JOIN.replace("FROM s", "FROM sent"))
    db.execute("RESET ROLE")
    # The search for the events whose key has no row builds an index of its own.
    assert scans_of(db, "t") <= 16


def test_later_slices_see_what_the_step_has_written(tables):
    """The view has a reader, so its trigger runs after each slice of the step."""
    db = tables
    cql(db, f"""CREATE CONTINUOUS VIEW v AS {JOIN};
                CREATE CONTINUOUS VIEW total AS SELECT count(*) FROM v""")
    sync(db)
    cql(db, "ALTER CONTINUOUS VIEW v PAUSE")
    db.execute("""CREATE FUNCTION add_row() RETURNS trigger LANGUAGE plpgsql AS
                      $$ BEGIN INSERT INTO public.t VALUES (-1, '', -1); RETURN NULL; END $$;
                  CREATE TRIGGER add_row AFTER INSERT ON v FOR EACH ROW
                      WHEN (new.n = 2 AND new.v = 28) EXECUTE FUNCTION add_row()""")
    db.execute("INSERT INTO s TABLE sent")
    db.execute("INSERT INTO s SELECT -n, -1 FROM generate_series(1, 2000) n")
    cql(db, "ALTER CONTINUOUS VIEW v RESUME")
    sync(db)
    assert value(db, "SELECT count(*) FROM v WHERE n < 0") == 2000

"""Workers delete in bounded transactions, and do not visit again the rows that they deleted."""

from contextlib import contextmanager

import pytest

from support import connect, cql, create_database, rows, sync, value, wait_until
from support.processes import WORKER, pids, restart

CHUNKS = 7000
BUDGET = 2048


@contextmanager
def old_snapshot(cluster, db):
    with connect(cluster, db.info.dbname) as holder:
        holder.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        yield holder


def entries_read(db, table):
    """From the table's indexes, so far.  A worker reports its statistics when it exits."""
    for pid in pids(db, WORKER, db.info.dbname):
        db.execute("SELECT pg_terminate_backend(%s, 60000)", [pid])
    return value(db, "SELECT sum(idx_tup_read) FROM pg_stat_all_indexes WHERE relid = %s::regclass",
                 [table])


def count(db, table):
    return value(db, f"SELECT count(*) FROM stream_catalog.{table}")


def most_deleted_at_once(holder, table):
    return value(holder, f"""SELECT count(*) FROM stream_catalog.{table} WHERE xmax::text <> '0'
                             GROUP BY xmax::text ORDER BY 1 DESC LIMIT 1""")


def fill(db):
    """One transaction with a chunk for each event"""
    db.execute("INSERT INTO s SELECT repeat('x', 4200) FROM generate_series(1, %s::int)", [CHUNKS])
    sync(db)
    assert count(db, "log") >= CHUNKS


@pytest.mark.parametrize("query", [
    "SELECT ISTREAM(n) FROM s [NOW]",
    "SELECT window_end, n, count(*) FROM s [TUMBLE 1 SECOND] GROUP BY 1, 2",
    "SELECT window_start, count(*) FROM s [HOP 2 SECONDS EVERY 1 SECOND] GROUP BY 1, n"])
def test_expiry_passes_each_dead_row_once(db, shared_cluster, query):
    cql(db, f"""CREATE STREAM s (ts timestamptz, n int) WITH (event_time = ts);
                CREATE CONTINUOUS VIEW v WITH (retention = '2 s', grace = '0') AS {query}""")
    steps, per_second = 60, 50
    with old_snapshot(shared_cluster, db):
        for second in range(steps):
            db.execute("INSERT INTO s SELECT to_timestamp(%s), generate_series(1, %s::int)",
                       [second, per_second])
            sync(db)
        assert 0 < value(db, "SELECT count(*) FROM v") <= 5 * per_second
        assert entries_read(db, "v") < 2 * steps * per_second


def test_a_straggler_before_the_oldest_window_expires_too(db):
    cql(db, """CREATE STREAM s (ts timestamptz) WITH (event_time = ts);
               CREATE CONTINUOUS VIEW v WITH (retention = '10 s', grace = '10 s') AS
                   SELECT window_end, count(*) FROM s [TUMBLE 1 SECOND] GROUP BY 1""")
    for second, left in (0, [1]), (20, [21]), (15, [16, 21]), (27, [21, 28]):
        db.execute("INSERT INTO s VALUES (to_timestamp(%s))", [second])
        sync(db)
        assert value(db, "SELECT array_agg(extract(epoch FROM window_end) ORDER BY window_end)"
                         " FROM v") == left


def test_retention_passes_each_dead_cut_and_reject_once(db, shared_cluster):
    cql(db, """CREATE STREAM s (n int) WITH (retention = '0');
               CREATE CONTINUOUS VIEW v AS SELECT sum(1 / n) FROM s""")
    cuts, rejects, trims = 500, 3000, 40
    with old_snapshot(shared_cluster, db):
        db.execute("INSERT INTO s SELECT 0 FROM generate_series(1, %s::int)", [rejects])
        for _ in range(cuts):
            db.execute("INSERT INTO s VALUES (1)")
            sync(db)
        for number in range(trims):
            # A change to the definitions makes retention due at once.
            cql(db, f"CREATE STREAM other_{number} (n int)")
            sync(db)
        wait_until(lambda: count(db, "reject") == 0)
        assert entries_read(db, "stream_catalog.reject") < 5 * rejects
        assert entries_read(db, "stream_catalog.cut") < 30 * cuts


@pytest.mark.parametrize("command", ["DROP STREAM s", "ALTER STREAM s SET (retention = '0')"])
def test_a_large_transaction_is_deleted_in_parts(db, shared_cluster, command):
    cql(db, "CREATE STREAM s (filler text)")
    fill(db)
    with old_snapshot(shared_cluster, db) as holder:
        cql(db, command)
        wait_until(lambda: count(db, "log") == 0)
        assert most_deleted_at_once(holder, "log") <= BUDGET + 10
        # The cut, the deletion, and a worker that starts again midway. Each part anew gives 3.75.
        assert entries_read(db, "stream_catalog.log") < 3 * CHUNKS
    assert count(db, "cut") == (0 if command.startswith("DROP") else 1)


def test_a_dropped_view_is_deleted_in_parts(db, shared_cluster):
    cql(db, "CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT sum(1 / n) FROM s")
    db.execute("INSERT INTO s SELECT 0 FROM generate_series(1, 5000)")
    sync(db)
    # Rows that differ in each column of the key
    db.execute("""INSERT INTO stream_catalog.chunk
                  SELECT view, 1000000 + n / 3000, n % 3000, ''
                  FROM stream_catalog.progress, generate_series(0, 19999) n""")
    with old_snapshot(shared_cluster, db) as holder:
        cql(db, "DROP CONTINUOUS VIEW v")
        wait_until(lambda: count(db, "chunk") + count(db, "reject") + count(db, "signature") == 0)
        for number in range(10):
            cql(db, f"CREATE STREAM other_{number} (n int)")
            sync(db)
        for table in "chunk", "reject":
            assert most_deleted_at_once(holder, table) <= BUDGET
        assert entries_read(db, "stream_catalog.chunk") < 2.5 * 20_000


@pytest.mark.parametrize("command", ["DROP STREAM s", "ALTER STREAM s SET (retention = '0')"])
def test_deleting_goes_on_after_a_crash(new_cluster, command):
    cluster = new_cluster({"fsync": "off"})
    db = create_database(cluster, "interrupted")
    cql(db, "CREATE STREAM s (filler text)")
    fill(db)
    blocker = connect(cluster, "interrupted")
    blocker.execute("BEGIN; SELECT FROM stream_catalog.log WHERE chunk = 5000 FOR SHARE")
    cql(db, command)
    wait_until(lambda: value(db, "SELECT count(*) FROM pg_locks WHERE NOT granted"))
    assert 0 < count(db, "log") < CHUNKS
    if command.startswith("DROP"):
        # No worker is kept from making a cut.
        assert rows(db, """SELECT pid FROM pg_locks
                           WHERE classid = 'pg_extension'::regclass AND objsubid = 1""") == []
    else:
        assert value(db, "SELECT count(*) FROM s") == 0
    with restart(cluster, db, "immediate") as db:
        wait_until(lambda: count(db, "log") == 0)
    blocker.close()

"""Two-phase commit, unusual snapshots, and readers that wait behind ALTER STREAM."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

from support import connect, cql, create_database, rows, sync, value, wait_until
from support.processes import file_transactions, restart, view_status

SCHEMA = """
    CREATE STREAM s (v int);
    CREATE TABLE t (v int);
    CREATE CONTINUOUS VIEW of_s AS SELECT count(*), sum(v) FROM s;
    CREATE CONTINUOUS VIEW last3 AS SELECT count(*), sum(v) FROM s [ROWS 3];
    CREATE CONTINUOUS VIEW of_t AS SELECT count(*), sum(v) FROM t"""
VIEWS = "of_s", "last3", "of_t"


def create(db):
    cql(db, SCHEMA)
    sync(db)
    return db


def events(db):
    return [v for v, in rows(db, "TABLE s")]


def assert_each_once(db, sent):
    sync(db)
    assert events(db) == sent
    assert [v for _ in range(len(sent) + 1)
            for v, in rows(db, "SELECT v FROM stream.read(NULL::s, 'c', 1)")] == sent
    assert rows(db, "TABLE of_s") == [(len(sent), sum(sent))]
    assert rows(db, "TABLE last3") == [(len(sent[-3:]), sum(sent[-3:]))]
    assert value(db, "SELECT sum(v) FROM stream.window(NULL::s, interval '1 h')") == sum(sent)
    assert rows(db, "TABLE of_t") == rows(db, "SELECT count(*), sum(v) FROM t")


def await_event(db, pid, wait_event):
    wait_until(lambda: value(db, "SELECT wait_event FROM pg_stat_activity WHERE pid = %s",
                             (pid,)) == wait_event)


ONE_SOURCE = "INSERT INTO s VALUES (10), (20)"
TWO_SOURCES = ONE_SOURCE + "; INSERT INTO t VALUES (7)"


@pytest.mark.parametrize("writes", [ONE_SOURCE, TWO_SOURCES], ids=["one source", "two sources"])
def test_cut_while_a_transaction_prepares(new_cluster, writes):
    """Waiting for an absent standby holds PREPARE where snapshots list its transaction twice."""
    cluster = new_cluster({"fsync": "off", "max_prepared_transactions": 1,
                           "synchronous_standby_names": "absent", "synchronous_commit": "local"})
    with create(create_database(cluster, "app")) as db, connect(cluster, "app") as other, \
            ThreadPoolExecutor() as pool:
        pid = other.info.backend_pid
        preparing = pool.submit(other.execute, f"""BEGIN; SET LOCAL synchronous_commit = on;
                                                   {writes}; PREPARE TRANSACTION 'p'""")
        try:
            await_event(db, pid, "SyncRep")
            db.execute("INSERT INTO s VALUES (1)")
            sync(db)
        finally:
            db.execute("SELECT pg_cancel_backend(%s)", (pid,))
        preparing.result()
        db.execute("COMMIT PREPARED 'p'")
        assert_each_once(db, [1, 10, 20])


def test_head_that_lists_a_transaction_twice(shared_cluster, db):
    """As version 0.1 could store it"""
    create(db)
    with connect(shared_cluster, db.info.dbname) as other, other.transaction():
        other.execute(TWO_SOURCES)
        db.execute("INSERT INTO s VALUES (1)")
        sync(db)
        assert value(db, """UPDATE stream_catalog.head SET running = running || substr(running, 3)
                            RETURNING length(running)""") > 2
    assert_each_once(db, [1, 10, 20])


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def as_version_1(cut):
    """A cut of one transaction, without the fields that version 2 has before and after the rest."""
    fields = re.findall(rb"[\x80-\xff]*[\x00-\x7f]", cut[2:])
    assert (cut[0], len(fields)) == (2, 15)
    return b"\x01" + cut[1:2] + b"".join(fields[3:10])


def record_again(db, times, as_second_entry):
    """Have the newest cut of s, which holds one transaction, count it so many times."""
    arrival, data = file_transactions(db, "s")
    *_, flagged, size = data = as_version_1(data)
    assert flagged < 128 and size < 128
    if as_second_entry:
        data += (bytes(5) + data[-2:]) * (times - 1)
    else:
        data = data[:-2] + varint(flagged // 2 * times * 2 + 1) + varint(size * times)
    db.execute("""UPDATE stream_catalog.cut SET data = %s, events = events + %s, bytes = bytes + %s
                  WHERE arrival = %s""",
               (data, flagged // 2 * (times - 1), size * (times - 1), arrival))


@pytest.mark.parametrize("as_second_entry", [False, True], ids=["doubled entry", "second entry"])
def test_cut_that_has_a_transaction_twice(db, as_second_entry):
    """In the two ways that version 0.1 could record it"""
    create(db).execute("INSERT INTO s VALUES (1)")
    file_transactions(db, "s")
    cql(db, "; ".join(f"ALTER CONTINUOUS VIEW {view} PAUSE" for view in VIEWS))
    db.execute(ONE_SOURCE)
    record_again(db, 2, as_second_entry)
    db.execute("INSERT INTO s VALUES (2), (3)")
    cql(db, "; ".join(f"ALTER CONTINUOUS VIEW {view} RESUME" for view in VIEWS))
    assert_each_once(db, [1, 10, 20, 2, 3])


def test_other_shortfalls_are_still_a_loss(db):
    cql(db, "CREATE STREAM s (v int)")
    db.execute(ONE_SOURCE)
    record_again(db, 3, as_second_entry=False)
    with pytest.raises(errors.DataCorrupted, match="events are missing"):
        events(db)


def test_prepared_transactions_outlast_a_crash(new_cluster):
    cluster = new_cluster({"fsync": "off", "max_prepared_transactions": 2})
    db = create(create_database(cluster, "app"))
    db.execute(f"BEGIN; {TWO_SOURCES}; PREPARE TRANSACTION 'kept'")
    db.execute("BEGIN; INSERT INTO s VALUES (-1); PREPARE TRANSACTION 'undone'")
    db.execute("INSERT INTO s VALUES (1)")
    sync(db)
    with restart(cluster, db, "immediate") as db:
        db.execute("INSERT INTO s VALUES (2)")
        sync(db)
        db.execute("ROLLBACK PREPARED 'undone'")
        db.execute("COMMIT PREPARED 'kept'")
        wait_until(lambda: rows(db, "TABLE of_t") == [(1, 7)])
        assert_each_once(db, [1, 2, 10, 20])


def test_imported_snapshot_of_a_writer_with_many_subtransactions(shared_cluster, db):
    """More than 64 overflow the list of subtransactions in every snapshot."""
    create(db)
    with connect(shared_cluster, db.info.dbname) as writer, \
            connect(shared_cluster, db.info.dbname) as reader:
        writer.execute("BEGIN")
        for v in range(100, 170):
            writer.execute(f"""SAVEPOINT p; INSERT INTO s VALUES ({v});
                               INSERT INTO t VALUES ({v}); RELEASE p""")
        db.execute("INSERT INTO s VALUES (1)")
        sync(db)
        assert events(writer) == [1, *range(100, 170)]
        snapshot = value(writer, "SELECT pg_export_snapshot()")
        reader.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ;"
                       f" SET TRANSACTION SNAPSHOT '{snapshot}'")
        writer.execute("COMMIT")
        assert_each_once(db, [1, *range(100, 170)])
        assert events(reader) == [1]


def test_transaction_ids_wrap_around(new_cluster):
    cluster = new_cluster({"fsync": "off", "autovacuum": "off"})
    cluster.stop()
    # A transaction id may be at most 2^31 ahead of the oldest unfrozen one, so go in steps.
    for xid in 2**30, 2**31, 3 * 2**30, 2**32 - 100:
        cluster.run_as_server("pg_resetwal", "-x", str(xid), "-u", str(xid - 2**20), "-D", "data")
        cluster.run_as_server("/bin/dd", "if=/dev/zero", f"of=data/pg_xact/{xid >> 20:04X}",
                              "bs=256k", "count=1")
        cluster.start()
        with connect(cluster) as admin:
            admin.execute("ALTER DATABASE template0 ALLOW_CONNECTIONS true")
        subprocess.run([cluster.bindir / "vacuumdb", "--all", "--freeze", "--quiet"],
                       env=cluster.environment(), check=True)
        cluster.stop()
    cluster.start()
    with create(create_database(cluster, "app")) as db, connect(cluster, "app") as other:
        with other.transaction():
            other.execute(TWO_SOURCES)
            assert value(other, "SELECT txid_current()") < 2**32
            for v in range(100):
                db.execute("INSERT INTO s VALUES (%s)", (v,))
                sync(db)
            assert value(db, "SELECT txid_current()") > 2**32
        assert_each_once(db, [*range(100), 10, 20])
        assert view_status(db, "of_s") == "running"


READERS = {"read": "stream.read(NULL::s, random()::text)", "window": "stream.window(NULL::s, 5)",
           "window as a function": "stream.window(NULL::s, 5) WITH ORDINALITY", "select": "s"}


@pytest.mark.parametrize("source", READERS.values(), ids=READERS)
def test_reader_waits_behind_a_change_of_columns(shared_cluster, db, source):
    cql(db, """CREATE STREAM s (a int, x0 text, x1 text, x2 text, b int);
               INSERT INTO s VALUES (1, 'x', 'y', 'z', 2)""")
    sync(db)
    query = f"SELECT a, b FROM (SELECT * FROM {source}) everything"
    db.execute(f"""CREATE FUNCTION f() RETURNS TABLE (p int, q int) LANGUAGE plpgsql
                   AS $$ BEGIN RETURN QUERY {query}; END $$""")
    with connect(shared_cluster, db.info.dbname) as reader, \
            connect(shared_cluster, db.info.dbname) as owner, ThreadPoolExecutor() as pool:
        pid = reader.info.backend_pid
        reader.execute(f"PREPARE p AS {query}")
        for n, form in enumerate([query, "EXECUTE p", "SELECT * FROM f()"]):
            for change in f"DROP COLUMN x{n}", f"ADD COLUMN y{n} text":
                # With the row type in its cache, the reader waits only once it runs.
                assert rows(reader, form) == [(1, 2)]
                with owner.transaction():
                    cql(owner, f"ALTER STREAM s {change}")
                    reading = pool.submit(rows, reader, form)
                    await_event(db, pid, "relation")
                assert reading.result() == [(1, 2)], (form, change)


@pytest.mark.parametrize("source", ["read", "window", "select"])
def test_cached_query_follows_a_change_of_columns(shared_cluster, db, source):
    cql(db, "CREATE STREAM s (a int, b int); INSERT INTO s VALUES (1, 2)")
    sync(db)
    with connect(shared_cluster, db.info.dbname) as reader:
        reader.execute(f"PREPARE p AS SELECT e::text FROM (SELECT * FROM {READERS[source]}) e")
        assert value(reader, "EXECUTE p") == "(1,2)"
        cql(db, "ALTER STREAM s DROP COLUMN a")
        assert value(reader, "EXECUTE p") == "(2)"
        cql(db, "ALTER STREAM s ADD COLUMN c int DEFAULT 3")
        assert value(reader, "EXECUTE p") == "(2,3)"

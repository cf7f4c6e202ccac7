"""Dropping a view makes no user of its table wait. See src/capture/release.c."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import connect, cql, rows, sync, value, wait_until

TRIGGERS = "SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'stream_capture%'"


@pytest.fixture
def other(shared_cluster, db):
    """A second client, beside two views that read different columns of a partitioned table"""
    db.execute("""SET lock_timeout = '20 s';
                  CREATE TABLE t (k int, note text, v int) PARTITION BY LIST (k);
                  CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
                  CREATE TABLE rest PARTITION OF t DEFAULT""")
    cql(db, """CREATE CONTINUOUS VIEW notes AS SELECT note, count(*) FROM t GROUP BY note;
               CREATE CONTINUOUS VIEW total AS SELECT sum(v) FROM t""")
    sync(db)
    with connect(shared_cluster, db.info.dbname) as connection:
        connection.execute("SET lock_timeout = '20 s'")
        yield connection


def test_an_open_writer_goes_on_with_fewer_columns(db, other):
    other.execute("BEGIN; INSERT INTO t VALUES (1, 'before', 1)")
    cql(db, "DROP CONTINUOUS VIEW notes")
    other.execute("INSERT INTO t VALUES (2, 'after', 10), (1, 'after', 100); COMMIT")
    sync(db)
    assert rows(db, "TABLE total") == [(111,)]


@pytest.mark.parametrize("use", ["INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)", "TABLE t"])
def test_the_triggers_go_when_the_table_is_free(db, other, use):
    other.execute(f"BEGIN; {use}")
    cql(db, "DROP CONTINUOUS VIEW notes, total")
    db.execute("INSERT INTO t VALUES (1, 'c', 3)")
    sync(db)
    assert value(db, TRIGGERS) == 4
    other.execute("COMMIT")
    wait_until(lambda: value(db, TRIGGERS) == 0)
    wait_until(lambda: value(db, "SELECT count(*) FROM stream_catalog.log") == 0)


def test_writers_pass_a_drop_that_has_not_committed(db, other):
    other.execute("BEGIN")
    cql(other, "DROP CONTINUOUS VIEW notes, total")
    db.execute("INSERT INTO t VALUES (1, 'a', 5)")
    other.execute("ROLLBACK")
    sync(db)
    assert rows(db, "SELECT * FROM notes, total") == [("a", 1, 5)]


def test_a_new_view_takes_the_triggers_over(db, other):
    other.execute("BEGIN; TABLE t")
    cql(db, "DROP CONTINUOUS VIEW notes, total")
    db.execute("INSERT INTO t VALUES (1, 'a', 1)")
    cql(db, "CREATE CONTINUOUS VIEW again AS SELECT sum(v) FROM t")
    other.execute("COMMIT")
    sync(db)
    db.execute("INSERT INTO t VALUES (2, 'b', 2)")
    sync(db)
    assert rows(db, "TABLE again") == [(3,)]


def test_the_extension_can_go_in_the_same_transaction(db, other):
    with db.transaction():
        cql(db, "DROP CONTINUOUS VIEW notes, total")
        db.execute("DROP EXTENSION stream")
    assert value(db, TRIGGERS) == 0


@pytest.mark.parametrize("writes_first", [False, True])
def test_a_drop_that_also_writes_lets_a_new_view_wait(db, other, writes_first):
    steps = [lambda: cql(other, "DROP CONTINUOUS VIEW notes"),
             lambda: other.execute("INSERT INTO t VALUES (1, 'a', 1)")]
    other.execute("BEGIN")
    steps.pop(writes_first)()
    with ThreadPoolExecutor() as pool:
        created = pool.submit(cql, db, "CREATE CONTINUOUS VIEW again AS SELECT max(note) FROM t")
        wait_until(lambda: value(other, "SELECT count(*) FROM pg_locks WHERE NOT granted "
                                        "AND pid = %s", [db.info.backend_pid]))
        steps.pop()()
        other.execute("COMMIT")
        created.result()
    sync(db)
    assert rows(db, "SELECT * FROM again, total") == [("a", 1)]


@pytest.mark.parametrize("change, left", [("ALTER TABLE one DISABLE TRIGGER ALL", 0),
                                          ("DROP TRIGGER stream_capture ON one", 0),
                                          ("ALTER TABLE one ENABLE TRIGGER ALL", 2)])
def test_triggers_that_were_changed_meanwhile_go_too(db, other, change, left):
    with db.transaction():
        cql(db, "DROP CONTINUOUS VIEW notes, total")
        db.execute(change)
    wait_until(lambda: value(db, TRIGGERS) == left)
    db.execute("DROP EXTENSION stream")


def test_a_restore_can_enable_the_trigger_that_it_has_made(db, other):
    db.execute("""CREATE TABLE restored (k int);
                  CREATE TRIGGER stream_capture AFTER INSERT OR UPDATE OR DELETE ON restored
                    FOR EACH ROW EXECUTE FUNCTION stream.capture();
                  ALTER TABLE restored ENABLE ALWAYS TRIGGER stream_capture;
                  CREATE TRIGGER stream_capture_truncate BEFORE TRUNCATE ON restored
                    EXECUTE FUNCTION stream.capture()""")
    cql(db, "DROP CONTINUOUS VIEW notes")
    wait_until(lambda: value(db, TRIGGERS) < 6)
    db.execute("ALTER TABLE restored ENABLE ALWAYS TRIGGER stream_capture_truncate")


def test_a_trigger_that_cannot_be_dropped_stops_no_view(db, other):
    db.execute("""CREATE TABLE parent (k int) PARTITION BY LIST (k);
                  CREATE TABLE child PARTITION OF parent DEFAULT;
                  CREATE TRIGGER stream_capture AFTER INSERT OR UPDATE OR DELETE ON parent
                    FOR EACH ROW EXECUTE FUNCTION stream.capture();
                  ALTER TABLE parent ENABLE ALWAYS TRIGGER stream_capture;
                  SET statement_timeout = '20 s'""")
    cql(db, "DROP CONTINUOUS VIEW notes")
    sync(db)


@pytest.mark.parametrize("column_type", ["int", "text"])
def test_a_new_column_is_not_taken_for_one_that_the_log_still_has(db, column_type):
    db.execute(f"""CREATE TABLE t (k int PRIMARY KEY, a int, b {column_type}, c int);
                   INSERT INTO t VALUES (1, 10, '20', 30);
                   CREATE VIEW chosen AS SELECT k, a AS x FROM t""")
    cql(db, """CREATE STREAM s (k int);
               CREATE CONTINUOUS VIEW v AS SELECT (SELECT x FROM chosen WHERE k = s.k) FROM s;
               CREATE CONTINUOUS VIEW greatest_b AS SELECT max(b) FROM t""")
    sync(db)
    cql(db, "ALTER CONTINUOUS VIEW v PAUSE")
    db.execute("INSERT INTO s VALUES (1)")
    db.execute("UPDATE t SET b = '21'")
    cql(db, "DROP CONTINUOUS VIEW greatest_b")
    db.execute("CREATE OR REPLACE VIEW chosen AS SELECT k, c AS x FROM t")
    cql(db, "ALTER CONTINUOUS VIEW v RESUME")
    sync(db)
    assert rows(db, "SELECT x FROM v") == [(30,)]
    cql(db, "DROP CONTINUOUS VIEW v")
    assert rows(db, "TABLE stream_catalog.input") == []

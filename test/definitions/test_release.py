"""Dropping a view makes no user of its table wait. See src/capture/release.c."""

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

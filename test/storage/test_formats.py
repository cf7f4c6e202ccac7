"""Stored data of an unknown format version is refused by name, and nothing is lost by it."""

import pytest
from psycopg import errors

from support import cql, create_database, rows, sync, value, wait_until
from support.processes import restart, view_status

REFUSAL = "unknown format version 99"
STORED = [("log", "data"), ("cut", "data"), ("head", "running"), ("head", "changes"),
          ("chunk", "data"), ("progress", "changes")]
HEADERLESS = [("key", "digest"), ("key_sweep", "after")]  # digests, which are only compared


def set_version(db, table, column, version):
    assert db.execute(f"UPDATE stream_catalog.{table}"
                      f" SET {column} = set_byte({column}, 0, {version})").rowcount > 0


def test_every_stored_format_is_tested(db):
    assert set(rows(db, "SELECT table_name, column_name FROM information_schema.columns"
                    " WHERE table_schema = 'stream_catalog' AND data_type = 'bytea'"
                    " AND table_name <> 'state'")) == {*STORED, *HEADERLESS, ("reject", "data")}


@pytest.mark.parametrize("table, column", STORED)
def test_unknown_version_is_refused(new_cluster, table, column):
    cluster = new_cluster({"fsync": "off"})
    db = create_database(cluster, "app")
    cql(db, """CREATE STREAM s (v int);
               CREATE CONTINUOUS VIEW v AS
                   SELECT * FROM (SELECT sum(v) AS total FROM s [PARTITION BY v ROWS 1]) keyed,
                                 (SELECT sum(v) AS last2 FROM s [ROWS 2]) recent;
               INSERT INTO s VALUES (1), (2)""")
    sync(db)
    while not value(db, f"SELECT count({column}) FROM stream_catalog.{table}"):
        db.execute("INSERT INTO s VALUES (1), (2)")
        sync(db)
    known = value(db, f"SELECT max(get_byte({column}, 0)) FROM stream_catalog.{table}")
    set_version(db, table, column, 99)
    with restart(cluster, db) as db:
        db.execute("INSERT INTO s VALUES (4)")
        wait_until(lambda: REFUSAL in cluster.read_log())
        if table not in ("chunk", "progress"):
            with pytest.raises(errors.FeatureNotSupported, match=REFUSAL):
                db.execute("TABLE s")
        assert rows(db, "TABLE v") == [(3, 3)]

        set_version(db, table, column, known)
        if view_status(db, "v") == "failed":
            assert REFUSAL in view_status(db, "v", "last_error")
            cql(db, "ALTER CONTINUOUS VIEW v RESUME")
        sync(db)
        assert rows(db, "TABLE v") == [(7, 6)]


def test_reject_of_unknown_version_is_not_retried(db):
    cql(db, """CREATE STREAM s (v int);
               CREATE TABLE calls (v int CONSTRAINT small CHECK (v < 5));
               CREATE FUNCTION f(e s) RETURNS void LANGUAGE sql AS 'INSERT INTO calls SELECT e.v';
               CREATE CONTINUOUS TRIGGER t ON s FOR EACH EVENT WITH (on_error = 'reject')
                   EXECUTE FUNCTION f""")
    db.execute("INSERT INTO s VALUES (7)")
    sync(db)
    db.execute("ALTER TABLE calls DROP CONSTRAINT small")
    set_version(db, "reject", "data", 99)
    cql(db, "ALTER CONTINUOUS TRIGGER t ON s RETRY")
    wait_until(lambda: value(db, "SELECT status FROM stream.triggers") == "failed")
    assert REFUSAL in value(db, "SELECT last_error FROM stream.triggers")
    assert rows(db, "SELECT event FROM stream.rejects") == [({"v": 7},)]

    set_version(db, "reject", "data", 1)
    cql(db, "ALTER CONTINUOUS TRIGGER t ON s RESUME")
    wait_until(lambda: rows(db, "TABLE calls") == [(7,)])
    assert rows(db, "TABLE stream.rejects") == []

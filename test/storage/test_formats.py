"""Stored data of an unknown format version is refused by name, and nothing is lost by it."""

import pytest
from psycopg import errors

from support import cql, create_database, rows, sync, value, wait_until
from support.processes import restart, view_status

REFUSAL = "unknown format version 99"
STORED = {"log": "data", "cut": "data", "head": "running", "chunk": "data"}


def set_version(db, table, version):
    column = STORED[table]
    assert db.execute(f"UPDATE stream_catalog.{table}"
                      f" SET {column} = set_byte({column}, 0, {version})").rowcount > 0


def test_every_stored_format_is_tested(db):
    assert dict(rows(db, "SELECT table_name, column_name FROM information_schema.columns"
                     " WHERE table_schema = 'stream_catalog' AND data_type = 'bytea'"
                     " AND table_name <> 'state'")) == STORED


@pytest.mark.parametrize("table", STORED)
def test_unknown_version_is_refused(new_cluster, table):
    cluster = new_cluster({"fsync": "off"})
    db = create_database(cluster, "app")
    cql(db, """CREATE STREAM s (v int);
               CREATE CONTINUOUS VIEW v AS
                   SELECT * FROM (SELECT sum(v) AS total FROM s [PARTITION BY v ROWS 1]) keyed,
                                 (SELECT sum(v) AS last2 FROM s [ROWS 2]) recent;
               INSERT INTO s VALUES (1), (2)""")
    sync(db)
    known = value(db, f"SELECT max(get_byte({STORED[table]}, 0)) FROM stream_catalog.{table}")
    set_version(db, table, 99)
    with restart(cluster, db) as db:
        db.execute("INSERT INTO s VALUES (4)")
        wait_until(lambda: REFUSAL in cluster.read_log())
        if table != "chunk":
            with pytest.raises(errors.FeatureNotSupported, match=REFUSAL):
                db.execute("TABLE s")
        assert rows(db, "TABLE v") == [(3, 3)]

        set_version(db, table, known)
        if view_status(db, "v") == "failed":
            assert REFUSAL in view_status(db, "v", "last_error")
            cql(db, "ALTER CONTINUOUS VIEW v RESUME")
        sync(db)
        assert rows(db, "TABLE v") == [(7, 6)]

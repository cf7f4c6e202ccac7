"""What DELETE and TRUNCATE do to the rejects of their events. See src/erase/rejects.c."""

import pytest

from support import cql, rows, sync, value, wait_until


@pytest.mark.parametrize("change", [
    "ALTER STREAM s RENAME COLUMN id TO n",
    "ALTER STREAM s RENAME COLUMN id TO n; ALTER STREAM s RENAME COLUMN note TO remark",
    "ALTER STREAM s RENAME COLUMN id TO n; ALTER STREAM s DROP COLUMN note;"
    "ALTER STREAM s ADD COLUMN note text"], ids=["one renamed", "all renamed", "name used again"])
def test_only_the_rejects_of_the_deleted_events_go(db, change):
    cql(db, """CREATE STREAM s (id int, note text);
               CREATE FUNCTION fail(e s) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1 / 0; END';
               CREATE CONTINUOUS TRIGGER fail ON s FOR EACH EVENT WITH (on_error = 'reject')
                 EXECUTE FUNCTION fail;
               CREATE CONTINUOUS VIEW v AS SELECT 1 / (id % 1000) AS q FROM s""")
    db.execute("INSERT INTO s VALUES (0, 'a')")
    db.execute("INSERT INTO s SELECT i, 'a' FROM generate_series(999, 3001) i")
    sync(db)
    cql(db, change)
    db.execute("DELETE FROM s WHERE n NOT IN (1000, 3000)")

    # The view's refresh may already have rejected the events again, under the new name.
    ids = rows(db, "SELECT coalesce(event->>'id', event->>'n') FROM stream.rejects ORDER BY 1")
    assert ids == [("1000",), ("1000",), ("3000",), ("3000",)]


def test_truncate_leaves_a_trigger_its_rejects_to_retry(db):
    cql(db, """CREATE STREAM s (id int);
               CREATE FUNCTION invert(e s) RETURNS int RETURN 1 / (e).id;
               CREATE CONTINUOUS TRIGGER invert ON s FOR EACH EVENT WITH (on_error = 'reject')
                 EXECUTE FUNCTION invert""")
    for number in 0, 1:
        db.execute("INSERT INTO s VALUES (%s)", [number])
        sync(db)
    db.execute("TRUNCATE s")
    wait_until(lambda: value(db, "SELECT count(*) FROM stream_catalog.log WHERE events > 0") == 0)
    assert rows(db, "SELECT event FROM stream.rejects") == [({"id": 0},)]

"""The views of version 0.1 get exact lookups, if their owners may capture the tables."""

import pytest

from support import connect, cql, create_database, rows, sync, wait_until
from support.dumps import copy_plain, new_target
from support.processes import warnings_of
from tools.cluster import Cluster

pytestmark = pytest.mark.slow

JOIN = "SELECT id, p FROM sale JOIN price USING (item)"


@pytest.fixture(scope="module")
def old(old_installation):
    with Cluster(old_installation, {"fsync": "off"}) as cluster:
        with create_database(cluster, "app") as db:
            db.execute("CREATE TABLE price AS SELECT text 'pen' AS item, 10 AS p")
            cql(db, f"CREATE STREAM sale (id int, item text); CREATE CONTINUOUS VIEW v AS {JOIN}")
            db.execute("""CREATE ROLE reader; GRANT CREATE ON SCHEMA public TO reader;
                          GRANT SELECT ON price, sale TO reader; SET ROLE reader""")
            cql(db, f"CREATE CONTINUOUS VIEW limited AS {JOIN}")
            db.execute("RESET ROLE; INSERT INTO sale VALUES (0, 'pen')")
            sync(db)
        yield cluster


def check_lookups(db):
    cql(db, "ALTER CONTINUOUS VIEW v PAUSE; ALTER CONTINUOUS VIEW limited PAUSE")
    db.execute("INSERT INTO sale VALUES (1, 'pen')")
    db.execute("UPDATE price SET p = 99")
    cql(db, "ALTER CONTINUOUS VIEW v RESUME; ALTER CONTINUOUS VIEW limited RESUME")
    sync(db)
    assert rows(db, "TABLE v ORDER BY id") == [(0, 10), (1, 10)]
    assert rows(db, "TABLE limited ORDER BY id") == [(0, 10), (1, 99)]
    assert rows(db, """SELECT pg_get_viewdef('"limited$query"') ~ 'lookup=current'""") == [(True,)]


def test_update(old, installation):
    with Cluster(installation, backup_of=old) as cluster, connect(cluster, "app") as db:
        warnings = warnings_of(db)
        # A worker then knows the views, and not yet the tables that they look up.
        wait_until(lambda: rows(db, """SELECT FROM pg_stat_activity WHERE datname = 'app'
                                       AND backend_type = 'stream worker' AND state = 'idle'"""))
        db.execute("ALTER EXTENSION stream UPDATE")
        assert warnings == [
            'continuous view "limited" will look "price" up as it is when an event is processed']
        check_lookups(db)


def test_restore(old, new_cluster):
    cluster = new_target(new_cluster)
    cluster.psql("CREATE ROLE reader")
    copy_plain(old, cluster, None)
    with connect(cluster, "app") as db:
        check_lookups(db)

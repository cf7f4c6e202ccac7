"""Views that version 0.1 made take stragglers, as far as it had kept their state."""

import pytest

from support import connect, cql, create_database, reload_views, rows, status_of, sync
from support.processes import let_arrival_time_jump, view_status
from tools.cluster import Cluster

pytestmark = pytest.mark.slow

WINDOWS = {
    "tumbled": "SELECT window_start, count(*) FROM s [TUMBLE 100 SECONDS] GROUP BY 1",
    "hopped": "SELECT window_start, count(*) FROM s [HOP 100 SECONDS EVERY 50 SECONDS] GROUP BY 1",
    "kept": """SELECT window_start, cardinality(array_agg(k)) AS count FROM s [TUMBLE 100 SECONDS]
               GROUP BY 1""",
    "sessions": "SELECT window_start, count(*) FROM s [SESSION GAP 100 SECONDS] GROUP BY 1",
}
SEQUENCES = {
    "lagged": "SELECT k, lag(k) OVER (ORDER BY ts) AS other FROM s",
    "as_of": "SELECT a.k, b.k AS other FROM s a ASOF LEFT JOIN s b ON b.ts < a.ts",
}
JOINED = """SELECT a.k, b.k AS other FROM s a JOIN s b
            ON b.ts < a.ts AND b.ts >= a.ts - interval '1000 s'"""


def send(db, *ks):
    for k in ks:
        db.execute("INSERT INTO s VALUES (to_timestamp(1000 * %s), %s)", [k, k])
        sync(db)


@pytest.fixture(scope="module")
def old(old_installation):
    with Cluster(old_installation, {"fsync": "off"}) as cluster:
        with create_database(cluster, "app") as db:
            cql(db, "CREATE STREAM s (ts timestamptz, k numeric) WITH (event_time = ts)")
            for name, query in (WINDOWS | SEQUENCES | {"joined": JOINED}).items():
                cql(db, f"CREATE CONTINUOUS VIEW {name} AS {query}")
            send(db, 1, 2, 4)
        yield cluster


@pytest.fixture
def db(old, installation):
    with Cluster(installation, backup_of=old) as cluster, connect(cluster, "app") as connection:
        connection.execute("ALTER EXTENSION stream UPDATE")
        yield connection
        assert rows(connection, "SELECT DISTINCT status FROM stream.views") == [("running",)]


def counts(db, view):
    return rows(db, f"""SELECT extract(epoch FROM window_start) / 1000, count FROM {view}
                        WHERE extract(epoch FROM window_start) % 1000 = 0 ORDER BY 1""")


def test_only_the_windows_that_were_open_take_stragglers(db):
    send(db, 2, 9)
    reload_views(db)
    send(db, 4, 2, 6)
    for view in WINDOWS:
        assert counts(db, view) == [(1, 1), (2, 1), (4, 2), (6, 1), (9, 1)], view
        assert view_status(db, view, "late") == 2, view

    # State of a fixed size outlasts the stream's retention.
    let_arrival_time_jump(db, "30 days")
    send(db, 10, 4)
    for view in "tumbled", "hopped":
        assert counts(db, view)[2] == (4, 3), view


def test_a_join_in_time_takes_the_stragglers_whose_partners_were_kept(db):
    send(db, 9, 5, 2.5)
    assert rows(db, "TABLE joined ORDER BY 1") == [(2, 1), (5, 4)]
    assert rows(db, "SELECT event->'k' FROM stream.rejects WHERE name = 'joined'::regclass") == [
        (2.5,)]


def test_over_and_asof_need_order_until_they_are_rebuilt(db):
    def assert_rows(*ks):
        sync(db)
        for view in SEQUENCES:
            assert status_of(db, view) == ("running", None)
            assert rows(db, f"TABLE {view} ORDER BY k") == list(zip(ks, (None, *ks))), view

    def replace(options):
        for name, query in SEQUENCES.items():
            cql(db, f"CREATE OR REPLACE CONTINUOUS VIEW {name} {options} AS {query}")

    send(db, 5, 3)
    assert_rows(1, 2, 4, 5)
    assert [view_status(db, view, "late") for view in SEQUENCES] == [1, 1]

    replace("")
    send(db, 6)
    reload_views(db)
    send(db, 7)
    assert_rows(1, 2, 4, 5, 6, 7)

    replace("WITH (force = true)")
    send(db, 9, 8, 0)
    assert_rows(*range(10))


def test_a_refresh_has_over_and_asof_revise_their_rows(db):
    send(db, 3)
    for view in SEQUENCES:
        cql(db, f"ALTER CONTINUOUS VIEW {view} REFRESH")
    sync(db)
    send(db, 0)
    for view in SEQUENCES:
        assert rows(db, f"TABLE {view} ORDER BY k") == list(zip(range(5), (None, *range(4)))), view
        assert view_status(db, view, "late") == 0

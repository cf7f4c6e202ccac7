"""Tables grow by runs of pages, and a worker remembers where in the log it has found chunks."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import connect, cql, create_database, sync, value, wait_until

TOTALS = "SELECT ARRAY[count(*), count(DISTINCT n), sum(length(filler))] FROM {}"


def send(db, first, count):
    db.execute("""INSERT INTO s SELECT n, repeat('x', 500)
                  FROM generate_series(%s::int, %s::int) n""", [first, first + count - 1])


def pages(db, table):
    """How many it has, and how many of them have rows"""
    return db.execute(f"""SELECT pg_relation_size('{table}') / 8192,
                                 count(DISTINCT (ctid::text::point)[0]) FROM {table}""").fetchone()


@pytest.fixture
def grows_ahead(db):
    if db.info.server_version < 150007 or 160000 <= db.info.server_version < 160003:
        pytest.skip("on this server tables grow page by page")


@pytest.mark.parametrize("buffers", ["1MB", "128MB"])
def test_pages_added_ahead_are_used_and_survive_a_crash(new_cluster, grows_ahead, buffers):
    cluster = new_cluster({"shared_buffers": buffers, "max_connections": 10})
    with create_database(cluster, "growing") as db:
        cql(db, """CREATE STREAM s (n int, filler text);
                   CREATE CONTINUOUS VIEW copied AS SELECT * FROM s""")

    def produce(number):
        with connect(cluster, "growing") as producer:
            for part in range(5):
                send(producer, (number * 5 + part) * 2000, 2000)

    for turn in (1, 2, 3):
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(produce, range(3 * turn - 3, 3 * turn)))
        if turn > 1:
            cluster.stop("immediate")
            cluster.start()
        with connect(cluster, "growing") as db:
            sync(db)
            count = 30_000 * turn
            for relation in ("s", "copied"):
                assert value(db, TOTALS.format(relation)) == [count, count, 500 * count]
            # A crash leaves dead rows, and a stale free space map.
            for table in ("stream_catalog.log", "copied") if turn == 1 else ():
                size, used = pages(db, table)
                assert used < size < used * 17 / 16


def test_pages_added_ahead_may_be_lost(new_cluster, grows_ahead):
    """The free space map then has pages that the file lacks, as it may on a standby."""
    cluster = new_cluster()
    db = create_database(cluster, "shrunk")
    cql(db, """CREATE STREAM s (n int, filler text);
               CREATE CONTINUOUS VIEW copied AS SELECT * FROM s""")
    send(db, 0, 20_000)
    sync(db)
    size, used = pages(db, "copied")
    assert used < size
    file = cluster.data / value(db, "SELECT pg_relation_filepath('copied')")
    db.close()
    cluster.stop()
    os.truncate(file, used * 8192)
    cluster.start()
    with connect(cluster, "shrunk") as db:
        send(db, 20_000, 5000)
        sync(db)
        assert value(db, TOTALS.format("copied")) == [25_000, 25_000, 500 * 25_000]


def test_a_log_whose_events_come_and_go_stays_level(db):
    cql(db, "CREATE STREAM s (n int, filler text) WITH (retention = '1 ms')")
    sizes = []
    for _ in range(4):
        send(db, 0, 20_000)
        wait_until(lambda: value(db, "SELECT count(*) FROM stream_catalog.log") == 0)
        db.execute("VACUUM (TRUNCATE false) stream_catalog.log")
        sizes.append(pages(db, "stream_catalog.log")[0])
    assert sizes[-1] <= 1.1 * sizes[0]


def test_small_transactions_are_found_after_the_log_is_rewritten(db):
    cql(db, """CREATE STREAM other (n int, filler text); CREATE STREAM s (n int, filler text);
               CREATE CONTINUOUS VIEW copied AS SELECT * FROM s""")
    sync(db)
    cql(db, "ALTER CONTINUOUS VIEW copied PAUSE")
    for n in range(100):
        db.execute("INSERT INTO other VALUES (0, repeat('o', 500))")
        send(db, n, 1)
    cql(db, "DROP STREAM other")
    sync(db)
    before = pages(db, "stream_catalog.log")[0]
    db.execute("VACUUM FULL stream_catalog.log")
    assert pages(db, "stream_catalog.log")[0] < before
    cql(db, "ALTER CONTINUOUS VIEW copied RESUME")
    sync(db)
    assert value(db, TOTALS.format("copied")) == [100, 100, 50_000]

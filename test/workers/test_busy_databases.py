"""With default settings, each busy database has a worker if the server has a process for it."""

from contextlib import ExitStack

from support import cql, create_database, sync, value, wait_until
from support.processes import WORKER, pids, worker_pid


def test_five_databases_keep_their_workers_until_they_fall_idle(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    with ExitStack() as stack:
        databases = [stack.enter_context(create_database(cluster, f"d{n}")) for n in range(5)]
        for db in databases:
            cql(db, "CREATE STREAM s (v int); CREATE CONTINUOUS VIEW c AS SELECT count(*) FROM s")

        def send(db):
            db.execute("INSERT INTO s VALUES (1)")
            sync(db)
            return worker_pid(db)

        # Each new database gets a visit from a worker, and one of ours may make way for that.
        wait_until(lambda: [send(db) for db in databases] == [send(db) for db in databases], 10)
        workers = [send(db) for db in databases]
        for _ in range(10):
            assert [send(db) for db in databases] == workers

        def only_four_are_left():
            assert [send(db) for db in databases[:4]] == workers[:4]
            return len(pids(databases[0], WORKER)) == 4

        wait_until(only_four_are_left)
        count = value(databases[4], "TABLE c")
        send(databases[4])
        assert value(databases[4], "TABLE c") == count + 1

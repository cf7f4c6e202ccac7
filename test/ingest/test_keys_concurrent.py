"""A stream's key between sessions, and across crashes and dumps."""

import random
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support import connect, cql, create_database, rows, sync, value, wait_until
from support.dumps import copy_in_parallel, new_target
from support.processes import restart

SKIP = "INSERT INTO s VALUES (1) ON CONFLICT (id) DO NOTHING"


def another(db):
    return psycopg.connect(db.info.dsn, autocommit=True)


def attempt(connection, statement):
    """A statement's count, or its SQLSTATE. Lines of data stand for a COPY."""
    try:
        if not statement.endswith("\n"):
            return connection.execute(statement).rowcount
        with connection.cursor() as cursor:
            with cursor.copy("COPY s FROM STDIN") as data:
                data.write(statement)
            return cursor.rowcount
    except psycopg.Error as error:
        return error.sqlstate


def race(db, statement, release, before=""):
    """Run a statement that has to wait for another transaction, which release() ends."""
    with another(db) as second, ThreadPoolExecutor() as pool:
        second.execute(before)
        result = pool.submit(attempt, second, statement)
        try:
            wait_until(lambda: result.done() or value(
                db, "SELECT wait_event = 'transactionid' FROM pg_stat_activity WHERE pid = %s",
                [second.info.backend_pid]))
            assert not result.done()
        finally:
            release()
        return result.result()


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_producers_of_one_key_wait_as_on_a_table(db, level):
    for statement in "INSERT INTO s VALUES (1)", SKIP, "0\n1\n":
        for ending in "COMMIT", "ROLLBACK", "ROLLBACK TO a":
            results = []
            for kind in "TABLE", "STREAM":
                cql(db, f"CREATE {kind} s (id int PRIMARY KEY)")
                with another(db) as first:
                    first.execute("BEGIN; SAVEPOINT a; INSERT INTO s VALUES (1)")
                    results.append(race(db, statement, lambda: first.execute(ending),
                                        f"BEGIN ISOLATION LEVEL {level}"))
                cql(db, f"DROP {kind} s")
            assert results[0] == results[1], (statement, ending)


def test_a_copy_waits_in_the_order_of_its_lines(db):
    """It sorts its keys, but must not keep the key 0 while it waits for the key 1 before it."""
    cql(db, "CREATE STREAM s (id int PRIMARY KEY) WITH (on_duplicate = 'skip')")
    with another(db) as first:
        first.execute("BEGIN; INSERT INTO s VALUES (1)")
        assert race(db, "2\n1\n0\n", lambda: first.execute("INSERT INTO s VALUES (0); COMMIT")) == 1
    assert rows(db, "TABLE s") == [(1,), (0,), (2,)]


def test_looking_first_makes_a_repeat_a_serialization_failure(db):
    cql(db, "CREATE STREAM s (id int PRIMARY KEY)")
    with another(db) as first:
        for connection in first, db:
            connection.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM s WHERE id = 1")
        first.execute("INSERT INTO s VALUES (1); COMMIT")
        assert attempt(db, "INSERT INTO s VALUES (1)") == "40001"


def test_a_key_that_was_waited_for_has_not_expired(db):
    cql(db, "CREATE STREAM s (id int PRIMARY KEY) WITH (dedup_for = '0')")
    with another(db) as first:
        # The lock keeps the worker from deleting the key at once.
        first.execute("BEGIN; INSERT INTO s VALUES (1)")
        with another(db) as holder, holder.transaction():
            holder.execute("LOCK stream_catalog.key_sweep")
            assert race(db, SKIP, lambda: first.execute("COMMIT")) == 0
    assert attempt(db, SKIP) == 1


def test_retrying_producers_count_each_event_once(db):
    producers, batches, size = 4, 12, 300
    cql(db, """CREATE STREAM s (id int PRIMARY KEY) WITH (on_duplicate = 'skip');
               CREATE CONTINUOUS VIEW total AS SELECT count(*), sum(id) FROM s""")

    def produce(seed):
        choices = random.Random(seed)
        kept = 0
        with another(db) as connection, connection.cursor() as cursor:
            for batch in range(batches):
                # A key of its own comes first, so that a COPY does not see the retry coming.
                ids = [-1 - seed - producers * batch, *range(batch * size, (batch + 1) * size)]
                for aborts in [True] * choices.randrange(2) + [False]:
                    with connection.transaction(force_rollback=aborts):
                        if choices.random() < 0.5:
                            cursor.execute("INSERT INTO s SELECT unnest(%s::int[])", [ids])
                        else:
                            with cursor.copy("COPY s FROM STDIN") as data:
                                data.write("".join(f"{each}\n" for each in ids))
                kept += cursor.rowcount
        return kept

    with ThreadPoolExecutor(producers) as pool:
        kept = sum(pool.map(produce, range(producers)))
    sync(db)
    expected = range(-producers * batches, batches * size)
    assert rows(db, "TABLE total") == [(len(expected), sum(expected))]
    assert kept == len(expected)
    assert value(db, "SELECT duplicates FROM stream.streams") == (producers - 1) * batches * size


def test_collecting_garbage_spares_the_keys_of_new_streams(db):
    for _ in range(200):
        cql(db, "CREATE STREAM s (id int PRIMARY KEY); INSERT INTO s VALUES (1)")
        assert [attempt(db, SKIP) for _ in range(4)] == [0] * 4
        cql(db, "DROP STREAM s")


def test_a_shed_event_frees_its_key(db):
    cql(db, """CREATE STREAM s (id int PRIMARY KEY)
               WITH (max_lag = '10 ms', overload = 'shed', on_duplicate = 'skip');
               CREATE CONTINUOUS VIEW reader AS SELECT count(*) FROM s""")
    sync(db)
    with another(db) as holder, holder.transaction():
        holder.execute("LOCK reader")
        db.execute("INSERT INTO s VALUES (0)")
        wait_until(lambda: value(db, "SELECT lag > '100 ms' FROM stream.views"))
        db.execute("INSERT INTO s SELECT generate_series(1, 1000)")
        with db.cursor().copy("COPY s FROM STDIN") as data:
            data.write("".join(f"{each}\n" for each in range(1001, 3000)))
    cql(db, "ALTER STREAM s RESET (max_lag)")
    kept = value(db, "SELECT count(*) FROM s")
    assert kept < 1000
    assert attempt(db, "INSERT INTO s SELECT generate_series(0, 2999)") == 3000 - kept
    assert rows(db, "SELECT count(*), count(DISTINCT id) FROM s") == [(3000, 3000)]


def test_keys_survive_a_crash_and_a_dump(new_cluster, tmp_path):
    cluster = new_cluster({"fsync": "off", "max_prepared_transactions": 1})
    db = create_database(cluster, "app")
    cql(db, "CREATE STREAM s (gone int, id int PRIMARY KEY); ALTER STREAM s DROP gone")
    db.execute("INSERT INTO s VALUES (2), (2) ON CONFLICT DO NOTHING")
    db.execute("BEGIN; INSERT INTO s VALUES (1); PREPARE TRANSACTION 'one'")
    with another(db) as lost:
        lost.execute("BEGIN; INSERT INTO s VALUES (3)")
        db.execute("INSERT INTO s VALUES (4)")
        db = restart(cluster, db, "immediate")
        lost.close()
    with db:
        assert race(db, SKIP, lambda: db.execute("COMMIT PREPARED 'one'")) == 0

    target = new_target(new_cluster)
    copy_in_parallel(cluster, target, tmp_path)
    with connect(target, "app") as copy:
        assert rows(copy, "INSERT INTO s SELECT generate_series(1, 5) ON CONFLICT "
                          "ON CONSTRAINT s_pkey DO NOTHING RETURNING id") == [(3,), (5,)]
        assert value(copy, "SELECT duplicates FROM stream.streams") == 5

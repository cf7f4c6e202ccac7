"""Changing streams and views while writers run, and across crashes and restores."""

import itertools
import random
import subprocess
import threading
from contextlib import contextmanager

import psycopg
import pytest
from psycopg import errors

from support import connect, cql, create_database, rows, sync, value, wait_until
from support.processes import restart, view_status
from tools.cluster import BARE_STATEMENTS


@contextmanager
def writers(cluster, database, write, count=2):
    """Call write(connection, n) with ever new numbers, until the block ends."""
    numbers, stop, failures = itertools.count(1), threading.Event(), []

    def run():
        try:
            with connect(cluster, database) as connection:
                while not stop.wait(0.001):
                    write(connection, next(numbers))
        except Exception as error:
            failures.append(error)

    threads = [threading.Thread(target=run) for _ in range(count)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert not failures


def assert_same(db, actual, expected):
    assert sorted(rows(db, actual), key=repr) == sorted(rows(db, expected), key=repr), actual


def assert_all_running(db):
    assert rows(db, "SELECT name::text, status, last_error FROM stream.views"
                " WHERE status <> 'running'") == []


def await_trimming(db, stream):
    sync(db)
    wait_until(lambda: value(db, "SELECT events FROM stream.streams WHERE name = %s::regclass",
                             (stream,)) == 0)


def await_growth(db, table):
    count = value(db, f"SELECT count(*) FROM {table}")
    wait_until(lambda: value(db, f"SELECT count(*) FROM {table}") > count + 5)


DAILY = """CREATE OR REPLACE CONTINUOUS VIEW daily AS
           SELECT window_start AS day, count(*){} FROM s [TUMBLE 1 DAY] GROUP BY 1"""


def test_a_daily_count_gains_a_maximum_and_keeps_its_history(shared_cluster, db):
    cql(db, f"""CREATE STREAM s (ts timestamptz, n int) WITH (event_time = ts, retention = '0');
                {DAILY.format("")};
                CREATE CONTINUOUS VIEW overall AS SELECT sum(count) FROM daily;
                CREATE VIEW busy AS SELECT day FROM daily WHERE count > 2;
                CREATE TABLE sent (n int);
                GRANT SELECT ON daily TO PUBLIC""")
    db.execute("INSERT INTO s SELECT to_timestamp(86400 * d + 100), 1000000"
               " FROM generate_series(0, 30) d, generate_series(1, 3)")
    await_trimming(db, "s")

    def write(connection, n):
        connection.execute("WITH e AS (INSERT INTO s VALUES (to_timestamp(86400 * 30 + 100), %s)"
                           " RETURNING n) INSERT INTO sent TABLE e", (n,))

    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    with writers(shared_cluster, db.info.dbname, write):
        await_growth(db, "sent")
        cql(db, DAILY.format(", max(n)"))
        await_growth(db, "sent")
    sync(db)

    count, greatest = rows(db, "SELECT count(*), max(n) FROM sent")[0]
    assert notices == ['the new aggregates of continuous view "daily" start now']
    assert rows(db, "SELECT count, max FROM daily ORDER BY day") == (
        [(3, None)] * 30 + [(3 + count, greatest)])
    assert value(db, "TABLE overall") == 93 + count
    assert value(db, "SELECT count(*) FROM busy") == 31
    assert value(db, "SELECT has_table_privilege('public', 'daily', 'SELECT')")


def test_a_source_table_is_altered_with_rows_waiting(db):
    db.execute("CREATE TABLE t (k int, amount int, unused text)")
    cql(db, "CREATE CONTINUOUS VIEW v AS SELECT k, sum(amount) FROM t GROUP BY k")
    sync(db)
    cql(db, "ALTER CONTINUOUS VIEW v PAUSE")
    for number, change in enumerate(["ADD extra int DEFAULT 7", "RENAME amount TO price",
                                     "DROP unused", "ALTER price TYPE bigint"]):
        db.execute("INSERT INTO t VALUES (%s, 10), (0, 1)", (number,))
        db.execute(f"ALTER TABLE t {change}")
    with pytest.raises(errors.DependentObjectsStillExist) as why:
        db.execute("ALTER TABLE t DROP price")
    assert '"v$query"' in why.value.diag.message_detail
    cql(db, "ALTER CONTINUOUS VIEW v RESUME")
    sync(db)
    assert rows(db, "SELECT * FROM v ORDER BY k") == [(0, 14), (1, 10), (2, 10), (3, 10)]


# Each has the columns k and total, and is given with its meaning in plain SQL.
QUERIES = [
    ("SELECT k, sum(n) AS total{} FROM s GROUP BY k", None),
    ("SELECT k, sum(-n) AS total{} FROM s WHERE n % 3 = 0 GROUP BY k", None),
    ("SELECT k, sum(n) AS total{} FROM s [RANGE 1 HOUR] GROUP BY k HAVING count(*) > 1",
     "SELECT k, sum(n){} FROM s GROUP BY k HAVING count(*) > 1"),
    ("SELECT k, sum(n) AS total{} FROM t GROUP BY k", None),
    ("SELECT k, sum(n + m) AS total{} FROM t GROUP BY k", None),
    ("SELECT k, sum(n) AS total{} FROM evens GROUP BY k", None),
    ("SELECT k, sum(n) AS total{} FROM other GROUP BY k", None),
]
ALTERATIONS = [
    "ALTER STREAM s ADD COLUMN c{0} int DEFAULT {0}",
    "ALTER STREAM s ADD d{0} text; ALTER STREAM s RENAME d{0} TO e{0}; ALTER STREAM s DROP e{0}",
    "ALTER STREAM s SET (retention = '{0} days')",
    "ALTER STREAM evens SET (on_error = 'stop', retention = '{0} days')",
    "ALTER STREAM evens RENAME TO odds; ALTER STREAM odds RENAME TO evens",
    "ALTER CONTINUOUS VIEW v RENAME TO u; ALTER CONTINUOUS VIEW u RENAME TO v",
    "ALTER CONTINUOUS VIEW v SET (notify = 'c{0}')",
    "ALTER CONTINUOUS VIEW v OWNER TO CURRENT_USER",
    "ALTER CONTINUOUS VIEW v PAUSE",
    "ALTER CONTINUOUS VIEW v RESUME",
    "CREATE OR REPLACE CONTINUOUS VIEW each AS SELECT ISTREAM(n) FROM s WHERE n > -{0}",
    "CREATE OR REPLACE CONTINUOUS VIEW counts AS"
    " SELECT CHANGES(k, count(*) + {0} AS count) FROM s GROUP BY k",
    "CREATE OR REPLACE CONTINUOUS VIEW rows AS SELECT ISTREAM(n + {0} * (m - m) AS n) FROM t",
    "CREATE OR REPLACE CONTINUOUS VIEW rows AS SELECT ISTREAM(n) FROM t",
]


@pytest.mark.parametrize("seed", [1, 2])
def test_random_changes_under_load(shared_cluster, db, seed):
    rng = random.Random(seed)
    cql(db, f"""CREATE STREAM s (k int, n int);
                CREATE STREAM other (k int, n int);
                CREATE TABLE t (k int, n int, m int);
                CREATE STREAM evens AS SELECT k, n FROM s WHERE n % 2 = 0;
                CREATE CONTINUOUS VIEW v AS {QUERIES[0][0].format("")};
                CREATE CONTINUOUS VIEW reader AS SELECT sum(total) FROM v;
                CREATE CONTINUOUS VIEW history AS SELECT CHANGES(k, total) FROM v;
                CREATE CONTINUOUS VIEW each AS SELECT ISTREAM(n) FROM s;
                CREATE CONTINUOUS VIEW rows AS SELECT ISTREAM(n) FROM t;
                CREATE CONTINUOUS VIEW counts AS SELECT CHANGES(k, count(*)) FROM s GROUP BY k""")
    sync(db)

    def write(connection, n):
        connection.execute(["INSERT INTO s (k, n) VALUES (%s, %s)",
                            "INSERT INTO other VALUES (%s, %s)",
                            "INSERT INTO t VALUES (%s, %s, 1)"][n % 5 % 3], (n % 7, n))

    added, offset, (query, meaning) = "", 0, QUERIES[0]
    for phase in range(4):
        with writers(shared_cluster, db.info.dbname, write):
            for number in range(20 * phase + 1, 20 * phase + 21):
                if rng.random() < 0.6:
                    alteration = rng.choice(ALTERATIONS)
                    cql(db, alteration.format(number))
                    offset = number if "counts" in alteration else offset
                    continue
                if rng.random() < 0.3:
                    added += f", max(n + {number}) AS max{number}"
                else:
                    query, meaning = rng.choice(QUERIES)
                cql(db, f"CREATE OR REPLACE CONTINUOUS VIEW v AS {query.format(added)}")
            cql(db, "ALTER CONTINUOUS VIEW v RESUME")
            await_growth(db, "t")
        sync(db)

        assert_all_running(db)
        assert_same(db, "TABLE v", (meaning or query).format(added))
        assert_same(db, "TABLE reader", "SELECT sum(total) FROM v")
        assert_same(db, "SELECT k, total, sum(stream_diff) FROM history GROUP BY 1, 2"
                    " HAVING sum(stream_diff) <> 0", "SELECT k, total, 1 FROM v")
        assert_same(db, "SELECT n FROM evens", "SELECT n FROM s WHERE n % 2 = 0")
        for view, source in ("each", "s"), ("rows", "t"):
            assert_same(db, f"SELECT n FROM {view}", f"SELECT n FROM {source}")
            assert value(db, f"SELECT max(stream_seq) = count(*) FROM {view}")
        assert_same(db, "SELECT k, count, sum(stream_diff) FROM counts GROUP BY 1, 2"
                    " HAVING sum(stream_diff) <> 0",
                    f"SELECT k, count(*) + {offset}, 1 FROM s GROUP BY k")


# {} is a condition that is always true, and makes another query of each.
TWINS = [
    ("", "SELECT window_start, k, sum(n) FROM s [HOP 30 SECONDS EVERY 10 SECONDS] WHERE {}"
     " GROUP BY 1, 2"),
    ("WITH (grace = '5 s')", "SELECT window_end, n FROM s [TUMBLE 10 SECONDS] WHERE {}"),
    ("WITH (emit = 'final')", "SELECT window_end, n FROM s [TUMBLE 10 SECONDS] WHERE {}"),
    ("WITH (emit = 'final')",
     "SELECT window_end, max(n) FROM s [HOP 20 SECONDS EVERY 10 SECONDS] WHERE {} GROUP BY 1"),
    ("WITH (emit = 'final')",
     "SELECT ISTREAM(window_end, count(*)) FROM s [TUMBLE 10 SECONDS] WHERE {} GROUP BY 1"),
    ("WITH (grace = '5 s', every = '20 s')",
     "SELECT window_end, count(*) FROM s [TUMBLE 10 SECONDS] WHERE {} GROUP BY 1"),
    ("WITH (grace = '5 s')",
     "SELECT CHANGES(window_end, count(*)) FROM s [TUMBLE 10 SECONDS] WHERE {} GROUP BY 1"),
    ("WITH (grace = '0')", "SELECT window_start, window_end, k, count(*)"
     " FROM s [SESSION GAP 6 SECONDS PARTITION BY k] WHERE {} GROUP BY 1, 2, 3"),
    ("WITH (grace = '0')", """SELECT window_end, n FROM (
         SELECT *, row_number() OVER (PARTITION BY window_end ORDER BY n DESC) AS place
         FROM s [TUMBLE 10 SECONDS] WHERE {}) q WHERE place <= 2"""),
    ("", "SELECT CHANGES(k, sum(n)) FROM s [RANGE 15 SECONDS] WHERE {} GROUP BY k"),
    ("", "SELECT CHANGES(sum(n)) FROM s [RANGE 30 SECONDS SLIDE 5 SECONDS] WHERE {}"),
    ("WITH (every = '7 s')", "SELECT RSTREAM(count(*)) FROM s [ROWS 5] WHERE {}"),
    ("", "SELECT DSTREAM(n) FROM s [PARTITION BY k ROWS 2] WHERE {}"),
    ("", "SELECT ISTREAM(n, lag(n) OVER (PARTITION BY k ORDER BY ts)) FROM s WHERE {}"),
    ("", "SELECT k, count(DISTINCT n % 5) FROM s WHERE {} GROUP BY k"),
]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("retention", ["1 day", "0"])
def test_a_rebuild_that_is_accepted_loses_nothing(db, retention, seed):
    """Each view is replaced again and again by an equivalent, and its twin never is."""
    rng, clock, accepted, refused = random.Random(seed), 0, set(), set()
    cql(db, "CREATE STREAM s (ts timestamptz, k int, n int)"
        f" WITH (event_time = ts, lateness = '3 s', retention = '{retention}')")
    for i, (options, query) in enumerate(TWINS):
        for name in "v", "twin":
            cql(db, f"CREATE CONTINUOUS VIEW {name}{i} {options} AS {query.format('n > 0')}")
    sync(db)

    for turn in range(1, 41):
        for _ in range(rng.randint(1, 4)):
            clock += rng.choice([1, 1, 2, 3, 8])
            db.execute("INSERT INTO s VALUES (to_timestamp(%s), %s, %s)",
                       (clock, rng.randrange(3), clock))
        if turn == 20 and retention == "0":
            wait_until(lambda: value(db, "SELECT events < total_events FROM stream.streams"))
        for i in rng.sample(range(len(TWINS)), 4):
            options, query = TWINS[i]
            if retention != "0":
                cql(db, f"ALTER CONTINUOUS VIEW v{i} {rng.choice(['PAUSE', 'RESUME', 'RESUME'])}")
            try:
                cql(db, f"CREATE OR REPLACE CONTINUOUS VIEW v{i} {options} AS "
                    + query.format(f"n > -{turn}"))
                accepted.add(i)
            except errors.ObjectNotInPrerequisiteState:
                refused.add(i)
    cql(db, "".join(f"ALTER CONTINUOUS VIEW v{i} RESUME;" for i in range(len(TWINS))))
    sync(db)

    assert_all_running(db)
    assert accepted and bool(refused) == (retention == "0")
    for i in range(len(TWINS)):
        assert_same(db, *(f"SELECT (to_jsonb(v) - 'stream_seq')::text FROM {name}{i} v"
                          for name in ("v", "twin")))


def test_events_that_a_selective_view_was_spared_stay_behind_it(db):
    cql(db, "CREATE STREAM s (n int);" + "".join(
        f"CREATE CONTINUOUS VIEW v{n} AS SELECT ISTREAM(n) FROM s WHERE n = {n};"
        for n in range(3)))
    for n in 0, 1, 2, 7, 7, 7:
        sync(db)
        db.execute("INSERT INTO s VALUES (%s)", (n,))
    sync(db)
    for view in "v0", "v1", "v2":
        cql(db, f"CREATE OR REPLACE CONTINUOUS VIEW {view} AS SELECT ISTREAM(n) FROM s WHERE n = 7")
    db.execute("INSERT INTO s VALUES (7)")
    sync(db)
    for n in range(3):
        assert rows(db, f"SELECT n FROM v{n} ORDER BY stream_seq") == [(n,), (7,)]


def test_a_change_that_is_rolled_back_leaves_no_trace(db):
    cql(db, "CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    db.execute("INSERT INTO s VALUES (1)")
    sync(db)
    with db.transaction():
        cql(db, """ALTER STREAM s ADD m int DEFAULT 5;
                   CREATE OR REPLACE CONTINUOUS VIEW v AS SELECT count(m), sum(m) FROM s;
                   INSERT INTO s VALUES (2, 2)""")
        raise psycopg.Rollback
    db.execute("INSERT INTO s VALUES (3)")
    sync(db)
    assert rows(db, "TABLE v") == [(2,)]


def crash(cluster, db, new_cluster):
    return restart(cluster, db, "immediate")


def dump_and_restore(cluster, db, new_cluster):
    target = new_cluster({"fsync": "off", **BARE_STATEMENTS})
    with connect(target) as admin:
        admin.execute("CREATE DATABASE app")
    target.psql(subprocess.check_output([cluster.bindir / "pg_dump"], text=True,
                                        env=cluster.environment("app")), database="app")
    db.close()
    return connect(target, "app")


@pytest.mark.parametrize("interruption", [crash, dump_and_restore])
def test_changes_survive(new_cluster, interruption):
    """The worker has made the changes to the views named done_, and not those to due_."""
    cluster = new_cluster({"fsync": "off", **BARE_STATEMENTS})
    db = create_database(cluster, "app")
    bare = "could not attach" not in cluster.read_log()
    views = {
        "carried": ("SELECT count(*) FROM gone", "SELECT count(*), sum(n) FROM gone"),
        "rebuilt": ("SELECT sum(n) FROM s", "SELECT sum(n * price) FROM s"),
        "tens": ("SELECT window_end, count(*) FROM s [TUMBLE 10 MINUTES] GROUP BY 1",
                 "SELECT window_end, count(*) * 10 AS count FROM s [TUMBLE 10 MINUTES] GROUP BY 1"),
        "each": ("SELECT ISTREAM(n) FROM s", "SELECT ISTREAM(n, price) FROM s")}

    def run(statement):
        db.execute(statement) if bare else cql(db, statement)

    def send(n):
        db.execute("INSERT INTO s (ts, n) VALUES (to_timestamp(300 * %s), %s)", (n, n))
        db.execute("INSERT INTO gone VALUES (%s)", (n,))

    run("CREATE STREAM s (spare int, ts timestamptz, n int) WITH (event_time = ts);"
        "CREATE STREAM gone (n int) WITH (retention = '0')")
    for stage, (name, queries) in itertools.product(("done", "due"), views.items()):
        run(f"CREATE CONTINUOUS VIEW {stage}_{name} AS {queries[0]};"
            f"CREATE CONTINUOUS VIEW {stage}_{name}_copy AS SELECT * FROM {stage}_{name}")
    for n in 1, 2, 3:
        send(n)
    await_trimming(db, "gone")
    run("ALTER STREAM s DROP spare; ALTER STREAM s ADD price int DEFAULT 2;"
        "ALTER STREAM s SET (retention = '3 days')")
    for name, queries in views.items():
        run(f"ALTER CONTINUOUS VIEW due_{name} PAUSE")
        for stage in "done", "due":
            run(f"CREATE OR REPLACE CONTINUOUS VIEW {stage}_{name} AS {queries[1]}")
    send(4)
    sync(db)

    with interruption(cluster, db, new_cluster) as db:
        run("ALTER STREAM s ADD later int")
        for name in views:
            assert view_status(db, f"due_{name}") == "paused"
            run(f"ALTER CONTINUOUS VIEW due_{name} RESUME")
        send(5)
        sync(db)
        run("CREATE OR REPLACE CONTINUOUS VIEW done_carried AS"
            " SELECT count(*), sum(n), max(n) FROM gone")
        sync(db)
        assert_all_running(db)
        assert rows(db, "SELECT price, later FROM s") == [(2, None)] * 5
        for stage in "done", "due":
            assert rows(db, f"SELECT count, sum FROM {stage}_carried") == [(5, 9)]
            assert rows(db, f"TABLE {stage}_rebuilt") == [(30,)]
            assert rows(db, f"SELECT count FROM {stage}_tens ORDER BY window_end") == [
                (10,), (20,), (20,)]
            assert rows(db, f"SELECT n, stream_seq, price FROM {stage}_each ORDER BY 2") == [
                (n, n, 2 if n > 3 else None) for n in range(1, 6)]
            for name, columns in ("carried", "count"), ("rebuilt", "*"), ("tens", "*"), (
                    "each", "n, stream_seq, stream_time"):
                assert_same(db, f"TABLE {stage}_{name}_copy",
                            f"SELECT {columns} FROM {stage}_{name}")

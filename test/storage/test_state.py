"""State is stored, and only cached in stream.state_memory.

The tests count pages, rows, bytes and memory.  bench/ has the times, and larger sizes.
"""

import shutil
import threading
import time
from contextlib import contextmanager
from functools import partial
from random import Random

import pytest

from support import (TINY_CACHE, connect, cql, create_database, reload_views, rows, status_of, sync,
                     value, wait_until)
from support.processes import (end_worker, kill_backend, private_kilobytes, reconnect, restart,
                               view_status, worker_pid)

SUMS = "SELECT k, count(*), sum(v) FROM s GROUP BY k"


def start(new_cluster, memory, **settings):
    cluster = new_cluster({"fsync": "off", "stream.state_memory": memory, **settings})
    db = create_database(cluster, "app")
    cql(db, "CREATE STREAM s (k int, v int)")
    return cluster, db


def send(db, first, count, step=1):
    db.execute("INSERT INTO s SELECT %s + i * %s, i %% 7 FROM generate_series(0, %s - 1) i",
               [first, step, count])
    sync(db)


def assert_right(db, view, query):
    assert status_of(db, view) == ("running", None)
    assert value(db, f"""SELECT count(*) FROM ((TABLE {view} EXCEPT ALL ({query}))
                         UNION ALL (({query}) EXCEPT ALL TABLE {view})) wrong""") == 0


def stored_bytes(db):
    return value(db, "SELECT coalesce(sum(length(data)), 0) FROM stream_catalog.chunk")


def pages_read(db, *tables):
    end_worker(db)
    return value(db, """SELECT sum(heap_blks_read + heap_blks_hit)::int
                        FROM pg_statio_all_tables WHERE relid = ANY (%s::regclass[])""",
                 [list(tables)])


def await_chores(db):
    """A view whose store has nothing left to merge or to delete is not due soon."""
    wait_until(lambda: value(db, """SELECT min((stream_catalog.place(view)).due) > now() + '1 min'
                                    FROM stream_catalog.progress"""))


@contextmanager
def peak_megabytes(db):
    """Yields a list, whose one item is then the most private memory that the worker had."""
    pid, peak, done = worker_pid(db), [0], threading.Event()

    def watch():
        while not done.wait(0.005):
            peak[0] = max(peak[0], private_kilobytes(pid) / 1024)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


# Each of these takes over 120 MB if it may.
HUNGRY = {
    "groups": (SUMS, "SELECT i, i FROM generate_series(1, 900000) i"),
    "wide rows": ("SELECT a.k, length(a.t || b.v) FROM "
                  "(SELECT k, repeat(k::text, 20000) AS t FROM s [UNBOUNDED] OFFSET 0) a "
                  "JOIN s [UNBOUNDED] b USING (k)",
                  "SELECT i, i FROM generate_series(10000, 11500) i"),
    "sketches": ("SELECT k, stream.countmin_count(stream.countmin_agg(v, 0.01, 0.01), 0) "
                 "FROM s GROUP BY k", "SELECT i, i % 2 FROM generate_series(1, 12000) i"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", HUNGRY)
def test_one_large_transaction_stays_within_memory(new_cluster, name):
    query, events = HUNGRY[name]
    _, db = start(new_cluster, "8MB")
    cql(db, f"CREATE CONTINUOUS VIEW v AS {query}")
    sync(db)
    with peak_megabytes(db) as peak:
        db.execute(f"INSERT INTO s {events}")
        db.execute("SELECT stream.sync('5 min')")
    assert 0 < peak[0] < 70
    assert_right(db, "v", query.replace("[UNBOUNDED]", ""))


@pytest.mark.slow
def test_more_views_than_fit_are_loaded_in_turn(new_cluster):
    _, db = start(new_cluster, "4MB")
    query = "SELECT k, count(*) FROM s {} WHERE (k + v) % {} = 0 GROUP BY k"
    views = {f"v{n}": (["", "[RANGE 1 HOUR]"][n % 2], n // 4 + 1) for n in range(400)}
    for view, case in views.items():
        cql(db, f"CREATE CONTINUOUS VIEW {view} AS {query.format(*case)}")
    sync(db)
    with peak_megabytes(db) as peak:
        for first in 0, 100, 50:
            send(db, first, 200)
    assert 0 < peak[0] < 85
    for view, (_, modulus) in views.items():
        assert_right(db, view, query.format("", modulus))


def test_a_load_reads_neither_the_state_nor_the_tables(new_cluster):
    cluster, db = start(new_cluster, "64MB", autovacuum="off")
    query = "SELECT id, name, sum(n) FROM t JOIN names USING (id) GROUP BY id, name"
    cql(db, f"""CREATE TABLE t AS SELECT id, 1 AS n FROM generate_series(1, 100000) id;
                CREATE TABLE names AS SELECT id, md5(id::text) AS name FROM t;
                CREATE CONTINUOUS VIEW v AS {query}""")
    sync(db)
    await_chores(db)
    tables = "t", "names", "v", "stream_catalog.chunk"
    db = restart(cluster, db)
    sync(db)
    before = pages_read(db, *tables)
    for reload in reload_views, end_worker:
        reload(db)
        db.execute("INSERT INTO t VALUES (5, 1)")
        sync(db)
    assert 0 < pages_read(db, *tables) - before < 200
    assert stored_bytes(db) > 1000 * 8192
    assert_right(db, "v", query)


def test_a_neighbours_failure_costs_no_scan(new_cluster):
    cluster, db = start(new_cluster, "64MB", autovacuum="off")
    cql(db, f"""CREATE CONTINUOUS VIEW large AS {SUMS};
                CREATE CONTINUOUS VIEW small AS SELECT min(v) FROM s;
                ALTER TABLE small ADD CHECK (min >= 0)""")
    send(db, 0, 200_000)
    await_chores(db)
    before = pages_read(db, "large", "stream_catalog.chunk")
    db.execute("INSERT INTO s VALUES (1, -1)")
    sync(db)
    assert view_status(db, "small") == "failed"
    assert 0 < pages_read(db, "large", "stream_catalog.chunk") - before < 100
    assert_right(db, "large", SUMS)


@pytest.mark.parametrize("aggregate, window", [
    ("percentile_cont(0.5) WITHIN GROUP (ORDER BY k)", ""), ("cardinality(array_agg(k))", ""),
    ("count(DISTINCT k)", "[SESSION GAP 1 HOUR] GROUP BY window_start")])
def test_an_aggregate_writes_only_its_new_inputs(new_cluster, aggregate, window):
    _, db = start(new_cluster, "64MB", full_page_writes="off", autovacuum="off")
    cql(db, f"CREATE CONTINUOUS VIEW v AS SELECT {aggregate} FROM s {window}")
    send(db, 0, 50_000, 2)
    await_chores(db)
    before = value(db, "SELECT pg_current_wal_insert_lsn()::text")
    for key in Random(1).sample(range(1, 100_000, 2), 30):
        send(db, key, 1)
    assert value(db, "SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", [before]) < 30 * 4000
    assert_right(db, "v", f"SELECT {aggregate} FROM s")


def test_closed_windows_leave_memory_and_can_be_revised(db):
    cql(db, """CREATE STREAM e (ts timestamptz, k int) WITH (event_time = ts);
               CREATE CONTINUOUS VIEW v WITH (grace = '1000 days') AS
                   SELECT window_start, k, count(*) FROM e [TUMBLE 1 HOUR] GROUP BY 1, 2""")

    def hours(first, last):
        db.execute("""INSERT INTO e SELECT to_timestamp(h * 3600), k
                      FROM generate_series(%s::int, %s) h, generate_series(1, 50) k""",
                   [first, last])
        sync(db)

    def memory_after(first, last):
        hours(first, last)
        return view_status(db, "v", "state_bytes")

    assert memory_after(0, 9) + 200_000 > memory_after(11, 2000)
    hours(700, 701)
    assert_right(db, "v", "SELECT ts, k, count(*) FROM e GROUP BY 1, 2")


def test_panes_keep_no_memory_of_a_fill(db):
    cql(db, "CREATE STREAM e (ts timestamptz, k int) WITH (event_time = ts)")
    db.execute("""INSERT INTO e SELECT to_timestamp(i / 1000.0), i % 1000
                  FROM generate_series(1, 600000) i""")
    cql(db, """CREATE CONTINUOUS VIEW v AS
               SELECT k, count(*) FROM e [RANGE 5 SECONDS SLIDE 1 SECOND] GROUP BY k""")
    sync(db)
    assert rows(db, "SELECT count, count(*) FROM v GROUP BY 1") == [(5, 1000)]
    assert view_status(db, "v", "state_bytes") < 4 << 20


def test_garbage_is_collected_also_under_an_old_snapshot(new_cluster):
    cluster, db = start(new_cluster, "1MB", autovacuum="off")
    cql(db, f"CREATE CONTINUOUS VIEW v AS {SUMS}")
    send(db, 0, 10_000)
    await_chores(db)
    once = stored_bytes(db)

    def cost_of_rewrites():
        before = pages_read(db, "stream_catalog.chunk")
        for _ in range(16):
            send(db, 0, 10_000)
        await_chores(db)
        return pages_read(db, "stream_catalog.chunk") - before

    with connect(cluster, "app") as holder:
        holder.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        costs = [cost_of_rewrites() for _ in range(3)]
    assert costs[-1] < 1.5 * costs[0]
    assert stored_bytes(db) < 8 * once
    assert_right(db, "v", SUMS)


def test_a_state_that_empties_frees_its_space(new_cluster):
    _, db = start(new_cluster, "1MB")
    cql(db, """CREATE TABLE t AS SELECT generate_series(1, 50000) AS k;
               CREATE CONTINUOUS VIEW v AS SELECT k, count(*) FROM t GROUP BY k""")
    sync(db)
    full = stored_bytes(db)
    db.execute("DELETE FROM t WHERE k > 10")
    sync(db)
    await_chores(db)
    assert stored_bytes(db) < full / 20
    assert_right(db, "v", "SELECT k, count(*) FROM t GROUP BY k")


@pytest.mark.slow
def test_kills_during_compaction(new_cluster):
    """With the tiny cache each step flushes, merges and deletes many runs."""
    cluster, db = start(new_cluster, TINY_CACHE)
    join = "SELECT count(*), sum(a.v * b.v) FROM s {0} a JOIN s {0} b USING (k)"
    cql(db, f"""CREATE CONTINUOUS VIEW sums AS {SUMS};
                CREATE CONTINUOUS VIEW pairs AS {join.format("[UNBOUNDED]")}""")
    random = Random(2)
    for _ in range(8):
        send(db, random.randrange(3000), 500, 3)
        pid = worker_pid(db)
        db.execute("INSERT INTO s SELECT i * 7 % 9001, i % 5 FROM generate_series(1, 8000) i")
        time.sleep(random.uniform(0.01, 0.15))
        kill_backend(db, pid)
        db = reconnect(cluster, "app")
    sync(db)
    assert_right(db, "sums", SUMS)
    assert_right(db, "pairs", join.format(""))


DAMAGE = {
    "fails its checksum": "UPDATE {} SET data = set_byte(data, 30, get_byte(data, 30) # 1)",
    "is cut short": "UPDATE {} SET data = substr(data, 1, 3)",
    "is missing": "DELETE FROM {}"}


def damage(db, how, which):
    cql(db, "ALTER CONTINUOUS VIEW v PAUSE")
    sync(db)
    db.execute("CREATE TABLE backup AS TABLE stream_catalog.chunk")
    assert db.execute(f"{DAMAGE[how].format('stream_catalog.chunk')} WHERE {which}").rowcount > 0
    cql(db, "ALTER CONTINUOUS VIEW v RESUME")


@pytest.mark.parametrize("how, which", [
    *[(how, "run > 1 AND position = 0") for how in DAMAGE],
    ("fails its checksum", "position < 0"), ("is missing", "run = 0")])
def test_damage_fails_the_view_until_the_chunk_is_restored(db, how, which):
    cql(db, f"CREATE STREAM s (k int, v int); CREATE CONTINUOUS VIEW v AS {SUMS}")
    send(db, 0, 30_000)
    damage(db, how, which)
    send(db, 0, 30_000)
    status, error = status_of(db, "v")
    assert status == "failed" and "stored state is damaged" in error and error.endswith(how)
    assert rows(db, "SELECT count, count(*) FROM v GROUP BY 1") == [(1, 30_000)]

    db.execute("DELETE FROM stream_catalog.chunk; INSERT INTO stream_catalog.chunk TABLE backup")
    cql(db, "ALTER CONTINUOUS VIEW v RESUME")
    sync(db)
    assert_right(db, "v", SUMS)


@pytest.mark.parametrize("source, remedy", [("TABLE", "RESUME"), ("STREAM", "SET (force = true)")])
def test_damaged_state_is_made_again_from_its_source(db, source, remedy):
    cql(db, f"CREATE {source} s (k int, v int); CREATE CONTINUOUS VIEW v AS {SUMS}")
    send(db, 0, 30_000)
    damage(db, "fails its checksum", "true")
    send(db, 0, 10)
    assert view_status(db, "v") == "failed"
    cql(db, f"ALTER CONTINUOUS VIEW v {remedy}")
    sync(db)
    assert_right(db, "v", SUMS)


def test_nothing_is_lost_while_the_state_cannot_be_written(new_cluster):
    """A limit on the size of files stands for a full disk."""
    cluster, db = start(new_cluster, "1MB", wal_init_zero="off")
    query = "SELECT count(DISTINCT repeat(md5(k::text), 30)) FROM s"
    cql(db, f"CREATE CONTINUOUS VIEW v AS {query}")
    send(db, 0, 1000)
    limit = partial(cluster.run_as_server, shutil.which("prlimit"), f"--pid={worker_pid(db)}")
    limit(f"--fsize={17 << 20}:")
    db.execute("INSERT INTO s SELECT i, 0 FROM generate_series(1000, 29999) i")
    error = wait_until(lambda: view_status(db, "v", "last_error"))
    assert "could not extend file" in error
    assert rows(db, "TABLE v") == [(1000,)]
    limit("--fsize=unlimited:")
    cql(db, "ALTER CONTINUOUS VIEW v RESUME")
    sync(db)
    assert_right(db, "v", query)


@pytest.mark.parametrize("command", ["VACUUM FULL v", "VACUUM FULL stream_catalog.chunk"])
def test_rows_and_chunks_are_found_after_they_move(new_cluster, command):
    _, db = start(new_cluster, "1MB")
    cql(db, f"CREATE CONTINUOUS VIEW v AS {SUMS}")
    for _ in range(3):
        send(db, 0, 10_000, 2)
        send(db, 5000, 10_000)
        db.execute(command)
    send(db, 0, 20_000)
    assert_right(db, "v", SUMS)


def test_a_watched_row_is_updated_once_for_many_transactions(db):
    cql(db, f"""CREATE STREAM s (k int, v int);
                CREATE CONTINUOUS VIEW v AS {SUMS};
                CREATE UNIQUE INDEX ON v (k);
                CREATE INDEX ON v (count);
                CREATE CONTINUOUS VIEW changes AS SELECT CHANGES(*) FROM v""")
    sync(db)
    cql(db, "ALTER CONTINUOUS VIEW v PAUSE")
    db.execute("""DO $$ BEGIN FOR i IN 1 .. 2000 LOOP
                      INSERT INTO s VALUES (0, i), (i / 10 + 1, 1); COMMIT;
                  END LOOP; END $$""")
    cql(db, "ALTER CONTINUOUS VIEW v RESUME")
    sync(db)
    assert_right(db, "v", SUMS)
    assert value(db, "SELECT count(*) FROM changes WHERE k = 0") == 2 * 2000 - 1
    end_worker(db)
    assert 0 < value(db, "SELECT n_tup_upd FROM pg_stat_all_tables WHERE relname = 'v'") < 400


@pytest.mark.parametrize("query", [
    "SELECT t FROM p ORDER BY t LIMIT 10",
    "SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY t), count(*) FROM p"])
def test_a_large_ordered_list_is_not_rewritten_for_each_row(new_cluster, query):
    _, db = start(new_cluster, "1MB", autovacuum="off")
    db.execute("CREATE TABLE p AS SELECT i, repeat(md5(i::text), 6) AS t "
               "FROM generate_series(1, 30000) i")
    cql(db, f"CREATE CONTINUOUS VIEW v AS {query}")
    sync(db)
    assert value(db, "SELECT pg_table_size('stream_catalog.chunk') / pg_table_size('p')") < 8
    db.execute("UPDATE p SET t = md5(t) WHERE i % 2 = 0")
    sync(db)
    assert_right(db, "v", query)


def test_a_key_that_is_evicted_often_is_computed_once(new_cluster):
    cluster, db = start(new_cluster, TINY_CACHE)
    cql(db, """CREATE FUNCTION counted(bigint) RETURNS bigint LANGUAGE plpgsql
                   AS $$ BEGIN RAISE LOG 'the result is computed'; RETURN $1; END $$;
               CREATE AGGREGATE total(bigint) (sfunc = int8pl, stype = bigint, finalfunc = counted);
               CREATE CONTINUOUS VIEW v AS SELECT k, total(v) FROM s GROUP BY k""")
    db.execute("INSERT INTO s SELECT i % 2000 * (i % 2), 1 FROM generate_series(1, 20000) i")
    sync(db)
    assert rows(db, "SELECT total FROM v WHERE k = 0") == [(10_000,)]
    assert cluster.read_log().count("the result is computed") == 1001


def test_an_idle_worker_follows_a_lower_setting(new_cluster):
    _, db = start(new_cluster, "1GB")
    cql(db, f"CREATE CONTINUOUS VIEW v AS {SUMS}")
    send(db, 0, 400_000)
    await_chores(db)
    before = private_kilobytes(pid := worker_pid(db))
    db.execute("ALTER SYSTEM SET stream.state_memory = '1MB'")
    db.execute("SELECT pg_reload_conf()")
    wait_until(lambda: private_kilobytes(pid) < before - 25_000, timeout=10)

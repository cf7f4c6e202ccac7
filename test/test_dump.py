"""Views carry on in a copy of their database: a restored dump, or a promoted standby."""

import shutil
import subprocess

import pytest
from psycopg import errors

from processes import view_status
from support import connect, cql, create_database, rows, sync, value, wait_until

VIEWS = """
    CREATE STREAM s (unused text, ts timestamptz, amount int, mood mood)
        WITH (event_time = ts, lateness = '1 min');
    CREATE CONTINUOUS VIEW counted AS SELECT count(*) FROM s;
    CREATE CONTINUOUS VIEW paused AS SELECT count(*), sum(amount) FROM s;
    CREATE CONTINUOUS VIEW moods AS SELECT mood, array_agg(amount) FROM s GROUP BY mood;
    CREATE CONTINUOUS VIEW sliding AS SELECT sum(amount), min(amount) FROM s [RANGE 5 MINUTES];
    CREATE CONTINUOUS VIEW latest AS SELECT mood, amount FROM s [PARTITION BY mood ROWS 1];
    CREATE CONTINUOUS VIEW hourly WITH (emit = 'final') AS
        SELECT window_start, sum(amount) FROM s [TUMBLE 1 HOUR] GROUP BY window_start;
    CREATE CONTINUOUS VIEW feed AS SELECT ISTREAM(60 / (amount - 2) AS share) FROM s [UNBOUNDED];
"""
NAMES = ("s", "counted", "paused", "moods", "sliding", "latest", "hourly", "feed")


def run_client(cluster, database, program, *arguments):
    done = subprocess.run([cluster.bindir / program, *arguments], text=True,
                          env=cluster.environment(database), capture_output=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def copy_plain(source, target, directory):
    target.psql(run_client(source, "app", "pg_dump"), database="app")


def copy_in_parallel(source, target, directory):
    run_client(source, "app", "pg_dump", "--format=custom", "--file", directory / "dump")
    run_client(target, "app", "pg_restore", "--jobs=4", "--dbname=app", directory / "dump")


def new_target(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    with connect(cluster) as admin:
        admin.execute("CREATE DATABASE app")
    return cluster


def send(db, *amounts):
    """Event time is one minute for each unit."""
    for amount in amounts:
        db.execute("""INSERT INTO s SELECT to_timestamp(60 * n), n,
                          (enum_range(NULL::mood))[1 + n %% 2]
                      FROM (SELECT %s::int) AS event (n)""", (amount,))
    sync(db)


def contents(db):
    return {
        **{name: rows(db, f"SELECT * FROM {name} t ORDER BY t::text") for name in NAMES},
        "views": rows(db, "SELECT name::text, status, late, failed, definition"
                      " FROM stream.views ORDER BY 1"),
        "streams": rows(db, "SELECT name::text, clock, events, event_time FROM stream.streams"),
        "rejects": rows(db, "SELECT name::text, reason, event FROM stream.rejects ORDER BY 1, 3")}


@pytest.mark.parametrize("copy", [copy_plain, copy_in_parallel])
def test_views_carry_on_after_a_restore(new_cluster, tmp_path, copy):
    source, target = new_cluster({"fsync": "off"}), new_target(new_cluster)
    with create_database(source, "app") as original:
        original.execute("CREATE TYPE mood AS ENUM ('good', 'bad')")
        cql(original, VIEWS)
        original.execute("INSERT INTO s VALUES ('dropped', to_timestamp(60), 1, 'bad')")
        original.execute("ALTER TABLE s DROP unused")
        send(original, 2, 3, 4, 5, 6)
        original.execute("ALTER TABLE s RENAME amount TO quantity")
        original.execute("ALTER TABLE s RENAME ts TO happened")
        cql(original, "ALTER CONTINUOUS VIEW paused PAUSE")
        send(original, 7, 8)

        copy(source, target, tmp_path)
        with connect(target, "app") as restored:
            assert contents(restored) == contents(original)
            assert rows(restored, "TABLE paused") == [(6, 21)]

            restored.execute("INSERT INTO s VALUES (to_timestamp(540), 9, 'bad')")
            wait_until(lambda: value(restored, "TABLE counted") == 9)
            send(original, 9)
            for db in original, restored:
                cql(db, "ALTER CONTINUOUS VIEW paused RESUME")
                sync(db)
                assert rows(db, "TABLE paused") == [(9, 45)]
                assert rows(db, "TABLE sliding") == [(30, 4)]
            assert contents(restored) == contents(original)

            for db in original, restored:
                send(db, 70)
                assert rows(db, "SELECT sum FROM hourly") == [(45,)]
            assert contents(restored) == contents(original)
            with pytest.raises(errors.Error, match="counted"):
                restored.execute("DELETE FROM counted")


@pytest.mark.parametrize("copy", [copy_plain, copy_in_parallel])
def test_events_that_no_worker_has_seen_are_restored(new_cluster, tmp_path, copy):
    source = new_cluster({"fsync": "off"})
    with create_database(source, "app") as db:
        cql(db, """CREATE STREAM s (v int);
                   CREATE CONTINUOUS VIEW feed AS SELECT ISTREAM(v) FROM s""")
        db.execute("INSERT INTO s VALUES (0)")
        sync(db)

    # The second dump has events of three clusters, whose transaction ids overlap.
    for generation in range(2):
        source.stop()
        source.configure({"max_worker_processes": 0})
        source.start()
        with connect(source, "app") as db:
            db.execute("INSERT INTO s VALUES (%s)", (3 * generation + 1,))
            cql(db, f"CREATE CONTINUOUS VIEW total{generation} AS SELECT sum(v) FROM s")
            db.execute("INSERT INTO s VALUES (%s)", (3 * generation + 2,))
        copy(source, target := new_target(new_cluster), tmp_path)
        with connect(target, "app") as db:
            db.execute("INSERT INTO s VALUES (%s)", (3 * generation + 3,))
            sync(db)
        source = target

    with connect(source, "app") as db:
        assert rows(db, "SELECT v FROM feed ORDER BY stream_seq") == [(v,) for v in range(7)]
        assert (value(db, "TABLE total0"), value(db, "TABLE total1")) == (21, 21)


def test_restore_over_running_views_takes_them_back(new_cluster, tmp_path):
    cluster = new_cluster({"fsync": "off"})
    with create_database(cluster, "app") as db:
        cql(db, """CREATE STREAM s (v int);
                   CREATE CONTINUOUS VIEW total AS SELECT sum(v) FROM s;
                   INSERT INTO s VALUES (1)""")
        sync(db)
        run_client(cluster, "app", "pg_dump", "--format=custom", "--file", tmp_path / "dump")
        db.execute("INSERT INTO s VALUES (10)")
        sync(db)
        run_client(cluster, "app", "pg_restore", "--clean", "--dbname=app", tmp_path / "dump")
        db.execute("INSERT INTO s VALUES (100)")
        sync(db)
        assert value(db, "TABLE total") == 101


def test_views_start_empty_after_a_schema_only_restore(new_cluster):
    source, target = new_cluster({"fsync": "off"}), new_target(new_cluster)
    with create_database(source, "app") as db:
        cql(db, """CREATE STREAM s (v int);
                   CREATE CONTINUOUS VIEW counted AS SELECT count(*) FROM s;
                   INSERT INTO s VALUES (1), (2)""")
        sync(db)
    target.psql(run_client(source, "app", "pg_dump", "--schema-only"), database="app")
    with connect(target, "app") as db:
        db.execute("INSERT INTO s VALUES (3)")
        sync(db)
        assert rows(db, "TABLE counted") == [(1,)]


def test_standby_reads_and_carries_on_after_promotion(new_cluster):
    primary, standby = new_cluster({"fsync": "off"}), new_cluster()
    standby.stop("immediate")
    shutil.rmtree(standby.data)
    with create_database(primary, "app") as db:
        cql(db, """CREATE STREAM s (v int);
                   CREATE CONTINUOUS VIEW counted AS SELECT count(*) FROM s;
                   CREATE CONTINUOUS VIEW last3 AS SELECT sum(v) FROM s [ROWS 3]""")
        db.execute("INSERT INTO s SELECT generate_series(1, 4)")
        standby.run_as_server("pg_basebackup", "--dbname", primary.conninfo(), "--no-sync",
                              "--checkpoint=fast", "--write-recovery-conf",
                              "--pgdata", str(standby.data))
        standby.configure({})
        standby.start()
        db.execute("INSERT INTO s SELECT generate_series(5, 10)")
        sync(db)

    with connect(standby, "app") as db:
        wait_until(lambda: rows(db, "TABLE counted") == [(10,)])
        assert value(db, "SELECT count(*) FROM s") == 10
        assert value(db, "SELECT sum(v) FROM stream.window(NULL::s, 3)") == 27
        assert value(db, "SELECT events FROM stream.streams") == 10
        assert view_status(db, "counted") == "running"
        assert rows(db, "TABLE stream.rejects") == []
        assert rows(db, "SELECT stream.explain('counted')")
        for statement in ("INSERT INTO s VALUES (0)", "COPY s FROM STDIN", "SELECT stream.sync()",
                          "DO LANGUAGE cql 'CREATE STREAM t (v int)'"):
            with pytest.raises(errors.ReadOnlySqlTransaction):
                db.execute(statement)

        primary.stop("immediate")
        assert value(db, "SELECT pg_promote()")
        db.execute("INSERT INTO s VALUES (11)")
        wait_until(lambda: value(db, "TABLE counted") == 11)
        assert value(db, "TABLE last3") == 30


def test_restore_into_a_database_that_had_the_extension_first(new_cluster):
    source, target = new_cluster({"fsync": "off"}), new_cluster({"fsync": "off"})
    with create_database(target, "app") as restored, create_database(source, "app") as original:
        cql(original, "CREATE STREAM s (v int); CREATE CONTINUOUS VIEW t AS SELECT sum(v) FROM s")
        original.execute("INSERT INTO s VALUES (1)")
        sync(original)
        dump = run_client(source, "app", "pg_dump")
        target.psql(dump.replace("CREATE SCHEMA stream;", ""), database="app")
        restored.execute("INSERT INTO s VALUES (2)")
        sync(restored)
        assert rows(restored, "TABLE s") == [(1,), (2,)]
        assert value(restored, "TABLE t") == 3

"""Views, triggers and consumers carry on in a restored dump."""

import subprocess

import pytest
from psycopg import errors

from support import application
from support import connect, cql, create_database, rows, run_client, sync, value, wait_until
from support.dumps import copy_in_parallel, copy_plain, new_target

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


@pytest.mark.slow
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


@pytest.fixture(scope="module")
def dumps_under_load(shared_cluster, tmp_path_factory):
    directory = tmp_path_factory.mktemp("dumps")
    application.create(shared_cluster, "dumped").close()
    with application.Load(shared_cluster, "dumped") as load:
        for form, *options in ["plain"], ["custom"], ["directory", "--jobs=3"]:
            load.wait_for_commits(30)
            run_client(shared_cluster, "dumped", "pg_dump", "--format", form, *options,
                       "--file", directory / form)
    with connect(shared_cluster) as admin:
        admin.execute("DROP DATABASE dumped WITH (FORCE)")
    return directory


RESTORES = {
    "plain": [("psql", "-Xq", "--set=ON_ERROR_STOP=1", "--file", "plain")],
    "one transaction": [("pg_restore", "--single-transaction", "--no-owner", "--no-acl", "custom")],
    "parallel": [("pg_restore", "--jobs=4", "directory")],
    "sections": [("pg_restore", f"--section={section}", "custom")
                 for section in ("pre-data", "data", "post-data")],
    "schema only": [("pg_restore", "--schema-only", "custom")],
    "schema only, parallel": [("pg_restore", "--schema-only", "--jobs=4", "directory")]}


@pytest.mark.slow
@pytest.mark.parametrize("how", RESTORES)
def test_dump_taken_under_load_carries_on(dumps_under_load, new_cluster, how):
    target = new_target(new_cluster)
    for *command, file in RESTORES[how]:
        run_client(target, "app", *command, dumps_under_load / file, "--dbname=app")
    with connect(target, "app") as db:
        assert (value(db, "SELECT count(*) FROM sent") == 0) == how.startswith("schema only")
        application.assert_carries_on(db)


def test_data_is_refused_on_top_of_a_started_schema(dumps_under_load, new_cluster):
    target = new_target(new_cluster)
    run_client(target, "app", "pg_restore", "--schema-only", "--dbname=app",
               dumps_under_load / "custom")
    done = subprocess.run([target.bindir / "pg_restore", "--data-only", "--schema=stream_catalog",
                           "--dbname=app", dumps_under_load / "custom"],
                          env=target.environment(), capture_output=True, text=True)
    assert done.returncode != 0 and "use --section" in done.stderr
    with connect(target, "app") as db:
        application.assert_carries_on(db)


def test_view_that_looks_up_a_materialized_view_waits_for_its_refresh(new_cluster):
    source, target = new_cluster({"fsync": "off"}), new_target(new_cluster)
    with create_database(source, "app") as db:
        # A restore refreshes in order of name, and so this after stream.ready.
        cql(db, """CREATE SCHEMA warehouse;
                   CREATE MATERIALIZED VIEW warehouse.rates AS SELECT 10 AS rate;
                   CREATE STREAM s (v int);
                   CREATE CONTINUOUS VIEW total AS SELECT sum(v * rate) FROM s, warehouse.rates""")
        sync(db)
    source.stop()
    source.configure({"max_worker_processes": 0})
    source.start()
    source.psql("INSERT INTO s VALUES (2)", database="app")
    dump = run_client(source, "app", "pg_dump")
    late = "REFRESH MATERIALIZED VIEW warehouse.rates;"
    assert dump.index("REFRESH MATERIALIZED VIEW stream.ready;") < dump.index(late)
    target.psql(dump.replace(late, f"SELECT pg_sleep(0.3); {late}"), database="app")
    with connect(target, "app") as db:
        sync(db)
        assert rows(db, "SELECT status FROM stream.views") == [("running",)]
        assert value(db, "TABLE total") == 20


def test_extension_is_dropped_whole_after_a_restore(new_cluster):
    source, target = new_cluster({"fsync": "off"}), new_target(new_cluster)
    with create_database(source, "app") as db:
        cql(db, "CREATE STREAM s (v int); DROP STREAM s")
    copy_plain(source, target, None)
    for cluster in source, target:
        with connect(cluster, "app") as db:
            db.execute("DROP EXTENSION stream")
            assert rows(db, "SELECT evtname FROM pg_event_trigger") == []

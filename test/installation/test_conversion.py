"""The state that version 0.1 stored converts once, whole, and in one transaction.

A real 0.1 makes all the databases once. Each test runs this version on a copy of its data
directory, and updates the extension in one of them.
"""

import re
from collections import Counter
from types import SimpleNamespace

import pytest

from support import (TINY_CACHE, connect, cql, create_database, each_cache, rows, run_client,
                     status_of, sync, trim, value, wait_until)
from tools.cluster import Cluster
from tools.released import RELEASES

pytestmark = pytest.mark.slow

UPDATE = "ALTER EXTENSION stream UPDATE"
MINUTES_BEFORE, MINUTES_AFTER = range(4), range(4, 7)

TICKS = """
    CREATE STREAM ticks (ts timestamptz, k int) WITH (event_time = ts);
    CREATE TABLE names AS SELECT k, 'n' || k % 2 AS name FROM generate_series(0, 9) k;
    CREATE VIEW shown AS TABLE names;
    CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int);"""

# The joins' journals shift the old numbers of all the nodes above them.
BY_NAME = "name, count(*) {} FROM ticks [UNBOUNDED] JOIN names USING (k) GROUP BY name"

SMALL_DATABASES = {
    "interrupted": """
        CREATE FUNCTION gated(total int) RETURNS int LANGUAGE sql
            AS 'SELECT pg_advisory_xact_lock_shared(1); SELECT total';
        CREATE AGGREGATE gated_total(int) (sfunc = int4pl, stype = int, finalfunc = gated);
        CREATE CONTINUOUS VIEW v AS SELECT ts, gated_total(1) AS n FROM ticks GROUP BY ts""",
    "replaced": f"""
        CREATE CONTINUOUS VIEW widened AS SELECT k, count(*) FROM ticks GROUP BY k;
        CREATE CONTINUOUS VIEW widened_twice AS SELECT k, count(*) FROM ticks GROUP BY k;
        CREATE CONTINUOUS VIEW joined AS SELECT {BY_NAME.format("")};
        CREATE CONTINUOUS VIEW joined_by_old AS SELECT {BY_NAME.format("")};
        CREATE CONTINUOUS VIEW unheld WITH (every = '1 h') AS
            SELECT count(*) FROM ticks [UNBOUNDED];
        CREATE CONTINUOUS VIEW rebuilt AS SELECT count(*) FROM ticks""",
    "changed": f"""
        CREATE CONTINUOUS VIEW shifted AS
            SELECT name, 0 AS n FROM shown UNION ALL SELECT 'ticks', count(*) FROM ticks;
        CREATE CONTINUOUS VIEW paned AS
            SELECT total(1) FROM ticks [RANGE 1 MINUTE SLIDE 10 SECONDS];
        CREATE CONTINUOUS VIEW damaged AS SELECT {BY_NAME.format("")}"""}


def tick(db, first, last):
    db.execute("""INSERT INTO ticks SELECT to_timestamp(s), s %% 10
                  FROM generate_series(%s::int, %s) s""", [first, last])


def view_names(db):
    return [name for name, in rows(db, "SELECT name::text FROM stream.views ORDER BY 1")]


def for_each_view(db, action):
    cql(db, "".join(f"ALTER CONTINUOUS VIEW {name} {action};" for name in view_names(db)))


def assert_all_run(db):
    sync(db)
    stopped = rows(db, "SELECT name::text, last_error FROM stream.views WHERE status <> 'running'")
    assert not stopped, str(stopped)


def results(db):
    """All that can be seen of each view, but for the order of most of one instant's rows."""
    assert_all_run(db)
    found = {name: sorted(rows(db, f"SELECT (to_jsonb(found) - %s::text[])::text FROM {name} found",
                               [[] if name == "repeated_in_order" else ["stream_seq"]]))
             for name in view_names(db)}
    return found | {"late": rows(db, "SELECT name::text, late FROM stream.views ORDER BY 1")}


def send(db, minute):
    db.execute("SELECT send(%s)", [minute])
    sync(db)


def make_every_state(cluster, database):
    cluster.psql(f"CREATE DATABASE {database}")
    cluster.psql((RELEASES["0.1"].fixture / "every_state.sql").read_text(), database=database)
    with connect(cluster, database) as db:
        sync(db)
        for minute in MINUTES_BEFORE:
            send(db, minute)


def make_small(cluster, database):
    with create_database(cluster, database) as db:
        cql(db, TICKS + SMALL_DATABASES[database])
        tick(db, 1, 3000)
        sync(db)
        if database != "replaced":
            return
        trim(db, "ticks")
        for_each_view(db, "PAUSE")
        cql(db, f"""
            CREATE OR REPLACE CONTINUOUS VIEW widened_twice AS
                SELECT k, count(*), min(ts) FROM ticks GROUP BY k;
            CREATE OR REPLACE CONTINUOUS VIEW joined_by_old AS
                SELECT {BY_NAME.format(", max(k)")}""")


@pytest.fixture(scope="module")
def old(old_installation):
    """A cluster of 0.1, and by minute the results of a twin of "every_state" that stayed there."""
    with Cluster(old_installation, {"fsync": "off", "max_worker_processes": 16}) as cluster:
        make_every_state(cluster, "twin")
        with connect(cluster, "twin") as db:
            expected = {MINUTES_BEFORE[-1]: results(db)}
            assert [name for name, found in expected[MINUTES_BEFORE[-1]].items() if not found] \
                == ["not_begun"]
            for minute in MINUTES_AFTER:
                send(db, minute)
                expected[minute] = results(db)
        cluster.psql("DROP DATABASE twin WITH (FORCE)")
        make_every_state(cluster, "every_state")
        for database in SMALL_DATABASES:
            make_small(cluster, database)
        yield SimpleNamespace(cluster=cluster, expected=expected)


@pytest.fixture
def upgraded(old, installation, state_memory):
    # A view whose turn is cut short would begin its conversion again.
    settings = {"stream.turn_timeout": 0,
                **({"stream.state_memory": state_memory} if state_memory else {})}
    with Cluster(installation, settings, backup_of=old.cluster) as cluster:
        yield cluster


def conversions(cluster):
    return sorted(re.findall(r'converting the state of continuous view "(\w+)"',
                             cluster.read_log()))


def old_chunks(db):
    return value(db, "SELECT count(*) FROM stream_catalog.state")


def assert_same(found, expected):
    def surplus(ours, theirs):
        return list(Counter(ours) - Counter(theirs))[:5]

    assert not (differences := {
        name: (surplus(found[name], expected[name]), surplus(expected[name], found[name]))
        for name in expected if found[name] != expected[name]}), str(differences)


def assert_goes_on_like_twin(cluster, database, expected):
    with connect(cluster, database) as db:
        assert_same(results(db), expected[MINUTES_BEFORE[-1]])
        # No event is needed to make a view convert, and none is rebuilt instead.
        assert (conversions(cluster), old_chunks(db)) == (sorted(view_names(db)), 0)
        send(db, MINUTES_AFTER[0])
        assert_same(results(db), expected[MINUTES_AFTER[0]])

    cluster.stop()
    cluster.start()
    with connect(cluster, database) as db:
        for minute in MINUTES_AFTER[1:]:
            send(db, minute)
            assert_same(results(db), expected[minute])
        assert conversions(cluster) == sorted(view_names(db))


@each_cache
def test_every_state_converts_in_place(old, upgraded):
    upgraded.psql(UPDATE, database="every_state")
    assert_goes_on_like_twin(upgraded, "every_state", old.expected)


def test_every_state_converts_from_a_dump(old, new_cluster):
    cluster = new_cluster({"fsync": "off"})
    cluster.psql("CREATE DATABASE restored")
    cluster.psql(run_client(old.cluster, "every_state", "pg_dump"), database="restored")
    assert_goes_on_like_twin(cluster, "restored", old.expected)


@pytest.mark.parametrize("state_memory", [TINY_CACHE])
def test_interrupted_conversion_starts_again(upgraded):
    """The gate stops the replay, by when the tiny cache has had the groups written."""
    def stop_at_gate(db):
        return wait_until(lambda: value(db, """SELECT max(pid) FROM pg_locks
                                               WHERE locktype = 'advisory' AND NOT granted"""))

    with connect(upgraded, "interrupted") as db:
        before = old_chunks(db)
        db.execute("SELECT pg_advisory_lock(1)")
        db.execute(UPDATE)
        db.execute("SELECT pg_terminate_backend(%s, 60000)", [stop_at_gate(db)])
        stop_at_gate(db)
        assert value(db, "SELECT pg_relation_size('stream_catalog.chunk')") > 0
        assert (old_chunks(db), value(db, "SELECT count(*) FROM stream_catalog.chunk")) \
            == (before, 0)
        upgraded.stop("immediate")

    upgraded.start()
    with connect(upgraded, "interrupted") as db:
        tick(db, 2001, 4000)
        sync(db)
        assert rows(db, "SELECT n, count(*) FROM v GROUP BY n ORDER BY n") == [(1, 3000), (2, 1000)]
        assert (conversions(upgraded), old_chunks(db)) == (["v"] * 3, 0)


def test_paused_view_is_replaced_before_it_converts(upgraded):
    with connect(upgraded, "replaced") as db:
        db.execute(UPDATE)
        assert re.search(r"Aggregate.*\(in=3000 ",
                         value(db, "SELECT string_agg(line, E'\n') "
                                   "FROM stream.explain('joined') line"))
        cql(db, f"""
            CREATE OR REPLACE CONTINUOUS VIEW widened AS
                SELECT k, count(*), count(ts) AS later FROM ticks GROUP BY k;
            CREATE OR REPLACE CONTINUOUS VIEW widened_twice AS
                SELECT k, count(*), min(ts), count(ts) AS later FROM ticks GROUP BY k;
            CREATE OR REPLACE CONTINUOUS VIEW joined AS SELECT {BY_NAME.format(", max(k)")};
            ALTER CONTINUOUS VIEW joined SET (notify = 'joined');
            ALTER CONTINUOUS VIEW unheld RESET (every);
            CREATE OR REPLACE CONTINUOUS VIEW rebuilt WITH (force = true) AS
                SELECT count(*) FROM ticks WHERE k = 1""")
        tick(db, 3001, 3100)
        assert conversions(upgraded) == []
        assert value(db, "SELECT count(*) FROM stream_catalog.progress WHERE manifest IS NULL "
                         "AND view IN (SELECT id FROM stream_catalog.registry)") == 6
        for_each_view(db, "RESUME")
        assert_all_run(db)

        for name in "widened", "widened_twice":
            assert rows(db, f"SELECT count, later FROM {name}") == [(310, 10)] * 10
        db.execute("DELETE FROM names WHERE k = 9")
        sync(db)
        for name in "joined", "joined_by_old":
            assert sorted(rows(db, f"TABLE {name}")) == [("n0", 1550, 8), ("n1", 1240, 7)]
        assert (rows(db, "TABLE unheld"), rows(db, "TABLE rebuilt")) == ([(3100,)], [(10,)])
        assert conversions(upgraded) == [name for name in view_names(db) if name != "rebuilt"]
        assert old_chunks(db) == 0


def test_state_that_does_not_fit_is_not_converted(upgraded):
    with connect(upgraded, "changed") as db:
        db.execute("""
            ALTER VIEW shown SET (security_barrier);
            CREATE OR REPLACE AGGREGATE total(int) (sfunc = int4pl, stype = int,
                                                    combinefunc = int4pl);
            UPDATE stream_catalog.state SET data = substr(data, 1, length(data) - 1)
            WHERE view = (SELECT id FROM stream_catalog.registry
                          WHERE relation = 'damaged'::regclass)""")
        db.execute(UPDATE)
        tick(db, 3001, 3020)
        sync(db)
        assert (value(db, "SELECT max(n) FROM shifted"), value(db, "TABLE paned")) == (3020, 60)
        assert status_of(db, "damaged")[0] == "failed"

        cql(db, "ALTER CONTINUOUS VIEW damaged SET (force = true)")
        sync(db)
        assert sorted(rows(db, "TABLE damaged")) == [("n0", 1510), ("n1", 1510)]
        assert (set(conversions(upgraded)), old_chunks(db)) == ({"damaged"}, 0)

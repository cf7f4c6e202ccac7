"""Dumps without stream_catalog, and tools that drop what they do not know."""

import subprocess
from datetime import datetime, timezone

import psycopg
import pytest

from support import connect, cql, create_database, rows, run_client, status_of, sync, value

PAST = datetime(2025, 1, 1, tzinfo=timezone.utc)


@pytest.fixture
def shop(db, new_role):
    owner = new_role("owner")
    db.execute("CREATE TABLE orders (amount int); GRANT SELECT, TRIGGER ON orders TO PUBLIC")
    db.execute(f"GRANT USAGE ON SCHEMA public TO {owner}; SET ROLE {owner}")
    cql(db, """CREATE STREAM clicks (ts timestamptz) WITH (event_time = ts);
               CREATE STREAM copies AS TABLE clicks;
               CREATE TABLE calls (ts timestamptz);
               CREATE FUNCTION note(clicks) RETURNS void LANGUAGE sql
                   AS 'INSERT INTO calls VALUES ($1.ts)';
               CREATE CONTINUOUS TRIGGER noting ON clicks FOR EACH EVENT EXECUTE FUNCTION note;
               CREATE CONTINUOUS VIEW spend AS SELECT sum(amount) FROM orders;
               CREATE CONTINUOUS VIEW doubled AS SELECT 2 * sum FROM spend;
               CREATE CONTINUOUS VIEW feed AS SELECT CHANGES(amount) FROM orders;
               CREATE CONTINUOUS VIEW total AS SELECT count(*) FROM copies;
               CREATE CONTINUOUS VIEW logged AS SELECT ISTREAM(ts) FROM clicks;
               CREATE CONTINUOUS VIEW daily AS
                   SELECT window_start, count(*) FROM clicks [TUMBLE 1 DAY] GROUP BY 1""")
    db.execute("RESET ROLE; INSERT INTO orders VALUES (10), (20)")
    db.execute("INSERT INTO clicks VALUES (%s), (%s)", [PAST, PAST])
    sync(db)
    return db


@pytest.fixture
def copy(db, shared_cluster):
    name = f"{db.info.dbname}_copy"
    with create_database(shared_cluster, name) as connection:
        connection.execute("DROP SCHEMA public")
        yield connection
    db.execute(f"DROP DATABASE {name} WITH (FORCE)")


def restore(cluster, database, *arguments):
    """Returns what it says, which has the server's warnings only with --verbose."""
    done = subprocess.run([cluster.bindir / "pg_restore", "-e", "-d", database, *arguments],
                          env=cluster.environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def check_starts_afresh(db):
    db.execute("INSERT INTO clicks VALUES (now()); INSERT INTO orders VALUES (5)")
    sync(db)
    assert rows(db, "SELECT status, count(*) FROM stream.views GROUP BY 1") == [("running", 7)]
    assert rows(db, "SELECT * FROM spend, doubled, total") == [(35, 70, 1)]
    assert value(db, "SELECT count(*) FROM clicks") == 1
    assert value(db, "SELECT count(*) FROM calls") == 3
    assert value(db, "SELECT sum(amount * stream_diff) FROM feed") == 35
    assert rows(db, "SELECT stream_seq FROM logged ORDER BY 1") == [(1,), (2,), (3,)]
    assert rows(db, "SELECT count FROM daily ORDER BY window_start") == [(2,), (1,)]


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--jobs=2"], ["--single-transaction"]])
@pytest.mark.parametrize("has_streams", [False, True])
def test_dump_of_one_schema(shop, copy, shared_cluster, tmp_path, options, has_streams):
    if has_streams:
        cql(copy, "CREATE SCHEMA other; CREATE STREAM other.s (n int)")
    run_client(shared_cluster, shop.info.dbname, "pg_dump", "-Fc", "-n", "public",
               "-f", tmp_path / "dump")
    warnings = restore(shared_cluster, copy.info.dbname, "--verbose", *options, tmp_path / "dump")
    assert warnings.count("the streams start empty") == 1
    check_starts_afresh(copy)


def test_dump_of_one_schema_over_its_original(shop, shared_cluster, tmp_path):
    run_client(shared_cluster, shop.info.dbname, "pg_dump", "-Fc", "-n", "public",
               "-f", tmp_path / "dump")
    shop.execute("INSERT INTO orders VALUES (1000)")
    restore(shared_cluster, shop.info.dbname, "--clean", tmp_path / "dump")
    check_starts_afresh(shop)


def test_dump_of_one_schema_and_the_extension_carries_on(shop, copy, shared_cluster, tmp_path):
    run_client(shared_cluster, shop.info.dbname, "pg_dump", "-Fc", "-n", "public", "-e", "stream",
               "-f", tmp_path / "dump")
    assert "WARNING" not in restore(shared_cluster, copy.info.dbname, "-v", tmp_path / "dump")
    copy.execute("INSERT INTO clicks VALUES (now())")
    sync(copy)
    assert value(copy, "TABLE total") == 3


def test_handwritten_definition_captures_nothing(db, new_role, shared_cluster):
    forger = new_role("forger")
    db.execute(f"CREATE TABLE t (n int); GRANT SELECT ON t TO {forger}")
    with psycopg.connect(shared_cluster.conninfo(db.info.dbname), user=forger,
                         autocommit=True) as session:
        session.execute("SET check_function_bodies = off; "
                        "SELECT set_config('search_path', '', false)")
        session.execute("""
            CREATE TABLE public.v (n int);
            CREATE TRIGGER stream_guard BEFORE INSERT ON public.v EXECUTE FUNCTION stream.guard();
            CREATE VIEW public.junk AS SELECT stream.continuous(0, '', '{}', '{}');
            CREATE VIEW public.q AS SELECT * FROM (TABLE public.t) query
                WHERE stream.continuous('public.v', 'table', '{}', '{}')""")
        sync(session)
    assert status_of(db, "v")[0] == "failed"
    assert rows(db, "SELECT FROM pg_trigger WHERE tgrelid = 't'::regclass") == []


@pytest.mark.parametrize("prelude", ["", "SET check_function_bodies = off"])
def test_parts_cannot_be_dropped_alone(shop, shared_cluster, prelude):
    trigger = value(shop, "SELECT relation::text FROM stream.triggers")
    with connect(shared_cluster, shop.info.dbname) as tool:
        tool.execute(prelude)
        for part in ('VIEW "spend$query"', 'VIEW IF EXISTS absent, "copies$query"',
                     'VIEW "feed$query" CASCADE', f"VIEW {trigger}",
                     "MATERIALIZED VIEW stream.ready"):
            with pytest.raises(psycopg.errors.DependentObjectsStillExist, match="cannot drop"):
                tool.execute(f"DROP {part}")
    shop.execute("INSERT INTO orders VALUES (70)")
    sync(shop)
    assert value(shop, "TABLE spend") == 100

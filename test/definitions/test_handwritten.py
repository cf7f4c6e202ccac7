"""Definitions that a role writes with plain DDL, as a dump does, get the checks of CREATE."""

import psycopg
import pytest

from support import cql, rows, status_of, sync, trim, value

TABLE = "CREATE TABLE v (k text, n bigint);"
GUARD = "CREATE TRIGGER stream_guard BEFORE INSERT ON v EXECUTE FUNCTION stream.guard();"
COUNTS = "SELECT k, count(*) AS n FROM s GROUP BY k"


def definition(query, table="v"):
    return f"""CREATE VIEW {table}_query AS SELECT * FROM ({query}) query
               WHERE stream.continuous('{table}', 'table', '{{}}', '{{}}');"""


@pytest.fixture
def write(db, new_role):
    """Run DDL as a role that may read the stream s but not hidden, and have it started."""
    role = new_role("writer")
    cql(db, f"CREATE STREAM s (k text); CREATE STREAM hidden (k text); GRANT ALL ON s TO {role}")

    def run(statements):
        db.execute(f"SET ROLE {role}; {statements}")
        # As pg_dump does it. SET would store the path as a pair of quotes.
        db.execute("SET check_function_bodies = off; SELECT set_config('search_path', '', false)")
        db.execute("CREATE VIEW public.last_of_dump AS SELECT")
        db.execute("RESET ALL; RESET ROLE")
        sync(db)
        db.execute("INSERT INTO s VALUES ('a'); INSERT INTO hidden VALUES ('a')")
        sync(db)
    return run


def test_sound_definitions_start(db, write):
    write(TABLE + GUARD + definition(COUNTS) + """
        CREATE FUNCTION f(s) RETURNS int RETURN 1;
        CREATE VIEW t AS SELECT FROM s new
          WHERE stream.continuous_trigger('t', true, f(new.*), '{}', '{}')""")
    assert rows(db, "TABLE v") == [("a", 1)]
    assert value(db, "SELECT calls FROM stream.triggers") == 1


def test_only_the_settings_that_a_view_keeps_reach_its_worker(db, write):
    query = """SELECT current_setting('exit_on_error') || current_setting('TimeZone') AS k,
                      1::bigint AS n FROM s"""
    write(TABLE + GUARD + definition(query).replace("{}')", "{exit_on_error=on,TimeZone=Cuba}')"))
    assert rows(db, "TABLE v") == [("offCuba", 1)]


@pytest.mark.parametrize("rest", [
    definition("TABLE v"),
    "CREATE TABLE w (LIKE v);" + GUARD.replace("ON v", "ON w")
    + definition("TABLE w") + definition("TABLE v", "w")], ids=["itself", "each other"])
def test_views_in_a_cycle_fail(db, write, rest):
    write(TABLE + GUARD + rest)
    assert value(db, "SELECT count(*) FROM stream.views WHERE status = 'failed'") == 1


@pytest.mark.parametrize("output", [
    "CREATE VIEW v AS SELECT '' AS k, 1::bigint AS n;",
    "CREATE TABLE v (k text, n bigint) PARTITION BY LIST (k);",
    "CREATE FOREIGN TABLE v (k text, n bigint) SERVER stream;",
    "CREATE FOREIGN TABLE v (k text OPTIONS (id '1', missing 'z'), n bigint OPTIONS (id '2')) "
    "SERVER stream;",
    "CREATE FOREIGN TABLE v (k text OPTIONS (id '1'), n bigint OPTIONS (id '01')) SERVER stream;",
    "CREATE TABLE v (k text);"])
def test_unfit_relation_is_not_started(db, write, output):
    write(output + GUARD + definition(COUNTS))
    assert rows(db, "TABLE stream.views") == rows(db, "TABLE stream.health") == []
    assert value(db, "SELECT count(*) FROM stream.streams") == 2


def test_reader_without_rights_keeps_no_events(db, write):
    write(TABLE + GUARD + definition(COUNTS.replace("FROM s", "FROM hidden")) + """
        CREATE FUNCTION f(hidden) RETURNS int RETURN 1;
        CREATE VIEW t AS SELECT FROM hidden new
          WHERE stream.continuous_trigger('t', true, f(new.*), '{}', '{}')""")
    assert status_of(db, "v")[0] == "failed"
    trim(db, "hidden")
    db.execute("GRANT SELECT ON hidden TO PUBLIC")
    cql(db, "CREATE OR REPLACE CONTINUOUS VIEW v AS " + COUNTS.replace("FROM s", "FROM hidden"))
    db.execute("INSERT INTO hidden VALUES ('b')")
    sync(db)
    assert rows(db, "TABLE v") == [("b", 1)]


def test_views_table_cannot_become_typed(db):
    cql(db, f"""CREATE STREAM s (k text); CREATE CONTINUOUS VIEW v AS {COUNTS};
                CREATE TYPE pair AS (k text, n bigint)""")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="cannot change the type"):
        db.execute("ALTER TABLE v OF pair")

"""Bare statements: with the stream_grammar library, and without it."""

import platform
import random
import re
import subprocess
from pathlib import Path

import psycopg
import pytest
from psycopg import errors, sql

from support import connect, create_database, cql, rows, sync, value
from tools.cluster import BARE_STATEMENTS, Cluster

attaches = pytest.mark.skipif((platform.system(), platform.machine()) != ("Linux", "x86_64"),
                              reason="stream_grammar attaches only under Linux on x86-64")

WARNING = "WARNING:  stream_grammar could not attach"

STATEMENTS = [
    "CREATE STREAM t (a int NOT NULL) WITH (retention = '1 hour')",
    "CREATE STREAM IF NOT EXISTS s (a int)",
    "CREATE STREAM t AS SELECT a FROM s WHERE a > 0",
    "CREATE CONTINUOUS VIEW w AS SELECT ISTREAM(a) FROM s [ROWS 2]",
    "CREATE CONTINUOUS VIEW IF NOT EXISTS v AS SELECT a FROM s",
    "CREATE OR REPLACE CONTINUOUS VIEW v AS SELECT count(*) FROM s",
    "CREATE CONTINUOUS TRIGGER g ON s FOR EACH EVENT EXECUTE FUNCTION f",
    "ALTER STREAM s ADD COLUMN b int",
    "ALTER STREAM s RENAME TO t",
    "ALTER CONTINUOUS VIEW v PAUSE",
    "ALTER CONTINUOUS VIEW v RENAME TO w",
    "ALTER CONTINUOUS TRIGGER g ON s PAUSE",
    "DROP STREAM s",
    "DROP STREAM IF EXISTS s, t CASCADE",
    "DROP CONTINUOUS VIEW v",
    "DROP CONTINUOUS TRIGGER IF EXISTS g ON s",
]

# PostgreSQL's own statements, right and wrong, that look a little like ours
LOOKALIKES = [
    "SELECT 'x; DROP STREAM s', E'\\'; DROP STREAM s', $q$; DROP STREAM s$q$",
    'SELECT 1 AS "; DROP STREAM s"',
    "SELECT 1 /* /* */ ; DROP STREAM s; */ -- ; DROP STREAM s",
    "CREATE TABLE stream (stream int, continuous int); ALTER TABLE stream DROP stream",
    "CREATE TABLE t (continuous int); ALTER TABLE t ALTER continuous TYPE text",
    "CREATE /* STREAM */ TABLE t ()",
    "DO $$ BEGIN RAISE 'drop stream'; END $$",
    "DO $$ BEGIN PERFORM 'drop stream'; END $$ LANGUAGE plpgsql",
    'DROP "stream" s',
    "DROP streams s",
    "CREATE OR REPLACE STREAM s (a int)",
    "EXPLAIN CREATE STREAM s (a int)",
    "CREATE RULE r AS ON INSERT TO t DO (SELECT 1; DROP STREAM s)",
    "CREATE PROCEDURE p() BEGIN ATOMIC SELECT 1; DROP STREAM s; END",
    "SELECT 'drop stream",
    "/* drop stream */ ;;",
]


@pytest.fixture(scope="module")
def cluster(installation):
    with Cluster(installation, {**BARE_STATEMENTS, "fsync": "off"}) as result:
        create_database(result, "bare").close()
        yield result


@pytest.fixture
def bare(cluster):
    """A connection to a server that has the library, and an empty schema."""
    with connect(cluster, "bare") as connection:
        yield connection
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")


def failure(connection, text, **options):
    with pytest.raises(psycopg.Error) as raised:
        connection.execute(text, **options)
    return raised.value.diag


def from_position(text, diagnostics):
    """The text from where an error points."""
    assert diagnostics.internal_query is None
    return text[int(diagnostics.statement_position) - 1:]


def outcome(connection, text):
    """What a text does, or how it fails.  It is rolled back."""
    with connection.transaction(force_rollback=True):
        try:
            cursor = connection.execute(text)
        except psycopg.Error as error:
            position = error.diag.statement_position
            return error.sqlstate, error.diag.message_primary, position and text[int(position) - 1:]
        return (cursor.statusmessage, cursor.description and cursor.fetchall(),
                rows(connection, "SELECT relname, relkind, relnatts FROM pg_class "
                                 "WHERE relnamespace = 'public'::regnamespace "
                                 "AND relname !~ '[0-9]' ORDER BY 1"))


def assert_as_in_a_block(connection, statement):
    typed = outcome(connection, statement)
    wrapped = outcome(connection, f"DO LANGUAGE cql $cql${statement}$cql$")
    if wrapped[0] == "DO":
        assert typed[1:] == wrapped[1:], statement
    else:
        assert typed == (*wrapped[:2], wrapped[2] and wrapped[2].removesuffix("$cql$")), statement


@attaches
def test_script_in_psql(cluster, bare):
    shown = cluster.psql("""
        \\set QUIET off
        CREATE STREAM s (a int, note text DEFAULT ';');
        -- A comment; and a statement of several lines.
        create Continuous /* ; */ VIEW v AS
            SELECT sum(a) FROM s [ROWS 2];
        INSERT INTO s VALUES (1), (2), (4);
        SELECT stream.sync() \\gset
        TABLE v;
        ALTER CONTINUOUS VIEW v PAUSE;
        DROP CONTINUOUS VIEW v; DROP STREAM s
        """, "-At", database="bare")
    assert shown.splitlines() == ["CREATE FOREIGN TABLE", "CREATE VIEW", "INSERT 0 3", "6",
                                  "ALTER VIEW", "DROP VIEW", "DROP FOREIGN TABLE"]
    assert WARNING not in cluster.read_log()


@attaches
def test_every_statement_does_what_it_does_in_a_block(bare):
    cql(bare, "CREATE STREAM s (a int); CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    sync(bare)
    for statement in STATEMENTS:
        assert_as_in_a_block(bare, statement)


@attaches
def test_damaged_statements_fail_as_they_do_in_a_block(bare):
    cql(bare, "CREATE STREAM s (a int); CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    sync(bare)
    chance = random.Random(1)
    debris = ["(", ")", "[", "]", "é", "'€;'", '"é"', "/*é;*/", "--é\n", "$1", ",", "stream", ""]
    for _ in range(500):
        opening, rest = re.match("(.*?(?:STREAM|CONTINUOUS) )(.*)",
                                 chance.choice(STATEMENTS)).groups()
        words = rest.split()
        for _ in range(chance.randint(1, 3)):
            words[chance.randrange(len(words))] = chance.choice(debris)
        assert_as_in_a_block(bare, opening + " ".join(words))


@attaches
def test_several_statements_in_one_message(bare):
    cursor = bare.execute("""CREATE STREAM "é" (a int);; INSERT INTO "é" VALUES (7);
                             CREATE/*é*/STREAM t ();DO $$BEGIN END$$; TABLE "é"; DROP STREAM t""")
    results = [(cursor.statusmessage, None)]
    while cursor.nextset():
        results.append((cursor.statusmessage, cursor.description and cursor.fetchall()))
    assert results == [("CREATE FOREIGN TABLE", None), ("INSERT 0 1", None),
                       ("CREATE FOREIGN TABLE", None), ("DO", None), ("SELECT 1", [(7,)]),
                       ("DROP FOREIGN TABLE", None)]


@attaches
def test_one_message_is_one_transaction(bare):
    assert failure(bare, "CREATE STREAM s (a int); SELECT 1 / 0").sqlstate == "22012"
    bare.execute("BEGIN; CREATE STREAM s (a int); ROLLBACK; CREATE STREAM t (a int)")
    assert rows(bare, "SELECT name::text FROM stream.streams") == [("t",)]


@attaches
def test_extended_protocol(bare):
    for _ in range(2):
        created = bare.execute("CREATE STREAM s (a int);", prepare=True)
        assert created.statusmessage == "CREATE FOREIGN TABLE"
        assert value(bare, "SELECT count(*) FROM s") == 0
        cql(bare, "DROP STREAM s")

    with bare.pipeline():
        bare.execute("CREATE STREAM s (a int)")
        bare.execute("CREATE CONTINUOUS VIEW v AS SELECT sum(a) FROM s [ROWS 5]")
        bare.execute("INSERT INTO s VALUES (%s)", [3])
    sync(bare)
    assert rows(bare, "TABLE v") == [(3,)]

    text = "/* é */ CREATE STREAM t (a nosuch)"
    assert from_position(text, failure(bare, text, prepare=True)) == "nosuch)"
    assert "multiple commands" in failure(bare, "DROP STREAM s; TABLE v",
                                          prepare=True).message_primary


@attaches
@pytest.mark.parametrize("marked", [
    "SELECT 'é€'; CREATE STREAM s (\"é\" int, a ^nosuch); SELECT 2",
    "CREATE STREAM s (\"é€\" int); SELECT 1 one ^two",
    "CREATE STREAM é (); DROP STREAM é; SELECT ^nosuch",
    "CREATE STREAM s (a int);\n-- é\nCREATE CONTINUOUS VIEW v AS SELECT a FROM s [ROWS ^x]",
    "CREATE STREAM s (a int); CREATE CONTINUOUS VIEW v AS SELECT 'é', ^b FROM s [ROWS 1]",
    "CREATE STREAM s (a int^; b int)",
    "CREATE STREAM s (a text DEFAULT ^'unfinished)",
    "CREATE STREAM s (); CREATE PROCEDURE p() BEGIN ATOMIC SELECT 1; DROP ^STREAM s; END",
    "CREATE CONTINUOUS ^TABLE t",
    "DROP STREAM^",
])
def test_errors_point_into_the_users_text(bare, marked):
    text = marked.replace("^", "")
    assert from_position(text, failure(bare, text)) == marked.split("^")[1]


@attaches
def test_dynamic_sql(bare):
    bare.execute("DO $$ BEGIN EXECUTE 'CREATE STREAM s (a int); INSERT INTO s VALUES (1)'; END $$")
    assert rows(bare, "TABLE s") == [(1,)]

    inner = "SELECT 1; CREATE STREAM t (a nosuch)"
    error = failure(bare, f"DO $$ BEGIN EXECUTE '{inner}'; END $$")
    assert (error.internal_query, int(error.internal_position)) == (inner, inner.index("nos") + 1)


@attaches
def test_error_in_a_function_keeps_its_own_query(bare):
    bare.execute("""CREATE FUNCTION f() RETURNS event_trigger LANGUAGE plpgsql
                    AS $$ BEGIN EXECUTE 'SELECT nosuch'; END $$""")
    with bare.transaction(force_rollback=True):
        bare.execute("CREATE EVENT TRIGGER e ON ddl_command_start EXECUTE FUNCTION f()")
        error = failure(bare, "CREATE STREAM s (a int)")
    assert (error.statement_position, error.internal_query) == (None, "SELECT nosuch")


@attaches
def test_everything_else_is_as_without_the_library(bare, db):
    for text in LOOKALIKES:
        assert outcome(bare, text) == outcome(db, text), text


@attaches
def test_privileges_are_those_of_a_block(bare):
    with bare.transaction(force_rollback=True):
        bare.execute("""CREATE ROLE visitor; GRANT ALL ON SCHEMA public TO visitor;
                        REVOKE USAGE ON LANGUAGE cql FROM PUBLIC; SET LOCAL ROLE visitor""")
        assert failure(bare, "CREATE STREAM s ()").message_primary == \
            "permission denied for language cql"


@attaches
def test_database_without_the_extension(cluster):
    with connect(cluster) as connection:
        error = failure(connection, "CREATE STREAM s (a int)")
    assert error.sqlstate == "42704" and "CREATE EXTENSION stream" in error.message_hint


@attaches
def test_dump_restores_without_the_library(cluster, bare, db, shared_cluster):
    bare.execute("""CREATE STREAM s (a int); INSERT INTO s VALUES (1), (2);
                    CREATE CONTINUOUS VIEW v AS SELECT sum(a) FROM s [ROWS 2]""")
    sync(bare)
    dump = subprocess.check_output([cluster.bindir / "pg_dump"], text=True,
                                   env=cluster.environment("bare"))
    db.execute("DROP SCHEMA stream CASCADE")
    shared_cluster.psql(dump, database=db.info.dbname)
    db.execute("INSERT INTO s VALUES (4)")
    sync(db)
    assert rows(db, "TABLE v") == [(6,)]


@attaches
def test_no_code_is_left_writable(cluster):
    postmaster = (cluster.data / "postmaster.pid").read_text().split()[0]
    with connect(cluster) as connection:
        maps = value(connection, "SELECT pg_read_file(%s)", [f"/proc/{postmaster}/maps"])
    modes = {line.split()[1] for line in maps.splitlines()}
    assert "r-xp" in modes and "rwxp" not in modes


@attaches
@pytest.mark.parametrize("refused, detail", [
    ("protection & PROT_EXEC", "add code: Permission denied"),
    ("(protection & PROT_EXEC) && (protection & PROT_WRITE)", "change its code: Permission denied"),
])
def test_one_warning_where_the_system_forbids_it(installation, monkeypatch, refused, detail):
    cluster = Cluster(installation, BARE_STATEMENTS)
    policy = Path(cluster.directory, "policy.so")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", policy, "-xc", "-"],
                   text=True, check=True, input=f"""
        #include <errno.h>
        #include <sys/mman.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int mprotect(void *start, size_t length, int protection)
        {{
            if ({refused})
                return errno = EACCES, -1;
            return syscall(SYS_mprotect, start, length, protection);
        }}""")
    monkeypatch.setenv("LD_PRELOAD", str(policy))

    with cluster, create_database(cluster, "bare") as connection:
        assert "DO LANGUAGE cql" in failure(connection, "CREATE STREAM s (a int)").message_hint
        cql(connection, "CREATE STREAM s (a int)")
        assert cluster.read_log().count(WARNING) == 1
        assert detail in cluster.read_log()


def test_loading_it_late_only_warns(db):
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_detail))
    db.execute("LOAD 'stream_grammar'")
    assert warnings == ["The library was not loaded through shared_preload_libraries."]
    with pytest.raises(errors.SyntaxError):
        db.execute("CREATE STREAM s (a int)")


def test_hint_without_the_library(db):
    for statement in STATEMENTS:
        executed = sql.SQL("DO $$ BEGIN EXECUTE {}; END $$").format(sql.Literal(statement))
        for error in (failure(db, statement), failure(db, f"SELECT 'é€';\n{statement.lower()}"),
                      failure(db, statement, prepare=True), failure(db, executed)):
            assert error.sqlstate == "42601" and "DO LANGUAGE cql" in error.message_hint, statement


def test_no_hint_for_other_errors(db):
    for text in ["stream", "CREATE streams s", "SELECT 1 one stream", "CREATE", "DROP stream_é s",
                 "ALTER TABLE t DROP stream oops"]:
        error = failure(db, text)
        assert (error.sqlstate, error.message_hint) == ("42601", None), text
    assert "ALTER STREAM" in failure(db, "CREATE OR REPLACE STREAM s ()").message_hint

"""Stored values read back as they were, or the change to their type is refused."""

import psycopg
import pytest

from support import cql, reload_views, rows, status_of, sync, trim, value


def refused(db, command, match):
    with pytest.raises(psycopg.errors.FeatureNotSupported, match=match):
        db.execute(command)


@pytest.mark.parametrize("type, literal", [
    ("tsquery", "'a & (b & c)'"),
    ("tsquery", "'a <-> (b <-> c) | (d | !e)'"),
    ("jsonpath", "'$.a ? (@ > 1 && (@ < 5 && @ != 3))'"),
    ("regproc", "'abs(bigint)'::regprocedure"),
    ("regoper", "'+(int, bigint)'::regoperator"),
    ("regproc", "0"),
    ("tstzmultirange", "'{[2026-01-01, 2026-01-02), [2026-03-01,)}'"),
    ("nummultirange", "'{}'"),
    ("tsquery[]", "'{\"a & (b & c)\", NULL}'")])
def test_event_reads_back_identical(db, type, literal):
    cql(db, f"CREATE STREAM s (x {type}); CREATE TABLE t (x {type})")
    db.execute(f"SET TimeZone = 'Asia/Tokyo'; INSERT INTO s SELECT {literal}; "
               f"INSERT INTO t SELECT {literal}; RESET TimeZone")
    assert value(db, "SELECT ROW(s.x)::t *= ROW(t.x)::t FROM s, t")


@pytest.mark.parametrize("type, literal, setting", [
    ("tstzmultirange", "'{[2026-01-01 10:00Z, 2026-01-01 11:00Z)}'", "TimeZone = 'Europe/Paris'"),
    ("regclass", "'slots'", "quote_all_identifiers = on")])
def test_writers_settings_do_not_matter_to_a_reload(db, type, literal, setting):
    cql(db, f"""CREATE TABLE slots (x {type});
                CREATE CONTINUOUS VIEW v AS TABLE slots""")
    sync(db)
    cql(db, "ALTER CONTINUOUS VIEW v PAUSE")
    db.execute(f"SET {setting}; INSERT INTO slots VALUES ({literal}); RESET ALL")
    cql(db, "ALTER CONTINUOUS VIEW v RESUME")
    sync(db)
    assert status_of(db, "v") == ("running", None)
    assert rows(db, "TABLE v") == rows(db, "TABLE slots")


@pytest.mark.parametrize("collation, distinct", [('"C"', 2), ("other.blind", 1)])
def test_record_in_state_keeps_its_collation(db, collation, distinct):
    if not value(db, "SELECT count(*) > 0 FROM pg_collation WHERE collprovider = 'i'"):
        pytest.skip("the server has no ICU")
    cql(db, f"""CREATE SCHEMA other;
                CREATE COLLATION other.blind
                    (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
                CREATE STREAM s (n int, word text COLLATE {collation});
                CREATE CONTINUOUS VIEW v AS SELECT count(DISTINCT (n, word)) FROM s""")
    for word in "Oak", "Oak", "oak":
        db.execute("INSERT INTO s VALUES (1, %s)", [word])
        sync(db)
        reload_views(db)
    assert (status_of(db, "v")[1], value(db, "TABLE v")) == (None, distinct)
    if distinct == 1:
        trim(db, "s")
        refused(db, "ALTER COLLATION other.blind RENAME TO deaf", 'view "v" knows by name')
        refused(db, "ALTER SCHEMA other RENAME TO another", 'view "v" knows by name')


@pytest.fixture
def people(db):
    """A table that is never captured, so that its values are stored nowhere but in state."""
    cql(db, """CREATE SCHEMA other;
               CREATE TYPE mood AS ENUM ('low', 'high');
               CREATE TYPE pair AS (a int, b int);
               CREATE TYPE feeling AS (m mood[]);
               CREATE TABLE people (id int, m mood, p pair, f feeling);
               INSERT INTO people VALUES (1, 'low', (1, 2), ROW('{low}'));
               CREATE STREAM visits (id int)""")


def count_visits(db, aggregate, rest=""):
    cql(db, f"""CREATE CONTINUOUS VIEW v WITH (lookup = 'current') AS
                SELECT ({aggregate})::text FROM visits JOIN people USING (id) {rest}""")
    db.execute("INSERT INTO visits VALUES (1)")
    sync(db)


@pytest.mark.parametrize("aggregate, rest", [
    ("count(DISTINCT m) = 1", ""), ("max(m) = 'low'", ""), ("count(*) > 0", "GROUP BY f"),
    ("count(DISTINCT (id, m)) = 1", ""), ("stream.first(m, id) = 'low'", "")])
def test_label_in_state_is_renamed(db, people, aggregate, rest):
    count_visits(db, aggregate, rest)
    db.execute("ALTER TYPE mood RENAME VALUE 'low' TO 'blue'")
    db.execute("ALTER TYPE mood ADD VALUE 'low' BEFORE 'high'")
    reload_views(db)
    db.execute("INSERT INTO visits VALUES (1)")
    sync(db)
    assert (status_of(db, "v")[1], rows(db, "TABLE v")) == (None, [("true",)])


@pytest.mark.parametrize("change", ["DROP ATTRIBUTE a", "ALTER ATTRIBUTE a TYPE text"])
def test_field_in_state_cannot_go(db, people, change):
    count_visits(db, "(p).b", "GROUP BY p")
    refused(db, f"ALTER TYPE pair {change}", "cannot alter type")
    db.execute("ALTER TYPE pair ADD ATTRIBUTE c int; ALTER TYPE pair RENAME TO couple")
    reload_views(db)
    db.execute("INSERT INTO visits VALUES (1)")
    sync(db)
    assert rows(db, "TABLE v") == [("2",)]


@pytest.mark.parametrize("change", ["RENAME TO temper", "SET SCHEMA other"])
def test_type_that_a_record_names_keeps_its_name(db, people, change):
    count_visits(db, "count(DISTINCT (id, m))")
    refused(db, f"ALTER TYPE mood {change}", 'view "v" knows by name')
    db.execute(f"ALTER TYPE pair {change}; ALTER TABLE people RENAME TO folk")


def test_type_that_is_not_stored_may_change(db, people):
    count_visits(db, "count(*)", "WHERE m = 'low' AND (p).b = 2")
    db.execute("""ALTER TYPE mood RENAME VALUE 'low' TO 'blue'; ALTER TYPE mood RENAME TO temper;
                  ALTER TYPE pair DROP ATTRIBUTE a; INSERT INTO visits VALUES (1)""")
    sync(db)
    assert value(db, "TABLE v") == "2"


def test_domain_cannot_claim_what_stored_events_may_break(db):
    cql(db, "CREATE DOMAIN amount AS int; CREATE STREAM s (x amount)")
    db.execute("INSERT INTO s VALUES (-1), (NULL)")
    db.execute("ALTER DOMAIN amount ADD CONSTRAINT positive CHECK (VALUE > 0) NOT VALID")
    for change in "ADD CHECK (VALUE > 0)", "SET NOT NULL", "VALIDATE CONSTRAINT positive":
        refused(db, f"ALTER DOMAIN amount {change}", 'stored events of stream "s"')
    assert rows(db, "TABLE s") == [(-1,), (None,)]


def test_values_stay_equal_when_their_type_gains_a_field(db):
    cql(db, """CREATE TYPE pair AS (a int, b int); CREATE STREAM s (p pair);
               CREATE TABLE shops AS SELECT 1 AS a;
               CREATE CONTINUOUS VIEW groups AS SELECT p, count(*) FROM s GROUP BY p;
               CREATE CONTINUOUS VIEW arrays AS SELECT count(DISTINCT ARRAY[p]) FROM s;
               CREATE CONTINUOUS VIEW whole_rows AS
                 SELECT count(DISTINCT shops) FROM s JOIN shops ON a = (p).a;
               INSERT INTO s VALUES ('(1,2)')""")
    sync(db)
    db.execute("ALTER TYPE pair ADD ATTRIBUTE c int; ALTER TABLE shops ADD COLUMN city text")
    for count in (2, 3):
        db.execute("INSERT INTO s VALUES ('(1,2,)')")
        sync(db)
        assert rows(db, "SELECT p::text, count FROM groups") == [("(1,2,)", count)]
        assert rows(db, "TABLE arrays") == rows(db, "TABLE whole_rows") == [(1,)]
        reload_views(db)

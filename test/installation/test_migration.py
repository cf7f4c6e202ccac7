"""What version 0.1 stored carries on under this one: from its dump, and in its data directory.

These tests outlive changes to the stored formats, so they use only what the manual promises.
"""

import re

import pytest
from psycopg import errors

from support import connect, cql, create_database, rows, run_client, sync, value, wait_until
from support.format1 import answers
from tools.cluster import ROOT
from tools.released import RELEASES

OLD = RELEASES["0.1"]
UPDATE = "ALTER EXTENSION stream UPDATE"

# How stream.explain names each operator of 0.1, and the variants that store something else
OPERATORS = [
    "Events of", "Events in time order of", "Window on", "Changes of", "Project", "Lookup",
    "remembering results", "Join on", "Full join", "Anti join", "Union all", "Except all",
    "Expand into", "Aggregate", "recomputed for each changed group", r"per window\b(?! from)",
    "per window from panes", ", from panes", "per session",
    "the rows of each session", "Join on .*, per window", r"Top \d", "Order by time",
    "Window functions in time order", "Window functions, recomputed", "bounded in time",
    "as of each time", "Match", r"Compare with stream\.now", "Hold back for every", "Constant",
    "Re-evaluate", "Retain closed windows", "Store rows", "Security barrier", "Difference",
    "Contents", *(f"Output {kind}" for kind in "table istream dstream rstream changes".split())]
WINDOWS = [
    r"\[UNBOUNDED", r"\[BETWEEN", r"\[NOW", r"\[RANGE '[^']*'\]", r"\[RANGE '[^']*' SLIDE",
    r"\[ROWS \d+\]", r"\[ROWS \d+ SLIDE", r"\[PARTITION BY", r"\[TUMBLE", r"\[HOP", r"\[SESSION",
    "AT TIME ZONE", "ON ARRIVAL", "SAMPLE"]

# The extension's objects, with all that a script can say of them
OBJECTS = """
    WITH extension AS (SELECT * FROM pg_extension WHERE extname = 'stream'),
         member AS (SELECT classid, objid FROM pg_depend, extension
                    WHERE deptype = 'e' AND refobjid = extension.oid),
         relation AS (SELECT c.*, c.oid::regclass::text AS name FROM pg_class c, member
                      WHERE (classid, objid) = ('pg_class'::regclass, c.oid))
    SELECT 'version', extversion FROM extension
    UNION ALL SELECT pg_describe_object(classid, objid, 0),
                     (SELECT description FROM pg_description
                      WHERE (classoid, objoid, objsubid) = (classid, objid, 0)) FROM member
    UNION ALL SELECT 'dumped ' || dumped::regclass, condition
              FROM extension, unnest(extconfig, extcondition) config (dumped, condition)
    UNION ALL SELECT name, ROW(relkind, relpersistence, relreplident, reloptions, relacl,
                               pg_get_viewdef(oid))::text FROM relation
    UNION ALL SELECT name, ROW(row_number() OVER (PARTITION BY attrelid ORDER BY attnum), attname,
                               format_type(atttypid, atttypmod), attnotnull, attstorage, attacl,
                               pg_get_expr(adbin, adrelid))::text
              FROM relation JOIN pg_attribute ON attrelid = relation.oid
                   LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
              WHERE attnum > 0 AND NOT attisdropped
    UNION ALL SELECT name, pg_get_indexdef(indexrelid)
              FROM relation JOIN pg_index ON indrelid = relation.oid
    UNION ALL SELECT name, pg_get_constraintdef(c.oid)
              FROM relation JOIN pg_constraint c ON conrelid = relation.oid
    UNION ALL SELECT name, pg_get_triggerdef(t.oid)
              FROM relation JOIN pg_trigger t ON tgrelid = relation.oid
    UNION ALL SELECT p.oid::regprocedure::text,
                     ROW(proacl, CASE WHEN prokind <> 'a' THEN pg_get_functiondef(p.oid) END,
                         (SELECT to_jsonb(a) - 'aggtranstype' - 'aggmtranstype'
                          FROM pg_aggregate a WHERE aggfnoid = p.oid))::text
              FROM pg_proc p, member WHERE (classid, objid) = ('pg_proc'::regclass, p.oid)
    UNION ALL SELECT t.oid::regtype::text,
                     ROW(typinput, typoutput, typreceive, typsend, typstorage, typacl)::text
              FROM pg_type t, member WHERE (classid, objid) = ('pg_type'::regclass, t.oid)
    UNION ALL SELECT evtname, ROW(evtevent, evtfoid::regproc, evtenabled, evttags)::text
              FROM pg_event_trigger e, member
              WHERE (classid, objid) = ('pg_event_trigger'::regclass, e.oid)
    UNION ALL SELECT nspname, nspacl::text FROM pg_namespace WHERE nspname ~ '^stream'
    UNION ALL SELECT fdwname, fdwacl::text FROM pg_foreign_data_wrapper
    UNION ALL SELECT srvname, srvacl::text FROM pg_foreign_server
    ORDER BY 1, 2"""


def install_new_version(cluster, installation, shutdown="fast"):
    cluster.stop(shutdown)
    cluster.use(installation)
    cluster.start()


def restore(cluster, database, dump):
    cluster.psql(f"CREATE DATABASE {database}")
    cluster.psql(dump, database=database)


def as_text(db, columns, query):
    """Rows in their text form, which every type has, and which tells 1.0 from 1.00."""
    return sorted(text for text, in rows(db, f"SELECT ROW({columns})::text FROM ({query}) found"))


def assert_answers(db, queries):
    found, expected = {}, {}
    for name, query in queries.items():
        plain = answers.COMMON + query
        columns = answers.QUESTIONS if name == "sketched" else ", ".join(
            f'found."{column.name}"' for column in db.execute(plain).description)
        found[name] = as_text(db, columns, answers.READINGS.get(name, f"TABLE {name}"))
        expected[name] = as_text(db, columns, plain)
        assert expected[name], f"the fixture leaves {name} empty"
    assert found == expected


def assert_all_is_right(db):
    sync(db)
    assert rows(db, "SELECT name::text, last_error FROM stream.views WHERE status = 'failed'") == []
    assert {name for name, in rows(db, "SELECT name::text FROM stream.views")} == set(answers.VIEWS)
    assert_answers(db, answers.STREAMS | answers.VIEWS)
    rejects = rows(db, "SELECT name::text, reason, (event ->> 'id')::int FROM stream.rejects")
    assert sorted(rejects) == sorted(rows(db, answers.COMMON + answers.REJECTS))

    db.execute("SELECT consume(1000)")
    sent = value(db, "SELECT array_agg(id ORDER BY id) FROM sent_trades")
    assert dict(rows(db, "SELECT reader, array_agg(id ORDER BY number) FROM seen GROUP BY 1")) \
        == {"consumer": sent, "each": sent, "batched": sent}


def assert_stored_sketches_merge(db):
    merged = ", ".join(f"stream.merge(kept.{kind}, later.{kind}) AS {kind}"
                       for kind in re.findall(r"AS (\w+)", answers.SKETCHES))
    assert as_text(db, answers.QUESTIONS, f"""
        SELECT {merged} FROM kept,
            LATERAL (SELECT {answers.SKETCHES} FROM sent_readings WHERE id > last_id) later""") \
        == as_text(db, answers.QUESTIONS, f"SELECT {answers.SKETCHES} FROM sent_readings")


def resume(db):
    """What was stopped is still stopped where it was, until it is told to go on."""
    sync(db)
    assert rows(db, """SELECT name::text, status FROM stream.views
                       WHERE status IN ('paused', 'failed') ORDER BY 1""") \
        == [("failed", "failed"), ("paused", "paused")]
    assert value(db, "SELECT count(*) FROM seen WHERE reader = 'batched'") == 16
    cql(db, """ALTER TABLE failed DROP CONSTRAINT few;
               ALTER CONTINUOUS VIEW failed RESUME;
               ALTER CONTINUOUS VIEW paused RESUME;
               ALTER CONTINUOUS TRIGGER batched ON trades RESUME""")


def assert_carries_on(cluster, database):
    with connect(cluster, database) as db:
        resume(db)
        assert_all_is_right(db)
        db.execute("SELECT send()")
        assert_all_is_right(db)
        assert_stored_sketches_merge(db)

    # Now the state is partly the old version's and partly ours.
    cluster.stop()
    cluster.start()
    with connect(cluster, database) as db:
        for _ in range(3):
            db.execute("SELECT send()")
        assert_all_is_right(db)


@pytest.mark.slow
def test_dump_has_every_operator_in_mid_flight(old_cluster):
    restore(old_cluster, "app", (OLD.fixture / "dump.sql").read_text())
    with connect(old_cluster, "app") as db:
        sync(db)
        plans = value(db, """SELECT string_agg(line::text, E'\n')
                             FROM stream.views, stream.explain(name) line""")
        assert [name for name in OPERATORS + WINDOWS if not re.search(name, plans)] == []
    # The version that made the dump agrees with answers.py, so a failure below is the upgrade's.
    assert_carries_on(old_cluster, "app")


def test_dump_carries_on(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    restore(cluster, "app", (OLD.fixture / "dump.sql").read_text())
    assert_carries_on(cluster, "app")


def results(db):
    return {name: as_text(db, "found.*", f"TABLE {name}") for name in answers.VIEWS} | \
        {"triggers": rows(db, "SELECT * FROM seen WHERE reader <> 'consumer' ORDER BY number")}


def assert_waits_for_update(db):
    for status in "views", "triggers":
        reasons = rows(db, f"SELECT name::text, waiting_for FROM stream.{status}")
        assert reasons and [name for name, reason in reasons if UPDATE not in (reason or "")] == []

    with pytest.raises(errors.ObjectNotInPrerequisiteState) as refusal:
        sync(db)
    assert UPDATE in refusal.value.diag.message_hint
    for statement in ("CREATE STREAM another (v int)",
                      "CREATE CONTINUOUS VIEW another AS SELECT count(*) FROM trades",
                      "CREATE OR REPLACE CONTINUOUS VIEW rebuilt AS SELECT sum(v) FROM quotes",
                      "CREATE CONTINUOUS TRIGGER t ON trades FOR EACH EVENT EXECUTE FUNCTION note",
                      "ALTER STREAM trades SET (lateness = '1 min')",
                      "ALTER CONTINUOUS VIEW paused RESUME",
                      "ALTER CONTINUOUS TRIGGER batched ON trades RESUME"):
        with pytest.raises(errors.ObjectNotInPrerequisiteState) as refusal:
            cql(db, statement)
        assert UPDATE in refusal.value.diag.message_hint, statement


def use_before_update(db):
    """Do all that applications may while the new library runs on the old version's tables."""
    db.execute("SELECT send()")
    with db.cursor() as cursor:
        for name in "things", "sent_things":
            with cursor.copy(f"COPY {name} (id, mood, size) FROM STDIN") as copy:
                copy.write("-1\tcalm\t50\n")
    assert_answers(db, answers.STREAMS)

    db.execute("SELECT consume(4)")
    assert value(db, "SELECT count(*) FROM seen WHERE reader = 'consumer'") == 7 + 4
    for status in "streams", "views", "triggers", "consumers", "rejects":
        assert rows(db, f"TABLE stream.{status}")


@pytest.mark.slow
@pytest.mark.parametrize("shutdown", ["fast", "immediate"])
def test_data_directory_carries_on(old_cluster, installation, shutdown):
    OLD.populate(old_cluster, "app", shutdown)
    with connect(old_cluster, "app") as db:
        before = results(db)
    install_new_version(old_cluster, installation, shutdown)

    with connect(old_cluster, "app") as db:
        use_before_update(db)
        # The consumer also gets what the old version had not put in order, and what came since.
        wait_until(lambda: db.execute("SELECT consume(1000)") and value(db, """
            SELECT max(id) = (SELECT max(id) FROM sent_trades) FROM seen"""))
        assert_waits_for_update(db)
        assert results(db) == before

        # Neither a new connection nor a call of stream.sync() is needed to set the views going.
        db.execute(UPDATE)
        wait_until(lambda: value(db, "SELECT count FROM extended")
                   == value(db, "SELECT count(*) FROM sent_trades"))
        assert_answers(db, answers.STREAMS)
    assert_carries_on(old_cluster, "app")


@pytest.mark.slow
def test_dump_taken_before_the_update_carries_on(old_cluster, installation, new_cluster):
    OLD.populate(old_cluster, "app")
    install_new_version(old_cluster, installation)
    with connect(old_cluster, "app") as db:
        use_before_update(db)
    target = new_cluster({"fsync": "off"})
    restore(target, "app", run_client(old_cluster, "app", "pg_dump"))
    assert_carries_on(target, "app")


@pytest.mark.slow
def test_readme_example_carries_on(old_cluster, installation):
    example = re.search(r"```sql\n(.*?)```", (OLD.source() / "README.md").read_text(), re.DOTALL)[1]
    assert "ACME | 42.25" in old_cluster.psql("CREATE EXTENSION stream;\n" + example)
    install_new_version(old_cluster, installation)
    with connect(old_cluster) as db:
        # Each stamp is taken from the first, so that the clock does not move.
        db.execute("INSERT INTO trades SELECT max(ts), 'ACME', 44.25, 400 FROM trades")
        assert rows(db, "SELECT sym, vwap::text FROM vwap") == [("ACME", "42.25")]
        db.execute(UPDATE)
        db.execute("INSERT INTO trades SELECT max(ts), 'ACME', 48.25, 200 FROM trades")
        sync(db)
        assert rows(db, "SELECT sym, vwap::text FROM vwap") == [("ACME", "44.25")]


@pytest.mark.slow
def test_update_makes_the_objects_of_a_new_installation(old_cluster, installation):
    create_database(old_cluster, "updated").close()
    install_new_version(old_cluster, installation)
    with connect(old_cluster, "updated") as updated, create_database(old_cluster, "new") as new:
        updated.execute(UPDATE)
        assert f"default_version = '{dict(rows(updated, OBJECTS))['version']}'" \
            in (ROOT / "stream.control").read_text()
        assert rows(updated, OBJECTS) == rows(new, OBJECTS)

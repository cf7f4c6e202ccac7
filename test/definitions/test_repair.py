"""Changed functions, RETRY and stream.health"""

import threading

import pytest

from support import connect, cql, create_database, rows, sync, trim, value, wait_until
from support.dumps import copy_plain, new_target
from support.processes import restart
from tools.cluster import BARE_STATEMENTS

FEES = """
    CREATE FUNCTION fee(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1 / 10; END';
    CREATE STREAM s (ts timestamptz, n int) WITH (event_time = ts, lateness = '0');
"""
HALF = ("CREATE OR REPLACE FUNCTION fee(int) RETURNS int LANGUAGE plpgsql IMMUTABLE "
        "AS 'BEGIN RETURN $1 / 2; END'")
SALE = "INSERT INTO s VALUES ('2026-03-01 10:00Z', 100)"
CALLS = """
    CREATE STREAM s (k int, gone int, doc jsonb, raw json);
    CREATE TABLE broken AS SELECT 1 AS k UNION SELECT 2;
    CREATE TABLE calls (who text, k int, doc jsonb, raw text);
    CREATE FUNCTION handle(e s) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO calls VALUES ('t', e.k, e.doc, e.raw);
        PERFORM 1 / (k - e.k) FROM broken; END $$;
    CREATE CONTINUOUS TRIGGER t ON s FOR EACH EVENT WITH (on_error = 'reject')
        EXECUTE FUNCTION handle;
"""


def health(db):
    return rows(db, "SELECT name::text, problem FROM stream.health ORDER BY 1, 2")


def run(db, statements):
    cql(db, statements)
    sync(db)


def notices_of(db):
    messages = []
    db.add_notice_handler(lambda notice: messages.append(notice.message_primary))
    return messages


def test_every_view_that_calls_a_changed_function_is_refreshed(db):
    run(db, FEES + """
        CREATE FUNCTION parsed(n int) RETURNS int IMMUTABLE RETURN fee(n);
        CREATE FUNCTION quoted(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT FEE ($1)';
        CREATE FUNCTION add_fee(a int, b int) RETURNS int IMMUTABLE RETURN a + fee(b);
        CREATE AGGREGATE fees(int) (sfunc = add_fee, stype = int, initcond = 0);
        CREATE TABLE t AS SELECT 100 AS n;
        CREATE VIEW plain AS SELECT fee(n) FROM t;
        CREATE SCHEMA elsewhere;
        CREATE FUNCTION elsewhere.fee(n int) RETURNS int IMMUTABLE RETURN n;
        CREATE CONTINUOUS VIEW a AS SELECT sum(fee(n)) FROM s;
        CREATE CONTINUOUS VIEW b AS SELECT sum(parsed(n)) FROM s;
        CREATE CONTINUOUS VIEW c AS SELECT quoted(n) FROM s;
        CREATE CONTINUOUS VIEW d AS SELECT fees(n) FROM s;
        CREATE CONTINUOUS VIEW e AS SELECT sum(fee) FROM plain;
        CREATE CONTINUOUS VIEW f AS SELECT sum(n) FROM s;""" + SALE)
    notices = notices_of(db)
    run(db, "CREATE OR REPLACE FUNCTION elsewhere.fee(n int) RETURNS int IMMUTABLE RETURN -n")
    run(db, HALF)
    assert notices == [f'continuous view "{view}" will be refreshed, because it calls fee(integer)'
                       for view in "abcde"]
    assert rows(db, "SELECT * FROM a, b, c, d, e, f") == [(50, 50, 50, 50, 50, 100)]
    run(db, "CREATE OR REPLACE AGGREGATE fees(int) (sfunc = add_fee, stype = int, initcond = 1)")
    assert value(db, "TABLE d") == 51
    assert health(db) == []


@pytest.mark.parametrize("command, changes", [
    (HALF.replace("/ 2", "/ 10"), False),
    ("CREATE OR REPLACE FUNCTION   parsed(n int DEFAULT 1) RETURNS int IMMUTABLE RETURN fee( n )",
     False),
    ("CREATE OR REPLACE AGGREGATE total(int) (sfunc = int4pl, stype = int)", False),
    ("ALTER FUNCTION fee COST 5 PARALLEL SAFE; ALTER FUNCTION parsed RENAME TO other", False),
    ("ALTER FUNCTION fee STRICT", True),
    ("ALTER FUNCTION fee SET timezone = 'Asia/Tokyo'", True),
    ("CREATE OR REPLACE AGGREGATE total(int) (sfunc = int4larger, stype = int)", True)])
def test_only_a_change_of_meaning_counts(db, command, changes):
    run(db, FEES + """
        CREATE FUNCTION parsed(n int DEFAULT 1) RETURNS int IMMUTABLE RETURN fee(n);
        CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int);
        CREATE CONTINUOUS VIEW v AS ISTREAM (SELECT total(parsed(n)) FROM s);""" + SALE)
    run(db, command)
    assert health(db) == [("v", "changed function")] * changes


def test_a_view_that_would_lose_history_shows_until_it_is_seen_to(db):
    run(db, FEES + """
        CREATE CONTINUOUS VIEW a AS SELECT sum(fee(n)) FROM s;
        CREATE CONTINUOUS VIEW b AS SELECT sum(fee(n)) FROM s;
        CREATE CONTINUOUS VIEW w AS
            SELECT window_start, sum(fee(n)) FROM s [TUMBLE 1 MINUTE] GROUP BY 1;""" + SALE)
    trim(db, "s")
    run(db, "ALTER STREAM s RESET (retention);" + SALE.replace("10:00", "10:05"))
    notices = notices_of(db)
    run(db, HALF)
    assert notices == [f'continuous view "{view}" keeps results of the old definition of '
                       "fee(integer)" for view in "abw"]
    assert rows(db, "SELECT * FROM a, b") == [(20, 20)]
    assert rows(db, "SELECT sum FROM w ORDER BY window_start") == [(10,), (50,)]
    assert health(db) == [(view, "changed function") for view in "abw"]
    run(db, "ALTER CONTINUOUS VIEW a ACCEPT; ALTER CONTINUOUS VIEW b REFRESH FORCE")
    assert rows(db, "SELECT * FROM a, b") == [(20, 50)]
    assert health(db) == [("w", "changed function")]


def test_a_change_waits_for_a_view_that_is_being_created(db, shared_cluster):
    run(db, FEES + SALE)
    with connect(shared_cluster, db.info.dbname) as other:
        changer = threading.Thread(target=other.execute, args=[HALF])
        with db.transaction():
            cql(db, "CREATE CONTINUOUS VIEW v AS SELECT sum(fee(n)) FROM s")
            changer.start()
            wait_until(lambda: rows(db, "SELECT FROM pg_locks WHERE pid = %s AND NOT granted "
                                        "AND locktype = 'object'", [other.info.backend_pid]))
        changer.join()
    sync(db)
    assert value(db, "TABLE v") == 50


def test_retry_calls_one_trigger_once_with_the_events_as_they_were(db):
    run(db, CALLS + """
        CREATE FUNCTION watch(e s) RETURNS void LANGUAGE sql
            AS $$ INSERT INTO calls VALUES ('other', e.k) $$;
        CREATE CONTINUOUS TRIGGER other ON s FOR EACH EVENT EXECUTE FUNCTION watch;
        CREATE CONTINUOUS VIEW n AS SELECT count(*) FROM s""")
    run(db, """INSERT INTO s SELECT k, 0, 'null', '{"b":1, "a":2}' FROM generate_series(1, 3) k""")
    run(db, "ALTER STREAM s DROP COLUMN gone, ADD COLUMN extra int; DELETE FROM broken WHERE k = 1")
    assert health(db) == [("t", "failed events")]
    for _ in range(2):
        run(db, "ALTER CONTINUOUS TRIGGER t ON s RETRY")
        assert rows(db, "SELECT k, doc::text, raw FROM calls WHERE who = 't' ORDER BY k") == [
            (k, "null", '{"b":1, "a":2}') for k in (1, 3)]
        assert rows(db, "SELECT event->'k' FROM stream.rejects") == [(2,)]
    assert rows(db, "SELECT count(*), (TABLE n) FROM calls WHERE who = 'other'") == [(3, 3)]


def test_retry_keeps_transactions_whole_and_follows_chains(db):
    run(db, """
        CREATE STREAM s (k int);
        CREATE STREAM next (ks int[]);
        CREATE TABLE divisor AS SELECT 0 AS d;
        CREATE TABLE calls (n serial, ks int[]);
        CREATE FUNCTION pass(es s[]) RETURNS void LANGUAGE sql
            AS 'INSERT INTO next SELECT array_agg(k / d) FROM unnest(es), divisor';
        CREATE FUNCTION keep(e next) RETURNS void LANGUAGE sql
            AS 'INSERT INTO calls (ks) VALUES (e.ks)';
        CREATE CONTINUOUS TRIGGER t ON s FOR EACH TRANSACTION WITH (on_error = 'reject')
            EXECUTE FUNCTION pass;
        CREATE CONTINUOUS TRIGGER u ON next FOR EACH EVENT EXECUTE FUNCTION keep""")
    run(db, "INSERT INTO s VALUES (1), (2)")
    run(db, "INSERT INTO s VALUES (3)")
    run(db, "UPDATE divisor SET d = 1; ALTER CONTINUOUS TRIGGER t ON s RETRY")
    assert rows(db, "SELECT ks FROM calls ORDER BY n") == [([1, 2],), ([3],)]
    assert health(db) == []


def test_what_is_asked_for_survives_a_crash_and_a_dump(new_cluster, tmp_path):
    source, target = new_cluster({"fsync": "off", **BARE_STATEMENTS}), new_target(new_cluster)
    db = create_database(source, "app")
    run(db, CALLS + FEES.split(";\n")[0] + """;
        CREATE CONTINUOUS VIEW a AS ISTREAM (SELECT fee(k) FROM s);
        CREATE CONTINUOUS VIEW b AS ISTREAM (SELECT fee(k) FROM s);
        CREATE CONTINUOUS VIEW v AS SELECT sum(fee(k * 100)) FROM s""")
    run(db, "INSERT INTO s VALUES (1)")
    db.execute(f"""ALTER CONTINUOUS VIEW v PAUSE; ALTER CONTINUOUS TRIGGER t ON s PAUSE; {HALF};
                   ALTER CONTINUOUS VIEW v REFRESH FORCE; ALTER CONTINUOUS VIEW a ACCEPT;
                   DELETE FROM broken; ALTER CONTINUOUS TRIGGER t ON s RETRY""")
    restart(source, db, "immediate").close()
    copy_plain(source, target, tmp_path)
    with connect(target, "app") as db:
        assert health(db) == [("b", "changed function"), ("t", "failed events"), ("t", "paused"),
                              ("v", "paused")]
        run(db, "ALTER CONTINUOUS VIEW v RESUME; ALTER CONTINUOUS TRIGGER t ON s RESUME")
        assert rows(db, "SELECT k, sum FROM calls, v") == [(1, 50)]
        assert health(db) == [("b", "changed function")]


def test_health_shows_what_the_user_may_see(db, shared_cluster, new_role):
    role = new_role("reader")
    run(db, f"""
        CREATE STREAM s (ts timestamptz, v text) WITH (event_time = ts);
        CREATE CONTINUOUS VIEW stops WITH (on_error = 'stop') AS SELECT v::int FROM s;
        CREATE CONTINUOUS VIEW rejects AS SELECT v::int FROM s;
        CREATE CONTINUOUS VIEW strict WITH (grace = '0') AS
            SELECT window_start, count(*) FROM s [TUMBLE 1 MINUTE] GROUP BY 1;
        GRANT SELECT ON stops TO {role}""")
    run(db, "INSERT INTO s VALUES ('2026-03-01 10:05Z', '1')")
    assert health(db) == []
    run(db, "INSERT INTO s VALUES ('2026-03-01 10:00Z', 'secret')")
    assert health(db) == [("rejects", "failed events"), ("stops", "failed"),
                          ("strict", "late events")]
    assert "secret" in value(db, "SELECT detail FROM stream.health WHERE problem = 'failed'")
    assert value(db, "SELECT bool_and(since IS NOT NULL) FROM stream.health")
    with connect(shared_cluster, db.info.dbname, user=role) as reader:
        assert rows(reader, "SELECT name::text, detail FROM stream.health") == [
            ("stops", "<insufficient privilege>")]
    run(db, "ALTER STREAM s SET (retention = '0')")
    wait_until(lambda: ("s", "past retention") in health(db))


def test_health_shows_a_stuck_view_and_a_quiet_stream(db, shared_cluster):
    run(db, """
        CREATE STREAM a (ts timestamptz) WITH (event_time = ts, lateness = '0');
        CREATE STREAM b (ts timestamptz) WITH (event_time = ts, lateness = '0');
        CREATE CONTINUOUS VIEW pairs AS
            ISTREAM (SELECT a.ts FROM a [RANGE 1 HOUR], b [RANGE 1 HOUR]);
        CREATE CONTINUOUS VIEW n AS SELECT count(*) FROM a;
        INSERT INTO b VALUES ('2026-03-01 10:00Z')""")
    with connect(shared_cluster, db.info.dbname) as other, other.transaction():
        other.execute("LOCK n IN SHARE MODE")
        db.execute("INSERT INTO a VALUES ('2026-03-01 10:05Z')")
        wait_until(lambda: health(db) == [("n", "stuck"), ("pairs", "quiet stream")])
    run(db, "INSERT INTO b VALUES ('2026-03-01 10:05Z')")
    assert health(db) == []


def test_health_shows_that_there_is_no_worker(new_cluster):
    with create_database(new_cluster({"max_worker_processes": 1, "fsync": "off"}), "app") as db:
        cql(db, "CREATE STREAM s (n int); INSERT INTO s VALUES (1)")
        wait_until(lambda: health(db) == [(None, "no worker")])

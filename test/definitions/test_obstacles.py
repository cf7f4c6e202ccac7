"""Commands that meet a trigger, a key or a policy: their locks, hints, and what they leave."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support import connect, cql, rows, sync, value, wait_until

WIDEN = "ALTER TABLE s ALTER item TYPE varchar(21)"
WAITERS = """SELECT count(*) FROM pg_locks WHERE NOT granted
             AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""


def hint_of(db, statement):
    with pytest.raises(psycopg.Error) as caught:
        db.execute(statement)
    return caught.value.diag.message_hint


def test_widening_waits_for_the_stream_before_it_locks_readers(shared_cluster, db):
    cql(db, """CREATE STREAM s (item varchar(20));
               CREATE CONTINUOUS VIEW v AS SELECT item, count(*) FROM s GROUP BY 1;
               CREATE FUNCTION f(e s) RETURNS void LANGUAGE sql AS '';
               CREATE CONTINUOUS TRIGGER t ON s FOR EACH EVENT EXECUTE FUNCTION f""")
    sync(db)
    with connect(shared_cluster, db.info.dbname) as other, ThreadPoolExecutor() as pool:
        with db.transaction():
            db.execute("TABLE s")
            altered = pool.submit(other.execute, WIDEN)
            wait_until(lambda: value(db, "SELECT pg_backend_pid() = ANY (pg_blocking_pids(%s))",
                                     [other.info.backend_pid]))
            assert value(db, """SELECT count(*) FROM pg_locks WHERE pid = %s AND granted
                                AND mode = 'AccessExclusiveLock'""", [other.info.backend_pid]) == 0
        altered.result()


def test_trigger_worker_waits_for_a_definition_without_the_stream(shared_cluster, db):
    cql(db, """CREATE STREAM s (item varchar(20));
               CREATE FUNCTION f(e s) RETURNS void LANGUAGE sql AS '';
               CREATE CONTINUOUS TRIGGER t ON s FOR EACH EVENT EXECUTE FUNCTION f""")
    sync(db)
    with connect(shared_cluster, db.info.dbname) as other, db.transaction():
        cql(db, "ALTER CONTINUOUS TRIGGER t ON s RESUME")
        other.execute("INSERT INTO s VALUES ('a')")
        wait_until(lambda: value(db, WAITERS) > 0)
        assert value(db, """SELECT count(*) FROM pg_locks WHERE relation = 's'::regclass
                            AND pid IN (SELECT pid FROM pg_locks WHERE NOT granted)""") == 0
    sync(db)
    assert value(db, "SELECT calls FROM stream.triggers") == 1


def casting_trigger(db, on_error):
    cql(db, f"""CREATE STREAM s (item text);
                CREATE TABLE calls (n int);
                CREATE FUNCTION f(es s[]) RETURNS void LANGUAGE sql
                    AS 'INSERT INTO calls SELECT item::int FROM unnest(es)';
                CREATE CONTINUOUS TRIGGER t ON s FOR EACH TRANSACTION
                    WITH (on_error = '{on_error}') EXECUTE FUNCTION f""")
    db.execute("INSERT INTO s VALUES ('1'), ('secret'), ('2'), ('3')")


def test_delete_erases_the_messages_of_its_call(db):
    casting_trigger(db, "reject")
    db.execute("INSERT INTO s VALUES ('other')")
    sync(db)
    db.execute("DELETE FROM s WHERE item = 'secret'; DELETE FROM s WHERE item = '3'")
    assert rows(db, """SELECT event->>'item', message ~ 'secret', message ~ 'other'
                       FROM stream.rejects ORDER BY rejected_at""") == [
        ("1", False, False), ("2", False, False), ("other", False, True)]
    cql(db, "ALTER CONTINUOUS TRIGGER t ON s RETRY")
    wait_until(lambda: rows(db, "TABLE calls ORDER BY n") == [(1,), (2,)])


def test_delete_erases_the_error_of_a_stopped_trigger(db):
    casting_trigger(db, "stop")
    wait_until(lambda: value(db, "SELECT last_error ~ 'secret' FROM stream.triggers"))
    db.execute("DELETE FROM s WHERE item = 'secret'")
    assert rows(db, "SELECT status, last_error ~ 'secret' FROM stream.triggers") == [
        ("failed", False)]
    cql(db, "ALTER CONTINUOUS TRIGGER t ON s RESUME")
    sync(db)
    assert rows(db, "TABLE calls ORDER BY n") == [(1,), (2,), (3,)]


@pytest.fixture
def view(db):
    cql(db, """CREATE STREAM s (item varchar(20));
               CREATE CONTINUOUS VIEW v AS SELECT item, count(*) FROM s GROUP BY 1""")


def test_foreign_key_that_would_change_a_view_is_only_restored(db, view):
    db.execute("CREATE TABLE items (item text PRIMARY KEY)")
    add = "ALTER TABLE public.v ADD FOREIGN KEY (item) REFERENCES public.items ON "
    for action in "DELETE CASCADE", "UPDATE SET NULL", "DELETE SET DEFAULT":
        assert "Leave out CASCADE" in hint_of(db, add + action)
    db.execute(add + "DELETE RESTRICT")
    db.execute("SET check_function_bodies = off; SELECT set_config('search_path', '', false)")
    db.execute(add + "DELETE CASCADE")


def test_policy_is_the_obstacle_to_widening(db, view):
    db.execute("CREATE POLICY p ON v USING (item = current_user)")
    assert "Drop the object that this error names" in hint_of(db, WIDEN)
    db.execute(f"DROP POLICY p ON v; {WIDEN}")


def test_drop_view_names_the_right_command(db, view):
    assert "DROP CONTINUOUS VIEW" in hint_of(db, "DROP VIEW v")


def test_delete_points_to_the_derived_stream(db):
    cql(db, """CREATE STREAM s (n int);
               CREATE STREAM d AS SELECT n FROM s;
               CREATE CONTINUOUS VIEW v AS SELECT sum(n) FROM d;
               CREATE CONTINUOUS VIEW w AS SELECT sum + 1 AS more FROM v""")
    db.execute("INSERT INTO s VALUES (1)")
    sync(db)
    hints = []
    db.add_notice_handler(lambda notice: hints.append(notice.message_hint))
    db.execute("DELETE FROM s")
    assert hints.count('Delete those from derived stream "d" too.') == 2
    db.execute("DELETE FROM d")
    sync(db)
    assert rows(db, "TABLE w") == [(None,)]

"""Races between a database's workers, each held open by locks. See src/scheduler/README.md."""

from support import connect, cql, create_database, rows, sync, value, wait_until
from support.processes import has_exited, worker_pid

# It waits while anyone holds the lock that an event names.
GATE = """
CREATE FUNCTION gate(v int) RETURNS int STABLE LANGUAGE plpgsql SET lock_timeout = 0 AS $$
BEGIN
  PERFORM pg_advisory_xact_lock_shared(v);
  RETURN v;
END $$"""


def claims(db):
    """The worker that holds each claimed root of the connection's database."""
    return [pid for pid, in rows(db, """
        SELECT pid FROM pg_locks JOIN pg_database ON pg_database.oid = database
        WHERE locktype = 'userlock' AND datname = current_database()""")]


def waiters(connection, relation):
    return [pid for pid, in rows(
        connection, "SELECT pid FROM pg_locks WHERE NOT granted AND relation = %s::regclass",
        [relation])]


def test_a_view_that_drops_a_source_runs_once_a_busy_worker_has_read_the_registry(db):
    db.execute(GATE)
    cql(db, """CREATE STREAM kept (v int); CREATE STREAM dropped (v int);
               CREATE CONTINUOUS VIEW total AS
                 SELECT sum(v) FROM (SELECT v FROM kept UNION ALL SELECT v FROM dropped) both_;
               CREATE STREAM busy (v int);
               CREATE CONTINUOUS VIEW gated AS SELECT ISTREAM(gate(v)) FROM busy""")
    db.execute("INSERT INTO kept VALUES (1); INSERT INTO dropped VALUES (10)")
    sync(db)
    assert len(claims(db)) == 3 and len(set(claims(db))) == 2

    db.execute("SELECT pg_advisory_lock(1); INSERT INTO busy VALUES (1)")
    wait_until(lambda: rows(db, "SELECT FROM pg_locks WHERE NOT granted AND objid = 1"))
    cql(db, "CREATE OR REPLACE CONTINUOUS VIEW total AS SELECT sum(v) FROM kept")
    wait_until(lambda: len(claims(db)) == 2)
    assert value(db, "TABLE total") == 11

    # The busy worker keeps its claim, so only its news of the registry can wake the other.
    db.execute("SELECT pg_advisory_unlock(1)")
    wait_until(lambda: value(db, "TABLE total") == 1)


def hold_launcher(admin):
    """Let the launcher act on all that has happened, and stop it until admin's transaction ends.

    Each of its passes reads pg_database. The first that we stop may have begun too early, the
    second has not, and the third begins when the second is done.
    """
    for _ in range(3):
        admin.execute("COMMIT; BEGIN; LOCK TABLE pg_database")
        admin.execute("SELECT pg_reload_conf()")
        wait_until(lambda: waiters(admin, "pg_database"))


def test_a_pipeline_runs_though_its_worker_is_denied_after_the_first_has_made_way(new_cluster):
    cluster = new_cluster({"fsync": "off", "autovacuum": "off", "stream.max_workers": 1,
                           "stream.max_workers_per_database": 1})
    with (create_database(cluster, "denied") as db, connect(cluster, "denied") as blocker,
          connect(cluster) as admin):
        cql(db, """CREATE STREAM a (v int);
                   CREATE CONTINUOUS VIEW a_count AS SELECT count(*) FROM a;
                   CREATE STREAM b (v int);
                   CREATE CONTINUOUS VIEW b_count AS SELECT count(*) FROM b [RANGE 2 SECONDS]""")
        admin.execute("ALTER SYSTEM SET stream.max_workers_per_database = 2")
        admin.execute("SELECT pg_reload_conf()")
        wait_until(lambda: value(db, "SHOW stream.max_workers_per_database") == "2")
        db.execute("INSERT INTO b VALUES (1)")
        sync(db)

        # Have a new first worker, with no request to serve, wait before it claims anything.
        old = worker_pid(db)
        blocker.execute("BEGIN; LOCK TABLE stream_catalog.registry")
        admin.execute("SELECT pg_terminate_backend(%s, 10000)", [old])
        first, = wait_until(lambda: waiters(blocker, "stream_catalog.registry"))

        # It is asked to make way. It takes a, summons a second worker for b, and leaves.
        admin.execute("CREATE DATABASE other")
        hold_launcher(admin)
        blocker.execute("ROLLBACK")
        wait_until(lambda: has_exited(first))

        # Only now is the second worker denied. Nothing else asks this database for a round.
        admin.execute("ROLLBACK")
        wait_until(lambda: len(claims(db)) == 2)
        wait_until(lambda: value(db, "TABLE b_count") == 0)

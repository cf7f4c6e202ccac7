"""Finding, killing and restarting the processes of a test's own cluster."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import psycopg

from support import connect, cql, rows, sync, value, wait_until

WORKER = "stream worker"
TRIGGER_WORKER = "stream trigger worker"
LAUNCHER = "stream launcher"


def pids(connection, backend_type, database=None):
    return [pid for pid, in rows(
        connection,
        "SELECT pid FROM pg_stat_activity"
        " WHERE backend_type = %s AND coalesce(datname = %s, %s)",
        (backend_type, database, database is None))]


def worker_pid(connection):
    """The worker of the connection's database."""
    return wait_until(lambda: pids(connection, WORKER, connection.info.dbname))[0]


def view_status(connection, view, column="status"):
    return value(connection, f"SELECT {column} FROM stream.views WHERE name = %s::regclass",
                 (view,))


def warnings_of(connection):
    """A list that collects the connection's warnings from now on."""
    messages = []

    def collect(notice):
        if notice.severity_nonlocalized == "WARNING":
            messages.append(notice.message_primary)

    connection.add_notice_handler(collect)
    return messages


def reconnect(cluster, database):
    """Connect as soon as the server allows it."""
    def attempt():
        with suppress(psycopg.OperationalError):
            return connect(cluster, database)

    return wait_until(attempt)


def restart(cluster, connection, mode="fast"):
    """Restart the server, and return a connection in place of the given one."""
    database = connection.info.dbname
    connection.close()
    cluster.stop(mode)
    cluster.start()
    return connect(cluster, database)


def has_exited(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def kill_backend(connection, pid):
    """kill -9 a child of the postmaster, and wait for the reset that follows."""
    witness = connection.info.backend_pid
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: has_exited(witness))


def kill_postmaster(cluster):
    """kill -9 the postmaster, and start another once its children have noticed."""
    lock = cluster.data / "postmaster.pid"
    pid = int(lock.read_text().split()[0])
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: has_exited(pid))

    def start():
        # Where nothing reaps orphans, the dead postmaster's pid still looks taken.
        if Path(f"/proc/{pid}").exists():
            lock.unlink(missing_ok=True)
            (cluster.directory / ".s.PGSQL.5432.lock").unlink(missing_ok=True)
        # The server refuses to start while any child holds the old shared memory.
        with suppress(RuntimeError):
            cluster.start()
            return True

    wait_until(start)


def private_kilobytes(pid):
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("RssAnon:"):
            return int(line.split()[1])


def try_to(action):
    try:
        return action() or True
    except (psycopg.OperationalError, RuntimeError):
        return None


def crash(scenario, cluster, how):
    """Stop the worker, or the whole server, at whatever point it has reached."""
    db = scenario.db
    database = db.info.dbname
    time.sleep(scenario.chance.random() * 0.01)
    worker = value(db, """SELECT min(pid) FROM pg_stat_activity
                          WHERE backend_type = 'stream worker' AND datname = current_database()""")
    if how == "terminate worker":
        db.execute("SELECT pg_terminate_backend(%s)", [worker])
        return
    if how == "kill worker" and worker:
        os.kill(worker, signal.SIGKILL)
        wait_until(lambda: not try_to(lambda: db.execute("SELECT")))
    else:
        os.kill(int((cluster.data / "postmaster.pid").read_text().split()[0]), signal.SIGKILL)
        db.close()
        # It refuses to start until the last of the old server's processes has gone.
        wait_until(lambda: try_to(cluster.start))
    db.close()
    scenario.db = wait_until(lambda: try_to(lambda: connect(cluster, database)))


def end_worker(db):
    """A worker reports its statistics when it exits."""
    for pid in pids(db, WORKER, db.info.dbname):
        db.execute("SELECT pg_terminate_backend(%s, 60000)", [pid])


def file_transactions(connection, stream):
    """Have a stream's last transactions leave the head, as a change of definitions does.

    Returns the arrival and the data of the row that then has the last one.
    """
    sync(connection)
    cql(connection, "CREATE STREAM passing (v int); DROP STREAM passing")
    return wait_until(lambda: rows(connection, f"""
        SELECT arrival, data FROM stream_catalog.cut JOIN stream_catalog.registry ON id = source
        WHERE relation = '{stream}'::regclass AND events = (SELECT count(*) FROM {stream})"""))[0]


def let_arrival_time_jump(connection, span):
    """Do what a system clock would that was so far ahead for one cut, and was then put right."""
    connection.execute("UPDATE stream_catalog.head SET arrival = arrival + %s::interval", [span])

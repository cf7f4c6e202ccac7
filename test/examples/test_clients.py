"""notify, and the example clients, which resume after a lost connection without gap or repeat."""

import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from support import connect, cql, rows, sync, value, wait_until
from tools.cluster import ROOT

CLIENTS = ROOT / "examples/clients"
COMMANDS = {"python": [sys.executable, CLIENTS / "client.py"],
            "node": ["node", CLIENTS / "client.js"]}
READINGS = 200


def test_notify_comes_once_for_each_commit_with_output(db, shared_cluster):
    cql(db, """CREATE STREAM s (v int);
               CREATE CONTINUOUS VIEW big WITH (notify = 'news') AS
                   SELECT ISTREAM(v) FROM s WHERE v > 10;
               CREATE CONTINUOUS VIEW "Most" WITH (notify = 'news') AS SELECT max(v) FROM s;
               CREATE STREAM huge WITH (notify = 'news') AS SELECT v FROM s WHERE v > 100""")
    sync(db)
    with connect(shared_cluster, db.info.dbname) as listener:
        heard = []
        listener.add_notify_handler(lambda notice: heard.append(notice.payload))
        listener.execute("LISTEN news")

        def news_of(values):
            """Our own notification is queued after those of the worker's commits."""
            heard.clear()
            db.execute("INSERT INTO s SELECT unnest(%s::int[])", (values,))
            sync(db)
            db.execute("NOTIFY news, 'end'")
            wait_until(lambda: listener.execute("SELECT") and "end" in heard)
            return sorted(heard[:-1])

        assert news_of([20] * 5000) == ["Most", "big"]
        assert news_of([1]) == []
        assert news_of([15]) == ["big"]
        cql(db, 'ALTER CONTINUOUS VIEW "Most" PAUSE; ALTER CONTINUOUS VIEW "Most" RESUME')
        assert news_of([2]) == []
        assert news_of([200]) == ["Most", "big", "huge"]


@contextmanager
def running(command, environment):
    with subprocess.Popen(command, env=environment, text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("language", COMMANDS)
def test_client_resumes_without_gap_or_repeat(db, shared_cluster, language):
    environment = {**shared_cluster.environment(db.info.dbname),
                   "NODE_PATH": f"{CLIENTS}/node_modules:/usr/share/nodejs"}
    if language == "node" and (not shutil.which("node") or subprocess.run(
            ["node", "-e", "require('pg')"], env=environment, capture_output=True).returncode):
        pytest.skip("needs Node and its package pg")
    shared_cluster.psql((CLIENTS / "schema.sql").read_text(), database=db.info.dbname)
    # A lock of ours stops the producer at each fiftieth reading, to be cut off there.
    db.execute("""CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS
                  'BEGIN PERFORM pg_advisory_xact_lock(NEW.sent); RETURN NEW; END';
                  CREATE TRIGGER gate BEFORE UPDATE ON producers
                  FOR EACH ROW EXECUTE FUNCTION gate()""")
    gates = range(50, READINGS + 1, 50)
    for gate in gates:
        db.execute("SELECT pg_advisory_lock(%s)", (gate,))

    def clients(condition):
        return [pid for pid, in rows(db, "SELECT pid FROM pg_stat_activity WHERE datname ="
                                     f" current_database() AND application_name = 'client'"
                                     f" AND {condition}")]

    with ExitStack() as stack:
        follower, producer = (
            stack.enter_context(running([*COMMANDS[language], *arguments], environment))
            for arguments in (["follow", "0", str(READINGS // 2)], ["produce", "p", str(READINGS)]))
        for gate in gates:
            wait_until(lambda: value(db, "SELECT max(sent) FROM producers") == gate - 1)
            cut_off = wait_until(lambda: clients("wait_event = 'advisory'"))
            cut_off += wait_until(lambda: clients("query LIKE '%stream_seq%'"))
            for pid in cut_off:
                assert value(db, "SELECT pg_terminate_backend(%s, 10000)", (pid,))
            if gate == READINGS:
                # Nothing but the notification can tell the follower of the last reading.
                sync(db)
                wait_until(lambda: clients("query LIKE '%stream_seq%' AND state = 'idle'"))
            db.execute("SELECT pg_advisory_unlock(%s)", (gate,))

        for process in producer, follower:
            output, complaints = process.communicate(timeout=60)
            assert process.returncode == 0, complaints
            assert complaints.count("connecting again") >= len(gates)

    assert output.splitlines() == [f"{n} p {2 * n}" for n in range(1, READINGS // 2 + 1)]
    assert rows(db, "SELECT number FROM readings") == [(n,) for n in range(1, READINGS + 1)]

"""What a sink sends and where it stands, whichever way it sends."""

import json
import random
import re

import psycopg
import pytest

from support import connect, cql, create_database, rows, run_client, sync, value, wait_until
from support.processes import has_exited, kill_postmaster, reconnect
from support.receiver import HANG, Reply
from support.sinks import (await_sent, await_status, column, create_server, create_sink, insert,
                           numbers, received, without_repeats)
from tools.cluster import Cluster


@pytest.fixture
def db(db, receiver):
    create_server(db, "webhook", url=receiver.url)
    return db


def epochs(receiver):
    return list(dict.fromkeys(message["stream_epoch"] for message in received(receiver)))


def test_messages_are_what_to_json_gives(db, receiver):
    cql(db, """
        CREATE DOMAIN small AS int2;
        CREATE TYPE pair AS (a int, b text);
        CREATE STREAM s (gone int, "a ""b" text, t bool, i small, big int8, f float8, n numeric,
                         d date, ts timestamp, tz timestamptz, u uuid, j jsonb, b bytea, l int[],
                         p pair, v interval, c char(3));
        ALTER STREAM s DROP COLUMN gone;
        CREATE CONTINUOUS VIEW v AS SELECT ISTREAM(*) FROM s;
        CREATE CONTINUOUS SINK outlet FROM s INTO SERVER remote""")
    db.execute(r"""INSERT INTO s VALUES
        (E'é"\\\r\n\001', true, -7, -9223372036854775808, -1.5e300, 1.50, '2026-01-02',
         '2026-01-02 03:04:05.06', '2026-01-02 03:04:05+05:30', gen_random_uuid(), '{"k": [1]}',
         '\x00ff', '{1,NULL}', (1, 'x'), '1 day', 'a'),
        (repeat('long', 5000), false, 0, 0, '-Infinity', 'NaN', 'infinity', '-infinity',
         '0044-03-15 BC', NULL, 'null', '', '{}', NULL, NULL, NULL)""")
    await_sent(db)
    cql(db, "CREATE CONTINUOUS SINK rows FROM v INTO SERVER remote")
    await_sent(db, "rows")

    of_stream, of_view = epochs(receiver)
    assert received(receiver) == [
        {**row, "stream_epoch": of_stream, "stream_seq": number}
        for number, (row,) in enumerate(rows(db, "SELECT to_json(s) FROM s"), 1)] + [
        {**row, "stream_epoch": of_view}
        for row, in rows(db, "SELECT to_json(r) FROM v r ORDER BY stream_seq")]
    assert [request.body.count(b'"stream_seq"') for request in receiver.requests] == [2, 2]


def random_number(rng):
    digits = rng.randrange(10 ** rng.randrange(1, 22))
    return f"{rng.choice(['', '-'])}{digits}e-{rng.randrange(22)}"


def random_text(rng):
    return "".join(rng.choices('abc é"\\\n\x01\x7f', k=rng.randrange(4)))


def random_json(rng, depth):
    kind = rng.randrange(5 if depth else 3)
    if kind < 3:
        return [random_number(rng), json.dumps(random_text(rng)),
                rng.choice(["true", "false", "null"])][kind]
    parts = [random_json(rng, depth - 1) for _ in range(rng.randrange(4))]
    if kind == 3:
        return f"[{','.join(parts)}]"
    return "{" + ",".join(f"{json.dumps(random_text(rng))}:{part}" for part in parts) + "}"


def test_values_have_the_very_bytes_that_to_json_gives(db, receiver):
    cql(db, """CREATE STREAM s (n numeric, t text, u uuid, j jsonb);
               CREATE CONTINUOUS SINK outlet FROM s INTO SERVER remote""")
    rng = random.Random(1)
    with db.cursor().copy("COPY s FROM STDIN") as copy:
        for _ in range(2000):
            copy.write_row((random_number(rng), random_text(rng), f"{rng.getrandbits(128):032x}",
                            random_json(rng, 3)))
    await_sent(db)
    sent = ",".join(request.body.decode()[1:-1] for request in receiver.requests)
    assert re.sub(r',"stream_epoch":\d+,"stream_seq":\d+', "", sent) == value(
        db, "SELECT string_agg(to_json(s)::text, ',') FROM s")


def test_another_encoding_is_sent_as_utf8(shared_cluster, receiver):
    with connect(shared_cluster) as admin:
        admin.execute("CREATE DATABASE latin_sink TEMPLATE template0 ENCODING LATIN1")
        with connect(shared_cluster, "latin_sink") as db:
            db.execute("CREATE EXTENSION stream")
            create_server(db, "webhook", url=receiver.url)
            create_sink(db)
            db.execute("INSERT INTO s VALUES (1, 'déjà')")
            await_sent(db)
        admin.execute("DROP DATABASE latin_sink")
    assert '"déjà"'.encode() in receiver.requests[0].body


@pytest.mark.parametrize("encoding, target", [("SQL_ASCII", "s"), ("WIN1252", "v")])
def test_a_sink_stops_just_before_text_that_is_not_utf8(shared_cluster, receiver, encoding, target):
    with connect(shared_cluster) as admin:
        admin.execute(f"CREATE DATABASE odd_sink TEMPLATE template0 ENCODING {encoding} LOCALE 'C'")
        with connect(shared_cluster, "odd_sink") as db:
            db.execute("SET client_encoding = UTF8; CREATE EXTENSION stream")
            create_server(db, "webhook", url=receiver.url)
            cql(db, f"""CREATE STREAM s (n int, note text);
                        CREATE CONTINUOUS VIEW v AS SELECT ISTREAM(n, note) FROM s;
                        CREATE CONTINUOUS SINK outlet FROM {target} INTO SERVER remote""")
            db.execute(r"INSERT INTO s VALUES (1, 'a'), (2, E'\x81'), (3, 'c')")
            assert "SET (start = 3)" in await_status(db, "failed", "message 2 ")
            assert numbers(received(receiver)) == [1]
            cql(db, "ALTER CONTINUOUS SINK outlet SET (start = 3)")
            await_sent(db)
        admin.execute("DROP DATABASE odd_sink")
    assert numbers(received(receiver)) == [1, 3]


@pytest.mark.parametrize("target", ["s", "v"])
def test_start_chooses_the_place_and_a_replay_has_a_new_epoch(db, receiver, target):
    cql(db, "CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT ISTREAM(n) FROM s")
    for n in 1, 2, 3:
        insert(db, n, n)
    sync(db)
    cql(db, f"CREATE CONTINUOUS SINK outlet FROM {target} INTO SERVER remote WITH (start = 'now')")
    insert(db, 4, 4)
    await_sent(db)
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="has not reached"):
        cql(db, "ALTER CONTINUOUS SINK outlet SET (start = 6)")
    cql(db, "ALTER CONTINUOUS SINK outlet SET (start = 2, batch_size = 2)")
    await_sent(db)
    cql(db, "ALTER CONTINUOUS SINK outlet RESET (start)")
    assert column(db, "pending") == 0
    assert [numbers(request.json()) for request in receiver.requests] == [[4], [2, 3], [4]]
    assert numbers(without_repeats(received(receiver))) == [4, 2, 3, 4]


def test_retention_waits_for_sinks(db, receiver):
    cql(db, """
        CREATE STREAM s (n int) WITH (retention = '0');
        CREATE STREAM other (n int) WITH (retention = '0');
        CREATE CONTINUOUS VIEW v WITH (retention = '1 ms') AS SELECT ISTREAM(n) FROM other;
        CREATE CONTINUOUS VIEW unheld WITH (retention = '1 ms') AS SELECT ISTREAM(n) FROM other;
        CREATE CONTINUOUS SINK outlet FROM s INTO SERVER remote;
        CREATE CONTINUOUS SINK rows FROM v INTO SERVER remote;
        CREATE CONTINUOUS SINK dropped FROM v INTO SERVER remote;
        ALTER CONTINUOUS SINK outlet PAUSE;
        ALTER CONTINUOUS SINK rows PAUSE;
        ALTER CONTINUOUS SINK dropped PAUSE""")
    kept = """SELECT (SELECT count(*) FROM s), (SELECT count(*) FROM v),
                     (SELECT count(*) FROM other), (SELECT count(*) FROM unheld)"""
    insert(db, 1, 150)
    db.execute("INSERT INTO other SELECT generate_series(151, 300)")
    sync(db)
    wait_until(lambda: rows(db, kept)[0][2:] == (0, 0))
    assert rows(db, kept) == [(150, 150, 0, 0)]
    assert rows(db, "SELECT DISTINCT pending, lag > '0' FROM stream.connectors") == [(150, True)]

    for sink in "outlet", "rows":
        cql(db, f"ALTER CONTINUOUS SINK {sink} RESUME")
        await_sent(db, sink)
    assert sorted(numbers(received(receiver))) == list(range(1, 301))
    cql(db, "DROP CONTINUOUS SINK dropped")
    wait_until(lambda: rows(db, kept) == [(0, 0, 0, 0)])


@pytest.mark.parametrize("drop", ["DROP SERVER remote CASCADE",
                                  "DROP EXTENSION stream_connect CASCADE"])
def test_a_sink_that_is_dropped_by_cascade_holds_nothing(db, drop):
    create_sink(db)
    assert value(db, "SELECT count(*) FROM stream.consumers") == 1
    db.execute(drop)
    assert rows(db, "TABLE stream.consumers") == []


def test_deleted_events_are_not_sent_by_a_retry(db, receiver):
    receiver.default = Reply(503)
    create_sink(db)
    insert(db, 1, 4)
    await_status(db, "retrying")
    db.execute("DELETE FROM s WHERE n IN (2, 4)")
    wait_until(lambda: numbers(receiver.requests[-1].json()) == [1, 3])
    receiver.default = Reply()
    await_sent(db)
    assert [message["stream_seq"] for message in received(receiver)] == [1, 3]


@pytest.mark.parametrize("paused", [False, True], ids=["running", "paused"])
def test_a_sink_follows_changes_to_its_stream(db, receiver, paused):
    create_sink(db)
    if paused:
        cql(db, "ALTER CONTINUOUS SINK outlet PAUSE")
    for n, change in enumerate(["ALTER STREAM s ADD COLUMN extra int DEFAULT 7",
                                "ALTER STREAM s DROP COLUMN note",
                                "ALTER STREAM s ALTER n TYPE bigint",
                                "ALTER STREAM s RENAME extra TO other",
                                "ALTER STREAM s RENAME TO t; ALTER STREAM t RENAME TO s",
                                "DELETE FROM s WHERE n < 0"], 1):
        insert(db, n, n)
        cql(db, change)
    if paused:
        cql(db, "ALTER CONTINUOUS SINK outlet RESUME")
    await_sent(db)
    db.execute("TRUNCATE s")
    insert(db, 7, 7)
    await_sent(db)
    assert numbers(without_repeats(received(receiver))) == list(range(1, 8))
    assert list(received(receiver)[-1]) == ["n", "other", "stream_epoch", "stream_seq"]


@pytest.mark.parametrize("output", ["ISTREAM", "CHANGES"])
def test_a_sink_follows_a_view_that_is_replaced(db, receiver, output):
    cql(db, f"""CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT {output}(n) FROM s;
                CREATE CONTINUOUS SINK outlet FROM v INTO SERVER remote""")
    insert(db, 1, 1)
    await_sent(db)
    cql(db, f"CREATE OR REPLACE CONTINUOUS VIEW v AS SELECT {output}(n, -n AS m) FROM s")
    insert(db, 2, 2)
    await_sent(db)
    sent = received(receiver)
    assert without_repeats(sent) == sent
    assert len(sent) == value(db, "SELECT count(*) FROM v")
    assert (sent[0]["n"], sent[-1]["m"]) == (1, -2)


def test_a_place_that_was_tampered_with_fails_the_sink(db, receiver):
    create_sink(db)
    db.execute("SELECT stream.drop_consumer(stream, consumer) FROM stream.consumers")
    insert(db, 1, 2)
    await_status(db, "failed", "has been read or dropped")
    cql(db, "ALTER CONTINUOUS SINK outlet RESUME")
    await_sent(db)
    assert numbers(received(receiver)) == [1, 2]


def test_a_sink_sends_only_what_its_owner_may_read(db, receiver, new_role):
    role = new_role("sender")
    cql(db, "CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT ISTREAM(n) FROM s")
    db.execute(f"""GRANT USAGE ON FOREIGN SERVER remote TO {role}; GRANT SELECT ON v TO {role};
                   ALTER TABLE v ENABLE ROW LEVEL SECURITY;
                   CREATE POLICY odd ON v USING (n % 2 = 1); SET ROLE {role}""")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        cql(db, "CREATE CONTINUOUS SINK outlet FROM s INTO SERVER remote")
    cql(db, "CREATE CONTINUOUS SINK outlet FROM v INTO SERVER remote")
    db.execute("RESET ROLE")
    insert(db, 1, 4)
    await_sent(db)
    db.execute(f"REVOKE SELECT ON v FROM {role}")
    insert(db, 5, 5)
    await_status(db, "failed", "permission denied")
    assert sorted(numbers(received(receiver))) == [1, 3]


def test_what_cannot_be_sent_is_refused(db):
    cql(db, """CREATE STREAM s (n int); CREATE STREAM clash (stream_seq int);
               CREATE TABLE t (n int); CREATE CONTINUOUS VIEW plain AS SELECT sum(n) FROM t""")
    for rest, message in [
            ("t INTO SERVER remote", "neither a stream nor"),
            ("plain INTO SERVER remote", "neither a stream nor"),
            ("clash INTO SERVER remote", "a field that a sink adds"),
            ("s INTO SERVER remote WITH (topic = 'x')", "unrecognized option"),
            ("s INTO SERVER remote WITH (batch_size = 0)", "invalid value"),
            ("s INTO SERVER remote WITH (start = 'soon')", "invalid value"),
            ("s INTO SERVER remote WITH (resume_after_failover = 'maybe')", "invalid value")]:
        with pytest.raises(psycopg.Error, match=message):
            cql(db, f"CREATE CONTINUOUS SINK outlet FROM {rest}")


def test_a_crash_repeats_messages_under_the_same_numbers(new_cluster, receiver):
    # With these, a commit stays in the WAL's buffers unless something flushes it.
    cluster = new_cluster({"synchronous_commit": "off", "wal_writer_delay": "10s"})
    db = create_database(cluster, "crashing")
    create_server(db, "webhook", url=receiver.url)
    create_sink(db, "batch_size = 2")
    db.execute("CHECKPOINT")
    receiver.script.extend([Reply(), HANG])
    insert(db, 1, 6)
    wait_until(lambda: len(receiver.requests) == 2)
    kill_postmaster(cluster)

    with reconnect(cluster, "crashing") as db:
        insert(db, 7, 8)
        await_sent(db)
    sent = [message for request in receiver.requests for message in request.json()]
    assert numbers(sent).count(3) == 2
    assert numbers(without_repeats(sent)) == list(range(1, 9))


def test_workers_that_wait_for_a_receiver_hold_up_nothing(new_cluster, receiver, mock_broker):
    cluster = new_cluster({"fsync": "off"})
    receiver.default = HANG
    mock_broker.stop()

    def start_waiting(db):
        asked = len(receiver.requests)
        cql(db, """CREATE CONTINUOUS SINK hook FROM s INTO SERVER remote;
                   CREATE CONTINUOUS SINK topic FROM s INTO SERVER bus WITH (topic = 't')""")
        wait_until(lambda: len(receiver.requests) > asked)
        await_status(db, "retrying", "could not reach", "topic")
        return [column(db, "pid", sink) for sink in ("hook", "topic")]

    def prepare(name):
        db = create_database(cluster, name)
        create_server(db, "webhook", url=receiver.url, timeout="1 hour")
        create_server(db, "kafka", "bus", brokers=mock_broker.address)
        cql(db, "CREATE STREAM s (n int); INSERT INTO s VALUES (1)")
        return db

    with prepare("doomed") as db:
        workers = start_waiting(db)
        cql(db, "DROP CONTINUOUS SINK hook; DROP CONTINUOUS SINK topic")
        wait_until(lambda: all(map(has_exited, workers)))
        start_waiting(db)
    with prepare("lasting") as db:
        db.execute("DROP DATABASE doomed")
        workers = start_waiting(db)
    cluster.stop("fast")
    assert all(map(has_exited, workers))


def test_copies_pause_and_send_under_an_epoch_of_their_own(db, shared_cluster, receiver, tmp_path):
    create_sink(db)
    insert(db, 1, 1)
    await_sent(db)
    original = db.info.dbname
    db.close()
    dump = str(tmp_path / "dump")
    run_client(shared_cluster, original, "pg_dump", "-Fc", "-f", dump)

    def check(database, reason, number):
        with connect(shared_cluster, database) as copy:
            insert(copy, number, number)
            await_status(copy, "paused", reason)
            assert number not in numbers(received(receiver))
            cql(copy, "ALTER CONTINUOUS SINK outlet RESUME")
            await_sent(copy)

    with connect(shared_cluster) as admin:
        admin.execute(f"CREATE DATABASE {original}_copy TEMPLATE {original}")
        check(f"{original}_copy", "a copy of another", 2)
        run_client(shared_cluster, original, "pg_restore", "--clean", "-d", original, dump)
        check(original, "restored from a dump", 3)

        admin.execute(f"DROP DATABASE {original}_copy")
        admin.execute(f"CREATE DATABASE {original}_copy")
        run_client(shared_cluster, original, "pg_restore", "-s", "-d", f"{original}_copy", dump)
        check(f"{original}_copy", "without its place", 4)
        admin.execute(f"DROP DATABASE {original}_copy")

    assert numbers(without_repeats(received(receiver))) == [1, 2, 3, 4]
    assert len(epochs(receiver)) == 4


def test_a_failover_pauses_a_sink_unless_it_is_to_resume(installation, new_cluster, receiver):
    primary = new_cluster({"fsync": "off"})
    with create_database(primary, "moving") as db:
        create_server(db, "webhook", url=receiver.url)
        create_sink(db, "resume_after_failover")
        cql(db, "CREATE CONTINUOUS SINK careful FROM s INTO SERVER remote WITH (start = 'now')")
        insert(db, 1, 1)
        await_sent(db)
        await_sent(db, "careful")

    standby = Cluster(installation, {"fsync": "off"}, backup_of=primary)
    (standby.data / "standby.signal").touch()
    primary.stop()
    with standby, connect(standby, "moving") as db:
        assert rows(db, "SELECT pid, pending FROM stream.connectors") == [(None, 0)] * 2
        db.execute("SELECT pg_promote()")
        insert(db, 2, 2)
        await_status(db, "paused", "new timeline", "careful")
        await_sent(db)
        assert column(db, "pending", "careful") == 1
    assert numbers(received(receiver)) == [1, 1, 2]
    assert len(epochs(receiver)) == 3


def test_a_sink_that_is_made_by_hand_is_checked(db, new_role):
    stranger = new_role("stranger")
    cql(db, f"""CREATE STREAM secret (n int); GRANT USAGE ON FOREIGN SERVER remote TO {stranger};
                SET ROLE {stranger};
                CREATE FOREIGN TABLE outlet (CONSTRAINT target CHECK (stream.connects('secret')))
                  SERVER remote OPTIONS (kind 'sink')""")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        cql(db, "ALTER CONTINUOUS SINK outlet RESUME")
    db.execute("ALTER FOREIGN TABLE outlet DROP CONSTRAINT target")
    with pytest.raises(psycopg.Error, match="no stream or view"):
        cql(db, "ALTER CONTINUOUS SINK outlet RESUME")
    with pytest.raises(psycopg.errors.SyntaxError, match="requires a parameter"):
        db.execute("""SELECT stream.webhook_validator('{kind=sink,start}',
                                                      'pg_foreign_table'::regclass::oid)""")
    db.execute("RESET ROLE")
    assert rows(db, "TABLE stream.consumers") == []

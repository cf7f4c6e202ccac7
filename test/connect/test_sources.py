"""Sources: partitions, offsets, order and pace."""

import json
import os
import random
import signal
import time
from datetime import datetime, timedelta, timezone

import psycopg
import pytest

from support import connect, cql, create_database, rows, run_client, sync, value, wait_until
from support.sources import (await_messages, await_status, create_bus, create_source, load, shown)
from tools.broker import (FETCH, NO_ERROR, REAL_BROKERS, TOPIC_AUTHORIZATION_FAILED, UNKNOWN_TOPIC,
                          Broker, MockBroker)

START = datetime(2024, 3, 1, tzinfo=timezone.utc)


def numbered(first, last):
    return [{"n": n} for n in range(first, last + 1)]


def numbers(db, target="s"):
    return [n for n, in rows(db, f"SELECT n FROM {target} ORDER BY n")]


def test_a_topic_flows_into_a_view(db, broker):
    topic = load(db, broker, """CREATE STREAM s (n int);
                                CREATE CONTINUOUS VIEW total AS SELECT sum(n) FROM s""",
                 numbered(1, 100))
    assert rows(db, "TABLE total") == [(5050,)]
    broker.produce(topic, numbered(101, 200))
    await_messages(db, 200)
    assert rows(db, "TABLE total") == [(20100,)]
    assert rows(db, "SELECT kind, status, pending, lag, last_error FROM stream.connectors") == [
        ("source", "running", 0, timedelta(0), None)]


def test_chosen_partitions(db, broker):
    topic = broker.new_topic(5)
    for partition in range(5):
        broker.produce(topic, [{"n": partition}], partition=partition)
    create_bus(db, broker)
    cql(db, "CREATE STREAM s (n int)")
    create_source(db, topic, "partitions = '0, 2-3'")
    await_messages(db, 3)
    assert numbers(db) == [0, 2, 3]

    cql(db, "ALTER CONTINUOUS SOURCE inlet SET (partitions = '3,4,7')")
    await_status(db, "retrying", "has no partition 7")
    await_messages(db, 4)
    cql(db, "ALTER CONTINUOUS SOURCE inlet RESET (partitions)")
    await_messages(db, 5)
    assert numbers(db) == [0, 1, 2, 3, 4]


def test_partitions_that_are_added_are_read_from_their_beginning(db, broker):
    topic = broker.new_topic(1)
    broker.produce(topic, numbered(1, 1))
    create_bus(db, broker)
    cql(db, "CREATE STREAM s (n int)")
    create_source(db, topic, "start = 'now'")
    wait_until(lambda: shown(db, "pending") == 0)
    if REAL_BROKERS:
        broker.add_partitions(topic, 2)
        broker.produce(topic, numbered(2, 3), partition=1)
        await_messages(db, 2)
    else:
        # A mock cannot add partitions, so a second one plays the topic as it has become.
        with MockBroker() as grown:
            grown.create_topic(topic, 2)
            grown.produce(topic, numbered(1, 1), partition=0)
            grown.produce(topic, numbered(2, 3), partition=1)
            db.execute(f"ALTER SERVER bus OPTIONS (SET brokers '{grown.address}')")
            await_messages(db, 2)
    assert numbers(db) == [2, 3]


def test_start_now_and_again_from_the_earliest(db, broker):
    topic = broker.new_topic()
    broker.produce(topic, numbered(1, 3))
    create_bus(db, broker)
    cql(db, "CREATE STREAM s (n int)")
    create_source(db, topic, "start = 'now'")
    wait_until(lambda: shown(db, "pending") == 0)
    broker.produce(topic, numbered(4, 5))
    await_messages(db, 2)
    cql(db, "ALTER CONTINUOUS SOURCE inlet RESET (start)")
    broker.produce(topic, numbered(6, 6))
    await_messages(db, 3)
    assert numbers(db) == [4, 5, 6]

    cql(db, "ALTER CONTINUOUS SOURCE inlet SET (start = 'earliest')")
    await_messages(db, 9)
    assert numbers(db) == [1, 2, 3, 4, 4, 5, 5, 6, 6]


@pytest.mark.skipif(not REAL_BROKERS, reason="the mock cannot find a message by its time")
def test_start_at_a_time(db, broker):
    topic = broker.new_topic(2)
    broker.produce(topic, numbered(1, 2), partition=0)
    broker.produce(topic, numbered(3, 3), partition=1)
    start = value(db, "SELECT clock_timestamp()")
    broker.produce(topic, numbered(4, 5), partition=0)
    create_bus(db, broker)
    cql(db, "CREATE STREAM s (n int)")
    create_source(db, topic, f"start = '{start}'")
    await_messages(db, 2)
    broker.produce(topic, numbered(6, 6), partition=1)
    await_messages(db, 3)
    assert numbers(db) == [4, 5, 6]


@pytest.mark.parametrize("column", [
    "ts timestamptz", "ts timestamptz GENERATED ALWAYS AS (to_timestamp(seconds)) STORED"])
def test_catching_up_makes_no_event_late(db, broker, column):
    """The partitions differ in size and density, and each comes in many small fetches."""
    topic = broker.new_topic(6)
    steps = {0: 1, 1: 2, 2: 7, 3: 40, 4: 1000}
    for partition, step in steps.items():
        broker.produce(topic, [{"ts": (START + timedelta(seconds=n)).isoformat(),
                                "seconds": START.timestamp() + n} for n in range(0, 6000, step)],
                       "-X", "batch.num.messages=100", partition=partition)
    create_bus(db, broker)
    db.execute("""ALTER SERVER bus OPTIONS ("max.partition.fetch.bytes" '10000',
                                            "message.max.bytes" '20000000')""")
    cql(db, f"""CREATE STREAM s ({column}, seconds float8) WITH (event_time = ts, lateness = '0');
                CREATE CONTINUOUS VIEW minutes WITH (emit = 'final') AS
                  SELECT window_start, count(*) FROM s [TUMBLE 1 MINUTE] GROUP BY 1""")
    create_source(db, topic)
    total = sum(len(range(0, 6000, step)) for step in steps.values())
    await_messages(db, total)
    db.execute("SELECT stream.advance('s', '2024-03-02Z')")
    sync(db)
    assert value(db, "SELECT late FROM stream.views") == 0
    assert value(db, "SELECT sum(count) FROM minutes") == total


def test_catching_up_allows_the_disorder_that_live_producers_may_have(db, broker):
    """Events are sent up to 4 seconds late. Some come from a fast device, and some are absurd."""
    choose = random.Random(1)
    topic = broker.new_topic(3)
    began = time.time() - 3600
    for partition in range(3):
        sent = [began + n / 5 for n in range(6000)]
        errors = [{1000: -1500, 2000: -1e10}.get(n, choose.uniform(0, 4)) for n in range(6000)]
        broker.produce_at(topic, partition, [(at, {"ts": at - error})
                                             for at, error in zip(sent, errors)])
    create_bus(db, broker)
    cql(db, """CREATE STREAM s (ts timestamptz) WITH (event_time = ts, max_lag = '1 min');
               CREATE CONTINUOUS VIEW seconds WITH (emit = 'final') AS
                 SELECT window_start, count(*) FROM s [TUMBLE 1 SECOND] GROUP BY 1""")
    create_source(db, topic, "epoch = 'seconds'")
    await_messages(db, 18000)
    assert value(db, "SELECT late FROM stream.views") == 0
    assert value(db, "SELECT extract(epoch FROM clock) FROM stream.streams") > began + 1197
    db.execute("SELECT stream.advance('s', now())")
    sync(db)
    assert value(db, "SELECT sum(count) FROM seconds") == 18000 - 3


def test_a_partition_that_is_far_ahead_waits_in_bounded_memory(db, broker):
    """With so many partitions, the large ones have no room for all that one fetch brings."""
    topic = broker.new_topic(300)
    for partition in range(3):
        broker.produce(topic, [{"ts": (START + timedelta(days=-partition, seconds=n)).isoformat(),
                                "n": n, "filler": "x" * 1000} for n in range(3500)],
                       partition=partition)
    create_bus(db, broker)
    cql(db, """CREATE STREAM s (ts timestamptz, n int) WITH (event_time = ts, lateness = '0');
               CREATE CONTINUOUS VIEW v WITH (grace = '0') AS
                 SELECT window_start, count(*), sum(n) FROM s [TUMBLE 1 DAY] GROUP BY 1""")
    create_source(db, topic)
    await_messages(db, 3 * 3500)
    assert rows(db, "SELECT count, sum FROM v") == [(3500, sum(range(3500)))] * 3


@pytest.mark.skipif(not REAL_BROKERS, reason="the mock hides no message, and leaves no gap")
def test_only_committed_transactions_count_and_an_open_one_holds_up_nothing(db, broker):
    topic = broker.new_topic(2)
    create_bus(db, broker)
    cql(db, "CREATE STREAM s (n int, kafka_time timestamptz) WITH (event_time = kafka_time)")
    create_source(db, topic)
    with Broker(broker.address, transactional_id=topic) as producer:
        for n, commits in enumerate([False, True, False], 1):
            with producer.transaction(commits):
                producer.produce_at(topic, 0, [(time.time(), {"n": n})])
                broker.produce(topic, [{"n": 10 * n}], partition=1)
                await_messages(db, n + (n == 3))
    wait_until(lambda: value(db, "SELECT sum(next_offset) FROM stream_connect.source_offset") == 9)
    assert numbers(db) == [2, 10, 20, 30]
    assert shown(db, "pending") == 0


@pytest.mark.parametrize("overload", ["wait", "error"])
def test_max_lag_holds_a_source_back(db, shared_cluster, broker, overload):
    topic = broker.new_topic()
    create_bus(db, broker)
    cql(db, f"""CREATE STREAM s (n int) WITH (max_lag = '100 ms', overload = '{overload}');
                CREATE CONTINUOUS VIEW total AS SELECT count(*) FROM s""")
    create_source(db, topic)
    broker.produce(topic, numbered(1, 1))
    await_messages(db, 1)
    with connect(shared_cluster, db.info.dbname) as blocker, blocker.transaction():
        blocker.execute("LOCK total")
        broker.produce(topic, numbered(2, 20000))
        wait_until(lambda: value(db, "SELECT lag > '1 s' FROM stream.views"))
        wait_until(lambda: shown(db, "pending + messages") == 20000)
        assert shown(db, "messages") < 5000
        assert shown(db, "status") == "running"
        assert shown(db, "lag") > timedelta(0)
    await_messages(db, 20000)
    assert rows(db, "TABLE total") == [(20000,)]


def test_offsets_that_are_gone_fail_the_source(db, mock_broker):
    topic = load(db, mock_broker, "CREATE STREAM s (n int)", numbered(1, 2))
    cql(db, "ALTER CONTINUOUS SOURCE inlet PAUSE")
    mock_broker.produce(topic, [{"n": n, "filler": "x" * 900000} for n in range(3, 12)])
    left = [json.loads(message.value)["n"] for message in mock_broker.consume(topic)]
    assert left[0] > 3

    cql(db, "ALTER CONTINUOUS SOURCE inlet RESUME")
    await_status(db, "failed", f'partition 0 of topic "{topic}" no longer has offset 2')
    assert numbers(db) == [1, 2]
    cql(db, "ALTER CONTINUOUS SOURCE inlet RESUME")
    await_messages(db, 2 + len(left))
    assert numbers(db) == [1, 2] + left


def test_a_broker_that_is_away_delays_no_view(db, mock_broker):
    topic = load(db, mock_broker, """CREATE STREAM s (n int);
                                     CREATE CONTINUOUS VIEW total AS SELECT sum(n) FROM s""",
                 numbered(1, 2))
    mock_broker.stop()
    await_status(db, "retrying", "could not reach a Kafka broker")
    db.execute("INSERT INTO s VALUES (100)")
    sync(db)
    assert rows(db, "TABLE total") == [(103,)]
    mock_broker.start()
    mock_broker.produce(topic, numbered(3, 3))
    await_messages(db, 3)
    await_status(db, "running")
    assert rows(db, "TABLE total") == [(106,)]


def test_a_missing_topic_heals(db, broker):
    topic = f"stream-missing-{time.time_ns()}"
    if not REAL_BROKERS:
        broker.create_topic(topic)
        broker.set_topic_error(topic, UNKNOWN_TOPIC)
    create_bus(db, broker)
    cql(db, "CREATE STREAM s (n int)")
    create_source(db, topic)
    await_status(db, "retrying", f'topic "{topic}" does not exist')
    assert shown(db, "pending") is None
    if REAL_BROKERS:
        broker.create_topic(topic)
    else:
        broker.set_topic_error(topic, NO_ERROR)
    broker.produce(topic, numbered(1, 2))
    await_messages(db, 2)
    await_status(db, "running")


def test_a_refused_fetch_heals(db, mock_broker):
    topic = load(db, mock_broker, "CREATE STREAM s (n int)", numbered(1, 2))
    mock_broker.fail_requests(FETCH, *[TOPIC_AUTHORIZATION_FAILED] * 1000)
    await_status(db, "retrying", "Kafka does not let this user use topic")
    mock_broker.produce(topic, numbered(3, 4))
    mock_broker.fail_requests(FETCH)
    await_messages(db, 4)
    await_status(db, "running")
    assert numbers(db) == [1, 2, 3, 4]


def test_a_source_follows_changes_to_its_target(db, broker):
    topic = load(db, broker, "CREATE STREAM s (old text, n int)", [{"n": 1, "note": "early"}])
    cql(db, "ALTER STREAM s ADD COLUMN note text; ALTER STREAM s DROP COLUMN old")
    broker.produce(topic, [{"n": 2, "note": "later", "old": "gone"}])
    await_messages(db, 2)
    cql(db, "ALTER STREAM s ADD COLUMN kafka_headers jsonb")
    broker.produce(topic, [{"n": 3}], "-H", "a=b")
    await_messages(db, 3)
    assert rows(db, "SELECT * FROM s ORDER BY n") == [
        (1, None, None), (2, "later", None), (3, None, {"a": "b"})]


@pytest.mark.slow
def test_each_message_counts_once_across_kills(new_cluster, broker):
    cluster = new_cluster()
    topic = broker.new_topic(3)
    with create_database(cluster, "app") as db:
        create_bus(db, broker)
        cql(db, """CREATE STREAM s (n int);
                   CREATE CONTINUOUS VIEW total AS SELECT count(*), sum(n) FROM s;
                   CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql AS
                     'BEGIN PERFORM pg_sleep(0.001) WHERE NEW.n % 10 = 0; RETURN NEW; END';
                   CREATE TRIGGER slowly BEFORE INSERT ON s
                     FOR EACH ROW EXECUTE FUNCTION slowly()""")
        create_source(db, topic)

    sent = 0
    for victim in "worker", "server", "broker", "crash", "worker", "server":
        with connect(cluster, "app") as db:
            broker.produce(topic, numbered(sent + 1, sent + 1500), "-X", "batch.num.messages=50")
            wait_until(lambda: shown(db, "messages") > sent)
            worker = wait_until(lambda: shown(db, "pid"))
            sent += 1500
            if victim == "worker":
                db.execute("SELECT pg_terminate_backend(%s)", [worker])
            elif victim == "broker" and not REAL_BROKERS:
                broker.stop()
                broker.start()
            elif victim == "crash":
                os.kill(worker, signal.SIGKILL)
                wait_until(lambda: is_broken(db))
                wait_until(lambda: accepts_connections(cluster))
        if victim == "server":
            cluster.stop("immediate")
            cluster.start()
    with connect(cluster, "app") as db:
        await_messages(db, sent)
        assert rows(db, "TABLE total") == [(sent, sent * (sent + 1) // 2)]
        assert numbers(db) == list(range(1, sent + 1))


def is_broken(db):
    try:
        db.execute("SELECT")
    except psycopg.OperationalError:
        return True
    return False


def accepts_connections(cluster):
    try:
        connect(cluster).close()
    except psycopg.OperationalError:
        return False
    return True


def test_a_dump_keeps_the_definition_and_the_offsets(db, shared_cluster, broker, tmp_path):
    topic = load(db, broker, "CREATE STREAM s (n int)", ["1", "two", "3"], "format = 'csv'")
    dump = tmp_path / "dump"
    dump.write_text(run_client(shared_cluster, db.info.dbname, "pg_dump"))
    broker.produce(topic, ["4"])

    name = f"{db.info.dbname}_restored"
    db.execute(f"CREATE DATABASE {name}")
    try:
        run_client(shared_cluster, name, "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", dump)
        with connect(shared_cluster, name) as restored:
            await_messages(restored, 4)
            assert numbers(restored) == [1, 3, 4]
            assert value(restored, "SELECT count(*) FROM stream.rejects") == 1
            cql(restored, "DROP STREAM s CASCADE")
            assert rows(restored, "TABLE stream.connectors") == []
    finally:
        db.execute(f"DROP DATABASE {name} WITH (FORCE)")

"""Sinks into Kafka, as kcat reads them."""

import json
import time
from itertools import groupby

import psycopg
import pytest

from support import connect, cql, rows, sync, wait_until
from support.sinks import (await_sent, await_status, column, create_server, create_sink, insert,
                           numbers, without_repeats)
from tools.broker import (MESSAGE_TOO_LARGE, NO_ERROR, NOT_ENOUGH_REPLICAS, PRODUCE,
                          TOPIC_AUTHORIZATION_FAILED, UNKNOWN_TOPIC)


def sink_into(db, broker, partitions=1, options="", **properties):
    topic = broker.new_topic(partitions)
    create_server(db, "kafka", brokers=broker.address, **properties)
    create_sink(db, f"topic = '{topic}'{options}")
    return topic


def values(messages):
    return [json.loads(message.value) for message in messages]


def test_keys_go_where_javas_producer_puts_them_and_keep_their_order(db, broker):
    topic = sink_into(db, broker, 4, ", key = note, batch_size = 700")
    db.execute("INSERT INTO s SELECT n, 'ké' || nullif(n % 20, 0) FROM generate_series(1, 3000) n")
    await_sent(db)
    messages = broker.consume(topic)
    assert sorted(numbers(values(messages))) == list(range(1, 3001))
    assert [message.key for message in messages] == [row["note"] for row in values(messages)]
    for _, of_partition in groupby(messages, lambda message: message.partition):
        sent = values(of_partition)
        assert without_repeats(sent) == sent

    peer = broker.new_topic(4)
    broker.produce(peer, [f"ké{n}|x" for n in range(1, 20)], "-K|", "-Xpartitioner=murmur2_random")
    assert {(message.key, message.partition) for message in messages} == \
        {(None, 0), *((message.key, message.partition) for message in broker.consume(peer))}


def test_a_views_changes_keep_their_order_without_a_key(db, broker):
    topic = broker.new_topic(3)
    create_server(db, "kafka", brokers=broker.address)
    cql(db, f"""CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT CHANGES(sum(n)) FROM s;
                CREATE CONTINUOUS SINK outlet FROM v INTO SERVER remote WITH (topic = '{topic}')""")
    for n in range(1, 40):
        insert(db, n, n)
    await_sent(db)
    assert [(row["stream_seq"], row["stream_diff"], row["sum"])
            for row in values(broker.consume(topic))] == \
        rows(db, "SELECT stream_seq, stream_diff, sum FROM v ORDER BY 1")


def test_a_message_that_is_too_large_stops_the_sink_just_before_it(db, broker):
    topic = sink_into(db, broker, **{"message.max.bytes": 2000})
    db.execute("INSERT INTO s VALUES (1, ''), (2, ''), (3, repeat('x', 3000)), (4, '')")
    await_status(db, "failed", "message 3 cannot go")
    assert column(db, "pending") == 2
    db.execute("ALTER SERVER remote OPTIONS (DROP \"message.max.bytes\")")
    cql(db, "ALTER CONTINUOUS SINK outlet RESUME")
    await_sent(db)
    assert numbers(values(broker.consume(topic))) == [1, 2, 3, 4]


def test_trouble_that_passes_is_shown_and_heals(db, mock_broker):
    topic = sink_into(db, mock_broker)
    mock_broker.set_topic_error(topic, UNKNOWN_TOPIC)
    await_status(db, "retrying", "does not exist")
    insert(db, 1, 10)
    mock_broker.set_topic_error(topic, NO_ERROR)
    await_sent(db)

    mock_broker.stop()
    insert(db, 11, 20)
    await_status(db, "retrying", "could not reach")
    sync(db)
    assert column(db, "pending") == 10
    mock_broker.fail_requests(PRODUCE, NOT_ENOUGH_REPLICAS)
    mock_broker.start()
    await_sent(db)
    await_status(db, "running")
    assert numbers(without_repeats(values(mock_broker.consume(topic)))) == list(range(1, 21))


@pytest.mark.parametrize("code, words", [(TOPIC_AUTHORIZATION_FAILED, "authorization failed"),
                                         (MESSAGE_TOO_LARGE, "too large")])
def test_no_message_overtakes_one_that_the_broker_refused(db, mock_broker, code, words):
    topic = sink_into(db, mock_broker, **{"batch.num.messages": 5})
    mock_broker.fail_requests(PRODUCE, NO_ERROR, code)
    insert(db, 1, 30)
    await_status(db, "failed", words)
    assert numbers(values(mock_broker.consume(topic))) == [1, 2, 3, 4, 5]
    cql(db, "ALTER CONTINUOUS SINK outlet RESUME")
    await_sent(db)
    assert numbers(without_repeats(values(mock_broker.consume(topic)))) == list(range(1, 31))


def test_a_worker_that_ends_before_the_acknowledgement_is_repeated(db, mock_broker):
    topic = sink_into(db, mock_broker, 3, ", key = n, batch_size = 10")
    mock_broker.delay(30)
    insert(db, 1, 100)
    for sent in 10, 40:
        wait_until(lambda: column(db, "messages") >= sent)
        db.execute("SELECT pg_terminate_backend(pid) FROM stream.connectors")
    mock_broker.delay(0)
    await_sent(db)
    assert column(db, "messages") == 100
    assert sorted(n for _, messages in groupby(mock_broker.consume(topic), lambda m: m.partition)
                  for n in numbers(without_repeats(values(messages)))) == list(range(1, 101))


def test_a_batch_that_was_read_ahead_does_not_outlast_a_delete(db, mock_broker):
    topic = sink_into(db, mock_broker, options=", batch_size = 10")
    mock_broker.stop()
    insert(db, 1, 30)
    await_status(db, "retrying", "could not reach")
    wait_until(lambda: rows(db, "SELECT FROM stream_connect.sink WHERE seen = 30"))
    db.execute("DELETE FROM s WHERE n > 10 AND n < 30")
    time.sleep(0.2)
    mock_broker.start()
    await_sent(db)
    assert numbers(values(mock_broker.consume(topic))) == [*range(1, 11), 30]


def test_an_error_in_reading_ahead_waits_for_the_batch_before(shared_cluster, broker):
    with connect(shared_cluster) as admin:
        admin.execute("CREATE DATABASE ahead TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'")
        with connect(shared_cluster, "ahead") as db:
            db.execute("SET client_encoding = UTF8; CREATE EXTENSION stream")
            topic = sink_into(db, broker, options=", batch_size = 2")
            db.execute(r"INSERT INTO s VALUES (1, 'a'), (2, 'b'), (3, E'\x81'), (4, 'd')")
            await_status(db, "failed", "message 3 ")
            assert column(db, "messages") == 2
        admin.execute("DROP DATABASE ahead")
    assert numbers(values(broker.consume(topic))) == [1, 2]


def test_bad_options_are_refused(db, mock_broker):
    create_server(db, "kafka", brokers=mock_broker.address)
    cql(db, "CREATE STREAM s (n int)")
    for options, message in [("key = n", "topic"), ("topic = 'a b'", "topic"),
                             ("topic = 't', key = m", "key column"),
                             ("topic = 't', key = ctid", "key column"),
                             ("topic = 't', format = 'csv'", "unrecognized option")]:
        with pytest.raises(psycopg.Error, match=message):
            cql(db, f"CREATE CONTINUOUS SINK outlet FROM s INTO SERVER remote WITH ({options})")

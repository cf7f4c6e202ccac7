"""examples/shards: three shards behind a hub give the answer of one server."""

import json
import random
from datetime import datetime, timedelta, timezone

import psycopg
import pytest

from support import connect, rows, sync, value, wait_until
from support.processes import kill_postmaster, reconnect
from tools.cluster import ROOT

SHARDS = 3
PARTITIONS = 7
START = datetime(2026, 1, 1, tzinfo=timezone.utc)
BATCH = 600
COLUMNS = ["id", "ts", "page", "visitor", "bytes"]

# Sketches merge without loss, so these are equal whether or not they are still exact.
ONE_SERVER = """SELECT page, sum(hits), sum(bytes), stream.hll_count(stream.merge(visitors))
                FROM minutes GROUP BY page ORDER BY page"""
RESEND = """INSERT INTO hits SELECT * FROM batch
            WHERE id NOT IN (SELECT id FROM hits WHERE id BETWEEN %s AND %s)"""


def run_script(cluster, name, database="postgres", **variables):
    cluster.psql((ROOT / "examples/shards" / name).read_text(),
                 *(f"--set={key}={text}" for key, text in variables.items()), database=database)


def batch(number):
    """Twenty seconds of hits, in no order."""
    draw = random.Random(number)
    return [(number * BATCH + i, START + timedelta(seconds=20 * (number + draw.random())),
             draw.choice(["/", "/", "/", "/about", "/it's"]), draw.randrange(20_000),
             draw.randrange(5000)) for i in range(BATCH)]


def send(connection, number, table="hits"):
    with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for event in batch(number):
            copy.write_row(event)


class Fleet:
    def __init__(self, new_cluster, single):
        self.single = single
        self.shards = [new_cluster({"wal_level": "logical"}) for _ in range(SHARDS)]
        self.hub_cluster = new_cluster({"wal_retrieve_retry_interval": "100ms",
                                        "max_worker_processes": 16,
                                        "max_logical_replication_workers": 2 * SHARDS})
        run_script(self.hub_cluster, "hub.sql")
        for number, shard in enumerate(self.shards):
            run_script(shard, "shard.sql", shard=number)
            run_script(self.hub_cluster, "attach.sql", shard=number, shards=SHARDS,
                       host=shard.directory, port=5432, dbname="postgres")
        self.hub = connect(self.hub_cluster)

    def send(self, numbers):
        for number in numbers:
            send(self.hub, number)
            send(self.single, number)

    def produce(self, broker, topic, numbers):
        for number in numbers:
            broker.produce(topic, [
                f"{event[0]}|" + json.dumps(dict(zip(COLUMNS, event)), default=str)
                for event in batch(number)], "-K|")
            send(self.single, number)

    def await_taken(self, events):
        def taken(shard):
            with reconnect(shard, "postgres") as connection:
                return value(connection, "SELECT count(*) FROM hits")

        wait_until(lambda: sum(map(taken, self.shards)) >= events)

    def check(self, events):
        for shard in self.shards:
            with reconnect(shard, "postgres") as connection:
                sync(connection)
                assert value(connection, "SELECT count(*) FROM hits") > events / SHARDS / 2
                assert rows(connection, "TABLE stream.rejects") == []
        sync(self.single)
        expected = rows(self.single, ONE_SERVER)
        assert sum(hits for _, hits, _, _ in expected) == events
        assert rows(self.hub, "TABLE remote_pages ORDER BY page") == expected
        wait_until(lambda: rows(self.hub, "TABLE pages ORDER BY page") == expected)


@pytest.fixture
def fleet(new_cluster, shared_cluster, db):
    run_script(shared_cluster, "shard.sql", db.info.dbname, shard=0)
    return Fleet(new_cluster, db)


@pytest.mark.slow
def test_shards_give_one_server_s_answer_through_failures(fleet):
    hub = fleet.hub
    fleet.send(range(5))
    fleet.check(5 * BATCH)

    # A shard crashes with events that it has committed, and perhaps not yet counted.
    fleet.send(range(5, 8))
    kill_postmaster(fleet.shards[0])
    fleet.check(8 * BATCH)

    # While one is down no shard takes the batch, and only the replicated results can be read.
    before = rows(hub, "TABLE pages ORDER BY page")
    fleet.shards[1].stop("immediate")
    with pytest.raises(psycopg.OperationalError):
        send(hub, 8)
    with pytest.raises(psycopg.OperationalError):
        hub.execute("TABLE remote_pages")
    assert rows(hub, "TABLE pages ORDER BY page") == before
    fleet.shards[1].start()
    fleet.check(8 * BATCH)

    # Each in turn crashes before a commit, which those that come before it still make.
    kept = []
    for number, shard in enumerate(fleet.shards, 8):
        bounds = [number * BATCH, (number + 1) * BATCH - 1]
        with pytest.raises(psycopg.OperationalError), hub.transaction():
            send(hub, number)
            kill_postmaster(shard)
        hub.execute("DROP TABLE IF EXISTS batch; CREATE TEMP TABLE batch (LIKE hits)")
        send(hub, number, "batch")
        kept.append(BATCH - hub.execute(RESEND, bounds).rowcount)
        send(fleet.single, number)
    assert min(kept) < max(kept) < BATCH

    fleet.send(range(11, 14))
    fleet.check(14 * BATCH)


@pytest.mark.slow
def test_shards_take_their_own_partitions_of_a_topic(fleet, broker):
    topic = broker.new_topic(PARTITIONS)
    for number, shard in enumerate(fleet.shards):
        run_script(shard, "kafka.sql", shard=number, shards=SHARDS, brokers=broker.address,
                   topic=topic, partitions=PARTITIONS)
    fleet.produce(broker, topic, range(3))
    fleet.await_taken(3 * BATCH)
    fleet.check(3 * BATCH)

    # One is killed with messages on their way, and the others go on without it and the hub.
    fleet.produce(broker, topic, range(3, 5))
    kill_postmaster(fleet.shards[1])
    fleet.shards[1].stop("immediate")
    fleet.hub_cluster.stop()
    fleet.produce(broker, topic, range(5, 8))
    messages = broker.consume(topic)
    for number in 0, 2:
        own = sorted((int(each.key),) for each in messages if each.partition % SHARDS == number)
        with connect(fleet.shards[number]) as shard:
            wait_until(lambda: rows(shard, "SELECT id FROM hits ORDER BY id") == own)

    fleet.shards[1].start()
    fleet.hub_cluster.start()
    fleet.hub = connect(fleet.hub_cluster)
    fleet.await_taken(8 * BATCH)
    fleet.check(8 * BATCH)

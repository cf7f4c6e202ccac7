"""A topic of JSON into a current view, against COPY into the stream; and a sink, against that."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import events
from bench.harness import Server, against_baselines, check, report
from tools.broker import Broker, any_broker

TARGET = 0.6
PARTITIONS = 64  # the mock keeps only 5 MB of each
SINK_PARTITIONS = 8
PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Inputs:
    files: list[Path]
    topic: str
    expected: str


def prepare(server: Server, broker: Broker) -> Inputs:
    """The rows of the events workload as CSV files, and as a topic whose partitions alternate."""
    files = events.files(server)
    events.time_table(server, files, True)
    expected = server.checksum(f"SELECT date_bin('1 min', ts, 'epoch'), tenant, "
                               f"{events.AGGREGATES} FROM plain GROUP BY 1, 2")
    lines = server.cluster.directory / "events.json"
    server.run(f"COPY (SELECT to_json(p) FROM plain p ORDER BY ts) TO '{lines}'; DROP TABLE plain")
    values = lines.read_bytes().splitlines()
    topic = broker.new_topic(PARTITIONS)
    for partition in range(PARTITIONS):
        broker.produce(topic, values[partition::PARTITIONS], partition=partition)
    return Inputs(files, topic, expected)


def create_view(server: Server) -> None:
    server.cql(f"""DROP STREAM IF EXISTS events CASCADE;
                   CREATE STREAM events ({events.COLUMNS}) WITH (event_time = ts);
                   CREATE CONTINUOUS VIEW usage AS SELECT window_start, tenant, {events.AGGREGATES}
                   FROM events [TUMBLE 1 MINUTE] GROUP BY window_start, tenant""")
    server.settle()


def check_view(server: Server, inputs: Inputs) -> None:
    server.check_views()
    check(server.checksum("TABLE usage") == inputs.expected, "kafka")


def time_connector(server: Server, kind: str, definition: str) -> float:
    """From CREATE until all is done, so with the start of a worker and its first connection."""
    start = time.perf_counter()
    server.cql(f"CREATE CONTINUOUS {kind} timed {definition}")
    while server.value("SELECT messages FROM stream.connectors") < events.ROWS:
        if time.perf_counter() > start + PATIENCE_SECONDS:
            raise SystemExit(f"stuck: {server.value('SELECT last_error FROM stream.connectors')}")
        time.sleep(0.02)
    server.sync()
    seconds = time.perf_counter() - start
    server.cql(f"DROP CONTINUOUS {kind} timed")
    return seconds


def time_copy(server: Server, inputs: Inputs) -> float:
    create_view(server)
    seconds = server.time_psql(events.load_script("events", inputs.files, False)
                               + "SELECT stream.sync('10 min')")
    check_view(server, inputs)
    return seconds


def time_source(server: Server, inputs: Inputs) -> float:
    create_view(server)
    seconds = time_connector(server, "SOURCE",
                             f"INTO events FROM SERVER bus WITH (topic = '{inputs.topic}')")
    check_view(server, inputs)
    return seconds


def time_sink(server: Server, broker: Broker) -> float:
    """Send the events that the last run has left in the stream."""
    topic = broker.new_topic(SINK_PARTITIONS)
    server.settle()
    seconds = time_connector(server, "SINK",
                             f"FROM events INTO SERVER bus WITH (topic = '{topic}', key = tenant)")
    ends = broker.kcat("-Q", *(f"-t{topic}:{number}:-1" for number in range(SINK_PARTITIONS)))
    check(sum(int(line.split()[-1]) for line in ends.splitlines()) == events.ROWS, "kafka sink")
    return seconds


def run(server: Server) -> None:
    with any_broker() as broker:
        server.run(f"""CREATE EXTENSION stream_connect; CREATE SERVER bus FOREIGN DATA WRAPPER kafka
                       OPTIONS (brokers '{broker.address}')""")
        inputs = prepare(server, broker)
        source, sink = against_baselines(
            partial(time_copy, server, inputs),
            [partial(time_source, server, inputs), partial(time_sink, server, broker)])
    server.run("DROP EXTENSION stream_connect CASCADE")
    for name, result, target in ("source", source, TARGET), ("sink", sink, source.ratio):
        report(f"kafka {name}", f"{result.ratio:.2f}x", f">= {target:.2f}", result.ratio >= target,
               f"{result.spread}; COPY into the stream {result.baseline:.1f} s")

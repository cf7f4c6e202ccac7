"""The NEXMark queries, as continuous views, give the answers of plain SQL."""

import csv
from collections import Counter
from xml.etree import ElementTree

import pytest

from bench.nexmark import postgres, report
from bench.nexmark.generator import STREAMS, generate
from bench.nexmark.queries import QUERIES
from support import connect, cql, create_database, rows, sync, value
from support.model_output import assert_same_bags
from support.processes import worker_pid

pytestmark = pytest.mark.slow


def small(directory, seed=1):
    """Two minutes of event time, so that windows close and sessions end along the way."""
    return generate(directory, 24_000, 2, seed, rate=200, segment_events=1500)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return small(tmp_path_factory.mktemp("nexmark"))


@pytest.fixture(scope="module")
def load(shared_cluster, dataset):
    return postgres.stage(shared_cluster, dataset)


@pytest.fixture(scope="module")
def tables(shared_cluster, load):
    with create_database(shared_cluster, "nexmark_tables") as connection:
        connection.execute("SET jit = off")
        postgres.load_tables(connection, load)
        yield connection


@pytest.fixture(scope="module")
def views(shared_cluster, dataset, load):
    """All the views at once, each loaded again several times on the way."""
    with create_database(shared_cluster, "nexmark_views") as connection:
        postgres.create_streams(connection, dataset)
        for query in QUERIES.values():
            cql(connection, query.continuous)
        for segment in range(len(dataset.segments)):
            with connection.transaction():
                postgres.copy_segment(connection, load, STREAMS, segment)
            sync(connection)
            if segment % 5 == 4:
                assert value(connection, "SELECT pg_terminate_backend(%s, 60000)",
                             [worker_pid(connection)])
        postgres.finish(connection, dataset)
        yield connection
    with connect(shared_cluster) as admin:
        admin.execute("DROP DATABASE nexmark_views WITH (FORCE)")


@pytest.mark.parametrize("name", QUERIES)
def test_answer(views, tables, name):
    expected = rows(tables, QUERIES[name].plain)
    assert expected
    assert_same_bags(rows(views, QUERIES[name].answer), expected, name)


def test_all_are_incremental_and_lose_nothing(views):
    assert list(QUERIES) == [f"q{number}" for number in range(23)]
    assert postgres.faults(views) == []


def test_timed_run_and_its_checksum(shared_cluster, load, tables):
    query = QUERIES["q20"]
    with postgres.started(shared_cluster, load, producers=3) as system:
        checksum = system.run(query).checksum
        assert system.run(query).checksum == checksum
    assert checksum == postgres.checksum(tables, query.plain)
    assert checksum != postgres.checksum(tables, query.plain.replace("b.price", "b.price + 1"))


def test_files_depend_on_the_seed_alone(dataset, tmp_path):
    def contents(data):
        return [data.path(stream, part).read_bytes() for stream in STREAMS for part in (0, 1)]

    assert contents(small(tmp_path)) == contents(dataset)
    assert contents(small(tmp_path, seed=2)) != contents(dataset)


def test_generator_has_the_benchmark_s_proportions(dataset, tables):
    assert [value(tables, f"SELECT count(*) FROM {stream}") for stream in STREAMS] == [
        480, 1440, 22_080]
    with open(dataset.path("bid", 0)) as file:
        bids = list(csv.reader(file))
    shares = Counter()
    for auction, bidder, price, channel, *_ in bids:
        shares.update(auction=int(auction) % 100 == 0, bidder=int(bidder) % 100 == 1,
                      cheap=int(price) < 10_000, channel=not channel.startswith("channel-"))
    assert {name: count / len(bids) for name, count in shares.items()} == pytest.approx(
        {"auction": 0.5, "bidder": 0.75, "cheap": 1 / 3, "channel": 0.5}, abs=0.03)


def test_report_leaves_out_what_flink_cannot_run():
    results = [report.Result(name, "a < b", 1, 2.0, 1.0, 1.0, 2.0, seconds, seconds)
               for name, seconds in [("q0", 16.0), ("q6", None), ("q7", 1.0)]]
    assert report.summary(results) == "Geometric mean of 2 ratios: 2.00. Behind Flink: q7."
    assert [cell.strip() for cell in report.projection(results).splitlines()[-1].split("|")[2:5]
            ] == ["25%", "2.9x", "3.7x"]
    texts = [node.text for node in ElementTree.fromstring(report.chart(results, "caption"))]
    assert {"q0 a < b", "8.00", "0.50", "2.00"} <= set(texts) and "q6 a < b" not in texts

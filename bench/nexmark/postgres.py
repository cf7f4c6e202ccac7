"""NEXMark in PostgreSQL: into streams and views, or into tables for the expected answers."""

import json
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta, timezone
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from bench.harness import check, cpu_seconds
from bench.nexmark.generator import STREAMS, Dataset
from bench.nexmark.queries import COLUMNS, Query
from tools.cluster import Cluster

Connection = psycopg.Connection[Any]


@dataclass(frozen=True)
class Run:
    seconds: float
    producer_cpu: float
    worker_cpu: float
    helper_cpu: float
    checksum: list[int]


@dataclass(frozen=True)
class Load:
    """A dataset, with a file for each segment where the server may read it."""
    dataset: Dataset
    directory: Path

    def path(self, stream: str, segment: int) -> Path:
        return self.directory / f"{stream}-{segment}.csv"


def stage(cluster: Cluster, dataset: Dataset) -> Load:
    """COPY reads a file to its end, so each transaction needs files of its own."""
    load = Load(dataset, cluster.directory / dataset.directory.name)
    load.directory.mkdir()
    for segment in range(len(dataset.segments)):
        for stream in STREAMS:
            load.path(stream, segment).write_bytes(dataset.read(stream, segment))
    return load


def cql(connection: Connection, statements: str) -> None:
    connection.execute(sql.SQL("DO LANGUAGE cql {}").format(sql.Literal(statements)))


def _create_helpers(connection: Connection, dataset: Dataset) -> None:
    connection.execute("""CREATE FUNCTION count_char(string text, letter text) RETURNS int IMMUTABLE
                          RETURN length(string) - length(replace(string, letter, ''))""")
    connection.execute("CREATE TABLE side (key bigint PRIMARY KEY, value text)")
    with connection.cursor().copy("COPY side FROM STDIN (FORMAT csv)") as copy:
        copy.write((dataset.directory / "side.csv").read_bytes())
    connection.execute("VACUUM ANALYZE side")


def create_streams(connection: Connection, dataset: Dataset) -> None:
    _create_helpers(connection, dataset)
    for stream, columns in COLUMNS.items():
        cql(connection, f"CREATE STREAM {stream} ({columns}) "
                        "WITH (event_time = date_time, lateness = '4 s')")


def copy_segment(connection: Connection, load: Load, streams: Sequence[str], segment: int) -> None:
    for stream in streams:
        names = ", ".join(column.split()[0] for column in COLUMNS[stream].split(","))
        connection.execute(sql.SQL(f"COPY {stream} ({names}) FROM {{}} (FORMAT csv)").format(
            sql.Literal(str(load.path(stream, segment)))))


def produce(producers: Sequence[Connection], load: Load, streams: Sequence[str]) -> None:
    """Copy the segments side by side, each in a transaction, and commit them in order."""
    committed = [threading.Event() for _ in load.dataset.segments]

    def take_share(first: int) -> None:
        share = range(first, len(committed), len(producers))
        try:
            for segment in share:
                with producers[first].transaction():
                    copy_segment(producers[first], load, streams, segment)
                    if segment > 0:
                        committed[segment - 1].wait()
                committed[segment].set()
        finally:
            for segment in share:
                committed[segment].set()

    with ThreadPoolExecutor(len(producers)) as pool:
        list(pool.map(take_share, range(len(producers))))


def finish(connection: Connection, dataset: Dataset) -> None:
    """Close every window, as the end of its files does for Flink, and wait for the views."""
    end = (dataset.end + timedelta(minutes=1)).replace(tzinfo=timezone.utc)
    connection.execute("SELECT stream.advance(name, %s) FROM unnest(%s::regclass[]) name",
                       [end, list(STREAMS)])
    connection.execute("SELECT stream.sync('30 min')")


def faults(connection: Connection) -> list[Any]:
    return connection.execute("""
        SELECT name::text, status, incremental, late, failed, last_error FROM stream.views
        WHERE status <> 'running' OR NOT incremental OR late > 0 OR failed > 0""").fetchall()


def load_tables(connection: Connection, load: Load) -> None:
    _create_helpers(connection, load.dataset)
    for stream, columns in COLUMNS.items():
        connection.execute(f"CREATE UNLOGGED TABLE {stream} ({columns}, "
                           "arrival bigint GENERATED ALWAYS AS IDENTITY (CACHE 10000))")
    for segment in range(len(load.dataset.segments)):
        copy_segment(connection, load, STREAMS, segment)
    connection.execute("ANALYZE person, auction, bid")


def checksum(connection: Connection, query: str) -> list[int]:
    """The number of rows, and the sum of their 64-bit hashes."""
    return [int(number) for number in connection.execute(
        f"SELECT count(*), coalesce(sum(hash_record_extended(r, 0)), 0) FROM ({query}) r"
    ).fetchall()[0]]


@contextmanager
def _database(cluster: Cluster) -> Iterator[Connection]:
    with psycopg.connect(cluster.conninfo(), autocommit=True) as admin:
        admin.execute("CREATE DATABASE nexmark")
        with psycopg.connect(cluster.conninfo("nexmark"), autocommit=True) as connection:
            yield connection
        admin.execute("DROP DATABASE nexmark WITH (FORCE)")
        admin.execute("CHECKPOINT")


def expected(cluster: Cluster, load: Load, queries: Sequence[Query]) -> dict[str, list[int]]:
    """The checksums of the plain queries, which are kept with the files."""
    file = load.dataset.directory / "checksums.json"
    known = json.loads(file.read_text()) if file.exists() else {}
    if missing := [query.plain for query in queries if query.plain not in known]:
        with _database(cluster) as connection:
            load_tables(connection, load)
            # A parallel hash table would not fit in a container's /dev/shm.
            connection.execute("SET work_mem = '1GB'; SET jit = off; "
                               "SET enable_parallel_hash = off")
            known.update({plain: checksum(connection, plain) for plain in missing})
        file.write_text(json.dumps(known))
    return {query.name: known[query.plain] for query in queries}


def _cpu(connection: Connection, backend_type: str) -> dict[int, float]:
    """The processor time of each process of a type.  An idle helper may end at any moment."""
    times = {}
    for pid, in connection.execute("SELECT pid FROM pg_stat_activity WHERE backend_type = %s "
                                   "AND datname = current_database()", [backend_type]):
        with suppress(FileNotFoundError, ProcessLookupError):
            times[pid] = cpu_seconds(pid)
    return times


class System:
    """The extension in one database, whose producers and worker last from query to query.

    Flink's JVM does too.  A new process would pay again for each page of memory that it touches.
    """

    def __init__(self, connection: Connection, producers: Sequence[Connection], load: Load) -> None:
        self.connection = connection
        self.producers = producers
        self.load = load

    def _cpu(self) -> list[dict[int, float]]:
        return [_cpu(self.connection, backend_type)
                for backend_type in ("client backend", "stream worker", "stream helper")]

    def _clear(self) -> None:
        """Leave no events and no state, and no free pages where they were."""
        self.connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        tables = [name for name, in self.connection.execute(
            "SELECT oid::regclass::text FROM pg_class WHERE relname IN ('log', 'chunk', 'state') "
            "AND relnamespace = 'stream_catalog'::regnamespace")]
        deadline = time.monotonic() + 120
        # The worker may delete what was dropped in the background.
        while True:
            self.connection.execute("SELECT stream.sync('30 min')")
            self.connection.execute(f"VACUUM FULL {', '.join(tables)}")
            left = self.connection.execute("SELECT sum(pg_relation_size(name)) FROM "
                                           "unnest(%s::regclass[]) name", [tables]).fetchall()[0][0]
            if left < 1 << 20:
                break
            check(time.monotonic() < deadline, f"{left:,} bytes of the last query are left")
            time.sleep(1)
        self.connection.execute("CHECKPOINT")

    def run(self, query: Query) -> Run:
        """Time one query, alone and on new streams."""
        create_streams(self.connection, self.load.dataset)
        cql(self.connection, query.continuous)
        self.connection.execute("SELECT stream.sync()")
        before = self._cpu()

        start = time.perf_counter()
        produce(self.producers, self.load, query.streams)
        finish(self.connection, self.load.dataset)
        seconds = time.perf_counter() - start

        producers, worker, helpers = (sum(cpu - earlier.get(pid, 0) for pid, cpu in later.items())
                                      for earlier, later in zip(before, self._cpu()))
        check(not (found := faults(self.connection)), str(found))
        answer = checksum(self.connection, query.answer)
        self._clear()
        return Run(seconds, producers, worker, helpers, answer)


@contextmanager
def started(cluster: Cluster, load: Load, producers: int) -> Iterator[System]:
    with _database(cluster) as connection, ExitStack() as stack:
        connection.execute("CREATE EXTENSION stream; CREATE SCHEMA idle")
        # A database with no stream has no worker.
        cql(connection, "CREATE STREAM idle.nothing (value int)")
        yield System(connection, [
            stack.enter_context(psycopg.connect(cluster.conninfo("nexmark"), autocommit=True))
            for _ in range(producers)], load)

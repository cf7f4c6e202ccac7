"""What the benchmarks share: a server, its worker's costs, and the report."""

import os
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from tools.cluster import Cluster

RUNS = 3
SETTINGS = {"shared_buffers": "2GB", "max_wal_size": "8GB"}


class Server:
    """A running cluster, and one connection to it."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.connect()
        self.run("CREATE EXTENSION stream")

    def connect(self) -> None:
        self.connection = psycopg.connect(self.cluster.conninfo(), autocommit=True)

    def run(self, statement: str) -> None:
        self.connection.execute(statement)

    def cql(self, statements: str) -> None:
        self.connection.execute(sql.SQL("DO LANGUAGE cql {}").format(sql.Literal(statements)))

    def value(self, query: str) -> Any:
        return self.connection.execute(query).fetchall()[0][0]

    def sync(self) -> None:
        self.run("SELECT stream.sync('1 hour')")

    def settle(self) -> None:
        """Leave no work behind that would be charged to the next measurement."""
        self.sync()
        self.run("VACUUM")
        self.run("CHECKPOINT")
        os.sync()

    def drop_streams(self) -> None:
        """With one pipeline, one worker runs everything."""
        if streams := self.value("SELECT string_agg(name::text, ', ') FROM stream.streams"):
            self.cql(f"DROP STREAM {streams} CASCADE")

    def time_psql(self, script: str) -> float:
        start = time.perf_counter()
        self.cluster.psql(script)
        return time.perf_counter() - start

    def client(self, program: str, *arguments: str) -> str:
        return subprocess.run([self.cluster.bindir / program, *arguments], text=True, check=True,
                              env=self.cluster.environment(), capture_output=True).stdout

    def worker(self) -> int:
        return int(self.value("SELECT pid FROM pg_stat_activity WHERE backend_type = "
                              "'stream worker' AND datname = current_database()"))

    def replace_workers(self) -> None:
        """Memory that a worker's allocator kept from other runs would count against the next."""
        self.run("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
                 "WHERE backend_type = 'stream worker'")
        self.sync()

    def checksum(self, query: str) -> str:
        """The number of rows, and the sum of their 64-bit hashes."""
        with self.connection.transaction():
            self.run("SET LOCAL work_mem = '1GB'; SET LOCAL max_parallel_workers_per_gather = 0")
            return str(self.value(
                f"SELECT ROW(count(*), sum(hash_record_extended(r, 0)))::text FROM ({query}) r"))

    def check_views(self) -> None:
        """stream.sync() does not wait for a view that has failed."""
        faults = self.value("""SELECT string_agg(concat_ws(' ', name, status, last_error), '; ')
                               FROM stream.views WHERE status = 'failed' OR late + failed > 0""")
        check(faults is None, faults)


def cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def private_megabytes(pid: int) -> float:
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    for line in status.splitlines():
        if line.startswith("RssAnon:"):
            return int(line.split()[1]) / 1024
    return 0


@dataclass
class Memory:
    """A value of stream.state_memory, and the most private memory that a worker had under it."""
    kilobytes: int
    peak_megabytes: float = 0

    def __str__(self) -> str:
        return f"{self.kilobytes / 1024:,.0f} MB"

    def report(self, name: str, detail: str) -> None:
        bound = 1.5 * self.kilobytes / 1024 + 100
        report(name, f"{self.peak_megabytes:.0f} MB", f"< {bound:.0f} MB",
               0 < self.peak_megabytes < bound, f"peak private memory in {self}; {detail}")


def _watch_workers(cluster: Cluster, memory: Memory, done: threading.Event) -> None:
    """Sample every 10 ms.  Asking the server for its workers as often would slow it."""
    with psycopg.connect(cluster.conninfo(), autocommit=True) as connection:
        while not done.is_set():
            workers = connection.execute("SELECT pid FROM pg_stat_activity "
                                         "WHERE backend_type = 'stream worker'").fetchall()
            for _ in range(20 if workers else 1):
                for pid, in workers:
                    memory.peak_megabytes = max(memory.peak_megabytes, private_megabytes(pid))
                done.wait(0.01)


@contextmanager
def within(server: Server, memory: Memory) -> Iterator[None]:
    """Run with the setting, on new workers, and note their peak."""
    server.run(f"ALTER SYSTEM SET stream.state_memory = {memory.kilobytes}")
    server.run("SELECT pg_reload_conf()")
    while server.value("SELECT setting::int FROM pg_settings "
                       "WHERE name = 'stream.state_memory'") != memory.kilobytes:
        time.sleep(0.01)
    server.replace_workers()
    done = threading.Event()
    with ThreadPoolExecutor() as pool:
        watcher = pool.submit(_watch_workers, server.cluster, memory, done)
        try:
            yield
        finally:
            done.set()
        watcher.result()
    server.run("ALTER SYSTEM RESET stream.state_memory")
    server.run("SELECT pg_reload_conf()")


def medians(measures: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    """Take the measures in turn, several times over."""
    rounds = [{name: measure() for name, measure in measures.items()} for _ in range(RUNS)]
    return {name: statistics.median(taken[name] for taken in rounds) for name in measures}


@dataclass(frozen=True)
class Comparison:
    ratios: list[float]  # of rates, for each run
    baseline: float  # the median time

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    @property
    def spread(self) -> str:
        return f"{min(self.ratios):.2f} to {max(self.ratios):.2f} over {len(self.ratios)} runs"


def against_baselines(baseline: Callable[[], float], measures: Sequence[Callable[[], float]],
                      runs: int = RUNS) -> list[Comparison]:
    """A machine's speed drifts, so each run is set against the baselines on either side."""
    pairs: list[list[tuple[float, float]]] = [[] for _ in measures]
    before = baseline()
    for _ in range(runs):
        for measure, taken in zip(measures, pairs):
            seconds = measure()
            after = baseline()
            taken.append(((before + after) / 2, seconds))
            before = after
    return [Comparison([plain / seconds for plain, seconds in taken],
                       statistics.median(plain for plain, _ in taken)) for taken in pairs]


def check(correct: bool, what: str) -> None:
    if not correct:
        raise SystemExit(f"wrong answer: {what}")


def report(name: str, figure: str, target: str, met: bool, detail: str) -> None:
    note(name, figure, detail, f"{target:<9} {'met' if met else 'MISSED'}")


def note(name: str, figure: str, detail: str, verdict: str = "") -> None:
    """Report a figure that need not have a target."""
    print(f"{name:<34} {figure:>9}  {verdict:<17} {detail}", flush=True)

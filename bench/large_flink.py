"""The workloads of large.py, against Flink with its RocksDB backend in the same memory."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import flink_jvm, large
from bench.harness import RUNS, Memory, Server, check

TARGET = 2
PARALLELISM = 2
HEAP = "4g"

# Declared keys let Flink's join keep an account as one value, and store a payment without a read.
KEY_OF = {"accounts": "account", "payments": "id"}
# The sink takes a dense key, a number of payments and their amount from the first three columns.
QUERIES = {
    "sum": "SELECT account, count(*) AS n, sum(CAST(amount AS bigint)) AS total "
           "FROM payments GROUP BY account",
    "join": "SELECT p.id, CAST(1 AS bigint) AS n, CAST(p.amount AS bigint) AS total, p.account, "
            "a.name, a.region FROM payments p JOIN accounts a ON a.account = p.account"}
MINI_BATCH = {"table.exec.mini-batch.enabled": "true", "table.exec.mini-batch.size": "50000",
              "table.exec.mini-batch.allow-latency": "500 ms",
              "table.optimizer.agg-phase-strategy": "ONE_PHASE"}


def rocksdb_settings(memory: Memory) -> dict[str, object]:
    """The defaults suit gigabytes: in less, whole indexes and 64 MB write buffers would thrash."""
    return {"state.backend.type": "rocksdb",
            "state.backend.rocksdb.memory.managed": "false",
            "state.backend.rocksdb.memory.fixed-per-tm": f"{memory.kilobytes} kb",
            "state.backend.rocksdb.memory.partitioned-index-filters": "true",
            "state.backend.rocksdb.use-bloom-filter": "true",
            "state.backend.rocksdb.compression.per.level": "NO_COMPRESSION",
            "state.backend.rocksdb.writebuffer.size": f"{memory.kilobytes // 4} kb",
            "execution.checkpointing.incremental": "true",
            "parallelism.default": PARALLELISM}


class Job:
    """A running query, which reads each file that appears in its streams' folders."""

    def __init__(self, driver: flink_jvm.Driver, directory: Path, workload: large.Workload,
                 settings: dict[str, object]) -> None:
        self.driver = driver
        self.directory = directory
        self.payments = self.amount = 0
        script = driver.script(directory, settings, [
            *self._tables(workload.streams),
            f"CREATE TABLE output WITH ('connector' = 'totals') AS {QUERIES[workload.name]}"])
        driver.ask(f"start {large.KEYS + len(large.TARGETS) * large.EVENTS} {script}")

    def _tables(self, streams: Sequence[str]) -> Iterator[str]:
        for stream in streams:
            (folder := self.directory / stream).mkdir()
            yield (f"CREATE TABLE {stream} ({large.COLUMNS[stream].replace(' text', ' string')}, "
                   f"PRIMARY KEY ({KEY_OF[stream]}) NOT ENFORCED) "
                   f"WITH ('connector' = 'filesystem', 'path' = '{folder}', 'format' = 'csv', "
                   "'csv.field-delimiter' = '\\t', 'source.monitor-interval' = '50 ms')")

    def offer(self, stream: str, paths: Sequence[Path]) -> None:
        for path in paths:
            os.link(path, self.directory / stream / path.name)

    def time_payments(self, paths: Sequence[Path]) -> float:
        """From when the files appear until the sink has accounted for every payment."""
        for path in paths:
            amounts = [int(line.rpartition("\t")[2]) for line in path.read_text().splitlines()]
            self.payments += len(amounts)
            self.amount += sum(amounts)
        start = time.perf_counter()
        self.offer("payments", paths)
        self.driver.ask(f"await {self.payments}")
        seconds = time.perf_counter() - start
        totals, expected = self.driver.ask("settle"), [str(self.payments), str(self.amount)]
        check(totals == expected, f"Flink has the totals {totals}, not {expected}")
        os.sync()
        return seconds


def time_flink(driver: flink_jvm.Driver, workload: large.Workload, files: large.Files,
               memory: Memory, mini_batch: bool) -> large.Seconds:
    # The folder stays until the JVM ends, since a cancelled job may list it once more.
    job = Job(driver, Path(tempfile.mkdtemp(dir=driver.directory)), workload,
              {**rocksdb_settings(memory), **(MINI_BATCH if mini_batch else {})})
    if "accounts" in workload.streams:
        job.offer("accounts", files.preload["accounts"])
    job.time_payments(files.preload["payments"])
    seconds = {phase: job.time_payments(paths) for phase, paths in files.phases.items()}
    driver.ask("cancel")
    return seconds


def compare(runner: large.Runner, driver: flink_jvm.Driver) -> None:
    """Flink is timed with and without mini-batches, until one has been better in no phase."""
    runner.run(Memory(large.AMPLE_KILOBYTES))
    memory = runner.small_memory()
    ours, theirs, choices = [], [], {False, True}
    for _ in range(RUNS):
        ours.append(runner.run(memory))
        runner.server.settle()
        runs = {choice: time_flink(driver, runner.workload, runner.files, memory, choice)
                for choice in choices}
        best = {phase: min(runs, key=lambda choice: runs[choice][phase]) for phase in large.TARGETS}
        theirs.append({phase: runs[choice][phase] for phase, choice in best.items()})
        choices = set(best.values())
    for phase, mini_batch in best.items():
        large.report_rates(f"Flink, large {runner.workload.name}, {phase} keys", TARGET,
                           [seconds[phase] for seconds in ours],
                           [seconds[phase] for seconds in theirs],
                           f"in {memory}; Flink{' with mini-batches' if mini_batch else ''}")


def run(server: Server) -> None:
    flink_jvm.install()
    files = large.write_files(server)
    with flink_jvm.started(Path(__file__).parent / "java", "Service", "Totals", HEAP) as driver:
        for workload in large.WORKLOADS:
            compare(large.Runner(server, workload, files), driver)

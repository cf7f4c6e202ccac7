"""An aggregate and a join whose state is ten times their memory, against all of it in memory."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.harness import RUNS, Comparison, Memory, Server, check, report, within
from bench.trades import load_script

KEYS = 3_000_000
EVENTS = 2_000_000  # in each timed phase
ROWS_PER_FILE = 50_000
STATE_OVER_MEMORY = 10
AMPLE_KILOBYTES = 8 << 20

COLUMNS = {"accounts": "account bigint, name text, region int",
           "payments": "id bigint, account bigint, amount int"}
# The timed phases, in order, and the share of the in-memory rate that each should keep
TARGETS = {"recent": 0.8, "uniform": 0.4}

Seconds = Mapping[str, float]  # for each timed phase


@dataclass(frozen=True)
class Workload:
    name: str
    streams: Sequence[str]
    query: str  # {window} is where a stream's window goes


WORKLOADS = [
    Workload("sum", ["payments"], """
        SELECT account, count(*) AS n, sum(amount) AS total FROM payments GROUP BY account"""),
    Workload("join", ["accounts", "payments"], """
        SELECT p.id, p.account, p.amount, a.name, a.region
        FROM payments {window} p JOIN accounts {window} a ON a.account = p.account""")]


@dataclass(frozen=True)
class Files:
    """One file for each transaction.  The preload has a row for each key in each stream."""
    preload: Mapping[str, Sequence[Path]]
    phases: Mapping[str, Sequence[Path]]  # of payments


def write(server: Server, name: str, first: int, count: int, columns: str) -> list[Path]:
    paths = []
    server.run("SELECT setseed(0.5)")
    for start in range(first, first + count, ROWS_PER_FILE):
        paths.append(path := server.cluster.directory / f"large-{name}-{start}")
        last = min(start + ROWS_PER_FILE, first + count) - 1
        server.run(f"COPY (SELECT {columns} FROM generate_series({start}, {last}) i) TO '{path}'")
    return paths


def write_files(server: Server) -> Files:
    amount = "1 + floor(random() * 1000)::int"
    uniform = f"floor(random() * {KEYS})::bigint"
    recent = (f"CASE WHEN random() < 0.9 THEN {KEYS - 1} - floor(random() * {KEYS // 100})::bigint "
              f"ELSE {uniform} END")
    return Files(
        {"accounts": write(server, "accounts", 0, KEYS, "i, left(md5(i::text), 20), i % 100"),
         "payments": write(server, "payments", 0, KEYS, f"i, i, {amount}")},
        {"recent": write(server, "recent", KEYS, EVENTS, f"i, {recent}, {amount}"),
         "uniform": write(server, "uniform", KEYS + EVENTS, EVENTS, f"i, {uniform}, {amount}")})


def time_load(server: Server, stream: str, paths: Sequence[Path]) -> float:
    return server.time_psql(load_script(stream, paths) + "SELECT stream.sync('1 hour')")


class Runner:
    """Runs one workload, each time on new streams."""

    def __init__(self, server: Server, workload: Workload, files: Files) -> None:
        self.server = server
        self.workload = workload
        self.files = files
        self.expected: str | None = None
        self.state_bytes = 0  # the view's memory after the last preload

    def run(self, memory: Memory) -> Seconds:
        server, workload = self.server, self.workload
        with within(server, memory):
            for stream in workload.streams:
                server.cql(f"CREATE STREAM {stream} ({COLUMNS[stream]})")
            server.cql("CREATE CONTINUOUS VIEW result AS "
                       + workload.query.format(window="[UNBOUNDED]"))
            for stream in workload.streams:
                time_load(server, stream, self.files.preload[stream])
            self.state_bytes = server.value("SELECT state_bytes FROM stream.views")
            seconds = {}
            for phase, paths in self.files.phases.items():
                server.settle()
                seconds[phase] = time_load(server, "payments", paths)
            server.check_views()
            self.expected = self.expected or server.checksum(workload.query.format(window=""))
            check(server.checksum("TABLE result") == self.expected, f"large {workload.name}")
            server.drop_streams()
        return seconds

    def small_memory(self) -> Memory:
        """Call it after a run with ample memory."""
        return Memory(int(self.state_bytes / 1024 / STATE_OVER_MEMORY))


def report_rates(name: str, target: float, ours: Sequence[float], baselines: Sequence[float],
                 baseline: str) -> None:
    result = Comparison([theirs / own for own, theirs in zip(ours, baselines)],
                        statistics.median(baselines))
    report(name, f"{result.ratio:.2f}x", f">= {target}", result.ratio >= target,
           f"{result.spread}; {EVENTS / statistics.median(ours):,.0f} events a second, "
           f"{baseline} {EVENTS / result.baseline:,.0f}")


def run(server: Server) -> None:
    files = write_files(server)
    for workload in WORKLOADS:
        runner = Runner(server, workload, files)
        whole = [runner.run(Memory(AMPLE_KILOBYTES))]
        state, small = runner.state_bytes, runner.small_memory()
        cached = [runner.run(small)]
        for _ in range(1, RUNS):
            whole.append(runner.run(Memory(AMPLE_KILOBYTES)))
            cached.append(runner.run(small))
        for phase, target in TARGETS.items():
            report_rates(f"large {workload.name}, {phase} keys", target,
                         [seconds[phase] for seconds in cached],
                         [seconds[phase] for seconds in whole], "all in memory")
        small.report(f"large {workload.name}, worker",
                     f"{KEYS:,} keys take {state / 2**20:,.0f} MB when they may")

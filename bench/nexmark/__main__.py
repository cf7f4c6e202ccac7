"""Run NEXMark on stream and on Flink in turn.  doc/nexmark.md has the method."""

import argparse
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean, median

from bench import flink_jvm, released
from bench.harness import SETTINGS, check, note
from bench.harness import report as report_target
from bench.nexmark import flink, postgres, report
from bench.nexmark.generator import Dataset, generate
from bench.nexmark.queries import QUERIES, Query
from tools.cluster import ROOT, Cluster, installed, make_install, pg_config

CACHE = ROOT / "build/nexmark"

# Buffers and state that come to no more than Flink's heap, and WAL files that are kept for reuse
OWN_SETTINGS = {"shared_buffers": "4GB", "stream.state_memory": "4GB", "min_wal_size": "8GB",
                "wal_buffers": "64MB"}

# As in the JVM, private memory has transparent huge pages, and is kept when it is freed.
MALLOC = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0"
                            f":glibc.malloc.trim_threshold={4 << 30}"}

# Both systems first run this query, which takes the most memory.
WARM_QUERY = "q20"

# Before each query Flink runs it on this many events, and on next to none.
WARM_EVENTS = 100_000
IDLE_EVENTS = 50

# Its windows depend on the wall clock, and Flink drops the last at the end of its input.
UNCOUNTABLE = "q12"


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench.nexmark", description=__doc__)
    parser.add_argument("queries", nargs="*", metavar="query", help="q0 to q22 (default: all)")
    parser.add_argument("--events", type=positive, default=5_000_000)
    parser.add_argument("--repeats", type=positive, default=1, help="report the medians of so many")
    parser.add_argument("--parallelism", type=positive, default=2,
                        help="files for each stream, and Flink's parallelism")
    parser.add_argument("--producers", type=positive,
                        help="COPY connections (default: as many as --parallelism)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--chart", type=Path, default=CACHE / "nexmark.svg")
    parser.add_argument("--tune-flink", action="store_true",
                        help="time Flink with and without mini-batches, and keep the better")
    parser.add_argument("--no-flink", action="store_true", help="run stream alone")
    parser.add_argument("--released", action="store_true",
                        help="compare with the latest release, and not with Flink")
    arguments = parser.parse_args()
    arguments.no_flink |= arguments.released
    if unknown := [name for name in arguments.queries if name not in QUERIES]:
        parser.error(f"no such query: {' '.join(unknown)}")
    if arguments.events < WARM_EVENTS * arguments.parallelism:
        parser.error(f"--events must be at least {WARM_EVENTS:,} times --parallelism")
    return arguments


def time_flink(peer: flink.Flink, dataset: Dataset, name: str, mini_batch: bool) -> flink.Run:
    """One run on a warm JVM, less what it takes to start and end a job."""
    peer.run(generate(CACHE, WARM_EVENTS, dataset.partitions), name, mini_batch)
    idle = peer.run(generate(CACHE, IDLE_EVENTS, dataset.partitions), name, mini_batch)
    full = peer.run(dataset, name, mini_batch)
    if full.seconds <= idle.seconds:
        raise SystemExit(f"Flink's time for {name} is lost in its start-up. Raise --events.")
    return flink.Run(full.seconds - idle.seconds, full.cpu - idle.cpu, full.rows)


def run_checked(system: postgres.System, query: Query, expected: list[int]) -> postgres.Run:
    run = system.run(query)
    check(run.checksum == expected,
          f"{query.name} has the rows and checksum {run.checksum}, not {expected}")
    return run


def measure(system: postgres.System, peer: flink.Flink | None, query: Query,
            expected: list[int], arguments: argparse.Namespace) -> report.Result:
    ours, theirs = [], []
    for _ in range(arguments.repeats):
        ours.append(run_checked(system, query, expected))
        if peer is not None and query.name in flink.QUERIES:
            runs = [time_flink(peer, system.load.dataset, query.name, mini_batch)
                    for mini_batch in flink.mini_batch_choices(query.name, arguments.tune_flink)]
            theirs.append(min(runs, key=lambda run: run.seconds))
            if theirs[-1].rows != expected[0] and query.name != UNCOUNTABLE:
                print(f"warning: Flink has {theirs[-1].rows:,} rows for {query.name}, "
                      f"not {expected[0]:,}")
    return report.Result(
        query.name, query.title, expected[0], median(run.seconds for run in ours),
        median(run.producer_cpu for run in ours), median(run.worker_cpu for run in ours),
        median(run.helper_cpu for run in ours),
        median(run.seconds for run in theirs) if theirs else None,
        median(run.cpu for run in theirs) if theirs else None)


def compare_with_release(systems: Sequence[postgres.System], queries: Sequence[Query],
                         expected: Mapping[str, list[int]], repeats: int) -> None:
    """The systems are this build and the release, which take turns to go first."""
    ratios = []
    for number, query in enumerate(queries):
        runs: list[list[postgres.Run]] = [[], []]
        for repeat in range(repeats):
            for side in (0, 1) if (number + repeat) % 2 else (1, 0):
                runs[side].append(run_checked(systems[side], query, expected[query.name]))
        seconds = [median(run.seconds for run in side) for side in runs]
        cpu = [median(run.worker_cpu + run.helper_cpu for run in side) for side in runs]
        ratios.append(seconds[1] / seconds[0])
        note(f"{query.name} {query.title}", f"{ratios[-1]:.2f}x",
             f"{seconds[0]:.2f} s against {seconds[1]:.2f}; "
             f"the worker's CPU {cpu[0]:.2f} s against {cpu[1]:.2f}")
    mean = geometric_mean(ratios)
    report_target(f"against {released.VERSION}, geometric mean", f"{mean:.2f}x",
                  f">= {released.TARGET}", mean >= released.TARGET, f"the least {min(ratios):.2f}")


def start_cluster(stack: ExitStack, install: Callable[[Path], object] = make_install) -> Cluster:
    installation = stack.enter_context(installed(install))
    installation.server_environment.update(MALLOC)
    return stack.enter_context(Cluster(installation, {**SETTINGS, **OWN_SETTINGS}))


def main() -> None:
    arguments = parse_arguments()
    queries = [QUERIES[name] for name in arguments.queries or QUERIES]
    if not arguments.no_flink:
        flink_jvm.install()
    print(f"{arguments.events:,} events, parallelism {arguments.parallelism}, "
          f"{pg_config('--version')}, Flink {flink_jvm.VERSION}", flush=True)
    dataset = generate(CACHE, arguments.events, arguments.parallelism, arguments.seed)

    with ExitStack() as stack:
        cluster = start_cluster(stack)
        load = postgres.stage(cluster, dataset)
        expected = postgres.expected(cluster, load, queries)
        producers = arguments.producers or arguments.parallelism
        system = stack.enter_context(postgres.started(cluster, load, producers))
        peer = None if arguments.no_flink else stack.enter_context(flink.started())

        system.run(QUERIES[WARM_QUERY])
        if arguments.released:
            release = stack.enter_context(
                postgres.started(start_cluster(stack, released.install), load, producers))
            release.run(QUERIES[WARM_QUERY])
            compare_with_release([system, release], queries, expected, arguments.repeats)
            return
        if peer is not None:
            peer.run(dataset, WARM_QUERY)
        os.sync()
        print(f"\n{report.HEADER}", flush=True)
        results = []
        for query in queries:
            results.append(measure(system, peer, query, expected[query.name], arguments))
            print(report.line(results[-1]), flush=True)

    print(f"\n{report.projection(results)}")
    if any(result.ratio is not None for result in results):
        arguments.chart.parent.mkdir(parents=True, exist_ok=True)
        arguments.chart.write_text(report.chart(
            results, f"NEXMark, {arguments.events:,} events: throughput of stream over that of "
                     f"Flink {flink_jvm.VERSION}"))
        print(f"\n{report.summary(results)}\nThe chart is in {arguments.chart}")


if __name__ == "__main__":
    main()

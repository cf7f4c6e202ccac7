"""The trades workload on this build and on the latest release, in turn."""

import statistics
from pathlib import Path

from bench import trades
from bench.harness import SETTINGS, Comparison, Server, report
from tools.cluster import Cluster, installed
from tools.released import RELEASES, available

VERSION = [*RELEASES][-1]
PAIRS = 5
TARGET = 0.9


def compare(ours: Server, theirs: Server, keys: int) -> None:
    paths = trades.files(ours, keys)
    # Each gets the table that its answers are checked against, and WAL files to reuse.
    for server in (ours, theirs):
        trades.time_table(server, paths)
    for name, window in trades.WINDOWS.items():
        seconds: dict[Server, list[float]] = {ours: [], theirs: []}
        for pair in range(PAIRS):
            for server in (ours, theirs) if pair % 2 else (theirs, ours):
                checked = {window} if pair > 0 else set()
                seconds[server].append(trades.time_view(server, paths, window, checked))
                # The cores are shared, so the other's run must not meet this one's cleaning.
                server.settle()
        result = Comparison([old / new for new, old in zip(seconds[ours], seconds[theirs])],
                            statistics.median(seconds[theirs]))
        report(f"against {VERSION}, {name}, {keys:,} keys", f"{result.ratio:.2f}x", f">= {TARGET}",
               result.ratio >= TARGET, f"{result.spread}; the release {result.baseline:.1f} s")


def install(destination: Path) -> None:
    available(VERSION).install(destination, optimize=True)


def run(server: Server) -> None:
    with installed(install) as installation, Cluster(installation, SETTINGS) as cluster:
        release = Server(cluster)
        for keys in trades.TARGETS:
            compare(server, release, keys)

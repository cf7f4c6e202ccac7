"""Views under strain: failing rows, and a steady rate."""

import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psycopg

from bench import trades
from bench.harness import Server, check, medians, report

RATE = 100_000
STEADY_BATCH = 1_000
STEADY_SECONDS = 20


def time_failing(server: Server, paths: Sequence[Path], failing: int) -> float:
    """A quantity is uniform over 1 to 1,000, so each value up to "failing" adds 0.1%."""
    trades.create_stream(server)
    server.cql(f"""CREATE CONTINUOUS VIEW result AS
                   SELECT sym, count(*) AS n, sum(1000 / greatest(qty - {failing}, 0))
                   FROM trades GROUP BY sym""")
    server.settle()
    seconds = trades.time_stream(server, paths)
    check(server.value(f"""
        SELECT ((SELECT sum(n) FROM result), (SELECT count(*) FROM stream.rejects))
             = (count(*) FILTER (WHERE qty > {failing}), count(*) FILTER (WHERE qty <= {failing}))
        FROM trades"""), "failing rows")
    return seconds


def run_failing(server: Server) -> None:
    paths = trades.files(server, 1_000)[:40]
    seconds = medians({"none": partial(time_failing, server, paths, 0),
                       "some": partial(time_failing, server, paths, 10)})
    server.cql("DROP STREAM trades CASCADE")
    ratio = seconds["none"] / seconds["some"]
    report("1% of rows failing", f"{ratio:.2f}x", ">= 0.33", ratio >= 1 / 3,
           f"{seconds['some']:.1f} s, against {seconds['none']:.1f} s with none")


def send_steadily(server: Server, lines: list[str], commits: list[float]) -> None:
    """Note when each COMMIT is sent."""
    with psycopg.connect(server.cluster.conninfo()) as connection:
        start = time.perf_counter()
        for first in range(0, len(lines), STEADY_BATCH):
            time.sleep(max(0.0, start + first / RATE - time.perf_counter()))
            with connection.cursor().copy("COPY trades FROM STDIN") as copy:
                copy.write("".join(lines[first:first + STEADY_BATCH]))
            commits.append(time.perf_counter())
            connection.commit()


def run_steady(server: Server) -> None:
    paths = trades.files(server, 1_000)[:RATE * STEADY_SECONDS // trades.ROWS_PER_FILE]
    lines = [line for path in paths for line in path.read_text().splitlines(keepends=True)]
    # A new cluster has no WAL files to reuse yet, and making one holds up every commit.
    trades.time_table(server, trades.files(server, 1_000))
    server.run("DROP TABLE plain")
    trades.create_stream(server)
    trades.create_view(server, "result", "")
    server.settle()
    commits: list[float] = []
    waits: list[float] = []
    with ThreadPoolExecutor() as pool:
        sender = pool.submit(send_steadily, server, lines, commits)
        while len(waits) < len(lines) // STEADY_BATCH:
            check(not sender.done() or sender.exception() is None, "the events were not sent")
            seen = server.value("SELECT coalesce(sum(n), 0)::int FROM result") // STEADY_BATCH
            now = time.perf_counter()
            waits += [(now - sent) * 1000 for sent in commits[len(waits):seen]]
            time.sleep(0.001)
        sender.result()
    trades.check_view(server, "result", "", source="trades")
    server.cql("DROP STREAM trades CASCADE")
    rate = (len(lines) - STEADY_BATCH) / (commits[-1] - commits[0])
    tail = statistics.quantiles(waits, n=100)[98]
    report("commit to visible, 99%", f"{tail:.1f} ms", "< 20 ms", tail < 20 and rate > 0.99 * RATE,
           f"median {statistics.median(waits):.1f} ms, at {rate:,.0f} events a second")

"""What measuring each view's and operator's time costs the worker."""

import statistics
import time
from collections.abc import Callable
from functools import partial

from bench import trades
from bench.harness import Server, check, cpu_seconds, report

BLOCKS = 20
TARGET_PERCENT = 3
BULK_ROWS = 50_000
SMALL_VIEWS = 50
SMALL_TRANSACTIONS = 10
SETTINGS = ["stream.track_timing", "track_activities"]


def measure_with(server: Server, enabled: bool) -> None:
    for setting in SETTINGS:
        server.run(f"ALTER SYSTEM SET {setting} = {enabled}")
    loaded = server.value("SELECT pg_conf_load_time()")
    server.run("SELECT pg_reload_conf()")
    while server.value("SELECT pg_conf_load_time()") == loaded:
        time.sleep(0.001)
    server.sync()


def compare(server: Server, name: str, load: Callable[[int], None]) -> None:
    """Each block is on, off, off, on, so that a drift in the machine's speed cancels out."""
    worker = server.worker()
    percents = []
    load(0)
    for block in range(BLOCKS):
        seconds = {True: 0.0, False: 0.0}
        for turn, enabled in enumerate([True, False, False, True]):
            measure_with(server, enabled)
            charged = server.value("SELECT sum(cpu_time) FROM stream.views")
            before = cpu_seconds(worker)
            load(1 + 4 * block + turn)
            seconds[enabled] += cpu_seconds(worker) - before
            check((server.value("SELECT sum(cpu_time) FROM stream.views") > charged) == enabled,
                  "stream.track_timing")
        percents.append(100 * (seconds[True] / seconds[False] - 1))
    server.check_views()
    low, median, high = statistics.quantiles(percents, n=4)
    report(f"timing, {name}", f"{median:+.1f}%", f"< {TARGET_PERCENT}%", median < TARGET_PERCENT,
           f"of the worker's processor time; quartiles {low:+.1f}% and {high:+.1f}%")


def load_in_bulk(server: Server, number: int) -> None:
    server.run(f"INSERT INTO trades {trades.generate(number * BULK_ROWS, BULK_ROWS, 1_000)}")
    server.sync()


def load_singly(server: Server, number: int) -> None:
    for each in range(SMALL_TRANSACTIONS):
        first = number * SMALL_TRANSACTIONS + each
        server.run(f"INSERT INTO trades {trades.generate(first, 1, 1)}")
        server.sync()


def run(server: Server) -> None:
    # Only one process is measured, and without times no view would be given helpers.
    server.run("ALTER SYSTEM SET stream.max_parallel_workers = 0")
    measure_with(server, True)
    trades.create_stream(server)
    for name, window in trades.WINDOWS.items():
        trades.create_view(server, name, window)
    server.settle()
    compare(server, "large transactions", partial(load_in_bulk, server))
    for name, window in trades.WINDOWS.items():
        trades.check_view(server, name, window, "trades")

    # Here the work is the least for each time that the clock is read.
    trades.create_stream(server)
    for number in range(SMALL_VIEWS):
        server.cql(f"CREATE CONTINUOUS VIEW v{number} AS SELECT sum(qty + {number}) FROM trades")
    server.settle()
    compare(server, f"one row, {SMALL_VIEWS} views", partial(load_singly, server))
    check(server.value("TABLE v0") == server.value("SELECT sum(qty) FROM trades"), "v0")

    for setting in *SETTINGS, "stream.max_parallel_workers":
        server.run(f"ALTER SYSTEM RESET {setting}")
    server.run("SELECT pg_reload_conf()")

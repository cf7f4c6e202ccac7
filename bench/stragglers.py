"""What it costs windows to take stragglers for ever: in order, a day late, and after a year."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

from bench import trades
from bench.harness import (Server, against_baselines, check, cpu_seconds, private_megabytes,
                           report)

KEYS = 1_000
WINDOW = trades.WINDOWS["B"]
IN_ORDER_TARGET = 0.9
LATE_TARGET = 0.7
GROWTH_TARGET = 1.3
YEAR_KEYS = 4
STEPS = 1_000


def shifted_files(server: Server, name: str, is_late: str) -> list[Path]:
    """The files of trades, in which the rows that pass a condition are from a day before."""
    paths = [server.cluster.directory / f"{name}-{i}" for i in range(trades.FILES)]
    server.run("SELECT setseed(0.75)")
    for i, path in enumerate(paths):
        rows = trades.generate(i * trades.ROWS_PER_FILE, trades.ROWS_PER_FILE, KEYS)
        server.run(f"""COPY (SELECT ts - ({is_late})::int * interval '24 hours', sym, price, qty
                             FROM ({rows}) trades (ts, sym, price, qty)) TO '{path}'""")
    return paths


def time_day(server: Server, before: Sequence[Path], paths: Sequence[Path], options: str,
             checked: set[str]) -> float:
    """Time a load that follows the day before's, whose windows have then left memory."""
    trades.create_stream(server)
    server.cql(f"""CREATE CONTINUOUS VIEW result {options} AS
                       SELECT window_start, sym, {trades.AGGREGATES} FROM trades {WINDOW}
                       GROUP BY window_start, sym""")
    trades.time_stream(server, before)
    server.replace_workers()
    server.settle()
    seconds = trades.time_stream(server, paths)
    check(server.value("SELECT late = 0 FROM stream.views"), "an event was late")
    if (name := paths[0].name + options) not in checked:
        trades.check_view(server, "result", WINDOW, "trades")
        checked.add(name)
    server.cql("DROP STREAM trades CASCADE")
    return seconds


def run_rates(server: Server) -> None:
    day = partial(time_day, server, shifted_files(server, "before", "true"), checked=set())
    in_order = shifted_files(server, "ordered", "false")
    late = shifted_files(server, "late", "random() < 0.01")
    graced, straggling = against_baselines(
        partial(day, in_order, ""),
        [partial(day, in_order, "WITH (grace = '1 min')"), partial(day, late, "")])
    report("windows in order, against a grace", f"{1 / graced.ratio:.2f}x", f">= {IN_ORDER_TARGET}",
           1 / graced.ratio >= IN_ORDER_TARGET, f"with a grace: {graced.spread}")
    report("1% a day late, against none", f"{straggling.ratio:.2f}x", f">= {LATE_TARGET}",
           straggling.ratio >= LATE_TARGET,
           f"{straggling.spread}; in order {straggling.baseline:.1f} s")


def measure_history(server: Server, days: int) -> tuple[float, float, float]:
    """After days of one-minute windows: the view's and the worker's memory, and a step's time."""
    trades.create_stream(server)
    server.replace_workers()
    server.cql("""CREATE CONTINUOUS VIEW result AS SELECT window_start, sym, sum(qty)
                      FROM trades [TUMBLE 1 MINUTE] GROUP BY window_start, sym""")
    for day in range(-days, 0):
        server.run(f"""INSERT INTO trades
                       SELECT timestamptz '2020-01-01 UTC' + ({day} * 1440 + m) * interval '1 min',
                              sym, 1, 1
                       FROM generate_series(0, 1439) m, generate_series(1, {YEAR_KEYS}) sym
                       ORDER BY m""")
        server.sync()
    server.settle()
    worker = server.worker()
    began = cpu_seconds(worker)
    for step in range(STEPS):
        server.run(f"""INSERT INTO trades
                       VALUES (timestamptz '2020-01-01 UTC' + interval '{step} s', 1, 1, 1)""")
        server.sync()
    seconds = (cpu_seconds(worker) - began) / STEPS
    check(server.value("SELECT sum(sum) FROM result") == days * 1440 * YEAR_KEYS + STEPS, "a year")
    return server.value("SELECT state_bytes FROM stream.views"), private_megabytes(worker), seconds


def run_year(server: Server) -> None:
    runs = [(measure_history(server, 1), measure_history(server, 365)) for _ in range(3)]
    for index, (name, unit, scale) in enumerate(
            [("state", "kB", 1 / 1024), ("worker's memory", "MB", 1), ("step", "ms", 1000)]):
        day, year = (median(run[length][index] for run in runs) * scale for length in (0, 1))
        report(f"a year of windows, {name}", f"{year / day:.2f}x", f"< {GROWTH_TARGET}",
               year / day < GROWTH_TARGET, f"{day:,.2f} {unit} after a day, and {year:,.2f}")
